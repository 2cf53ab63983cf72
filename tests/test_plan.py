"""Plans, held against closed forms, the library's other routes, and simulated studies."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.cli import main
from bayes_bt.planning.plan_pilot import Pilot
from bayes_bt.results.population import population_factor
from bayes_bt.results.simulation import parameter_vector
from tests import surveys
from tests.surveys import BINARY, FIVE, METRIC, TIES

STATED = {"objects": 4, "spread": 1, "taste": 0.5, "judges": 20, "seed": 1}
LEVEL = {"log_worth": [0, 0, 0, 0]}


def known(model, truth):
    """A pilot that is certain of these parameters."""
    point = parameter_vector(model, truth, np.random.default_rng(0))
    return surveys.frozen_fit(model, np.tile(point, (25, 1)))


def half_width(result):
    contrasts = result.contrasts()
    return (contrasts["upper"] - contrasts["lower"]).mean() / 2


def level_width(judges, answered=1.0):
    """Four equal objects in all pairs: each choice has information 1/4, and the prior 1/4."""
    return 1.96 * np.sqrt(2 / (judges * answered + 1 / 4))


def test_alike_judges_give_the_textbook_width_and_power():
    pilot = known(bt.Model(surveys.survey(BINARY), judges=None), LEVEL)
    table = bt.plan(pilot, judges=[100, 400], difference=0.2)
    assert table[["judges", "pairs"]].to_numpy().tolist() == [[100, 6], [400, 6]]
    assert table["half_width"].to_numpy() == pytest.approx(level_width(table["judges"]), rel=0.002)
    power = stats.norm.sf(1.96 - 0.2 / np.sqrt(2 / table["judges"]))
    assert table["power"].to_numpy() == pytest.approx(power, abs=0.005)


def test_skips_cost_their_share_of_the_answers():
    data = surveys.survey(BINARY, judges=300, skipped=0.4)
    from_pilot = bt.plan(known(bt.Model(data, judges=None), LEVEL), judges=100)
    stated = bt.plan(**STATED | {"spread": 0.01, "taste": 0, "judges": 100}, skip_rate=0.4)
    for table in (from_pilot, stated):
        assert table["half_width"][0] == pytest.approx(level_width(100, 0.6), rel=0.03)


def test_a_position_effect_makes_answers_less_telling():
    model = bt.Model(surveys.survey(BINARY), position="~ 1", judges=None)
    table = bt.plan(known(model, LEVEL | {"position": 2}), judges=100)
    assert table["half_width"][0] == pytest.approx(
        level_width(100, 4 * expit(2) * expit(-2)), rel=0.01
    )


@pytest.mark.parametrize("name", ["taste_fit", "plain_fit"])
def test_a_plan_for_the_pilot_itself_gives_its_own_widths(name, request):
    fit = request.getfixturevalue(name)
    row = bt.plan(fit, judges=len(fit.model.data.judges)).iloc[0]
    assert row["half_width"] == pytest.approx(half_width(fit), rel=0.06)
    assert row["lower"] < row["half_width"] < row["upper"]
    assert row["reliability"] == pytest.approx(fit.reliability().iloc[0, 0], abs=0.02)


@pytest.mark.parametrize(
    ("scale", "options", "truth"),
    [
        (TIES, {}, {"log_worth": [3, 1, -1, -3], "tie": 1}),
        (FIVE, {"family": bt.Cumulative()}, {"log_worth": [2, 1, 0, -3], "log_gap": [-1, 0]}),
        (BINARY, {"objects": "~ size"}, {"log_worth": 0.2}),
        (
            METRIC,
            {},
            {"log_worth": [1, 0, 0, -1], "log_precision": 2, "log_end_cut": 1, "centre": 0},
        ),
    ],
)
def test_widths_match_maximum_likelihood_on_a_large_study(scale, options, truth):
    model = bt.Model(surveys.survey(scale, judges=1500, masses=True), judges=None, **options)
    estimate = bt.fit_ml(model.replace(data=model.simulate(truth, seed=1)))
    planned = bt.plan(known(model, truth), judges=1500)["half_width"][0]
    assert planned == pytest.approx(half_width(estimate), rel=0.06)


def test_strong_tastes_give_the_scatter_of_pooled_estimates():
    worth, rng, judges = np.array([0.8, 0.3, -0.3, -0.8]), np.random.default_rng(0), 300
    pilot = known(bt.Model(surveys.survey(BINARY)), {"log_worth": worth, "taste_scale": 2.6})
    first, second = np.triu_indices(4, 1)
    own = worth + rng.normal(0, 2.6, (2000, judges, 4))
    wins = (rng.logistic(size=(2000, judges, 6)) < own[..., first] - own[..., second]).mean(1)
    pairs = np.eye(4)[first] - np.eye(4)[second]
    contrasts = np.log(wins / (1 - wins)) @ pairs @ pairs.T / 4
    row = bt.plan(pilot, judges=judges).iloc[0]
    assert row["half_width"] == pytest.approx(1.96 * contrasts.std(0).mean(), rel=0.05)
    assert row["p_best"] == pytest.approx((contrasts[:, :3] > 0).all(1).mean(), abs=0.03)


@pytest.mark.parametrize(("scale", "own"), [(TIES, {"tie": 0.5}), (METRIC, {"log_precision": 3})])
def test_the_plan_and_the_fit_mean_the_same_population(scale, own):
    truth = {"log_worth": [2, 0.5, -0.5, -2], "taste_scale": 2} | own
    fit = known(bt.Model(surveys.survey(scale)), truth)
    pilot = Pilot(fit.model, fit.points)
    factor = pilot.pooling(pilot.coefficients)[0]
    assert factor == pytest.approx(population_factor(fit.model, fit.points), rel=0.01)


def test_nearly_foregone_choices_give_the_width_of_the_exact_posterior():
    pilot = known(bt.Model(surveys.survey(BINARY, objects=2)), {"log_worth": [3, -3]})
    gap, losses = np.linspace(0, 20, 4001), np.arange(12)
    posterior = stats.binom.pmf(losses[:, None], 300, expit(-gap)) * stats.norm.pdf(gap, 0, 8**0.5)
    below = posterior.cumsum(1) / posterior.sum(1, keepdims=True)
    widths = (gap[(below < 0.975).sum(1)] - gap[(below < 0.025).sum(1)]) / 2
    exact = stats.binom.pmf(losses, 300, expit(-6)) @ widths
    assert bt.plan(pilot, judges=300)["half_width"][0] == pytest.approx(exact, rel=0.1)


def test_a_covariate_effect_needs_four_times_the_judges():
    model = bt.Model(surveys.survey(BINARY), worth="~ sex", judges=None)
    pilot = known(model, {"log_worth": np.zeros((2, 4))})
    asked = {"judges": 1600, "difference": 0.2, "covariate": {"sex": ["f", "m"]}}
    of_pair, of_one = (bt.plan(pilot, between=b, **asked)["power"][0] for b in (["A", "B"], "A"))
    assert of_pair == pytest.approx(stats.norm.sf(1.96 - 0.2 / np.sqrt(8 / 1600)), abs=0.01)
    assert of_one == pytest.approx(stats.norm.sf(1.96 - 0.2 / np.sqrt(3 / 1600)), abs=0.01)
    stated = bt.plan(**STATED | {"spread": 0.01, "taste": 0} | asked | {"covariate": True})
    assert stated["power"][0] == pytest.approx(of_pair, abs=0.01)


def test_the_number_of_groups_sets_a_floor():
    frame = surveys.frame_of(BINARY).assign(scene=np.arange(72) % 9)
    model = bt.Model(surveys.long(frame, BINARY), groups="scene", judges=None)
    pilot = known(model, LEVEL | {"scene_scale": 0.1})
    assert bt.plan(pilot, judges=10)["groups"][0] == 9
    widths = bt.plan(pilot, judges=10**6, groups=[4, 16])["half_width"].to_numpy()
    assert widths == pytest.approx(1.96 * 0.1 * np.sqrt([2 / 4, 2 / 16]), rel=0.01)


def test_there_are_no_more_classrooms_than_judges():
    frame = surveys.frame_of(BINARY).assign(room=np.arange(72) // 12)
    pilot = known(bt.Model(surveys.long(frame, BINARY), groups="room"), LEVEL)
    assert bt.plan(pilot, judges=[4, 40])["groups"].tolist() == [4, 6]


def test_only_with_tastes_do_more_judges_beat_more_pairs():
    grid = STATED | {"objects": 5, "judges": [100, 200], "pairs": [10, 20]}
    _, more_pairs, more_judges, _ = bt.plan(**grid | {"taste": 0})["half_width"]
    assert more_judges == pytest.approx(more_pairs, rel=0.001)
    _, more_pairs, more_judges, _ = bt.plan(**grid | {"taste": 2})["half_width"]
    assert more_judges < 0.8 * more_pairs


def test_scales_keep_the_information_of_a_logistic_preference_cut_in_equal_parts():
    level = STATED | {"spread": 0.01, "taste": 0, "judges": 1000}
    table = bt.plan(**level, scale=["choice", "ties", FIVE, "slider"])
    assert table["scale"].tolist() == ["choice", "ties", "5 points", "slider"]
    information = (1 - 1 / np.array([2, 3, 5, np.inf]) ** 2) / 3
    information[-1] *= np.pi / 3  # marks are nearly normal, and their ranks keep 3 / pi of that
    expected = level_width(1000, 4 * information)
    assert table["half_width"].to_numpy() == pytest.approx(expected, rel=0.03)
    assert "forced choice" in table.attrs["note"]


def test_a_plan_is_the_same_in_another_process(taste_fit):
    asked = {"judges": [20, 40], "pairs": [3, 6], "difference": 0.3, "seed": 2}
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        elsewhere = bt.plan(taste_fit, executor=pool, **asked)
    pd.testing.assert_frame_equal(elsewhere, bt.plan(taste_fit, **asked), check_exact=True)


def test_an_approximate_pilot_gives_the_same_plan(taste_fit):
    shared = taste_fit.model.design.less_judge_effects(taste_fit.points)
    approximate = replace(taste_fit, parameters=shared[None], settings={"seed": 1, "error": 0.0})
    assert approximate.is_approximate
    pd.testing.assert_frame_equal(bt.plan(approximate, judges=80), bt.plan(taste_fit, judges=80))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"judges": [20, 0]}, "numbers of judges"),
        ({"judges": []}, "numbers of judges"),
        ({"pairs": 2.5}, "numbers of pairs"),
        ({"judges": range(1, 300)}, "200 at most"),
        ({"objects": 10**9}, "at most 300 objects"),
        ({"taste": None}, "needs 'taste'"),
        ({"spread": np.nan}, "spread=nan"),
        ({"skip_rate": 1}, "skip_rate=1"),
        ({"scale": "likert"}, "'slider'"),
        ({"groups": 3}, "fitted with groups"),
        ({"covariate": True}, "add difference"),
    ],
)
def test_an_impossible_request_is_refused(change, words):
    with pytest.raises(bt.SpecError, match=words):
        bt.plan(**STATED | change)


@pytest.mark.parametrize(
    ("options", "asked", "words"),
    [
        ({}, {"taste": 1}, "not both"),
        ({}, {"difference": 1, "between": ["A", "Z"]}, "'Z' is not an object"),
        ({}, {"difference": 1, "between": ["A", "A"]}, "two different objects"),
        ({}, {"difference": 1, "covariate": {"sex": ["f", "m"]}}, "not a covariate"),
        ({"worth": "~ sex"}, {"difference": 1, "covariate": {"sex": ["f", "f"]}}, "no room"),
        ({"missing": bt.MNAR()}, {}, r"missing=MCAR\(\)"),
        ({"classes": bt.LatentClasses(2)}, {}, "latent classes"),
        ({"judges": bt.JudgeEffects(scale_use=True)}, {}, r"judges=JudgeEffects\(\)"),
    ],
)
def test_what_a_pilot_cannot_tell_is_refused(options, asked, words):
    pilot = known(bt.Model(surveys.survey(TIES, skipped=0.1), **options), {})
    with pytest.raises(ValueError, match=words):
        bt.plan(pilot, judges=20, **asked)


def test_a_pilot_without_judges_plans_single_comparisons_only():
    pilot = known(bt.Model(surveys.long(surveys.frame_of(BINARY), BINARY, judge=None)), LEVEL)
    assert bt.plan(pilot, judges=600)["half_width"][0] == pytest.approx(level_width(100), rel=0.03)
    with pytest.raises(bt.SpecError, match="tastes would matter"):
        bt.plan(pilot, judges=100, pairs=6)


def test_the_plot_has_a_line_for_each_number_of_pairs():
    table = bt.plan(**STATED | {"judges": [40, 20]}, pairs=[3, 6])
    figure = bt.plots.plan(table)
    drawn = [line.get_ydata().tolist() for line in figure.axes[0].lines]
    assert drawn == table.pivot_table("half_width", "pairs", "judges").to_numpy().tolist()
    plt.close(figure)


def test_the_command_writes_the_plan_of_a_saved_fit(plain_fit, tmp_path, capsys):
    plain_fit.save(tmp_path / "fit.nc")
    out, plot = tmp_path / "plan.csv", tmp_path / "plan.svg"
    values = plain_fit.model.data.covariates["sex"].unique().tolist()
    command = ["plan", str(tmp_path), "--judges", "20,40", "--difference", "0.5", "--out", str(out)]
    command += ["--covariate", f"sex={values[0]},{values[1]}"]
    assert main([*command, "--plot", str(plot)]) == 0
    expected = bt.plan(plain_fit, judges=[20, 40], difference=0.5, covariate={"sex": values})
    pd.testing.assert_frame_equal(pd.read_csv(out), expected, rtol=1e-4)
    assert "<svg" in plot.read_text()
    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err
