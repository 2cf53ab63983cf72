"""Delimited text as a table of text cells, each row under its own line number."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from bayes_bt.data import columns, sheets
from bayes_bt.data.tables import Request
from bayes_bt.errors import DataError

_DELIMITERS = (",", ";", "\t", "|", " ")
_SPELT_OUT = {"\\t": "\t", "tab": "\t", "space": " "}
_SAMPLE = 500_000
_ROWS_AT_ONCE = 2000


class _Split(NamedTuple):
    """The cells under the header, with each row's first line and its number of cells.

    `reach` counts a row's cells up to the last one that holds anything.
    """

    cells: list[Any]
    lines: np.ndarray
    lengths: np.ndarray
    reach: np.ndarray


def read_delimited(text: str, request: Request, notes: list[str]) -> pd.DataFrame:
    """The rows under the header."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may hold a conversation
    sample, delimiter = text[:_SAMPLE], _SPELT_OUT.get(request.delimiter or "", request.delimiter)
    if delimiter is None:
        delimiter = max(_DELIMITERS, key=lambda mark: _suitability(sample, mark, request.wanted))
    if len(delimiter) != 1:
        raise DataError(f"delimiter={delimiter!r} is not valid; give one character.")
    head = sheets.head(_rows(sample, delimiter))
    at = sheets.header_position(head, request.wanted)
    next(islice(reader := _rows(sample, delimiter), at, None))
    line, width = reader.line_num, len(head[at])
    split = _split_even(text, line, delimiter, width) or _split_any(text, line, delimiter, width)
    index = pd.Index(split.lines, name="line")
    body = pd.DataFrame({n: cells.to_pandas().array for n, cells in enumerate(split.cells)}, index)
    filled = split.reach > 0

    names_rows = set(np.unique(split.lengths[filled])) == {width + 1} and body[0][filled].is_unique
    if names_rows and _written_by_r(sample.splitlines()[line - 1], delimiter):
        head[at], width = ["", *head[at]], width + 1
    body = body.iloc[:, :width]
    doubts = _swallowed_rows(body, delimiter) if '"' in text else []
    if (long := split.reach > width).any():
        raise DataError(
            f"There are more cells than the header's {width} in {columns.places(body, long)}. Put "
            f"quotes around a cell that holds {delimiter!r}, as a decimal comma or a comment may; "
            "give every column a heading; or name the delimiter= (--delimiter)."
        )
    headed = max(number for number, name in enumerate(head[at]) if name.strip()) + 1
    if (short := filled & (split.lengths < headed)).any():
        doubts.append(
            f"There are fewer cells than headings in {columns.places(body, short)}, and the last "
            "ones were taken as blank. If a cell is missing further left, put it in."
        )
    table = sheets.under_header(head, at, body, notes, line)
    table.attrs |= {"semicolons": delimiter == ";", "doubts": doubts}
    return table


def _rows(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _suitability(sample: str, delimiter: str, wanted: set[str]) -> tuple[int, ...]:
    """The named columns decide. With none, the delimiter that gives the most rows of one width."""
    head = sheets.head(_rows(sample, delimiter))
    widths = Counter(len(row) for row in head.values() if len(row) > 1)
    width, rows = widths.most_common(1)[0] if widths else (0, 0)
    names = sheets.most_names(head, wanted)
    usual = delimiter != " " and 2 * rows > len(head)
    return names * (names > 1), usual, rows, names, width


def _split_even(text: str, header_line: int, delimiter: str, width: int) -> _Split | None:
    """By Arrow, which is several times faster but takes no ragged rows and no padded quotes."""
    if delimiter == " " or f'{delimiter} "' in text:
        return None
    names = [str(number) for number in range(width)]
    try:
        table = arrow_csv.read_csv(
            io.BytesIO(text.encode()),
            arrow_csv.ReadOptions(column_names=names, skip_rows=header_line),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid, UnicodeError:
        return None
    heights = np.ones(len(table), dtype=int)
    for cells in table.columns if '"' in text else ():
        heights += np.asarray(pc.count_substring(cells, "\n"))
    lines, lengths = header_line + 1 + heights.cumsum() - heights, np.full(len(table), width)
    return _Split([*map(pc.utf8_trim_whitespace, table.columns)], lines, lengths, lengths)


def _split_any(text: str, header_line: int, delimiter: str, width: int) -> _Split:
    """Rows of any length, of which one more column than the header has is kept."""
    reader, ends = _rows(text, delimiter), [header_line]

    def rows() -> Iterator[list[str]]:
        for row in reader:
            if reader.line_num > header_line:
                ends.append(reader.line_num)
                yield row

    kind, source = pa.large_list(pa.large_string()), rows()
    batches = [pa.array([], kind)]
    while batch := list(islice(source, _ROWS_AT_ONCE)):
        batches.append(pa.array(batch, kind))
    lists = pa.concat_arrays(batches)
    starts, lengths = np.asarray(lists.offsets)[:-1], np.asarray(lists.value_lengths())
    flat = pc.utf8_trim_whitespace(lists.flatten())
    filled = np.append(-1, np.flatnonzero(np.asarray(pc.binary_length(flat))))
    reach = (filled[np.searchsorted(filled, starts + lengths) - 1] + 1 - starts).clip(0)
    cells = [
        flat.take(pa.array(starts + number, mask=lengths <= number)).fill_null("")
        for number in range(width + 1)
    ]
    return _Split(cells, np.array(ends[:-1], dtype=int) + 1, lengths, reach)


def _written_by_r(header: str, delimiter: str) -> bool:
    """write.table, which gives row names no heading, separates by spaces or quotes each heading."""
    names = header.split(delimiter)
    return delimiter == " " or all(len(name) > 1 and name[0] == name[-1] == '"' for name in names)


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
