"""Holding the PyMC model against the SciPy reference."""

from dataclasses import dataclass
from html import escape
from typing import Literal

import numpy as np
import pandas as pd

from bayes_bt.errors import NoEstimateError, SpecError
from bayes_bt.model.specification import Specification
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.estimate import Estimate
from bayes_bt.results.posterior import Posterior
from bayes_bt.workflow.estimation import find_mode, fit_ml, reference_of
from bayes_bt.workflow.sampling import sample

_MODE_TOLERANCE = 0.01
_WORTH_TOLERANCE = 0.5
# The mean of a unimodal distribution lies within this many standard deviations of its mode.
_SKEWED_TOLERANCE = 3**0.5


@dataclass(frozen=True, repr=False)
class Crosscheck:
    """The estimates side by side, and whether they agree.

    Attributes
    ----------
    table
        By coefficient: `ml` and `ml_se`, the flat-prior `mode`, and `posterior` and `posterior_sd`.
    checks
        Each check's gap, its limit, and whether it passed.
    """

    verdict: Literal["agree", "disagree", "not identified"]
    table: pd.DataFrame
    checks: pd.DataFrame
    note: str = ""

    @property
    def ok(self) -> bool:
        """Whether there is an estimate, and all checks passed."""
        return self.verdict == "agree"

    def lines(self) -> list[str]:
        """The verdict and its grounds, in words."""
        grounds = [
            f"{name}: {row.gap:.2g}, limit {row.limit:.2g}{'' if row.passed else ', FAILED'}"
            for name, row in self.checks.iterrows()
        ]
        return [
            f"Cross-check with maximum likelihood: {self.verdict}.",
            *grounds,
            *[self.note] * bool(self.note),
        ]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        table = self.table.to_string(
            max_rows=40, float_format="{:.3f}".format, na_rep="not identified"
        )
        return "\n".join([table, "\n  ".join(self.lines())])

    def _repr_html_(self) -> str:
        table = self.table.to_html(
            max_rows=40, float_format="{:.3f}".format, na_rep="not identified"
        )
        return f"{table}<p>{'<br>'.join(map(escape, self.lines()))}</p>"


def crosscheck(subject: Specification | Posterior, *, seed: int | None = None) -> Crosscheck:
    """Compare a model, or a fit of it, with the independent maximum likelihood fit.

    Three things must hold. The two likelihoods are equal at posterior draws. The flat-prior mode
    is the ML estimate (skipped where effects are integrated out). And the posterior mean lies near
    the ML estimate once that is pulled toward the priors.
    """
    if not isinstance(subject, Specification | Posterior):
        raise SpecError("crosscheck needs a Model or a Fit.")
    model = subject.model if isinstance(subject, Posterior) else subject
    try:
        ml, note = fit_ml(model), ""
    except NoEstimateError as error:
        ml, note = None, str(error)
    fit = subject if isinstance(subject, Posterior) else sample(model, seed=seed)
    draws = fit.coefficients()[["estimate", "sd"]].set_axis(["posterior", "posterior_sd"], axis=1)
    checks = {"log-likelihoods at posterior draws differ by": _likelihood_gap(fit)}
    table = pd.DataFrame(np.nan, draws.index, ["ml", "ml_se"])
    if ml is not None:
        table = ml.coefficients()[["estimate", "sd"]].set_axis(table.columns, axis=1)
        if not ml.scales:
            table["mode"] = _mode_coefficients(model)
            known = table.dropna(subset="ml")
            gaps = (abs(known["mode"] - known["ml"]) / known["ml_se"]).fillna(np.inf)
            checks["flat-prior mode from ML, in standard errors"] = (gaps.max(), _MODE_TOLERANCE)
        gaps = (abs(draws["posterior"] - _pulled(ml, fit)) / draws["posterior_sd"])[
            table["ml"].dropna().index
        ]
        regular = gaps.index.str.startswith("log_worth") & (len(model.starts) == 1)
        for kind, chosen, limit in (
            ("worths", regular, _WORTH_TOLERANCE),
            (
                "other coefficients" if regular.any() else "coefficients",
                ~regular,
                _SKEWED_TOLERANCE,
            ),
        ):
            if chosen.any():
                name = f"posterior {kind} from ML with the priors' pull, in posterior SDs"
                checks[name] = (gaps[chosen].max(), limit)
    results = pd.DataFrame(checks, ["gap", "limit"]).T
    results["passed"] = results["gap"] <= results["limit"]
    verdict = "disagree" if not results["passed"].all() else "agree" if ml else "not identified"
    return Crosscheck(verdict, table.join(draws), results, note)  # type: ignore[arg-type]


def _likelihood_gap(fit: Posterior) -> tuple[float, float]:
    model, thetas = fit.model, fit.thinned(3)[:, : fit.model.design.size].astype(float)
    ours, reference = model.likelihood.total(thetas), reference_of(model).by_judge
    gap = max(abs(reference(theta)[0] - value) for theta, value in zip(thetas, ours, strict=True))
    return gap, 1e-6 + 1e-9 * abs(ours).max()


def _mode_coefficients(model: Specification) -> pd.Series | float:
    try:
        return find_mode(model, flat=True).coefficients()["estimate"]
    except NoEstimateError:
        return np.nan


def _pulled(ml: Estimate, fit: Posterior) -> pd.Series:
    """The posterior mode if the likelihood were normal about the estimate, and the priors normal."""
    model, design = ml.model, ml.model.design
    directions = np.vstack([ml.optimum.spread, 100 * ml.optimum.flat])
    seen = np.vstack([ml.points, directions])
    for name, effect in design.effects.items():
        seen[:, design.slices[name]] = effect.centre(design.values(seen, name)).reshape(
            len(seen), -1
        )
    precision, centre = np.zeros(seen.shape[1]), model.priors.centre()
    for block in model.priors.coefficients:
        learned = model.priors.scales.get(str(block.prior.scale))
        spread = fit.points[:, learned.positions].mean() if learned else block.prior.spread
        precision[block.positions] = spread**-2.0
    weighted = seen[1:] * precision
    step = np.linalg.solve(
        np.eye(len(directions)) + weighted @ seen[1:].T, weighted @ (centre - seen[0])
    )
    labels, values = coefficient_table(model, ml.scales)
    return pd.Series(values(ml.points + step @ directions)[0], labels)
