"""Files as people save them give the same comparisons as a clean one."""

import contextlib
import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_bt as bt
from bayes_bt.data import formats
from tests import surveys
from tests.surveys import METRIC, TIES

CLEAN = """\
judge,age,first,second,answer
007,20.5,None,NA,-0.25
007,20.5,NA,-x1,1
8,31.5,Zürich,None,
8,31.5,-x1,Zürich,0.5
"""
HEADER, BODY = CLEAN.split("\n", 1)
LINES = CLEAN.splitlines()
FRAME = pd.DataFrame([line.split(",") for line in LINES[1:]], columns=HEADER.split(","))
FRAME = FRAME.replace("", np.nan).astype({"age": float, "answer": float})
QUESTIONS = "Who?,How old?,Left,Right,Which is better?\n"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{at}""}}"' for at in range(5)) + "\n"
TEXTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "title": "Listening test, spring\n\n" + CLEAN,
    "empty rows and columns": "\n\n".join(f",{line},," for line in LINES),
    "qualtrics": f"{HEADER}\n{QUESTIONS}{IMPORT_IDS}{BODY}",
    "headings": f"Judge ,age, FIRST,Second,Answer \n{BODY}",
    "unicode minus": CLEAN.replace("-0", "\N{MINUS SIGN}0"),
    "trailing zero": CLEAN.replace(",1\n", ",1.0\n"),
    "r": f'"",{HEADER}\n'
    + "".join(f'"{at}",{re.sub(",$", ",NA", line)}\n' for at, line in enumerate(LINES[1:], 1)),
}


def assert_clean(source):
    data = surveys.long(source, METRIC)
    assert list(data.objects) == ["None", "NA", "-x1", "Zürich"]
    assert list(data.judges) == ["007", "8"]
    assert (data.first.tolist(), data.second.tolist()) == ([0, 1, 3, 2], [1, 2, 0, 3])
    np.testing.assert_array_equal(data.share, [0.375, 1, np.nan, 0.75])
    assert data.covariates["age"].tolist() == [20.5, 20.5, 31.5, 31.5]


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_layout_reads_as_the_clean_file(name, tmp_path):
    (path := tmp_path / "marks.csv").write_bytes(TEXTS[name].encode())
    assert_clean(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_an_encoding_reads_as_the_clean_file(encoding, tmp_path):
    (path := tmp_path / "marks.csv").write_bytes(CLEAN.encode(encoding))
    assert_clean(path)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("xlsx", lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1)),
        ("parquet", FRAME.to_parquet),
        ("sav", lambda path: pyreadstat.write_sav(FRAME, str(path))),
    ],
    ids=["excel", "parquet", "spss"],
)
def test_another_format_reads_as_the_clean_file(suffix, write, tmp_path):
    write(path := tmp_path / f"marks.{suffix}")
    assert_clean(path)


@pytest.mark.parametrize("levels", [[1, 2, 3], ["Left", "same", "RIGHT"]])
def test_spss_answers_match_by_code_or_by_label(levels, tmp_path):
    labels = {"answer": {1: "left", 2: "same", 3: "right"}}
    path = str(tmp_path / "votes.sav")
    pyreadstat.write_sav(FRAME.assign(answer=[1, 2, 3, 1]), path, variable_value_labels=labels)
    assert surveys.long(path, bt.Categories(levels)).share.tolist() == [1, 0.5, 0, 1]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda _: None)
    (path := tmp_path / "marks.xlsx").touch()
    with pytest.raises(bt.DataError, match="'excel' extra"):
        bt.read_table(path)


def test_errors_give_the_line_and_filters_say_what_they_leave_out(tmp_path):
    (path := tmp_path / "marks.csv").write_text(
        "Title\n" + CLEAN.replace("0.5\n", "-99\n"), "utf-8"
    )
    with pytest.raises(bt.DataError, match="'-99' in line 6"):
        surveys.long(path, METRIC)
    assert "(not age < 30): 2 rows" in repr(
        surveys.long(bt.read_table(path, where="age < 30"), METRIC)
    )


CELLS = st.sampled_from(
    ["A", "b", "a", "", "1", "0", "-1", "1,5", "NA", '"', "inf", "1e999", "A:b"]
)
GRIDS = st.lists(st.lists(CELLS | st.text(max_size=3), min_size=1, max_size=6), max_size=6)
READERS = [
    lambda path: surveys.long(path, TIES),
    lambda path: surveys.long(path, METRIC, judge=None, count="judge"),
    lambda path: bt.Comparisons.from_wide(path, scale=TIES),
    lambda path: bt.Comparisons.from_wide(path, scale=TIES, objects=[*"ABC"]),
    lambda path: bt.Comparisons.from_winners(path, winner="first", loser="second"),
    lambda path: bt.Comparisons.from_values(path, kind="time", values=["age", "answer"]),
    lambda path: bt.Comparisons.from_scores(
        path, first="first", second="second", first_score="age", second_score="answer"
    ),
    bt.Comparisons.from_matrix,
]
CONTENTS = st.binary(max_size=60) | st.builds(
    lambda head, grid, mark: "\n".join(mark.join(row) for row in head + grid).encode(),
    st.sampled_from([[], [HEADER.split(",")], [line.split(",") for line in LINES]]),
    GRIDS,
    st.sampled_from(",;\t"),
)


@settings(max_examples=150)
@given(content=CONTENTS, suffix=st.sampled_from(["csv"] * 9 + ["xlsx", "sav", "parquet"]))
def test_any_file_is_read_or_refused_with_a_data_error(tmp_path_factory, content, suffix):
    (path := tmp_path_factory.getbasetemp() / f"any.{suffix}").write_bytes(content)
    for read in READERS:
        with contextlib.suppress(bt.DataError):
            data = read(path)
            assert not (abs(data.share - 0.5) > 0.5).any()
            assert (data.first != data.second).all()
