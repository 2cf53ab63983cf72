import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY

GRID = {"worth": [bt.Prior("Normal", sigma=sigma) for sigma in (0.1, 1, 3)]}


@pytest.fixture(scope="module")
def tight_fit(plain_fit):
    return plain_fit.model.replace(priors={"worth": bt.Prior("Normal", sigma=0.03)}).fit(seed=1)


def test_power_scaled_shifts_agree_with_exact_refits(tight_fit):
    table = bt.prior_sensitivity(tight_fit, priors=["worth"], powers=(0.7, 1.4)).loc["worth"]
    priors = [bt.Prior("Normal", sigma=0.03 / np.sqrt(power)) for power in (0.7, 1.4)]
    refits = bt.sweep(tight_fit.model, priors={"worth": priors}, seed=2)
    exact = refits.pivot(index="object", columns="setting", values="worth").loc[table.index]
    shift = table["stronger"] - table["weaker"]
    assert abs(shift - (exact[1] - exact[0])).max() < 0.15 * abs(shift).max()


def test_a_conflicting_prior_is_flagged_and_the_defaults_are_not(tight_fit, plain_fit):
    assert [finding.check for finding in tight_fit.diagnose().problems][:1] == ["Priors"]
    assert (bt.prior_sensitivity(plain_fit)["diagnosis"] == "").all()


def test_a_cycle_of_preferences_is_flagged():
    frame = pd.DataFrame({"first": [*"ABC"] * 2, "second": [*"BCA"] * 2})
    frame = frame.assign(answer=np.repeat([1, -1], 3), n=np.repeat([40, 10], 3))
    fit = bt.Model(surveys.long(frame, BINARY, judge=None, count="n")).fit(seed=1)
    assert "Transitivity" in [finding.check for finding in fit.diagnose().problems]


def test_slopes_that_the_data_cannot_see_are_said_to_be_prior(mnar_fit):
    fit = mnar_fit.model.replace(missing=bt.MNAR(by="pair")).fit(seed=1)
    assert fit.prior_shares()["prior_share"].filter(like="slope").min() > 0.3
    assert "still prior" in repr(fit)


def test_an_ordering_stops_being_settled_at_the_tipping_point():
    model = bt.Model(surveys.survey(BINARY, judges=60), missing=bt.MCAR(), judges=None)
    data = model.simulate({"log_worth": [1.2, 0.3, -0.3, -1.2], "skip": [-0.5] * 4}, seed=0)
    model = model.replace(data=data)
    table = bt.slope_sensitivity(model, ["A"], [-3, -2, -1, 0, 1], seed=1)
    curve = table[table["object"] == "A"].set_index("slope")["worth"]
    tip = bt.tipping_points(table).iloc[0]
    there = model.replace(missing=bt.MNAR(slopes={"A": tip["slope"]})).fit(seed=2)
    draws = pd.DataFrame(there.log_worth_values(), columns=there.objects)
    assert curve[-1] < curve[0] < curve[1]
    assert (draws[tip["falls"]] > draws[tip["rises"]]).mean() == pytest.approx(0.975, abs=0.015)


def test_executors_give_the_same_results(mnar_fit):
    def results(executor):
        table = bt.sweep(mnar_fit.model, priors=GRID, seed=3, executor=executor)
        return table.assign(elpd=mnar_fit.kfold(2, executor=executor).elpd)

    expected = results(None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(results(pool), expected)
    local = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **local) as cluster, Client(cluster) as client:
        pd.testing.assert_frame_equal(results(client.get_executor()), expected)


def test_one_failed_refit_loses_none_of_the_others(plain_fit, monkeypatch):
    sample = bt.Model.refit

    def failing(model, **settings):
        if model.priors["worth"] == GRID["worth"][1]:
            raise MemoryError("no room")
        return sample(model, **settings)

    monkeypatch.setattr(bt.Model, "refit", failing)
    with pytest.warns(bt.ConvergenceWarning, match="1 of 3 refits"):
        table = bt.sweep(plain_fit.model, priors=GRID, seed=1).groupby("setting")
    assert table["error"].first().tolist() == ["", "no room", ""]
    assert table["worth"].sum().tolist() == pytest.approx([1, 0, 1])


@pytest.fixture
def refitted(monkeypatch):
    """The models that a sweep asks for, each answered with draws from its priors."""
    models = []

    def record(model, **settings):
        models.append(model)
        return surveys.frozen_fit(model, model.priors.draw(20, np.random.default_rng(0)))

    monkeypatch.setattr(bt.Model, "refit", record)
    return models


@pytest.mark.parametrize("missing", [bt.MCAR(by="pair"), bt.MNAR(by="pair")], ids=str)
def test_an_objects_slope_goes_to_its_pairs_and_keeps_their_skip_rates(missing, refitted):
    data = surveys.survey(BINARY, skipped=0.2)
    bt.slope_sensitivity(bt.Model(data, missing=missing, judges=None), slopes=[1.5])
    assert len(refitted) == 4
    for varied, model in enumerate(refitted):
        slope = model.design.matrix("slope", np.arange(len(data))) @ model.design.origin
        np.testing.assert_allclose(
            slope, 1.5 * (data.first == varied) - 1.5 * (data.second == varied)
        )
        assert model.design.effects["skip"].size == 6


@pytest.mark.parametrize("by", ["object", "pair"])
def test_only_affected_objects_are_varied_by_default(by, refitted):
    frame = surveys.frame_of(BINARY)
    frame.loc[frame["first"] == "B", "answer"] = np.nan
    model = bt.Model(surveys.long(frame, BINARY), missing=bt.MNAR(by, affected=["B"]), judges=None)
    assert set(bt.slope_sensitivity(model)["varied"]) == {"B"}


@pytest.mark.parametrize("missing", [bt.CompleteCases(), bt.MCAR(by="common")], ids=str)
def test_slopes_never_replace_the_data_or_the_skip_rates(missing, refitted):
    model = bt.Model(surveys.survey(BINARY, skipped=0.1), missing=missing, judges=None)
    with pytest.raises(bt.SpecError, match=r"use missing=MCAR\(\)"):
        bt.sweep(model, slopes=[{"A": 1}])
    assert bt.sweep(model.replace(missing=bt.MCAR()), slopes=[{"A": 1}])["converged"].all()
    with pytest.raises(bt.SpecError, match="'population', 'typical'"):
        bt.slope_sensitivity(model, of="everyone")
