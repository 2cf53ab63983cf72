"""The files that a command writes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import bayes_bt as bt
from bayes_bt.atomic import replacing
from bayes_bt.cli.advice import reword
from bayes_bt.errors import DataError
from bayes_bt.results.quantities import Of
from bayes_bt.results.units import Units

FIT, REPORT = "fit.nc", "report.html"
_NAMES = ("worths.csv", "coefficients.csv", FIT, REPORT)


def refuse_unwritable(paths: list[Path], *, overwrite: bool) -> None:
    """Refuse, before any work, to replace an earlier result or to write where we cannot."""
    if not overwrite and (earlier := [path for path in paths if path.exists()]):
        raise DataError(f"{earlier[0]} already exists. Choose another --out, or add --overwrite.")
    if paths[0].is_dir():
        raise DataError(f"{paths[0]} is a folder. Give --out the name of a file.")
    folder = next(parent for parent in paths[0].absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DataError(f"{folder} is not a folder that can be written to. Choose another --out.")


def result_paths(folder: str) -> list[Path]:
    """Every file of a result."""
    return [Path(folder) / name for name in _NAMES]


def write_results(
    fit: bt.Fit,
    folder: str,
    *,
    report_title: str | None,
    of: Of,
    units: Units | None,
    reference: str | None,
    name_judges: bool,
    columns: Sequence[str] | str,
) -> None:
    """Write the fit first, since all the rest can be made again from it."""
    worths, coefficients, saved, report = result_paths(folder)
    saved.parent.mkdir(parents=True, exist_ok=True)
    fit.save(saved, columns=columns)
    # An earlier report must not be taken for this fit's.
    report.unlink(missing_ok=True)
    table = fit.worth(of=of).sort_values("rank")
    if units is not None:
        ratings = fit.ratings(units, reference=reference, of=of)
        table = table.join(ratings.set_axis([units, f"{units}_lower", f"{units}_upper"], axis=1))
    write_csv(table, worths)
    write_csv(fit.coefficients(), coefficients)
    if report_title is not None:
        bt.write_report(
            fit,
            report,
            title=report_title,
            units=units,
            reference=reference,
            name_judges=name_judges,
            wording=reword,
        )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    index = table.index
    if isinstance(index, pd.MultiIndex):
        index = pd.MultiIndex.from_frame(index.to_frame().map(_inert), names=index.names)
    else:
        index = index.map(_inert)
    texts = {name: table[name].map(_inert) for name in table.select_dtypes(exclude="number")}
    safe = table.assign(**texts).set_axis(index).rename(columns=_inert)
    with replacing(path) as draft:
        # The byte order mark is how Excel knows that the text is UTF-8.
        safe.to_csv(draft, encoding="utf-8-sig", index=any(index.names))


def _inert(value: Any) -> Any:
    runs = isinstance(value, str) and re.match(r"(?![+-]\d+(\.\d+)?$)[=+\-@]", value)
    return f"'{value}" if runs else value
