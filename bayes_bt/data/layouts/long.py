"""Blocks of three columns: two objects and an answer. A long table has one, a wide one many."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_bt.data import columns, labels, suspicions, trials
from bayes_bt.data.answers import Answers, Codes, read_answers, read_winners, winning_side
from bayes_bt.data.assembly import assemble, counts, pick
from bayes_bt.data.records import plural, refuse_too_many
from bayes_bt.data.scales import Categories, Metric, Scale, Winners
from bayes_bt.data.tables import fact, remark
from bayes_bt.errors import DataError, SpecError, listing

type Names = Hashable | Sequence[Hashable]


class Block(NamedTuple):
    """One comparison for each row of the table."""

    first: pd.Series
    second: pd.Series
    response: pd.Series


def listed(names: Names) -> list[Hashable]:
    """One column's name, or several, as a list."""
    several = pd.api.types.is_list_like(names) and not isinstance(names, tuple)
    return list(names) if several else [names]  # type: ignore[arg-type]


def long_fields(
    frame: pd.DataFrame,
    first: Names,
    second: Names,
    response: Names,
    judge: Hashable,
    count: Hashable,
    **shared: Any,
) -> dict[str, Any]:
    """See `Comparisons.from_long`."""
    roles = {"first": listed(first), "second": listed(second), "response": listed(response)}
    size = len(roles["response"])
    if not size or any(len(names) != size for names in roles.values()):
        raise SpecError(
            "first, second and response must list equally many columns, block by block."
        )
    wanted = {
        role if size == 1 else f"{role}[{at}]": name
        for role, names in roles.items()
        for at, name in enumerate(names)
    }
    picked, others = pick(frame, **wanted, judge=judge, count=count)
    cells = [picked[argument] for argument in wanted]
    sides = labels.as_names(*cells[: 2 * size])
    blocks = [
        Block(*three) for three in zip(sides[:size], sides[size:], cells[2 * size :], strict=True)
    ]
    if size > 1 and judge is None:
        picked["judge"] = row_numbers(others)
    return block_fields(blocks, picked, others, **shared)


def row_numbers(frame: pd.DataFrame) -> pd.Series:
    """The judges of a table that has a row for each, and does not name them."""
    return pd.Series(np.arange(1, len(frame) + 1), frame.index)


def block_fields(
    blocks: list[Block],
    picked: dict[str, pd.Series],
    others: pd.DataFrame,
    *,
    scale: Scale | Winners,
    codes: Codes,
    **shared: Any,
) -> dict[str, Any]:
    """The blocks' comparisons, row by row. `picked` may hold a judge and a count for each row."""
    refuse_too_many(len(others) * len(blocks))
    trial = np.column_stack([trials.shows_objects(block.first, block.second) for block in blocks])
    for block, own in zip(blocks, trial.T, strict=True):
        trials.check_other_rows(others, own, [block.response])
    trials.note_other_rows(others, trial.ravel(), "row" if len(blocks) == 1 else "block")
    for block in blocks:
        _note_user_missing(others, block.response, codes)
    if not trial.all():
        blocks = [
            Block(*(cells[own] for cells in b)) for b, own in zip(blocks, trial.T, strict=True)
        ]
    read = [
        read_winners(b.response, b.first, b.second, scale, codes)
        if isinstance(scale, Winners)
        else read_answers(b.response, scale, codes)
        for b in blocks
    ]
    if isinstance(scale, Categories):
        _refuse_names_as_levels(blocks, read, scale)

    rows = np.nonzero(trial.T)[1]
    order = np.argsort(rows, kind="stable")
    share, shown, blank = (np.concatenate(arrays)[order] for arrays in zip(*read, strict=True))
    first, second = blocks[0].first, blocks[0].second
    if len(blocks) > 1:
        first, second = (
            pd.concat([getattr(block, side).astype(object) for block in blocks])
            .iloc[order]
            .rename(side)
            for side in ("first", "second")
        )
    if len(blocks) > 1 or not trial.all():
        others = others.iloc[rows[order]]
        picked = {
            role: picked[role].iloc[rows[order]] for role in picked.keys() & {"judge", "count"}
        }

    doubts: list[str] = []
    if isinstance(scale, Metric):
        doubts += suspicions.odd_marks(share, scale, others, of_pairs=True)
    if "judge" in picked and blank.any():
        doubts += suspicions.planned_blanks(blank, columns.distinct(picked["judge"])[0], others)
    if isinstance(scale, Winners):
        scale = Categories([1, 0, -1] if (share == 0.5).any() else [1, -1])
    return assemble(
        first=first,
        second=second,
        share=share,
        shown=shown,
        scale=scale,
        others=others,
        judge=picked.get("judge"),
        count=counts(picked),
        doubts=doubts,
        **shared,
    )


def _note_user_missing(others: pd.DataFrame, response: pd.Series, codes: Codes) -> None:
    named = fact(response, "labels")
    undeclared = [
        code
        for code in fact(response, "user_missing")
        if not {columns.key(code), columns.key(named.get(code, code))} & {*codes[0], *codes[1]}
    ]
    if undeclared and (count := response.isin(undeclared).sum()):
        remark(
            others,
            "notes",
            f"Declared missing in the file, so counted as skipped: {plural(count, 'answer')} in "
            f"{response.name!r}, coded {listing(map(columns.text, undeclared))}.",
        )


def _refuse_names_as_levels(blocks: list[Block], read: list[Answers], scale: Categories) -> None:
    """Levels mean sides. If the cells name their rows' objects instead, some would be misread."""
    misread, named = False, 0
    for block, answers in zip(blocks, read, strict=True):
        answered = np.flatnonzero(~np.isnan(answers.share))
        # The first few rows nearly always show that the cells are not names.
        for rows in (answered[:200], answered):
            side = winning_side(*(cells.iloc[rows] for cells in (block.response, *block[:2])))
            if ((side == 0) & (answers.share[rows] != 0.5)).any():
                return
        misread |= bool(((side != 0) & (answers.share[rows] != (1 + side) / 2)).any())
        named += int(np.count_nonzero(side))
    if misread and named >= 3:
        raise DataError(
            f"The levels {listing(scale.levels)} are the objects' own names, but levels stand for "
            "sides: the first object, any tie, and the second. If each cell names the winner, use "
            "scale=Winners(). If it does mean a side, recode the answers as 'first' and 'second'."
        )
