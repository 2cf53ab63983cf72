"""Averages over the effects of a judge who has not answered yet, in groups not yet seen."""

from collections.abc import Callable, Sequence

import numpy as np

from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.families.base import Density, Values
from bayes_bt.posterior.parts import multiplied
from bayes_bt.posterior.priors import Priors
from bayes_bt.quadrature import even_rule, spherical_rule

_NODES, _JOINT_NODES = 41, 256
# With many cells it is cheaper to average at this many values of eta, and to interpolate.
_GRID, _BEND = 129, 3.0
_AT_ONCE = 60_000

type Function = Callable[[Values], Sequence[np.ndarray]]


def on_answers(design: Design, density: Density) -> list[Effect]:
    """The effects that vary between judges or groups, and that change the answers."""
    return [
        effect
        for effect in design.effects.values()
        if effect.varies and (effect.multiplies or effect.shifts.keys() & {*density.channels})
    ]


class NewJudge:
    """Each of these effects, being new, adds a normal shift to some channels of a comparison."""

    def __init__(self, design: Design, priors: Priors, effects: Sequence[Effect]) -> None:
        self._priors, self._multipliers = priors, design.multipliers
        # Shifts of the log-worths add up to one normal shift, and so need one dimension.
        alike = [[effect for effect in effects if effect.of_worth]]
        alike += [[effect] for effect in effects if not effect.of_worth]
        self._alike = [own for own in alike if own]
        if len(self._alike) == 1:
            nodes, self._weights = even_rule(_NODES)
            self._nodes = nodes[None]
            return
        nodes, log_weights = spherical_rule(len(self._alike), _JOINT_NODES)
        # Mirror the shifts of eta alone, so that the two sides of a pair are treated alike.
        mirror = np.array([[-1 if own[0].of_worth else 1] for own in self._alike])
        self._nodes = np.hstack([nodes, mirror * nodes])
        self._weights = np.tile(np.exp(log_weights), 2) / 2

    def average(self, function: Function, values: Values, points: np.ndarray) -> list[np.ndarray]:
        """The mean of each result of a function of the other effects' channels, (points, cells)."""
        eta = values["eta"]
        others = {name: value for name, value in values.items() if name != "eta"}
        if eta.shape[1] <= _GRID or any(np.ptp(value, axis=1).any() for value in others.values()):
            return self._integrate(function, values, points)
        # The grid is finest near zero, where the curves bend, however far eta reaches.
        warped = np.arcsinh(eta / _BEND)
        reach = np.maximum(abs(warped).max(1, keepdims=True), 1e-9)
        grid = {name: value[:, :1] for name, value in others.items()}
        curves = self._integrate(
            function, grid | {"eta": _BEND * np.sinh(reach * np.linspace(-1, 1, _GRID))}, points
        )
        place = (warped / reach + 1) / 2 * (_GRID - 1)
        below = np.minimum(place.astype(int), _GRID - 2)
        return [
            np.take_along_axis(curve, below, 1) * (below + 1 - place)
            + np.take_along_axis(curve, below + 1, 1) * (place - below)
            for curve in curves
        ]

    def _integrate(
        self, function: Function, values: Values, points: np.ndarray
    ) -> list[np.ndarray]:
        step = max(_AT_ONCE // (values["eta"].shape[1] * len(self._weights)), 1)
        chunks = [slice(start, start + step) for start in range(0, len(points), step)]
        means = [
            self._at_nodes(function, {name: v[at] for name, v in values.items()}, points[at])
            for at in chunks
        ]
        return [np.vstack(result) for result in zip(*means, strict=True)]

    def _at_nodes(self, function: Function, values: Values, points: np.ndarray) -> list[np.ndarray]:
        shifted = {name: value[..., None] for name, value in values.items()}
        for own, nodes in zip(self._alike, self._nodes, strict=True):
            at = [self._priors.scales[f"{effect.name}_scale"].positions[0] for effect in own]
            effect, variance = own[0], (points[:, at] ** 2).sum(1)
            shift = np.sqrt(effect.sides * variance)[:, None, None] * nodes
            for channel, loading in effect.shifts.items():
                shifted[channel] = shifted.get(channel, 0) + loading * shift
        shifted = multiplied(shifted, self._multipliers)
        shape = (*values["eta"].shape, len(self._weights))
        return [np.broadcast_to(result, shape) @ self._weights for result in function(shifted)]
