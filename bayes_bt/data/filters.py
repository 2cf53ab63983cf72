"""Row conditions such as "season >= 2010", which are parsed and never evaluated as code."""

import operator
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.records import plural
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
_CONDITION = re.compile(rf"(.+?)({'|'.join(_OPERATORS)})(.*)")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?")


def select_rows(frame: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """The rows that meet every condition, with a note of how many do not."""
    for condition in conditions:
        kept = _meets(frame, condition)
        note = f"Left out (not {condition}): {plural((~kept).sum(), 'row')}."
        frame = frame[kept]
        frame.attrs["notes"] = [*frame.attrs.get("notes", ()), note]
    return frame


def without_value(note: str, kept: Iterable[str]) -> str:
    """A note, less the value in its condition, unless that is on one of the kept columns."""
    found = re.fullmatch(rf"Left out \(not {_CONDITION.pattern}\)(: [^:]*)", note, re.DOTALL)
    if not found or columns.key(found[1]) in map(columns.key, kept):
        return note
    return f"Left out (by a condition on {found[1].strip()}){found[4]}"


def _meets(frame: pd.DataFrame, condition: str) -> np.ndarray:
    if not (parsed := _CONDITION.fullmatch(condition)):
        raise DataError(f"where={condition!r} is not a condition; write one as 'season >= 2010'.")
    values = frame[columns.find(frame, parsed[1].strip(), "where")]
    compare, wanted = _OPERATORS[parsed[2]], columns.text(parsed[3].strip().strip("'\""))
    codes, uniques = columns.distinct(values)
    target, keys = columns.key(wanted), [columns.key(value) for value in uniques]
    if compare not in (operator.eq, operator.ne):
        unordered = np.array([type(k) is not type(target) or not _has_order(k) for k in keys])
        if unordered.any() or not _has_order(target):
            raise DataError(
                f"where={condition!r} needs numbers or dates such as 2020-01-31 on both sides, in "
                f"{columns.places(values, unordered[codes] | ~unordered.any())}. Correct them."
            )
    kept = np.array([compare(key, target) for key in keys])[codes]
    if not kept.any():
        raise DataError(f"No row meets {condition!r}. The column holds {listing(uniques)}.")
    return kept


def _has_order(key: float | str) -> bool:
    return isinstance(key, float) or bool(_DATE.fullmatch(key))
