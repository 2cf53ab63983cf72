"""Models of why a comparison was skipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayes_bt.algebra import Array, softplus
from bayes_bt.components import skip_effects
from bayes_bt.components.base import Component, Request
from bayes_bt.components.dependence import require_patterns
from bayes_bt.data import columns
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.design.effects import Effect, Hints, fixed_loadings, holds_any
from bayes_bt.distributions import normal
from bayes_bt.errors import DataError, SpecError, require_choice
from bayes_bt.families.base import Values
from bayes_bt.options import Option, plain

# Opposite slopes of this size put the odds of skipping e^20 apart; the metric integral holds.
MAX_SLOPE = 5
_SKIPPERS = "judges with a skip"


@dataclass(frozen=True)
class CompleteCases(Option):
    """Leave out every judge who skipped a comparison.

    Examples
    --------
    >>> complete = bt.Model(skipped.data, missing=bt.CompleteCases())
    >>> len(complete.data.judges) < len(skipped.data.judges)
    True
    """

    def select[Data: Records](self, data: Data) -> Data:
        """The data of the judges who answered everything."""
        if not len(data.judges):
            raise SpecError("CompleteCases() needs judges; name the judge column in the data.")
        skipping = np.bincount(data.judge, ~data.telling) > 0
        return data.subset(~skipping[data.judge], _SKIPPERS)


@dataclass(frozen=True)
class MCAR(Option):
    """Skipping that does not depend on the answer.

    Parameters
    ----------
    by
        The log-odds of skipping the pair (j, k) are alpha ("common"), alpha_j + alpha_k
        ("object") or alpha_jk ("pair").
    formula
        Covariates that shift those log-odds, which makes the model MAR.
    affected
        If given, only pairs with one of these objects can be skipped, and only they have alphas.

    Examples
    --------
    >>> one_rate = bt.Model(skipped.data, missing=bt.MCAR(by="common"), judges=None)
    >>> bt.fit_ml(one_rate).n_parameters
    5
    """

    by: Literal["common", "object", "pair"] = "object"
    formula: str = "~ 1"
    affected: Sequence[str] | None = None

    def __post_init__(self) -> None:
        require_choice("by", self.by, ("common", "object", "pair"))
        object.__setattr__(self, "affected", _names(self.affected))

    def bind(self, data: Records) -> Skipping:
        return Skipping(self, data)


@dataclass(frozen=True)
class MNAR(Option):
    """Skipping that depends on the answer that would have been given, its score s in [-1, 1].

    The log-odds of skipping the pair (j, k) are alpha_j + alpha_k + s (beta_j - beta_k). A positive
    beta_j means that people hide a preference for j. The data say little about the betas, so
    vary them with `slopes`, or with `slope_sensitivity`.

    Parameters
    ----------
    by
        "object" as above, or "pair" for alpha_jk + s beta_jk.
    slopes
        Fixed betas by object, or by (first, second) pair. Those not named are zero.
    form
        "selection" is P(answers) P(skips | answers). "prefmod" is the joint log-linear form behind
        the published tables, in which beta_j multiplies the score of the j-th comparison in
        standard order. Its results depend on the order of the objects, so use it only to
        reproduce published work.
    indifference
        Add delta (1 - s^2): people skip when they have no clear preference.
    formula, affected
        As in `MCAR`.

    Examples
    --------
    >>> learned = bt.Model(skipped.data, missing=bt.MNAR())
    >>> hiding_st = bt.Model(skipped.data, missing=bt.MNAR(slopes={"ST": 1}))
    """

    by: Literal["object", "pair"] = "object"
    slopes: Mapping[Any, float] | None = None
    form: Literal["selection", "prefmod"] = "selection"
    indifference: bool = False
    formula: str = "~ 1"
    affected: Sequence[str] | None = None

    def __post_init__(self) -> None:
        require_choice("by", self.by, ("object", "pair"))
        require_choice("form", self.form, ("selection", "prefmod"))
        slopes = self.slopes.to_dict() if isinstance(self.slopes, pd.Series) else self.slopes
        object.__setattr__(self, "slopes", plain(slopes))
        object.__setattr__(self, "affected", _names(self.affected))
        if self.slopes is not None and not (
            isinstance(self.slopes, Mapping)
            and all(isinstance(v, Real) and abs(v) <= MAX_SLOPE for v in self.slopes.values())
        ):
            raise SpecError(
                f"slopes={self.slopes!r} is not valid; give numbers from {-MAX_SLOPE} to "
                f"{MAX_SLOPE} by object, as in {{'A': 0.5}}."
            )
        if self.form == "prefmod" and (self.by != "object" or self.indifference):
            raise SpecError(
                "form='prefmod' has no by='pair' or indifference; use form='selection'."
            )

    def bind(self, data: Records) -> Skipping:
        skipping = Skipping(self, data)
        if self.form == "prefmod":
            skipping.joint = True
            slope = skip_effects.published_slope_effect(data, skipping.affected, self.slopes)
        else:
            slope = skip_effects.slope_effect(data, self.by, skipping.affected, self.slopes)
        skipping.effects.append(replace(slope, hints=Hints(many_modes=slope.fixed is None)))
        if self.indifference:
            skipping.effects.append(Effect("indifference", {"indifference": fixed_loadings()}))
        return skipping


def _names(given: object) -> tuple[Any, ...] | None:
    """One name or any collection of them as a tuple, which prints, compares and saves."""
    names = plain(given)
    return names if names is None or isinstance(names, tuple) else (names,)


class Skips(Component):
    """`skipping` is the mechanism bound to the data, if the model has one."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._data, missing = request.data, request.option("missing", MCAR, MNAR, CompleteCases)
        self.skipping = None
        if missing is not None:
            request.refuse_derived_pairs()
        if isinstance(missing, MNAR):
            self._check_slopes(request, missing)
        if isinstance(missing, MCAR | MNAR):
            self.skipping = missing.bind(request.data)
            self.effects, self.priors = self.skipping.effects, self.skipping.priors

    def describe(self, *, hints: bool) -> list[str]:
        missing = self.options["missing"]
        if missing is None and self._data.telling.all():
            return []
        lines = [f"Skips: {missing or 'not modelled; the other answers count'}."]
        return lines + [note for note in self._data.notes if _SKIPPERS in note]

    def _check_slopes(self, request: Request, missing: MNAR) -> None:
        data = request.data
        if request.density.unlinked(data.share) is not None:
            raise SpecError("missing=MNAR() needs a density for unseen answers; use centre='mass'.")
        if (
            missing.indifference
            and isinstance(data.scale, Categories)
            and len(data.scale.levels) == 2
        ):
            raise SpecError(
                "missing=MNAR(indifference=True) needs ties or strengths; these are binary."
            )
        if missing.form != "prefmod":
            return
        self.joins_answers = "missing=MNAR(form='prefmod')"
        require_patterns(request, self.joins_answers)
        n_pairs = len(data.objects) * (len(data.objects) - 1) // 2
        if len(data) < len(data.judges) * n_pairs:
            raise SpecError(
                "MNAR(form='prefmod') needs every judge to be shown every pair; use "
                "form='selection'."
            )


