"""`plan` against simulated studies that are fitted in full, and against a real survey.

python -m benchmarks.planning [simulated|real|own|speed] [--refits N] [--cases NAME ...]
"""

import argparse
from dataclasses import dataclass
from time import process_time

import numpy as np
import pandas as pd

import bayes_bt as bt
from bayes_bt.results.simulation import parameter_vector, simulate
from benchmarks import real

CHOICE, TIES, SLIDER = bt.Categories([1, 0]), bt.Categories([1, 0.5, 0]), bt.Metric(1, 0)
CONVERGED = {
    "rhat": 1,
    "ess_bulk": 1e3,
    "ess_tail": 1e3,
    "divergences": 0,
    "depth_hits": 0,
    "draws": 1000,
}
SEXES = {"sex": ["m", "f"]}


@dataclass
class Case:
    scale: object
    objects: int
    taste: float
    judges: int
    pairs: int
    gap: float  # between the two middle objects, for a typical judge
    spread: float = 0.8
    covariate: bool = False
    groups: int = 0
    skips: float = 0


CASES = {
    "choice-weak": Case(CHOICE, 5, 0.5, 40, 10, 0.55),
    "choice-strong": Case(CHOICE, 5, 2.6, 40, 10, 1.5, spread=2),
    "choice-covariate": Case(CHOICE, 4, 0.8, 60, 6, 1.1, covariate=True),
    "slider-weak": Case(SLIDER, 5, 0.3, 20, 10, 0.3),
    "slider-strong-incomplete": Case(SLIDER, 6, 1.0, 30, 5, 0.7),
    "ties-weak": Case(TIES, 5, 0.5, 30, 10, 0.7),
    "ties-strong-incomplete": Case(TIES, 6, 2.5, 60, 6, 1.5, spread=2),
    "choice-many-skips": Case(CHOICE, 16, 0.7, 30, 20, 1.0, skips=0.2),
    "choice-groups": Case(CHOICE, 5, 0.5, 40, 10, 0.9, groups=10),
    "choice-lopsided": Case(CHOICE, 5, 0.5, 30, 10, 0.8, spread=3.5),
    "choice-small": Case(CHOICE, 5, 1.0, 10, 10, 1.5),
}


def study(case, rng):
    """A model of a fresh random design, with made-up answers."""
    every = np.array(np.triu_indices(case.objects, 1))
    chosen = [rng.permutation(every.shape[1])[: case.pairs] for _ in range(case.judges)]
    first, second = rng.permuted(every[:, np.ravel(chosen)], axis=0)
    names, judge = np.array([*"ABCDEFGHIJKLMNOP"]), np.repeat(range(case.judges), case.pairs)
    frame = pd.DataFrame({"a": names[first], "b": names[second], "judge": judge})
    frame["sex"] = np.where(judge % 2, "m", "f")
    frame["scene"] = rng.integers(case.groups or 1, size=len(frame))
    answer = 0.25 if case.scale is SLIDER else 1
    frame["y"] = np.where(rng.random(len(frame)) < case.skips, np.nan, answer)
    columns = {"first": "a", "second": "b", "response": "y", "judge": "judge"}
    data = bt.Comparisons.from_long(
        frame, scale=case.scale, objects=[*names[: case.objects]], **columns
    )
    worth, groups = "~ sex" if case.covariate else "~ 1", ["scene"] if case.groups else []
    return bt.Model(data, worth=worth, groups=groups, judges=bt.JudgeEffects())


def truth(case, model, rng):
    """The parameters, with new judges. The difference lies between A and B."""
    others = np.linspace(-1.5, 1.5, case.objects - 2) * case.spread
    gap = np.r_[case.gap / 2, -case.gap / 2, 0 * others]
    worth = np.r_[0, 0, others]
    values = {
        "log_worth": [worth, gap] if case.covariate else worth + gap,
        "taste_scale": case.taste,
        "worth_scale": (worth + gap).std(ddof=1),
        "scene_scale": 0.5,
        "tie": -0.3,
        "log_precision": 2,
    }
    known = {"log_worth", *model.priors}
    return parameter_vector(model, {n: v for n, v in values.items() if n in known}, rng)


def half_width(fit):
    contrasts = fit.contrasts()
    return (contrasts["upper"] - contrasts["lower"]).mean() / 2


