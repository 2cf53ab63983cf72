"""Objects whose comparisons do not fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.checks.findings import Finding
from bayes_bt.checks.judge_fit import scale_flags
from bayes_bt.checks.new_judges import NewJudges
from bayes_bt.checks.tallies import Departure, Tallies
from bayes_bt.data.records import plural
from bayes_bt.design.effects import holds_any
from bayes_bt.errors import listing

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

ERRATIC = "more upsets than its worth allows"
DIVIDES = "divides the judges"
# The chance that a test flags any object in a study where all fit.
_LEVEL = 0.005
_ROUNDS = 3


def object_fit(fit: Fit) -> pd.DataFrame:
    """Each object's statistics, and a reason in words if replications hardly ever show the like."""
    new = NewJudges(fit)
    tallies = Tallies(new.data, new.meetings, new.moments(), "object")
    found = tallies.departures(new.score, new.replicate(new.crowd))
    flag = np.full(len(tallies.names), "", dtype=object)
    for reason, odd in scale_flags(fit, found, tallies.middle):
        flag[odd] = reason
    flag[_erratic(new, tallies, found)] = ERRATIC
    if new.meetings.comparable:
        flag[found["consistency"].beyond(1, _LEVEL)] = DIVIDES
    return tallies.table(new.score, new.consensus).assign(flag=flag)


def _erratic(new: NewJudges, tallies: Tallies, found: dict[str, Departure]) -> np.ndarray:
    """An upset counts against both objects, so the rest are tried again without the worst."""

    def upsets(found: dict[str, Departure]) -> np.ndarray:
        return found["agreement"].beyond(-1, _LEVEL) | found["infit"].beyond(1, _LEVEL)

    suspects = upsets(found)
    worst = np.zeros_like(suspects)
    for _ in range(_ROUNDS):
        if suspects.sum() < 2:
            break
        surprise = np.maximum(-found["agreement"].surprise, found["infit"].surprise)
        worst[np.where(suspects, surprise, -np.inf).argmax()] = True
        blank = np.where(holds_any(new.data, np.flatnonzero(worst)), np.nan, 0)[:, None]
        replications = ((score + blank, lead) for score, lead in new.replicate(new.crowd))
        found = tallies.departures(new.score + blank, replications)
        suspects &= upsets(found)
    return suspects | worst


def object_findings(fit: Fit) -> Iterator[Finding]:
    """The flagged objects, by reason."""

    table = fit.object_fit()
    flagged = table[table["flag"] != ""]
    if not len(flagged):
        yield Finding("Objects", True, "Each object's answers are like their replications.")
        return
    reasons = [f"{reason} ({listing(own.index, 4)})" for reason, own in flagged.groupby("flag")]
    message = (
        f"Flagged: {len(flagged):,} of {plural(len(table), 'object')}: {'; '.join(reasons)}. One "
        "worth tells only part of how each fares; check that each name stands for one thing. See "
        "fit.object_fit()."
    )
    yield Finding("Objects", False, message)
