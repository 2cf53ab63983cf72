"""Plots. Each takes a fit, or the table that it would draw, and returns a matplotlib figure."""

from bayes_bt.plots.checks import predictive, skips, trace
from bayes_bt.plots.planning import plan
from bayes_bt.plots.rankings import difference, group_worths, ranks, wins, worths, worths_by
from bayes_bt.plots.sensitivity import prior_sensitivity, slope_sensitivity, sweep

__all__ = [
    "difference",
    "group_worths",
    "plan",
    "predictive",
    "prior_sensitivity",
    "ranks",
    "skips",
    "slope_sensitivity",
    "sweep",
    "trace",
    "wins",
    "worths",
    "worths_by",
]
