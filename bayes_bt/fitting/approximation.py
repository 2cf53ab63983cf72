"""When to integrate the judges' tastes out, and the `Fit` that comes of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from bayes_bt.components.judges import has_tendencies
from bayes_bt.engine.marginal import Marginal, obstacle
from bayes_bt.engine.units import MAX_EFFECTS
from bayes_bt.errors import SpecError
from bayes_bt.fit import Fit
from bayes_bt.progress import announce
from bayes_bt.results.judge_draws import can_integrate_tastes

if TYPE_CHECKING:
    from bayes_bt.model import Model

MAX_NUMBERS = 100_000_000
TASTES_ALONE = "judges=JudgeEffects(skipping=False)"
# With fewer, NUTS takes only seconds, and is exact.
_MANY_JUDGES, _MANY_ROWS, _ENOUGH_JUDGES = 300, 8000, 100
_ROWS_A_MINUTE = 1_000_000


def suits(model: Model) -> bool:
    """Whether the approximation is worth trying before NUTS."""
    judges, rows = len(model.data.judges), len(model.data)
    many = judges >= _MANY_JUDGES or (judges >= _ENOUGH_JUDGES and rows >= _MANY_ROWS)
    return many and _obstacle(model) is None


def approximate(model: Model, settings: dict[str, Any], cores: int, progress: bool | None) -> Fit:
    """Independent draws, as one chain so that no R-hat can be worked out from them."""
    if reason := _obstacle(model):
        remedy = f", or use {TASTES_ALONE}" if has_tendencies(model.design) else ""
        raise SpecError(
            f"sampler='marginal' cannot run, since {reason}. Leave sampler out{remedy}."
        )
    count = settings["chains"] * settings["draws"]
    if (stored := count * len(model.design.shared_positions)) > MAX_NUMBERS:
        raise SpecError(
            f"The draws make {stored:,} numbers to store, and the limit is {MAX_NUMBERS:,}. Use "
            "fewer draws or chains."
        )
    if (minutes := len(model.data) / _ROWS_A_MINUTE) > 0.5:
        announce(f"Integrating out the judges' tastes, in about {minutes:.0f} min.", progress)
    # BLAS threads would fight ours for the cores, and their number changes the rounding.
    with threadpool_limits(1):
        marginal = Marginal(model.likelihood, model.priors, threads=cores)
        found = marginal.draw(model.starts[0], count, np.random.default_rng(settings["seed"]))
    statistics = {"marginal_log_likelihood": found.log_likelihood[None]}
    return Fit(model, found.points[None], statistics, settings | {"error": min(found.error, 99)})


def _obstacle(model: Model) -> str | None:
    if has_tendencies(model.design):
        return "the judges have tendencies to skip"
    if reason := obstacle(model.likelihood, model.priors):
        return reason
    if len(model.starts) > 1:
        return "free slopes may give the posterior several modes"
    if not can_integrate_tastes(model):
        return f"a judge saw more than {MAX_EFFECTS} objects"
    return None
