"""The comparisons themselves, coded, with no memory of the layout that they came in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bayes_bt.data import columns
from bayes_bt.data.scales import Metric, Scale
from bayes_bt.errors import DataError, SpecError, listing

MAX_ROWS = 20_000_000


def refuse_too_many(rows: int) -> None:
    """Refuse more comparisons than the library is built for."""
    if rows > MAX_ROWS:
        raise DataError(
            f"The data make {rows:,} rows of comparisons, and the limit is {MAX_ROWS:,}. Merge "
            "identical rows and give a count column, or fit a sample."
        )


def components(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """Label the nodes that a chain of edges joins, with 0 for the largest group."""
    edges = sparse.coo_array((np.ones(len(first), dtype=bool), (first, second)), (size, size))
    labels = connected_components(edges, directed=False)[1]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def standard_pairs(n_objects: int) -> tuple[np.ndarray, np.ndarray]:
    """Both sides of every pair, in the order (12) (13) (23) (14) (24) (34) ..."""
    second, first = np.tril_indices(n_objects, -1)
    return first, second


def pair_number(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The place of each pair in the standard order, whichever side came first."""
    high = np.maximum(one, other)
    return high * (high - 1) // 2 + np.minimum(one, other)


def plural(count: float | np.number, noun: str) -> str:
    """A count with its noun."""
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True, eq=False, repr=False)
class Records:
    """One row for each comparison that was shown.

    Attributes
    ----------
    objects, judges
        The names. `judges` is empty where the data name none.
    first, second, judge
        Each row's positions in those names. `judge` is all zeros where there are no judges.
    share
        The answer in [0, 1], where 1 is the most in favour of the first object; NaN if skipped.
    count
        How many identical comparisons the row stands for.
    covariates
        The other columns, indexed by each row's place in the source.
    object_covariates
        One row for each object.
    ordered
        Whether first and second are the order in which a pair was shown.
    discount
        For pairs derived from single values, what each row's log-likelihood is multiplied by.
    notes
        What the reader did, in words.
    roles
        The user's names for the columns "first", "second" and "judge", where they had any.
    reader_doubts
        Doubts about the source, which these fields alone would not raise again.
    row_id
        Where a model has terms by row, each row's place in the data that it was given.
    unsaved
        In a saved fit, how many columns were left out.
    """

    objects: pd.Index
    judges: pd.Index
    first: np.ndarray
    second: np.ndarray
    judge: np.ndarray
    share: np.ndarray
    count: np.ndarray
    scale: Scale
    covariates: pd.DataFrame
    object_covariates: pd.DataFrame
    ordered: bool = True
    discount: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    roles: dict[str, str] = field(default_factory=dict)
    row_id: np.ndarray | None = None
    unsaved: int = 0
    reader_doubts: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.share)

    @cached_property
    def answered(self) -> np.ndarray:
        """Which rows hold an answer."""
        return ~np.isnan(self.share)

    @property
    def telling(self) -> np.ndarray:
        """Which rows hold an answer; or in a design that has none yet, all of them."""
        return self.answered if self.answered.any() else ~self.answered

    def require_answers(self) -> None:
        """Refuse to estimate anything from a design that has no answers yet."""
        if not self.answered.any():
            raise DataError("No comparison has an answer; check the response column and the scale.")

    @property
    def weight(self) -> np.ndarray:
        """How much each row counts in the likelihood."""
        return self.count if self.discount is None else self.count * self.discount

    @cached_property
    def pair(self) -> np.ndarray:
        """Each row's pair, by its place in the standard order."""
        return pair_number(self.first, self.second)

    @cached_property
    def first_rows(self) -> np.ndarray:
        """The first row of each judge; zero for a judge who has none."""
        rows = np.zeros(max(len(self.judges), 1), dtype=int)
        rows[self.judge[::-1]] = np.arange(len(self))[::-1]
        return rows

    @cached_property
    def judge_weight(self) -> np.ndarray:
        """Row weights that sum to one and give every judge (or else comparison) an equal say."""
        weight = self.count / np.bincount(self.judge, self.count)[self.judge]
        return weight / weight.sum()

    def components(self) -> list[pd.Index]:
        """The groups of objects that chains of answers connect, the largest first.

        Examples
        --------
        >>> [len(group) for group in data.components()]
        [5]
        """
        labels = components(self.first[self.telling], self.second[self.telling], len(self.objects))
        groups = pd.Series(labels).groupby(labels).indices
        return [self.objects[groups[label]] for label in sorted(groups)]

    def component(self, containing: str | None = None) -> Self:
        """Keep one connected group of objects: the largest, or the one with the named object.

        Examples
        --------
        >>> len(data.component(containing="joy").objects)
        5
        """
        groups = self.components()
        if containing is not None:
            name = self.objects[self.locate([containing], "containing")[0]]
            groups = [group for group in groups if name in group]
        kept = self.objects.isin(groups[0])
        return self.subset(kept[self.first] & kept[self.second], "outside the chosen component")

    def subset(self, keep: np.ndarray | pd.Series, reason: str = "by a filter") -> Self:
        """Keep the rows marked True, with the objects and judges that they mention.

        Examples
        --------
        >>> women = data.subset(data.to_frame()["sex"] == "female")
        >>> len(women.judges) < len(data.judges)
        True
        """
        rows = np.flatnonzero(keep)
        if len(rows) == 0:
            raise DataError(f"Every comparison was left out ({reason}); keep at least one.")
        if len(rows) == len(self):
            return self
        used, sides = np.unique([self.first[rows], self.second[rows]], return_inverse=True)
        judges, judge = np.unique(self.judge[rows], return_inverse=True)
        lost = [plural(self.count.sum() - self.count[rows].sum(), "comparison")]
        if len(used) < len(self.objects):
            lost.append(plural(len(self.objects) - len(used), "object"))
        if len(judges) < len(self.judges):
            lost.append(plural(len(self.judges) - len(judges), "judge"))
        return replace(
            self.take(rows),
            objects=self.objects[used],
            judges=self.judges[judges] if len(self.judges) else self.judges,
            first=sides[0],
            second=sides[1],
            judge=judge,
            object_covariates=self.object_covariates.iloc[used],
            notes=(*self.notes, f"Left out ({reason}): {', '.join(lost)}."),
        )

    def take(self, rows: np.ndarray, count: np.ndarray | None = None) -> Self:
        """The rows at these positions, under the same names, and with other counts if given."""
        return replace(
            self,
            first=self.first[rows],
            second=self.second[rows],
            judge=self.judge[rows],
            share=self.share[rows],
            count=self.count[rows] if count is None else count,
            discount=None if self.discount is None else self.discount[rows],
            row_id=None if self.row_id is None else self.row_id[rows],
            covariates=self.covariates.iloc[rows],
        )

    @cached_property
    def source_rows(self) -> np.ndarray:
        """The row of each single comparison, so that a row appears as often as it is counted."""
        refuse_too_many(int(self.count.sum()))
        return np.repeat(np.arange(len(self)), self.count.astype(int))

    def singly(self) -> Self:
        """The same data with one row for each comparison."""
        rows = self.source_rows
        return self if len(rows) == len(self) else self.take(rows, np.ones(len(rows)))

    def locate(self, names: list[object], argument: str) -> np.ndarray:
        """The positions of the named objects."""
        codes, uniques = columns.distinct(pd.Series(names, dtype=object))
        found = self.objects.get_indexer([columns.text(name) for name in uniques])[codes]
        if (found < 0).any():
            unknown = dict.fromkeys(name for name, at in zip(names, found, strict=True) if at < 0)
            raise DataError(
                f"{argument}: {listing(unknown)} is not an object. "
                f"Use one of {listing(self.objects, 12)}."
            )
        return found

    @contextmanager
    def explaining_absent_columns(self) -> Iterator[None]:
        """Say why a formula cannot read a column that the user's table did have."""
        try:
            yield
        except columns.AbsentColumn as error:
            roles = {name.casefold(): role for role, name in self.roles.items()}
            if role := roles.get(error.name.casefold()):
                holds = "the judges" if role == "judge" else f"the {role} objects"
                raise DataError(
                    f"{error.argument}: the column {error.name!r} names {holds}, so it is not a "
                    "covariate. For a term for each of them, copy the column under another name "
                    "before reading the data, and put that name in the formula."
                ) from None
            if self.unsaved:
                raise DataError(
                    f"{error} This is a saved fit, and {plural(self.unsaved, 'column')} "
                    f"that its model did not use went unsaved. If {error.name!r} is one, read the "
                    f"source again, or save with columns=[{error.name!r}] (--keep-columns)."
                ) from None
            raise

    def column_named(self, name: str, argument: str) -> str:
        """The covariate that an argument names. A request for any other is refused."""
        try:
            with self.explaining_absent_columns():
                return str(columns.find(self.covariates, name, argument))
        except DataError as error:
            raise SpecError(str(error)) from None

    def labels(self) -> pd.DataFrame:
        """Who compared what, one row for each row of the data."""
        named = {"judge": self.judges[self.judge]} if len(self.judges) else {}
        sides = {"first": self.objects[self.first], "second": self.objects[self.second]}
        return pd.DataFrame(named | sides)

    def to_frame(self) -> pd.DataFrame:
        """The data in long form, with the answers in the user's coding.

        Examples
        --------
        >>> data.to_frame().columns.tolist()
        ['judge', 'first', 'second', 'response', 'count', 'sex', 'cab']
        """
        coded = self.labels().assign(response=self.scale.answers(self.share), count=self.count)
        renamed = self.covariates.rename(columns={name: f"{name}_covariate" for name in coded})
        return coded.join(renamed.reset_index(drop=True))

    def __repr__(self) -> str:
        return "\n".join(self.describe())

    def describe(self) -> list[str]:
        """How the answers were read, in words."""

        def tally(where: np.ndarray) -> str:
            return f"{int(self.count[where].sum()):,}"

        judges = plural(len(self.judges), "judge") if len(self.judges) else "no named judges"
        even, seen = f"{tally(self.share == 0.5)} are ties; ", ""
        if isinstance(self.scale, Metric):
            if len(marks := self.scale.answers(self.share[self.answered])):
                seen = f" The marks run from {marks.min():g} to {marks.max():g}."
            ends = tally(abs(self.share - 0.5) == 0.5)
            even = f"{tally(self.share == 0.5)} are at the centre; {ends} are at an end; "
        elif len(self.scale.levels) % 2 == 0:
            even = ""
        lines = [
            f"{plural(self.count.sum(), 'comparison')} of {len(self.objects):,} objects, "
            f"with {judges}.",
            f"Objects: {listing(self.objects, 8)}.",
            f"Scale: {self.scale}.{seen}",
            f"Answers: {tally(self.share > 0.5)} favour the first object and "
            f"{tally(self.share < 0.5)} the second; {even}{tally(~self.answered)} were skipped.",
        ]
        for title, table in (("C", self.covariates), ("Object c", self.object_covariates)):
            if len(table.columns):
                lines.append(f"{title}ovariates: {listing(table.columns, 10)}.")
        return [*lines, *self.notes]
