"""Reading a table from a path, with every value left as the text that was written."""

import csv
import io
import os
from collections.abc import Hashable, Iterable
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import pandas as pd

from bayes_bt.data import columns, sheets
from bayes_bt.data.filters import select_rows
from bayes_bt.errors import DataError, listing

type Source = pd.DataFrame | str | os.PathLike[str]

MAX_BYTES = 2_000_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_LINES = 60


def read_table(
    source: Source,
    *,
    where: str | Iterable[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    expecting: Iterable[Hashable] = (),
) -> pd.DataFrame:
    """The table in a CSV, TSV, Excel, SPSS or Parquet file. A data frame is taken as it is.

    Text and spreadsheet cells stay text, and are indexed by line number. `attrs["notes"]` says
    what was passed over.

    Parameters
    ----------
    where
        Conditions that a row must meet, such as "season >= 2010" or "group == a".
    sheet
        The sheet of a workbook, if more than one could be meant.
    encoding
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    expecting
        Column names, by which the header row and the sheet are recognised.
    """
    if isinstance(source, pd.DataFrame):
        frame = source
    elif isinstance(source, str | os.PathLike):
        wanted = {columns.text(name).casefold() for name in expecting if name is not None}
        frame = _read_file(Path(source).expanduser(), sheet, encoding, wanted)
    else:
        raise DataError(f"Cannot read a {type(source).__name__}; give a data frame or a path.")
    if not len(frame):
        raise DataError("The table has no rows; give one with at least one comparison.")
    return select_rows(frame, [where] if isinstance(where, str) else list(where))


def _read_file(
    path: Path, sheet: str | None, encoding: str | None, wanted: set[str]
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if not path.exists() or path.is_dir():
        raise DataError(f"There is no file {path}; check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is over {MAX_BYTES:,} bytes. Read it with pandas and select rows.")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise DataError(f"{path} is not a workbook, so it has no sheet {sheet!r}; leave sheet out.")
    try:
        if suffix in _WORKBOOKS:
            return _read_workbook(path, sheet, wanted)
        if suffix in (".sav", ".zsav"):
            return _read_spss(path)
        if suffix in (".parquet", ".pq"):
            frame = pd.read_parquet(path)
            return frame.reset_index(drop=not any(frame.index.names))
        return _read_text(path, encoding, wanted)
    except DataError:
        raise
    except Exception as error:  # each parser has its own classes for a damaged file
        raise DataError(
            f"Cannot read {path}: {str(error).strip()}. Repair that place, or save the table "
            "again as CSV, Excel, SPSS or Parquet with the matching extension."
        ) from None


def _read_text(path: Path, encoding: str | None, wanted: set[str]) -> pd.DataFrame:
    from bs4 import UnicodeDammit
    from clevercsv import Detector

    content = path.read_bytes()
    if encoding is None:
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding
    else:
        text = content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    if "\0" in text:
        raise DataError(
            f"{path} is not a text table. Give it its real extension, such as .xlsx, or name its "
            "encoding, as in encoding='utf-16-le' (--encoding)."
        )
    lines = list(islice(io.StringIO(text[:1_000_000], newline=None), _SAMPLE_LINES))
    dialect = Detector().detect("".join(line[:500] for line in lines), delimiters=[*",;\t|"])
    delimiter = (dialect and dialect.delimiter) or ","
    width = max(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)), default=0)
    if not width:
        raise DataError(f"{path} is empty; give a table with a header and one row or more.")
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=delimiter,
        names=range(width),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    notes = [] if encoding and encoding.lower().startswith("utf") else [f"Read as {encoding}."]
    return sheets.table_in(grid, wanted, notes, decimal_commas=delimiter == ";")


def _read_workbook(path: Path, sheet: str | None, wanted: set[str]) -> pd.DataFrame:
    _require("python_calamine", "excel", path)
    book = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    grids = {name: grid.map(columns.text).astype(str) for name, grid in book.items() if grid.size}
    chosen = [name for name in grids if name == sheet]
    if sheet is None:
        chosen = [n for n, grid in grids.items() if sheets.has_header(grid, wanted)] or list(grids)
    if len(chosen) != 1:
        raise DataError(
            f"{path} has the sheets {listing(grids, 12) or 'none with any cells'}. Choose one with "
            "read_table(path, sheet=...) (--sheet)."
        )
    notes = [f"Read the sheet {chosen[0]!r}."] if len(grids) > 1 else []
    return sheets.table_in(grids[chosen[0]], wanted, notes, decimal_commas=False)


def _read_spss(path: Path) -> pd.DataFrame:
    """Labels replace the codes of a fully labelled column. An answer may match either."""
    _require("pyreadstat", "spss", path)
    import pyreadstat

    frame, metadata = pyreadstat.read_sav(str(path))
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    codes = {}
    for name, labels in metadata.variable_value_labels.items():
        if frame[name].dropna().isin(labels).all() and len(set(labels.values())) == len(labels):
            frame[name] = frame[name].map(labels)
            codes[name] = {label: code for code, label in labels.items()}
    frame.attrs["codes"] = codes
    return frame


def _require(module: str, extra: str, path: Path) -> None:
    if find_spec(module) is None:
        raise DataError(
            f"Reading {path.name} needs the '{extra}' extra. In the project's folder, run "
            f"pip install '.[{extra}]'; or save the table as CSV."
        )
