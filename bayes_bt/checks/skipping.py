"""Whether a mechanism describes who skips, and whether objects are skipped whole."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_bt.checks import predictive
from bayes_bt.checks.findings import Finding
from bayes_bt.checks.remedies import Remedy
from bayes_bt.components.judges import JudgeEffects, has_tendencies
from bayes_bt.design.effects import one_hot
from bayes_bt.errors import SpecError
from bayes_bt.results.draws import summarise_draws

if TYPE_CHECKING:
    from bayes_bt.fit import Fit
    from bayes_bt.model import Model

_COUNTS = ("judges with no skip", "judges who skipped everything", "whole objects skipped")
_SURPRISING = 0.01


def skip_counts(fit: Fit, replicated: np.ndarray) -> pd.DataFrame:
    """Three counts of skipping, as observed and in replications (replications, comparisons).

    An object is skipped whole if a judge was shown it in two or more different pairs and skipped
    it every time, but answered something else.
    """
    data = fit.model.data.singly()
    if fit.model.skipping is None:
        raise SpecError("The model does not replicate skips; fit with missing=MCAR().")
    if len(data.judges) < 2:
        raise SpecError("The check of skips needs several judges; name the judge column.")
    size = len(data.objects)
    keys = data.judge * size + np.stack([data.first, data.second])
    slots, sides = np.unique(keys, return_inverse=True)
    by_slot = one_hot(sides[0], len(slots)) + one_hot(sides[1], len(slots))
    opponents = np.bincount(np.unique(sides * size + keys[::-1] % size) // size)
    judges, judge = np.unique(data.judge, return_inverse=True)
    by_judge, owner = one_hot(judge, len(judges)), np.searchsorted(judges, slots // size)

    def every(rows: np.ndarray, within: sparse.csr_array) -> np.ndarray:
        return np.asarray(~rows @ within == 0)

    def count(skipped: np.ndarray) -> list[int]:
        silent = every(skipped, by_judge)
        whole = every(skipped, by_slot) & (opponents > 1) & ~silent[owner]
        return [every(~skipped, by_judge).sum(), silent.sum(), whole.sum()]

    observed = np.array(count(~data.answered))
    expected = np.array([count(np.isnan(share)) for share in replicated], dtype=float)
    table = summarise_draws(expected, pd.Index(_COUNTS, name="count")).drop(columns="sd")
    table = table.rename(columns={"estimate": "expected"})
    table.insert(0, "observed", observed)
    return table.assign(p_value=predictive.two_sided(observed, expected))


def skipping_findings(fit: Fit, replicated: np.ndarray) -> Iterator[Finding]:
    """The verdict on those counts, for a model of the skips of several judges."""

    model = fit.model
    if model.skipping is None or len(model.data.judges) < 2:
        return
    table = skip_counts(fit, replicated)
    odd = table[table["p_value"] <= max(_SURPRISING, 2 / (len(replicated) + 1))]
    if not len(odd):
        message = (
            "Replicated data have as many judges with no skip, and as many whole objects skipped, "
            "as were observed."
        )
        yield Finding("Skipping", True, message)
        return
    gaps = [
        f"{name} {row.observed:,.0f} against {row.expected:,.1f}" for name, row in odd.iterrows()
    ]
    offered = _with_tendencies(model)
    advice = "Do not rely on the model's account of who skips, or on MNAR slopes."
    message = f"Observed and replicated skips differ: {'; '.join(gaps)}. {advice}"
    message += "".join(f" Try {remedy.words}." for remedy in offered)
    yield Finding("Skipping", False, f"{message} See fit.predictive_check('skips').", offered)


def _with_tendencies(model: Model) -> tuple[Remedy, ...]:
    """The model's own judge effects and the tendencies, if it lacks them and can take them."""
    if has_tendencies(model.design):
        return ()
    judges = replace(model.judges, skipping=True) if model.judges else JudgeEffects()
    if model.judges is None and model.options["judges"] == "auto":  # which found tastes needless
        judges = JudgeEffects(taste=False)
    with suppress(SpecError):
        model.replace(judges=judges)
        return (Remedy(f"judges={judges}", {"judges": judges}),)
    return ()
