import arviz as az
import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.comparison import cross_validation
from bayes_bt.results.arviz_groups import requested_group
from tests import surveys
from tests.surveys import BINARY, METRIC


@pytest.fixture(scope="module")
def dependence_fit():
    data = surveys.survey(BINARY, judges=40, skipped=0.1)
    return bt.Model(data, dependence=bt.Dependence()).fit(seed=1)


@pytest.mark.parametrize("unit", ["comparison", "judge"])
@pytest.mark.parametrize("name", ["plain_fit", "mnar_fit", "dependence_fit", "taste_fit"])
def test_psis_agrees_with_exact_refits(name, unit, request):
    fit = request.getfixturevalue(name)
    scored, psis = cross_validation.observations(fit, unit), fit.loo(unit, refit=False)
    # The least probable observations are those that leaving out changes the most.
    worst = np.argsort(psis.elpd_i.values + 1e6 * (psis.pareto_k.values > 0.5))[:3]
    exact, _ = cross_validation._refitted(fit, unit, worst, 3, None, "", False)
    # The Monte Carlo error of importance sampling, and as much again for the refit.
    weights = np.exp(-scored.table(fit.points)[:, worst])
    error = weights.std(0) / weights.mean(0) * np.sqrt(2 / fit.convergence.ess_tail)
    assert (abs(exact - psis.elpd_i.values[worst]) < 4 * error).all()


def test_a_left_out_judge_is_scored_as_a_stranger(taste_fit):
    marginal = bt.fit_ml(taste_fit.model)
    result = taste_fit.loo("judge", refit=False)
    assert result.elpd == pytest.approx(-marginal.aic / 2, abs=2.5)
    assert result.p == pytest.approx(marginal.n_parameters, rel=0.4)


def test_the_stored_log_likelihood_by_judge_is_the_integrated_one(fruit_fit):
    stored = requested_group(fruit_fit, "log_likelihood", "judge", None)["answer"]
    marginal = bt.fit_ml(fruit_fit.model)
    # Under a normal posterior the log-likelihood averages half a unit a parameter below its peak.
    shortfall = marginal.log_likelihood - stored.sum("judge").mean().item()
    assert shortfall == pytest.approx(marginal.n_parameters / 2, abs=1)


def test_k_fold_leaves_out_every_repeated_row_once(monkeypatch):
    frame = pd.DataFrame({"first": [*"AABBCC"], "second": [*"BBCCAA"], "answer": [1, -1] * 3})
    frame = pd.concat([frame.assign(n=[900, 500, 700, 600, 200, 300]), frame.assign(n=300)])
    fit = bt.Model(surveys.long(frame, BINARY, judge=None, count="n")).fit(seed=1)
    sample, sizes = bt.Model.refit, []

    def counting(model, **settings):
        sizes.append(model.data.count.sum())
        return sample(model, **settings)

    monkeypatch.setattr(bt.Model, "refit", counting)
    result = fit.kfold(2)
    assert sizes == [2500, 2500]
    assert result.n_data_points == 5000
    assert result.elpd == pytest.approx(fit.loo().elpd, abs=8)


def test_refits_that_have_not_converged_do_not_pass_as_exact(mnar_fit, monkeypatch):
    short = surveys.frozen_fit(mnar_fit.model, mnar_fit.thinned(30))
    before = short.loo("judge", refit=False)
    with pytest.warns(bt.ConvergenceWarning, match="did not converge"):
        after = short.loo("judge")
    assert before.warning and after.warning
    np.testing.assert_array_equal(after.pareto_k, before.pareto_k)
    with pytest.warns(bt.ConvergenceWarning, match="2 of 2 refits"):
        assert short.kfold(2).warning


def test_refits_say_what_they_do_even_in_a_pipe(mnar_fit, capsys):
    mnar_fit.kfold(2)
    assert "Refitting 2 times, each without one fold" in capsys.readouterr().err
    mnar_fit.kfold(2, progress=False)
    assert not capsys.readouterr().err


def test_arviz_works_on_the_tree_directly(plain_fit):
    tree = plain_fit.extend("prior", "prior_predictive", "posterior_predictive")
    assert az.loo(tree).elpd == pytest.approx(plain_fit.loo().elpd, abs=0.05)
    summary = az.summary(tree, var_names="log_worth", round_to="none")
    np.testing.assert_allclose(summary["mean"], plain_fit.worth()["log_worth"])
    ours = bt.prior_sensitivity(plain_fit).loc["worth", "likelihood"]
    theirs = az.psense_summary(tree, var_names=["worth"])["likelihood"]
    np.testing.assert_allclose(theirs, ours, atol=0.002)
    assert az.plot_ppc_dist(tree, num_samples=5).viz["figure"].item().axes[0].lines


def test_subsampled_loo_agrees_with_the_whole(plain_fit, monkeypatch):
    whole = plain_fit.loo()
    monkeypatch.setattr(cross_validation, "_MAX_EXACT", 100)
    monkeypatch.setattr(cross_validation, "_SUBSAMPLE", 200)
    part = plain_fit.loo()
    assert abs(part.elpd - whole.elpd) < 4 * part.subsampling_se < 3


def test_fits_that_are_scored_on_a_sample_can_be_compared(plain_fit, monkeypatch):
    fits = {"covariates": plain_fit, "null": plain_fit.model.replace(worth="~ 1").fit(seed=1)}
    whole = bt.compare(fits)
    monkeypatch.setattr(cross_validation, "_MAX_EXACT", 100)
    monkeypatch.setattr(cross_validation, "_SUBSAMPLE", 200)
    part = bt.compare(fits)
    assert list(part.index) == list(whole.index) and part["weight"].idxmax() == whole.index[0]
    np.testing.assert_allclose(part[["elpd_diff", "dse"]], whole[["elpd_diff", "dse"]], atol=1.5)


@pytest.mark.slow
def test_k_fold_agrees_with_loo(mnar_fit):
    assert mnar_fit.kfold(10, "judge").elpd == pytest.approx(mnar_fit.loo("judge").elpd, abs=3)


@pytest.mark.parametrize("unit", ["comparison", "judge"])
def test_the_generating_model_is_ranked_first(taste_fit, unit):
    independent = taste_fit.model.replace(judges=None).fit(seed=1)
    table = bt.compare({"independent": independent, "taste": taste_fit}, unit=unit, refit=False)
    assert list(table.index) == ["taste", "independent"]
    assert table["elpd_diff"].iloc[1] < -2 * table["dse"].iloc[1]


@pytest.mark.parametrize(
    ("change", "aspect"),
    [
        ({"missing": bt.CompleteCases()}, "data"),
        ({"missing": bt.MCAR()}, "outcome"),
        ({"family": bt.Beta(ends="squeeze")}, "measure"),
    ],
)
def test_an_illegal_comparison_is_refused_with_its_reason(change, aspect):
    model = bt.Model(surveys.survey(METRIC, skipped=0.05, masses=True), judges=None)
    fits = [surveys.frozen_fit(m, m.starts * 10) for m in (model, model.replace(**change))]
    with pytest.raises(bt.SpecError, match=f"differ in {aspect}"):
        bt.compare(dict(enumerate(fits)))


def test_different_units_are_refused(mnar_fit):
    with pytest.raises(bt.SpecError, match="differ in unit"):
        bt.compare({"a": mnar_fit.loo("judge"), "b": mnar_fit.loo("comparison")})
