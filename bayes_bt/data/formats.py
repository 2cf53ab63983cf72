"""Each file format, by its library. Numbers and dates keep their types."""

import bz2
import gzip
import json
import lzma
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import Path as Archive

import pandas as pd

from bayes_bt.data import sheets
from bayes_bt.data.delimited import read_delimited
from bayes_bt.data.tables import Facts, Request, remark
from bayes_bt.errors import DataError, listing

MAX_BYTES = 2_000_000_000
_SUPPORTED = "delimited text, Excel, SPSS, Stata, R, Parquet or JSON"


def extension(path: Path) -> str:
    """The file's extension, with any that its compression adds."""
    return "".join(path.suffixes[-2 if path.suffix.lower() in _OPENERS else -1 :])


def is_known(path: Path) -> bool:
    """Whether the extension is that of a supported format."""
    return _suffix(path) in _READERS or path.suffix.lower() == ".zip"


def read_file(path: Path, request: Request) -> pd.DataFrame:
    """The table in one file."""
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is over {MAX_BYTES:,} bytes. Read it with pandas and select rows.")
    reader = _READERS.get(_suffix(path), _read_unknown)
    is_text = reader in (_read_text, _read_unknown)
    if request.sheet is not None and reader not in (_read_workbook, _read_r):
        raise DataError(f"{path} is not a workbook, so it has no sheets; leave sheet out.")
    if request.delimiter is not None and not is_text:
        raise DataError(f"{path} is not delimited text; leave delimiter out.")
    if path.suffix.lower() in _OPENERS and not (is_text or reader in (_read_json, _read_lines)):
        raise DataError(f"{path}: only text and JSON are read compressed. Unpack it first.")
    try:
        return reader(path, request)
    except DataError:
        raise
    except Exception as error:  # each parser has its own classes for a damaged file
        raise DataError(
            f"Cannot read {path}: {str(error).strip()}. Repair that place, or save the table "
            f"again in a supported format ({_SUPPORTED}) with the matching extension."
        ) from None


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def _open_only_member(path: Path) -> Any:
    members = [member for member in Archive(path).iterdir() if member.is_file()]
    if len(members) != 1:
        raise DataError(f"{path} holds {len(members)} files. Unpack it, and give the folder.")
    return members[0].open("rb")


def _decode(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    """The file's text, and a note if its encoding is unusual."""
    from bs4 import UnicodeDammit

    with _OPENERS.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise DataError(f"{path} unpacks to over {MAX_BYTES:,} bytes. Select fewer rows.")
    if encoding is None:
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    else:
        text = content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    if "\0" in text:
        raise DataError(
            f"{path} is not text, or is of a format that is not supported. Give it its real "
            "extension, such as .xlsx, or name its encoding, as in encoding='utf-16-le'."
        )
    return text, [] if encoding.lower().startswith("utf") else [f"Read as {encoding}."]


def _read_text(path: Path, request: Request) -> pd.DataFrame:
    text, notes = _decode(path, request.encoding)
    if not text or text.isspace():
        raise DataError(f"{path} is empty; give a table with a header and one row or more.")
    return read_delimited(text, request, notes)


def _read_unknown(path: Path, request: Request) -> pd.DataFrame:
    """Text under another extension is read if it has the named columns, or a plain delimiter."""
    refusal = DataError(
        f"{path} is of a format that is not supported. Save the table as {_SUPPORTED}; or, if it "
        "is delimited text, name its delimiter= (--delimiter)."
    )
    if request.delimiter is not None:
        return _read_text(path, request)
    try:
        table = _read_text(path, request)
    except DataError:
        raise refusal from None
    named = request.wanted & {name.casefold() for name in table.columns}
    if not named and (request.wanted or table.attrs["doubts"] or table.shape[1] < 2):
        raise refusal
    return table


def _read_workbook(path: Path, request: Request) -> pd.DataFrame:
    _require("python_calamine", "excel", path)
    from python_calamine import CalamineWorkbook, CellError

    with CalamineWorkbook.from_path(path) as book:
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                False, preserve_errors=True
            )
            for name in book.sheet_names
        }
    for row in (row for grid in grids.values() for row in grid if CellError in map(type, row)):
        row[:] = [cell.value if isinstance(cell, CellError) else cell for cell in row]
    heads = {name: sheets.head(grid) for name, grid in grids.items()}
    matches = {
        name: sheets.most_names(head, request.wanted) for name, head in heads.items() if head
    }
    name = _choose(path, matches, request.sheet, "sheets")
    at = sheets.header_position(heads[name], request.wanted)
    lines = pd.RangeIndex(at + 2, len(grids[name]) + 1, name="line")
    body = pd.DataFrame(grids[name][at + 1 :], lines, range(len(grids[name][at])), dtype=object)
    notes = [f"Read the sheet {name!r}."] if len(matches) > 1 else []
    return sheets.under_header(heads[name], at, body, notes)


