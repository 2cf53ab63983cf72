"""Replications by new judges, against which the fitted judges and the objects are held.

A judge's own fitted tastes would absorb a reversal or a run of guesses, so each replication draws
the judges' effects afresh. The groups keep theirs.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayes_bt.checks.tallies import Meetings
from bayes_bt.components.worth_shifts import worth_shifts
from bayes_bt.design.effects import Effect
from bayes_bt.errors import SpecError
from bayes_bt.families.base import Values
from bayes_bt.posterior.answers import Answers
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.new_judge import NewJudge, on_answers
from bayes_bt.posterior.parts import Channels
from bayes_bt.results.quantities import chunks

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

_ANSWERS, _FEWEST, _MOST = 2_000_000, 20, 400
_ANSWERS_TO_MATCH, _MATCHING_STEPS, _STEP = 60_000, 3, 0.25


class Crowd(NamedTuple):
    """A factor on the fitted log-worths, and the standard deviation of the tastes."""

    gain: float
    taste: float


class NewJudges:
    """Arrays have the comparisons on their first axis, and the draws on their second.

    Attributes
    ----------
    data, score
        The comparisons, one a row, and their answers from -1 to 1, NaN where skipped.
    consensus
        The posterior mean of each comparison's lead: how clearly the worths favour its first
        object, from -1 to 1.
    crowd
        The fitted population. If the model has no tastes they are estimated here, since a judge who
        only differs would otherwise look careless.
    """

    def __init__(self, fit: Fit) -> None:
        model = self._model = fit.model
        if model.data.discount is not None:
            raise SpecError("The model does not replicate the overlap of derived pairs.")
        self._fit, self.data = fit, model.data.singly()
        self.score, self.meetings = 2 * self.data.share[:, None] - 1, Meetings(self.data)
        number = int(np.clip(_ANSWERS // len(self.data), _FEWEST, _MOST))
        self._points = fit.points[np.linspace(0, len(fit.points) - 1, number).astype(int)]
        tastes = [effect for effect in model.design.judge_effects if effect.of_worth]
        self._adjustable = model.likelihood.separable and self.meetings.comparable
        added = [self._added_taste()] if self._adjustable and not tastes else []
        self._design = model.design_for(self.data, [*model.design.effects.values(), *added])
        self._likelihood = Likelihood(self._design, model.density, model.skipping)
        self._answers = Answers(self._likelihood)
        self._rows = self._design.in_every_class(np.arange(len(self.data)))
        self._shared = len(model.design.shared_positions)
        worths = [effect for effect in model.design.shared_effects if effect.of_worth]
        self._worths = np.concatenate([self._design.positions(e.name).ravel() for e in worths])
        self._to_eta = self._design.matrix("eta", self._rows)[:, self._worths]
        leads = (self._lead(part).sum(1) for part in chunks(self._points, self._answers.width))
        self.consensus = np.reshape(sum(leads), (-1, 1)) / len(self._points)
        self._taste = float(self._scale(tastes[0], self._points).mean()) if tastes else 0.0
        self.crowd = Crowd(1.0, self._taste)
        if added:
            self.crowd = self.matching(np.ones(len(self.data.judges), dtype=bool))

    def replicate(self, crowd: Crowd, most: int = _MOST) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Scores and their draws' leads, a few draws at a time, from the same random numbers."""
        rng = self._fit.generator(None, "new judges")
        every = -(-len(self._points) // most)
        for points in chunks(self._points[::every], self._answers.width):
            vector = np.empty((len(points), self._design.size))
            vector[:, : self._shared] = points[:, : self._shared]
            vector[:, self._worths] *= crowd.gain
            for effect in self._design.judge_effects:
                if not effect.of_worth:
                    scale = self._scale(effect, points)
                elif self._taste:
                    scale = self._scale(effect, points) * crowd.taste / self._taste
                else:
                    scale = np.full((1, 1), crowd.taste)
                fresh = rng.standard_normal((len(points), effect.size))
                vector[:, self._design.slices[effect.name]] = scale * fresh
            share = self._answers.replicate(vector, rng)
            yield np.ascontiguousarray(2 * share.T - 1), self._lead(points)

    def matching(self, judges: np.ndarray) -> Crowd:
        """The population that these judges alone would give, by the method of simulated moments.

        The moments are how far answers follow the consensus, and how far one judge's departures
        from it repeat on an object.
        """
        if not (self._adjustable and judges.any()):
            return self.crowd
        kept = judges[self.data.judge, None]
        given = np.nan_to_num(self.score) * kept
        slope = (given * self.consensus).sum() / max((self.consensus**2 * kept).sum(), 1e-12)
        number = max(_ANSWERS_TO_MATCH // len(self.data), 1)
        # Tastes blur a choice as would dividing the log-worths by the root of 1 + noise * taste^2.
        # With that held apart, each unknown moves mostly one moment.
        noise = 2 / (1.7 * self._model.density.unit) ** 2
        fitted_blur = np.log1p(noise * self._taste**2)

        def crowd_at(unknowns: np.ndarray) -> Crowd:
            log_gain, blur = unknowns
            return Crowd(
                np.exp(log_gain + (blur - fitted_blur) / 2), np.sqrt(np.expm1(blur) / noise)
            )

        def matched(score: np.ndarray, lead: np.ndarray) -> np.ndarray:
            departure = np.nan_to_num(score - slope * lead) * kept
            repeated = self.meetings.products(departure).sum(0)
            return np.stack([(np.nan_to_num(score) * lead * kept).sum(0), repeated])

        def gaps(unknowns: np.ndarray) -> np.ndarray:
            drawn = self.replicate(crowd_at(unknowns), number)
            return np.hstack([matched(s, w) - matched(self.score, w) for s, w in drawn]).mean(1)

        unknowns = np.array([0, fitted_blur])
        for _ in range(_MATCHING_STEPS):
            gap = gaps(unknowns)
            slopes = np.transpose([gaps(unknowns + step) - gap for step in _STEP * np.eye(2)])
            move = -_STEP * np.linalg.lstsq(slopes, gap)[0]
            unknowns = np.clip(unknowns + move.clip([-0.3, -1], [0.3, 1.5]), [-0.3, 0], [1, 4])
        return crowd_at(unknowns)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of a new judge's score, at the posterior mean."""
        model, density = self._model, self._model.density
        if not model.likelihood.separable:
            # Classes and patterns have no closed form here, so the replications stand in.
            drawn = np.ma.masked_invalid(np.hstack([s for s, _ in self.replicate(self.crowd)]))
            mean, variance = drawn.mean(1).filled(0), drawn.var(1).filled(1)
            return mean[:, None], variance[:, None] + 1 / len(self._points)

        def powers(values: Values) -> list[np.ndarray]:
            full = dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
            return [density.expect(full, lambda _, s: s), density.expect(full, lambda _, s: s * s)]

        point = self._fit.points.mean(0, keepdims=True, dtype=float)
        design = model.design_for(self.data, model.design.shared_effects)
        channels = Channels(design, density.channels, self._rows)
        values = channels.linear(point[:, : self._shared])
        if own := [e for e in on_answers(model.design, density) if e.owners is not None]:
            found = NewJudge(model.design, model.priors, own).average(powers, values, point)
        else:
            found = powers(values)
        first, second = (power[0, channels.cell, None] for power in found)
        squeeze = density.score(np.ones(1))
        return first / squeeze, np.maximum(second - first**2, 1e-12) / squeeze**2

    def _lead(self, points: np.ndarray) -> np.ndarray:
        eta = self._to_eta @ points[:, self._worths].T
        # Bounded, so that one slip on a foregone pair does not decide a judge's agreement.
        lead = np.tanh(eta / (4 * self._model.density.unit))
        if self._design.n_classes == 1:
            return lead
        chance = self._likelihood.membership(points[:, : self._design.size], given_answers=False)
        weight = np.moveaxis(chance[..., self.data.judge], 0, -1)
        return (lead.reshape(weight.shape) * weight).sum(0)

    def _scale(self, effect: Effect, points: np.ndarray) -> np.ndarray:
        return points[:, self._model.priors.scales[f"{effect.name}_scale"].positions]

    def _added_taste(self) -> Effect:
        worth, judges = self._model.design.effects["worth"], self.data.judges.rename("judge")
        return worth_shifts("taste", self.data, worth, judges, lambda rows: rows.judge)
