"""What an adaptive design takes from a model and its fit, and what it does not."""

from dataclasses import replace

import numpy as np

from bayes_bt.errors import SpecError
from bayes_bt.families import Beta, Family
from bayes_bt.fit import Fit
from bayes_bt.model import Model
from bayes_bt.planning.adaptive.belief import Belief
from bayes_bt.planning.information import family_channels

_POINTS = 200
_LEFT_OUT = {
    "objects": "object covariates",
    "position": "the position term",
    "groups": "groups",
    "classes": "latent classes",
    "dependence": "dependence",
    "terms": "your own terms",
    "priors": "your own priors",
}


def carried_family(model: Model) -> Family:
    """The model's family, with a density that is the same for every row and any later answers."""
    family = model.family
    if not isinstance(family, Beta):
        return family
    centre = "mass" if family.centre == "unlinked" else family.centre
    squeeze_n = model.density.settings["squeeze_n"]
    return replace(family, precision="~ 1", centre=centre, squeeze_n=squeeze_n)


def carried_belief(fit: Fit) -> Belief:
    """The fit's log-worths, scales and family parameters, as the point from which to climb."""
    model, points = fit.model, fit.points[:: max(len(fit.points) // _POINTS, 1)]
    log_worth = fit.log_worth_values(of="typical").astype(float)
    mean = np.zeros(len(model.source.objects))
    mean[model.source.objects.get_indexer(model.data.objects)] = log_worth.mean(0)
    taste = model.priors.scales.get("taste_scale")
    return Belief(
        mean,
        spread=max(float(np.sqrt((log_worth**2).mean())), 0.1),
        taste=float(points[:, taste.positions].mean()) if taste else 0.0,
        channels={name: float(v.mean()) for name, v in family_channels(model, points).items()},
    )


def left_behind(model: Model) -> list[str]:
    """A sentence on the parts of the model that play no part in choosing pairs, if it has any."""
    parts = [words for name, words in _LEFT_OUT.items() if model.options[name]]
    if model.options["worth"].replace(" ", "") != "~1":
        parts.insert(0, "judge covariates")
    if isinstance(model.family, Beta):
        if model.family.precision.replace(" ", "") != "~1":
            parts.append("the precision's formula")
        if model.family.centre == "unlinked":
            parts.append("the unlinking of ties")
    if model.judges and model.judges.scale_use:
        parts.append("the judges' use of the scale")
    if model.options["missing"]:
        parts.append("the mechanism of skips, beyond a rate for each object")
    if not parts:
        return []
    return [f"Left out in choosing pairs: {'; '.join(parts)}. Put them back in the last fit."]


def plain_family(family: Family | None) -> Family | None:
    """Refuse a density that is not known before the answer is."""
    if isinstance(family, Beta) and (
        family.precision.replace(" ", "") != "~1"
        or family.centre == "unlinked"
        or (family.ends == "squeeze" and family.squeeze_n is None)
    ):
        raise SpecError(
            f"family={family} cannot choose pairs, which takes one precision, a centre that is not "
            "'unlinked', and squeeze_n with any squeeze. Use Beta() here, and this in the last fit."
        )
    return family
