"""The marginal fit against a long run of NUTS: python -m benchmarks.approximation [ROW ...]

The answers are simulated from the model. The run fails if an approximation that passed its own
check is further from NUTS than 0.1 SD in a mean, or 5% in an SD.
"""

import numpy as np
import pandas as pd

import bayes_bt as bt
from bayes_bt.results.coefficients import coefficient_table
from benchmarks import real
from benchmarks.harness import heading, row, row_parser

SCALES = {
    "sliders": (bt.Metric(first=1, second=-1), {"log_precision": 2}),
    "choices": (bt.Categories([1, -1]), {}),
    "ties": (bt.Categories([1, 0, -1]), {"tie": -0.5}),
}


def simulated(kind, judges, objects, answers, taste, **options):
    rng, (scale, truth) = np.random.default_rng(0), SCALES[kind]
    first, second = np.triu_indices(objects, 1)
    pair = np.concatenate([rng.permutation(len(first))[:answers] for _ in range(judges)])
    names = np.array([f"o{at:02}" for at in range(objects)])
    size = len(pair)
    marks = rng.uniform(-0.9, 0.9, size) if kind == "sliders" else rng.choice(scale.levels, size)
    frame = pd.DataFrame({"first": names[first[pair]], "second": names[second[pair]]})
    frame = frame.assign(judge=np.repeat(np.arange(judges), answers), mark=marks)
    data = bt.Comparisons.from_long(
        frame, first="first", second="second", response="mark", judge="judge", scale=scale
    )
    model = bt.Model(data, judges=bt.JudgeEffects(skipping=False), **options)
    truth = truth | {"log_worth": np.linspace(-1, 1, objects), "taste_scale": taste}
    if options:
        truth |= {"skip": np.full(objects, -1.0), "slope": np.linspace(-0.4, 0.4, objects)}
    return model.replace(data=model.simulate(truth, seed=0))


ROWS = {
    "sliders-3": lambda: simulated("sliders", 500, 3, 3, 0.5),
    "sliders-45": lambda: simulated("sliders", 200, 10, 45, 0.4),
    "sliders-alike": lambda: simulated("sliders", 300, 5, 10, 0),
    "choices-3": lambda: simulated("choices", 1000, 4, 3, 1),
    "choices-15": lambda: simulated("choices", 1000, 6, 15, 1),
    "choices-45": lambda: simulated("choices", 300, 10, 45, 2),
    "choices-alike": lambda: simulated("choices", 500, 5, 10, 0),
    "choices-sparse": lambda: simulated("choices", 400, 8, 3, 1),
    "ties-3": lambda: simulated("ties", 1000, 4, 3, 1),
    "ties-15": lambda: simulated("ties", 300, 15, 15, 1),
    "mnar-6": lambda: simulated("ties", 400, 4, 6, 1, missing=bt.MNAR(slopes={"o00": 0.5})),
    "llmfao": lambda: bt.Model(real.llmfao()),
    "trdel": lambda: bt.Model(real.trdel()),
    "learnemo": lambda: bt.Model(real.learnemo()),
}


def reported(fit):
    """The draws of every coefficient and scale, and of the population's log-worths."""
    return np.hstack(
        [coefficient_table(fit.model, fit.scales)[1](fit.points), fit.log_worth_values()]
    )


def main():
    heading(
        "Case", "Judges", "Own estimate", "Verdict", "Worst mean, in SDs", "Worst SD", "NUTS ESS"
    )
    for name in row_parser(__doc__, ROWS).parse_args().rows:
        model = ROWS[name]()
        quick = model.refit(sampler="marginal", seed=0, draws=5000)
        exact = model.refit(sampler="nuts", seed=1, draws=5000, chains=2, progress=False)
        ours, theirs = reported(quick), reported(exact)
        mean = abs((ours.mean(0) - theirs.mean(0)) / theirs.std(0)).max()
        spread, found = abs(ours.std(0) / theirs.std(0) - 1).max(), quick.convergence
        row(
            *(name, len(model.data.judges), f"{found.approximation_error:.2f}"),
            *("used" if found.ok else "rejected", f"{mean:.2f}", f"{spread:.1%}"),
            f"{exact.convergence.ess_bulk:,.0f}",
        )
        if found.ok and (mean > 0.1 or spread > 0.05):
            raise SystemExit(f"{name}: the approximation passed its check, and should not have.")


if __name__ == "__main__":
    main()
