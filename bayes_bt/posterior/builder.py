"""The posterior as a `pm.Model`, with the papers' names.

    log_worth -> eta -> answer, where a beta answer has the mean mu and the precision phi

A variable that `fit.idata` also has means the same there. The dimension "comparison" runs over the
answered comparisons; where some were skipped, "shown" runs over all of them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_bt.algebra import product
from bayes_bt.design.layout import Design
from bayes_bt.errors import SpecError
from bayes_bt.posterior.parts import multiplied
from bayes_bt.posterior.variables import Tensor, distribution, effect_variables
from bayes_bt.posterior.worths import typical_log_worths

if TYPE_CHECKING:
    from bayes_bt.model import Model


class Built(NamedTuple):
    """The `pm.Model`; the library's parameter vector as a function of its variables; and the
    names of the variables that belong to the user's terms."""

    pymc: pm.Model
    point: Tensor
    term_variables: list[str]


def build(model: Model, *, observed: bool | None = None, latent: bool = False) -> Built:
    """`Model.to_pymc` documents the arguments."""
    model.data.require_answers()
    if observed := _shows_answers(model, observed, latent=latent):
        model = model.on(model.data.singly())

    with pm.Model(model=None, coords={"object": model.data.objects}) as pymc:
        scales = [distribution(block.name, block.prior) for block in model.priors.scales.values()]
        effects = _effects(model)
        if "log_worth" not in pymc.named_vars:
            pm.Deterministic(
                "log_worth", typical_log_worths(model.design, {})(effects), dims="object"
            )
        pm.Deterministic("worth", pt.special.softmax(pymc["log_worth"], axis=-1), dims="object")
        term_values, term_variables = _user_terms(model)
        effects |= term_values
        vector = pt.concatenate([effects[name] for name in model.design.effects])
        channels = _channels(model, effects)
        if not model.likelihood.separable:
            pm.Potential("likelihood", model.likelihood.total(vector))
        elif not observed:
            pm.Potential("likelihood", sum(model.likelihood.part_totals(channels)))
        else:
            _observe(model, channels, latent=latent)
    return Built(pymc, pt.concatenate([vector, *(s[None] for s in scales)]), term_variables)


def _shows_answers(model: Model, observed: bool | None, *, latent: bool) -> bool:
    """Whether the answers are an observed variable, and not part of a potential."""
    possible = model.likelihood.separable and model.data.discount is None
    if (observed or latent) and not possible:
        raise SpecError(
            "With dependence, classes, derived pairs or prefmod's form, an answer has no density "
            "of its own. Use to_pymc(), whose likelihood is then a potential."
        )
    if latent and observed is False:
        raise SpecError("latent=True shows each answer, so it cannot go with observed=False.")
    return possible if observed is None else observed


def _effects(model: Model) -> dict[str, Tensor]:
    """Each of the library's own effects, as flat whitened coefficients."""
    return {
        name: effect_variables(effect, model.design, model.priors)
        if effect.fixed is None
        else pt.as_tensor(np.ravel(effect.fixed).astype(float))
        for name, effect in model.design.effects.items()
        if not effect.by_user
    }


def _user_terms(model: Model) -> tuple[dict[str, Tensor], list[str]]:
    pymc = pm.modelcontext(None)
    before = set(pymc.named_vars)
    values = model.user_terms.values()
    own = [variable.name for variable in (*pymc.free_RVs, *pymc.deterministics)]
    tensors = {name: pt.as_tensor(value) for name, value in values.items()}
    return tensors, [name for name in own if name not in before]


def _channels(model: Model, effects: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each channel (linear predictor) at each row: the sum of the effects that feed it.

    For judge i and objects j and k, eta = log_worth[i, j] - log_worth[i, k] + position.
    """
    design, data, pymc = model.design, model.data, pm.modelcontext(None)
    rows = design.in_every_class(np.arange(len(data)))
    values = multiplied(
        {name: _channel(design, name, rows, effects) for name in design.channels},
        design.multipliers,
    )
    dims = ["comparison" if data.answered.all() else "shown"]
    pymc.add_coord(dims[0], np.arange(len(data)))
    shape = [len(data)]
    if design.n_classes > 1:
        dims, shape = ["class", *dims], [design.n_classes, *shape]

    def record(name: str, value: Tensor) -> Tensor:
        return pm.Deterministic(name, value.reshape(shape), dims=dims).ravel()

    values["eta"] = record("eta", values["eta"])
    for name, quantity in model.density.named_quantities(values).items():
        record(name, quantity)
    return values


def _channel(design: Design, name: str, rows: np.ndarray, effects: dict[str, Tensor]) -> Tensor:
    matrix = design.matrix(name, rows)
    feeding = [effect.name for effect in design.effects.values() if name in effect.feeds]
    total = pt.add(*(product(matrix[:, design.slices[own]], effects[own]) for own in feeding))
    return pt.specify_shape(total, len(rows))


def _observe(model: Model, channels: dict[str, Tensor], *, latent: bool) -> None:
    """The answers as an observed variable, and the skips with or without their hidden answers."""
    data, density, skipping = model.data, model.density, model.skipping
    pymc, answered = pm.modelcontext(None), np.flatnonzero(data.answered)

    def at(rows: np.ndarray, names: list[str]) -> dict[str, Any]:
        return {n: channels[n] if len(rows) == len(data) else channels[n][rows] for n in names}

    pymc.add_coord("comparison", answered)
    density.observe("answer", at(answered, density.channels), data.share[answered], "comparison")
    if not latent:
        if skipping:
            _, *of_skipping = model.likelihood.part_totals(channels)
            pm.Potential("skips", sum(of_skipping))
        return
    if skipping is None or data.answered.all():
        raise SpecError("latent=True needs skipped answers, and missing=MCAR() or MNAR().")
    hidden, possible = np.flatnonzero(~data.answered), np.flatnonzero(skipping.possible(data))
    pymc.add_coords({"hidden": hidden, "skippable": possible})
    share = density.latent_share("latent_answer", at(hidden, density.channels), "hidden")
    score = pt.as_tensor(density.score(np.nan_to_num(data.share)))[hidden].set(2 * share - 1)
    log_odds = skipping.log_odds(at(possible, skipping.channels), score[possible])
    pm.Bernoulli("skipped", logit_p=log_odds, observed=~data.answered[possible], dims="skippable")
