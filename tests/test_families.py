"""What every family must satisfy. A new family needs one more line in FAMILIES."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY, FIVE, FOUR, METRIC, TIES

FAMILIES = {
    "beta": (bt.Beta("~ sex + age"), METRIC, False),
    "beta-masses": (bt.Beta(), METRIC, True),
    "beta-centre-value": (bt.Beta(centre="value"), METRIC, True),
    "beta-squeezed": (bt.Beta(ends="squeeze"), METRIC, True),
    "bradley-terry": (bt.Categorical(), BINARY, False),
    "davidson": (bt.Categorical(), TIES, False),
    "adjacent-4": (bt.Categorical(), FOUR, False),
    "adjacent-5": (bt.Categorical(), FIVE, False),
    "rao-kupper": (bt.Cumulative(), TIES, False),
    "cumulative-4": (bt.Cumulative(), FOUR, False),
    "cumulative-5": (bt.Cumulative(), FIVE, False),
}
every_family = pytest.mark.parametrize("name", FAMILIES)


def model_of(name, change=lambda frame: frame, skipped=0.0, **options):
    family, scale, masses = FAMILIES[name]
    frame = change(surveys.frame_of(scale, masses=masses, skipped=skipped, judges=20))
    return bt.Model(surveys.long(frame, scale), family, **{"judges": None} | options)


def channel_values(density, size=1):
    rng = np.random.default_rng(3)
    return {name: np.full(size, rng.normal(0.5, 0.3)) for name in density.channels}


def chance(density, share):
    values = channel_values(density)
    terms = zip(
        density.statistics(np.atleast_1d(share)), density.natural_parameters(values), strict=True
    )
    return np.exp(sum(statistic * factor for statistic, factor in terms)).item()


def probability_below(model, limit):
    density, scale = model.density, model.data.scale
    if isinstance(scale, bt.Categories):
        return sum(chance(density, share) for share in scale.shares if share <= limit)
    points = [0.0, 1.0] * density.has_ends + [0.5] * density.has_centre
    unsqueezed = bt.Beta(ends="mass").bind(model.data)
    unsqueezed.has_ends, unsqueezed.has_centre = density.has_ends, density.has_centre
    unsqueezed.effects = density.effects
    pieces = [(0, min(limit, 0.5)), (0.5, max(limit, 0.5))]
    inside = sum(integrate.quad(lambda y: chance(unsqueezed, y), *piece)[0] for piece in pieces)
    return inside + sum(chance(density, point) for point in points if point <= limit)


@every_family
@pytest.mark.parametrize("missing", [None, bt.MCAR(), bt.MNAR(formula="~ sex")], ids=str)
def test_collapsed_by_row_and_reference_likelihoods_are_equal(name, missing):
    model = model_of(name, skipped=0.15, worth="~ sex", position="~ 1", missing=missing)
    for seed in range(3):
        vector = surveys.random_vector(model, seed)
        reference = surveys.reference_total(model, vector)
        assert model.likelihood.total(vector) == pytest.approx(reference, abs=1e-7)
        assert model.likelihood.by_row(vector).sum() == pytest.approx(reference, abs=1e-7)


@every_family
def test_the_reference_gradient_is_the_slope_of_the_likelihood(name):
    model = model_of(name, skipped=0.15, missing=bt.MNAR(), classes=bt.LatentClasses(2, "~ age"))
    vector = surveys.random_vector(model)
    steps = 1e-5 * np.eye(len(vector))
    slopes = (
        model.likelihood.total(vector + steps) - model.likelihood.total(vector - steps)
    ) / 2e-5
    np.testing.assert_allclose(surveys.reference_of(model).by_judge(vector)[1], slopes, atol=1e-5)


@every_family
def test_probabilities_sum_to_one(name):
    assert probability_below(model_of(name), 1) == pytest.approx(1, abs=1e-6)


@every_family
def test_draws_and_outcomes_follow_the_density(name):
    model = model_of(name)
    density, size = model.density, 40_000
    drawn = density.draw(channel_values(density, size), np.random.default_rng(0))
    for limit in (0.1, 0.3, 0.5, 0.8):
        below = ((density.score(drawn) + 1) / 2 <= limit + 1e-12).sum()
        assert stats.binomtest(int(below), size, probability_below(model, limit)).pvalue > 1e-4
    first = density.outcomes(channel_values(density))["first"]
    assert first == pytest.approx(1 - probability_below(model, 0.5), abs=1e-6)


@every_family
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_renaming_reordering_and_mirroring_change_nothing(name, seed):
    rng = np.random.default_rng(seed)
    names = dict(zip("ABCD", rng.permutation(["w", "x", "y", "z"]), strict=True))

    def scrambled(frame):
        mirrored = frame.assign(first=frame.second, second=frame["first"], answer=-frame.answer)
        frame = frame.where(pd.Series(rng.random(len(frame)) < 0.5), mirrored, axis=0)
        return frame.replace({"first": names, "second": names}).sample(frac=1, random_state=seed)

    options = {"skipped": 0.15, "worth": "~ sex", "missing": bt.MCAR()}
    before, after = (bt.fit_ml(model_of(name, f, **options)) for f in (lambda x: x, scrambled))
    assert after.log_likelihood == pytest.approx(before.log_likelihood, abs=1e-7)
    expected = before.worth().rename(names).sort_index()
    np.testing.assert_allclose(after.worth().sort_index(), expected, atol=1e-4)


@every_family
def test_a_count_equals_repeated_rows(name):
    model = model_of(name)
    counted = replace(model.data, count=np.arange(len(model.data)) % 3 + 1.0)
    once, repeated = (bt.fit_ml(model.replace(data=data)) for data in (counted, counted.singly()))
    assert once.log_likelihood == pytest.approx(repeated.log_likelihood)
    np.testing.assert_allclose(once.coefficients(), repeated.coefficients(), atol=1e-5)


def test_the_plain_beta_likelihood_is_scipys():
    model = model_of("beta").replace(family=bt.Beta())
    estimate, data = bt.fit_ml(model), model.data
    worth = estimate.worth()["log_worth"].to_numpy()
    mean = special.expit(worth[data.first] - worth[data.second])
    phi = np.exp(estimate.coefficients().loc["log_precision", "estimate"])
    expected = stats.beta.logpdf(data.share, mean * phi, (1 - mean) * phi).sum()
    assert estimate.log_likelihood == pytest.approx(expected)


def test_unlinked_ties_refuse_to_predict():
    model = model_of("beta-masses").replace(family=bt.Beta(centre="unlinked"))
    with pytest.raises(bt.SpecError, match="cannot simulate or predict"):
        model.simulate(seed=0)