class Skipping:
    """A mechanism bound to data.

    Attributes
    ----------
    joint
        Whether the terms are log-linear, to be normalised over whole patterns, as in prefmod.
    """

    def __init__(self, option: MCAR | MNAR, data: Records) -> None:
        self.joint = False
        self.affected = np.arange(len(data.objects))
        if option.affected is not None:
            self.affected = np.unique(data.locate(list(option.affected), "affected"))
        if (stray := ~data.telling & ~self.possible(data)).any() or not len(self.affected):
            raise DataError(
                f"affected={option.affected!r} rules out the skip in "
                f"{columns.places(data.covariates, stray)}. Add one of that pair's objects."
            )
        self.effects = skip_effects.skip_effects(data, option.by, option.formula, self.affected)
        self.priors = {
            "skip": normal(-1, 1.5) if option.by == "object" else normal(-2, 2),
            "skip_effects": normal(0, 1),
            "slope": normal(0, 0.7),
            "indifference": normal(0, 1.5),
        }

    @property
    def channels(self) -> list[str]:
        """The channels that the log-odds read."""
        return list(dict.fromkeys(name for effect in self.effects for name in effect.feeds))

    @property
    def informative(self) -> bool:
        """Whether skipping depends on the answer."""
        return "slope" in self.channels

    def possible(self, data: Records) -> np.ndarray:
        """Which rows could be skipped."""
        return holds_any(data, self.affected)

    def log_odds(self, values: Values, score: Array) -> Array:
        """The log-odds of skipping, given the latent score."""
        odds = values["skip"]
        if "slope" in values:
            odds = odds + score * values["slope"]
        if "indifference" in values:
            odds = odds + (1 - score * score) * values["indifference"]
        return odds

    def highest_log_odds(self, values: Values) -> np.ndarray:
        """The largest log-odds over all scores."""
        curvature = np.maximum(values.get("indifference", 0.0), 1e-100)
        peak = np.clip(values["slope"] / (2 * curvature), -1, 1)
        return np.maximum.reduce([self.log_odds(values, score) for score in (-1.0, peak, 1.0)])

    def log_skipped(self, values: Values, score: Array) -> Array:
        """What a skipped comparison adds to the log-likelihood, given its latent score."""
        odds = self.log_odds(values, score)
        return odds if self.joint else -softplus(-odds)

    def log_answered(self, values: Values, score: Array) -> Array:
        """What an answered comparison adds, beside the density of its answer."""
        return score * values["slope"] if self.joint else -softplus(self.log_odds(values, score))
