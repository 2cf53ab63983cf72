"""From a model to checked draws."""

import os
import secrets
import sys
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from bayes_bt.errors import SpecError, require_whole
from bayes_bt.model.specification import Specification
from bayes_bt.progress import Meter, announce
from bayes_bt.results.posterior import Posterior
from bayes_bt.workflow import classes
from bayes_bt.workflow.convergence import MIN_ESS, Convergence, assess

if TYPE_CHECKING:
    from bayes_bt.inference.target import Target

MAX_STORED = 500_000_000
MAX_SAMPLED_PATTERNS = 250_000


def target_of(model: Specification) -> "Target":
    """The compiled posterior. PyMC is first imported here."""
    from bayes_bt.inference.target import Target
    from bayes_bt.model.graph import sampling_graph

    return Target(sampling_graph(model), model.starts)


def choose_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that can be recorded."""
    if seed is None:
        return secrets.randbelow(2**31)
    require_whole("seed", seed, 0)
    return int(seed) % 2**63


def sample(
    model: Specification,
    *,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    cores: int | None = None,
    progress: bool | None = None,
) -> Posterior:
    """Sample, and sample again with more care if the draws fail their checks."""
    _refuse(model, draws, chains, tune, target_accept, cores)
    simple = not model.priors.scales and len(model.starts) == 1
    settings: dict[str, Any] = {
        "draws": int(draws),
        "chains": int(chains),
        "seed": choose_seed(seed),
        "tune": int(tune or (100 if simple else 300)),
        "target_accept": float(target_accept or 0.8),
        "thin": 1,
    }
    target = target_of(model)
    while True:
        run = target.sample(**settings, cores=cores or _usable_cores(), **_showing(progress))
        if model.design.n_classes > 1:
            classes.align(model, run.draws)
        fit = Posterior(model, run.draws, run.statistics, settings | {"versions": _versions()})
        found = assess(fit)
        more = _more_care(settings, found, run.draws.size)
        if not more or target_accept or tune:
            fit.settings["convergence"] = asdict(found)
            return fit
        settings |= more
        remedies = ["smaller steps"] if "target_accept" in more else []
        if "thin" in more:
            remedies.append(f"chains {more['thin']} times as long")
        reason = found.problems[0].partition(";")[0]
        announce(f"{reason}. Sampling again with {' and '.join(remedies)}.", progress)
        del run, fit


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
    return changes and changes | {"tune": 600}


def _refuse(
    model: Specification,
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
    if (stored := chains * (draws + (tune or 300)) * model.priors.size) > MAX_STORED:
        raise SpecError(
            f"{model.priors.size:,} parameters make {stored:,} numbers to store, and the limit is "
            f"{MAX_STORED:,}. Use fewer draws or chains, or judges=None."
        )
    patterns = model.likelihood.patterns
    if patterns and patterns.n_patterns > MAX_SAMPLED_PATTERNS:
        raise SpecError(
            f"Sampling takes at most {MAX_SAMPLED_PATTERNS:,} patterns, and this model has "
            f"{patterns.n_patterns:,}. Use model.mode(), or judges=JudgeEffects() in its place."
        )


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _versions() -> dict[str, str]:
    names = ("bayes-bt", "pymc", "pytensor", "nutpie", "arviz", "numpy")
    return {name: version(name) for name in names}
