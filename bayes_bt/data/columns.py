"""Single cells as text or numbers, and columns as names or dates.

Each function looks at a column's distinct values only, so its cost does not grow with repeats.
"""

import difflib
import math
import re
import unicodedata
from collections.abc import Hashable, Iterable
from datetime import date, datetime
from decimal import Decimal
from numbers import Integral, Real

import numpy as np
import pandas as pd

from bayes_bt.errors import DataError, listing

# What R, pandas and spreadsheets write for an absent value. Never applied to names.
ABSENT = frozenset({"", "na", "n/a", "nan", "<na>"})
ERRORS = frozenset(
    {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
)
_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\N{SOFT HYPHEN}\0"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)
_ISO_DATE = re.compile(r"(\d{4}-\d\d(?:-\d\d(?:[ T][\d:.]+)?)?) ?(Z|UTC|[+-]\d\d:?\d\d)?")

type Key = float | str


class AbsentColumn(DataError):
    """A table has no column of this `name`, which this `argument` asked for."""

    name: str
    argument: str


def text(value: object) -> str:
    """A value as a name: one Unicode form, single spaces, and 1 for the number 1.0."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, str) and value.isascii() and "\0" not in value:
        return " ".join(value.split())
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return " ".join(unicodedata.normalize("NFC", str(value).translate(_INVISIBLE)).split())


def texts(values: pd.Series) -> np.ndarray:
    """`text` of each row."""
    codes, uniques = distinct(values)
    return np.array([text(value) for value in uniques], dtype=object)[codes]


def number(value: object) -> float | None:
    """A value as a number, or None if it is not one. A long whole number stays exact."""
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return (
            int(value)
            if isinstance(value, Integral)
            else None
            if math.isnan(value)
            else float(value)
        )
    if not (isinstance(value, str) and _NUMBER.fullmatch(value)):
        value = text(value).replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(value):
            return None
    return int(value) if 15 < len(value) < 100 and value.lstrip("+-").isdigit() else float(value)


def key(value: object) -> Key:
    """What an answer is matched by: its number, or else its text in lower case."""
    # A slider can give a million distinct values, so the plain ones come first.
    if type(value) is float:
        return "" if math.isnan(value) else value
    if type(value) is str and "." in value and _NUMBER.fullmatch(value):
        return float(value)
    parsed = number(value)
    return text(value).casefold() if parsed is None else parsed


def dates(values: pd.Series) -> pd.Series:
    """The local date and time of each cell that is a date or ISO text; NaT for any other."""
    if pd.api.types.is_datetime64_any_dtype(values):
        return values.dt.tz_localize(None)
    codes, uniques = distinct(values)
    local = [
        cell.replace(tzinfo=None)
        if isinstance(cell, datetime)
        else cell
        if isinstance(cell, date)
        else (found := _ISO_DATE.fullmatch(text(cell))) and found[1]
        for cell in uniques
    ]
    return pd.Series(pd.to_datetime(local, format="ISO8601", errors="coerce")[codes], values.index)


def code_keys(codes: Iterable[object]) -> set[Key]:
    """The keys of one declared code, or of several."""
    single = isinstance(codes, str) or not isinstance(codes, Iterable)
    return {key(code) for code in ([codes] if single else codes)}


def distinct(values: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Each row's position among the distinct values, and those values."""
    try:
        codes, uniques = pd.factorize(values, use_na_sentinel=False)
    except TypeError, NotImplementedError:  # cells that are lists or mappings
        flat = [str(cell) if pd.api.types.is_list_like(cell) else cell for cell in values]
        codes, uniques = pd.factorize(np.array(flat, dtype=object), use_na_sentinel=False)
    return codes, uniques.tolist()


def places(values: pd.Series | pd.DataFrame, where: np.ndarray | list[int]) -> str:
    """Name the chosen rows: by line for a file, by index label for a data frame."""
    labels = values.index[where].unique()
    if labels.names == ["file", "line"]:
        shown = ", ".join(f"line {line} of {file}" for file, line in labels[:4])
        return f"{shown} and {len(labels) - 4:,} more" if len(labels) > 4 else shown
    word = "line" if values.index.name == "line" else "row"
    return f"{word}{'s' if len(labels) > 1 else ''} {listing(labels)}"


def find(frame: pd.DataFrame, name: Hashable, argument: str) -> Hashable:
    """The column that `name` means, allowing for other spacing or letter case."""
    matches = [column for column in frame.columns if column == name] or [
        column for column in frame.columns if text(column).casefold() == text(name).casefold()
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise DataError(
            f"{argument}: the columns {listing(matches)} all match {name!r}; rename one."
        )
    close = difflib.get_close_matches(text(name), [text(column) for column in frame.columns], 1)
    error = AbsentColumn(
        f"{argument}: there is no column {name!r}. "
        + (f"Did you mean {close[0]!r}? " if close else "")
        + f"The columns are: {listing(frame.columns, 15) or 'none'}."
    )
    error.name, error.argument = text(name), argument
    raise error


def names(*columns: pd.Series, case_sensitive: bool) -> tuple[list[np.ndarray], pd.Index]:
    """Codes for columns that share one set of names, numbered in order of first appearance."""
    coded = [distinct(column) for column in columns]
    merged, labels = pd.factorize(
        np.array([text(value) for _, uniques in coded for value in uniques], dtype=object)
    )
    offsets = np.cumsum([0, *(len(uniques) for _, uniques in coded)])
    codes = np.column_stack([merged[c + at] for (c, _), at in zip(coded, offsets, strict=False)])
    failed = np.array([label.casefold() in ERRORS for label in labels], dtype=bool)
    for column, own in zip(columns, codes.T, strict=True):
        if failed[own].any():
            raise DataError(
                f"Column {column.name!r} holds the spreadsheet error {listing(labels[failed])} in "
                f"{places(column, failed[own])}. Mend the formula there."
            )
        if (blank := (labels == "")[own]).any():
            raise DataError(
                f"Column {column.name!r} has no name in {places(column, blank)}. Fill it in or "
                "remove the row. If pandas read a name such as 'NA' or 'None' as absent, pass "
                "the file's path in place of the data frame."
            )
    ordered, order = pd.factorize(codes.ravel())
    index = pd.Index(labels[order], dtype=object)
    if not case_sensitive:
        refuse_twins(index, listing(column.name for column in columns))
    return [np.ascontiguousarray(c) for c in ordered.reshape(codes.shape).T], index


def refuse_twins(
    labels: pd.Index, where: str, otherwise: str = "pass case_sensitive=True (--case-sensitive)"
) -> None:
    """Refuse names that differ only in case or a trailing .0, since they may be one name or two."""
    folded = labels.str.casefold().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    # The command line's CSV files put an apostrophe before a name that looks like a formula.
    if len(guarded := labels[labels.str.match(r"'[=+\-@]") & labels.str[1:].isin(labels)]):
        raise DataError(
            f"In {where}, {guarded[0]!r} is {guarded[0][1:]!r} with an apostrophe, which keeps a "
            "spreadsheet from running it as a formula. Remove the apostrophe."
        )
    if folded.has_duplicates:
        twins = labels[folded == folded[folded.duplicated()][0]]
        how = "letter case" if twins.str.casefold().has_duplicates else "a trailing .0"
        raise DataError(
            f"In {where}, the names {listing(twins)} differ only in {how}. Spell them alike "
            f"if they are one, or {otherwise} if they are distinct."
        )
