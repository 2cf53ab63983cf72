"""The tables that a posterior and a point estimate both give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayes_bt.errors import SpecError, listing, require_choice
from bayes_bt.results import quantities
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.population import pools_judges, population_factor
from bayes_bt.results.quantities import At, Of

if TYPE_CHECKING:
    from bayes_bt.model import Model

LEVEL = 0.95
WHOSE = ("population", "typical")


def figure(value: float) -> str:
    """A number for a printed table: three decimals, or two digits of a smaller one."""
    plain = abs(value) < 1e6 and (abs(value) >= 0.01 or value == round(value, 3))
    return f"{value:.3f}" if plain else f"{value:#.2g}"


class Result(ABC):
    """A fitted model. Every `lower` and `upper` bound a 95% interval.

    `at` gives covariate values, as in {"sex": "female"}; any others are averaged over the judges.
    `of` says whose figures they are: the "population" of judges', or those of a "typical" judge,
    who has no taste of their own. Where judges do not differ, the two are the same.
    """

    model: Model

    @property
    @abstractmethod
    def points(self) -> np.ndarray:
        """(points, size): the parameter vectors that stand for the result."""

    @property
    @abstractmethod
    def scales(self) -> Collection[str]:
        """The names of the scales that were estimated."""

    @property
    @abstractmethod
    def probes(self) -> np.ndarray:
        """(probes, size): the parameter vectors at which `summarise` needs a quantity's values."""

    @abstractmethod
    def summarise(
        self, values: np.ndarray, index: pd.Index, *, probability: bool = False
    ) -> pd.DataFrame:
        """`estimate`, `sd`, `lower` and `upper` for each column of values (probes, quantities)."""

    def log_worth_values(
        self, at: At = None, *, of: Of = "population", latent_class: int | None = None
    ) -> np.ndarray:
        """(probes, objects): the log-worths that the tables summarise."""
        require_choice("of", of, WHOSE)
        typical = quantities.log_worths(self.model, at, latent_class)(self.probes)
        if of == "typical" or latent_class is not None or not pools_judges(self.model):
            return typical
        return typical * self._population_factor[:, None].astype(typical.dtype)

    def worth(
        self, at: At = None, *, of: Of = "population", latent_class: int | None = None
    ) -> pd.DataFrame:
        """Each object's worth, which sum to one, and its log-worth, which sum to zero.

        `latent_class` gives the worths of one class, by its number.
        """
        log_worth = self.log_worth_values(at, of=of, latent_class=latent_class)
        worth = self.summarise(softmax(log_worth, -1), self.objects, probability=True)
        logs = self.summarise(log_worth, self.objects).add_prefix("log_")
        table = worth.drop(columns="sd").join(logs)
        table = table.rename(columns={"estimate": "worth", "log_estimate": "log_worth"})
        return table.rename_axis(columns=self._caveat(of if latent_class is None else "population"))

    def worth_by(
        self,
        covariate: str,
        values: Sequence[object] | None = None,
        at: At = None,
        *,
        of: Of = "population",
    ) -> pd.DataFrame:
        """`worth` at each level of a covariate, or along the range of a numeric one."""
        (name,) = quantities.covariate_values(self.model, {covariate: 0})
        if values is None:
            column = self.model.data.covariates[name]
            values = column.drop_duplicates().sort_values().tolist()
            effects = self.model.design.effects.values()
            if len(values) > 10 and not any(e.terms and e.terms.has_levels(name) for e in effects):
                values = np.linspace(column.min(), column.max(), 25).tolist()
        tables = {value: self.worth({**(at or {}), name: value}, of=of) for value in values}
        return pd.concat(tables, names=[name])

    def coefficients(self, reference: object = None, convention: str | None = None) -> pd.DataFrame:
        """The model's own parameters, in the user's units. They are a typical judge's.

        Parameters
        ----------
        reference
            The object whose log-worth is zero. By default the log-worths sum to zero.
        convention
            "bbtr" for Grand and Dittrich's signs; "prefmod" for half log-worths and thetas in
            standard orientation. Both take the last object as the default reference.
        """
        labels, values = coefficient_table(self.model, self.scales, reference, convention)
        table = self.summarise(values(self.probes), labels)
        varies = self.model.judges or self.model.design.group_effects
        return table.rename_axis(columns=self._caveat("typical" if varies else None))

    def contrasts(
        self, at: At = None, *, of: Of = "population", objects: list[object] | None = None
    ) -> pd.DataFrame:
        """The first object's log-worth minus the second's, for each pair."""
        pairs = quantities.chosen_pairs(self.model, objects)
        log_worth = self.log_worth_values(at, of=of)
        differences = log_worth[:, pairs[0]] - log_worth[:, pairs[1]]
        table = self.summarise(differences, self._pair_index(pairs))
        return table.rename_axis(columns=self._caveat(of))

    def win_probabilities(
        self, at: At = None, *, of: Of = "population", objects: list[object] | None = None
    ) -> pd.DataFrame:
        """The chance that an answer favours `first`, for each ordered pair.

        Position terms are left out. `tie` and `loss` make up the rest.
        """
        require_choice("of", of, WHOSE)
        pairs = quantities.chosen_pairs(self.model, objects)
        size, design = pairs.shape[1], quantities.neutral_design(self.model, pairs, at)
        found = quantities.outcomes(self.model, design, self.probes, pooled=of == "population")
        losses = np.maximum(1 - found["first"] - found["tie"], 0)
        chances = np.hstack([found["first"], found["tie"], losses])
        table = self.summarise(chances, pd.RangeIndex(3 * size), probability=True)
        first, tie, second = (table.iloc[at : at + size] for at in range(0, 3 * size, size))
        wins = pd.concat([first, second]).drop(columns="sd").rename(columns={"estimate": "win"})
        wins["tie"] = np.tile(tie["estimate"], 2)
        wins["loss"] = np.concatenate([second["estimate"], first["estimate"]])
        ordered = np.hstack([pairs, pairs[::-1]])
        wins = wins.set_axis(self._pair_index(ordered)).iloc[np.lexsort(ordered[::-1])]
        conditional = self.model.options["dependence"] and not self.model.user_terms.saved
        return wins.rename_axis(columns=None if conditional else self._caveat(of))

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

    def whose_worths(self, of: Of = "population") -> list[str]:
        """A sentence on whose worths they are, unless that goes without saying."""
        if names := self.model.user_terms.names:
            return [f"Worths and chances of winning take the term {listing(names)} as zero."]
        if self.model.options["dependence"]:
            return [
                "The worths are conditional on a judge's other answers; the chances of winning are "
                "not."
            ]
        if not pools_judges(self.model):
            return []
        if of == "typical":
            return ["The worths are a typical judge's, and more unequal than the population's."]
        if columns := [effect.column for effect in self.model.design.group_effects]:
            return [f"The worths describe the population, over new levels of {listing(columns)}."]
        return ["The worths describe the population of judges."]

    @cached_property
    def _population_factor(self) -> np.ndarray:
        return population_factor(self.model, self.probes)

    def _caveat(self, of: Of | None) -> str | None:
        """The name of a table's columns, which its printout shows, if not the population's."""
        if self.model.user_terms.saved and of is not None:
            return "terms at zero"
        if self.model.options["dependence"]:
            return "conditional"
        return "typical judge" if of == "typical" and pools_judges(self.model) else None

    def _pair_index(self, pairs: np.ndarray) -> pd.MultiIndex:
        names = [self.objects[side] for side in pairs]
        return pd.MultiIndex.from_arrays(names, names=["first", "second"])
