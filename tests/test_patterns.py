"""Skips and dependence, against brute-force enumeration of the published formulas."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY, METRIC, TIES


def by_brute_force(model, vector):
    """For each judge, the joint probability of what was seen and each pattern of latent answers."""
    design, data, missing = model.design, model.data, model.options["missing"]
    size = len(data.objects)
    own = {name: design.values(vector, name).ravel() for name in design.effects}
    pairs = [(a, b) for b in range(size) for a in range(b)]
    patterns = np.array(list(product(data.scale.levels, repeat=len(pairs))))
    toward = {pair: patterns[:, at] for at, pair in enumerate(pairs)}
    toward |= {(b, a): -score for (a, b), score in toward.items()}
    logs = sum(toward[a, b] * (own["worth"][a] - own["worth"][b]) / 2 for a, b in pairs)
    logs = logs + (patterns == 0).sum(1) * own.get("tie", 0)
    thetas = iter(own.get("dependence", np.zeros(100)))
    for shared in range(size):
        for one, other in combinations(set(range(size)) - {shared}, 2):
            logs = logs + next(thetas) * toward[shared, one] * toward[shared, other]
    alpha, beta = own.get("skip"), own.get("slope", np.zeros(size))
    joint = getattr(missing, "form", "") == "prefmod"

    def odds(a, b):
        if joint:
            return alpha[a] + alpha[b] + beta[a] * patterns[:, a] + beta[b] * patterns[:, b]
        indifference = own.get("indifference", 0) * (1 - toward[a, b] ** 2)
        return alpha[a] + alpha[b] + toward[a, b] * (beta[a] - beta[b]) + indifference

    if joint:
        logs = logs + sum(np.logaddexp(0, odds(a, b)) for a, b in pairs)
    for judge in range(len(data.judges)):
        chance = special.softmax(logs)
        for row in np.flatnonzero(data.judge == judge):
            a, b, answered = data.first[row], data.second[row], data.answered[row]
            if answered:
                chance = chance * (toward[a, b] == 2 * data.share[row] - 1)
            if missing:
                chance = chance * special.expit(-odds(a, b) if answered else odds(a, b))
        yield chance, toward


def patchy(scale, *, every_pair):
    frame = surveys.frame_of(scale, judges=8, skipped=0.3)
    frame.loc[frame["judge"] == "j1", "answer"] = np.nan
    return surveys.long(frame if every_pair else frame.drop([0, 15, 16]), scale)


MECHANISMS = [None, bt.MCAR(), bt.MNAR(), bt.MNAR(form="prefmod")]


@pytest.mark.parametrize("scale", [BINARY, TIES], ids=["binary", "ties"])
@pytest.mark.parametrize("dependence", [None, bt.Dependence()], ids=str)
@pytest.mark.parametrize("missing", [*MECHANISMS, "indifference"], ids=str)
def test_each_route_equals_enumeration(scale, dependence, missing):
    if missing == "indifference":
        missing = bt.MNAR(indifference=scale is TIES)
    data = patchy(scale, every_pair=missing == MECHANISMS[-1])
    model = bt.Model(data, missing=missing, dependence=dependence, judges=None)
    vector = surveys.random_vector(model)
    expected = np.log([chance.sum() for chance, _ in by_brute_force(model, vector)])
    np.testing.assert_allclose(model.likelihood.by_judge(vector), expected, atol=1e-9)
    assert model.likelihood.total(vector) == pytest.approx(expected.sum())
    assert surveys.reference_total(model, vector) == pytest.approx(expected.sum())


@pytest.mark.parametrize("dependence", [None, bt.Dependence()], ids=str)
@pytest.mark.parametrize("missing", MECHANISMS, ids=str)
def test_imputed_frequencies_match_the_exact_conditional(missing, dependence):
    data, size = patchy(TIES, every_pair=True), 6000
    model = bt.Model(data, missing=missing, dependence=dependence, judges=None)
    point = np.resize(vector := surveys.random_vector(model), model.priors.size)
    point[len(vector) :] = 1
    imputed = surveys.frozen_fit(model, np.tile(point, (size, 1))).impute()
    exact = list(by_brute_force(model, vector))
    assert imputed.shape == (size, (~data.answered).sum())
    for (judge, first, second), draws in imputed.items():
        chance, toward = exact[data.judges.get_loc(judge)]
        scores = toward[tuple(data.objects.get_indexer([first, second]))]
        expected = [chance[scores == level].sum() / chance.sum() * size for level in TIES.levels]
        counts = [(draws == level).sum() for level in TIES.levels]
        assert stats.chisquare(counts, expected).pvalue > 1e-5


@pytest.mark.parametrize("missing", MECHANISMS[1:], ids=str)
def test_simulated_patterns_follow_the_likelihood(missing):
    size, options = 20_000, {"missing": missing, "dependence": bt.Dependence()}
    blank = bt.Comparisons.from_wide(
        pd.DataFrame(np.ones((size, 3))), objects=list("ABC"), scale=BINARY
    )
    truth = {"log_worth": [0.5, 0, -0.5], "skip": [-0.6, 0, -0.3], "slope": [0.6, -0.2, -0.4]}
    truth = {k: v for k, v in truth.items() if k != "slope" or isinstance(missing, bt.MNAR)}
    truth["dependence"] = [0.4, -0.3, 0.2]
    drawn = bt.Model(blank, **options).simulate(truth, seed=0)
    vector = np.concatenate(list(truth.values()))
    chances = np.exp(bt.Model(drawn, **options).likelihood.by_judge(vector))
    seen = np.nan_to_num(drawn.share, nan=2).reshape(size, 3)
    _, at, counts = np.unique(seen, axis=0, return_index=True, return_counts=True)
    assert chances[at].sum() == pytest.approx(1)
    assert stats.chisquare(counts, chances[at] * size).pvalue > 1e-4


@pytest.mark.parametrize("scale", [METRIC, TIES], ids=["metric", "ties"])
def test_zero_slopes_equal_mcar(scale):
    model = bt.Model(surveys.survey(scale, skipped=0.2), missing=bt.MCAR(), judges=None)
    fixed = model.replace(missing=bt.MNAR(slopes={}))
    expected = model.likelihood.total(surveys.random_vector(model))
    assert fixed.likelihood.total(surveys.random_vector(fixed)) == pytest.approx(expected)


@pytest.mark.parametrize("by", ["couple", "object", "common"])
def test_zero_thetas_equal_independence(by):
    data = surveys.survey(TIES, skipped=0.2)
    model = bt.Model(data, worth="~ age", position="~ 1", missing=bt.MNAR(), judges=None)
    dependent = model.replace(dependence=bt.Dependence(by))
    vector = surveys.random_vector(dependent)
    vector[dependent.design.slices["dependence"]] = 0
    expected = model.likelihood.total(surveys.random_vector(model))
    assert dependent.likelihood.total(vector) == pytest.approx(expected)


@pytest.mark.parametrize("mean", [0.02, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("precision", [0.2, 2, 30, 3000])
@pytest.mark.parametrize("slope", [0.5, -4])
def test_the_metric_integral_matches_quad(mean, precision, slope):
    frame = pd.DataFrame({"first": "A", "second": "B", "judge": "j", "answer": [0.2, np.nan]})
    model = bt.Model(surveys.long(frame, METRIC), missing=bt.MNAR(slopes={"A": slope}))
    vector = np.array([special.logit(mean), 0, np.log(precision), -1, 0, slope, 0])
    a, b = mean * precision, (1 - mean) * precision

    def skipped(quantile):
        return special.expit(-1 + slope * (2 * special.betaincinv(a, b, quantile) - 1))

    expected = integrate.quad(skipped, 0, 1, epsabs=1e-12, epsrel=1e-10, limit=500)[0]
    assert np.exp(model.likelihood.by_row(vector)[1]) == pytest.approx(expected, rel=1e-6)
    assert surveys.reference_total(model, vector) == pytest.approx(
        model.likelihood.total(vector), abs=1e-6
    )


def test_only_prefmods_form_depends_on_the_order_of_objects():
    frame = surveys.frame_of(TIES, judges=60, skipped=0.25)
    mirrored = frame.assign(first=frame["second"], second=frame["first"], answer=-frame["answer"])

    def maximum(frame, order, form):
        data = surveys.long(frame, TIES, objects=list(order))
        missing = bt.MNAR(slopes={"A": 0.8, "C": -0.5}, form=form)
        return bt.fit_ml(bt.Model(data, missing=missing, dependence=bt.Dependence())).log_likelihood

    selection, prefmod = (
        [maximum(frame, "ABCD", form), maximum(mirrored, "DBAC", form)]
        for form in ("selection", "prefmod")
    )
    assert selection[0] == pytest.approx(selection[1], abs=1e-7)
    assert abs(prefmod[0] - prefmod[1]) > 0.1


def test_slopes_by_pair_are_reported_as_not_identified():
    data = surveys.survey(BINARY, judges=40, skipped=0.2)
    with pytest.raises(bt.NoEstimateError, match="not identified"):
        bt.fit_ml(bt.Model(data, missing=bt.MNAR(by="pair"), judges=None))


def test_complete_cases_say_whom_they_leave_out():
    frame = surveys.frame_of(BINARY)
    frame.loc[[0, 7], "answer"] = np.nan
    model = bt.Model(surveys.long(frame, BINARY), missing=bt.CompleteCases(), judges=None)
    by_hand = bt.Model(surveys.long(frame[12:], BINARY), judges=None)
    assert "12 comparisons, 2 judges" in repr(model)
    assert bt.fit_ml(model).log_likelihood == pytest.approx(bt.fit_ml(by_hand).log_likelihood)


def test_too_many_patterns_are_refused_with_the_remedy():
    with pytest.raises(bt.SpecError, match=r"3\^15 patterns.*JudgeEffects"):
        bt.Model(surveys.survey(TIES, objects=6), dependence=bt.Dependence())
