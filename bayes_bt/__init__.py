"""Bayesian Bradley-Terry models for paired comparisons: sliders, scores, choices and skips."""

from importlib import import_module

import lazy_loader

# The public names are listed once, in __init__.pyi. Each is imported when it is first used, so
# that `import bayes_bt` costs nothing.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("bayes-bt")
    return _public(name)
