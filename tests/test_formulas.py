import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import formulaic
import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.design.terms import Terms
from tests import surveys
from tests.surveys import METRIC

X = np.array([1.0, 1, 1, 1, 2, 2, 3, 5, 8, 13, 21, 34])
TABLE = pd.DataFrame({"x": X, "a b": X, "g": [*"uvw"] * 4, "h": [*"pq"] * 6})
CENTRED = X - X.mean()


def terms_of(formula, table=TABLE, constant="kept"):
    return Terms(formula, table, np.ones(len(table)), "worth", constant)


def raw_columns(terms, table):
    matrix, index = terms.encode(table)
    return matrix[index] @ np.linalg.inv(terms.transform)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("center(x)", CENTRED),
        ("I(center(x) * center(x))", CENTRED**2),
        ("I(center(`a b`) * center(`a b`))", CENTRED**2),
        ("center(center(x) * center(x))", CENTRED**2 - X.var()),
        (
            "I(scale(log(x)) + scale(log(x)))",
            2 * (np.log(X) - np.log(X).mean()) / np.log(X).std(ddof=1),
        ),
    ],
)
def test_a_transform_learns_from_all_fitted_rows_and_remembers(term, expected):
    terms = terms_of(f"~ {term}")
    assert terms.names == ["Intercept", term]
    np.testing.assert_allclose(raw_columns(terms, TABLE[-3:])[:, 1], expected[-3:])


@pytest.mark.parametrize(
    "formula",
    [
        "~ g * x + log(`a b`)",
        "~ `a b`:h + C(g, Treatment('v'))",
        "~ 0 + C(g, contr.sum) + poly(x, 2)",
        "~ C(g, Sum) + bs(x, df=4) + I(x > 2)",
        "~ 0 + cr(x, df=3)",
        "~ g:h",
    ],
)
def test_columns_and_their_names_are_formulaics(formula):
    terms, expected = terms_of(formula), formulaic.model_matrix(formula, TABLE)
    assert terms.names == list(expected)
    np.testing.assert_allclose(raw_columns(terms, TABLE), expected.astype(float), atol=1e-10)


@pytest.mark.parametrize("name", ["Treatment", "center", "C", "np", "`class`", "`None`", "`C`"])
def test_a_column_may_have_the_name_of_a_function_or_keyword(name):
    table = TABLE.rename(columns={"g": name.strip("`")})
    for formula in (f"~ C({name}) + center(x)", f"~ {name} + C(h)"):
        terms = terms_of(formula, table)
        assert name.strip("`") in terms.names[1]
        np.testing.assert_allclose(raw_columns(terms, table)[:, 1], TABLE["g"] == "v", atol=1e-10)


@pytest.mark.parametrize("spline", ["cr(x, df=3)", "cc(x, df=3)"])
def test_a_cubic_spline_goes_with_an_intercept(spline):
    ours = raw_columns(terms_of(f"~ {spline}"), TABLE.copy())
    alone = np.asarray(formulaic.model_matrix(f"0 + {spline}", TABLE))
    assert ours.shape == alone.shape
    np.testing.assert_allclose(ours @ np.linalg.lstsq(ours, alone)[0], alone, atol=1e-10)


@pytest.mark.parametrize(
    "formula",
    ["~ e * h", "~ e:h", "~ e + h", "~ C(n * 1.5):e", "~ " + " * ".join("abcdfgijklmopqrstuvwxyz")],
)
def test_too_many_terms_are_refused_before_any_is_built(formula, monkeypatch):
    monkeypatch.delattr(formulaic.ModelSpec, "get_model_matrix")
    rows = np.arange(2000)
    table = pd.DataFrame({"e": [f"e{n % 400}" for n in rows], "h": [f"h{n % 397}" for n in rows]})
    with pytest.raises(bt.SpecError, match="simplify it to 500"):
        terms_of(formula, table.assign(n=rows % 7))


def test_a_computed_level_that_was_not_fitted_is_refused():
    with pytest.raises(bt.SpecError, match="1 is not among the levels 2, 3"):
        terms_of("~ C(x, levels=[2, 3])", pd.DataFrame({"x": [1, 2, 3]}))
    terms = terms_of("~ C(x + y)", pd.DataFrame({"x": [0, 1, 0], "y": [0, 0, 1]}))
    with pytest.raises(bt.SpecError, match="2 is not among the levels 0, 1"):
        terms.encode(pd.DataFrame({"x": [1], "y": [1]}))


@pytest.mark.parametrize("column", ["judge", "first", "second"])
def test_a_column_of_names_in_a_formula_gets_a_remedy_that_works(column):
    frame = surveys.frame_of(METRIC)
    with pytest.raises(bt.DataError, match=f"{column!r} names the {column}.*copy the column"):
        bt.Model(surveys.long(frame, METRIC), position=f"~ {column}")
    model = bt.Model(surveys.long(frame.assign(copy=frame[column]), METRIC), position="~ copy")
    assert model.design.effects["position"].size == frame[column].nunique()


def test_building_models_in_threads_leaves_the_warning_filters_alone():
    data, interval = surveys.survey(METRIC), sys.getswitchinterval()

    def build(_):
        bt.Model(data, worth="~ C(sex) + scale(age)")

    build(0)
    before = list(warnings.filters)
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(build, range(64)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before
