# From the project's root: conda env create -f environment.yml
# conda-forge has neither PyMC 6 nor nutpie, so pip installs the stack that pyproject.toml lists.
name: bayes-bt
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - .[excel,r,spss,notebooks]
