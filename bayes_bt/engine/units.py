"""Splitting the judges' effects into independent units, and those into batches of one shape.

A *unit* is a set of effects that answers tie together: a judge's, or those of one connected part
of a judge's comparisons. A cell that no effect reaches is a unit with no effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayes_bt.data.records import components
from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import combine
from bayes_bt.errors import SpecError
from bayes_bt.posterior.parts import Cells

MAX_EFFECTS = 250
_BATCH_CELLS = 4000


@dataclass(frozen=True)
class Units:
    """Units with the same number of levels of each effect.

    Attributes
    ----------
    judges
        The judge of each unit.
    parts, owners
        Their cells in each part of the likelihood, and the unit of each cell.
    positions
        For each effect that they have, its place (units, levels) in the parameter vector.
    """

    judges: np.ndarray
    parts: list[Cells]
    owners: list[np.ndarray]
    positions: list[tuple[Effect, np.ndarray]]


def batches(design: Design, parts: list[Cells]) -> Iterator[Units]:
    """All the units that have any of these cells."""
    parts, effects = [cells for cells in parts if len(cells)], design.judge_effects
    # A graph whose nodes are the parameters and then the cells; an edge is a loading.
    links = sparse.vstack([part.links() for part in parts]).tocoo()
    unit = components(links.col, design.size + links.row, design.size + links.shape[0])
    of_cell = unit[design.size :]
    n_cells = np.bincount(of_cell, minlength=unit.max() + 1)
    owners = np.split(of_cell, np.cumsum([len(part) for part in parts])[:-1])
    judge = np.zeros(len(n_cells), dtype=int)
    judge[of_cell] = np.concatenate([part.judge for part in parts])
    slots = [design.positions(effect.name).ravel() for effect in effects]
    levels = np.array([np.bincount(unit[own], minlength=len(judge)) for own in slots])
    if (most := levels.sum(0).max()) > MAX_EFFECTS:
        raise SpecError(
            f"A judge has {most:,} effects, and at most {MAX_EFFECTS} can be integrated out. "
            "Use sampler='nuts', and leave out single comparisons with unit='comparison'."
        )
    used = np.flatnonzero(n_cells)
    shape = combine(levels[:, used], len(used))[0]
    order = used[np.argsort(shape, kind="stable")]
    block = n_cells[order].cumsum() // _BATCH_CELLS
    starts = np.flatnonzero(np.diff(np.sort(shape)) | np.diff(block)) + 1
    rank = np.full(len(judge), -1)
    rank[order] = np.arange(len(order))
    cell_ranks = [_Ranked(rank[owner]) for owner in owners]
    slot_ranks = [_Ranked(rank[unit[own]]) for own in slots]
    for start, stop in zip([0, *starts], [*starts, len(order)], strict=True):
        chosen = [
            (part.take(cells), rank[owner[cells]] - start)
            for part, owner, ranked in zip(parts, owners, cell_ranks, strict=True)
            if len(cells := ranked.between(start, stop))
        ]
        positions = [
            (effect, own[found].reshape(stop - start, -1))
            for effect, own, ranked in zip(effects, slots, slot_ranks, strict=True)
            if len(found := ranked.between(start, stop))
        ]
        own_parts, own_owners = zip(*chosen, strict=True)
        yield Units(judge[order[start:stop]], [*own_parts], [*own_owners], positions)


class _Ranked:
    """Finds the items whose ranks lie in a range, in order of rank."""

    def __init__(self, ranks: np.ndarray) -> None:
        self._order = np.argsort(ranks, kind="stable")
        self._ranks = ranks[self._order]

    def between(self, start: int, stop: int) -> np.ndarray:
        return self._order[slice(*np.searchsorted(self._ranks, [start, stop]))]
