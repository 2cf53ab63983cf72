"""Getting a density's C function from numba's disk cache, and putting it there.

The process that compiles a function links it to other copies of its parts than one that loads it,
and their sums round differently. So that a seed gives the same draws in the first run as in later
ones, compiling is left to a process of its own, which runs this module.
"""

import importlib.util
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import pytensor
from numba.core.errors import TypingError
from pytensor.compile.mode import get_mode

from bayes_bt.inference import native

type Ends = tuple[list[Any], list[Any]]


def linked(path: Path, graph: Callable[[], Ends]) -> Any:
    """The function `density` in this source file, which calls the graph between these ends."""
    try:
        return _function(path)
    except TypingError:  # it is not in the cache, and without the graph numba cannot compile it
        pass
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, path],
        input=pickle.dumps(graph()),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if child.returncode:
        raise RuntimeError(f"Compiling the model failed:\n{child.stderr.decode(errors='replace')}")
    return _function(path)


def _function(path: Path, **names: Any) -> Any:
    found = importlib.util.spec_from_file_location(path.stem, path)
    assert found is not None and found.loader is not None
    module = sys.modules[path.stem] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    vars(module).update(names)
    return numba.cfunc(native.DENSITY, cache=True)(module.density)


def _compile(path: Path, ends: Ends) -> None:
    # Scalarised loops get a wrapper that LLVM will not inline, and so no SIMD.
    mode = get_mode("NUMBA").excluding("scalarize")
    _function(path, graph=pytensor.function(*ends, mode=mode, on_unused_input="ignore").vm.jit_fn)


if __name__ == "__main__":
    _compile(Path(sys.argv[1]), pickle.load(sys.stdin.buffer))
