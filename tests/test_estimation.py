import pickle
from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayes_bt as bt
from bayes_bt.errors import EngineError
from bayes_bt.reference.densities.beta import Beta as ReferenceBeta
from tests import surveys
from tests.surveys import BINARY, TIES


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


def test_a_model_too_large_for_ml_gets_the_other_checks_and_can_fail_them(plain_fit, monkeypatch):
    monkeypatch.setattr("bayes_bt.reference.maximum.MAX_PARAMETERS", 3)
    check = bt.crosscheck(plain_fit)
    assert check.lines()[0].endswith("agree (not checked: the estimates).")
    assert "at most 3 parameters" in repr(check)
    assert "not identified" not in repr(check)
    parameters = plain_fit.parameters.copy()
    parameters[..., 0] += 0.03
    assert bt.crosscheck(replace(plain_fit, parameters=parameters)).verdict == "disagree"


@pytest.mark.parametrize(
    "options",
    [{"judges": bt.JudgeEffects(scale_use=True)}, {"objects": "~ size", "residual": True}],
    ids=["scale use", "residual"],
)
def test_the_likelihoods_are_compared_where_ml_cannot_integrate(options, monkeypatch):
    def no_engine(model):
        raise EngineError("compiling would take long")

    monkeypatch.setattr(import_module("bayes_bt.studies.crosscheck"), "target_of", no_engine)
    model = bt.Model(surveys.survey(TIES), **options)
    points = abs(np.random.default_rng(0).normal(0, 0.5, (50, model.priors.size)))
    check = bt.crosscheck(surveys.frozen_fit(model, points))
    assert [*check.unchecked] == ["the estimates"]
    # The likelihoods are equal anywhere, but these points are no posterior's draws.
    assert check.checks["passed"].tolist() == [True, False]


@pytest.mark.parametrize(("errors", "verdict"), [(0.05, "agree"), (0.2, "disagree")])
def test_with_tastes_the_mode_is_held_against_ml(taste_fit, monkeypatch, errors, verdict):
    ml = bt.fit_ml(taste_fit.model)
    point = ml.optimum.point.copy()
    point[-1] += errors * ml.coefficients().loc["taste_scale", "sd"]
    mode = replace(ml, optimum=replace(ml.optimum, point=point))
    monkeypatch.setattr(
        import_module("bayes_bt.studies.crosscheck"), "find_mode", lambda model, flat: mode
    )
    assert bt.crosscheck(taste_fit).verdict == verdict


def test_an_unbeaten_group_is_named_with_no_search_and_one_tie_gives_it_an_estimate(monkeypatch):
    frame = pd.DataFrame(
        {"first": [*"AABBCCDDA"], "second": [*"BBCCAAEED"], "answer": [1, -1] * 4 + [-1]}
    )
    tied = pd.concat([frame, frame.tail(1).assign(answer=0)], ignore_index=True)
    assert bt.fit_ml(bt.Model(surveys.long(tied, TIES, judge=None))).worth().notna().all(axis=None)
    monkeypatch.setattr("bayes_bt.reference.maximum.Reference.maximise", None)
    with pytest.raises(bt.NoEstimateError, match=r"log_worth\[D\].*log_worth\[E\]"):
        bt.fit_ml(bt.Model(surveys.long(frame, BINARY, judge=None)))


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


