"""Signs that valid data were not read as they were meant. Nothing is changed on their account."""

import difflib
import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from bayes_bt.data.column_kinds import holds_ids
from bayes_bt.data.records import Records, plural
from bayes_bt.data.suspicions import stray_codes

_ENOUGH_ANSWERS = 20
# Each rare name is held against each common one, which takes too long past this many.
_MOST_NAMES = 300
_JUDGE_COLUMN = re.compile(
    r"(judge|subject|participant|respondent|listener|rater|assessor|observer|annotator|worker|student)"
    r"[ _.]?(id|no)?",
    re.IGNORECASE,
)


def doubts(data: Records) -> Iterator[str]:
    """Each doubt in a sentence, with its remedy."""
    sides = np.unique(np.sign(data.share[data.answered] - 0.5))
    if data.ordered and len(sides) == 1 and sides[0] and data.answered.sum() >= _ENOUGH_ANSWERS:
        yield (
            f"Every answer favours the {'first' if sides[0] > 0 else 'second'} object. Unless the "
            "winner is always on that side, check the scale."
        )
    if not len(data.judges):
        likely = [*filter(_JUDGE_COLUMN.fullmatch, data.covariates.columns)]
        if not likely and data.covariates.index.names == ["file", "line"]:
            likely = [*data.covariates.columns.intersection(["file", "source_file"])[-1:]]
        for name in likely:
            yield (
                f"No judges are named. If the column {name!r} says who answered, give it as "
                "judge= (--judge), or the intervals will be too narrow."
            )
    if len(data.objects) <= _MOST_NAMES:
        yield from _misspellings(data)


def covariate_doubts(data: Records, names: Collection[str]) -> Iterator[str]:
    """Codes such as -99 among the values of these covariates."""
    for table in (data.covariates, data.object_covariates):
        for name, values in table.select_dtypes("number").items():
            if name in names:
                remedy = "replace it or leave those rows out before using the column"
                yield from stray_codes(
                    values.to_numpy(float), table, f"In {name!r}, the value", remedy
                )


def id_doubts(table: pd.DataFrame, names: Collection[str], *, may_group: bool) -> Iterator[str]:
    """Ids among these columns, which a formula takes as numbers. Two values are a fair code."""
    for name in table:
        if name in names and holds_ids(values := table[name]) and values.nunique() > 2:
            written = name if name.isidentifier() else f"`{name}`"
            grouping = f", or take it out of the formula and give groups={[name]}"
            yield (
                f"{name!r} seems to hold ids from {values.min():.0f} to {values.max():.0f}, but "
                "the formula fits a trend along those numbers. Write "
                f"C({written}) for a term for each{grouping if may_group else ''}. If it is a "
                "quantity, rename the column."
            )


def _misspellings(data: Records) -> Iterator[str]:
    uses = sum(np.bincount(side, minlength=len(data.objects)) for side in (data.first, data.second))
    for name, count in zip(data.objects, np.asarray(uses), strict=True):
        digits = re.findall(r"\d+", name)  # which tell versions apart, and are seldom a slip
        common = [n for n in data.objects[uses >= 10 * count] if re.findall(r"\d+", n) == digits]
        # A slip changes the length by one at most, and short names are often alike by design.
        common = [n for n in common if abs(len(n) - len(name)) <= 1 and len(n) > 3]
        for like in difflib.get_close_matches(name, common, 1, 0.8):
            yield f"{name!r} is in only {plural(count, 'row')}. If it means {like!r}, correct it."
