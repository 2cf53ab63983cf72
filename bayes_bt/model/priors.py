"""Which prior applies to which coefficients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.errors import SpecError, listing
from bayes_bt.model.distributions import Prior, learned, normal

# Below this, the objects say too little about their own spread for it to be worth learning.
MANY_OBJECTS = 12


@dataclass(frozen=True, eq=False)
class Block:
    """Parameters that share a prior. `groups` and `random` are as in `Effect`.

    A block that `multiplies` other parameters changes how much the data say about them.
    `parents` are the positions of the parameters to which the block's own are added.
    """

    name: str
    prior: Prior
    positions: np.ndarray
    groups: np.ndarray | None = None
    random: bool = False
    multiplies: bool = False
    parents: np.ndarray | None = None


def eta_priors(worth: Effect, unit: float) -> dict[str, Prior]:
    """Default priors for the effects that make up eta, in the family's unit."""
    spreads: dict[str, float]
    spreads = {"worth": 2, "worth_effects": 1, "position": 1, "residual": 2, "taste": 2}
    if worth.level_terms is not None:
        spreads |= {"worth": 1, "worth_effects": 0.5}
    priors = {name: normal(0, unit * spread) for name, spread in spreads.items()}
    priors |= {
        f"{name}_scale": Prior("HalfNormal", sigma=unit * spread)
        for name, spread in spreads.items()
    }
    if worth.level_terms is None and worth.shape[2] >= MANY_OBJECTS:
        priors |= {name: learned(name) for name in ("worth", "worth_effects")}
    return priors


class Priors(Mapping[str, Prior]):
    """A model's priors by name.

    They cover the *parameters*: the design's `theta`, followed by any learned scales.
    """

    def __init__(
        self, design: Design, defaults: Mapping[str, Prior], chosen: Mapping[str, Prior]
    ) -> None:
        for name, prior in chosen.items():
            if not isinstance(prior, Prior):
                raise SpecError(
                    f"priors[{name!r}] must be a Prior, as in Prior('Normal', sigma=1)."
                )
        wanted = {**defaults, **chosen}
        self.coefficients = [
            block for effect in design.effects.values() for block in _blocks(design, effect, wanted)
        ]
        names = [block.prior.scale for block in self.coefficients if block.prior.scale]
        self.scales = {
            name: Block(name, wanted.get(name, Prior("HalfNormal")), np.array([design.size + at]))
            for at, name in enumerate(names)
        }
        self.size = design.size + len(names)
        self._origin = design.origin
        listed = [
            *(block for block in self.coefficients if not block.random),
            *self.scales.values(),
        ]
        self._by_name = {block.name: block.prior for block in listed}
        if unknown := [name for name in chosen if name not in self._by_name]:
            raise SpecError(
                f"This model has no prior {listing(unknown)}; it has {listing(self, 20)}."
            )
        for name, prior in self.items():
            if prior.positive != (name in self.scales):
                fitting = "HalfNormal" if name in self.scales else "Normal"
                raise SpecError(f"{prior!r} does not suit {name!r}; use a prior such as {fitting}.")

    def __getitem__(self, name: str) -> Prior:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        width = max(map(len, self))
        return "\n".join(f"{name:<{width}}  {prior!r}" for name, prior in self.items())

    def centre(self) -> np.ndarray:
        """Parameters at the middle of their priors, with each scale at a moderate value."""
        parameters = np.concatenate([self._origin, np.full(len(self.scales), 0.5)])
        for block in self.coefficients:
            parameters[block.positions] = block.prior.location
        return parameters

    def draw(
        self, draws: int, rng: np.random.Generator, scales: Mapping[str, float] | None = None
    ) -> np.ndarray:
        """Parameters drawn from the priors, shaped (draws, size), with any of the scales given."""
        parameters = np.zeros((draws, self.size))
        parameters[:, : len(self._origin)] = self._origin
        for block in (*self.scales.values(), *self.coefficients):
            distribution = self._distribution(block, parameters)
            parameters[:, block.positions] = distribution.rvs((draws, len(block.positions)), rng)
            if scales and block.name in scales:
                parameters[:, block.positions] = scales[block.name]
        return parameters

    def log_density(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """The log density of each prior that has no learned scale, for parameters (draws, size).

        Only these may be power-scaled: the others would count the same prior twice.
        """
        return {
            block.name: self._distribution(block, parameters)
            .logpdf(self._seen(block, parameters))
            .sum(-1)
            for block in (*self.coefficients, *self.scales.values())
            if not block.prior.scale
        }

    def gradient(self, parameters: np.ndarray) -> np.ndarray:
        """The slope of the log prior in theta, by differences, for parameters (draws, size)."""
        slopes = np.zeros((len(parameters), len(self._origin)))
        for block in self.coefficients:
            density, values = self._distribution(block, parameters), parameters[:, block.positions]
            slopes[:, block.positions] = (
                density.logpdf(values + 1e-6) - density.logpdf(values - 1e-6)
            ) / 2e-6
        return slopes

    def _seen(self, block: Block, parameters: np.ndarray) -> np.ndarray:
        """The block's values. A normal prior factors, so the unseen means can be left out."""
        values = parameters[:, block.positions]
        if block.groups is None or block.prior.distribution != "Normal":
            return values
        runs = values.reshape(len(values), len(block.groups), -1)
        return (runs - runs.mean(-1, keepdims=True)).reshape(values.shape)

    def _distribution(self, block: Block, parameters: np.ndarray) -> Any:
        if block.prior.scale:
            return block.prior.frozen(sigma=parameters[:, self.scales[block.prior.scale].positions])
        return block.prior.frozen()


def _blocks(design: Design, effect: Effect, wanted: Mapping[str, Prior]) -> Iterator[Block]:
    """An effect's constant term has the effect's name, and its other terms `<name>_effects`."""
    if effect.fixed is not None:
        return
    positions = design.positions(effect.name)
    pieces = {effect.name: positions}
    if effect.terms is not None and effect.terms.constant == "kept" and effect.shape[1] > 1:
        pieces = {effect.name: positions[:, :1], f"{effect.name}_effects": positions[:, 1:]}
    for name, piece in pieces.items():
        prior = learned(name) if effect.random else wanted[name]
        if prior.scale not in (None, f"{name}_scale"):
            raise SpecError(f"To learn the spread of {name!r}, write sigma='{name}_scale'.")
        if effect.zero_sum and prior.location:
            raise SpecError(
                f"{name!r} sums to zero, so mu in {prior!r} would do nothing; remove it."
            )
        groups = effect.groups
        if effect.zero_sum == "levels":
            groups = np.full(piece.size // effect.shape[2], effect.shape[2])
        multiplies, parents = "stretch" in effect.feeds, _parents(design, effect)
        yield Block(name, prior, piece.ravel(), groups, effect.random, multiplies, parents)


def _parents(design: Design, effect: Effect) -> np.ndarray | None:
    """Each taste's worth, where the worths are too many for the sampler to whiten as a whole."""
    worth = design.effects["worth"]
    if effect.name != "taste" or worth.level_terms is not None or worth.shape[2] < 300:
        return None
    assert isinstance(effect.levels, pd.MultiIndex)
    return design.positions("worth")[0, 0, effect.levels.codes[1]]
