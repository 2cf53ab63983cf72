"""Telling the rows that are trials from an experiment's instructions, breaks and questionnaires."""

import numpy as np
import pandas as pd

from bayes_bt.data import columns, labels
from bayes_bt.data.records import plural
from bayes_bt.data.tables import fact, remark
from bayes_bt.errors import DataError, listing

_NO_OBJECT = columns.ABSENT | {"null", "none", "undefined"}


def shows_objects(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Which rows name an object. "NA" is a name, unless both sides hold it."""
    absent = []
    for side in (first, second):
        codes, uniques = columns.distinct(labels.without_user_missing(side))
        absent.append(np.array([columns.key(cell) in _NO_OBJECT for cell in uniques])[codes])
    rows = np.flatnonzero(absent[0] & absent[1])
    shown = np.ones(len(first), dtype=bool)
    shown[rows] = columns.texts(first.iloc[rows]) != columns.texts(second.iloc[rows])
    return shown


def check_other_rows(others: pd.DataFrame, trial: np.ndarray, answers: list[pd.Series]) -> None:
    """Refuse a row that has an answer and no objects, unless the table is an experiment's log."""
    for column in answers:
        lacking = fact(column, "absent")
        if lacking and (files := others.index[trial].unique("file").intersection(lacking)).size:
            raise DataError(
                f"There is no column {column.name!r} in {listing(files)}. Add it, or leave those "
                "files out."
            )
    if trial.all() or others.index.nlevels > 1 or "trial_type" in others:
        return
    for column in answers:
        cells = labels.without_user_missing(column)[~trial]
        given = np.array([columns.key(cell) not in _NO_OBJECT for cell in cells], dtype=bool)
        if given.any():
            raise DataError(
                f"Column {column.name!r} has an answer but there are no objects in "
                f"{columns.places(cells, given)}. Fill them in, or leave such rows out with "
                "where=... (--where)."
            )


def note_other_rows(others: pd.DataFrame, trial: np.ndarray, what: str = "row") -> None:
    """Count what is passed over, and doubt a file with no trial in it."""
    if not trial.any():
        raise DataError("No row names two objects; check the columns of the objects.")
    if trial.all():
        return
    passed = plural((~trial).sum(), what)
    remark(others, "notes", f"With no objects, so passed over as not trials: {passed}.")
    if others.index.nlevels > 1:
        used = others.index[trial.reshape(len(others), -1).any(1)]
        if len(idle := others.index.unique(0).difference(used.unique(0))):
            remark(others, "doubts", f"There is no trial in {listing(idle)}. Check those files.")


def only_trials(
    picked: dict[str, pd.Series], others: pd.DataFrame, sides: tuple[str, str]
) -> tuple[dict[str, pd.Series], pd.DataFrame]:
    """The rows that name objects in these two of the picked columns."""
    trial = shows_objects(*(picked[side] for side in sides))
    answers = [cells for role, cells in picked.items() if role not in (*sides, "judge")]
    check_other_rows(others, trial, answers)
    note_other_rows(others, trial)
    if trial.all():
        return picked, others
    return {role: cells[trial] for role, cells in picked.items()}, others[trial]
