"""The layouts in which comparisons arrive."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Self

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.assembly import Objects, assemble, pick, read_objects
from bayes_bt.data.files import Source, read_table
from bayes_bt.data.records import Records, plural, refuse_too_many, standard_pairs
from bayes_bt.data.scales import Metric, Scale, read_answers
from bayes_bt.errors import DataError


class Comparisons(Records):
    """Paired comparisons. Build them with a `from_` method, and print them to see how they read.

    Every method takes a data frame or a path as `source`, and keeps the columns that it has no
    other use for as covariates. These arguments mean the same wherever they appear:

    judge
        The column that says who answered.
    count
        The column that says how many identical comparisons a row stands for.
    objects
        The objects in the order to report them, or a table of object covariates.
    skipped
        Codes for a pair that was shown and not answered. A blank or NA is one already.
    not_shown
        Codes for a pair that was never shown, which says nothing. Include None for blanks.
    case_sensitive
        Whether names that differ only in letter case are distinct. If not, they are refused.
    """

    @classmethod
    def from_long(
        cls,
        source: Source,
        *,
        first: Hashable,
        second: Hashable,
        response: Hashable,
        scale: Scale,
        judge: Hashable = None,
        count: Hashable = None,
        objects: Objects | None = None,
        skipped: Iterable[object] = (),
        not_shown: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each comparison: two columns of object names, and the answer."""
        picked, others = pick(
            read_table(source),
            first=first,
            second=second,
            response=response,
            judge=judge,
            count=count,
        )
        share, shown = read_answers(picked["response"], scale, skipped, not_shown)
        fields = assemble(
            first=picked["first"],
            second=picked["second"],
            share=share,
            shown=shown,
            scale=scale,
            others=others,
            judge=picked.get("judge"),
            count=_counts(picked),
            objects=objects,
            case_sensitive=case_sensitive,
        )
        return cls(**fields)

    @classmethod
    def from_scores(
        cls,
        source: Source,
        *,
        first: Hashable,
        second: Hashable,
        first_score: Hashable,
        second_score: Hashable,
        judge: Hashable = None,
        count: Hashable = None,
        objects: Objects | None = None,
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each game. The answer is the first side's share of the total score.

        A game at 0-0 has no share, so it counts as an unanswered comparison.
        """
        picked, others = pick(
            read_table(source),
            first=first,
            second=second,
            first_score=first_score,
            second_score=second_score,
            judge=judge,
            count=count,
        )
        own, other = (
            columns.amounts(picked[side], whole=False, blank_allowed=True)
            for side in ("first_score", "second_score")
        )
        if (lopsided := np.isnan(own) != np.isnan(other)).any():
            raise DataError(
                f"Only one of the two scores is given in {columns.places(others, lopsided)}. "
                "Fill in the other, or blank both to mark the game as unanswered."
            )
        total = own + other
        notes = [f"The answer is {first_score!r} as a share of the two scores' total."]
        if scoreless := (total == 0).sum():
            notes.append(f"At 0-0, so counted as unanswered: {plural(scoreless, 'game')}.")
        fields = assemble(
            first=picked["first"],
            second=picked["second"],
            share=own / np.where(total > 0, total, np.nan),
            scale=Metric(first=1, second=0),
            others=others,
            judge=picked.get("judge"),
            count=_counts(picked),
            objects=objects,
            case_sensitive=case_sensitive,
            notes=notes,
        )
        return cls(**fields)

    @classmethod
    def from_wide(
        cls,
        source: Source,
        *,
        objects: Objects,
        scale: Scale,
        pairs: Mapping[Hashable, tuple[object, object]] | None = None,
        judge: Hashable = None,
        skipped: Iterable[object] = (),
        not_shown: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each judge, and one column for each pair.

        `pairs` maps a column to its (first, second) objects. Without it the leading columns,
        other than `judge`, are the pairs in the standard order (12) (13) (23) (14) (24) (34) ...
        """
        picked, frame = pick(read_table(source), judge=judge)
        table, notes = read_objects(objects), []
        if pairs is None:
            pairs = _leading_pairs(frame, table.index)
            named = [f"{column!r} is {a} against {b}" for column, (a, b) in pairs.items()]
            shortened = named if len(named) < 5 else [*named[:3], "...", named[-1]]
            notes.append(f"Pairs in standard order: {'; '.join(shortened)}.")
        if not pairs or any(isinstance(pair, str) or len(pair) != 2 for pair in pairs.values()):
            raise DataError("pairs must map each column to two objects, as in {'q1': ('A', 'B')}.")
        refuse_too_many(len(frame) * len(pairs))
        labels = [columns.find(frame, column, "pairs") for column in pairs]
        read = [read_answers(frame[label], scale, skipped, not_shown) for label in labels]
        rows = np.repeat(np.arange(len(frame)), len(pairs))
        others = frame.drop(columns=labels).iloc[rows]
        sides = np.tile(np.array(list(pairs.values()), dtype=object), (len(frame), 1))
        fields = assemble(
            first=pd.Series(sides[:, 0], others.index, name="pairs"),
            second=pd.Series(sides[:, 1], others.index, name="pairs"),
            share=np.column_stack([share for share, _ in read]).ravel(),
            shown=np.column_stack([shown for _, shown in read]).ravel(),
            scale=scale,
            others=others,
            judge=picked["judge"].iloc[rows] if picked else pd.Series(rows + 1, others.index),
            objects=table,
            case_sensitive=case_sensitive,
            notes=notes,
        )
        return cls(**fields)


def _counts(picked: Mapping[str, pd.Series]) -> np.ndarray | None:
    if "count" not in picked:
        return None
    return columns.amounts(picked["count"], whole=True, blank_allowed=False)


def _leading_pairs(frame: pd.DataFrame, names: pd.Index) -> dict[Hashable, tuple[object, object]]:
    needed = len(names) * (len(names) - 1) // 2
    if len(frame.columns) < needed:
        raise DataError(
            f"{len(names)} objects make {needed} pairs, but the table has only "
            f"{len(frame.columns)} columns. Say which column holds which pair with pairs={{...}}."
        )
    first, second = standard_pairs(len(names))
    return dict(zip(frame.columns, zip(names[first], names[second], strict=True), strict=False))
