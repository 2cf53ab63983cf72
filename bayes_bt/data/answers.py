"""A column of answers as shares, on the user's scale."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_bt.data import columns, numerals
from bayes_bt.data.columns import Key
from bayes_bt.data.scales import Categories, Metric, Scale, Winners
from bayes_bt.data.tables import fact
from bayes_bt.errors import DataError, SpecError, listing


class Codes(NamedTuple):
    """The keys of the codes that the user declared for a skip, and for a pair not shown."""

    skipped: set[Key]
    not_shown: set[Key]

    @classmethod
    def of(cls, skipped: Iterable[object] = (), not_shown: Iterable[object] = ()) -> Codes:
        codes = cls(columns.code_keys(skipped), columns.code_keys(not_shown))
        if both := codes.skipped & codes.not_shown:
            raise SpecError(f"{listing(both)} is declared as skipped and as not shown; keep one.")
        return codes


class Answers(NamedTuple):
    """By row: the share or NaN, whether the pair was shown, and whether it is a mere blank."""

    share: np.ndarray
    shown: np.ndarray
    blank: np.ndarray


def read_answers(values: pd.Series, scale: Scale, codes: Codes) -> Answers:
    """A labelled column is read wholly by its codes or, if those do not fit, by its labels."""
    if not isinstance(scale, Metric | Categories):
        raise SpecError(f"scale={scale!r} is not a scale; use Metric(...) or Categories([...]).")
    rows, uniques, keys = numerals.keys_of(values)
    readings = [keys]
    if named := fact(values, "labels"):
        readings.append(
            [columns.key(named.get(v, "" if pd.isna(v) else f"code {v}")) for v in uniques]
        )
    attempts = [_sort_out(values, uniques, k, scale.shares_of(k), codes) for k in readings]
    answers, stray = min(attempts, key=lambda attempt: attempt[1].sum())
    if stray.any():
        numbers = [k for k in keys if not isinstance(k, str) and k not in {*codes[0], *codes[1]}]
        cells = [columns.text(uniques[at]) for at in np.flatnonzero(stray)]
        observed = f" Its numbers run from {min(numbers):g} to {max(numbers):g}." if numbers else ""
        if any(re.search(r"\d[.,]\d{3}|\d,\d", cell) for cell in cells) and isinstance(
            scale, Metric
        ):
            observed += f" {numerals.ADVICE}"
        if isinstance(scale, Categories) and not numbers and stray.all():
            observed = (
                " If these are your codes, list them in the scale, from the one that favours the "
                "first object. If they name the winner, use scale=Winners()."
            )
        raise DataError(
            f"Column {values.name!r} holds {listing(cells)} in "
            f"{columns.places(values, stray[rows])}, which is off the scale {scale!r}.{observed} "
            "Correct the value or the scale, or declare a code for an unanswered pair with "
            "skipped=[...] or not_shown=[...] (--skipped, --not-shown)."
        )
    return Answers(*(array[rows] for array in answers))


def read_winners(
    values: pd.Series, first: pd.Series, second: pd.Series, scale: Winners, codes: Codes
) -> Answers:
    """Cells that name one of their row's two objects, or a tie."""
    side = winning_side(values, first, second)
    rows, uniques = columns.distinct(values)
    named, ties = fact(values, "labels"), columns.code_keys(scale.tie)
    keys = [columns.key(named.get(value, value)) for value in uniques]
    shares = np.array([0.5 if key in ties else np.nan for key in keys])
    answers, stray = _sort_out(values, uniques, keys, shares, codes)
    if (stray := stray[rows] & (side == 0)).any():
        raise DataError(
            f"Column {values.name!r} holds {listing(pd.unique(columns.texts(values[stray])))} in "
            f"{columns.places(values, stray)}, which is neither of the row's objects nor a tie. "
            "Correct it, declare it with tie=[...], or read the column as a response with levels."
        )
    share, shown, blank = (array[rows] for array in answers)
    return Answers(
        np.where(side == 0, share, (1 + side) / 2), shown | (side != 0), blank & (side == 0)
    )


def winning_side(values: pd.Series, first: pd.Series, second: pd.Series) -> np.ndarray:
    """1 or -1 for the side that a cell names, by its label or its code, and 0 for neither."""
    sides = [pd.Series(columns.texts(side)) for side in (first, second)]
    named, best = fact(values, "labels"), np.zeros(len(values), dtype=int)
    for reading in [values.map(named), values] if named else [values]:
        won = pd.Series(columns.texts(reading))
        matches = [won == side for side in sides]
        if not (matches[0] | matches[1]).all():
            matches += [won.str.casefold() == side.str.casefold() for side in sides]
        found = np.select(matches, [1, -1, 1, -1][: len(matches)], 0)
        best = max(best, found, key=np.count_nonzero)
    return best


def _sort_out(
    values: pd.Series, uniques: list[object], keys: list[Key], shares: np.ndarray, codes: Codes
) -> tuple[Answers, np.ndarray]:
    """For each distinct value, its answer and whether it is none of the things that it may be."""
    named, missing = fact(values, "labels"), fact(values, "user_missing")

    def among(declared: set[Key] | frozenset[str]) -> np.ndarray:
        if not declared:
            return np.zeros(len(keys), dtype=bool)
        found = np.array([key in declared for key in keys], dtype=bool)
        for at, value in enumerate(uniques if named else ()):
            label = columns.key(named.get(value, value))
            # A label that is itself a number could be mistaken for another answer's code.
            if isinstance(label, str) or value in missing or value not in named:
                found[at] |= label in declared or columns.key(value) in declared
        return found

    skipped, unshown = among(codes.skipped), among(codes.not_shown)
    absent = among(columns.ABSENT) & np.isnan(shares)
    if "" in codes.not_shown:
        unshown |= absent & ~skipped
    declared = skipped | unshown
    if missing:
        declared |= [value in missing for value in uniques]
    blank = absent & ~declared & ("" not in codes.skipped)
    stray = np.isnan(shares) & ~declared & ~absent
    return Answers(np.where(declared, np.nan, shares), ~unshown, blank), stray
