"""Log-likelihoods of single observations, which are comparisons or judges."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.engine.judge_integral import JudgeIntegral
from bayes_bt.errors import SpecError, require_choice
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.results.judge_draws import lacks_judge_effects, with_judge_effects
from bayes_bt.results.quantities import chunked

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

_BLOCK = 8_000_000
# A judge's integral is taken at every draw with a few nodes, whose error changes slowly. It is
# measured with many nodes at some draws, and subtracted.
_NODES, _FINE_NODES, _FINE_DRAWS = 32, 512, 8
# An approximate fit's posterior is narrow, so that error hardly changes at all.
_NODES_IF_NARROW = 8
# Rows times draws. Where that is many, one judge moves the posterior too little to need more.
_AFFORDABLE, _FEWEST_DRAWS, _FEWEST_IF_NARROW = 8_000_000, 1000, 200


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
    """The fit's comparisons or judges."""
    require_choice("unit", unit, ("comparison", "judge"))
    return _Judges(fit.model) if unit == "judge" else _Comparisons(fit.model)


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
            yield self._by_judge(model.counting(count).likelihood, points, judges)

    def affordable(self, fit: Fit) -> np.ndarray:
        if not self._model.judges:
            return fit.points
        fewest = _FEWEST_IF_NARROW if fit.is_approximate else _FEWEST_DRAWS
        return fit.thinned(max(_AFFORDABLE // len(self._model.data), fewest))

    def count_without(self, left_out: np.ndarray) -> np.ndarray:
        data = self._model.data
        return data.count * ~np.isin(data.judge, self._judges[left_out])

    def _by_judge(
        self, likelihood: Likelihood, points: np.ndarray, judges: np.ndarray
    ) -> np.ndarray:
        if not likelihood.design.judge_effects:
            by_judge = chunked(lambda x: likelihood.by_judge(x)[:, judges], likelihood.width)
            return by_judge(points[:, : likelihood.design.size])
        integral = JudgeIntegral(likelihood, self._model.priors, points.mean(0, dtype=float))
        narrow = lacks_judge_effects(self._model, points)
        values = integral.by_judge(points, _NODES_IF_NARROW if narrow else _NODES)[:, judges]
        some = np.linspace(0, len(points) - 1, 2 if narrow else _FINE_DRAWS).astype(int)
        error = values[some] - integral.by_judge(points[some], _FINE_NODES)[:, judges]
        return values - error.mean(0)
