"""Reading one table from a file or from many. No cell is interpreted here."""

import glob
import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from bayes_bt.data import columns, formats
from bayes_bt.data.filters import select_rows
from bayes_bt.data.keys import join_key
from bayes_bt.data.records import plural
from bayes_bt.data.tables import Facts, Request, remark
from bayes_bt.errors import DataError, NoRowsError, listing, require_choice

type Place = str | os.PathLike[str]
type Source = pd.DataFrame | Place | Sequence[Place]


def read_table(
    source: Source,
    *,
    where: str | Iterable[str] = (),
    key: Source | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    expecting: Iterable[Hashable] = (),
) -> pd.DataFrame:
    """The table in a file, a data frame, or a folder, pattern or list of files.

    Text stays text, and other formats keep their types. Rows are indexed by line. `attrs["notes"]`
    says what was passed over. Several files gain a column "file", with each one's name.

    Parameters
    ----------
    where
        Conditions that a row must meet, such as "season >= 2010" or "left != right".
    key
        A table with a row for each stimulus. Its columns are added by those that both tables have.
    sheet
        The sheet of a workbook, or the data frame in an R file, if more than one could be meant.
    encoding
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    delimiter
        What separates the cells of a text file, if the columns' names do not settle it.
    decimal
        The decimal mark, if numbers such as 1,250 leave it open.
    expecting
        Column names, by which the delimiter, the header row and the sheet are recognised.

    Examples
    --------
    >>> bt.examples.emotions().to_csv("survey.csv", index=False)
    >>> set(bt.read_table("survey.csv", where=["sex == female"])["sex"])
    {'female'}
    """
    require_choice("decimal", decimal, (None, ".", ","))
    wanted = {columns.text(name).casefold() for name in expecting if name is not None}
    keys = None if key is None else read_table(key, encoding=encoding, expecting=wanted)
    if keys is not None:
        wanted |= {columns.text(name).casefold() for name in keys.columns}
    request = Request(wanted, sheet, encoding, delimiter)
    if isinstance(source, pd.DataFrame):
        frame = source.copy(deep=False)
    elif isinstance(source, list | tuple):
        frame = _read_many(source, request)
    elif not isinstance(source, str | os.PathLike):
        raise DataError(f"Cannot read a {type(source).__name__}; give a data frame or a path.")
    elif (path := Path(source).expanduser()).exists() and not path.is_dir():
        frame = formats.read_file(path, request)
    else:
        frame = _read_many([path], request)
    if not len(frame):
        raise NoRowsError("The table has no rows; give one with at least one comparison.")
    if decimal:
        frame.attrs["decimal"] = decimal
    if keys is not None:
        frame = join_key(frame, keys)
    return select_rows(frame, [where] if isinstance(where, str) else list(where))


def _read_many(places: Sequence[Place], request: Request) -> pd.DataFrame:
    paths, others = _list_files(places)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    names = [path.absolute().relative_to(root).as_posix() for path in paths]
    tables = {}
    for name, path in zip(names, paths, strict=True):
        try:
            tables[name] = formats.read_file(path, request)
        except DataError as error:
            raise DataError(error if name in str(error) else f"{name}: {error}") from None
    # One file's "Choice" is another's "choice".
    spelling: dict[str, Hashable] = {}
    for table in tables.values():
        known = [spelling.setdefault(columns.text(n).casefold(), n) for n in table.columns]
        if len(set(known)) == len(known):
            table.columns = pd.Index(known)
    # As objects where types differ, since a gap would turn long whole numbers into floats.
    alike = len({tuple(table.dtypes.items()) for table in tables.values()}) == 1
    parts = {name: table if alike else table.astype(object) for name, table in tables.items()}
    frame = pd.concat(parts, names=["file", "line"])
    frame.attrs = _joined_facts(tables, frame.columns)

    column = "source_file" if "file" in spelling else "file"
    stems = [name.removesuffix(formats.extension(Path(name))) for name in names]
    own = dict(zip(names, stems if len(set(stems)) == len(names) else names, strict=True))
    frame[column] = frame.index.get_level_values("file").map(own)
    remark(frame, "notes", f"Read {plural(len(paths), 'file')}; the column {column!r} names each.")
    if others:
        remark(frame, "notes", f"Not tables, so passed over: {listing(p.name for p in others)}.")
    if empty := [name for name, table in tables.items() if not len(table)]:
        remark(frame, "doubts", f"There are no rows in {listing(empty)}. Check those files.")
    return frame


def _list_files(places: Sequence[Place]) -> tuple[list[Path], list[Path]]:
    """The files to read, and those in a folder that are of no known format."""
    paths, others = [], []
    for place in places:
        if not isinstance(place, str | os.PathLike):
            raise DataError(f"Cannot read a list of {type(place).__name__}; give a list of paths.")
        path = Path(place).expanduser()
        if path.is_dir():
            # Hidden files and Excel's lock files are not the user's.
            inside = [p for p in sorted(path.iterdir()) if not p.name.startswith((".", "~$"))]
            found = [p for p in inside if p.is_file() and formats.is_known(p)]
            others += [p for p in inside if p not in found]
        else:
            found = (
                [path]
                if path.exists()
                else [*map(Path, sorted(glob.glob(str(path), recursive=True)))]
            )
        if not found:
            what = "file of a supported format in" if path.is_dir() else "file"
            raise DataError(f"There is no {what} {path}; check the path.")
        paths += found
    if not paths:
        raise DataError("The list of files is empty; name at least one.")
    if (twice := pd.Index([path.resolve() for path in paths]).duplicated()).any():
        raise DataError(f"{paths[twice.argmax()]} is listed twice; list each file once.")
    return paths, others


def _joined_facts(
    tables: dict[str, pd.DataFrame], every_column: pd.Index
) -> dict[Hashable, object]:
    """The `attrs` of several files' tables together."""
    facts = {name: table.attrs for name, table in tables.items()}
    joined: dict[Hashable, object] = {
        "notes": [*dict.fromkeys(note for own in facts.values() for note in own.get("notes", ()))],
        "doubts": [f"{name}: {d}" for name, own in facts.items() for d in own.get("doubts", ())],
        "semicolons": all(own.get("semicolons") for own in facts.values()),
        "absent": Facts(
            {c: [name for name, t in tables.items() if c not in t] for c in every_column}
        ),
    }
    for kind in ("labels", "user_missing", "questions"):
        merged: Facts = Facts()
        for name, own in facts.items():
            for column, by_code in own.get(kind, {}).items():
                if kind == "questions":
                    merged.setdefault(column, by_code)
                    continue
                known = merged.setdefault(column, {})
                if any(known.setdefault(code, label) != label for code, label in by_code.items()):
                    raise DataError(
                        f"{name} labels the codes of {column!r} otherwise than an earlier file. "
                        "Recode the files alike."
                    )
        joined[kind] = merged
    return joined
