"""PyTensor operations backed by the kernels, with their gradients."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.gradient import DisconnectedType, disconnected_grad, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.tensor.elemwise import Elemwise
from scipy import sparse

from bayes_bt.algebra import N_MOMENTS, caching, kernels

__all__ = ["ELEMENTWISE", "SOURCE_DIGEST", "disconnected_grad", "pt", "shared", "sparse_product"]

dispatch = caching.numba_back_end()

# Part of every cache key, so that compiled code never outlives the source it came from.
SOURCE_DIGEST = sha256(
    Path(kernels.__file__).read_bytes() + Path(__file__).read_bytes()
).hexdigest()


class Vectorised:
    """Marks a stock scalar operation whose numba code is the kernel of the same name.

    Other back ends inherit the stock code. Gradients are restated so that they stay vectorised.
    """

    name: str

    def derivative(self, x: Any) -> Any:
        raise NotImplementedError

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * self.derivative(inputs[0])]


class Exp(Vectorised, scalar.Exp):
    name = "exp"

    def derivative(self, x: Any) -> Any:
        return self(x)


class Log(Vectorised, scalar.Log):
    name = "log"

    def derivative(self, x: Any) -> Any:
        return 1 / x


class Logistic(Vectorised, scalar.Sigmoid):
    name = "logistic"

    def derivative(self, x: Any) -> Any:
        return self(x) * self(-x)


class Softplus(Vectorised, scalar.Softplus):
    name = "softplus"

    def derivative(self, x: Any) -> Any:
        return Logistic()(x)


class Digamma(Vectorised, scalar.Psi):
    name = "digamma"

    def derivative(self, x: Any) -> Any:
        return scalar.polygamma(1, x)


class LogGamma(Vectorised, scalar.GammaLn):
    name = "log_gamma"

    def derivative(self, x: Any) -> Any:
        return Digamma()(x)


ELEMENTWISE = {op.name: Elemwise(op()) for op in Vectorised.__subclasses__()}


@dispatch.register_funcify_and_cache_key(Vectorised)
def _compile_scalar(op: Vectorised, **_: Any) -> tuple[Callable[..., Any], str]:
    return getattr(kernels, op.name), sha256(f"{SOURCE_DIGEST}{op.name}".encode()).hexdigest()


class SparseProduct(Op):
    """matrix @ x. The transpose rides along, so that the gradient is the same row-wise loop."""

    __props__ = ()

    def make_node(self, x: Any, *matrices: Any) -> Apply:
        return Apply(self, [pt.as_tensor(x), *matrices], [pt.dvector()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        x, values, columns, starts = inputs[:4]
        outputs[0][0] = sparse.csr_array((values, columns, starts), (len(starts) - 1, len(x))) @ x

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True]] + [[False]] * 6

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        back = self(cotangents[0], *inputs[4:], *inputs[1:4])
        return [back, *(disconnected_type() for _ in inputs[1:])]


@dispatch.register_funcify_and_cache_key(SparseProduct)
def _compile_product(op: SparseProduct, **_: Any) -> tuple[Callable[..., Any], str]:
    # Reassociation lets a long row be summed in several chains at once.
    kernel = numba.njit(kernels.sparse_product, fastmath={"contract", "reassoc"})

    def product(x: Any, values: Any, columns: Any, starts: Any, a: Any, b: Any, c: Any) -> Any:
        return kernel(x, values, columns, starts)

    return numba.njit(product), sha256(f"{SOURCE_DIGEST}product".encode()).hexdigest()


class BetaMoments(Op):
    """The moments, and their derivatives in p and in q."""

    __props__ = ()

    def make_node(self, p: Any, q: Any) -> Apply:
        return Apply(self, [p, q], [pt.dmatrix() for _ in range(3)])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        for output, value in zip(outputs, kernels.beta_moments(*inputs, N_MOMENTS), strict=True):
            output[0] = value

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        _, by_p, by_q = outputs
        pp, pq, qq = BetaCurvatures()(*inputs, by_p, by_q)
        used = [at for at, c in enumerate(cotangents) if not isinstance(c.type, DisconnectedType)]
        return [
            pt.add(*(cotangents[at] * derivatives[at] for at in used)).sum(-1)
            for derivatives in ((by_p, pp, pq), (by_q, pq, qq))
        ]


class BetaCurvatures(Op):
    """The moments' second derivatives. Asking for a third raises."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dmatrix() for _ in range(3)])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        for output, value in zip(outputs, kernels.beta_curvatures(*inputs), strict=True):
            output[0] = value


@dispatch.register_funcify_and_cache_key(BetaCurvatures)
def _compile_curvatures(op: BetaCurvatures, **_: Any) -> tuple[Callable[..., Any], str]:
    return kernels.beta_curvatures, sha256(f"{SOURCE_DIGEST}curvatures".encode()).hexdigest()


@dispatch.register_funcify_and_cache_key(BetaMoments)
def _compile_moments(op: BetaMoments, **_: Any) -> tuple[Callable[..., Any], str]:
    kernel = kernels.beta_moments

    def moments(p: Any, q: Any) -> Any:
        return kernel(p, q, N_MOMENTS)

    return numba.njit(moments), sha256(f"{SOURCE_DIGEST}moments{N_MOMENTS}".encode()).hexdigest()


def shared(array: np.ndarray) -> Any:
    """Data as an input of the graph, so that neither its values nor its shape are compiled in."""
    return pytensor.shared(np.require(array, requirements=["C", "W"]), borrow=True)


def sparse_product(matrix: sparse.csr_array, x: Any) -> Any:
    """matrix @ x for a symbolic vector x."""
    # Unsigned indices spare numba a check for negative ones at every entry.
    arrays = [
        array
        for m in (matrix, matrix.T.tocsr())
        for array in (m.data.astype(float), m.indices.astype(np.uint32), m.indptr.astype(np.uint32))
    ]
    return SparseProduct()(x, *map(shared, arrays))
