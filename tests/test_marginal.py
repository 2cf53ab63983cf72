"""The fit with the tastes integrated out, held against NUTS on the same model."""

import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.engine.judge_integral import JudgeIntegral
from tests import surveys
from tests.surveys import BINARY, METRIC, TIES

TRUTH = {"log_worth": [0.9, 0.3, -0.3, -0.9], "taste_scale": 0.8}
EARLIER = {"log_worth[A]": bt.Prior("Normal", mu=0.5, sigma=0.05)}
CASES = {
    "sliders": (METRIC, {"log_precision": 2}, {"priors": EARLIER}),
    "ties": (TIES, {"tie": -0.5, "position": 0.3}, {"position": "~ 1"}),
    "no tastes": (BINARY, {"taste_scale": 0}, {}),
}


@pytest.fixture(scope="module", params=CASES)
def fits(request):
    scale, truth, options = CASES[request.param]
    data = surveys.simulated(scale, TRUTH | truth, options=options, judges=300)
    model = bt.Model(data, **options)
    return model.fit(seed=1, draws=2000), model.fit(sampler="nuts", seed=1, draws=2000)


def test_many_judges_get_the_posterior_of_nuts(fits):
    quick, exact = fits
    assert (quick.settings["sampler"], exact.settings["sampler"]) == ("marginal", "nuts")
    for table in ("coefficients", "contrasts"):
        ours, theirs = getattr(quick, table)(), getattr(exact, table)()
        assert (abs(ours["estimate"] - theirs["estimate"]) < 0.1 * theirs["sd"]).all()
        np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.05)


def test_what_needs_a_judges_effects_agrees_too(fits):
    quick, exact = fits
    judges = ["j3", "j200"]
    new = pd.DataFrame({"judge": ["j3", "j7", "nobody"], "first": "A", "second": [*"BCD"]})
    for table, column in (
        (lambda f: f.judge_worths(judges), "worth"),
        (lambda f: f.predict(new), "p_first"),
    ):
        ours, theirs = table(quick), table(exact)
        width = theirs["upper"] - theirs["lower"]
        # Four Monte Carlo errors of 1,000 draws a side. The ends also lack a judge's skewness.
        assert (abs(ours[column] - theirs[column]) < 4 * np.sqrt(2 / 1000) * width / 3.92).all()
        np.testing.assert_allclose(ours["upper"] - ours["lower"], width, rtol=0.15)
    np.testing.assert_allclose(*(fit.predictive_check()["expected"] for fit in fits), atol=0.005)


@pytest.mark.slow
def test_cross_validation_agrees_too(fits):
    quick, exact = fits
    assert quick.loo().elpd == pytest.approx(exact.loo().elpd, rel=0.01)
    assert quick.loo("judge").elpd == pytest.approx(exact.loo("judge").elpd, abs=1)


@pytest.fixture(scope="module")
def quick():
    return bt.Model(surveys.simulated(BINARY, TRUTH, judges=400)).fit(seed=1, draws=250)


def test_independent_draws_say_so_and_offer_no_r_hat(quick):
    assert "Approximate posterior" in repr(quick) and "R-hat" not in repr(quick)
    assert quick.summary()["r_hat"].isna().all()
    assert quick.idata["posterior"].sizes["chain"] == 1
    assert quick.diagnose().ok


def test_it_is_a_full_fit(quick, tmp_path):
    tree = quick.extend("judge_effects", "posterior_predictive", "prior", "log_likelihood")
    assert tree["judge_effects"]["taste"].shape == (1, 1000, 1600)
    # The likelihood outweighs the priors, so its power moves each mean as a normal one's would.
    sensitivity = bt.prior_sensitivity(quick).loc["coefficient"]
    assert (sensitivity["likelihood"] > 3 * sensitivity["prior"]).all()
    assert quick.kfold(20, progress=False).elpd == pytest.approx(quick.loo().elpd, abs=12)
    quick.save(tmp_path / "fit.nc")
    opened = bt.load(tmp_path / "fit.nc")
    assert repr(opened) == repr(quick)
    pd.testing.assert_frame_equal(opened.judge_worths(["j1"]), quick.judge_worths(["j1"]))


def test_the_seed_alone_decides_the_draws(quick):
    same = quick.model.fit(seed=1, draws=250, cores=1)
    np.testing.assert_array_equal(same.parameters, quick.parameters)


