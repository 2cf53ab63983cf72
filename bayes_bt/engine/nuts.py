"""Running nutpie on a transported density, without the GIL."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compile_pymc import CompiledPyMCModel

from bayes_bt.engine import transport

# nutpie's name for each statistic, and ArviZ's.
_STATISTICS = {
    "diverging": "diverging",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "logp": "lp",
    "energy": "energy",
    "mean_tree_accept": "acceptance_rate",
    "step_size": "step_size",
}
# Past this many numbers, draws are kept in single precision, which is far finer than their noise.
_MAX_DOUBLES = 20_000_000


@dataclass(frozen=True)
class Chains:
    """Draws (chain, draw, parameter) of the unconstrained vector, and the sampler's statistics."""

    draws: np.ndarray
    statistics: dict[str, np.ndarray]


def run_chains(
    target: transport.Transport, *, draws: int, tune: int, thin: int, chains: int, **settings: Any
) -> Chains:
    """Sample to the end, or raise: an interrupt never yields part of a trace."""
    size = len(target.mode)
    sampler = nutpie.sample(
        _as_nutpie_model(target),
        draws=draws * thin,
        tune=tune,
        chains=chains,
        blocking=False,
        return_raw_trace=True,
        **settings,
    )
    try:
        draw_batches, statistic_batches = sampler.wait().get_arrow_trace()
    except BaseException:
        sampler.cancel()
        raise

    dtype = np.float64 if chains * draws * size <= _MAX_DOUBLES else np.float32
    kept = np.empty((chains, draws, size), dtype)
    for chain in range(chains):
        # Taken out of the list, so that each chain's memory is released as soon as it is copied.
        kept[chain] = (
            pa.array(draw_batches.pop(0).column("x"))
            .flatten()
            .to_numpy()
            .reshape(-1, size)[tune::thin]
        )
    statistics = {
        ours: np.stack(
            [pa.array(batch.column(name)).to_numpy(False)[tune:] for batch in statistic_batches]
        )
        for name, ours in _STATISTICS.items()
    }
    # A draw that was thinned away still counts against the one kept in its place.
    thinned = {
        name: values.reshape(chains, draws, thin).any(-1)
        if values.dtype == bool
        else values[:, ::thin]
        for name, values in statistics.items()
    }
    return Chains(kept, thinned)


def _as_nutpie_model(target: transport.Transport) -> CompiledPyMCModel:
    size = len(target.mode)
    return CompiledPyMCModel(
        compiled_logp_func=target.function,
        compiled_expand_func=transport.expand,
        # Wider than the posterior, so that R-hat has something to detect.
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
        user_data=target.table,
        shape_info=(["x"], [slice(0, size)], [(size,)]),
        n_expanded=size,
        _n_dim=size,
        _shapes={"x": (size,)},
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )
