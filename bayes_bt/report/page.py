"""Gathering a fit's results into the page's template."""

import io
import os
import warnings
from base64 import b64encode
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from bayes_bt import plots
from bayes_bt.atomic import replacing
from bayes_bt.errors import ConvergenceWarning, DataError, SpecError
from bayes_bt.fit import Fit
from bayes_bt.progress import announce
from bayes_bt.results.base import figure
from bayes_bt.studies.crosscheck import crosscheck
from bayes_bt.studies.sweeps import most_skipped, slope_sensitivity, tipping_points

_MOST_ROWS = 100
_MOST_COVARIATES = 4
_VARIED_OBJECTS = 3
_SLOPES = (-1.0, 0.0, 1.0)
_HEADINGS = {
    "p_best": "P(best)",
    "rank_lower": "rank from",
    "rank_upper": "rank to",
    "ml": "ML",
    "ml_se": "ML s.e.",
    "posterior_sd": "posterior sd",
}


def write_report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    title: str = "Paired comparisons",
    progress: bool = True,
    wording: Callable[[str], str] = str,
) -> None:
    """Write the ranking, the effects, the checks and the methods to one page that needs no network.

    If answers were skipped, the model is refitted up to seven times to show how much that matters.
    `wording` rewrites each message, as the command line does to name its own options.
    """
    page = render(fit, title, progress, wording)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def render(fit: Fit, title: str, progress: bool, wording: Callable[[str], str]) -> str:
    """The page as text."""
    model, worth = fit.model, fit.headline()
    terms = model.design.effects["worth"].terms
    covariates = [str(name) for name in terms.columns.values()] if terms else []
    coefficients = fit.coefficients()
    plain = coefficients.index.isin([f"log_worth[{name}]" for name in fit.objects])
    announce("Report: checking the fit.", progress)
    diagnosis, predictive = fit.diagnose(), _attempt(fit.predictive_check)
    sensitivity = None
    if not model.source.answered.all():
        announce("Report: finding out whether the skipped answers matter.", progress)
        sensitivity = _attempt(lambda: _sensitivity(fit, progress))
    announce("Report: cross-checking with maximum likelihood.", progress)
    environment = Environment(
        loader=PackageLoader("bayes_bt.report", ""), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"table": _table, "image": _image, "worded": wording}
    return environment.get_template("template.html").render(
        title=title,
        fit=fit,
        model=model,
        worth=worth,
        plots=plots,
        covariates=covariates[:_MOST_COVARIATES],
        coefficients=coefficients if covariates else coefficients[~plain],
        classes=fit.memberships().mean() if model.design.n_classes > 1 else None,
        diagnosis=diagnosis,
        predictive=predictive,
        sensitivity=sensitivity,
        crosscheck=_attempt(lambda: crosscheck(fit)),
    )


def _attempt(section: Callable[[], Any]) -> Any:
    """The section's content, or the reason why this model cannot have it."""
    try:
        return section()
    except (SpecError, DataError) as error:
        return str(error)


def _sensitivity(fit: Fit, progress: bool) -> dict[str, pd.DataFrame]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the page reports it
        table = slope_sensitivity(
            fit.model,
            most_skipped(fit.model, _VARIED_OBJECTS),
            _SLOPES,
            seed=fit.settings["seed"],
            sampler=fit.refit_settings["sampler"],
            progress=progress,
            rough=True,
        )
    return {"table": table, "tips": tipping_points(table)}


def _table(table: pd.DataFrame, blank: str = "") -> Markup:
    shown = table.head(_MOST_ROWS).rename(columns=_HEADINGS).rename_axis(columns=None)
    shown = shown.reset_index(drop=isinstance(table.index, pd.RangeIndex))
    with pd.option_context("display.max_colwidth", None):
        html = shown.to_html(index=False, border=0, na_rep=blank, float_format=figure)
    rest = (
        f"<p>The first {_MOST_ROWS} of {len(table):,} rows.</p>" if len(table) > _MOST_ROWS else ""
    )
    return Markup(f'<div class="scroll">{html}</div>{rest}')


def _image(plot: Figure, description: str) -> Markup:
    """SVG with real text, so that the browser's fonts draw names in any script."""
    drawn = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        plot.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    plt.close(plot)
    svg = drawn.getvalue().replace(b"'DejaVu Sans'", b"'DejaVu Sans', Verdana, sans-serif")
    tag = Markup('<div class="scroll"><img alt="{}" src="data:image/svg+xml;base64,{}"></div>')
    return tag.format(description, b64encode(svg).decode())
