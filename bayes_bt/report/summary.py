"""The findings with which the report opens."""

from collections.abc import Collection

import pandas as pd

from bayes_bt.fit import Fit
from bayes_bt.report import differences, trust
from bayes_bt.report.order import Order, order_sentences
from bayes_bt.report.sides import side_sentences
from bayes_bt.report.words import percent
from bayes_bt.studies.skip_sensitivity import skip_verdict


def findings(
    fit: Fit,
    order: Order,
    *,
    skips: pd.DataFrame | str | None,
    groups: dict[str, pd.DataFrame],
    checks: list[trust.Check],
    unnamed: Collection[str],
    progress: bool,
) -> dict[str, str]:
    """A short paragraph on each topic that these data and this model can speak to."""
    topics = {
        "Ranking": order_sentences(order),
        "Differences": [
            *differences.covariate_sentences(fit, unnamed),
            *differences.group_sentences(fit, groups),
            *differences.class_sentences(fit),
        ],
        "Side bias": side_sentences(fit),
        "Skipped answers": skip_sentences(fit, skips),
        "Judges": trust.judge_sentences(fit, order, progress),
        "Reliability": trust.reliability_sentences(fit, checks),
    }
    return {topic: " ".join(sentences) for topic, sentences in topics.items() if sentences}


def skip_sentences(fit: Fit, skips: pd.DataFrame | str | None) -> list[str]:
    """How many were skipped, and the verdict of `skip_sensitivity`, or the reason for none."""
    if skips is None:
        return []
    data = fit.model.source
    count, shown = int(data.count[~data.answered].sum()), int(data.count.sum())
    verdict = "Whether that matters could not be checked."
    if not isinstance(skips, str):
        verdict = skip_verdict(skips)
    if "settled" in verdict:
        verdict += " (An ordering is settled if one object is clearly ahead of the other.)"
    return [
        f"Of {shown:,} comparisons, {count:,} ({percent(count / shown)}) had no answer.",
        verdict,
    ]
