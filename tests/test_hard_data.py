"""Each extreme gives a sound posterior or a clear message."""

import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY, METRIC, TIES

WORTHS = np.array([0.6, 0.2, -0.2, -0.6])


def fitted(data, **options):
    fit = bt.Model(data, **options).fit(seed=1)
    assert fit.convergence.ok
    assert np.isfinite(fit.worth().to_numpy(float)).all()
    return fit


def assert_covers(fit, truth):
    worth = fit.worth()
    assert (abs(worth["log_worth"] - truth) < 4 * worth["log_sd"]).all()


def test_an_object_that_wins_everything_is_best_but_finite():
    frame = surveys.frame_of(BINARY)
    frame.loc[frame["first"] == "A", "answer"] = 1
    frame.loc[frame["second"] == "A", "answer"] = -1
    worth = fitted(surveys.long(frame, BINARY)).worth().loc["A"]
    assert worth["p_best"] > 0.99
    assert worth["upper"] < 1


@pytest.mark.parametrize(
    ("scale", "answer"), [(TIES, 0), (METRIC, 0), (METRIC, 1)], ids=["ties", "centre", "end"]
)
def test_identical_answers_single_out_no_object(scale, answer):
    frame = surveys.frame_of(scale)
    frame = pd.concat([frame, frame.assign(first=frame["second"], second=frame["first"])])
    worth = fitted(surveys.long(frame.assign(answer=answer), scale), judges=None).worth()
    assert worth["p_best"].between(0.18, 0.32).all()


@pytest.mark.parametrize("precision", [0.1, 10_000])
def test_extreme_precisions_are_recovered(precision):
    data = surveys.survey(METRIC, judges=50)
    mean = 1 / (1 + np.exp(WORTHS[data.second] - WORTHS[data.first]))
    share = np.random.default_rng(0).beta(mean * precision, (1 - mean) * precision)
    frame = data.labels().assign(answer=share)
    fit = fitted(surveys.long(frame, bt.Metric(1, 0), objects=[*"ABCD"]), judges=None)
    assert_covers(fit, WORTHS)
    found = fit.coefficients().loc["log_precision", "estimate"]
    assert found == pytest.approx(np.log(precision), abs=0.7)


def test_a_chain_of_fifteen_objects():
    frame = pd.DataFrame({"first": np.tile(range(14), 8), "answer": 0.1})
    blank = surveys.long(frame.assign(second=frame["first"] + 1), METRIC, judge=None)
    truth = np.random.default_rng(0).normal(size=15)
    data = bt.Model(blank).simulate({"log_worth": truth, "log_precision": 2}, seed=0)
    assert_covers(fitted(data), truth - truth.mean())


@pytest.mark.parametrize(("objects", "judges"), [(4, 1), (2, 20)])
def test_one_judge_or_two_objects(objects, judges):
    truth = np.linspace(0.5, -0.5, objects)
    values = {"log_worth": truth, "log_precision": 2}
    assert_covers(fitted(surveys.simulated(METRIC, values, objects=objects, judges=judges)), truth)


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e9), (0, 1e-9)])
def test_covariates_of_any_size_give_the_same_posterior(origin, unit):
    frame = surveys.frame_of(METRIC)
    usual, extreme = (
        fitted(surveys.long(frame.assign(age=age), METRIC), worth="~ age", judges=None)
        for age in (frame["age"], origin + unit * frame["age"])
    )
    found = extreme.worth({"age": origin + unit * 40})["worth"]
    np.testing.assert_allclose(found, usual.worth({"age": 40})["worth"], atol=0.005)


@pytest.mark.parametrize("missing", [None, bt.MNAR()], ids=str)
def test_nearly_everything_skipped(missing):
    data = surveys.simulated(
        BINARY, {"log_worth": WORTHS}, options={"judges": None}, judges=150, skipped=0.95
    )
    assert_covers(fitted(data, missing=missing, judges=None), WORTHS)


def test_no_answers_at_all_are_refused():
    with pytest.raises(bt.DataError, match="No comparison has an answer"):
        bt.Model(surveys.survey(BINARY, skipped=1)).fit()


@pytest.mark.filterwarnings("ignore::bayes_bt.ConvergenceWarning")
def test_marks_that_the_tastes_can_match_exactly_are_sampled():
    frame = surveys.frame_of(surveys.METRIC, objects=3, judges=40)
    two_each = frame[frame.groupby("judge").cumcount() != frame["judge"].factorize()[0] % 3]
    model = bt.Model(surveys.long(two_each, surveys.METRIC))
    fit = model.fit(seed=1, draws=200, tune=200, progress=False)
    pooled = bt.fit_ml(model.replace(judges=None)).worth()["log_worth"]
    worths = fit.worth()
    assert model.judges and pooled.between(worths["log_lower"], worths["log_upper"]).all()
    assert fit.coefficients().loc["log_precision", "estimate"] < 8
