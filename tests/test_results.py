import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayes_bt as bt
from tests import surveys


def test_the_tables_summarise_the_draws(plain_fit):
    draws = np.vstack(plain_fit.idata["posterior"]["log_worth"].values)
    worth, shares = plain_fit.worth(), special.softmax(draws, 1)
    np.testing.assert_allclose(worth["worth"], shares.mean(0))
    np.testing.assert_allclose(worth[["lower", "upper"]].T, np.quantile(shares, [0.025, 0.975], 0))
    np.testing.assert_allclose(worth["p_best"], np.eye(5)[draws.argmax(1)].mean(0))
    np.testing.assert_allclose(plain_fit.rank_probabilities().sum(), 1)
    gap = plain_fit.contrasts().loc["joy", "anger"]
    assert gap["sd"] == pytest.approx((draws[:, 0] - draws[:, 2]).std())


def test_worths_at_covariate_values_follow_from_the_coefficients(plain_fit):
    value = plain_fit.coefficients("boredom")["estimate"].filter(like="log_worth[joy]")
    worth = plain_fit.worth({"sex": "female", "cab": 10})["log_worth"]
    assert worth["joy"] - worth["boredom"] == pytest.approx(value @ [1, 1, 10])


def test_the_default_worth_is_the_average_over_the_judges(plain_fit):
    judges = bt.examples.emotions().drop_duplicates("student")
    by_sex = plain_fit.worth_by("sex", at={"cab": judges["cab"].mean()})["log_worth"].unstack()
    expected = judges["sex"].astype(str).value_counts(normalize=True) @ by_sex
    np.testing.assert_allclose(plain_fit.worth()["log_worth"], expected[plain_fit.objects])


def test_binary_win_probabilities_and_predictions_are_logistic(mnar_fit):
    draws = mnar_fit.idata["posterior"]["log_worth"]
    expected = special.expit(draws.sel(object="C") - draws.sel(object="A")).mean().item()
    assert mnar_fit.win_probabilities().loc[("C", "A"), "win"] == pytest.approx(expected)
    predicted = mnar_fit.predict(pd.DataFrame({"first": ["C"], "second": ["A"]}))
    assert predicted["p_first"].item() == pytest.approx(expected, abs=0.01)


def test_the_emotions_example_has_the_published_estimates():
    data = surveys.sliders(bt.examples.emotions(3000))
    family = bt.Beta("~ sex + cab", "squeeze", "value", squeeze_n=111)
    table = bt.fit_ml(bt.published.bbtr(data, "~ sex + cab", family=family)).coefficients(
        None, "bbtr"
    )
    for name, published in {"lambda[joy]": 0.434, "lambda[pride]:sex[T.female]": -0.573}.items():
        assert abs(table.loc[name, "estimate"] - published) < 4 * table.loc[name, "sd"]


def test_the_teachers_example_has_the_published_estimates():
    data = bt.Comparisons.from_wide(bt.examples.teachers(3000), scale=surveys.BINARY)
    estimate = bt.fit_ml(bt.published.pattern(data, "mnar", dependence=True))
    table = estimate.coefficients(convention="prefmod")
    for name, published in {
        "lambda[ST]": 0.273,
        "theta[12.24]": -0.401,
        "alpha[VA]": -1.481,
    }.items():
        assert abs(table.loc[name, "estimate"] - published) < 4 * table.loc[name, "sd"]
