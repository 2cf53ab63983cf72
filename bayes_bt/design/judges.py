"""Effects that belong to single judges, and the membership of latent classes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.records import Records, components
from bayes_bt.design.effects import Effect, Feed, Loadings, fixed_loadings, one_hot, two_sided
from bayes_bt.design.terms import Terms
from bayes_bt.errors import DataError, listing

STRETCH_CHANNELS = ("stretch", "mean_stretch")


def taste_effect(data: Records) -> Effect:
    """A shift of the log-worth for each judge and each object that the judge saw."""
    size = len(data.objects)

    def keys(rows: Records) -> np.ndarray:
        return rows.judge * size + np.stack([rows.first, rows.second])

    seen, sides = np.unique(keys(data), return_inverse=True)
    # A judge's answers show only differences, within each connected group of objects.
    group = pd.factorize(components(sides[0], sides[1], len(seen)))[0]
    slots = pd.Index(seen[np.argsort(group, kind="stable")])

    def feed(rows: Records) -> Loadings:
        first, second = (slots.get_indexer(side) for side in keys(rows))
        return two_sided(first, second, len(slots))

    owners, objects = np.divmod(slots.to_numpy(), size)
    levels = pd.MultiIndex(
        [data.judges, data.objects], [owners, objects], names=["judge", "object"]
    )
    return Effect(
        "taste",
        {"eta": feed},
        levels=levels,
        groups=np.bincount(group),
        random=True,
        owners=owners,
        shifts={"eta": 1.0},
        sides=2,
    )


def stretch_effect(data: Records, *, centred: bool) -> Effect:
    """The log of each judge's factor on eta.

    Its mean over the judges is subtracted. Otherwise it would trade against the size of every
    worth at once, along a curved ridge that the sampler crosses slowly.
    """
    size = len(data.judges)
    feeds = (_by_judge(1.0), fixed_loadings(np.full(size, centred / size)))
    return Effect(
        "stretch",
        dict(zip(STRETCH_CHANNELS, feeds, strict=True)),
        levels=data.judges,
        zero_sum="levels",
        random=True,
        owners=np.arange(size),
        shifts={"stretch": 1.0},
    )


def leaning_effect(data: Records, name: str, loadings: Mapping[str, float]) -> Effect:
    """A shift of some of the family's channels for each judge."""
    feeds = {channel: _by_judge(loading) for channel, loading in loadings.items()}
    owners = np.arange(len(data.judges))
    return Effect(name, feeds, levels=data.judges, random=True, owners=owners, shifts=loadings)


def membership_effect(data: Records, formula: str, classes: int) -> Effect:
    """The log-odds of each class, which may follow a judge's covariates."""
    terms = Terms(formula, data.covariates, data.judge_weight, "membership")
    if (varies := terms.index != terms.index[data.first_rows][data.judge]).any():
        raise DataError(
            f"membership={formula!r} must describe a judge, but it changes within "
            f"{listing(data.judges[np.unique(data.judge[varies])])}, in "
            f"{columns.places(data.covariates, varies)}. Use covariates of the judges alone."
        )
    feeds = {"membership": fixed_loadings()}
    return Effect("membership", feeds, terms, zero_sum="classes", classes=classes)


def _by_judge(loading: float) -> Feed:
    def feed(rows: Records) -> Loadings:
        size = len(rows.judges)
        return Loadings(one_hot(np.arange(size), size, loading), rows.judge)

    return feed
