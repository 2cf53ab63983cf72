"""The family's density and the default priors, as plain functions of eta."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import map_coordinates
from scipy.optimize import minimize

from bayes_bt.components.judges import JudgeEffects
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.scales import Metric, Scale
from bayes_bt.families import Family
from bayes_bt.model import Model
from bayes_bt.planning.information import expected_information
from bayes_bt.quadrature import even_rule

_STEP = 1e-5
# The algebra compiles a kernel for longer arrays, and a batch must not wait for that.
_PIECE = 4096
_TEMPLATE_ROWS = 24  # and its most objects, beyond which the default priors stay the same
_MEANS, _SDS, _NODES = 64, 16, 41
_FEW_NODES, _FEW_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


@cache
def _template(scale: Scale, family: Family | None, size: int, shares: tuple[float, ...]) -> Model:
    """A model of made-up answers with these shares, from which to read the density and priors."""
    rows = np.arange(_TEMPLATE_ROWS)
    objects = pd.Index(rows[:size].astype(str), name="object")
    data = Comparisons(
        objects=objects,
        judges=objects[:2].rename("judge"),
        first=rows % size,
        second=(rows + 1) % size,
        judge=rows % 2,
        share=np.resize(shares, len(rows)),
        count=np.ones(len(rows)),
        scale=scale,
        covariates=pd.DataFrame(index=rows),
        object_covariates=pd.DataFrame(index=objects),
    )
    return Model(data, family, judges=JudgeEffects())


@cache
def _scale_prior(model: Model, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A fine grid of a scale, and the prior log-density of its logarithm there."""
    grid = model.density.unit * np.geomspace(0.01, 50, 4000)
    return grid, model.priors[name].frozen().logpdf(grid) + np.log(grid)


