"""The tables that `bayes-bt table` gives of a saved fit."""

from argparse import Namespace
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

import bayes_bt as bt
from bayes_bt.cli import calls
from bayes_bt.errors import SpecError
from bayes_bt.results.quantities import At, covariate_values
from bayes_bt.results.units import UNITS


class Table(NamedTuple):
    """A title, and how to make the table of a fit under the command's options."""

    title: str | Callable[[Namespace], str]
    make: Callable[[bt.Fit, Namespace], pd.DataFrame]


def covariates(fit: bt.Fit, words: list[str] | None, option: str = "--at") -> At:
    """Covariate values from words such as sex=f."""
    given = calls.assignments(words, option)
    return covariate_values(fit.model, {name: calls.literal(v) for name, v in given.items()})


def check_units(model: bt.Model, options: Namespace) -> None:
    """Refuse a reference that cannot be used, before any sampling."""
    if options.reference is None:
        return
    if options.units is None:
        raise SpecError("Worths have no reference; add --units elo, jod or logit.")
    model.data.locate([options.reference], "--reference")


def ranking_title(options: Namespace) -> str:
    """What `ranking` holds."""
    if options.units is None:
        return "Worths, with 95% intervals"
    unit, zero = UNITS[options.units], options.reference or "the mean"
    return f"{unit.label}s, with {zero} at {unit.origin:,} and 95% intervals"


def ranking(fit: bt.Fit, options: Namespace, at: At = None) -> pd.DataFrame:
    """The worths or the ratings, best first, with the ranks."""
    table = fit.headline(at, of=options.of)
    if options.units is None:
        return table
    ratings = fit.ratings(options.units, reference=options.reference, at=at, of=options.of)
    return ratings.loc[table.index].assign(**table.drop(columns=["worth", "lower", "upper"]))


def _ratings(fit: bt.Fit, options: Namespace) -> pd.DataFrame:
    check_units(fit.model, options)
    return ranking(fit, options, covariates(fit, options.at))


def _difference(fit: bt.Fit, options: Namespace) -> pd.DataFrame:
    a, b = (
        int(words[0]) if ",".join(words).isdecimal() else covariates(fit, words, "difference")
        for words in (options.a, options.b)
    )
    return fit.difference(a, b, of=options.of, log=options.log)


def _difference_title(options: Namespace) -> str:
    a, b = (", ".join(words) for words in (options.a, options.b))
    a, b = (f"class {side}" if side.isdecimal() else side for side in (a, b))
    return f"{'Log-worths' if options.log else 'Worths'} for {a} minus {b}, with 95% intervals"


def _terms(fit: bt.Fit, options: Namespace) -> pd.DataFrame:
    table = fit.term_evidence()
    if table.empty:
        raise SpecError("The model has no term to test. Fit it with one, as in --worth '~ sex'.")
    return table


TABLES = {
    "ratings": Table(ranking_title, _ratings),
    "difference": Table(_difference_title, _difference),
    "terms": Table("The evidence for each whole term", _terms),
    "skips": Table(
        "The ranking under each assumption about the skips", lambda fit, _: bt.skip_sensitivity(fit)
    ),
    "groups": Table(
        "Worths within each group, with 95% intervals",
        lambda fit, options: fit.group_worths(options.by),
    ),
    "judges": Table("How each judge fits", lambda fit, _: _flagged_first(fit.judge_fit())),
    "objects": Table("How each object fits", lambda fit, _: _flagged_first(fit.object_fit())),
    "without-flagged": Table(
        "The ranking with and without the flagged judges", lambda fit, _: fit.without_flagged()
    ),
    "reliability": Table("Reliability", lambda fit, _: fit.reliability()),
    "check": Table(
        "Observed and replicated answers", lambda fit, options: fit.predictive_check(options.by)
    ),
}


def _flagged_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("flag", key=lambda flags: flags == "", kind="stable")