def difference(case, fit):
    worths = fit.log_worth_values()
    if case.covariate:
        worths = fit.log_worth_values({"sex": "m"}) - fit.log_worth_values({"sex": "f"})
    return worths[:, 0] - worths[:, 1]


def simulated(options):
    print("| Case | Refits | Half-width | Reliability | Best found | Power (SE) |")
    for name in options.cases:
        case, rng = CASES[name], np.random.default_rng(1)
        model = study(case, rng)
        point = truth(case, model, rng)
        settings = {"seed": 1, "convergence": CONVERGED}
        known = bt.Fit(model, np.tile(point, (1, 200, 1)), {}, settings)
        asked = {"difference": difference(case, known)[0], "between": ["A", "B"]}
        asked["covariate"] = SEXES if case.covariate else None
        planned = bt.plan(known, judges=case.judges, pairs=case.pairs, **asked).iloc[0]
        best, found = known.log_worth_values()[0].argmax(), []
        for seed in range(options.refits):
            model = study(case, rng)
            model = model.replace(data=simulate(model, truth(case, model, rng), rng))
            fit = model.refit(chains=1, cores=1, draws=600, tune=250, seed=seed, progress=False)
            width, ends = half_width(fit), np.quantile(difference(case, fit), [0.025, 0.975])
            is_best = fit.log_worth_values().mean(0).argmax() == best
            found.append([width, fit.reliability().iloc[0, 0], is_best, ends.prod() > 0])
        means = np.mean(found, axis=0)
        figures = zip(planned[["half_width", "reliability", "p_best", "power"]], means, strict=True)
        shown = " | ".join(f"{ours:.3f} / {theirs:.3f}" for ours, theirs in figures)
        error = np.sqrt(means[-1] * (1 - means[-1]) / options.refits)
        print(f"| {name} | {options.refits} | {shown} ({error:.3f}) |", flush=True)


def pilot_of_trdel(seed):
    data = real.trdel()
    chosen = np.random.default_rng(seed).choice(len(data.judges), 40, replace=False)
    return bt.Model(data.subset(np.isin(data.judge, chosen)))


def real_survey(options):
    width = half_width(bt.Model(real.trdel()).fit(seed=1, cores=1, progress=False))
    print(f"All 198 judges: {width:.3f}")
    for seed in range(6):
        pilot = pilot_of_trdel(seed).refit(seed=1, chains=2, cores=1, progress=False)
        row = bt.plan(pilot, judges=198).iloc[0]
        print(
            f"From 40: {row['half_width']:.3f} ({row['lower']:.3f} to {row['upper']:.3f}), "
            f"{row['half_width'] / width - 1:+.0%}"
        )


def own_size(options):
    """A plan for a real study's own size, against that study's widths."""
    models = {
        "learnemo": bt.Model(real.learnemo()),
        "immig, with skips": bt.Model(real.immig(), missing=bt.MCAR()),
        "tone mapping, with scenes": bt.Model(real.tone_mapping(), groups="scene"),
    }
    for name, model in models.items():
        fit = model.refit(seed=1, chains=2, cores=1, progress=False)
        planned = bt.plan(fit, judges=len(model.data.judges))["half_width"][0]
        print(f"{name}: {planned:.3f} / {half_width(fit):.3f}")


def speed(options):
    rng = np.random.default_rng(1)
    models = {"trdel": pilot_of_trdel(0)}
    for name in ("slider-weak", "choice-many-skips"):
        model = study(CASES[name], rng)
        models[name] = model.replace(data=simulate(model, truth(CASES[name], model, rng), rng))
    for name, model in models.items():
        model.refit(seed=1, chains=1, cores=1, progress=False)
        start = process_time()
        pilot = model.refit(seed=1, cores=1, progress=False)
        times = [process_time() - start]
        for size in (None, 0.5):
            start = process_time()
            bt.plan(pilot, judges=[20, 40, 80, 160], pairs=[4, 7, 10], difference=size)
            times.append(process_time() - start)
        print("{}: one fit {:.2f} s, 12 designs {:.2f} s, with power {:.2f} s".format(name, *times))


if __name__ == "__main__":
    parts = {"simulated": simulated, "real": real_survey, "own": own_size, "speed": speed}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--refits", type=int, default=400)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    for part in options.parts or parts:
        parts[part](options)
