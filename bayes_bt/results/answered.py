"""The answers that were given and their replications, with no code for a skip among them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayes_bt.data.records import Records
from bayes_bt.posterior.answers import Answers
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.results.judge_draws import with_judge_effects
from bayes_bt.results.quantities import chunked

if TYPE_CHECKING:
    from bayes_bt.model import Model


def turned(data: Records) -> np.ndarray:
    """The rows to mirror, so that data without sides have each pair in the order of its names."""
    place = np.argsort(np.argsort(data.objects.to_numpy(object)))
    return (place[data.first] > place[data.second]) & (not data.ordered)


def given_answers(model: Model) -> tuple[Records, np.ndarray]:
    """The answered comparisons, one a row, and their numbers among all that were shown."""
    shown = model.data.singly()
    rows = np.flatnonzero(shown.answered)
    data = shown.take(rows)
    turn = turned(data)
    first, second = np.where(turn, [data.second, data.first], [data.first, data.second])
    share = np.where(turn, 1 - data.share, data.share)
    return replace(data, first=first, second=second, share=share), rows


def replicated_answers(
    model: Model, points: np.ndarray, rng: np.random.Generator, *, selected: bool
) -> np.ndarray:
    """(points, answered comparisons): new shares, oriented as in `given_answers`.

    Under MNAR the answers that are seen are a biased sample. If `selected`, so are these: each is
    drawn again until it is not skipped.
    """
    data, skipping = model.data.singly(), model.skipping
    if not (selected and skipping and skipping.informative):
        skipping = None
    answers = Answers(Likelihood(model.design_for(data), model.density, skipping))

    def draw(chunk: np.ndarray) -> np.ndarray:
        share = np.full((len(chunk), data.answered.sum()), np.nan)
        while (pending := np.isnan(share).any(1)).any():
            fresh = answers.replicate(chunk[pending, : model.design.size], rng)[:, data.answered]
            share[pending] = np.where(np.isnan(share[pending]), fresh, share[pending])
        return np.where(turned(data)[data.answered], 1 - share, share)

    return chunked(draw, answers.width)(with_judge_effects(model, points, rng))
