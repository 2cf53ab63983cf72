"""The groups of the ArviZ DataTree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax
from xarray.backends import BackendArray
from xarray.core import indexing

from bayes_bt.data.records import MAX_ROWS, Records
from bayes_bt.data.scales import Metric
from bayes_bt.design.effects import Effect
from bayes_bt.errors import SpecError, require_choice
from bayes_bt.posterior.naming import dimensions, variable_name
from bayes_bt.results import prediction
from bayes_bt.results.answered import given_answers, replicated_answers
from bayes_bt.results.coefficients import reported
from bayes_bt.results.judge_draws import with_judge_effects
from bayes_bt.results.pointwise import default_unit, observations
from bayes_bt.results.population import pools_judges

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

ON_REQUEST = (
    "judge_effects",
    "prior",
    "prior_predictive",
    "posterior_predictive",
    "log_likelihood",
    "imputed",
)
MAX_GROUP_SIZE = 250_000_000
# Up to this size the log-likelihood is always in the tree, and is computed when first read.
_MAX_DEFERRED_SIZE = 50_000_000
_SAMPLE = ("chain", "draw")

type Variable = tuple[tuple[str, ...], Any]


def standard_groups(fit: Fit) -> dict[str, xr.Dataset]:
    """The groups that every fit has."""
    model, shape = fit.model, fit.parameters.shape[:2]
    priors = {name.replace("/", "|"): values for name, values in fit.log_priors().items()}
    groups = {
        "posterior": parameter_group(fit),
        "sample_stats": _draws({n: (_SAMPLE, v) for n, v in fit.statistics.items()}),
        "log_prior": _draws({n: (_SAMPLE, v.reshape(shape)) for n, v in priors.items()}),
    }
    if fit.settings.get("sampler", "nuts") == "nuts":
        groups["sample_stats"].attrs["whitened"] = 1  # `lp` is in the engine's own variables
    if model.data.count.sum() > MAX_ROWS:
        return groups
    data, rows = given_answers(model)
    coords = {"comparison": rows}
    groups["observed_data"] = xr.Dataset(
        {"answer": ("comparison", _coded(data, data.share))}, coords
    )
    groups["constant_data"] = xr.Dataset(_labels(data), coords)
    if np.prod(shape) * (model.data.count @ model.scored) <= _MAX_DEFERRED_SIZE:
        groups["log_likelihood"] = _log_likelihood(fit, None, deferred=True)
    return groups


def requested_group(fit: Fit, name: str, unit: str | None, seed: int | None) -> xr.Dataset:
    """One of the groups in `ON_REQUEST`."""
    require_choice("group", name, ON_REQUEST)
    model = fit.model
    if name == "judge_effects":
        if not (own := model.design.judge_effects):
            raise SpecError("The model has no judge effects; fit with judges=JudgeEffects().")
        whole = with_judge_effects(model, fit.points, fit.generator(seed, name))
        return _effects(model, own, whole.reshape(*fit.parameters.shape[:2], -1))
    if name == "log_likelihood":
        return _log_likelihood(fit, unit, deferred=False)
    parameters = fit.parameters
    if name.startswith("prior"):
        model.user_terms.refuse(
            f"The group {name!r}", "Use pm.sample_prior_predictive on to_pymc()."
        )
        count, judges = fit.refit_settings["draws"], name != "prior" or not fit.is_approximate
        _refuse_too_large(name, count, model.priors.size if judges else 1)
        parameters = model.priors.draw(count, fit.generator(seed, "prior"), judges=judges)[None]
    if name == "prior":
        return parameter_group(replace(fit, parameters=parameters))

    points, rng = parameters.reshape(-1, parameters.shape[-1]), fit.generator(seed, name)
    if name == "imputed":
        data: Records = model.data.singly()
        rows = np.flatnonzero(~data.answered)
        if not len(rows):
            raise SpecError("No comparison was skipped, so there is nothing to impute.")
        _refuse_too_large(name, len(points), len(rows))
        share, labels = prediction.impute(model, points, rng), _labels(data.take(rows))
    else:
        (data, rows), labels = given_answers(model), {}
        _refuse_too_large(name, len(points), len(rows))
        share = replicated_answers(model, points, rng, selected=name == "posterior_predictive")
    values = _coded(data, share).reshape(*parameters.shape[:2], -1)
    return _draws({"answer": ((*_SAMPLE, "comparison"), values)}, {"comparison": rows} | labels)


def from_format_1(fit: Fit, stored: Mapping[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """The groups of a format 1 file, whose answers may hold skips or follow the file's order."""
    model = fit.model
    groups = {name: group for name, group in stored.items() if name != "observed_data"}
    groups["posterior"] = parameter_group(fit).assign(groups["posterior"].data_vars)
    if model.skipping or not model.data.ordered:
        for name in groups.keys() & {"prior_predictive", "posterior_predictive"}:
            groups[name] = requested_group(fit, name, None, None)
    if "answer" in groups.get("log_likelihood", xr.Dataset()).data_vars:
        values = groups["log_likelihood"]["answer"]
        if "judge" in values.dims and model.judges:  # the judges' effects were not integrated out
            groups["log_likelihood"] = _log_likelihood(fit, "judge", deferred=False)
        elif "comparison" in values.dims or _additive_unit(fit) == "judge":
            groups["log_likelihood"] = _for_arviz(fit, values, lambda: values.values)
    return groups


