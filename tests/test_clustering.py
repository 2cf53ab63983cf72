import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_bt as bt
from bayes_bt import plots
from bayes_bt.checks import clustering
from bayes_bt.data.privacy import trimmed
from tests import surveys
from tests.surveys import BINARY

WORTH = np.linspace(1, -1, 6)


def study(seed=0, *, prompt=0.0, classroom=0.0, sex=0.0, age=0.0, judges=60, each=30):
    """Simulated choices with tastes, and these spreads of shifts by each column."""
    rng = np.random.default_rng(seed)
    judge, size = np.repeat(np.arange(judges), each), judges * each
    first = rng.integers(6, size=size)
    second = (first + rng.integers(1, 6, size=size)) % 6
    level, years = rng.integers(12, size=size), rng.integers(18, 70, judges)[judge]
    own = WORTH + rng.normal(0, 0.6, (judges, 6))[judge] + rng.normal(0, prompt, (12, 6))[level]
    own += rng.normal(0, classroom, (10, 6))[judge // 2 % 10]
    own += np.outer(sex * (judge % 2 - 0.5) + age * (years - 44) / 15, [1, -1, 0, 0, -1, 1])
    eta = own[range(size), first] - own[range(size), second]
    names = np.array([*"ABCDEF"])
    columns = {
        "judge": judge,
        "first": names[first],
        "second": names[second],
        "answer": np.where(rng.random(size) < expit(eta), 1, -1),
        "prompt": level + 2,
        "classroom": judge // 2 % 10,
        "sex": np.array(["f", "m"])[judge % 2],
        "age": years,
    }
    return pd.DataFrame(columns)


def fitted(frame, **options):
    return surveys.normal_fit(bt.Model(surveys.long(frame, BINARY), judges=None, **options))


def finding(fit):
    return next(clustering.groups(fit))


@pytest.mark.parametrize(
    ("column", "changes"),
    [
        ("prompt", {"groups": ["prompt"]}),
        ("classroom", {"groups": ["classroom"]}),
        ("sex", {"worth": "~ sex"}),
        ("age", {"worth": "~ age"}),
    ],
)
def test_the_column_that_shifts_the_worths_is_named_with_its_remedy(column, changes):
    fit = fitted(study(**{column: 1.0}))
    (found,) = [each for each in fit.diagnose().problems if each.check == "Groups"]
    assert [remedy.changes for remedy in found.remedies] == [changes]
    if "worth" in changes:
        assert finding(surveys.normal_fit(fit.model.replace(**changes))).ok


def test_clean_studies_with_many_columns_seldom_raise_an_alarm():
    alarms = 0
    for seed in range(30):
        frame, rng = study(seed, judges=30, each=15), np.random.default_rng([seed, 1])
        by_row = {f"r{n}": rng.integers(n, size=len(frame)) for n in range(2, 12)}
        by_judge = {f"j{n}": rng.integers(n, size=30)[frame["judge"]] for n in range(2, 12)}
        alarms += not finding(fitted(frame.assign(**by_row, **by_judge))).ok
    assert alarms <= 1


@pytest.mark.parametrize("prompt", [0.0, 1.0])
def test_copies_of_the_answer_the_objects_and_the_judges_are_no_groups(prompt):
    frame, rng = study(prompt=prompt), np.random.default_rng(1)
    won = frame["answer"] == 1
    expected = won == (frame["first"] < frame["second"])
    copies = {
        "pair": frame["first"] + frame["second"],
        "left_id": frame["first"].map(ord),
        "picked": frame["first"].where(won, frame["second"]),
        "key": np.where(won, "f", "j"),
        "hit": expected,
        "ms": 100 * rng.poisson(np.where(expected, 8, 11)),
        "seconds": rng.lognormal(-1.0 * expected),
        "confidence": np.where(rng.random(len(frame)) < 0.3 + 0.4 * expected, "high", "low"),
        "login": frame["judge"] + 100,
        "row": frame.index,
        "comment": [f"remark {at}" for at in frame.index],
    }
    found = finding(fitted(frame.assign(**copies)))
    assert found.ok == (not prompt)
    assert found.ok or ("'prompt'" in found.message and "also" not in found.message)


def test_winners_and_counts_are_searched_like_single_answers():
    frame = study(prompt=1.0)
    sides = frame[["first", "second"]].to_numpy()
    frame["won"], frame["lost"] = np.where(frame[["answer"]] == 1, sides, sides[:, ::-1]).T
    counts = frame.value_counts(["won", "lost", "prompt"]).reset_index()
    data = bt.Comparisons.from_winners(counts, winner="won", loser="lost", count="count")
    assert finding(surveys.normal_fit(bt.Model(data))).remedies[0].words == "groups=['prompt']"


def test_a_column_with_blanks_is_named_with_what_to_mend():
    frame = study(prompt=1.0)
    found = finding(fitted(frame.assign(prompt=frame["prompt"].where(frame.index != 7))))
    assert not found.ok and not found.remedies and "row 7" in found.message


def test_a_saved_fit_says_that_it_lacks_columns():
    data = trimmed(surveys.long(study(prompt=1.0), BINARY), [], [], [])
    found = finding(surveys.normal_fit(bt.Model(data, judges=None)))
    assert found.ok and "lacks 4 unused columns" in found.message


@pytest.mark.parametrize(
    ("name", "formula", "doubted"),
    [
        *((name, "~ {}", True) for name in ("prompt", "classroom_id", "SchoolID", "item_no")),
        *((name, "~ {}", False) for name in ("years", "season", "cab", "prompt_length", "paid")),
        ("prompt", "~ C({})", False),
        ("prompt", "~ I({} == 3)", False),
        ("prompt", "~ sex", False),
    ],
)
def test_ids_used_as_a_number_raise_a_doubt(name, formula, doubted):
    data = surveys.long(study(judges=6).rename(columns={"prompt": name}), BINARY)
    doubts = bt.Model(data, worth=formula.format(name), judges=None).doubts
    assert [f"C({name})" in d and f"groups=['{name}']" in d for d in doubts] == [True] * doubted


def test_two_ids_are_a_fair_code():
    frame = study(judges=6).assign(group=lambda rows: rows["judge"] % 2 + 1)
    assert not bt.Model(surveys.long(frame, BINARY), worth="~ group").doubts


def test_the_check_by_pair_reads_each_answer_from_the_pairs_side():
    frame = study()
    table = fitted(frame).predictive_check("pair")
    for (one, other), row in table.iterrows():
        own = frame[frame[["first", "second"]].isin([one, other]).all(axis=1)]
        wins = (own["first"] == one) == (own["answer"] == 1)
        assert row["observed"] == pytest.approx(wins.mean())
    assert len(table) == 15 and abs(table["observed"] - table["expected"]).max() < 0.15


def test_the_check_by_a_column_shows_each_objects_wins_in_each_level():
    frame = study(prompt=1.0)
    fit = fitted(frame)
    table = fit.predictive_check("prompt")
    own = frame[(frame["prompt"] == 13) & (frame[["first", "second"]] == "C").any(axis=1)]
    wins = (own["first"] == "C") == (own["answer"] == 1)
    assert table.loc[("13", "C"), "observed"] == pytest.approx(wins.mean())
    assert (table["p_value"] < 0.05).mean() > 0.3
    assert (fitted(study()).predictive_check("prompt")["p_value"] < 0.05).mean() < 0.12
    assert fit.predictive_check("age").index.get_level_values("age").nunique() == 4
    assert "60 of 72" in plots.predictive(table).get_suptitle()
    with pytest.raises(bt.SpecError, match="predictive_check"):
        plots.predictive(fit.worth())
    with pytest.raises(bt.SpecError, match="Did you mean 'prompt'"):
        fit.predictive_check("promt")


def test_tastes_do_not_hide_a_difference_between_kinds_of_judge():
    fit = bt.Model(surveys.long(study(sex=1.5), BINARY)).fit(seed=1)
    assert fit.model.judges and finding(fit).remedies[0].changes == {"worth": "~ sex"}
    table = fit.predictive_check("sex")
    # C and D are the objects on which the sexes agree.
    assert (table["p_value"].drop(["C", "D"], level="object") < 0.05).mean() >= 0.75
