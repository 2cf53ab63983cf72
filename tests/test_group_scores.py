"""Cross-validation by the levels of a column."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_expit, logsumexp

import bayes_bt as bt
from bayes_bt.results.pointwise import observations
from tests import surveys

SCALES = {"taste_scale": 0.8, "scene_scale": 1.1, "room_scale": 0.9, "school_scale": 0.6}


def study(scale=surveys.BINARY, objects=3, skipped=0.0):
    """Of six judges, four see both scenes. Two sit in each room, and four in the first school."""
    frames = [
        surveys.frame_of(scale, objects=objects, judges=6, skipped=skipped, seed=seed).assign(
            scene=scene
        )
        for seed, scene in enumerate("uv")
    ]
    frame = pd.concat(frames, ignore_index=True)
    number = frame["judge"].str[1:].astype(int)
    frame = frame.assign(room=number // 2, school=number // 4, copy=frame["judge"])
    return frame[(number < 4) | (frame["scene"] == "u")]


def points_of(model, draws=3):
    points = np.random.default_rng(0).normal(0, 0.4, (draws, model.priors.size))
    for name, block in model.priors.scales.items():
        points[:, block.positions] = SCALES.get(name, 0.3) * np.linspace(0.8, 1.2, draws)[:, None]
    return points


def table(model, unit, points):
    return observations(surveys.frozen_fit(model, points_of(model)), unit).table(points)


def over_the_prior(model, point, rows, fresh, draws=100_000):
    """The mean likelihood of some rows, with some holders' effects drawn from their priors."""
    rng, design = np.random.default_rng(1), model.design
    vectors = np.tile(point[: design.size], (draws, 1))
    for name, holders in fresh.items():
        at = design.positions(name).ravel()
        at = at[design.effects[name].levels.get_level_values(0).isin(holders)]
        scale = point[model.priors.scales[f"{name}_scale"].positions]
        vectors[:, at] = scale * rng.standard_normal((draws, len(at)))
    logs = model.counting(model.data.count * np.asarray(rows)).likelihood.total(vectors)
    return logsumexp(logs) - np.log(draws)


def tasting(frame, scale=surveys.BINARY, **options):
    return bt.Model(surveys.long(frame, scale), **{"judges": bt.JudgeEffects()} | options)


@pytest.mark.parametrize("missing", [None, bt.MCAR(), bt.MNAR()], ids=str)
def test_a_scene_is_scored_with_its_shifts_and_its_own_judges_integrated_out(missing):
    frame = study(surveys.TIES, skipped=0.2)
    model = tasting(frame, surveys.TIES, groups=["scene"], missing=missing)
    points = points_of(model)
    own = {effect.name: ["j4", "j5"] for effect in model.design.judge_effects}
    fresh = {"u": own | {"scene": ["u"]}, "v": {"scene": ["v"]}}
    expected = [over_the_prior(model, points[0], frame["scene"] == s, fresh[s]) for s in "uv"]
    np.testing.assert_allclose(table(model, "scene", points)[0], expected, atol=0.06)


def test_a_school_takes_its_rooms_and_their_judges_with_it_and_a_room_leaves_its_school():
    frame = study().query("scene == 'u'")
    model = tasting(frame, groups=["room", "school"])
    points, pupils = points_of(model), ["j0", "j1", "j2", "j3"]
    fresh = {"taste": pupils, "room": ["0", "1"], "school": ["0"]}
    school = over_the_prior(model, points[2], frame["school"] == 0, fresh)
    room = over_the_prior(model, points[2], frame["room"] == 0, {"taste": pupils, "room": ["0"]})
    assert table(model, "school", points)[2, 0] == pytest.approx(school, abs=0.06)
    assert table(model, "room", points)[2, 0] == pytest.approx(room, abs=0.06)