def _read_labelled(path: Path, request: Request) -> pd.DataFrame:
    """SPSS and Stata. The cells hold the codes, and the labels go beside them."""
    is_stata = path.suffix.lower() == ".dta"
    _require("pyreadstat", "stata" if is_stata else "spss", path)
    import pyreadstat

    read: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    frame, about = read(str(path), user_missing=True, encoding=request.encoding)
    missing = {name: list(codes) for name, codes in about.missing_user_values.items()}
    for name, ranges in about.missing_ranges.items():
        codes = frame[name].dropna().unique().tolist()
        missing[name] = [c for c in codes if any(r["lo"] <= c <= r["hi"] for r in ranges)]
    frame.attrs = {
        "labels": Facts(about.variable_value_labels),
        "user_missing": Facts(
            {name: dict.fromkeys(codes, True) for name, codes in missing.items()}
        ),
        "questions": Facts({n: text for n, text in about.column_names_to_labels.items() if text}),
    }
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_r(path: Path, request: Request) -> pd.DataFrame:
    _require("rdata", "r", path)
    import rdata

    classes: dict[Any, Any] = {**rdata.conversion.DEFAULT_CLASS_MAP, **_R_CLASSES}
    classes |= dict.fromkeys(_R_FRAMES, classes["data.frame"])
    options: dict[str, Any] = {"constructor_dict": classes}
    options["default_encoding"] = request.encoding or "utf-8"
    if path.suffix.lower() == ".rds":
        found = {path.stem: rdata.read_rds(path, **options)}
    else:
        found = rdata.read_rda(path, **options)
    frames = {str(n): value for n, value in found.items() if isinstance(value, pd.DataFrame)}
    matches = {n: sheets.most_names({0: [*f.columns]}, request.wanted) for n, f in frames.items()}
    name = _choose(path, matches, request.sheet, "data frames")
    frame = frames[name].rename(columns=str)
    if not pd.api.types.is_numeric_dtype(frame.index):
        frame[sheets.ROW_NAMES] = frame.index.astype(str)
    if len(frames) > 1:
        remark(frame, "notes", f"Read the data frame {name!r}.")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _r_times(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone).array


def _read_parquet(path: Path, request: Request) -> pd.DataFrame:
    # Nullable types, or one gap would turn a column of long ids into floats.
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    return frame.reset_index(drop=not any(frame.index.names))


def _read_json(path: Path, request: Request) -> pd.DataFrame:
    content = json.loads(_decode(path, request.encoding)[0])
    if isinstance(content, dict):
        lists = [
            v for v in content.values() if isinstance(v, list) and v and isinstance(v[0], dict)
        ]
        content = lists[0] if len(lists) == 1 else content
    frame = pd.DataFrame(content, dtype=object)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_lines(path: Path, request: Request) -> pd.DataFrame:
    records = {}
    for number, line in enumerate(_decode(path, request.encoding)[0].split("\n"), 1):
        try:
            if line.strip():
                records[number] = json.loads(line)
        except json.JSONDecodeError as error:
            raise DataError(
                f"Line {number} of {path} is not JSON ({error.msg}); mend it."
            ) from None
    return pd.DataFrame([*records.values()], pd.Index([*records], name="line"), dtype=object)


def _choose(path: Path, matches: dict[str, int], sheet: str | None, what: str) -> str:
    """The named table, or the only one with the most of the expected columns."""
    best = [name for name, count in matches.items() if count == max(matches.values())]
    chosen = best if sheet is None else [name for name in matches if name == sheet]
    if len(chosen) != 1:
        raise DataError(
            f"{path} has the {what} {listing(matches, 12)}. Choose one with "
            "read_table(path, sheet=...) (--sheet)."
            if matches
            else f"{path} has no {what} with any cells; give a file that holds the table."
        )
    return chosen[0]


def _require(module: str, extra: str, path: Path) -> None:
    if find_spec(module) is None:
        raise DataError(
            f"Reading {path.name} needs the '{extra}' extra. In the project's folder, run "
            f"pip install '.[{extra}]'; or save the table as CSV."
        )


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_only_member,
}
_READERS: dict[str, Callable[[Path, Request], pd.DataFrame]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".dat", ".psv"], _read_text),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".sav", ".zsav", ".dta"], _read_labelled),
    **dict.fromkeys([".rda", ".rdata", ".rds"], _read_r),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson"], _read_lines),
    ".json": _read_json,
}
_R_FRAMES = ("tbl_df", "spec_tbl_df", "grouped_df", "data.table")
_R_CLASSES: dict[str, Callable[[Any, Mapping[str, Any]], Any]] = {
    **dict.fromkeys(["Date", "IDate"], lambda days, _: pd.to_datetime(days, unit="D").array),
    **dict.fromkeys(["AsIs", "haven_labelled", "difftime", "hms"], lambda values, _: values),
    "POSIXct": _r_times,
}
