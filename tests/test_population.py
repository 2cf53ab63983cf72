"""Default results describe the population: what identical judges would have to be like."""

import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.results.simulation import parameter_vector
from tests import surveys
from tests.surveys import BINARY, FIVE, METRIC, TIES

WORTHS = [1.5, 0.5, -0.5, -1.5]
SCALE_USE = {"judges": bt.JudgeEffects(scale_use=True)}
POPULATIONS = {
    "choices": (BINARY, {}, {"taste_scale": 2.5}),
    "ties": (TIES, {}, {"taste_scale": 4, "tie": 1}),
    "adjacent": (FIVE, {}, {"taste_scale": 3, "tie": [1, 0.5]}),
    "cumulative": (FIVE, {"family": bt.Cumulative()}, {"taste_scale": 2, "log_gap": [-0.5, 0.3]}),
    "sliders": (
        METRIC,
        {},
        {"taste_scale": 1, "log_precision": 2.5, "log_end_cut": 1, "centre": -1},
    ),
    "scale use": (
        TIES,
        SCALE_USE,
        {"taste_scale": 1.5, "stretch_scale": 0.6, "judge_centre_scale": 1, "tie": 0},
    ),
    "classes": (
        BINARY,
        {"classes": bt.LatentClasses(2)},
        {"log_worth": np.outer([3, -0.3], WORTHS), "membership": [0.2, -0.2]},
    ),
}


@pytest.fixture(scope="module", params=POPULATIONS)
def population(request):
    """A fit that knows the true parameters, and the answers of 8,000 judges."""
    scale, options, truth = POPULATIONS[request.param]
    truth = {"log_worth": WORTHS} | truth
    shape = {"masses": True, "judges": 8000}
    crowd = surveys.simulated(scale, truth, options=options, **shape)
    model = bt.Model(surveys.survey(scale, masses=True), **options)
    point = parameter_vector(model, truth, np.random.default_rng(0))
    return surveys.frozen_fit(model, [point, point]), crowd


def test_the_worths_are_those_of_the_pooled_answers(population):
    fit, crowd = population
    pooled = bt.fit_ml(bt.Model(crowd, fit.model.family, judges=None)).worth()["log_worth"]
    # 8,000 judges leave a standard error of up to 0.02, and one factor is not quite exact.
    np.testing.assert_allclose(fit.worth()["log_worth"], pooled, atol=0.07)
    assert abs(fit.worth(of="typical")["log_worth"] - pooled).max() > 0.1


def test_the_chances_are_the_rates_in_the_pooled_answers(population):
    fit, crowd = population
    rows = crowd.labels().assign(win=crowd.share > 0.5, tie=crowd.share == 0.5)
    rates = rows.groupby(["first", "second"])[["win", "tie"]].mean()
    chances = fit.win_probabilities().loc[rates.index, ["win", "tie"]]
    np.testing.assert_allclose(chances, rates, atol=4 * np.sqrt(0.25 / 4000))
    predicted = fit.predict(rates.index.to_frame(index=False))
    np.testing.assert_allclose(predicted[["p_first", "p_tie"]], chances, atol=1e-9)


def test_a_fit_and_an_estimate_agree_with_clustered_errors(fruit_fit):
    pooled = bt.fit_ml(fruit_fit.model.replace(judges=None)).clustered().worth()
    for result in (fruit_fit, bt.fit_ml(fruit_fit.model)):
        worth = result.worth()
        assert (abs(worth["log_worth"] - pooled["log_worth"]) < pooled["log_sd"]).all()
        assert 0.8 < (worth["log_sd"] / pooled["log_sd"]).mean() < 1.35
        gap = worth.loc["mango", "log_worth"] - worth.loc["pear", "log_worth"]
        contrast = result.contrasts(objects=["mango", "pear"])["estimate"].item()
        assert contrast == pytest.approx(gap)


def test_a_new_judge_has_the_interval_of_the_populations_rate(fruit_fit):
    row = fruit_fit.predict(pd.DataFrame({"first": ["mango"], "second": "pear"})).iloc[0]
    binomial_width = 4 * np.sqrt(row["p_first"] * (1 - row["p_first"]) / 120)
    assert 0.5 < (row["upper"] - row["lower"]) / binomial_width < 1.1


def test_many_pairs_are_interpolated_closely():
    model = bt.Model(surveys.survey(TIES, objects=15, judges=3))
    fit = surveys.frozen_fit(model, model.priors.draw(4, np.random.default_rng(0)))
    both_ways = fit.predict(fit.win_probabilities().index.to_frame(index=False))
    np.testing.assert_allclose(both_ways["p_first"], fit.win_probabilities()["win"], atol=1e-3)


def test_a_typical_judges_figures_are_the_coefficients_and_say_so(fruit_fit):
    typical, coefficients = fruit_fit.worth(of="typical"), fruit_fit.coefficients()
    np.testing.assert_allclose(typical["log_worth"], coefficients["estimate"][:5])
    estimate = bt.fit_ml(fruit_fit.model)
    for shown in (typical, coefficients, estimate, fruit_fit.win_probabilities(of="typical")):
        assert "typical judge" in repr(shown)
    assert "typical judge" in bt.plots.worths(fruit_fit, of="typical").axes[0].get_xlabel()
    assert "typical" not in repr(fruit_fit) + repr(fruit_fit.worth())
    with pytest.raises(bt.SpecError, match="'population', 'typical'"):
        fruit_fit.worth(of="average")


def test_worths_under_dependence_say_that_they_are_conditional():
    estimate = bt.fit_ml(bt.Model(surveys.survey(BINARY), dependence=bt.Dependence("common")))
    assert "conditional" in repr(estimate)
    assert "conditional" in repr(estimate.worth())
    assert "conditional" not in repr(estimate.win_probabilities())


def test_arviz_and_sweeps_have_the_populations_worths(fruit_fit):
    drawn = fruit_fit.idata["posterior"]["population_worth"].mean(["chain", "draw"])
    np.testing.assert_allclose(drawn, fruit_fit.worth()["worth"])
    table = bt.sweep(fruit_fit.model, priors={"worth": [fruit_fit.model.priors["worth"]]}, seed=1)
    np.testing.assert_allclose(table["worth"], drawn)
