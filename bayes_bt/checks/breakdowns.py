"""Predictive checks of the mean answer: by pair, and by object within the levels of a column."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_bt.checks import predictive, skipping
from bayes_bt.data import column_kinds, columns
from bayes_bt.data.records import Records
from bayes_bt.errors import SpecError
from bayes_bt.results.draws import TAILS

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

_MOST_VALUES, _BINS = 10, 4


def predictive_check(fit: Fit, by: str | None, seed: int | None) -> pd.DataFrame:
    """`Fit.predictive_check` documents it."""
    data = fit.model.data.singly()
    if by is not None and not isinstance(by, str):
        raise SpecError(f"by={by!r} is not valid; give 'judge', 'pair' or the name of one column.")
    if by is None or by in ("judge", data.roles.get("judge")):
        return predictive.answer_shares(fit, predictive.replications(fit, seed), by and "judge")
    if by == "skips":
        return skipping.skip_counts(fit, predictive.replications(fit, seed))
    if by == "pair":
        low, high = np.sort([data.first, data.second], axis=0)
        sides = np.where(data.first == low, [[True], [False]], [[False], [True]])
        axes = [data.objects.rename("first"), data.objects.rename("second")]
        cell = np.where(sides, low.astype(np.int64) * len(data.objects) + high, -1)
        return _mean_shares(data, predictive.replications(fit, seed), cell, axes)
    name = data.column_named(by, "by is 'judge', 'pair', 'skips' or a column")
    level, levels = _levels(fit, data.covariates[name])
    # The fitted tastes have absorbed whatever sets one kind of judge apart.
    replicated = predictive.replications(
        fit, seed, new_judges=column_kinds.holds_judges(data, level)
    )
    cell = level * len(data.objects) + np.stack([data.first, data.second])
    axes = [
        levels.rename(f"{name} level" if name == "object" else name),
        data.objects.rename("object"),
    ]
    return _mean_shares(data, replicated, cell, axes)


def _levels(fit: Fit, values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's level, and their names. A quantity with many values is cut in quarters."""
    design = fit.model.design
    named = column_kinds.holds_ids(values) or any(
        effect.column == values.name or (effect.terms and effect.terms.has_levels(values.name))
        for effect in design.effects.values()
    )
    dated = pd.api.types.is_datetime64_any_dtype(values)
    level, levels = pd.factorize(values, sort=True)
    labels = [columns.text(each) for each in levels]
    if (column_kinds.is_number(values) or dated) and not named and len(levels) > _MOST_VALUES:
        quantiles = np.quantile(level[level >= 0], np.arange(1, _BINS) / _BINS, method="lower")
        # A value that most rows have must not take all the others into its bin.
        last = np.unique([*np.minimum(quantiles, len(levels) - 2), len(levels) - 1])
        ends = [[levels[at] for at in pair] for pair in zip([0, *last[:-1] + 1], last, strict=True)]
        style = "%Y-%m-%d %H:%M" if dated else ".8g"
        labels = [" to ".join(dict.fromkeys(format(end, style) for end in pair)) for pair in ends]
        level = np.where(level < 0, -1, np.searchsorted(last, level))
    return np.where(level < 0, len(labels), level), pd.Index([*labels, "(blank)"])


def _mean_shares(
    data: Records, replicated: np.ndarray, cell: np.ndarray, axes: list[pd.Index]
) -> pd.DataFrame:
    """`cell` is (2, rows): where the first and the second object's share counts, or -1."""
    side, row = np.nonzero(cell >= 0)
    cells, place = np.unique(cell[side, row], return_inverse=True)
    signed = sparse.csr_array((1.0 - 2 * side, (place, row)), (len(cells), len(data)))
    counting = abs(signed)
    answers = counting @ data.answered
    seen = answers > 0
    with np.errstate(invalid="ignore"):
        means = [
            signed @ np.nan_to_num(share - 0.5) / (counting @ ~np.isnan(share))
            for share in (data.share, *replicated)
        ]
    # Rounding keeps equal means equal, in whatever order they were summed.
    shares = np.round(0.5 + np.array(means)[:, seen], 12)
    observed, expected = shares[:1], shares[1:]
    ordered, given = np.sort(expected, axis=0), (~np.isnan(expected)).sum(0)
    tails = np.rint(np.outer(TAILS, np.maximum(given - 1, 0))).astype(int)
    lower, upper = np.take_along_axis(ordered, tails, 0)
    table = {
        "observed": observed[0],
        "expected": np.ma.masked_invalid(expected).mean(0).filled(np.nan),
        "lower": lower,
        "upper": upper,
        "p_value": predictive.two_sided(observed, expected),
        "answers": answers[seen].astype(int),
    }
    codes = np.divmod(cells[seen], len(axes[1]))
    index = pd.MultiIndex.from_arrays([axis[at] for axis, at in zip(axes, codes, strict=True)])
    return pd.DataFrame(table, index)
