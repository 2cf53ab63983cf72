import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import bayes_bt as bt
from bayes_bt.results import arviz_groups as groups
from tests import surveys
from tests.surveys import BINARY, DATA, METRIC

WORTHS = {"log_worth": [1, 0.3, -0.3, -1]}
SKIPS = WORTHS | {"skip": [-0.5] * 4}
CASES = {
    "metric skips": (METRIC, SKIPS | {"log_precision": 2}, {"missing": bt.MCAR()}),
    "hidden answers": (BINARY, SKIPS, {"missing": bt.MNAR(slopes={"A": 2})}),
    "dependence": (BINARY, WORTHS | {"dependence": 0.3}, {"dependence": bt.Dependence("common")}),
    "classes": (
        BINARY,
        {"log_worth": [[2, 1, -1, -2], [-1, -2, 2, 1]], "membership": [0, 0]},
        {"classes": bt.LatentClasses(2)},
    ),
    "published form": (BINARY, SKIPS, {"missing": bt.MNAR(slopes={"A": 1}, form="prefmod")}),
}


def simulated_fit(case):
    scale, truth, options = CASES[case]
    options = options | {"judges": None}
    data = surveys.simulated(scale, truth, options=options, judges=150)
    return surveys.normal_fit(bt.Model(data, **options))


@pytest.mark.parametrize("case", CASES)
def test_arviz_finds_a_true_model_calibrated_and_scores_all_of_its_data(case):
    fit = simulated_fit(case)
    tree = fit.extend("posterior_predictive")
    assert stats.kstest(az.loo_pit(tree)["answer"], "uniform").pvalue > 0.01
    unit = None if fit.model.likelihood.separable else "judge"
    assert az.loo(tree).elpd == pytest.approx(fit.loo(unit, refit=False).elpd, abs=0.05)
    ours = bt.prior_sensitivity(fit).loc["worth", "likelihood"]
    name = "population_worth" if case == "classes" else "worth"
    theirs = az.psense_summary(tree, var_names=[name])["likelihood"]
    np.testing.assert_allclose(theirs, ours, atol=0.002)


def test_replicated_answers_are_those_that_escape_being_skipped():
    fit = simulated_fit("hidden answers")
    tree, estimate = fit.extend("posterior_predictive"), fit.coefficients()["estimate"]
    assert set(np.unique(tree["observed_data"]["answer"])) == {0, 1}
    labels = tree["constant_data"]
    pair = ((labels["first"] == "A") & (labels["second"] == "D")).values
    wins = special.expit(estimate["log_worth[A]"] - estimate["log_worth[D]"])
    seen = special.expit(-estimate["skip[A]"] - estimate["skip[D]"] - np.array([2, -2]))
    expected = (1 - wins) * seen[1] / (wins * seen[0] + (1 - wins) * seen[1])
    replicated = tree["posterior_predictive"]["answer"].values[..., pair]
    assert replicated.mean() == pytest.approx(expected, abs=0.02)


def test_winners_are_given_to_arviz_in_the_order_of_their_names():
    games = surveys.games()
    data = bt.Comparisons.from_winners(games, winner="won", loser="lost", objects=list("DCBA"))
    tree = surveys.normal_fit(bt.Model(data)).extend("posterior_predictive")
    second_won = games["won"] > games["lost"]
    np.testing.assert_array_equal(tree["observed_data"]["answer"], second_won)
    assert (tree["constant_data"]["first"] < tree["constant_data"]["second"]).all()
    replicated = tree["posterior_predictive"]["answer"].mean().item()
    assert replicated == pytest.approx(second_won.mean(), abs=0.03)


def test_the_groups_of_format_1_lose_their_skips_and_keep_their_log_likelihood():
    fit, stored = bt.load(DATA / "format_1.nc"), xr.load_datatree(DATA / "format_1.nc")
    old = {
        name: stored[name].to_dataset() for name in ("posterior", "observed_data", "log_likelihood")
    }
    fit.added.clear()
    fit.added.update(groups.from_format_1(fit, old | {"posterior_predictive": xr.Dataset()}))
    answered = fit.model.data.singly().answered
    assert fit.idata["observed_data"].sizes["comparison"] == answered.sum() < len(answered)
    assert fit.idata["posterior_predictive"].sizes["comparison"] == answered.sum()
    values, group = stored["log_likelihood"]["answer"].values, fit.idata["log_likelihood"]
    np.testing.assert_array_equal(group["scored"], values)
    np.testing.assert_array_equal(group["answer"], values[..., answered])
