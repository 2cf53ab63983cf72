"""A verdict on a fit in plain words, with a remedy for each problem."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.checks import clustering, predictive, remedies, skipping
from bayes_bt.checks.findings import Diagnosis, Finding
from bayes_bt.checks.judge_fit import judge_findings
from bayes_bt.checks.object_fit import object_findings
from bayes_bt.checks.power_scaling import prior_shifts
from bayes_bt.checks.remedies import Remedy
from bayes_bt.data import columns
from bayes_bt.data.records import plural
from bayes_bt.data.scales import Metric
from bayes_bt.errors import DataError, SpecError, listing

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

_MOSTLY_PRIOR = 0.5
_SURPRISING = 0.01
_FEWEST_DRAWS = 100
# Below this, a Pareto k that fails its limit shows only that the draws are few.
_BAD_K = 0.7
# In posterior standard deviations. A shift of a half turns a 95% interval into a 92% one.
_MATERIAL_SHIFT = 0.5
# A rare kind of answer leaves its own rate to the prior, and no conclusion with it.
_MATERIAL_NUISANCE_SHIFT = 2.0


def diagnose(fit: Fit) -> Diagnosis:
    """Run every check."""
    convergence = fit.convergence
    findings = [
        Finding("Convergence", convergence.ok, " ".join([str(convergence), *convergence.problems]))
    ]
    findings += [Finding("Data", False, doubt) for doubt in fit.model.doubts]
    for name, check in (
        ("Influence", _influence),
        ("Priors", _priors),
        ("Identification", _identification),
        ("Predictions", _predictions),
        ("Groups", clustering.groups),
        ("Judges", judge_findings),
        ("Objects", object_findings),
    ):
        try:
            if len(fit.points) < _FEWEST_DRAWS:
                raise SpecError(f"It needs {_FEWEST_DRAWS} draws in all; raise draws.")
            findings += check(fit)
        except (SpecError, DataError) as error:
            findings.append(Finding(name, None, str(error)))
        except ValueError as error:  # from ArviZ or SciPy; the other checks still stand
            findings.append(Finding(name, None, f"The computation failed: {error}"))
    return Diagnosis(findings)


def _influence(fit: Fit) -> Iterator[Finding]:
    from bayes_bt.comparison.cross_validation import loo

    result = loo(fit, None, False, None)
    if result.warning and fit.model.judges:
        # An answer may sway only its own judge's effects, which does the shared results no harm.
        with suppress(SpecError):
            result = loo(fit, "judge", False, None)
    k, unit = result.pareto_k.values, str(result.pareto_k.dims[0])
    if result.good_k < np.nanmax(k) <= _BAD_K:
        raise SpecError(f"{len(fit.points):,} draws are too few to tell; raise draws.")
    bad, checked = int((k > result.good_k).sum()), int((~np.isnan(k)).sum())
    among = f" of the {checked:,} checked" if checked < len(k) else ""
    if not bad:
        message = f"No single {unit}{among} sways the fit (the largest Pareto k is "
        yield Finding("Influence", True, f"{message}{np.nanmax(k):.2f}).")
        return
    worst = result.pareto_k[unit].values[np.argsort(-k)[:bad]]
    named = listing(worst, 4)
    if unit == "comparison":
        data = fit.model.data
        named = columns.places(data.covariates, data.source_rows[worst])
    found = (
        f"{bad:,} of {plural(checked, unit)} checked sway the fit (Pareto k above "
        f"{result.good_k:.2f})"
    )
    advice = (
        "Check them for errors; a comparison of models refits without them. See "
        f"fit.loo({unit!r}, refit=False).pareto_k."
    )
    # A row's label or file may be a judge's name too.
    yield Finding("Influence", False, f"{found}: {named}. {advice}", (), f"{found}. {advice}")


def _priors(fit: Fit) -> Iterator[Finding]:
    by_prior = prior_shifts(fit)
    shifts, labels = by_prior.sum(axis=1), by_prior.index
    rates = [effect.name for effect in fit.model.density.effects] + ["skip", *fit.scales]
    nuisance = _effect_names(labels).isin(rates) & ~_is_term(labels)
    excess = abs(shifts) / np.where(nuisance, _MATERIAL_NUISANCE_SHIFT, _MATERIAL_SHIFT)
    flagged = excess[excess > 1].sort_values(ascending=False).index
    if not len(flagged):
        message = (
            "Priors twice as wide would move no worth or effect by more than about "
            f"{max(abs(shifts[~nuisance]).max(), 0.01):.2f} of its posterior SD."
        )
        yield Finding("Priors", True, message)
        return
    worst = flagged[0]
    prior = str((by_prior.loc[worst] / shifts[worst]).idxmax())
    remedy = Remedy(f"a wider prior for {prior!r} in your term", {})
    if prior in fit.model.priors:
        remedy = remedies.wider_prior(fit.model, prior)
    message = (
        f"Priors twice as wide would move {listing(flagged, 4)} by up to "
        f"{abs(shifts[flagged]).max():.1f} posterior SDs. Unless you hold the priors firmly, try "
        f"{remedy.words}. See prior_sensitivity(fit)."
    )
    yield Finding("Priors", False, message, (remedy,))


def _identification(fit: Fit) -> Iterator[Finding]:
    table, model = predictive.prior_shares(fit), fit.model
    # A block with a learned scale is meant to be pooled, and the scale says how much.
    pooled = [b.name.removesuffix("_effects") for b in model.priors.coefficients if b.prior.scale]
    weak = table.index[
        (table["prior_share"] > _MOSTLY_PRIOR) & ~_effect_names(table.index).isin(pooled)
    ]
    if not len(weak):
        message = "The data, more than the priors, decide each coefficient."
        yield Finding("Identification", True, message)
        return
    blocks = _effect_names(weak) + np.where(_is_term(weak), "_effects", "")
    chosen = [name for name in blocks if name in model.options["priors"]]
    offered: tuple[Remedy, ...] = ()
    advice, tool = "Collect more answers, or report that they rest on the priors.", ""
    if "slope" in blocks:
        offered, tool = (remedies.fixed_slope(model),), " and slope_sensitivity(model)"
        advice = f"Fix the slopes at several values and compare, as with {offered[0].words}."
    elif chosen and model.priors[chosen[0]].spread < 1:
        offered = (remedies.wider_prior(model, chosen[0]),)
        advice = f"Unless you hold the priors firmly, try {offered[0].words}."
    elif _is_term(weak).any():
        advice = "Remove the term from its formula, or collect more answers."
    message = (
        f"The data say little about {listing(weak, 4)}. {advice} See fit.prior_shares(){tool}."
    )
    yield Finding("Identification", False, message, offered)


def _predictions(fit: Fit) -> Iterator[Finding]:
    model = fit.model
    if model.data.discount is not None:
        raise SpecError("The model does not replicate the overlap of derived pairs.")
    replicated = predictive.replications(fit, None)
    limit = max(_SURPRISING, 2 / (len(replicated) + 1))
    table = predictive.answer_shares(fit, replicated, None)
    if isinstance(model.data.scale, Metric):
        table = table[table.index.str.endswith((" end", "centre"))]
    odd = table[(table["p_value"] <= limit) & (abs(table["observed"] - table["expected"]) > 0.005)]
    message = "Replicated data have as many answers of each kind checked as were observed."
    offered: tuple[Remedy, ...] = ()
    if len(odd):
        ends = not odd.index.isin(["centre", "skipped"]).all()
        offered = remedies.for_shares(model, ends=ends, centre="centre" in odd.index)
        gaps = [f"{n!r} {r.observed:.1%} against {r.expected:.1%}" for n, r in odd.iterrows()]
        message = (
            f"Observed and replicated answers differ: {'; '.join(gaps)}. Do not rely on the "
            f"predicted shares of these answers.{_to_try(offered)}"
        )
    yield Finding("Ends and centre", not len(odd), message, offered)

    pairs, p_value = predictive.pair_residuals(fit, replicated)
    message, offered = "One ranking accounts for the answers to every pair.", ()
    if intransitive := p_value <= limit:
        offered = remedies.for_pairs(model)
        worst = [f"{first} against {second}" for first, second in pairs.index[:3]]
        message = (
            f"Some pairs depart from the fitted ranking, most of all {listing(worst)}. Read the "
            f"worths as averages over the opponents.{_to_try(offered)}"
        )
    yield Finding("Transitivity", not intransitive, message, offered)
    yield from skipping.skipping_findings(fit, replicated)


def _to_try(offered: tuple[Remedy, ...]) -> str:
    return f" Try {', or '.join(remedy.words for remedy in offered)}." if offered else ""


def _effect_names(labels: pd.Index) -> pd.Index:
    return labels.str.extract(r"^(\w+)", expand=False).str.replace("log_worth", "worth")


def _is_term(labels: pd.Index) -> np.ndarray:
    """Which coefficients multiply a covariate."""
    return np.asarray(labels.str.contains(r"^\w+(?:\[.*\])?:"))
