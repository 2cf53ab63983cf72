"""Judges whose answers do not fit, and the ranking without them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_bt.checks import remedies
from bayes_bt.checks.findings import Finding
from bayes_bt.checks.new_judges import NewJudges
from bayes_bt.checks.tallies import Departure, Tallies
from bayes_bt.data.records import plural
from bayes_bt.errors import SpecError

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

SIDE = "favours one side"
REVERSED = "answers look reversed"
RANDOM = "answers look random"
PARTLY_RANDOM = "answers look partly random"
UNCLEAR = "answers look random, or follow another taste"
CARELESS = (SIDE, REVERSED, RANDOM, PARTLY_RANDOM, UNCLEAR)
DISAGREES = "disagrees with the others, but is consistent"

# The chance that a test flags anyone in a study where all fit. Agreement finds the most.
_AGREEMENT_LEVEL, _LEVEL, _SCALE_LEVEL = 0.03, 0.01, 0.002
_ROUNDS = 3
# In standard deviations of what a coin would give.
_BEYOND_CHANCE = 2


def judge_fit(fit: Fit) -> pd.DataFrame:
    """Each judge's statistics, and a reason in words if new judges would hardly answer so."""
    if not len(fit.model.data.judges):
        raise SpecError("The data have no judges; name the judge column in the data.")
    new = NewJudges(fit)
    tallies = Tallies(new.data, new.meetings, new.moments(), "judge")
    chance = tallies.against_chance(new.score, new.consensus)
    crowd, set_aside = new.crowd, np.zeros(len(tallies.names), dtype=bool)
    # Careless judges flatten the worths and swell the tastes, and so hide one another. Once some
    # are found, all are held against the rest. A study with no flag never gets that far.
    for rounds_left in reversed(range(_ROUNDS)):
        found = tallies.departures(new.score, new.replicate(crowd))
        flag = _direction_flags(found, chance)
        if not (rounds_left and (flag[~set_aside] != "").any()):
            break
        set_aside |= flag != ""
        crowd = new.matching(~set_aside)
    for reason, odd in scale_flags(fit, found, tallies.middle):
        flag[odd & (flag == "")] = reason
    return tallies.table(new.score, new.consensus).assign(flag=flag)


def scale_flags(
    fit: Fit, found: dict[str, Departure], middle: str | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Each odd use of the scale and who shows it, where the family gives that answer a chance."""
    for name, leaning in (("ends", "judge_ends"), (middle, "judge_centre")):
        if name and leaning in fit.model.density.leanings:
            noun = name if name == "ties" else f"answers at the {name}"
            yield f"many {noun}", found[name].beyond(1, _SCALE_LEVEL)
            yield f"few {noun}", found[name].beyond(-1, _SCALE_LEVEL)


def _direction_flags(found: dict[str, Departure], chance: dict[str, np.ndarray]) -> np.ndarray:
    """Replications say who does not fit. The nearest kind of judge then gives the reason."""
    agreement, consistency = found["agreement"], found["consistency"]
    far, erratic = agreement.beyond(-1, _AGREEMENT_LEVEL), consistency.beyond(-1, _LEVEL)
    clear = {name: _BEYOND_CHANCE * sd for name, sd in chance.items()}
    flag = np.full(len(far), "", dtype=object)

    flag[far | erratic] = RANDOM
    flag[far & ~erratic & ~(consistency.expected > clear["consistency"])] = UNCLEAR
    flag[(far | erratic) & (agreement.observed > clear["agreement"])] = PARTLY_RANDOM
    consistent = consistency.observed > np.maximum(consistency.expected / 2, clear["consistency"])
    flag[far & ~erratic & consistent] = DISAGREES
    mirrored = -agreement.observed
    fits_mirrored = mirrored > np.maximum(
        agreement.expected / 2, agreement.expected - 4 * agreement.sd
    )
    flag[far & fits_mirrored & (mirrored > clear["agreement"])] = REVERSED
    if side := found.get("side_bias"):
        leans = side.beyond(1, _LEVEL / 2) & (side.observed > clear["side_bias"])
        leans |= side.beyond(-1, _LEVEL / 2) & (-side.observed > clear["side_bias"])
        # Where the better object is mostly shown first, a reversal leans to a side too.
        flag[leans & ~((flag == REVERSED) & (mirrored > abs(side.observed)))] = SIDE
    return flag


def flagged_judges(table: pd.DataFrame) -> pd.Index:
    """Those with a flag, other than for honest disagreement."""
    return table.index[~table["flag"].isin(["", DISAGREES])]


def judge_findings(fit: Fit) -> Iterator[Finding]:
    """Counts and reasons. No judge is named, since a report may be passed on."""

    if len(fit.model.data.judges) < 2:
        return
    table = fit.judge_fit()
    flags = table["flag"][flagged_judges(table)]
    honest = ""
    if disagreeing := (table["flag"] == DISAGREES).sum():
        honest = f" Far from the others, but consistent: {plural(disagreeing, 'judge')}."
    if not len(flags):
        message = "No judge looks careless, or uses the scale unlike the others."
        yield Finding("Judges", True, message + (honest and f"{honest} See fit.judge_fit()."))
        return
    offered = remedies.for_judges(fit.model, sides=bool((flags == SIDE).sum() > 1))
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in flags.value_counts().items())
    advice = f" Try {', or '.join(remedy.words for remedy in offered)}." if offered else ""
    message = (
        f"Flagged: {len(flags):,} of {plural(len(table), 'judge')}: {reasons}.{honest} Nobody was "
        f"dropped.{advice} See fit.judge_fit(). See fit.without_flagged() for the ranking without "
        "them."
    )
    yield Finding("Judges", False, message, offered)


def without_flagged(fit: Fit, settings: dict[str, Any]) -> pd.DataFrame:
    """The ranking with all the judges, beside a refit without the flagged ones."""
    flagged, source, refit = flagged_judges(fit.judge_fit()), fit.model.source, fit
    if len(flagged):
        rest = source.subset(~source.judges.isin(flagged)[source.judge], "flagged judges")
        # "auto" might choose otherwise for fewer judges, and the two rankings would then differ.
        model = fit.model.replace(data=rest.component(), judges=fit.model.judges)
        refit = model.fit(**fit.refit_settings | {"seed": fit.settings["seed"]} | settings)
    columns = ["rank", "worth", "lower", "upper", "p_best"]
    table = fit.worth()[columns].join(refit.worth()[columns].add_suffix("_without"))
    table = table.astype({"rank_without": "Int64"}).sort_values("rank")
    note = f"without {plural(len(flagged), 'flagged judge')}"
    if lost := len(fit.objects) - len(refit.objects):
        note += f" and {plural(lost, 'object')} that only they connect"
    return table.rename_axis(columns=note)
