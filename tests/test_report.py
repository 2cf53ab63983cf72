"""The report's sentences, held against cases whose answers are known, and the page around them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.special import expit, logit

import bayes_bt as bt
from bayes_bt.checks.findings import Diagnosis, Finding
from bayes_bt.report import differences, methods, order, tables, trust
from bayes_bt.report.order import Order, order_sentences
from bayes_bt.report.privacy import Names
from bayes_bt.report.sides import side_sentences
from bayes_bt.results.simulation import parameter_vector
from tests import surveys

RUN = {"sampler": "nuts", "tune": 100, "thin": 1, "versions": {"bayes-bt": "9.9"}}


def fit_at(model, truth, sd=0.05, draws=400):
    """Draws that scatter about known values, by `sd` in each coefficient."""
    rng = np.random.default_rng(0)
    noise = rng.normal(0, sd, (draws // 2, model.priors.size))
    noise[:, model.design.size :] = 0
    points = parameter_vector(model, truth, rng) + np.vstack([noise, -noise])
    fit = surveys.frozen_fit(model, points)
    fit.settings |= RUN
    return fit


def plain(data=None, **options):
    data = surveys.survey(surveys.BINARY) if data is None else data
    return bt.Model(data, **{"judges": None} | options)


def ranking_of(log_worth, sd=0.05, model=None):
    fit = fit_at(model or plain(), {"log_worth": np.subtract(log_worth, np.mean(log_worth))}, sd)
    return " ".join(order_sentences(Order(fit)))


def test_a_clear_order_is_given_whole_with_its_probability():
    text = ranking_of([-1, 1, 0, 2])
    assert text.startswith("The order is clear: D, then B, then C, then A.")
    assert "at least 97.5%" in text


def test_a_coin_toss_names_no_winner_and_claims_no_equality():
    text = ranking_of([1.001, 1, 0, -1])
    assert "A ranks first, but cannot be told apart from B;" in text
    assert 48 <= int(re.search(r"the best is (\d+)%", text)[1]) <= 53
    assert "A and B are clearly ahead of each of the rest." in text
    assert "C is clearly third and D is clearly last." in text
    assert "need not be equal" in text


@pytest.mark.parametrize(("z", "clear"), [(1.6, False), (2.5, True)])
def test_a_lead_is_clear_only_beyond_the_stated_probability(z, clear):
    text = ranking_of([1 + z * 0.05 * np.sqrt(2), 1, 0, 0])
    assert text.startswith("A is clearly ahead of each of the others") == clear
    assert re.search("[CD] and [CD] cannot be told apart", text)


def test_objects_that_are_all_alike_get_no_leader():
    assert ranking_of([0, 0, 0, 0]).startswith("No object is clearly ahead of another.")


@pytest.mark.parametrize("size", [59, 700])
def test_many_objects_get_as_few_words(size):
    names = [f"o{at}" for at in range(size)]
    chain = pd.DataFrame({"first": names[1:], "second": names[:-1], "answer": 1, "judge": "j"})
    model = plain(surveys.long(chain, surveys.BINARY, objects=names))
    text = ranking_of([3.001] + [3] * 19 + [0] * (size - 20), 0.01, model)
    assert "and 16 others" in text
    assert f"clearly ahead of the other {size - 20}." in text
    assert ("780 of the 1,711 pairs" if size == 59 else "roughly 6%") in text
    assert len(text) < 450


def test_a_real_covariate_is_found_with_its_direction_and_an_idle_one_is_not_denied():
    model = plain(worth="~ sex + age")
    fit = fit_at(model, {"log_worth": [[0, 0, 0, 0], [1, 0, 0, -1], [0, 0, 0, 0]]}, 0.1)
    real, direction, idle = differences.covariate_sentences(fit)
    assert real == "There is strong evidence that the preferences vary with “sex” (p < 0.001)."
    men = np.exp([1, 0, 0, -1]) / np.exp([1, 0, 0, -1]).sum()
    assert direction.startswith(
        "Where “sex” is m, compared with f, the worth is clearly higher for A"
    )
    shown = re.findall(r"for ([AD]) \((\S+) against (\S+)\)", direction)
    expected = [[men[0], 0.25], [men[3], 0.25]]
    np.testing.assert_allclose(np.array(shown)[:, 1:].astype(float), expected, atol=0.01)
    assert "no clear evidence that the preferences vary with “age”" in idle
    assert "does not rule out" in idle


def test_a_group_with_another_favourite_is_counted():
    model = plain(groups=["sex"])
    fit = fit_at(model, {"log_worth": [1, 0, 0, -1]}, 0.02)
    (effect,) = model.design.group_effects
    shift = [3 * (level == ("m", "B")) - 2 * (level == ("f", "B")) for level in effect.levels]
    fit.parameters[..., model.design.slices[effect.name]] = shift
    (text,) = differences.group_sentences(fit, differences.group_tables(fit))
    assert "A ranks first in 1 of them, and another object is clearly the best in 1" in text


@pytest.mark.parametrize(
    ("share", "opening"),
    [(0.7, "lean to the first"), (0.4, "lean to the second"), (0.5, "no clear side bias")],
)
@pytest.mark.parametrize("scale", [surveys.BINARY, surveys.TIES])
def test_a_position_term_is_given_as_a_share(share, opening, scale):
    truth = {"log_worth": [3, 1, -1, -3], "position": logit(share)}
    (text,) = side_sentences(fit_at(plain(surveys.survey(scale), position="~ 1"), truth))
    assert opening in text
    assert f" {share:.0%} of the answers" in text


def test_replications_find_a_side_bias_that_the_model_lacks_and_seldom_invent_one():
    truth = {"log_worth": [0.6, 0.2, -0.2, -0.6]}
    source = plain(surveys.survey(surveys.BINARY, judges=60), position="~ 1")

    def sentence(bias, seed):
        data = source.simulate(truth | {"position": bias}, seed=seed)
        (text,) = side_sentences(fit_at(plain(data), truth))
        assert f"{(data.share == 1).mean():.1%} of the answers" in text
        return text

    assert "lean to the first" in sentence(1, 0)
    assert "lean to the second" in sentence(-1, 0)
    # At a rate of 5%, over 6 false alarms in 40 have a chance of 0.3%.
    assert sum("no clear sign" not in sentence(0, seed) for seed in range(40)) <= 6


def test_no_side_bias_is_claimed_without_sides_or_with_one_fixed_order():
    winners = bt.Comparisons.from_winners(surveys.games(), winner="won", loser="lost")
    assert side_sentences(fit_at(plain(winners), {})) == []
    wide = pd.DataFrame(np.random.default_rng(0).choice([1, -1], (20, 3)), columns=[*"xyz"])
    data = bt.Comparisons.from_wide(wide, objects=[*"ABC"], scale=surveys.BINARY)
    assert "not estimated" in side_sentences(fit_at(plain(data), {}))[0]


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        ([1, 2, 3, 4], "the order is the same. A still ranks first"),
        ([2, 1, 3, 4], "only objects that could not be told apart change places. B then ranks"),
        ([1, 2, 4, 3], "the ranking changes: D passes C."),
        ([1, 2, None, 3], "1 object could not be ranked"),
    ],
)
def test_only_a_clear_pair_that_swaps_without_the_flagged_is_a_change(ranks, expected):
    order = Order(fit_at(plain(), {"log_worth": [0.751, 0.749, -0.25, -1.25]}))
    table = pd.DataFrame({"rank_without": ranks, "p_best": 0.5, "p_best_without": 0.6}, [*"ABCD"])
    assert expected in " ".join(trust.change_sentences(order, table))


@pytest.fixture(scope="module")
def careless_fit():
    """Simulated answers, of which one judge's are reversed."""
    truth = {"log_worth": np.linspace(3, -3, 8)}
    data = surveys.simulated(surveys.BINARY, truth, options={"judges": None}, objects=8, judges=15)
    data = replace(
        data,
        share=np.where(data.judge == 0, 1 - data.share, data.share),
        judges=pd.Index([f"Zoltan{letter}" for letter in "abcdefghijklmno"]),
    )
    return plain(data).fit(seed=1, draws=500)


