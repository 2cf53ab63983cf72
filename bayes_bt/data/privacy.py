"""Leaving out of a copy of the data whatever a model does not need."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import pandas as pd

from bayes_bt.data import columns, filters
from bayes_bt.data.comparisons import Comparisons


def trimmed(
    data: Comparisons, covariates: Collection[str], traits: Collection[str], also: Iterable[str]
) -> Comparisons:
    """The data with only these covariates, these object covariates and the columns in `also`.

    Row labels are a column like any other, unless they merely number the rows.
    """
    labels = data.covariates.index
    label_names = [columns.text(name) for name in labels.names if name is not None]
    every = dict.fromkeys([*data.covariates, *data.object_covariates, *label_names])
    known = pd.DataFrame(columns=[*every | dict.fromkeys(data.roles.values())])
    asked = {str(columns.find(known, name, "columns")) for name in also}
    table = _only(data.covariates, {*covariates, *asked})
    numbering = pd.api.types.is_integer_dtype(labels) and labels.name in (None, "line")
    if not numbering and not (label_names and asked.issuperset(label_names)):
        table.index = pd.Index(pd.factorize(labels, use_na_sentinel=False)[0])
    object_table = _only(data.object_covariates, {*traits, *asked})
    kept = replace(
        data,
        covariates=table,
        object_covariates=object_table,
        notes=tuple(filters.without_value(note, table.columns) for note in data.notes),
        unsaved=data.unsaved
        + data.covariates.shape[1]
        - table.shape[1]
        + data.object_covariates.shape[1]
        - object_table.shape[1],
    )
    lost = [doubt for doubt in data.doubts_for([]) if doubt not in kept.doubts]
    return replace(kept, reader_doubts=(*data.reader_doubts, *lost))


def _only(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """These columns, without the levels that only rows which were left out had."""
    kept = table.loc[:, table.columns.isin(names)].copy()
    for name in kept.select_dtypes("category"):
        kept[name] = kept[name].cat.remove_unused_categories()
    return kept
