"""Chosen pairs against random ones: python -m benchmarks.adaptive [ROW ...]

The answers are simulated with NumPy. Every way of pairing is scored by the same estimator,
`AdaptiveDesign.from_comparisons(data).worth()`, and meets the same true log-worths.
"""

import time
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import bayes_bt as bt
from benchmarks.harness import heading, pool, row, study_parser

OBJECTS, BATCH = 20, 19


class Case(NamedTuple):
    """With a taste, the judges take turns at the batches."""

    spread: float
    runs: int
    sliders: bool = False
    taste: float = 0.0
    goal: str = "all"
    judges: int = 15


class Study:
    def __init__(self, case, run, objects=OBJECTS):
        self.case, self.rng, self.batches = case, np.random.default_rng([run, objects]), 0
        truth = self.rng.normal(0, case.spread, objects)
        self.typical = truth - truth.mean()
        self.tastes = self.rng.normal(0, case.taste, (case.judges, objects))
        scale = bt.Metric(first=1, second=0) if case.sliders else bt.Categories([1, 0])
        self.design = bt.AdaptiveDesign(range(objects), scale, goal=case.goal, seed=run)

    def collect(self, answers, way="chosen", batch=BATCH):
        for start in range(0, answers, batch):
            judge = self.batches % self.case.judges
            pairs = getattr(self, way)(min(batch, answers - start), judge)
            own = self.typical + self.tastes[judge]
            mean = expit(own[pairs["first"]] - own[pairs["second"]])
            if self.case.sliders:
                response = self.rng.beta(8 * mean, 8 * (1 - mean)).clip(1e-12, 1 - 1e-12)
            else:
                response = (self.rng.random(len(mean)) < mean).astype(int)
            named = {"judge": judge} if self.case.taste else {}
            self.design.tell(pairs.assign(response=response, **named))
            self.batches += 1
        return self

    def chosen(self, n, judge):
        return self.design.ask(n, judge if self.case.taste else None)

    def random(self, n, judge):
        first = self.rng.integers(len(self.typical), size=n)
        second = (first + self.rng.integers(1, len(self.typical), n)) % len(self.typical)
        return pd.DataFrame({"first": first, "second": second})

    def neighbours(self, n, judge):
        estimate = self.design.worth()["log_worth"].to_numpy()
        order = np.argsort(estimate + self.rng.normal(0, 1e-6, len(estimate)))
        return pd.DataFrame({"first": order[:-1], "second": order[1:]}).head(n)

    def truth(self):
        """What identical judges would seem to have, from endless choices among all pairs."""
        if not self.case.taste:
            return self.typical
        nodes, weights = np.polynomial.hermite_e.hermegauss(40)
        eta = self.typical[:, None] - self.typical
        wins = expit(eta[..., None] + 2**0.5 * self.case.taste * nodes) @ weights / weights.sum()
        found = minimize(lambda x: -(wins * log_expit(x[:, None] - x)).sum(), self.typical).x
        return found - found.mean()

    def score(self):
        """The mean squared error, and whether the best object was found."""
        worth = bt.AdaptiveDesign.from_comparisons(self.design.comparisons).worth()["log_worth"]
        estimate = worth.reindex(self.design.objects, fill_value=0).to_numpy()
        return ((estimate - self.truth()) ** 2).mean(), estimate.argmax() == self.typical.argmax()


CASES = {
    "wide": Case(2.5, 200),
    "narrow": Case(1, 200),
    "sliders": Case(1, 50, sliders=True),
    "tastes": Case(2.5, 50, taste=1),
    "best": Case(1, 100, goal="best"),
}
WAYS = [("chosen", 285), ("random", 285), ("random", 430), ("neighbours", 285)]
FORECASTS = {
    "choices": Case(2.5, 20),
    "sliders": Case(1, 20, sliders=True),
    "tastes": Case(1, 20, taste=1),
}
COVERAGE = {"wide": Case(2.5, 100), "narrow": Case(1, 100), "tastes": Case(1.5, 100, taste=1)}


def errors(case, run):
    return [Study(case, run).collect(answers, way).score() for way, answers in WAYS]


def forecast(case, run):
    """The answers foreseen for a half-width a quarter less, over those that it then took."""
    study = Study(case, run).collect(285)
    target = 0.75 * study.design.status().half_width
    foreseen, taken = study.design.status(target).more_answers, 0
    while study.design.status().half_width > target and taken < 2280:
        study.collect(BATCH)
        taken += BATCH
    return foreseen / taken


def covered(case, run):
    study = Study(case, run).collect(285)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bt.ConvergenceWarning)
        fit = bt.Model(study.design.comparisons).fit(chains=1, cores=1, seed=run, progress=False)
    table, truth = fit.worth().loc[study.design.objects], study.truth()
    warned = any(issubclass(each.category, bt.ConvergenceWarning) for each in caught)
    return ((table["log_lower"] < truth) & (truth < table["log_upper"])).mean(), warned


def seconds(case, objects, earlier, batch):
    """The median and the longest process time of an ask and a tell, after some random answers."""
    study, times = Study(case, 0, objects), []
    study.collect(earlier, "random", max(earlier // case.judges, 1))
    for _ in range(15 if objects == OBJECTS else 5):
        start = time.process_time()
        study.collect(batch, batch=batch)
        times.append(time.process_time() - start)
    return f"{np.median(times):.3f}", f"{max(times):.3f}"


def main():
    rows = [*CASES, "speed", "forecast", *(f"coverage-{name}" for name in COVERAGE)]
    options = study_parser(__doc__, rows).parse_args()
    with pool(options.processes) as executor:

        def repeated(function, case):
            runs = range(options.replications or case.runs)
            return np.array(list(executor.map(partial(function, case), runs)), float)

        for name in options.rows:
            if name in CASES:
                found = repeated(errors, CASES[name])
                heading(f"{name}, {len(found)} runs", "RMSE", "SE", "Best found")
                for way, (square, best) in zip(WAYS, found.transpose(1, 2, 0), strict=True):
                    error = square.mean() ** 0.5
                    noise = square.std() / len(square) ** 0.5 / (2 * error)
                    row(way, f"{error:.3f}", f"{noise:.3f}", f"{best.mean():.0%}")
            elif name == "speed":
                heading("Objects", "Earlier answers", "Judges", "Batch", "Median s", "Longest s")
                crowd = Case(1, 1, taste=1, judges=1000)
                for case, *shape in [
                    (CASES["wide"], 20, 0, 19),
                    (CASES["tastes"], 20, 0, 19),
                    (CASES["wide"], 1000, 0, 100),
                    (CASES["wide"], 1000, 10_000, 100),
                    (CASES["wide"], 2000, 20_000, 100),
                    (crowd, 100, 50_000, 50),
                    (crowd, 1000, 50_000, 50),
                ]:
                    times = executor.submit(seconds, case, *shape).result()
                    row(*shape[:2], case.judges if case.taste else "", shape[2], *times)
            elif name == "forecast":
                heading("Answers foreseen over taken", "10%", "Median", "90%")
                for kind, case in FORECASTS.items():
                    ratios = repeated(forecast, case)
                    row(kind, *np.quantile(ratios, [0.1, 0.5, 0.9], method="nearest").round(2))
            else:
                share, warned = repeated(covered, COVERAGE[name.removeprefix("coverage-")]).T
                heading(name, "Covered", "SE", "Fits with a warning")
                noise = share.std() / len(share) ** 0.5
                row(f"{len(share)} runs", f"{share.mean():.1%}", f"{noise:.1%}", int(warned.sum()))


if __name__ == "__main__":
    main()
