"""The saved form of a fit: one netCDF file of arrays and JSON. docs/format.md describes it."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_bt.atomic import replacing
from bayes_bt.data import columns
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.errors import DataError, SpecError
from bayes_bt.model.options import from_json, to_json
from bayes_bt.model.specification import Specification
from bayes_bt.results.posterior import Posterior

FORMAT_VERSION = 1
_ROW_FIELDS = ("first", "second", "judge", "share", "count")
_OWN_GROUPS = ("comparisons", "covariates", "object_covariates", "parameters")


def write(path: str | os.PathLike[str], fit: Posterior, groups: Mapping[str, xr.Dataset]) -> None:
    """Save the fit along with these ArviZ groups."""
    model, data = fit.model, fit.model.source
    covariates, covariate_columns = _pack(data.covariates)
    traits, trait_columns = _pack(data.object_covariates)
    labels = data.covariates.index
    numbered = pd.api.types.is_integer_dtype(labels)
    fields = _ROW_FIELDS if data.discount is None else (*_ROW_FIELDS, "discount")
    rows = {name: ("row", getattr(data, name)) for name in fields}
    header = {
        "format": FORMAT_VERSION,
        "data": {
            "objects": data.objects.tolist(),
            "judges": data.judges.tolist(),
            "scale": to_json(data.scale),
            "ordered": data.ordered,
            "notes": data.notes,
            "roles": data.roles,
            "row_name": None if labels.name is None else str(labels.name),
            "row_labels": None if numbered else [str(label) for label in labels],
            "covariates": covariate_columns,
            "object_covariates": trait_columns,
        },
        "options": {name: to_json(value) for name, value in model.options.items()},
        "resolved": _resolved(model),
        "terms": _terms(model),
        "settings": fit.settings,
    }
    own = (
        xr.Dataset(rows | ({"label": ("row", labels.to_numpy(int))} if numbered else {})),
        covariates,
        traits,
        _parameter_arrays(fit),
    )
    nested = {f"bayes_bt/{name}": group for name, group in zip(_OWN_GROUPS, own, strict=True)}
    tree = xr.DataTree.from_dict({**groups, **nested})
    tree.attrs["bayes_bt"] = json.dumps(header)
    with replacing(path) as draft:
        tree.to_netcdf(draft, engine="h5netcdf")


def read[Spec: Specification](
    path: str | os.PathLike[str], build: Callable[..., Spec]
) -> tuple[Spec, Posterior, dict[str, xr.Dataset]]:
    """The model, its draws and the ArviZ groups in a saved fit."""
    advice = "Give a file that fit.save wrote in full."
    if not Path(path).expanduser().is_file():
        raise DataError(f"There is no file {path}. {advice}")
    try:
        tree = xr.load_datatree(Path(path).expanduser(), engine="h5netcdf")
        header = json.loads(tree.attrs["bayes_bt"])
        if header["format"] > FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {header['format']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade bayes_bt."
            )
        own = {name: tree[f"bayes_bt/{name}"].to_dataset() for name in _OWN_GROUPS}
        model = _model(build, _comparisons(header["data"], own), header)
        statistics = {str(n): v.values for n, v in tree["sample_stats"].data_vars.items()}
        parameters = _parameters(model, own["parameters"])
        posterior = Posterior(model, parameters, statistics, header["settings"])
    except (DataError, SpecError):
        raise
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise DataError(
            f"{path} is not a saved fit, or is truncated or damaged ({type(error).__name__}: "
            f"{error}). {advice}"
        ) from None
    groups = {
        name.strip("/"): group
        for name, group in tree.to_dict().items()
        if name.split("/")[1] not in ("", "bayes_bt")
    }
    return model, posterior, groups


def _resolved(model: Specification) -> dict[str, Any]:
    """What the defaults came to, so that a release with other defaults opens the same model."""
    return {"judges": to_json(model.judges), "priors": to_json(dict(model.priors))}


def _terms(model: Specification) -> dict[str, list[str]]:
    return {name: e.terms.names for name, e in model.design.effects.items() if e.terms}


def _model[Spec: Specification](
    build: Callable[..., Spec], data: Comparisons, header: Mapping[str, Any]
) -> Spec:
    options = {name: from_json(value) for name, value in header["options"].items()}
    model = build(data, **options)
    if _resolved(model) != header["resolved"]:
        model = model.replace(**{name: from_json(v) for name, v in header["resolved"].items()})
    if _terms(model) != header["terms"]:
        raise ValueError("its formulas now give other terms")
    return model


def _comparisons(header: Mapping[str, Any], groups: Mapping[str, xr.Dataset]) -> Comparisons:
    rows = groups["comparisons"]
    objects = pd.Index(header["objects"], dtype=object, name="object")
    judges = pd.Index(header["judges"], dtype=object, name="judge")
    fields = {name: rows[name].values for name in _ROW_FIELDS}
    for name, size in (("first", len(objects)), ("second", len(objects)), ("judge", len(judges))):
        if not 0 <= fields[name].min() <= fields[name].max() < max(size, 1):
            raise ValueError(f"{name} is out of range")
    labels = pd.Index(header["row_labels"] or rows["label"].values, name=header["row_name"])
    return Comparisons(
        objects=objects,
        judges=judges,
        scale=from_json(header["scale"]),
        covariates=_unpack(groups["covariates"], header["covariates"], labels),
        object_covariates=_unpack(
            groups["object_covariates"], header["object_covariates"], objects
        ),
        ordered=header["ordered"],
        discount=rows["discount"].values if "discount" in rows else None,
        notes=tuple(header["notes"]),
        roles=header["roles"],
        **fields,
    )


def _pack(table: pd.DataFrame) -> tuple[xr.Dataset, list[dict[str, Any]]]:
    """Numbers as they are, and categories as codes, with the names and levels kept apart."""
    arrays, described = {}, []
    for at, (name, values) in enumerate(table.items()):
        levels = None
        if isinstance(values.dtype, pd.CategoricalDtype):
            found = values.cat.categories
            numeric = pd.api.types.is_numeric_dtype(found)
            levels, values = (
                found.tolist() if numeric else [*map(columns.text, found)],
                values.cat.codes,
            )
        arrays[f"column_{at}"] = ("row", values.to_numpy())
        described.append({"name": name, "levels": levels})
    return xr.Dataset(arrays), described


def _unpack(arrays: xr.Dataset, described: list[dict[str, Any]], index: pd.Index) -> pd.DataFrame:
    table = {}
    for at, column in enumerate(described):
        values, levels = arrays[f"column_{at}"].values, column["levels"]
        table[column["name"]] = (
            values if levels is None else pd.Categorical.from_codes(values, levels)
        )
    return pd.DataFrame(table, index=index)


def _parameter_arrays(fit: Posterior) -> xr.Dataset:
    """In the user's units, so that the file does not depend on how covariates are whitened."""
    design, arrays = fit.model.design, {}
    for name, effect in design.effects.items():
        dims = ("chain", "draw", *(f"{name}_{axis}" for axis in ("class", "term", "level")))
        arrays[name] = (dims, effect.to_units(design.values(fit.parameters, name)))
    for name, block in fit.model.priors.scales.items():
        arrays[name] = (("chain", "draw"), fit.parameters[..., block.positions[0]])
    return xr.Dataset(arrays)


def _parameters(model: Specification, arrays: xr.Dataset) -> np.ndarray:
    shape = (arrays.sizes["chain"], arrays.sizes["draw"])
    effects = [
        effect.from_units(arrays[name].values).reshape(*shape, effect.size)
        for name, effect in model.design.effects.items()
    ]
    scales = [arrays[name].values[..., None] for name in model.priors.scales]
    single = any(array.dtype == np.float32 for array in arrays.values())
    return np.concatenate(effects + scales, axis=-1, dtype=np.float32 if single else float)
