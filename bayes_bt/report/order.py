"""Sentences on which objects are clearly ahead, and which cannot be told apart."""

import numpy as np
import pandas as pd

from bayes_bt.fit import Fit
from bayes_bt.report.words import CLEAR, joined, percent

# Up to this many objects, the sentences name them all.
_PLACES = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_FEW = len(_PLACES)
# The share of clear pairs is counted among at most this many objects, spread over the ranking.
_MOST_COUNTED = 300


class Order:
    """The objects from the best down, and draws of their log-worths, (draws, objects)."""

    def __init__(self, fit: Fit) -> None:
        values = fit.log_worth_values()
        best_first = np.argsort(-values.mean(0), kind="stable")
        self.names: pd.Index = fit.objects[best_first]
        self.values = values[:, best_first]

    def ahead(self, places: np.ndarray, of: np.ndarray) -> np.ndarray:
        """(places, of): the probability that the object at one place has the larger worth."""
        others = self.values[:, of]
        return np.array([(self.values[:, [place]] > others).mean(0) for place in places])

    def spread_places(self) -> np.ndarray:
        """Every place, or as many as can be compared pair by pair."""
        size = len(self.names)
        return np.linspace(0, size - 1, min(size, _MOST_COUNTED)).round().astype(int)


def order_sentences(order: Order) -> list[str]:
    """The top of the ranking, the rest of it, and what the words mean."""
    names, places = order.names, order.spread_places()
    clear = order.ahead(places, places) >= CLEAR
    pairs = clear[np.triu_indices(len(places), 1)]
    meaning = f"“Clearly” means with a posterior probability of at least {CLEAR:.1%}."
    if pairs.all() and len(names) <= _FEW:
        ranking = ", then ".join(names)
        return [f"The order is clear: {ranking}. Each is clearly ahead of the next.", meaning]
    if not pairs.any() and len(places) == len(names):
        sentences = [
            f"No object is clearly ahead of another. {names[0]} ranks first, and {_best(order)}."
        ]
    else:
        rest = _below(names, clear) if len(names) <= _FEW else [_share(order, pairs)]
        sentences = _top(order) + rest
    caveat = "Objects that cannot be told apart need not be equal: the data leave their order open."
    return [*sentences, f"{meaning} {caveat}"]


def _best(order: Order, subject: str = "it") -> str:
    chance = percent((order.values.argmax(1) == 0).mean())
    return f"the probability that {subject} is the best is {chance}"


def _top(order: Order) -> list[str]:
    names, size = order.names, len(order.names)
    clear = order.ahead(np.arange(min(size - 1, 4)), np.arange(size)) >= CLEAR
    rivals = names[1:][~clear[0, 1:]]
    if not len(rivals):
        return [f"{names[0]} is clearly ahead of each of the others, and {_best(order)}."]
    sentences = [
        f"{names[0]} ranks first, but cannot be told apart from {joined(rivals)}; "
        f"{_best(order, names[0])}."
    ]
    for count in range(2, len(clear) + 1):
        if clear[:count, count:].all():
            others = names[-1] if count == size - 1 else "each of the rest"
            return [*sentences, f"{joined(names[:count])} are clearly ahead of {others}."]
    if behind := int(clear[0].sum()):
        beaten = joined(names[clear[0]]) if behind <= 4 else f"the other {behind:,}"
        sentences.append(f"It is clearly ahead of {beaten}.")
    return sentences


def _below(names: pd.Index, clear: np.ndarray) -> list[str]:
    """The objects with a clear place, and the open pairs other than the leader's."""
    open_pairs = np.triu(~clear, 1)
    placed = np.flatnonzero(~(open_pairs | open_pairs.T)[1:].any(1)) + 1
    places = [*_PLACES[: len(names) - 1], "last"]
    sentences = []
    if len(placed):
        sentences.append(
            f"{joined((f'{names[at]} is clearly {places[at]}' for at in placed), _FEW)}."
        )
    # Runs of objects none of which can be told from another, each as long as it can be.
    runs, end = [], 1
    for start in range(1, len(names)):
        stop = max(s for s in range(start + 1, len(names) + 1) if not clear[start:s, start:s].any())
        if stop > max(end, start + 1):
            runs.append(joined(names[start:stop], _FEW))
            end, open_pairs[start:stop, start:stop] = stop, False
    # An open pair may lie across a clear one, and so in no run.
    runs += [joined(names[pair]) for pair in np.argwhere(open_pairs[1:, 1:]) + 1]
    if runs:
        others = "".join(f", nor can {run}" for run in runs[1:])
        sentences.append(f"{runs[0]} cannot be told apart{others}.")
    return sentences


def _share(order: Order, pairs: np.ndarray) -> str:
    size = len(order.names)
    if size > _MOST_COUNTED:
        return f"The order is clear for roughly {pairs.mean():.0%} of all pairs of objects."
    return f"The order is clear for {pairs.sum():,} of the {len(pairs):,} pairs of objects."
