"""Log-likelihoods of single observations, which are comparisons, judges or a column's levels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.components.groups import group_levels
from bayes_bt.engine.judge_integral import JudgeIntegral
from bayes_bt.engine.units import MAX_EFFECTS
from bayes_bt.errors import SpecError, listing
from bayes_bt.results.group_scores import GroupScores, judge_densities
from bayes_bt.results.judge_draws import lacks_judge_effects, with_judge_effects
from bayes_bt.results.quantities import chunked

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

_BLOCK = 8_000_000
# Rows times draws. Where that is many, one judge moves the posterior too little to need more.
_AFFORDABLE, _FEWEST_DRAWS, _FEWEST_IF_NARROW = 8_000_000, 1000, 200
# Shifts around the judges' integrals cost this many times as much for each draw.
_COST_OF_SHIFTS = 4


class Observations(ABC):
    """The observations of one fit. Those of one *kind* have equal log-likelihoods.

    Attributes
    ----------
    index
        A label for each observation.
    kind
        The kind of each observation, numbered from zero.
    """

    index: pd.Index
    kind: np.ndarray

    @abstractmethod
    def log_likelihoods(self, points: np.ndarray, kinds: np.ndarray) -> Iterator[np.ndarray]:
        """Blocks (points, some kinds) of log-likelihoods, for these kinds in order."""

    @abstractmethod
    def count_without(self, left_out: np.ndarray) -> np.ndarray:
        """Each row's count once the observations at these positions are left out."""

    def held_out(
        self, points: np.ndarray, kinds: np.ndarray, count: np.ndarray, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """`log_likelihoods` at the points of a refit, in which each row had this count."""
        return self.log_likelihoods(points, kinds)

    def affordable(self, fit: Fit) -> np.ndarray:
        """The points of a fit at which to score."""
        return fit.points

    def table(self, points: np.ndarray) -> np.ndarray:
        """(points, observations)."""
        kinds = np.arange(self.kind.max() + 1)
        return np.hstack(list(self.log_likelihoods(points, kinds)))[:, self.kind]


def observations(fit: Fit, unit: str) -> Observations:
    """The fit's comparisons, its judges, or the levels of a column."""
    model, unit = fit.model, named_unit(fit.model, unit)
    if unit == "comparison":
        return _Comparisons(model)
    if unit != "judge":
        return _Levels(model, *group_levels(model.data, unit))
    # A group that only one judge met goes with that judge.
    met = (group_levels(model.data, str(e.column))[0] for e in model.design.group_effects)
    if len(model.data.judges) > 1 and any(1 in _spans(model, g, model.data.judge) for g in met):
        return _Levels(model, model.data.judge, model.data.judges)
    return _Judges(model)


def named_unit(model: Model, unit: str) -> str:
    """The word "comparison" or "judge", or the data's own name for a column."""
    if unit in ("comparison", "judge"):
        return unit
    if unit == model.data.roles.get("judge"):
        return "judge"
    return model.data.column_named(unit, "unit is 'comparison', 'judge' or a column")


def default_unit(model: Model) -> str:
    """Comparisons, unless one cannot be taken out from among its judge's others."""
    joint = model.skipping is not None and model.skipping.joint
    return "judge" if joint or model.data.discount is not None else "comparison"


class _Comparisons(Observations):
    """Each is scored given its judge's effects, if the draws hold them, or other answers."""

    def __init__(self, model: Model) -> None:
        if default_unit(model) == "judge":
            raise SpecError(
                "Derived pairs and MNAR(form='prefmod') are scored by judge; use unit='judge'."
            )
        self._model, data = model, model.data
        self._rows = rows = np.flatnonzero(model.scored)
        of_row = np.arange(len(rows))
        if model.likelihood.separable:
            of_row, self._rows = model.design.cells(model.design.channels, rows, data.share[rows])
        single = np.flatnonzero(model.scored[data.source_rows])
        self.index = pd.Index(single, name="comparison")
        self._source = data.source_rows[single]
        self.kind = of_row[np.searchsorted(rows, self._source)]

    def log_likelihoods(self, points: np.ndarray, kinds: np.ndarray) -> Iterator[np.ndarray]:
        model, data = self._model, self._model.data
        for block in np.array_split(kinds, min(1 + len(kinds) * len(points) // _BLOCK, len(kinds))):
            rows = self._rows[block]
            if lacks_judge_effects(model, points):
                own, at = self._with_their_judges(rows)
                integral = JudgeIntegral(own.likelihood, own.priors, points.mean(0), by_row=True)
                yield integral.left_out(points, at)
                continue
            needed = np.isin(np.arange(len(data)), rows)
            if not model.likelihood.separable:
                needed = np.isin(data.judge, data.judge[rows])
            likelihood = model.counting(data.count * needed).likelihood
            at = np.searchsorted(np.flatnonzero(needed), rows)
            by_row = chunked(likelihood.by_row, likelihood.row_width)
            yield by_row(points[:, : model.design.size])[:, at]

    def held_out(
        self, points: np.ndarray, kinds: np.ndarray, count: np.ndarray, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        if not lacks_judge_effects(self._model, points):
            yield from self.log_likelihoods(points, kinds)
            return
        data = self._model.data
        for block in np.array_split(
            kinds, min(1 + 10 * len(kinds) * len(points) // _BLOCK, len(kinds))
        ):
            own, at = self._with_their_judges(self._rows[block])
            kept = count[np.isin(data.judge, own.data.judge)]
            whole = with_judge_effects(own.counting(kept), points, rng)
            scored = own.on(own.data.take(at)).likelihood
            yield chunked(scored.by_row, scored.row_width)(whole[:, : own.design.size])

    def count_without(self, left_out: np.ndarray) -> np.ndarray:
        data = self._model.data
        return data.count - np.bincount(self._source[left_out], minlength=len(data))

    def _with_their_judges(self, rows: np.ndarray) -> tuple[Model, np.ndarray]:
        """The model of all the rows of these rows' judges, and where these are among them."""
        judge = self._model.data.judge
        needed = np.flatnonzero(np.isin(judge, judge[rows]))
        return self._model.of_rows(needed), np.searchsorted(needed, rows)


class _Judges(Observations):
    """Each is scored as a stranger: a judge's own effects are integrated out."""

    def __init__(self, model: Model) -> None:
        self._model = model
        if len(model.data.judges) < 2:
            raise SpecError("unit='judge' needs several judges; use unit='comparison'.")
        self._judges = np.unique(model.data.judge[model.scored])
        self.index, self.kind = model.data.judges[self._judges], np.arange(len(self._judges))

    def log_likelihoods(self, points: np.ndarray, kinds: np.ndarray) -> Iterator[np.ndarray]:
        model = self._model
        for block in np.array_split(kinds, min(1 + len(kinds) * len(points) // _BLOCK, len(kinds))):
            judges = self._judges[block]
            count = model.data.count * np.isin(model.data.judge, judges)
            yield judge_densities(model, model.counting(count).likelihood, points, judges)

    def affordable(self, fit: Fit) -> np.ndarray:
        return _for_integrals(fit) if self._model.judges else fit.points

    def count_without(self, left_out: np.ndarray) -> np.ndarray:
        data = self._model.data
        return data.count * ~np.isin(data.judge, self._judges[left_out])


class _Levels(Observations):
    """Each level of a column is scored as a new group: all that is its alone is integrated out."""

    def __init__(self, model: Model, level: np.ndarray, names: pd.Index) -> None:
        self._model, self._level, data, column = model, level, model.data, names.name
        self._levels = np.unique(self._level[model.scored])
        self.index, self.kind = names[self._levels], np.arange(len(self._levels))
        if len(self.index) < 2:
            raise SpecError(
                f"unit={column!r} has answers in the one level {self.index[0]!r}; name a column "
                "with several, or use unit='comparison'."
            )
        split = np.flatnonzero(_spans(model, data.judge, level) > 1)
        if len(split) and (data.discount is not None or not model.likelihood.separable):
            who = f"judge {listing(data.judges[split])}" if len(data.judges) else "the one judge"
            raise SpecError(
                f"unit={column!r} would split the answers of {who} across its levels. With "
                "dependence, latent classes, MNAR(form='prefmod') or derived pairs, a judge's "
                "answers are scored together; use unit='judge', or a column that describes judges."
            )

    def log_likelihoods(self, points: np.ndarray, kinds: np.ndarray) -> Iterator[np.ndarray]:
        every_judge = lacks_judge_effects(self._model, points)
        return self._scores(points, kinds, self._model.data.count, every_judge=every_judge)

    def held_out(
        self, points: np.ndarray, kinds: np.ndarray, count: np.ndarray, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        # A level's answers hang on so many tastes that a mean over their draws is far too low.
        model = self._model
        if every_judge := _can_integrate_judges(model):
            most = max(_AFFORDABLE // len(model.data), _FEWEST_DRAWS)
            most //= _COST_OF_SHIFTS if model.design.group_effects else 1
            points = points[:: max(len(points) // most, 1)]
        return self._scores(points, kinds, count, every_judge=every_judge)

    def affordable(self, fit: Fit) -> np.ndarray:
        model = self._model
        return _for_integrals(fit) if model.judges or model.design.group_effects else fit.points

    def count_without(self, left_out: np.ndarray) -> np.ndarray:
        return self._model.data.count * ~np.isin(self._level, self._levels[left_out])

    def _scores(
        self, points: np.ndarray, kinds: np.ndarray, count: np.ndarray, *, every_judge: bool
    ) -> Iterator[np.ndarray]:
        model = self._model
        score = GroupScores(model, count, every_judge=every_judge)
        for level in self._levels[kinds]:
            yield score((self._level == level) & model.scored, points)[:, None]


def _spans(model: Model, holder: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each holder, how many distinct values of `other` its scored rows have."""
    return np.bincount(np.unique([holder[model.scored], other[model.scored]], axis=1)[0])


def _for_integrals(fit: Fit) -> np.ndarray:
    fewest = _FEWEST_IF_NARROW if fit.is_approximate else _FEWEST_DRAWS
    return fit.thinned(max(_AFFORDABLE // len(fit.model.data), fewest))


def _can_integrate_judges(model: Model) -> bool:
    owners = [np.asarray(effect.owners) for effect in model.design.judge_effects]
    return bool(owners and np.bincount(np.concatenate(owners)).max() <= MAX_EFFECTS)
