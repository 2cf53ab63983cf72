"""The shared parameters' posterior once the judges' tastes are integrated out.

With many judges the log-likelihood is nearly quadratic in the shared coefficients and in
t = log(scale^2 + c), where c is the variance with which one taste is measured. Unlike the log of
the scale, t stays regular at zero. So only the likelihood is approximated: the scale keeps
its exact prior on a grid, and given the scale the coefficients are normal.

The quadratic is then held against the likelihood's own gradient at *probes*, points across the
posterior. Their mean residual corrects it for skewness, and what is left measures its error.
docs/architecture.md has the derivation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import hadamard

from bayes_bt.engine.expansion import Expansion, SharedPriors
from bayes_bt.engine.judge_integral import JudgeIntegral
from bayes_bt.optimum import Optimum, split_curvature
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.priors import Priors

MAX_SHARED = 600
# Each coefficient outside the shifted channel costs one more gradient at every step.
MAX_DIFFERENCED = 60
# Up to this many, the final curvature is all differenced, and owes nothing to the sites' own.
_FEW = 30
_STEP, _FINE_STEP = 1e-4, 1e-6
_MOST_STEPS = 30
_PAIRS_OF_PROBES = 4
# The importance sampler errs by about a tenth of the bias that it finds. So where that is more than
# this many posterior standard deviations, it is found again with more nodes.
_LARGE_BIAS, _NODES, _MANY_NODES = 0.3, 64, 512


@dataclass(frozen=True)
class Draws:
    """Independent draws of the shared parameters and the scales.

    Attributes
    ----------
    log_likelihood
        The approximate marginal log-likelihood at each, up to a constant.
    error
        The approximation's estimate of its own worst error, in posterior standard deviations.
    """

    points: np.ndarray
    log_likelihood: np.ndarray
    error: float


def obstacle(likelihood: Likelihood, priors: Priors, *, flat: bool = False) -> str | None:
    """Why the judges' effects cannot be integrated out in this way, if they cannot."""
    design = likelihood.design
    effects, blocks = design.judge_effects, priors.shared_blocks
    if not design.has_tastes_alone:
        return "the judges have no taste, or other effects beside it"
    if design.group_effects:
        return "the model has groups"
    if any(effect.by_user for effect in design.effects.values()):
        return "the model has a term of your own"
    sizes = [(e.size, e.feeds.keys() & effects[0].shifts) for e in design.shared_effects]
    if len(design.shared_positions) > MAX_SHARED:
        return f"the judges share more than {MAX_SHARED} parameters"
    if sum(size for size, shifted in sizes if not shifted) > MAX_DIFFERENCED:
        return f"more than {MAX_DIFFERENCED} parameters lie outside the worths and the position"
    if flat:
        return "the model has a residual" if any(block.random for block in blocks) else None
    if any(
        p.distribution != "Normal" for p in [*(b.prior for b in blocks), *priors.named.values()]
    ):
        return "a coefficient's prior is not Normal"
    if priors.named and any(block.prior.scale for block in blocks):
        return "a prior on one coefficient meets a learned spread"
    return None


