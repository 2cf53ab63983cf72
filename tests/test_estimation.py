from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_bt as bt
from bayes_bt.reference.densities.beta import Beta as ReferenceBeta
from tests import surveys
from tests.surveys import BINARY


def test_the_crosscheck_agrees_with_and_without_judge_effects(plain_fit, taste_fit):
    assert bt.crosscheck(plain_fit).verdict == "agree"
    assert bt.crosscheck(taste_fit).verdict == "agree"


def test_the_crosscheck_fails_when_the_likelihoods_differ(plain_fit, monkeypatch):
    evaluate = ReferenceBeta.evaluate

    def shifted(self, answers, values):
        return evaluate(self, answers, values | {"log_precision": values["log_precision"] + 0.01})

    monkeypatch.setattr(ReferenceBeta, "evaluate", shifted)
    assert bt.crosscheck(plain_fit).verdict == "disagree"


def test_the_crosscheck_fails_when_the_draws_are_off(plain_fit):
    parameters = plain_fit.parameters.copy()
    parameters[..., 0] += 0.03
    assert bt.crosscheck(replace(plain_fit, parameters=parameters)).verdict == "disagree"


def test_an_unbeaten_object_has_no_estimate_but_a_bias_reduced_one():
    frame = pd.DataFrame({"first": "A", "second": "B", "answer": [1] * 6})
    model = bt.Model(surveys.long(frame, BINARY, judge=None))
    with pytest.raises(bt.NoEstimateError, match="does not exist"):
        bt.fit_ml(model)
    assert bt.crosscheck(model, seed=1).verdict == "not identified"
    firth = bt.fit_ml(model, bias="reduced").contrasts()["estimate"].item()
    assert firth == pytest.approx(np.log(6.5 / 0.5))


def test_clustered_errors_match_the_sandwich_formula():
    data = surveys.survey(BINARY, judges=30)
    estimate = bt.fit_ml(bt.Model(data, judges=None))
    x = (np.eye(4)[data.first] - np.eye(4)[data.second])[:, :3]
    chance = special.expit(x @ estimate.coefficients("D")["estimate"].to_numpy()[:3])
    bread = np.linalg.inv(x.T * (chance * (1 - chance)) @ x)
    scores = pd.DataFrame(x * (data.share - chance)[:, None]).groupby(data.judge).sum().to_numpy()
    sandwich = 30 / 29 * bread @ scores.T @ scores @ bread
    for result, covariance in ((estimate, bread), (estimate.clustered(), sandwich)):
        errors = result.coefficients("D")["sd"][:3]
        np.testing.assert_allclose(errors, np.sqrt(covariance.diagonal()), rtol=1e-5)


def test_the_likelihood_ratio_test_takes_only_nested_models(emotions):
    null, sex, cab = (bt.Model(emotions, worth=f"~ {x}", judges=None) for x in ("1", "sex", "cab"))
    test, small, large = bt.lr_test(sex, null), bt.fit_ml(null), bt.fit_ml(sex)
    assert test.df == 4
    assert test.p_value == pytest.approx(stats.chi2.sf(small.aic - large.aic + 8, 4))
    with pytest.raises(bt.SpecError, match="special case"):
        bt.lr_test(sex, cab.replace(position="~ 1"))
