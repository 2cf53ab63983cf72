"""Sentences on how far the ranking can be trusted."""

import re
import warnings

import numpy as np
import pandas as pd

from bayes_bt.checks.findings import Finding
from bayes_bt.checks.judge_fit import CARELESS, flagged_judges
from bayes_bt.data.records import plural
from bayes_bt.errors import ConvergenceWarning, DataError, SpecError
from bayes_bt.fit import Fit
from bayes_bt.report.order import Order
from bayes_bt.report.words import CLEAR, joined, percent

# A question, its answer, and whether the check passed.
type Check = tuple[str, str, bool | None]

# Beyond these a refit takes minutes.
_MOST_ROWS, _MOST_OBJECTS = 30_000, 200
# A doubt says what was seen, and then what to do about it.
_REMEDY = re.compile(r"(?<=\.) (?=(?:If|Unless|Check|Write|Give|Use|For|Close) )")
# Each check as a question, with its answer where the check passed and where it failed.
_CHECKS = {
    "Convergence": (
        "Did the computation settle?",
        "Yes.",
        "No. The figures may change if it is run for longer.",
    ),
    "Influence": (
        "Is the result free of single answers or judges that sway it?",
        "Yes.",
        "No. A few weigh heavily, and should be checked for errors.",
    ),
    "Priors": (
        "Would vaguer prior assumptions give the same result?",
        "Yes, nearly.",
        "No. Some estimates would move.",
    ),
    "Identification": (
        "Do the data, more than the prior assumptions, decide the estimates?",
        "Yes.",
        "Not all of them. The data say little about some.",
    ),
    "Predictions": ("Does the model reproduce the answers?", "Yes.", "No."),
    "Ends and centre": (
        "Does the model reproduce how often each kind of answer was given?",
        "Yes.",
        "No. Its predicted shares of these answers are off.",
    ),
    "Transitivity": (
        "Does one ranking account for every pair?",
        "Yes.",
        "No. Some pairs depart from it, so a worth is an average over the opponents.",
    ),
    "Skipping": (
        "Does the model reproduce who skipped what?",
        "Yes.",
        "No. Its account of the skips should not be relied on.",
    ),
    "Groups": (
        "Does the model include everything in the data that the preferences vary with?",
        "Nothing else was found.",
        "No. The appendix names what it leaves out. The intervals may be too narrow.",
    ),
    "Judges": (
        "Do all judges answer as the model expects?",
        "None stands out as careless.",
        "No. Some stand out, as the findings say.",
    ),
    "Objects": (
        "Does one worth describe each object?",
        "Yes.",
        "No. For some, which the appendix names, it tells only part of how they fare.",
    ),
}


def cautions(fit: Fit) -> list[str]:
    """What a reader must know before any result."""
    found = []
    if not fit.convergence.ok:
        fault = "failed its own check" if fit.is_approximate else "did not converge"
        found.append(
            f"Do not rely on these results: the computation {fault}, so every figure below may be "
            "wrong. It should be run again with more care."
        )
    if doubts := [_REMEDY.split(doubt)[0] for doubt in fit.model.doubts]:
        more = f" The appendix has {len(doubts) - 3} more." if len(doubts) > 3 else ""
        found.append(f"The data may not have been read as meant. {' '.join(doubts[:3])}{more}")
    return found


def lay_checks(findings: list[Finding]) -> list[Check]:
    """Each check's question, its answer and whether it passed. Doubts are among the cautions."""
    rows = []
    for finding in findings:
        if finding.check != "Data":
            question, passed, failed = _CHECKS[finding.check]
            answers = {True: passed, False: failed, None: "This could not be checked."}
            rows.append((question, answers[finding.ok], finding.ok))
    return rows


def reliability_sentences(fit: Fit, checks: list[Check]) -> list[str]:
    """The reliability, and a count of the checks."""
    row = fit.reliability().iloc[0]
    sentences = [
        f"The reliability is {row['estimate']:.2f} (95% interval {row['lower']:.2f} to "
        f"{row['upper']:.2f}), where 1 means that the study recovers all the real differences "
        "between these objects, and 0 none."
    ]
    outcomes = [ok for *_, ok in checks]
    made = len(outcomes) - outcomes.count(None)
    if failed := outcomes.count(False):
        sentences.append(f"{failed} of the {plural(made, 'check')} below found a problem.")
    else:
        sentences.append(f"The {plural(made, 'check')} below found no problem.")
    if None in outcomes:
        sentences.append(f"Another {outcomes.count(None)} could not be made.")
    return sentences


def judge_sentences(fit: Fit, order: Order, progress: bool) -> list[str]:
    """Whether any judge looks careless, and what a short refit without them shows."""
    data = fit.model.data
    if len(data.judges) < 2:
        return []
    if any(finding.check == "Judges" for finding in fit.diagnose().unchecked):
        return ["Whether any judge was careless could not be checked."]
    table = fit.judge_fit()
    flags = table["flag"][flagged_judges(table)]
    if not len(flags):
        return [
            f"None of the {len(table):,} judges stands out as careless. That is hard to detect in "
            "a judge who gave few answers."
        ]
    careless = int(flags.isin(CARELESS).sum())
    kinds = {
        "possibly careless (random, reversed or one-sided answers)": careless,
        "unusual in their use of the scale": len(flags) - careless,
    }
    counts = joined(f"{count:,} as {kind}" for kind, count in kinds.items() if count)
    found = f"Of the {len(table):,} judges, a check marks {counts}. All are kept in the results."
    if len(data) > _MOST_ROWS or len(data.objects) > _MOST_OBJECTS:
        return [found, "The study is too large to be fitted again without them for this report."]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            without = fit.without_flagged(chains=4, draws=500, progress=None if progress else False)
        except SpecError, DataError:
            return [found, "The model could not be fitted without them."]
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        return [found, "A fit without them did not converge, so their effect is not known."]
    return [found, *change_sentences(order, without)]


def change_sentences(order: Order, without: pd.DataFrame) -> list[str]:
    """What `fit.without_flagged()` changed. A swap of objects that were close is no reversal."""
    table = without.loc[order.names]
    kept = np.flatnonzero(table["rank_without"].notna())
    ranks, names = table["rank_without"].iloc[kept].to_numpy(int), order.names[kept]
    swapped = np.triu(ranks[:, None] > ranks)
    overturned = np.argwhere(swapped & (order.ahead(kept, kept) >= CLEAR))
    leader = names[ranks.argmin()]
    if len(overturned):
        above, below = names[overturned[0]]
        more = f", and {plural(len(overturned) - 1, 'other clear pair')} swap too"
        change = f"the ranking changes: {below} passes {above}{more if len(overturned) > 1 else ''}"
    elif swapped.any():
        change = "only objects that could not be told apart change places"
    else:
        change = "the order is the same"
    before, after = table.loc[leader, ["p_best", "p_best_without"]]
    sentences = [
        f"Without them, {change}.",
        f"{leader} {'still' if leader == order.names[0] else 'then'} ranks first, and is the best "
        f"with a probability of {percent(after)} ({percent(before)} with all judges).",
    ]
    if lost := len(table) - len(kept):
        sentences.append(f"{plural(lost, 'object')} could not be ranked without them.")
    return sentences
