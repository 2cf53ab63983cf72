import json
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_bt as bt
from bayes_bt.comparison.comparable import scoring
from bayes_bt.saving import storage
from tests import surveys
from tests.surveys import BINARY, DATA

RELEASED = DATA / "format_1.nc"


def with_header(tmp_path, change):
    path = shutil.copyfile(RELEASED, tmp_path / "fit.nc")
    with h5netcdf.File(path, "r+") as file:
        header = json.loads(file.attrs["bayes_bt"])
        change(header)
        file.attrs["bayes_bt"] = json.dumps(header)
    return path


def test_a_fit_comes_back_whole(mnar_fit, tmp_path):
    imputed = mnar_fit.impute(seed=4)
    mnar_fit.save(tmp_path / "fit.nc")
    loaded = bt.load(tmp_path / "fit.nc")
    loaded.save(tmp_path / "fit.nc")
    assert repr(loaded) == repr(mnar_fit)
    assert loaded.settings == mnar_fit.settings
    assert set(loaded.idata.children) == set(mnar_fit.idata.children)
    used = mnar_fit.model.data.to_frame().drop(columns=["sex", "age"])
    pd.testing.assert_frame_equal(loaded.model.data.to_frame(), used)
    pd.testing.assert_frame_equal(loaded.impute(seed=4), imputed)


def test_a_fit_of_format_1_still_means_what_it_meant():
    fit, stored = bt.load(RELEASED), xr.load_datatree(RELEASED, engine="h5netcdf")
    log_worth = stored["posterior"]["log_worth"].mean(["chain", "draw"])
    np.testing.assert_allclose(fit.worth(of="typical")["log_worth"], log_worth, atol=1e-10)
    pooled = fit.idata["posterior"]["population_log_worth"].mean(["chain", "draw"])
    np.testing.assert_allclose(fit.worth()["log_worth"], pooled)
    by_row = fit.model.likelihood.by_row(fit.points[:, : fit.model.design.size])
    np.testing.assert_allclose(by_row, np.vstack(stored["log_likelihood"]["answer"]), atol=1e-8)
    assert "MNAR(formula='~ sex')" in repr(fit.model)


def save_and_die(path):
    def halfway(descriptor):
        os.ftruncate(descriptor, 1000)
        os.kill(os.getpid(), signal.SIGTERM)

    os.fsync = halfway
    bt.load(RELEASED).save(path)


def test_a_save_killed_halfway_leaves_the_earlier_file_whole(tmp_path):
    path = shutil.copyfile(RELEASED, tmp_path / "fit.nc")
    process = multiprocessing.get_context("spawn").Process(target=save_and_die, args=(path,))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGTERM
    assert path.read_bytes() == RELEASED.read_bytes()


def test_truncated_foreign_and_newer_files_are_refused(tmp_path):
    (truncated := tmp_path / "short.nc").write_bytes(RELEASED.read_bytes()[:20_000])
    xr.Dataset({"x": 1}).to_netcdf(foreign := tmp_path / "other.nc", engine="h5netcdf")
    for path in (truncated, foreign):
        with pytest.raises(bt.DataError, match="not a saved fit, or is truncated"):
            bt.load(path)
    with pytest.raises(bt.DataError, match="format version 99"):
        bt.load(with_header(tmp_path, lambda header: header.update(format=99)))


def test_code_in_a_saved_formula_is_not_run(tmp_path):
    formula = f"~ I(open({str(tmp_path / 'ran')!r}, 'w').write('1') * age)"
    with pytest.raises(bt.SpecError, match="not allowed"):
        bt.load(with_header(tmp_path, lambda header: header["options"].update(worth=formula)))
    assert not (tmp_path / "ran").exists()


def frozen(model):
    size = (40, model.priors.size)
    return surveys.frozen_fit(model, np.random.default_rng(0).uniform(0.1, 1, size))


