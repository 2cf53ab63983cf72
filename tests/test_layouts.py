import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from tests import surveys
from tests.surveys import BINARY, FIVE, TIES

C = bt.Comparisons


def answers(data):
    """Each pair's shares for the object whose name sorts first."""
    rows = data.singly().labels().assign(share=data.singly().share)
    turned = rows["first"] > rows["second"]
    pairs = np.sort(rows[["first", "second"]].to_numpy(), axis=1)
    shares = rows["share"].where(~turned, 1 - rows["share"]).round(9).fillna(-1)
    return sorted(zip(pairs[:, 0] + pairs[:, 1], shares, strict=True))


def test_the_printout_says_how_the_answers_were_read():
    frame = pd.DataFrame({"first": "A", "second": "B", "answer": [-50, -3, 0, 20, None]})
    text = repr(surveys.long(frame, bt.Metric(first=-50, second=50), judge=None))
    assert "-50 most favours the first object and 50 the second" in text
    assert "2 favour the first object and 1 the second; 1 are at the centre; 1 are at an" in text
    assert "1 were skipped" in text


def test_a_score_is_a_share_and_nil_nil_is_a_draw():
    frame = pd.DataFrame({"h": "A", "a": "B", "x": [3, 0, 0, None], "y": [1, 2, 0, None]})
    data = C.from_scores(frame, first="h", second="a", first_score="x", second_score="y")
    np.testing.assert_array_equal(data.share, [0.75, 0, 0.5, np.nan])
    assert "At 0-0, so counted as drawn: 1 game" in repr(data)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["x", "y", "z"], {"objects": [*"ABC"]}),
        (["V12", "V13", "V23"], {"objects": [*"ABC"]}),
        (["A:B", "A_vs_C", "B vs C"], {}),
        (["x", "y", "z"], {"pairs": {"z": ("B", "C"), "x": ("A", "B"), "y": ("A", "C")}}),
    ],
)
def test_wide_columns_are_found_by_order_number_name_or_mapping(columns, options):
    data = C.from_wide(pd.DataFrame([[1, -1, None]], columns=columns), scale=BINARY, **options)
    assert answers(data) == [("AB", 1), ("AC", 0), ("BC", -1)]


def test_not_shown_is_kept_apart_from_skipped():
    frame = pd.DataFrame({"A:B": [1, -99], "A:C": [None, 1], "B:C": [-1, -1]})
    data = C.from_wide(frame, scale=BINARY, skipped=[-99], not_shown=[None])
    assert data.skips("pair")[["shown", "skipped"]].to_numpy().tolist() == [[2, 1], [1, 0], [2, 0]]
    assert data.win_rate_bounds().loc["A", "B"][["lower", "upper"]].tolist() == [0.5, 1]
    with pytest.raises(bt.DataError, match="'-99'"):
        C.from_wide(frame, scale=BINARY)


def test_whole_objects_skipped_together_are_pointed_out():
    frame = surveys.frame_of(BINARY, objects=5, judges=60)
    shunned = (frame[["first", "second"]] == "A").any(axis=1) & (frame["age"] < 27)
    whole = surveys.long(frame.assign(answer=frame["answer"].mask(shunned)), BINARY)
    assert "Whole objects" in repr(whole)
    assert "Whole objects" not in repr(surveys.survey(BINARY, objects=5, judges=60, skipped=0.1))


def test_winners_and_a_matrix_equal_the_long_layout():
    frame = surveys.frame_of(BINARY)
    won = frame["answer"] > 0
    frame["w"], frame["l"] = (frame["first"].where(side, frame["second"]) for side in (won, ~won))
    expected = answers(surveys.long(frame, BINARY))
    assert answers(C.from_winners(frame, winner="w", loser="l")) == expected
    assert answers(C.from_winners(frame, winner="w", first="first", second="second")) == expected
    assert answers(C.from_matrix(pd.crosstab(frame["w"], frame["l"]))) == expected


def test_a_winner_and_a_strength_equal_signed_categories():
    frame = surveys.frame_of(FIVE)
    frame["w"] = np.select(
        [frame.answer > 0, frame.answer < 0], [frame["first"], frame.second], "Tie"
    )
    frame["by"] = frame["answer"].abs().map({1: "slightly", 2: "much"})
    sides = {"first": "first", "second": "second", "strengths": ["slightly", "much"]}
    data = C.from_winners(frame, winner="w", strength="by", **sides)
    assert answers(data) == answers(surveys.long(frame, FIVE))


@pytest.mark.parametrize(
    ("kind", "scale", "expected"),
    [
        ("rating", bt.Metric(first=5, second=1), [0.375, 0.125, 0.25]),
        ("time", None, [2 / 3, 0.8, 2 / 3]),
        ("rank", None, [1, 1, 1]),
    ],
)
def test_pairs_are_derived_from_single_values(kind, scale, expected):
    frame = pd.DataFrame({"A": [1], "B": [2], "C": [4]})
    wide = C.from_values(frame, kind=kind, values=[*"ABC"], scale=scale)
    melted = frame.melt().assign(who="j")
    long = C.from_values(
        melted, kind=kind, values="value", item="variable", judge="who", scale=scale
    )
    np.testing.assert_allclose(wide.share, expected)
    assert answers(long) == answers(wide)


def test_names_that_differ_in_spaces_or_unicode_form_are_one():
    names = ["Zürich", " Zu\N{COMBINING DIAERESIS}rich ", "Zürich"]
    frame = pd.DataFrame({"first": names, "second": ["b", "B", "b"], "answer": 0})
    data = surveys.long(frame, TIES, judge=None, case_sensitive=True)
    assert list(data.objects) == ["Zürich", "b", "B"]


@pytest.mark.parametrize(
    ("change", "options", "doubt"),
    [
        (lambda frame: frame, {}, None),
        (lambda frame: frame.assign(answer=frame["answer"].abs()), {}, "Every answer favours"),
        (lambda frame: frame, {"judge": None}, "If the column 'judge' says who answered"),
        (
            lambda frame: frame.assign(first=["Vorbsi", *frame["first"][1:]]),
            {},
            "'Vorbsi' is in only 1 row. If it means 'Vorbis'",
        ),
    ],
)
def test_data_that_look_misread_say_so(change, options, doubt):
    frame = surveys.frame_of(surveys.METRIC).replace({"A": "Vorbis"})
    data = surveys.long(change(frame), surveys.METRIC, **options)
    assert len(data.doubts) == (doubt is not None)
    assert doubt is None or doubt in repr(data)


@pytest.mark.parametrize(("common", "rare"), [("Somalia", "Somaliland"), ("KC", "KCB")])
def test_a_rare_name_that_only_contains_a_common_one_raises_no_doubt(common, rare):
    frame = surveys.frame_of(TIES).replace({"A": common})
    assert not surveys.long(frame.assign(first=[rare, *frame["first"][1:]]), TIES).doubts
