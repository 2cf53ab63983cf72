"""A compiled posterior, ready to be sampled or climbed."""

import math
import timeit
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from bayes_bt.data.records import Records
from bayes_bt.design.effects import Hints
from bayes_bt.engine.compile import CompiledDensity
from bayes_bt.engine.graph import density_graph, ordered_blocks
from bayes_bt.engine.hierarchy import Hierarchy, Runs
from bayes_bt.engine.nuts import Chains, run_chains
from bayes_bt.engine.pilot import refine
from bayes_bt.engine.precondition import locate
from bayes_bt.engine.transport import Transport
from bayes_bt.optimum import Optimum, ascend, newton, restricted
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.priors import Block, Priors

_THREAD_POOLS = ThreadpoolController()
_FEW_PARAMETERS = 2000
# A step's time over its gradient's: nutpie's own arithmetic, and the slower steps of tuning.
_SAMPLER_OVERHEAD = 1.5
# With fewer, a precision at the joint mode is at least twice too high.
_ANSWERS_A_PARAMETER = 2


class Target:
    """A model's density. Callers speak of its parameters, and never of the unconstrained vector.

    Parameters
    ----------
    starts
        Parameter vectors to climb from. They also supply the values that are fixed.

    Raises
    ------
    EngineError
        If the density cannot be compiled here. Only `sample` needs nutpie.
    """

    def __init__(
        self, likelihood: Likelihood, priors: Priors, starts: Sequence[np.ndarray]
    ) -> None:
        self._density, blocks = (
            CompiledDensity(density_graph(likelihood, priors)),
            ordered_blocks(priors),
        )
        effects = likelihood.design.effects
        self._hints = [effects[block.effect].hints if block.effect else Hints() for block in blocks]
        self._hierarchy = _hierarchy(blocks, self._hints, likelihood.design.data)
        self._cores: int | None = None
        self._positions = np.concatenate([block.positions for block in blocks])
        self._n_scales = len(priors.scales)
        self._template = starts[0]
        self._starts = [self._unconstrained(start) for start in starts]

    def log_density(self, parameters: np.ndarray) -> float:
        """The log posterior density, with the scales on the log scale."""
        return self._density(self._unconstrained(parameters))[0]

    def log_likelihood(self, parameters: np.ndarray) -> float:
        """The compiled log-likelihood alone."""
        self._density.weigh_prior(0)
        try:
            return self.log_density(parameters)
        finally:
            self._density.weigh_prior(1)

    def gradient(self, parameters: np.ndarray) -> np.ndarray:
        """The gradient of `log_density`, with zeros for the values that are fixed."""
        gradient = np.zeros(len(parameters))
        gradient[self._positions] = self._density(self._unconstrained(parameters))[1]
        return gradient

    def sample(self, **settings: Any) -> Chains:
        """Draws of the parameters."""
        self._cores = settings.get("cores")
        settings = self._adjusted(settings)
        # BLAS threads would fight the chains for the cores, and their number changes the rounding.
        with _THREAD_POOLS.limit(limits=1):
            chains = run_chains(self._whitened, **settings)
        return Chains(self._parameters(chains.draws), chains.statistics)

    def seconds_to_sample(self, **settings: Any) -> float:
        """Roughly how long `sample` will take, from the time of a few gradients."""
        settings, size = self._adjusted(settings), len(self._positions)
        origin = np.zeros(size)
        plain = Transport(self._density, self._hierarchy, self._starts[0], origin)
        gradient = min(timeit.repeat(lambda: plain(origin), number=1, repeat=5))
        # A trajectory's steps grow as the fourth root of the dimension (Beskos and others, 2013).
        steps = max(3 * size**0.25, 2 ** settings.get("mindepth", 0))
        rounds = math.ceil(settings["chains"] / settings["cores"])
        draws = settings["tune"] + settings["draws"] * settings["thin"]
        return _SAMPLER_OVERHEAD * gradient * steps * draws * rounds

    def mode(self) -> Optimum:
        """The posterior mode, with any learned scale fixed near its marginal mode."""
        return self._polish(self._diagonal.mode, np.arange(self._n_scales, len(self._positions)))

    def flat_modes(self, free: np.ndarray) -> list[Optimum]:
        """From each start, a maximum of the likelihood over the free parameters."""
        moved = np.argsort(self._positions)[np.searchsorted(np.sort(self._positions), free)]
        self._density.weigh_prior(0)
        try:
            return [self._polish(start, moved) for start in self._starts]
        finally:
            self._density.weigh_prior(1)

    @cached_property
    def _diagonal(self) -> Transport:
        return locate(self._density, self._hierarchy, self._starts)

    @cached_property
    def _whitened(self) -> Transport:
        return refine(self._diagonal, self._hierarchy, self._cores)

    def _adjusted(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings, with longer trajectories or chains where the hints call for them."""
        if (self._hierarchy.parents >= 0).any():
            # Thousands of quick directions would end a trajectory before the slow ones had moved.
            return settings | {"mindepth": 6}
        blurred = bool(self._hierarchy.noise.any())
        wanders = any(hints.wanders or (blurred and hints.many_modes) for hints in self._hints)
        if wanders and len(self._positions) <= _FEW_PARAMETERS:
            # Such an effect is wide and skewed, and here a draw costs little.
            return settings | {"thin": 3 * settings["thin"]}
        return settings

    def _polish(self, start: np.ndarray, moved: np.ndarray) -> Optimum:
        objective, place = restricted(self._density, start, moved)
        found = newton(objective, ascend(objective, start[moved], 1e-4))
        return found.within(self._parameters(place(found.point)), self._positions[moved])

    def _unconstrained(self, parameters: np.ndarray) -> np.ndarray:
        x = parameters[self._positions].astype(float)
        x[: self._n_scales] = np.log(x[: self._n_scales])
        return x

    def _parameters(self, x: np.ndarray) -> np.ndarray:
        parameters = np.empty((*x.shape[:-1], len(self._template)), x.dtype)
        parameters[:] = self._template
        parameters[..., self._positions] = x
        scales = self._positions[: self._n_scales]
        parameters[..., scales] = np.exp(parameters[..., scales])
        return parameters


def _hierarchy(blocks: list[Block], hints: list[Hints], data: Records) -> Hierarchy:
    scale_at = {block.name: at for at, block in enumerate(blocks) if block.prior.positive}
    runs, spans, start = [], [], 0
    for block in blocks:
        lengths = np.array([len(block.positions)]) if block.runs is None else block.runs
        stops = start + np.cumsum(lengths)
        scale = np.full(len(stops), scale_at.get(str(block.prior.scale), -1))
        runs.append([stops - lengths, stops, scale, np.full(len(stops), block.runs is not None)])
        spans.append(range(start, stops[-1]))
        start = stops[-1]
    spread = np.concatenate([np.full(len(block.positions), block.prior.spread) for block in blocks])
    positions, parents = np.concatenate([block.positions for block in blocks]), np.full(start, -1)
    noise, needs_pilot = np.zeros(start), np.zeros(start, bool)
    n_free = start - sum(len(block.runs) for block in blocks if block.runs is not None)
    for block, span, own in zip(blocks, spans, hints, strict=True):
        overfitted = own.measured_by and own.measured_by(data) < _ANSWERS_A_PARAMETER * n_free
        needs_pilot[span] = block.multiplies or overfitted
        if own.noise:
            noise[scale_at[str(block.prior.scale)]] = own.noise
        if block.parents is not None:
            parents[span] = pd.Index(positions).get_indexer(block.parents)
    # The transport's Jacobian misjudges the scales once parameters multiply or blur each other.
    needs_pilot[: len(scale_at)] = needs_pilot.any() or noise.any() or (parents >= 0).any()
    random = [block.random for block in blocks]
    return Hierarchy(Runs(*np.hstack(runs)), spread, spans, random, needs_pilot, parents, noise)
