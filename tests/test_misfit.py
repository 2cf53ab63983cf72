from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.checks import judge_fit
from bayes_bt.checks.new_judges import NewJudges
from bayes_bt.cli.advice import reword
from tests import surveys
from tests.surveys import BINARY, FIVE, FOUR, METRIC, TIES

LOG_WORTH = np.linspace(2.4, -2.4, 10)
OBJECTS = list("ABCDEFGHIJ")
PLANTED = ["random", "reversed", "side", "disagrees"]


def choices(planted=(), *, taste=0.5, seed=0, judges=30, rounds=2):
    """Simulated choices. Each planted judge is named after a word of the flag that is due."""
    rng, frames = np.random.default_rng(seed), []
    pairs = np.tile([*combinations(range(10), 2)], (rounds, 1))
    for judge in [*planted, *(f"j{at}" for at in range(judges - len(planted)))]:
        own = LOG_WORTH[[4, 7, 1, 9, 2, 5, 8, 0, 6, 3]] if judge == "disagrees" else LOG_WORTH
        own = own + rng.normal(0, taste, 10)
        first, second = rng.permuted(pairs, axis=1).T
        honest = expit(own[first] - own[second])
        chance = {"random": 0.5, "reversed": 1 - honest, "side": 0.9}.get(judge, honest)
        answer = np.where(rng.random(len(pairs)) < chance, 1, -1)
        sides = {"first": np.take(OBJECTS, first), "second": np.take(OBJECTS, second)}
        frames.append(pd.DataFrame({"judge": judge, **sides, "answer": answer}))
    return pd.concat(frames, ignore_index=True)


def fit_at(model, **values):
    """A fit whose draws all have these values, and zero for the rest."""
    point = np.zeros(model.priors.size)
    for name, value in values.items():
        scale = model.priors.scales.get(name)
        point[scale.positions if scale else model.design.slices[name]] = value
    return surveys.frozen_fit(model, np.tile(point, (100, 1)))


def flags(table):
    return table["flag"][table["flag"] != ""].to_dict()


@pytest.fixture(scope="module")
def planted_fit():
    data = surveys.long(choices(PLANTED), BINARY, objects=OBJECTS)
    return bt.Model(data).fit(seed=1, draws=500, cores=1)


def assert_each_has_its_reason(table):
    found = flags(table)
    assert {*found} == {*PLANTED}
    for judge, flag in found.items():
        assert [word for word in PLANTED if word in flag] == [judge]


def test_each_kind_of_judge_gets_its_own_reason(planted_fit):
    assert_each_has_its_reason(planted_fit.judge_fit())


@pytest.mark.parametrize("options", [{"judges": None}, {"sampler": "marginal"}], ids=str)
def test_the_reasons_need_no_draws_of_the_tastes(planted_fit, options):
    model = planted_fit.model.replace(judges=options.get("judges", "auto"))
    fit = model.fit(seed=1, sampler=options.get("sampler", "auto"), cores=1)
    assert_each_has_its_reason(fit.judge_fit())


def test_the_population_is_estimated_again_without_the_flagged(planted_fit):
    new, judges = NewJudges(planted_fit), planted_fit.model.data.judges
    crowd = new.matching(~judges.isin(PLANTED))
    spread = planted_fit.log_worth_values(of="typical").mean(0).std()
    assert new.crowd.taste > 0.75 and crowd.taste == pytest.approx(0.5, abs=0.15)
    assert crowd.gain > 1 and crowd.gain * spread == pytest.approx(LOG_WORTH.std(), abs=0.15)


def test_a_loaded_fit_has_the_same_tables(planted_fit, tmp_path):
    planted_fit.save(tmp_path / "fit.nc")
    loaded = bt.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.judge_fit(), planted_fit.judge_fit())
    pd.testing.assert_frame_equal(loaded.object_fit(), planted_fit.object_fit())


