"""The `pm.Model` is the posterior: the engine, the reference and PyMC's sampler all agree on it."""

import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.graph import graph_replace
from scipy.special import expit

import bayes_bt as bt
from bayes_bt.checks.mixing import mixing
from bayes_bt.fitting.sampling import target_of
from bayes_bt.posterior.builder import build
from tests import surveys
from tests.surveys import BINARY, FIVE, METRIC, TIES

NAMED = {"log_worth[A]": bt.Prior("Normal", mu=1, sigma=0.2)}
MODELS = {
    "sliders": (METRIC, {"worth": "~ sex + age", "position": "~ 1", "judges": None}),
    "tastes": (METRIC, {"family": bt.Beta("~ sex"), "objects": "~ size", "residual": True}),
    "scale use": (FIVE, {"family": bt.Cumulative(), "judges": bt.JudgeEffects(scale_use=True)}),
    "skips": (BINARY, {"missing": bt.MNAR(), "judges": None}),
    "dependence": (TIES, {"dependence": bt.Dependence(), "missing": bt.MCAR()}),
    "classes": (BINARY, {"classes": bt.LatentClasses(2)}),
    "named priors": (TIES, {"worth": "~ age", "priors": NAMED}),
}


def model_of(name):
    scale, options = MODELS[name]
    skipped = 0.15 if "missing" in options else 0
    return bt.Model(surveys.survey(scale, judges=6, masses=True, skipped=skipped), **options)


