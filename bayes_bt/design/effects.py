"""The one predictor mechanism.

An effect is an array of coefficients, (classes, terms, levels). It feeds one or more *channels*,
the linear predictors that a likelihood reads. For one row it adds

    sum over terms and levels of  term value * coefficient[class, term, level] * loading[level]

For the worths, the levels are objects and a row's loadings are +1 and -1 on its two objects.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_bt.data.records import Records
from bayes_bt.design.terms import Terms, combine


class Loadings(NamedTuple):
    """Distinct rows of loadings, and which one each data row has. No choice: all rows share one."""

    matrix: sparse.csr_array
    choice: np.ndarray | None = None


type Feed = Callable[[Records], Loadings]


def fixed_loadings(values: np.ndarray | float = 1.0) -> Feed:
    """The same loadings on every row."""
    return lambda data: Loadings(sparse.csr_array(np.atleast_2d(values).astype(float)))


def one_hot(columns: np.ndarray, size: int, values: np.ndarray | float = 1.0) -> sparse.csr_array:
    """A matrix with one entry in each row, at these columns."""
    entries = np.broadcast_to(values, len(columns)).astype(float)
    return sparse.csr_array(
        (entries, columns.copy(), np.arange(len(columns) + 1)), (len(columns), size)
    )


def two_sided(first: np.ndarray, second: np.ndarray, size: int, sign: float = -1.0) -> Loadings:
    """+1 on each row's first level, and `sign` on its second."""
    index, examples = combine([first * size + second], len(first))
    positions = np.column_stack([first[examples], second[examples]]).ravel()
    values = np.tile([1.0, sign], len(examples))
    starts = np.arange(0, len(values) + 1, 2)
    return Loadings(sparse.csr_array((values, positions, starts), (len(examples), size)), index)


def differences(data: Records) -> Loadings:
    """The first object minus the second."""
    return two_sided(data.first, data.second, len(data.objects))


@dataclass(frozen=True, eq=False)
class Hints:
    """What a sampler should know of an effect. None of it changes the posterior.

    Attributes
    ----------
    many_modes
        Whether climbs must start from several values of it.
    well_measured
        Whether the data decide each coefficient, so that the centred form samples best.
    wanders
        Whether the answers leave it wide and skewed, so that chains cross it slowly.
    parents
        An effect, and for each level the one of its levels that the data see only in a sum with it.
    noise
        If a random effect with spread sigma blurs the answers, the k for which other coefficients
        may have to grow as sqrt(1 + k sigma^2) to make up for it.
    measured_by
        For a precision, counts the answers that measure it. Where the parameters are nearly as
        many, they fit those answers exactly, and a climb would send the precision to infinity.
    """

    many_modes: bool = False
    well_measured: bool = False
    wanders: bool = False
    parents: tuple[str, np.ndarray] | None = None
    noise: float = 0.0
    measured_by: Callable[[Records], int] | None = None


