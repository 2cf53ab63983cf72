"""A typical judge's log-worths, from a graph of the parameters or from an array of draws."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse

from bayes_bt.algebra import Array, exp, join_last, log_sum_exp, product, split_last
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import combine

type Coefficients = Mapping[str, Array]


def object_values(design: Design, by_level: Array, effects: Coefficients) -> Array:
    """Centred log-worths (..., objects), from values for the levels of the worth effect."""
    if (traits := design.effects["worth"].level_terms) is not None:
        by_level = by_level @ traits.matrix[traits.index].T.astype(by_level.dtype)
    if "residual" in design.effects:
        by_level = by_level + effects["residual"]
    return by_level - by_level.mean(axis=-1, keepdims=True)


def typical_log_worths(
    design: Design, at: Mapping[str, object], latent_class: int | None = None
) -> Callable[[Coefficients], Array]:
    """A function of each effect's flat coefficients. What is not given is averaged over judges."""
    worth = design.effects["worth"]
    n_classes, n_terms, n_levels = worth.shape
    assert worth.terms is not None
    if latent_class or n_classes == 1:
        weights = np.kron(np.eye(n_classes)[(latent_class or 1) - 1], worth.terms.average(at))
        mixing: Callable[[Coefficients], Array] = lambda _: weights  # noqa: E731
    else:
        mixing = _class_weights(design, at)

    def log_worths(effects: Coefficients) -> Array:
        coefficients = split_last(effects["worth"], n_classes * n_terms, n_levels)
        mixed = mixing(effects).astype(coefficients.dtype)[..., None, :] @ coefficients
        return object_values(design, mixed[..., 0, :], effects)

    return log_worths


def _class_weights(design: Design, at: Mapping[str, object]) -> Callable[[Coefficients], Array]:
    """(..., classes * terms): each term's mean over the judges, times their chance of the class."""
    terms, membership = (design.effects[name].terms for name in ("worth", "membership"))
    assert terms is not None and membership is not None
    data, classes = design.data, sparse.eye_array(design.n_classes)
    kind, examples = combine([terms.index, membership.index], len(data))
    judges = data.covariates.iloc[examples].assign(**at)
    rows, memberships = (np.take(*each.encode(judges), axis=0) for each in (terms, membership))
    to_odds = sparse.csr_array(sparse.kron(classes, memberships))
    weighted = rows * np.bincount(kind, data.judge_weight)[:, None]
    to_weights = sparse.csr_array(sparse.kron(classes, weighted.T))

    def weights(effects: Coefficients) -> Array:
        odds = split_last(product(to_odds, effects["membership"]), design.n_classes, len(examples))
        chances = exp(odds - log_sum_exp(odds, -2)[..., None, :])
        return product(to_weights, join_last(chances))

    return weights
