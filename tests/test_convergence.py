from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

import bayes_bt as bt
from bayes_bt import progress
from bayes_bt.checks.convergence import assess
from bayes_bt.checks.mixing import mixing
from bayes_bt.fitting import sampling
from tests import surveys


def test_rhat_and_ess_are_arvizs():
    noise = np.random.default_rng(0).normal(size=(4, 500))
    series = np.array([lfilter([1], [1, -memory], noise) for memory in (-0.5, 0, 0.7, 0.95)])
    series = series.round(1)  # which makes ties
    tail = array_stats.ess(series, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(
        mixing(series), [array_stats.rhat(series), array_stats.ess(series), tail]
    )


@pytest.mark.parametrize("name", ["plain_fit", "fruit_fit"])
def test_the_verdict_is_on_the_worst_of_all_that_is_reported(name, request):
    fit = request.getfixturevalue(name)
    table = az.summary(fit.idata, kind="diagnostics", round_to="none")
    assert fit.convergence.rhat == pytest.approx(table["r_hat"].max())
    assert fit.convergence.ess_bulk == pytest.approx(table["ess_bulk"].min())
    tails = az.ess(fit.idata, method="tail", prob=(0.05, 0.95)).data_vars.values()
    assert fit.convergence.ess_tail == pytest.approx(min(tail.min().item() for tail in tails))


@pytest.mark.parametrize("effect", ["log_precision", "taste"])
def test_one_stray_chain_in_one_parameter_is_noticed(taste_fit, effect):
    parameters, at = taste_fit.parameters.copy(), taste_fit.model.design.slices[effect].start
    parameters[0, :, at] += parameters[..., at].std()
    assert assess(taste_fit).ok
    assert not assess(replace(taste_fit, parameters=parameters)).ok


def test_chance_alone_does_not_fail_a_fit_with_many_parameters():
    model = bt.Model(surveys.survey(surveys.BINARY, objects=15, judges=30), worth="~ C(age)")
    model = model.replace(judges=None)
    noise = np.random.default_rng(0).normal(size=(4, 1000, model.priors.size))
    fit = surveys.frozen_fit(model, lfilter([0.1], [1, -0.55], noise, axis=1), chains=4)
    found = assess(fit)
    assert found.rhat > 1.01
    assert found.ok


def test_a_retry_says_why_even_in_a_pipe(plain_fit, monkeypatch, capsys):
    verdicts = iter([replace(plain_fit.convergence, rhat=1.02), plain_fit.convergence])
    monkeypatch.setattr(sampling, "assess", lambda fit: next(verdicts))
    assert plain_fit.model.fit(seed=1).settings["thin"] == 4
    said = capsys.readouterr().err
    assert "R-hat is 1.020" in said
    assert "Sampling again with chains 4 times as long" in said


def test_long_sampling_reports_its_progress_in_a_pipe(taste_fit, monkeypatch, capfd):
    clock = iter(range(0, 10**6, 6))
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    taste_fit.model.fit(seed=1)
    assert "% done, about" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("failure", "given", "attempts"),
    [
        ({"divergences": 3}, {}, [(0.8, 1), (0.95, 1), (0.99, 1)]),
        ({"rhat": 1.02}, {}, [(0.8, 1), (0.8, 4), (0.8, 16)]),
        ({"rhat": 1.5}, {}, [(0.8, 1), (0.8, 4)]),
        ({"divergences": 3}, {"target_accept": 0.9}, [(0.9, 1)]),
    ],
)
def test_retries_answer_the_failure_and_then_give_up(
    plain_fit, failure, given, attempts, monkeypatch
):
    made = []

    def failing(fit):
        made.append((fit.settings["target_accept"], fit.settings["thin"]))
        return replace(plain_fit.convergence, **failure)

    monkeypatch.setattr(sampling, "assess", failing)
    with pytest.warns(bt.ConvergenceWarning):
        plain_fit.model.fit(seed=1, draws=20, **given)
    assert made == attempts
