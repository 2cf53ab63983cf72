import dataclasses
import inspect
import os
import re
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import nutpie
import pandas as pd
import pytest
from nutpie.compile_pymc import CompiledPyMCModel
from scipy import special, stats

import bayes_bt as bt
from bayes_bt.algebra.ops import dispatch
from bayes_bt.engine import compile, nuts
from bayes_bt.errors import EngineError
from bayes_bt.fitting.sampling import target_of
from tests import surveys
from tests.surveys import BINARY, METRIC


def test_the_posterior_of_two_objects_matches_a_grid():
    frame = pd.DataFrame({"first": "A", "second": "B", "answer": [1, -1], "n": [7, 1]})
    fit = bt.Model(surveys.long(frame, BINARY, judge=None, count="n")).fit(seed=1, draws=4000)
    gap = np.linspace(-15, 15, 3001)
    chance = special.expit(gap)
    weight = stats.norm.pdf(gap, 0, 2 * np.sqrt(2)) * chance**7 * (1 - chance)
    mean, sd = np.average(gap, weights=weight), np.sqrt(np.cov(gap, aweights=weight, ddof=0))
    found = fit.contrasts().iloc[0]
    assert found["estimate"] == pytest.approx(mean, abs=4 * sd / np.sqrt(fit.convergence.ess_bulk))
    assert found["sd"] == pytest.approx(sd, rel=0.05)
    best = np.average(gap > 0, weights=weight)
    assert fit.ranks().loc["A", "p_best"] == pytest.approx(best, abs=0.006)


def test_the_seed_alone_decides_the_draws(plain_fit):
    same, other = plain_fit.model.fit(seed=1, cores=1), plain_fit.model.fit(seed=2)
    np.testing.assert_array_equal(same.parameters, plain_fit.parameters)
    assert not np.allclose(other.parameters, plain_fit.parameters)


def test_other_shapes_and_prior_widths_need_no_compilation(plain_fit, monkeypatch):
    monkeypatch.setattr(compile, "_load", lambda *_: pytest.fail("It compiled."))
    data = surveys.survey(METRIC, objects=13, masses=True)
    priors = {"log_precision": bt.Prior("Normal", mu=1, sigma=3)}
    model = bt.Model(data, bt.Beta("~ sex"), worth="~ age", position="~ 1", priors=priors)
    assert np.isfinite(target_of(model).log_density(model.starts[0]))


def test_an_interrupted_fit_gives_no_result_and_stops_the_chains(plain_fit, monkeypatch):
    start, cancelled = nutpie.sample, []

    def interrupted(*arguments, **settings):
        # It is kept alive, as a notebook's traceback would keep it, so no finaliser cancels it.
        sampler = start(*arguments, **settings)
        cancel = sampler.cancel
        sampler.wait = Mock(side_effect=KeyboardInterrupt)
        sampler.cancel = lambda: (cancelled.append(True), cancel())
        return sampler

    monkeypatch.setattr(nutpie, "sample", interrupted)
    with pytest.raises(KeyboardInterrupt):
        plain_fit.model.fit(seed=1)
    assert cancelled


def test_a_long_trace_goes_through_a_folder_and_comes_back_the_same(plain_fit, monkeypatch):
    settings = {"draws": 50, "tune": 50, "thin": 2, "chains": 2, "seed": 1, "progress_bar": False}
    target = target_of(plain_fit.model)
    in_memory = target.sample(**settings)
    monkeypatch.setattr(nuts, "_MAX_IN_MEMORY", 0)
    monkeypatch.delattr(nuts, "_read_arrow")
    np.testing.assert_equal(vars(target.sample(**settings)), vars(in_memory))


@pytest.mark.parametrize(
    ("gradient", "progress", "said"),
    [(0.01, None, True), (0.01, False, False), (1e-5, None, False)],
)
def test_a_long_fit_says_how_long_it_will_take(
    plain_fit, monkeypatch, capsys, gradient, progress, said
):
    monkeypatch.setattr("timeit.repeat", lambda *_, **__: [gradient])
    fit = plain_fit.model.fit(seed=1, cores=1, progress=progress)
    found = re.findall(r"will take about (\d+) minutes", capsys.readouterr().err)
    assert len(found) == said
    if said:
        minutes = gradient * fit.statistics["n_steps"].sum() / 60
        assert minutes / 3 < int(found[0]) < 3 * minutes


def test_a_short_fit_warns(plain_fit):
    with pytest.warns(bt.ConvergenceWarning, match="effective sample size"):
        plain_fit.model.fit(draws=20, seed=1)


