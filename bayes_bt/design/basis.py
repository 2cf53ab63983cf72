"""Evaluating a checked formula with formulaic, on the fitted rows and on new ones."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.materializers import FactorValues
from formulaic.transforms import TRANSFORMS, C, stateful_transform
from formulaic.utils.stateful_transforms import stateful_eval

from bayes_bt.design.formulas import CheckedFormula
from bayes_bt.errors import listing


class Basis:
    """A formula's raw columns. Transforms such as scale() learn from the rows given here."""

    def __init__(self, checked: CheckedFormula, rows: pd.DataFrame) -> None:
        self._checked = checked
        self._spec: Any = ModelSpec(formula=checked.formula, na_action="ignore", output="numpy")
        names = TRANSFORMS | _REPLACED | dict(self._aliased(rows).items())
        self._widths = {
            code: _width(stateful_eval(code, names, {}, self._spec.transform_state, self._spec))
            for code in checked.labels
        }

    def size(self, most: int) -> int:
        """How many columns there will be; or, once that is sure to pass `most`, at least."""
        blocks: dict[frozenset[str], int] = {}
        for term in self._checked.formula:
            widths = {f.expr: self._widths[f.expr] for f in term.factors if f.expr in self._widths}
            if (whole := math.prod(width for width, _ in widths.values())) > most:
                return whole
            # Columns that span the constant are one fewer columns, and the term without them.
            choices = [
                [(code, width - 1), (None, 1)] if spans else [(code, width)]
                for code, (width, spans) in widths.items()
            ]
            for block in product(*([c for c in choice if c[1]] for choice in choices)):
                blocks[frozenset(c for c, _ in block if c)] = math.prod(n for _, n in block)
        return sum(blocks.values())

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        """The columns for these rows. The first call settles the levels and the names."""
        matrix = self._spec.get_model_matrix(self._aliased(rows), context=_REPLACED)
        self._spec = matrix.model_spec
        return np.asarray(matrix, dtype=float)

    @property
    def names(self) -> list[str]:
        """The columns' names, in the formula's own words."""
        return [self._checked.as_written(name) for name in self._spec.column_names]

    @property
    def terms(self) -> dict[str, tuple[frozenset[str], list[int]]]:
        """Each whole term's factors and columns. The intercept has no factor."""
        found = {}
        for term, positions in self._spec.term_indices.items():
            factors = [factor.expr for factor in term.factors if factor.expr != "1"]
            name = self._checked.as_written(":".join(factors)) or "Intercept"
            found[name] = frozenset(factors), list(positions)
        return found

    def _aliased(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({alias: rows[name] for alias, name in self._checked.aliases.items()})


def _width(values: Any) -> tuple[int, bool]:
    """How many columns one factor has, and whether they span the constant."""
    about = FactorValues(values).__formulaic_metadata__
    values = getattr(values, "__wrapped__", values)
    if isinstance(values, dict):
        return len(values), about.spans_intercept
    if about.kind.value == "categorical" or getattr(values, "dtype", None) == "category":
        return pd.Series(values).nunique(), True
    return math.prod(np.shape(values)[1:]), False


def _categories(data: Any, contrasts: Any = None, *, levels: Any = None, **options: Any) -> Any:
    """C(), but refusing a value outside the levels, which formulaic would code as the first."""
    marked = C(data, contrasts, levels=levels, **options)
    encode: Any = marked.__formulaic_metadata__.encoder

    def encode_known(values: Any, *, encoder_state: dict[str, Any], **rest: Any) -> Any:
        known = encoder_state.get("categories") if levels is None else levels
        if known is not None and (unseen := set(pd.Series(data).unique()).difference(known)):
            raise ValueError(f"{listing(unseen)} is not among the levels {listing(known, 12)}.")
        return encode(values, encoder_state=encoder_state, **rest)

    return FactorValues(marked, encoder=encode_known)


def _spanning_constant(spline: Callable[..., Any]) -> Callable[..., Any]:
    """Unconstrained, a cubic spline's columns sum to one, so one must give way to an intercept."""

    def columns(x: Any, *arguments: Any, _state: Any, **options: Any) -> Any:
        values = spline(x, *arguments, _state=_state, **options)
        return FactorValues(values, spans_intercept=_state["constraints"] is None, drop_field=1)

    return stateful_transform(columns)


_SPLINES: dict[str, Any] = {name: TRANSFORMS[name] for name in ("cr", "cc")}
_REPLACED = {"C": _categories} | {name: _spanning_constant(f) for name, f in _SPLINES.items()}
