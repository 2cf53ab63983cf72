import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY, METRIC

FRAME = surveys.frame_of(METRIC)


def model_of(frame=FRAME, **options):
    return bt.Model(surveys.long(frame, METRIC), **{"judges": None} | options)


def with_cell(column, value):
    frame = FRAME.astype({column: object})
    frame.loc[5, column] = value
    return frame


@settings(max_examples=6)
@given(unit=st.sampled_from([1e-9, -3.0, 1e9]), origin=st.sampled_from([0, 1e6]))
def test_the_posterior_ignores_units_origins_and_the_order_of_levels(unit, origin):
    other = FRAME.assign(
        age=(FRAME["age"] + origin) * unit, sex=pd.Categorical(FRAME["sex"], ["m", "f"])
    )
    before, after = (model_of(frame, worth="~ sex + age").mode() for frame in (FRAME, other))
    moved = after.worth({"sex": "m", "age": (30 + origin) * unit})
    np.testing.assert_allclose(moved, before.worth({"sex": "m", "age": 30}), atol=1e-5)
    slopes = [
        result.coefficients().loc["log_worth[A]:age", "estimate"] for result in (before, after)
    ]
    assert slopes[0] == pytest.approx(slopes[1] * unit, rel=1e-4)


def test_saturated_object_covariates_equal_free_worths():
    free = bt.Model(surveys.survey(METRIC), worth="~ sex", judges=None)
    explained = free.replace(objects="~ poly(size, 3)")
    np.testing.assert_allclose(bt.fit_ml(explained).worth(), bt.fit_ml(free).worth(), atol=1e-5)


def test_priors_are_listed_and_replaced_by_name():
    model = model_of(priors={"worth": bt.Prior("Normal", sigma=0.001)})
    assert list(model.priors) == ["worth", "log_precision"]
    np.testing.assert_allclose(model.mode().worth()["worth"], 0.25, atol=1e-4)


@pytest.mark.parametrize(
    ("frame", "options", "error", "message"),
    [
        (with_cell("answer", 7), {}, bt.DataError, "'7' in row 5.*off the scale.*to 7"),
        (with_cell("answer", "n/q"), {}, bt.DataError, "'n/q' in row 5"),
        (with_cell("first", FRAME["second"][5]), {}, bt.DataError, "with itself in row 5"),
        (with_cell("first", None), {}, bt.DataError, "no name in row 5"),
        (with_cell("first", "a"), {}, bt.DataError, "differ only in letter case"),
        (with_cell("age", None), {"worth": "~ age"}, bt.DataError, "absent or infinite in row 5"),
        (with_cell("age", np.inf), {"worth": "~ age"}, bt.DataError, "infinite in row 5"),
        (with_cell("age", "old"), {"worth": "~ age"}, bt.DataError, "'old' in row 5"),
        (FRAME.assign(x=FRAME.age * 2), {"worth": "~ age + x"}, bt.SpecError, "collinear"),
        (FRAME, {"worth": "~ aeg"}, bt.DataError, "Did you mean 'age'"),
        (FRAME, {"worth": "~ I(__import__('os').getpid())"}, bt.SpecError, "not allowed"),
        (FRAME, {"worth": "~ I(age.to_csv('x'))"}, bt.SpecError, "not allowed"),
        (FRAME, {"family": bt.Cumulative()}, bt.SpecError, r"use Beta\(\)"),
        (FRAME, {"priors": {"wirth": bt.Prior("Normal")}}, bt.SpecError, "it has 'worth'"),
    ],
)
def test_bad_input_is_refused_with_its_place(frame, options, error, message):
    with pytest.raises(error, match=message):
        model_of(frame, **options)


def test_an_unseen_level_is_refused():
    with pytest.raises(bt.DataError, match="no level 'x'"):
        bt.fit_ml(model_of(worth="~ sex")).worth({"sex": "x"})


def test_a_disconnected_design_is_refused_unless_covariates_link_it():
    frame = pd.DataFrame({"first": [*"AABBDD"], "second": [*"BBCCEE"], "answer": [1, -1] * 3})
    table = pd.DataFrame({"object": [*"ABCDE"], "size": [1, 2, 4, 1, 3]})
    data = surveys.long(frame, BINARY, judge=None, objects=table)
    with pytest.raises(bt.DataError, match=r"\{'A', 'B', 'C'\}; \{'D', 'E'\}.*data.component"):
        bt.Model(data)
    assert list(bt.Model(data.component()).data.objects) == ["A", "B", "C"]
    assert list(data.component("E").objects) == ["D", "E"]
    assert len(bt.fit_ml(bt.Model(data, objects="~ size")).worth()) == 5