def parameter_group(fit: Fit) -> xr.Dataset:
    """The worths, and all the parameters that the judges share."""
    model, parameters = fit.model, fit.parameters
    shape = parameters.shape[:2]
    worths = {"log_worth": fit.log_worth_values(of="typical").reshape(*shape, -1)}
    if pools_judges(model):
        worths["population_log_worth"] = fit.log_worth_values().reshape(*shape, -1)
    worths |= {name.replace("log_", ""): softmax(logs, -1) for name, logs in worths.items()}
    variables = {name: ((*_SAMPLE, "object"), value) for name, value in worths.items()}
    shown = [
        effect
        for effect in model.design.shared_effects
        if effect.fixed is None and not effect.by_user and variable_name(effect) != "log_worth"
    ]
    scales = {n: (_SAMPLE, parameters[..., b.positions[0]]) for n, b in model.priors.scales.items()}
    group = _draws(variables, {"object": model.data.objects.to_numpy(object)})
    return group.assign(_effects(model, shown, parameters)).assign(scales).assign(fit.term_draws)


def _effects(model: Model, effects: Iterable[Effect], parameters: np.ndarray) -> xr.Dataset:
    variables: dict[str, Variable] = {}
    coords: dict[str, Any] = {}
    for effect in effects:
        shown = dict(dimensions(effect, len(model.data.objects)).values())
        coords |= shown
        if isinstance(effect.levels, pd.MultiIndex):
            for level in effect.levels.names:
                labels = effect.levels.get_level_values(level).to_numpy(object)
                coords[f"{effect.name}_{level}"] = ([*shown][-1], labels)
        values = reported(model, effect.name, parameters)
        shape = (*parameters.shape[:2], *map(len, shown.values()))
        variables[variable_name(effect)] = ((*_SAMPLE, *shown), values.reshape(shape))
    return _draws(variables, coords)


def _draws(
    variables: Mapping[str, Variable], coords: Mapping[str, Any] | None = None
) -> xr.Dataset:
    group = xr.Dataset(variables, coords)
    return group.assign_coords({d: np.arange(group.sizes[d]) for d in _SAMPLE if d in group.sizes})


def _labels(data: Records) -> dict[str, Any]:
    return {str(n): ("comparison", v.to_numpy(object)) for n, v in data.labels().items()}


def _coded(data: Records, share: np.ndarray) -> np.ndarray:
    """Marks, or positions among the levels."""
    if isinstance(data.scale, Metric):
        return data.scale.answers(share)
    return data.scale.positions(share).astype(np.int8)


def _refuse_too_large(name: str, draws: int, columns: int) -> None:
    if draws * columns > MAX_GROUP_SIZE:
        raise SpecError(
            f"{name} would hold {draws * columns:,} values, and the limit is {MAX_GROUP_SIZE:,}. "
            "Fit fewer draws, or use fit.loo() and fit.predictive_check(), which store none."
        )


def _additive_unit(fit: Fit) -> str:
    """The unit whose values add up to the total, as power scaling assumes."""
    by_row = fit.model.likelihood.separable and not fit.is_approximate
    return default_unit(fit.model) if by_row else "judge"


def _log_likelihood(fit: Fit, unit: str | None, *, deferred: bool) -> xr.Dataset:
    chosen = unit or _additive_unit(fit)
    if unit is None and not fit.model.likelihood.separable and len(fit.model.data.judges) < 2:
        return xr.Dataset()
    scored = observations(fit, chosen)
    shape = (*fit.parameters.shape[:2], len(scored.index))
    _refuse_too_large("log_likelihood", len(fit.points), shape[2])
    values = _Deferred(lambda: scored.table(fit.points).reshape(shape), shape)
    array = indexing.LazilyIndexedArray(values) if deferred else values.compute()
    dim = str(scored.index.name).replace("/", "|")
    if dim in (*_SAMPLE, "answer"):
        dim += "_level"
    group = _draws({"answer": ((*_SAMPLE, dim), array)}, {dim: scored.index.to_numpy()})
    if unit in (None, "comparison"):
        group = _for_arviz(fit, group["answer"], values.compute)
    return group.assign_attrs({"deferred": 1} if deferred else {})


def _for_arviz(fit: Fit, scored: xr.DataArray, read: Callable[[], np.ndarray]) -> xr.Dataset:
    """The log-likelihood group, for observations that need not be the answers in `observed_data`.

    ArviZ's `loo` and power scaling read the one data variable, while `loo_pit` looks up the
    observed variable's name. So where the two differ, the answers' values are a coordinate.
    """
    model, data = fit.model, fit.model.data.singly()
    rows = np.flatnonzero(data.answered)
    shape = (*scored.shape[:2], len(rows))
    by_judge = "judge" in scored.dims
    if not by_judge and scored.shape == shape:
        return scored.to_dataset(name="answer")

    def by_answer() -> np.ndarray:
        if by_judge and default_unit(model) == "comparison":
            table = observations(fit, "comparison").table(fit.points)
            return table[:, data.answered[model.scored[model.data.source_rows]]].reshape(shape)
        # An answer that cannot be left out alone is left out with its judge.
        owners = data.judges[data.judge[rows]] if by_judge else rows
        return read()[..., scored.get_index(scored.dims[2]).get_indexer(owners)]

    group = (scored if by_judge else scored.rename(comparison="shown")).to_dataset(name="scored")
    if np.prod(shape) > MAX_GROUP_SIZE:
        return group
    answer = ((*_SAMPLE, "comparison"), indexing.LazilyIndexedArray(_Deferred(by_answer, shape)))
    return group.assign_coords(comparison=rows, answer=answer)


class _Deferred(BackendArray):
    """An array that is computed once, when xarray first reads it."""

    def __init__(self, compute: Callable[[], np.ndarray], shape: tuple[int, ...]) -> None:
        self.compute, self.shape, self.dtype = cache(compute), shape, np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, self.compute().__getitem__
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return indexing.NumpyIndexingAdapter, (self.compute(),)

    def __deepcopy__(self, memo: object) -> _Deferred:
        return self
