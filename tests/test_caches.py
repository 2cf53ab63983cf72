import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_bt as bt

PROGRAM = """
import pathlib, sys
sys.path.append(pathlib.Path("elsewhere"))
import numpy as np, pymc as pm, pytensor.tensor as pt
from bayes_bt.algebra import beta_moments
from bayes_bt.engine.compile import CompiledDensity
from bayes_bt.engine.graph import Graph

def gradient(kind):
    x = pt.dvector()
    density = CompiledDensity(Graph([x], [1], -kind(x).sum(), [], pt.zeros(())))
    return density(np.array([2.0]))[1][0]

print(beta_moments(np.array([3.0]), np.ones(1))[0, 1])
print(*(gradient(getattr(pm.math, kind)) for kind in sys.argv[1:]))
"""
# Root may write anywhere, unless it gives that up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run(folder, *kinds, home=""):
    """With the package, the home folder and so every cache inside this folder."""
    caches = ("PYTENSOR_FLAGS", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in caches}
    printed = subprocess.check_output(
        [*AS_A_USER, sys.executable, "-c", PROGRAM, *kinds],
        env=environment | {"HOME": str(folder / home)},
        cwd=folder,
    )
    return [float(word) for word in printed.split()]


def test_truncated_and_read_only_caches_stop_nothing(tmp_path):
    package = Path(bt.__file__).parent
    shutil.copytree(package, tmp_path / "bayes_bt", ignore=shutil.ignore_patterns("__pycache__"))
    assert run(tmp_path, "sqr") == pytest.approx([0.5, -4])

    entries = [*tmp_path.rglob("*.nb[ic]"), *tmp_path.rglob("bayes_bt_density_*.py")]
    assert {path.parent.name for path in entries} == {"numba", "bayes_bt", "__pycache__"}
    for path in entries:
        if path.suffix != ".nbi" or "density" in path.name:
            os.truncate(path, path.stat().st_size // 2)
    assert run(tmp_path, "sqr") == pytest.approx([0.5, -4])

    subprocess.check_call(["chmod", "-R", "a-w", tmp_path])
    try:
        assert run(tmp_path, "sqr", "abs") == pytest.approx([0.5, -4, -1])
        assert run(tmp_path, "abs", home="absent") == pytest.approx([0.5, -1])
    finally:
        subprocess.check_call(["chmod", "-R", "u+w", tmp_path])
