"""Gathering a fit's results into the page's template."""

import os
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayes_bt import plots
from bayes_bt.atomic import replacing
from bayes_bt.data.privacy import trimmed
from bayes_bt.errors import DataError, SpecError
from bayes_bt.fit import Fit
from bayes_bt.model import Model
from bayes_bt.progress import announce
from bayes_bt.report import markup, methods, tables, trust
from bayes_bt.report.differences import group_tables
from bayes_bt.report.order import Order
from bayes_bt.report.privacy import Names
from bayes_bt.report.summary import findings
from bayes_bt.results.units import Units
from bayes_bt.studies.crosscheck import crosscheck
from bayes_bt.studies.skip_sensitivity import skip_sensitivity

_MOST_COVARIATES = 4


def write_report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    title: str = "Paired comparisons",
    units: Units | None = None,
    reference: object = None,
    name_judges: bool = False,
    progress: bool = True,
    wording: Callable[[str], str] = str,
) -> None:
    """Write one page to send on: the findings in sentences, the ranking, and the methods.

    The page needs no network. If answers were skipped or judges are flagged, the model is fitted
    again to show whether that matters.

    Parameters
    ----------
    units, reference
        Show the ranking as `fit.ratings(units, reference=reference)`, and not as worths.
    name_judges
        Whether the appendix names the judges who stand out. By default no judge is named.
    wording
        Rewrites each message in the appendix, as the command line does to name its own options.

    Examples
    --------
    >>> from pathlib import Path
    >>> bt.write_report(fit, "report.html", title="Our study", units="elo", progress=False)
    >>> "<h2>Findings</h2>" in Path("report.html").read_text("utf-8")
    True
    """
    if reference is not None and units is None:
        raise SpecError(f"reference={reference!r} needs units, such as units='logit'.")
    names = Names(fit.model, shown=name_judges)
    environment = Environment(
        loader=PackageLoader("bayes_bt.report", ""), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {
        "table": markup.table,
        "image": markup.image,
        "unnamed": names.hidden,
        "worded": lambda message: names.hidden(wording(message)),
    }
    page = environment.get_template("template.html").render(
        title=title,
        fit=fit,
        model=fit.model,
        plots=plots,
        names=names,
        **_body(fit, units, reference, names, progress),
        **_appendix(fit, names, name_judges, progress),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _body(
    fit: Fit, units: Units | None, reference: object, names: Names, progress: bool
) -> dict[str, Any]:
    model, order = fit.model, Order(fit)
    ranking = tables.ranking(fit, units, reference)  # refuses bad units before the slow steps
    announce("Report: checking the fit.", progress)
    checks, skips = trust.lay_checks(fit.diagnose().findings), None
    if not model.source.answered.all():
        announce("Report: finding out whether the skipped answers matter.", progress)
        skips = _attempt(lambda: skip_sensitivity(fit, progress=progress))
    paragraph, groups = methods.methods_paragraph(fit), group_tables(fit)
    covariates = [name for name in methods.columns_of(model, "worth") if name not in names.columns]
    return {
        "size": methods.study_size(model),
        "cautions": trust.cautions(fit),
        "findings": findings(
            fit,
            order,
            skips=skips,
            groups=groups,
            checks=checks,
            unnamed=names.columns,
            progress=progress,
        ),
        "units": units,
        "reference": reference,
        "meaning": units and tables.rating_meaning(fit, units, reference),
        "ranking": ranking,
        "head_to_head": _attempt(lambda: tables.head_to_head(fit, order)),
        "top": tables.HEAD_TO_HEAD,
        "covariates": covariates[:_MOST_COVARIATES],
        "groups": {name: table for name, table in groups.items() if name not in names.columns},
        "skips": skips,
        "skip_assumptions": tables.skip_assumptions,
        "checks": checks,
        "methods": paragraph,
        "references": methods.references(paragraph),
    }


def _appendix(fit: Fit, names: Names, name_judges: bool, progress: bool) -> dict[str, Any]:
    diagnosis, flagged = fit.diagnose(), None
    checked = any(f.check == "Judges" and f.ok is not None for f in diagnosis.findings)
    if name_judges and checked:
        flagged = fit.judge_fit().query("flag != ''")[["flag"]]
    announce("Report: cross-checking with maximum likelihood.", progress)
    return {
        "read": _what_was_read(fit.model),
        "coefficients": names.without_rows(fit.coefficients()),
        "evidence": fit.term_evidence(),
        "messages": [
            (found, found.message if name_judges else found.anonymous or found.message)
            for found in diagnosis.findings
        ],
        "flagged": flagged,
        "predictive": _attempt(fit.predictive_check),
        "crosscheck": _attempt(lambda: crosscheck(fit)),
    }


def _what_was_read(model: Model) -> list[str]:
    """The data's description, with only the columns that the model uses."""
    data, traits = model.source, model.design.effects["worth"].level_terms
    used = trimmed(data, model.design.covariates, [*traits.columns.values()] if traits else [], ())
    return [line for line in used.describe() if line not in used.doubts]


def _attempt(section: Callable[[], Any]) -> Any:
    """The section's content, or the reason why this model cannot have it."""
    try:
        return section()
    except (SpecError, DataError) as error:
        return str(error)
