"""The tables that a posterior and a point estimate both give."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayes_bt.errors import SpecError
from bayes_bt.model.specification import Specification
from bayes_bt.results import quantities
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.quantities import At, Quantity

LEVEL = 0.95


def figure(value: float) -> str:
    """A number for a printed table: three decimals, or two digits of a smaller one."""
    plain = abs(value) < 1e6 and (abs(value) >= 0.01 or value == round(value, 3))
    return f"{value:.3f}" if plain else f"{value:#.2g}"


class Result(ABC):
    """A fitted model. Every `lower` and `upper` bound a 95% interval.

    `at` gives covariate values, as in {"sex": "female"}; any others are averaged over the judges.
    """

    model: Specification

    @property
    @abstractmethod
    def points(self) -> np.ndarray:
        """(points, size): the parameter vectors that stand for the result."""

    @property
    @abstractmethod
    def scales(self) -> Collection[str]:
        """The names of the scales that were estimated."""

    @abstractmethod
    def summarise(
        self, quantity: Quantity, index: pd.Index, *, probability: bool = False
    ) -> pd.DataFrame:
        """`estimate`, `sd`, `lower` and `upper` for each value of a function of the parameters."""

    def worth(self, at: At = None, *, latent_class: int | None = None) -> pd.DataFrame:
        """Each object's worth, which sum to one, and its log-worth, which sum to zero.

        With judge effects these are the typical judge's. With latent classes they are the average
        judge's, unless a class is given by its number.
        """
        log_worth, objects = quantities.log_worths(self.model, at, latent_class), self.objects
        worth = self.summarise(lambda p: softmax(log_worth(p), -1), objects, probability=True)
        logs = self.summarise(log_worth, objects).add_prefix("log_")
        return (
            worth.drop(columns="sd")
            .join(logs)
            .rename(columns={"estimate": "worth", "log_estimate": "log_worth"})
        )

    def worth_by(
        self, covariate: str, values: Sequence[object] | None = None, at: At = None
    ) -> pd.DataFrame:
        """`worth` at each level of a covariate, or along the range of a numeric one."""
        (name,) = quantities.covariate_values(self.model, {covariate: 0})
        if values is None:
            column = self.model.data.covariates[name]
            values = column.drop_duplicates().sort_values().tolist()
            effects = self.model.design.effects.values()
            if len(values) > 10 and not any(e.terms and e.terms.has_levels(name) for e in effects):
                values = np.linspace(column.min(), column.max(), 25).tolist()
        tables = {value: self.worth({**(at or {}), name: value}) for value in values}
        return pd.concat(tables, names=[name])

    def coefficients(self, reference: object = None, convention: str | None = None) -> pd.DataFrame:
        """Every coefficient in the user's units.

        Parameters
        ----------
        reference
            The object whose log-worth is zero. By default the log-worths sum to zero.
        convention
            "bbtr" for Grand and Dittrich's signs; "prefmod" for half log-worths and thetas in
            standard orientation. Both take the last object as the default reference.
        """
        labels, values = coefficient_table(self.model, self.scales, reference, convention)
        return self.summarise(values, labels)

    def contrasts(self, at: At = None, *, objects: list[object] | None = None) -> pd.DataFrame:
        """The first object's log-worth minus the second's, for each pair."""
        pairs = quantities.chosen_pairs(self.model, objects)
        log_worth = quantities.log_worths(self.model, at)

        def differences(points: np.ndarray) -> np.ndarray:
            return np.subtract(*np.moveaxis(log_worth(points)[:, pairs], 1, 0))

        return self.summarise(differences, self._pair_index(pairs))

    def win_probabilities(
        self, at: At = None, *, objects: list[object] | None = None
    ) -> pd.DataFrame:
        """The chance that a typical judge's answer favours `first`, for each ordered pair.

        Position terms are left out. `tie` and `loss` make up the rest.
        """
        pairs = quantities.chosen_pairs(self.model, objects)
        size = pairs.shape[1]
        chances = quantities.pair_outcomes(self.model, pairs, at)
        table = self.summarise(chances, pd.RangeIndex(3 * size), probability=True)
        first, tie, second = (table.iloc[at : at + size] for at in range(0, 3 * size, size))
        wins = pd.concat([first, second]).drop(columns="sd").rename(columns={"estimate": "win"})
        wins["tie"] = np.tile(tie["estimate"], 2)
        wins["loss"] = np.concatenate([second["estimate"], first["estimate"]])
        ordered = np.hstack([pairs, pairs[::-1]])
        return wins.set_axis(self._pair_index(ordered)).iloc[np.lexsort(ordered[::-1])]

    def memberships(self) -> pd.DataFrame:
        """Each judge's probability of each latent class, given the judge's answers."""
        likelihood, design = self.model.likelihood, self.model.design
        if self.model.options["classes"] is None:
            raise SpecError("The model has no classes; fit one with classes=LatentClasses(n).")
        total = sum(
            likelihood.membership(chunk[:, : design.size], given_answers=True).sum(0)
            for chunk in quantities.chunks(self.points, likelihood.width)
        )
        classes = pd.RangeIndex(1, design.n_classes + 1, name="class")
        return pd.DataFrame(np.transpose(total) / len(self.points), design.data.judges, classes)

    @property
    def objects(self) -> pd.Index:
        """The objects' names."""
        return self.model.data.objects

    def _pair_index(self, pairs: np.ndarray) -> pd.MultiIndex:
        names = [self.objects[side] for side in pairs]
        return pd.MultiIndex.from_arrays(names, names=["first", "second"])
