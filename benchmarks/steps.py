"""Seconds for each step of an analysis, on the emotions example and on ten times its students."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np

import bayes_bt as bt
from benchmarks.harness import heading, row, timed

_COLUMNS = {"first": "left", "second": "right", "response": "mark", "judge": "student"}
_PRIORS = {"worth": [bt.Prior("Normal", sigma=sigma) for sigma in np.geomspace(0.1, 5, 20)]}


def analysis(students, folder):
    """Each step's time. The model is the demo's, and one answer in fifty is skipped."""
    seconds, frame, path = {}, bt.examples.emotions(students), folder / "marks.csv"
    frame.assign(mark=frame["mark"].mask(frame.index % 49 == 0)).to_csv(path, index=False)

    def step(name, function, *arguments, **keywords):
        seconds[name], result = timed(function, *arguments, **keywords)
        return result

    def command(*words):
        subprocess.run([sys.executable, "-m", "bayes_bt", *words], check=True, capture_output=True)

    data = step("Reading", bt.Comparisons.from_long, path, scale=bt.Metric(-50, 50), **_COLUMNS)
    model = step("`Model`", bt.Model, data, bt.Beta("~ sex + cab"), worth="~ sex + cab")
    fit = step("`fit`", model.fit, seed=1)
    plain = step("`fit`, `judges=None`", model.replace(judges=None).fit, seed=1)
    for name in ("worth", "ranks", "summary", "predict", "impute", "loo", "diagnose"):
        step(f"`{name}`", getattr(fit, name))
    step("`loo` by judge", fit.loo, "judge")
    step("Log-likelihood", fit.extend, "log_likelihood")
    del fit.idata["log_likelihood"]
    step("`compare`", bt.compare, {"default": fit, "plain": plain})
    step("`prior_sensitivity`", bt.prior_sensitivity, fit)
    step("`crosscheck`", bt.crosscheck, fit)
    step("`sweep`, 20 priors, `judges=None`", bt.sweep, plain.model, priors=_PRIORS, seed=1)
    step("A plot", lambda: bt.plots.worths_by(fit, "cab").savefig(folder / "plot.png"))
    plt.close()
    step("`save`", fit.save, folder / "fit.nc")
    step("`load`", bt.load, folder / "fit.nc")
    step("Report, with its refits, `judges=None`", bt.write_report, plain, folder / "report.html")
    flags = [f"--{name}={column}" for name, column in _COLUMNS.items()]
    step("`bayes-bt fit`, `~ 1`", command, "fit", path, *flags, "--scale=-50,50", "--seed=1")
    step("`bayes-bt summary`", command, "summary", folder / "fit.nc")
    return seconds


def main():
    with TemporaryDirectory() as folder:
        # The first pass pays for imports and compiling.
        _, usual, large = (analysis(students, Path(folder)) for students in (40, 111, 1110))
    heading("Step", "1,110 rows", "11,100 rows")
    for name, seconds in usual.items():
        row(name, f"{seconds:.2f}", f"{large[name]:.2f}")


if __name__ == "__main__":
    main()
