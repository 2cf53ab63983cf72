"""What one answer is expected to say about eta, read from the family's own density."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayes_bt.design.layout import Design
from bayes_bt.families.base import Density, Values
from bayes_bt.posterior.parts import Channels

if TYPE_CHECKING:
    from bayes_bt.model import Model

_STEP = 1e-3
_MOST_ROWS = 2000


def expected_information(density: Density, values: Values) -> np.ndarray:
    """Minus the log-density's curvature in eta, averaged over the answers at these channels."""
    values = dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
    statistics = density.mean_statistics(values)

    def mean_log_density(shift: float) -> np.ndarray:
        factors = density.natural_parameters({**values, "eta": values["eta"] + shift})
        return np.asarray(sum(s * factor for s, factor in zip(statistics, factors, strict=True)))

    change = 2 * mean_log_density(0) - mean_log_density(_STEP) - mean_log_density(-_STEP)
    return np.maximum(change / _STEP**2, 0)


def family_channels(model: Model, points: np.ndarray) -> dict[str, np.ndarray]:
    """The family's channels beside eta, each (points, 1): a typical judge's, averaged over rows."""
    design = Design(model.design.typical_effects, model.data)
    rows = np.linspace(0, len(model.data) - 1, min(len(model.data), _MOST_ROWS)).astype(int)
    channels = Channels(design, [name for name in model.density.channels if name != "eta"], rows)
    return {
        name: value[:, channels.cell % value.shape[1]].mean(1, keepdims=True)
        for name, value in channels(points[:, : design.size].astype(float)).items()
    }
