"""The cumulative-logit density."""

import numpy as np
from scipy.special import expit, log_expit

from bayes_bt.reference.densities.base import Values
from bayes_bt.reference.densities.ordered import Choices, Ordered


class Cumulative(Ordered):
    def evaluate(self, answers: Choices, values: Values) -> tuple[np.ndarray, Values]:
        gaps = [np.exp(values[f"log_gap_{at}"]) for at in range((self.size - 1) // 2)]
        # Threshold number t, from the top down, is the sum of the gaps times signs[:, t].
        height = self.size - 2 * np.arange(self.size + 1)
        signs = np.sign(height) * ((abs(height) + 1) // 2 > np.arange(len(gaps))[:, None])
        above, below = answers.category, answers.category + 1

        def threshold(number: np.ndarray) -> np.ndarray:
            return sum(
                (gap * sign[number] for gap, sign in zip(gaps, signs, strict=True)), np.zeros(1)
            )

        upper = np.where(above == 0, np.inf, threshold(above) - values["eta"])
        lower = np.where(below == self.size, -np.inf, threshold(below) - values["eta"])
        value = log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(lower - upper))
        narrowness = np.exp(lower - upper) / -np.expm1(lower - upper)
        by_upper, by_lower = expit(-upper) + narrowness, -expit(lower) - narrowness
        derivatives = {"eta": expit(lower) - expit(-upper)}
        for at, (gap, sign) in enumerate(zip(gaps, signs, strict=True)):
            derivatives[f"log_gap_{at}"] = gap * (by_upper * sign[above] + by_lower * sign[below])
        return value, derivatives
