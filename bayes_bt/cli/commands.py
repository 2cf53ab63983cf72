"""What each command does."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import bayes_bt as bt
from bayes_bt.cli import calls, output
from bayes_bt.cli.advice import reword
from bayes_bt.cli.design import design
from bayes_bt.cli.next_pairs import next_pairs
from bayes_bt.cli.plan import print_plan
from bayes_bt.cli.tables import TABLES, check_units, covariates, ranking, ranking_title
from bayes_bt.errors import SpecError
from bayes_bt.fitting.sampling import choose_seed
from bayes_bt.results.base import figure
from bayes_bt.saving.storage import saved_data

NOT_TRUSTED = 3
_MOST_ROWS = 60


def demo(options: Namespace) -> int:
    """Fit the simulated emotions survey, and cross-check it."""
    _check_output(options)
    data = bt.Comparisons.from_long(
        bt.examples.emotions(),
        first="left",
        second="right",
        response="mark",
        judge="student",
        scale=bt.Metric(first=-50, second=50),
    )
    _section("A survey simulated from Grand and Dittrich's estimates", data)
    result = _sample(
        bt.Model(data, bt.Beta(precision="~ sex + cab"), worth="~ sex + cab"), options, seed=1
    )
    check = bt.crosscheck(result)
    _section("Posterior beside maximum likelihood", check)
    return _finish(result, options, "Simulated emotions survey") or (0 if check.ok else NOT_TRUSTED)


def fit(options: Namespace) -> int:
    """Read a file, fit it and write the results."""
    (reading, layout), model = calls.reading_calls(options), calls.model_call(options)
    settings = calls.given(options, "sampler", "draws", "chains", "tune", "target_accept", "cores")
    settings["seed"] = choose_seed(options.seed)
    _check_output(options)
    data, component = layout(reading()), ""
    if options.component is not None:
        data = data.component(options.component or None)
        component = f".component({repr(options.component) if options.component else ''})"
    _section("Data", reword(str(data)))
    program = [
        "import bayes_bt as bt",
        f"table = {reading.source()}",
        f"data = {layout.source('table')}{component}",
        f"model = {model.source('data')}",
        f"fit = model.fit({', '.join(f'{name}={value!r}' for name, value in settings.items())})",
    ]
    data.require_answers()
    built = model(data)
    saved_data(built, options.keep_columns)  # which refuses a misspelt column before any sampling
    _section("The same in Python", "\n".join(program))
    return _finish(_sample(built, options, **settings), options, Path(options.files[0]).name)


def summary(options: Namespace) -> int:
    """Print a saved fit."""
    saved = _load(options.fit)
    check_units(saved.model, options)
    worths = _text(ranking(saved, options, covariates(saved, options.at)))
    _section("Data", reword(str(saved.model.source)))
    _section("Model", reword("\n".join(saved.describe(options.of))))
    _section(ranking_title(options), worths)
    _section("Coefficients", _text(saved.coefficients()))
    _section("Checks", reword(str(saved.diagnose())))
    return 0 if saved.convergence.ok else NOT_TRUSTED


def table(options: Namespace) -> int:
    """Print or write one table of a saved fit."""
    paths = [] if options.out is None else [Path(options.out)]
    for path in paths:
        output.refuse_unwritable([path], overwrite=options.overwrite)
    saved, (title, make) = _load(options.fit), TABLES[options.table]
    made, title = make(saved, options), title if isinstance(title, str) else title(options)
    _section(
        title, _text(made) if type(made) is pd.DataFrame else made
    )  # some print their own notes
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        output.write_csv(made, path)
        print(f"Wrote {path}.")
    return 0 if saved.convergence.ok else NOT_TRUSTED


def compare(options: Namespace) -> int:
    """Rank saved fits."""
    fits = {name: _load(name) for name in options.fits}
    _section(
        "Expected log predictive density, best first", _text(bt.compare(fits, unit=options.unit))
    )
    doubtful = [name for name, each in fits.items() if not each.convergence.ok]
    if doubtful:
        print(f"Not converged: {', '.join(doubtful)}.")
    return NOT_TRUSTED if doubtful else 0


def report(options: Namespace) -> int:
    """Write a saved fit's report."""
    path = Path(options.out) if options.out else _saved_path(options.fit).with_name(output.REPORT)
    path = path / output.REPORT if path.is_dir() else path
    output.refuse_unwritable([path], overwrite=options.overwrite)
    saved = _load(options.fit)
    path.parent.mkdir(parents=True, exist_ok=True)
    check_units(saved.model, options)
    bt.write_report(
        saved,
        path,
        units=options.units,
        reference=options.reference,
        name_judges=options.name_judges,
        wording=reword,
    )
    print(f"Wrote {path}.")
    return 0 if saved.convergence.ok else NOT_TRUSTED


def plan(options: Namespace) -> int:
    """Forecast studies of several sizes."""
    pilot = None if options.fit is None else _load(options.fit)
    print_plan(options, pilot)
    return 0 if pilot is None or pilot.convergence.ok else NOT_TRUSTED


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    command.__name__: command
    for command in (demo, fit, summary, table, compare, report, design, plan)
} | {"next": next_pairs}


def _check_output(options: Namespace) -> None:
    if options.out == "":
        raise SpecError("--out is empty; name a folder.")
    if options.out:
        output.refuse_unwritable(output.result_paths(options.out), overwrite=options.overwrite)


def _sample(model: bt.Model, options: Namespace, **settings: int) -> bt.Fit:
    check_units(model, options)
    _section("Model", reword(str(model)))
    print("Sampling (the first fit of a kind of model also compiles it) ...")
    result = model.fit(**settings)  # type: ignore[arg-type]
    print(*map(reword, result.describe(options.of)[len(model.describe()) :]), "", sep="\n")
    _section(ranking_title(options), _text(ranking(result, options)))
    return result


def _finish(result: bt.Fit, options: Namespace, title: str) -> int:
    if options.out:
        output.write_results(
            result,
            options.out,
            report_title=None if options.no_report else title,
            of=options.of,
            units=options.units,
            reference=options.reference,
            name_judges=options.name_judges,
            columns=options.keep_columns,
        )
    _section("Checks", reword(str(result.diagnose())))
    if options.out:
        print(f"The results are in {options.out}.")
    return 0 if result.convergence.ok else NOT_TRUSTED


def _saved_path(name: str) -> Path:
    return Path(name) / output.FIT if Path(name).is_dir() else Path(name)


def _load(name: str) -> bt.Fit:
    return bt.load(_saved_path(name))


def _text(table: pd.DataFrame) -> str:
    rest = f"\n... and {len(table) - _MOST_ROWS:,} more rows" if len(table) > _MOST_ROWS else ""
    elo = table.attrs.get("units") == "elo"
    whole = dict.fromkeys(["rating", "lower", "upper"] if elo else [], "{:.0f}".format)
    return table.head(_MOST_ROWS).to_string(float_format=figure, formatters=whole) + rest


def _section(title: str, content: object) -> None:
    print(title, *(f"  {line}" for line in str(content).splitlines()), "", sep="\n")
