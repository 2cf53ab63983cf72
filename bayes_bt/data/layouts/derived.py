"""Pairs derived from one value for each judge and object: a rating, a time or a rank.

A judge's m values make m (m - 1) / 2 pairs, and two pairs that share an object are correlated. If
that correlation is rho, an object's total over its pairs has 1 + (m - 2) rho times the variance
that independence would give it. Each pair is discounted by that factor.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.data import columns, numerals
from bayes_bt.data.answers import Codes, read_answers
from bayes_bt.data.assembly import assemble, pick
from bayes_bt.data.labels import as_names
from bayes_bt.data.layouts.long import row_numbers
from bayes_bt.data.records import plural, refuse_too_many
from bayes_bt.data.scales import Categories, Metric, Scale
from bayes_bt.data.suspicions import odd_marks, stray_codes
from bayes_bt.data.tables import remark
from bayes_bt.data.trials import only_trials
from bayes_bt.errors import DataError, SpecError, listing, require_choice

# For differences it is 1/2. For their signs it is 1/3, the variance of Kendall's statistic.
_CORRELATION = {"rating": 1 / 2, "time": 1 / 2, "rank": 1 / 3}

type Values = Hashable | Sequence[Hashable] | Mapping[Hashable, object]


def derived_fields(
    frame: pd.DataFrame,
    *,
    kind: str,
    values: Values,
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
    picked, others = _long_form(frame, values, item, judge, partial(_numbers, kind, scale, skipped))
    value = picked["values"].to_numpy()
    (judges,), _ = columns.names(*as_names(picked["judge"]), case_sensitive=case_sensitive)
    (items,), names = columns.names(*as_names(picked["item"]), case_sensitive=case_sensitive)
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
        doubts=[*_doubts(kind, value, scale, len(names), others)],
        **shared,
    ) | {"discount": 1 / (1 + (sizes[judges[a]] - 2) * _CORRELATION[kind])}


def _long_form(
    frame: pd.DataFrame,
    values: Values,
    item: Hashable,
    judge: Hashable,
    read: Callable[[pd.Series], np.ndarray],
) -> tuple[dict[str, pd.Series], pd.DataFrame]:
    """A row for each judge and object, with its value as a number."""
    if not isinstance(values, list | Mapping):
        if item is None or judge is None:
            raise SpecError("With one column of values, name the item and judge columns too.")
        picked, others = only_trials(
            *pick(frame, values=values, item=item, judge=judge), ("item", "item")
        )
        return picked | {"values": pd.Series(read(picked["values"]), others.index)}, others
    picked, frame = pick(frame, judge=judge)
    labels = [columns.find(frame, name, "values") for name in values]
    names = list(values.values()) if isinstance(values, Mapping) else _object_names(frame, labels)
    rows = np.repeat(np.arange(len(frame)), len(labels))
    others = frame.drop(columns=labels).iloc[rows]
    numbers = np.column_stack([read(frame[label]) for label in labels]).ravel()
    return {
        "values": pd.Series(numbers, others.index),
        "item": pd.Series(names * len(frame), others.index, name="values"),
        "judge": picked.get("judge", row_numbers(frame)).iloc[rows],
    }, others


def _object_names(frame: pd.DataFrame, labels: list[Hashable]) -> list[Any]:
    """The columns' names; but a survey's "Q1_2", asked as "Rate each - tea", is tea."""
    questions = [frame.attrs.get("questions", {}).get(label, "") for label in labels]
    names = [question.rpartition(" - ")[2] for question in questions]
    numbered = all(re.fullmatch(r"Q\w*\d", str(label)) for label in labels)
    if not (numbered and all(names) and len(set(names)) == len(names)):
        return labels
    remark(frame, "notes", "The objects are named as in the questions' texts.")
    return names


def _numbers(
    kind: str, scale: Metric | None, skipped: Iterable[object], cells: pd.Series
) -> np.ndarray:
    if scale is not None:
        return read_answers(cells, scale, Codes.of(skipped)).share
    numbers = numerals.amounts(cells, whole=False, blank_allowed=True, skipped=skipped)
    if kind == "time" and (zero := numbers == 0).any():
        raise DataError(f"A time is 0 in {columns.places(cells, zero)}; correct or blank it.")
    return numbers


def _doubts(
    kind: str, value: np.ndarray, scale: Metric | None, n_objects: int, rows: pd.DataFrame
) -> Iterator[str]:
    remedy = "declare it with skipped=[...] (--skipped)"
    if scale is not None:
        yield from odd_marks(value, scale, rows, of_pairs=False)
    elif kind == "time":
        yield from stray_codes(value, rows, "The time", remedy)
    elif (odd := (value < 1) | (value > n_objects)).any():
        yield (
            f"Ranks of {n_objects} objects run from 1 to {n_objects}, but "
            f"{listing(map(columns.text, np.unique(value[odd])))} is in "
            f"{columns.places(rows, odd)}. If it means not ranked, {remedy}."
        )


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
