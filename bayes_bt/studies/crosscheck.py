"""Holding the PyMC model against the SciPy reference."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from bayes_bt.components.judges import has_tendencies
from bayes_bt.errors import EngineError, NoEstimateError, SpecError
from bayes_bt.fit import Fit
from bayes_bt.fitting import class_labels
from bayes_bt.fitting.estimation import find_mode, reference_of
from bayes_bt.fitting.sampling import target_of
from bayes_bt.model import Model
from bayes_bt.results.base import figure
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.estimate import Estimate
from bayes_bt.results.judge_draws import with_judge_effects
from bayes_bt.results.quantities import chunked
from bayes_bt.studies.maximum_likelihood import fit_ml

_MODE_TOLERANCE = 0.01
# Each side integrates the random effects out approximately, and in its own way.
_INTEGRATED_MODE_TOLERANCE, _MOST_ROWS_INTEGRATED = 0.1, 15_000
_WORTH_CHECK = "posterior log-worths from ML with the priors' pull, in posterior SDs"
_WORTH_TOLERANCE = 0.5
_DRAWS, _APPROXIMATE_DRAWS = 200, 5
_FALSE_ALARM = 1e-4


@dataclass(frozen=True, repr=False)
class Crosscheck:
    """The estimates side by side, and whether they agree.

    Attributes
    ----------
    table
        By coefficient: `ml` and `ml_se`, the flat-prior `mode`, and `posterior` and `posterior_sd`.
    checks
        Each check's gap, its limit, and whether it passed.
    unchecked
        What this model does not allow to be checked, and why. The verdict is on the rest.
    """

    verdict: Literal["agree", "disagree", "not identified"]
    table: pd.DataFrame
    checks: pd.DataFrame
    note: str = ""
    unchecked: dict[str, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        """Whether the worths are identified, and all checks that could be made passed."""
        return self.verdict == "agree"

    @property
    def finding(self) -> str:
        """The verdict, and what it does not cover."""
        return self.verdict + (
            f" (not checked: {'; '.join(self.unchecked)})" if self.unchecked else ""
        )

    def lines(self) -> list[str]:
        """The verdict and its grounds, in words."""
        grounds = [
            f"{name}: {row.gap:.2g}, limit {row.limit:.2g}{'' if row.passed else ', FAILED'}"
            for name, row in self.checks.iterrows()
        ]
        return [
            f"Cross-check with maximum likelihood: {self.finding}.",
            *grounds,
            *(f"{name}: not checked. {reason}" for name, reason in self.unchecked.items()),
            *filter(None, [self.note]),
        ]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        table = self.table.to_string(max_rows=40, float_format=figure, na_rep="not identified")
        return "\n".join([table, "\n  ".join(self.lines())])

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=40, float_format=figure, na_rep="not identified")
        return f"{table}<p>{'<br>'.join(map(escape, self.lines()))}</p>"


def crosscheck(subject: Model | Fit, *, seed: int | None = None) -> Crosscheck:
    """Compare a model, or a fit of it, with the independent maximum likelihood fit.

    The likelihoods, the compiled one included, must be equal at posterior draws, and the draws must
    centre the reference's gradient. (An approximate fit has only the first of those checks.) The
    flat-prior mode must be the ML estimate. The posterior log-worths must lie near the ML ones once
    those are pulled toward the priors. Where the model rules out one of the last two checks, the
    result says so.

    Examples
    --------
    >>> bt.crosscheck(skipped.fit(seed=1, progress=False)).verdict
    'agree'
    """
    if not isinstance(subject, Model | Fit):
        raise SpecError("crosscheck needs a Model or a Fit.")
    model = subject.model if isinstance(subject, Fit) else subject
    model.user_terms.refuse("The cross-check", "Use fit.diagnose(), or leave the term out.")
    ml, note, unchecked = None, "", {}
    try:
        ml = fit_ml(model)
    except NoEstimateError as error:
        note = str(error)
    except SpecError as error:
        unchecked["the estimates"] = _cause(error)
    identified = not note
    fit = subject if isinstance(subject, Fit) else model.refit(seed=seed)
    coefficients = fit.coefficients()
    draws = coefficients[["estimate", "sd"]].set_axis(["posterior", "posterior_sd"], axis=1)
    checks = _checks_at_draws(fit)
    table = pd.DataFrame(np.nan, draws.index, [] if unchecked else ["ml", "ml_se"])
    if ml is not None:
        table = (
            _labelled_as(fit, ml).coefficients()[["estimate", "sd"]].set_axis(table.columns, axis=1)
        )
        try:
            table["mode"] = _mode_coefficients(fit)
        except SpecError as error:
            unchecked["the flat-prior mode"] = _cause(error)
        else:
            known = table.dropna(subset="ml")
            gaps = (abs(known["mode"] - known["ml"]) / known["ml_se"]).fillna(np.inf)
            limit = _INTEGRATED_MODE_TOLERANCE if ml.scales else _MODE_TOLERANCE
            if ml.scales and len(model.data) > _MOST_ROWS_INTEGRATED:
                unchecked["the flat-prior mode"] = (
                    "With so many rows fit_ml integrates too roughly."
                )
            else:
                checks["flat-prior mode from ML, in standard errors"] = (gaps.max(), limit)
        # Free slopes and classes make posteriors that no normal approximation describes, and the
        # pull of the priors is worked out block by block.
        if len(model.starts) == 1 and not model.priors.named:
            gaps = abs(draws["posterior"] - _pulled(ml, draws["posterior"])) / draws["posterior_sd"]
            gaps = gaps[gaps.index.str.startswith("log_worth")]
            checks[_WORTH_CHECK] = (gaps.max(), _WORTH_TOLERANCE)
        else:
            unchecked["the posterior log-worths"] = (
                "Free slopes, classes and priors by name pull them in ways that have no formula."
            )
    results = pd.DataFrame(checks, ["gap", "limit"]).T
    results["passed"] = results["gap"] <= results["limit"]
    if results.index[~results["passed"]].tolist() == [_WORTH_CHECK]:
        note = (
            "The two likelihoods are equal, so the likely cause is a strong prior or few data. "
            "See prior_sensitivity(fit)."
        )
    verdict = "agree" if identified else "not identified"
    verdict = verdict if results["passed"].all() else "disagree"
    table = table.join(draws).rename_axis(columns=coefficients.columns.name)
    return Crosscheck(verdict, table, results, note, unchecked)  # type: ignore[arg-type]


def _cause(error: SpecError) -> str:
    """A refusal's first sentence. Its remedy is for one who asked for what was refused."""
    return str(error).partition(". ")[0].rstrip(".") + "."


