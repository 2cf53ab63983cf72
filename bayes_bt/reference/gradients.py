"""The gradients of many units' log-likelihoods, kept in factored form."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Gradients:
    """Each entry pairs a matrix on vector with derivatives in that matrix's rows.

    Attributes
    ----------
    owner
        The unit of each row in `rowwise`.
    rowwise
        Gradients (rows,), each belonging to its row's owner.
    direct
        Gradients (units, rows), for matrices that all units share.
    """

    owner: np.ndarray
    rowwise: list[tuple[sparse.csr_array, np.ndarray]]
    direct: list[tuple[sparse.csr_array, np.ndarray]] = field(default_factory=list)

    def total(self, weight: np.ndarray) -> np.ndarray:
        """The weighted sum of the units' gradients."""
        terms = [
            matrix.T @ (weight[self.owner] * derivative) for matrix, derivative in self.rowwise
        ]
        terms += [matrix.T @ (weight @ derivatives) for matrix, derivatives in self.direct]
        return np.sum(terms, axis=0)

    def each(self, n_units: int) -> np.ndarray:
        """(units, size): every unit's gradient."""
        places, shape = (self.owner, np.arange(len(self.owner))), (n_units, len(self.owner))
        terms = [(sparse.csr_array((s, places), shape) @ m).toarray() for m, s in self.rowwise]
        return np.sum(terms + [derivatives @ matrix for matrix, derivatives in self.direct], axis=0)
