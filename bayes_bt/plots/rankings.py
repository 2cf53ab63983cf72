"""Worths, ranks and chances of winning."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_bt.data.columns import text
from bayes_bt.errors import SpecError, require_choice
from bayes_bt.fit import Fit
from bayes_bt.plots import canvas
from bayes_bt.results.base import Result
from bayes_bt.results.quantities import At, Of, along, covariate_values
from bayes_bt.results.units import Units, unit_named


def worths(
    fit: Result | pd.DataFrame,
    at: At = None,
    *,
    of: Of = "population",
    top: int = canvas.MOST_ROWS,
    units: Units | None = None,
    reference: object = None,
) -> Figure:
    """`fit.worth(at)`, or with `units` `fit.ratings(units, reference=reference)`, best first.

    Past `top` objects, the best are named beside a curve of all.

    Examples
    --------
    >>> figure = bt.plots.worths(fit, units="elo", reference="boredom")
    """
    _check_units(fit, units, reference)
    table = fit if isinstance(fit, pd.DataFrame) else _worths(fit, at, of, units, reference)
    column = _column(table)
    table = table.sort_values(column, ascending=False)
    crowded = len(table) > top
    shown = table.head(min(top, 30) if crowded else top)
    figure, (axes, *overview) = canvas.panels(canvas.height_for(len(shown)), 1 + crowded)
    canvas.intervals(axes, canvas.name_rows(axes, shown.index), shown, column)
    axes.set_xlabel(_axis_label(table), fontfamily=canvas.fonts())
    if "units" in table.attrs:
        _mark(axes, unit_named(table.attrs["units"]).origin)
    if column == "worth" and shown["upper"].max() > 50 * shown["worth"].min():
        axes.set_xscale("log")
    for whole in overview:
        places = np.arange(1, len(table) + 1)
        whole.vlines(
            places, table["lower"], table["upper"], "#9CC7E3", linewidth=0.6, rasterized=True
        )
        whole.plot(places, table[column], color=canvas.COLOURS[0])
        whole.set_yscale("log" if column == "worth" else "linear")
        whole.set(xlabel="Rank", ylabel=_quantity(table), title=f"All {len(table):,} objects")
        axes.set_title(f"The best {len(shown)}")
    return figure


def worths_by(
    fit: Result | pd.DataFrame,
    covariate: str | None = None,
    at: At = None,
    *,
    of: Of = "population",
    units: Units | None = None,
    reference: object = None,
) -> Figure:
    """`fit.worth_by(covariate, at=at)`: intervals by group, or curves along a numeric covariate.

    `units` and `reference` are as in `fit.ratings`.

    Examples
    --------
    >>> figure = bt.plots.worths_by(fit, "sex")
    """
    _check_units(fit, units, reference)
    if not isinstance(fit, pd.DataFrame) and covariate is None:
        raise SpecError("Name the covariate, as in plots.worths_by(fit, 'age').")
    if isinstance(fit, pd.DataFrame):
        table = fit
    else:
        name, places = along(fit.model, str(covariate), None, at)
        parts = {v: _worths(fit, place, of, units, reference) for v, place in places.items()}
        table = pd.concat(parts, names=[name])
    values, name = table.index.unique(0), str(table.index.names[0])
    order = table[_column(table)].groupby(level=1).mean().sort_values(ascending=False).index
    if pd.api.types.is_numeric_dtype(values) and len(values) > len(canvas.COLOURS):
        return _curves(table, order, name)
    shown = order[: max(canvas.MOST_ROWS // len(values), 2)]
    figure, (axes,) = canvas.panels(1.2 + len(shown) * (0.15 + 0.13 * len(values)))
    heights, artists = canvas.name_rows(axes, shown), {}
    for at_value, value in enumerate(values):
        offset = 0.7 * ((at_value + 0.5) / len(values) - 0.5)
        colour = canvas.COLOURS[at_value % len(canvas.COLOURS)]
        rows = table.xs(value).loc[shown]
        artists[value] = canvas.intervals(axes, heights + offset, rows, _column(table), colour)
    axes.set_xlabel(_axis_label(table), fontfamily=canvas.fonts())
    canvas.legend(figure, artists, name)
    canvas.say_shortened(figure, len(shown), len(order), "objects, the best")
    return figure


def difference(
    fit: Result | pd.DataFrame,
    a: At | int = None,
    b: At | int = None,
    *,
    of: Of = "population",
    log: bool = False,
    top: int = canvas.MOST_ROWS,
) -> Figure:
    """`fit.difference(a, b)`, with the intervals that hold zero in grey.

    Past `top` objects, those whose direction is clearest are shown.

    Examples
    --------
    >>> figure = bt.plots.difference(fit, {"sex": "female"}, {"sex": "male"})
    """
    table = fit if isinstance(fit, pd.DataFrame) else fit.difference(a, b, of=of, log=log)
    clearest = abs(table["estimate"] / (table["upper"] - table["lower"])).nlargest(top).index
    shown = table.loc[clearest].sort_values("estimate", ascending=False)
    figure, (axes,) = canvas.panels(canvas.height_for(len(shown)) + 0.2)
    heights = canvas.name_rows(axes, shown.index)
    clear = ((shown["lower"] > 0) | (shown["upper"] < 0)).to_numpy()
    for rows, colour in ((clear, canvas.COLOURS[0]), (~clear, canvas.COLOURS[-1])):
        canvas.intervals(axes, heights[rows], shown[rows], "estimate", colour)
    _mark(axes, 0)
    first, second = map(canvas.label, table.attrs.get("sides", ["the first", "the second"]))
    what = "log-worth" if table.attrs.get("log") else "worth"
    title = canvas.qualified(f"Difference in {what}, with 95% interval", table)
    axes.set_xlabel(
        f"{title}\n← higher for {second}   |   higher for {first} →", fontfamily=canvas.fonts()
    )
    canvas.say_shortened(figure, len(shown), len(table), "objects, the clearest differences")
    return figure


def group_worths(
    fit: Fit | pd.DataFrame,
    column: str | None = None,
    *,
    top: int = 30,
    units: Units = "logit",
    reference: object = None,
) -> Figure:
    """`fit.group_worths(column)`: the log-worths of the `top` objects in up to 30 groups.

    `units` and `reference` are as in `fit.ratings`, within each group.

    Examples
    --------
    >>> figure = bt.plots.group_worths(scenes, units="jod", reference="plain")
    """
    unit = unit_named(units)
    table = fit if isinstance(fit, pd.DataFrame) else fit.group_worths(column)
    square = table["log_worth"].unstack(0, sort=False)
    if reference is not None:
        require_choice("reference", text(reference), square.index)
        square -= square.loc[text(reference)]
    square = unit.origin + unit.per_logit * square
    shown = square.loc[square.mean(axis=1).nlargest(top).index].iloc[:, :30]
    reach = abs(shown - unit.origin).max(axis=None)
    limits = {"vmin": unit.origin - reach, "vmax": unit.origin + reach}
    title, decimals = f"{unit.label} within the group", 0 if units == "elo" else 2
    figure, axes = _heat_map(shown, title, decimals, cmap="RdBu", **limits)
    _name_columns(figure, axes, shown.columns)
    axes.set_xlabel(canvas.label(table.index.names[0]), fontfamily=canvas.fonts())
    if shown.shape != square.shape:
        rows, columns = (f"{a} of {b:,}" for a, b in zip(shown.shape, square.shape, strict=True))
        figure.suptitle(f"The best {rows} objects, in {columns} groups", fontsize=10)
    return figure


def ranks(fit: Fit | pd.DataFrame, at: At = None) -> Figure:
    """`fit.rank_probabilities(at)`.

    Examples
    --------
    >>> figure = bt.plots.ranks(fit)
    """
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
    """`fit.win_probabilities(at)` among the `top` objects, with a tie counted as half.

    Examples
    --------
    >>> figure = bt.plots.wins(fit)
    """
    table = fit
    if not isinstance(table, pd.DataFrame):
        at = covariate_values(table.model, at)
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


def _check_units(fit: Result | pd.DataFrame, units: Units | None, reference: object) -> None:
    if isinstance(fit, pd.DataFrame) and (units is not None or reference is not None):
        raise SpecError("A table is drawn as it is. Give the fit, or a table from fit.ratings().")
    if units is None and reference is not None:
        raise SpecError("Worths have no reference; add units='elo', 'jod' or 'logit'.")


def _worths(fit: Result, at: At, of: Of, units: Units | None, reference: object) -> pd.DataFrame:
    if units is None:
        return fit.worth(at, of=of)
    return fit.ratings(units, reference=reference, at=at, of=of)


def _column(table: pd.DataFrame) -> str:
    return "rating" if "rating" in table else "worth"


def _quantity(table: pd.DataFrame) -> str:
    units = table.attrs.get("units")
    return unit_named(units).label if units else _column(table).capitalize()


def _axis_label(table: pd.DataFrame) -> str:
    reference = table.attrs.get("reference")
    against = "" if reference is None else f" against {canvas.label(reference)}"
    return canvas.qualified(f"{_quantity(table)}{against}, with 95% interval", table)


def _mark(axes: Axes, origin: float) -> None:
    axes.axvline(origin, color="black", linewidth=0.8, zorder=0)


def _name_columns(figure: Figure, axes: Axes, names: pd.Index) -> None:
    labels = [canvas.label(name, 20) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    for tick in axes.get_xticklabels():
        tick.set(fontfamily=canvas.fonts(), fontsize=10 if len(names) <= 15 else 8)
    for column in axes.xaxis.get_major_ticks():
        column.label2.set_horizontalalignment("left")
    figure.set_figheight(figure.get_figheight() + 0.8)


def _curves(table: pd.DataFrame, order: pd.Index, name: str) -> Figure:
    figure, (axes,) = canvas.panels(4)
    artists = {}
    for shown, colour in zip(order, canvas.COLOURS, strict=False):
        rows = table.xs(shown, level=1)
        axes.fill_between(rows.index, rows["lower"], rows["upper"], color=colour, alpha=0.12, lw=0)
        (artists[shown],) = axes.plot(rows.index, rows[_column(table)], color=colour)
    axes.set_xlabel(canvas.label(name), fontfamily=canvas.fonts())
    axes.set_ylabel(_axis_label(table), fontfamily=canvas.fonts())
    canvas.legend(figure, artists)
    canvas.say_shortened(figure, len(artists), len(order), "objects, the best")
    return figure


def _heat_map(
    table: pd.DataFrame, title: str, decimals: int = 2, **colours: object
) -> tuple[Figure, Axes]:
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
                    f"{value:.{decimals}f}",
                    ha="center",
                    va="center",
                    size=9,
                    color="white" if dark else "black",
                )
    return figure, axes
