import numpy as np
import pandas as pd
import pytest

import bayes_bt as bt
from bayes_bt.cli.advice import reword
from tests import surveys
from tests.surveys import BINARY, FIVE, METRIC, TIES


def votes(counts, objects=50, name="light", seed=0):
    """Each judge answers this many random pairs."""
    rng, size = np.random.default_rng(seed), sum(counts)
    first = rng.integers(objects, size=size)
    second = (first + rng.integers(1, objects, size=size)) % objects
    judge = np.repeat([f"{name}{at}" for at in range(len(counts))], counts)
    sides = {"first": np.char.add("o", first.astype(str)), "second": [f"o{at}" for at in second]}
    return pd.DataFrame(sides | {"judge": judge, "answer": rng.choice([1, -1], size), "kind": name})


def repeats(frame):
    seen = frame.melt("judge", ["first", "second"]).value_counts(["judge", "value"])
    return (seen**2).sum() / seen.sum()


def model_of(*frames, scale=BINARY, **options):
    return bt.Model(surveys.long(pd.concat(frames, ignore_index=True), scale), **options)


LIGHT = votes([3] * 1500)


def test_a_crowd_gets_no_tastes_and_is_told_why_and_how_to_add_them():
    model = model_of(LIGHT)
    assert model.judges is None
    assert f"repeats {repeats(LIGHT):.2f}" in repr(model)
    assert "judges=JudgeEffects() adds" in repr(model)
    assert "--judges taste adds" in reword(repr(model))
    assert model.replace(judges=bt.JudgeEffects()).judges == bt.JudgeEffects()


@pytest.mark.parametrize("counts", [[400], [250, 250, 250]])
def test_a_few_heavy_voters_bring_tastes_back(counts):
    assert model_of(votes([1] * 4000), votes(counts, name="heavy")).judges


def test_a_voter_who_keeps_to_one_object_brings_tastes_back():
    fan = votes([30], name="fan").assign(first="o7").query("second != 'o7'")
    assert repeats(pd.concat([LIGHT, fan])) < 1.25
    assert "meet 'o7' repeatedly" in repr(model_of(LIGHT, fan))


def test_chance_repeats_of_rarely_seen_objects_do_not():
    frame = votes([200] * 50, objects=2000)
    assert frame.groupby("first").apply(lambda rows: rows["judge"].value_counts().mean()).max() >= 2
    assert bt.Model(surveys.long(frame, BINARY).component()).judges is None


def test_a_pair_that_is_asked_again_counts_for_more_and_a_count_is_its_rows():
    frame = votes([1] * 3000).assign(times=[2, 1, 1, 1] * 750)
    singly = frame.loc[frame.index.repeat(frame["times"])]
    assert repeats(singly) < 1.5
    assert "same pairs" in repr(model_of(singly))
    assert "same pairs" in repr(bt.Model(surveys.long(frame, BINARY, count="times")))


def test_a_term_that_rests_on_heavy_voters_brings_tastes_back():
    experts = votes([40] * 8, name="expert")
    assert model_of(LIGHT, experts).judges is None
    assert "a worth term" in repr(model_of(LIGHT, experts, worth="~ kind"))
    assert model_of(LIGHT, votes([3] * 100, name="other"), worth="~ kind").judges is None


def test_a_position_term_does_so_only_if_objects_keep_their_sides():
    experts = votes([40] * 8, name="expert")
    assert model_of(LIGHT, experts, position="~ kind").judges is None
    sided = experts.assign(first=[f"o{at % 20}" for at in range(320)])
    sided["second"] = [f"o{20 + at % 21}" for at in range(320)]
    assert model_of(LIGHT, sided).judges is None
    assert "a position term" in repr(model_of(LIGHT, sided, position="~ kind"))


def test_finer_answers_have_a_lower_limit():
    frame = votes([11] * 300)
    assert 1.3 < repeats(frame) < 1.5
    fine = frame.assign(answer=frame["answer"] * np.linspace(0.1, 0.9, len(frame)))
    assert model_of(frame, scale=TIES).judges is None
    assert model_of(frame, scale=FIVE).judges
    assert model_of(fine, scale=METRIC).judges


def test_a_prior_for_the_tastes_asks_for_them():
    assert model_of(LIGHT, priors={"taste_scale": bt.Prior("HalfNormal", sigma=1)}).judges


def test_a_saved_fit_keeps_tastes_that_the_default_would_leave_out(tmp_path):
    model = model_of(votes([2] * 100, objects=12), judges=bt.JudgeEffects())
    assert model.replace(judges="auto").judges is None
    model.options["judges"] = "auto"  # as a release with another rule would have saved it
    fit = surveys.frozen_fit(model, model.priors.draw(20, np.random.default_rng(0)))
    fit.save(tmp_path / "fit.nc")
    loaded = bt.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.judge_worths(["light3"]), fit.judge_worths(["light3"]))
    assert loaded.model.replace().judges == bt.JudgeEffects()