def test_the_finding_gives_reasons_and_a_remedy_but_no_names():
    frame = choices(["random", "disagrees"]).assign(judge=lambda rows: "Dr " + rows["judge"])
    model = bt.Model(surveys.long(frame, BINARY, objects=OBJECTS))
    diagnosis = fit_at(model, worth=LOG_WORTH, taste_scale=0.5).diagnose()
    (finding,) = [each for each in diagnosis.problems if each.check == "Judges"]
    assert "1 of 30 judges: answers look random (1)" in finding.message
    assert "Dr" not in finding.message and "fit." not in reword(finding.message)
    assert model.replace(**finding.remedies[0].changes).judges.scale_use


@pytest.mark.parametrize("judges", ["auto", None])
def test_strong_tastes_are_not_taken_for_carelessness(judges):
    alarms = 0
    for seed in range(10):
        data = surveys.long(choices(taste=3, seed=seed, rounds=1), BINARY, objects=OBJECTS)
        # A model without tastes sees the worths flattened.
        values = {"worth": LOG_WORTH, "taste_scale": 3} if judges else {"worth": LOG_WORTH / 2.7}
        table = fit_at(bt.Model(data, judges=judges), **values).judge_fit()
        alarms += table["flag"].isin(judge_fit.CARELESS).any()
    assert alarms <= 1


