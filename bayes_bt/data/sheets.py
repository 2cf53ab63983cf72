"""Finding the table in a grid of cells, as people lay one out."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.records import plural
from bayes_bt.data.tables import Facts
from bayes_bt.errors import DataError

ROW_NAMES = "row_name"
_HEAD = 50

type Head = dict[int, list[Any]]


def head(rows: Iterable[list[Any]]) -> Head:
    """The first rows that hold anything, by their position."""
    filled = ((at, row) for at, row in enumerate(rows) if any(map(columns.text, row)))
    return dict(islice(filled, _HEAD))


def most_names(rows: Head, wanted: set[str]) -> int:
    """How many of the wanted names the best row holds."""
    return max((_names_in(row, wanted) for row in rows.values()), default=0)


def header_position(rows: Head, wanted: set[str]) -> int:
    """The first row with the most of the wanted names, or else the first that is about full."""
    if not rows:
        raise DataError("The file has no cells; give a table with a header and one row or more.")
    if most_names(rows, wanted) > 1:
        return max(rows, key=lambda at: _names_in(rows[at], wanted))
    counts = {at: sum(map(bool, map(columns.text, row))) for at, row in rows.items()}
    fullest = max(counts.values())
    # One fewer will do, since the corner above a column of row names is often blank.
    return next(at for at, n in counts.items() if 2 * n > fullest and n >= min(fullest - 1, 3))


def under_header(
    rows: Head, at: int, body: pd.DataFrame, notes: list[str], line: int | None = None
) -> pd.DataFrame:
    """The body under the headings in `rows[at]`, less its empty rows and unheaded empty columns."""
    if at > min(rows):
        notes.append(f"The header is on line {line or at + 1}; what is above it is passed over.")
    header = [columns.text(name) for name in rows[at]]
    filled = (body != "").to_numpy(bool).reshape(body.shape)
    used = filled.any(1)
    if empty := (~np.trim_zeros(used, "b")).sum():
        notes.append(f"Passed over {plural(empty, 'empty row')}.")
    kept = [number for number, name in enumerate(header) if name or filled[:, number].any()]
    names = [header[number] or f"column_{number + 1}" for number in kept]
    table = (body if used.all() else body[used]).iloc[:, kept].set_axis(names, axis=1)
    questions = {}
    if extra := _survey_header_rows(table):
        notes.append(f"Passed over the survey export's {plural(extra, 'extra header row')}.")
        questions = dict(zip(names, map(columns.text, table.iloc[0]), strict=True))
        table = table.iloc[extra:]
    if header[kept[0]] in ("", "Unnamed: 0"):
        # Last, so that it is never taken for the first of a wide table's pairs.
        table = table.iloc[:, 1:].assign(**{ROW_NAMES: table.iloc[:, 0]})
    table.attrs = {"notes": notes, "doubts": [], "questions": Facts(questions)}
    return table


def _names_in(row: list[Any], wanted: set[str]) -> int:
    return len(wanted & {columns.text(cell).casefold() for cell in row})


def _survey_header_rows(table: pd.DataFrame) -> int:
    """Qualtrics adds a row of question texts, and in CSV a row of import identifiers."""
    for at, row in enumerate(table.head(2).to_numpy()):
        if any(str(cell).startswith('{"ImportId"') for cell in row):
            return at + 1
    first = dict(zip(table.columns, table.iloc[0], strict=True)) if len(table) else {}
    return int(first.get("ResponseId") == "Response ID" or first.get("StartDate") == "Start Date")