def page_of(fit, folder, **options):
    bt.write_report(fit, folder / "page.html", progress=False, **options)
    return BeautifulSoup((folder / "page.html").read_text("utf-8"), "html.parser")


def test_the_page_speaks_plainly_and_names_judges_only_if_asked(careless_fit, tmp_path):
    page = page_of(careless_fit, tmp_path, units="elo", reference="H")
    assert "marks 1 as possibly careless" in page.select_one("#findings").text
    assert "Without them" in page.select_one("#findings").text
    assert "Zoltan" not in str(page)
    assert "Covariates" not in page.text
    assert not re.search(r"~|_|[A-Za-z]\(|Pareto|\w=", page.main.text)
    assert "Worth: ~ 1" in page.details.text
    assert not page.details.has_attr("open")
    rows = [[cell.text for cell in row("td")] for row in page.table.tbody("tr")]
    assert [row[2] for row in rows if row[0] == "H"] == ["1000"]
    assert {row[-1] for row in rows} == {str(7 * 15)}
    assert "Zoltana" in page_of(careless_fit, tmp_path, name_judges=True).details.text


def test_influential_judges_are_named_to_the_analyst_alone(taste_fit, monkeypatch):
    from bayes_bt.checks import diagnosis
    from bayes_bt.comparison import cross_validation

    swayed = taste_fit.loo("judge", refit=False)
    swayed.pareto_k.values[:] = np.where(swayed.pareto_k["judge"] == "j7", 2, 0)
    monkeypatch.setattr(cross_validation, "loo", lambda *_: swayed)
    (finding,) = diagnosis._influence(taste_fit)
    assert "j7" in finding.message
    assert "j7" not in finding.anonymous


