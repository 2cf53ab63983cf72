"""Bayesian Bradley-Terry models for paired comparisons: sliders, scores, choices and skips.

Examples
--------
The examples in this package's docstrings start from these names. All the data are simulated.

>>> import numpy as np
>>> import pandas as pd
>>> import bayes_bt as bt

Slider marks for pairs of emotions, a model of them, and its fit:

>>> data = bt.Comparisons.from_long(
...     bt.examples.emotions(), first="left", second="right", response="mark", judge="student",
...     scale=bt.Metric(first=-50, second=50),
... )
>>> model = bt.Model(data, worth="~ sex + cab")
>>> fit = model.fit(seed=1, progress=False)

A fit of choices between photo filters, whose worths differ from scene to scene:

>>> photos = bt.Comparisons.from_long(
...     bt.examples.filters(), first="left", second="right", response="choice", judge="viewer",
...     scale=bt.Categories(["left", "right"]),
... )
>>> scenes = bt.Model(photos, groups=["scene"]).fit(seed=1, progress=False)

A model of choices between teachers' qualities, some of which were skipped:

>>> choices = bt.Comparisons.from_wide(bt.examples.teachers(), scale=bt.Categories([1, -1]))
>>> skipped = bt.Model(choices, missing=bt.MCAR(), judges=None)
"""

from importlib import import_module

import lazy_loader

# The public names are listed once, in __init__.pyi. Each is imported when it is first used, so
# that `import bayes_bt` costs nothing.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("bayes-bt")
    return _public(name)
