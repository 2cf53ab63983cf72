"""Signs, seen while reading, that valid cells do not mean what they say. Each has its remedy."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.records import Records, plural
from bayes_bt.data.scales import Metric

_CODE = re.compile(r"-9|-?9+[789]|-?8{2,}|-?7{2,}")
_ENOUGH_MARKS, _ENOUGH_JUDGES, _LONG_RUN = 30, 8, 20


def stray_codes(numbers: np.ndarray, rows: pd.DataFrame, what: str, remedy: str) -> Iterator[str]:
    """Values such as -99 that lie far from all the others."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    ends = np.unique([*distinct[:3], *distinct[-3:]])
    codes = [value for value in ends if _CODE.fullmatch(f"{value:.10g}")]
    others = distinct[~np.isin(distinct, codes)]
    if len(others) < 2 or len(others) < len(distinct) - 3:
        return
    for code in codes:
        gap = max(others[0] - code, code - others[-1])
        is_rare = (numbers == code).mean() < 0.5
        if is_rare and (gap > (others[-1] - others[0]) / 2 + 1 or code <= -99 < 0 <= others[0]):
            yield (
                f"{what} {code:g} in {columns.places(rows, numbers == code)} is far from the "
                f"others, which run from {others[0]:g} to {others[-1]:g}. If it stands for no "
                f"answer, {remedy}."
            )


def odd_marks(
    share: np.ndarray, scale: Metric, rows: pd.DataFrame, *, of_pairs: bool
) -> Iterator[str]:
    """Codes among the marks, sliders that were never moved, and a scale declared too wide."""
    marks = scale.answers(share).round(9)
    yield from stray_codes(marks, rows, "The mark", "declare it with skipped=[...] (--skipped)")
    given = share[~np.isnan(share)]
    if len(given) < _ENOUGH_MARKS:
        return
    values, counts = np.unique(given[given % 0.5 > 0], return_counts=True)
    if len(values) >= 10:
        second, top = np.argsort(counts)[-2:]
        if counts[top] >= max(0.1 * len(given), 8, 4 * counts[second]):
            yield (
                f"{counts[top]:,} of {len(given):,} marks are {scale.answers(values[top]):g}, as "
                f"in {columns.places(rows, share == values[top])}. If the slider started there and "
                "was not moved, declare that mark with skipped=[...] (--skipped)."
            )
    one_sided = of_pairs and (given.min() > 0.5 or given.max() < 0.5)  # which has its own doubt
    if np.ptp(given) <= 0.5 + 1e-9 and not one_sided:
        yield (
            f"The marks run from {np.nanmin(marks):g} to {np.nanmax(marks):g}, which is at most "
            f"half of the scale from {scale.first:g} to {scale.second:g}. Check the scale's ends."
        )


def planned_blanks(blank: np.ndarray, judge: np.ndarray, rows: pd.DataFrame) -> Iterator[str]:
    """Most judges have equally many blanks, as when each is shown only some of the pairs."""
    blanks = np.bincount(judge, blank).astype(int)
    usual = np.bincount(blanks).argmax()
    alike = (blanks == usual).sum()
    # Real skips only add to the planned blanks, so nobody then has fewer.
    planned = alike >= 0.8 * len(blanks) or (2 * alike >= len(blanks) and usual == blanks.min())
    if len(blanks) >= _ENOUGH_JUDGES and usual and planned:
        yield (
            f"{alike:,} of {len(blanks):,} judges have exactly {plural(usual, 'blank')}, as in "
            f"{columns.places(rows, blank)}, and blanks count as skips. If those pairs were not "
            "shown, say so with not_shown=[None]; if they were skipped, with skipped=[None]."
        )


def pasted_rows(data: Records) -> Iterator[str]:
    """A run of rows that stands twice, in the same order."""
    rows = pd.DataFrame({"first": data.first, "second": data.second, "share": data.share})
    named = "judge" in data.roles  # else the judges are the rows' numbers, which a copy changes
    rows = rows.assign(count=data.count, judge=data.judge * named)
    codes = pd.factorize(pd.util.hash_pandas_object(rows, index=False))[0]
    size = len(codes)
    first_seen = np.zeros(codes.max() + 1, dtype=int)
    first_seen[codes[::-1]] = np.arange(size)[::-1]
    commonest = np.bincount(np.arange(size) - first_seen[codes], minlength=2)[1:].argmax() + 1
    for lag in sorted({int(commonest), size // 2} - {0}, reverse=True):
        breaks = np.flatnonzero(np.r_[True, codes[lag:] != codes[: max(size - lag, 0)], True])
        longest = np.diff(breaks).argmax()
        run = np.arange(breaks[longest], breaks[longest + 1] - 1)
        whole = 2 * len(run) == size == 2 * lag and size >= 12
        long = _LONG_RUN <= len(run) <= lag and (named or 3 * len(run) >= size)
        varied = len(np.unique(codes[run])) >= min(len(run) / 2, 6)
        if (whole or long) and varied and _same_covariates(data.covariates, run, run + lag):
            copy, original = (
                columns.places(data.covariates, [at]) for at in (run[0] + lag, run[0])
            )
            yield (
                f"The {plural(len(run), 'comparison')} from {copy} on repeat those from {original} "
                "on. If they were pasted or saved twice, remove one copy."
            )
            return


def _same_covariates(table: pd.DataFrame, original: np.ndarray, copy: np.ndarray) -> bool:
    """Whether the rows agree in all but the columns that number the rows or name their file."""
    return all(
        cells.iloc[original].reset_index(drop=True).equals(cells.iloc[copy].reset_index(drop=True))
        for name, cells in table.items()
        if name not in ("file", "source_file", "row_name") and not cells.is_unique
    )
