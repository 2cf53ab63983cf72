"""Summaries of posterior draws."""

import numpy as np
import pandas as pd

from bayes_bt.results import quantities
from bayes_bt.results.base import LEVEL

TAILS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]


def summarise_draws(values: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """The mean, the standard deviation and the interval of each column."""
    # Sorting is vectorised, so it beats the partitioning that np.quantile would do on its own.
    ordered = np.array(values.T, order="C")
    ordered.sort()
    below, part = np.divmod(np.multiply(TAILS, len(values) - 1), 1)
    around = (ordered[:, np.minimum(below.astype(int) + step, len(values) - 1)] for step in (0, 1))
    lower, upper = (next(around) * (1 - part) + next(around) * part).T
    table = {"estimate": ordered.mean(1), "sd": ordered.std(1), "lower": lower, "upper": upper}
    return pd.DataFrame(table, index, dtype=float)


def rank_table(log_worth: np.ndarray, objects: pd.Index) -> pd.DataFrame:
    """The objects by mean log-worth, with rank intervals and the chance of being best."""
    ranks = quantities.chunked(quantities.ranks_of, log_worth.shape[1])(log_worth)
    summary = summarise_draws(ranks, objects)
    table = {
        "rank": quantities.ranks_of(log_worth.mean(0)[None])[0],
        "mean_rank": summary["estimate"],
        "rank_lower": np.floor(summary["lower"] + 1e-9).astype(int),
        "rank_upper": np.ceil(summary["upper"] - 1e-9).astype(int),
        "p_best": (ranks == 1).mean(0),
    }
    return pd.DataFrame(table, objects).sort_values("rank")


def rank_chances(log_worth: np.ndarray, objects: pd.Index, top: int) -> pd.DataFrame:
    """The chance of each of the `top` ranks, for the `top` objects."""
    best = np.argsort(-log_worth.mean(0))[:top]
    ranks = quantities.chunked(lambda x: quantities.ranks_of(x)[:, best], log_worth.shape[1])
    counts = [np.bincount(own, minlength=top + 1)[1 : len(best) + 1] for own in ranks(log_worth).T]
    places = pd.RangeIndex(1, len(best) + 1, name="rank")
    return pd.DataFrame(np.divide(counts, len(log_worth)), objects[best], places)
