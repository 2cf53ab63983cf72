"""How results move with the slopes and the priors."""

import math

import pandas as pd
from matplotlib.figure import Figure

from bayes_bt.checks import power_scaling
from bayes_bt.fit import Fit
from bayes_bt.plots import canvas


def slope_sensitivity(table: pd.DataFrame) -> Figure:
    """A `slope_sensitivity` table: one panel for each varied object, up to nine.

    Examples
    --------
    >>> table = bt.slope_sensitivity(skipped, ["VA"], [0, 2], seed=1, progress=False, rough=True)
    >>> len(bt.plots.slope_sensitivity(table).axes)
    1
    """
    every = table["varied"].unique()
    varied = every[:9]
    best = table.groupby("object")["worth"].mean().sort_values(ascending=False).index
    shown = [*dict.fromkeys([*best[best.isin(varied)], *best])][: len(canvas.COLOURS)]
    columns = min(len(varied), 3)
    rows = math.ceil(len(varied) / columns)
    figure, panels = canvas.panels(0.8 + 2.4 * rows, columns, rows, sharey=True)
    artists = {}
    for axes, name in zip(panels, varied, strict=False):
        for line, colour in zip(shown, canvas.COLOURS, strict=False):
            curve = table[(table["varied"] == name) & (table["object"] == line)].sort_values(
                "slope"
            )
            (artists[line],) = axes.plot("slope", "worth", ".-", data=curve, color=colour)
            if line == name:
                axes.fill_between(
                    "slope", "lower", "upper", data=curve, color=colour, alpha=0.15, lw=0
                )
        axes.axvline(0, color="grey", linewidth=0.6)
        axes.set_title(canvas.label(name, 20), fontfamily=canvas.fonts(), fontsize=10)
    for axes in panels[len(varied) :]:
        axes.set_visible(False)
    figure.supxlabel("Slope of the panel's object (positive: liking it is hidden)", fontsize=10)
    figure.supylabel(canvas.qualified("Worth", table), fontsize=10)
    canvas.legend(figure, artists)
    canvas.say_shortened(figure, len(shown), len(best), "objects")
    return figure


def prior_sensitivity(fit: Fit | pd.DataFrame, *, top: int = 30) -> Figure:
    """`prior_sensitivity(fit)`: the coefficients that are the most sensitive to the priors.

    Examples
    --------
    >>> bt.plots.prior_sensitivity(fit, top=5).axes[0].get_xlabel()
    'Sensitivity to power scaling'
    """
    table = fit if isinstance(fit, pd.DataFrame) else power_scaling.prior_sensitivity(fit)
    shown = table.loc["coefficient"].nlargest(top, "prior")
    figure, (axes,) = canvas.panels(canvas.height_for(len(shown)))
    heights, artists = canvas.name_rows(axes, shown.index), {}
    for name, marker, colour in zip(("prior", "likelihood"), "os", canvas.COLOURS, strict=False):
        (artists[name],) = axes.plot(shown[name], heights, marker, color=colour, markersize=5)
    artists["threshold"] = axes.axvline(power_scaling.THRESHOLD, color="grey", linestyle="--")
    axes.set(xlabel="Sensitivity to power scaling", xlim=(0, None))
    axes.grid(axis="y", alpha=0.25)
    canvas.legend(figure, artists)
    canvas.say_shortened(figure, len(shown), len(table.loc["coefficient"]), "coefficients")
    return figure


def sweep(table: pd.DataFrame) -> Figure:
    """A `sweep` table: the best objects' worths under each setting.

    Examples
    --------
    >>> table = bt.sweep(skipped, slopes=[{"VA": 1}], seed=1, progress=False, rough=True)
    >>> bt.plots.sweep(table).axes[0].get_ylabel()
    'slopes'
    """
    varied = [name for name in table if name.endswith("_prior") or name == "slopes"]
    settings = table.groupby("setting")[varied].first()
    names = settings.apply(lambda row: "; ".join(row), axis=1).str.replace(
        r"Prior\('(\w+)', (mu=0, )?", r"\1(", regex=True
    )
    best = table.groupby("object")["worth"].mean().sort_values(ascending=False).index
    shown = best[: len(canvas.COLOURS)]
    figure, (axes,) = canvas.panels(min(1.2 + len(names) * (0.15 + 0.07 * len(shown)), 14))
    heights, artists = canvas.name_rows(axes, names), {}
    for at, (name, colour) in enumerate(zip(shown, canvas.COLOURS, strict=False)):
        offset = 0.7 * ((at + 0.5) / len(shown) - 0.5)
        rows = table[table["object"] == name]
        artists[name] = canvas.intervals(axes, heights + offset, rows, "worth", colour)
    axes.set(
        xlabel=canvas.qualified("Worth, with 95% interval", table),
        ylabel="; ".join(varied).replace("_prior", " prior"),
    )
    canvas.legend(figure, artists)
    canvas.say_shortened(figure, len(shown), len(best), "objects, the best")
    return figure