def test_too_many_draws_are_refused_before_any_work(taste_fit):
    with pytest.raises(bt.SpecError, match="numbers to store"):
        taste_fit.model.fit(draws=10**7)


def nutpie_model_with(*added, without=None):
    kept = [field.name for field in dataclasses.fields(CompiledPyMCModel)]
    kept = [name for name in kept if name in nuts._FILLED_FIELDS and name != without]
    return dataclasses.make_dataclass("CompiledPyMCModel", [*kept, *added])


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("__version__", "0.17.0", "nutpie 0.17.0 is untested"),
        ("__version__", "0.16.9", "nutpie 0.16.9 is untested"),
        ("compile_pymc.CompiledPyMCModel", nutpie_model_with("more"), "has changed"),
        ("compile_pymc.CompiledPyMCModel", nutpie_model_with(without="_n_dim"), "has changed"),
        ("compile_pymc.CompiledPyMCModel", None, "has changed"),
    ],
    ids=["newer", "older", "new field", "lost field", "lost class"],
)
def test_an_unknown_nutpie_stops_the_engines_sampling(plain_fit, monkeypatch, name, value, reason):
    monkeypatch.setattr(f"nutpie.{name}", value)
    with pytest.raises(EngineError, match=reason):
        plain_fit.model.fit(sampler="nuts")


def test_a_later_nutpie_may_add_an_optional_field(monkeypatch):
    later = nutpie_model_with(("more", int, 0))
    monkeypatch.setattr("nutpie.compile_pymc.CompiledPyMCModel", later)
    monkeypatch.setattr("nutpie.__version__", "0.16.99")
    assert nuts.require_nutpie() is nutpie


def test_without_nutpie_the_mode_is_found_and_pymc_samples(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    model = bt.Model(surveys.survey(BINARY), judges=None)
    mode, fit = model.mode().worth(), model.fit(seed=1, chains=2, progress=True)
    assert "slower, since nutpie cannot be imported" in capsys.readouterr().err
    assert fit.settings["sampler"] == "pymc"
    np.testing.assert_allclose(fit.worth()["log_worth"], mode["log_worth"], atol=0.05)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "could not be started"),
        ("kill -9 $$", "ended with status -9$"),
        ("echo Traceback >&2; echo MemoryError >&2; exit 1", r"status 1 \(MemoryError\)"),
        ("exit 0", "left nothing"),
    ],
    ids=["absent", "killed", "failed", "idle"],
)
def test_a_compiling_process_that_fails_is_an_engine_error(tmp_path, monkeypatch, script, reason):
    program = tmp_path / "python"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(program))
    monkeypatch.setattr(compile, "_loaded", {})
    monkeypatch.setattr(compile, "_writable_folder", lambda name: tmp_path)
    monkeypatch.setattr(compile, "_with_gradient", lambda *_: ([], []))
    with pytest.raises(EngineError) as caught:
        target_of(bt.Model(surveys.survey(BINARY), judges=None))
    assert re.search(reason, str(caught.value))


def test_fitting_leaves_pytensors_code_for_its_own_operations_alone(plain_fit):
    for function in (dispatch.numba_funcify, dispatch.numba_funcify_and_cache_key):
        for kind, convert in function.registry.items():
            if not kind.__module__.startswith("bayes_bt"):
                assert not inspect.unwrap(convert).__module__.startswith("bayes_bt"), kind


@pytest.mark.slow
def test_a_seed_gives_the_same_draws_whatever_the_cache_and_the_threads(tmp_path):
    program = (
        "import bayes_bt as bt; from tests.surveys import *; "
        "model = bt.Model(survey(FIVE, judges=40)); "
        "print(model.fit(seed=1, draws=50, chains=1, tune=50).points.sum())"
    )
    empty = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}", "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program],
            env=os.environ | empty | {"OPENBLAS_NUM_THREADS": threads},
            cwd=surveys.DATA.parents[1],
        )
        for threads in "12"
    )
    assert float(first) == float(second)


def test_the_default_priors_leave_room_for_many_categories():
    scale = bt.Categories(range(3, -4, -1))
    truth = {"log_worth": [8, 3, -3, -8], "tie": [6, 5, 3]}
    data = surveys.simulated(scale, truth, options={"judges": None}, judges=40)
    model = bt.Model(data, judges=None)
    mode, ml = model.mode().worth(), bt.fit_ml(model).worth()
    assert (abs(mode["log_worth"] - ml["log_worth"]) < ml["log_sd"]).all()
