"""A point estimate, with standard errors by the delta method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import special, stats

from bayes_bt.errors import NoEstimateError, SpecError, listing
from bayes_bt.optimum import Optimum
from bayes_bt.results.base import LEVEL, Result
from bayes_bt.results.coefficients import coefficient_table

if TYPE_CHECKING:
    from bayes_bt.model import Model

_STEP = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """A maximum likelihood estimate or a posterior mode.

    Its `sd` columns are standard errors. Whatever the data do not determine is NaN.

    Attributes
    ----------
    method
        How it was found, in words.
    judge_gradients
        Gives each judge's gradient along each row of `optimum.spread`.

    Examples
    --------
    >>> estimate = bt.fit_ml(skipped)
    >>> estimate.worth()["worth"].idxmax()
    'ST'
    """

    model: Model
    optimum: Optimum
    log_likelihood: float
    method: str
    judge_gradients: Callable[[], np.ndarray] | None = field(default=None)

    def __post_init__(self) -> None:
        remedy = "Use model.fit(), whose priors keep the worths finite."
        if self.model.skipping is not None and self.model.skipping.informative:
            remedy = "Fix the slopes with MNAR(slopes=...), or use slope_sensitivity(model)."
        if lost := [name for name in self.not_identified if name.startswith("log_worth")]:
            raise NoEstimateError(
                f"The maximum likelihood estimate does not exist or is not identified: the "
                f"likelihood is flat, or rises without end, in {listing(lost)}. {remedy}"
            )
        if not self.optimum.converged:
            raise NoEstimateError(
                f"The search for the {self.method} did not converge, so it may not exist or is "
                f"not identified. {remedy}"
            )

    @property
    def points(self) -> np.ndarray:
        return self.optimum.point[None]

    @cached_property
    def probes(self) -> np.ndarray:
        """The optimum, then a small step along each determined and each flat direction."""
        directions = np.vstack([self.optimum.spread, self.optimum.flat])
        return np.vstack([self.points, self.points + _STEP * directions])

    @property
    def scales(self) -> list[str]:
        return [f"{name}_scale" for name, e in self.model.design.effects.items() if e.random]

    @property
    def n_parameters(self) -> int:
        """How many free parameters the likelihood has.

        Examples
        --------
        >>> bt.fit_ml(skipped).n_parameters
        9
        """
        return len(self.model.design.free) + len(self.scales)

    @property
    def aic(self) -> float:
        """Akaike's information criterion.

        Examples
        --------
        >>> round(bt.fit_ml(skipped).aic)
        3765
        """
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with n the number of comparisons scored.

        Examples
        --------
        >>> round(bt.fit_ml(skipped).bic)
        3817
        """
        size = self.model.data.count @ self.model.scored
        return float(np.log(size) * self.n_parameters - 2 * self.log_likelihood)

    @property
    def not_identified(self) -> list[str]:
        """The coefficients that the data leave open.

        Examples
        --------
        >>> bt.fit_ml(skipped).not_identified
        []
        """
        if not len(self.optimum.flat):
            return []
        labels, values = coefficient_table(self.model, self.scales)
        return labels[self._errors(values(self.probes))[1]].tolist()

    def clustered(self) -> Self:
        """The same estimate with standard errors that allow any dependence within a judge.

        Examples
        --------
        >>> bt.fit_ml(skipped).clustered().coefficients().columns.tolist()
        ['estimate', 'sd', 'lower', 'upper']
        """
        n_judges = len(self.model.data.judges)
        crossing = any(effect.random for effect in self.model.design.shared_effects)
        if self.judge_gradients is None or n_judges < 2 or crossing:
            raise SpecError(
                "Clustered standard errors need a plain fit_ml(model) of data with several judges, "
                "no groups and residual=False."
            )
        spread = self.optimum.spread
        middle = np.linalg.qr(self.judge_gradients(), mode="r")
        sandwich = np.sqrt(n_judges / (n_judges - 1)) * middle @ spread
        method = f"{self.method}, clustered by judge"
        optimum = replace(self.optimum, spread=sandwich)
        return replace(self, optimum=optimum, method=method, judge_gradients=None)

    def summarise(
        self, values: np.ndarray, index: pd.Index, *, probability: bool = False
    ) -> pd.DataFrame:
        value, (error, undetermined) = values[0], self._errors(values)
        reach = stats.norm.ppf((1 + LEVEL) / 2) * error * np.array([[-1], [1]])
        bounds = value + reach
        if probability:
            inside = np.clip(value, 1e-300, 1 - 1e-16)
            bounds = special.expit(special.logit(inside) + reach / (inside * (1 - inside)))
        table = {"estimate": value, "sd": error, "lower": bounds[0], "upper": bounds[1]}
        return pd.DataFrame(table, index).mask(pd.Series(undetermined, index), axis=0)

    def __repr__(self) -> str:
        lines = [
            f"{self.method[0].upper()}{self.method[1:]}: log-likelihood {self.log_likelihood:.2f}, "
            f"{self.n_parameters} parameters, AIC {self.aic:.1f}, BIC {self.bic:.1f}.",
        ]
        if self.model.judges or self.model.design.group_effects:
            lines.append("The coefficients are a typical judge's; worth() gives the population's.")
        elif self.model.options["dependence"]:
            lines += self.whose_worths()
        table = self.coefficients().to_string(max_rows=60, na_rep="not identified")
        return "\n".join([*lines, table])

    def _errors(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Standard errors, and which values move along a flat direction by a fair part of one."""
        gradients = np.split((values[1:] - values[0]) / _STEP, [len(self.optimum.spread)])
        error, drift = (np.linalg.norm(rows, axis=0) for rows in gradients)
        return error, drift > 0.01 * error + 1e-30
