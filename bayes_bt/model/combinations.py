"""The one place that refuses a combination of options, with the reason."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.errors import SpecError
from bayes_bt.model.families import Density
from bayes_bt.model.judges import Dependence, JudgeEffects, LatentClasses
from bayes_bt.model.missing import MCAR, MNAR, CompleteCases

MAX_PATTERNS = 2**21
_KINDS: dict[str, tuple[type, ...]] = {
    "missing": (MCAR, MNAR, CompleteCases),
    "dependence": (Dependence,),
    "judges": (JudgeEffects,),
    "classes": (LatentClasses,),
}


def refuse_wrong_kinds(options: Mapping[str, Any]) -> None:
    """Refuse an argument that is not one of its option classes."""
    for name, kinds in _KINDS.items():
        value = options[name]
        if not (value is None or isinstance(value, kinds) or (name, value) == ("judges", "auto")):
            choices = ", ".join(f"{kind.__name__}(...)" for kind in kinds)
            auto = ", 'auto'" if name == "judges" else ""
            raise SpecError(f"{name}={value!r} is not valid; use {choices}{auto} or None.")


def pattern_option(options: Mapping[str, Any]) -> str | None:
    """The option that needs sums over whole patterns of answers, if there is one."""
    if options["dependence"] is not None:
        return "dependence=Dependence()"
    return "missing=MNAR(form='prefmod')" if _is_prefmod(options) else None


def refuse_conflicts(data: Records, density: Density, options: Mapping[str, Any]) -> None:
    """Raise the first reason why these options cannot go together on these data."""
    for reason in _reasons(data, density, options):
        raise SpecError(reason)


def _is_prefmod(options: Mapping[str, Any]) -> bool:
    return isinstance(options["missing"], MNAR) and options["missing"].form == "prefmod"


def _reasons(data: Records, density: Density, options: Mapping[str, Any]) -> Iterator[str]:
    missing, patterns = options["missing"], pattern_option(options)
    has_effects = isinstance(options["judges"], JudgeEffects)
    categories = len(data.scale.levels) if isinstance(data.scale, Categories) else 0
    if options["residual"] and options["objects"] is None:
        yield "residual=True adds to object covariates; give objects='~ ...' too."
    if options["position"] is not None and not data.ordered:
        yield (
            f"position={options['position']!r} needs the order in which pairs were shown; these "
            "data have none. Omit it."
        )
    if data.discount is not None and (has_effects or patterns or missing):
        yield (
            "Derived pairs are already discounted for their dependence, and have no skips; "
            "use judges=None, dependence=None and missing=None."
        )
    classes = options["classes"] and "classes=LatentClasses()"
    by_judge = patterns or classes or (has_effects and "judges=JudgeEffects()")
    if by_judge and len(data.judges) < (1 if patterns else 2):
        yield f"{by_judge} needs several judges; name the judge column, or leave it out."
    if has_effects and (rival := patterns or classes):
        yield f"judges=JudgeEffects() and {rival} both model a judge's answers together; keep one."
    if isinstance(missing, MNAR):
        if density.unlinked(data.share) is not None:
            yield "missing=MNAR() needs a density for unseen answers; use centre='mass'."
        if missing.indifference and categories == 2:
            yield "missing=MNAR(indifference=True) needs ties or strengths; these are binary."
    if not patterns:
        return
    n_objects = len(data.objects)
    n_pairs = n_objects * (n_objects - 1) // 2
    if not categories:
        yield f"{patterns} needs categorical answers; for metric ones use judges=JudgeEffects()."
    if n_objects < 3:
        yield f"{patterns} needs at least three objects; leave it out."
    if n_pairs * np.log2(categories) > np.log2(MAX_PATTERNS):
        yield (
            f"{patterns} would sum over {categories}^{n_pairs} patterns, and the limit is "
            f"{MAX_PATTERNS:,}. Use judges=JudgeEffects(), which takes any number of objects."
        )
    if _is_prefmod(options) and len(data) < len(data.judges) * n_pairs:
        yield "MNAR(form='prefmod') needs every judge to be shown every pair; use form='selection'."
