"""Finding the table in a grid of text cells, as people lay one out."""

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.records import plural
from bayes_bt.errors import DataError

ROW_NAMES = "row_name"
_HEAD = 50
_SIGN = "[-+\N{MINUS SIGN}]?"
_COMMA_NUMBER = _SIGN + r"(\d*|[1-9]\d{0,2}([. ]\d{3})+)(,\d+([eE][-+]?\d+)?)?"
_COULD_BE_THOUSANDS = _SIGN + r"[1-9]\d{0,2},\d{3}"


def has_header(grid: pd.DataFrame, wanted: set[str]) -> bool:
    """Whether one of the first rows holds all these names."""
    return any(wanted <= names for names in _row_names(grid))


def table_in(
    grid: pd.DataFrame, wanted: set[str], notes: list[str], *, decimal_commas: bool
) -> pd.DataFrame:
    """The rows under the header, indexed by line. The header should hold the `wanted` names."""
    grid = grid.fillna("").apply(lambda cells: cells.str.strip())
    grid.index = pd.RangeIndex(1, len(grid) + 1, name="line")
    filled = (grid != "").to_numpy()
    lines = filled.any(1)
    if not lines.any():
        raise DataError("The file has no cells; give a table with a header and one row or more.")
    grid = grid[lines]
    at = _header_position(grid, filled[lines], wanted)
    if at:
        notes.append(f"The header is on line {grid.index[at]}; what is above it is passed over.")
    grid = grid.iloc[at:, filled[lines][at:].any(0)]
    header, body = [columns.text(name) for name in grid.iloc[0]], grid.iloc[1:]
    if extra := _survey_header_rows(header, body):
        notes.append(f"Passed over the survey export's {plural(extra, 'extra header row')}.")
        body = body.iloc[extra:]
    if empty := (~lines[grid.index[0] : grid.index[-1]]).sum():
        notes.append(f"Passed over {plural(empty, 'empty row')}.")

    if header[0] and not header[-1] and _is_row_numbers(body.iloc[:, 0]) and body.iloc[:, -1].all():
        header = ["", *header[:-1]]  # R's write.table gives the row names no heading at all
    named = body.set_axis([name or f"column_{at + 1}" for at, name in enumerate(header)], axis=1)
    if header[0] in ("", "Unnamed: 0"):
        # Last, so that it is never taken for the first of a wide table's pairs.
        named = named.iloc[:, 1:].assign(**{ROW_NAMES: body.iloc[:, 0]})
    table = _with_plain_numbers(named, notes, decimal_commas=decimal_commas)
    table.attrs["notes"] = notes
    return table


def _row_names(grid: pd.DataFrame) -> list[set[str]]:
    return [{columns.text(cell).casefold() for cell in row} for row in grid.head(_HEAD).to_numpy()]


def _header_position(grid: pd.DataFrame, filled: np.ndarray, wanted: set[str]) -> int:
    """The first row with the most of the wanted names, or else the first that is about full."""
    matches = [len(wanted & names) for names in _row_names(grid)]
    if max(matches) > 1:
        return int(np.argmax(matches))
    counts = filled[:_HEAD].sum(1)
    # The corner above a column of row names is often blank.
    corner = ~filled[:_HEAD, filled[:_HEAD].any(0).argmax()] & (counts > 1)
    return int(np.argmax((2 * counts > counts.max()) & (counts + corner >= min(counts.max(), 3))))


def _survey_header_rows(header: list[str], body: pd.DataFrame) -> int:
    """Qualtrics adds a row of question texts, and in CSV a row of import identifiers."""
    for at, row in enumerate(body.head(2).to_numpy()):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return at + 1
    first = dict(zip(header, body.iloc[0], strict=True)) if len(body) else {}
    return int(first.get("ResponseId") == "Response ID" or first.get("StartDate") == "Start Date")


def _is_row_numbers(cells: pd.Series) -> bool:
    return bool(cells.str.isdigit().all() and cells.is_unique)


def _with_plain_numbers(
    table: pd.DataFrame, notes: list[str], *, decimal_commas: bool
) -> pd.DataFrame:
    """Rewrite decimal commas as points, and a column of 1.0, 2.0 as 1, 2.

    Commas are decimal only on the file's own evidence. "1,250" alone stays text, and is refused
    wherever a number is needed.
    """
    candidates, has_commas = [], False
    for at in range(table.shape[1]):
        cells = table.iloc[:, at]
        values = pd.Series(cells.unique())
        values = values[~values.str.casefold().isin(columns.ABSENT)]
        if len(values) and values.str.fullmatch(r"-?\d+\.0").all():
            table.isetitem(at, cells.str.removesuffix(".0"))
        numbers = values[values.str.fullmatch(_COMMA_NUMBER)]
        if 2 * len(numbers) >= len(values) and numbers.str.contains("[,.]").any():
            candidates.append(at)
            with_comma = numbers[numbers.str.contains(",")]
            has_commas |= len(with_comma) > 0
            decimal_commas |= not with_comma.str.fullmatch(_COULD_BE_THOUSANDS).all()
    if decimal_commas and has_commas:
        notes.append("A comma in a number is read as the decimal mark.")
        for at in candidates:
            cells = table.iloc[:, at]
            plain = cells.str.replace("[. ]", "", regex=True).str.replace(",", ".")
            table.isetitem(at, plain.where(cells.str.fullmatch(_COMMA_NUMBER), cells))
    return table
