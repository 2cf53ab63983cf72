"""Tables and figures as HTML that needs no other file."""

import io
import warnings
from base64 import b64encode

import matplotlib.pyplot as plt
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from bayes_bt.results.base import figure

_MOST_ROWS = 100
_PHONE_INCHES = 5.0
_HEADINGS = {"ml": "ML", "ml_se": "ML s.e.", "posterior_sd": "posterior sd"}


def table(frame: pd.DataFrame, blank: str = "", kind: str = "") -> Markup:
    """The first rows, in a box that scrolls sideways if it must. `kind` is a class of the style."""
    shown = frame.head(_MOST_ROWS).rename(columns=_HEADINGS).rename_axis(columns=None)
    shown = shown.reset_index(drop=isinstance(frame.index, pd.RangeIndex))
    with pd.option_context("display.max_colwidth", None):
        html = shown.to_html(index=False, border=0, na_rep=blank, float_format=figure)
    rest = f"<p>The first {_MOST_ROWS} of {len(frame):,} rows.</p>"
    return Markup(
        f'<div class="scroll {kind}">{html}</div>{rest if len(frame) > _MOST_ROWS else ""}'
    )


def image(plot: Figure, description: str) -> Markup:
    """The figure, and a narrower drawing of it whose text stays legible on a phone."""
    wide = _svg(plot)
    plot.set_figwidth(_PHONE_INCHES)
    narrow = _svg(plot)
    plt.close(plot)
    tag = Markup(
        '<picture><source media="screen and (max-width: 32rem)" srcset="{}">'
        '<img alt="{}" src="{}"></picture>'
    )
    return tag.format(narrow, description, wide)


def _svg(plot: Figure) -> str:
    """A data URL. The text is real, so that the browser's fonts draw names in any script."""
    drawn = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # keeps the wide layout
        plot.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    svg = drawn.getvalue().replace(b"'DejaVu Sans'", b"'DejaVu Sans', Verdana, sans-serif")
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
