import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.cli import main
from tests import surveys

COLUMNS = {"first": "first", "second": "second", "response": "response", "judge": "judge"}


@given(st.integers(2, 13), st.integers(1, 25), st.integers(1, 40), st.integers(0, 9))
def test_a_design_is_balanced_and_connected(size, judges, pairs, seed):
    assume(pairs <= size * (size - 1) // 2 and judges * pairs >= size - 1)
    design = bt.balanced_design(range(size), judges, pairs, seed=seed)
    first, second = (design[side].astype(int) for side in ("first", "second"))
    shown = np.zeros((judges, size, size), dtype=int)
    np.add.at(shown, (design["judge"] - 1, first, second), 1)
    met, total = shown + shown.swapaxes(1, 2), shown.sum(0)
    assert met.max() == 1 and (shown.sum((1, 2)) == pairs).all() and not total.trace()
    assert np.ptp(met.sum(0)[np.triu_indices(size, 1)]) <= 1
    assert abs(total - total.T).max() <= 1
    assert abs(total.sum(0) - total.sum(1)).max() <= 1
    assert np.ptp(met.sum(1), axis=1).max() <= 4
    assert np.linalg.matrix_rank(np.diag(met.sum((0, 1))) - met.sum(0)) == size - 1


def test_a_design_with_no_answers_is_simulated_and_not_fitted():
    design = bt.balanced_design(["A", "B", "C"], 3000, 2, seed=0)
    model = bt.Model(bt.Comparisons.from_long(design, scale=surveys.BINARY, **COLUMNS), judges=None)
    drawn = model.simulate({"log_worth": {"A": 1, "B": 0, "C": -1}}, seed=0).to_frame()
    chosen = drawn.query("first == 'A' and second == 'C'")["response"] == 1
    assert drawn["response"].notna().all()
    assert chosen.mean() == pytest.approx(expit(2), abs=0.035)
    for attempt in (model.fit, model.mode, model.to_pymc, lambda: bt.fit_ml(model)):
        with pytest.raises(bt.DataError, match="No comparison has an answer"):
            attempt()


@pytest.mark.parametrize("scale", [surveys.METRIC, surveys.FIVE])
def test_a_design_takes_tastes_position_groups_and_skips(scale):
    design = bt.balanced_design([*"ABCDE"], 20, 6, seed=0)
    blank = bt.Comparisons.from_long(
        design.assign(room=design["judge"] % 4), scale=scale, **COLUMNS
    )
    model = bt.Model(blank, position="~ 1", groups="room", missing=bt.MCAR("common"))
    truth = {"skip": 0, "skip_tendency_scale": 0, "skip_object_tendency_scale": 0}
    assert model.judges and 0.35 < model.simulate(truth, seed=0).answered.mean() < 0.65


def test_a_wide_design_from_the_command_reads_back_as_the_long_one(tmp_path):
    path, shape = tmp_path / "design.csv", "--objects A,B,C,D --judges 5 --pairs 3 --seed 1 --wide"
    assert main(["design", *shape.split(), "--out", str(path)]) == 0
    blocks = {name: [f"{name}_{at}" for at in (1, 2, 3)] for name in [*COLUMNS][:3]}
    read = bt.Comparisons.from_long(path, judge="judge", scale=surveys.BINARY, **blocks).labels()
    long = bt.balanced_design([*"ABCD"], 5, 3, seed=1)[[*read]].astype(str)
    assert {*read.itertuples(index=False)} == {*long.itertuples(index=False)}
    assert [*pd.read_csv(path)][:4] == ["judge", "first_1", "second_1", "response_1"]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ((["A", "A", "B"], 3), "twice"),
        (("ABC", 3), "give names"),
        (([*"ABC"], 3, 4), "3 pairs"),
        (([*"ABCDE"], 1, 3), "takes 4 to connect"),
        (([*"ABC"], 10**9), "limit"),
    ],
)
def test_an_impossible_design_is_refused(request_, message):
    with pytest.raises(bt.SpecError, match=message):
        bt.balanced_design(*request_)


def test_a_name_that_was_guarded_for_spreadsheets_is_not_read_as_another_object():
    frame = pd.DataFrame({"first": ["-a", "'-a"], "second": "b", "response": 1, "judge": 1})
    with pytest.raises(bt.DataError, match="Remove the apostrophe"):
        bt.Comparisons.from_long(frame, scale=surveys.BINARY, **COLUMNS)
