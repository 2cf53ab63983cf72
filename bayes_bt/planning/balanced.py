"""Fixed designs in which each judge sees some of the pairs, and all pairs are seen alike."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_bt.data import columns
from bayes_bt.errors import SpecError, listing, require_whole
from bayes_bt.fitting.sampling import choose_seed

MAX_COMPARISONS = 2_000_000


def balanced_design(
    objects: Iterable[object],
    judges: int,
    pairs: int | None = None,
    *,
    seed: int | None = None,
    wide: bool = False,
) -> pd.DataFrame:
    """Which pairs to show each judge, in which order and on which sides.

    Over the whole study all pairs are shown equally often, and each pair and each object is on
    either side equally often, all to within one. No judge sees a pair twice, and each judge meets
    the objects about equally often.

    Parameters
    ----------
    judges, pairs
        The number of judges, and of pairs for each. By default each sees every pair.
    wide
        Whether a row is a judge, with the columns first_1, second_1, response_1 and so on. By
        default it is a comparison, with the columns judge, trial, first, second and response. The
        responses are blank.

    Examples
    --------
    >>> design = bt.balanced_design(["tea", "coffee", "cocoa", "milk"], judges=6, pairs=2, seed=1)
    >>> len(design)
    12
    """
    names, rng = _names(objects), np.random.default_rng(choose_seed(seed))
    every = len(names) * (len(names) - 1) // 2
    pairs = every if pairs is None else pairs
    _refuse_impossible(len(names), judges, pairs, every)
    cycle = _round_robin(len(names), min(judges * pairs, every), rng)
    # Showings of a pair alternate sides, so only a pair that is shown an odd number of times tips
    # the balance of its objects.
    turn, pair = np.divmod(np.arange(judges * pairs), every)
    odd = np.bincount(pair) % 2 == 1
    cycle[odd] = _along_trails(cycle[odd], len(names))
    sides = np.where(turn[:, None] % 2, cycle[pair, ::-1], cycle[pair])
    order = rng.permuted(np.arange(len(sides)).reshape(judges, pairs), axis=1).ravel()
    first, second = rng.permutation(names)[sides[order].T]
    judge, trial = np.indices((judges, pairs)).reshape(2, -1) + 1
    design = pd.DataFrame(
        {"judge": judge, "trial": trial, "first": first, "second": second, "response": np.nan}
    )
    if not wide:
        return design
    table = design.pivot(index="judge", columns="trial").sort_index(
        axis=1, level="trial", sort_remaining=False
    )
    return table.set_axis([f"{name}_{trial}" for name, trial in table], axis=1).reset_index()


def _names(objects: Iterable[object]) -> np.ndarray:
    if not pd.api.types.is_list_like(objects):
        raise SpecError(f"objects={objects!r} is not valid; give names, as in ['A', 'B', 'C'].")
    names = pd.Index([columns.text(name) for name in objects], dtype=object)
    if names.has_duplicates:
        raise SpecError(f"objects names {listing(names[names.duplicated()])} twice; keep one.")
    if len(names) < 2 or "" in names:
        raise SpecError("objects needs two names or more, and none may be blank.")
    columns.refuse_twins(names, "objects", "rename one")
    return names.to_numpy()


def _refuse_impossible(size: int, judges: int, pairs: int, every: int) -> None:
    require_whole("judges", judges, 1)
    require_whole("pairs", pairs, 1)
    if pairs > every:
        raise SpecError(f"{size:,} objects make {every:,} pairs; ask for no more than that each.")
    if not size - 1 <= judges * pairs <= MAX_COMPARISONS:
        raise SpecError(
            f"The design has {judges * pairs:,} comparisons. It takes {size - 1:,} to connect the "
            f"objects, and the limit is {MAX_COMPARISONS:,}. Change judges or pairs."
        )


def _round_robin(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2): the first pairs of a tournament, each round of which shows an object once.

    The objects sit on a ring of odd length, and any one left over at its centre. Round r pairs
    those at r + k and r - k, and the one at r with the centre.
    """
    ring = size - 1 + size % 2
    # Two neighbouring rounds connect all the objects. Later ones would only link near places.
    rounds = np.r_[np.arange(min(ring, 2)), rng.permutation(np.arange(2, ring))]
    number, place = np.divmod(np.arange(count), size // 2)
    middle, reach = rounds[number], (place + 1) % ((ring + 1) // 2)
    other = np.where(reach == 0, ring, (middle - reach) % ring)
    return np.column_stack([(middle + reach) % ring, other])


def _along_trails(pairs: np.ndarray, size: int) -> np.ndarray:
    """The pairs, turned so that each object is first as often as second, to within one.

    A walk enters and leaves each object on its way, so only its two ends are out of balance.
    """
    unwalked: list[dict[int, int]] = [{} for _ in range(size)]
    for at, (one, other) in enumerate(pairs.tolist()):
        unwalked[one][other] = unwalked[other][one] = at
    turned = pairs.copy()

    def walk(here: int) -> None:
        while unwalked[here]:
            there, at = unwalked[here].popitem()
            del unwalked[there][here]
            turned[at], here = (here, there), there

    for start in range(size):
        if len(unwalked[start]) % 2:
            walk(start)
    for start in range(size):
        walk(start)
    return turned
