"""Dependence between one judge's answers to pairs that share an object."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bayes_bt.components.base import Component, Request
from bayes_bt.data.scales import Categories
from bayes_bt.design.effects import Effect
from bayes_bt.design.grid import couples
from bayes_bt.distributions import learned, normal, spread_priors
from bayes_bt.errors import SpecError, require_choice
from bayes_bt.options import Option

MAX_PATTERNS = 2**21


@dataclass(frozen=True)
class Dependence(Option):
    """A term theta s_a s_b for each two pairs that share an object, both oriented toward it.

    A positive theta means that judges are consistent about the shared object.

    Parameters
    ----------
    by
        "couple": one theta for each two pairs, shrunk by a learned scale. "object": one for each
        shared object. "common": one in all.

    Examples
    --------
    >>> consistent = skipped.replace(missing=None, dependence=bt.Dependence(by="common"))
    >>> bt.fit_ml(consistent).n_parameters
    5
    """

    by: Literal["couple", "object", "common"] = "couple"

    def __post_init__(self) -> None:
        require_choice("by", self.by, ("couple", "object", "common"))


class DependenceEffects(Component):
    """One theta for each couple of pairs, for each shared object, or in all."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if (dependence := request.option("dependence", Dependence)) is None:
            return
        self.joins_answers = "dependence=Dependence()"
        require_patterns(request, self.joins_answers)
        objects = request.data.objects
        shared, one, other = (objects[at] for at in couples(len(objects)).to_numpy().T[:3])
        levels = {
            "couple": pd.Index(shared + ": " + one + ", " + other, name="couple"),
            "object": objects,
            "common": None,
        }
        self.effects = [Effect("dependence", levels=levels[dependence.by])]
        prior = learned("dependence") if dependence.by == "couple" else normal(0, 0.5)
        self.priors = spread_priors(dependence=0.5) | {"dependence": prior}

    def describe(self, *, hints: bool) -> list[str]:
        return [f"Judges: {self.options['dependence']}."] if self.effects else []


def require_patterns(request: Request, option: str) -> None:
    """Refuse an option that sums over whole patterns of answers, where that cannot be done."""
    request.refuse_derived_pairs()
    request.require_judges(option, least=1)
    scale, n_objects = request.data.scale, len(request.data.objects)
    if not isinstance(scale, Categories):
        raise SpecError(
            f"{option} needs categorical answers; for metric ones use judges=JudgeEffects()."
        )
    if n_objects < 3:
        raise SpecError(f"{option} needs at least three objects; leave it out.")
    n_pairs = n_objects * (n_objects - 1) // 2
    if n_pairs * np.log2(len(scale.levels)) > np.log2(MAX_PATTERNS):
        raise SpecError(
            f"{option} would sum over {len(scale.levels)}^{n_pairs} patterns, and the limit is "
            f"{MAX_PATTERNS:,}. Use judges=JudgeEffects(), which takes any number of objects."
        )
