"""A formula's columns, whitened so that one prior suits any units and any order of levels."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg

from bayes_bt.data import columns, numerals
from bayes_bt.data.covariates import could_be_ticks, holds_dates
from bayes_bt.design.basis import Basis
from bayes_bt.design.formulas import MAX_TERMS, check_formula
from bayes_bt.errors import DataError, SpecError, listing

# A key of a frame's attrs. In a fit of format 1, transforms learned from the distinct rows alone.
LEARN_FROM_DISTINCT = "learn_from_distinct"
_DECORATED_NUMBER = r"[-+(]?[$€£]? ?\d[\d.,' ]*[%$€£)]?"


def combine(keys: Iterable[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct combinations of the keys: each row's number, and a row of each."""
    codes = np.zeros(size, dtype=np.int64)
    for key in keys:
        own, uniques = pd.factorize(pd.Series(key, copy=False), use_na_sentinel=False)
        codes = pd.factorize(codes * len(uniques) + own)[0] if codes.any() else own
    examples = np.zeros(codes.max(initial=-1) + 1, dtype=np.int64)
    examples[codes[::-1]] = np.arange(size)[::-1]
    return codes, examples


class Terms:
    """The columns of one formula.

    The model works with `raw columns @ transform`, which are uncorrelated and have unit variance
    under `weights`. An independent normal prior on their coefficients is therefore the same prior
    whatever the units, origins and reference levels. `transform @ coefficients` is in user's units.

    Parameters
    ----------
    constant
        "kept": the formula must span a constant, which becomes the first column.
        "dropped": likewise, but another effect supplies the level, so only slopes remain.
        "optional": the columns are whitened about zero, not about their mean.
    """

    def __init__(
        self,
        formula: str,
        frame: pd.DataFrame,
        weights: np.ndarray,
        argument: str,
        constant: Literal["kept", "dropped", "optional"] = "kept",
    ) -> None:
        self.constant = constant
        self._where = f"{argument}={formula!r}"
        self._checked = check_formula(formula, argument)
        self._frame, self._weights = frame, weights / weights.sum()
        self.columns = {
            name: str(columns.find(frame, name, self._where)) for name in self._checked.variables
        }
        self._levels: dict[str, pd.Index] = {}
        raw, self.index = self._raw(frame, learn=True)
        self.transform = self._whiten(raw, np.bincount(self.index, self._weights))
        self.matrix = raw @ self.transform
        if constant == "dropped":
            slopes = [name != "Intercept" for name in self.names]
            self.names = [name for name in self.names if name != "Intercept"]
            self.transform = self.transform[slopes]

    @cached_property
    def names(self) -> list[str]:
        """What the coefficients are called in the user's units."""
        return self._basis.names if self.columns else ["Intercept"]

    def has_levels(self, column: object) -> bool:
        """Whether the formula takes this column as categories."""
        return any(self.columns[name] == column for name in self._levels)

    def encode(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The distinct whitened rows for these covariates, and which of them each row has."""
        if frame is self._frame:
            return self.matrix, self.index
        raw, index = self._raw(frame, learn=False)
        return raw @ self._to_whitened, index

    def average(self, at: Mapping[str, object]) -> np.ndarray:
        """The whitened row at these covariate values, averaged over the data for the others."""
        weights = np.bincount(self.index, self._weights)
        chosen = {column: at[column] for column in self.columns.values() if column in at}
        if not chosen:
            return weights @ self.matrix
        examples = self._frame.iloc[np.unique(self.index, return_index=True)[1]]
        matrix, index = self.encode(examples.assign(**chosen))
        return weights @ matrix[index]

    def directions(self) -> dict[str, np.ndarray]:
        """For each whole term, orthonormal rows that take whitened coefficients to its own part.

        That is what it adds to the terms which do not contain it, as in a type II analysis of
        variance, so it does not depend on origins or reference levels. A constant that the formula
        must have is no term.
        """
        if not self.columns:
            return {"Intercept": np.eye(1)} if self.constant == "optional" else {}
        terms = self._basis.terms
        # Each raw column in the whitened basis, where the constant is known and can be left out.
        raw = np.linalg.inv(self.transform)
        if self.constant == "dropped":
            raw = np.insert(raw, 0, 0, axis=1)
        if self.constant == "kept":
            raw[0] = 0
        if self.constant != "optional":
            terms.pop("Intercept", None)
        raw /= np.maximum(np.linalg.norm(raw, axis=0), 1e-300)
        found = {}
        for name, (factors, own) in terms.items():
            rest = [at for theirs, held in terms.values() if not factors <= theirs for at in held]
            others = linalg.orth(raw[:, rest], 1e-12)
            found[name] = linalg.orth(raw[:, own] - others @ (others.T @ raw[:, own]), 1e-10).T
        return {name: rows for name, rows in found.items() if len(rows)}

    def _raw(self, frame: pd.DataFrame, *, learn: bool) -> tuple[np.ndarray, np.ndarray]:
        if not self.columns:
            if [str(term) for term in self._checked.formula] != ["1"]:
                raise SpecError(f"{self._where} names no covariate; use '~ 1' for a constant.")
            return np.ones((1, 1)), np.zeros(len(frame), dtype=np.int64)
        used = pd.DataFrame(
            {name: self._column(frame, name, learn=learn).array for name in self.columns}
        )
        index, examples = combine((used[name].array for name in used), len(used))
        distinct = used.iloc[examples]
        try:
            with np.errstate(all="ignore"):
                if learn:
                    self._learn(distinct if frame.attrs.get(LEARN_FROM_DISTINCT) else used)
                raw = self._basis(distinct)
        except SpecError:
            raise
        except Exception as error:  # a term is the user's own arithmetic, and may raise anything
            reason = self._checked.as_written(str(error).partition("\n")[0])
            raise SpecError(f"{self._where} cannot be evaluated on these data: {reason}") from None
        if not (finite := np.isfinite(raw)).all():
            raise DataError(
                f"{self._where}: {listing(np.array(self.names)[~finite.all(0)])} is not finite in "
                f"{columns.places(frame, ~finite.all(1)[index])}. "
                "Correct the values or the formula."
            )
        return raw, index

    def _learn(self, rows: pd.DataFrame) -> None:
        self._basis = Basis(self._checked, rows)
        self._refuse_too_many(self._basis.size(MAX_TERMS))

    def _refuse_too_many(self, size: int) -> None:
        if size > MAX_TERMS:
            raise SpecError(
                f"{self._where} makes {size:,} terms or more; simplify it to {MAX_TERMS}."
            )

    def _column(self, frame: pd.DataFrame, name: str, *, learn: bool) -> pd.Series:
        values = frame[columns.find(frame, self.columns[name], self._where)]
        numeric = pd.api.types.is_numeric_dtype(values)
        gaps = (~np.isfinite(values) if numeric else values.isna()).to_numpy()
        if gaps.any():
            raise DataError(
                f"{self._where}: {name!r} is absent or infinite in {columns.places(frame, gaps)}. "
                "Fill it in, remove those rows, or leave the covariate out."
            )
        settled = numeric or isinstance(values.dtype, pd.CategoricalDtype)
        if learn and not settled and name not in self._checked.categorical:
            self._refuse_unsettled(values, name)
        if learn and (not numeric or name in self._checked.categorical):
            self._levels[name] = self._learn_levels(values, name)
        if name not in self._levels:
            if not numeric:
                raise DataError(
                    f"{self._where}: {name!r} must be a number, not {values.iloc[0]!r}."
                )
            # Floats, so that a product or a power of large integers cannot wrap around.
            return values if values.dtype == bool else values.astype(float)
        levels = self._levels[name]
        codes, uniques = columns.distinct(values)
        found = pd.Index(map(columns.text, levels)).get_indexer([*map(columns.text, uniques)])
        if (found < 0).any():
            raise DataError(
                f"{self._where}: {name!r} has no level "
                f"{listing(uniques[i] for i in np.flatnonzero(found < 0))} in the fitted data. "
                f"Use one of {listing(levels, 12)}."
            )
        if pd.api.types.is_numeric_dtype(levels):
            return pd.Series(levels[found[codes]])
        return pd.Series(pd.Categorical.from_codes(found[codes], levels))

    def _refuse_unsettled(self, values: pd.Series, name: str) -> None:
        if holds_dates(values):
            raise DataError(
                f"{self._where}: {name!r} holds dates. Add a column that is a number, such as the "
                f"days since the first, or write C({name}) to give each date its own term."
            )
        cells = list(values.unique())
        if could_be_ticks(cells) or None not in map(columns.number, cells):
            raise DataError(
                f"{self._where}: {name!r} holds {listing(cells, 3)}, which may be decimals, "
                "thousands or lists of ticked boxes. For numbers, read the file with decimal= "
                f"(--decimal); for categories, write C({name})."
            )

    def _learn_levels(self, values: pd.Series, name: str) -> pd.Index:
        levels = values.astype("category").cat.remove_unused_categories().cat.categories
        words = np.array([columns.number(level) is None for level in levels])
        stray = values.isin(levels[words]).to_numpy()
        mostly_numbers = min(words.mean(), stray.mean()) <= 0.5
        if words.any() and mostly_numbers and name not in self._checked.categorical:
            raise DataError(
                f"{self._where}: {name!r} holds numbers, but {listing(levels[words])} in "
                f"{columns.places(values, stray)}. Correct it, or write C({name}) if the values "
                "are categories."
            )
        if name not in self._checked.categorical:
            written = levels.map(columns.text)
            if written.str.fullmatch(_DECORATED_NUMBER).mean() > 0.5 and words.any():
                raise DataError(
                    f"{self._where}: {name!r} holds {listing(levels[words], 3)}. Write them as "
                    f"plain numbers, or write C({name}) if they are categories. {numerals.ADVICE}"
                )
            columns.refuse_twins(written, f"{self._where}, {name!r}", f"write C({name})")
        if len(levels) > MAX_TERMS:
            raise SpecError(
                f"{self._where}: {name!r} has {len(levels):,} levels, and the limit is "
                f"{MAX_TERMS}. Group them, or name the column as judge= if it identifies people."
            )
        if len(levels) == 1:
            raise SpecError(f"{self._where}: {name!r} is always {levels[0]!r}; leave it out.")
        return levels if pd.api.types.is_numeric_dtype(levels) else levels.map(columns.text)

    def _whiten(self, raw: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The matrix that takes raw columns to whitened ones, the constant first if it is kept."""
        size = raw.shape[1]
        self._refuse_too_many(size)  # levels=[...] may add columns that no row has
        constant = None if self.constant == "optional" else self._constant(raw)
        # Centring on the intercept first keeps a covariate near 1e9 from looking constant.
        shift = np.eye(size)
        if "Intercept" in self.names:
            shift[0, 1:] = -(weights @ raw)[1:]
        shifted = raw @ shift
        spread = np.sqrt(weights @ shifted**2)
        spread[spread <= 1e-14 * abs(raw).max(0)] = np.inf
        weighted = np.sqrt(weights)[:, None] * shifted / spread
        padded = np.vstack([weighted, np.zeros((max(size - len(raw), 0), size))])
        _, strengths, axes = np.linalg.svd(padded, full_matrices=False)
        if (weak := strengths < 1e-8).any():
            tangled = np.array(self.names)[abs(axes[weak]).max(0) > 1e-4]
            raise SpecError(
                f"{self._where}: the terms {listing(tangled)} are constant or collinear in these "
                "data, so their effects cannot be told apart. Remove one of them."
            )
        transform = (shift / spread) @ (axes.T / strengths) @ axes
        if constant is not None:
            # Reflect the basis so that its first column is the constant.
            mirror = weights @ raw @ transform - np.eye(size)[0]
            if (length := mirror @ mirror) > 1e-10:
                transform = transform - 2 * np.outer(transform @ mirror, mirror) / length
            transform[:, 0] = constant
        self._to_whitened = transform[:, 1:] if self.constant == "dropped" else transform
        return self._to_whitened

    def _constant(self, raw: np.ndarray) -> np.ndarray:
        """The combination of raw columns that is one everywhere."""
        if "Intercept" in self.names:
            return np.eye(raw.shape[1])[0]
        combination = np.linalg.lstsq(raw, np.ones(len(raw)))[0]
        if self.constant == "dropped" or not np.allclose(raw @ combination, 1):
            raise SpecError(f"{self._where} needs an intercept; remove the '0 +' or '- 1'.")
        return combination