def interpreted(inputs, outputs):
    return pm.compile(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")


def random_values(pymc, seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(0, 0.4, pymc.initial_point()[v.name].shape) for v in pymc.value_vars]


def parameterisation_terms(model, pymc):
    """What the model's log-density has more than the engine's, by its choice of variables alone."""
    total, values = pt.zeros(()), {v.name: pymc.rvs_to_values[v] for v in pymc.free_RVs}
    for block in model.priors.coefficients:
        if block.prior.scale:
            # The engine is centred, and keeps a mean, here zero, where the model sums to zero.
            centred = values[block.name].size if block.name in values else 0
            total += (len(block.positions) - centred) * values[block.prior.scale]
    for direction in model.priors.named.directions:
        # The default that a named prior replaces is still drawn, and then left unused.
        (default,) = pymc.replace_rvs_by_values([pymc["log_worth_default"]])
        total -= (default @ direction[:4] / model.priors["worth"].spread) ** 2 / 2
    return total


@pytest.mark.parametrize("name", MODELS)
def test_the_engine_has_the_models_density_and_gradient(name):
    model = model_of(name)
    built, target = build(model, observed=False), target_of(model)
    pymc, size = built.pymc, model.design.size
    (point,) = pymc.replace_rvs_by_values([built.point])
    flat, pulled = pt.concatenate([point[:size], pt.log(point[size:])]), pt.dvector()
    density = pymc.logp() - parameterisation_terms(model, pymc)
    gradients = [
        pt.concatenate([g.ravel() for g in pt.grad(cost, pymc.value_vars)])
        for cost in (density, flat @ pulled)
    ]
    evaluate = interpreted([*pymc.value_vars, pulled], [point, density, *gradients])
    gaps = []
    for seed in range(3):
        values = random_values(pymc, seed)
        parameters = evaluate(*values, np.zeros(model.priors.size))[0]
        _, value, gradient, engines = evaluate(*values, target.gradient(parameters))
        np.testing.assert_allclose(engines, gradient, rtol=1e-6, atol=1e-6)
        gaps.append(target.log_density(parameters) - value)
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize("name", MODELS)
def test_a_name_means_the_same_in_the_model_and_in_idata(name):
    model = model_of(name)
    built = build(model)
    pymc = built.pymc
    shown = [*pymc.free_RVs, *pymc.deterministics]
    assert all(len(pymc.named_vars_to_dims.get(v.name, ())) == v.ndim for v in shown)
    assert {"log_worth", "worth", "eta"} <= {v.name for v in shown}
    outputs = pymc.replace_rvs_by_values([built.point, *shown])
    point, *values = interpreted(pymc.value_vars, outputs)(*random_values(pymc, 0))
    posterior = surveys.frozen_fit(model, [point] * 2).idata["posterior"]
    common = [
        (v.name, value) for v, value in zip(shown, values, strict=True) if v.name in posterior
    ]
    assert len(common) >= 3
    for variable, value in common:
        found = posterior[variable].transpose(..., *pymc.named_vars_to_dims.get(variable, ()))
        np.testing.assert_allclose(found[0, 0], value, atol=1e-9, err_msg=variable)


def test_the_graph_reads_as_the_papers_equations():
    data = surveys.survey(METRIC)
    pymc = bt.Model(data, judges=None).to_pymc()
    worths = np.array([1, 0.5, -0.25, -1.25])
    given = {pymc["log_worth"]: pt.as_tensor(worths), pymc["log_precision"]: pt.as_tensor(2.0)}
    outputs = graph_replace([pymc[name] for name in ("eta", "mu", "phi")], given, strict=False)
    eta, mu, phi = interpreted([], outputs)()
    np.testing.assert_allclose(eta, worths[data.first] - worths[data.second])
    np.testing.assert_allclose(mu, expit(eta))
    np.testing.assert_allclose(phi, np.exp(2))


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize("scale", [METRIC, FIVE])
def test_the_model_has_the_reference_likelihood(scale, observed):
    data = surveys.survey(scale, masses=True, skipped=0.1)
    model = bt.Model(data, worth="~ sex", missing=bt.MCAR(), judges=None)
    built = build(model, observed=observed)
    outputs = [*built.pymc.replace_rvs_by_values([built.point]), built.pymc.datalogp]
    vector, value = interpreted(built.pymc.value_vars, outputs)(*random_values(built.pymc, 0))
    assert value == pytest.approx(surveys.reference_total(model, vector))


def test_pymcs_own_predictive_and_log_likelihood_work():
    model = bt.Model(surveys.survey(METRIC, judges=3), judges=None)
    options = {"compile_kwargs": {"mode": "FAST_COMPILE"}}
    with model.to_pymc():
        tree = pm.sample_prior_predictive(20, random_seed=0, **options)
        tree["posterior"] = tree["prior"]
        pm.compute_log_likelihood(tree, progressbar=False, **options)
    prior = tree["prior"]
    vector = np.column_stack([prior["log_worth"].values[0], prior["log_precision"].values[0]])
    assert tree["prior_predictive"]["answer"].shape == (1, 20, 18)
    np.testing.assert_allclose(tree["log_likelihood"]["answer"][0], model.likelihood.by_row(vector))


@pytest.mark.parametrize("scale", [BINARY, FIVE, METRIC])
def test_summing_over_a_latent_answer_gives_the_summed_out_density(scale):
    frame = surveys.frame_of(scale, judges=3)
    frame.loc[4, "answer"] = np.nan
    model = bt.Model(surveys.long(frame, scale), missing=bt.MNAR(), judges=None)
    summed, latent = model.to_pymc(), model.to_pymc(latent=True)
    values = dict(zip((v.name for v in summed.value_vars), random_values(summed, 0), strict=True))
    hidden = latent.rvs_to_values[latent["latent_answer"]].name
    grid = np.linspace(-25, 25, 201) if scale is METRIC else np.arange(len(scale.levels))
    density = latent.compile_logp(mode="FAST_COMPILE")
    total = np.logaddexp.reduce([density(values | {hidden: point[None]}) for point in grid])
    expected = summed.compile_logp(mode="FAST_COMPILE")(values)
    assert total + np.log(grid[1] - grid[0]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["taste_fit", "mnar_fit"])
def test_both_samplers_agree(name, request):
    fit = request.getfixturevalue(name)
    other = fit.model.fit(sampler="pymc", seed=2, progress=False)
    assert other.settings["sampler"] == "pymc"
    surveys.assert_same_posterior(fit.summary(), other.summary())


@pytest.fixture(scope="module")
def sampled(plain_fit):
    with plain_fit.model.to_pymc():
        return pm.sample(random_seed=1, chains=4, quiet=True)


@pytest.mark.slow
def test_plain_sampling_converges_on_every_variable_and_leads_back(plain_fit, sampled):
    for name, draws in sampled["posterior"].items():
        series = draws.values.reshape(4, 1000, -1)[..., :30].transpose(2, 0, 1)
        assert mixing(series)[0].max() < 1.01, name
    fit = plain_fit.model.from_idata(sampled)
    np.testing.assert_allclose(fit.idata["posterior"]["worth"], sampled["posterior"]["worth"])
    surveys.assert_same_posterior(fit.summary(), plain_fit.summary())
    assert fit.loo().elpd == pytest.approx(plain_fit.loo().elpd, abs=1)


def test_draws_that_lack_a_variable_or_lie_elsewhere_are_refused():
    model = bt.Model(surveys.survey(METRIC), judges=None)
    elsewhere = model.replace(priors={"log_precision": bt.Prior("Normal", mu=5, sigma=0.1)})
    with elsewhere.to_pymc():
        tree = pm.sample_prior_predictive(
            50, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
        )
    tree["posterior"] = tree["prior"]
    with pytest.raises(bt.SpecError, match="more than a standard deviation"):
        model.from_idata(tree)
    with pytest.raises(bt.SpecError, match="they lack 'position'"):
        model.replace(position="~ 1").from_idata(tree)


@pytest.mark.slow
def test_draws_of_another_model_are_refused(plain_fit, sampled):
    model, bare = plain_fit.model, sampled.drop_nodes("sample_stats")
    tight = model.replace(priors={"worth": bt.Prior("Normal", sigma=0.02)})
    other_rows = model.replace(data=surveys.sliders(bt.examples.emotions().iloc[3:]))
    for other, draws in [
        (model.replace(position="~ 1"), sampled),
        (other_rows, sampled),
        (tight, bare),
    ]:
        with pytest.raises(bt.SpecError, match="not draws of this model"):
            other.from_idata(draws)
    with warnings.catch_warnings(action="error"):
        assert model.from_idata(bare).convergence.ok
