"""Do the skips matter? The ranking under each assumption about them, in one table."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.comparison.jobs import run_jobs
from bayes_bt.components.skips import MCAR, MNAR, CompleteCases
from bayes_bt.errors import SpecError
from bayes_bt.fit import Fit
from bayes_bt.fitting.approximation import suits
from bayes_bt.fitting.sampling import choose_seed
from bayes_bt.model import Model
from bayes_bt.studies.orderings import SETTLED, Leads, effective_draws
from bayes_bt.studies.sweeps import checked_refit, variant

_IGNORED, _COMPLETE, _MCAR, _MNAR = "skips ignored", "complete cases", "MCAR", "MNAR"
_OWN, _NO_SKIPS = "the model's own slopes", "nothing was skipped"
_CONDITIONS = {
    _IGNORED: "the skips are ignored",
    _COMPLETE: "only the judges who skipped nothing are counted (which leaves less data)",
    _MCAR: "skips are unrelated to the answers",
    _MNAR: "skips may depend on the hidden answers in any direction",
}
_COLUMNS = ["best", "p_best", "ranking", "changes", "converged", "error"]
_MOST_SKIPPED, _MOST_RANKED, _MOST_CHANGES, _MOST_CONDITIONS = 2, 10, 3, 3
# Beyond this, the judges' tendencies to skip make each refit take many seconds.
_FEW_JUDGES = 150
_TUNE = 400


@dataclass(frozen=True)
class _Standing:
    """What one fit says of the ranking, by the positions of the objects in the whole data."""

    order: np.ndarray
    p_best: float
    leads: Leads
    converged: bool


def skip_sensitivity(
    fit_or_model: Fit | Model,
    *,
    objects: Iterable[object] | None = None,
    slopes: Sequence[float] = (-1, 1),
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    rough: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """The ranking under each assumption about the skipped answers.

    An ordering of two objects is *settled* if its posterior probability is at least 0.975.

    Parameters
    ----------
    fit_or_model
        The analysis to test. A model is fitted first.
    objects
        Those given a fixed slope, beside the leader. By default, the two other most skipped.
    slopes
        The fixed slopes. A positive one means that people hide a liking for the object.
    seed
        By default the fit's.
    rough
        Try short chains first. With over 150 judges, also leave out their tendencies to skip, and
        say so in the table's heading; with hundreds who have tastes, do not learn the slopes.
    **settings
        For `model.fit`, such as `cores`.

    Returns
    -------
    A row for each `assumption`, of which the first is the fit's own. `best` is the leader, and
    `p_best` its chance of being best. In `ranking`, ">" parts settled neighbours and "~" the
    others. `changes` names the first row's settled orderings that are unsettled or reversed,
    beyond Monte Carlo error. An assumption that could not be fitted has its reason in `error`.

    Examples
    --------
    >>> table = bt.skip_sensitivity(skipped, slopes=[1], seed=1, progress=False)
    >>> list(table.columns)
    ['best', 'p_best', 'ranking', 'changes', 'converged', 'error']
    >>> list(table.index[:4])
    ['MCAR', 'skips ignored', 'complete cases', 'MNAR']
    """
    given = fit_or_model if isinstance(fit_or_model, Fit) else None
    model = given.model if given is not None else fit_or_model
    if not isinstance(model, Model):
        raise SpecError(f"skip_sensitivity needs a Fit or a Model, not {type(model).__name__}.")
    names, slopes = model.source.objects, list(slopes)
    for slope in slopes:
        MNAR(slopes={names[0]: slope})  # refuses a bad one before any fitting
    if objects is not None:
        named: list[object] = [objects] if isinstance(objects, str) else [*objects]
        objects = names[model.source.locate(named, "objects")]
    if given is not None:
        seed = given.settings["seed"] if seed is None else seed
        settings = {"sampler": given.refit_settings["sampler"]} | settings
    settings |= {"seed": choose_seed(seed), "progress": False}
    fit = model.refit(**settings | {"progress": progress}) if given is None else given
    base = _standing(fit, fit.convergence.ok, names)

    own, builders, caveat = _NO_SKIPS, {}, fit.worth().columns.name
    if not model.source.answered.all():
        alike = bool(rough and model.judges and len(model.source.judges) > _FEW_JUDGES)
        own = _own_assumption(model)
        builders = _assumptions(model, names[base.order[0]], objects, slopes, alike)
        if alike and model.judges and model.judges.skipping:
            caveat = "; ".join(filter(None, [caveat, "refits without tendencies to skip"]))
    # MCAR's likelihood is that of ignoring the skips, times a factor that has no worth in it.
    source = {name: name for name in [own, *builders]}
    if builders and not model.user_terms.saved:
        source |= {_IGNORED: _MCAR} if own == _MCAR else {_MCAR: _IGNORED}
    needed = [name for name in builders if source[name] == name != own]
    quick = rough and fit.is_approximate
    jobs = [partial(_job, builders[name], rough, quick, settings) for name in needed]
    outcomes = run_jobs(jobs, executor, "once for each assumption", progress and bool(jobs))
    found = {own: base} | dict(zip(needed, outcomes, strict=True))
    settled = _settled(fit, names)
    rows = [_row(found[name], base, settled, names) for name in source.values()]
    table = pd.DataFrame(rows, pd.Index([*source], name="assumption"), _COLUMNS)
    return table.rename_axis(columns=caveat)


def skip_verdict(table: pd.DataFrame) -> str:
    """A `skip_sensitivity` table in one or two sentences for a lay reader.

    Examples
    --------
    >>> bt.skip_verdict(bt.skip_sensitivity(fit, progress=False))
    'No answer was skipped, so skips cannot affect the ranking.'
    """
    if _NO_SKIPS in table.index:
        return "No answer was skipped, so skips cannot affect the ranking."
    if len(table) and not table["converged"].iloc[0]:
        return "It is not known whether the skips matter, since the main fit is not reliable."
    usable = table[table["converged"] & (table["error"] == "")]
    changed = usable.loc[usable["changes"] != "", "changes"]
    gap = ""
    if left := len(table) - len(usable):
        gap = f"{left} of the {len(table)} assumptions could not be checked"
    if len(changed):
        # What assumes something of the skips says more than a loss of data does.
        first = min(changed.index, key=lambda name: (name == _COMPLETE, name == _MNAR))
        others = [_CONDITIONS.get(name, name) for name in changed.index if name != first]
        text = f"The skips could matter: if {_CONDITIONS.get(first, first)}, {changed[first]}."
        if others:
            shown = ", or if ".join(others[:_MOST_CONDITIONS])
            if len(others) > _MOST_CONDITIONS:
                shown += f", and under {len(others) - _MOST_CONDITIONS} more of the assumptions"
            return f"{text} A settled ordering also changes if {shown}{gap and '; '}{gap}."
        return f"{text} No other assumption that was checked changes one{gap and '; '}{gap}."
    if len(usable) < 2 or usable.index.isin([_IGNORED, _MCAR]).all():
        return f"It is not known whether the skips matter{gap and ', since '}{gap}."
    text = f"No settled ordering changes under the {len(usable)} assumptions about the skips"
    return f"{text} that were tried." + (f" Another {left} could not be checked." if left else "")


def _own_assumption(model: Model) -> str:
    missing = model.options["missing"]
    if isinstance(missing, MNAR):
        return _MNAR if missing.slopes is None else _OWN
    return _IGNORED if missing is None else _MCAR if isinstance(missing, MCAR) else _COMPLETE


def _assumptions(
    model: Model,
    leader: object,
    objects: Iterable[object] | None,
    slopes: Sequence[float],
    alike: bool,
) -> dict[str, Callable[[], Model]]:
    """How to build each row's model. Building is left to the row, since it may be refused."""
    own = model.options["missing"]
    rates = own if isinstance(own, MCAR | MNAR) else MCAR()
    by = "object" if rates.by == "common" else rates.by
    learned = MNAR(by, formula=rates.formula, affected=rates.affected)
    if isinstance(own, MNAR):
        learned = replace(learned, indifference=own.indifference)
    if objects is None:
        skipped = model.source.skips().query("skipped > 0")["rate"]
        if rates.affected is not None:
            affected = model.source.objects[model.source.locate([*rates.affected], "affected")]
            skipped = skipped[skipped.index.isin(affected)]
        objects = skipped[skipped.index != leader].nlargest(_MOST_SKIPPED).index
    under = partial(_under, model, alike)
    builders: dict[str, Callable[[], Model]] = {
        _IGNORED: partial(under, None),
        _COMPLETE: partial(under, CompleteCases()),
        _MCAR: partial(under, MCAR(rates.by, rates.formula, rates.affected)),
        _MNAR: partial(under, learned),
    }
    for name in dict.fromkeys([leader, *objects]):
        for slope in filter(None, slopes):
            label = f"people hide a {'liking for' if slope > 0 else 'dislike of'} {name}"
            label += "" if abs(slope) == 1 else f" (slope {slope:g})"
            builders[label] = partial(under, learned, {name: float(slope)})
    return builders


