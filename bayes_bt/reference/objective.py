"""The log-likelihood of all the data, given any random effects."""

import numpy as np

from bayes_bt.reference.patterns import PatternTerms
from bayes_bt.reference.rows import Problem, Rows, curvature, normalised
from bayes_bt.reference.slopes import Slopes


class Independent:
    """A sum over comparisons, with any random effect at zero. Rows that are alike are merged."""

    def __init__(self, problem: Problem) -> None:
        data, self._problem = problem.design.data, problem
        # The chance of not being skipped is not linear in the answer.
        kind = data.share if "slope" in problem.channels else problem.density.kind(data.share)
        alike, examples = problem.design.cells(problem.channels, np.arange(len(data)), kind)
        self.rows = Rows(problem, examples, problem.design.not_random)
        place = np.argsort(alike[self.rows.rows])[alike]
        self.count = np.bincount(place, data.weight)
        self.rows.average(data.share, place, data.weight / self.count[place])
        if problem.affected is None:
            self.count *= data.answered[self.rows.rows]

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = self.rows.terms(self.rows.values(theta))
        return float(self.count @ value), self.rows.pull(
            {n: self.count * s for n, s in slopes.items()}
        )

    def information(self, theta: np.ndarray) -> np.ndarray:
        """Minus the Hessian."""
        values = self.rows.values(theta)
        bends = curvature(lambda at: self.rows.terms(at)[1], values, list(values))
        return self.rows.information(bends, self.count)

    def expected_information(self, theta: np.ndarray) -> np.ndarray | None:
        """The Fisher information, where the density bases its standard errors on it."""
        if self._problem.affected is not None:
            return None
        bends = self._problem.density.expected_curvature(self.rows.values(theta))
        return None if bends is None else self.rows.information(bends, self.count)


class ByJudge:
    """A sum over judges, with the classes summed out."""

    def __init__(self, problem: Problem) -> None:
        design, data = problem.design, problem.design.data
        self._shape = (design.n_classes, max(len(data.judges), 1))
        self._terms = PatternTerms(problem) if problem.needs_patterns else _RowTerms(problem)
        self._membership = None
        if design.n_classes > 1:
            self._membership = design.matrix("membership", design.in_every_class(data.first_rows))

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, pieces = self._evaluate(theta)
        return float(value.sum()), np.sum([s.total(weight.ravel()) for s, weight in pieces], axis=0)

    def scores(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each judge's log-likelihood and its gradient."""
        value, pieces = self._evaluate(theta)
        terms = [slopes.each(w.size).reshape(*w.shape, -1) * w[..., None] for slopes, w in pieces]
        return value, np.sum(terms, axis=(0, 1))

    def _evaluate(self, theta: np.ndarray) -> tuple[np.ndarray, list[tuple[Slopes, np.ndarray]]]:
        value, slopes = self._terms(theta)
        if self._membership is None:
            return value, [(slopes, np.ones(self._shape))]
        odds = (self._membership @ theta).reshape(self._shape)
        everyone, before = normalised(odds)
        total, after = normalised(odds + value.reshape(self._shape))
        membership = Slopes(np.arange(odds.size), [(self._membership, np.ones(odds.size))])
        return total - everyone, [(slopes, after), (membership, after - before)]


class _RowTerms:
    """The log-likelihood of each unit, which is a judge taken as a member of one class."""

    def __init__(self, problem: Problem) -> None:
        design, data = problem.design, problem.design.data
        self._rows = Rows(problem, design.in_every_class(np.arange(len(data))))
        copy, row = np.divmod(self._rows.rows, len(data))
        self._owner = copy * max(len(data.judges), 1) + data.judge[row]
        self._count = data.weight[row]

    def __call__(self, theta: np.ndarray) -> tuple[np.ndarray, Slopes]:
        value, slopes = self._rows.terms(self._rows.values(theta))
        rowwise = [
            (self._rows.matrices[name], self._count * slope) for name, slope in slopes.items()
        ]
        return np.bincount(self._owner, self._count * value), Slopes(self._owner, rowwise)
