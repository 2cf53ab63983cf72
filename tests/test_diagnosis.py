import re
import shlex

import numpy as np
import pytest

import bayes_bt as bt
from bayes_bt.checks import diagnosis, remedies
from bayes_bt.checks.power_scaling import prior_shifts
from bayes_bt.cli import calls
from bayes_bt.cli.advice import reword
from bayes_bt.cli.parser import build_parser
from tests import surveys
from tests.surveys import BINARY, FIVE, METRIC


def finding(fit, check):
    return next(each for each in fit.diagnose().findings if each.check == check)


def test_a_check_that_was_not_made_is_no_pass():
    fit = surveys.normal_fit(bt.Model(surveys.survey(BINARY), judges=None), draws=20)
    assert not fit.diagnose().ok and not fit.diagnose().problems
    assert fit.diagnose().verdict.startswith("Not checked: influence, priors")
    assert "raise draws" in finding(fit, "Priors").message


def test_a_failed_computation_is_not_blamed_on_the_draws(monkeypatch):
    def failing(fit):
        raise ValueError("shapes differ")

    monkeypatch.setattr(diagnosis, "prior_shifts", failing)
    fit = surveys.normal_fit(bt.Model(surveys.survey(BINARY), judges=None))
    assert finding(fit, "Priors")[1:3] == (None, "The computation failed: shapes differ")


@pytest.mark.parametrize("step", [1, -1], ids=["as listed", "reversed"])
@pytest.mark.parametrize("objects", ["ABCD", "DCBA"])
def test_winners_are_checked_from_the_favourites_side_in_any_order(objects, step):
    games = surveys.games()[::step]
    data = bt.Comparisons.from_winners(
        games, winner="won", loser="lost", judge="judge", objects=list(objects)
    )
    fit = surveys.normal_fit(bt.Model(data, judges=None))
    expected = (games["won"] < games["lost"]).groupby(games["judge"]).mean()
    by_judge = fit.predictive_check("judge").xs("favourite wins", level="answer")
    np.testing.assert_allclose(by_judge["observed"][expected.index], expected, atol=0.01)
    overall = fit.predictive_check().loc["favourite wins"]
    assert overall["observed"] == pytest.approx(expected.mean(), abs=0.01)
    assert overall["p_value"] > 0.1


def test_the_shift_under_a_wider_prior_agrees_with_a_refit(plain_fit):
    narrow, wide = (
        plain_fit.model.replace(priors={"worth": bt.Prior("Normal", sigma=sigma)})
        for sigma in (0.15, 0.3)
    )
    fit = narrow.fit(seed=1)
    before, after = (model.mode().worth()["log_worth"] for model in (narrow, wide))
    exact = (after - before)[fit.objects] / fit.log_worth_values().std(0)
    np.testing.assert_allclose(prior_shifts(fit)["worth"][:5], exact, atol=0.15 * abs(exact).max())


def test_a_prior_is_flagged_only_if_it_moves_a_result_and_its_remedy_clears_it(plain_fit):
    def under(sigma):
        prior = bt.Prior("Normal", sigma=sigma)
        return plain_fit.model.replace(priors={"worth": prior}).fit(seed=1)

    mild, tight = under(0.13), under(0.03)
    assert bt.prior_sensitivity(mild).loc["worth", "prior"].max() > 0.05
    assert finding(mild, "Priors").ok
    (remedy,) = finding(tight, "Priors").remedies
    assert finding(tight.model.replace(**remedy.changes).fit(seed=1), "Priors").ok


def test_following_the_advice_mends_the_shares_of_answers():
    options = {"position": "~ 1", "judges": None}
    truth = {"log_worth": [0.5, 0, 0, -0.5], "position": 0.8}
    data = surveys.simulated(BINARY, truth, options=options, judges=60)
    model = bt.Model(data, judges=None)
    remedy = finding(surveys.normal_fit(model), "Ends and centre").remedies[0]
    assert finding(surveys.normal_fit(model.replace(**remedy.changes)), "Ends and centre").ok


