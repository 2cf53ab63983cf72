"""The saved form of a fit: one netCDF file of arrays and JSON. docs/format.md describes it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_bt.atomic import replacing
from bayes_bt.components.skips import MCAR, MNAR
from bayes_bt.components.user_terms import Term
from bayes_bt.data.columns import text
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.privacy import trimmed
from bayes_bt.design.terms import LEARN_FROM_DISTINCT
from bayes_bt.errors import DataError, SpecError, listing
from bayes_bt.options import from_json, plain, to_json
from bayes_bt.results.arviz_groups import from_format_1
from bayes_bt.saving import integrity

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

FORMAT_VERSION = 3
_ROW_FIELDS = ("first", "second", "judge", "share", "count")
_OWN_GROUPS = ("comparisons", "covariates", "object_covariates", "parameters")


def saved_data(model: Model, columns: Iterable[str] | str = ()) -> Comparisons:
    """The data with the columns that the model uses and these further ones, or with "all"."""
    if isinstance(columns, str):
        if columns == "all":
            return model.source
        columns = [columns]
    effects = model.design.effects.values()
    covariates = model.design.covariates
    traits = {name for e in effects if e.level_terms for name in e.level_terms.columns.values()}
    # A loaded fit cannot ask its terms, and holds little else.
    of_terms = model.user_terms.columns_in_use()
    covariates |= {*model.source.covariates} if of_terms is None else {*of_terms}
    return trimmed(model.source, covariates, traits, columns)


def write(
    path: str | os.PathLike[str],
    fit: Fit,
    groups: Mapping[str, xr.Dataset],
    columns: Iterable[str] | str = (),
) -> None:
    """Save the fit along with these ArviZ groups, and with `columns` as in `saved_data`."""
    model, data = fit.model, saved_data(fit.model, columns)
    covariates, covariate_columns = _pack(data.covariates)
    traits, trait_columns = _pack(data.object_covariates)
    labels = data.covariates.index
    numbered = pd.api.types.is_integer_dtype(labels)
    fields = _ROW_FIELDS if data.discount is None else (*_ROW_FIELDS, "discount")
    rows = {name: ("row", getattr(data, name)) for name in fields}
    options = model.options | {"terms": model.user_terms.saved}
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
            "unsaved": data.unsaved,
            "reader_doubts": data.reader_doubts,
            LEARN_FROM_DISTINCT: data.covariates.attrs.get(LEARN_FROM_DISTINCT, False),
        },
        "options": {name: to_json(value) for name, value in options.items()},
        "term_variables": {"draws": [*fit.term_draws], "log_priors": [*fit.term_log_priors]},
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
    tree.attrs["bayes_bt"] = json.dumps(header, default=plain)
    # HDF5 can kill the process when a write fails, so it is given memory and never the disk.
    image = BytesIO()
    tree.to_netcdf(image, engine="h5netcdf")
    integrity.seal(image)
    with replacing(path) as draft:
        draft.write_bytes(image.getvalue())


def read(
    path: str | os.PathLike[str], kinds: tuple[type[Model], type[Fit]], terms: Sequence[Term] | None
) -> Fit:
    """The fit in a file, as the `kinds` of model and fit, with these functions for its terms."""
    advice = "Give a file that fit.save wrote in full."
    if not Path(path).expanduser().is_file():
        raise DataError(f"There is no file {path}. {advice}")
    try:
        source = Path(path).expanduser()
        tree = xr.load_datatree(source, engine="h5netcdf")
        header = json.loads(tree.attrs["bayes_bt"])
        if header["format"] > FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {header['format']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade bayes_bt."
            )
        if sealed := header["format"] != 1 or "checksum" in tree.attrs:
            integrity.verify(source)
        else:
            header = _from_format_1(header)
        if header["format"] < 3:
            header = _from_format_2(header)
        own = {name: tree[f"bayes_bt/{name}"].to_dataset() for name in _OWN_GROUPS}
        data = _comparisons(header["data"], own)
        integrity.refuse_impossible_data(data)
        model = _model(kinds[0], data, header, terms)
        statistics = {str(n): v.values for n, v in tree["sample_stats"].data_vars.items()}
        parameters = _parameters(model, own["parameters"], header["settings"])
        of_terms = header["term_variables"]
        fit = kinds[1](
            model,
            parameters,
            statistics,
            header["settings"],
            {name: tree["posterior"].to_dataset()[name] for name in of_terms["draws"]},
            {name: np.ravel(tree["log_prior"][name]) for name in of_terms["log_priors"]},
        )
        integrity.refuse_impossible_draws(fit, own["parameters"])
        if not sealed:
            integrity.refuse_disagreement(fit, tree)
    except DataError, SpecError:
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
    fit.added.update(groups if sealed else from_format_1(fit, groups))
    return fit


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    learns = re.search(r"\b(center|scale|standardize|poly|bs|cr|cc)\(", str(header["terms"]))
    added = {"unsaved": 0, "reader_doubts": [], LEARN_FROM_DISTINCT: bool(learns)}
    return header | {
        "data": header["data"] | added,
        "term_variables": {"draws": [], "log_priors": []},
    }


def _from_format_2(header: dict[str, Any]) -> dict[str, Any]:
    """Judges of formats 1 and 2 have no tendencies to skip, which only a mechanism would add."""
    options, resolved = header["options"], header["resolved"]
    if resolved["judges"] is None:
        return header
    mechanism = isinstance(from_json(options["missing"]), MCAR | MNAR)
    judges = {"judges": resolved["judges"] | {"skipping": not mechanism}}
    return header | {
        "options": options | judges if mechanism else options,
        "resolved": resolved | judges,
    }


def _resolved(model: Model) -> dict[str, Any]:
    """What the defaults came to, so that a release with other defaults opens the same model."""
    return {"judges": to_json(model.judges), "priors": to_json(dict(model.priors))}


def _terms(model: Model) -> dict[str, list[str]]:
    return {name: e.terms.names for name, e in model.design.effects.items() if e.terms}


def _model(
    build: type[Model], data: Comparisons, header: Mapping[str, Any], terms: Sequence[Term] | None
) -> Model:
    options = {name: from_json(value) for name, value in header["options"].items()}
    saved = options.pop("terms", ())
    model = build(data, **options, terms=saved if terms is None else terms)
    given = model.user_terms.saved
    if [(t.predictors, t.variables) for t in saved] != [(t.predictors, t.variables) for t in given]:
        names = listing(term.name for term in saved) or "none"
        raise SpecError(f"These are not the terms that were fitted, which were: {names}.")
    if _resolved(model) != header["resolved"]:
        try:
            model = model.replace(**{name: from_json(v) for name, v in header["resolved"].items()})
        except SpecError:
            raise ValueError("its priors do not suit its data") from None
    if _terms(model) != header["terms"]:
        raise ValueError("its formulas now give other terms")
    return model


def _comparisons(header: Mapping[str, Any], groups: Mapping[str, xr.Dataset]) -> Comparisons:
    rows = groups["comparisons"]
    objects = pd.Index(header["objects"], dtype=object, name="object")
    judges = pd.Index(header["judges"], dtype=object, name="judge")
    fields = {name: rows[name].values for name in _ROW_FIELDS}
    labels = pd.Index(header["row_labels"] or rows["label"].values, name=header["row_name"])
    tables = {
        name: _unpack(groups[name], header[name], index)
        for name, index in (("covariates", labels), ("object_covariates", objects))
    }
    if header[LEARN_FROM_DISTINCT]:
        for table in tables.values():
            table.attrs[LEARN_FROM_DISTINCT] = True
    return Comparisons(
        objects=objects,
        judges=judges,
        scale=from_json(header["scale"]),
        covariates=tables["covariates"],
        object_covariates=tables["object_covariates"],
        ordered=header["ordered"],
        discount=rows["discount"].values if "discount" in rows else None,
        notes=tuple(header["notes"]),
        roles=header["roles"],
        unsaved=header["unsaved"],
        reader_doubts=tuple(header["reader_doubts"]),
        **fields,
    )


def _pack(table: pd.DataFrame) -> tuple[xr.Dataset, list[dict[str, Any]]]:
    """Numbers as they are, and categories as codes, with the names and levels kept apart."""
    arrays, described = {}, []
    for at, (name, values) in enumerate(table.items()):
        levels, plain_text = None, pd.api.types.is_string_dtype(values.dtype)
        if plain_text or isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype("category")
            found = values.cat.categories
            numeric = pd.api.types.is_numeric_dtype(found)
            levels, values = (
                found.tolist() if numeric else [*map(text, found)],
                values.cat.codes,
            )
        arrays[f"column_{at}"] = ("row", values.to_numpy())
        described.append({"name": name, "levels": levels, "text": plain_text})
    return xr.Dataset(arrays), described


def _unpack(arrays: xr.Dataset, described: list[dict[str, Any]], index: pd.Index) -> pd.DataFrame:
    table = {}
    for at, column in enumerate(described):
        values, levels = arrays[f"column_{at}"].values, column["levels"]
        if levels is not None:
            values = pd.Categorical.from_codes(values, levels)
        table[column["name"]] = values.astype(object) if column.get("text") else values
    return pd.DataFrame(table, index=index)


def _parameter_arrays(fit: Fit) -> xr.Dataset:
    """In the user's units, so that the file does not depend on how covariates are whitened."""
    design, arrays = fit.model.design, {}
    for effect in design.shared_effects if fit.is_approximate else design.effects.values():
        name = effect.name
        dims = ("chain", "draw", *(f"{name}_{axis}" for axis in ("class", "term", "level")))
        arrays[name] = (dims, effect.to_units(design.values(fit.parameters, name)))
    for name, block in fit.model.priors.scales.items():
        arrays[name] = (("chain", "draw"), fit.parameters[..., block.positions[0]])
    return xr.Dataset(arrays)


def _parameters(model: Model, arrays: xr.Dataset, settings: Mapping[str, Any]) -> np.ndarray:
    shape = (arrays.sizes["chain"], arrays.sizes["draw"])
    effects = [
        effect.from_units(arrays[name].values).reshape(*shape, effect.size)
        for name, effect in model.design.effects.items()
        if effect.owners is None or settings.get("sampler") != "marginal"
    ]
    scales = [arrays[name].values[..., None] for name in model.priors.scales]
    single = any(array.dtype == np.float32 for array in arrays.values())
    return np.concatenate(effects + scales, axis=-1, dtype=np.float32 if single else float)
