"""`Prior`: a distribution by its PyMC name, described without importing PyMC."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from scipy import stats

from bayes_bt.errors import SpecError, listing, require_choice
from bayes_bt.options import Option


class _Kind(NamedTuple):
    defaults: dict[str, float | None]
    frozen: Callable[..., Any]
    positive: bool = False


_KINDS = {
    "Normal": _Kind({"mu": 0, "sigma": 1}, lambda mu, sigma: stats.norm(mu, sigma)),
    "StudentT": _Kind(
        {"nu": None, "mu": 0, "sigma": 1}, lambda nu, mu, sigma: stats.t(nu, mu, sigma)
    ),
    "Laplace": _Kind({"mu": 0, "b": 1}, lambda mu, b: stats.laplace(mu, b)),
    "Logistic": _Kind({"mu": 0, "s": 1}, lambda mu, s: stats.logistic(mu, s)),
    "HalfNormal": _Kind({"sigma": 1}, lambda sigma: stats.halfnorm(0, sigma), True),
    "HalfCauchy": _Kind({"beta": 1}, lambda beta: stats.halfcauchy(0, beta), True),
    "Exponential": _Kind({"lam": 1}, lambda lam: stats.expon(0, 1 / lam), True),
    "Gamma": _Kind(
        {"alpha": None, "beta": None}, lambda alpha, beta: stats.gamma(alpha, 0, 1 / beta), True
    ),
    "LogNormal": _Kind(
        {"mu": 0, "sigma": 1}, lambda mu, sigma: stats.lognorm(sigma, 0, math.exp(mu)), True
    ),
}


@dataclass(frozen=True, init=False, repr=False)
class Prior(Option):
    """A prior for every coefficient in a block, with PyMC's names: `Prior("Normal", sigma=0.5)`.

    Coefficients take Normal, StudentT, Laplace or Logistic. Scales take HalfNormal, HalfCauchy,
    Exponential, Gamma or LogNormal. `Prior("Normal", sigma="worth_scale")` learns the spread.

    Examples
    --------
    >>> cautious = bt.Model(data, priors={"worth": bt.Prior("Normal", sigma=0.5)})
    >>> cautious.priors["worth"]
    Prior('Normal', mu=0, sigma=0.5)
    """

    distribution: str
    parameters: dict[str, Any]

    def __init__(self, distribution: str, *unnamed: float, **parameters: float | str) -> None:
        require_choice("Prior's distribution", distribution, _KINDS)
        defaults = _KINDS[distribution].defaults
        if wrong := [*unnamed, *(name for name in parameters if name not in defaults)]:
            raise SpecError(
                f"Prior({distribution!r}) takes {listing(defaults)} by name, not {listing(wrong)}."
            )
        object.__setattr__(self, "distribution", distribution)
        object.__setattr__(self, "parameters", defaults | parameters)
        for name, value in self.parameters.items():
            least = -math.inf if name == "mu" else 0
            valid = isinstance(value, Real) and least < float(value) < math.inf
            if not valid and not (name == "sigma" and self.scale):
                kind = "finite" if name == "mu" else "positive"
                raise SpecError(f"{self!r} is not valid; give {name} as a {kind} number.")

    @property
    def scale(self) -> str | None:
        """The name of the scale that this prior learns, if it does."""
        sigma = self.parameters.get("sigma")
        centred_normal = self.distribution == "Normal" and self.parameters["mu"] == 0
        return sigma if isinstance(sigma, str) and centred_normal else None

    @property
    def positive(self) -> bool:
        """Whether this is a prior for a scale."""
        return _KINDS[self.distribution].positive

    @property
    def location(self) -> float:
        """The centre of a prior for coefficients."""
        return float(self.parameters.get("mu", 0))

    @property
    def spread(self) -> float:
        """The scale parameter of a prior for coefficients; 1 where it is learned."""
        return 1.0 if self.scale or self.positive else float([*self.parameters.values()][-1])

    def frozen(self, **replaced: Any) -> Any:
        """The same distribution in SciPy."""
        return _KINDS[self.distribution].frozen(**self.parameters | replaced)

    def arguments(self) -> dict[str, Any]:
        return {"distribution": self.distribution, **self.parameters}

    @property
    def notation(self) -> str:
        """The prior as a paper would write it."""
        return f"{self.distribution}({', '.join(f'{n}={v}' for n, v in self.parameters.items())})"

    def __repr__(self) -> str:
        parameters = "".join(f", {name}={value!r}" for name, value in self.parameters.items())
        return f"Prior({self.distribution!r}{parameters})"

    __str__ = __repr__


def normal(mu: float, sigma: float) -> Prior:
    """Shorthand for the usual default."""
    return Prior("Normal", mu=mu, sigma=sigma)


def learned(block: str) -> Prior:
    """A normal prior whose spread is learned from the block that it is for."""
    return Prior("Normal", sigma=f"{block}_scale")


def spread_priors(**spreads: float) -> dict[str, Prior]:
    """For each block, a normal prior of this spread, and a like one for its scale if learned."""
    normals = {name: normal(0, spread) for name, spread in spreads.items()}
    return normals | {f"{name}_scale": Prior("HalfNormal", sigma=s) for name, s in spreads.items()}
