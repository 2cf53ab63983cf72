"""Metric responses: a beta density, with room for answers at the ends and the centre."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from bayes_bt.algebra import (
    N_MOMENTS,
    Array,
    beta_moments,
    exp,
    given,
    log,
    log_gamma,
    logistic,
    softplus,
)
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Metric
from bayes_bt.design.effects import Effect, Hints, fixed_loadings
from bayes_bt.design.terms import Terms
from bayes_bt.distributions import normal
from bayes_bt.errors import SpecError, require_choice, require_whole
from bayes_bt.families.base import Density, Family, Values, log_between

_ANGLES = np.pi * (np.arange(N_MOMENTS) + 0.5) / N_MOMENTS
_MOMENTS_TO_WEIGHTS = 2 / N_MOMENTS * np.cos(np.outer(np.arange(N_MOMENTS), _ANGLES))
_MOMENTS_TO_WEIGHTS[0] /= 2


@dataclass(frozen=True)
class Beta(Family):
    """share ~ Beta(mu phi, (1 - mu) phi), with mu = logistic(eta) and a formula for log phi.

    Parameters
    ----------
    precision
        The formula for log phi.
    ends
        "mass": P(1) = logistic(eta - c) and P(0) = logistic(-eta - c), if any answer is at an end.
        "squeeze": each share y becomes (y (N - 1) + 0.5) / N, as in Grand and Dittrich.
    centre
        "mass": between the ends, P(0.5) = e^tau / (e^tau + 2 cosh(eta / 2)), if any is there.
        "value": 0.5 is an ordinary value of the density.
        "unlinked": the worths are switched off for a tied answer, as in Grand and Dittrich.
    squeeze_n
        N. By default the number of judges, or of answers where no judges are named.

    Examples
    --------
    >>> sliders = bt.Model(data, bt.Beta(precision="~ sex"))
    """

    precision: str = "~ 1"
    ends: Literal["mass", "squeeze"] = "mass"
    centre: Literal["mass", "value", "unlinked"] = "mass"
    squeeze_n: int | None = None

    scale_type = Metric

    def __post_init__(self) -> None:
        require_choice("ends", self.ends, ("mass", "squeeze"))
        require_choice("centre", self.centre, ("mass", "value", "unlinked"))
        if self.squeeze_n is not None:
            require_whole("squeeze_n", self.squeeze_n, 2)
            if self.ends != "squeeze":
                raise SpecError(
                    "squeeze_n does nothing unless ends='squeeze'; set both or neither."
                )

    def bind(self, data: Records) -> BetaDensity:
        return BetaDensity(self, data)


class BetaDensity(Density):
    nodes = N_MOMENTS

    def __init__(self, family: Beta, data: Records) -> None:
        assert isinstance(data.scale, Metric)
        self.scale = data.scale
        self.is_unlinked = family.centre == "unlinked"
        self.has_ends = family.ends == "mass" and bool((abs(data.share - 0.5) == 0.5).any())
        self.has_centre = family.centre == "mass" and bool((data.share == 0.5).any())
        self.squeeze_n = None
        if family.ends == "squeeze":
            self.squeeze_n = family.squeeze_n or len(data.judges) or int(data.count @ data.telling)
            if self.squeeze_n < 2:
                raise SpecError("With N = 1 the squeeze moves every answer to 0.5; set squeeze_n.")
        self.settings = {
            "ends": self.has_ends,
            "centre": self.has_centre,
            "squeeze_n": self.squeeze_n,
        }

        terms = Terms(family.precision, data.covariates, data.judge_weight, "precision")
        feeds, hints = {"log_precision": fixed_loadings()}, Hints(measured_by=self._count_inside)
        self.effects = [Effect("log_precision", feeds, terms, hints=hints)]
        for name, present in (("log_end_cut", self.has_ends), ("centre", self.has_centre)):
            self.effects += [Effect(name, {name: fixed_loadings()})] if present else []
        self.priors = {
            "log_precision": normal(2, 2.5),
            "log_precision_effects": normal(0, 1),
            "log_end_cut": normal(1, 1),
            "centre": normal(-1, 2.5),
        }
        leanings = {
            "judge_precision": ("log_precision", 1.0, True),
            "judge_ends": ("log_end_cut", -1.0, self.has_ends),
            "judge_centre": ("centre", 1.0, self.has_centre),
        }
        self.leanings = {
            name: {channel: sign} for name, (channel, sign, on) in leanings.items() if on
        }
        features = {
            f"squeezed with N = {self.squeeze_n}": self.squeeze_n,
            "with mass at the ends": self.has_ends,
            "with mass at the centre": self.has_centre,
        }
        self.measure = ", ".join(["beta", *(name for name, on in features.items() if on)])
        unlinked = ", ties unlinked" if self.is_unlinked else ""
        self.description = f"{self.measure}{unlinked}; precision {family.precision}"

    def unlinked(self, share: np.ndarray) -> np.ndarray | None:
        return share == 0.5 if self.is_unlinked else None

    def score(self, share: np.ndarray) -> np.ndarray:
        return 2 * self._squeezed(share) - 1

    def named_quantities(self, values: Values) -> dict[str, Array]:
        return {"mu": logistic(values["eta"]), "phi": exp(values["log_precision"])}

    def observe(self, name: str, values: Values, share: np.ndarray, dim: str) -> None:
        import pymc as pm

        def log_density(mark: Array, *columns: Array) -> Array:
            factors = self.natural_parameters(dict(zip(values, columns, strict=True)))
            own = (mark - self.scale.second) / (self.scale.first - self.scale.second)
            return sum(s * f for s, f in zip(self.statistics(own), factors, strict=True))

        def draw(*columns: np.ndarray, rng: np.random.Generator, size: Array) -> np.ndarray:
            shaped = [own if size is None else np.broadcast_to(own, size) for own in columns]
            return self.scale.answers(self.draw(dict(zip(values, shaped, strict=True)), rng))

        marks = self.scale.answers(share)
        pm.CustomDist(
            name, *values.values(), logp=log_density, random=draw, observed=marks, dims=dim
        )

    def latent_share(self, name: str, values: Values, dim: str) -> Array:
        import pymc as pm

        if self._mass_points:
            raise SpecError(
                "A latent answer with masses at the ends or the centre cannot be sampled. Use "
                "ends='squeeze' and centre='value', or to_pymc(), which integrates it out."
            )
        return pm.Beta(name, *self._shapes(values)[:2], dims=dim)

    def statistics(self, share: Array) -> list[Array]:
        at_masses = [abs(share - at) < 1e-14 for at in self._mass_points]
        inside = 1 - sum(at_masses, 0 * share)
        y = inside * self._squeezed(share) + (1 - inside) / 2
        return [inside, inside * log(y), inside * log(1 - y), *at_masses]

    def natural_parameters(self, values: Values) -> list[Array]:
        p, q, precision = self._shapes(values)
        log_inside, log_masses = self._log_shares(values)
        normaliser = log_gamma(precision) - log_gamma(p) - log_gamma(q)
        return [log_inside + normaliser, p - 1, q - 1, *log_masses]

    def mean_statistics(self, values: Values) -> list[np.ndarray]:
        p, q, precision = self._shapes(values)
        log_inside, log_masses = self._log_shares(values)
        inside, common = np.exp(log_inside) * np.ones_like(p), special.digamma(precision)
        logs = [inside * (special.digamma(shape) - common) for shape in (p, q)]
        return [inside, *logs, *map(np.exp, log_masses)]

    def expect(self, values: Values, function: Callable[[Values, Array], Array]) -> Array:
        # The function is interpolated by a polynomial, whose mean under a beta density is exact
        # however singular the ends are.
        p, q, _ = self._shapes(values)
        weights = beta_moments(p, q) @ given(_MOMENTS_TO_WEIGHTS, p)
        widened = {name: value[..., None] for name, value in values.items()}
        inside = (weights * function(widened, given(np.cos(_ANGLES), p))).sum(-1)
        log_inside, log_masses = self._log_shares(values)
        masses = zip(log_masses, self._mass_points, strict=True)
        at_masses = sum(exp(mass) * function(values, 2 * at - 1) for mass, at in masses)
        return exp(log_inside) * inside + at_masses

    def draw(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        # With a small precision a draw can round to an end, which only a mass may produce.
        share = np.clip(rng.beta(*self._shapes(values)[:2]), 1e-12, 1 - 1e-12)
        if self.squeeze_n:
            share = np.clip((share * self.squeeze_n - 0.5) / (self.squeeze_n - 1), 0, 1)
        left = rng.random(share.shape)
        for at, log_mass in zip(self._mass_points, self._log_shares(values)[1], strict=True):
            share = np.where((left >= 0) & (left < np.exp(log_mass)), at, share)
            left -= np.exp(log_mass)
        return share

    def outcomes(self, values: Values) -> dict[str, np.ndarray]:
        p, q, precision = self._shapes(values)
        log_inside, log_masses = self._log_shares(values)
        inside, mean = np.exp(log_inside), p / precision
        if self.squeeze_n:
            mean = (mean * self.squeeze_n - 0.5) / (self.squeeze_n - 1)
        mass = dict(zip(self._mass_points, map(np.exp, log_masses), strict=True))
        return {
            "first": inside * special.betainc(q, p, 0.5) + mass.get(1.0, 0),
            "tie": mass.get(0.5, np.zeros_like(p)),
            "share": inside * mean + sum(at * chance for at, chance in mass.items()),
        }

    @property
    def _mass_points(self) -> list[float]:
        return ([1.0, 0.0] if self.has_ends else []) + ([0.5] if self.has_centre else [])

    def _count_inside(self, data: Records) -> int:
        """How many rows have an answer in the continuous part."""
        return int(self.statistics(data.share[data.answered])[0].sum())

    def _squeezed(self, share: np.ndarray) -> np.ndarray:
        return (share * (self.squeeze_n - 1) + 0.5) / self.squeeze_n if self.squeeze_n else share

    def _shapes(self, values: Values) -> tuple[Array, Array, Array]:
        eta, precision = values["eta"], exp(values["log_precision"])
        return precision * logistic(eta), precision * logistic(-eta), precision

    def _log_shares(self, values: Values) -> tuple[Array, list[Array]]:
        """The log-probability of the continuous part, and of each mass point."""
        eta, log_inside, log_masses = values["eta"], 0.0, []
        if self.has_ends:
            cut = exp(values["log_end_cut"])
            log_inside = log_between(eta, -cut, cut)
            log_masses = [-softplus(cut - eta), -softplus(eta + cut)]
        if self.has_centre:
            log_odds = values["centre"] - eta / 2 - softplus(-eta)
            log_inside = log_inside - softplus(log_odds)
            log_masses.append(log_inside + log_odds)
        return log_inside, log_masses
