"""Point estimates: by SciPy from the reference likelihood, and by the compiled PyMC model."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from bayes_bt.errors import SpecError, require_choice
from bayes_bt.model.specification import Specification
from bayes_bt.optimum import Optimum, highest
from bayes_bt.reference.densities import DENSITIES
from bayes_bt.reference.maximum import MAX_PARAMETERS, Reference
from bayes_bt.reference.rows import Problem
from bayes_bt.results.estimate import Estimate
from bayes_bt.workflow import classes
from bayes_bt.workflow.comparable import refuse_incomparable, scoring, why_not_nested
from bayes_bt.workflow.sampling import target_of


def reference_of(model: Specification) -> Reference:
    """The model's likelihood as the SciPy code has it."""
    density = DENSITIES[type(model.family).__name__](**model.density.settings)
    skipping = model.skipping
    affected, joint = (skipping.affected, skipping.joint) if skipping else (None, False)
    return Reference(Problem(model.design, density, affected, joint))


def fit_ml(model: Specification, bias: Literal["corrected", "reduced"] | None = None) -> Estimate:
    """The maximum likelihood estimate, by SciPy code that shares no density with the PyMC model.

    Judges' tastes are integrated out. `bias` removes the first-order bias, after the fit
    ("corrected") or within it ("reduced"). Raises `NoEstimateError` if the worths have no estimate.
    """
    require_choice("bias", bias, (None, "corrected", "reduced"))
    if not isinstance(model, Specification):
        raise SpecError("fit_ml needs a Model; for a fit, pass fit.model.")
    reference, kept = reference_of(model), model.design.not_random
    found = reference.maximise([start[kept] for start in model.starts], bias)
    scales = [model.priors.scales[f"{effect.name}_scale"].positions for effect in reference.random]
    positions = np.concatenate([kept, *scales])
    point = np.zeros(model.priors.size)
    point[positions] = found.point
    optimum = _classes_in_order(model, found.within(point, positions))
    judge_scores = partial(_judge_scores, model, optimum, positions)
    method = f"bias-{bias} estimate" if bias else "maximum likelihood estimate"
    return Estimate(model, optimum, found.value, method, None if bias else judge_scores)


def _judge_scores(model: Specification, optimum: Optimum, positions: np.ndarray) -> np.ndarray:
    # The reference holds closures, so it is rebuilt here to keep the estimate picklable.
    return reference_of(model).scores(optimum.point[positions]) @ optimum.spread[:, positions].T


def find_mode(model: Specification, *, flat: bool) -> Estimate:
    """The mode of the PyMC model, under its own priors or flat ones."""
    if any(effect.random for effect in model.design.effects.values()):
        raise SpecError(
            "The joint mode of a model with judge effects or a residual is misleading. Use "
            "fit_ml(model), which integrates them out, or model.replace(judges=None).mode()."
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
    return Estimate(model, optimum, value, "flat-prior mode" if flat else "posterior mode")


def _classes_in_order(model: Specification, found: Optimum) -> Optimum:
    if model.design.n_classes == 1:
        return found
    return found.read_at(classes.by_size(model, found.point[None]))


class LikelihoodRatio(NamedTuple):
    """Twice the gain in log-likelihood, its degrees of freedom, and the p-value."""

    statistic: float
    df: int
    p_value: float


def lr_test(a: Estimate | Specification, b: Estimate | Specification) -> LikelihoodRatio:
    """Test the smaller of two nested models against the larger. Give models or `fit_ml` results.

    If the larger adds a scale, such as that of judge effects, the null lies on a boundary and the
    p-value comes from an equal mixture of chi-squared distributions.
    """
    fits = [each if isinstance(each, Estimate) else fit_ml(each) for each in (a, b)]
    if any(not fit.method.startswith(("maximum", "flat")) for fit in fits):
        raise SpecError("lr_test needs maxima of the likelihood; use fit_ml(model) with no bias.")
    refuse_incomparable({"a": scoring(fits[0].model), "b": scoring(fits[1].model)})
    small, large = sorted(fits, key=lambda fit: fit.n_parameters)
    if small.model.design.n_classes != large.model.design.n_classes:
        raise SpecError("The test does not hold between numbers of classes; use compare or BIC.")
    df, gain = large.n_parameters - small.n_parameters, large.log_likelihood - small.log_likelihood
    if reason := why_not_nested(small.model, large.model) if df else "they are the same size":
        raise SpecError(
            f"Neither model is a special case of the other: {reason}. Use compare, AIC or BIC."
        )
    if gain < -0.01:
        raise SpecError("The search missed the larger model's highest maximum; use compare.")
    statistic = max(2 * gain, 0.0)
    p_value = stats.chi2.sf(statistic, df)
    if len(large.scales) > len(small.scales):
        p_value = (p_value + (stats.chi2.sf(statistic, df - 1) if df > 1 else statistic == 0)) / 2
    return LikelihoodRatio(statistic, df, float(p_value))