@dataclass(frozen=True, eq=False)
class Effect:
    """A named array of coefficients, and how it enters the channels.

    Attributes
    ----------
    feeds
        For each channel, how to find the loadings of a set of comparisons.
    terms
        The covariate columns that multiply the loadings; None for a constant.
    levels
        Labels for the last axis, whose name is the dimension's; None for a single coefficient.
    level_terms
        Where the levels are whitened object covariates, their way back to the user's units.
    zero_sum
        The axis, "levels" or "classes", along which the data see only differences.
    classes
        How many latent classes have their own copy.
    runs
        For a random effect, the lengths of the runs of levels whose mean the data cannot see.
    random
        Whether the coefficients are drawn from a normal distribution, which is part of the
        likelihood and which maximum likelihood must integrate over.
    owners
        For an effect of single judges, the judge of each level.
    column
        For an effect of groups, the column whose levels they are.
    shifts, sides
        Either kind adds one number to a comparison, made from `sides` of its levels. `shifts`
        gives that number's loading on each channel.
    rebuild
        Gives the same effect with levels for the judges or groups of other comparisons.
    fixed
        Values that the user has set, so that nothing is estimated.
    by_user
        Whether the values come from a user's term, whose priors are its own.
    multiplies
        A channel, if the effect's own channels add up to the log of a factor on it.
    of_worth, of_showing
        Whether it is part of a log-worth; and whether it belongs to how a pair was shown, so that
        it is absent on neutral ground.
    """

    name: str
    feeds: Mapping[str, Feed] = field(default_factory=dict)
    terms: Terms | None = None
    levels: pd.Index | None = None
    level_terms: Terms | None = None
    zero_sum: str | None = None
    classes: int = 1
    runs: np.ndarray | None = None
    random: bool = False
    owners: np.ndarray | None = None
    column: str | None = None
    shifts: Mapping[str, float] = field(default_factory=dict)
    sides: int = 1
    rebuild: Callable[[Records], Effect] | None = None
    fixed: np.ndarray | None = None
    by_user: bool = False
    multiplies: str | None = None
    of_worth: bool = False
    of_showing: bool = False
    hints: Hints = field(default_factory=Hints)

    @property
    def varies(self) -> bool:
        """Whether a new judge, in new groups, would have it afresh."""
        return self.owners is not None or self.column is not None

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of classes, terms and levels."""
        n_terms = 1 if self.terms is None else len(self.terms.names)
        return self.classes, n_terms, 1 if self.levels is None else len(self.levels)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return int(np.prod(self.shape))

    @property
    def axes(self) -> dict[int, pd.Index]:
        """Labels for those of the three axes that are worth showing."""
        axes = {}
        if self.classes > 1:
            axes[0] = pd.Index(range(1, self.classes + 1), name="class")
        if self.terms is not None and self.terms.names != ["Intercept"]:
            axes[1] = pd.Index(self.terms.names, name=f"{self.name}_term")
        if self.levels is not None:
            axes[2] = self.levels
        return axes

    def coefficient_names(self, shown: str | None = None) -> list[str]:
        """As in R, name[level]:term, in the order of the coefficients."""
        name = shown or ("log_worth" if self.name == "worth" else self.name)
        classes = [f" (class {at + 1})" for at in range(self.classes)] if self.classes > 1 else [""]
        names = self.terms.names if self.terms else ["Intercept"]
        terms = ["" if term == "Intercept" else f":{term}" for term in names]
        levels = [""] if self.levels is None else [f"[{level}]" for level in self.levels]
        return [f"{name}{level}{term}{of}" for of, term, level in product(classes, terms, levels)]

    def coefficient_row(self, position: int) -> np.ndarray:
        """What the whitened coefficients are multiplied by to give one in the user's units."""
        row = np.eye(1, self.size, position).reshape(self.shape)
        if self.terms is not None and self.terms.columns:
            row = self.terms.transform.T @ row
        if self.level_terms is not None:
            row = row @ self.level_terms.transform
        return self.centre(row).ravel()

    def centre(self, values: np.ndarray) -> np.ndarray:
        """Coefficients (..., classes, terms, levels) less any mean that the data cannot see."""
        if not self.zero_sum:
            return values
        return values - values.mean(axis=-1 if self.zero_sum == "levels" else -3, keepdims=True)

    def to_units(self, values: np.ndarray) -> np.ndarray:
        """Whitened coefficients (..., classes, terms, levels) in the user's units."""
        if self.terms is not None and self.terms.columns:
            values = self.terms.transform @ values
        if self.level_terms is not None:
            values = values @ self.level_terms.transform.T
        return values

    def from_units(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `to_units`."""
        if self.terms is not None and self.terms.columns:
            values = np.linalg.inv(self.terms.transform) @ values
        if self.level_terms is not None:
            values = values @ np.linalg.inv(self.level_terms.transform).T
        return values


def holds_any(data: Records, objects: np.ndarray) -> np.ndarray:
    """Which rows hold one of these objects."""
    return np.isin(data.first, objects) | np.isin(data.second, objects)
