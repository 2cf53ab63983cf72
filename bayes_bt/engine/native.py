"""The C calling convention that nutpie, the compiled density and the transport share.

A function gets its data as a table of 64-bit words: an address and a shape for each array.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayes_bt.algebra import caching  # noqa: F401

_VECTOR = types.CPointer(types.float64)
# status = f(size, point, gradient, value, table)
DENSITY = types.int64(types.uint64, _VECTOR, _VECTOR, _VECTOR, types.CPointer(types.int64))
# status = f(size, expanded size, point, expanded point, table)
EXPAND = types.int64(types.uint64, types.uint64, _VECTOR, _VECTOR, types.CPointer(types.int64))


@intrinsic
def pointer(context: Any, address: Any) -> Any:
    """An address as a pointer, for `numba.carray`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@intrinsic
def call_density(
    context: Any, address: Any, size: Any, x: Any, out: Any, value: Any, table: Any
) -> Any:
    """Call the density at an address; every argument is a 64-bit word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(arguments[0], ir.FunctionType(word, [word] * 5).as_pointer())
        return builder.call(function, arguments[1:])

    return types.int64(*[types.int64] * 6), generate


class Bound:
    """A compiled density with its data, callable from Python and from C."""

    def __init__(
        self, function: Any, arrays: Sequence[np.ndarray], words: Sequence[int] = ()
    ) -> None:
        self.function = function
        self._arrays = [np.require(array, requirements="C") for array in arrays]
        located = [word for array in self._arrays for word in (array.ctypes.data, *array.shape)]
        self.table = np.array([*words, *located], dtype=np.int64)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-density and its gradient. Where either is not finite, the density is -inf."""
        gradient, value = np.zeros(len(point)), np.full(1, np.nan)
        call(
            self.function, [len(point)], [np.array(point, dtype=float), gradient, value, self.table]
        )
        if not (np.isfinite(value[0]) and np.isfinite(gradient).all()):
            return -np.inf, np.zeros(len(point))
        return float(value[0]), gradient


def call(function: Any, sizes: list[int], arrays: list[np.ndarray]) -> None:
    """Call a numba cfunc that takes some sizes and then some pointers."""
    kinds = function.ctypes.argtypes[len(sizes) :]
    function.ctypes(
        *sizes, *(a.ctypes.data_as(kind) for a, kind in zip(arrays, kinds, strict=True))
    )
