"""The judges' own effects, drawn on demand for a fit that has integrated them out."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayes_bt.engine.judge_integral import JudgeIntegral
from bayes_bt.engine.precision import float_type
from bayes_bt.engine.units import MAX_EFFECTS
from bayes_bt.errors import SpecError

if TYPE_CHECKING:
    from bayes_bt.model import Model

MAX_DRAWN = 250_000_000


def lacks_judge_effects(model: Model, points: np.ndarray) -> bool:
    """Whether these parameter vectors hold only what the judges share."""
    return bool(points.shape[-1] < model.priors.size)


def can_integrate_tastes(model: Model) -> bool:
    """Whether tastes are the judges' only effect, and no judge has too many."""
    design = model.design
    return design.has_tastes_alone and bool(
        np.bincount(np.asarray(design.judge_effects[0].owners)).max() <= MAX_EFFECTS
    )


def with_judge_effects(model: Model, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole parameter vectors (points, size), which these may be already."""
    if not lacks_judge_effects(model, points):
        return points
    if (size := len(points) * model.priors.size) > MAX_DRAWN:
        raise SpecError(
            f"All the judges' effects would be {size:,} numbers, and the limit is {MAX_DRAWN:,}. "
            "Ask for some judges with fit.judge_worths([...]), or fit fewer draws."
        )
    integral = JudgeIntegral(model.likelihood, model.priors, points.mean(0))
    return integral.with_effects(points.astype(float_type(size)), rng)


def for_judges(
    model: Model, points: np.ndarray, judges: np.ndarray, rng: np.random.Generator
) -> tuple[Model, np.ndarray]:
    """A model that has these judges' effects, and whole parameter vectors for it."""
    if not lacks_judge_effects(model, points):
        return model, points
    own = model.of_rows(np.flatnonzero(np.isin(model.data.judge, judges)))
    return own, with_judge_effects(own, points, rng)
