import numpy as np
import pytest

import bayes_bt as bt
from bayes_bt.studies import sweeps

SLOPES = [{"A": 1.0}]


@pytest.fixture
def lengths(monkeypatch):
    """The number of draws in each refit."""
    found, refit = [], bt.Model.refit

    def counted(model, **settings):
        fit = refit(model, **settings)
        found.append(len(fit.points))
        return fit

    monkeypatch.setattr(bt.Model, "refit", counted)
    return found


def test_a_rough_refit_is_short_and_gives_the_full_ones_worths(mnar_fit, lengths):
    rough, full = (bt.sweep(mnar_fit.model, slopes=SLOPES, seed=1, rough=r) for r in (True, False))
    assert lengths == [800, 4000]
    assert (abs(rough["log_worth"] - full["log_worth"]) < 0.2 * full["log_sd"]).all()
    np.testing.assert_allclose(rough["log_sd"], full["log_sd"], rtol=0.2)


def test_a_rough_refit_that_says_too_little_is_made_in_full(mnar_fit, lengths, monkeypatch):
    monkeypatch.setitem(sweeps._ROUGH, "draws", 15)
    assert bt.sweep(mnar_fit.model, slopes=SLOPES, seed=1, rough=True)["converged"].all()
    assert lengths == [30, 4000]