def skipping_model(**options):
    frame = surveys.frame_of(BINARY, judges=60)
    with_a = (frame[["first", "second"]] == "A").any(axis=1)
    frame.loc[with_a & (np.arange(len(frame)) % 5 == 0), "answer"] = np.nan
    return bt.Model(surveys.long(frame, BINARY), **{"judges": None} | options)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ({"dependence": bt.Dependence("object")}, {"dependence": bt.Dependence("common")}),
        ({"missing": bt.MCAR("common", affected=["A"])}, {"missing": bt.MCAR("common")}),
        ({"missing": bt.MCAR()}, {"missing": bt.MNAR(slopes={"A": 0.1})}),
        (
            {"missing": bt.MNAR(slopes={"A": 0.1}, affected=["A"])},
            {"missing": bt.MNAR(slopes={"A": 0.1}, affected=["A"], form="prefmod")},
        ),
        ({"judges": bt.JudgeEffects()}, {}),
    ],
    ids=["dependence", "affected", "fixed slopes", "forms", "tastes"],
)
def test_more_worth_terms_do_not_make_another_model_a_special_case(small, large):
    small, large = (
        bt.fit_ml(model)
        for model in (skipping_model(**small), skipping_model(worth="~ sex + age", **large))
    )
    # Fitting better must not be what lets the larger model pass.
    large = replace(large, log_likelihood=small.log_likelihood + 5)
    with pytest.raises(bt.SpecError, match="special case"):
        bt.lr_test(small, large)


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        ({"dependence": bt.Dependence("common")}, {"dependence": bt.Dependence("object")}, 3),
        ({"missing": bt.MNAR(slopes={})}, {"missing": bt.MCAR(), "worth": "~ sex"}, 3),
        (
            {"missing": bt.MCAR("common", affected=["A"])},
            {"missing": bt.MCAR("pair", affected=["A"])},
            2,
        ),
        (
            {"missing": bt.MCAR(affected=["A"])},
            {"missing": bt.MNAR(affected=["A"], form="prefmod")},
            1,
        ),
    ],
)
def test_special_cases_are_tested_however_they_are_written(small, large, df):
    assert bt.lr_test(skipping_model(**small), skipping_model(**large)).df == df


@pytest.mark.parametrize("judges", [None, bt.JudgeEffects()])
def test_an_estimate_survives_pickling(taste_fit, judges):
    estimate = bt.fit_ml(taste_fit.model.replace(judges=judges))
    expected = estimate.clustered().coefficients()
    for copy in (
        pickle.loads(pickle.dumps(estimate)).clustered(),
        pickle.loads(pickle.dumps(estimate.clustered())),
    ):
        pd.testing.assert_frame_equal(copy.coefficients(), expected)


def reduced_log_worths(games, objects):
    frame = pd.DataFrame([(f"t{a}", f"t{b}") for a, b in games], columns=["won", "lost"])
    data = bt.Comparisons.from_winners(frame, winner="won", loser="lost")
    worth = bt.fit_ml(bt.Model(data), bias="reduced").worth()
    return worth.loc[[f"t{at}" for at in range(objects)], "log_worth"].to_numpy()


@pytest.mark.parametrize(
    "games",
    [
        [(0, 1)],
        [(at, at + 1) for at in range(100)],
        [(at, at + gap) for gap in (1, 2, 4, 8) for at in range(0, 16, 2 * gap)],
    ],
    ids=["one game", "chain", "knockout"],
)
def test_each_link_of_a_tree_is_reduced_to_log_three(games):
    log_worth, (won, lost) = reduced_log_worths(games, len(games) + 1), np.transpose(games)
    np.testing.assert_allclose(log_worth[won] - log_worth[lost], np.log(3), atol=1e-6)


def test_the_reduced_estimate_of_sparse_games_maximises_jeffreys_penalised_likelihood():
    games = [(at, at + 1) for at in range(7)] + [(0, 2), (5, 3)]
    x = (np.eye(8)[[a for a, _ in games]] - np.eye(8)[[b for _, b in games]])[:, :-1]

    def loss(beta):
        chance = special.expit(x @ beta)
        penalty = np.linalg.slogdet(x.T * (chance * (1 - chance)) @ x)[1] / 2
        return -np.log(chance).sum() - penalty

    log_worth = reduced_log_worths(games, 8)
    expected = optimize.minimize(loss, np.zeros(7)).x
    np.testing.assert_allclose(log_worth[:-1] - log_worth[-1], expected, atol=1e-3)


def test_one_game_that_could_have_tied_gains_half_an_answer_in_each_category():
    frame = pd.DataFrame({"first": "A", "second": "B", "answer": [1]})
    estimate = bt.fit_ml(bt.Model(surveys.long(frame, TIES, judge=None)), bias="reduced")
    assert estimate.contrasts()["estimate"].item() == pytest.approx(np.log(1.5 / 0.5))
