"""Which prior applies to which coefficients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.distributions import Prior, learned
from bayes_bt.errors import SpecError, listing
from bayes_bt.posterior.named_priors import NamedPriors


@dataclass(frozen=True, eq=False)
class Block:
    """Parameters that share a prior. `runs` and `random` are as in their `effect`.

    A block that `multiplies` other parameters changes how much the data say about them.
    `parents` are the positions of the parameters to which the block's own are added.
    """

    name: str
    prior: Prior
    positions: np.ndarray
    effect: str | None = None
    runs: np.ndarray | None = None
    random: bool = False
    multiplies: bool = False
    parents: np.ndarray | None = None


class Priors(Mapping[str, Prior]):
    """A model's priors by name: of blocks of coefficients, of scales, and of single coefficients.

    They cover the *parameters*: the design's `vector`, followed by any learned scales. The scales'
    positions count from the end, so they hold too where the judges' effects are left out.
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
            name: Block(name, wanted.get(name, Prior("HalfNormal")), np.array([at - len(names)]))
            for at, name in enumerate(names)
        }
        self.size = design.size + len(names)
        self._origin, self._n_shared = design.origin, len(design.shared_positions)
        self.shared_blocks = [
            block for block in self.coefficients if design.effects[str(block.effect)].owners is None
        ]
        listed = [
            *(block for block in self.coefficients if not block.random),
            *self.scales.values(),
        ]
        self._by_name = {block.name: block.prior for block in listed}
        self.named = NamedPriors(
            design, {n: p for n, p in chosen.items() if n not in self._by_name}
        )
        self._by_name |= self.named
        self._refuse_unsuitable(chosen)

    def __getitem__(self, name: str) -> Prior:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        width = max(map(len, self))
        return "\n".join(f"{name:<{width}}  {prior!r}" for name, prior in self.items())

    def default_centre(self) -> np.ndarray:
        """The design's vector at the middle of the blocks' priors."""
        vector = self._origin.copy()
        for block in self.coefficients:
            vector[block.positions] = block.prior.location
        return vector

    def centre(self) -> np.ndarray:
        """Parameters at the middle of their priors, with each scale at a moderate value."""
        vector, shared = self.default_centre(), slice(self._n_shared)
        if self.named:
            locations = np.array([prior.location for prior in self.named.values()])
            vector[shared] = self.named.moved_to(vector[shared], locations)
        return np.concatenate([vector, np.full(len(self.scales), 0.5)])

    def draw(
        self,
        draws: int,
        rng: np.random.Generator,
        scales: Mapping[str, float] | None = None,
        *,
        judges: bool = True,
    ) -> np.ndarray:
        """Parameters (draws, size) from the priors, with any of the scales given.

        Without `judges` they leave out the judges' effects.
        """
        origin = self._origin if judges else self._origin[: self._n_shared]
        parameters = np.tile(np.append(origin, np.zeros(len(self.scales))), (draws, 1))
        vectors = parameters[:, : self._n_shared]
        for block in (
            *self.scales.values(),
            *(self.coefficients if judges else self.shared_blocks),
        ):
            distribution = self._distribution(block, parameters)
            parameters[:, block.positions] = distribution.rvs((draws, len(block.positions)), rng)
            if scales and block.name in scales:
                parameters[:, block.positions] = scales[block.name]
        if self.named:
            values = [prior.frozen().rvs(draws, rng) for prior in self.named.values()]
            vectors[:] = self.named.moved_to(vectors, np.transpose(values))
        return parameters

    def log_density(self, parameters: np.ndarray) -> dict[str, np.ndarray]:
        """The log density of each prior that has no learned scale, for parameters (draws, size).

        Only these may be power-scaled: the others would count the same prior twice.
        """
        rest = self._for_defaults(parameters)
        densities = {
            block.name: block.prior.frozen().logpdf(self._seen(block, rest)).sum(-1)
            for block in (*self.coefficients, *self.scales.values())
            if not block.prior.scale
        }
        for (name, prior), row in zip(self.named.items(), self.named.rows, strict=True):
            densities[name] = prior.frozen().logpdf(parameters[:, : len(row)] @ row)
        return densities

    def gradient(self, parameters: np.ndarray) -> np.ndarray:
        """The log prior's gradient in the design's vector, for parameters (draws, size)."""
        gradient, rest = (
            np.zeros((len(parameters), len(self._origin))),
            self._for_defaults(parameters),
        )
        for block in self.coefficients:
            distribution = self._distribution(block, parameters)
            gradient[:, block.positions] = _derivative(distribution, rest[:, block.positions])
        for prior, row in zip(self.named.values(), self.named.rows, strict=True):
            derivative = _derivative(prior.frozen(), parameters[:, : len(row)] @ row)
            gradient[:, : len(row)] += np.outer(derivative, row)
        return gradient

    def _for_defaults(self, parameters: np.ndarray) -> np.ndarray:
        if not self.named:
            return parameters
        shared, rest = np.split(parameters, [self._n_shared], axis=1)
        centre = self.default_centre()[: self._n_shared]
        return np.hstack([self.named.set_aside(shared, centre), rest])

    def _seen(self, block: Block, parameters: np.ndarray) -> np.ndarray:
        """The block's values, less the means that the data cannot see if the prior factors."""
        values = parameters[:, block.positions]
        if block.runs is None or block.prior.distribution != "Normal":
            return values
        runs = values.reshape(len(values), len(block.runs), -1)
        return (runs - runs.mean(-1, keepdims=True)).reshape(values.shape)

    def _distribution(self, block: Block, parameters: np.ndarray) -> Any:
        if block.prior.scale:
            return block.prior.frozen(sigma=parameters[:, self.scales[block.prior.scale].positions])
        return block.prior.frozen()

    def _refuse_unsuitable(self, chosen: Mapping[str, Prior]) -> None:
        if unknown := [name for name in chosen if name not in self._by_name]:
            raise SpecError(
                f"This model has no prior {listing(unknown)}; it has {listing(self, 20)}. Any name "
                "in the table of coefficients may have one too, but for those in your own terms."
            )
        for name, prior in self.items():
            if prior.positive != (name in self.scales):
                fitting = "HalfNormal" if name in self.scales else "Normal"
                raise SpecError(f"{prior!r} does not suit {name!r}; use a prior such as {fitting}.")
        for name in self.named.blocks:
            if self[name].distribution != "Normal":
                raise SpecError(
                    f"A coefficient's own prior can replace part of a Normal prior only, and "
                    f"{name!r} is {self[name]!r}. Make that one Normal."
                )


