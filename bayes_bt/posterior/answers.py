"""The answers that a model expects, replicates and imputes, for arrays of draws."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from bayes_bt.components.skips import Skipping
from bayes_bt.errors import SpecError
from bayes_bt.families.base import Values
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.new_judge import NewJudge
from bayes_bt.posterior.parts import Channels
from bayes_bt.posterior.pattern_draws import PatternDraws, choose

_PROPOSALS = 100_000
_MAX_ROUNDS = 2000


class Answers:
    """Each method takes vector (draws, size) and gives arrays (draws, rows)."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, self._design = likelihood, likelihood.design
        self._density, self._skipping = likelihood.density, likelihood.skipping
        self._data = likelihood.design.data
        if self._density.unlinked(self._data.share) is not None:
            raise SpecError(
                "With centre='unlinked' the design depends on the answer, so the model cannot "
                "simulate or predict. Use centre='mass' or centre='value'."
            )
        self._patterns = likelihood.patterns and PatternDraws(likelihood.patterns)

    @property
    def width(self) -> int:
        """Roughly how many numbers one draw needs."""
        patterns = self._patterns.width if self._patterns else 0
        return 12 * len(self._data) * self._design.n_classes + patterns

    def outcomes(self, vector: np.ndarray, membership: np.ndarray) -> dict[str, np.ndarray]:
        """`Density.outcomes`, averaged over the classes and the rest of a judge's pattern."""
        if self._patterns:
            outcomes = self._patterns.outcomes(vector)
        else:
            at_cells = self._density.outcomes(_same_shape(self._channels(vector)))
            outcomes = {name: value[:, self._channels.cell] for name, value in at_cells.items()}
        weight = membership[..., self._data.judge]
        return {name: (v.reshape(weight.shape) * weight).sum(1) for name, v in outcomes.items()}

    def pooled_outcomes(
        self, vector: np.ndarray, new_judge: NewJudge, points: np.ndarray
    ) -> dict[str, np.ndarray]:
        """`Density.outcomes` averaged over new effects, which the design leaves out."""
        values, names = self._channels.linear(vector), ("first", "tie", "share")

        def outcomes(shifted: Values) -> list[np.ndarray]:
            found = self._density.outcomes(_same_shape(shifted))
            return [found[name] for name in names]

        read = [*self._density.channels, *self._design.multipliers]
        means = new_judge.average(outcomes, {name: values[name] for name in read}, points)
        return {name: mean[:, self._channels.cell] for name, mean in zip(names, means, strict=True)}

    def replicate(self, vector: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """New shares, NaN where skipped. With no model of skipping, the old skips stay."""
        classes = self._classes(vector, rng, given_answers=False)
        values = self._values(vector, classes, np.arange(len(self._data)))
        if self._patterns:
            share, odds = self._patterns.draw(vector, classes, rng, given_answers=False)
        else:
            share, odds = self._density.draw(values, rng), None
        if self._skipping is None:
            return np.where(self._data.telling, share, np.nan)
        if odds is None:
            odds = self._skipping.log_odds(values, self._density.score(share))
        skipped = (rng.random(share.shape) < expit(odds)) & self._skipping.possible(self._data)
        return np.where(skipped, np.nan, share)

    def impute(self, vector: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(draws, skipped rows): the latent shares, given all that was seen."""
        rows = np.flatnonzero(~self._data.answered)
        classes = self._classes(vector, rng, given_answers=True)
        if self._patterns:
            return self._patterns.draw(vector, classes, rng, given_answers=True)[0][:, rows]
        values = self._values(vector, classes, rows)
        if self._skipping is None or not self._skipping.informative:
            return self._density.draw(values, rng)
        flat = {name: value.ravel() for name, value in values.items()}
        return self._given_skipped(self._skipping, flat, rng).reshape(len(vector), len(rows))

    @cached_property
    def _channels(self) -> Channels:
        names = [*self._density.channels, *(self._skipping.channels if self._skipping else [])]
        return Channels(
            self._design, names, self._design.in_every_class(np.arange(len(self._data)))
        )

    def _classes(
        self, vector: np.ndarray, rng: np.random.Generator, *, given_answers: bool
    ) -> np.ndarray:
        membership = self._likelihood.membership(vector, given_answers=given_answers)
        return choose(np.moveaxis(membership, 1, -1), rng)

    def _values(self, vector: np.ndarray, classes: np.ndarray, rows: np.ndarray) -> Values:
        cell = self._channels.cell[classes[:, self._data.judge[rows]] * len(self._data) + rows]
        return {
            name: np.take_along_axis(value, cell % value.shape[1], 1)
            for name, value in self._channels(vector).items()
        }

    def _given_skipped(
        self, skipping: Skipping, values: Values, rng: np.random.Generator
    ) -> np.ndarray:
        """Propose answers, and keep each in proportion to its chance of being skipped: exact."""
        ceiling = expit(skipping.highest_log_odds(values))
        share = np.full(len(ceiling), np.nan)
        for _ in range(_MAX_ROUNDS):
            if not len(pending := np.flatnonzero(np.isnan(share))):
                return share
            tried = np.repeat(pending, np.clip(_PROPOSALS // len(pending), 1, 1000))
            at = {name: value[tried] for name, value in values.items()}
            proposal = self._density.draw(at, rng)
            chance = expit(skipping.log_odds(at, self._density.score(proposal)))
            kept = rng.random(len(tried)) * ceiling[tried] < chance
            share[tried[kept]] = proposal[kept]
        raise SpecError("The slopes make the skips too unlikely to impute; use smaller slopes.")


def _same_shape(values: Values) -> Values:
    return dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