def test_the_statistics_agree_with_sums_by_hand():
    frame = surveys.frame_of(TIES, objects=10, skipped=0.2)
    log_worth = pd.Series(LOG_WORTH / 2, OBJECTS)
    model = bt.Model(surveys.long(frame, TIES, objects=OBJECTS), judges=None)
    fit = fit_at(model, worth=log_worth, tie=0.3)
    frame = frame.dropna()
    for table, name, rows in (
        (fit.judge_fit(), "j3", frame.query("judge == 'j3'")),
        (fit.object_fit(), "B", frame.query("first == 'B' or second == 'B'")),
    ):
        eta = log_worth[rows["first"]].to_numpy() - log_worth[rows["second"]].to_numpy()
        score, total = rows["answer"].to_numpy(), 2 * np.cosh(eta / 2) + np.exp(0.3)
        mean = 2 * np.sinh(eta / 2) / total
        variance, following = 2 * np.cosh(eta / 2) / total - mean**2, score * np.tanh(eta / 8)
        products = [
            a.answer * b.answer * (1 if (a.first == shared) == (b.first == shared) else -1)
            for a, b in combinations(rows.itertuples(), 2)
            for shared in {a.first, a.second} & {b.first, b.second}
            if a.judge == b.judge and name in (shared, a.judge)
        ]
        expected = {
            "answers": len(rows),
            "agreement": following.sum() / abs(following).sum(),
            "consistency": sum(products) / sum(map(abs, products)),
            "infit": ((score - mean) ** 2).sum() / variance.sum(),
            "outfit": ((score - mean) ** 2 / variance).mean(),
            "side_bias": score.sum() / abs(score).sum(),
            "ties": (score == 0).mean(),
        }
        assert table.loc[name].drop("flag").to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scale", "options", "columns"),
    [
        (METRIC, {"judges": bt.JudgeEffects(scale_use=True)}, ["centre", "ends"]),
        (METRIC, {"family": bt.Beta(ends="squeeze", precision="~ age")}, ["centre", "ends"]),
        (FIVE, {"family": bt.Cumulative(), "worth": "~ sex", "position": "~ 1"}, ["ties", "ends"]),
        (FOUR, {"objects": "~ size", "residual": True, "groups": ["sex"]}, ["ends"]),
        (TIES, {"missing": bt.MCAR()}, ["ties"]),
        (TIES, {"classes": bt.LatentClasses(2)}, ["ties"]),
        (BINARY, {"dependence": bt.Dependence()}, []),
    ],
    ids=str,
)
def test_a_model_s_own_answers_have_an_infit_near_one(scale, options, columns):
    model = bt.Model(surveys.survey(scale, judges=300, masses=True, skipped=0.1), **options)
    point = model.priors.centre()
    point[: model.design.size] += surveys.random_vector(model)
    share = bt.results.prediction.replicate(model, point[None], np.random.default_rng(0))[0]
    fit = surveys.frozen_fit(model.on(replace(model.data, share=share)), np.tile(point, (100, 1)))
    table = fit.judge_fit()
    assert [*table][6:] == [*columns, "flag"] and len(flags(table)) <= 1
    assert fit.object_fit()["infit"].mean() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("scale", "change", "reason"),
    [
        (TIES, lambda share: np.where(np.arange(len(share)) % 8, 0.5, share), "many ties"),
        (FIVE, lambda share: np.where(share == 0.5, 0.5, share > 0.5), "many answers at the ends"),
    ],
)
def test_an_odd_use_of_the_scale_is_not_called_careless(scale, change, reason):
    truth = {"log_worth": LOG_WORTH / 2, "taste_scale": 0.3, "tie": [0] * (len(scale.levels) // 2)}
    data = surveys.simulated(scale, truth, objects=10)
    data = replace(data, share=np.where(data.judge == 0, change(data.share), data.share))
    fit = fit_at(bt.Model(data), worth=LOG_WORTH / 2, taste_scale=0.3)
    assert flags(fit.judge_fit()) == {"j0": reason}


def test_counted_winners_with_no_judges_show_an_erratic_object():
    frame, rng = choices(taste=0), np.random.default_rng(1)
    with_e = (frame[["first", "second"]] == "E").any(axis=1)
    first_won = np.where(with_e, rng.random(len(frame)) < 0.5, frame["answer"] == 1)
    sides = frame[["first", "second"]].to_numpy()
    games = pd.DataFrame(np.where(first_won[:, None], sides, sides[:, ::-1]), columns=["w", "l"])
    data = bt.Comparisons.from_winners(
        games.value_counts().reset_index(), winner="w", loser="l", count="count", objects=OBJECTS
    )
    fit = fit_at(bt.Model(data), worth=LOG_WORTH)
    table = fit.object_fit()
    assert flags(table) == {"E": "more upsets than its worth allows"}
    assert [*table] == ["answers", "agreement", "infit", "outfit", "flag"]
    assert (table["answers"] == 30 * 2 * 9).all()
    assert [each.check for each in fit.diagnose().findings][-2:] == ["Groups", "Objects"]
    with pytest.raises(bt.SpecError, match="no judges"):
        fit.judge_fit()


def test_an_object_that_is_loved_or_hated_divides_the_judges():
    frame = choices()
    love = np.where(frame["judge"].str[1:].astype(int) % 2, 1, -1)
    toward = (frame["first"] == "E").astype(int) - (frame["second"] == "E")
    frame["answer"] = np.where(toward, toward * love, frame["answer"])
    model = bt.Model(surveys.long(frame, BINARY, objects=OBJECTS))
    fit = fit_at(model, worth=LOG_WORTH, taste_scale=0.7)
    assert flags(fit.object_fit()) == {"E": "divides the judges"}


def test_the_ranking_without_the_flagged_is_a_fit_to_the_rest():
    frame = choices(["reversed", "disagrees"])
    # Only the reversed judge joins Y and Z to the rest, and only that judge saw X.
    extra = [("reversed", "A", "X"), ("reversed", "A", "Y"), ("j0", "Y", "Z")]
    whole = pd.concat([frame, pd.DataFrame(extra, columns=frame.columns[:3]).assign(answer=1)])
    model = bt.Model(surveys.long(whole, BINARY, objects=[*OBJECTS, *"XYZ"]), judges=None)
    table = model.fit(seed=1, cores=1).without_flagged(cores=1)
    rest = surveys.long(frame.query("judge != 'reversed'"), BINARY)
    expected = bt.fit_ml(bt.Model(rest, judges=None)).worth()["worth"]
    np.testing.assert_allclose(table["worth_without"][OBJECTS], expected[OBJECTS], rtol=0.03)
    assert table["rank_without"][[*"XYZ"]].isna().all() and table["rank"].notna().all()
    assert table.columns.name == "without 1 flagged judge and 3 objects that only they connect"
