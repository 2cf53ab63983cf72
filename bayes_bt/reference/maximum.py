"""Maximising the reference likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes_bt.errors import SpecError
from bayes_bt.optimum import Optimum, ascend, highest, newton, restricted, split_curvature
from bayes_bt.reference.bias import adjusted
from bayes_bt.reference.marginal import Marginal
from bayes_bt.reference.objective import ByJudge, Independent
from bayes_bt.reference.rows import Problem

MAX_PARAMETERS = 3000

# From a point to the value, and to the gradient and the information in the positions that move.
type LogPrior = Callable[[np.ndarray], tuple[float, np.ndarray | float, np.ndarray | float]]


class Reference:
    """A model's likelihood. Its points are vector, less any random effects, and then the scales."""

    def __init__(self, problem: Problem) -> None:
        self._problem, design = problem, problem.design
        self.random = [effect for effect in design.effects.values() if effect.random]
        self._plain = design.n_classes == 1 and not problem.needs_patterns
        self._free = np.searchsorted(design.not_random, design.free)
        self.free = np.append(self._free, len(design.not_random) + np.arange(len(self.random)))

    @cached_property
    def by_judge(self) -> ByJudge:
        """The likelihood judge by judge, given any random effects."""
        return ByJudge(self._problem)

    def maximise(self, starts: Sequence[np.ndarray], bias: str | None = None) -> Optimum:
        """The highest maximum that the starts, which have no scale, lead to."""
        self._refuse(bias)
        with np.errstate(all="ignore"):
            found = highest(self._climbs(starts), self._problem.design.n_classes == 1)
            if self.random:
                return self.climb_marginal(
                    np.append(found.point, [0.5] * len(self.random)), self.free
                )
            if not self._plain:
                return found
            if bias == "reduced" and (len(found.flat) or not found.converged):
                found = replace(found, point=starts[0])
            elif len(found.flat) or not found.converged:
                return found
            if bias:
                density = self._problem.density
                return adjusted(
                    self._independent, density, found, self.free, iterate=bias == "reduced"
                )
            if (expected := self._independent.expected_information(found.point)) is not None:
                spread, flat = split_curvature(expected[np.ix_(self.free, self.free)])
                return replace(found, spread=spread, flat=flat).within(found.point, self.free)
            return found

    def climb_marginal(
        self, start: np.ndarray, moved: np.ndarray, log_prior: LogPrior = lambda _: (0, 0, 0)
    ) -> Optimum:
        """The maximum of the integrated likelihood, times any prior, over these positions."""
        self._refuse(None)
        likelihood, place = restricted(self._marginal, start, moved)

        def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
            (value, gradient), prior = likelihood(values), log_prior(place(values))
            return value + prior[0], gradient + prior[1]

        def information(values: np.ndarray) -> np.ndarray:
            point = place(values)
            own = self._marginal.information(point)[np.ix_(moved, moved)]
            return np.asarray(own + log_prior(point)[2])

        # The nodes move with the point, so the value and the gradient agree only to their error.
        found = newton(objective, start[moved], information, noise=0.1)
        found = found.within(place(found.point), moved)
        is_scale = np.arange(len(start)) >= len(start) - len(self.random)
        mirror = np.where(is_scale & (found.point < 0), -1, 1)
        return replace(found, point=found.point * mirror, spread=found.spread * mirror)

    def gradients(self, point: np.ndarray) -> np.ndarray:
        """Each judge's gradient."""
        return (self._marginal if self.random else self.by_judge).gradients(point)[1]

    @cached_property
    def _independent(self) -> Independent:
        return Independent(self._problem)

    @cached_property
    def _marginal(self) -> Marginal:
        return Marginal(self._problem, self.random)

    def _climbs(self, starts: Sequence[np.ndarray]) -> list[Optimum]:
        free = self._free
        if self._plain:
            plain = self._independent
            return [_newton(plain, plain.information, start, free) for start in starts]
        optima: list[Optimum] = []
        for start in starts:
            objective, place = restricted(self.by_judge, start, free)
            near = ascend(objective, start[free], 1e-5)
            height = objective(near)[0]
            # The curvature is costly, and `highest` takes it from the first of equal maxima.
            if equal := [known for known in optima if abs(known.value - height) < 1e-7]:
                optima.append(replace(equal[0], point=place(near)))
            else:
                found = newton(objective, near)
                optima.append(found.within(place(found.point), free))
        return optima

    def _refuse(self, bias: str | None) -> None:
        if len(self.free) > MAX_PARAMETERS:
            raise SpecError(
                f"fit_ml takes at most {MAX_PARAMETERS:,} parameters, and this model has "
                f"{len(self.free):,}. Use model.fit(), or keep fewer objects."
            )
        crossed = len(self.random) > 1 and any(effect.owners is None for effect in self.random)
        if crossed or any([*effect.feeds] not in (["eta"], ["skip"]) for effect in self.random):
            raise SpecError(
                "fit_ml integrates out the judges' tastes and tendencies to skip, one column of "
                "groups or the objects' residual, but only one of them, and no other judge effect. "
                "Keep one with model.replace(...)."
            )
        if bias and (self.random or not self._plain or self._problem.affected is not None):
            raise SpecError(
                f"bias={bias!r} needs independent answers and no model of skipping. "
                "Use judges=None and leave out missing, dependence, classes and residual."
            )
        if self.random:
            _ = self._marginal  # which refuses too many dimensions before any work is done


def _newton(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]],
    information: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    free: np.ndarray,
) -> Optimum:
    objective, place = restricted(function, start, free)
    found = newton(objective, start[free], lambda x: information(place(x))[np.ix_(free, free)])
    return found.within(place(found.point), free)
