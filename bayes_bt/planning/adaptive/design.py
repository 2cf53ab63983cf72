"""`AdaptiveDesign`: ask for pairs, tell the answers, and see when to stop."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayes_bt.components.repeats import Repeats
from bayes_bt.data import columns
from bayes_bt.data.assembly import Objects
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.records import components, pair_number, plural, standard_pairs
from bayes_bt.data.scales import Categories, Metric, Scale
from bayes_bt.errors import DataError, SpecError, listing, require_choice, require_whole
from bayes_bt.families import Family
from bayes_bt.fit import Fit
from bayes_bt.fitting.sampling import choose_seed
from bayes_bt.planning.adaptive import carry_over, selection, stopping
from bayes_bt.planning.adaptive.belief import Belief, update, willingness
from bayes_bt.planning.adaptive.ledger import UNNAMED, Ledger, Pairs, Rows
from bayes_bt.planning.adaptive.response import Response

MAX_BATCH = 100_000


class AdaptiveDesign:
    """Chooses the pairs whose answers are expected to say most, for up to 2,000 objects.

    Parameters
    ----------
    objects, scale, family
        As for `Comparisons` and `Model`.
    goal, top
        "all" measures every worth, and "best" seeks the best object. `top=k` seeks the best k.
    forbidden
        Pairs never to ask, in either order: a list, or a frame with `first` and `second`.
    repeats
        Whether a batch, or a named judge, may get a pair more than once.
    tastes
        Whether named judges differ. By default they do where a `Model` would say so.

    Examples
    --------
    >>> scale = bt.Categories(["left", "right"])
    >>> design = bt.AdaptiveDesign(["tea", "coffee", "cocoa"], scale, seed=1)
    >>> pairs = design.ask(2, judge="Ann")
    >>> design.tell(pairs.assign(response=["left", "right"]))
    >>> design.status().answers
    2
    """

    def __init__(
        self,
        objects: Objects,
        scale: Scale,
        *,
        family: Family | None = None,
        goal: Literal["all", "best"] = "all",
        top: int | None = None,
        forbidden: Pairs = (),
        repeats: bool = False,
        tastes: bool | Literal["auto"] = "auto",
        seed: int | None = None,
    ) -> None:
        if not isinstance(scale, Metric | Categories):
            raise SpecError(f"scale={scale!r} is not valid; use Metric(...) or Categories([...]).")
        require_choice("goal", goal, ("all", "best"))
        require_choice("repeats", repeats, (False, True))
        require_choice("tastes", tastes, ("auto", False, True))
        self._ledger = Ledger(scale)
        self._ledger.add_objects(objects, forbidden)
        self._top, self._family = _top(goal, top, self._size), carry_over.plain_family(family)
        self._repeats, self._tastes, self.seed = repeats, tastes, choose_seed(seed)
        self._rng = np.random.default_rng(self.seed)
        self.notes: list[str] = []
        spread = Response(scale, family, self._size, np.zeros(0), {}).best_scale("worth")
        self._belief, self._stale = Belief(np.zeros(self._size), spread), True

    @classmethod
    def from_comparisons(
        cls, data: Comparisons, *, new_objects: Iterable[object] = (), **options: Any
    ) -> Self:
        """Go on from these answers and skips, with any objects not yet seen.

        Examples
        --------
        >>> design = bt.AdaptiveDesign.from_comparisons(skipped.data, new_objects=["humour"])
        >>> len(design.objects)
        6
        """
        if not isinstance(data, Comparisons):
            raise DataError("data must be Comparisons; build them with Comparisons.from_long(...).")
        design = cls([*data.objects, *new_objects], data.scale, **options)
        design._ledger.start_from(data)
        return design

    @classmethod
    def from_fit(cls, fit: Fit, **options: Any) -> Self:
        """Go on from a fit's answers, skips, family, spreads and the family's parameters.

        They are all learned further as answers come. The design has one set of worths, with
        tastes: it leaves out covariates, groups, position, classes, dependence, users' terms and
        priors, and `notes` names those that the fit had. Their columns stay in `comparisons`.

        Examples
        --------
        >>> len(bt.AdaptiveDesign.from_fit(fit, seed=1).ask(3))
        3
        """
        if not isinstance(fit, Fit):
            raise SpecError("from_fit takes a Fit. For answers alone, use from_comparisons(data).")
        model = fit.model
        tastes = "taste" in model.design.effects or (model.options["judges"] == "auto" and "auto")
        carried: dict[str, Any] = {"family": carry_over.carried_family(model), "tastes": tastes}
        design = cls.from_comparisons(model.source, **carried | options)
        design._belief = carry_over.carried_belief(fit).widened(design._size)
        design.notes = carry_over.left_behind(model)
        return design

    def ask(self, n: int, judge: object = None) -> pd.DataFrame:
        """The next `n` pairs, as `first` and `second`. They are pending until told or withdrawn.

        With a `judge` they suit what that judge can still add, and the frame has that column.

        Examples
        --------
        >>> design = bt.AdaptiveDesign(["tea", "milk", "cocoa"], bt.Categories([1, 2]))
        >>> design.ask(2, judge="Ann").columns.tolist()
        ['first', 'second', 'judge']
        """
        require_whole("n", n, 1)
        ledger, name = self._ledger, columns.text(judge)
        if judge is not None and (not name or not pd.api.types.is_scalar(judge)):
            raise SpecError(f"judge={judge!r} is not valid; give one judge's name, or none.")
        judges = ledger.judges_with([] if judge is None else [name])
        code = UNNAMED if judge is None else judges[name]
        answers, pending, asked = ledger.answers, ledger.pending, ledger.told.joined(ledger.pending)
        allowed, group = self._allowed(n, asked, code), self._groups(answers.joined(pending))
        belief, response = self._current()
        outlook = selection.prospects(
            belief,
            response,
            answers,
            pending,
            judge=code,
            willing=willingness(ledger.told, self._size),
            weight=selection.importance(belief, self._top, self._rng),
        )
        pairs = selection.choose(n, outlook, allowed, group, repeats=self._repeats, rng=self._rng)
        pairs = self._rng.permuted(pairs, axis=0)
        first, second = selection.balanced_sides(pairs, asked, self._size)
        ledger.pending = pending.joined(Rows.unanswered(first, second, code))
        frame = pd.DataFrame({"first": ledger.labels[first], "second": ledger.labels[second]})
        if judge is not None:
            ledger.judges, frame["judge"] = judges, [judge] * n
        return frame

    def tell(self, frame: pd.DataFrame) -> None:
        """Record answers: `first`, `second`, `response`, and perhaps `judge` and `count`.

        A blank response is a skip. The pairs need not have been asked. Other columns are kept as
        covariates. If any row is bad, nothing changes.

        Examples
        --------
        >>> design = bt.AdaptiveDesign(["tea", "milk", "cocoa"], bt.Categories([1, 2]))
        >>> design.tell(design.ask(2).assign(response=[1, 2]))
        >>> design.status().answers
        2
        """
        self._ledger.tell(frame)
        self._stale = True

    def withdraw(self, pairs: Pairs | None = None) -> None:
        """Give up on these pending pairs, or on all. They may then be asked again.

        Examples
        --------
        >>> design = bt.AdaptiveDesign(["tea", "milk", "cocoa"], bt.Categories([1, 2]))
        >>> design.withdraw(design.ask(2))
        >>> len(design.pending)
        0
        """
        self._ledger.withdraw(self.pending if pairs is None else pairs)

    def add_pending(self, pairs: Pairs) -> None:
        """Allow for pairs that were handed out some other way, and are not yet answered.

        Examples
        --------
        >>> design = bt.AdaptiveDesign(["tea", "milk", "cocoa"], bt.Categories([1, 2]))
        >>> design.add_pending(pd.DataFrame({"first": ["tea"], "second": ["milk"]}))
        >>> len(design.pending)
        1
        """
        self._ledger.expect(pairs)

    def forbid(self, pairs: Pairs) -> None:
        """Never ask these pairs from here on.

        Examples
        --------
        >>> design = bt.AdaptiveDesign(["tea", "milk", "cocoa"], bt.Categories([1, 2]))
        >>> design.forbid([("tea", "milk")])
        >>> "cocoa" in design.ask(1).iloc[0].tolist()
        True
        """
        self._ledger.forbid(pairs, self._ledger.objects)

    def add_objects(self, objects: Objects, *, forbidden: Pairs = ()) -> None:
        """Let more objects join. The next pairs link them to the rest.

        Examples
        --------
        >>> design = bt.AdaptiveDesign(["tea", "milk", "cocoa"], bt.Categories([1, 2]))
        >>> design.add_objects(["juice"])
        >>> design.objects.tolist()
        ['tea', 'milk', 'cocoa', 'juice']
        """
        self._ledger.add_objects(objects, forbidden)
        self._belief, self._stale = self._belief.widened(self._size), True

    @property
    def objects(self) -> pd.Index:
        """The objects' names."""
        return pd.Index([*self._ledger.objects], dtype=object, name="object")

    @property
    def pending(self) -> pd.DataFrame:
        """The pairs that were asked and not yet answered.

        Examples
        --------
        >>> design = bt.AdaptiveDesign(["tea", "milk", "cocoa"], bt.Categories([1, 2]))
        >>> pairs = design.ask(2)
        >>> len(design.pending)
        2
        """
        return self._ledger.frame(self._ledger.pending)

    @property
    def comparisons(self) -> Comparisons:
        """Every answer and skip so far, for `Model(design.comparisons).fit()`.

        Examples
        --------
        >>> design = bt.AdaptiveDesign.from_comparisons(skipped.data)
        >>> final = bt.Model(design.comparisons)
        """
        return self._ledger.comparisons()

    def worth(self) -> pd.DataFrame:
        """The population's worths and log-worths by the normal approximation, to watch a study.

        Examples
        --------
        >>> bt.AdaptiveDesign.from_comparisons(skipped.data).worth()["worth"].idxmax()
        'ST'
        """
        belief, response = self._current()
        factor, covariance = _population_factor(belief, response), belief.marginal
        mean = factor * (belief.mean - belief.mean.mean())
        sd = factor * np.sqrt(covariance.diagonal() - 2 * covariance.mean(1) + covariance.mean())
        table = {"worth": softmax(mean), "log_worth": mean, "log_sd": sd}
        limits = {"log_lower": mean - stopping.Z * sd, "log_upper": mean + stopping.Z * sd}
        return pd.DataFrame(table | limits, self.objects)

    def status(self, half_width: float | None = None) -> stopping.Status:
        """The present precision and, for a target `half_width`, about what more it needs.

        The half-width is the mean for the 95% intervals of the differences between log-worths.

        Examples
        --------
        >>> bt.AdaptiveDesign.from_comparisons(skipped.data).status(half_width=0.1).answers
        2318
        """
        if half_width is not None and not (isinstance(half_width, Real) and 0 < half_width < inf):
            raise SpecError(f"half_width={half_width!r} is not valid; give a positive number.")
        (belief, response), told, answers = self._current(), self._ledger.told, self._ledger.answers
        factor, worth = _population_factor(belief, response), self.worth()
        between = worth["log_worth"].var(ddof=0)
        status = stopping.Status(
            answers=int(answers.count.sum()),
            skipped=int(told.count.sum() - answers.count.sum()),
            pending=len(self._ledger.pending.first),
            judges=len(np.setdiff1d(told.judge, UNNAMED)),
            half_width=factor * stopping.half_width(belief.marginal),
            reliability=float(between / (between + (worth["log_sd"] ** 2).mean())),
            spread=belief.spread,
            taste_scale=belief.taste,
        )
        rng = np.random.default_rng(self.seed)  # so that looking does not change the next pairs
        if self._top:
            sets = np.sort(selection.rankings(belief, rng)[:, : self._top])
            ((leaders, times),) = Counter(map(tuple, sets.tolist())).most_common(1)
            names = tuple(self.objects[list(leaders)])
            status = replace(status, leaders=names, certainty=times / len(sets))
        if half_width is None:
            return status
        first, second = standard_pairs(self._size)
        room, willing = np.full(len(first), inf), willingness(told, self._size)
        if status.judges and not self._repeats:
            named = told.take(told.judge != UNNAMED)
            used = np.unique(named.judge * len(room) + pair_number(named.first, named.second))
            room = status.judges - np.bincount(used % len(room), minlength=len(room)).astype(float)
        room[self._ledger.forbidden] = 0
        future = stopping.Future(
            belief,
            answers,
            information=selection.stranger_information(belief, response, first, second),
            chance=willing[first] * willing[second],
            room=room,
            weight=selection.importance(belief, self._top, rng),
        )
        # The forecast is of the covariance, and the rest is taken to shrink in step with it.
        factor = status.half_width / stopping.half_width(belief.covariance)
        target, judges = half_width / factor, None
        more, floor = future.needed(target)
        if status.judges:
            judges = stopping.more_judges(belief, status.judges, target)
        return replace(
            status, target=half_width, more_answers=more, floor=factor * floor, more_judges=judges
        )

    def __repr__(self) -> str:
        goal = {None: "all the worths", 1: "the best"}.get(self._top, f"the top {self._top}")
        opening = f"An adaptive design for {goal} of {self._size:,} objects."
        return "\n".join([opening, str(self.status()), *self.notes])

    @property
    def _size(self) -> int:
        return len(self._ledger.objects)

    def _current(self) -> tuple[Belief, Response]:
        """The belief, brought up to date. Many calls to `tell` thus cost one update."""
        answers = self._ledger.answers
        scale, channels = self._ledger.scale, self._belief.channels
        response = Response(scale, self._family, self._size, answers.share, channels)
        if self._stale:
            with_tastes = self._has_tastes(answers)
            self._belief = update(self._belief, answers, response, with_tastes=with_tastes)
            self._stale = False
        return self._belief, response

    def _has_tastes(self, answers: Rows) -> bool:
        if not self._tastes or len(np.setdiff1d(answers.judge, UNNAMED)) < 2:
            return False
        if self._tastes != "auto" or self._belief.taste:
            return True
        data = self.comparisons
        return data.discount is None and Repeats(data).matter([]) is not None

    def _allowed(self, n: int, asked: Rows, judge: int) -> np.ndarray:
        """Which pairs may be asked, if there are enough."""
        if n > MAX_BATCH:
            raise SpecError(f"A batch holds at most {MAX_BATCH:,} pairs, not {n:,}; ask for fewer.")
        allowed, whose = np.ones(self._size * (self._size - 1) // 2, bool), "in one batch"
        allowed[self._ledger.forbidden] = False
        if judge != UNNAMED and not self._repeats:
            allowed[pair_number(asked.first, asked.second)[asked.judge == judge]] = False
            whose = "for this judge"
        if (left := allowed.sum()) < (1 if self._repeats else n):
            raise SpecError(
                f"Cannot ask {plural(n, 'pair')}: {left:,} can still be asked {whose}. Ask for "
                "fewer, forbid fewer, or allow a pair again with repeats=True (--repeats)."
            )
        return allowed

    def _groups(self, linked: Rows) -> np.ndarray:
        """Label the objects that these rows connect. Refuse groups that no pair may join."""
        group = components(linked.first, linked.second, self._size)
        if group.any() and len(self._ledger.forbidden):
            first, second = np.delete(standard_pairs(self._size), self._ledger.forbidden, axis=1)
            cut_off = components(group[first], group[second], group.max() + 1)[group] > 0
            if cut_off.any():
                raise SpecError(
                    f"The forbidden pairs leave no way to compare {listing(self.objects[cut_off])} "
                    "with the other objects. Allow a pair between them, or make two designs."
                )
        return group


def _population_factor(belief: Belief, response: Response) -> float:
    if not belief.taste:
        return 1.0
    first, second = standard_pairs(len(belief.mean))
    return response.population_factor(belief.mean[first] - belief.mean[second], belief.taste)


def _top(goal: str, top: int | None, size: int) -> int | None:
    if top is None:
        return 1 if goal == "best" else None
    require_whole("top", top, 1)
    if goal == "best" and top != 1:
        raise SpecError(f"goal='best' and top={top} ask for different things; give one of them.")
    if top >= size:
        raise SpecError(f"top={top} leaves none of the {size} objects out; use {size - 1} or less.")
    return int(top)
