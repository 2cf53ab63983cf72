"""A verdict on a fit in plain words, with a remedy for each problem."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np

from bayes_bt.data.records import plural
from bayes_bt.data.scales import Metric
from bayes_bt.errors import SpecError, listing
from bayes_bt.results import checks
from bayes_bt.results.posterior import Posterior
from bayes_bt.workflow.convergence import Convergence
from bayes_bt.workflow.power_scaling import CONFLICT, THRESHOLD, prior_sensitivity

_MOSTLY_PRIOR = 0.5
_SURPRISING = 0.01


class Finding(NamedTuple):
    """One check. `ok` is None where it could not be made."""

    check: str
    ok: bool | None
    message: str

    @property
    def status(self) -> str:
        """`ok` as a word."""
        return {True: "ok", False: "PROBLEM", None: "not checked"}[self.ok]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings of `fit.diagnose()`."""

    findings: list[Finding]

    @property
    def problems(self) -> list[Finding]:
        """The checks that failed."""
        return [finding for finding in self.findings if finding.ok is False]

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """One sentence."""
        return "No problem found." if self.ok else f"{plural(len(self.problems), 'problem')} found."

    def __repr__(self) -> str:
        lines = [f"  {f.check} ({f.status}): {f.message}" for f in self.findings]
        return "\n".join([self.verdict, *lines])

    def _repr_html_(self) -> str:
        items = [
            f"<li><b>{f.check}</b> ({f.status}): {escape(f.message)}</li>" for f in self.findings
        ]
        return f"<p>{self.verdict}</p><ul>{''.join(items)}</ul>"


def diagnose(fit: Posterior) -> Diagnosis:
    """Run every check."""
    convergence = Convergence(**fit.settings["convergence"])
    findings = [
        Finding("Convergence", convergence.ok, " ".join([str(convergence), *convergence.problems]))
    ]
    findings += [Finding("Data", False, doubt) for doubt in fit.model.source.doubts]
    for name, check in (
        ("Influence", _influence),
        ("Priors", _priors),
        ("Identification", _identification),
        ("Predictions", _predictions),
    ):
        try:
            findings += check(fit)
        except ValueError as error:
            reason = str(error) if isinstance(error, SpecError) else f"{error}; fit more draws."
            findings.append(Finding(name, None, reason))
    return Diagnosis(findings)


def _influence(fit: Posterior) -> Iterator[Finding]:
    from bayes_bt.workflow.validation import loo

    result = None
    if fit.model.judges:
        # An answer may sway only its own judge's effects, which does the shared results no harm.
        with suppress(SpecError):
            result = loo(fit, "judge", False, None)
    if result is None or result.warning:
        by_answer = loo(fit, None, False, None)
        result = result if result is not None and by_answer.warning else by_answer
    k, unit = result.pareto_k.values, str(result.pareto_k.dims[0])
    bad, checked = int((k > result.good_k).sum()), int(np.isfinite(k).sum())
    message = f"No single {unit} sways the fit (the largest Pareto k is {np.nanmax(k):.2f})."
    if bad:
        message = (
            f"{bad:,} of {plural(checked, unit)} checked sway the fit (Pareto k above "
            f"{result.good_k:.2f}). See fit.loo({unit!r}, refit=False).pareto_k, and check them "
            "for errors; fit.loo and compare refit without them."
        )
    yield Finding("Influence", not bad, message)


def _priors(fit: Posterior) -> Iterator[Finding]:
    table = prior_sensitivity(fit).loc["coefficient"]
    message = "No prior conflicts with the data."
    # A rare kind of answer leaves its own parameter a little to the prior, and the worths unmoved.
    matters = table.index.str.startswith("log_worth") | (table["prior"] >= 3 * THRESHOLD)
    if len(flagged := table.index[(table["diagnosis"] == CONFLICT) & matters]):
        message = (
            f"The priors and the data pull apart on {listing(flagged, 4)}. See "
            "prior_sensitivity(fit), and widen the priors unless you hold them firmly."
        )
    yield Finding("Priors", not len(flagged), message)


def _identification(fit: Posterior) -> Iterator[Finding]:
    table, priors = checks.prior_shares(fit), fit.model.priors
    # A block with a learned scale is meant to be pooled, and the scale says how much.
    pooled = [b.name.removesuffix("_effects") for b in priors.coefficients if b.prior.scale]
    effect = table.index.str.extract(r"^(\w+)", expand=False).str.replace("log_worth", "worth")
    weak = table.index[(table["prior_share"] > _MOSTLY_PRIOR) & ~effect.isin(pooled)]
    message = "The data, more than the priors, decide each coefficient."
    if len(weak):
        remedy = "Remove the term, or try other priors with sweep."
        if weak.str.startswith("slope").any():
            remedy = "Vary the slopes with slope_sensitivity(model)."
        message = f"The data say little about {listing(weak, 4)}; see fit.prior_shares(). {remedy}"
    yield Finding("Identification", not len(weak), message)


def _predictions(fit: Posterior) -> Iterator[Finding]:
    if fit.model.data.discount is not None:
        raise SpecError("The model does not replicate the overlap of derived pairs.")
    replicated = checks.replications(fit, None)
    limit = max(_SURPRISING, 2 / (len(replicated) + 1))
    table = checks.answer_shares(fit, replicated, None)
    remedy = "Try position='~ 1' if the sides differ; else Cumulative() or judges' scale use."
    if isinstance(fit.model.data.scale, Metric):
        table = table[table.index.isin(["first end", "centre", "second end"])]
        remedy = (
            "Use ends='mass' and centre='mass', a position term, or JudgeEffects(scale_use=True)."
        )
    odd = table[(table["p_value"] <= limit) & (abs(table["observed"] - table["expected"]) > 0.005)]
    message = "Replicated data have as many answers at the ends and the centre as were observed."
    if len(odd):
        gaps = [f"{n!r} {r.observed:.1%} against {r.expected:.1%}" for n, r in odd.iterrows()]
        message = f"Observed and replicated answers differ: {'; '.join(gaps)}. {remedy}"
    yield Finding("Ends and centre", not len(odd), message)

    pairs, p_value = checks.pair_residuals(fit, replicated)
    message = "One ranking accounts for the answers to every pair."
    if intransitive := p_value <= limit:
        worst = [f"{first} against {second}" for first, second in pairs.index[:3]]
        message = (
            f"Some pairs depart from any single ranking, most of all {listing(worst)}. Read the "
            "worths as averages, and try a position term, covariates or LatentClasses."
        )
    yield Finding("Transitivity", not intransitive, message)
