"""A running study's names, answers, and pairs that are pending or forbidden.

Every method checks all of its input before it changes anything.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.data.answers import Codes, read_answers
from bayes_bt.data.assembly import Objects, counts, read_objects
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.covariates import covariate_table
from bayes_bt.data.records import pair_number, plural
from bayes_bt.data.scales import Scale
from bayes_bt.errors import DataError, SpecError, listing

MAX_OBJECTS = 2000
UNNAMED = -1

type Pairs = pd.DataFrame | Iterable[Sequence[object]]


class Rows(NamedTuple):
    """Comparisons as in `Records`, but that `judge` may be `UNNAMED`."""

    first: np.ndarray
    second: np.ndarray
    judge: np.ndarray
    share: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    weight: np.ndarray

    @classmethod
    def unanswered(cls, first: np.ndarray, second: np.ndarray, judge: np.ndarray | int) -> Rows:
        ones = np.ones(len(first))
        return cls(first, second, judge + np.zeros_like(first), ones * np.nan, ones, ones)

    def take(self, chosen: np.ndarray) -> Rows:
        return Rows(*(column[chosen] for column in self))

    def joined(self, other: Rows) -> Rows:
        return Rows(*map(np.concatenate, zip(self, other, strict=True)))


class Ledger:
    """`objects` and `judges` map names as text to positions; `labels` are the objects as given."""

    def __init__(self, scale: Scale) -> None:
        self.scale, self.labels = scale, pd.Index([])
        self.objects: dict[str, int] = {}
        self.judges: dict[str, int] = {}
        nothing = np.zeros(0, int)
        self.told = self.pending = Rows.unanswered(nothing, nothing, UNNAMED)
        self.forbidden = nothing
        self.source: Comparisons | None = None
        self._traits = pd.DataFrame()
        self._covariates: list[pd.DataFrame] = []

    @property
    def answers(self) -> Rows:
        """The rows that were told and not skipped."""
        return self.told.take(~np.isnan(self.told.share))

    def add_objects(self, objects: Objects, forbidden: Pairs) -> None:
        """Add objects, and pairs that are never to be asked."""
        given: Any = objects
        is_list = isinstance(objects, list | tuple | range | np.ndarray | pd.Index | pd.Series)
        _refuse_too_many(len(self.objects) + (len(given) if is_list else 0))
        table = read_objects(objects)
        names = [*self.objects, *table.index]
        _refuse_too_many(len(names))
        if known := [name for name in table.index if name in self.objects]:
            raise DataError(f"{listing(known)} is an object already; add only new ones.")
        if len(names) < 2:
            raise SpecError(f"A design needs two objects or more, not {len(names)}; list them all.")
        positions = {name: at for at, name in enumerate(names)}
        self.forbid(forbidden, positions)
        self.labels = pd.Index([*self.labels, *(given if is_list else table.index)])
        self.objects = positions
        self._traits = pd.concat([self._traits, table]) if len(self._traits) else table

    def forbid(self, pairs: Pairs, objects: dict[str, int]) -> None:
        """Never ask these pairs of these objects."""
        sides = _sides(_as_frame(pairs, "forbidden"), objects, "forbidden")
        self.forbidden = np.union1d(self.forbidden, pair_number(*sides))

    def start_from(self, data: Comparisons) -> None:
        """Take the rows of data whose objects are the first of this ledger's."""
        self.source, self._traits = data, data.object_covariates.reindex(self._traits.index)
        self.judges = {name: at for at, name in enumerate(data.judges)}
        judge = data.judge if self.judges else np.full(len(data), UNNAMED)
        codes = (column.astype(int) for column in (data.first, data.second, judge))
        self.told = Rows(*codes, data.share, data.count, data.weight)  # type: ignore[call-arg]
        self._covariates = [data.covariates.reset_index(drop=True)]

    def tell(self, frame: pd.DataFrame) -> None:
        """Record answers, and strike off the pending pairs that they answer."""
        if not isinstance(frame, pd.DataFrame):
            raise DataError("tell takes a data frame with the columns first, second and response.")
        rows, judges = self._read(frame, "tell")
        response = frame[columns.find(frame, "response", "tell")]
        if not len(frame):
            return
        share = read_answers(response, self.scale, Codes.of()).share
        counted = _optional(frame, "count", "tell")
        count = counts({} if counted is None else {"count": counted})
        count = rows.count if count is None else count
        roles = ("first", "second", "response", "judge", "count")
        others = [name for name in frame if columns.text(name).casefold() not in roles]
        kept = np.flatnonzero(count)
        rows = rows._replace(share=share, count=count, weight=count).take(kept)
        if others:
            index = len(self.told.share) + np.arange(len(kept))
            self._covariates.append(covariate_table(frame[others].iloc[kept]).set_axis(index))
        self.judges, self.told = judges, self.told.joined(rows)
        self.pending = self._without(rows)[0]

    def expect(self, pairs: Pairs) -> None:
        """Record pairs as pending."""
        rows, self.judges = self._read(_as_frame(pairs, "pending"), "pending")
        self.pending = self.pending.joined(rows)

    def withdraw(self, pairs: Pairs) -> None:
        """Strike off pending pairs."""
        frame = _as_frame(pairs, "withdraw")
        left, unmatched = self._without(self._read(frame, "withdraw")[0])
        if unmatched:
            raise DataError(
                f"withdraw: the pair in {columns.places(frame, unmatched)} is not pending. Give "
                "rows of design.pending, with their judge."
            )
        self.pending = left

    def judges_with(self, names: Iterable[str]) -> dict[str, int]:
        """What `judges` would be with these too."""
        if not (new := [name for name in dict.fromkeys(names) if name not in self.judges]):
            return self.judges
        # Twins among the known judges were read as case-sensitive, and may stay.
        known = {name.casefold(): name for name in self.judges}.values()
        columns.refuse_twins(pd.Index([*known, *new], dtype=object), "the judges", "rename one")
        return self.judges | {name: at for at, name in enumerate(new, len(self.judges))}

    def frame(self, rows: Rows) -> pd.DataFrame:
        """The pairs by name, with their judges if any is named."""
        table = {"first": self.labels[rows.first], "second": self.labels[rows.second]}
        if (rows.judge != UNNAMED).any():
            table["judge"] = pd.Index([*self.judges, None])[rows.judge]
        return pd.DataFrame(table)

    def comparisons(self) -> Comparisons:
        """Everything told, with the objects and judges that it mentions."""
        rows, source = self.told, self.source
        if not len(rows.share):
            raise DataError("There are no answers yet; give some to tell() first.")
        names = pd.Index([*self.objects], dtype=object, name="object")
        used, sides = np.unique([rows.first, rows.second], return_inverse=True)
        notes = list(source.notes if source else ())
        if len(used) < len(names):
            notes.append(f"In the design but never compared: {listing(names.delete(used))}.")
        judges, judge, unnamed = [*self.judges], rows.judge.copy(), rows.judge == UNNAMED
        if not unnamed.all() and (count := int(unnamed.sum())):
            judge[unnamed] = len(judges) + np.arange(count)
            spare = (f"unnamed {at + 1}" for at in range(count + len(judges)))
            judges += [name for name in spare if name not in self.judges]
            notes.append(f"With no judge named, so each given its own: {plural(count, 'row')}.")
        active, judge = np.unique(judge, return_inverse=True)
        covariates = pd.concat(self._covariates) if self._covariates else pd.DataFrame()
        data = Comparisons(
            objects=names[used],
            judges=pd.Index(judges, dtype=object, name="judge")[active[active != UNNAMED]],
            first=sides[0],
            second=sides[1],
            judge=judge,
            share=rows.share,
            count=rows.count,
            scale=self.scale,
            covariates=covariates.reindex(pd.RangeIndex(len(judge))),
            object_covariates=self._traits.iloc[used].set_axis(names[used]),
            notes=tuple(notes),
        )
        if source is None:
            return data
        discount = None if source.discount is None else rows.weight / rows.count
        return replace(
            data, ordered=source.ordered, discount=discount, reader_doubts=source.reader_doubts
        )

    def _read(self, frame: pd.DataFrame, argument: str) -> tuple[Rows, dict[str, int]]:
        """The frame's pairs, and what `judges` would be with its judges."""
        first, second = _sides(frame, self.objects, argument)
        named = _optional(frame, "judge", argument)
        names = [""] * len(frame) if named is None else columns.texts(named)
        judges = self.judges_with(filter(None, names))
        codes = [judges[name] if name else UNNAMED for name in names]
        return Rows.unanswered(first, second, np.array(codes, int)), judges

    def _without(self, rows: Rows) -> tuple[Rows, list[int]]:
        """The pending pairs less these, and the places of those among them that were not pending.

        A pair that was asked of no one in particular may be answered by anyone.
        """
        waiting: dict[tuple[int, int], list[int]] = defaultdict(list)
        for at, key in enumerate(_keys(self.pending)):
            waiting[key].append(at)
        kept, unmatched = np.ones(len(self.pending.first), bool), []
        for at, (pair, judge) in enumerate(_keys(rows)):
            places = waiting.get((pair, judge)) or waiting.get((pair, UNNAMED))
            if not places:
                unmatched.append(at)
                continue
            kept[places[: int(rows.count[at])]] = False
            del places[: int(rows.count[at])]
        return self.pending.take(kept), unmatched


