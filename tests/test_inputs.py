"""One made-up study in the forms that people bring, and what each must give."""

import bz2
import datetime
import json
import shlex
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import bayes_bt as bt
from bayes_bt.cli import calls
from bayes_bt.cli.parser import build_parser
from tests import surveys

INPUTS = surveys.DATA / "inputs"
CASES = json.loads((INPUTS / "cases.json").read_text())
CLEAN = pd.read_csv(INPUTS / "clean.csv")
TEXT = (INPUTS / "clean.csv").read_text()
C, SIDES = bt.Comparisons, {"first": "left", "second": "right"}
CHOICE = SIDES | {"response": "choice", "judge": "judge", "scale": bt.Categories(["L", "R"])}
MARKS = CHOICE | {"response": "mark", "scale": bt.Metric(0, 100)}


def tally(data):
    """Each answer for the object whose name sorts first, with its count; and the judges' number."""
    rows = data.singly().labels().assign(share=data.singly().share.round(9))
    turned = rows["first"] > rows["second"]
    pairs = map(tuple, np.sort(rows[["first", "second"]].to_numpy(), axis=1))
    shares = rows["share"].where(~turned, 1 - rows["share"]).fillna(-1)
    return sorted(zip(pairs, shares, strict=True)), len(data.judges)


def assert_clean(data, frame=CLEAN):
    assert tally(data) == tally(C.from_long(frame, **CHOICE))
    assert not data.doubts


@pytest.mark.parametrize("name", CASES)
def test_a_form_reads_as_the_clean_table_or_says_why_not(name, monkeypatch):
    monkeypatch.chdir(INPUTS)
    case, names = CASES[name], {"bt": bt, "pd": pd, "C": C, "clean": CLEAN}
    try:
        data = eval(case["call"], names)
    except bt.DataError as error:
        if "otherwise" not in case or case.get("names", "") not in str(error):
            raise
        return
    if case.get("otherwise") == "doubt":
        assert any("line" in doubt for doubt in data.doubts)
        return
    right = eval(case["right"], names)
    assert tally(data) == tally(right)
    if covariate := case.get("covariate"):
        assert data.covariates[covariate].tolist() == right.covariates[covariate].tolist()


LONG = "--first left --second right --response choice --judge judge --levels L,R"
PAIRS = "--pair Q1=amber,birch --pair Q2=amber,cedar --pair Q3=birch,cedar"
LOOP = " ".join(
    f"--{role} {','.join(f'Q{at}_{column}' for at in (1, 2, 3))}"
    for role, column in (SIDES | {"response": "choice"}).items()
)


@pytest.mark.parametrize(
    "options",
    [
        f"participants {LONG} --judge file",
        f"{' '.join(f'participants/j{at}.csv' for at in range(1, 9))} {LONG}",
        f"'participants/*.csv' {LONG}",
        f"write_table.txt {LONG} --delimiter space",
        f"votes.rda {LONG} --levels 'L|left,R'",
        f"winners_names.csv --wide {PAIRS} --winner-names --judge judge",
        f"loop.csv {LOOP} --levels L,R --judge judge",
        f"same_object.csv {LONG} --where 'left != right'",
    ],
)
def test_the_command_line_reads_the_same(options, monkeypatch):
    monkeypatch.chdir(INPUTS)
    table, layout = calls.reading_calls(build_parser().parse_args(["fit", *shlex.split(options)]))
    assert_clean(layout(table()))


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("export.csv", TEXT)