def test_a_barely_identified_scale_is_rejected_and_nuts_takes_over(capsys):
    frame = surveys.frame_of(BINARY, judges=300, objects=6).sample(frac=0.2, random_state=0)
    model = bt.Model(surveys.long(frame, BINARY), judges=bt.JudgeEffects())
    model = model.replace(data=model.simulate({"log_worth": range(6), "taste_scale": 3}, seed=0))
    with pytest.warns(bt.ConvergenceWarning, match="failed its check"):
        assert not model.fit(sampler="marginal", seed=1).convergence.ok
    extra = surveys.frame_of(BINARY, judges=330, objects=2).query("judge not in @frame.judge")
    rows = model.source.to_frame().rename(columns={"response": "answer"})
    model = model.replace(data=surveys.long(pd.concat([rows, extra]), BINARY))
    assert model.refit(seed=1, draws=100).settings["sampler"] == "nuts"
    assert "failed its check, so NUTS will run" in capsys.readouterr().err


def test_what_it_cannot_do_is_refused_by_cause(quick):
    model = quick.model.replace(judges=bt.JudgeEffects(scale_use=True))
    with pytest.raises(bt.SpecError, match="other effects beside"):
        model.fit(sampler="marginal")


@pytest.mark.parametrize("options", [{}, {"missing": bt.MNAR(slopes={"A": 1})}])
@pytest.mark.parametrize("scale", [METRIC, TIES])
def test_the_sites_give_the_gradient_of_the_integral(scale, options):
    data = surveys.survey(scale, judges=20, masses=True, skipped=0.1)
    model = bt.Model(data, worth="~ sex", judges=bt.JudgeEffects(skipping=False), **options)
    shared = model.design.shared_positions
    point = np.append(surveys.random_vector(model)[shared], 0.6)
    integral = JudgeIntegral(model.likelihood, model.priors, point)
    steps = 1e-5 * np.diag(np.append(np.ones(len(shared)), 0.6))
    up, down = (integral.by_judge(point + sign * steps, 4096).sum(1) for sign in (1, -1))
    np.testing.assert_allclose(
        integral.gradients(point[None])[0], (up - down) / 2e-5, rtol=0.02, atol=0.05
    )


@pytest.mark.parametrize("name", ["taste_fit", "fruit_fit"])
def test_the_flat_marginal_mode_is_the_maximum_likelihood_estimate(name, request):
    model = request.getfixturevalue(name).model
    mode, ml = model.mode(flat=True), bt.fit_ml(model)
    ours, theirs = mode.coefficients(), ml.coefficients()
    assert (abs(ours["estimate"] - theirs["estimate"]) < 0.1 * theirs["sd"]).all()
    assert mode.log_likelihood == pytest.approx(ml.log_likelihood, abs=0.5)
    assert model.mode().method == "marginal posterior mode"


@pytest.mark.parametrize("scale", [METRIC, TIES])
def test_an_answer_left_out_is_the_ratio_of_its_judges_integrals(scale):
    frame = surveys.frame_of(scale, judges=3, skipped=0.15).assign(n=np.arange(18) % 2 + 1)
    model = bt.Model(
        surveys.long(frame, scale, count="n"),
        missing=bt.MNAR(slopes={"A": 1}),
        judges=bt.JudgeEffects(skipping=False),
    )
    point = np.append(surveys.random_vector(model)[model.design.shared_positions], 1.5)

    def total(count):
        integral = JudgeIntegral(model.counting(count).likelihood, model.priors, point)
        return integral.by_judge(point[None], 2048).sum()

    count = model.data.count
    expected = [total(count) - total(count - row) for row in np.eye(len(count))]
    integral = JudgeIntegral(model.likelihood, model.priors, point, by_row=True)
    np.testing.assert_allclose(
        integral.left_out(point[None], np.arange(18))[0], expected, atol=0.05
    )


def test_an_approximation_that_breaks_down_names_the_other_sampler(monkeypatch):
    def breaking(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("bayes_bt.engine.marginal.Marginal.draw", breaking)
    with pytest.raises(bt.SpecError, match="sampler='nuts'"):
        bt.Model(surveys.survey(surveys.BINARY)).fit(sampler="marginal")