class Response:
    """The family at some values of its own parameters, the `channels`, for `size` objects.

    A slider's density has a mass at the ends or the centre once one of the `shares` is there.
    """

    def __init__(
        self,
        scale: Scale,
        family: Family | None,
        size: int,
        shares: np.ndarray,
        channels: dict[str, float],
    ) -> None:
        kinds: tuple[float, ...] = (1.0,)
        if isinstance(scale, Metric):
            kinds = (0.25, *(0.5 + gap for gap in (0, 0.5) if (abs(shares - 0.5) == gap).any()))
        self.model = _template(scale, family, min(size, _TEMPLATE_ROWS), kinds)
        self.density = density = self.model.density
        self._priors = {n: density.priors[e.name] for e in density.effects for n in e.feeds}
        self.channels = {n: channels.get(n, prior.location) for n, prior in self._priors.items()}

    def log_density(
        self, share: np.ndarray, mean: np.ndarray, sd: np.ndarray, **changed: float
    ) -> np.ndarray:
        """Each answer's log-density averaged over a normal eta, with any channels changed."""
        eta = mean + sd * _FEW_NODES[:, None]
        channels = {name: np.float64(value) for name, value in (self.channels | changed).items()}
        shares, etas = np.broadcast_to(share, eta.shape).ravel(), eta.ravel()
        total = np.zeros(eta.size)
        for start in range(0, eta.size, _PIECE):
            piece = slice(start, start + _PIECE)
            factors = self.density.natural_parameters(channels | {"eta": etas[piece]})
            statistics = self.density.statistics(shares[piece])
            total[piece] = sum(s * factor for s, factor in zip(statistics, factors, strict=True))
        return _FEW_WEIGHTS @ total.reshape(eta.shape) / _FEW_WEIGHTS.sum()

    def gradient(
        self, share: np.ndarray, mean: np.ndarray, sd: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, and its derivative in the mean."""
        at = self.log_density(share, mean, sd)
        return at, (self.log_density(share, mean + _STEP, sd) - at) / _STEP

    def information(self, eta: np.ndarray) -> np.ndarray:
        """What one answer is expected to say at eta."""
        return np.interp(abs(eta), *self._information_curve)

    def mean_information(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The same, averaged over a normal eta. It is read from a table, for there may be many."""
        size, sd = abs(mean), np.sqrt(variance.clip(0))
        means = np.linspace(0, size.max() + 1e-6, _MEANS)
        sds = np.linspace(sd.min(), sd.max() + 1e-6, _SDS)
        nodes, weights = even_rule(_NODES)
        table = self.information(means[:, None, None] + sds[:, None] * nodes) @ weights
        places = [size / means[1], (sd - sds[0]) / (sds[1] - sds[0])]
        return map_coordinates(table, places, order=1, mode="nearest")

    def learn(
        self, share: np.ndarray, weight: np.ndarray, mean: np.ndarray, sd: np.ndarray
    ) -> float:
        """Take one EM step in the channels, and give its length."""
        if not self.channels:
            return 0.0
        names, start = list(self.channels), np.array(list(self.channels.values()))
        centre, spread = np.transpose([(p.location, p.spread) for p in self._priors.values()])

        def by_row(values: np.ndarray) -> np.ndarray:
            return self.log_density(share, mean, sd, **dict(zip(names, values, strict=True)))

        def penalty(values: np.ndarray) -> float:
            return (((values - centre) / spread) ** 2).sum() / 2

        now = by_row(start)
        scores = np.array([by_row(start + h) - now for h in _STEP * np.eye(len(names))]) / _STEP
        curvature = (scores * weight) @ scores.T + np.diag(spread**-2.0)
        step = np.linalg.solve(curvature, scores @ weight - (start - centre) / spread**2)
        step /= max(abs(step).max(), 1)
        for _ in range(6):
            if weight @ (by_row(start + step) - now) >= penalty(start + step) - penalty(start):
                self.channels = dict(zip(names, (start + step).tolist(), strict=True))
                vars(self).pop("_information_curve", None)
                return float(abs(step).max())
            step /= 2
        return 0.0

    def channel_information(
        self, eta: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The channels' information: with each answer's eta, and their own with the prior's."""
        grid, names = self._information_curve[0], ["eta", *self.channels]
        values = self._values(np.r_[-grid[:0:-1], grid], self.channels)

        def derivatives(function: Callable[[dict[str, np.ndarray]], list[Any]]) -> np.ndarray:
            up, down = (
                np.array([function(values | {name: values[name] + h}) for name in names])
                for h in (_STEP, -_STEP)
            )
            return (up - down) / (2 * _STEP)

        factors = derivatives(self.density.natural_parameters)
        table = np.einsum("asg,bsg->abg", derivatives(self.density.mean_statistics), factors[1:])
        found = np.apply_along_axis(lambda y: weight * np.interp(eta, values["eta"], y), 2, table)
        prior = np.diag([prior.spread**-2.0 for prior in self._priors.values()])
        return found[0], found[1:].sum(2) + prior

    def best_scale(self, block: str, squares: float = 0, measured: float = 0) -> float:
        """MacKay's update of a scale, from its effects' sum of squares and effective number.

        The spread of a few objects stays at the prior's, as in a `Model`.
        """
        if f"{block}_scale" not in self.model.priors:
            return self.model.priors[block].spread
        grid, log_prior = _scale_prior(self.model, f"{block}_scale")
        return float(grid[np.argmax(log_prior - measured * np.log(grid) - squares / 2 / grid**2)])

    def population_factor(self, eta: np.ndarray, taste: float) -> float:
        """The factor on these etas at which the plain family is closest to the pooled answers."""
        nodes, weights = even_rule(_NODES)
        sizes = np.quantile(abs(eta), (np.arange(16) + 0.5) / 16).clip(0.01)
        own = self._values(sizes[:, None] + np.sqrt(2) * taste * nodes, self.channels)
        pooled = [statistic @ weights for statistic in self.density.mean_statistics(own)]
        typical = np.sqrt((sizes**2).mean())

        def divergence(unknowns: np.ndarray) -> float:
            channels = dict(zip(self.channels, unknowns[1:], strict=True))
            values = self._values(sizes / typical * unknowns[0], channels)
            factors = self.density.natural_parameters(values)
            return -np.sum([s * factor for s, factor in zip(pooled, factors, strict=True)])

        with np.errstate(all="ignore"):
            found = minimize(divergence, [typical / 2, *self.channels.values()], jac="3-point")
        return float(found.x[0] / typical)

    @cached_property
    def _information_curve(self) -> tuple[np.ndarray, np.ndarray]:
        eta = np.sinh(np.linspace(0, np.arcsinh(30 * self.density.unit), 160))
        return eta, expected_information(self.density, self._values(eta, self.channels)) + 1e-9

    @staticmethod
    def _values(eta: np.ndarray, channels: dict[str, float]) -> dict[str, np.ndarray]:
        return {"eta": eta} | {name: np.full(eta.shape, value) for name, value in channels.items()}
