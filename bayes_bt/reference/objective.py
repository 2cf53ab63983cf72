"""The log-likelihood of all the data, given any random effects."""

import numpy as np

from bayes_bt.reference.gradients import Gradients
from bayes_bt.reference.patterns import PatternTerms
from bayes_bt.reference.rows import Problem, Rows, curvature, normalised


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

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, derivatives = self.rows.terms(self.rows.values(vector))
        return float(self.count @ value), self.rows.pull(
            {n: self.count * s for n, s in derivatives.items()}
        )

    def information(self, vector: np.ndarray) -> np.ndarray:
        """Minus the Hessian."""
        values = self.rows.values(vector)
        curvatures = curvature(lambda at: self.rows.terms(at)[1], values, list(values))
        return self.rows.information(curvatures, self.count)

    def expected_information(self, vector: np.ndarray) -> np.ndarray | None:
        """The Fisher information, where the density bases its standard errors on it."""
        if self._problem.affected is not None:
            return None
        curvatures = self._problem.density.expected_curvature(self.rows.values(vector))
        return None if curvatures is None else self.rows.information(curvatures, self.count)


class ByJudge:
    """A sum over judges, with the classes summed out."""

    def __init__(self, problem: Problem) -> None:
        design, data = problem.design, problem.design.data
        self._shape = (design.n_classes, max(len(data.judges), 1))
        self._terms = PatternTerms(problem) if problem.needs_patterns else _RowTerms(problem)
        self._membership = None
        if design.n_classes > 1:
            self._membership = design.matrix("membership", design.in_every_class(data.first_rows))

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, pieces = self._evaluate(vector)
        return float(value.sum()), np.sum([s.total(weight.ravel()) for s, weight in pieces], axis=0)

    def gradients(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each judge's log-likelihood and its gradient."""
        value, pieces = self._evaluate(vector)
        terms = [
            derivatives.each(w.size).reshape(*w.shape, -1) * w[..., None]
            for derivatives, w in pieces
        ]
        return value, np.sum(terms, axis=(0, 1))

    def _evaluate(
        self, vector: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[Gradients, np.ndarray]]]:
        value, derivatives = self._terms(vector)
        if self._membership is None:
            return value, [(derivatives, np.ones(self._shape))]
        odds = (self._membership @ vector).reshape(self._shape)
        everyone, before = normalised(odds)
        total, after = normalised(odds + value.reshape(self._shape))
        membership = Gradients(np.arange(odds.size), [(self._membership, np.ones(odds.size))])
        return total - everyone, [(derivatives, after), (membership, after - before)]


class _RowTerms:
    """The log-likelihood of each unit, which is a judge taken as a member of one class."""

    def __init__(self, problem: Problem) -> None:
        design, data = problem.design, problem.design.data
        self._rows = Rows(problem, design.in_every_class(np.arange(len(data))))
        copy, row = np.divmod(self._rows.rows, len(data))
        self._owner = copy * max(len(data.judges), 1) + data.judge[row]
        self._count = data.weight[row]

    def __call__(self, vector: np.ndarray) -> tuple[np.ndarray, Gradients]:
        value, derivatives = self._rows.terms(self._rows.values(vector))
        rowwise = [
            (self._rows.matrices[name], self._count * derivative)
            for name, derivative in derivatives.items()
        ]
        return np.bincount(self._owner, self._count * value), Gradients(self._owner, rowwise)
