"""Row conditions such as "season >= 2010", which are parsed and never evaluated as code."""

import operator
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_bt.data import columns, labels, numerals
from bayes_bt.data.records import plural
from bayes_bt.data.tables import fact, remark
from bayes_bt.errors import DataError, listing

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_CONDITION = re.compile(rf"(`[^`]+`\s*|.+?)({'|'.join(_OPERATORS)})(.*)")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d)?)?)?")
_COMPOUND = re.compile(r"[=<>&|]|(^|\s)(and|or|not|in)\s|^[\[(]|\s[-+*/]\s", re.IGNORECASE)


def select_rows(frame: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """The rows that meet every condition, with a note of how many do not."""
    for condition in conditions:
        kept, blank = _meets(frame, condition)
        note = f"Left out (not {condition}): {plural((~kept).sum(), 'row')}"
        frame = frame[kept]
        remark(frame, "notes", f"{note}, {blank:,} of them blank." if blank else f"{note}.")
    return frame


def without_value(note: str, kept: Iterable[str]) -> str:
    """A note, less the value in its condition, unless that is on one of the kept columns."""
    found = re.fullmatch(rf"Left out \(not {_CONDITION.pattern}\)(: [^:]*)", note, re.DOTALL)
    if not found or columns.key(found[1]) in map(columns.key, kept):
        return note
    return f"Left out (by a condition on {found[1].strip()}){found[4]}"


def _meets(frame: pd.DataFrame, condition: str) -> tuple[np.ndarray, int]:
    """Which rows meet the condition, and how many fail it for being blank."""
    where = f"where={condition!r}"
    if not (parsed := _CONDITION.fullmatch(condition.strip())):
        raise DataError(f"{where} is not a condition; write one as 'season >= 2010'.")
    values = frame[columns.find(frame, parsed[1].strip().strip("`"), where)]
    compare, written = _OPERATORS[parsed[2]], parsed[3].strip()
    ordering = compare not in (operator.eq, operator.ne)
    quoted = re.fullmatch(r"""'[^']*'|"[^"]*\"""", written)
    literal = columns.text(written[1:-1] if quoted else written)
    known = [*columns.distinct(values)[1], *fact(values, "labels").values()]
    is_value = quoted or any(columns.text(cell).casefold() == literal.casefold() for cell in known)
    names = {columns.text(name).casefold() for name in frame.columns}
    if not is_value and (written.startswith("`") or literal.casefold() in names):
        other = frame[columns.find(frame, literal.strip("`"), where)]
        order = _against_column(values, other, ordering, where)
    elif not is_value and _COMPOUND.search(written):
        raise DataError(
            f"{where} is not one condition. Give several as a list (or repeat --where), and a row "
            "must meet them all. Put quotes around a value that holds such words or signs."
        )
    else:
        order = _against_value(values, literal, ordering, where)
    kept = compare(order, 0) & ~np.isnan(order)
    if not kept.any():
        raise DataError(f"No row meets {condition!r}. The column holds {listing(known)}.")
    return kept, int(np.isnan(order).sum())


def _against_value(values: pd.Series, literal: str, ordering: bool, where: str) -> np.ndarray:
    """-1, 0 or 1 as each cell is below, at or above the value; NaN if it cannot be, being blank."""
    target = columns.key(literal)
    if isinstance(target, str):
        by_label = {columns.key(label): code for code, label in fact(values, "labels").items()}
        target = columns.key(by_label.get(target, literal))
    if ordering:
        values = labels.without_user_missing(values)
    if _DATE.fullmatch(literal):
        days = _dates(values, where)
        try:
            span = pd.Period(literal)  # so that a day holds all its hours
        except ValueError:
            raise DataError(f"{where}: {literal} is not a date; correct it.") from None
        return (
            (1.0 * (days > span.end_time) - (days < span.start_time)).mask(days.isna()).to_numpy()
        )
    codes, uniques, keys = numerals.keys_of(values)
    if ordering:
        _refuse_unordered(values, codes, keys, where, isinstance(target, str))
    elif pd.api.types.is_datetime64_any_dtype(values) and literal:
        raise DataError(f"{where}: the column holds dates; write the value as in 2020-01-31.")
    elif re.fullmatch(r"0\d+", literal) and literal in uniques:  # an id, to which 7 is not equal
        keys, target = [columns.text(value) for value in uniques], literal
    if isinstance(target, str):
        return np.array([key != target for key in keys], dtype=float)[codes]
    order = [
        (np.nan if key in columns.ABSENT else 1)
        if isinstance(key, str)
        else (key > target) - (key < target)
        for key in keys
    ]
    return np.array(order, dtype=float)[codes]


def _against_column(values: pd.Series, other: pd.Series, ordering: bool, where: str) -> np.ndarray:
    sides = [labels.without_user_missing(side) for side in (values, other)]
    read = [numerals.keys_of(side) for side in sides]
    every = [key for _, _, keys in read for key in keys if key not in columns.ABSENT]
    labelled = not ordering and any(fact(side, "labels") for side in sides)
    if not labelled and not any(isinstance(key, str) for key in every):
        rank = {key: at for at, key in enumerate(sorted(set(every)))}
        own, theirs = (np.array([rank.get(k, np.nan) for k in keys])[c] for c, _, keys in read)
        return np.asarray(np.sign(own - theirs))
    if ordering or any(map(pd.api.types.is_datetime64_any_dtype, sides)):
        gap = _dates(values, where).array - _dates(other, where).array
        return np.asarray(np.sign(gap.total_seconds()))
    return np.asarray(
        np.not_equal(*map(columns.texts, labels.as_names(values, other))), dtype=float
    )


def _dates(values: pd.Series, where: str) -> pd.Series:
    days = columns.dates(values)
    unread = days.isna().to_numpy()
    codes, _, keys = numerals.keys_of(values[unread])
    _refuse_unordered(values[unread], codes, [str(key) for key in keys], where, False)
    return days


def _refuse_unordered(
    values: pd.Series, codes: np.ndarray, keys: list[columns.Key], where: str, wholly: bool
) -> None:
    words = np.array([isinstance(k, str) and k not in columns.ABSENT for k in keys], dtype=bool)
    if wholly or words.any():
        place = "" if wholly else f", unlike {columns.places(values, words[codes])}"
        raise DataError(
            f"{where} needs numbers on both sides, or dates written as 2020-01-31{place}. "
            "Correct them."
        )
