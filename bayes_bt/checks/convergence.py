"""Whether draws can be trusted. nutpie itself says nothing of this."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri, softmax

from bayes_bt.checks.mixing import mixing
from bayes_bt.data.records import plural
from bayes_bt.results.base import WHOSE
from bayes_bt.results.coefficients import coefficient_table, reported
from bayes_bt.results.population import pools_judges

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

# The usual limits, which suit a handful of parameters.
MAX_RHAT, MIN_ESS, _HANDFUL = 1.01, 400, 10
# The effects of single judges are many, and each is read only roughly.
_MAX_JUDGE_RHAT = 1.05
# In posterior standard deviations.
MAX_APPROXIMATION_ERROR = 0.1


def allowance(count: int) -> float:
    """How much worse the worst of this many parameters looks by chance than that of a handful.

    In four split chains that have mixed, R-hat less one is nearly a multiple of a chi-squared
    variable with seven degrees of freedom. This is the ratio of its Bonferroni quantiles.
    """
    return float(chdtri(7, 0.05 / max(count, _HANDFUL)) / chdtri(7, 0.05 / _HANDFUL))


@dataclass(frozen=True)
class Convergence:
    """The worst R-hat and effective sample sizes among all the coefficients and worths.

    Attributes
    ----------
    parameters
        How many parameters those are made from. The limits allow for their number.
    judge_rhat
        The worst R-hat among the effects of single judges.
    approximation_error
        For independent draws from an approximation, its estimate of its own worst error, in
        posterior standard deviations. Such draws have no R-hat, which is then NaN.
    """

    rhat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    depth_hits: int
    draws: int
    parameters: int = 1
    judge_rhat: float = 1.0
    approximation_error: float | None = None

    @property
    def mixed(self) -> bool:
        """Whether the chains agree, and hold enough information."""
        return not self._mixing_problems()

    @property
    def problems(self) -> list[str]:
        """Each problem with its remedy."""
        problems = self._mixing_problems()
        if (self.approximation_error or 0) > MAX_APPROXIMATION_ERROR:
            problems.append(
                "The approximation failed its check, so the intervals may be wrong; use "
                "sampler='nuts', with fewer judges or draws if need be."
            )
        if self.divergences:
            problems.append(
                f"{plural(self.divergences, 'draw')} diverged; raise target_accept toward 1, or "
                "tighten the priors."
            )
        if self.depth_hits > self.draws / 100:
            problems.append(
                f"{self.depth_hits} draws reached the largest tree depth; tighten the priors or "
                "simplify the model."
            )
        return problems

    @property
    def ok(self) -> bool:
        """Whether there is no problem."""
        return not self.problems

    def __str__(self) -> str:
        if (error := self.approximation_error) is not None:
            return (
                f"Approximate posterior, with the judges' tastes integrated out: {self.draws:,} "
                f"independent draws. Its check puts the error at {error:.2f} posterior SD, and the "
                f"limit is {MAX_APPROXIMATION_ERROR}."
            )
        return (
            f"{'Converged' if self.ok else 'Not converged'}: R-hat {self.rhat:.3f}, bulk ESS "
            f"{self.ess_bulk:,.0f}, tail ESS {self.ess_tail:,.0f}, {self.divergences} divergences."
        )

    def _mixing_problems(self) -> list[str]:
        problems = []
        for whose, rhat, limit in (
            ("", self.rhat, 1 + (MAX_RHAT - 1) * allowance(self.parameters)),
            (" for a judge's own effect", self.judge_rhat, _MAX_JUDGE_RHAT),
        ):
            if not rhat < limit and self.approximation_error is None:
                problems.append(
                    f"R-hat is {rhat:.3f}{whose} and the limit is {limit:.3f}, so the chains "
                    "disagree; raise draws and tune, or simplify the model."
                )
        if not (ess := min(self.ess_bulk, self.ess_tail)) >= MIN_ESS / allowance(self.parameters):
            problems.append(f"The effective sample size is only {ess:.0f}; raise draws.")
        return problems


def assess(fit: Fit) -> Convergence:
    """Check all that a fit by Markov chains reports."""
    model, points, statistics = fit.model, fit.points, fit.statistics

    def measure(values: np.ndarray, *, rhat_only: bool = False) -> np.ndarray:
        series = np.moveaxis(values.reshape(*fit.parameters.shape[:2], -1), -1, 0)
        return mixing(series, rhat_only=rhat_only)

    shared = [measure(coefficient_table(model, fit.scales)[1](points))]
    random = [effect for effect in model.design.shared_effects if effect.random]
    shared += [measure(reported(model, effect.name, points)) for effect in random]
    shared += [measure(draws.values) for draws in fit.term_draws.values()]
    n_parameters = sum(found.shape[1] for found in shared)
    plain = model.design.effects["worth"].size == len(fit.objects) and not model.options["objects"]
    for of in WHOSE if pools_judges(model) else ["typical"]:
        log_worth = fit.log_worth_values(of=of)  # type: ignore[arg-type]
        shared.append(measure(softmax(log_worth, 1)))
        if not (plain and of == "typical"):  # for those are coefficients
            shared.append(measure(log_worth))
    own = [
        measure(reported(model, effect.name, points), rhat_only=True)[0]
        for effect in model.design.judge_effects
    ]
    rhat, bulk, tail = np.hstack(shared)
    return Convergence(
        rhat=float(rhat.max()),
        ess_bulk=float(bulk.min()),
        ess_tail=float(tail.min()),
        divergences=int(statistics["diverging"].sum()),
        depth_hits=int(statistics["reached_max_treedepth"].sum()),
        draws=len(points),
        parameters=n_parameters,
        judge_rhat=float(max((rhat.max() for rhat in own), default=1)),
    )
