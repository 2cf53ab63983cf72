"""`Comparisons`: the data, from any layout."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from html import escape
from typing import Any, Literal, Self

import pandas as pd

from bayes_bt.data import skips
from bayes_bt.data.assembly import Objects, assemble, counts, pick
from bayes_bt.data.doubts import doubts
from bayes_bt.data.files import Source, read_table
from bayes_bt.data.layouts import outcomes
from bayes_bt.data.layouts.derived import derived_fields
from bayes_bt.data.layouts.wide import Pairs, wide_fields
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Metric, Scale, read_answers


class Comparisons(Records):
    """Paired comparisons. Build them with a `from_` method, and print them to see how they read.

    Every method takes a data frame or a path as `source`, and keeps the columns that it has no
    other use for as covariates. These arguments mean the same wherever they appear:

    judge
        The column that says who answered.
    count
        The column that says how many identical comparisons a row stands for.
    objects
        The objects in the order to report them, or a table of object covariates.
    skipped
        Codes for a pair that was shown and not answered. A blank or NA is one already.
    not_shown
        Codes for a pair that was never shown, which says nothing. Include None for blanks.
    case_sensitive
        Whether names that differ only in letter case are distinct. If not, they are refused.
    """

    @classmethod
    def from_long(
        cls,
        source: Source,
        *,
        first: Hashable,
        second: Hashable,
        response: Hashable,
        scale: Scale,
        judge: Hashable = None,
        count: Hashable = None,
        objects: Objects | None = None,
        skipped: Iterable[object] = (),
        not_shown: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each comparison: two columns of object names, and the answer."""
        picked, others = _read(
            source, first=first, second=second, response=response, judge=judge, count=count
        )
        share, shown = read_answers(picked["response"], scale, skipped, not_shown)
        fields = assemble(
            first=picked["first"],
            second=picked["second"],
            share=share,
            shown=shown,
            scale=scale,
            others=others,
            judge=picked.get("judge"),
            count=counts(picked),
            objects=objects,
            case_sensitive=case_sensitive,
        )
        return cls(**fields)

    @classmethod
    def from_wide(
        cls,
        source: Source,
        *,
        scale: Scale,
        objects: Objects | None = None,
        pairs: Pairs | None = None,
        judge: Hashable = None,
        skipped: Iterable[object] = (),
        not_shown: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each judge, and one column for each pair.

        `pairs` maps a column to its (first, second) objects. Without it, columns are known by names
        such as "A:B", "A_vs_B" or, given `objects`, "V12". Failing that, the leading columns other
        than `judge` are the pairs in the standard order (12) (13) (23) (14) (24) (34) ...
        """
        fields = wide_fields(
            read_table(source, expecting=[judge, *(pairs or ())]),
            objects=objects,
            scale=scale,
            pairs=pairs,
            judge=judge,
            skipped=skipped,
            not_shown=not_shown,
            case_sensitive=case_sensitive,
        )
        return cls(**fields)

    @classmethod
    def from_scores(
        cls,
        source: Source,
        *,
        first: Hashable,
        second: Hashable,
        first_score: Hashable,
        second_score: Hashable,
        judge: Hashable = None,
        count: Hashable = None,
        objects: Objects | None = None,
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each game. The answer is the first side's share of the total score.

        A game at 0-0 is a draw, like any other with equal scores.
        """
        scores = {"first_score": first_score, "second_score": second_score}
        read = _read(source, first=first, second=second, **scores, judge=judge, count=count)
        return cls(**outcomes.score_fields(*read, objects=objects, case_sensitive=case_sensitive))

    @classmethod
    def from_winners(
        cls,
        source: Source,
        *,
        winner: Hashable,
        loser: Hashable = None,
        first: Hashable = None,
        second: Hashable = None,
        strength: Hashable = None,
        strengths: Sequence[Any] | float | None = None,
        tie: Iterable[object] = ("tie", "draw"),
        judge: Hashable = None,
        count: Hashable = None,
        objects: Objects | None = None,
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each comparison, with the winner's name.

        Give the `loser` column, or else `first` and `second`, in which case `winner` may also hold
        one of the words in `tie`, or be blank for a skip. A `strength` column says by how much.
        `strengths` lists its levels from the weakest, or is the largest value of a metric one.
        A strength of 0 is a tie.
        """
        sides = {"winner": winner, "loser": loser, "first": first, "second": second}
        read = _read(source, **sides, strength=strength, judge=judge, count=count)
        shared: dict[str, Any] = {"objects": objects, "case_sensitive": case_sensitive}
        return cls(**outcomes.winner_fields(*read, strengths, tie, **shared))

    @classmethod
    def from_matrix(
        cls, source: Source, *, objects: Objects | None = None, case_sensitive: bool = False
    ) -> Self:
        """A square table of each row's wins over each column. The diagonal is ignored."""
        table = read_table(source)
        return cls(**outcomes.matrix_fields(table, objects, case_sensitive=case_sensitive))

    @classmethod
    def from_values(
        cls,
        source: Source,
        *,
        kind: Literal["rating", "time", "rank"],
        values: Hashable | Sequence[Hashable],
        item: Hashable = None,
        judge: Hashable = None,
        scale: Metric | None = None,
        objects: Objects | None = None,
        skipped: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """Pairs derived from each judge's ratings, times or ranks of single objects.

        `values` is a list of columns, one for each object; or one column, with `item` naming the
        object and `judge` the judge. Ratings need `scale=Metric(first=best, second=worst)`. A lower
        time or rank is better. The pairs overlap, so each is discounted in the likelihood.
        """
        if pd.api.types.is_list_like(values):
            values = list(values)  # type: ignore[arg-type]
        named = values if isinstance(values, list) else [values]
        fields = derived_fields(
            read_table(source, expecting=[*named, item, judge]),
            kind=kind,
            values=values,
            item=item,
            judge=judge,
            scale=scale,
            skipped=skipped,
            objects=objects,
            case_sensitive=case_sensitive,
        )
        return cls(**fields)

    def skips(self, by: Literal["object", "pair", "judge"] = "object") -> pd.DataFrame:
        """How many comparisons were shown and skipped. `attrs["note"]` warns of whole objects."""
        table = skips.skip_table(self, by)
        table.attrs["note"] = skips.whole_object_note(self)
        return table

    def win_rate_bounds(self) -> pd.DataFrame:
        """Each pair's win rate if every skip hid a loss, or a win: bounds that assume nothing."""
        return skips.win_rate_bounds(self)

    @cached_property
    def doubts(self) -> list[str]:
        """Signs that the data, though valid, were not read as they were meant."""
        return [*self.unsaved_doubts, *doubts(self)]

    def describe(self) -> list[str]:
        note = skips.whole_object_note(self)
        return super().describe() + ([note] if note else []) + self.doubts

    def _repr_html_(self) -> str:
        return f"<p>{'<br>'.join(map(escape, self.describe()))}</p>"


def _read(source: Source, **wanted: Hashable) -> tuple[dict[str, pd.Series], pd.DataFrame]:
    return pick(read_table(source, expecting=wanted.values()), **wanted)
