"""Columns such as prompts, scenes and classrooms, whose levels each shift the log-worths."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_bt.components.base import Component, Request
from bayes_bt.components.worth_shifts import worth_shifts
from bayes_bt.data import columns
from bayes_bt.data.records import Records, plural
from bayes_bt.design.effects import Effect
from bayes_bt.distributions import spread_priors
from bayes_bt.errors import DataError, SpecError, listing

MAX_COLUMNS = 5
_WELL_MEASURED = 5  # answers for each shift
# The library's own variables and dimensions, whose names a group's effect must not take.
_RESERVED = re.compile(
    r"(log_|population_|judge_|skip).*|.*_(scale|effects)|worth|residual|position|taste|stretch"
    r"|dependence|membership|slope|indifference|tie|centre|eta|mu|phi|answer|likelihood|object"
    r"|judge|comparison|shown|hidden|chain|draw|"
)


class Groups(Component):
    """One effect for each column in `groups`, with a scale of its own."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        data, taken = request.data, {*request.effects}
        names = group_columns(data, request.options["groups"])
        if names and (rival := request.rival):
            raise SpecError(
                f"groups= cannot go with {rival}. Keep the groups with the default judges, or name "
                f"the column in a formula, as in worth='~ C({names[0]})'."
            )
        for column in names:
            _refuse_idle(data, column)
            name = re.sub(r"\W+", "_", column).strip("_")
            while name in taken or _RESERVED.fullmatch(name):
                name = f"by_{name}_group"
            taken.add(name)
            self.effects.append(_shifts(name, column, data, request.effects["worth"]))
            self.priors |= spread_priors(**{name: request.density.unit})

    def describe(self, *, hints: bool) -> list[str]:
        return [
            f"Groups: each of {plural(len(levels_of(effect)), 'level')} of {effect.column!r} has "
            "its own worths."
            for effect in self.effects
        ]


def group_columns(data: Records, groups: str | Sequence[str] | None) -> list[str]:
    """The data's own names for the columns in `groups`."""
    given = [groups] if isinstance(groups, str) else () if groups is None else groups
    if not pd.api.types.is_list_like(given) or not all(isinstance(name, str) for name in given):
        raise SpecError(f"groups={groups!r} is not valid; give names of columns, as in ['scene'].")
    names = [str(columns.find(data.covariates, name, "groups")) for name in given]
    if len(set(names)) < len(names) or len(names) > MAX_COLUMNS:
        raise SpecError(
            f"groups names {listing(names, 8)}; give each column once, and {MAX_COLUMNS} at most."
        )
    return names


def group_levels(data: Records, column: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's level of a column, and the levels' names. A blank is refused."""
    (level,), names = columns.names(data.covariates[column], case_sensitive=True)
    return level, names.rename(column)


def levels_of(effect: Effect) -> pd.Index:
    """The names of the groups, or of the judges, that hold an effect's shifts."""
    assert isinstance(effect.levels, pd.MultiIndex)
    return effect.levels.levels[0]


def _shifts(name: str, column: str, data: Records, worth: Effect) -> Effect:
    level, levels = group_levels(data, column)

    def level_of(rows: Records) -> np.ndarray:
        own, names = group_levels(rows, column)
        return levels.get_indexer(names)[own]

    met = len(np.unique(level * len(data.objects) + np.stack([data.first, data.second])))
    return worth_shifts(
        name,
        data,
        worth,
        levels.rename("level"),
        level_of,
        blurs=2 * data.count.sum() < _WELL_MEASURED * met,
        column=column,
        rebuild=lambda rows: _shifts(name, column, rows, worth),
    )


def _refuse_idle(data: Records, column: str) -> None:
    level, levels = group_levels(data, column)
    columns.refuse_twins(levels, repr(column), "rename one if they are two groups")
    answers = np.bincount(level, data.count * data.telling)
    if len(levels) < 2:
        raise DataError(f"groups: {column!r} has the one level {levels[0]!r}; leave it out.")
    if answers.max() < 2:
        raise DataError(
            f"groups: no two answers share a level of {column!r}, so it groups nothing. Leave it "
            "out, or name a column such as the prompt, the scene or the classroom."
        )
