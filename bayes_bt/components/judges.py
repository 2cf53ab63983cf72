"""Normal effects of single judges: their tastes, their use of the scale, and their skipping."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_bt.components.base import Component, Request
from bayes_bt.components.repeats import Repeats
from bayes_bt.components.skip_tendencies import BY_OBJECT, OVERALL, skip_tendencies
from bayes_bt.components.skips import Skips
from bayes_bt.components.worth_shifts import worth_shifts
from bayes_bt.data.records import Records
from bayes_bt.design.effects import (
    Effect,
    Feed,
    Loadings,
    fixed_loadings,
    one_hot,
)
from bayes_bt.design.layout import Design
from bayes_bt.distributions import spread_priors
from bayes_bt.errors import SpecError
from bayes_bt.families import Density
from bayes_bt.options import Option

_OWN_PRIORS = {"taste", "taste_scale", f"{OVERALL}_scale", f"{BY_OBJECT}_scale"}


@dataclass(frozen=True)
class JudgeEffects(Option):
    """Normal effects for each judge, whose spreads are learned.

    Parameters
    ----------
    taste
        Each judge shifts the log-worth of each object.
    scale_use
        Each judge has a stretch of eta, and a precision and a leaning to the centre and to the
        ends wherever the family has them.
    skipping
        Under `MCAR` or `MNAR`, each judge has a tendency to skip at all, and one to skip each
        object. With no such mechanism it does nothing.

    Examples
    --------
    >>> varied = bt.Model(data, judges=bt.JudgeEffects(scale_use=True))
    >>> "taste_scale" in varied.priors
    True
    """

    taste: bool = True
    scale_use: bool = False
    skipping: bool = True

    def __post_init__(self) -> None:
        if not (self.taste or self.scale_use or self.skipping):
            raise SpecError(
                "JudgeEffects needs taste, scale_use or skipping; for none, pass judges=None."
            )


class Judges(Component):
    """`chosen` is the `JudgeEffects` that the model has, which "auto" leaves to the data."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._data, self._density = request.data, request.density
        self._rival = request.rival
        self._mechanism = next(each for each in request.built if isinstance(each, Skips)).skipping
        self.chosen: JudgeEffects | None
        self._grounds = ""
        if request.options["judges"] == "auto":
            self.chosen = self._choose(request)
        else:
            self.chosen = request.option("judges", JudgeEffects)
        if self.chosen is None:
            return
        self.joins_answers = "judges=JudgeEffects()"
        request.refuse_derived_pairs()
        request.require_judges(self.joins_answers)
        if self._rival:
            raise SpecError(
                f"{self.joins_answers} and {self._rival} both model a judge's answers together; "
                "keep one."
            )
        if self.chosen.taste:
            self.effects.append(_taste(self._data, request.effects["worth"]))
        if self.chosen.scale_use:
            self.effects += _scale_use(self._data, self._density)
        if self.chosen.skipping and self._mechanism:
            self.effects += skip_tendencies(self._data, self._mechanism.affected)
        if not self.effects:
            raise SpecError(
                "JudgeEffects needs taste or scale_use where skips are not modelled. Add "
                "missing=MCAR(), or pass judges=None."
            )
        spreads = {"taste": 2 * self._density.unit, "stretch": 0.5, OVERALL: 2, BY_OBJECT: 2}
        self.priors = spread_priors(**spreads)

    def describe(self, *, hints: bool) -> list[str]:
        if self.chosen:
            own = {
                "taste": self.chosen.taste,
                "use of the scale": self.chosen.scale_use,
                "tendencies to skip": self.chosen.skipping and self._mechanism,
            }
            *others, last = (name for name, has in own.items() if has)
            line = f"each has their own {', '.join(others)}{' and ' if others else ''}{last}"
            if hints and self._grounds:
                line += f" (chosen because {self._grounds}; judges=None turns it off)"
        elif self._data.discount is not None:
            line = "derived pairs are discounted for their overlap"
        elif self._rival:
            return []
        else:
            line = "answers are treated as independent"
            if self._grounds:
                line += f", since {self._grounds}"
                line += "; judges=JudgeEffects() adds tastes" if hints else ""
        return [f"Judges: {line}."]

    def _choose(self, request: Request) -> JudgeEffects | None:
        """What "auto" comes to. It reads the design and never the answers."""
        data = request.data
        if self._rival or data.discount is not None or len(data.judges) < 2:
            return None
        if _OWN_PRIORS & {*self.options["priors"]}:
            self._grounds = "it was given a prior"
            return JudgeEffects()
        repeats = Repeats(data)
        reason = repeats.matter(request.effects.values())
        self._grounds = reason or (
            f"judges seldom meet an object twice (repeats {repeats.overall:.2f}; tastes matter "
            f"above {repeats.limit})"
        )
        return JudgeEffects() if reason else None


def has_tendencies(design: Design) -> bool:
    """Whether the judges have their own tendencies to skip."""
    return OVERALL in design.effects


def judges_repeat(data: Records) -> bool:
    """Whether several judges give more than one answer each, and no discount allows for it."""
    repeating = (np.bincount(data.judge, data.count * data.answered) > 1).sum()
    return bool(repeating > 1) and data.discount is None


def _taste(data: Records, worth: Effect) -> Effect:
    """A shift of the log-worth for each judge and each object that the judge saw."""
    return worth_shifts(
        "taste",
        data,
        worth,
        data.judges.rename("judge"),
        lambda rows: rows.judge,
        rebuild=lambda rows: _taste(rows, worth),
    )


def _scale_use(data: Records, density: Density) -> list[Effect]:
    leanings = [_leaning(data, name, shifts) for name, shifts in density.leanings.items()]
    return [_stretch(data, centred=True), *leanings]


def _stretch(data: Records, *, centred: bool) -> Effect:
    """The log of each judge's factor on eta.

    Its mean over the fitted judges is subtracted. Otherwise it would trade against the size of
    every worth at once, along a curved ridge that the sampler crosses slowly.
    """
    size = len(data.judges)
    less_mean = fixed_loadings(np.full(size, -1 / size if centred else 0))
    return Effect(
        "stretch",
        {"stretch": _by_judge(1.0), "less_mean_stretch": less_mean},
        levels=data.judges,
        zero_sum="levels",
        random=True,
        owners=np.arange(size),
        shifts={"stretch": 1.0},
        multiplies="eta",
        rebuild=lambda rows: _stretch(rows, centred=False),
    )


def _leaning(data: Records, name: str, shifts: Mapping[str, float]) -> Effect:
    """A shift of some of the family's channels for each judge."""
    return Effect(
        name,
        {channel: _by_judge(loading) for channel, loading in shifts.items()},
        levels=data.judges,
        random=True,
        owners=np.arange(len(data.judges)),
        shifts=shifts,
        rebuild=lambda rows: _leaning(rows, name, shifts),
    )


def _by_judge(loading: float) -> Feed:
    def feed(rows: Records) -> Loadings:
        size = len(rows.judges)
        return Loadings(one_hot(np.arange(size), size, loading), rows.judge)

    return feed
