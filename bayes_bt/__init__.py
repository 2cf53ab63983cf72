"""Bayesian Bradley-Terry models for paired comparisons: sliders, scores, choices and skips."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayes_bt import examples, plots, published
    from bayes_bt.data.comparisons import Comparisons
    from bayes_bt.data.files import read_table
    from bayes_bt.data.scales import Categories, Metric, Winners
    from bayes_bt.errors import ConvergenceWarning, DataError, NoEstimateError, SpecError
    from bayes_bt.model.distributions import Prior
    from bayes_bt.model.families import Beta, Categorical, Cumulative
    from bayes_bt.model.judges import Dependence, JudgeEffects, LatentClasses
    from bayes_bt.model.missing import MCAR, MNAR, CompleteCases
    from bayes_bt.report import write_report
    from bayes_bt.results.estimate import Estimate
    from bayes_bt.workflow.crosscheck import crosscheck
    from bayes_bt.workflow.estimation import fit_ml, lr_test
    from bayes_bt.workflow.fit import Fit
    from bayes_bt.workflow.model import Model, load
    from bayes_bt.workflow.power_scaling import prior_sensitivity
    from bayes_bt.workflow.sweeps import slope_sensitivity, sweep, tipping_points
    from bayes_bt.workflow.validation import compare

__all__ = [
    "MCAR",
    "MNAR",
    "Beta",
    "Categorical",
    "Categories",
    "Comparisons",
    "CompleteCases",
    "ConvergenceWarning",
    "Cumulative",
    "DataError",
    "Dependence",
    "Estimate",
    "Fit",
    "JudgeEffects",
    "LatentClasses",
    "Metric",
    "Model",
    "NoEstimateError",
    "Prior",
    "SpecError",
    "Winners",
    "compare",
    "crosscheck",
    "examples",
    "fit_ml",
    "load",
    "lr_test",
    "plots",
    "prior_sensitivity",
    "published",
    "read_table",
    "slope_sensitivity",
    "sweep",
    "tipping_points",
    "write_report",
]

# Each name is imported when it is first used, so that `import bayes_bt` costs nothing.
_HOMES = {
    "": "examples plots published",
    ".data.comparisons": "Comparisons",
    ".data.files": "read_table",
    ".data.scales": "Categories Metric Winners",
    ".errors": "ConvergenceWarning DataError NoEstimateError SpecError",
    ".model.distributions": "Prior",
    ".model.families": "Beta Categorical Cumulative",
    ".model.judges": "Dependence JudgeEffects LatentClasses",
    ".model.missing": "MCAR MNAR CompleteCases",
    ".report": "write_report",
    ".results.estimate": "Estimate",
    ".workflow.crosscheck": "crosscheck",
    ".workflow.estimation": "fit_ml lr_test",
    ".workflow.fit": "Fit",
    ".workflow.model": "Model load",
    ".workflow.power_scaling": "prior_sensitivity",
    ".workflow.sweeps": "slope_sensitivity sweep tipping_points",
    ".workflow.validation": "compare",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("bayes-bt")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'bayes_bt' has no attribute {name!r}")
    if not _HOME_OF[name]:
        return import_module(f".{name}", __name__)
    return getattr(import_module(_HOME_OF[name], __name__), name)


def __dir__() -> list[str]:
    return sorted(_HOME_OF)
