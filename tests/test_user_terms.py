import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayes_bt as bt
from tests import surveys
from tests.surveys import METRIC


def advantage(rows):
    return {"eta": pm.Normal("advantage", 0, 1)}


def by_sex(rows):
    sex, sexes = pd.factorize(rows["sex"])
    spread = pm.HalfNormal("sex_scale", 0.5)
    return {"log_precision": spread * pm.ZeroSumNormal("sex", shape=len(sexes))[sex]}


@pytest.fixture(scope="module")
def built_in():
    options = {
        "position": "~ 1",
        "judges": None,
        "priors": {"position": bt.Prior("Normal", sigma=1)},
    }
    truth = {"log_worth": [0.6, 0.2, -0.2, -0.6], "position": 0.4, "log_precision": 2}
    data = surveys.simulated(METRIC, truth, options=options, judges=20)
    return bt.Model(data, **options).fit(seed=1)


@pytest.fixture(scope="module")
def copied(built_in):
    return bt.Model(built_in.model.source, judges=None, terms=[advantage]).fit(
        seed=1, progress=False
    )


def test_a_term_that_copies_position_gives_the_same_results(built_in, copied):
    theirs = built_in.summary()
    ours = copied.summary().rename({"advantage": "position"}).loc[theirs.index]
    surveys.assert_same_posterior(ours, theirs)
    np.testing.assert_allclose(copied.worth()["worth"], built_in.worth()["worth"], atol=0.002)
    for unit in ("comparison", "judge"):
        assert copied.loo(unit).elpd == pytest.approx(built_in.loo(unit).elpd, abs=0.5)
    numbers = [fit.predict().select_dtypes("number") for fit in (copied, built_in)]
    np.testing.assert_allclose(*numbers, atol=0.02)


def test_a_term_is_compared_power_scaled_plotted_and_reported(built_in, copied, tmp_path):
    plain = built_in.model.replace(position=None, priors={}).fit(seed=1)
    assert bt.compare({"plain": plain, "term": copied}).index[0] == "term"
    assert "advantage" in copied.extend("log_likelihood")["log_prior"]
    assert "advantage" in bt.prior_sensitivity(copied).loc["coefficient"].index
    assert copied.diagnose().ok
    bt.plots.worths(copied)
    bt.write_report(copied, tmp_path / "report.html")
    assert "advantage" in (tmp_path / "report.html").read_text()


def test_what_cannot_be_right_is_refused_by_name(copied):
    new = pd.DataFrame({"first": ["A"], "second": ["B"]})
    model = copied.model
    for call in (model.mode, model.simulate, lambda: bt.fit_ml(model), lambda: copied.predict(new)):
        with pytest.raises(bt.SpecError, match="advantage"):
            call()


def test_a_saved_term_holds_no_code_and_asks_for_its_function(copied, tmp_path):
    copied.save(tmp_path / "fit.nc")
    opened = bt.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(opened.summary(), copied.summary())
    assert opened.loo().elpd == copied.loo().elpd
    with pytest.raises(bt.SpecError, match=r"terms=\[advantage\]"):
        opened.model.fit()
    assert "advantage" in bt.load(tmp_path / "fit.nc", terms=[advantage]).model.to_pymc().named_vars
    with pytest.raises(bt.SpecError, match="not the terms that were fitted"):
        bt.load(tmp_path / "fit.nc", terms=[lambda rows: {"eta": pm.Normal("x")}])
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(copied)).summary(), copied.summary())


@pytest.mark.slow
def test_a_random_effect_goes_with_judge_effects_and_keeps_its_column(built_in, tmp_path, capsys):
    fit = bt.Model(built_in.model.source, terms=[by_sex]).fit(seed=1)
    assert "Using PyMC's sampler" in capsys.readouterr().err
    assert {*fit.term_log_priors} == {"sex_scale"}
    fit.save(tmp_path / "fit.nc")
    opened = bt.load(tmp_path / "fit.nc", terms=[by_sex])
    assert "sex" in opened.model.source.covariates and "age" not in opened.model.source.covariates
    assert opened.idata["posterior"]["sex"].shape == (4, 1000, 2)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda rows: pm.Normal("x"), "Return a dict"),
        (lambda rows: {"mu": pm.Normal("x")}, "among 'eta'|among .*'eta'"),
        (lambda rows: {"eta": pm.Normal("x", shape=3)}, "each of the 120 rows"),
        (lambda rows: {"eta": rows["room"]}, "asks for 'room'"),
        (lambda rows: {"eta": pm.Normal("worth", dims="object")[0]}, "rename it"),
        (lambda rows: {"eta": pm.Bernoulli("x", 0.5)}, "only continuous"),
    ],
)
def test_a_bad_term_is_refused_with_the_remedy(built_in, term, message):
    with pytest.raises(bt.SpecError, match=message):
        built_in.model.replace(terms=[term])
