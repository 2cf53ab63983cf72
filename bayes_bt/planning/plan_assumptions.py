"""Stated assumptions, made into a pilot that has no data behind it.

eta has another unit on every scale, so assumptions are stated for a forced choice. A choice is the
sign of a hidden preference, eta plus logistic noise, and a finer scale cuts the same preference
into more parts. On each scale eta is multiplied by whatever gives the mean answer of those cuts,
for an object that leads by one unit of log-odds. A slider's marks count by their percentile.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import betainc, expit, logit

from bayes_bt.components.judges import JudgeEffects
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.scales import MAX_CATEGORIES, Categories, Metric, Scale
from bayes_bt.errors import SpecError, require_whole
from bayes_bt.families.base import Values
from bayes_bt.model import Model
from bayes_bt.planning.plan_pilot import Pilot, refuse_too_large

CONDITIONS = {"condition": ["b", "a"]}
FOOTING = (
    "All scales are in the log-odds of a forced choice. Each is taken to cut the same hidden "
    "preference into more or fewer parts, which are used equally often between equal objects. "
    "So judges are as careful on every scale, and the gain from a finer one is a best case."
)
_PRECISION, _SLIDER_POINTS = 5.0, 1000
# Beyond this the default priors contradict the assumptions, and the forecast fails.
_MOST_SPREAD = 4


def points_of(scale: object) -> int | None:
    """The number of points of a stated scale; None for a slider."""
    if isinstance(scale, Metric | Categories):
        return len(scale.levels) if isinstance(scale, Categories) else None
    named = {"choice": 2, "ties": 3, "slider": None}
    points = {str(count): count for count in range(2, MAX_CATEGORIES + 1)} | named
    if str(scale) not in points:
        raise SpecError(
            f"scale={scale!r} is not valid; use 'choice', 'ties', 'slider', or a number of points "
            f"from 2 to {MAX_CATEGORIES}."
        )
    return points[str(scale)]


def scale_name(points: int | None) -> str:
    """The scale in the table's words."""
    return {None: "slider", 2: "choice", 3: "ties"}.get(points, f"{points} points")


def require_number(argument: str, value: object, least: float, most: float) -> None:
    """Refuse anything but a number in this range."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise SpecError(f"{argument}={value!r} is not valid; use a number from {least} to {most}.")


@dataclass(frozen=True)
class Assumptions:
    """As `plan` documents them. With `conditions` the judges fall into two equal groups."""

    objects: int
    spread: float
    taste: float
    skip_rate: float
    conditions: bool

    def __post_init__(self) -> None:
        require_whole("objects", self.objects, 2)
        refuse_too_large(self.objects, self.objects)
        require_number("spread", self.spread, 0.01, _MOST_SPREAD)
        require_number("taste", self.taste, 0, _MOST_SPREAD)
        require_number("skip_rate", self.skip_rate, 0, 0.99)

    def pilot(self, points: int | None, draws: int, seed: int) -> tuple[Pilot, float]:
        """Draws of normal log-worths with just this spread, and eta's multiplier on this scale."""
        model = self._model(Metric(1, 0) if points is None else Categories(range(points)))
        design, density = model.design, model.density
        channels = {name: np.zeros(1) for name in density.channels}
        vector = np.zeros((draws, len(design.shared_positions) + len(model.priors.scales)))
        if points is None:
            channels["log_precision"] += np.log(_PRECISION)
            vector[:, design.slices["log_precision"]] = np.log(_PRECISION)

        def percentile(_: Values, score: np.ndarray) -> np.ndarray:
            share = (score + 1) / 2
            return share if points else betainc(_PRECISION / 2, _PRECISION / 2, share)

        def mean_answer(eta: float) -> float:
            return float(density.expect(channels | {"eta": np.array([eta])}, percentile)[0])

        cuts = logit(np.linspace(0, 1, (points or _SLIDER_POINTS) + 1)[1:-1])
        unit = float(brentq(lambda eta: mean_answer(eta) - expit(1 - cuts).mean(), 0, 5))
        worths = np.random.default_rng(seed).normal(size=(draws, self.objects))
        worths -= worths.mean(1, keepdims=True)
        worths *= self.spread / worths.std(1, ddof=1, keepdims=True)
        vector[:, design.positions("worth")[0, 0]] = unit * worths
        for name, scale in model.priors.scales.items():
            vector[:, scale.positions] = unit * (
                self.taste if name == "taste_scale" else self.spread
            )
        return Pilot(model, vector, self.skip_rate), unit

    def _model(self, scale: Scale) -> Model:
        """A model of made-up answers, of which only the priors and the family are read."""
        names = [str(at) for at in range(1, self.objects + 1)]
        chain = pd.DataFrame({"first": names[:-1], "second": names[1:]})
        answer = 0.25 if isinstance(scale, Metric) else 0
        frame = pd.concat(
            [chain.assign(judge=own, condition=own, answer=answer) for own in "ab"],
            ignore_index=True,
        )
        data = Comparisons.from_long(
            frame, first="first", second="second", response="answer", judge="judge", scale=scale
        )
        return Model(
            data,
            worth="~ condition" if self.conditions else "~ 1",
            judges=JudgeEffects() if self.taste else None,
        )
