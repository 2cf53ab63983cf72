from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit, logsumexp

import bayes_bt as bt
from bayes_bt.checks import predictive, skipping
from bayes_bt.cli import advice, calls
from bayes_bt.cli.parser import build_parser
from bayes_bt.engine.judge_integral import JudgeIntegral
from bayes_bt.fitting.estimation import reference_of
from tests import surveys
from tests.surveys import BINARY, DATA

ALIKE = bt.JudgeEffects(skipping=False)
SCALES = {"taste_scale": 1.0, "skip_tendency_scale": 2.0, "skip_object_tendency_scale": 1.2}
TRUTH = SCALES | {"log_worth": [1, 0.3, -0.3, -1], "skip": [-1.2] * 4}


def model_of(missing, judges=6, **options):
    data = surveys.survey(BINARY, judges=judges, skipped=0.3)
    return bt.Model(data, missing=missing, **options)


def own_effects(model):
    return [effect.name for effect in model.design.judge_effects]


def prior_fit(model, scales, draws=400):
    """Draws of the judges' effects from their prior, at fixed shared parameters."""
    points = model.priors.draw(draws, np.random.default_rng(0), scales)
    shared = model.design.shared_positions
    points[:, shared] = surveys.random_vector(model)[shared]
    points[:, model.design.slices["skip"]] = -1.2
    return surveys.frozen_fit(model, points)


@pytest.fixture(scope="module")
def uneven():
    return surveys.simulated(BINARY, TRUTH, options={"missing": bt.MCAR()}, judges=60)


def test_tendencies_come_wherever_a_mechanism_meets_judge_effects():
    both = ["taste", "skip_tendency", "skip_object_tendency"]
    assert own_effects(model_of(bt.MCAR())) == own_effects(model_of(bt.MNAR())) == both
    assert "their own taste and tendencies to skip" in repr(model_of(bt.MCAR()))
    assert own_effects(model_of(None)) == ["taste"]
    assert own_effects(model_of(bt.MCAR()).replace(judges=ALIKE)) == ["taste"]
    assert own_effects(model_of(bt.MCAR()).replace(judges=None)) == []
    with pytest.raises(bt.SpecError, match=r"Add missing=MCAR\(\)"):
        model_of(None).replace(judges=bt.JudgeEffects(taste=False))


@pytest.mark.parametrize("affected", ["ABCD", "AC", "A"])
def test_the_log_odds_add_the_judges_own_and_those_of_both_objects(affected):
    frame = surveys.frame_of(BINARY, judges=3)
    frame = frame[frame["first"].isin([*affected]) | frame["second"].isin([*affected])]
    frame = frame.assign(answer=frame["answer"].mask(np.arange(len(frame)) % 4 == 0))
    model = bt.Model(
        surveys.long(frame, BINARY), missing=bt.MCAR(affected=[*affected]), judges=bt.JudgeEffects()
    )
    vector, rows = surveys.random_vector(model), model.data.to_frame()
    own = {
        name: dict(zip(effect.levels, vector[model.design.slices[name]], strict=True))
        for name, effect in model.design.effects.items()
    }
    by_object = own.get("skip_object_tendency", {})
    assert {name for _, name in by_object} == ({*affected} if len(affected) > 1 else set())
    odds = [
        own["skip_tendency"][judge]
        + sum(own["skip"].get(name, 0) + by_object.get((judge, name), 0) for name in pair)
        for judge, *pair in rows[["judge", "first", "second"]].to_numpy()
    ]
    skips = np.log(expit(np.where(rows["response"].isna(), 1, -1) * odds)).sum()
    plain = model.replace(missing=None)
    answers = plain.likelihood.total(surveys.random_vector(plain))
    assert model.likelihood.total(vector) == pytest.approx(answers + skips)


@pytest.mark.parametrize("missing", [bt.MCAR(), bt.MNAR(slopes={"A": 1.5})], ids=str)
def test_both_integrals_equal_an_average_over_simulated_judges(missing):
    model = model_of(missing)
    points = prior_fit(model, SCALES, 60_000).points
    given = model.likelihood.by_judge(points[:, : model.design.size])
    expected = logsumexp(given, 0) - np.log(len(given))
    error = np.exp(given - expected).std(0) / np.sqrt(len(given))
    centre = points[0].copy()
    centre[-3:] *= [1.2, 0.7, 1.4]  # so that the scales' ratios are not those of the sites
    found = JudgeIntegral(model.likelihood, model.priors, centre).by_judge(points[:1], 2048)[0]
    assert (abs(found - expected) < 4 * error + 0.01).all()
    point = np.append(points[0, model.design.not_random], points[0, -3:])
    total = reference_of(model)._marginal(point)[0]
    assert total == pytest.approx(expected.sum(), abs=4 * np.linalg.norm(error) + 0.05)


