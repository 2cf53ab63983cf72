"""`plan`: what a study of each size can be expected to find."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import product, repeat

import numpy as np
import pandas as pd

from bayes_bt.comparison.jobs import seeds
from bayes_bt.errors import ConvergenceWarning, SpecError, listing
from bayes_bt.fit import Fit
from bayes_bt.fitting.sampling import choose_seed
from bayes_bt.planning import plan_assumptions as stated
from bayes_bt.planning.forecast import Size, forecast
from bayes_bt.planning.plan_pilot import Covariate, Pilot
from bayes_bt.progress import Meter
from bayes_bt.results.draws import TAILS

MAX_DESIGNS, MAX_JUDGES, MAX_PAIRS = 200, 1_000_000, 100_000
# With many objects the mean width changes little from one draw to the next.
_DRAWS, _FEWER_DRAWS, _MANY_OBJECTS = 200, 50, 40
_MOST_AT_ONCE, _NUMBERS_AT_ONCE = 25, 4_000_000

type Counts = int | Iterable[int]


def plan(
    pilot: Fit | None = None,
    *,
    judges: Counts,
    pairs: Counts | None = None,
    groups: Counts | Mapping[str, Counts] | None = None,
    difference: float | None = None,
    between: Sequence[object] | None = None,
    covariate: Covariate | bool | None = None,
    objects: int | None = None,
    spread: float | None = None,
    taste: float | None = None,
    skip_rate: float | None = None,
    scale: object = None,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Forecast a new study for each number of judges and of pairs each. Nothing is sampled.

    Parameters
    ----------
    pilot
        A fit, whose objects, scale, priors, kinds of judge and skips the new study shares.
    judges, pairs, groups
        The grid. `pairs` are shown to each judge, at random: by default as many as in the pilot,
        or all. `groups` is the number of levels of the pilot's groups, by column if it has several.
    difference, between, covariate
        For `power`: a difference in the population's log-worth, in the units of `half_width`,
        `between` two objects, by default two of middle rank. With `covariate={"sex": ["f", "m"]}`
        it is how much that contrast, or one object's log-worth, differs between the two values.
        With no pilot, `covariate=True` stands for two equal groups of judges.
    objects, spread, taste, skip_rate, scale
        In place of a pilot: the number of objects; the SDs of a typical judge's log-worths and of
        the tastes, in the log-odds of a forced choice; the share skipped; and "choice", "ties",
        "slider", a number of points, or a list of these.
    executor, progress
        Where to run, and whether to say how far a long plan has come.

    Returns
    -------
    A row for each design. `half_width` is the mean half-width of the 95% intervals of
    `fit.contrasts()`, and `lower` and `upper` hold 95% of its values over the draws. `p_best` is
    the chance that the best object is ranked first, and `power` that the interval of the
    difference excludes zero. With no pilot, widths are in the log-odds of a forced choice, and
    `unit` times a width is what a fit on that scale would print.

    Examples
    --------
    >>> table = bt.plan(objects=6, spread=1, taste=0.5, judges=[20, 40], pairs=[5, 15], seed=1)
    >>> len(table)
    4
    """
    question = _Question(difference, between, None if covariate is False else covariate)
    assumed = {"objects": objects, "spread": spread, "taste": taste}
    if pilot is None:
        if absent := [name for name, value in assumed.items() if value is None]:
            raise SpecError(f"With no pilot, a plan needs {listing(absent)} to be stated.")
        assert objects is not None and spread is not None and taste is not None
        assumptions = stated.Assumptions(objects, spread, taste, skip_rate or 0, covariate is True)
        every_pair = objects * (objects - 1) // 2
        sizes = _sizes(judges, every_pair if pairs is None else pairs, groups, {})
        run = _Run(sizes, choose_seed(seed), executor, progress)
        return _from_assumptions(assumptions, scale, question, run)
    if not isinstance(pilot, Fit):
        raise SpecError(f"The pilot must be a Fit, not {type(pilot).__name__}; use model.fit().")
    assumed |= {"skip_rate": skip_rate, "scale": scale}  # type: ignore[dict-item]
    if given := [name for name, value in assumed.items() if value is not None]:
        raise SpecError(
            f"The pilot decides {listing(given)}. Give a pilot or assumptions, not both."
        )
    if problems := pilot.convergence.problems:
        message = f"The plan rests on a doubtful pilot. {' '.join(problems)}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    read = Pilot(pilot.model, pilot.thinned(_draws(len(pilot.objects))).astype(float))
    sizes = _sizes(judges, read.pairs if pairs is None else pairs, groups, read.groups)
    sizes = list(dict.fromkeys(map(read.attainable, sizes)))
    read.refuse_unmeasured_tastes(max(size.pairs for size in sizes))
    seed = choose_seed(pilot.settings["seed"] if seed is None else seed)
    return _Run(sizes, seed, executor, progress).table(read, question)


@dataclass(frozen=True)
class _Question:
    difference: float | None
    between: Sequence[object] | None
    covariate: Covariate | bool | None

    def __post_init__(self) -> None:
        if self.difference is not None:
            stated.require_number("difference", self.difference, -20, 20)
        elif self.between is not None or self.covariate is not None:
            raise SpecError("Power needs the size of the difference; add difference=0.5, say.")


