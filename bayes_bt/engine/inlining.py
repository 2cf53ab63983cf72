"""Inlining the kernels into PyTensor's fused loops. A call left in a loop would forbid SIMD.

This replaces PyTensor's code for one of its own operations, so only the process that `linking`
starts for compiling may ask for it.
"""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from pytensor.link.utils import fgraph_to_python
from pytensor.scalar import Composite

from bayes_bt.algebra import kernels
from bayes_bt.algebra.ops import Vectorised, dispatch


def inline_kernels() -> None:
    """From here on, inline each fused expression that holds a kernel."""
    stock = dispatch.numba_funcify_and_cache_key.dispatch(Composite)
    source = Path(__file__).read_bytes()

    @dispatch.numba_funcify_and_cache_key.register(Composite)
    def inlined(op: Any, node: Any, **options: Any) -> tuple[Callable[..., Any], str | None]:
        function, key = stock(op, node=node, **options)
        if not any(isinstance(inner.op, Vectorised) for inner in op.fgraph.apply_nodes):
            return function, key
        body = fgraph_to_python(op.fgraph, _convert, fgraph_name="fused", squeeze_output=True)
        # A key of its own, since other processes put the stock code in the same cache.
        own_key = key and sha256(source + key.encode()).hexdigest()
        return dispatch.numba_njit(body, forceinline=True), own_key


def _convert(op: Any, node: Any, **_: Any) -> Callable[..., Any]:
    if isinstance(op, Vectorised):
        return getattr(kernels, op.name)
    return dispatch.numba_funcify_ensure_cache(op, node=node)[0]
