"""The `pm.Model` that is compiled and sampled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_bt.algebra.ops import shared
from bayes_bt.model.priors import Block
from bayes_bt.model.specification import Specification


@dataclass(frozen=True)
class Graph:
    """A `pm.Model` whose structure depends on neither the data nor the number of parameters.

    Blocks with the same distribution are merged into one variable, so that most models of one
    family share one compilation.

    Attributes
    ----------
    blocks
        In the order of the model's joined, unconstrained vector: log scales first.
    sizes
        The length of each of the model's variables in that vector.
    """

    model: pm.Model
    blocks: list[Block]
    sizes: list[int]


def sampling_graph(specification: Specification) -> Graph:
    """The model as it is compiled and sampled."""
    priors, origin = specification.priors, specification.design.origin
    # The usual groups are present even when empty: that too saves compilations.
    scale_groups = _grouped(list(priors.scales.values()), always="HalfNormal")
    plain_groups = _grouped([b for b in priors.coefficients if not b.prior.scale], always="Normal")
    scaled = [block for block in priors.coefficients if block.prior.scale]
    scales = [block for group in scale_groups.values() for block in group]
    coefficients = [*(block for group in plain_groups.values() for block in group), *scaled]

    with pm.Model(model=None, check_bounds=False) as model:
        spreads = pt.concatenate([_merged(name, group) for name, group in scale_groups.items()])
        pieces = [_merged(name, group) for name, group in plain_groups.items()]
        scale_at = {block.name: at for at, block in enumerate(scales)}
        owners = _repeated(scaled, [scale_at[str(block.prior.scale)] for block in scaled])
        pieces.append(pm.Normal("scaled", 0, spreads[shared(owners.astype(np.uint32))]))
        sampled = np.concatenate([block.positions for block in coefficients])
        fixed = np.setdiff1d(np.arange(len(origin)), sampled)
        order = np.argsort(np.concatenate([sampled, fixed])).astype(np.uint32)
        theta = pt.concatenate([*pieces, shared(origin[fixed])])[shared(order)]
        pm.Potential("likelihood", specification.likelihood.total(theta))
    groups = [*scale_groups.values(), *plain_groups.values(), scaled]
    sizes = [sum(len(block.positions) for block in group) for group in groups]
    return Graph(model, [*scales, *coefficients], sizes)


def _grouped(blocks: list[Block], always: str) -> dict[str, list[Block]]:
    names = sorted({always, *(block.prior.distribution for block in blocks)})
    return {name: [block for block in blocks if block.prior.distribution == name] for name in names}


def _repeated(blocks: list[Block], values: list[float]) -> np.ndarray:
    lengths = np.array([len(block.positions) for block in blocks], dtype=int)
    return np.repeat(np.array(values, dtype=float), lengths)


def _merged(distribution: str, blocks: list[Block]) -> Any:
    names = blocks[0].prior.parameters if blocks else ["sigma"]
    parameters = {
        name: shared(_repeated(blocks, [block.prior.parameters[name] for block in blocks]))
        for name in names
    }
    return getattr(pm, distribution)(distribution, **parameters)
