"""The change of variables against finite differences, one step at a time and all together."""

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import bayes_bt as bt
from bayes_bt.engine import native, pilot
from bayes_bt.engine.hierarchy import Hierarchy, Runs
from bayes_bt.engine.transport import Growth, Linear, Transport
from bayes_bt.fitting.sampling import target_of
from tests import surveys
from tests.surveys import BINARY, METRIC

STEPS = ("linear", "parents", "zero-sum", "sinh", "growth")
NOISE = 0.7 * np.eye(13)[0]


@numba.cfunc(native.DENSITY)
def lopsided(size, x, gradient, value, table):
    value[0] = 0.0
    for at in range(size):
        value[0] -= np.hypot(1, x[at] - 0.3 * at)
        gradient[at] = (0.3 * at - x[at]) / np.hypot(1, x[at] - 0.3 * at)
    return 0


def hierarchy_with(steps):
    """Two scales, three parameters of fixed spread, and three runs under the scales."""
    ends = np.array([0, 1, 2, 5, 8, 11, 13])
    zero_sum = np.array([0, 0, 1, 1, 1, 0]) * ("zero-sum" in steps)
    runs = Runs(ends[:-1], ends[1:], np.array([-1, -1, -1, 0, 0, 1]), zero_sum)
    parents = np.full(13, -1)
    if "parents" in steps:
        parents[5:] = [2, 3, 4, 2, 3, 4, 5, 9]
    blocks = [range(1), range(1, 2), range(2, 5), range(5, 11), range(11, 13)]
    return Hierarchy(runs, np.full(13, 1.5), blocks, [], np.zeros(13, bool), parents, NOISE)


def transport_with(steps, information=3.0):
    rng, hierarchy = np.random.default_rng(0), hierarchy_with(steps)
    linear = crossover = growth = None
    if "linear" in steps:
        dense, regression = np.array([0, 8, 9, 10]), rng.normal(0, 0.2, (4, 13))
        regression[:, dense] = 0
        stored = (regression > 0) | (np.arange(4) == 1)[:, None]  # one row is stored whole
        regression = sparse.csr_array((regression[stored], np.nonzero(stored)), (4, 13))
        linear = Linear(dense, np.tril(np.eye(4) + rng.normal(0, 0.2, (4, 4))), regression)
    if "growth" in steps:
        growth = Growth(NOISE, np.repeat([0, 0.8, 1, 0.6, 1.2], [1, 1, 3, 6, 2]))
    if "sinh" in steps:
        crossover = np.r_[2.0, 0.7, np.zeros(11)]
    mode, information = rng.normal(0, 0.5, 13), rng.uniform(0, information, 13)
    density = native.Bound(lopsided, [])
    return Transport(density, hierarchy, mode, information, linear, crossover, growth)


def choices(judges, taste, repeats=1):
    """Simulated choices between all pairs of five objects."""
    rng, (first, second) = np.random.default_rng(0), np.triu_indices(5, 1)
    worths = np.linspace(-1.5, 1.5, 5) + rng.normal(0, taste, (judges, 5))
    wins = rng.binomial(repeats, special.expit(worths[:, first] - worths[:, second])).ravel()
    frame = pd.DataFrame({"first": np.tile(first, judges), "second": np.tile(second, judges)})
    frame["judge"] = np.repeat(range(judges), len(first))
    frame = pd.concat([frame.assign(answer=1, n=wins), frame.assign(answer=-1, n=repeats - wins)])
    return surveys.long(frame[frame["n"] > 0], BINARY, count="n")


def assert_exact(transport, points):
    """The gradient is the density's, and the density has the log Jacobian up to a constant."""
    constants = []
    for point in points:
        value, gradient = transport(point)
        pairs = [(point + step, point - step) for step in 1e-6 * np.eye(len(point))]
        differences = [(transport(up)[0] - transport(down)[0]) / 2e-6 for up, down in pairs]
        jacobian = [(transport.expand(up) - transport.expand(down)) / 2e-6 for up, down in pairs]
        assert np.isfinite(value)
        np.testing.assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)
        added = value - transport.density(transport.expand(point))[0]
        constants.append(added - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(constants) < 1e-4


@pytest.mark.parametrize("steps", [(), *zip(STEPS), STEPS], ids="+".join)
def test_each_step_has_the_gradient_and_jacobian_that_it_claims(steps):
    points = np.random.default_rng(1).normal(0, 1.5, (6, 13))
    points[:2, :2] = [[-5, -5], [2, 2]]  # a scale on each side of zero, under the sinh map
    assert_exact(transport_with(steps), points)


def test_the_origin_is_the_mode():
    transport = transport_with(STEPS)
    np.testing.assert_allclose(transport.expand(np.zeros(13)), transport.mode)


def test_a_pilots_draw_is_taken_back_to_the_point_that_gives_it():
    steps, point = ("parents", "zero-sum"), np.random.default_rng(1).normal(0, 1.5, 13)
    transport = transport_with(steps)
    found = pilot.standardised(transport, hierarchy_with(steps), transport.expand(point))
    np.testing.assert_allclose(found, point)


@pytest.mark.parametrize(("judges", "repeats", "grows"), [(150, 1, True), (5, 500, False)])
def test_tastes_grow_with_their_scale_only_where_each_is_poorly_measured(judges, repeats, grows):
    target = target_of(bt.Model(choices(judges, 1.5, repeats), judges=bt.JudgeEffects()))
    draws = target.sample(draws=100, tune=100, thin=1, chains=2, seed=1, progress_bar=False).draws
    draws = np.array([target._unconstrained(draw) for draw in np.concatenate(draws)])
    exponent = pilot.fit_growth(target._whitened, target._hierarchy, draws).exponent[-1]
    assert (exponent > 0.5) == grows


def test_a_jacobian_too_small_for_a_float_keeps_its_logarithm():
    transport = transport_with((), information=1e80)
    spreads = transport.precision**-0.5
    added = transport(np.zeros(13))[0] - transport.density(transport.mode)[0]
    assert spreads.prod() == 0
    assert added == pytest.approx(np.log(spreads).sum() - 5 * np.log(1.5))


def test_choices_that_strong_tastes_decide_converge_at_the_first_attempt():
    fit = bt.Model(choices(100, 4.0), judges=bt.JudgeEffects()).fit(seed=1, sampler="nuts")
    assert fit.convergence.ok
    assert fit.settings["thin"] == 1


def test_the_transport_fitted_to_a_model_is_exact(taste_fit):
    transport = target_of(taste_fit.model.replace(data=surveys.survey(METRIC, judges=5)))._whitened
    assert_exact(transport, np.random.default_rng(0).normal(0, 2, (4, len(transport.mode))))


def test_tastes_that_follow_their_worths_keep_an_exact_gradient(taste_fit):
    rng, size = np.random.default_rng(0), 320
    first = np.tile(np.arange(size), 2)
    frame = pd.DataFrame({"first": first, "second": (first + np.repeat([1, 7], size)) % size})
    frame = frame.assign(judge=first % 3, answer=rng.uniform(-0.9, 0.9, len(first)))
    transport = target_of(bt.Model(surveys.long(frame, METRIC)))._diagonal
    point, direction = rng.normal(0, 0.5, (2, len(transport.mode)))
    change = transport(point + 3e-5 * direction)[0] - transport(point - 3e-5 * direction)[0]
    assert transport(point)[1] @ direction == pytest.approx(change / 6e-5, rel=1e-5)
