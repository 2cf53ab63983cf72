"""Latent classes of judges, each with its own worths."""

from dataclasses import dataclass

import numpy as np

from bayes_bt.components.base import Component, Request
from bayes_bt.data import columns
from bayes_bt.design.effects import Effect, fixed_loadings
from bayes_bt.design.terms import Terms
from bayes_bt.distributions import normal
from bayes_bt.errors import DataError, SpecError, listing, require_whole
from bayes_bt.options import Option

MAX_CLASSES = 8


@dataclass(frozen=True)
class LatentClasses(Option):
    """Each judge belongs to one of n unseen classes, and each class has its own worths.

    Parameters
    ----------
    membership
        A formula of judge covariates for the log-odds of the classes.

    Examples
    --------
    >>> two_kinds = bt.Model(data, classes=bt.LatentClasses(2, membership="~ sex"))
    """

    n: int
    membership: str = "~ 1"

    def __post_init__(self) -> None:
        require_whole("n", self.n, 1)
        if self.n > MAX_CLASSES:
            raise SpecError(
                f"LatentClasses takes at most {MAX_CLASSES}; try judges=JudgeEffects()."
            )


class Classes(Component):
    """The log-odds of each class. The worths make their own copy for each."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if (classes := request.option("classes", LatentClasses)) is None:
            return
        self.joins_answers = "classes=LatentClasses()"
        request.require_judges(self.joins_answers)
        if classes.n == 1:
            return
        data, formula = request.data, classes.membership
        terms = Terms(formula, data.covariates, data.judge_weight, "membership")
        if (varies := terms.index != terms.index[data.first_rows][data.judge]).any():
            raise DataError(
                f"membership={formula!r} must describe a judge, but it changes within "
                f"{listing(data.judges[np.unique(data.judge[varies])])}, in "
                f"{columns.places(data.covariates, varies)}. Use covariates of the judges alone."
            )
        feeds = {"membership": fixed_loadings()}
        self.effects = [Effect("membership", feeds, terms, zero_sum="classes", classes=classes.n)]
        self.priors = {"membership": normal(0, 1), "membership_effects": normal(0, 1)}

    def describe(self, *, hints: bool) -> list[str]:
        return [f"Judges: {self.options['classes']}."] if self.joins_answers else []
