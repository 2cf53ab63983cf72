"""The posterior's log-density on a flat vector, in a form that most models of a family share.

It joins the same likelihood and priors as the `pm.Model`. Blocks with one distribution are merged,
and all data are inputs, so the graph depends on neither the data nor the number of parameters.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse

from bayes_bt.algebra import product, take
from bayes_bt.algebra.ops import shared
from bayes_bt.distributions import Prior
from bayes_bt.posterior.likelihood import Likelihood
from bayes_bt.posterior.priors import Block, Priors


@dataclass(frozen=True)
class Graph:
    """A log-density, as the sum of the likelihood, the priors and `correction`.

    Attributes
    ----------
    inputs, sizes
        The pieces of the unconstrained vector, log scales first, and their lengths.
    priors
        Each distribution, with the values that it is the prior of.
    correction
        The log Jacobian of the scales, and whatever else belongs with the priors.
    """

    inputs: list[Any]
    sizes: list[int]
    likelihood: Any
    priors: list[tuple[Any, Any]]
    correction: Any


def ordered_blocks(priors: Priors) -> list[Block]:
    """The blocks in the order of the unconstrained vector."""
    return [block for group in _groups(priors) for block in group[1]]


def density_graph(likelihood: Likelihood, priors: Priors) -> Graph:
    """The graph that is compiled."""
    groups, origin = _groups(priors), likelihood.design.origin
    inputs = [pt.dvector() for _ in groups]
    n_scale_groups = sum(kind.positive for kind, _ in groups)
    log_scales = pt.concatenate(inputs[:n_scale_groups])
    values = [*map(pt.exp, inputs[:n_scale_groups]), *inputs[n_scale_groups:]]
    positions = [_positions(blocks) for _, blocks in groups]

    sampled = np.concatenate(positions[n_scale_groups:])
    fixed = np.setdiff1d(np.arange(len(origin)), sampled)
    joined = pt.concatenate([*inputs[n_scale_groups:], shared(origin[fixed])])
    vector = take(joined, np.argsort(np.concatenate([sampled, fixed])))

    scale_names = [block.name for _, blocks in groups[:n_scale_groups] for block in blocks]
    scaled = groups[-1][1]
    owners = _repeated(scaled, [scale_names.index(str(block.prior.scale)) for block in scaled])
    distributions = [_merged(kind, blocks) for kind, blocks in groups[:-1]]
    distributions.append(pm.Normal.dist(0, take(pt.exp(log_scales), owners)))
    correction, terms = log_scales.sum(), []
    if named := priors.named:
        rows, directions = (
            sparse.csr_array(np.pad(matrix, [(0, 0), (0, len(origin) - matrix.shape[1])]))
            for matrix in (named.rows, named.directions)
        )
        along = product(directions, vector - shared(priors.default_centre()))
        rest = vector - product(directions.T.tocsr(), along)
        values[n_scale_groups:] = [take(rest, at) for at in positions[n_scale_groups:]]
        # A learned spread normalises one dimension fewer for each direction set aside.
        lost = [named.blocks.count(name.removesuffix("_scale")) for name in scale_names]
        correction += (shared(np.array(lost, dtype=float)) * log_scales).sum()
        singles = [
            Block(name, prior, np.array([at])) for at, (name, prior) in enumerate(named.items())
        ]
        coefficients = product(rows, vector)
        for kind, blocks in _by_distribution(singles):
            terms.append((_merged(kind, blocks), take(coefficients, _positions(blocks))))
    terms += zip(distributions, values, strict=True)
    return Graph(inputs, [*map(len, positions)], likelihood.total(vector), terms, correction)


def _groups(priors: Priors) -> list[tuple[Prior, list[Block]]]:
    """The scales and the coefficients by distribution, and last those whose spread is learned."""
    plain = [block for block in priors.coefficients if not block.prior.scale]
    usual_for_scales = Prior("HalfNormal"), Prior("Gamma", alpha=2, beta=1)
    # The usual groups are present even when empty: that too saves compilations.
    return [
        *_by_distribution(list(priors.scales.values()), *usual_for_scales),
        *_by_distribution(plain, Prior("Normal")),
        (Prior("Normal"), [block for block in priors.coefficients if block.prior.scale]),
    ]


def _by_distribution(blocks: list[Block], *usual: Prior) -> list[tuple[Prior, list[Block]]]:
    examples = {p.distribution: p for p in [*usual, *(block.prior for block in blocks)]}
    return [
        (examples[name], [block for block in blocks if block.prior.distribution == name])
        for name in sorted(examples)
    ]


def _positions(blocks: list[Block]) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype=int), *(block.positions for block in blocks)])


def _repeated(blocks: list[Block], values: list[float]) -> np.ndarray:
    lengths = np.array([len(block.positions) for block in blocks], dtype=int)
    return np.repeat(np.array(values, dtype=float), lengths)


def _merged(kind: Prior, blocks: list[Block]) -> Any:
    parameters = {
        name: shared(_repeated(blocks, [block.prior.parameters[name] for block in blocks]))
        for name in kind.parameters
    }
    return getattr(pm, kind.distribution).dist(**parameters)
