"""Changes that may mend a failed check. Each is offered only if the model can take it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from scipy import stats

from bayes_bt.components.classes import LatentClasses
from bayes_bt.components.judges import JudgeEffects, judges_repeat
from bayes_bt.distributions import Prior, normal
from bayes_bt.errors import DataError, SpecError
from bayes_bt.families.beta import Beta
from bayes_bt.families.categorical import Categorical
from bayes_bt.families.cumulative import Cumulative

if TYPE_CHECKING:
    from bayes_bt.model import Model


class Remedy(NamedTuple):
    """Arguments as a user would write them, and the same as keywords for `model.replace`."""

    words: str
    changes: dict[str, Any]


def for_shares(model: Model, *, ends: bool, centre: bool) -> tuple[Remedy, ...]:
    """For too many or too few answers toward the ends, or at the centre."""

    def candidates() -> Iterator[Remedy]:
        family = model.family
        if isinstance(family, Beta):
            if ends and family.ends != "mass":
                massed = replace(family, ends="mass", squeeze_n=None)
                words = "ends='mass'" + (" with squeeze_n=None" if family.squeeze_n else "")
                yield Remedy(words, {"family": massed})
            if centre and family.centre != "mass":
                yield Remedy("centre='mass'", {"family": replace(family, centre="mass")})
        if ends:
            yield from _position(model)
        if not isinstance(family, Beta) and model.density.nodes > 2:
            yield _setting(
                family=Cumulative() if isinstance(family, Categorical) else Categorical()
            )
        yield from _scale_use(model)

    return _possible(model, candidates())


def for_pairs(model: Model) -> tuple[Remedy, ...]:
    """For pairs that depart from the worths."""

    def candidates() -> Iterator[Remedy]:
        if model.options["objects"] and not model.options["residual"]:
            yield _setting(residual=True)
        yield from _position(model)
        if judges_repeat(model.data):
            if not model.judges:
                yield _setting(judges=JudgeEffects())
            classes = model.options["classes"] or LatentClasses(1)
            instead = {"judges": None} if isinstance(model.options["judges"], JudgeEffects) else {}
            if classes.n < 4:
                yield _setting(classes=replace(classes, n=classes.n + 1), **instead)

    return _possible(model, candidates())


def for_judges(model: Model, *, sides: bool) -> tuple[Remedy, ...]:
    """For judges who do not fit. Their own use of the scale weighs the careless ones down."""

    def candidates() -> Iterator[Remedy]:
        yield from _scale_use(model)
        if sides:
            yield from _position(model)

    return _possible(model, candidates())


def wider_prior(model: Model, name: str) -> Remedy:
    """A prior four times as wide, and at least of unit width."""
    prior = model.priors[name]
    reach = prior.frozen().ppf(stats.norm.cdf(1) - stats.norm.cdf(-1) * prior.positive)
    sigma = float(f"{max(4 * (reach - (0 if prior.positive else prior.location)), 1):.2g}")
    wider = Prior("HalfNormal", sigma=sigma) if prior.positive else normal(prior.location, sigma)
    return Remedy(f"priors={ {name: wider} }", {"priors": model.options["priors"] | {name: wider}})


def fixed_slope(model: Model) -> Remedy:
    """One slope fixed at 1, and the others at zero."""
    assert model.skipping is not None
    data, missing = model.data, model.options["missing"]
    key = data.objects[model.skipping.affected[0]]
    if missing.by == "pair":
        row = model.skipping.possible(data).argmax()
        key = (data.objects[data.first[row]], data.objects[data.second[row]])
    words, changes = _setting(missing=replace(missing, slopes={key: 1}))
    priors = {n: p for n, p in model.options["priors"].items() if not n.startswith("slope")}
    if priors != model.options["priors"]:
        words += " and no prior on the slopes"
    return Remedy(words, changes | {"priors": priors})


def _position(model: Model) -> Iterator[Remedy]:
    if model.options["position"] is None:
        yield Remedy("position='~ 1'", {"position": "~ 1"})


def _scale_use(model: Model) -> Iterator[Remedy]:
    if judges_repeat(model.data) and not (model.judges and model.judges.scale_use):
        yield _setting(judges=JudgeEffects(scale_use=True))


def _setting(**changes: Any) -> Remedy:
    return Remedy(" with ".join(f"{name}={value}" for name, value in changes.items()), changes)


def _possible(model: Model, candidates: Iterable[Remedy]) -> tuple[Remedy, ...]:
    possible = []
    for remedy in candidates:
        try:
            model.replace(**remedy.changes)
        except SpecError, DataError:
            continue
        possible.append(remedy)
    return tuple(possible)
