"""One row for each judge, and one column for each pair."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.assembly import Objects, pick, read_objects
from bayes_bt.data.files import Source, read_table
from bayes_bt.data.layouts.long import Block, block_fields, row_numbers
from bayes_bt.data.records import refuse_too_many, standard_pairs
from bayes_bt.errors import DataError, listing

type Pairs = Mapping[Hashable, tuple[object, object]]

_VERSUS = r":|[ _.]vs\.?[ _.]"
_NUMBERED = re.compile(r"\D*?(?:(\d)(\d)|(\d+)\D+(\d+))")


def read_pairs(pairs: Pairs | Source) -> Pairs:
    """A mapping, or a key table whose three columns are the column's name and its two objects."""
    if isinstance(pairs, Mapping):
        return pairs
    key = read_table(pairs)
    if key.shape[1] != 3 or not key.iloc[:, 0].is_unique:
        raise DataError(
            f"A table of pairs has three columns, not {listing(key.columns)}, and one row for each "
            "column of answers: its name, its first object and its second."
        )
    return {name: (first, second) for name, first, second in key.to_numpy(object)}


def wide_fields(
    frame: pd.DataFrame,
    *,
    objects: Objects | None,
    pairs: Pairs | None,
    judge: Hashable,
    **shared: Any,
) -> dict[str, Any]:
    """See `Comparisons.from_wide`."""
    picked, frame = pick(frame, judge=judge)
    table, notes = None if objects is None else read_objects(objects), []
    if pairs is None:
        names = None if table is None else table.index
        if isinstance(objects, Mapping):
            names = pd.Index(map(columns.text, objects))
        pairs, how = _find_pairs(frame, names)
        named = [f"{column!r} is {a} against {b}" for column, (a, b) in pairs.items()]
        shortened = named if len(named) < 5 else [*named[:3], "...", named[-1]]
        notes.append(f"Pairs {how}: {'; '.join(shortened)}.")
    if not pairs or any(isinstance(pair, str) or len(pair) != 2 for pair in pairs.values()):
        raise DataError("pairs must map each column to two objects, as in {'q1': ('A', 'B')}.")
    refuse_too_many(len(frame) * len(pairs))
    labels = [columns.find(frame, column, "pairs") for column in pairs]
    blocks = [
        Block(*(pd.Series(side, frame.index, object) for side in pair), frame[label])  # type: ignore[call-arg]
        for label, pair in zip(labels, pairs.values(), strict=True)
    ]
    picked.setdefault("judge", row_numbers(frame))
    listed = objects if isinstance(objects, Mapping) else table
    return block_fields(
        blocks, picked, frame.drop(columns=labels), objects=listed, notes=notes, **shared
    )


def _find_pairs(frame: pd.DataFrame, names: pd.Index | None) -> tuple[Pairs, str]:
    """What the column names say comes before their order."""
    if named := _named_pairs(frame.columns, names):
        return named, "by the columns' names"
    if asked := _pairs_in_questions(frame, names):
        return asked, "by the questions' texts"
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
    separators = f"{_VERSUS}|[-_./ ]" if known else _VERSUS
    for label in labels:
        text = columns.text(label)
        for mark in re.finditer(separators, text, re.IGNORECASE):
            sides = [text[: mark.start()].strip(), text[mark.end() :].strip()]
            matched = [known.get(side) or known.get(side.casefold()) for side in sides]
            explicit = all(sides) and re.fullmatch(_VERSUS, mark[0], re.IGNORECASE)
            if all(matched):
                pairs[label] = (matched[0], matched[1])
            elif explicit and (names is None or any(matched)):
                # A misspelt object is kept, so that it is refused by name and not dropped.
                pairs.setdefault(label, (matched[0] or sides[0], matched[1] or sides[1]))
    return pairs


def _pairs_in_questions(frame: pd.DataFrame, names: pd.Index | None) -> Pairs:
    """Questions that mention two of the objects in order or, with none given, end in "A vs B"."""
    questions = {c: q for c, q in frame.attrs.get("questions", {}).items() if c in frame}
    if names is None:
        ends = {
            c: re.fullmatch(r"(?:.*(?: - |[?:] ))?(.+?) vs\.? (.+?)\??", q)
            for c, q in questions.items()
        }
        return {column: (found[1], found[2]) for column, found in ends.items() if found}
    # The longest name first, so that "green tea" is not taken for "tea".
    mention = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    known = {name.casefold(): name for name in names if len(name) > 2} | {n: n for n in names}
    pairs: dict[Hashable, tuple[object, object]] = {}
    for column, question in questions.items():
        words = re.findall(rf"(?<!\w)(?:{mention})(?!\w)", question, re.IGNORECASE)
        found = [
            *dict.fromkeys(filter(None, (known.get(w) or known.get(w.casefold()) for w in words)))
        ]
        if len(found) == 2:
            pairs[column] = (found[0], found[1])
        elif len(found) > 2:
            return {}  # then no question's pair can be trusted
    return pairs
