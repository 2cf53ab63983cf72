"""Point estimates: by SciPy from the reference likelihood, and by the compiled PyMC model."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayes_bt.components.judges import has_tendencies
from bayes_bt.engine.marginal import Marginal, obstacle
from bayes_bt.errors import SpecError
from bayes_bt.fitting import class_labels
from bayes_bt.fitting.reference_mode import penalised_mode
from bayes_bt.fitting.sampling import target_of
from bayes_bt.optimum import Optimum, highest
from bayes_bt.reference.densities import DENSITIES
from bayes_bt.reference.maximum import MAX_PARAMETERS, Reference
from bayes_bt.reference.rows import Problem
from bayes_bt.results.estimate import Estimate

if TYPE_CHECKING:
    from bayes_bt.model import Model


def reference_of(model: Model) -> Reference:
    """The model's likelihood as the SciPy code has it."""
    density = DENSITIES[type(model.family).__name__](**model.density.settings)
    skipping = model.skipping
    affected, joint = (skipping.affected, skipping.joint) if skipping else (None, False)
    return Reference(Problem(model.design, density, affected, joint))


def maximise_reference(model: Model, bias: str | None) -> Estimate:
    """`fit_ml` documents it."""
    model.user_terms.refuse("Maximum likelihood", "Use model.fit(), or leave the term out.")
    reference, kept = reference_of(model), model.design.not_random
    found = reference.maximise([start[kept] for start in model.starts], bias)
    scales = [model.priors.scales[f"{effect.name}_scale"].positions for effect in reference.random]
    positions = np.concatenate([kept, *scales])
    point = np.zeros(model.priors.size)
    point[positions] = found.point
    optimum = _classes_in_order(model, found.within(point, positions))
    judge_gradients = partial(_judge_gradients, model, optimum, positions)
    method = f"bias-{bias} estimate" if bias else "maximum likelihood estimate"
    return Estimate(model, optimum, found.value, method, None if bias else judge_gradients)


def _judge_gradients(model: Model, optimum: Optimum, positions: np.ndarray) -> np.ndarray:
    # The reference holds closures, so it is rebuilt here to keep the estimate picklable.
    return reference_of(model).gradients(optimum.point[positions]) @ optimum.spread[:, positions].T


def find_mode(model: Model, *, flat: bool) -> Estimate:
    """The mode of the PyMC model, under its own priors or flat ones."""
    model.data.require_answers()
    model.user_terms.refuse("The mode", "Use model.fit(), or pm.find_MAP on model.to_pymc().")
    method = "flat-prior mode" if flat else "posterior mode"
    if model.design.judge_effects:
        found = _marginal_mode(model, flat=flat)
        return Estimate(model, found, found.value, f"marginal {method}")
    if any(effect.random for effect in model.design.effects.values()):
        raise SpecError(
            "The joint mode of a model with groups or a residual is misleading. Use fit_ml(model), "
            "which integrates them out, or model.fit()."
        )
    if model.design.size > MAX_PARAMETERS:
        raise SpecError(
            f"mode takes at most {MAX_PARAMETERS:,} parameters, and this model has "
            f"{model.design.size:,}. Use model.fit()."
        )
    target = target_of(model)
    if flat:
        found = highest(target.flat_modes(model.design.free), model.design.n_classes == 1)
    else:
        found = target.mode()
    optimum = _classes_in_order(model, found)
    value = float(model.likelihood.total(optimum.point[: model.design.size]))
    return Estimate(model, optimum, value, method)


def _marginal_mode(model: Model, *, flat: bool) -> Optimum:
    if has_tendencies(model.design):
        assert model.judges
        if model.judges.scale_use or any(e.random for e in model.design.shared_effects):
            raise SpecError(
                "The mode integrates out tendencies to skip only if there is no scale use, group "
                "or residual. Use judges=JudgeEffects(skipping=False), or model.fit()."
            )
        if flat:
            return maximise_reference(model, None).optimum
        return penalised_mode(model, reference_of(model))
    if reason := obstacle(model.likelihood, model.priors, flat=flat):
        raise SpecError(
            f"The mode needs the judges' effects integrated out, and {reason}. Use fit_ml(model) "
            "or model.fit()."
        )
    marginal = Marginal(model.likelihood, model.priors, flat=flat)
    return highest([marginal.mode(start) for start in model.starts], flat)


def _classes_in_order(model: Model, found: Optimum) -> Optimum:
    if model.design.n_classes == 1:
        return found
    return found.read_at(class_labels.by_size(model, found.point[None]))
