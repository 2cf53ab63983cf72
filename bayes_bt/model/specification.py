"""Data and options, checked and turned into a design, a likelihood and priors."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from bayes_bt.data.comparisons import Comparisons
from bayes_bt.design import worths
from bayes_bt.design.layout import Design
from bayes_bt.errors import DataError, SpecError, require_choice
from bayes_bt.model.distributions import Prior
from bayes_bt.model.families import FAMILIES, Family
from bayes_bt.model.likelihood import Likelihood
from bayes_bt.model.priors import Priors, worth_priors


class Specification:
    """A model, described and checked. `Model` documents the arguments and adds the fitting."""

    def __init__(
        self,
        data: Comparisons,
        family: Family | None = None,
        *,
        worth: str = "~ 1",
        objects: str | None = None,
        residual: bool = False,
        position: str | None = None,
        judges: None = None,
        priors: Mapping[str, Prior] | None = None,
    ) -> None:
        if not isinstance(data, Comparisons):
            raise DataError("data must be Comparisons; build them with Comparisons.from_long(...).")
        if not data.answered.any():
            raise DataError("No comparison has an answer; check the response column and the scale.")
        suitable = [kind for kind in FAMILIES if isinstance(data.scale, kind.scale_type)]
        self.family = suitable[0]() if family is None else family
        if not isinstance(self.family, tuple(suitable)):
            choices = " or ".join(f"{kind.__name__}()" for kind in suitable)
            raise SpecError(
                f"family={family!r} does not suit the scale {data.scale!r}; use {choices}."
            )
        if residual and objects is None:
            raise SpecError("residual=True adds to object covariates; give objects='~ ...' too.")
        self.options: dict[str, Any] = {
            "family": self.family,
            "worth": worth,
            "objects": objects,
            "residual": residual,
            "position": position,
            "judges": judges,
            "priors": dict(priors or {}),
        }
        self.data = data
        self.density = self.family.bind(data)
        effects = worths.worth_effects(data, worth, objects, residual=residual, classes=1)
        worths.refuse_disconnected(data, effects[0])
        unlinked = self.density.unlinked(data.share)
        muted = {} if unlinked is None else {effect.name: unlinked for effect in effects}
        if position is not None:
            effects.append(worths.position_effect(data, position))
        self.design = Design([*effects, *self.density.effects], data, muted)
        if position is not None:
            worths.refuse_confounded_position(self.design)
        defaults = worth_priors(effects[0]) | self.density.priors
        self.priors = Priors(self.design, defaults, priors or {})

    @cached_property
    def likelihood(self) -> Likelihood:
        """The likelihood, built when it is first needed."""
        return Likelihood(self.design, self.density)

    def replace(self, **changes: Any) -> Self:
        """The same model with some arguments changed."""
        for name in changes:
            require_choice("replace: argument", name, ["data", *self.options])
        return type(self)(**{"data": self.data} | self.options | changes)

    def __repr__(self) -> str:
        formulas = {name: self.options[name] for name in ("worth", "objects", "position")}
        return "\n".join(
            [
                f"Family: {self.density.description}.",
                *(
                    f"{name.capitalize()}: {formula}"
                    for name, formula in formulas.items()
                    if formula
                ),
                "Priors:",
                *(f"  {line}" for line in repr(self.priors).splitlines()),
            ]
        )
