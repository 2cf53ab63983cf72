"""Sampling the `pm.Model` by PyMC's public calls, and turning anyone's draws of it into a `Fit`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions.multivariate import ZeroSumNormalRV
from pytensor.graph import ancestors, graph_replace, vectorize_graph

from bayes_bt.errors import SpecError, listing
from bayes_bt.fit import Fit
from bayes_bt.posterior.builder import Built, build

if TYPE_CHECKING:
    from bayes_bt.model import Model

# ArviZ's name for each statistic of the sampler, and nutpie's.
_STATISTICS = {
    "diverging": "diverging",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "n_steps": "n_steps",
    "lp": "logp",
    "energy": "energy",
    "acceptance_rate": "mean_tree_accept",
    "step_size": "step_size",
}
_CHECKED_DRAWS = 60
# These graphs are evaluated a few times, which does not repay compiling them.
_INTERPRETED = pytensor.compile.Mode("py", None)


def sample_with_pymc(
    model: Model, settings: dict[str, Any], nuts_sampler: str | None, cores: int, progress_bar: bool
) -> Fit:
    """One attempt, not yet checked."""
    built, thin = build(model, observed=False), settings["thin"]
    names = dict.fromkeys([*(v.name for v in built.pymc.free_RVs), *built.term_variables])
    tree = pm.sample(
        settings["draws"] * thin,
        model=built.pymc,
        var_names=list(names),
        random_seed=settings["seed"],
        nuts_sampler=nuts_sampler,
        cores=cores,
        quiet=not progress_bar,
        compute_convergence_checks=False,
        **{name: settings[name] for name in ("chains", "tune", "target_accept")},
    )
    sizes = tree["posterior"].sizes
    if (sizes["chain"], sizes["draw"]) != (settings["chains"], settings["draws"] * thin):
        raise KeyboardInterrupt  # after which PyMC returns part of a trace
    return _as_fit(model, built, tree, settings, thin)


def from_idata(model: Model, tree: xr.DataTree, settings: dict[str, Any]) -> Fit:
    """Draws that were made elsewhere, not yet checked for convergence."""
    if not isinstance(tree, xr.DataTree) or "posterior" not in tree.children:
        raise SpecError("from_idata needs the result of pm.sample, with its group 'posterior'.")
    built, sizes = build(model, observed=False), tree["posterior"].sizes
    _refuse_another_model(built, tree)
    return _as_fit(
        model, built, tree, settings | {"chains": sizes["chain"], "draws": sizes["draw"]}
    )


def _as_fit(
    model: Model, built: Built, tree: xr.DataTree, settings: dict[str, Any], thin: int = 1
) -> Fit:
    posterior = tree["posterior"].to_dataset().isel(draw=slice(None, None, thin))
    posterior = posterior.assign_coords(
        {d: np.arange(posterior.sizes[d]) for d in ("chain", "draw")}
    )
    draws, shape = (
        _draws(built.pymc, posterior),
        (posterior.sizes["chain"], posterior.sizes["draw"]),
    )
    own = [v for v in built.pymc.free_RVs if v.name in built.term_variables and _is_top_level(v)]
    log_priors = [_log_prior(variable) for variable in own]
    point, *densities = _at_draws([built.point, *log_priors], draws)

    found = tree["sample_stats"] if "sample_stats" in tree.children else xr.Dataset()
    statistics = dict.fromkeys(("diverging", "reached_max_treedepth"), np.zeros(shape, dtype=bool))
    for name, other in _STATISTICS.items():
        if present := [np.asarray(found[n]) for n in (name, other) if n in found]:
            values = present[0].reshape(*shape, thin, -1)[..., 0]
            # A draw that was thinned away still counts against the one kept in its place.
            statistics[name] = values.any(-1) if values.dtype == bool else values[..., 0]
    return Fit(
        model,
        np.array(point).reshape(*shape, -1),
        statistics,
        settings,
        {name: posterior[name] for name in built.term_variables if name in posterior},
        {variable.name: density for variable, density in zip(own, densities, strict=True)},
    )


def _draws(pymc: pm.Model, posterior: xr.Dataset) -> dict[Any, np.ndarray]:
    """Each free variable's draws (points, ...), in the model's own order of labels."""
    if absent := [v.name for v in pymc.free_RVs if v.name not in posterior]:
        raise _another_model(f"they lack {listing(absent)}")
    draws, shapes = {}, pymc.eval_rv_shapes()
    for variable in pymc.free_RVs:
        found = posterior[variable.name].transpose("chain", "draw", ...)
        for dim in pymc.named_vars_to_dims.get(variable.name, ()):
            if dim in found.indexes and (labels := pymc.coords[dim]) is not None:
                if {*found.indexes[dim]} != {*labels}:
                    raise _another_model(f"{variable.name} has other labels along {dim!r}")
                found = found.sel({dim: list(labels)})
        if found.shape[2:] != tuple(shapes[variable.name]) or not np.isfinite(found).all():
            raise _another_model(f"{variable.name} has another shape, or is not finite")
        draws[variable] = found.values.reshape(-1, *found.shape[2:]).astype(variable.dtype)
    return draws


def _at_draws(outputs: list[Any], draws: dict[Any, np.ndarray]) -> list[np.ndarray]:
    """Functions of the free variables, at all their draws at once."""
    batched = vectorize_graph(outputs, {v: pt.as_tensor(values) for v, values in draws.items()})
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return list(pytensor.function([], batched, mode=_INTERPRETED)())


def _is_top_level(variable: Any) -> bool:
    """Whether a prior may be power-scaled. A vector of standard normals is taken as non-centred."""
    node = variable.owner
    if any(
        isinstance(v.owner and v.owner.op, pm.logprob.abstract.MeasurableOp)
        for v in ancestors(node.inputs)
    ):
        return False
    if isinstance(node.op, ZeroSumNormalRV):
        return bool(np.any(node.op.dist_params(node)[0].eval(mode=_INTERPRETED) != 1))
    if variable.ndim == 0 or not isinstance(node.op, pm.Normal):
        return True
    mu, sigma = (given.eval(mode=_INTERPRETED) for given in node.op.dist_params(node))
    return bool(np.any(mu != 0) or np.any(sigma != 1))


def _log_prior(variable: Any) -> Any:
    value = variable.type()
    return graph_replace(pm.logp(variable, value).sum(), {value: variable})


def _refuse_another_model(built: Built, tree: xr.DataTree) -> None:
    """Hold the draws against this model's density.

    A sampler's own log-density must differ from it by a constant. Where none was kept, or the
    hidden answers were sampled too, the density's gradient must average zero over the draws.
    """
    pymc, posterior = built.pymc, tree["posterior"].to_dataset()
    draws = _draws(pymc, posterior)
    size = len(next(iter(draws.values())))
    chosen = np.unique(np.linspace(0, size - 1, _CHECKED_DRAWS).astype(int))
    unconstrained = []
    for variable in pymc.free_RVs:
        transform = pymc.rvs_to_transforms[variable]
        unconstrained.append(
            transform.forward(variable, *variable.owner.inputs) if transform else variable
        )
    values = _at_draws(unconstrained, {v: own[chosen] for v, own in draws.items()})
    inputs = [pymc.rvs_to_values[variable] for variable in pymc.free_RVs]

    def at_each(output: Any) -> np.ndarray:
        function = pm.compile(inputs, output, mode="FAST_COMPILE", on_unused_input="ignore")
        return np.array([function(*point) for point in zip(*values, strict=True)])

    stats = tree["sample_stats"] if "sample_stats" in tree.children else xr.Dataset()
    kept = [np.ravel(stats[name])[chosen] for name in ("lp", "logp") if name in stats]
    if kept and "latent_answer" not in posterior and not stats.attrs.get("whitened"):
        _require_same_log_density(at_each(pymc.logp()), kept[0])
    else:
        _require_mean_gradient_near_zero(at_each(pymc.dlogp()))


def _require_same_log_density(ours: np.ndarray, theirs: np.ndarray) -> None:
    # Some samplers keep the potential energy, which has the other sign.
    gap = min(np.ptp(ours - theirs), np.ptp(ours + theirs))
    if not gap < 1e-3 + 1e-7 * abs(ours).max():
        raise _another_model(f"their log-density departs from this model's by up to {gap:.2g}")


def _require_mean_gradient_near_zero(gradients: np.ndarray) -> None:
    if not (abs(gradients.mean(0)) <= gradients.std(0) + 1e-6).all():
        raise _another_model("they lie more than a standard deviation from this model's posterior")


def _another_model(reason: str) -> SpecError:
    return SpecError(
        f"These are not draws of this model: {reason}. Sample model.to_pymc() as it is, with the "
        "same data and priors; to add to it, use Model(..., terms=[function])."
    )
