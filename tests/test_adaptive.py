import io
import pickle
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

import bayes_bt as bt
from bayes_bt.cli import main
from bayes_bt.data.records import standard_pairs
from bayes_bt.planning.adaptive import selection
from benchmarks.adaptive import Case, Study, errors, forecast
from tests import surveys
from tests.surveys import BINARY, FIVE, METRIC, TIES

NAMES = list("ABCDEF")


def unordered(frame):
    return [frozenset(pair) for pair in zip(frame["first"], frame["second"], strict=True)]


def answers(pairs, response=1, **columns):
    return pd.DataFrame(pairs, columns=["first", "second"]).assign(response=response, **columns)


def joint_loadings(rows, size, judges):
    """Each row's eta in the log-worths followed by every judge's tastes."""
    pair = np.eye(size)[rows.first] - np.eye(size)[rows.second]
    return np.hstack([pair, *(pair * (rows.judge == j)[:, None] for j in range(judges))])


@pytest.fixture(scope="module")
def crowd():
    """Sparse answers, so that a judge's pairs fall into blocks of several sizes."""
    study = Study(Case(1.5, 1, taste=1, judges=6), 0, objects=12).collect(60, "random", batch=10)
    design = bt.AdaptiveDesign.from_comparisons(study.design.comparisons, tastes=True, seed=0)
    design.add_pending(design.comparisons.labels().iloc[::7].assign(judge=[0, 1, 2] * 3))
    return design


def test_eliminating_the_tastes_gives_what_one_joint_normal_would(crowd):
    belief, rows = crowd._current()[0], crowd._ledger.answers
    x = joint_loadings(rows, 12, 6)
    prior = np.r_[[belief.spread**-2] * 12, [belief.taste**-2] * 72]
    signed = x * (2 * rows.share - 1)[:, None]
    mean, covariance = np.zeros(84), np.diag(1 / prior)
    noise = ndtri((np.arange(500) + 0.5) / 500)[:, None]
    for _ in range(50):
        chance = expit(signed @ mean + noise * np.sqrt((x @ covariance * x).sum(1)))
        covariance = np.linalg.inv((x.T * (chance * (1 - chance)).mean(0)) @ x + np.diag(prior))
        mean += covariance @ ((1 - chance.mean(0)) @ signed - prior * mean)
    np.testing.assert_allclose(belief.mean, mean[:12], atol=0.02)
    np.testing.assert_allclose(belief.covariance, covariance[:12, :12], rtol=0.02, atol=0.01)
    # The taste scale is where EM would leave it, under its half-normal prior.
    squares = (mean**2 + covariance.diagonal())[12:].sum()
    assert squares / belief.taste**2 == pytest.approx(72 - 1 + belief.taste**2 / 4, abs=0.2)


@pytest.mark.parametrize("judge", [1, 6])
def test_a_gain_is_the_fall_in_variance_given_the_judges_answers_and_all_pending(crowd, judge):
    (belief, response), ledger = crowd._current(), crowd._ledger
    goal = {"willing": np.ones(12), "weight": np.full(12, 1 / 12)}
    outlook = selection.prospects(
        belief, response, ledger.answers, ledger.pending, judge=judge, **goal
    )
    x = joint_loadings(ledger.answers.joined(ledger.pending), 12, 7)
    promised = selection.stranger_information(belief, response, *ledger.pending[:2])
    prior = np.diag(np.r_[[belief.spread**-2] * 12, [belief.taste**-2] * 84])
    precision = (x.T * np.r_[belief.information, promised]) @ x + prior
    first, second = standard_pairs(12)
    new = joint_loadings(ledger.pending.unanswered(first, second, judge), 12, 7)

    def variance(precision):
        covariance = np.linalg.inv(precision)[:12, :12]
        return covariance.diagonal().mean() - covariance.mean()

    for pair in (5, 40, 5, 17):
        after = precision + outlook.information[pair] * np.outer(new[pair], new[pair])
        gain = outlook.gains(pair, first[pair], second[pair])
        assert gain == pytest.approx(variance(precision) - variance(after), rel=1e-6)
        outlook.take(pair, first[pair], second[pair])
        precision = after


def test_information_is_averaged_over_the_uncertainty_of_eta(crowd):
    mean, sd = np.array([0, -4, 4, 1.3]), np.array([0, 0.5, 3, 2])
    eta = mean + sd * np.random.default_rng(0).normal(size=(100_000, 1))
    found = crowd._current()[1].mean_information(mean, sd**2)
    np.testing.assert_allclose(found, (expit(eta) * expit(-eta)).mean(0), rtol=0.02)


def test_chosen_pairs_beat_as_many_random_ones_where_worths_are_far_apart():
    chosen, random, *_ = np.mean([errors(Case(2.5, 1), run) for run in range(12)], 0)[:, 0]
    assert chosen < 0.85 * random