WRITERS = {
    "a.csv.bz2": lambda path: path.write_bytes(bz2.compress(TEXT.encode())),
    "a.zip": zipped,
    "a.json": lambda path: CLEAN.assign(meta=[{"a": [1]}] * 24).to_json(path, orient="records"),
    "columns.json": lambda path: CLEAN.to_json(path),
    "a.rds": lambda path: rdata.write_rds(
        path, CLEAN.astype(dict.fromkeys(CLEAN.columns[:5], "category")).drop(columns="day")
    ),
    "a.log": lambda path: path.write_text(TEXT),
    "twice named.csv": lambda path: CLEAN.rename(columns={"rt": "day"}).to_csv(path),
    "comments.csv": lambda path: CLEAN.assign(note='one,\n"two"; 1,3').to_csv(path, index=False),
    "trailing commas.csv": lambda path: path.write_text(
        TEXT.replace("\nj", ",\nj").replace("grade,", "grade")
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_forms_read_as_the_clean_table(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_clean(C.from_long(tmp_path / name, **CHOICE))


def test_typed_cells_are_never_read_as_text(tmp_path):
    days = pd.date_range("2026-03-30 23:30", periods=24, freq="h")
    frame = CLEAN.assign(day=days, rt=CLEAN["rt"] / 3, code=["1,250", 1250.5] * 12)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    table = bt.read_table(tmp_path / "a.xlsx", where="day <= 2026-03-30")
    assert table["day"].tolist() == [datetime.datetime(2026, 3, 30, 23, 30)]
    data = C.from_long(tmp_path / "a.xlsx", **CHOICE)
    np.testing.assert_allclose(data.covariates["rt"], frame["rt"], rtol=1e-14)
    assert (data.covariates["day"] == days).all()


@pytest.mark.parametrize(
    "days", [CLEAN["day"], pd.to_datetime(CLEAN["day"]), CLEAN["day"].str[-2:] + "/03/2026"]
)
def test_a_date_in_a_formula_is_refused_unless_it_is_meant_as_levels(days, tmp_path):
    data = C.from_long(CLEAN.assign(day=days), **CHOICE)
    with pytest.raises(bt.DataError, match=r"holds dates.*C\(day\)"):
        bt.Model(data, worth="~ day")
    model = bt.Model(data, worth="~ C(day)", judges=None)
    fit = surveys.frozen_fit(model, model.priors.draw(20, np.random.default_rng(0)))
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bt.load(tmp_path / "fit.nc").coefficients(), fit.coefficients())


def test_ticked_boxes_are_not_taken_for_decimals_unless_that_is_said():
    with pytest.raises(bt.DataError, match="ticked boxes"):
        bt.Model(C.from_long(INPUTS / "multi_select.csv", **CHOICE), worth="~ ticked")
    table = bt.read_table(INPUTS / "multi_select.csv", decimal=",")
    assert C.from_long(table, **CHOICE).covariates["ticked"].tolist()[:3] == [1.3, 2, 2.4]


def test_labels_serve_both_objects_and_order_the_levels(tmp_path):
    codes = {"amber": 1, "birch": 2, "cedar": 3}
    frame = CLEAN.assign(left=CLEAN["left"].map(codes), right=CLEAN["right"].map(codes))
    frame["dose"] = [3, 1, 2] * 7 + [9] * 3
    labels = {
        "left": {code: name for name, code in codes.items()},
        "dose": {1: "low", 2: "medium", 3: "high", 9: "refused"},
    }
    path = str(tmp_path / "a.sav")
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"dose": [9]})
    assert_clean(data := C.from_long(path, **CHOICE))
    assert list(data.covariates["dose"].cat.categories) == ["low", "medium", "high"]
    assert data.covariates["dose"].isna().sum() == 3
    assert set(bt.read_table(path, where="dose >= medium")["dose"]) == {2, 3}


def test_a_key_gives_each_stimulus_its_pair():
    key, trials = CLEAN[["question", "left", "right"]][:3], CLEAN.drop(columns=["left", "right"])
    assert_clean(C.from_long(trials, key=key, **CHOICE))
    wide = CLEAN.pivot(index="judge", columns="question", values="choice")
    assert_clean(C.from_wide(wide, pairs=key, scale=CHOICE["scale"]))
    with pytest.raises(bt.DataError, match="no row for 'Q3', in rows 2, 5"):
        C.from_long(trials, key=key[:2], **CHOICE)


def test_objects_are_named_by_the_questions_or_by_a_mapping(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "ResponseId,Q1_1,Q1_2,Q2\nResponse ID,Rate - green tea,Rate - tea,Pick - tea vs green tea\n"
        "R_1,4,2,1\n"
    )
    ratings = {"kind": "rating", "scale": bt.Metric(5, 1)}
    assert [*C.from_values(path, values=["Q1_1", "Q1_2"], **ratings).objects] == [
        "green tea",
        "tea",
    ]
    assert [*C.from_values(path, values={"Q1_1": "x", "Q1_2": "y"}, **ratings).objects] == [*"xy"]
    assert [*C.from_wide(path, scale=bt.Categories([1, 2])).objects] == ["tea", "green tea"]
    names = {"amber": "A", "birch": "B", "cedar": "C"}
    assert_clean(C.from_long(CLEAN, objects=names, **CHOICE), CLEAN.replace(names))


