"""How often planted judges are flagged, and how often honest ones are, in simulated studies.

Each study has 30 judges, who choose once between every two of 10 objects, shown in either order.
"""

from collections import Counter
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.checks.judge_fit import CARELESS
from benchmarks import harness

KINDS = {"random": "random", "reversed": "reversed", "one-sided": "side", "dissenting": "disagrees"}
# The spread of the tastes, and the planted judges.
ROWS = {
    "one-each": (0.5, ["random", "reversed", "one-sided"]),
    "two-each": (0.5, 2 * ["random", "reversed", "one-sided"]),
    "dissenting": (0.5, ["dissenting"]),
    "clean-0.5": (0.5, []),
    "clean-1.5": (1.5, []),
    "clean-3": (3.0, []),
}


def study(seed, taste, planted, judges=30, objects=10, spread=1.5):
    """The first judges are the planted ones. A dissenter has log-worths unrelated to the rest's."""
    rng = np.random.default_rng(seed)
    log_worth = rng.normal(size=objects)
    log_worth = spread * (log_worth - log_worth.mean()) / log_worth.std()
    pairs, frames = np.array([*combinations(range(objects), 2)]), []
    for judge, kind in enumerate(planted + ["honest"] * (judges - len(planted))):
        own = rng.permutation(log_worth) if kind == "dissenting" else log_worth
        own = own + rng.normal(0, taste, objects)
        first, second = rng.permuted(pairs, axis=1).T
        honest = expit(own[first] - own[second])
        chance = {"random": 0.5, "reversed": 1 - honest, "one-sided": 0.9}.get(kind, honest)
        won = (rng.random(len(pairs)) < chance).astype(int)
        frames.append(pd.DataFrame({"judge": f"j{judge:02}", "a": first, "b": second, "won": won}))
    return bt.Comparisons.from_long(
        pd.concat(frames, ignore_index=True),
        first="a",
        second="b",
        response="won",
        judge="judge",
        scale=bt.Categories([1, 0]),
    )


def fitted(name, sampler, seed):
    model = bt.Model(study([seed, *name.encode()], *ROWS[name]))
    return model.refit(sampler=sampler, seed=seed, chains=2, draws=200, cores=1, progress=False)


def outcomes(name, fit):
    planted, flags = ROWS[name][1], fit.judge_fit()["flag"].sort_index()
    honest = flags.iloc[len(planted) :]
    tally = Counter(
        careless=int(honest.isin(CARELESS).any()),
        judge=int((honest != "").any()),
        object=int((fit.object_fit()["flag"] != "").any()),
    )
    for kind, flag in zip(planted, flags, strict=False):
        tally[kind, "right"] += KINDS[kind] in flag
        tally[kind, "careless"] += flag in CARELESS
    return tally


def one_study(name, sampler, seed):
    return outcomes(name, fitted(name, sampler, seed))


def report(name, tallies):
    total, planted = sum(tallies, Counter()), ROWS[name][1]
    found = dict.fromkeys(KINDS, "")
    for kind, each in Counter(planted).items():
        found[kind] = f"{total[kind, 'right']} ({total[kind, 'careless']}) of {each * len(tallies)}"
    alarms = [total[kind] for kind in ("careless", "judge", "object")]
    harness.row(name, len(tallies), *found.values(), *alarms)


def main():
    options = harness.study_parser(__doc__, ROWS).parse_args()
    print("Planted judges with the right reason (and with any careless one); then studies.")
    alarms = ["An honest judge called careless", "An honest judge flagged", "An object flagged"]
    harness.heading("Row", "Studies", *KINDS, *alarms)
    seeds = range(1000, 1000 + (options.replications or 60))
    with harness.pool(options.processes) as pool:
        for name in options.rows:
            report(name, [*pool.map(partial(one_study, name, options.sampler), seeds)])


if __name__ == "__main__":
    main()
