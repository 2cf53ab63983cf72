"""`bayes-bt plan`. Building its parser imports nothing heavy."""

import argparse
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bayes_bt as bt
from bayes_bt.errors import DataError, SpecError

_EXAMPLES = """\
examples:
  from a pilot   bayes-bt plan results --judges 20,40,80 --pairs 5,10 --difference 0.5
  with no data   bayes-bt plan --objects 8 --spread 1 --taste 0.5 --judges 20,40 \\
                     --scale choice,5,slider --out plan.csv --plot plan.png
"""
_PASSED_ON = "judges pairs difference between objects spread taste skip_rate scale seed"
# Arguments of `plan` whose options differ from those of `bayes-bt fit`.
_WORDING = {
    r"\b(difference|between|spread|taste)=": r"--\1 ",
    r"\bskip_rate=": "--skip-rate ",
    r"covariate=True": "--covariate",
    r"`between`": "--between",
}


def add_parser(commands: Any, items: Callable[[str], list[str]]) -> None:
    """Add the command, where `items` reads a comma-separated list."""

    def counts(text: str) -> list[int]:
        try:
            return [int(item) for item in items(text)]
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 20,40") from None

    parser = commands.add_parser("plan", help="how many judges and pairs", epilog=_EXAMPLES)
    parser.add_argument("fit", nargs="?", metavar="FIT", help="a pilot's fit.nc, or its folder")
    add = parser.add_argument_group("the grid").add_argument
    add("--judges", type=counts, required=True, metavar="N,...", help="numbers of judges")
    add("--pairs", type=counts, metavar="N,...", help="pairs each (as in the pilot, or all)")
    add("--groups", type=counts, metavar="N,...", help="levels of the pilot's groups")
    add = parser.add_argument_group("power").add_argument
    add("--difference", type=float, metavar="D", help="in the population's log-worth")
    add("--between", type=items, metavar="A,B", help="the objects (two of middle rank)")
    add(
        "--covariate",
        nargs="?",
        const=True,
        metavar="COL=A,B",
        help="the difference is between these values; with no FIT, between two equal groups",
    )
    add = parser.add_argument_group("assumptions, in place of FIT").add_argument
    add("--objects", type=int, metavar="N", help="how many objects")
    add("--spread", type=float, metavar="SD", help="of the log-worths, for a forced choice")
    add("--taste", type=float, metavar="SD", help="of the judges' tastes, likewise")
    add("--skip-rate", type=float, metavar="P", help="the share of pairs skipped (0)")
    add(
        "--scale", type=items, metavar="KIND,...", help="choice, ties, slider or a number of points"
    )
    add = parser.add_argument_group("output").add_argument
    add("--seed", type=int, metavar="N", help="by default the pilot's")
    add("--out", metavar="FILE", help="write the table to this CSV file")
    add("--plot", metavar="FILE", help="draw it to this PNG, PDF or SVG file")
    add("--overwrite", action="store_true", help="replace earlier files")


def print_plan(options: argparse.Namespace, pilot: bt.Fit | None) -> None:
    """Print a plan, and write its table and its plot."""
    from bayes_bt.cli import output
    from bayes_bt.results.base import figure

    paths = {
        name: Path(path) for name in ("out", "plot") if (path := vars(options)[name]) is not None
    }
    if "plot" in paths and paths["plot"].suffix.lower() not in (".png", ".pdf", ".svg"):
        raise SpecError(f"--plot {options.plot} must end in .png, .pdf or .svg.")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise SpecError("--out and --plot name the same file; give each its own.")
    for name, path in paths.items():
        try:
            output.refuse_unwritable([path], overwrite=options.overwrite)
        except DataError as error:
            raise DataError(str(error).replace("--out", f"--{name}")) from None
    table = _table(options, pilot)
    print(table.rename_axis(columns=None).to_string(index=False, float_format=figure))
    if note := table.attrs.get("note"):
        print("", textwrap.fill(note, 88), sep="\n")
    for name, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        (output.write_csv if name == "out" else _write_plot)(table, path)
        print(f"Wrote {path}.")


def _table(options: argparse.Namespace, pilot: bt.Fit | None) -> Any:
    from bayes_bt.cli.calls import literal
    from bayes_bt.cli.parser import items

    covariate = options.covariate
    if isinstance(covariate, str) or (covariate and pilot):
        column, _, values = str(covariate).partition("=")
        if len(items(values)) != 2:
            raise SpecError("--covariate needs a column and two of its values, as in sex=f,m.")
        covariate = {column: [literal(value) for value in items(values)]}
    given = {name: vars(options)[name] for name in _PASSED_ON.split()}
    try:
        return bt.plan(pilot, groups=options.groups, covariate=covariate, **given)
    except SpecError as error:
        message = str(error)
        for phrase, replacement in _WORDING.items():
            message = re.sub(phrase, replacement, message)
        raise SpecError(message) from None


def _write_plot(table: Any, path: Path) -> None:
    import matplotlib.pyplot as plt

    from bayes_bt.atomic import replacing

    figure = bt.plots.plan(table)
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)
    plt.close(figure)
