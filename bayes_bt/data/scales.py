"""Response scales: the only place that knows the user's coding.

A scale turns answers into shares in [0, 1], where 1 is the most in favour of the first object.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.errors import DataError, SpecError, listing

MAX_CATEGORIES = 25


@dataclass(frozen=True)
class Metric:
    """A bounded numeric scale, such as a slider.

    Parameters
    ----------
    first, second
        The mark that most favours the first object, and the one that most favours the second.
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

    def share(self, answer: float | str) -> float | None:
        """The share that one answer stands for, or None if it is off the scale."""
        if isinstance(answer, str):
            return None
        share = (answer - self.second) / (self.first - self.second)
        # Rounding must not move an answer off an end or the centre, which have their own masses.
        if -1 < share < 2 and abs(share - (nearest := round(2 * share) / 2)) < 1e-14:
            share = nearest
        return share if 0 <= share <= 1 else None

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
        second. With an odd number, the middle one is a tie.
    """

    levels: Sequence[str | float | bool]

    def __post_init__(self) -> None:
        if isinstance(self.levels, str | set) or not isinstance(self.levels, Iterable):
            raise SpecError(f"Categories({self.levels!r}) needs an ordered list, as in ['A', 'B'].")
        levels = tuple(v.item() if isinstance(v, np.generic) else v for v in self.levels)
        object.__setattr__(self, "levels", levels)
        keys = {columns.key(level) for level in levels} - {""}
        if len(keys) < max(len(levels), 2):
            raise SpecError(f"Categories({list(levels)!r}) needs two or more distinct levels.")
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

    def share(self, answer: float | str) -> float | None:
        """The share that one answer stands for, or None if it is not a level."""
        keys = [columns.key(level) for level in self.levels]
        return float(self.shares[keys.index(answer)]) if answer in keys else None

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


type Scale = Metric | Categories


def read_answers(
    values: pd.Series, scale: Scale, skipped: Iterable[object], not_shown: Iterable[object]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's share (NaN if unanswered), and whether its pair was shown."""
    if not isinstance(scale, Metric | Categories):
        raise SpecError(f"scale={scale!r} is not a scale; use Metric(...) or Categories([...]).")
    skip_keys, unshown_keys = columns.code_keys(skipped), columns.code_keys(not_shown)
    if both := skip_keys & unshown_keys:
        raise SpecError(f"{listing(both)} is declared both as skipped and as not shown; keep one.")
    if "" in unshown_keys:
        unshown_keys |= {k for k in columns.ABSENT - skip_keys if scale.share(k) is None}
    codes, uniques = columns.distinct(values)
    keys = [columns.key(value) for value in uniques]
    if coded := values.attrs.get("codes", {}).get(values.name):
        # An SPSS answer is known by its label where the user named that, and else by its code.
        named = [k in skip_keys | unshown_keys or scale.share(k) is not None for k in keys]
        keys = [
            k if known else columns.key(coded.get(value, value))
            for k, value, known in zip(keys, uniques, named, strict=True)
        ]
    declared = np.array([k in skip_keys or k in unshown_keys for k in keys])
    shares = np.array([scale.share(k) for k in keys], dtype=float)
    shares[declared] = np.nan
    off_scale = np.isnan(shares) & ~declared & np.array([k not in columns.ABSENT for k in keys])
    if off_scale.any():
        numbers = [k for k, d in zip(keys, declared, strict=True) if isinstance(k, float) and not d]
        observed = f" Its numbers run from {min(numbers):g} to {max(numbers):g}." if numbers else ""
        if isinstance(scale, Categories) and not numbers and off_scale.all():
            observed = " If it names the winner, use from_winners (--winner)."
        raise DataError(
            f"Column {values.name!r} holds "
            f"{listing(columns.text(uniques[i]) for i in np.flatnonzero(off_scale))} in "
            f"{columns.places(values, off_scale[codes])}, which is off the scale {scale!r}."
            f"{observed} Correct the value or the scale, or declare a code for an unanswered "
            "pair with skipped=[...] or not_shown=[...] (--skipped, --not-shown)."
        )
    return shares[codes], np.array([k not in unshown_keys for k in keys])[codes]
