"""Differences, ratings, the evidence for terms, and values outside the data."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import bayes_bt as bt
from bayes_bt.cli import commands, main, output
from bayes_bt.results.term_evidence import wald_statistic
from tests import surveys

WOMEN, MEN = {"sex": "f"}, {"sex": "m"}


def posterior_of(model, draws=4000):
    """The exact posterior, were the likelihood normal and every prior a normal about zero."""
    optimum, design = bt.fit_ml(model).optimum, model.design
    basis = optimum.spread.copy()
    for name, effect in design.effects.items():
        centred = effect.centre(design.values(basis, name))
        basis[:, design.slices[name]] = centred.reshape(len(basis), -1)
    precision = np.zeros(design.size)
    for block in model.priors.coefficients:
        precision[block.positions] = block.prior.spread**-2
    point = np.concatenate(
        [e.centre(design.values(optimum.point, n)).ravel() for n, e in design.effects.items()]
    )
    covariance = np.linalg.inv(np.eye(len(basis)) + basis * precision @ basis.T)
    mean = -covariance @ basis @ (precision * point)
    steps = np.random.default_rng(0).multivariate_normal(mean, covariance, draws)
    return surveys.frozen_fit(model, point + steps @ basis, chains=2)


@pytest.fixture(scope="module")
def sexes():
    truth = {"log_worth": [[0.6, 0.2, -0.2, -0.6], [-0.6, 0, 0, 0.6]]}
    options = {"worth": "~ sex", "judges": None}
    data = surveys.simulated(surveys.BINARY, truth, options=options, judges=100)
    return posterior_of(bt.Model(data, worth="~ sex + age", judges=None))


@pytest.fixture(scope="module")
def duel():
    frame = pd.DataFrame({"a": ["A"], "b": ["B"], "won": [300], "lost": [100]})
    data = bt.Comparisons.from_counts(
        frame, first="a", second="b", first_wins="won", second_wins="lost"
    )
    return bt.fit_ml(bt.Model(data))


def test_a_difference_in_log_worths_is_the_coefficient_and_in_worths_their_gap(sexes):
    logs, bounds = sexes.difference(MEN, WOMEN, log=True), ["estimate", "lower", "upper"]
    np.testing.assert_allclose(
        logs[bounds], sexes.coefficients().filter(like="sex", axis=0)[bounds]
    )
    table = sexes.difference(MEN, WOMEN)
    gaps = softmax(sexes.log_worth_values(MEN), 1) - softmax(sexes.log_worth_values(WOMEN), 1)
    np.testing.assert_allclose(table["estimate"], sexes.worth(MEN).worth - sexes.worth(WOMEN).worth)
    np.testing.assert_allclose(table["lower"], np.quantile(gaps, 0.025, axis=0))
    assert table["p_positive"]["A"] < 0.01 < 0.99 < table["p_positive"]["D"]
    estimate = bt.fit_ml(sexes.model).difference(MEN, WOMEN)
    np.testing.assert_allclose(estimate, table, atol=0.03)
    with pytest.raises(bt.SpecError, match="same worths"):
        sexes.difference(MEN, MEN)


def test_latent_classes_are_compared_by_their_numbers():
    model = bt.Model(surveys.survey(surveys.BINARY), classes=bt.LatentClasses(2, "~ age"))
    fit = surveys.frozen_fit(model, model.priors.draw(200, np.random.default_rng(0)))
    first, second = (fit.worth(latent_class=number)["worth"] for number in (1, 2))
    np.testing.assert_allclose(fit.difference(1, 2)["estimate"], first - second)
    assert fit.term_evidence()["coefficients"].to_dict() == {("membership", "age"): 1}


def test_winning_three_in_four_is_one_jod_and_191_elo(duel):
    jod = duel.ratings("jod", reference="B")
    reach = 1.96 * np.sqrt(1 / 300 + 1 / 100) / np.log(3)
    np.testing.assert_allclose(jod, [[1, 1 - reach, 1 + reach], [0, 0, 0]], atol=1e-3)
    np.testing.assert_allclose(duel.ratings("elo")["rating"], [1095.42, 904.58], atol=0.01)
    np.testing.assert_allclose(duel.ratings(reference="A")["rating"], [1000, 809.15], atol=0.01)
    with pytest.raises(bt.SpecError, match="'elo', 'jod', 'logit'"):
        duel.ratings("stars")


def test_each_formulas_terms_get_the_likelihood_ratio_statistic():
    frame = surveys.frame_of(surveys.METRIC, judges=60, skipped=0.2)
    objects = pd.DataFrame({"object": list("ABCD"), "size": [0, 1, 4, 9], "red": [1, 0, 0, 1]})
    data = surveys.long(frame, surveys.METRIC, objects=objects)
    plain = bt.Model(data, judges=None, missing=bt.MCAR())
    cases = {
        ("worth", "sex:age"): ({"worth": "~ sex * age"}, {"worth": "~ sex + age"}),
        ("worth", "poly(age, 2)"): ({"worth": "~ poly(age, 2)"}, {}),
        ("objects", "red"): ({"objects": "~ size + red"}, {"objects": "~ size"}),
        ("position", "Intercept"): ({"position": "~ 1"}, {}),
        ("precision", "sex"): ({"family": bt.Beta(precision="~ 0 + sex")}, {}),
        ("skipping", "age"): ({"missing": bt.MCAR(formula="~ age")}, {}),
    }
    for term, options in cases.items():
        large, small = (plain.replace(**each) for each in options)
        row, test = posterior_of(large).term_evidence().loc[term], bt.lr_test(small, large)
        assert row["coefficients"] == test.df
        assert np.sqrt(row["statistic"]) == pytest.approx(np.sqrt(test.statistic), abs=0.1), term


def test_a_main_effect_under_an_interaction_ignores_the_origin_of_the_other(sexes):
    rows = [
        posterior_of(sexes.model.replace(worth=formula)).term_evidence().loc["worth", "sex"]
        for formula in ("~ sex * age", "~ sex * I(age + 1000)", "~ sex + age")
    ]
    assert [row["evidence"] for row in rows] == ["strong"] * 3
    np.testing.assert_allclose([row["statistic"] for row in rows], rows[2]["statistic"], rtol=0.1)
    # With equally many of each sex, each lies half the difference from the middle.
    half = sexes.difference(MEN, WOMEN, log=True)["estimate"] / 2
    assert rows[2]["size"] == pytest.approx(np.sqrt((half**2).mean()), rel=0.05)


def learned_posterior(estimates, draws, rng):
    """Exact draws of normal means with errors of 1, and of their half-normal spread's square."""
    grid = np.linspace(0.005, 4, 400) ** 2
    log_density = stats.norm.logpdf(estimates[:, None], 0, np.sqrt(1 + grid)).sum(0) - grid / 8
    variance = rng.choice(grid, draws, p=softmax(log_density))
    kept = (variance / (1 + variance))[:, None]
    return kept * estimates + np.sqrt(kept) * rng.normal(size=(draws, len(estimates))), variance


