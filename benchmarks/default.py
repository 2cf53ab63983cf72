"""The default model against its targets: python -m benchmarks.default [ROW ...]

Each fit runs in a fresh process, with default settings and a warm cache. Its time runs from the
comparisons to checked draws, and leaves out imports. glmmTMB needs `Rscript` on the PATH.
"""

import io
import subprocess
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import bayes_bt as bt
from benchmarks import real, sampling
from benchmarks.cases import CASES
from benchmarks.harness import fresh, heading, row, row_parser, timed
from benchmarks.scale import BINARY, METRIC, TIES, comparisons
from benchmarks.surveys import crowd, essays, survey

# In posterior SDs. glmmTMB's Laplace approximation is biased for binary answers.
_AGREEMENT = {"beta": 0.5, "binomial": 1.5}


@dataclass(frozen=True)
class Work:
    """`against` is "glmmTMB", "judges=None" or another row, whose time ours is divided by."""

    title: str
    data: Callable[[], bt.Comparisons]
    against: str | None = None
    most: float | None = None
    most_memory: float = np.inf
    options: dict = field(default_factory=dict)


def _simulated(scale, simulate, *shape, **options):
    return lambda: comparisons(simulate(*shape, seed=1, **options), scale)


def _marks(judges, scale):
    return _simulated(scale, survey, judges, 6, taste=0.5, binary=scale is BINARY)


def _crowd(title, tail):
    data = _simulated(TIES, crowd, 1_000_000, 200, 200_000, tail=tail)
    return Work(title, data, "judges=None", 10, most_memory=2)


def _essays(title, *shape, **options):
    return Work(title, _simulated(BINARY, essays, *shape, **options), "judges=None", 10)


WORKS = {
    "marks": Work("15,000 marks, 1,000 judges", _marks(1000, METRIC), "glmmTMB", 1 / 4),
    "choices": Work("15,000 choices, 1,000 judges", _marks(1000, BINARY), "glmmTMB", 1 / 4),
    "marks-10": Work("150,000 marks, 10,000 judges", _marks(10_000, METRIC), "marks", 10),
    "choices-10": Work("150,000 choices, 10,000 judges", _marks(10_000, BINARY), "choices", 10),
    "crowd": _crowd("A million votes, 200 objects, 200,000 judges", 2),
    "crowd-heavy": _crowd("The same crowd with heavier voters", 1.5),
    "essays": _essays("150 objects, 1,100 choices, 17 judges", 150, 1100, 17),
    "essays-adaptive": _essays("The same essays, paired adaptively", 150, 1100, 17, adaptive=True),
    "essays-large": _essays("2,000 objects, 10,000 choices, 50 judges", 2000, 10_000, 50),
    "trdel": Work("`trdel.csv`", real.trdel),
    "learnemo": Work("`learnemo.csv`", real.learnemo),
    "immig": Work("`immig.csv`, `MNAR()`", real.immig, options={"missing": bt.MNAR()}),
}


def _fit(name, changes, brief):
    # A fit imports these on first use.
    import arviz_stats  # noqa: F401
    import nutpie  # noqa: F401

    import bayes_bt.engine.target  # noqa: F401

    warnings.simplefilter("ignore", bt.ConvergenceWarning)
    work, said, build = WORKS[name], io.StringIO(), bt.Model
    data, settings = work.data(), {"draws": 100, "tune": 20} if brief else {}
    with redirect_stdout(said), redirect_stderr(said):
        seconds, fit = timed(lambda: build(data, **work.options | changes).fit(seed=1, **settings))
    return {
        "seconds": seconds,
        "method": fit.settings["sampler"] + ("" if fit.model.judges else ", no tastes"),
        "retries": said.getvalue().count("Sampling again"),
        "converged": fit.convergence.ok,
        "coefficients": work.against == "glmmTMB" and fit.coefficients(max(data.objects)),
    }


@cache
def ours(name, **changes):
    """A brief run fills the cache of compiled code, and a whole one is measured."""
    fresh(_fit, name, changes, True)
    found, memory = fresh(_fit, name, changes, False)
    return found | {"memory": memory}


def glmmtmb(name):
    """The seconds in the call to glmmTMB, and how far its estimates are from ours."""
    data = WORKS[name].data()
    family, signs = "beta" if data.scale == METRIC else "binomial", np.eye(len(data.objects))
    table = pd.DataFrame(signs[data.first] - signs[data.second], columns=data.objects)
    with TemporaryDirectory() as folder:
        source, result = Path(folder, "data.csv"), Path(folder, "result.csv")
        table.sort_index(axis=1).assign(y=data.share, judge=data.judge).to_csv(source, index=False)
        script = Path(__file__).with_name("glmmtmb.R")
        subprocess.run(["Rscript", script, source, family, result], check=True)
        theirs = pd.read_csv(result, index_col=0)["value"]
    seconds, converged = theirs.pop("seconds"), theirs.pop("converged")
    own = ours(name)["coefficients"].loc[theirs.index]
    gaps = abs(own["estimate"] - theirs) / own["sd"]
    worths, taste = gaps.drop("taste_scale").max(), gaps["taste_scale"]
    if not (converged and worths < _AGREEMENT[family]):
        raise SystemExit(f"{name}: glmmTMB failed or disagrees.\n{own.assign(glmmTMB=theirs)}")
    return seconds, f"log-worths within {worths:.2f} SD, taste scale {taste:.2f} SD"


def timing(name):
    """The cells of a row."""
    work, found, note = WORKS[name], ours(name), ""
    cells = [work.title, f"{found['seconds']:.2f}", f"{found['memory']:.2f}", found["method"]]
    cells += [found["retries"], "yes" if found["converged"] else "NO"]
    if work.against is None:
        return [*cells, "", "", ""]
    if work.against == "glmmTMB":
        other, note = glmmtmb(name)
    else:
        other = (ours(work.against) if work.against in WORKS else ours(name, judges=None))[
            "seconds"
        ]
    ratio = found["seconds"] / other
    met = ratio <= work.most and found["memory"] <= work.most_memory and found["converged"]
    against = f"{work.against} {other:.2f} s{note and f' ({note})'}"
    return [*cells, against, f"{ratio:.2f}", f"{work.most:g}: {'met' if met else 'MISSED'}"]


def tournesol():
    """The cells of a row whose times are for each effective draw."""
    case = CASES["tournesol"]
    own, peer = map(partial(sampling.contend, case=case, cold=False), ("ours", "pymc"))
    ratio = (own["seconds"] / own["bulk"]) / (peer["seconds"] / peer["bulk"])
    title = f"Tournesol, 2 chains of 500, for each effective draw (ESS {own['bulk']:,.0f})"
    against = f"PyMC {peer['seconds']:.2f} s (ESS {peer['bulk']:,.0f})"
    cells = [title, f"{own['seconds']:.2f}", f"{own['memory']:.2f}", "", "", ""]
    return [*cells, against, f"{ratio:.2f}", f"0.25: {'met' if ratio <= 0.25 else 'MISSED'}"]


def main():
    names = row_parser(__doc__, [*WORKS, "tournesol"]).parse_args().rows
    outcome = "Seconds", "Peak GB", "Method", "Retries", "Converged"
    heading("Work", *outcome, "Against", "Our time over theirs", "Target")
    for name in names:
        row(*(tournesol() if name == "tournesol" else timing(name)))


if __name__ == "__main__":
    main()
