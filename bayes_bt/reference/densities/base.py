"""What a reference density must provide."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

type Values = dict[str, np.ndarray]


class ReferenceDensity(ABC):
    """A log-density with its derivative in each channel. Answers are named tuples with a `score`.

    `effort` is how many rows times nodes to spend on integrating the judges' effects, with at
    most `most_nodes` for each judge.
    """

    effort, most_nodes = 8_000_000, 1024

    @abstractmethod
    def answers(self, share: np.ndarray) -> Any:
        """Shares in the form that `evaluate` reads."""

    def kind(self, share: np.ndarray) -> np.ndarray:
        """A key for each share, within which the log-density is linear in the answer's fields."""
        return share

    @abstractmethod
    def evaluate(self, answers: Any, values: Values) -> tuple[np.ndarray, Values]:
        """The log-density and its derivatives, with answers and values broadcast together."""

    @abstractmethod
    def nodes(self, values: Values) -> tuple[Any, np.ndarray]:
        """Answers along a new first axis, and log-weights that turn a sum into an integral."""

    def expected_curvature(self, values: Values) -> dict[tuple[str, str], np.ndarray] | None:
        """The Fisher information of one answer, if standard errors are to be based on it."""
        return None
