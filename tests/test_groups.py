from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_bt as bt
from tests import surveys

WORTHS = np.array([1.0, 0.3, -0.3, -1.0])


def crossed(scenes=8, judges=20, spread=1.0):
    """Simulated choices of every pair in every scene, and each scene's true log-worths."""
    rng = np.random.default_rng(0)
    own = WORTHS + rng.normal(0, spread, (scenes, 4))
    taste = rng.normal(0, 0.5, (judges, 4))
    rows = [
        (f"j{judge}", f"s{scene}", "ABCD"[a], "ABCD"[b], (own[scene] + taste[judge]) @ signs)
        for judge in range(judges)
        for scene in range(scenes)
        for a, b in combinations(range(4), 2)
        for signs in [np.eye(4)[a] - np.eye(4)[b]]
    ]
    frame = pd.DataFrame(rows, columns=["judge", "scene", "first", "second", "eta"])
    answer = np.where(rng.random(len(frame)) < expit(frame.pop("eta")), 1, -1)
    return frame.assign(answer=answer), own - own.mean(1, keepdims=True)


def model_of(frame, **options):
    return bt.Model(surveys.long(frame, surveys.BINARY), **{"groups": ["scene"]} | options)


@pytest.fixture(scope="module")
def fit():
    return model_of(crossed()[0]).fit(seed=1)


def test_a_groups_worths_are_those_of_its_own_answers(fit):
    frame, _ = crossed()
    table = fit.group_worths("scene")
    assert table.index.names == ["scene", "object"] and len(table) == 32
    for scene, rows in frame.groupby("scene"):
        alone = bt.fit_ml(model_of(rows, groups=(), judges=None)).worth()
        gaps = (table.loc[scene, "log_worth"] - alone["log_worth"]) / alone["log_sd"]
        assert abs(gaps).max() < 1.5
    np.testing.assert_allclose(table["worth"].groupby(level=0).sum(), 1)


def test_intervals_are_as_wide_as_the_groups_differ(fit):
    between = fit.group_worths()["log_worth"].unstack().std().mean() / np.sqrt(8)
    assert fit.worth()["log_sd"].mean() == pytest.approx(between, rel=0.3)
    assert fit.model.replace(groups=()).fit(seed=1).worth()["log_sd"].mean() < 0.6 * between


def test_a_prediction_averages_over_whatever_is_new(fit):
    new = pd.DataFrame({"first": "A", "second": "B", "judge": ["j0", "new"] * 2})
    table = fit.predict(new.assign(Scene=["s0", "s0", "new", None]))
    assert table["known_scene"].tolist() == [True, True, False, False]

    draws = fit.extend("judge_effects")["posterior"].to_dataset().stack(point=["chain", "draw"])
    tastes = fit.idata["judge_effects"].to_dataset().stack(point=["chain", "draw"])["taste"]
    lead = (draws["log_worth"].sel(object="A") - draws["log_worth"].sel(object="B")).values
    taste = -np.diff(tastes[tastes["taste_judge"] == "j0"].values[:2], axis=0)[0]
    shift = -np.diff(draws["scene"][draws["scene_level"] == "s0"].values[:2], axis=0)[0]
    noise = np.sqrt(2) * np.random.default_rng(0).normal(size=(2, 200, len(lead)))
    new_taste, new_shift = noise * [[draws["taste_scale"].values], [draws["scene_scale"].values]]
    expected = [expit(lead + s + t).mean() for s in (shift, new_shift) for t in (taste, new_taste)]
    np.testing.assert_allclose(table["p_first"], expected, atol=0.012)
    assert fit.win_probabilities().loc["A", "B"]["win"] == pytest.approx(expected[3], abs=0.005)


def test_the_populations_worths_are_the_pooled_estimate_from_endless_groups():
    model = model_of(crossed(2, 2)[0])
    point = np.zeros(model.priors.size)
    point[model.design.slices["worth"]] = WORTHS
    for name, value in {"scene_scale": 1.2, "taste_scale": 0.9}.items():
        point[model.priors.scales[name].positions] = value
    own = WORTHS + np.random.default_rng(0).normal(0, 1.5, (100_000, 4))
    rows = [
        ("ABCD"[a], "ABCD"[b], answer, round(expit(answer * (own[:, a] - own[:, b])).sum()))
        for a, b in combinations(range(4), 2)
        for answer in (1, -1)
    ]
    frame = pd.DataFrame(rows, columns=["first", "second", "answer", "n"])
    pooled = bt.fit_ml(bt.Model(surveys.long(frame, surveys.BINARY, judge=None, count="n")))
    ours = surveys.frozen_fit(model, np.tile(point, (4, 1))).worth()["log_worth"]
    np.testing.assert_allclose(ours, pooled.worth()["log_worth"], atol=0.015)


def test_a_column_of_groups_that_copies_the_judges_is_their_taste():
    frame = crossed(2, 12)[0].assign(who=lambda rows: rows["judge"])
    as_groups, as_taste = model_of(frame, groups="who", judges=None), model_of(frame, groups=())
    ours, theirs = (bt.fit_ml(model) for model in (as_groups, as_taste))
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood, abs=1e-6)
    pd.testing.assert_frame_equal(ours.worth(), theirs.worth(), atol=1e-5)


def test_groups_are_saved_with_their_column(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bt.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.group_worths(), fit.group_worths())
    assert bt.plots.group_worths(loaded).axes[0].get_xlabel() == "scene"


def test_an_object_that_a_group_never_met_is_as_uncertain_as_the_groups_differ(fit):
    frame, _ = crossed()
    lacking = (frame["scene"] == "s0") & (frame["second"] == "D")
    spread = model_of(frame[~lacking]).fit(seed=1).group_worths()["log_sd"]
    assert spread["s0", "D"] > 2 * spread.drop("s0").max()


@pytest.mark.parametrize("name", ["worth", "taste", "my scene/shot", "slope", "?"])
def test_any_name_will_do_for_a_column(name):
    model = model_of(crossed(2, 3)[0].rename(columns={"scene": name}), groups=[name])
    assert len(model.priors.scales) == 2 and model.design.group_effects[0].column == name
    assert np.isfinite(model.to_pymc().point_logps()["answer"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"scene": "one"}, {}, "has the one level"),
        ({"scene": lambda rows: rows.index}, {}, "groups nothing"),
        ({"scene": lambda rows: rows["scene"].mask(rows.index == 3)}, {}, "has no name in"),
        ({"scene": lambda rows: rows["scene"].mask(rows.index == 3, "S0")}, {}, "rename one"),
        ({}, {"groups": ["sceen"]}, "sceen"),
        ({}, {"groups": ["judge"]}, "names the judges"),
        ({}, {"groups": ["scene", "Scene"]}, "each column once"),
        ({}, {"classes": bt.LatentClasses(2)}, "cannot go with classes"),
    ],
)
def test_groups_that_cannot_serve_are_refused(change, options, message):
    with pytest.raises((bt.DataError, bt.SpecError), match=message):
        model_of(crossed(2, 3)[0].assign(**change), **options)
