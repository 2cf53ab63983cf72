"""Reliability against the true squared correlation, in simulated studies.

python -m benchmarks.reliability
"""

import numpy as np

import bayes_bt as bt
from benchmarks import harness, surveys

# Objects, choices, judges, and whether the pairs are adaptive.
STUDIES = {
    "random": (150, 1100, 100, False),
    "adaptive": (150, 1100, 100, True),
    "sparse-random": (150, 600, 100, False),
    "sparse-adaptive": (150, 600, 100, True),
    "twenty": (20, 200, 50, False),
    "six": (6, 60, 30, False),
}


def measure(name, sampler, seed):
    """The true squared correlation, both reliabilities, and whether the interval covers."""
    objects, choices, judges, adaptive = STUDIES[name]
    data = bt.Comparisons.from_long(
        surveys.essays(objects, choices, judges, adaptive=adaptive, seed=seed),
        first="first",
        second="second",
        response="mark",
        judge="judge",
        scale=bt.Categories([1, 0]),
    )
    fit = bt.Model(data).refit(sampler=sampler, chains=1, cores=1, seed=seed, progress=False)
    estimates = fit.worth()["log_worth"].sort_index()
    truth = np.corrcoef(estimates, surveys.true_worths(objects))[0, 1] ** 2
    ours, theirs = fit.reliability().itertuples()
    return truth, ours.estimate, theirs.estimate, ours.lower <= truth <= ours.upper


def main():
    options = harness.study_parser(__doc__, STUDIES).parse_args()
    seeds = range(options.replications or 20)
    harness.heading(
        "Study", "Objects", "Choices", "True", "Reliability", "Separation", "Interval covers"
    )
    with harness.pool(options.processes) as pool:
        for name in options.rows:
            jobs = [pool.submit(measure, name, options.sampler, seed) for seed in seeds]
            *means, covered = np.mean([job.result() for job in jobs], axis=0)
            harness.row(name, *STUDIES[name][:2], *(f"{m:.2f}" for m in means), f"{covered:.0%}")


if __name__ == "__main__":
    main()