def _derivative(distribution: Any, values: np.ndarray) -> np.ndarray:
    step = 1e-6 * (distribution.ppf(0.75) - distribution.ppf(0.25))
    return (distribution.logpdf(values + step) - distribution.logpdf(values - step)) / (2 * step)


def _blocks(design: Design, effect: Effect, wanted: Mapping[str, Prior]) -> Iterator[Block]:
    if effect.fixed is not None or effect.by_user:
        return
    for name, positions in design.blocks(effect.name).items():
        prior = learned(name) if effect.random else wanted[name]
        if prior.scale not in (None, f"{name}_scale"):
            raise SpecError(f"To learn the spread of {name!r}, write sigma='{name}_scale'.")
        if effect.zero_sum and prior.location:
            raise SpecError(
                f"{name!r} sums to zero, so mu in {prior!r} would do nothing; remove it."
            )
        runs, parents = effect.runs, None
        if effect.zero_sum == "levels":
            runs = np.full(positions.size // effect.shape[2], effect.shape[2])
        if effect.hints.parents is not None:
            parent, levels = effect.hints.parents
            parents = design.positions(parent)[0, 0, levels]
        multiplies = effect.multiplies is not None
        yield Block(
            name, prior, positions.ravel(), effect.name, runs, effect.random, multiplies, parents
        )
