"""One row for each judge, and one column for each pair."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.assembly import Objects, assemble, pick, read_objects
from bayes_bt.data.records import refuse_too_many, standard_pairs
from bayes_bt.data.scales import Scale, read_answers
from bayes_bt.errors import DataError

type Pairs = Mapping[Hashable, tuple[object, object]]

_VERSUS = r":|[ _.]vs\.?[ _.]"
_NUMBERED = re.compile(r"\D*?(?:(\d)(\d)|(\d+)\D+(\d+))")


def wide_fields(
    frame: pd.DataFrame,
    *,
    objects: Objects | None,
    scale: Scale,
    pairs: Pairs | None,
    judge: Hashable,
    skipped: Iterable[object],
    not_shown: Iterable[object],
    case_sensitive: bool,
) -> dict[str, Any]:
    """See `Comparisons.from_wide`."""
    picked, frame = pick(frame, judge=judge)
    table, notes = None if objects is None else read_objects(objects), []
    if pairs is None:
        pairs, how = _find_pairs(frame, None if table is None else table.index)
        named = [f"{column!r} is {a} against {b}" for column, (a, b) in pairs.items()]
        shortened = named if len(named) < 5 else [*named[:3], "...", named[-1]]
        notes.append(f"Pairs {how}: {'; '.join(shortened)}.")
    if not pairs or any(isinstance(pair, str) or len(pair) != 2 for pair in pairs.values()):
        raise DataError("pairs must map each column to two objects, as in {'q1': ('A', 'B')}.")
    refuse_too_many(len(frame) * len(pairs))
    labels = [columns.find(frame, column, "pairs") for column in pairs]
    read = [read_answers(frame[label], scale, skipped, not_shown) for label in labels]
    rows = np.repeat(np.arange(len(frame)), len(pairs))
    others = frame.drop(columns=labels).iloc[rows]
    sides = np.tile(np.array(list(pairs.values()), dtype=object), (len(frame), 1))
    return assemble(
        first=pd.Series(sides[:, 0], others.index, name="first"),
        second=pd.Series(sides[:, 1], others.index, name="second"),
        share=np.column_stack([share for share, _ in read]).ravel(),
        shown=np.column_stack([shown for _, shown in read]).ravel(),
        scale=scale,
        others=others,
        judge=picked["judge"].iloc[rows] if picked else pd.Series(rows + 1, others.index),
        objects=table,
        case_sensitive=case_sensitive,
        notes=notes,
    )


def _find_pairs(frame: pd.DataFrame, names: pd.Index | None) -> tuple[Pairs, str]:
    """What the column names say comes before their order."""
    if named := _named_pairs(frame.columns, names):
        return named, "by the columns' names"
    if names is None:
        raise DataError(
            "No column is named as a pair, such as 'A:B' or 'A_vs_B'. List the objects "
            "(--objects) to read the leading columns in standard order, or give pairs={...}."
        )
    needed = len(names) * (len(names) - 1) // 2
    numbered = {}
    for column in frame.columns:
        if found := _NUMBERED.fullmatch(columns.text(column)):
            a, b = (int(number) - 1 for number in found.groups() if number)
            if a != b and min(a, b) >= 0 and max(a, b) < len(names):
                numbered[column] = (names[a], names[b])
    if len({frozenset(pair) for pair in numbered.values()}) == len(numbered) == needed:
        return numbered, "by the numbers in the columns' names"
    if len(frame.columns) < needed:
        raise DataError(
            f"{len(names)} objects make {needed} pairs, but the table has only "
            f"{len(frame.columns)} columns. Say which column holds which pair with pairs={{...}}."
        )
    sides = zip(*(names[side] for side in standard_pairs(len(names))), strict=True)
    return dict(zip(frame.columns, sides, strict=False)), "in standard order"


def _named_pairs(labels: pd.Index, names: pd.Index | None) -> Pairs:
    """Columns such as "A:B". Once the objects are known, a dash, dot or underscore will do too."""
    known = {} if names is None else {n.casefold(): n for n in names} | {n: n for n in names}
    pairs: dict[Hashable, tuple[object, object]] = {}
    for label in labels:
        text = columns.text(label)
        for mark in re.finditer(_VERSUS + "|[-_./ ]" * bool(known), text, re.IGNORECASE):
            sides = [text[: mark.start()].strip(), text[mark.end() :].strip()]
            matched = [known.get(side) or known.get(side.casefold()) for side in sides]
            explicit = all(sides) and re.fullmatch(_VERSUS, mark[0], re.IGNORECASE)
            if all(matched):
                pairs[label] = (matched[0], matched[1])
            elif explicit and (names is None or any(matched)):
                # A misspelt object is kept, so that it is refused by name and not dropped.
                pairs.setdefault(label, (matched[0] or sides[0], matched[1] or sides[1]))
    return pairs