def _keys(rows: Rows) -> Iterable[tuple[int, int]]:
    return zip(pair_number(rows.first, rows.second).tolist(), rows.judge.tolist(), strict=True)


def _refuse_too_many(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise SpecError(
            f"An adaptive design takes at most {MAX_OBJECTS:,} objects, not {objects:,}. Screen "
            "them with random pairs first, and go on with those that matter."
        )


def _optional(frame: pd.DataFrame, name: str, argument: str) -> pd.Series | None:
    if name not in (columns.text(column).casefold() for column in frame.columns):
        return None
    return frame[columns.find(frame, name, argument)]


def _as_frame(pairs: Pairs, argument: str) -> pd.DataFrame:
    if isinstance(pairs, pd.DataFrame):
        return pairs
    listed: list[Any] = list(pairs) if pd.api.types.is_list_like(pairs) else [pairs]
    if wrong := [p for p in listed if not pd.api.types.is_list_like(p) or len(p) != 2]:
        raise SpecError(f"{argument}: {wrong[0]!r} is not a pair; give a list as in [('A', 'B')].")
    return pd.DataFrame(map(tuple, listed), columns=["first", "second"], dtype=object)


def _sides(frame: pd.DataFrame, objects: dict[str, int], argument: str) -> list[np.ndarray]:
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()]
        raise DataError(f"{argument}: the column {listing(twice)} comes twice; keep one.")
    sides = []
    for side in ("first", "second"):
        names = columns.texts(frame[columns.find(frame, side, argument)])
        sides.append(np.array([objects.get(name, -1) for name in names], int))
        if (unknown := sides[-1] < 0).any():
            raise DataError(
                f"{argument}: {listing(dict.fromkeys(names[unknown]))} in "
                f"{columns.places(frame, unknown)} is not an object. Use one of "
                f"{listing(objects, 12)}, or add it to the objects first."
            )
    if (same := sides[0] == sides[1]).any():
        raise DataError(
            f"{argument}: an object is paired with itself in {columns.places(frame, same)}. "
            "Correct the name or remove the row."
        )
    return sides
