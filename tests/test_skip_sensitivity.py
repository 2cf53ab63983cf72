import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bayes_bt as bt
from bayes_bt.studies import orderings
from tests import surveys
from tests.surveys import BINARY


def slope_table(means, *, draws=4000, seed=0, shared=0.0):
    """A table from simulated normal draws, in which each contrast has an SD of 1."""
    rng, tables = np.random.default_rng(seed), []
    for slope, mean in means.items():
        names = pd.Index([f"o{at}" for at in range(len(mean))], name="object")
        values = mean + rng.normal(0, 0.5**0.5, (draws, len(mean)))
        values += rng.normal(0, shared, (draws, 1))
        columns = {"log_worth": values.mean(0), "log_sd": values.std(0, ddof=1)}
        table = pd.DataFrame(columns | orderings.record(values, 2, names), names)
        tables.append(table.reset_index().assign(varied="o0", slope=slope))
    return pd.concat(tables, ignore_index=True)


def test_a_coin_toss_is_no_tipping_point():
    assert bt.tipping_points(slope_table({-1: [-1, 0], 0: [0.1, 0], 1: [1, 0]})).empty


@pytest.mark.parametrize("shared", [0, 3])
def test_a_settled_lead_tips_where_its_interval_reaches_zero(shared):
    table = slope_table({-2: [1, 0, -9], -1: [2.5, 0, -9], 0: [4, 0, -9]}, shared=shared)
    filtered = pd.read_csv(io.StringIO(table.query("object != 'o2'")[::-1].to_csv()))
    for each in (table, filtered):
        ((varied, slope, rises, falls),) = bt.tipping_points(each).to_numpy()
        assert (varied, rises, falls) == ("o0", "o1", "o0")
        assert slope == pytest.approx((norm.ppf(0.975) - 4) / 1.5, abs=0.06)


def test_noise_in_short_refits_does_not_tip_barely_settled_orderings():
    ladder = -2.0 * np.arange(59)
    assert bt.tipping_points(slope_table(dict.fromkeys([-1, 0, 1], ladder), draws=200)).empty


def test_the_record_of_each_object_is_bounded():
    table = slope_table({0: np.zeros(300)}, draws=40)
    assert table["correlations"].str.count(":").max() == 100
    with pytest.raises(bt.SpecError, match="'correlations'"):
        bt.tipping_points(table.drop(columns="correlations"))


def duel(wins, losses, skips):
    """A meets B with these outcomes, and each beats C nine times in ten. Nobody is named."""
    rows = [("A", "B", 1, wins), ("A", "B", -1, losses), ("A", "B", np.nan, skips)]
    rows += [(name, "C", answer, n) for name in "AB" for answer, n in ((1, 27), (-1, 3))]
    frame = pd.DataFrame(rows, columns=["first", "second", "answer", "n"])
    return bt.Model(surveys.long(frame, BINARY, judge=None, count="n"))


@pytest.fixture
def refits(monkeypatch):
    """The models that are refitted, each by a normal approximation, so nothing is compiled."""
    models = []

    def refit(model, **settings):
        models.append(model)
        return surveys.normal_fit(model, draws=800)

    monkeypatch.setattr(bt.Model, "refit", refit)
    return models


def test_a_lead_that_the_skips_could_undo_is_reported_in_words(refits):
    # If nearly all 200 skips hid a win for B, it would lead by about 280 to 120.
    table = bt.skip_sensitivity(duel(120, 80, 200), objects=["B"], slopes=[3], progress=False)
    assert table.loc["skips ignored", ["ranking", "changes"]].tolist() == ["A > B > C", ""]
    hidden = table.loc["people hide a liking for B (slope 3)"]
    assert hidden[["best", "ranking"]].tolist() == ["B", "B > A > C"]
    assert table.loc["people hide a liking for A (slope 3)", "changes"] == ""
    assert "needs judges" in table.loc["complete cases", "error"]
    assert bt.skip_verdict(table).startswith(
        "The skips could matter: if people hide a liking for B (slope 3), B is clearly ahead of A"
    )


def test_a_new_leader_among_equals_is_no_change(refits):
    table = bt.skip_sensitivity(duel(51, 49, 10), progress=False).query("converged")
    assert set(table["best"]) == {"A", "B"}
    assert set(table["ranking"]) == {"A ~ B > C", "B ~ A > C"}
    assert bt.skip_verdict(table).startswith("No settled ordering changes")
    assert bt.skip_verdict(table[:2]).startswith("It is not known")


def test_the_given_fit_serves_its_own_row_and_mcar_has_the_same_worths(refits):
    model = duel(60, 40, 30)
    fit = model.refit()
    table = bt.skip_sensitivity(fit, slopes=[], progress=False)
    assert [each.options["missing"] for each in refits] == [None, bt.MNAR()]
    assert table.loc["MCAR", "p_best"] == fit.ranks()["p_best"].iloc[0]
    np.testing.assert_allclose(
        bt.fit_ml(model.replace(missing=bt.MCAR())).worth(), bt.fit_ml(model).worth(), atol=1e-3
    )


@pytest.mark.parametrize(
    ("scale", "options"),
    [
        (surveys.METRIC, {"missing": bt.MCAR(by="common")}),
        (BINARY, {"missing": bt.MNAR(by="pair"), "priors": {"slope": bt.Prior("Normal")}}),
        (BINARY, {"missing": bt.CompleteCases(), "dependence": bt.Dependence()}),
        (BINARY, {"missing": bt.MNAR(slopes={"A": 1}), "classes": bt.LatentClasses(2)}),
        (bt.Categories([1, 0, -1]), {"family": bt.Cumulative(), "groups": ["age"]}),
        (BINARY, {"missing": bt.MCAR(), "judges": bt.JudgeEffects(taste=False)}),
    ],
)
def test_every_kind_of_model_has_every_row(scale, options, monkeypatch):
    def from_priors(model, **settings):
        return surveys.frozen_fit(model, model.priors.draw(20, np.random.default_rng(0)))

    monkeypatch.setattr(bt.Model, "refit", from_priors)
    model = bt.Model(surveys.survey(scale, skipped=0.1), **options)
    table = bt.skip_sensitivity(model, objects=[], slopes=[1], progress=False, rough=False)
    assert {"skips ignored", "complete cases", "MCAR", "MNAR"} < {*table.index}
    assert table["error"].tolist() == [""] * len(table)
    assert table.index[-1] == f"people hide a liking for {table['best'].iloc[0]}"


def test_many_judges_are_never_sent_to_the_slow_sampler(monkeypatch):
    samplers = []

    def refit(model, **settings):
        samplers.append(settings["sampler"])
        return fit

    model = bt.Model(surveys.survey(BINARY, judges=400, skipped=0.01), judges=bt.JudgeEffects())
    fit = model.fit(seed=1, cores=1)
    monkeypatch.setattr(bt.Model, "refit", refit)
    table = bt.skip_sensitivity(fit, objects=[], progress=False)
    assert samplers == ["marginal"] * 3
    assert "rough=False" in table.loc["MNAR", "error"]
    assert "without tendencies to skip" in repr(table)
