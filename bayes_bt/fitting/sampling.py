"""From a model to checked draws."""

from __future__ import annotations

import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_bt.checks.convergence import MIN_ESS, Convergence, assess
from bayes_bt.components.judges import has_tendencies
from bayes_bt.errors import EngineError, SpecError, require_choice, require_whole
from bayes_bt.fit import Fit
from bayes_bt.fitting import class_labels
from bayes_bt.fitting.approximation import TASTES_ALONE, approximate, suits
from bayes_bt.progress import Meter, announce, duration
from bayes_bt.threads import usable_cores

if TYPE_CHECKING:
    from bayes_bt.engine.target import Target
    from bayes_bt.model import Model

type Attempt = Callable[[dict[str, Any]], Fit]

SAMPLERS = ("auto", "nuts", "marginal", "pymc")
MAX_STORED = 500_000_000
MAX_SAMPLED_PATTERNS = 250_000
_LONG_FIT_SECONDS = 60


def target_of(model: Model) -> Target:
    """The compiled posterior. PyMC is first imported here."""
    from bayes_bt.engine.target import Target

    return Target(model.likelihood, model.priors, model.starts)


def choose_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that can be recorded."""
    if seed is None:
        return secrets.randbelow(2**31)
    require_whole("seed", seed, 0)
    return int(seed) % 2**63


def sample(
    model: Model,
    *,
    sampler: str = "auto",
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    cores: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Sample, and sample again with more care if the draws fail their checks."""
    model.data.require_answers()
    require_choice("sampler", sampler, SAMPLERS)
    _refuse_bad_settings(draws, chains, tune, target_accept, cores)
    cores, too_large = cores or usable_cores(), _too_large(model, draws, chains, tune)
    asked = {"draws": int(draws), "chains": int(chains), "seed": choose_seed(seed)}
    record = asked | {"sampler": "marginal", "versions": _versions()}
    if sampler == "marginal":
        try:
            return approximate(model, record, cores, progress)
        except np.linalg.LinAlgError:
            raise SpecError(
                "sampler='marginal' found no peak of the posterior. Use sampler='nuts'."
            ) from None
    if sampler == "auto" and suits(model):
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            if (fit := approximate(model, record, cores, progress)).convergence.ok:
                return fit
        if too_large:
            raise SpecError(f"The quick approximation failed its check, and for NUTS {too_large}")
        announce("The quick approximation failed its check, so NUTS will run.", progress)
    if too_large:
        raise SpecError(too_large)
    sampler, attempt = _choose(model, sampler, cores, progress)
    simple = not model.priors.scales and len(model.starts) == 1
    # With judge effects, pilot runs have done part of the tuning.
    engine_tune = 100 if simple else 150 if model.design.judge_effects else 300
    usual_tune = 1000 if sampler == "pymc" else engine_tune
    settings: dict[str, Any] = {
        **asked,
        "tune": int(tune or usual_tune),
        "target_accept": float(target_accept or 0.8),
        "thin": 1,
    }
    while True:
        fit = checked(attempt(settings), sampler)
        found = fit.convergence
        more = _more_care(settings, found, fit.parameters.size)
        if not more or target_accept or tune:
            return fit
        settings |= more
        remedies = ["smaller steps"] if "target_accept" in more else []
        if "thin" in more:
            remedies.append(f"chains {more['thin']} times as long")
        reason = found.problems[0].partition(";")[0]
        announce(f"{reason}. Sampling again with {' and '.join(remedies)}.", progress)
        del fit


def checked(fit: Fit, sampler: str) -> Fit:
    """The fit, with its classes in order and a record of its sampler and convergence."""
    if fit.model.design.n_classes > 1:
        class_labels.align(fit.model, fit.parameters)
    record = {"sampler": sampler, "versions": _versions(), "convergence": asdict(assess(fit))}
    fit.settings = fit.settings | record
    return fit


