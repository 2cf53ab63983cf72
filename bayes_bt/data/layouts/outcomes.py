"""Layouts that say who won: scores, winners, and a matrix of wins."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.assembly import Objects, assemble, counts
from bayes_bt.data.records import plural
from bayes_bt.data.scales import Categories, Metric, Scale, read_answers
from bayes_bt.data.sheets import ROW_NAMES
from bayes_bt.errors import DataError, SpecError, listing


def score_fields(
    picked: Mapping[str, pd.Series], others: pd.DataFrame, **shared: Any
) -> dict[str, Any]:
    """See `Comparisons.from_scores`."""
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
    notes = [f"The answer is {picked['first_score'].name!r} as a share of the two scores' total."]
    if scoreless := (total == 0).sum():
        notes.append(f"At 0-0, so counted as drawn: {plural(scoreless, 'game')}.")
    return assemble(
        first=picked["first"],
        second=picked["second"],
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
    if picked.keys() & {"loser", "first", "second"} not in ({"loser"}, {"first", "second"}):
        raise SpecError("Beside winner, give either loser, or both first and second.")
    if ("strength" in picked) != (strengths is not None):
        raise SpecError("strength names the column and strengths says how to read it; give both.")
    if "loser" in picked:
        first, second, side = picked["winner"], picked["loser"], np.ones(len(others))
    else:
        first, second = picked["first"], picked["second"]
        side = _winning_side(
            picked["winner"], first, second, [tie] if isinstance(tie, str) else tie
        )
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


def matrix_fields(
    frame: pd.DataFrame, objects: Objects | None, *, case_sensitive: bool
) -> dict[str, Any]:
    """See `Comparisons.from_matrix`."""
    labels = frame.index.to_series(name="the row names")
    if frame.shape[1] == len(frame) + 1:
        column = ROW_NAMES if ROW_NAMES in frame else frame.columns[0]
        labels, frame = frame[column], frame.drop(columns=column)
    winners, losers = (pd.Index(map(columns.text, axis)) for axis in (labels, frame.columns))
    if winners.has_duplicates or sorted(winners) != sorted(losers):
        raise DataError(
            f"A matrix of wins names each object once as a row and once as a column, but the rows "
            f"are {listing(winners)} and the columns {listing(losers)}. Remove totals and extras."
        )
    diagonal = winners.to_numpy()[:, None] == losers.to_numpy()
    wins = np.column_stack(
        [
            columns.amounts(cells.astype(object).mask(own, ""), whole=True, blank_allowed=True)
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
    )


def _winning_side(
    winner: pd.Series, first: pd.Series, second: pd.Series, tie: Iterable[object]
) -> np.ndarray:
    """1 or -1 for the side that the column names, 0 for a tie, and NaN for a blank."""

    def texts(values: pd.Series) -> pd.Series:
        codes, uniques = columns.distinct(values)
        return (
            pd.Series([columns.text(value) for value in uniques], dtype=str)
            .take(codes)
            .reset_index(drop=True)
        )

    won, left, right = map(texts, (winner, first, second))
    folded = won.str.casefold()
    cases = [
        (won == left, 1),
        (won == right, -1),
        (folded == left.str.casefold(), 1),
        (folded == right.str.casefold(), -1),
        (folded.isin([columns.text(word).casefold() for word in tie]), 0),
        (folded.isin(columns.ABSENT), np.nan),
    ]
    side = np.select([case for case, _ in cases], [value for _, value in cases], np.inf)
    if (stray := np.isinf(side)).any():
        raise DataError(
            f"Column {winner.name!r} holds {listing(won[stray].unique())} in "
            f"{columns.places(winner, stray)}, which is neither of the row's objects nor a tie. "
            "Correct it, declare it with tie=[...], or read the column as a response with levels."
        )
    return side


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
        size = read_answers(strength.astype(object).mask(~(abs(side) > 0)), grades, (), ())[0]
        if (absent := np.isnan(size) & (abs(side) > 0)).any():
            raise DataError(f"No strength is given in {columns.places(strength, absent)}; add it.")
        if isinstance(grades, Metric):
            return Metric(grades.first, -grades.first), (1 + side * np.nan_to_num(size)) / 2
        starts_at_tie = columns.key(grades.levels[0]) == 0
        size, steps = grades.positions(size) + 1 - starts_at_tie, len(grades.levels) - starts_at_tie
    signed = side * size
    levels = [level for level in range(steps, -steps - 1, -1) if level or (signed == 0).any()]
    scale = Categories(levels)
    return scale, read_answers(pd.Series(signed), scale, (), ())[0]
