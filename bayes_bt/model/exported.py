"""The posterior as a `pm.Model` for people: one named variable for each prior."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_bt.errors import SpecError
from bayes_bt.model.likelihood import Likelihood
from bayes_bt.model.parts import Channels
from bayes_bt.model.specification import Specification


def named_model(specification: Specification, *, observed: bool) -> pm.Model:
    """Coefficients are whitened, as their priors are; `log_worth` is the average judge's."""
    priors, design = specification.priors, specification.design
    with pm.Model(model=None, coords={"object": design.data.objects}) as model:
        for block in priors.scales.values():
            getattr(pm, block.prior.distribution)(block.name, **block.prior.parameters)
        theta = pt.as_tensor(design.origin)
        for block in priors.coefficients:
            size = len(block.positions)
            if block.prior.scale:
                standard = pm.Normal(f"{block.name}_standardised", shape=size)
                variable = pm.Deterministic(block.name, model[block.prior.scale] * standard)
            else:
                distribution = getattr(pm, block.prior.distribution)
                variable = distribution(block.name, **block.prior.parameters, shape=size)
            theta = theta[block.positions].set(variable)
        if design.n_classes == 1:
            pm.Deterministic("log_worth", _log_worth(specification, theta), dims="object")
        if observed:
            _observe(specification, theta, model)
        else:
            pm.Potential("likelihood", specification.likelihood.total(theta))
    return model


def _log_worth(specification: Specification, theta: Any) -> Any:
    design = specification.design
    worth = design.effects["worth"]
    assert worth.terms is not None
    values = worth.terms.average({}) @ theta[design.slices["worth"]].reshape(worth.shape[1:])
    if worth.level_terms is not None:
        values = worth.level_terms.matrix[worth.level_terms.index] @ values
    if "residual" in design.effects:
        values = values + theta[design.slices["residual"]]
    return values - values.mean()


def _observe(specification: Specification, theta: Any, model: pm.Model) -> None:
    if not specification.likelihood.separable or specification.data.discount is not None:
        raise SpecError(
            "With dependence, classes, derived pairs or prefmod's form, an answer has no density "
            "of its own. Use to_pymc(observed=False)."
        )
    data, density = specification.data.singly(), specification.density
    likelihood = Likelihood(specification.design_for(data), density, specification.skipping)
    rows = np.flatnonzero(data.answered)
    channels = Channels(likelihood.design, density.channels, rows)
    values = {
        name: (value + np.zeros(len(channels.examples)))[channels.cell]
        for name, value in channels(theta).items()
    }

    def log_density(share: Any, *columns: Any) -> Any:
        factors = density.coefficients(dict(zip(values, columns, strict=True)))
        return sum(s * f for s, f in zip(density.statistics(share), factors, strict=True))

    def draw(*columns: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        shaped = [column if size is None else np.broadcast_to(column, size) for column in columns]
        return density.draw(dict(zip(values, shaped, strict=True)), rng)

    model.add_coord("comparison", rows)
    pm.CustomDist(
        "answer",
        *values.values(),
        logp=log_density,
        random=draw,
        observed=data.share[rows],
        dims="comparison",
    )
    if skips := likelihood.parts[1:]:
        pm.Potential("skips", sum(part.total(theta, data.count) for part in skips))
