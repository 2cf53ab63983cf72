"""Pairs derived from one value for each judge and object: a rating, a time or a rank.

A judge's m values make m (m - 1) / 2 pairs, and two pairs that share an object are correlated. If
that correlation is rho, an object's total over its pairs has 1 + (m - 2) rho times the variance
that independence would give it. Each pair is discounted by that factor.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.assembly import assemble, pick
from bayes_bt.data.records import plural, refuse_too_many
from bayes_bt.data.scales import Categories, Metric, Scale, read_answers
from bayes_bt.errors import DataError, SpecError, require_choice

# For differences it is 1/2. For their signs it is 1/3, the variance of Kendall's statistic.
_CORRELATION = {"rating": 1 / 2, "time": 1 / 2, "rank": 1 / 3}


def derived_fields(
    frame: pd.DataFrame,
    *,
    kind: str,
    values: Hashable | Sequence[Hashable],
    item: Hashable,
    judge: Hashable,
    scale: Metric | None,
    skipped: Iterable[object],
    case_sensitive: bool,
    **shared: Any,
) -> dict[str, Any]:
    """See `Comparisons.from_values`."""
    require_choice("kind", kind, _CORRELATION)
    if isinstance(scale, Metric) != (kind == "rating"):
        raise SpecError("Ratings, and only ratings, need scale=Metric(first=best, second=worst).")
    picked, others = _long_form(frame, values, item, judge)
    value = _numbers(picked["values"], kind, scale, skipped)
    (judges,), _ = columns.names(picked["judge"], case_sensitive=case_sensitive)
    (items,), names = columns.names(picked["item"], case_sensitive=case_sensitive)
    keys = pd.DataFrame({"judge": judges, "item": items, "row": np.arange(len(value))})
    if (twice := keys.duplicated(["judge", "item"], keep=False).to_numpy()).any():
        raise DataError(
            f"A judge has two values for one object in {columns.places(others, twice)}. "
            "Keep one, or average them."
        )
    keys = keys[~np.isnan(value)]
    sizes = np.bincount(keys["judge"], minlength=judges.max() + 1)
    refuse_too_many(int(sizes @ (sizes - 1) // 2))
    pairs = keys.merge(keys, on="judge").query("item_x < item_y")
    if pairs.empty:
        raise DataError("No judge has values for two objects; check the judge and item columns.")
    a, b = pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy()
    derived_scale, share, rule = _compare(kind, value[a], value[b], scale)

    notes = [f"Pairs are derived from {kind}s: {rule}. Each counts for less, as they overlap."]
    if absent := np.isnan(value).sum():
        notes.append(f"Absent, so in no pair: {plural(absent, kind)}.")
    if alone := (sizes < 2).sum():
        notes.append(f"With fewer than two values, so in no pair: {plural(alone, 'judge')}.")
    of_pair = [at for at in range(others.shape[1]) if _same(others.iloc[:, at], a, b)]
    if varying := others.columns.delete(of_pair).tolist():
        notes.append(f"Varying within a judge, so not kept as covariates: {varying}.")
    kept = others.iloc[a, of_pair]
    return assemble(
        first=pd.Series(names[items[a]], kept.index, name="first"),
        second=pd.Series(names[items[b]], kept.index, name="second"),
        share=share,
        scale=derived_scale,
        others=kept,
        judge=picked["judge"].iloc[a],
        ordered=False,
        case_sensitive=case_sensitive,
        notes=notes,
        **shared,
    ) | {"discount": 1 / (1 + (sizes[judges[a]] - 2) * _CORRELATION[kind])}


def _long_form(
    frame: pd.DataFrame, values: Hashable | Sequence[Hashable], item: Hashable, judge: Hashable
) -> tuple[dict[str, pd.Series], pd.DataFrame]:
    if not isinstance(values, list | tuple):
        if item is None or judge is None:
            raise SpecError("With one column of values, name the item and judge columns too.")
        return pick(frame, values=values, item=item, judge=judge)
    picked, frame = pick(frame, judge=judge)
    labels = [columns.find(frame, name, "values") for name in values]
    rows = np.repeat(np.arange(len(frame)), len(labels))
    others = frame.drop(columns=labels).iloc[rows]
    return {
        "values": pd.Series(frame[labels].to_numpy(object).ravel(), others.index, name="values"),
        "item": pd.Series(labels * len(frame), others.index, name="values"),
        "judge": picked["judge"].iloc[rows] if picked else pd.Series(rows + 1, others.index),
    }, others


def _numbers(
    cells: pd.Series, kind: str, scale: Metric | None, skipped: Iterable[object]
) -> np.ndarray:
    if scale is not None:
        return read_answers(cells, scale, skipped, ())[0]
    codes, uniques = columns.distinct(cells)
    declared = columns.code_keys(skipped)
    blank = np.array([columns.key(value) in declared for value in uniques])[codes]
    numbers = columns.amounts(cells.astype(object).mask(blank), whole=False, blank_allowed=True)
    if kind == "time" and (zero := numbers == 0).any():
        raise DataError(f"A time is 0 in {columns.places(cells, zero)}; correct or blank it.")
    return numbers


def _compare(
    kind: str, own: np.ndarray, other: np.ndarray, scale: Metric | None
) -> tuple[Scale, np.ndarray, str]:
    if scale is not None:
        span = abs(scale.first - scale.second)
        return Metric(span, -span), (1 + own - other) / 2, "the difference between the two"
    if kind == "time":
        return (
            Metric(1, 0),
            other / (own + other),
            "the shorter wins, by its rival's share of the sum",
        )
    levels = [1, 0, -1] if (own == other).any() else [1, -1]
    return Categories(levels), (1 + np.sign(other - own)) / 2, "the lower number wins"


def _same(column: pd.Series, a: np.ndarray, b: np.ndarray) -> bool:
    codes = columns.distinct(column)[0]
    return bool((codes[a] == codes[b]).all())
