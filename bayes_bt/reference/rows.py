"""The log-likelihood of single comparisons, answered or skipped, and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit

from bayes_bt.design.effects import holds_any
from bayes_bt.design.layout import Design
from bayes_bt.reference.densities.base import ReferenceDensity, Values

type Curvature = dict[tuple[str, str], np.ndarray]

_SKIP_CHANNELS = ("skip", "slope", "indifference")
_MAX_NODE_ROWS = 2000
# Below this many entries, sparse products cost more in overhead than they save.
_MAX_DENSE = 100_000


@dataclass(frozen=True)
class Problem:
    """All that the reference fit is told about a model.

    Attributes
    ----------
    affected
        The objects whose pairs can be skipped, or None where skipping is not modelled.
    joint
        Whether skipping takes prefmod's log-linear form.
    """

    design: Design
    density: ReferenceDensity
    affected: np.ndarray | None
    joint: bool

    @property
    def needs_patterns(self) -> bool:
        return self.joint or "dependence" in self.design.effects

    @property
    def channels(self) -> list[str]:
        return [name for name in self.design.channels if name != "membership"]


def skip_odds(values: Values, score: np.ndarray) -> tuple[np.ndarray, Values]:
    """The log-odds of skipping, and their derivative in each channel."""
    loadings = zip(_SKIP_CHANNELS, (np.ones_like(score), score, 1 - score**2), strict=True)
    present = {name: loading for name, loading in loadings if name in values}
    return sum((values[name] * loading for name, loading in present.items()), np.zeros(1)), present


def curvature(
    derivatives: Callable[[Values], Values],
    values: Values,
    names: list[str],
    here: Values | None = None,
) -> Curvature:
    """Minus the second derivatives in the named channels, by differencing the exact derivatives.

    Given the derivatives `here`, differences are one-sided: half the work, for five good digits.
    """
    low, high = (0, 1e-5) if here else (-1e-4, 1e-4)
    curvatures: Curvature = {}
    for name in names:
        down = here or derivatives(values | {name: values[name] + low})
        up = derivatives(values | {name: values[name] + high})
        curvatures |= {(name, other): (down[other] - up[other]) / (high - low) for other in names}
    return curvatures


class Rows:
    """Some rows of a design, the answered ones first, as functions of the `kept` part of vector."""

    def __init__(self, problem: Problem, rows: np.ndarray, kept: np.ndarray | None = None) -> None:
        data, self._multipliers = problem.design.data, problem.design.multipliers
        self.rows = rows[np.argsort(~data.answered[rows % len(data)], kind="stable")]
        self.matrices = {name: problem.design.matrix(name, self.rows) for name in problem.channels}
        if kept is not None:
            self.matrices = {name: matrix[:, kept] for name, matrix in self.matrices.items()}
        answered = self.rows[data.answered[self.rows % len(data)]] % len(data)
        self._density, self._n_answered = problem.density, len(answered)
        self._answers = problem.density.answers(data.share[answered])
        self._skippable = None
        if problem.affected is not None:
            self._skippable = holds_any(data, problem.affected)[answered]

    def average(self, share: np.ndarray, place: np.ndarray, weight: np.ndarray) -> None:
        """Let each answered row stand for the weighted mean of the answers that have its place."""
        seen = ~np.isnan(share)
        means = [
            np.bincount(place[seen], weight[seen] * every) if own.dtype == float else own
            for own, every in zip(self._answers, self._density.answers(share[seen]), strict=True)
        ]
        self._answers = type(self._answers)(*means)

    def values(self, vector: np.ndarray) -> Values:
        """Each channel at each row."""
        return {name: matrix @ vector for name, matrix in self.matrices.items()}

    def terms(self, values: Values) -> tuple[np.ndarray, Values]:
        """The log-likelihood of one comparison from each row, and its derivatives: (..., rows)."""
        # Models with factors are only evaluated, never maximised, so the derivatives ignore them.
        for factor, target in self._multipliers.items():
            values = values | {target: values[target] * np.exp(values[factor])}
        value = np.zeros(values["eta"].shape)
        derivatives = {name: np.zeros(value.shape) for name in values}
        pieces = [(slice(self._n_answered), self._answered)]
        if self._skippable is not None:
            length = max(_MAX_NODE_ROWS * len(self.rows) // value.size, 1)
            starts = range(self._n_answered, len(self.rows), length)
            pieces += [(slice(start, start + length), self._skipped) for start in starts]
        for at, evaluate in pieces:
            value[..., at], own = evaluate({name: v[..., at] for name, v in values.items()})
            for name, derivative in own.items():
                derivatives[name][..., at] = derivative
        return value, derivatives

    def pull(self, derivatives: Values) -> np.ndarray:
        """Gradients in the channels as a gradient in vector."""
        return np.sum(
            [derivative @ self.matrices[name] for name, derivative in derivatives.items()], axis=0
        )

    def information(self, curvatures: Curvature, weight: np.ndarray) -> np.ndarray:
        """Curvatures in the channels as a matrix in vector."""
        matrices = self.matrices
        if np.prod(matrices["eta"].shape) <= _MAX_DENSE:
            matrices = {name: matrix.toarray() for name, matrix in matrices.items()}
        total: Any = sum(
            left.T @ sum(m * (curvatures[a, b] * weight)[:, None] for b, m in matrices.items())
            for a, left in matrices.items()
        )
        matrix = total.toarray() if sparse.issparse(total) else total
        return (matrix + matrix.T) / 2

    def _answered(self, values: Values) -> tuple[np.ndarray, Values]:
        value, derivatives = self._density.evaluate(self._answers, values)
        if self._skippable is None:
            return value, derivatives
        odds, loadings = skip_odds(values, self._answers.score)
        chance = self._skippable * expit(odds)
        derivatives |= {name: -chance * loading for name, loading in loadings.items()}
        return value + self._skippable * log_expit(-odds), derivatives

    def _skipped(self, values: Values) -> tuple[np.ndarray, Values]:
        if "slope" not in values:
            return log_expit(values["skip"]), {"skip": expit(-values["skip"])}
        latent, log_weight = self._density.nodes(values)
        value, derivatives = self._density.evaluate(latent, values)
        odds, loadings = skip_odds(values, latent.score)
        derivatives |= {name: expit(-odds) * loading for name, loading in loadings.items()}
        total, posterior = normalised(value + log_weight + log_expit(odds))
        return total, {
            name: (posterior * derivative).sum(0) for name, derivative in derivatives.items()
        }


def normalised(logs: np.ndarray, axis: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The log of the sum of exp(logs), and each term's share of it."""
    top = logs.max(axis, keepdims=True)
    terms = np.exp(logs - top)
    total = terms.sum(axis, keepdims=True)
    return (np.log(total) + top).squeeze(axis), terms / total
