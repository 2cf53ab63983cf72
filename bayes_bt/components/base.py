"""What a component of a model must provide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect
from bayes_bt.design.layout import Design
from bayes_bt.distributions import Prior
from bayes_bt.errors import SpecError
from bayes_bt.families import Density


@dataclass(frozen=True)
class Request:
    """What the user asked for, and the components that have been built from it so far."""

    data: Records
    density: Density
    options: Mapping[str, Any]
    built: list[Component] = field(default_factory=list)

    def option(self, name: str, *kinds: type) -> Any:
        """An argument of `Model`, which must be None or one of these kinds."""
        value = self.options[name]
        if not (value is None or isinstance(value, kinds)):
            choices = ", ".join(f"{kind.__name__}(...)" for kind in kinds)
            raise SpecError(f"{name}={value!r} is not valid; use {choices} or None.")
        return value

    @property
    def effects(self) -> dict[str, Effect]:
        """The effects of the components so far, by name."""
        return {effect.name: effect for each in self.built for effect in each.effects}

    @property
    def rival(self) -> str | None:
        """The first option so far that models a judge's answers together, in words."""
        return next(filter(None, (each.joins_answers for each in self.built)), None)

    def require_judges(self, option: str, least: int = 2) -> None:
        """Refuse an option that groups answers by judge, unless the data name enough judges."""
        if len(self.data.judges) < least:
            raise SpecError(
                f"{option} needs several judges; name the judge column, or leave it out."
            )

    def refuse_derived_pairs(self) -> None:
        """For options that model the dependence or the skips of single answers."""
        if self.data.discount is not None:
            raise SpecError(
                "Derived pairs are already discounted for their dependence, and have no skips; "
                "use judges=None, dependence=None and missing=None."
            )


class Component:
    """One part of a model. It is built from a `Request`, and refuses what it cannot go with.

    A component that was not asked for has no effects. Each effect carries its own hints for the
    sampler.

    Attributes
    ----------
    priors
        The default prior of each block of its effects, and of their scales.
    joins_answers
        The option in words, if it is an account of why one judge's answers hang together.
    """

    def __init__(self, request: Request) -> None:
        self.effects: list[Effect] = []
        self.priors: dict[str, Prior] = {}
        self.joins_answers: str | None = None
        self.options = request.options

    def check(self, design: Design) -> None:
        """Refuse what shows only once the whole design is laid out."""

    def describe(self, *, hints: bool) -> list[str]:
        """Lines for the printout. `hints` says whether to mention how to change a default."""
        return []