def _under(
    model: Model,
    alike: bool,
    missing: MCAR | MNAR | CompleteCases | None,
    slopes: dict[object, float] | None = None,
) -> Model:
    """The model with only its account of the skips changed, so "auto" does not choose again."""
    judges, modelled = model.judges, isinstance(missing, MCAR | MNAR)
    if judges and (alike or not modelled):
        judges = replace(judges, skipping=False) if judges.taste or judges.scale_use else None
    unused: tuple[str, ...] = ("skip_tendency", "skip_object_tendency") if alike else ()
    if not isinstance(missing, MNAR):
        unused += ("slope", "indifference") if modelled else ("slope", "indifference", "skip")
    priors = {name: p for name, p in model.options["priors"].items() if not name.startswith(unused)}
    other = model.replace(missing=missing, judges=judges, priors=priors)
    return other if slopes is None else variant(other, {"slopes": slopes})


def _job(
    build: Callable[[], Model], rough: bool, quick: bool, settings: dict[str, Any]
) -> _Standing:
    model = build()
    missing = model.options["missing"]
    learned = isinstance(missing, MNAR) and missing.slopes is None
    if rough and learned and suits(variant(model, {"slopes": {}})):
        raise SpecError("With so many judges, learning the slopes is slow; rough=False does it.")
    if quick and suits(model):
        # An approximation that fails its check is reported, since NUTS would take minutes.
        fit = model.refit(**settings | {"sampler": "marginal"})
        return _standing(fit, fit.convergence.ok, model.source.objects)
    if rough:
        # Giving `tune` rules out retries, which for learned slopes can take minutes.
        settings = {"tune": _TUNE} | settings
    fit, converged = checked_refit(model, None, "population", rough, settings)
    return _standing(fit, converged, model.source.objects)