def reloaded(fit, path, columns=()):
    storage.write(path, fit, fit._stored_groups(), columns)
    return bt.load(path)


@pytest.fixture(scope="module")
def export():
    frame = surveys.frame_of(BINARY)
    frame = frame.assign(postal=frame["judge"] + " Secret Street", rater=1)
    frame = frame.set_index((frame["judge"] + "@example.org").rename("email"))
    frame = bt.read_table(frame, where=["postal != j3 Secret Street"])
    objects = pd.DataFrame({"object": [*"ABCD"], "size": [1, 2, 4, 3], "owner": "Secret Owner"})
    return surveys.long(frame, BINARY, objects=objects, judge=None)


def test_a_saved_fit_holds_only_the_columns_that_its_model_uses(export, tmp_path):
    fit, path = frozen(bt.Model(export, worth="~ sex", objects="~ size")), tmp_path / "fit.nc"
    loaded = reloaded(fit, path)
    assert b"Secret" not in path.read_bytes() and b"example.org" not in path.read_bytes()
    assert [*loaded.model.data.covariates, *loaded.model.data.object_covariates] == ["sex", "size"]
    pd.testing.assert_frame_equal(loaded.worth({"sex": "f"}), fit.worth({"sex": "f"}))
    assert loaded.model.data.doubts == export.doubts != []
    other = reloaded(frozen(bt.Model(export, worth="~ age")), tmp_path / "other.nc")
    assert scoring(loaded.model) == scoring(other.model) == scoring(fit.model)
    with pytest.raises(bt.DataError, match=r"went unsaved.*columns=\['age'\]"):
        reloaded(loaded, path).model.replace(worth="~ age")


def test_further_columns_are_saved_on_request(export, tmp_path):
    fit, path = frozen(bt.Model(export)), tmp_path / "fit.nc"
    model = reloaded(fit, path, ["age", "size", "email"]).model
    assert model.replace(worth="~ age", objects="~ size").design.size == 2
    assert model.data.covariates.index[0] == "j0@example.org"
    assert repr(reloaded(fit, path, "all").model.data) == repr(export)
    with pytest.raises(bt.DataError, match="Did you mean 'age'"):
        reloaded(fit, path, ["aeg"])


def save_on_a_full_disk(path):
    fit = bt.load(RELEASED)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    with pytest.raises(bt.DataError, match="Cannot write"):
        fit.save(path)
    assert not list(path.parent.iterdir())
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    fit.save(path)


def test_a_full_disk_raises_and_leaves_the_fit_usable(tmp_path):
    path = tmp_path / "fit.nc"
    process = multiprocessing.get_context("spawn").Process(target=save_on_a_full_disk, args=(path,))
    process.start()
    process.join()
    assert process.exitcode == 0
    pd.testing.assert_frame_equal(bt.load(path).worth(), bt.load(RELEASED).worth())


def damaged(source, tmp_path, name, change):
    path = shutil.copyfile(source, tmp_path / "damaged.nc")
    with h5netcdf.File(path, "r+") as file:
        values = file[name][...]
        change(values.reshape(-1))
        file[name][...] = values
    return path


def test_any_change_to_a_new_file_fails_its_checksum(tmp_path):
    bt.load(RELEASED).save(path := tmp_path / "new.nc")
    for name in ("bayes_bt/parameters/worth", "posterior/worth", "log_likelihood/answer"):
        with pytest.raises(bt.DataError, match="checksum"):
            bt.load(damaged(path, tmp_path, name, lambda v: v.put(3, np.nextafter(v[3], 9))))
    path.write_bytes(path.read_bytes().replace(b'"format": 3', b'"format": 1'))
    with pytest.raises(bt.DataError, match="checksum"):
        bt.load(path)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("parameters/worth", lambda v: v.put(3, np.nan), "worth is not finite"),
        ("parameters/taste_scale", lambda v: v.put(3, -1), "taste_scale is not positive"),
        ("parameters/taste", lambda v: v[64:128].fill(0), "draws of taste is zero"),
        ("parameters/worth", lambda v: v.put(3, v[3] + 0.1), "two copies of the draws"),
        ("comparisons/share", lambda v: v.put(3, 1.5), "share is impossible"),
        ("comparisons/share", lambda v: v.put(3, 0.123), "two copies of the answers"),
        ("comparisons/count", lambda v: v.put(3, 0.5), "count is impossible"),
    ],
)
def test_impossible_contents_are_refused_without_a_checksum(name, change, reason, tmp_path):
    with pytest.raises(bt.DataError, match=reason):
        bt.load(damaged(RELEASED, tmp_path, f"bayes_bt/{name}", change))


