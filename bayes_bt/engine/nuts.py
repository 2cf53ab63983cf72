"""Running nutpie on a transported density, without the GIL."""

import dataclasses
import re
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from bayes_bt.engine import transport
from bayes_bt.engine.precision import float_type
from bayes_bt.errors import EngineError

# `CompiledPyMCModel` and its calling convention are private to nutpie.
_TESTED_SERIES, _FIRST_TESTED_PATCH = "0.16", 11
_FILLED_FIELDS = {
    *("compiled_logp_func", "compiled_expand_func", "initial_point_func", "user_data"),
    *("shape_info", "n_expanded", "_n_dim", "_shapes", "_coords", "dims"),
    *("shared_data", "shared_var_keys", "logp_func", "expand_func"),
}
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
# In memory nutpie reserves eleven numbers for each that it stores, for statistics that it never
# fills. So past this many it writes to a temporary folder.
_MAX_IN_MEMORY = 20_000_000


@dataclasses.dataclass(frozen=True)
class Chains:
    """Draws (chain, draw, parameter) of the unconstrained vector, and the sampler's statistics."""

    draws: np.ndarray
    statistics: dict[str, np.ndarray]


def require_nutpie() -> Any:
    """The module, if it is one that the engine can drive. Otherwise an `EngineError` says why."""
    try:
        import nutpie
    except Exception as error:  # a broken installation may raise anything
        raise EngineError(f"nutpie cannot be imported ({error})") from error
    version = getattr(nutpie, "__version__", "of unknown version")
    patch = re.match(rf"{re.escape(_TESTED_SERIES)}\.(\d+)", version)
    if not patch or int(patch[1]) < _FIRST_TESTED_PATCH:
        problem = "is untested with this release"
    elif not _has_expected_fields(nutpie):
        problem = "has changed the class that this release fills"
    else:
        return nutpie
    raise EngineError(f"nutpie {version} {problem} (for speed, install nutpie==0.16.11)")


def run_chains(
    target: transport.Transport, *, draws: int, tune: int, thin: int, chains: int, **settings: Any
) -> Chains:
    """Sample to the end, or raise: an interrupt never yields part of a trace."""
    nutpie, size = require_nutpie(), len(target.mode)
    kept = np.empty((chains, draws, size), float_type(chains * draws * size))
    settings |= {"draws": draws * thin, "tune": tune, "chains": chains}
    run = partial(_run, nutpie, _as_nutpie_model(nutpie, target), **settings)
    if chains * (tune + draws * thin) * size <= _MAX_IN_MEMORY:
        statistics = _read_arrow(run(), kept, tune, thin)
    else:
        with TemporaryDirectory(prefix="bayes_bt_", ignore_cleanup_errors=True) as folder:
            run(zarr_store=nutpie.zarr_store.LocalStore(folder))
            statistics = _read_zarr(folder, kept, thin)
    # A draw that was thinned away still counts against the one kept in its place.
    thinned = {
        name: values.reshape(chains, draws, thin).any(-1)
        if values.dtype == bool
        else values[:, ::thin]
        for name, values in statistics.items()
    }
    return Chains(kept, thinned)


def _run(nutpie: Any, model: Any, **settings: Any) -> Any:
    sampler = nutpie.sample(model, blocking=False, return_raw_trace=True, **settings)
    try:
        return sampler.wait()
    except BaseException:
        sampler.cancel()
        raise


def _read_arrow(trace: Any, kept: np.ndarray, tune: int, thin: int) -> dict[str, np.ndarray]:
    """Fill `kept` with the draws, and return the statistics."""
    draw_batches, statistic_batches = trace.get_arrow_trace()
    for chain, batch in zip(kept, draw_batches, strict=True):
        flat = pa.array(batch.column("x")).flatten().to_numpy()
        chain[:] = flat.reshape(-1, kept.shape[2])[tune::thin]
    return {
        ours: np.stack(
            [pa.array(batch.column(name)).to_numpy(False)[tune:] for batch in statistic_batches]
        )
        for name, ours in _STATISTICS.items()
    }


def _read_zarr(folder: str, kept: np.ndarray, thin: int) -> dict[str, np.ndarray]:
    """Fill `kept` with the draws, and return the statistics."""
    import zarr

    trace: Any = zarr.open_group(folder, mode="r")
    for at, chain in enumerate(kept):
        chain[:] = trace["posterior/x"][at, ::thin]
    return {ours: trace[f"sample_stats/{name}"][:] for name, ours in _STATISTICS.items()}


def _has_expected_fields(nutpie: Any) -> bool:
    """Whether its model takes all the fields that are filled here, and needs no others."""
    try:
        fields = dataclasses.fields(nutpie.compile_pymc.CompiledPyMCModel)
    except AttributeError, TypeError:
        return False
    required = {f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING}
    return required <= _FILLED_FIELDS <= {field.name for field in fields}


def _as_nutpie_model(nutpie: Any, target: transport.Transport) -> Any:
    size = len(target.mode)
    return nutpie.compile_pymc.CompiledPyMCModel(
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