def test_under_mcar_the_estimate_finds_the_scales_and_leaves_the_worths(uneven):
    model = bt.Model(uneven, missing=bt.MCAR())
    ml, alike = bt.fit_ml(model), bt.fit_ml(model.replace(judges=ALIKE))
    table, truth = ml.coefficients(), pd.Series(SCALES)
    assert (abs(table["estimate"] - truth) / table["sd"]).dropna().lt(3).sum() == 3
    worths = alike.coefficients().filter(like="log_worth", axis=0)
    assert (abs(table["estimate"] - worths["estimate"]) / worths["sd"]).max() < 0.1
    test = bt.lr_test(alike, ml)
    assert test.df == 2 and test.p_value < 1e-6
    # Under priors this wide the mode is the same estimate, and a narrow one holds its parameter.
    wide = {n: bt.Prior(p.distribution, sigma=100) for n, p in model.priors.items()}
    mode = model.replace(priors=wide | {"taste_scale": bt.Prior("Gamma", alpha=1e4, beta=1e4)})
    found = mode.mode().coefficients()["estimate"]
    assert found["taste_scale"] == pytest.approx(1, abs=0.01)
    assert (abs(found - table["estimate"]) / table["sd"]).filter(like="skip").max() < 0.1


def test_the_counts_of_skips_are_those_of_the_table(uneven):
    fit = prior_fit(bt.Model(uneven, missing=bt.MCAR()), SCALES, 20)
    rows = uneven.to_frame().assign(skipped=lambda rows: rows["response"].isna())
    rate = rows.groupby("judge")["skipped"].mean()
    sides = rows.melt(["judge", "skipped"], ["first", "second"])
    whole = sides[sides["judge"].map(rate) < 1].groupby(["judge", "value"])["skipped"].all()
    table = skipping.skip_counts(fit, predictive.replications(fit, 0))
    assert table["observed"].tolist() == [(rate == 0).sum(), (rate == 1).sum(), whole.sum()]


@pytest.mark.parametrize("judges", [None, ALIKE, "auto"], ids=str)
def test_uneven_skipping_is_flagged_unless_judges_have_tendencies(uneven, judges):
    model = bt.Model(uneven, missing=bt.MCAR(), judges=judges)
    fit = prior_fit(model, SCALES)
    (finding,) = skipping.skipping_findings(fit, predictive.replications(fit, 0))
    assert finding.ok == (judges == "auto")
    mended = [own_effects(model.replace(**remedy.changes)) for remedy in finding.remedies]
    assert ["skip_tendency" in effects for effects in mended] == ([] if finding.ok else [True])


def test_every_result_takes_the_tendencies():
    fit = prior_fit(model_of(bt.MNAR()), SCALES, 40)
    assert fit.judge_spread()["estimate"].tolist() == pytest.approx([*SCALES.values()])
    assert fit.impute().notna().all(axis=None)
    assert fit.extend("judge_effects")["judge_effects"]["skip_object_tendency"].shape[-1] == 24
    assert "skip_object_tendency" in fit.model.to_pymc().named_vars
    # Skipping has no part in an answer's chances.
    new = pd.DataFrame({"judge": ["j0", "new"], "first": "A", "second": "B"})
    alike = fit.model.replace(judges=ALIKE)
    kept = np.r_[: alike.design.size, -3]
    expected = surveys.frozen_fit(alike, fit.points[:, kept])
    pd.testing.assert_frame_equal(fit.predict(new), expected.predict(new))
    pd.testing.assert_frame_equal(fit.worth(), expected.worth())


@pytest.mark.parametrize("settings", [{"draws": 10**7}, {"sampler": "marginal"}])
def test_a_sampler_that_cannot_take_the_tendencies_names_the_way_out(settings):
    with pytest.raises(bt.SpecError, match=r"JudgeEffects\(skipping=False\)"):
        model_of(bt.MCAR()).fit(**settings)


@pytest.mark.parametrize(
    "judges", [ALIKE, replace(ALIKE, scale_use=True), bt.JudgeEffects(taste=False)], ids=str
)
def test_advice_on_the_command_line_gives_the_same_model(judges):
    flags = f"fit x --missing mcar {advice.reword(f'judges={judges}')}"
    call = calls.model_call(build_parser().parse_args(flags.split()))
    assert call(surveys.survey(BINARY)).judges == judges


@pytest.mark.parametrize(
    ("name", "effects"),
    [
        ("format_2_skips", ["taste"]),
        ("format_3", ["scene", "taste", "skip_tendency", "skip_object_tendency"]),
    ],
)
def test_a_saved_fit_opens_as_the_model_that_it_was(name, effects, tmp_path):
    fit = bt.load(DATA / f"{name}.nc")
    stored = xr.load_datatree(DATA / f"{name}.nc", engine="h5netcdf")["posterior"]
    fit.save(tmp_path / "again.nc")
    for opened in (fit, bt.load(tmp_path / "again.nc")):
        design = opened.model.replace().design
        assert [name for name, effect in design.effects.items() if effect.random] == effects
        log_worth = stored["population_log_worth"].mean(["chain", "draw"])
        np.testing.assert_allclose(opened.worth()["log_worth"], log_worth, atol=1e-4)
        for effect, spread in opened.judge_spread()["estimate"].items():
            assert spread == pytest.approx(float(stored[f"{effect}_scale"].mean()))