@pytest.mark.parametrize(("size", "draws"), [(30, 2000), (300, 400)])
def test_a_learned_spread_neither_hides_an_effect_nor_invents_one(size, draws):
    rng = np.random.default_rng(0)
    estimates = rng.normal(0, 1.6, size)
    found = wald_statistic(*learned_posterior(estimates, draws, rng))
    assert found == pytest.approx(estimates @ estimates, rel=0.1)
    nulls = [wald_statistic(*learned_posterior(x, draws, rng)) for x in rng.normal(size=(20, size))]
    assert (stats.chi2.sf(nulls, size) < 0.05).sum() <= stats.binom.ppf(0.99, 20, 0.05)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit, age: fit.worth({"age": age}),
        lambda fit, age: fit.worth_by("age", [30, age]),
        lambda fit, age: fit.worth_by("sex", at={"age": age}),
        lambda fit, age: fit.difference({"age": age}, {"age": 30}),
        lambda fit, age: fit.ratings(at={"age": age}),
        lambda fit, age: fit.win_probabilities({"age": age}),
    ],
)
@pytest.mark.filterwarnings("error::bayes_bt.ExtrapolationWarning")
def test_a_value_far_outside_the_data_is_named_once(sexes, ask):
    ask(sexes, 55)
    with pytest.warns(bt.ExtrapolationWarning, match="'age' runs from 20 to 50 .* 500 is") as seen:
        ask(sexes, 500)
    assert [warning.filename for warning in seen] == [__file__]


def test_plots_draw_the_ratings_and_differences_and_long_ones_repeat_the_axis(sexes):
    (axes,) = bt.plots.worths(sexes, units="elo", reference="D").axes
    ratings = sexes.ratings("elo", reference="D")["rating"]
    np.testing.assert_allclose(axes.lines[0].get_xdata(), sorted(ratings, reverse=True))
    assert axes.get_xlabel().startswith("Elo rating against D")
    assert not axes.xaxis.get_major_ticks()[0].label2.get_visible()
    (axes,) = bt.plots.difference(sexes, MEN, WOMEN).axes
    drawn = np.concatenate([line.get_xdata() for line in axes.lines[:2]])
    np.testing.assert_allclose(sorted(drawn), sorted(sexes.difference(MEN, WOMEN)["estimate"]))
    assert axes.get_xlabel().endswith("higher for sex = m →")
    long = pd.DataFrame({"rating": np.arange(40), "lower": -1, "upper": 41})
    assert bt.plots.worths(long).axes[0].xaxis.get_major_ticks()[0].label2.get_visible()
    plt.close("all")


def test_the_command_line_gives_the_same_tables(sexes, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(commands, "_load", lambda name: sexes)
    expected = {
        "ratings --units jod --reference B --at sex=m": sexes.ratings("jod", reference="B", at=MEN),
        "difference sex=m,age=30 sex=f": sexes.difference(MEN | {"age": 30}, WOMEN),
        "terms": sexes.term_evidence().droplevel(0)[["p_value"]],
    }
    for words, table in expected.items():
        out = tmp_path / f"{words[:5]}.csv"
        assert main(["table", "fit", *words.split(), "--out", str(out)]) == 0
        written = pd.read_csv(out, index_col=table.index.name)
        np.testing.assert_allclose(written.loc[table.index, table.columns], table)
    assert main(["table", "fit", "ratings", "--at", "age=500"]) == 0
    assert capsys.readouterr().err.count("warning: 'age' runs from 20 to 50") == 1
    monkeypatch.setattr(bt.Fit, "save", lambda *_, **__: None)
    options = {"report_title": None, "of": "population", "columns": ()}
    output.write_results(sexes, tmp_path, units="elo", reference="A", name_judges=False, **options)
    written = pd.read_csv(tmp_path / "worths.csv", index_col="object").sort_index()
    np.testing.assert_allclose(written.filter(like="elo"), sexes.ratings(reference="A"))
    assert main(["summary", "fit", "--reference", "A"]) == 2
    assert "add --units" in capsys.readouterr().err