@pytest.mark.parametrize(
    ("judge", "message", "expected"),
    [
        ("ann", "as in line 3 of ann.csv, planned", "as in line 3 of (a judge).csv, planned"),
        ("7", "7 rows, as in row '7'", "7 rows, as in row (a judge)"),
        ("7", "Kept 7 rows where judge != 7.", "Kept 7 rows where judge != (a judge)."),
        ("A", "Objects: 'A', 'B'.", "Objects: 'A', 'B'."),
    ],
)
def test_names_are_taken_out_of_messages_and_other_words_stay(judge, message, expected):
    frame = surveys.frame_of(surveys.BINARY).replace({"judge": {"j0": judge}})
    assert (
        Names(plain(surveys.long(frame, surveys.BINARY)), shown=False).hidden(message) == expected
    )


def test_a_copy_of_the_judge_column_names_nobody():
    frame = surveys.frame_of(surveys.BINARY, judges=3).assign(who=lambda rows: rows["judge"])
    model = plain(surveys.long(frame, surveys.BINARY), worth="~ who")
    fit, names = fit_at(model, {}), Names(model, shown=False)
    text = [
        *differences.covariate_sentences(fit, names.columns),
        *names.without_rows(fit.coefficients()).index,
    ]
    assert "log_worth[A]" in text
    assert not re.search(r"j\d", " ".join(text))


def test_a_failure_to_converge_and_a_doubt_come_before_any_result(tmp_path):
    frame = surveys.frame_of(surveys.BINARY).rename(columns={"judge": "rater"})
    fit = fit_at(plain(surveys.long(frame, surveys.BINARY, judge=None)), {}, draws=50)
    fit.settings["convergence"]["rhat"] = 1.5
    first, second = page_of(fit, tmp_path).find_all("p")[:2]
    assert first.text.startswith("Do not rely on these results")
    assert second.text == "The data may not have been read as meant. No judges are named."


def test_a_model_that_cannot_predict_says_what_its_page_lacks(tmp_path):
    data = surveys.survey(surveys.METRIC, masses=True)
    model = plain(data, family=bt.Beta(centre="unlinked", ends="squeeze"))
    text = page_of(fit_at(model, {}, draws=50), tmp_path).main.text
    assert "no head-to-head figures" in text
    assert "side bias is not given" in text


def test_a_check_that_was_not_made_is_not_counted_as_passed():
    found = Diagnosis([Finding("Priors", True, ""), Finding("Predictions", None, "")]).findings
    text = trust.reliability_sentences(fit_at(plain(), {}), trust.lay_checks(found))
    assert text[1:] == ["The 1 check below found no problem.", "Another 1 could not be made."]


def test_head_to_head_figures_follow_from_the_worths():
    fit = fit_at(plain(), {"log_worth": [-1, 1, 0.5, -0.5]}, 0.01)
    row = tables.head_to_head(fit, Order(fit)).iloc[0].tolist()
    assert row == ["B against C", f"{expit(0.5):.0%}", f"{expit(-0.5):.0%}", ">99%", "12"]


@pytest.mark.parametrize(
    ("scale", "options", "cited"),
    [
        (surveys.BINARY, {}, []),
        (surveys.TIES, {}, ["Davidson"]),
        (surveys.TIES, {"family": bt.Cumulative()}, ["Rao"]),
        (surveys.FIVE, {"judges": bt.JudgeEffects()}, ["Agresti"]),
        (surveys.METRIC, {"objects": "~ size", "groups": ["sex"]}, ["Grand"]),
        (surveys.BINARY, {"missing": bt.MNAR()}, ["Dittrich"]),
        (surveys.BINARY, {"dependence": bt.Dependence()}, ["Dittrich"]),
        (surveys.BINARY, {"classes": bt.LatentClasses(2), "position": "~ sex"}, []),
    ],
)
def test_the_methods_cite_what_was_used_and_nothing_else(scale, options, cited):
    data = surveys.survey(scale, skipped=0.1)
    text = methods.methods_paragraph(fit_at(plain(data, **options), {}))
    authors = [work.partition(",")[0] for work in methods.references(text)]
    assert authors == sorted([*cited, "Bradley", "Hoffman", "Vehtari"])
    assert f"{data.answered.sum()} paired comparisons of 4 objects by 12 judges" in text
    assert not re.search(r"~|_|=", text)


def test_an_approximation_is_not_called_sampling():
    model = plain(judges=bt.JudgeEffects())
    fit = fit_at(model, {})
    own = np.concatenate(
        [model.design.positions(e.name).ravel() for e in model.design.judge_effects]
    )
    fit = replace(fit, parameters=np.delete(fit.parameters, own, -1))
    fit.settings |= {"sampler": "marginal", "error": 0.03}
    text = methods.methods_paragraph(fit)
    assert "400 independent draws" in text
    assert not re.search("No-U-Turn|R-hat", text)


def test_an_open_pair_across_a_clear_one_is_named():
    clear = np.triu(np.ones((5, 5), dtype=bool), 1)
    clear[1, 2] = clear[2, 3] = clear[2, 4] = clear[3, 4] = clear[1, 4] = False
    assert order._below(pd.Index([*"ABCDE"]), clear) == [
        "B and C cannot be told apart, nor can C, D and E, nor can B and E."
    ]
