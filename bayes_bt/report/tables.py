"""The tables of the report's body, with headings and cells as a reader would say them."""

import numpy as np
import pandas as pd

from bayes_bt.data.scales import Categories
from bayes_bt.families import Categorical
from bayes_bt.fit import Fit
from bayes_bt.model import Model
from bayes_bt.report.order import Order
from bayes_bt.report.words import percent
from bayes_bt.results.base import figure
from bayes_bt.results.units import Units, unit_named

HEAD_TO_HEAD = 6
_ODDS = {
    "elo": "400 points means odds of 10",
    "jod": "1 JOD (just-objectionable difference) means odds of 3",
    "logit": "1 means odds of 2.7",
}
_ASSUMPTIONS = {
    "MCAR": "skips are unrelated to the answers",
    "MNAR": "skips may depend on the hidden answers",
    "complete cases": "only judges who skipped nothing",
    "the model's own slopes": "as in this analysis",
}


def ranking(fit: Fit, units: Units | None, reference: object) -> pd.DataFrame:
    """Each object's worth or rating, its plausible ranks, and how many answers it has."""
    table, data = fit.worth().sort_values("rank"), fit.model.data
    values, name, style = table, "Worth", figure
    if units is not None:
        values = fit.ratings(units, reference=reference).rename(columns={"rating": "worth"})
        values, name = values.loc[table.index], unit_named(units).label
        style = "{:z.0f}".format if units == "elo" else "{:z.2f}".format
    answers = data.count * data.answered
    counts = sum(
        np.bincount(side, answers, len(data.objects)) for side in (data.first, data.second)
    )
    cells = {
        "Object": table.index.to_series(),
        "Rank": table["rank"],
        name: values["worth"].map(style),
        "95% interval": values["lower"].map(style)
        + "\N{NO-BREAK SPACE}to "
        + values["upper"].map(style),
        "Could rank": [
            f"{low:,}" if low == high else f"{low:,} to {high:,}"
            for low, high in zip(table["rank_lower"], table["rank_upper"], strict=True)
        ],
        "Chance of being best": table["p_best"].map(_cell),
        "Com\N{SOFT HYPHEN}par\N{SOFT HYPHEN}isons": pd.Series(counts, data.objects)[
            table.index
        ].map("{:,.0f}".format),
    }
    return pd.DataFrame(cells, table.index).reset_index(drop=True)


def rating_meaning(fit: Fit, units: Units, reference: object) -> str:
    """How to read the ratings. They are the odds of a win only for plain choices."""
    model, unit = fit.model, unit_named(units)
    zero = "The average object" if reference is None else str(reference)
    text = f"A larger rating is more preferred. {zero} is at {unit.origin:g}"
    text += "." if reference is None else ", and each interval is that of the difference from it."
    if _is_choice(model):
        text += f" A lead of {_ODDS[units]} to 1 among the answers that take a side."
    return text


def head_to_head(fit: Fit, order: Order) -> pd.DataFrame:
    """Each pair of the best few objects: the expected answers, and how often they met."""
    data, top = fit.model.data, np.arange(min(len(order.names), HEAD_TO_HEAD))
    wins, ahead = fit.win_probabilities(objects=[*order.names[top]]), order.ahead(top, top)
    rows = []
    for above, below in zip(*np.triu_indices(len(top), 1), strict=True):
        pair = order.names[above], order.names[below]
        codes, chances = data.objects.get_indexer(pair), wins.loc[pair]
        met = np.isin(data.first, codes) & np.isin(data.second, codes) & data.answered
        rows.append(
            {
                "A against B": " against ".join(pair),
                "For A": _cell(chances["win"]),
                "Even": _cell(chances["tie"]),
                "For B": _cell(chances["loss"]),
                "Chance that A is ahead": _cell(ahead[above, below]),
                "Times met": f"{data.count[met].sum():,.0f}",
            }
        )
    return pd.DataFrame(rows).drop(columns=[] if wins["tie"].any() else "Even")


def skip_assumptions(table: pd.DataFrame) -> pd.DataFrame:
    """A `skip_sensitivity` table in lay words."""
    usable = table["converged"] & (table["error"] == "")
    cells = {
        "Assumption": [_ASSUMPTIONS.get(name, name) for name in table.index],
        "First": table["best"].where(usable, ""),
        "Chance of being best": table["p_best"].map(_cell).where(usable, ""),
        "What changes": table["changes"].replace("", "nothing").where(usable, "not checked"),
    }
    return pd.DataFrame(cells, table.index).reset_index(drop=True)


def _is_choice(model: Model) -> bool:
    """Whether this is Bradley and Terry's model or Davidson's."""
    most = 3 if isinstance(model.family, Categorical) else 2
    return isinstance(model.data.scale, Categories) and len(model.data.scale.levels) <= most


def _cell(share: float) -> str:
    return percent(share).replace("over ", ">").replace("under ", "<")
