import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.results.reliability import reliability_of, separation_reliability
from benchmarks.surveys import essays
from tests import surveys


def choices(frame):
    return surveys.long(frame, bt.Categories([1, 0]), response="mark")


@pytest.mark.parametrize("noise", [0.5, 1.0, 2.0])
def test_reliability_is_the_squared_correlation_with_the_truth(noise):
    rng, share = np.random.default_rng(0), 1 / (1 + noise**2)
    truth = rng.normal(size=4000)
    means = share * (truth + rng.normal(0, noise, 4000))
    found = reliability_of(means + rng.normal(0, np.sqrt(1 - share), (500, 4000)))
    assert found.estimate == pytest.approx(share, abs=0.02)
    assert found.lower < np.corrcoef(truth, means)[0, 1] ** 2 < found.upper < found.lower + 0.06


def test_separation_agrees_with_maximum_likelihood_where_no_score_is_extreme():
    data = choices(essays(30, 1500, 20))
    table = bt.fit_ml(bt.Model(data, judges=None)).worth()
    expected = 1 - (table["log_sd"] ** 2).mean() / table["log_worth"].var()
    assert separation_reliability(data).estimate == pytest.approx(expected, abs=0.01)


def test_separation_is_finite_with_an_object_that_won_everything():
    frame = essays(30, 300, 20)
    unbeaten = pd.DataFrame({"judge": 0, "first": "best", "second": frame["second"][:9], "mark": 1})
    before, after = (
        separation_reliability(choices(rows)).estimate
        for rows in (frame, pd.concat([frame, unbeaten], ignore_index=True))
    )
    assert after == pytest.approx(before, abs=0.1)


def test_adaptive_pairing_inflates_separation():
    at_random, adaptive = (
        separation_reliability(choices(essays(150, 1100, 100, adaptive=adaptive))).estimate
        for adaptive in (False, True)
    )
    assert adaptive > at_random + 0.1


def test_the_table_prints_each_meaning_whole(fruit_fit):
    table = fruit_fit.reliability()
    assert list(table.index) == ["reliability", "separation reliability"]
    assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()
    for meaning in table["meaning"]:
        assert meaning in " ".join(repr(table).split())