def _checks_at_draws(fit: Fit) -> dict[str, tuple[float, float]]:
    """Under any posterior the gradient of its log-density has mean zero."""
    points = fit.thinned(_APPROXIMATE_DRAWS if fit.is_approximate else _DRAWS)
    points = with_judge_effects(fit.model, points, fit.generator(None, "crosscheck"))
    model, design, points = fit.model, fit.model.design, points.astype(float)
    vectors, reference = points[:, : design.size], reference_of(model).by_judge
    values, gradients = map(np.array, zip(*map(reference, vectors), strict=True))
    ours = chunked(model.likelihood.total, model.likelihood.width)(vectors)
    limit = 1e-6 + 1e-9 * abs(ours).max()
    checks = {"log-likelihoods at posterior draws differ by": (abs(values - ours).max(), limit)}
    if fit.is_approximate:  # no compiled code made its draws, and its judges' are only normal
        return checks
    gradients += model.priors.gradient(points)
    # Summed over the classes, whose labels were put in order after sampling.
    shared = np.hstack(
        [
            design.values(gradients, name).sum(1).reshape(len(points), -1)
            for name, effect in design.effects.items()
            if effect.fixed is None and effect.owners is None
        ]
    )
    z = abs(shared.mean(0)) / shared.std(0, ddof=1) * np.sqrt(len(points))
    with suppress(EngineError):  # then no compiled code made the draws
        found = [*map(target_of(model).log_likelihood, points)]
        checks["the compiled log-likelihood differs by"] = (abs(values - found).max(), limit)
    by_chance = stats.t.isf(_FALSE_ALARM / 2 / len(z), len(points) - 1)
    return checks | {
        "mean reference gradient over the draws, in standard errors": (z.max(), by_chance)
    }


def _labelled_as(fit: Fit, estimate: Estimate) -> Estimate:
    """Classes of about one size can come in any order."""
    if fit.model.design.n_classes == 1:
        return estimate
    at = class_labels.nearest(fit.model, estimate.optimum.point, fit.points.mean(0))
    return replace(estimate, optimum=estimate.optimum.read_at(at))


def _mode_coefficients(fit: Fit) -> pd.Series | float:
    if has_tendencies(fit.model.design):
        raise SpecError("With tendencies to skip it is found by the same code as the ML estimate.")
    try:
        return _labelled_as(fit, find_mode(fit.model, flat=True)).coefficients()["estimate"]
    except NoEstimateError:
        return np.nan


def _pulled(ml: Estimate, posterior: pd.Series) -> pd.Series:
    """The posterior mode if the priors, and the likelihood about the estimate, were normal."""
    model, design = ml.model, ml.model.design
    directions = np.vstack([ml.optimum.spread, 100 * ml.optimum.flat])
    seen = np.vstack([ml.points, directions])
    for name, effect in design.effects.items():
        seen[:, design.slices[name]] = effect.centre(design.values(seen, name)).reshape(
            len(seen), -1
        )
    precision, centre = np.zeros(seen.shape[1]), model.priors.centre()
    for block in model.priors.coefficients:
        spread = posterior[block.prior.scale] if block.prior.scale else block.prior.spread
        precision[block.positions] = spread**-2.0
    weighted = seen[1:] * precision
    step = np.linalg.solve(
        np.eye(len(directions)) + weighted @ seen[1:].T, weighted @ (centre - seen[0])
    )
    labels, values = coefficient_table(model, ml.scales)
    return pd.Series(values(ml.points + step @ directions)[0], labels)
