"""Time and memory of large jobs, each in a fresh process: python -m benchmarks.scale [JOB ...]"""

import subprocess
import sys
from functools import partial

import bayes_bt as bt
from bayes_bt.fitting.sampling import target_of
from benchmarks import real
from benchmarks.harness import fresh, heading, row, timed
from benchmarks.surveys import survey

METRIC, BINARY, TIES = bt.Metric(1, 0), bt.Categories([1, 0]), bt.Categories([1, 0.5, 0])


def comparisons(frame, scale):
    return bt.Comparisons.from_long(
        frame, first="first", second="second", response="mark", judge="judge", scale=scale
    )


def fitted(data, draws=1000, chains=4, **options):
    target_of(bt.Model(data, **options))  # which leaves imports and compiling out of the time
    seconds, fit = timed(lambda: bt.Model(data, **options).fit(seed=1, draws=draws, chains=chains))
    return seconds, fit


def rows(size, objects=100, scale=METRIC, **options):
    frame = survey(size // 100, objects, pairs=100, skips=bool(options), binary=scale is BINARY)
    reading, data = timed(comparisons, frame, scale)
    seconds, fit = fitted(data, judges=None, **options)
    return seconds, f"Reading {reading:.2f} s. {fit.convergence}"


def patterns(objects, scale):
    frame = survey(240, objects, taste=0.7)
    steps = len(scale.levels)
    frame["mark"] = (frame["mark"] * steps // 1 / (steps - 1)).mask(frame.index % 37 == 0)
    return comparisons(frame, scale)


def dependence(objects, scale):
    seconds, fit = fitted(patterns(objects, scale), dependence=bt.Dependence())
    return seconds, str(fit.convergence)


def dependence_mode():
    model = bt.Model(patterns(7, BINARY), dependence=bt.Dependence())
    target_of(model)
    return timed(model.mode)[0], ""


def pattern_ml():
    data = bt.Comparisons.from_wide(bt.examples.teachers(), scale=bt.Categories([1, -1]))
    seconds, found = timed(bt.fit_ml, bt.published.pattern(data, "mnar", dependence=True))
    return seconds, f"{found.n_parameters} parameters."


def tournesol(**options):
    seconds, fit = fitted(real.tournesol(), **options)
    check = fit.predictive_check("judge").loc[(slice(None), ["first end", "centre", "second end"]),]
    inside = check["observed"].between(check["lower"], check["upper"]).sum()
    gap = abs(check["observed"] - check["expected"]).max()
    shares = f"{inside} of {len(check)} shares are inside their intervals; largest gap {gap:.1%}."
    return seconds, f"{fit.convergence} {shares}"


def start_up():
    programs = ["-c", "import pandas"], ["-c", "import bayes_bt"], ["-m", "bayes_bt", "--help"]
    pandas, library, command = (
        min(timed(subprocess.check_output, [sys.executable, *program])[0] for _ in range(3))
        for program in programs
    )
    return command, f"`import bayes_bt` {library:.2f} s; `import pandas` {pandas:.2f} s."


JOBS = {
    "rows": ("100,000 marks, 100 objects", partial(rows, 100_000)),
    "million": ("1,000,000 marks, 100 objects", partial(rows, 1_000_000)),
    "mnar": (
        "MNAR, 100,000 choices, 50 objects",
        partial(rows, 100_000, 50, BINARY, missing=bt.MNAR()),
    ),
    "pattern-ml": ("`fit_ml`, 5 objects, MNAR and dependence", pattern_ml),
    "six": ("Dependence, 6 objects, binary", partial(dependence, 6, BINARY)),
    "ties": ("Dependence, 5 objects, ties", partial(dependence, 5, TIES)),
    "seven": ("Dependence, 7 objects, binary, `mode`", dependence_mode),
    "tournesol": ("Tournesol, 2 chains of 400", partial(tournesol, draws=400, chains=2)),
    "scale-use": (
        "Tournesol, scale use, 2 chains of 400",
        partial(tournesol, draws=400, chains=2, judges=bt.JudgeEffects(scale_use=True)),
    ),
    "help": ("`bayes-bt --help`", start_up),
}


def run(name):
    return JOBS[name][1]()


if __name__ == "__main__":
    heading("Job", "Seconds", "Peak GB", "Notes")
    for name in sys.argv[1:] or JOBS:
        (seconds, notes), memory = fresh(run, name)
        row(JOBS[name][0], f"{seconds:.2f}", f"{memory:.2f}", notes)