@dataclass(frozen=True)
class _Run:
    sizes: list[Size]
    seed: int
    executor: Executor | None
    progress: bool

    def table(self, pilot: Pilot, question: _Question, unit: float = 1) -> pd.DataFrame:
        """The forecasts, with widths and the difference in multiples of `unit`."""
        contrast = None
        if question.difference is not None:
            contrast = pilot.contrast(question.between, question.covariate)  # type: ignore[arg-type]
        figures = self._forecast(pilot, pilot.coefficients, None)
        widths = figures[..., 0] / unit
        table = pd.DataFrame([size[:2] for size in self.sizes], columns=["judges", "pairs"])
        for at, column in enumerate(pilot.groups):
            name = "groups" if len(pilot.groups) == 1 else f"groups[{column}]"
            table[name] = [size.groups[at] for size in self.sizes]
        table["comparisons"] = table["judges"] * table["pairs"]
        table["half_width"] = widths.mean(0)
        table["lower"], table["upper"] = np.quantile(widths, TAILS, axis=0)
        table["reliability"], table["p_best"] = figures[..., 1:].mean(0).T
        if contrast is not None and question.difference is not None:
            moved = pilot.coefficients
            for _ in range(2):  # the move changes the population's factor a little
                gap = unit * question.difference / pilot.pooling(moved)[0] - moved @ contrast
                moved = moved + np.outer(gap, contrast / (contrast @ contrast))
            table["power"] = self._forecast(pilot, moved, contrast)[..., 0].mean(0)
        return table

    def _forecast(
        self, pilot: Pilot, coefficients: np.ndarray, contrast: np.ndarray | None
    ) -> np.ndarray:
        setting, size = pilot.setting, coefficients.shape[1]
        numbers = max(
            setting.judges_needed(own.pairs) * min(2 * own.pairs, len(setting.traits)) * size
            for own in self.sizes
        )
        step = int(np.clip(_NUMBERS_AT_ONCE // numbers, 1, _MOST_AT_ONCE))
        truths = pilot.truths(coefficients, step)
        run = self.executor.map if self.executor else map
        jobs = (
            repeat(setting),
            truths,
            repeat(self.sizes),
            repeat(contrast),
            seeds(self.seed, len(truths)),
        )
        meter, parts = Meter("Planning" if contrast is None else "Power", self.progress), []
        for part in run(forecast, *jobs):
            parts.append(part)
            meter.update(len(parts) / len(truths))
        return np.concatenate(parts)


def _from_assumptions(
    assumptions: stated.Assumptions, scale: object, question: _Question, run: _Run
) -> pd.DataFrame:
    if question.between is not None or question.covariate not in (None, True):
        raise SpecError(
            "With no pilot, objects and covariates have no names. Leave out `between`, and use "
            "covariate=True for two equal groups of judges."
        )
    if question.difference is not None:
        covariate = stated.CONDITIONS if question.covariate else None
        question = _Question(question.difference, ["1", "2"], covariate)
    scales = scale if isinstance(scale, list | tuple) else ["choice" if scale is None else scale]
    if not scales:
        raise SpecError("The list of scales is empty; name one, such as 'choice'.")

    def pilot_on(points: int | None) -> tuple[Pilot, float]:
        """The pilot, and the population's log-worth there for one unit of a typical choice."""
        pilot, unit = assumptions.pilot(points, _draws(assumptions.objects), run.seed)
        return pilot, unit * float(pilot.pooling(pilot.coefficients)[0].mean())

    tables, of_choices = [], pilot_on(2)[1]
    for points in dict.fromkeys(map(stated.points_of, scales)):
        pilot, unit = pilot_on(points)
        table = run.table(pilot, question, unit / of_choices).assign(unit=unit / of_choices)
        table.insert(0, "scale", stated.scale_name(points))
        tables.append(table)
    table = pd.concat(tables, ignore_index=True).rename_axis(columns="as forced choices")
    table.attrs["note"] = stated.FOOTING
    return table


def _draws(objects: int) -> int:
    return _DRAWS if objects <= _MANY_OBJECTS else _FEWER_DRAWS


def _sizes(
    judges: Counts,
    pairs: Counts,
    groups: Counts | Mapping[str, Counts] | None,
    levels: dict[str, int],
) -> list[Size]:
    """The grid, where `levels` are the pilot's own numbers of groups."""
    if groups is not None and not levels:
        raise SpecError("A number of groups needs a pilot that was fitted with groups.")
    if groups is not None and not isinstance(groups, Mapping):
        groups = dict.fromkeys(levels, _counts("groups", groups, MAX_JUDGES))
    if unknown := [name for name in groups or {} if name not in levels]:
        raise SpecError(f"The pilot has no groups {listing(unknown)}; use {listing(levels)}.")
    axes = [
        _counts("judges", judges, MAX_JUDGES),
        _counts("pairs", pairs, MAX_PAIRS),
        *(_counts("groups", own, MAX_JUDGES) for own in {**levels, **(groups or {})}.values()),
    ]
    if (count := np.prod([float(len(axis)) for axis in axes])) > MAX_DESIGNS:
        raise SpecError(
            f"The grid has {count:,.0f} designs; list fewer, for {MAX_DESIGNS} at most."
        )
    return [Size(n, m, tuple(rest)) for n, m, *rest in product(*axes)]


def _counts(what: str, given: Counts, most: int) -> list[int]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    whole = all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in listed)
    if listed and whole and 1 <= min(listed) <= max(listed) <= most:
        return list(dict.fromkeys(map(int, listed)))
    raise SpecError(
        f"The numbers of {what} ({listing(listed) or 'none'}) are not valid; give whole numbers "
        f"from 1 to {most:,}."
    )
