"""Getting a density's C function from numba's disk cache, and putting it there.

The process that compiles a function links it to other copies of its parts than one that loads it,
and their sums round differently. So that a seed gives the same draws in the first run as in later
ones, compiling is left to a process of its own, which runs this module.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import pytensor
from numba.core.errors import TypingError
from pytensor.compile.mode import get_mode

from bayes_bt.algebra.caching import scratch_folder
from bayes_bt.engine import native
from bayes_bt.engine.inlining import inline_kernels
from bayes_bt.errors import EngineError

type Ends = tuple[list[Any], list[Any]]

_CHILD = "the process that compiles the model"


def linked(path: Path, graph: Callable[[], Ends]) -> Any:
    """The function `density` in this source file, which calls the graph between these ends."""
    try:
        return _function(path)
    except TypingError:  # it is not in the cache, and without the graph numba cannot compile it
        pass
    _compile_in_child(path, graph())
    try:
        return _function(path)
    except TypingError as error:
        raise EngineError(f"{_CHILD} left nothing in numba's cache") from error


def writable(*paths: Path) -> bool:
    """Whether all those of the paths that exist can be written to."""
    return all(os.access(path, os.W_OK) for path in paths if path.exists())


def _compile_in_child(path: Path, ends: Ends) -> None:
    # An embedded Python may not know its own program, which is then None.
    command = [sys.executable or "", "-P", "-m", __name__, str(path)]
    try:
        child = subprocess.run(
            command, input=pickle.dumps(ends), capture_output=True, env=_child_environment()
        )
    except OSError as error:
        raise EngineError(f"{_CHILD} could not be started ({error})") from error
    if child.returncode:
        printed = child.stderr.decode(errors="replace").strip()
        last_line = f" ({printed.splitlines()[-1]})" if printed else ""
        failure = EngineError(f"{_CHILD} ended with status {child.returncode}{last_line}")
        failure.add_note(printed)
        raise failure


def _child_environment() -> dict[str, str]:
    # Imports pass over any entry of sys.path that is not text.
    changes = {"PYTHONPATH": os.pathsep.join(p for p in sys.path if isinstance(p, str))}
    base = Path(pytensor.config.base_compiledir)
    if base == scratch_folder() or not writable(base, base / "numba"):
        flags = os.environ.get("PYTENSOR_FLAGS", "")
        changes["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={scratch_folder().as_posix()}"
    return os.environ | changes


def _function(path: Path, **names: Any) -> Any:
    # Not imported, since Python's cache of bytecode would be one more file that can be damaged.
    module = sys.modules[path.stem] = ModuleType(path.stem)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    vars(module).update(names)
    return numba.cfunc(native.DENSITY, cache=True)(module.density)


def _compile(path: Path, ends: Ends) -> None:
    inline_kernels()
    # Scalarised loops get a wrapper that LLVM will not inline, and so no SIMD.
    mode = get_mode("NUMBA").excluding("scalarize")
    _function(path, graph=pytensor.function(*ends, mode=mode, on_unused_input="ignore").vm.jit_fn)


if __name__ == "__main__":
    _compile(Path(sys.argv[1]), pickle.load(sys.stdin.buffer))
