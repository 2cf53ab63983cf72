"""Response scales: the only place that knows the user's coding.

A scale turns answers into shares in [0, 1], where 1 is the most in favour of the first object.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.columns import Key
from bayes_bt.errors import SpecError

MAX_CATEGORIES = 25


@dataclass(frozen=True)
class Metric:
    """A bounded numeric scale, such as a slider.

    Parameters
    ----------
    first, second
        The mark that most favours the first object, and the one that most favours the second.

    Examples
    --------
    >>> slider = bt.Metric(first=0, second=100)  # 0 is wholly for the first object
    """

    first: float
    second: float

    def __post_init__(self) -> None:
        ends = (self.first, self.second)
        if not all(isinstance(e, Real) and math.isfinite(e) for e in ends) or len(set(ends)) < 2:
            raise SpecError(
                f"Metric(first={self.first!r}, second={self.second!r}) needs two different finite "
                "numbers: the marks that most favour the first and the second object."
            )
        for name, end in zip(("first", "second"), ends, strict=True):
            object.__setattr__(self, name, int(end) if isinstance(end, Integral) else float(end))

    def shares_of(self, answers: list[Key]) -> np.ndarray:
        """The share that each answer stands for, or NaN if it is off the scale."""
        marks = np.array([np.nan if type(answer) is str else answer for answer in answers], float)
        share = (marks.clip(-1e300, 1e300) - self.second) / (self.first - self.second)
        # Rounding must not move an answer off an end or the centre, which have their own masses.
        nearest = np.round(2 * share) / 2
        share = np.where(abs(share - nearest) < 1e-14, nearest + 0.0, share)
        return np.where((share >= 0) & (share <= 1), share, np.nan)

    def answers(self, shares: np.ndarray) -> np.ndarray:
        """Shares in the user's coding."""
        return self.second + shares * (self.first - self.second)

    def __str__(self) -> str:
        return f"{self.first:g} most favours the first object and {self.second:g} the second"


@dataclass(frozen=True)
class Categories:
    """Ordered answer categories.

    Parameters
    ----------
    levels
        The answers, from the most in favour of the first object to the most in favour of the
        second. With an odd number, the middle one is a tie. An inner list is one level with several
        spellings, and is reported by the first.

    Examples
    --------
    >>> choice = bt.Categories(["left", "right"])
    >>> with_ties = bt.Categories(["left", ["tie", "both bad"], "right"])
    """

    levels: Sequence[Any]
    _position: dict[Key, int] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.levels, str | set) or not isinstance(self.levels, Iterable):
            raise SpecError(f"Categories({self.levels!r}) needs an ordered list, as in ['A', 'B'].")
        spellings = [list(v) if pd.api.types.is_list_like(v) else [v] for v in self.levels]
        keys = [columns.code_keys(level) for level in spellings]
        position = {key: at for at, level in enumerate(keys) for key in level}
        if len(keys) < 2 or not all(keys) or "" in position or len(position) < sum(map(len, keys)):
            raise SpecError(f"Categories({list(self.levels)!r}) needs two or more distinct levels.")
        levels = tuple(v.item() if isinstance(v, np.generic) else v for v, *_ in spellings)
        object.__setattr__(self, "levels", levels)
        object.__setattr__(self, "_position", position)
        if len(levels) > MAX_CATEGORIES:
            raise SpecError(
                f"Categories takes at most {MAX_CATEGORIES} levels, not {len(levels)}; "
                "use Metric for a finer scale."
            )

    @property
    def shares(self) -> np.ndarray:
        """The share of each level, falling evenly from 1 to 0."""
        return np.arange(len(self.levels))[::-1] / (len(self.levels) - 1)

    def positions(self, shares: np.ndarray) -> np.ndarray:
        """Which level each share stands for; -1 for no answer."""
        return np.nan_to_num(np.rint((1 - shares) * (len(self.levels) - 1)), nan=-1).astype(int)

    def shares_of(self, answers: list[Key]) -> np.ndarray:
        """The share that each answer stands for, or NaN if it is not a level."""
        positions = np.array([self._position.get(answer, -1) for answer in answers], dtype=int)
        return np.append(self.shares, np.nan)[positions]

    def answers(self, shares: np.ndarray) -> np.ndarray:
        """Shares in the user's coding."""
        numeric = all(isinstance(v, Real) and not isinstance(v, bool) for v in self.levels)
        levels = np.array([*self.levels, np.nan], dtype=float if numeric else object)
        return levels[self.positions(shares)]

    def __str__(self) -> str:
        count = len(self.levels)
        most = "most " if count > 3 else ""
        return (
            f"{self.levels[0]!r} {most}favours the first object and {self.levels[-1]!r} the second"
            + (f"; {self.levels[count // 2]!r} is a tie" if count % 2 else "")
        )


@dataclass(frozen=True)
class Winners:
    """Each answer is the name of the object that won, or one of the words in `tie`.

    Examples
    --------
    >>> sheet = pd.DataFrame({"tea:milk": ["tea", "same"], "tea:cocoa": ["cocoa", "tea"]})
    >>> bt.Comparisons.from_wide(sheet, scale=bt.Winners(tie=["same"])).objects.tolist()
    ['tea', 'milk', 'cocoa']
    """

    tie: Iterable[object] = ("tie", "draw")


type Scale = Metric | Categories
