"""Data and options, checked and turned into a design, a likelihood and priors."""

from collections.abc import Mapping
from functools import cached_property, partial
from html import escape
from typing import Any, Literal, Self

import numpy as np

from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.records import Records
from bayes_bt.design import worths
from bayes_bt.design.effects import Effect
from bayes_bt.design.grid import dependence_effect
from bayes_bt.design.judges import membership_effect
from bayes_bt.design.layout import Design
from bayes_bt.errors import DataError, SpecError, require_choice
from bayes_bt.model import combinations
from bayes_bt.model.distributions import Prior
from bayes_bt.model.families import FAMILIES, Family
from bayes_bt.model.judges import (
    JUDGE_PRIORS,
    Dependence,
    JudgeEffects,
    LatentClasses,
    judges_repeat,
)
from bayes_bt.model.likelihood import Likelihood
from bayes_bt.model.missing import MCAR, MNAR, CompleteCases
from bayes_bt.model.priors import Priors, eta_priors

_STARTS_FOR_EACH_CLASS = 5


class Specification:
    """A model, described and checked. `Model` documents the arguments and adds the fitting.

    Attributes
    ----------
    source, options
        The arguments as they were given.
    data, judges
        The comparisons that the model scores, and the judge effects that it has.
    """

    def __init__(
        self,
        data: Comparisons,
        family: Family | None = None,
        *,
        worth: str = "~ 1",
        objects: str | None = None,
        residual: bool = False,
        position: str | None = None,
        missing: MCAR | MNAR | CompleteCases | None = None,
        dependence: Dependence | None = None,
        judges: JudgeEffects | Literal["auto"] | None = "auto",
        classes: LatentClasses | None = None,
        priors: Mapping[str, Prior] | None = None,
    ) -> None:
        self.family = _suitable_family(data, family)
        self.source = data
        self.options: dict[str, Any] = {
            "family": self.family,
            "worth": worth,
            "objects": objects,
            "residual": residual,
            "position": position,
            "missing": missing,
            "dependence": dependence,
            "judges": judges,
            "classes": classes,
            "priors": dict(priors or {}),
        }
        combinations.refuse_wrong_kinds(self.options)
        self.data = data = missing.select(data) if isinstance(missing, CompleteCases) else data
        with data.explaining_absent_columns():
            self.density = self.family.bind(data)
        combinations.refuse_conflicts(data, self.density, self.options)
        if judges == "auto":
            rival = classes or combinations.pattern_option(self.options)
            judges = JudgeEffects() if judges_repeat(data) and not rival else None
        self.judges = judges
        with data.explaining_absent_columns():
            self.skipping = missing.bind(data) if isinstance(missing, MCAR | MNAR) else None
            self.design = self.design_for(data, self._effects())
        if position is not None:
            worths.refuse_confounded_position(self.design)
        defaults = eta_priors(self.design.effects["worth"], self.density.unit) | JUDGE_PRIORS
        defaults |= self.density.priors | (self.skipping.priors if self.skipping else {})
        defaults |= {"dependence": dependence.prior} if dependence else {}
        self.priors = Priors(self.design, defaults, priors or {})
        self.likelihood = Likelihood(self.design, self.density, self.skipping)

    def replace(self, **changes: Any) -> Self:
        """The same model with some arguments changed."""
        for name in changes:
            require_choice("replace: argument", name, ["data", *self.options])
        arguments: dict[str, Any] = {"data": self.source} | self.options | changes
        return type(self)(**arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        # The design holds closures, so another process rebuilds it from the arguments.
        return partial(type(self), self.source, **self.options), ()

    def design_for(self, data: Records, effects: list[Effect] | None = None) -> Design:
        """The model's effects on other rows, which name the same objects and judges."""
        effects = list(self.design.effects.values()) if effects is None else effects
        unlinked = self.density.unlinked(data.share)
        muted = {} if unlinked is None else dict.fromkeys(("worth", "residual", "taste"), unlinked)
        return Design(effects, data, muted)

    def on(self, data: Comparisons) -> Self:
        """The same parameters and priors, scoring other answers by the same objects and judges."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), data=data, design=self.design_for(data))
        other.likelihood = Likelihood(other.design, self.density, self.skipping)
        return other

    def counting(self, count: np.ndarray) -> Self:
        """The model with each row counted this often."""
        rows = np.flatnonzero(count)
        return self.on(self.data.take(rows, count[rows]))

    @cached_property
    def starts(self) -> list[np.ndarray]:
        """Parameters to climb from: the priors' centres, scattered if there may be many modes."""
        centre, design = self.priors.centre(), self.design
        scattered = [
            design.positions(name).ravel()
            for name, effect in design.effects.items()
            if (name == "slope" and effect.fixed is None)
            or (name == "worth" and effect.classes > 1)
        ]
        if not scattered:
            return [centre]
        positions, rng = np.concatenate(scattered), np.random.default_rng(0)
        starts = np.tile(centre, (_STARTS_FOR_EACH_CLASS * design.n_classes, 1))
        starts[:, positions] += rng.normal(0, 0.5, (len(starts), len(positions)))
        return list(starts)

    @property
    def scored(self) -> np.ndarray:
        """Which rows the likelihood scores: a skip counts only under a model of skipping."""
        return self.data.answered | (self.skipping is not None)

    @cached_property
    def doubts(self) -> list[str]:
        """The data's doubts, less those about columns that the model does not use."""
        formulas = [t for e in self.design.effects.values() for t in (e.terms, e.level_terms) if t]
        return self.source.doubts_for({name for t in formulas for name in t.columns.values()})

    def describe(self, *, hints: bool = True) -> list[str]:
        """The model in words, a line for each part, with hints on its options."""
        options = self.options
        lines = [f"Family: {self.density.description}."]
        lines += [
            f"{name.capitalize()}: {options[name]}"
            for name in ("worth", "objects", "position")
            if options[name]
        ]
        if options["missing"] or not self.source.answered.all():
            lines.append(f"Skips: {options['missing'] or 'not modelled; the other answers count'}.")
        if self.data is not self.source:
            lines.append(self.data.notes[-1])
        accounts = [str(options[name]) for name in ("dependence", "classes") if options[name]]
        if self.data.discount is not None:
            accounts.append("derived pairs are discounted for their overlap")
        if self.judges:
            chosen = " (chosen because judges answer more than once; judges=None turns it off)"
            own = ["taste"] * self.judges.taste + ["use of the scale"] * self.judges.scale_use
            hint = chosen if hints and options["judges"] == "auto" else ""
            accounts.append(f"each has their own {' and '.join(own)}{hint}")
        return [*lines, f"Judges: {', '.join(accounts) or 'answers are treated as independent'}."]

    def __repr__(self) -> str:
        priors = (f"  {line}" for line in repr(self.priors).splitlines())
        return "\n".join([*self.describe(), "Priors:", *priors])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _effects(self) -> list[Effect]:
        data, options = self.data, self.options
        n_classes = options["classes"].n if options["classes"] else 1
        effects = worths.worth_effects(
            data,
            options["worth"],
            options["objects"],
            residual=options["residual"],
            classes=n_classes,
        )
        worths.refuse_disconnected(data, effects[0])
        if options["position"] is not None:
            effects.append(worths.position_effect(data, options["position"]))
        effects += self.density.effects + (self.skipping.effects if self.skipping else [])
        if options["dependence"]:
            effects.append(dependence_effect(data, options["dependence"].by))
        if n_classes > 1:
            effects.append(membership_effect(data, options["classes"].membership, n_classes))
        return effects + (self.judges.effects(data, self.density) if self.judges else [])


def _suitable_family(data: Comparisons, family: Family | None) -> Family:
    if not isinstance(data, Comparisons):
        raise DataError("data must be Comparisons; build them with Comparisons.from_long(...).")
    if not data.answered.any():
        raise DataError("No comparison has an answer; check the response column and the scale.")
    if isinstance(family, str):
        raise SpecError(f"family={family!r} is text; give Beta(), say, or a formula as worth=.")
    suitable = [kind for kind in FAMILIES if isinstance(data.scale, kind.scale_type)]
    if family is not None and not isinstance(family, tuple(suitable)):
        choices = " or ".join(f"{kind.__name__}()" for kind in suitable)
        raise SpecError(f"family={family!r} does not suit the scale {data.scale!r}; use {choices}.")
    return family or suitable[0]()