def _choose(model: Model, sampler: str, cores: int, progress: bool | None) -> tuple[str, Attempt]:
    """The sampler that will run, and the function that runs it once."""
    from bayes_bt.engine.nuts import require_nutpie

    if sampler == "nuts":
        model.user_terms.refuse("sampler='nuts'", "Use sampler='pymc'.")
    if sampler == "pymc":
        return "pymc", partial(_run_pymc, model, None, cores, progress)
    if model.user_terms.saved:
        announce("Using PyMC's sampler, since the model has a term of your own.", progress)
        return "pymc", partial(_run_pymc, model, None, cores, progress)
    try:
        require_nutpie()
        return "nuts", partial(_run_engine, model, target_of(model), cores, progress)
    except EngineError as error:
        if sampler == "nuts":
            raise
        announce(f"Using PyMC's sampler, which is slower, since {error}.", progress)
        # PyMC's own NUTS on one core needs neither nutpie nor another process.
        return "pymc", partial(_run_pymc, model, "pymc", 1, progress)


def _run_pymc(
    model: Model,
    nuts_sampler: str | None,
    cores: int,
    progress: bool | None,
    settings: dict[str, Any],
) -> Fit:
    """With no `nuts_sampler`, PyMC chooses: nutpie if it is there."""
    from bayes_bt.fitting.from_pymc import sample_with_pymc

    return sample_with_pymc(model, settings, nuts_sampler, cores, progress is not False)


def _run_engine(
    model: Model, target: Target, cores: int, progress: bool | None, settings: dict[str, Any]
) -> Fit:
    if (seconds := target.seconds_to_sample(**settings, cores=cores)) > _LONG_FIT_SECONDS:
        announce(f"Sampling will take about {duration(seconds)}.", progress)
    run = target.sample(**settings, cores=cores, **_showing(progress))
    return Fit(model, run.draws, run.statistics, settings)


def _showing(progress: bool | None) -> dict[str, Any]:
    """nutpie's options for a bar where one can be drawn, and else for a line now and then."""
    can_draw = sys.stderr.isatty() or "ipykernel" in sys.modules
    if progress is False or can_draw:
        return {"progress_bar": progress is not False}
    meter = Meter("Sampling")

    def update(chains: list[Any]) -> None:
        meter.update(sum(c.finished_draws for c in chains) / sum(c.total_draws for c in chains))

    return {"progress_bar": False, "progress_callback": update}


def _more_care(settings: dict[str, Any], found: Convergence, stored: int) -> dict[str, Any]:
    """The settings to change for another attempt; none if it is not needed or would not help."""
    changes: dict[str, Any] = {}
    if found.divergences and settings["target_accept"] < 0.99:
        changes["target_accept"] = 0.95 if settings["target_accept"] < 0.95 else 0.99
    thin = 4 * settings["thin"]
    # A second lengthening is only for chains that nearly agree already.
    hopeful = found.draws >= 5 * MIN_ESS and (thin == 4 or (thin == 16 and found.rhat < 1.03))
    if not found.mixed and hopeful and thin * stored < MAX_STORED / 2:
        changes["thin"] = thin
    return changes and changes | {"tune": max(settings["tune"], 600)}


def _refuse_bad_settings(
    draws: int,
    chains: int,
    tune: int | None,
    target_accept: float | None,
    cores: int | None,
) -> None:
    for name, value, least in (
        ("draws", draws, 10),
        ("chains", chains, 1),
        ("tune", 20 if tune is None else tune, 20),
        ("cores", 1 if cores is None else cores, 1),
    ):
        require_whole(name, value, least)
    if target_accept is not None and not 0 < target_accept < 1:
        raise SpecError(f"target_accept={target_accept!r} is not valid; use a number in (0, 1).")


def _too_large(model: Model, draws: int, chains: int, tune: int | None) -> str | None:
    """Why NUTS cannot take this job, if it cannot."""
    if (stored := chains * (draws + (tune or 300)) * model.priors.size) > MAX_STORED:
        fewer = f"{TASTES_ALONE}, " if has_tendencies(model.design) else ""
        return (
            f"{model.priors.size:,} parameters make {stored:,} numbers to store, and the limit is "
            f"{MAX_STORED:,}. Use fewer draws or chains, {fewer}or judges=None."
        )
    patterns = model.likelihood.patterns
    if patterns and patterns.n_patterns > MAX_SAMPLED_PATTERNS:
        return (
            f"Sampling takes at most {MAX_SAMPLED_PATTERNS:,} patterns, and this model has "
            f"{patterns.n_patterns:,}. Use model.mode(), or judges=JudgeEffects() in its place."
        )
    return None


@cache
def _versions() -> dict[str, str]:
    names = ("bayes-bt", "pymc", "pytensor", "nutpie", "arviz", "numpy")
    return {name: version(name) for name in names if name != "nutpie" or find_spec(name)}
