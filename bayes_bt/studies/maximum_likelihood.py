"""The maximum likelihood estimate, and the test of two nested models."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from bayes_bt.comparison.comparable import refuse_incomparable, scoring, why_not_nested
from bayes_bt.data.scales import Categories
from bayes_bt.errors import NoEstimateError, SpecError, listing, require_choice
from bayes_bt.fitting.estimation import maximise_reference
from bayes_bt.model import Model
from bayes_bt.results.estimate import Estimate


def fit_ml(model: Model, bias: Literal["corrected", "reduced"] | None = None) -> Estimate:
    """The maximum likelihood estimate, by SciPy code that shares no density with the PyMC model.

    Judges' tastes and tendencies to skip are integrated out. `bias` removes the first-order bias,
    after the fit ("corrected") or within it ("reduced"). Raises `NoEstimateError` if the worths
    have no estimate.

    Examples
    --------
    >>> bt.fit_ml(skipped).worth()["worth"].round(2).to_dict()
    {'ST': 0.28, 'CM': 0.13, 'AC': 0.24, 'SU': 0.18, 'VA': 0.18}
    """
    require_choice("bias", bias, (None, "corrected", "reduced"))
    if not isinstance(model, Model):
        raise SpecError("fit_ml needs a Model; for a fit, pass fit.model.")
    model.data.require_answers()
    if bias != "reduced":
        _refuse_unbeaten(model)
    return maximise_reference(model, bias)


def _refuse_unbeaten(model: Model) -> None:
    """Ford's condition. A search would find the same, but with many objects it takes minutes."""
    data, size = model.data, len(model.data.objects)
    joint = any(model.options[name] for name in ("classes", "dependence", "terms"))
    if (
        joint
        or model.skipping
        or model.options["objects"]
        or not isinstance(data.scale, Categories)
    ):
        return
    # Any answer short of the strongest against an object holds its worth up.
    forward, back = data.share > 0, data.share < 1
    held = np.r_[data.first[forward], data.second[back]]
    against = np.r_[data.second[forward], data.first[back]]
    edges = sparse.coo_array((np.ones(len(held)), (held, against)), (size, size))
    n_groups, group = connected_components(edges, connection="strong")
    if n_groups > 1:
        apart = [
            f"log_worth[{name}]" for name in data.objects[group != np.bincount(group).argmax()]
        ]
        raise NoEstimateError(
            "The maximum likelihood estimate does not exist: some objects always win or always "
            f"lose against the rest, so the likelihood rises without end in {listing(apart)}. "
            "Use model.fit(), whose priors keep the worths finite."
        )


class LikelihoodRatio(NamedTuple):
    """Twice the gain in log-likelihood, its degrees of freedom, and the p-value."""

    statistic: float
    df: int
    p_value: float


def lr_test(a: Estimate | Model, b: Estimate | Model) -> LikelihoodRatio:
    """Test the smaller of two nested models against the larger. Give models or `fit_ml` results.

    If the larger adds a scale, such as that of judge effects, the null lies on a boundary and the
    p-value comes from an equal mixture of chi-squared distributions. If it adds several, that
    p-value is an upper bound.

    Examples
    --------
    >>> without_sex = bt.Model(data, judges=None)
    >>> test = bt.lr_test(without_sex, without_sex.replace(worth="~ sex"))
    >>> test.df, bool(test.p_value < 0.05)
    (4, True)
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