class Marginal:
    """The marginal posterior of a model that has no `obstacle`."""

    def __init__(
        self, likelihood: Likelihood, priors: Priors, *, flat: bool = False, threads: int = 1
    ) -> None:
        self._design = design = likelihood.design
        self._integral = JudgeIntegral(likelihood, priors, None, threads=threads)
        self._priors = SharedPriors(design, priors, flat=flat)
        (taste,), moved = design.judge_effects, self._priors.moved
        shifted = [
            design.positions(e.name).ravel()
            for e in design.shared_effects
            if e.feeds.keys() & taste.shifts
        ]
        self._unshifted = np.flatnonzero(~np.isin(moved, np.concatenate(shifted)))

    def mode(self, start: np.ndarray) -> Optimum:
        """The marginal mode that a start leads to. Its value is the log-likelihood there."""
        expansion, converged = self._climb(start, 0.1)
        for nodes in (_NODES, _MANY_NODES) if converged else ():
            expansion = self._expand(expansion.point_at(expansion.mode()), exactly=True)
            here = np.zeros(len(self._priors.moved) + 1)
            bias = self._integration_bias(expansion, here, expansion.gradients(here), nodes)
            expansion.tilt(bias)
            if abs(expansion.shifts(bias[None])).max() < _LARGE_BIAS:
                break
        point = expansion.point_at(expansion.mode())
        value = float(self._integral.by_judge(point[None], 4 * _NODES).sum())
        positions = np.append(self._priors.moved, self._priors.scale)
        shape = split_curvature(expansion.posterior_information())
        return Optimum(point[positions], value, *shape, converged).within(point, positions)

    def draw(self, start: np.ndarray, count: int, rng: np.random.Generator) -> Draws:
        """Draws from the corrected approximation, whatever its error."""
        expansion, converged = self._climb(start, 1.0)
        error, correction = self._correct(expansion)
        mean = expansion.mean()
        if converged and abs(mean[-1]) > 0.02:
            # The curvature changes with the scale, so it is taken again at the scale's mean.
            expansion = self._expand(expansion.point_at(mean), exactly=True)
            expansion.tilt(correction)
            error, _ = self._correct(expansion)
        if not (converged and expansion.is_peak and np.isfinite(error)):
            error = np.inf
        steps = expansion.draw(count, rng)
        points = self._priors.with_spreads(expansion.point_at(steps), rng)
        return Draws(points, expansion.log_likelihood(steps), max(error, expansion.pooling_error()))

    def _climb(self, start: np.ndarray, tolerance: float) -> tuple[Expansion, bool]:
        """Newton's method, until a step is shorter than this many standard deviations."""
        point, size, near = self._design.less_judge_effects(start), np.inf, False
        for _ in range(_MOST_STEPS):
            expansion = self._expand(point, exactly=near, rate=1 if size < 0.5 else 0.7)
            step = expansion.on_ridge(0.0)
            # The scale waits until the coefficients suit it.
            if abs(step).max() < 0.3:
                step = expansion.on_ridge(np.clip(expansion.mode()[-1], -0.7, 0.7))
            length, size = expansion.length(step), float(abs(step).max())
            if near and length < tolerance:
                return expansion, True
            point, near = expansion.point_at(step / max(size, 1)), length < 3 or size < 0.1
        return expansion, False

    def _expand(self, point: np.ndarray, *, exactly: bool, rate: float = 1) -> Expansion:
        """The quadratic about a point. Columns that the sites cannot give are differenced."""
        size = len(self._priors.moved)
        columns = np.arange(size) if exactly and size <= _FEW else self._unshifted
        columns = np.append(columns, size)
        frame = Expansion(self._priors, point, self._integral.error_variance())
        steps = np.vstack([np.zeros(size + 1), _STEP * np.eye(size + 1)[columns]])
        gradients = self._gradients(frame, steps, rate)
        information = np.zeros((size + 1, size + 1))
        if len(columns) <= size:
            moved = self._priors.moved
            information[:-1, :-1] = self._integral.site_information(point)[np.ix_(moved, moved)]
        differences = (gradients[0] - gradients[1:]) / _STEP
        information[:, columns] = differences.T
        information[columns] = differences
        frame.settle(gradients[0], (information + information.T) / 2)
        return frame

    def _gradients(self, frame: Expansion, steps: np.ndarray, rate: float = 1) -> np.ndarray:
        """The log-likelihood's gradients in the expansion's own coordinates."""
        points = frame.point_at(steps)
        gradients = self._integral.gradients(points, rate)[:, [*self._priors.moved, -1]]
        square = points[:, self._priors.scale] ** 2
        gradients[:, -1] *= (square + frame.error_variance) / (2 * square)
        return gradients

    def _correct(self, expansion: Expansion) -> tuple[float, np.ndarray]:
        """Correct the expansion at probes. Gives the error left, and the correction's constant."""
        ridge = expansion.ridge([0.5, 0.025, 0.975])
        # Rows of a Hadamard matrix, so that each square is exact and most products cancel.
        size, rng = len(ridge[0]) - 1, np.random.default_rng(0)
        patterns = hadamard(_PAIRS_OF_PROBES)[:, np.arange(size) % _PAIRS_OF_PROBES]
        across = expansion.across(patterns * rng.choice([-1, 1], size))
        steps = np.vstack([ridge, ridge[0] + across, ridge[0] - across])
        gradients = self._gradients(expansion, steps)
        residuals = gradients - expansion.gradients(steps)
        bias = self._integration_bias(expansion, ridge[0], gradients[0], _NODES)[None]
        if abs(expansion.shifts(bias)).max() > _LARGE_BIAS:
            # Only a wide posterior sees the bias change along the ridge.
            places = range(3 if np.ptp(ridge[:, -1]) > 0.1 else 1)
            bias = np.array(
                [
                    self._integration_bias(expansion, ridge[at], gradients[at], _MANY_NODES)
                    for at in places
                ]
            )
        on_ridge, ahead, behind = np.split(residuals, [3, 3 + _PAIRS_OF_PROBES])
        even, odd = (ahead + behind) / 2 - on_ridge[0], (ahead - behind) / 2
        expansion.correct(ridge[:, -1], on_ridge + even.mean(0) + bias)
        # The noise of the mean correction; a relative error in a variance; and the skewness that
        # one correction along the ridge has had to absorb.
        errors = [
            expansion.shifts(even - even.mean(0)).std(0, ddof=1).max() / np.sqrt(_PAIRS_OF_PROBES),
            np.sqrt((expansion.shifts(odd) ** 2).mean(0)).max(),
            abs(expansion.shifts(on_ridge[1:] - on_ridge[0])).max() / 10,
        ]
        return float(np.max(errors)), even.mean(0) + bias[0]

    def _integration_bias(
        self, frame: Expansion, step: np.ndarray, gradient: np.ndarray, nodes: int
    ) -> np.ndarray:
        """What importance sampling adds to the sites' gradient at a step.

        The sites err a little in the spread of each judge's tastes, and many judges add that up.
        It treats all objects alike, so of the shifted coefficients only their common size is tried.
        """
        radial = np.append(frame.point_at(step)[self._priors.moved], 0)
        radial[self._unshifted] = 0
        others = np.eye(len(step))[[*self._unshifted, -1]]
        directions = np.vstack([others, radial])
        points = frame.point_at(step + _FINE_STEP * np.vstack([0 * step, directions]))
        totals = self._integral.by_judge(points, nodes)
        gaps = (totals[1:] - totals[0]).sum(1) / _FINE_STEP - directions @ gradient
        pull = frame.gradients(0 * step) - frame.gradients(radial)
        pull[[*self._unshifted, -1]] = 0
        return np.asarray(gaps[:-1] @ others + gaps[-1] * pull / max(pull @ radial, 1e-12))
