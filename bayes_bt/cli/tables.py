"""The tables that `bayes-bt table` gives of a saved fit."""

from argparse import Namespace
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

import bayes_bt as bt


class Table(NamedTuple):
    """A title, and how to make the table of a fit under the command's options."""

    title: str
    make: Callable[["bt.Fit", Namespace], pd.DataFrame]


TABLES = {
    "groups": Table(
        "Worths within each group, with 95% intervals",
        lambda fit, options: fit.group_worths(options.by),
    ),
    "judges": Table("How each judge fits", lambda fit, _: _flagged_first(fit.judge_fit())),
    "objects": Table("How each object fits", lambda fit, _: _flagged_first(fit.object_fit())),
    "without-flagged": Table(
        "The ranking with and without the flagged judges", lambda fit, _: fit.without_flagged()
    ),
    "reliability": Table("Reliability", lambda fit, _: fit.reliability()),
    "check": Table(
        "Observed and replicated answers", lambda fit, options: fit.predictive_check(options.by)
    ),
}


def _flagged_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("flag", key=lambda flags: flags == "", kind="stable")
