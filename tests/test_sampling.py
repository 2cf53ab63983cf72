import dataclasses
import os
import subprocess
import sys

import numpy as np
import nutpie
import pandas as pd
import pytest
from nutpie.compile_pymc import CompiledPyMCModel
from scipy import special, stats

import bayes_bt as bt
from bayes_bt.engine import compile
from bayes_bt.fitting.sampling import target_of
from tests import surveys
from tests.surveys import BINARY, METRIC


def test_the_posterior_of_two_objects_matches_a_grid():
    frame = pd.DataFrame({"first": "A", "second": "B", "answer": [1, -1], "n": [7, 1]})
    fit = bt.Model(surveys.long(frame, BINARY, judge=None, count="n")).fit(seed=1, draws=4000)
    gap = np.linspace(-15, 15, 3001)
    chance = special.expit(gap)
    weight = stats.norm.pdf(gap, 0, 2 * np.sqrt(2)) * chance**7 * (1 - chance)
    mean, sd = np.average(gap, weights=weight), np.sqrt(np.cov(gap, aweights=weight, ddof=0))
    found = fit.contrasts().iloc[0]
    assert found["estimate"] == pytest.approx(mean, abs=4 * sd / np.sqrt(fit.convergence.ess_bulk))
    assert found["sd"] == pytest.approx(sd, rel=0.05)
    best = np.average(gap > 0, weights=weight)
    assert fit.ranks().loc["A", "p_best"] == pytest.approx(best, abs=0.006)


def test_the_seed_alone_decides_the_draws(plain_fit):
    same, other = plain_fit.model.fit(seed=1, cores=1), plain_fit.model.fit(seed=2)
    np.testing.assert_array_equal(same.parameters, plain_fit.parameters)
    assert not np.allclose(other.parameters, plain_fit.parameters)


def test_other_shapes_and_prior_widths_need_no_compilation(plain_fit, monkeypatch):
    monkeypatch.setattr(compile, "_load", lambda *_: pytest.fail("It compiled."))
    data = surveys.survey(METRIC, objects=13, masses=True)
    priors = {"log_precision": bt.Prior("Normal", mu=1, sigma=3)}
    model = bt.Model(data, bt.Beta("~ sex"), worth="~ age", position="~ 1", priors=priors)
    assert np.isfinite(target_of(model).log_density(model.starts[0]))


def test_the_transport_has_the_gradient_and_jacobian_that_it_claims(taste_fit):
    transport = target_of(taste_fit.model.replace(data=surveys.survey(METRIC, judges=5)))._whitened
    size, constants = len(transport.mode), []
    for point in np.random.default_rng(0).normal(0, 2, (4, size)):
        value, gradient = transport(point)
        steps = [(point + step, point - step) for step in 1e-6 * np.eye(size)]
        slopes = [(transport(up)[0] - transport(down)[0]) / 2e-6 for up, down in steps]
        jacobian = [(transport.expand(up) - transport.expand(down)) / 2e-6 for up, down in steps]
        np.testing.assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-4)
        extra = value - transport.density(transport.expand(point))[0]
        constants.append(extra - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(constants) < 1e-4


def test_tastes_that_follow_their_worths_keep_an_exact_gradient(taste_fit):
    rng, size = np.random.default_rng(0), 320
    first = np.tile(np.arange(size), 2)
    frame = pd.DataFrame({"first": first, "second": (first + np.repeat([1, 7], size)) % size})
    frame = frame.assign(judge=first % 3, answer=rng.uniform(-0.9, 0.9, len(first)))
    transport = target_of(bt.Model(surveys.long(frame, METRIC)))._diagonal
    point, direction = rng.normal(0, 0.5, (2, len(transport.mode)))
    slope = (transport(point + 3e-5 * direction)[0] - transport(point - 3e-5 * direction)[0]) / 6e-5
    assert transport(point)[1] @ direction == pytest.approx(slope, rel=1e-5)


def test_an_interrupted_fit_gives_no_result(plain_fit, monkeypatch):
    start = nutpie.sample

    def interrupted(*arguments, **settings):
        sampler = start(*arguments, **settings)
        sampler.wait = lambda: (_ for _ in ()).throw(KeyboardInterrupt)
        return sampler

    monkeypatch.setattr(nutpie, "sample", interrupted)
    with pytest.raises(KeyboardInterrupt):
        plain_fit.model.fit(seed=1)


def test_a_short_fit_warns(plain_fit):
    with pytest.warns(bt.ConvergenceWarning, match="effective sample size"):
        plain_fit.model.fit(draws=20, seed=1)


def test_too_many_draws_are_refused_before_any_work(taste_fit):
    with pytest.raises(bt.SpecError, match="numbers to store"):
        taste_fit.model.fit(draws=10**7)


def test_the_private_fields_of_nutpies_model_are_those_we_fill():
    names = {field.name for field in dataclasses.fields(CompiledPyMCModel)}
    assert {"_n_dim", "_shapes", "_coords", "user_data", "compiled_logp_func"} <= names


def test_a_seed_gives_the_same_draws_whatever_the_cache_and_the_threads(tmp_path):
    program = (
        "import bayes_bt as bt; from tests.surveys import *; "
        "model = bt.Model(survey(FIVE, judges=40)); "
        "print(model.fit(seed=1, draws=50, chains=1, tune=50).points.sum())"
    )
    empty = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}", "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program],
            env=os.environ | empty | {"OPENBLAS_NUM_THREADS": threads},
            cwd=surveys.DATA.parents[1],
        )
        for threads in "12"
    )
    assert float(first) == float(second)


def test_the_default_priors_leave_room_for_many_categories():
    scale = bt.Categories(range(3, -4, -1))
    truth = {"log_worth": [8, 3, -3, -8], "tie": [6, 5, 3]}
    data = surveys.simulated(scale, truth, options={"judges": None}, judges=40)
    model = bt.Model(data, judges=None)
    mode, ml = model.mode().worth(), bt.fit_ml(model).worth()
    assert (abs(mode["log_worth"] - ml["log_worth"]) < ml["log_sd"]).all()
