"""The adjacent-category density."""

import numpy as np

from bayes_bt.reference.densities.base import Values
from bayes_bt.reference.densities.ordered import Choices, Ordered


class Categorical(Ordered):
    def evaluate(self, answers: Choices, values: Values) -> tuple[np.ndarray, Values]:
        eta = values["eta"]
        # Steps from the middle, so that mirrored categories share a tie parameter.
        distance = abs(2 * np.arange(self.size) - self.size + 1) // 2
        ties = {step: values[f"tie_{step}"] for step in range(distance.max())}
        logits = [
            s * eta / 2 + ties.get(step, 0)
            for s, step in zip(self.scores, distance.tolist(), strict=True)
        ]
        top = np.maximum.reduce(logits)
        odds = [np.exp(logit - top) for logit in logits]
        total = sum(odds)
        mean = sum(s * weight for s, weight in zip(self.scores, odds, strict=True)) / total
        value = answers.score * eta / 2 - top - np.log(total)
        derivatives = {"eta": (answers.score - mean) / 2}
        for step, tie in ties.items():
            chosen = distance[answers.category] == step
            value = value + chosen * tie
            derivatives[f"tie_{step}"] = (
                chosen - sum(odds[k] for k in np.flatnonzero(distance == step)) / total
            )
        return value, derivatives
