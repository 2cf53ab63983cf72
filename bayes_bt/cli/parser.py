"""The options of the command line. Nothing heavy is imported here, so that help is instant."""

import argparse
import csv
import re
from collections.abc import Callable
from typing import Any

from bayes_bt.cli import next_pairs, plan

_EXAMPLES = """\
examples:
  sliders   bayes-bt fit marks.csv --first left --second right --response mark \\
                --scale=-50,50 --judge student --worth "~ sex" --out results
  choices   bayes-bt fit votes.xlsx --first a --second b --response winner \\
                --levels left,tie,right --judge worker --out results
  scores    bayes-bt fit games.csv --first home --second away --scores goals1,goals2 \\
                --where "season >= 2010" --position "~ 1" --out results
  counts    bayes-bt fit wins.csv --first a --second b --wins a_wins,b_wins --out results
  a folder  bayes-bt fit data/ --first left --second right --response key \\
                --levels f,j --judge file --out results
  winners   bayes-bt fit matches.csv --winner won --loser lost --out results
  wide      bayes-bt fit survey.sav --wide --objects A,B,C,D --levels 1,0,-1 \\
                --missing mnar --out results
  matrix    bayes-bt fit wins.csv --matrix --out results
  ratings   bayes-bt fit stars.csv --ratings tea,coffee,cocoa --scale=5,1 --out results

The exit status is 2 if the input is refused, and 3 if the fit has not converged.
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Join "--scale -50,50", which argparse would take for two options."""
        joined: list[str] = []
        for word in args or ():
            if re.match(r"-[\d.]", word) and joined and re.fullmatch(r"--[\w-]+", joined[-1]):
                word = f"{joined.pop()}={word}"
            joined.append(word)
        return super().parse_known_args(None if args is None else joined, namespace)

    def error(self, message: str) -> Any:
        if message.startswith("unrecognized"):
            self.exit(2, f"error: {message}. Quote names with spaces; see bayes-bt fit --help.\n")
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")