def test_a_transform_in_format_1_keeps_its_centre(tmp_path):
    frame = surveys.frame_of(BINARY).assign(x=[0, 0, 0, 0, 1, 5] * 12)
    data = surveys.long(frame.assign(distinct=frame["x"] - 2), BINARY)
    fit, path = frozen(bt.Model(data, worth="~ distinct", judges=None)), tmp_path / "fit.nc"
    reloaded(fit, path, ["x"])
    with h5netcdf.File(path, "r+") as file:
        header = json.loads(file.attrs["bayes_bt"])
        header["options"]["worth"], header["terms"]["worth"][1] = "~ center(x)", "center(x)"
        file.attrs["bayes_bt"] = json.dumps(header | {"format": 1})
        del file.attrs["checksum"]
    again = reloaded(bt.load(path), path)
    pd.testing.assert_frame_equal(again.worth({"x": 5}), fit.worth({"distinct": 3}))


@pytest.mark.parametrize("collection", [pd.Index, np.array, pd.Series, set, list, iter])
def test_any_collection_in_an_option_prints_compares_and_saves(collection, tmp_path):
    option = bt.MNAR(
        affected=collection(["A", "B", "C"]),
        slopes=pd.Series({"A": 0.5}, dtype="float32"),
        indifference=np.False_,
    )
    assert option == bt.MNAR(affected=["A", "B", "C"], slopes={"A": 0.5})
    assert bt.MCAR(affected=collection(["A"])) == bt.MCAR(affected="A")
    assert str(option) == "MNAR(slopes={'A': 0.5}, affected=('A', 'B', 'C'))"
    fit = frozen(bt.Model(surveys.survey(BINARY, skipped=0.2), missing=option, judges=None))
    fit.settings["seed"] = np.int64(1)
    assert reloaded(fit, tmp_path / "fit.nc").model.options["missing"] == option


def test_a_command_writes_its_files_after_its_reader_has_left(tmp_path):
    surveys.frame_of(BINARY, judges=30).to_csv(tmp_path / "votes.csv", index=False)
    options = "--first first --second second --response answer --levels 1,-1 --seed 1 --no-report"
    command = ["fit", tmp_path / "votes.csv", *options.split(), "--out", tmp_path]
    reader, writer = os.pipe()
    os.close(reader)
    status = subprocess.call(
        [sys.executable, "-m", "bayes_bt", *command], stdout=writer, stderr=writer
    )
    os.close(writer)
    assert status == 0
    assert len(bt.load(tmp_path / "fit.nc").worth()) == len(pd.read_csv(tmp_path / "worths.csv"))


def test_an_approximate_fit_of_format_2_still_means_what_it_meant():
    path = DATA / "format_2.nc"
    fit, stored = bt.load(path), xr.load_datatree(path, engine="h5netcdf")
    log_worth = stored["posterior"]["population_log_worth"].mean(["chain", "draw"])
    np.testing.assert_allclose(fit.worth()["log_worth"], log_worth, atol=1e-4)
    assert fit.is_approximate and fit.convergence.ok
    assert fit.model.priors["log_worth[A]"] == bt.Prior("Normal", mu=0.5, sigma=0.2)
    assert len(fit.judge_worths(["j0"])) == 3
