"""A search of the columns that a model leaves unused, for one by which the answers cluster."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from bayes_bt.checks.cluster_score import REPLICATIONS, Residuals, cluster_score, critical_score
from bayes_bt.checks.findings import Finding
from bayes_bt.checks.remedies import Remedy
from bayes_bt.data import column_kinds
from bayes_bt.data.records import Records, plural
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import combine
from bayes_bt.errors import DataError, SpecError, listing
from bayes_bt.results.answered import turned
from bayes_bt.results.quantities import outcomes

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

_FALSE_ALARMS = 0.005
# Up to this many levels are a covariate, and no sample of groups.
_FEW_LEVELS, _FEW_KINDS_OF_JUDGE = 4, 6
_BINS = 3
_ENOUGH_REPEATS = 30
# The rows that the tests read in all, and the fewest and the most for one column.
_BUDGET, _ROWS = 2_000_000, (5_000, 50_000)


class _Candidate(NamedTuple):
    """One way to split the answers. `binned` is true of the thirds of a quantity."""

    column: str
    levels: int
    of_judges: bool
    binned: bool


def groups(fit: Fit) -> Iterator[Finding]:
    """Whether the levels of any unused column shift the log-worths."""
    model, data = fit.model, fit.model.data
    found, tested, copies = _search(fit)
    if not found:
        message = (
            f"The answers do not cluster by {listing(tested, 6)}."
            if tested
            else "No unused column could group the answers."
        )
        if copies:
            message += f" Passed over as records of the answer: {listing(copies, 4)}."
        if data.unsaved:
            message += (
                f" The saved fit lacks {plural(data.unsaved, 'unused column')}; the search covers "
                "those only before saving."
            )
        yield Finding("Groups", True, message)
        return
    best, *rest = found
    offered, obstacle = _remedies(model, best)
    by = repr(best.column) if best.binned else f"the {best.levels:,} levels of {best.column!r}"
    message = f"The worths differ by {by}, which the model does not use. "
    if offered:
        message += f"Try {', or '.join(remedy.words for remedy in offered)}."
    else:
        message += f"The model cannot take that column as things stand: {obstacle}"
    if offered and "groups" in offered[0].changes:
        message += " Until then the intervals are too narrow for new levels of it."
    if others := [*dict.fromkeys(c.column for c in rest if c.column != best.column)]:
        message += f" Then check again, since they also differ by {listing(others, 4)}."
    yield Finding("Groups", False, message, offered)


def _search(fit: Fit) -> tuple[list[_Candidate], list[str], list[str]]:
    """The splits that cluster, clearest first; the columns tested; and those of the answer."""
    data, used = fit.model.data, fit.model.design.covariates
    unused = [name for name in data.covariates if name not in used]
    if not unused:
        return [], [], []
    rows = data.source_rows[data.answered[data.source_rows]]
    rng, most = fit.generator(None, "groups"), int(np.clip(_BUDGET // len(unused), *_ROWS))
    signs = 2 * rng.integers(2, size=(min(most, len(rows)), REPLICATIONS)).astype(np.float32) - 1
    residuals, scores, copies = None, {}, []
    for name in unused:
        for candidate, level in _splits(data, name):
            if residuals is None:
                residuals, expected = _residuals(fit, rows)
            level = level[rows]
            if _names_objects(residuals, level):
                continue
            may_copy = not (candidate.of_judges or column_kinds.named_as_ids(name))
            if may_copy and column_kinds.named_as_outcome(name):
                copies.append(name)
                continue
            score = cluster_score(residuals, level, signs, rng)
            if may_copy and score > critical_score(_FALSE_ALARMS, 1):
                ordered = column_kinds.is_number(data.covariates[name])
                if _follows_answer(residuals, expected, level, ordered=ordered):
                    copies.append(name)
                    continue
            scores[candidate] = score
    limit = critical_score(_FALSE_ALARMS, max(len(scores), 1))
    found = sorted((c for c in scores if scores[c] > limit), key=lambda c: -scores[c])
    return found, [*dict.fromkeys(c.column for c in scores)], copies


def _splits(data: Records, name: str) -> Iterator[tuple[_Candidate, np.ndarray]]:
    """The ways in which a column could group the rows, with each row's level or -1."""
    values = data.covariates[name]
    number = column_kinds.is_number(values)
    level, levels = pd.factorize(values, sort=number)
    if len(levels) < 2:
        return
    of_judges, many = column_kinds.holds_judges(data, level), len(levels) > _FEW_LEVELS
    if of_judges and many and number and not column_kinds.holds_ids(values):
        own = level[data.first_rows]
        edges = np.quantile(own[own >= 0], np.arange(1, _BINS) / _BINS)
        thirds = np.where(level < 0, -1, np.searchsorted(edges, level))
        yield _Candidate(name, _BINS, of_judges, binned=True), thirds
    measured = number and not column_kinds.is_whole(values) and len(levels) > _FEW_KINDS_OF_JUDGE
    # Row numbers, free text and copies of the judges have about a level for each.
    holders = len(data.judges) if of_judges else data.count.sum()
    if not measured and len(levels) <= holders / 1.5:
        yield _Candidate(name, len(levels), of_judges, binned=False), level