def items(text: str) -> list[str]:
    """A comma-separated list, in which an item that holds a comma is quoted."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True))] or [""]


def build_parser() -> argparse.ArgumentParser:
    """The parser for every command."""
    parser = _Parser(
        prog="bayes-bt",
        description="Bayesian Bradley-Terry models for paired comparisons.",
        epilog=_EXAMPLES,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="fit and cross-check a simulated survey")
    _add_output(demo.add_argument)
    _add_whose(demo.add_argument)
    _add_units(demo.add_argument)

    fit = commands.add_parser(
        "fit", help="fit a file", usage="bayes-bt fit FILE [options]", epilog=_EXAMPLES
    )
    fit.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="text, Excel, SPSS, Stata, R, Parquet or JSON; or a folder of them",
    )
    for title, add in (
        ("layout (choose one)", _add_layouts),
        ("columns and codes", _add_reading),
        ("model", _add_model),
        ("skipped answers", _add_missing),
        ("sampling", _add_sampling),
        ("output", _add_output),
    ):
        add(fit.add_argument_group(title).add_argument)
    _add_whose(fit.add_argument)
    _add_units(fit.add_argument)

    following = commands.add_parser(
        "next", help="choose the next pairs to ask", usage="bayes-bt next [FILE] -n N [options]"
    )
    next_pairs.add_options(following)
    _add_layouts(following.add_argument_group("layout (choose one)").add_argument)
    _add_reading(following.add_argument_group("columns and codes").add_argument)

    summary = commands.add_parser("summary", help="print a saved fit and its checks")
    summary.add_argument("fit", metavar="FIT", help="fit.nc, or the folder that holds it")
    for add in (_add_at, _add_whose, _add_units):
        add(summary.add_argument)

    _add_tables(commands.add_parser("table", help="print or write one table of a saved fit"))

    _add_design(commands.add_parser("design", help="write a balanced design").add_argument)

    compare = commands.add_parser("compare", help="rank saved fits by cross-validation")
    compare.add_argument("fits", nargs="+", metavar="FIT", help="two or more saved fits")
    compare.add_argument("--unit", help="what to leave out: comparison, judge or a column")

    report = commands.add_parser("report", help="write the report of a saved fit")
    report.add_argument("fit", metavar="FIT", help="fit.nc, or the folder that holds it")
    report.add_argument("--out", metavar="FILE", help="by default report.html beside the fit")
    report.add_argument("--overwrite", action="store_true", help="replace an earlier report")
    _add_units(report.add_argument)
    _add_names(report.add_argument)

    plan.add_parser(commands, items)
    return parser


type Add = Callable[..., Any]


def _add_tables(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT", help="fit.nc, or the folder that holds it")
    names = parser.add_subparsers(dest="table", required=True, metavar="TABLE")

    def table(name: str, words: str) -> Add:
        add = names.add_parser(name, help=words).add_argument
        add("--out", metavar="FILE", help="write every row to this CSV file")
        add("--overwrite", action="store_true", help="replace an earlier file")
        return add

    add = table("ratings", "the ranking in Elo, JOD or log-worths")
    _add_units(add, "elo")
    _add_at(add)
    _add_whose(add)
    add = table("difference", "the worths of one kind of judge minus those of another")
    add("a", type=items, metavar="A", help="such as sex=f, or sex=f,age=30, or a class's number")
    add("b", type=items, metavar="B", help="likewise, the judges whose worths are subtracted")
    add("--log", action="store_true", help="subtract the log-worths instead")
    _add_whose(add)
    table("terms", "the evidence for each whole term of each formula")
    table("skips", "the ranking under each assumption about the skips, by refits")
    add = table("groups", "the worths within each group")
    add("--by", metavar="COL", help="the column, if the model has several groups")
    table("judges", "how each judge fits, with any flag")
    table("objects", "how each object fits, with any flag")
    table("without-flagged", "the ranking with and without the flagged judges")
    table("reliability", "how reliable the ranking is")
    add = table("check", "observed answers against replicated ones")
    add("--by", metavar="WHAT", help="judge, pair, skips or a column")


def _add_design(add: Add) -> None:
    add("--objects", type=items, required=True, metavar="A,B,...", help="the objects' names")
    add("--judges", type=int, required=True, metavar="N", help="how many judges")
    add("--pairs", type=int, metavar="N", help="pairs for each judge; by default all")
    add("--wide", action="store_true", help="a row for each judge, and not for each comparison")
    add("--seed", type=int, metavar="N", help="by default a fresh one, which is printed")
    add("--out", required=True, metavar="FILE", help="the CSV file to write")
    add("--overwrite", action="store_true", help="replace an earlier file")


def _add_layouts(add: Add) -> None:
    add(
        "--response",
        metavar="COL",
        help="the answer; for a loop, a list, as in --first and --second",
    )
    add("--scores", type=items, metavar="COL,COL", help="a row for each game, with two scores")
    add(
        "--wins",
        type=items,
        metavar="COL,COL[,COL]",
        help="each side's count of wins, and the ties",
    )
    add("--winner", metavar="COL", help="the winner's name, with --loser or --first and --second")
    add("--wide", action="store_true", help="a row for each judge and a column for each pair")
    add("--matrix", action="store_true", help="a square table of the row's wins over the column")
    for name in ("ratings", "times", "ranks"):
        add(
            f"--{name}",
            type=items,
            metavar="COL,...",
            help=f"{name}: a column (or COL=OBJECT) for each object, or one with --item",
        )


def _add_reading(add: Add) -> None:
    add("--first", metavar="COL", help="the first object")
    add("--second", metavar="COL", help="the second object")
    add("--scale", type=items, metavar="FIRST,SECOND", help="the marks that most favour each side")
    add(
        "--levels",
        type=items,
        metavar="A,B,...",
        help="categories, from the first side to the second; A|B are two spellings of one",
    )
    add("--winner-names", action="store_true", help="each answer is the winner's name")
    add("--loser", metavar="COL", help="the loser's name")
    add("--strength", metavar="COL", help="by how much the winner won")
    add(
        "--strengths",
        type=items,
        metavar="A,B,...",
        help="its levels from the weakest, or its maximum",
    )
    add("--tie", type=items, metavar="WORD,...", help="what --winner holds for a tie (tie,draw)")
    add("--item", metavar="COL", help="the object that a rating, time or rank is of")
    add("--pair", action="append", metavar="COL=A,B", help="a wide column's objects; repeat it")
    add("--pair-table", metavar="FILE", help="a table of each wide column and its two objects")
    add("--key", metavar="FILE", help="a table that gives each stimulus its pair")
    add("--judge", metavar="COL", help="who answered; 'file' if each file is one judge")
    add("--count", metavar="COL", help="how many comparisons a row stands for")
    add("--objects", type=items, metavar="A,B,...", help="the objects, in order")
    add("--name", action="append", metavar="CODE=NAME", help="an object's name; repeat it for each")
    add("--object-table", metavar="FILE", help="a table of object covariates")
    add("--skipped", type=items, metavar="CODE,...", help="codes for a skip, such as -99")
    add(
        "--not-shown",
        type=items,
        metavar="CODE,...",
        help="codes for an unshown pair; '' for blanks",
    )
    add("--case-sensitive", action="store_true", help="names that differ in case are distinct")
    add("--where", action="append", metavar="CONDITION", help="keep rows such as 'year >= 2010'")
    add(
        "--component",
        nargs="?",
        const="",
        metavar="OBJECT",
        help="keep the largest connected group, or this object's",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the data frame in an R file")
    add("--delimiter", metavar="CHARACTER", help="what separates the cells; or tab, or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is unclear")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")


def _add_model(add: Add) -> None:
    add(
        "--family",
        choices=["beta", "categorical", "cumulative"],
        help="by default as the scale says",
    )
    add("--worth", metavar="FORMULA", help="judge covariates, such as '~ sex + age'")
    add("--object-formula", metavar="FORMULA", help="object covariates, from --object-table")
    add("--residual", action="store_true", help="objects also depart from their covariates")
    add("--position", metavar="FORMULA", help="the advantage of being first, such as '~ 1'")
    add("--precision", metavar="FORMULA", help="the beta family's log precision")
    add("--ends", choices=["mass", "squeeze"], help="answers at an end of a metric scale")
    add("--centre", choices=["mass", "value", "unlinked"], help="answers at its centre")
    add("--squeeze-n", type=int, metavar="N", help="the N of the squeeze")
    add(
        "--judges",
        choices=["auto", "none", "taste", "scale-use", "both", "skipping"],
        help="judge effects (auto); the column of judges is --judge",
    )
    add(
        "--group",
        action="append",
        metavar="COL",
        help="a column such as the prompt, whose levels have their own worths; repeat it",
    )
    add(
        "--dependence",
        nargs="?",
        const="couple",
        choices=["couple", "object", "common"],
        help="thetas between pairs that share an object",
    )
    add("--classes", type=int, metavar="N", help="latent classes of judges")
    add("--membership", metavar="FORMULA", help="judge covariates for the classes")
    add("--prior", action="append", metavar="NAME=PRIOR", help="such as 'worth=Normal(sigma=1)'")


def _add_missing(add: Add) -> None:
    add("--missing", choices=["complete", "mcar", "mnar"], help="by default skips are passed over")
    add(
        "--missing-by",
        choices=["common", "object", "pair"],
        help="what has its own skip rate (object)",
    )
    add("--missing-formula", metavar="FORMULA", help="covariates of skipping")
    add("--affected", type=items, metavar="A,B,...", help="only pairs with these can be skipped")
    add(
        "--slope", action="append", metavar="A=VALUE", help="a fixed MNAR slope; by pair, A,B=VALUE"
    )
    add("--form", choices=["selection", "prefmod"], help="prefmod reproduces published work")
    add("--indifference", action="store_true", help="people skip when they have no preference")
    add(
        "--no-skip-tendencies",
        action="store_true",
        help="judges have tastes, or the effects in --judges, but all skip alike",
    )


def _add_sampling(add: Add) -> None:
    for name, words in (
        ("draws", "draws in each chain (1000)"),
        ("chains", "chains (4)"),
        ("seed", "by default a fresh one, which is printed"),
        ("tune", "tuning steps"),
        ("cores", "by default all"),
    ):
        add(f"--{name}", type=int, metavar="N", help=words)
    add(
        "--sampler",
        choices=["auto", "nuts", "marginal", "pymc"],
        help="the library's NUTS, draws with the tastes integrated out, or PyMC's NUTS (auto)",
    )
    add("--target-accept", type=float, metavar="P", help="the sampler's acceptance rate")


def _add_whose(add: Add) -> None:
    add(
        "--of",
        choices=["population", "typical"],
        default="population",
        help="whose worths to show (population)",
    )


def _add_at(add: Add) -> None:
    add("--at", action="append", metavar="COL=VALUE", help="a covariate's value")


def _add_units(add: Add, default: str | None = None) -> None:
    add(
        "--units",
        choices=["elo", "jod", "logit"],
        default=default,
        help=f"show ratings in these units ({default or 'by default, worths'})",
    )
    add("--reference", metavar="OBJECT", help="the object at 1,000 Elo or at zero (the mean)")


def _kept_columns(text: str) -> list[str] | str:
    return text if text == "all" else items(text)


def _add_output(add: Add) -> None:
    add("--out", metavar="DIR", help="write worths.csv, coefficients.csv, fit.nc and report.html")
    add(
        "--keep-columns",
        type=_kept_columns,
        default=(),
        metavar="COL,...",
        help="columns to save in fit.nc beside those that the model uses, or all",
    )
    add("--no-report", action="store_true", help="leave out report.html")
    _add_names(add)
    add("--overwrite", action="store_true", help="replace an earlier result")


def _add_names(add: Add) -> None:
    add("--name-judges", action="store_true", help="name the judges who stand out in the report")
