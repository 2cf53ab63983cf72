"""What all the plots share: axes, colours, and names that stay readable text."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct to colour-blind readers.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MOST_ROWS = 60
_LONGEST = 34
_LONG_CHART = 20  # rows
_WIDER_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Noto Sans",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)


def panels(
    height: float, columns: int = 1, rows: int = 1, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of the common width, and its axes in reading order."""
    figure, grid = plt.subplots(
        rows, columns, figsize=(7.5, height), layout="constrained", squeeze=False, **sharing
    )
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat)


def height_for(rows: int) -> float:
    """Room for this many labelled rows."""
    return 1.2 + rows * (0.32 if rows <= 15 else 0.18)


def label(name: object, longest: int = _LONGEST) -> str:
    """A name as literal text. A long one loses its middle, since names often differ at the end."""
    text = str(name)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


@cache
def fonts() -> list[str]:
    """matplotlib's own font, then any installed ones that cover more scripts."""
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _WIDER_FONTS if name in installed)]


def name_rows(axes: Axes, names: Iterable[object]) -> np.ndarray:
    """Label the rows from the top down, and return their heights. Many get a top axis too."""
    labels = [label(name) for name in names]
    size = 10 if len(labels) <= 15 else 8
    axes.set_yticks(range(len(labels)), labels, fontfamily=fonts(), fontsize=size)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    if len(labels) > _LONG_CHART:
        axes.tick_params(axis="x", which="both", top=True, labeltop=True)
        axes.spines["top"].set_visible(True)
    return np.arange(len(labels))


def legend(figure: Figure, entries: dict[Any, Any], title: str | None = None) -> None:
    """A legend beside the axes, from names and their artists."""
    names = [label(name, 24) for name in entries]
    style = {"prop": {"family": fonts()}, "title_fontproperties": {"family": fonts()}}
    figure.legend(
        entries.values(),
        names,
        loc="outside right upper",
        frameon=False,
        title=title and label(title),
        **style,
    )


def intervals(
    axes: Axes, heights: np.ndarray, table: pd.DataFrame, column: str, colour: str = COLOURS[0]
) -> Any:
    """A point and an interval in each row. Returns the points' artist."""
    axes.hlines(heights, table["lower"], table["upper"], colour, linewidth=1.6)
    axes.grid(axis="x", alpha=0.25)
    return axes.plot(table[column], heights, "o", color=colour, markersize=5)[0]


def say_shortened(figure: Figure, shown: int, total: int, what: str) -> None:
    """Say so if the plot leaves some out."""
    if shown < total:
        figure.suptitle(f"{shown} of {total:,} {what}", fontsize=10)


def qualified(label: str, table: pd.DataFrame) -> str:
    """The label, with whose figures the table holds if not the population's."""
    return f"{label} ({table.columns.name})" if table.columns.name else label
