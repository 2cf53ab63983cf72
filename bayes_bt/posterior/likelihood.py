"""The likelihood of all the data, assembled from its parts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayes_bt.algebra import Array, log, log_sum_exp, logistic, product, split_last
from bayes_bt.components.skips import Skipping
from bayes_bt.design.effects import one_hot
from bayes_bt.design.layout import Design
from bayes_bt.families import Density
from bayes_bt.families.base import Values
from bayes_bt.families.discrete import DiscreteDensity
from bayes_bt.posterior.parts import Cells, Part
from bayes_bt.posterior.patterns import Patterns


class Likelihood:
    """Log-likelihoods of the parameter vector, which is a graph or an array (draws, size).

    The total takes the cheapest exact route: by cell if answers are independent given it, and
    otherwise by judge, with the classes and the unseen part of each pattern summed out.
    """

    def __init__(self, design: Design, density: Density, skipping: Skipping | None) -> None:
        self.design, self.density, self.skipping = design, density, skipping
        self._n_judges = max(len(design.data.judges), 1)
        self._count = np.tile(design.data.weight, design.n_classes)
        self.patterns = None
        if "dependence" in design.effects or (skipping is not None and skipping.joint):
            assert isinstance(density, DiscreteDensity)
            self.patterns = Patterns(design, density, skipping)

    @property
    def separable(self) -> bool:
        """Whether the rows' log-likelihoods add up to the total."""
        return self.patterns is None and self.design.n_classes == 1

    @property
    def width(self) -> int:
        """Roughly how many numbers one evaluation holds."""
        summed_out = self.density.nodes * sum(part.n_cells for part in self.parts[2:])
        patterns = self.patterns.width if self.patterns else 0
        return (
            10 * sum(part.n_cells for part in self.parts)
            + 3 * summed_out
            + patterns
            + len(self._count)
        )

    @property
    def row_width(self) -> int:
        """`width` for `by_row`."""
        return self.width + (self._without_each_row.width if self.patterns else 0)

    def total(self, vector: Array) -> Array:
        """The log-likelihood of all the data."""
        if self.design.n_classes > 1:
            return self.by_judge(vector).sum(-1)
        terms = [part.total(vector, self._count) for part in self.parts]
        return sum(terms, self.patterns(vector).sum(-1) if self.patterns else 0)

    def part_totals(self, by_row: Values) -> list[Array]:
        """Each part's sum, from the channels' values at every row. For a separable likelihood."""
        return [part.total_at(by_row, self._count) for part in self.parts]

    def by_judge(self, vector: Array) -> Array:
        """The log-likelihood of each judge, given any judge effects."""
        joint = self.by_class(vector)
        return log_sum_exp(joint, -2) if self.design.n_classes > 1 else joint[..., 0, :]

    def by_class(self, vector: Array) -> Array:
        """(..., classes, judges): the log-probability of a class and of what the judge did."""
        terms = sum(
            (summed(vector) for summed in self._by_judge),
            self.patterns(vector) if self.patterns else 0,
        )
        joint = split_last(terms, self.design.n_classes, self._n_judges)
        return joint + self.log_membership(vector) if self.design.n_classes > 1 else joint

    def membership(self, vector: np.ndarray, *, given_answers: bool) -> np.ndarray:
        """(..., classes, judges): the probability of each class."""
        if self.design.n_classes == 1:
            return np.ones((*vector.shape[:-1], 1, self._n_judges))
        return softmax(self.by_class(vector) if given_answers else self.log_membership(vector), -2)

    def log_membership(self, vector: Array) -> Array:
        """(..., classes, judges): the log-probability of each class before any answer."""
        odds = split_last(product(self._membership, vector), self.design.n_classes, self._n_judges)
        return odds - log_sum_exp(odds, -2)[..., None, :]

    def by_row(self, vector: np.ndarray) -> np.ndarray:
        """The log-likelihood of one comparison from each row, given the judge's others."""
        judge = self.design.data.judge
        if self.patterns is not None:
            return self.by_judge(vector)[..., judge] - self._without_each_row.by_judge(vector)
        terms: Array = sum(summed(vector) for summed in self._by_row)
        if self.design.n_classes == 1:
            return terms
        joint = self.by_class(vector)[..., judge]
        return log_sum_exp(joint, -2) - log_sum_exp(joint - terms.reshape(joint.shape), -2)

    def cells(self, *, by_row: bool = False) -> list[Cells]:
        """The parts' cells, judge by judge, or with a cell for each row."""
        return [part.by_judge(self._count, by_row=by_row) for part in self.parts]

    def cells_given_judges(self) -> list[Cells]:
        """The cells of the parts that have any, with the judges' effects among the shared ones."""
        return [part.given_judges(self._count) for part in self.parts if len(part.rows)]

    @cached_property
    def parts(self) -> list[Part]:
        """The answers; then, under a mechanism, the not skipping and the skipping."""
        data, density = self.design.data, self.density
        rows = self.design.in_every_class(np.flatnonzero(data.answered))
        statistics = density.statistics(data.share[rows % len(data)])
        parts = [Part(self.design, rows, density.channels, statistics, density.natural_parameters)]
        return parts + list(self._skip_parts(self.skipping)) if self.skipping else parts

    def _skip_parts(self, skipping: Skipping) -> Iterator[Part]:
        design, data, density = self.design, self.design.data, self.density
        rows = design.in_every_class(
            np.flatnonzero(data.answered & (skipping.possible(data) | skipping.joint))
        )
        score = np.tile(density.score(data.share), design.n_classes)

        def answered(values: Values) -> list[Array]:
            return [skipping.log_answered(values, values.get("score"))]

        def skipped(values: Values) -> list[Array]:
            if not skipping.informative:
                return [skipping.log_skipped(values, 0.0)]
            return [log(density.expect(values, lambda at, s: logistic(skipping.log_odds(at, s))))]

        known = {"score": score} if skipping.informative else {}
        yield Part(design, rows, skipping.channels, [np.ones(len(rows))], answered, known)
        rows = design.in_every_class(np.flatnonzero(~data.answered))
        if len(rows) and self.patterns is None:
            names = skipping.channels + (density.channels if skipping.informative else [])
            yield Part(design, rows, names, [np.ones(len(rows))], skipped)

    @cached_property
    def _membership(self) -> Array:
        return self.design.matrix(
            "membership", self.design.in_every_class(self.design.data.first_rows)
        )

    @cached_property
    def _by_judge(self) -> list[Callable[[Array], Array]]:
        classes = np.arange(self.design.n_classes)[:, None]
        unit = (classes * self._n_judges + self.design.data.judge).ravel()
        return [
            part.summing(unit, self._count, len(classes) * self._n_judges) for part in self.parts
        ]

    @cached_property
    def _by_row(self) -> list[Callable[[Array], Array]]:
        size = len(self._count)
        return [part.summing(np.arange(size), np.ones(size), size) for part in self.parts]

    @cached_property
    def _without_each_row(self) -> Likelihood:
        """The likelihood of data in which judge number r gave the rest of row r's pattern."""
        data = self.design.data
        membership = one_hot(data.judge, self._n_judges)
        left_out, kept = (membership @ membership.T).nonzero()
        other = left_out != kept
        rest = replace(
            data.take(kept[other]), judge=left_out[other], judges=pd.RangeIndex(len(data))
        )
        return Likelihood(
            Design(list(self.design.effects.values()), rest), self.density, self.skipping
        )