def _log_worths(fit: Fit, names: pd.Index) -> np.ndarray:
    """(draws, names), blank for an object that only the judges who were left out saw."""
    return pd.DataFrame(fit.log_worth_values(), columns=fit.objects).reindex(columns=names).values


def _standing(fit: Fit, converged: bool, names: pd.Index) -> _Standing:
    draws = _log_worths(fit, names)
    ess = pd.Series(effective_draws(fit.log_worth_values(), len(fit.parameters)), fit.objects)
    mean = draws.mean(0, dtype=float)
    order = np.argsort(-mean)[: len(fit.objects)]
    leads = Leads.from_moments(mean, np.cov(draws.T), ess.reindex(names).to_numpy())
    return _Standing(order, float(np.mean(np.nanargmax(draws, 1) == order[0])), leads, converged)


def _settled(fit: Fit, names: pd.Index) -> np.ndarray:
    """(names, names): whether the row is ahead, counted from the draws as in the fit's tables."""
    draws = _log_worths(fit, names)
    return np.array([(own[:, None] > draws).mean(0) >= SETTLED for own in draws.T])


def _row(
    found: _Standing | Exception, base: _Standing, settled: np.ndarray, names: pd.Index
) -> list[object]:
    if isinstance(found, Exception):
        return ["", np.nan, "", "", False, str(found) or type(found).__name__]
    lost = settled & base.leads.lost_in(found.leads)
    # A mark differs from the first row's only beyond Monte Carlo error, as `changes` does.
    holds = (settled & ~lost) | found.leads.gained_over(base.leads)
    ranking = str(names[found.order[0]])
    for above, below in pairwise(found.order[:_MOST_RANKED]):
        ranking += f" {'>' if holds[above, below] else '~'} {names[below]}"
    if len(found.order) > _MOST_RANKED:
        ranking += f", and {len(found.order) - _MOST_RANKED:,} more"
    pairs = base.order[np.argwhere(lost[np.ix_(base.order, base.order)])]
    pairs = pairs[np.argsort(~holds[pairs[:, 1], pairs[:, 0]], kind="stable")]
    changes = [
        f"{names[below]} is clearly ahead of {names[above]}, the reverse order"
        if holds[below, above]
        else f"{names[above]} is no longer clearly ahead of {names[below]}"
        for above, below in pairs[:_MOST_CHANGES]
    ]
    if len(pairs) > _MOST_CHANGES:
        changes.append(f"and {len(pairs) - _MOST_CHANGES:,} more")
    return [names[found.order[0]], found.p_best, ranking, "; ".join(changes), found.converged, ""]
