"""`Comparisons`: the data, from any layout."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from html import escape
from typing import Any, Literal, Self

import pandas as pd

from bayes_bt.data import skips
from bayes_bt.data.answers import Codes
from bayes_bt.data.assembly import Objects, pick
from bayes_bt.data.doubts import covariate_doubts, doubts
from bayes_bt.data.files import Source, read_table
from bayes_bt.data.layouts import outcomes
from bayes_bt.data.layouts.derived import Values, derived_fields
from bayes_bt.data.layouts.long import Names, listed, long_fields
from bayes_bt.data.layouts.wide import Pairs, read_pairs, wide_fields
from bayes_bt.data.records import Records
from bayes_bt.data.scales import Metric, Scale, Winners
from bayes_bt.data.suspicions import pasted_rows
from bayes_bt.data.trials import only_trials
from bayes_bt.errors import SpecError

_SIDES = ({"winner", "loser"}, {"winner", "first", "second"})


class Comparisons(Records):
    """Paired comparisons. Build them with a `from_` method, and print them to see how they read.

    Every method takes as `source` a data frame, a path, or a folder, pattern or list of files. It
    keeps the columns that it has no other use for as covariates.

    These arguments mean the same wherever they appear:

    judge
        The column that says who answered.
    count
        The column that says how many identical comparisons a row stands for.
    objects
        The objects in the order to report them, a mapping from their codes to their names, or a
        table of object covariates.
    skipped
        Codes for a pair that was shown and not answered. A blank or NA is one already.
    not_shown
        Codes for a pair that was never shown, which says nothing. Include None for blanks.
    case_sensitive
        Whether names that differ only in letter case are distinct. If not, they are refused.

    Examples
    --------
    >>> data.objects.tolist()
    ['joy', 'pride', 'anger', 'anxiety', 'boredom']
    >>> len(data.judges)
    111
    """

    @classmethod
    def from_long(
        cls,
        source: Source,
        *,
        first: Names,
        second: Names,
        response: Names,
        scale: Scale | Winners,
        key: Source | None = None,
        judge: Hashable = None,
        count: Hashable = None,
        objects: Objects | None = None,
        skipped: Iterable[object] = (),
        not_shown: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each comparison: two columns of object names, and the answer.

        Lists of columns give several comparisons in a row, as from a survey's loop. `key` is a
        table that gives each stimulus its two objects, as in `read_table`.

        Examples
        --------
        >>> rows = pd.DataFrame({"a": ["tea", "milk"], "b": ["milk", "cocoa"], "mark": [20, 65]})
        >>> bt.Comparisons.from_long(
        ...     rows, first="a", second="b", response="mark", scale=bt.Metric(first=0, second=100)
        ... ).objects.tolist()
        ['tea', 'milk', 'cocoa']
        """
        named = [*listed(first), *listed(second), *listed(response), judge, count]
        fields = long_fields(
            read_table(source, key=key, expecting=named),
            first,
            second,
            response,
            judge,
            count,
            scale=scale,
            codes=Codes.of(skipped, not_shown),
            objects=objects,
            case_sensitive=case_sensitive,
        )
        return cls._checked(fields)

    @classmethod
    def from_wide(
        cls,
        source: Source,
        *,
        scale: Scale | Winners,
        objects: Objects | None = None,
        pairs: Pairs | Source | None = None,
        judge: Hashable = None,
        skipped: Iterable[object] = (),
        not_shown: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each judge, and one column for each pair.

        `pairs` maps a column to its (first, second) objects, or is a table of the three. Without
        it, columns are known by names such as "A:B" or "A_vs_B", by the objects in a survey's
        question or, given `objects`, by names such as "V12". Failing that, the leading columns
        other than `judge` are the pairs in the standard order (12) (13) (23) (14) (24) (34) ...

        Examples
        --------
        >>> sheet = pd.DataFrame({"tea:milk": [1, 2], "tea:cocoa": [1, None]})
        >>> bt.Comparisons.from_wide(sheet, scale=bt.Categories([1, 2])).objects.tolist()
        ['tea', 'milk', 'cocoa']
        """
        pairs = None if pairs is None else read_pairs(pairs)
        fields = wide_fields(
            read_table(source, expecting=[judge, *(pairs or ())]),
            objects=objects,
            scale=scale,
            pairs=pairs,
            judge=judge,
            codes=Codes.of(skipped, not_shown),
            case_sensitive=case_sensitive,
        )
        return cls._checked(fields)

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

        Examples
        --------
        >>> games = pd.DataFrame({"home": ["Ayr"], "away": ["Rye"], "for": [3], "against": [1]})
        >>> bt.Comparisons.from_scores(
        ...     games, first="home", second="away", first_score="for", second_score="against"
        ... ).to_frame()["response"].tolist()
        [0.75]
        """
        scores = {"first_score": first_score, "second_score": second_score}
        read = _read(source, first=first, second=second, **scores, judge=judge, count=count)
        return cls._checked(
            outcomes.score_fields(*read, objects=objects, case_sensitive=case_sensitive)
        )

    @classmethod
    def from_counts(
        cls,
        source: Source,
        *,
        first: Hashable,
        second: Hashable,
        first_wins: Hashable,
        second_wins: Hashable,
        ties: Hashable = None,
        judge: Hashable = None,
        objects: Objects | None = None,
        case_sensitive: bool = False,
    ) -> Self:
        """One row for each pair, with how often each side won, and perhaps how often they tied.

        Examples
        --------
        >>> tally = pd.DataFrame({"a": ["tea"], "b": ["milk"], "a_won": [7], "b_won": [3]})
        >>> bt.Comparisons.from_counts(
        ...     tally, first="a", second="b", first_wins="a_won", second_wins="b_won"
        ... ).to_frame()["count"].tolist()
        [7.0, 3.0]
        """
        wins = {"first_wins": first_wins, "second_wins": second_wins, "ties": ties}
        read = _read(source, first=first, second=second, **wins, judge=judge)
        return cls._checked(
            outcomes.count_fields(*read, objects=objects, case_sensitive=case_sensitive)
        )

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

        Examples
        --------
        >>> bouts = pd.DataFrame({"won": ["Ali", "Cy"], "lost": ["Bo", "Ali"]})
        >>> sorted(bt.Comparisons.from_winners(bouts, winner="won", loser="lost").objects)
        ['Ali', 'Bo', 'Cy']
        """
        sides = {"winner": winner, "loser": loser, "first": first, "second": second}
        if {role for role, name in sides.items() if name is not None} not in _SIDES:
            raise SpecError("Beside winner, give either loser, or both first and second.")
        read = _read(source, **sides, strength=strength, judge=judge, count=count)
        shared: dict[str, Any] = {"objects": objects, "case_sensitive": case_sensitive}
        return cls._checked(outcomes.winner_fields(*read, strengths, tie, **shared))

    @classmethod
    def from_matrix(
        cls, source: Source, *, objects: Objects | None = None, case_sensitive: bool = False
    ) -> Self:
        """A square table of each row's wins over each column. The diagonal is ignored.

        Rows with no names are in the order of the columns.

        Examples
        --------
        >>> wins = pd.DataFrame([[0, 7], [3, 0]], ["tea", "milk"], ["tea", "milk"])
        >>> bt.Comparisons.from_matrix(wins).win_rate_bounds()["observed"].tolist()
        [0.7]
        """
        table = read_table(source)
        return cls(**outcomes.matrix_fields(table, objects, case_sensitive=case_sensitive))

    @classmethod
    def from_values(
        cls,
        source: Source,
        *,
        kind: Literal["rating", "time", "rank"],
        values: Values,
        item: Hashable = None,
        judge: Hashable = None,
        scale: Metric | None = None,
        objects: Objects | None = None,
        skipped: Iterable[object] = (),
        case_sensitive: bool = False,
    ) -> Self:
        """Pairs derived from each judge's ratings, times or ranks of single objects.

        `values` is a list of columns, one for each object, or a mapping from each column to its
        object; or one column, with `item` naming the object and `judge` the judge.
        Ratings need `scale=Metric(first=best, second=worst)`. A lower
        time or rank is better. The pairs overlap, so each is discounted in the likelihood.

        Examples
        --------
        >>> ranks = pd.DataFrame({"tea": [1, 2], "milk": [2, 3], "cocoa": [3, 1]})
        >>> len(bt.Comparisons.from_values(ranks, kind="rank", values=list(ranks)).to_frame())
        6
        """
        if pd.api.types.is_list_like(values) and not isinstance(values, Mapping):
            values = list(values)  # type: ignore[call-overload]
        fields = derived_fields(
            read_table(source, expecting=[*listed(values), item, judge]),
            kind=kind,
            values=values,
            item=item,
            judge=judge,
            scale=scale,
            skipped=skipped,
            objects=objects,
            case_sensitive=case_sensitive,
        )
        return cls._checked(fields)

    def skips(self, by: Literal["object", "pair", "judge"] = "object") -> pd.DataFrame:
        """How many comparisons were shown and skipped. `attrs["note"]` warns of whole objects.

        Examples
        --------
        >>> skipped.data.skips(by="object").columns.tolist()
        ['shown', 'skipped', 'rate']
        """
        table = skips.skip_table(self, by)
        table.attrs["note"] = skips.whole_object_note(self)
        return table

    def win_rate_bounds(self) -> pd.DataFrame:
        """Each pair's win rate if every skip hid a loss, or a win: bounds that assume nothing.

        Examples
        --------
        >>> skipped.data.win_rate_bounds().columns.tolist()
        ['shown', 'skipped', 'observed', 'lower', 'upper']
        """
        return skips.win_rate_bounds(self)

    @cached_property
    def doubts(self) -> list[str]:
        """Signs that the data, though valid, were not read as they were meant.

        Examples
        --------
        >>> data.doubts
        []
        """
        return self.doubts_for([*self.covariates, *self.object_covariates])

    def doubts_for(self, covariates: Collection[str]) -> list[str]:
        """The doubts that bear on a model with these covariates."""
        return [*self.reader_doubts, *doubts(self), *covariate_doubts(self, covariates)]

    @classmethod
    def _checked(cls, fields: dict[str, Any]) -> Self:
        data = cls(**fields)
        return replace(data, reader_doubts=(*data.reader_doubts, *pasted_rows(data)))

    def describe(self) -> list[str]:
        note = skips.whole_object_note(self)
        return super().describe() + ([note] if note else []) + self.doubts

    def _repr_html_(self) -> str:
        return f"<p>{'<br>'.join(map(escape, self.describe()))}</p>"


def _read(source: Source, **wanted: Hashable) -> tuple[dict[str, pd.Series], pd.DataFrame]:
    picked, others = pick(read_table(source, expecting=wanted.values()), **wanted)
    return only_trials(
        picked, others, ("winner", "loser") if "loser" in picked else ("first", "second")
    )
