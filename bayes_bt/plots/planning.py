"""What a planned study can be expected to find."""

import math

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayes_bt.errors import SpecError
from bayes_bt.plots import canvas

_FIGURES = {
    "half_width": "Half-width of a 95% interval",
    "reliability": "Reliability",
    "p_best": "Chance of finding the best",
    "power": "Power",
}
_STYLES = ["o-", "s--", "^:"]


def plan(table: pd.DataFrame) -> Figure:
    """A `plan` table: each figure against the number of judges, with a line for each other choice.

    If only the number of pairs varies, that is on the horizontal axis.

    Examples
    --------
    >>> table = bt.plan(objects=6, spread=1, taste=0.5, judges=[20, 40], seed=1)
    >>> figure = bt.plots.plan(table)
    """
    if not isinstance(table, pd.DataFrame) or not {"judges", "pairs", "half_width"} <= {*table}:
        raise SpecError("plots.plan draws the table that plan(...) gives; pass that.")
    across = "pairs" if table["judges"].nunique() == 1 < table["pairs"].nunique() else "judges"
    choices = [name for name in table if name in ("scale", "pairs") or name.startswith("groups")]
    varied = [name for name in choices if name != across and table[name].nunique() > 1]
    varied = varied or ["pairs" if across == "judges" else "judges"]
    lines = list(table.groupby(varied, sort=False))
    shown = lines[: len(canvas.COLOURS) * len(_STYLES)]
    figures = [name for name in _FIGURES if name in table]
    rows = math.ceil(len(figures) / 2)
    figure, panels = canvas.panels(0.4 + 2.6 * rows, 2, rows)
    artists = {}
    for axes, column in zip(panels, figures, strict=False):
        for at, (values, own) in enumerate(shown):
            style, colour = divmod(at, len(canvas.COLOURS))
            curve, shade = own.sort_values(across), canvas.COLOURS[colour]
            (artists[", ".join(map(str, values))],) = axes.plot(
                curve[across],
                curve[column],
                _STYLES[style],
                markersize=4,
                clip_on=False,
                color=shade,
            )
            if column == "half_width":
                axes.vlines(curve[across], curve["lower"], curve["upper"], alpha=0.5, color=shade)
        axes.set(xlabel="Judges" if across == "judges" else "Pairs each", ylabel=_FIGURES[column])
        axes.set_ylim(0, None if column == "half_width" else 1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5], integer=True))
        axes.grid(alpha=0.25)
    panels[0].set_title(canvas.qualified("Contrasts", table), fontsize=10)
    for axes in panels[len(figures) :]:
        axes.set_visible(False)
    canvas.legend(figure, artists, ", ".join(varied))
    canvas.say_shortened(figure, len(shown), len(lines), "lines")
    return figure
