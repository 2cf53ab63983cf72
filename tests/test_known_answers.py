"""Simulated data whose fits are known from betareg, prefmod or plain enumeration."""

import json

import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.published import bbtr, pattern, pattern_table
from tests import surveys
from tests.surveys import BINARY, DATA, sliders

CASES = json.loads((DATA / "cases.json").read_text())
BOTH = "~ sex + cab"


def emotions():
    frame = pd.read_csv(DATA / "emotions_simulated.csv")
    return sliders(frame.assign(sex=pd.Categorical(frame["sex"], ["male", "female"])))


def wide(name="patterns", objects="ABCD"):
    path = DATA / f"{name}_simulated.csv"
    return bt.Comparisons.from_wide(path, objects=list(objects), scale=BINARY)


MODELS = {
    "emotions_null": lambda: bbtr(emotions()),
    "emotions_sex": lambda: bbtr(emotions(), "~ sex"),
    "emotions_cab": lambda: bbtr(emotions(), "~ cab"),
    "emotions_main": lambda: bbtr(emotions(), BOTH),
    "emotions_main_bias_corrected": lambda: bbtr(emotions(), BOTH),
    "emotions_main_bias_reduced": lambda: bbtr(emotions(), BOTH),
    "emotions_main_ties_kept": lambda: bbtr(
        emotions(), BOTH, family=bt.Beta(BOTH, "squeeze", "value")
    ),
    "emotions_default": lambda: bt.Model(emotions(), judges=None),
    "patterns_ignorable": lambda: pattern(wide()),
    "patterns_ignorable_dependence": lambda: pattern(wide(), dependence=True),
    "patterns_mcar_common": lambda: pattern(wide(), "mcar_common"),
    "patterns_mcar_object": lambda: pattern(wide(), "mcar"),
    "patterns_mnar_prefmod": lambda: pattern(wide(), "mnar"),
    "patterns_mnar_prefmod_dependence": lambda: pattern(wide(), "mnar", dependence=True),
    "skips_mcar_object": lambda: pattern(wide("skips", "ABCDE"), "mcar"),
    "skips_mnar": lambda: bt.Model(wide("skips", "ABCDE"), missing=bt.MNAR(), judges=None),
}


def assert_known(result, case):
    assert result.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-3)
    assert result.n_parameters == case["n_parameters"]
    worth = result.worth(at=case.get("at"))["worth"].to_dict()
    assert worth == pytest.approx(case["worth"], abs=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_maximum_likelihood_gives_the_known_answer(name):
    assert_known(bt.fit_ml(MODELS[name](), bias=CASES[name].get("bias")), CASES[name])


# The published form has a graph of its own, which takes half a minute to compile.
MODES = [
    pytest.param(name, marks=[pytest.mark.slow] if "mnar_prefmod" in name else [])
    for name in CASES
    if "bias" not in name
]


@pytest.mark.parametrize("name", MODES)
def test_the_flat_prior_mode_gives_the_known_answer(name):
    assert_known(MODELS[name]().mode(flat=True), CASES[name])


def betareg_name(name):
    name = name.replace("female", "sex[T.female]")
    if name.startswith("(phi)_"):
        return f"log_precision:{name[6:]}".removesuffix(":(Intercept)")
    if name.startswith("o"):
        emotion, colon, term = name[1:].partition(":")
        return f"lambda[{emotion}]{colon}{term}"
    return f"position:{name.replace('T.', '')}".replace(":male", ":sex[male]")


@pytest.mark.parametrize("name", [n for n in CASES if CASES[n]["source"].startswith("R betareg")])
def test_coefficients_and_standard_errors_are_betaregs(name):
    case = CASES[name]
    table = bt.fit_ml(MODELS[name](), bias=case.get("bias")).coefficients(convention="bbtr")
    table = table.loc[[betareg_name(term) for term in case["peer_estimates"]]]
    assert table["estimate"].tolist() == pytest.approx([*case["peer_estimates"].values()], abs=1e-5)
    assert table["sd"].tolist() == pytest.approx([*case["peer_standard_errors"].values()], rel=1e-3)


@pytest.mark.parametrize("name", [n for n in CASES if CASES[n]["source"].startswith("R prefmod")])
def test_the_pattern_table_holds_prefmods_estimates(name):
    table = pattern_table({"fit": bt.fit_ml(MODELS[name]())})["fit"].drop("lambda[D]")
    kinds = table.index.str.extract(r"^(\w+)", expand=False)
    table = pd.concat([table[kinds != "theta"], table[kinds == "theta"]])
    np.testing.assert_allclose(table["estimate"], CASES[name]["peer_estimates"], atol=1e-3)
    np.testing.assert_allclose(table["s.e."], CASES[name]["peer_standard_errors"], rtol=0.01)


def test_the_mnar_posterior_covers_the_worths_that_mcar_misses():
    data, truth = wide("skips", "ABCDE"), np.array([0.048, 0.392, 0.215, 0.107, 0.238])
    fit = bt.Model(data, missing=bt.MNAR(), judges=None).fit(seed=1)
    worth = fit.worth()
    assert fit.convergence.ok
    assert ((worth["lower"] < truth) & (truth < worth["upper"])).all()
    assert bt.fit_ml(pattern(data, "mcar")).worth().loc["A", "lower"] > truth[0]


def test_only_the_pairs_of_affected_objects_can_be_skipped():
    frame = surveys.frame_of(surveys.BINARY, judges=20)
    with_a = (frame[["first", "second"]] == "A").any(axis=1)
    frame.loc[frame.index[with_a][:15], "answer"] = np.nan
    data = surveys.long(frame, surveys.BINARY)
    model = bt.Model(data, missing=bt.MCAR(affected=["A"]), judges=None)
    assert bt.fit_ml(model).coefficients().loc["skip[A]", "estimate"] == pytest.approx(
        np.log(15 / 45)
    )
    assert model.mode(flat=True).coefficients().loc["skip[A]", "estimate"] == pytest.approx(
        np.log(15 / 45)
    )
    assert model.simulate({"skip": [3]}, seed=0).answered[~with_a].all()
    with pytest.raises(bt.DataError, match="rules out the skip"):
        model.replace(missing=bt.MCAR(affected=["B"]))