@pytest.mark.parametrize(
    ("scale", "family"), [(METRIC, None), (TIES, bt.Cumulative()), (FIVE, None)]
)
def test_with_many_answers_each_family_agrees_with_maximum_likelihood(scale, family):
    model = bt.Model(surveys.survey(scale, judges=600, masses=True), family, judges=None)
    own = {e.name: 1.0 if e.size == 1 else [0.5] * e.size for e in model.density.effects}
    data = model.simulate({"log_worth": [1, 0.5, -0.5, -1], **own}, seed=0)
    exact = bt.fit_ml(model.replace(data=data)).worth()
    found = bt.AdaptiveDesign.from_comparisons(data, family=family, tastes=False).worth()
    assert (abs(found["log_worth"] - exact["log_worth"]) < exact["log_sd"] / 2).all()
    np.testing.assert_allclose(found["log_sd"], exact["log_sd"], rtol=0.05)


def test_a_design_goes_on_from_where_a_fit_stands(taste_fit):
    design, exact = bt.AdaptiveDesign.from_fit(taste_fit, seed=0), taste_fit.worth()
    np.testing.assert_allclose(design.worth()["log_worth"], exact["log_worth"], atol=0.02)
    contrasts, status = taste_fit.contrasts(), design.status()
    width = (contrasts["upper"] - contrasts["lower"]).mean() / 2
    assert status.half_width == pytest.approx(width, rel=0.1)
    assert not design.notes
    design.tell(design.ask(3).assign(response=0.3))
    assert (len(design.comparisons), len(design.comparisons.judges)) == (243, 43)


def test_what_a_fit_has_beyond_the_design_is_named_and_its_columns_kept():
    model = bt.Model(surveys.survey(TIES), worth="~ sex", position="~ 1", judges=None)
    design = bt.AdaptiveDesign.from_fit(surveys.normal_fit(model), seed=0)
    assert "judge covariates; the position term" in repr(design)
    design.tell(design.ask(2, "new").assign(response=0, sex="f"))
    assert model.replace(data=design.comparisons).data.covariates["sex"].iloc[-1] == "f"


@pytest.mark.parametrize("case", [Case(1, 1, sliders=True), Case(1, 1, sliders=True, taste=0.2)])
def test_the_forecast_of_answers_is_about_what_the_target_then_takes(case):
    assert np.median([forecast(case, run) for run in range(3)]) == pytest.approx(1, abs=0.25)


def test_tastes_set_a_floor_that_only_new_judges_lower():
    study = Study(Case(1, 1, sliders=True, taste=0.7, judges=8), 0, objects=10).collect(240)
    design = bt.AdaptiveDesign.from_comparisons(study.design.comparisons, repeats=True)
    status = design.status(design.status().half_width / 2)
    assert status.more_answers == np.inf and 20 <= status.more_judges <= 32
    reached = study.collect(8000, "random", batch=1000).design.status().half_width
    assert status.floor == pytest.approx(reached, rel=0.15)


@pytest.mark.parametrize(("goal", "wanted"), [({"goal": "best"}, "AB"), ({"top": 4}, "DE")])
def test_a_goal_draws_the_pairs_to_its_boundary(goal, wanted):
    worth = dict(zip(NAMES, [3, 3, 1, -1, -1, -3], strict=True))
    rows = [
        (a, b, side, round(30 * expit(side * (worth[a] - worth[b]))))
        for a, b in combinations(NAMES, 2)
        for side in (1, -1)
    ]
    design = bt.AdaptiveDesign(NAMES, BINARY, repeats=True, seed=0, **goal)
    design.tell(pd.DataFrame(rows, columns=["first", "second", "response", "count"]))
    assert set(unordered(design.ask(5))) == {frozenset(wanted)}
    assert design.status().certainty == pytest.approx(0.5, abs=0.06)


def test_an_object_that_is_skipped_is_asked_less_than_one_as_little_known():
    asked, pairs = [], list(combinations(NAMES, 2))
    for skips in (0, 40):
        design = bt.AdaptiveDesign(NAMES, BINARY, repeats=True, seed=0)
        design.tell(answers(pairs * 4, [1] * 30 + [-1] * 30))
        design.tell(answers(pairs[:5] * skips, None))
        asked.append(sum("A" in pair for pair in unordered(design.ask(15))))
    assert asked == [5, 0]


@pytest.mark.parametrize("size", [20, 250])
def test_the_first_pairs_connect_the_objects_and_later_ones_balance_the_sides(size):
    design = bt.AdaptiveDesign(range(size), BINARY, seed=0)
    design.tell(pd.concat([design.ask(9), design.ask(size - 10)]).assign(response=1))
    assert [len(group) for group in design.comparisons.components()] == [size]
    design.tell(design.ask(4 * size).assign(response=1))
    data = design.comparisons
    assert abs(np.bincount(data.first, None, size) - np.bincount(data.second, None, size)).max() < 4


