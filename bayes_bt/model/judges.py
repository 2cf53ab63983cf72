"""Three accounts of why one judge's answers hang together."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayes_bt.data.records import Records
from bayes_bt.design import judges
from bayes_bt.design.effects import Effect
from bayes_bt.errors import SpecError, require_choice, require_whole
from bayes_bt.model.distributions import Prior, learned, normal
from bayes_bt.model.families import Density
from bayes_bt.model.options import Option

MAX_CLASSES = 8

JUDGE_PRIORS = {
    "stretch_scale": Prior("HalfNormal", sigma=0.5),
    "membership": normal(0, 1),
    "membership_effects": normal(0, 1),
    "dependence_scale": Prior("HalfNormal", sigma=0.5),
}


@dataclass(frozen=True)
class JudgeEffects(Option):
    """Normal effects for each judge, whose spreads are learned.

    Parameters
    ----------
    taste
        Each judge shifts the log-worth of each object.
    scale_use
        Each judge has a stretch of eta, and a precision and a leaning to the centre and to the
        ends wherever the family has them.
    """

    taste: bool = True
    scale_use: bool = False

    def __post_init__(self) -> None:
        if not (self.taste or self.scale_use):
            raise SpecError("JudgeEffects needs taste or scale_use; for neither, pass judges=None.")

    def effects(self, data: Records, density: Density, *, centred: bool = True) -> list[Effect]:
        """The effects of the judges in these data."""
        effects = [judges.taste_effect(data)] if self.taste else []
        if self.scale_use:
            effects.append(judges.stretch_effect(data, centred=centred))
            effects += [judges.leaning_effect(data, *item) for item in density.leanings.items()]
        return effects


@dataclass(frozen=True)
class LatentClasses(Option):
    """Each judge belongs to one of n unseen classes, and each class has its own worths.

    Parameters
    ----------
    membership
        A formula of judge covariates for the log-odds of the classes.
    """

    n: int
    membership: str = "~ 1"

    def __post_init__(self) -> None:
        require_whole("n", self.n, 1)
        if self.n > MAX_CLASSES:
            raise SpecError(
                f"LatentClasses takes at most {MAX_CLASSES}; try judges=JudgeEffects()."
            )


@dataclass(frozen=True)
class Dependence(Option):
    """A term theta s_a s_b for each two pairs that share an object, both oriented toward it.

    A positive theta means that judges are consistent about the shared object.

    Parameters
    ----------
    by
        "couple": one theta for each two pairs, shrunk by a learned scale. "object": one for each
        shared object. "common": one in all.
    """

    by: Literal["couple", "object", "common"] = "couple"

    def __post_init__(self) -> None:
        require_choice("by", self.by, ("couple", "object", "common"))

    @property
    def prior(self) -> Prior:
        """The default prior of the thetas."""
        return learned("dependence") if self.by == "couple" else normal(0, 0.5)


def judges_repeat(data: Records) -> bool:
    """Whether several judges give more than one answer each, and no discount allows for it."""
    repeating = (np.bincount(data.judge, data.count * data.answered) > 1).sum()
    return bool(repeating > 1) and data.discount is None