def _residuals(fit: Fit, rows: np.ndarray) -> tuple[Residuals, np.ndarray]:
    """With the expected shares. They are a new judge's, since tastes would absorb a classroom."""
    model, data, point = fit.model, fit.model.data, fit.points.mean(0, keepdims=True)
    design = Design(model.design.shared_effects, data)
    expected = outcomes(model, design, point, pooled=True, vector=point[:, : design.size])["share"]
    turn = turned(data)
    first, second = np.where(turn, [data.second, data.first], [data.first, data.second])[:, rows]
    share, mean = (np.where(turn, 1 - s, s)[rows] for s in (data.share, expected[0]))
    judge = data.judge[rows] if len(data.judges) > 1 else np.arange(len(rows))
    # An advantage of being first would pass for a shift wherever an object keeps to one side.
    advantage = (share - mean).mean() if data.ordered else 0
    return Residuals(first, second, judge.astype(np.int64), share - mean - advantage), mean


def _names_objects(residuals: Residuals, level: np.ndarray) -> bool:
    """Whether a level's rows nearly all hold one object, as with the id of an object or a pair."""
    rows = np.flatnonzero(level >= 0)
    if len(rows) > _ROWS[1]:  # some whole levels show it as well as all
        rows = rows[level[rows] <= np.quantile(level[rows], _ROWS[1] / len(rows))]
    objects = np.r_[residuals.first[rows], residuals.second[rows]]
    size = objects.max(initial=0) + 1
    cells, counts = np.unique(np.tile(level[rows], 2) * size + objects, return_counts=True)
    commonest = np.zeros(level.max() + 1)
    np.maximum.at(commonest, cells // size, counts)
    # With two objects, or a reference that is always shown, that holds of any column.
    always = np.bincount(np.r_[residuals.first, residuals.second]).max() >= 0.9 * len(level)
    return bool(commonest.sum() >= 0.9 * len(rows)) and not always


def _follows_answer(
    residuals: Residuals, expected: np.ndarray, level: np.ndarray, *, ordered: bool
) -> bool:
    """Whether the column seems a result of the answer, as a score or a response time is."""
    given = level >= 0
    first, second, _, residual = (field[given] for field in residuals)
    expected, level = expected[given], level[given]
    # A copy tells most of the answer with the favourite's side, or all of it with the pair.
    if _spread_within(residual, level, expected > 0.5) < 0.5 * residual.var():
        return True
    by_pair = _spread_within(residual, first, second)
    if _spread_within(residual, level, first, second) < 0.1 * by_pair < np.inf:
        return True
    counts = np.bincount(level)
    if not ordered or (freedom := np.count_nonzero(counts) - 2) < 2:
        return False
    # Ids are in no order, while a measure rises with the first side, the favourite or the margin.
    rank = (counts.cumsum() - counts / 2)[counts > 0]
    for trait in (residual, residual * np.sign(expected - 0.5), abs(residual + expected - 0.5)):
        means = np.bincount(level, trait)[counts > 0] / counts[counts > 0]
        (a, both), (_, b) = np.cov(rank, means, aweights=counts[counts > 0])
        if b > 1e-12 and both**2 > a * b * stats.beta.isf(0.002, 0.5, freedom / 2):
            return True
    return False


def _spread_within(values: np.ndarray, *keys: np.ndarray) -> float:
    """The variance among rows that agree in the keys; infinite if too few do."""
    kind, examples = combine(keys, len(values))
    within = values - (np.bincount(kind, values) / np.bincount(kind))[kind]
    freedom = len(values) - len(examples)
    return float(within @ within / freedom) if freedom >= _ENOUGH_REPEATS else np.inf


def _remedies(model: Model, found: _Candidate) -> tuple[tuple[Remedy, ...], str]:
    """The fittest remedy that the model can take, or else what stands in the way."""
    name = found.column
    term = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
    if not found.binned and model.data.covariates[name].dtype not in ("category", bool):
        term = f"C({term})"
    formula = model.options["worth"].strip()
    formula = f"~ {term}" if formula.strip("~ ") == "1" else f"{formula} + {term}"
    columns = [*(str(effect.column) for effect in model.design.group_effects), name]
    as_term = Remedy(f"worth={formula!r}", {"worth": formula})
    as_groups = Remedy(f"groups={columns!r}", {"groups": columns})
    few = found.levels <= (_FEW_KINDS_OF_JUDGE if found.of_judges else _FEW_LEVELS)
    obstacles = []
    for remedy in [as_term] if few else [as_groups, as_term]:
        try:
            model.replace(**remedy.changes)
        except (SpecError, DataError) as error:
            obstacles.append(str(error))
        else:
            return (remedy,), ""
    return (), obstacles[0]
