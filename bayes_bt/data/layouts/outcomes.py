"""Layouts that say who won: scores, winners, counts of wins, and a matrix of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns, numerals
from bayes_bt.data.answers import Codes, read_answers, read_winners
from bayes_bt.data.assembly import Objects, assemble, counts
from bayes_bt.data.labels import as_names
from bayes_bt.data.records import plural
from bayes_bt.data.scales import Categories, Metric, Scale, Winners
from bayes_bt.data.sheets import ROW_NAMES
from bayes_bt.data.suspicions import stray_codes
from bayes_bt.data.tables import remark
from bayes_bt.errors import DataError, SpecError, listing

_WINS = re.compile(r"(?<![a-z])(wins?|won)(?![a-z])", re.IGNORECASE)


def score_fields(
    picked: Mapping[str, pd.Series], others: pd.DataFrame, **shared: Any
) -> dict[str, Any]:
    """See `Comparisons.from_scores`."""
    own, other = (
        numerals.amounts(picked[side], whole=False, blank_allowed=True)
        for side in ("first_score", "second_score")
    )
    if (lopsided := np.isnan(own) != np.isnan(other)).any():
        raise DataError(
            f"Only one of the two scores is given in {columns.places(others, lopsided)}. "
            "Fill in the other, or blank both to mark the game as unanswered."
        )
    total = own + other
    notes = [f"The answer is {picked['first_score'].name!r} as a share of the two scores' total."]
    if scoreless := (total == 0).sum():
        notes.append(f"At 0-0, so counted as drawn: {plural(scoreless, 'game')}.")
    doubts = [*stray_codes(np.fmax(own, other), others, "The score", "blank both scores")]
    if all(_WINS.search(str(picked[side].name)) for side in ("first_score", "second_score")):
        doubts.append(
            "The scores' columns seem to count wins, and each row is taken as a single game. For "
            "counts of wins, use from_counts (--wins)."
        )
    first, second = as_names(picked["first"], picked["second"])
    return assemble(
        first=first,
        second=second,
        doubts=doubts,
        share=np.divide(own, total, out=np.full(len(total), 0.5), where=total != 0),
        scale=Metric(first=1, second=0),
        others=others,
        judge=picked.get("judge"),
        count=counts(picked),
        notes=notes,
        **shared,
    )


def winner_fields(
    picked: Mapping[str, pd.Series],
    others: pd.DataFrame,
    strengths: Sequence[Any] | float | None,
    tie: Iterable[object],
    **shared: Any,
) -> dict[str, Any]:
    """See `Comparisons.from_winners`."""
    if ("strength" in picked) != (strengths is not None):
        raise SpecError("strength names the column and strengths says how to read it; give both.")
    if "loser" in picked:
        (first, second), side = as_names(picked["winner"], picked["loser"]), np.ones(len(others))
    else:
        first, second, winner = as_names(picked["first"], picked["second"], picked["winner"])
        side = 2 * read_winners(winner, first, second, Winners(tie), Codes.of()).share - 1
    scale, share = _graded(side, picked.get("strength"), strengths)
    return assemble(
        first=first,
        second=second,
        share=share,
        scale=scale,
        others=others,
        judge=picked.get("judge"),
        count=counts(picked),
        ordered="loser" not in picked,
        **shared,
    )


def count_fields(
    picked: Mapping[str, pd.Series], others: pd.DataFrame, **shared: Any
) -> dict[str, Any]:
    """See `Comparisons.from_counts`."""
    shares = {"first_wins": 1.0, "ties": 0.5, "second_wins": 0.0}
    outcomes = [outcome for outcome in shares if outcome in picked]
    table = np.column_stack(
        [numerals.amounts(picked[name], whole=True, blank_allowed=False) for name in outcomes]
    )
    if not table[:, 1:-1].any():
        outcomes, table = [outcomes[0], outcomes[-1]], table[:, [0, -1]]
    kept = table > 0
    kept[:, 0] |= ~kept.any(1)  # so that a pair with no games is counted in the notes
    row, outcome = np.nonzero(kept)
    first, second = (side.iloc[row] for side in as_names(picked["first"], picked["second"]))
    return assemble(
        first=first,
        second=second,
        share=np.array([shares[name] for name in outcomes])[outcome],
        scale=Categories([1, 0, -1] if len(outcomes) == 3 else [1, -1]),
        others=others.iloc[row],
        judge=picked["judge"].iloc[row] if "judge" in picked else None,
        count=table[row, outcome],
        **shared,
    )


def matrix_fields(
    frame: pd.DataFrame, objects: Objects | None, *, case_sensitive: bool
) -> dict[str, Any]:
    """See `Comparisons.from_matrix`."""
    labels = frame.index.to_series(name="the row names")
    if frame.shape[1] == len(frame) + 1:
        column = ROW_NAMES if ROW_NAMES in frame else frame.columns[0]
        labels, frame = frame[column], frame.drop(columns=column)
    elif frame.index.name == "line" or (
        isinstance(frame.index, pd.RangeIndex) and {*map(str, labels)} != {*map(str, frame)}
    ):
        labels = frame.columns.to_series()
        remark(frame, "notes", "The rows have no names, and are taken in the columns' order.")
    winners, losers = (pd.Index(map(columns.text, axis)) for axis in (labels, frame.columns))
    if len(frame) != len(losers) or winners.has_duplicates or sorted(winners) != sorted(losers):
        raise DataError(
            f"A matrix of wins names each object once as a row and once as a column, but the rows "
            f"are {listing(winners) if len(frame) == len(winners) else len(frame)} and the "
            f"columns {listing(losers)}. Remove totals and extras."
        )
    diagonal = winners.to_numpy()[:, None] == losers.to_numpy()
    wins = np.column_stack(
        [
            numerals.amounts(cells.astype(object).mask(own, ""), whole=True, blank_allowed=True)
            for (_, cells), own in zip(frame.items(), diagonal.T, strict=True)
        ]
    )
    row, column = np.nonzero(wins > 0)
    if not len(row):
        raise DataError("The matrix holds no wins; fill in at least one count.")
    index = frame.index[row]
    return assemble(
        first=pd.Series(winners[row], index, name="first"),
        second=pd.Series(losers[column], index, name="second"),
        share=np.ones(len(row)),
        scale=Categories([1, -1]),
        others=pd.DataFrame(index=index),
        count=wins[row, column],
        objects=winners if objects is None else objects,
        ordered=False,
        case_sensitive=case_sensitive,
        notes=[*frame.attrs.get("notes", ()), "Each cell counts the row's wins over the column."],
        doubts=frame.attrs.get("doubts", ()),
    )


def _graded(
    side: np.ndarray, strength: pd.Series | None, strengths: Sequence[Any] | float | None
) -> tuple[Scale, np.ndarray]:
    """The signed scale, and the shares on it."""
    size, steps = np.ones(len(side)), 1
    if strength is not None:
        if isinstance(strengths, Real):
            grades: Scale = Metric(first=float(strengths), second=0)
        else:
            grades = Categories(strengths)  # type: ignore[arg-type]
        size = read_answers(
            strength.astype(object).mask(~(abs(side) > 0)), grades, Codes.of()
        ).share
        if (absent := np.isnan(size) & (abs(side) > 0)).any():
            raise DataError(f"No strength is given in {columns.places(strength, absent)}; add it.")
        if isinstance(grades, Metric):
            return Metric(grades.first, -grades.first), (1 + side * np.nan_to_num(size)) / 2
        starts_at_tie = columns.key(grades.levels[0]) == 0
        size, steps = grades.positions(size) + 1 - starts_at_tie, len(grades.levels) - starts_at_tie
    signed = side * size
    levels = [level for level in range(steps, -steps - 1, -1) if level or (signed == 0).any()]
    scale = Categories(levels)
    return scale, read_answers(pd.Series(signed), scale, Codes.of()).share
