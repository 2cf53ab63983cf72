"""Delimited text as a table of text cells, each row under its own line number."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_bt.data import columns, sheets
from bayes_bt.data.tables import Request, remark
from bayes_bt.errors import DataError

_DELIMITERS = (",", ";", "\t", "|", " ")
_SAMPLE = 2_000_000
_ROWS_AT_ONCE = 20_000


def read_delimited(text: str, request: Request, notes: list[str]) -> pd.DataFrame:
    """The rows under the header."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may hold a conversation
    delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(
        request.delimiter or "", request.delimiter
    )
    if delimiter is None:
        delimiter = max(_DELIMITERS, key=lambda mark: _suitability(text, mark, request.wanted))
    if len(delimiter) != 1:
        raise DataError(f"delimiter={delimiter!r} is not valid; give one character.")
    head = sheets.head(_rows(text[:_SAMPLE], delimiter))
    at = sheets.header_position(head, request.wanted)
    reader = _rows(text, delimiter)
    next(islice(reader, at, None))
    header_line = reader.line_num
    lines, rows = _remaining(reader)
    lengths, width = np.asarray(rows.value_lengths()), len(head[at])
    starts, cells = np.asarray(rows.offsets)[:-1], pc.utf8_trim_whitespace(rows.flatten())
    index = pd.Index(lines, name="line")

    def column(number: int) -> pd.Series:
        taken = cells.take(pa.array(starts + number, mask=lengths <= number))
        return taken.fill_null("").to_pandas().set_axis(index)

    if (
        _names_rows(text, header_line, delimiter, lengths, width)
        and column(0)[lengths > 0].is_unique
    ):
        head[at], width = ["", *head[at]], width + 1
    body = pd.DataFrame({number: column(number) for number in range(width)})
    doubts = _swallowed_rows(body, delimiter)
    filled = np.append(0, np.cumsum(np.asarray(pc.binary_length(cells)) > 0))
    if (long := filled[starts + lengths] > filled[starts + np.minimum(lengths, width)]).any():
        raise DataError(
            f"There are more cells than the header's {width} in {columns.places(body, long)}. Put "
            f"quotes around a cell that holds {delimiter!r}, as a decimal comma or a comment may; "
            "give every column a heading; or name the delimiter= (--delimiter)."
        )
    headed = max(number for number, name in enumerate(head[at]) if name.strip()) + 1
    if (short := (lengths < headed) & (filled[starts + lengths] > filled[starts])).any():
        doubts.append(
            f"There are fewer cells than headings in {columns.places(body, short)}, and the last "
            "ones were taken as blank. If a cell is missing further left, put it in."
        )
    table = sheets.under_header(head, at, body, notes, header_line)
    table.attrs["semicolons"] = delimiter == ";"
    for doubt in doubts:
        remark(table, "doubts", doubt)
    return table


def _rows(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _suitability(text: str, delimiter: str, wanted: set[str]) -> tuple[int, ...]:
    """The named columns decide. With none, the delimiter that gives the most rows of one width."""
    head = sheets.head(_rows(text[:_SAMPLE], delimiter))
    widths = Counter(len(row) for row in head.values() if len(row) > 1)
    width, rows = widths.most_common(1)[0] if widths else (0, 0)
    names = sheets.most_names(head, wanted)
    usual = delimiter != " " and 2 * rows > len(head)
    return names * (names > 1), usual, rows, names, width


def _remaining(reader: Any) -> tuple[np.ndarray, pa.LargeListArray]:
    """The line on which each further row starts, and its cells."""
    ends = [reader.line_num]

    def rows() -> Iterator[list[str]]:
        for row in reader:
            ends.append(reader.line_num)
            yield row

    kind, source = pa.large_list(pa.large_string()), rows()
    batches = [pa.array([], kind)]
    while batch := list(islice(source, _ROWS_AT_ONCE)):
        batches.append(pa.array(batch, kind))
    return np.array(ends[:-1], dtype=int) + 1, pa.concat_arrays(batches)


def _names_rows(text: str, line: int, delimiter: str, lengths: np.ndarray, width: int) -> bool:
    """Whether this is R's write.table, which heads no row names and quotes or spaces its header."""
    header = text[:_SAMPLE].splitlines()[line - 1].split(delimiter)
    by_r = delimiter == " " or all(len(name) > 1 and name[0] == name[-1] == '"' for name in header)
    return by_r and set(np.unique(lengths)) - {0} == {width + 1}


def _swallowed_rows(body: pd.DataFrame, delimiter: str) -> list[str]:
    """Refuse a quoted cell whose lines are whole rows. A cell of two such lines is a doubt."""
    doubts, marks = [], body.shape[1] - 1
    for number, cells in enumerate(body.to_dict("series").values()):
        for line, cell in cells[cells.str.contains("\n", regex=False)].items():
            *middle, last = (part.count(delimiter) for part in cell.split("\n")[1:] if part)
            if (
                delimiter == " "
                or min(middle, default=marks) < marks
                or last not in (number, marks)
            ):
                continue
            if not (middle or last):
                continue
            message = (
                f"A quote that opens in line {line} seems to swallow the rows up to line "
                f"{line + cell.count(chr(10))}. Close it or remove it."
            )
            if middle:
                raise DataError(message)
            doubts.append(message)
    return doubts[:3]