def test_a_judge_gets_each_allowed_pair_once_and_a_withdrawn_one_again():
    design = bt.AdaptiveDesign(NAMES, BINARY, forbidden=[("B", "A")], seed=0)
    told, pending = design.ask(5, "Ann"), design.ask(7, "Ann")
    design.tell(told.assign(response=[1, -1, None, 1, 1]))
    with pytest.raises(bt.SpecError, match="2 can still be asked for this judge"):
        design.ask(3, "Ann")
    every = unordered(pd.concat([told, pending, design.ask(2, "Ann")]))
    assert len({*every, frozenset("AB")}) == 15
    design.withdraw(pending.head(2))
    assert set(unordered(design.ask(2, "Ann"))) == set(unordered(pending.head(2)))
    assert len(design.ask(14, "Bob")) == 14
    design.withdraw()
    assert design.pending.empty


def test_objects_that_join_are_linked_first_and_the_rest_keep_their_worths():
    study = Study(Case(1, 1, taste=1, judges=5), 0, objects=8).collect(95)
    before = study.design.worth()["log_worth"]
    study.design.add_objects(["new"], forbidden=[("new", other) for other in range(7)])
    assert unordered(study.design.ask(1, 0)) == [{"new", 7}]
    np.testing.assert_allclose(study.design.worth()["log_worth"].head(8), before, atol=0.06)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda d: d.tell(answers([("A", "B"), ("A", "Z")], judge="new")), "'Z' in row 1"),
        (lambda d: d.tell(answers([("A", "B"), ("A", "C")], [1, 7], judge="new")), "off the scale"),
        (lambda d: d.tell(answers([("A", "B"), ("C", "C")])), "itself in row 1"),
        (lambda d: d.tell(answers([("A", "B")], count=-1)), "count"),
        (lambda d: d.tell(d.pending), "no column 'response'"),
        (lambda d: d.ask(1, judge="ANN"), "'Ann', 'ANN' differ only in letter case"),
        (lambda d: d.tell(answers([("A", "B")], judge="ann")), "'Ann', 'ann' differ only"),
        (lambda d: d.ask(16), "15 can still be asked"),
        (lambda d: d.ask(0), "whole number"),
        (lambda d: d.withdraw(pd.concat([d.pending] * 2)), "not pending"),
        (lambda d: d.add_objects(["G", "A"]), "'A' is an object already"),
        (lambda d: d.add_objects(["G"], forbidden=[("G", "H")]), "'H' in row 0"),
        (lambda d: d.add_objects(range(10**9)), "at most 2,000 objects"),
        (lambda d: d.status(-1), "positive number"),
        (lambda d: type(d)(NAMES, BINARY, forbidden=["AB"]), "not a pair"),
        (lambda d: type(d)([1, 2, 3], BINARY, forbidden=[(1, 3), (2, 3)]).ask(1), "compare '3'"),
        (lambda d: type(d)(NAMES, BINARY, top=6), "5 or less"),
        (lambda d: type(d)(NAMES, BINARY, family=bt.Beta()), "does not suit"),
        (lambda d: type(d)(NAMES, METRIC, family=bt.Beta(centre="unlinked")), "cannot choose"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(action, words):
    design = bt.AdaptiveDesign(NAMES, BINARY, seed=0)
    design.ask(4, judge="Ann")
    before = pickle.dumps(design)
    with pytest.raises((bt.DataError, bt.SpecError), match=words):
        action(design)
    assert pickle.dumps(design) == before


def test_a_pickled_design_asks_the_same_pairs_and_no_batch_needs_a_compiler():
    program = """if True:
        import pickle, sys
        from benchmarks.adaptive import Case, Study
        design = Study(Case(1, 1, sliders=True, taste=1), 0).collect(6000, "random", 400).design
        copy = pickle.loads(pickle.dumps(design))
        design.status(0.1)
        assert copy.ask(9, 3).equals(design.ask(9, 3))
        assert not {"pymc", "pytensor", "numba"} & {*sys.modules}
    """
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[1], check=True)


def test_the_command_starts_a_study_and_goes_on_from_its_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    reading = "a.csv --first first --second second --response response --levels 1,-1 --judge judge"

    def ask(options):
        assert main(f"next {options} --seed 1".split()) == 0
        shown = capsys.readouterr()
        assert "half-width" in shown.err
        return pd.read_csv(io.StringIO(shown.out))

    start = ask("--objects A,B,C,D -n 3 --for-judge Ann")
    assert ask(f"{reading} --objects A,B,C,D -n 3 --for-judge Ann").equals(start)
    Path("a.csv").write_text("first,second,judge,response\n")
    assert ask(f"{reading} --objects A,B,C,D -n 3 --for-judge Ann").equals(start)
    assert main(f"next {reading} -n 3".split()) == 2
    start.assign(response=[1, -1, 1]).to_csv("a.csv", index=False)
    later = f"{reading} --for-judge Ann --new-object E --forbid A,E"
    assert main(f"next {later} -n 2 --out p.csv --half-width 1".split()) == 0
    assert "3 answers from 1 judge" in capsys.readouterr().out
    every = unordered(
        pd.concat([start, pd.read_csv("p.csv"), ask(f"{later} -n 4 --pending p.csv")])
    )
    assert len({*every, frozenset("AE")}) == 10
    assert main(f"next {later} -n 5 --pending p.csv".split()) == 2