def test_counts_with_ties_equal_the_single_answers():
    counts = pd.DataFrame({"left": "A", "right": ["B", "C"], "w": [2, 0], "l": 1, "t": [0, 3]})
    data = C.from_counts(counts, **SIDES, first_wins="w", second_wins="l", ties="t")
    assert data.singly().share.tolist() == [1, 1, 0, 0.5, 0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": TEXT, "b.csv": TEXT.replace("choice", "key")}, "no column 'choice' in 'b.csv'"),
        ({"a.csv": TEXT, "b.csv": TEXT.replace(",R,", ",X,", 1)}, "'X' in line 3 of b.csv"),
        ({"a.csv": TEXT.replace("amber,cedar,R", "#N/A,cedar,R", 1)}, "error '#N/A' in line 3"),
        ({"a.csv": TEXT.replace("9.653", "9,653")}, "more cells than the header's 8 in line 3"),
        ({"a.csv": TEXT.replace("9.653", '"9.653')}, "quote that opens in line 3"),
        ({"a.pdf": "%PDF"}, "no file of a supported format"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(files, message, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(bt.DataError, match=message):
        C.from_long(tmp_path, **CHOICE)


def test_an_answer_with_no_objects_is_not_passed_over():
    with pytest.raises(bt.DataError, match="no objects in row 1"):
        C.from_long(
            CLEAN.assign(**{s: CLEAN[s].mask(CLEAN.index == 1) for s in SIDES.values()}), **CHOICE
        )


@pytest.mark.parametrize(
    "condition",
    ["rt > 2 and rt < 5", "judge != j1 or j2", "judge != ['j1']", "rt > fast", "day > 3"],
)
def test_a_condition_that_cannot_be_read_is_refused(condition):
    with pytest.raises(bt.DataError, match="where="):
        bt.read_table(CLEAN, where=condition)


def crowd(change=lambda frame: frame):
    frame = pd.concat([CLEAN.assign(judge=CLEAN["judge"] + copy) for copy in "abc"])
    rng = np.random.default_rng(0)
    frame = frame.assign(mark=rng.integers(0, 101, 72), age=rng.integers(18, 70, 72))
    return change(frame.reset_index(drop=True))


def ranks(odd):
    table = pd.DataFrame({"a": [1, 2, odd], "b": [2, 1, 1], "c": [3, 3, 2]})
    return C.from_values(table, kind="rank", values=[*"abc"])


def marks(**changes):
    return C.from_long(crowd().assign(**changes), **MARKS)


DOUBTFUL = {
    "is far from the others": lambda: marks(age=lambda f: f["age"].mask(f.index == 3, -99)),
    "slider started there": lambda: marks(mark=lambda f: f["mark"].mask(f.index % 4 == 0, 20)),
    "at most half of the scale": lambda: marks(mark=lambda f: f["mark"] // 2 + 25),
    "exactly 1 blank": lambda: marks(
        mark=lambda f: f["mark"].mask(f.index % 3 == f.index // 3 % 3)
    ),
    "from row 72 on repeat those from row 30": lambda: C.from_long(
        crowd(lambda f: pd.concat([f, f[30:60]], ignore_index=True)), **MARKS
    ),
    "but '0' is in row 2": lambda: ranks(0),
    "but '99' is in row 2": lambda: ranks(99),
    "use from_counts": lambda: C.from_scores(
        CLEAN.assign(win1=3, win2=CLEAN["grade"]),
        **SIDES,
        first_score="win1",
        second_score="win2",
        judge="judge",
    ),
}


@pytest.mark.parametrize("doubt", DOUBTFUL)
def test_suspicious_input_raises_one_doubt(doubt):
    assert not marks().doubts and not ranks(3).doubts
    (raised,) = DOUBTFUL[doubt]().doubts
    assert doubt in raised


def test_a_short_row_raises_a_doubt_with_its_line(tmp_path):
    (path := tmp_path / "a.csv").write_text(TEXT.replace(",R,9.653,2026-03-30,3", ""))
    assert "fewer cells than headings in line 3" in C.from_long(path, **CHOICE).doubts[0]


def test_a_doubt_about_an_unused_column_is_not_the_models():
    data = DOUBTFUL["is far from the others"]()
    assert not bt.Model(data).doubts
    assert bt.Model(data, worth="~ age").doubts == data.doubts


def test_a_point_that_may_separate_thousands_is_refused_until_the_mark_is_named(tmp_path):
    (path := tmp_path / "a.csv").write_text("left;right;x;y\nA;B;1.200;3\nA;B;600;600\n")
    scores = SIDES | {"first_score": "x", "second_score": "y"}
    with pytest.raises(bt.DataError, match=r"'1\.200' in line 2.*decimal="):
        C.from_scores(path, **scores)
    for mark, number in {",": 1200, ".": 1.2}.items():
        data = C.from_scores(bt.read_table(path, decimal=mark), **scores)
        assert data.share[0] == pytest.approx(number / (number + 3))
