"""Priors on single coefficients, by their reported names and in the user's units.

Such a coefficient is a linear function of the whitened ones. Its prior replaces the default along
that direction: the default is kept only for the directions that no named coefficient settles.

With R the rows that give the named coefficients and D those directions, a draw x of the default
becomes x + D'(R D')^-1 (v - R x), in which the named coefficients have exactly their own values v.
"""

from collections.abc import Mapping

import numpy as np

from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.distributions import Prior
from bayes_bt.errors import SpecError

MAX_NAMED = 500


class NamedPriors(dict[str, Prior]):
    """The priors by name.

    Attributes
    ----------
    rows
        (names, shared parameters): takes those to the coefficients.
    directions
        Orthonormal rows, along which the defaults give way.
    settling
        For each direction, the name that settles it. Any other name follows from these, as the
        last of the log-worths does from the rest, and its prior is one more factor.
    blocks
        For each direction, the block of default priors that it lies in.
    """

    def __init__(self, design: Design, chosen: Mapping[str, Prior]) -> None:
        super().__init__()
        rows: list[np.ndarray] = []
        size = len(design.shared_positions)
        directions = np.empty((0, size))
        self.settling: list[int] = []
        self.blocks: list[str] = []
        for effect in design.reported_effects if chosen else ():
            for at, name in enumerate(effect.coefficient_names()):
                if name not in chosen:
                    continue
                _refuse_unsuitable(name, chosen[name], effect, len(self))
                self[name], row = chosen[name], np.zeros(size)
                row[design.slices[effect.name]] = effect.coefficient_row(at)
                block, positions = next(
                    item for item in design.blocks(effect.name).items() if row[item[1]].any()
                )
                own = np.zeros(size)
                own[positions] = row[positions] / np.linalg.norm(row[positions])
                own -= directions.T @ (directions @ own)
                if (length := np.linalg.norm(own)) > 1e-8:
                    directions = np.vstack([directions, own / length])
                    self.settling.append(len(rows))
                    self.blocks.append(block)
                rows.append(row)
        self.rows, self.directions = np.reshape(rows, (len(rows), size)), directions

    def moved_to(self, vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The vectors, moved along the directions until the coefficients best match the values."""
        weights = 1 / np.array([prior.spread for prior in self.values()])
        solver = np.linalg.pinv(weights[:, None] * self.rows @ self.directions.T) * weights
        return vectors + (values - vectors @ self.rows.T) @ solver.T @ self.directions

    def set_aside(self, vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """The vectors as the default priors see them: at their centre along the directions."""
        return vectors - (vectors - centre) @ self.directions.T @ self.directions


def _refuse_unsuitable(name: str, prior: Prior, effect: Effect, earlier: int) -> None:
    if prior.positive or prior.scale:
        raise SpecError(
            f"{prior!r} does not suit {name!r}; use a prior such as Normal, with numbers."
        )
    if effect.classes > 1:
        raise SpecError(
            f"{name!r} cannot have a prior of its own, since the classes are numbered only after "
            f"sampling. Set the prior {effect.name!r}, which serves every class."
        )
    if earlier >= MAX_NAMED:
        raise SpecError(f"At most {MAX_NAMED} coefficients can have priors by name; give fewer.")
