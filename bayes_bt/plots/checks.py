"""Predictive checks, skips and traces."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bayes_bt.data.comparisons import Comparisons
from bayes_bt.errors import SpecError, listing
from bayes_bt.fit import Fit
from bayes_bt.plots import canvas
from bayes_bt.results.population import pools_judges

_CHECK_COLUMNS = ("observed", "expected", "lower", "upper", "p_value")


def predictive(fit: Fit | pd.DataFrame) -> Figure:
    """Any table from `fit.predictive_check()`. Of a long one, the rows that fit worst.

    Examples
    --------
    >>> figure = bt.plots.predictive(fit.predictive_check("pair"))
    """
    whole = fit if isinstance(fit, pd.DataFrame) else fit.predictive_check()
    if absent := [name for name in _CHECK_COLUMNS if name not in whole]:
        raise SpecError(
            f"The table has no column {listing(absent)}; give a fit, or fit.predictive_check(by)."
        )
    misfit = whole.assign(gap=-abs(whole["observed"] - whole["expected"])).reset_index(drop=True)
    worst = misfit.sort_values(["p_value", "gap"]).index[: canvas.MOST_ROWS]
    table = whole.iloc[sorted(worst)]
    figure, (axes,) = canvas.panels(canvas.height_for(len(table)))
    by_pair = table.index.names == ["first", "second"]
    heights = canvas.name_rows(axes, _joined(table.index, " : " if by_pair else ", "))
    artists = {
        "observed": axes.barh(heights, table["observed"], color="#D9D9D9"),
        "replicated, 95%": canvas.intervals(axes, heights, table, "expected"),
    }
    whose = "the first object" if by_pair else "the object"
    of_means = "answers" in table
    axes.set_xlabel(
        f"Mean share of the answer won by {whose}" if of_means else "Share of comparisons"
    )
    canvas.say_shortened(figure, len(table), len(whole), "rows, those that fit worst")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.legend(figure, artists)
    return figure


def skips(data: Comparisons | pd.DataFrame, by: str = "object", *, top: int = 40) -> Figure:
    """`data.skips(by)`, the most skipped first.

    Examples
    --------
    >>> bt.plots.skips(skipped.data, by="pair").savefig("skips.png")
    """
    table = data if isinstance(data, pd.DataFrame) else data.skips(by)  # type: ignore[arg-type]
    shown = table.sort_values("rate", ascending=False, kind="stable").head(top)
    figure, (axes,) = canvas.panels(canvas.height_for(len(shown)))
    heights = canvas.name_rows(axes, _joined(shown.index, " : "))
    bars = axes.barh(heights, shown["rate"], color=canvas.COLOURS[0])
    counts = [f"{row.skipped:,} of {row.shown:,}" for row in shown.itertuples()]
    axes.bar_label(bars, counts, padding=3, fontsize=8)
    axes.set(xlabel="Share of comparisons skipped", xlim=(0, 1.2 * shown["rate"].max() or 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.say_shortened(figure, len(shown), len(table), "rows, the most skipped")
    return figure


def trace(fit: Fit, *, top: int = 6) -> Figure:
    """ArviZ's traces of the best objects' log-worths, from `fit.idata`.

    Examples
    --------
    >>> figure = bt.plots.trace(fit, top=2)
    """
    import arviz_plots

    best = fit.ranks().index[:top].tolist()
    collection = arviz_plots.plot_trace(
        fit.idata,
        var_names=["population_log_worth" if pools_judges(fit.model) else "log_worth"],
        coords={"object": best},
        backend="matplotlib",
        col_wrap=2,
        figure_kwargs={"figsize": (7.5, 0.6 + 0.8 * len(best)), "layout": "constrained"},
    )
    figure: Figure = collection.viz["figure"].item()
    for axes, name in zip(figure.axes, best, strict=False):
        axes.set_title(canvas.label(name), fontfamily=canvas.fonts(), fontsize=10)
    figure.supylabel("Log-worth", fontsize=10)
    return figure


def _joined(index: pd.Index, mark: str) -> list[str]:
    return [mark.join(map(str, name)) if isinstance(name, tuple) else name for name in index]
