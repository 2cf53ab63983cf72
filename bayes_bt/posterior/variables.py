"""An effect's coefficients as named PyMC variables, under their priors.

Where it can be, the sampled variable is the reported one. Otherwise its name ends in:

    _whitened       if the prior is on whitened covariates, and not in the user's units
    _standardised   if it is a standard normal, to be multiplied by a learned scale
    _uncentred      if its prior is not normal, so that its mean is subtracted afterwards
    _default        if a prior on a single coefficient replaces it along some direction
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.distributions import Prior
from bayes_bt.posterior.naming import dimensions, variable_name
from bayes_bt.posterior.priors import Block, Priors

type Tensor = Any


def distribution(name: str, prior: Prior, **options: Any) -> Tensor:
    """A variable with this prior."""
    return getattr(pm, prior.distribution)(name, **prior.parameters, **options)


def effect_variables(effect: Effect, design: Design, priors: Priors) -> Tensor:
    """Add the effect's variables to the model. Returns its whitened coefficients, flat."""
    model, n_objects = pm.modelcontext(None), len(design.data.objects)
    blocks = [block for block in priors.coefficients if block.effect == effect.name]
    named = [
        at for at, row in enumerate(priors.named.rows) if row[design.slices[effect.name]].any()
    ]
    labels = [_Labels(effect, block, design) for block in blocks]
    pieces = [
        _drawn(block, own, final=not named) for block, own in zip(blocks, labels, strict=True)
    ]
    values = pt.concatenate(pieces, axis=1) if len(pieces) > 1 else pieces[0]
    if named:
        values = _with_named_priors(values.ravel(), named, priors, design.slices[effect.name])
        values = values.reshape(effect.shape)
        if labels[0].reported:
            first = labels[0].record(values[:, : labels[0].shape[1]])
            values = pt.concatenate([first, values[:, labels[0].shape[1] :]], axis=1)
    if (name := variable_name(effect)) not in model.named_vars:
        shown = dict(dimensions(effect, n_objects).values())
        model.add_coords(shown)
        in_units = effect.to_units(effect.centre(values)).reshape([*map(len, shown.values())])
        pm.Deterministic(name, in_units, dims=list(shown))
    return values.ravel()


class _Labels:
    """A block's name and axes. It is `reported` if its values are a variable of `fit.idata`."""

    def __init__(self, effect: Effect, block: Block, design: Design) -> None:
        self.effect, self.shape = effect, design.blocks(effect.name)[block.name].shape
        axes = dimensions(effect, len(design.data.objects))
        axes.pop(1, None)
        whitened = effect.terms is not None and bool(effect.terms.columns)
        if self.shape[1] > 1:
            axes[1] = f"{block.name}_column", np.arange(1, self.shape[1] + 1)
        if effect.level_terms is not None:
            axes[2] = "object_column", np.arange(1, self.shape[2] + 1)
        self.name, self.reported = variable_name(effect), not (whitened or effect.level_terms)
        # The constant column's log-worths are those of the average judge.
        if block.name == "worth" and [*axes] == [2] and effect.level_terms is None:
            self.name, self.reported = "log_worth", True
        if not self.reported or ("residual" in design.effects and self.name == "log_worth"):
            self.name, self.reported = f"{block.name}_whitened", False
        self.axes = dict(sorted(axes.items()))
        pm.modelcontext(None).add_coords(dict(self.axes.values()))

    @property
    def dims(self) -> list[str]:
        return [name for name, _ in self.axes.values()]

    def record(self, values: Tensor) -> Tensor:
        """The values (classes, terms, levels), passed through a variable of the block's name."""
        shown = values.reshape([self.shape[at] for at in self.axes])
        return pm.Deterministic(self.name, shown, dims=self.dims).reshape(self.shape)


def _drawn(block: Block, labels: _Labels, *, final: bool) -> Tensor:
    """A block's values (classes, terms, levels) under its prior."""
    prior, effect = block.prior, labels.effect
    name = labels.name if final or not labels.reported else f"{labels.name}_default"
    if prior.distribution != "Normal":
        name = f"{name}_uncentred" if effect.zero_sum and labels.reported else name
        return distribution(name, prior, dims=labels.dims).reshape(labels.shape)
    if not prior.scale:
        return _normal(name, prior.location, prior.spread, labels)
    scale = pm.modelcontext(None)[prior.scale]
    if effect.hints.well_measured:
        return _normal(name, 0, scale, labels)
    # Non-centred, since the data say too little about each value to prevent a funnel.
    values = scale * _normal(f"{labels.name}_standardised", 0, 1, labels)
    return labels.record(values) if final else values


def _normal(name: str, mu: float, sigma: Tensor, labels: _Labels) -> Tensor:
    """Normal values, less any mean that the data cannot see."""
    zero_sum = labels.effect.zero_sum
    if zero_sum is None:
        return pm.Normal(name, mu, sigma, dims=labels.dims).reshape(labels.shape)
    if zero_sum == "levels":
        return pm.ZeroSumNormal(name, sigma, dims=labels.dims).reshape(labels.shape)
    # PyMC sums over the last axis, and the classes are the first.
    values = pm.ZeroSumNormal(name, sigma, dims=[*labels.dims[1:], labels.dims[0]])
    return pt.moveaxis(values, -1, 0).reshape(labels.shape)


def _with_named_priors(values: Tensor, named: list[int], priors: Priors, own: slice) -> Tensor:
    """The values, moved so that each named coefficient is a variable with its own prior."""
    names, rows = [*priors.named], priors.named.rows[:, own]
    settling = [at for at in named if at in priors.named.settling]
    directions = priors.named.directions[[priors.named.settling.index(at) for at in settling], own]
    # A DataTree takes no slash in a name.
    drawn = [distribution(names[at].replace("/", "|"), priors[names[at]]) for at in settling]
    gain = directions.T @ np.linalg.inv(rows[settling] @ directions.T)
    values = values + gain @ (pt.stack(drawn) - rows[settling] @ values)
    for at in set(named) - set(settling):
        prior = priors[names[at]]
        density = getattr(pm, prior.distribution).dist(**prior.parameters)
        pm.Potential(f"{names[at].replace('/', '|')}_prior", pm.logp(density, rows[at] @ values))
    return values
