import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY, METRIC

EARLIER = {
    "log_worth[A]": bt.Prior("Normal", mu=1, sigma=0.2),
    "log_worth[B]:age": bt.Prior("Normal", mu=0.03, sigma=0.004),
    "log_precision": bt.Prior("Normal", mu=2, sigma=0.5),
}


@pytest.fixture(scope="module")
def model():
    return bt.Model(surveys.survey(METRIC), worth="~ age", judges=None, priors=EARLIER)


@pytest.fixture(scope="module")
def fit(model):
    return model.fit(seed=1)


def test_a_coefficient_has_exactly_its_own_prior_in_the_users_units(model):
    table = surveys.frozen_fit(
        model, model.priors.draw(20_000, np.random.default_rng(0))
    ).coefficients()
    for name, prior in EARLIER.items():
        assert table.loc[name, "estimate"] == pytest.approx(prior.location, abs=0.03 * prior.spread)
        assert table.loc[name, "sd"] == pytest.approx(prior.spread, rel=0.03)


def test_a_carried_prior_replaces_the_default_and_meets_the_likelihood():
    frame = pd.DataFrame({"first": "A", "second": "B", "answer": [1, -1], "n": [200, 200]})
    data = surveys.long(frame, BINARY, judge=None, count="n")
    priors = {
        "log_worth[A]": bt.Prior("Normal", mu=0.55, sigma=0.06),
        "worth": bt.Prior("Normal", sigma=0.05),
    }
    fit = bt.Model(data, priors=priors).fit(seed=1, draws=4000)
    grid = np.linspace(-1, 1, 2001)
    weight = stats.norm.pdf(grid, 0.55, 0.06) * stats.binom.pmf(200, 400, special.expit(2 * grid))
    mean, sd = np.average(grid, weights=weight), np.sqrt(np.cov(grid, aweights=weight, ddof=0))
    found = fit.coefficients().loc["log_worth[A]"]
    assert found["estimate"] == pytest.approx(mean, abs=4 * sd / np.sqrt(fit.convergence.ess_bulk))
    assert found["sd"] == pytest.approx(sd, rel=0.05)


def test_a_named_prior_is_saved_swept_and_power_scaled(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    assert dict(bt.load(tmp_path / "fit.nc").model.priors) == dict(fit.model.priors)
    assert "log_worth[A]" in fit.log_priors()
    grid = {"log_worth[A]": [bt.Prior("Normal", mu=mu, sigma=0.01) for mu in (-1, 1)]}
    table = bt.sweep(fit.model, priors=grid, at={"age": 0}, seed=1)
    np.testing.assert_allclose(table.query("object == 'A'")["log_worth"], [-1, 1], atol=0.03)


def test_an_unknown_coefficient_is_refused(model):
    with pytest.raises(bt.SpecError, match=r"no prior 'log_worth\[Z\]'"):
        model.replace(priors={"log_worth[Z]": bt.Prior("Normal")})
