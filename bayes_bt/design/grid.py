"""Every judge against every pair, for models of a judge's whole pattern of answers."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from bayes_bt.data import columns
from bayes_bt.data.records import pair_number, standard_pairs
from bayes_bt.design.effects import one_hot
from bayes_bt.design.layout import Design
from bayes_bt.errors import DataError


class Grid:
    """A design with one row for each judge and pair, the pairs in standard order.

    A pair that was not shown gets its judge's covariates and no position term.

    Attributes
    ----------
    source
        (judges, pairs): the row of the data, or -1 where the pair was not shown.
    flipped
        (judges, pairs): whether the higher-numbered object was shown first.
    present
        Which judges have a row in the data.
    """

    def __init__(self, design: Design) -> None:
        data = design.data
        first, second = standard_pairs(len(data.objects))
        self.source = np.full((len(data.judges), len(first)), -1)
        self.source[data.judge, data.pair] = np.arange(len(data))
        repeated = (self.source[data.judge, data.pair] != np.arange(len(data))) | (data.count > 1)
        if repeated.any():
            raise DataError(
                f"A pattern holds one answer for each pair, but a judge repeats the pair in "
                f"{columns.places(data.covariates, repeated)}. Keep one answer, or use "
                "judges=JudgeEffects() in place of the pattern model."
            )
        shown = self.source >= 0
        self.present = shown.any(1)
        rows = data.take(np.where(shown, self.source, data.first_rows[:, None]).ravel())
        self.flipped = shown & (rows.first > rows.second).reshape(shown.shape)
        full = replace(
            rows,
            first=np.where(self.flipped, second, first).ravel(),
            second=np.where(self.flipped, first, second).ravel(),
            judge=np.repeat(np.arange(len(shown)), len(first)),
            share=np.where(shown.ravel(), rows.share, np.nan),
        )
        hidden = {
            name: ~shown.ravel() | (name in design.omitted and design.omitted[name].all())
            for name, effect in design.effects.items()
            if effect.of_showing
        }
        self.design = Design(list(design.effects.values()), full, hidden, design.at)


def couples(n_objects: int) -> pd.DataFrame:
    """Each two pairs that share an object.

    `a` and `b` are the pairs' numbers. `sign` turns the product of their scores in standard
    orientation into the product with both oriented toward the shared object.
    """
    table = pd.DataFrame(
        [
            (shared, one, other)
            for shared in range(n_objects)
            for one, other in combinations([at for at in range(n_objects) if at != shared], 2)
        ],
        columns=["shared", "one", "other"],
    )
    shared, one, other = table.to_numpy().T
    sign = np.sign(one - shared) * np.sign(other - shared)
    return table.assign(a=pair_number(shared, one), b=pair_number(shared, other), sign=sign)


def interaction_matrix(design: Design) -> sparse.csr_array:
    """Takes theta to a symmetric (pairs, pairs) array T, flattened: the interaction is s'Ts / 2."""
    n_objects = len(design.data.objects)
    n_pairs = n_objects * (n_objects - 1) // 2
    if "dependence" not in design.effects:
        return sparse.csr_array((n_pairs**2, design.size))
    table, positions = couples(n_objects), design.positions("dependence").ravel()
    levels = design.effects["dependence"].levels
    by_object = levels is not None and levels.name == "object"
    chosen = positions[table["shared"]] if by_object else np.resize(positions, len(table))
    signed = one_hot(chosen, design.size, table["sign"].to_numpy())
    a, b = table["a"].to_numpy(), table["b"].to_numpy()
    places = one_hot(a * n_pairs + b, n_pairs**2) + one_hot(b * n_pairs + a, n_pairs**2)
    return (places.T @ signed).tocsr()


def every_pattern(n_categories: int, n_pairs: int) -> np.ndarray:
    """(patterns, pairs): each pair's category in every pattern, the last pair varying fastest."""
    return np.indices([n_categories] * n_pairs).reshape(n_pairs, n_categories**n_pairs).T
