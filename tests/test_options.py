"""Any two options together either work throughout, or are refused by name before compiling."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.fitting.sampling import target_of
from tests import surveys

OPTIONS = {
    "family": {"beta": bt.Beta(), "cumulative": bt.Cumulative()},
    "worth": {"worth": "~ sex"},
    "objects": {"objects": "~ size", "residual": "~ size"},
    "position": {"position": "~ 1"},
    "missing": {
        "complete": bt.CompleteCases(),
        "mcar": bt.MCAR("pair", "~ age"),
        "mnar": bt.MNAR(indifference=True),
        "prefmod": bt.MNAR(form="prefmod"),
    },
    "dependence": {"dependence": bt.Dependence()},
    "judges": {"taste": bt.JudgeEffects(), "scale_use": bt.JudgeEffects(scale_use=True)},
    "groups": {"groups": ["sex"]},
    "classes": {"classes": bt.LatentClasses(2, "~ sex")},
}
CHOICES = {name: {key: value} for key, named in OPTIONS.items() for name, value in named.items()}
CHOICES["residual"]["residual"] = True
PAIRS = [(a, b) for a, b in combinations(CHOICES, 2) if not CHOICES[a].keys() & CHOICES[b].keys()]
REFUSED = {
    ("beta", "prefmod"),
    ("beta", "dependence"),
    *((rival, own) for rival in ("prefmod", "dependence") for own in OPTIONS["judges"]),
    *(("prefmod", "groups"), ("dependence", "groups"), ("groups", "classes")),
    *((own, "classes") for own in OPTIONS["judges"]),
}
ALLOWED = [pair for pair in PAIRS if pair not in REFUSED]


def model_of(a, b):
    scale = surveys.METRIC if a == "beta" else surveys.TIES
    data = surveys.survey(scale, objects=3, judges=16, skipped=0.1, masses=True)
    return bt.Model(data, **{"judges": None} | CHOICES[a] | CHOICES[b])


def assert_usable(fit, path):
    model, vector = fit.model, fit.points[0, : fit.model.design.size]
    assert model.likelihood.total(vector) == pytest.approx(surveys.reference_total(model, vector))
    chances = fit.predict()[["p_first", "p_tie", "p_second"]]
    assert ((chances >= 0) & (chances <= 1)).all(axis=None)
    assert np.isfinite(fit.loo("judge", refit=False).elpd)
    assert np.isfinite(fit.predictive_check()["expected"]).all()
    fit.save(path)
    pd.testing.assert_frame_equal(bt.load(path).worth(), fit.worth())


@pytest.mark.parametrize(("a", "b"), sorted(REFUSED))
def test_a_refused_pair_is_named(a, b):
    with pytest.raises(bt.SpecError, match=r"dependence=|missing=|classes="):
        model_of(a, b)


@pytest.mark.parametrize(("a", "b"), ALLOWED)
def test_an_allowed_pair_predicts_scores_saves_and_loads(a, b, tmp_path):
    model = model_of(a, b)
    centre = model.priors.centre()
    points = centre + 0.1 * (model.priors.draw(200, np.random.default_rng(0)) - centre)
    assert_usable(surveys.frozen_fit(model, points), tmp_path / "fit.nc")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_bt.ConvergenceWarning")
@pytest.mark.parametrize(("a", "b"), ALLOWED)
def test_an_allowed_pair_compiles_to_its_likelihood_and_samples(a, b, tmp_path):
    model = model_of(a, b)
    fit = model.fit(seed=1, draws=150, chains=2, tune=150)
    points = fit.thinned(2)
    points[:, model.design.size :] = 1
    thetas = points[:, : model.design.size]
    priors = [
        block.prior.frozen(**{"sigma": 1} if block.prior.scale else {})
        .logpdf(thetas[:, block.positions])
        .sum(1)
        for block in model.priors.coefficients
    ]
    expected = [surveys.reference_total(model, vector) for vector in thetas] + np.sum(
        priors, axis=0
    )
    compiled = [target_of(model).log_density(point) for point in points]
    assert np.diff(compiled) == pytest.approx(np.diff(expected), abs=1e-6)
    assert_usable(fit, tmp_path / "fit.nc")
