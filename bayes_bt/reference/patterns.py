"""The log-likelihood of whole patterns, by plain enumeration of the unseen answers."""

from functools import cache

import numpy as np
from scipy.special import expit, log_expit

from bayes_bt.data.records import standard_pairs
from bayes_bt.design.effects import one_hot
from bayes_bt.design.grid import Grid, every_pattern, interaction_matrix
from bayes_bt.design.terms import combine
from bayes_bt.errors import SpecError
from bayes_bt.reference.densities.base import Values
from bayes_bt.reference.densities.ordered import Ordered
from bayes_bt.reference.gradients import Gradients
from bayes_bt.reference.rows import Problem, normalised, skip_odds

MAX_PATTERNS = 2**18
_MAX_TERMS_AT_ONCE = 4_000_000


class PatternTerms:
    """The log-likelihood of each unit, which is a judge taken as a member of one class."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.density, Ordered)
        self._problem, self._density, grid = problem, problem.density, Grid(problem.design)
        design, n_pairs = grid.design, grid.source.shape[1]
        if self._density.size**n_pairs > MAX_PATTERNS:
            raise SpecError(
                f"fit_ml lists every pattern, and takes at most {MAX_PATTERNS:,}. "
                "Use model.mode(flat=True), which gives the same estimate."
            )
        rows = design.in_every_class(np.arange(len(design.data)))
        self._matrices = {name: design.matrix(name, rows) for name in problem.channels}
        self._interaction = interaction_matrix(design)
        flipped, shown, share = (
            np.tile(array.reshape(-1, n_pairs), (design.n_classes, 1))
            for array in (grid.flipped, grid.source >= 0, design.data.share)
        )
        self._answered = ~np.isnan(share)
        self._skipped = shown & ~self._answered
        standard = np.nan_to_num(np.where(flipped, 1 - share, share))
        self._seen = np.where(self._answered, self._density.answers(standard).category, -1)
        shares = (1 + self._density.scores) / 2
        self._answers = self._density.answers(np.where(flipped[..., None], 1 - shares, shares))
        first, second = standard_pairs(len(design.data.objects))
        affected = np.zeros(0, dtype=int) if problem.affected is None else problem.affected
        self._holds = (first[:, None] == affected) | (second[:, None] == affected)
        cell = design.cells([name for name in problem.channels if name != "slope"], rows)[0]
        self._alike, self._examples = combine(
            (2 * cell.reshape(flipped.shape) + flipped).T, len(flipped)
        )

    def __call__(self, vector: np.ndarray) -> tuple[np.ndarray, Gradients]:
        n_units, n_pairs = self._seen.shape
        values = {
            name: (m @ vector).reshape(n_units, n_pairs, 1) for name, m in self._matrices.items()
        }
        interaction = (self._interaction @ vector).reshape(n_pairs, n_pairs)
        logs, by_channel = self._density.evaluate(self._answers, values)
        skip_logs, by_skip_channel = self._skipping(values)
        top, chances, moments, _ = self._sum(logs + skip_logs, interaction, self._seen)

        odds, leading = None, None
        if self._problem.joint:
            odds, leading, to_slopes = self._joint_odds(
                vector, values["skip"][self._examples, :, 0]
            )
        extra = None if odds is None else -log_expit(-odds).sum(-1)
        unseen = np.full((len(self._examples), n_pairs), -1)
        free = self._sum(logs[self._examples], interaction, unseen, extra)
        bottom, free_chances, free_moments = (array[self._alike] for array in free[:3])

        derivatives = {
            name: ((chances - free_chances) * s).sum(-1) for name, s in by_channel.items()
        }
        derivatives |= {name: (chances * s).sum(-1) for name, s in by_skip_channel.items()}
        direct = [(self._interaction, (moments - free_moments).reshape(n_units, -1) / 2)]
        if odds is not None:
            expected = free[3][..., None] * expit(odds)
            derivatives["skip"] -= expected.sum(1)[self._alike]
            direct.append((to_slopes, -((expected @ self._holds) * leading).sum(1)[self._alike]))
        owner = np.repeat(np.arange(n_units), n_pairs)
        rowwise = [
            (self._matrices[name], derivative.ravel()) for name, derivative in derivatives.items()
        ]
        return top - bottom, Gradients(owner, rowwise, direct)

    def _skipping(self, values: Values) -> tuple[np.ndarray, Values]:
        """What being skipped or answered adds to each category's log-weight; its derivatives."""
        odds, loadings = skip_odds(values, self._answers.score)
        skipped = self._skipped[..., None] & self._holds.any(1)[:, None]
        if self._problem.joint:
            loadings["skip"] = loadings["skip"] * skipped
            return values["skip"] * loadings["skip"] + values["slope"] * loadings["slope"], loadings
        kept = self._answered[..., None] & self._holds.any(1)[:, None]
        derivative = skipped * expit(-odds) - kept * expit(odds)
        logs = skipped * log_expit(odds) + kept * log_expit(-odds)
        return logs, {name: derivative * loading for name, loading in loadings.items()}

    def _joint_odds(self, vector: np.ndarray, alphas: np.ndarray) -> tuple[np.ndarray, ...]:
        """prefmod's log-odds (units, leading patterns, pairs), and the scores that betas read."""
        design = self._problem.design
        patterns = every_pattern(self._density.size, len(design.data.objects))
        leading = self._density.scores[patterns[:, self._problem.affected]]
        to_slopes = one_hot(design.positions("slope").ravel(), design.size)
        odds = alphas[:, None] + (leading * (to_slopes @ vector)) @ self._holds.T
        return np.where(self._holds.any(1), odds, -np.inf), leading, to_slopes

    def _sum(
        self,
        logs: np.ndarray,
        interaction: np.ndarray,
        seen: np.ndarray,
        extra: np.ndarray | None = None,
    ) -> tuple[np.ndarray, ...]:
        """Sum over the patterns that agree with `seen`.

        Returns the log of each sum, the chance of each category of each pair, the mean product of
        each two scores, and the chance of each leading pattern to which `extra` was added.
        """
        scores, size = self._density.scores, self._density.size
        chances = (seen[..., None] == np.arange(size)).astype(float)
        known = chances @ scores
        pull = known @ interaction
        total = (chances * logs).sum((1, 2)) + (pull * known).sum(1) / 2
        field = logs + pull[..., None] * scores
        products = np.full((*seen.shape, seen.shape[1]), np.nan)
        leading = np.zeros((len(seen), 0) if extra is None else extra.shape)
        n_latent = (seen < 0).sum(1)
        for count in np.unique(n_latent[n_latent > 0]):
            features, (one, other) = _features(size, count), np.triu_indices(count, 1)
            group = np.flatnonzero(n_latent == count)
            for units in np.array_split(
                group, 1 + len(group) * len(features) // _MAX_TERMS_AT_ONCE
            ):
                at, pairs = units[:, None], np.nonzero(seen[units] < 0)[1].reshape(-1, count)
                a, b = pairs[:, one], pairs[:, other]
                terms = (
                    np.hstack([field[at, pairs].reshape(len(units), -1), interaction[a, b]])
                    @ features.T
                )
                if extra is not None:
                    terms += np.repeat(extra[units], len(features) // extra.shape[1], axis=1)
                log_sum, posterior = normalised(terms, axis=1)
                total[units] += log_sum
                means = posterior @ features
                chances[at, pairs] = means[:, : count * size].reshape(-1, count, size)
                products[at, a, b] = products[at, b, a] = means[:, count * size :]
                if extra is not None:
                    leading[units] = posterior.reshape(len(units), extra.shape[1], -1).sum(-1)
        mean = chances @ scores
        return (
            total,
            chances,
            np.where(np.isnan(products), mean[..., None] * mean[:, None], products),
            leading,
        )


@cache
def _features(size: int, n_pairs: int) -> np.ndarray:
    """For each pattern, its categories one-hot and then the product of each two scores."""
    patterns = every_pattern(size, n_pairs)
    scores, (one, other) = np.linspace(1, -1, size)[patterns], np.triu_indices(n_pairs, 1)
    return np.hstack(
        [np.eye(size)[patterns].reshape(len(patterns), -1), scores[:, one] * scores[:, other]]
    )