def test_a_slope_that_is_advised_can_be_fixed():
    data = surveys.survey(BINARY, skipped=0.2)
    model = bt.Model(data, missing=bt.MNAR(by="pair"), judges=None)
    fit = surveys.frozen_fit(model, model.priors.draw(400, np.random.default_rng(1)))
    (remedy,) = finding(fit, "Identification").remedies
    assert abs(model.replace(**remedy.changes).design.effects["slope"].fixed).sum() == 1


def test_an_influential_comparison_is_named_by_its_row():
    frame = surveys.frame_of(METRIC, judges=3)
    frame["answer"] = np.where(frame.index == 7, 0.999, frame["answer"] / 50)
    fit = surveys.normal_fit(bt.Model(surveys.long(frame, METRIC), judges=None))
    assert re.search(r": rows? 7\b", finding(fit, "Influence").message)


def advice_for(model):
    return [*remedies.for_shares(model, ends=True, centre=True), *remedies.for_pairs(model)]


def test_advice_leaves_out_what_the_model_has_or_cannot_take():
    winners = bt.Comparisons.from_winners(surveys.games(), winner="won", loser="lost")
    assert advice_for(bt.Model(winners)) == []
    data = surveys.survey(METRIC, masses=True)
    full = bt.Model(data, position="~ 1", judges=bt.JudgeEffects(scale_use=True))
    assert [r.words for r in advice_for(full)] == ["classes=LatentClasses(n=2) with judges=None"]


@pytest.mark.parametrize(
    ("scale", "flags"),
    [
        (METRIC, "--ends squeeze --centre value --judges none"),
        (METRIC, "--judges taste --object-formula '~ size'"),
        (FIVE, "--classes 2 --missing mnar --missing-by pair"),
        (FIVE, "--family cumulative --missing mnar --missing-formula '~ age'"),
    ],
)
def test_each_remedy_builds_the_same_model_on_the_command_line(scale, flags):
    data = surveys.survey(scale, masses=True, skipped=0.1)

    def built(words):
        options = build_parser().parse_args(["fit", "file", *shlex.split(words)])
        return calls.model_call(options)(data)

    model = built(flags)
    offered = [*advice_for(model), remedies.wider_prior(model, "worth")]
    for remedy in offered + ([remedies.fixed_slope(model)] if model.skipping else []):
        followed = built(f"{flags} {reword(remedy.words).replace(' with ', ' ')}")
        assert followed.options == model.replace(**remedy.changes).options != model.options


@pytest.mark.parametrize(
    ("python", "command"),
    [
        ("raise target_accept toward 1", "raise --target-accept toward 1"),
        ("so the chains disagree; raise draws.", "so the chains disagree; raise --draws."),
        ("draws=5 is not valid", "--draws 5 is not valid"),
        ("give it as judge= (--judge), or", "give it as --judge, or"),
        ("skipped=[...] or not_shown=[...] (--skipped, --not-shown)", "--skipped or --not-shown"),
        ("Bad. See fit.loo('judge', refit=False).pareto_k.\nNext.", "Bad.\nNext."),
        ("Column 'seed=1' holds 'MCAR()'.", "Column 'seed=1' holds 'MCAR()'."),
        ("worth='~ C(a) + b' cannot be parsed", "--worth '~ C(a) + b' cannot be parsed"),
    ],
)
def test_messages_are_reworded_for_the_command_line(python, command):
    assert reword(python) == command


@pytest.mark.parametrize(
    "options",
    [
        {"residual": True},
        {"dependence": bt.Dependence()},
        {"judges": bt.JudgeEffects(), "classes": bt.LatentClasses(2)},
        {"missing": bt.MNAR(form="prefmod")},
        {"missing": bt.MNAR(), "family": bt.Beta(centre="unlinked")},
        {"missing": bt.MCAR(affected=["A"])},
        {"family": bt.Cumulative()},
    ],
    ids=str,
)
def test_refusals_name_only_options_that_the_command_has(options, capsys):
    with pytest.raises((bt.SpecError, bt.DataError)) as refusal:
        bt.Model(surveys.survey(METRIC, skipped=0.3), **options)
    with pytest.raises(SystemExit):
        build_parser().parse_args(["fit", "--help"])
    words, flag = reword(str(refusal.value)), r"--[\w-]+"
    assert not re.search(r"\w[=(]", words)
    assert set() < set(re.findall(flag, words)) <= set(re.findall(flag, capsys.readouterr().out))
