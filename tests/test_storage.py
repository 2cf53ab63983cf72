import json
import multiprocessing
import os
import shutil
import signal

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_bt as bt
from tests.surveys import DATA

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
    pd.testing.assert_frame_equal(loaded.model.data.to_frame(), mnar_fit.model.data.to_frame())
    pd.testing.assert_frame_equal(loaded.impute(seed=4), imputed)


def test_a_fit_of_format_1_still_means_what_it_meant():
    fit, stored = bt.load(RELEASED), xr.load_datatree(RELEASED, engine="h5netcdf")
    log_worth = stored["posterior"]["log_worth"].mean(["chain", "draw"])
    np.testing.assert_allclose(fit.worth()["log_worth"], log_worth, atol=1e-10)
    by_row = fit.model.likelihood.by_row(fit.points[:, : fit.model.design.size])
    np.testing.assert_allclose(by_row, np.vstack(stored["log_likelihood"]["answer"]), atol=1e-8)
    assert "MNAR(formula='~ sex')" in repr(fit.model)


def save_and_die(path):
    write = xr.DataTree.to_netcdf

    def halfway(tree, draft, **options):
        write(tree, draft, **options)
        os.truncate(draft, 1000)
        os.kill(os.getpid(), signal.SIGTERM)

    xr.DataTree.to_netcdf = halfway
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
