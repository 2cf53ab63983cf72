"""Log-worths in the units that leaderboards and studies of image quality use."""

import math
from typing import Literal, NamedTuple

import numpy as np

from bayes_bt.errors import require_choice

type Units = Literal["elo", "jod", "logit"]


class Unit(NamedTuple):
    """A rating is `origin + per_logit * log_worth`."""

    label: str
    per_logit: float
    origin: float

    def of(self, log_worth: np.ndarray, reference: int | None) -> np.ndarray:
        """Ratings (..., objects), with the mean or the reference object at the origin."""
        zero = log_worth.mean(-1) if reference is None else log_worth[..., reference]
        return self.origin + self.per_logit * (log_worth - zero[..., None]).astype(float)


UNITS = {
    "elo": Unit("Elo rating", 400 / math.log(10), 1000),
    "jod": Unit("JOD", 1 / math.log(3), 0),
    "logit": Unit("Log-worth", 1, 0),
}


def unit_named(units: str) -> Unit:
    """The unit of this name. Any other is refused."""
    require_choice("units", units, UNITS)
    return UNITS[units]
