"""The effects that make up the log-odds of skipping.

They feed three channels, and a comparison with latent score s is skipped with log-odds

    skip + s slope + (1 - s^2) indifference
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_bt.data.records import Records
from bayes_bt.design.effects import (
    Effect,
    Feed,
    Loadings,
    fixed_loadings,
    holds_any,
    one_hot,
    two_sided,
)
from bayes_bt.design.terms import Terms, combine
from bayes_bt.errors import SpecError, listing


def skip_effects(data: Records, by: str, formula: str, affected: np.ndarray) -> list[Effect]:
    """The alphas, and the covariates that shift them all alike."""
    if by == "common":
        effects = [Effect("skip", {"skip": fixed_loadings()})]
    elif by == "object":
        effects = [Effect("skip", {"skip": _by_object(affected, 1)}, levels=data.objects[affected])]
    else:
        feed, labels = _by_pair(data, affected, 1)
        effects = [Effect("skip", {"skip": feed}, levels=labels)]
    terms = Terms(formula, data.covariates, data.judge_weight, "missing: formula", "dropped")
    if terms.names:
        effects.append(Effect("skip_effects", {"skip": fixed_loadings()}, terms))
    return effects


def slope_effect(
    data: Records, by: str, affected: np.ndarray, slopes: Mapping[object, float] | None
) -> Effect:
    """The betas of the selection model."""
    if by == "pair":
        feed, labels = _by_pair(data, affected, -1)
        return Effect(
            "slope", {"slope": feed}, levels=labels, fixed=_for_pairs(data, labels, slopes)
        )
    return Effect(
        "slope",
        {"slope": _by_object(affected, -1)},
        levels=data.objects[affected],
        zero_sum="levels" if len(affected) == len(data.objects) and slopes is None else None,
        fixed=_for_objects(data, affected, slopes),
    )


def published_slope_effect(
    data: Records, affected: np.ndarray, slopes: Mapping[object, float] | None
) -> Effect:
    """prefmod's betas. Comparison j carries beta_j once for each skipped pair with object j."""

    def feed(rows: Records) -> Loadings:
        size, skipped = len(rows.objects), ~rows.answered
        holding = np.zeros((len(rows.judges), size))
        for side in (rows.first, rows.second):
            np.add.at(holding, (rows.judge[skipped], side[skipped]), 1)
        pair = np.minimum(rows.pair, size - 1)
        side = np.sign(rows.second - rows.first)
        times = np.where(rows.pair < size, side * holding[rows.judge, pair], 0)
        kind, examples = combine([pair, times], len(rows))
        return Loadings(one_hot(pair[examples], size, times[examples])[:, affected], kind)

    fixed = _for_objects(data, affected, slopes)
    return Effect("slope", {"slope": feed}, levels=data.objects[affected], fixed=fixed)


def _by_object(affected: np.ndarray, sign: float) -> Feed:
    def feed(rows: Records) -> Loadings:
        matrix, index = two_sided(rows.first, rows.second, len(rows.objects), sign)
        return Loadings(matrix[:, affected], index)

    return feed


def _by_pair(data: Records, affected: np.ndarray, sign: float) -> tuple[Feed, pd.Index]:
    """One level for each pair that was shown, loaded with `sign` where it was shown reversed."""
    possible = np.flatnonzero(holds_any(data, affected))
    pairs, at = np.unique(data.pair[possible], return_index=True)
    low, high = np.sort([data.first[possible[at]], data.second[possible[at]]], axis=0)
    labels = pd.Index(data.objects[low] + " : " + data.objects[high], name="pair")
    identity = sparse.eye_array(len(pairs), format="csr")
    unlisted = sparse.csr_array((1, len(pairs)))
    matrix = sparse.vstack([identity, sign * identity, unlisted], format="csr")

    def feed(rows: Records) -> Loadings:
        level = pd.Index(pairs).get_indexer(rows.pair)
        turned = np.where(rows.first > rows.second, len(pairs), 0)
        return Loadings(matrix, np.where(level < 0, 2 * len(pairs), level + turned))

    return feed, labels


def _for_objects(
    data: Records, affected: np.ndarray, slopes: Mapping[object, float] | None
) -> np.ndarray | None:
    if slopes is None:
        return None
    values = np.zeros(len(data.objects))
    values[data.locate(list(slopes), "slopes")] = list(slopes.values())
    if len(ignored := np.setdiff1d(np.flatnonzero(values), affected)):
        raise SpecError(f"slopes names {listing(data.objects[ignored])}; add it to affected too.")
    return values[affected]


def _for_pairs(
    data: Records, labels: pd.Index, slopes: Mapping[object, float] | None
) -> np.ndarray | None:
    if slopes is None:
        return None
    values = np.zeros(len(labels))
    for pair, slope in slopes.items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise SpecError(f"With by='pair', slopes needs keys such as ('A', 'B'), not {pair!r}.")
        sides = data.locate(list(pair), "slopes")
        if (label := " : ".join(data.objects[np.sort(sides)])) not in labels:
            raise SpecError(f"slopes names {pair!r}, which was never shown; remove it.")
        values[labels.get_loc(label)] = slope * np.sign(sides[1] - sides[0])
    return values
