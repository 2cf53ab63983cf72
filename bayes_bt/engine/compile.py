"""Compiling a log-density to a C function, once for each structure of graph.

PyTensor's own cache is consulted only after the graph has been differentiated and rewritten, which
costs more than sampling a small model. So the finished function is cached here under a hash of the
graph as it was built. All data are inputs, so the hash does not depend on them.
"""

import shutil
import sys
from functools import cache
from hashlib import sha256
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from filelock import FileLock
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Constant, rewrite_graph
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from bayes_bt.algebra.caching import scratch_folder
from bayes_bt.algebra.ops import SOURCE_DIGEST
from bayes_bt.atomic import replacing
from bayes_bt.engine import inlining, linking, native
from bayes_bt.engine.graph import Graph

_SOURCE = """\
import numba
import numpy as np

from bayes_bt.engine.native import pointer


def density(size, point, gradient, value, table):
    x, out = numba.carray(point, size), numba.carray(gradient, size)
    ends = numba.carray(pointer(table[0]), table[1], np.int64)
    results = graph({arguments})
    value[0] = results[0].item()
{gradients}
    return 0
"""
_loaded: dict[str, Any] = {}
_loading = Lock()


class CompiledDensity(native.Bound):
    """A log-density on the joined, unconstrained vector, with its gradient."""

    def __init__(self, graph: Graph) -> None:
        key, inputs = _fingerprint(graph)
        with _loading:
            if key not in _loaded:
                _loaded[key] = _load(key, graph, inputs)
        self._prior_weight = np.ones(1)
        ends = np.cumsum([0, *graph.sizes], dtype=np.int64)
        data = [variable.get_value(borrow=True) for variable in inputs]
        super().__init__(_loaded[key], [ends, self._prior_weight, *data])

    def weigh_prior(self, weight: float) -> None:
        """Multiply the log prior and its Jacobian; zero leaves the log-likelihood."""
        self._prior_weight[0] = weight


@cache
def _environment() -> str:
    files = (__file__, inlining.__file__, linking.__file__, native.__file__)
    sources = b"".join(Path(file).read_bytes() for file in files)
    versions = [module.__version__ for module in (pm, pytensor, numba, np)]
    return f"{sha256(sources).hexdigest()} {SOURCE_DIGEST} {versions} {sys.version}"


def _fingerprint(graph: Graph) -> tuple[str, list[SharedVariable]]:
    """A hash of all that decides the compiled code, and the graph's data in a repeatable order."""
    outputs = [*graph.inputs, graph.likelihood, graph.correction, *chain(*graph.priors)]
    number = {variable: at for at, variable in enumerate(ancestors(outputs))}
    lines = [_environment(), str([number[output] for output in outputs])]
    for variable in number:
        if node := variable.owner:
            operation = node.op, type(getattr(node.op, "scalar_op", node.op))
            made = f"{operation} {[number[given] for given in node.inputs]} {variable.index}"
        else:
            made = str(np.asarray(variable.data).tolist()) if isinstance(variable, Constant) else ""
        lines.append(f"{variable.type if hasattr(variable, 'ndim') else ''} {made}")
    data = [
        v for v in number if isinstance(v, SharedVariable) and isinstance(v.type, pt.TensorType)
    ]
    return sha256("\n".join(lines).encode()).hexdigest()[:32], data


def _load(key: str, graph: Graph, inputs: list[SharedVariable]) -> Any:
    """The compiled function, from numba's disk cache if it is there."""
    name, source = f"bayes_bt_density_{key}", _source(len(graph.inputs), inputs).encode()
    path = _writable_folder(name) / f"{name}.py"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or path.read_bytes() != source:
            with replacing(path) as draft:
                draft.write_bytes(source)
        return linking.linked(path, lambda: _with_gradient(graph, inputs))


def _writable_folder(name: str) -> Path:
    """The cache or, if it is read-only, a temporary folder with its copy of this entry."""
    base = Path(pytensor.config.base_compiledir)
    folder = base / "bayes_bt"
    entry = [*folder.glob(f"{name}.*"), *folder.glob(f"__pycache__/{name}.*")]
    if linking.writable(base, folder, folder / "__pycache__", *entry):
        folder.mkdir(parents=True, exist_ok=True)
        return folder
    (scratch_folder() / "__pycache__").mkdir(exist_ok=True)
    for file in entry:
        shutil.copyfile(file, scratch_folder() / file.relative_to(folder))
    return scratch_folder()


def _source(n_variables: int, inputs: list[SharedVariable]) -> str:
    pieces = [f"[ends[{at}] : ends[{at + 1}]]" for at in range(n_variables)]
    arguments, word = [f"x{piece}" for piece in pieces], 2
    for ndim, dtype in [(1, "float64"), *((v.type.ndim, v.type.dtype) for v in inputs)]:
        shape = "".join(f"table[{word + 1 + axis}], " for axis in range(ndim))
        arguments.append(f"numba.carray(pointer(table[{word}]), ({shape}), np.{dtype})")
        word += 1 + ndim
    gradients = [
        f"    for at, entry in enumerate(results[{at + 1}]):\n        out[ends[{at}] + at] = entry"
        for at in range(n_variables)
    ]
    return _SOURCE.format(arguments=", ".join(arguments), gradients="\n".join(gradients))


def _with_gradient(graph: Graph, inputs: list[SharedVariable]) -> linking.Ends:
    weight = pt.dvector("prior_weight")
    priors = [pm.logp(distribution, value).sum() for distribution, value in graph.priors]
    total = graph.likelihood + weight[0] * pt.add(graph.correction, *priors)
    total = rewrite_graph(total, include=["canonicalize", "local_remove_check_parameter"])
    explicit = {variable: variable.type() for variable in inputs}
    outputs = clone_replace([total, *pt.grad(total, graph.inputs)], explicit)
    return [*graph.inputs, weight, *explicit.values()], outputs
