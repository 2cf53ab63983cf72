"""The effects that make up eta, and the checks that the comparisons can tell them apart."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect, Loadings, differences, fixed_loadings
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import Terms
from bayes_bt.errors import DataError, SpecError, listing


def worth_effects(
    data: Records, worth: str, objects: str | None, *, residual: bool, classes: int
) -> list[Effect]:
    """log_worth[i, j] = z_i' B x_j, where x is an object's indicator or its covariates."""
    terms = Terms(worth, data.covariates, data.judge_weight, "worth")
    by_object = {"feeds": {"eta": differences}, "levels": data.objects, "zero_sum": "levels"}
    if objects is None:
        return [Effect("worth", terms=terms, classes=classes, **by_object)]
    traits = Terms(
        objects, data.object_covariates, np.ones(len(data.objects)), "objects", "dropped"
    )
    if not traits.names:
        raise SpecError(f"objects={objects!r} names no object covariate; add one or pass None.")
    table = sparse.csr_array(traits.matrix[traits.index])

    def trait_differences(rows: Records) -> Loadings:
        matrix, index = differences(rows)
        return Loadings(matrix @ table, index)

    levels = pd.Index(traits.names, name="object_term")
    explained = Effect(
        "worth", {"eta": trait_differences}, terms, levels, level_terms=traits, classes=classes
    )
    return [explained, Effect("residual", random=True, **by_object)] if residual else [explained]


def position_effect(data: Records, position: str) -> Effect:
    """The advantage of being the first object."""
    terms = Terms(position, data.covariates, data.judge_weight, "position", "optional")
    return Effect("position", {"eta": fixed_loadings()}, terms)


def refuse_disconnected(data: Records, worth: Effect) -> None:
    """Refuse worths that no chain of answers, and no object covariate, can put on one scale."""
    groups = data.components()
    if len(groups) == 1:
        return
    if worth.level_terms is not None:
        linking = worth.feeds["eta"](data.take(np.flatnonzero(data.answered))).matrix
        if np.linalg.matrix_rank((linking.T @ linking).toarray(), rtol=1e-10) == worth.shape[2]:
            return
    shown = "; ".join(f"{{{listing(group, 4)}}}" for group in groups[:5])
    raise DataError(
        f"The answers split the objects into {len(groups)} groups that are never compared with "
        f"each other: {shown}{'; ...' if len(groups) > 5 else ''}. Keep the largest with "
        "data.component(), or another with data.component(containing=name) (--component), or link "
        "the groups by object covariates that vary within them."
    )


def refuse_confounded_position(design: Design) -> None:
    """Refuse position terms that the worths could absorb exactly."""
    _, rows = design.cells(["eta"], np.flatnonzero(design.data.answered))
    matrix = design.matrix("eta", rows)
    worth = matrix[:, design.slices["worth"]]
    position = matrix[:, design.slices["position"]].toarray()
    left = np.column_stack(
        [column - worth @ lsqr(worth, column, atol=1e-12, btol=1e-12)[0] for column in position.T]
    )
    if np.linalg.eigvalsh(left.T @ left)[0] < 1e-12 * len(rows):
        raise SpecError(
            "The position terms are collinear with the worths: the order in which pairs were shown "
            "never varies enough to tell them apart. Remove the position formula or some of its "
            "terms, or add pairs shown in the other order."
        )
