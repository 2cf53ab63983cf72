"""Worths, ranks and chances of winning."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_bt.errors import SpecError
from bayes_bt.fit import Fit
from bayes_bt.plots import canvas
from bayes_bt.results.base import Result
from bayes_bt.results.quantities import At, Of

_WORTH_AXIS = "Worth, with 95% interval"


def worths(
    fit: Result | pd.DataFrame, at: At = None, *, of: Of = "population", top: int = canvas.MOST_ROWS
) -> Figure:
    """`fit.worth(at)`, best first. Past `top` objects, the best are named beside a curve of all."""
    table = (fit if isinstance(fit, pd.DataFrame) else fit.worth(at, of=of)).sort_values(
        "worth", ascending=False
    )
    crowded = len(table) > top
    shown = table.head(min(top, 30) if crowded else top)
    figure, (axes, *overview) = canvas.panels(canvas.height_for(len(shown)), 1 + crowded)
    canvas.intervals(axes, canvas.name_rows(axes, shown.index), shown, "worth")
    axes.set_xlabel(canvas.qualified(_WORTH_AXIS, table))
    if shown["upper"].max() > 50 * shown["worth"].min():
        axes.set_xscale("log")
    for whole in overview:
        places = np.arange(1, len(table) + 1)
        whole.vlines(
            places, table["lower"], table["upper"], "#9CC7E3", linewidth=0.6, rasterized=True
        )
        whole.plot(places, table["worth"], color=canvas.COLOURS[0])
        whole.set(yscale="log", xlabel="Rank", ylabel="Worth", title=f"All {len(table):,} objects")
        axes.set_title(f"The best {len(shown)}")
    return figure


def worths_by(
    fit: Result | pd.DataFrame,
    covariate: str | None = None,
    at: At = None,
    *,
    of: Of = "population",
) -> Figure:
    """`fit.worth_by(covariate, at=at)`: intervals by group, or curves along a numeric covariate."""
    if not isinstance(fit, pd.DataFrame) and covariate is None:
        raise SpecError("Name the covariate, as in plots.worths_by(fit, 'age').")
    table = fit if isinstance(fit, pd.DataFrame) else fit.worth_by(str(covariate), at=at, of=of)
    values, name = table.index.unique(0), str(table.index.names[0])
    order = table["worth"].groupby(level=1).mean().sort_values(ascending=False).index
    if pd.api.types.is_numeric_dtype(values) and len(values) > len(canvas.COLOURS):
        return _curves(table, order, name)
    shown = order[: max(canvas.MOST_ROWS // len(values), 2)]
    figure, (axes,) = canvas.panels(1.2 + len(shown) * (0.15 + 0.13 * len(values)))
    heights, artists = canvas.name_rows(axes, shown), {}
    for at_value, value in enumerate(values):
        offset = 0.7 * ((at_value + 0.5) / len(values) - 0.5)
        colour = canvas.COLOURS[at_value % len(canvas.COLOURS)]
        rows = table.xs(value).loc[shown]
        artists[value] = canvas.intervals(axes, heights + offset, rows, "worth", colour)
    axes.set_xlabel(canvas.qualified(_WORTH_AXIS, table))
    canvas.legend(figure, artists, name)
    canvas.say_shortened(figure, len(shown), len(order), "objects, the best")
    return figure


def group_worths(fit: Fit | pd.DataFrame, column: str | None = None, *, top: int = 30) -> Figure:
    """`fit.group_worths(column)`: the log-worths of the `top` objects in up to 30 groups."""
    table = fit if isinstance(fit, pd.DataFrame) else fit.group_worths(column)
    square = table["log_worth"].unstack(0, sort=False)
    shown = square.loc[square.mean(axis=1).nlargest(top).index].iloc[:, :30]
    reach = abs(shown).max(axis=None)
    title = "Log-worth within the group"
    figure, axes = _heat_map(shown, title, cmap="RdBu", vmin=-reach, vmax=reach)
    _name_columns(figure, axes, shown.columns)
    axes.set_xlabel(canvas.label(table.index.names[0]), fontfamily=canvas.fonts())
    if shown.shape != square.shape:
        rows, columns = (f"{a} of {b:,}" for a, b in zip(shown.shape, square.shape, strict=True))
        figure.suptitle(f"The best {rows} objects, in {columns} groups", fontsize=10)
    return figure


def ranks(fit: Fit | pd.DataFrame, at: At = None) -> Figure:
    """`fit.rank_probabilities(at)`."""
    table = (
        fit if isinstance(fit, pd.DataFrame) else fit.rank_probabilities(at, top=canvas.MOST_ROWS)
    )
    figure, axes = _heat_map(table, "Probability of the rank", cmap="Blues", vmin=0)
    step = 1 + (table.shape[1] - 1) // 15
    axes.set_xticks(range(0, table.shape[1], step), table.columns[::step])
    axes.set_xlabel("Rank")
    if not isinstance(fit, pd.DataFrame):
        canvas.say_shortened(figure, len(table), len(fit.objects), "objects, the best")
    return figure


def wins(
    fit: Result | pd.DataFrame, at: At = None, *, of: Of = "population", top: int = 30
) -> Figure:
    """`fit.win_probabilities(at)` among the `top` objects, with a tie counted as half."""
    table = fit
    if not isinstance(table, pd.DataFrame):
        best = table.worth(at)["worth"].nlargest(top).index.tolist()
        table = table.win_probabilities(at, of=of, objects=best)
    square = (table["win"] + table["tie"] / 2).unstack()
    order = square.mean(axis=1).sort_values(ascending=False).index
    title = canvas.qualified("Chance that the row wins", table)
    if table["tie"].any():
        title += " (a tie is half)"
    figure, axes = _heat_map(square.loc[order, order], title, cmap="RdBu", vmin=0, vmax=1)
    _name_columns(figure, axes, order)
    if not isinstance(fit, pd.DataFrame):
        canvas.say_shortened(figure, len(order), len(fit.objects), "objects, the best")
    return figure


def _name_columns(figure: Figure, axes: Axes, names: pd.Index) -> None:
    labels = [canvas.label(name, 20) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    for tick in axes.get_xticklabels():
        tick.set(fontfamily=canvas.fonts(), fontsize=10 if len(names) <= 15 else 8)
    figure.set_figheight(figure.get_figheight() + 0.8)


def _curves(table: pd.DataFrame, order: pd.Index, name: str) -> Figure:
    figure, (axes,) = canvas.panels(4)
    artists = {}
    for shown, colour in zip(order, canvas.COLOURS, strict=False):
        rows = table.xs(shown, level=1)
        axes.fill_between(rows.index, rows["lower"], rows["upper"], color=colour, alpha=0.12, lw=0)
        (artists[shown],) = axes.plot(rows.index, rows["worth"], color=colour)
    axes.set_xlabel(canvas.label(name), fontfamily=canvas.fonts())
    axes.set_ylabel(canvas.qualified(_WORTH_AXIS, table))
    canvas.legend(figure, artists)
    canvas.say_shortened(figure, len(artists), len(order), "objects, the best")
    return figure


def _heat_map(table: pd.DataFrame, title: str, **colours: object) -> tuple[Figure, Axes]:
    figure, (axes,) = canvas.panels(max(canvas.height_for(len(table)), 2.8))
    image = axes.imshow(table.to_numpy(float), aspect="auto", **colours)  # type: ignore[arg-type]
    canvas.name_rows(axes, table.index)
    axes.set_ylim(len(table) - 0.5, -0.5)
    figure.colorbar(image, label=title).set_label(title, size=9)
    if max(table.shape) <= 12:
        for (row, column), value in np.ndenumerate(table.to_numpy(float)):
            if np.isfinite(value):
                dark = np.mean(image.to_rgba(np.array(value))[:3]) < 0.5
                axes.text(
                    column,
                    row,
                    f"{value:.2f}",
                    ha="center",
                    va="center",
                    size=9,
                    color="white" if dark else "black",
                )
    return figure, axes