def test_a_large_classroom_agrees_with_quadrature():
    rng = np.random.default_rng(0)
    judge = np.arange(400).repeat(3)
    eta = np.where(judge < 200, 2.0, -0.5) + rng.normal(0, 1.2, 400)[judge]
    answer = np.where(rng.logistic(size=len(eta)) < eta, 1, -1)
    frame = pd.DataFrame({"judge": judge, "first": "A", "second": "B", "answer": answer})
    model = tasting(frame.assign(room=judge // 200), groups=["room"])
    points, z = points_of(model), np.linspace(-6, 6, 601)
    log_weight = -(z**2) / 2 - logsumexp(-(z**2) / 2)
    wins = (answer == 1).reshape(2, 200, 3).sum(2)
    for point, found in zip(points, table(model, "room", points), strict=True):
        room, taste = (
            np.sqrt(2) * z * point[model.priors.scales[name].positions]
            for name in ("room_scale", "taste_scale")
        )
        eta = point[0] - point[1] + room[:, None] + taste
        by_wins = [k * log_expit(eta) + (3 - k) * log_expit(-eta) for k in range(4)]
        by_room = logsumexp(by_wins + log_weight, -1)[wins].sum(1)
        np.testing.assert_allclose(found, logsumexp(by_room + log_weight, -1), atol=0.25)


def test_scale_use_is_given_for_crossed_judges_and_integrated_for_the_rest():
    frame = study(surveys.TIES)
    judges = bt.JudgeEffects(scale_use=True)
    model = tasting(frame, surveys.TIES, groups=["scene"], judges=judges)
    points, in_u = points_of(model), frame["scene"] == "u"
    expected = over_the_prior(model, points[1], ~in_u, {"scene": ["v"]})
    assert table(model, "scene", points)[1, 1] == pytest.approx(expected, abs=0.06)

    # A new judge's stretch is not centred, as in a model that is rebuilt for some rows.
    model = tasting(frame[in_u], surveys.TIES, groups=["room"], judges=judges)
    anew = model.of_rows(np.arange(len(model.data)))
    fresh = {effect.name: ["j0", "j1"] for effect in model.design.judge_effects} | {"room": ["0"]}
    points = points_of(model)
    expected = over_the_prior(anew, points[1], frame[in_u]["room"] == 0, fresh)
    assert table(model, "room", points)[1, 0] == pytest.approx(expected, abs=0.06)


def test_groups_that_copy_the_judges_are_scored_as_the_judges_are():
    frame = study(surveys.METRIC, objects=5)
    tastes = tasting(frame, surveys.METRIC)
    groups = tasting(frame, surveys.METRIC, judges=None, groups=["copy"])
    points = points_of(tastes, 5)
    expected = table(tastes, "judge", points)
    np.testing.assert_allclose(table(groups, "copy", points), expected, atol=0.06)
    np.testing.assert_allclose(table(tastes, "copy", points), expected, atol=0.02)


def test_judges_and_comparisons_are_scored_given_the_shifts_of_their_groups():
    frame = study()
    model = tasting(frame, groups=["scene"])
    points = points_of(model)
    expected = over_the_prior(model, points[0], frame["judge"] == "j1", {"taste": ["j1"]})
    assert table(model, "judge", points)[0, 1] == pytest.approx(expected, abs=0.03)
    total = model.likelihood.total(points[:, : model.design.size])
    np.testing.assert_allclose(table(model, "comparison", points).sum(1), total)


def test_a_judge_takes_along_the_groups_that_no_other_judge_met():
    frame = study().assign(sitting=lambda rows: rows["judge"] + rows["scene"])
    model = tasting(frame, groups=["sitting"])
    points, fresh = points_of(model), {"taste": ["j1"], "sitting": ["j1u", "j1v"]}
    expected = over_the_prior(model, points[2], frame["judge"] == "j1", fresh)
    assert table(model, "judge", points)[2, 1] == pytest.approx(expected, abs=0.03)


def test_draws_without_tastes_and_refits_score_a_level_given_its_judges_other_answers():
    frame = study().query("judge in ['j0', 'j1']")
    in_u, everyone = frame["scene"] == "u", {"taste": ["j0", "j1"]}

    def expected(model, point, fresh):
        whole = over_the_prior(model, point, in_u | True, everyone | fresh)
        return whole - over_the_prior(model, point, ~in_u, everyone)

    model = tasting(frame)
    points = points_of(model)
    found = table(model, "scene", model.design.less_judge_effects(points))
    assert found[1, 0] == pytest.approx(expected(model, points[1], {}), abs=0.06)

    model = tasting(frame, groups=["scene"])
    points = points_of(model)
    scored, first = observations(surveys.frozen_fit(model, points), "scene"), np.array([0])
    (found,) = scored.held_out(points, first, scored.count_without(first), None)
    assert found[1, 0] == pytest.approx(expected(model, points[1], {"scene": ["u"]}), abs=0.06)


@pytest.mark.parametrize(
    "option", [{"classes": bt.LatentClasses(2)}, {"dependence": bt.Dependence()}], ids=str
)
def test_a_joint_density_is_summed_over_a_levels_judges_and_never_split(option):
    frame = study().query("scene == 'u'")
    model = tasting(frame.assign(half=np.arange(len(frame)) % 2), judges=None, **option)
    points = points_of(model)
    by_room = table(model, "judge", points).reshape(3, 3, 2).sum(2)
    np.testing.assert_allclose(table(model, "room", points), by_room)
    with pytest.raises(bt.SpecError, match=r"split the answers of judge 'j0'.*unit='judge'"):
        table(model, "half", points)


def test_fits_are_compared_by_a_column_which_a_saved_fit_may_lack(tmp_path):
    models = {"with": tasting(study(), groups=["scene"]), "without": tasting(study())}
    fits = {name: surveys.frozen_fit(m, points_of(m, 100) / 3) for name, m in models.items()}
    result = fits["with"].loo("Scene", refit=False)
    values = fits["with"].extend("log_likelihood", unit="scene")["log_likelihood"]["answer"]
    assert values.dims == ("chain", "draw", "scene") and [*result.elpd_i["scene"]] == ["u", "v"]
    np.testing.assert_allclose(result.elpd_i, -np.log(np.exp(-values[0]).mean("draw")), atol=0.1)
    ranked = bt.compare(fits | {"with": result}, refit=False)
    assert ranked.loc["without", "elpd"] == fits["without"].loo("scene", refit=False).elpd

    for name, fit in fits.items():
        fit.save(tmp_path / f"{name}.nc")
    assert "scene" in bt.load(tmp_path / "with.nc").idata["log_likelihood"].dims
    with pytest.raises(bt.SpecError, match="columns="):
        bt.load(tmp_path / "without.nc").loo("scene")


def test_a_refit_scores_a_scene_that_moves_the_posterior_by_many_of_its_spreads():
    wins = np.array([[200, 200], [210, 190], [300, 100]])
    frame = pd.DataFrame({"scene": [*"uuvvww"], "answer": [1, -1] * 3, "n": wins.ravel()})
    frame = frame.assign(first="A", second="B")
    data = surveys.long(frame, surveys.BINARY, judge=None, count="n")
    fit = bt.Model(data, priors={"worth": bt.Prior("Normal", sigma=1)}).fit(seed=1, cores=1)

    lead = np.linspace(-3, 3, 6001)
    by_scene = wins @ log_expit([lead, -lead])
    whole = by_scene.sum(0) - lead**2 / 4
    expected = logsumexp(whole) - logsumexp(whole - by_scene, 1)
    np.testing.assert_allclose(fit.kfold(3, "scene", progress=False).elpd_i, expected, atol=0.4)
    assert fit.loo("scene", refit=False).pareto_k[2] > 0.7
    assert fit.loo("scene", progress=False).elpd_i[2] == pytest.approx(expected[2], abs=0.4)
