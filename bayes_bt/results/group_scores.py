"""The joint density of all the answers of a new judge, or of a new group."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_bt.components.groups import group_levels, levels_of
from bayes_bt.engine.group_integral import GroupIntegral
from bayes_bt.engine.judge_integral import JudgeIntegral
from bayes_bt.engine.node_error import node_error
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.results.judge_draws import lacks_judge_effects
from bayes_bt.results.quantities import chunked
from bayes_bt.threads import in_threads

if TYPE_CHECKING:
    from bayes_bt.model import Model

_NODES, _FINE_DRAWS = 32, 8
# An approximate fit's posterior is narrow, so the error of a few nodes hardly changes at all.
_NODES_IF_NARROW, _FINE_DRAWS_IF_NARROW = 8, 2
_POINTS_FOR_A_THREAD = 100


def judge_densities(
    model: Model, likelihood: Likelihood, points: np.ndarray, judges: np.ndarray
) -> np.ndarray:
    """(points, judges): each one's log-likelihood, with any effects of their own integrated out."""
    if not likelihood.design.judge_effects:
        by_judge = chunked(lambda x: likelihood.by_judge(x)[:, judges], likelihood.width)
        return by_judge(points[:, : likelihood.design.size])
    integral = JudgeIntegral(likelihood, model.priors, points.mean(0, dtype=float))
    narrow = lacks_judge_effects(model, points)
    nodes, draws = (_NODES_IF_NARROW, _FINE_DRAWS_IF_NARROW) if narrow else (_NODES, _FINE_DRAWS)
    error = node_error(integral.by_judge, points, nodes, draws)
    blocks = np.array_split(points, max(len(points) // _POINTS_FOR_A_THREAD, 1))
    densities = in_threads(lambda block: integral.by_judge(block, nodes)[:, judges], blocks)
    return np.vstack([*densities]) - error[judges]


class GroupScores:
    """Scores sets of rows. Where a judge's answers have only a joint density, a set has them all.

    Parameters
    ----------
    count
        How often each row counted in the fit that gave the points.
    every_judge
        Whether to integrate out the judges who answered in other rows too, given those answers.
    """

    def __init__(self, model: Model, count: np.ndarray, *, every_judge: bool) -> None:
        self._model, self._count, self._every_judge = model, count * model.scored, every_judge
        self._holders = []
        for effect in model.design.group_effects:
            level, names = group_levels(model.data, str(effect.column))
            self._holders.append((effect, levels_of(effect).get_indexer(names)[level]))

    def __call__(self, inside: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The log-density of the marked rows at each point, given the other rows that counted."""
        model, data = self._model, self._model.data
        outside = self._count * ~inside
        judges = np.unique(data.judge[inside]) if model.judges else np.zeros(0, dtype=int)
        if not self._every_judge:
            judges = np.setdiff1d(judges, data.judge[outside > 0])
        theirs = np.isin(data.judge, judges)
        given = self._likelihood(data.count * (inside & ~theirs))
        strangers = self._likelihood((data.count * inside + outside) * theirs)

        total = np.zeros(len(points))
        if elsewhere := self._likelihood(outside * theirs):
            total -= judge_densities(model, elsewhere, points, judges).sum(1)
        positions, scales = self._own_shifts(inside, outside > 0)
        if len(positions):
            cells, centre = given.cells_given_judges() if given else [], points.mean(0, dtype=float)
            integral = GroupIntegral(cells, strangers, model.priors, positions, scales, centre)
            return total + integral(points)
        if strangers:
            total += judge_densities(model, strangers, points, judges).sum(1)
        if given:
            # A pattern's likelihood has a term even for a judge with no rows.
            present = np.unique(given.design.data.judge)
            by_level = chunked(lambda x: given.by_judge(x)[:, present].sum(1), given.width)
            total += by_level(points[:, : model.design.size])
        return total

    def _likelihood(self, count: np.ndarray) -> Likelihood | None:
        return self._model.counting(count).likelihood if count.any() else None

    def _own_shifts(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """(2, shifts): the positions of the groups found only inside, and of their scales."""
        model, found = self._model, [np.zeros((2, 0), dtype=int)]
        # Under a mechanism that ignores the answer, a skip does not read eta.
        reads_eta = model.data.answered | bool(model.skipping and model.skipping.informative)
        for effect, holder in self._holders:
            own = np.setdiff1d(holder[inside & reads_eta], holder[outside])
            assert isinstance(effect.levels, pd.MultiIndex)
            at = model.design.positions(effect.name).ravel()[np.isin(effect.levels.codes[0], own)]
            scale = model.priors.scales[f"{effect.name}_scale"].positions
            found.append(np.array([at, scale.repeat(len(at))]))
        return np.hstack(found)
