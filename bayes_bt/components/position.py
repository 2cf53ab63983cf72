"""The advantage of being the first object."""

import numpy as np
from scipy.sparse.linalg import lsqr

from bayes_bt.components.base import Component, Request
from bayes_bt.design.effects import Effect, fixed_loadings
from bayes_bt.design.layout import Design
from bayes_bt.design.terms import Terms
from bayes_bt.distributions import spread_priors
from bayes_bt.errors import SpecError


class Position(Component):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        data, formula = request.data, request.options["position"]
        if formula is None:
            return
        if not data.ordered:
            raise SpecError(
                f"position={formula!r} needs the order in which pairs were shown; these data have "
                "none. Omit it."
            )
        terms = Terms(formula, data.covariates, data.judge_weight, "position", "optional")
        self.effects = [Effect("position", {"eta": fixed_loadings()}, terms, of_showing=True)]
        self.priors = spread_priors(position=request.density.unit)

    def check(self, design: Design) -> None:
        """Refuse position terms that the worths could absorb exactly."""
        if not self.effects:
            return
        _, rows = design.cells(["eta"], np.flatnonzero(design.data.telling))
        matrix = design.matrix("eta", rows)
        worth = matrix[:, design.slices["worth"]]
        position = matrix[:, design.slices["position"]].toarray()
        left = np.column_stack(
            [term - worth @ lsqr(worth, term, atol=1e-12, btol=1e-12)[0] for term in position.T]
        )
        if np.linalg.eigvalsh(left.T @ left)[0] < 1e-12 * len(rows):
            raise SpecError(
                "The position terms are collinear with the worths: the order in which pairs were "
                "shown never varies enough to tell them apart. Remove the position formula or some "
                "of its terms, or add pairs shown in the other order."
            )

    def describe(self, *, hints: bool) -> list[str]:
        return [f"Position: {self.options['position']}"] if self.effects else []
