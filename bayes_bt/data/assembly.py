"""Checking a table's names and answers, and coding them as the fields of `Records`."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns, numerals
from bayes_bt.data.covariates import covariate_table
from bayes_bt.data.files import Source, read_table
from bayes_bt.data.labels import as_names
from bayes_bt.data.records import plural, refuse_too_many
from bayes_bt.data.scales import Scale
from bayes_bt.data.sheets import ROW_NAMES
from bayes_bt.errors import DataError, listing

MAX_OBJECTS = 100_000

type Objects = Source | Sequence[object] | Mapping[object, object]


def read_objects(objects: Objects) -> pd.DataFrame:
    """A list of names or a table of object covariates, as a table indexed by name."""
    if isinstance(objects, list | tuple | pd.Index | pd.Series | np.ndarray | range):
        table = pd.DataFrame({"object": list(objects)})
    elif isinstance(objects, Mapping):
        table = pd.DataFrame({"object": list(objects.values())})
    elif isinstance(objects, set | frozenset):
        table = pd.DataFrame({"object": sorted(objects, key=str)})
    elif isinstance(objects, str) and "," in objects and not Path(objects).exists():
        raise DataError(f"objects={objects!r} is not a file; give the names as a list.")
    else:
        table = read_table(objects)
    if ROW_NAMES in table.columns and None in map(columns.number, table[ROW_NAMES]):
        table = table.rename(columns={ROW_NAMES: "object"})
    if "object" in table.columns:
        names, table = table["object"], table.drop(columns="object")
    elif table.index.name == "line" or (
        table.index.name is None and pd.api.types.is_integer_dtype(table.index)
    ):
        names, table = table.iloc[:, 0], table.iloc[:, 1:]
    else:
        names = table.index.to_series(name="object")
    (codes,), labels = columns.names(*as_names(names), case_sensitive=True)
    if len(labels) < len(codes):
        repeated = labels[np.bincount(codes) > 1]
        raise DataError(f"objects lists {listing(repeated)} more than once; keep one of each.")
    return covariate_table(table).set_axis(labels.rename("object"))


def assemble(
    *,
    first: pd.Series,
    second: pd.Series,
    share: np.ndarray,
    scale: Scale,
    others: pd.DataFrame,
    judge: pd.Series | None = None,
    count: np.ndarray | None = None,
    shown: np.ndarray | None = None,
    objects: Objects | None = None,
    ordered: bool = True,
    case_sensitive: bool = False,
    notes: Sequence[str] = (),
    doubts: Sequence[str] = (),
) -> dict[str, Any]:
    """The fields of `Records`, from aligned columns with one row for each comparison."""
    refuse_too_many(len(share))
    notes = [*others.attrs.get("notes", ()), *notes]
    count = np.ones(len(share)) if count is None else count
    kept = count > 0
    if not kept.all():
        notes.append(f"A count of zero, so no comparison: {plural((~kept).sum(), 'row')}.")
    if shown is not None and not shown.all():
        notes.append(f"Marked as not shown, so no comparison: {plural((~shown).sum(), 'pair')}.")
        kept &= shown
    if not kept.any():
        raise DataError("No pair was shown and counted; check the not-shown codes and the counts.")
    if not kept.all():
        if judge is not None and (idle := judge.nunique() - judge[kept].nunique()):
            notes.append(f"Left with no comparison: {plural(idle, 'judge')}.")
        first, second, others = first[kept], second[kept], others[kept]
        share, count, judge = share[kept], count[kept], None if judge is None else judge[kept]

    if isinstance(objects, Mapping):
        first, second = (_renamed(side, objects) for side in (first, second))
    sides, names = columns.names(first, second, case_sensitive=case_sensitive)
    if len(names) > MAX_OBJECTS:
        raise DataError(
            f"The data name {len(names):,} objects, and the limit is {MAX_OBJECTS:,}. "
            "Check that the two columns hold object names."
        )
    if (same := sides[0] == sides[1]).any():
        raise DataError(
            f"{listing(names[np.unique(sides[0][same])])} is compared with itself in "
            f"{columns.places(first, same)}. Correct the name or remove the row."
        )
    table = pd.DataFrame(index=names.rename("object"))
    if objects is not None:
        table = _match_objects(read_objects(objects), names, notes)
        sides = [table.index.get_indexer(names)[side] for side in sides]

    if not ordered:
        # Otherwise the winner would always come first, and seem to gain by it.
        share, sides = np.where(sides[0] > sides[1], 1 - share, share), [*np.sort(sides, axis=0)]

    judge_codes, judges = np.zeros(len(share), dtype=int), pd.Index([], dtype=object)
    if judge is not None:
        (judge_codes,), judges = columns.names(*as_names(judge), case_sensitive=case_sensitive)
    return {
        "objects": table.index,
        "judges": judges.rename("judge"),
        "first": sides[0],
        "second": sides[1],
        "judge": judge_codes,
        "share": share,
        "count": count,
        "scale": scale,
        "covariates": covariate_table(others),
        "object_covariates": table,
        "ordered": ordered,
        "notes": tuple(notes),
        "reader_doubts": (*others.attrs.get("doubts", ()), *doubts),
        "roles": {
            role: columns.text(column.name)
            for role, column in (("first", first), ("second", second), ("judge", judge))
            if column is not None and column.name is not None
        },
    }


def pick(frame: pd.DataFrame, **wanted: Hashable) -> tuple[dict[str, pd.Series], pd.DataFrame]:
    """The column for each argument that is not None, and the frame of all the other columns."""
    found = {
        argument: columns.find(frame, name, argument)
        for argument, name in wanted.items()
        if name is not None
    }
    for name in found.values():
        if len(uses := [argument for argument in found if found[argument] == name]) > 1:
            raise DataError(
                f"{' and '.join(uses)} name the same column, {name!r}; give each its own."
            )
    picked = {argument: frame[name] for argument, name in found.items()}
    return picked, frame.drop(columns=list(found.values()))


def counts(picked: Mapping[str, pd.Series]) -> np.ndarray | None:
    """The count column as numbers, if there is one."""
    if "count" not in picked:
        return None
    return numerals.amounts(picked["count"], whole=True, blank_allowed=False)


def _match_objects(table: pd.DataFrame, names: pd.Index, notes: list[str]) -> pd.DataFrame:
    if len(absent := names.difference(table.index, sort=False)):
        raise DataError(
            f"objects has no entry for {listing(absent)}; it lists {listing(table.index)}. Add "
            "them. A table gives its names in a column 'object', its index or its first column."
        )
    compared = table.index.isin(names)
    if not compared.all():
        notes.append(f"Listed in objects but never compared: {listing(table.index[~compared])}.")
    return table[compared]


def _renamed(side: pd.Series, names: Mapping[object, object]) -> pd.Series:
    known = {columns.text(code): name for code, name in names.items()}
    written = pd.Series(columns.texts(side), side.index, name=side.name)
    return written.map(known).fillna(written)
