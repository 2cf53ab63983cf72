"""Sentences on who differs: by covariates, groups, latent classes and tastes."""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import combinations

import numpy as np
import pandas as pd

from bayes_bt.components.groups import group_levels
from bayes_bt.data import columns
from bayes_bt.design.terms import Terms
from bayes_bt.errors import SpecError
from bayes_bt.fit import Fit
from bayes_bt.report.words import CLEAR, joined, percent, quoted
from bayes_bt.results.base import figure

# The p-value below which a term's evidence is stated as a finding.
_FOUND = 0.05
_MOST_DESCRIBED, _MOST_LEVELS = 3, 6


def covariate_sentences(fit: Fit, unnamed: Collection[str] = ()) -> list[str]:
    """The evidence for each term of the worths, and the largest differences where there is some.

    The values of the `unnamed` covariates are not given.
    """
    worth, sentences, described = fit.model.design.effects["worth"], [], 0
    for formula, terms in (("worth", worth.terms), ("objects", worth.level_terms)):
        if terms is None or not terms.columns:
            continue
        found: list[list[str]] = []
        unclear: list[list[str]] = []
        for term, row in fit.term_evidence().loc[formula].sort_values("p_value").iterrows():
            used = _columns_in(str(term), terms)
            if row["p_value"] >= _FOUND:
                # A column that matters in one term, such as its square, is not called idle.
                if used not in unclear and not any({*used} <= {*other} for other in found):
                    unclear.append(used)
            elif used not in found:
                found.append(used)
                sentences.append(
                    f"There is {row['evidence']} evidence that the preferences vary with "
                    f"{_name(formula, used)} ({_p(row['p_value'])})."
                )
                single = formula == "worth" and len(used) == 1 and used[0] not in unnamed
                if single and (described := described + 1) <= _MOST_DESCRIBED:
                    sentences += _largest_differences(fit, used[0])
        if unclear:
            names = joined((_name(formula, used) for used in unclear), 6, "or")
            sentences.append(
                f"There is no clear evidence that the preferences vary with {names}, which does "
                "not rule out a difference."
            )
    return sentences


def group_sentences(fit: Fit, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Whether the overall leader also leads within each group."""
    sentences, leader = [], fit.ranks().index[0]
    for effect in fit.model.design.group_effects:
        column = str(effect.column)
        count = len(group_levels(fit.model.data, column)[1])
        over = f"The ranking is an average over “{column}”, which has {count:,} values here."
        if (table := tables.get(column)) is None:
            sentences.append(over)
            continue
        first = int((table.xs(leader, level=1)["rank"] == 1).sum())
        clear = table[table["p_best"] >= CLEAR].index.get_level_values(1)
        others = f"{beaten:,}" if (beaten := int((clear != leader).sum())) else "none"
        sentences.append(
            f"{over} {leader} ranks first in {first:,} of them, and another object is clearly "
            f"the best in {others}."
        )
    return sentences


def class_sentences(fit: Fit) -> list[str]:
    """Each latent class's size and favourite."""
    if (count := fit.model.design.n_classes) == 1:
        return []
    classes = []
    for number, share in enumerate(fit.memberships().mean(), 1):
        ranks = fit.ranks(latent_class=number)
        classes.append(
            f"class {number} holds {percent(share)} and ranks {ranks.index[0]} first (the best "
            f"with a probability of {percent(ranks['p_best'].iloc[0])})"
        )
    return [f"The model was asked to sort the judges into {count} classes: {'; '.join(classes)}."]


def group_tables(fit: Fit) -> dict[str, pd.DataFrame]:
    """`fit.group_worths` for each column whose table is small enough to make."""
    tables = {}
    for effect in fit.model.design.group_effects:
        with suppress(SpecError):
            tables[str(effect.column)] = fit.group_worths(effect.column)
    return tables


def _columns_in(term: str, terms: Terms) -> list[str]:
    """The columns that a term such as "C(sex):log(age)" reads."""
    return [
        column
        for written, column in terms.columns.items()
        if re.search(rf"(?<![\w.'\"]){re.escape(written)}(?![\w(])", term)
    ]


def _name(formula: str, used: list[str]) -> str:
    whose = "the objects' " if formula == "objects" else ""
    return whose + joined(quoted(used)) + (" in combination" if len(used) > 1 else "")


def _value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) and value % 1 else columns.text(value)


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _largest_differences(fit: Fit, column: str) -> list[str]:
    """The clearest rise and fall in worth, between the two values that differ the most."""
    values, terms = fit.model.data.covariates[column], fit.model.design.effects["worth"].terms
    assert terms is not None
    levels = sorted(values.value_counts().loc[lambda n: n > 0].index[:_MOST_LEVELS].tolist())
    if not terms.has_levels(column) and values.nunique() > 2:
        ordered = values.sort_values()
        ends = ordered.iloc[[len(ordered) // 10, -1 - len(ordered) // 10]]
        levels = (ends if ends.nunique() > 1 else ordered.iloc[[0, -1]]).tolist()
    means = pd.DataFrame([fit.log_worth_values({column: at}).mean(0) for at in levels])
    one, other = max(
        combinations(range(len(levels)), 2),
        key=lambda pair: np.square(means.iloc[pair[0]] - means.iloc[pair[1]]).sum(),
    )
    a, b = ({column: levels[at]} for at in (other, one))
    table = fit.difference(a, b).sort_values("estimate")
    found = {
        "higher": table[table["p_positive"] >= CLEAR].index[::-1],
        "lower": table[table["p_positive"] <= 1 - CLEAR].index,
    }
    worths = [fit.worth(at)["worth"] for at in (a, b)]
    changes = []
    for direction, names in found.items():
        if len(names):
            figures = " against ".join(figure(worth[names[0]]) for worth in worths)
            listed = joined([f"{names[0]} ({figures})", *names[1:]], 3)
            changes.append(f"clearly {direction} for {listed}")
    where = f"Where “{column}” is {_value(a[column])}, compared with {_value(b[column])}"
    if not changes:
        return [f"{where}, no single object's worth is clearly different."]
    return [f"{where}, the worth is {', and '.join(changes)}."]
