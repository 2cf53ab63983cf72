"""The tables that a posterior and a point estimate both give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

from bayes_bt.errors import SpecError, listing, require_choice
from bayes_bt.results import quantities
from bayes_bt.results.coefficients import coefficient_table
from bayes_bt.results.population import pools_judges, population_factor
from bayes_bt.results.quantities import At, Of
from bayes_bt.results.units import Units, unit_named

if TYPE_CHECKING:
    from bayes_bt.model import Model

LEVEL = 0.95
WHOSE = ("population", "typical")


def figure(value: float) -> str:
    """A number for a printed table: three decimals, or two digits of a smaller one."""
    plain = abs(value) < 1e6 and (abs(value) >= 0.01 or value == round(value, 3))
    return f"{value:.3f}" if plain else f"{value:#.2g}"


def _in_words(judges: At | int) -> str:
    if isinstance(judges, int | np.integer):
        return f"class {judges}"
    return ", ".join(f"{name} = {value}" for name, value in (judges or {}).items()) or "all judges"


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
        """(probes, objects): the log-worths that the tables summarise.

        Examples
        --------
        >>> fit.log_worth_values().shape[1]
        5
        """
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

        Examples
        --------
        >>> round(float(fit.worth({"sex": "female"})["worth"].sum()), 3)
        1.0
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
        """`worth` at each level of a covariate, or along the range of a numeric one.

        Examples
        --------
        >>> fit.worth_by("sex").index.names
        FrozenList(['sex', 'object'])
        """
        name, places = quantities.along(self.model, covariate, values, at)
        tables = {value: self.worth(place, of=of) for value, place in places.items()}
        return pd.concat(tables, names=[name])

    def difference(
        self, a: At | int, b: At | int, *, of: Of = "population", log: bool = False
    ) -> pd.DataFrame:
        """Each object's worth for judges like `a`, minus its worth for judges like `b`.

        Worths sum to one, so the differences sum to zero. `p_positive` is the probability that a
        difference is above zero; for a point estimate it is the normal approximation to that.

        Parameters
        ----------
        a, b
            Covariate values, as in `at`; None for all the judges; or a latent class's number.
        log
            Whether to subtract the log-worths instead.

        Examples
        --------
        >>> list(fit.difference({"sex": "female"}, {"sex": "male"}))
        ['estimate', 'lower', 'upper', 'p_positive']
        """
        sides = [self._log_worths_of(judges, of) for judges in (a, b)]
        if abs(sides[0] - sides[1]).max() < 1e-12:
            raise SpecError(
                f"The model gives the same worths to ({_in_words(a)}) and ({_in_words(b)}). "
                "Compare two different values of a covariate that is in the worth formula."
            )
        values = np.subtract(*(side if log else softmax(side, -1) for side in sides))
        table = self.summarise(values, self.objects)
        normal = ndtr(table["estimate"] / table.pop("sd"))
        table["p_positive"] = (values > 0).mean(0) if len(self.points) > 1 else normal
        table.attrs = {"sides": [_in_words(a), _in_words(b)], "log": log}
        of_classes = isinstance(a, int | np.integer) and isinstance(b, int | np.integer)
        return table.rename_axis(columns=self._caveat("population" if of_classes else of))

    def ratings(
        self,
        units: Units = "elo",
        *,
        reference: object = None,
        at: At = None,
        of: Of = "population",
    ) -> pd.DataFrame:
        """Each object's log-worth in other units: `rating`, `lower` and `upper`.

        A lead of 400 Elo points is odds of 10 to 1, and one of 1 JOD is odds of 3 to 1. In a choice
        they are the odds of a win, ties aside. With more categories they are those of the two
        strongest answers, under `Cumulative()` an odds ratio, and on a slider those of the mean
        mark. `win_probabilities` gives the chance of a win in every case.

        Parameters
        ----------
        units
            "elo" is 1000 + 400 log_worth / log 10, "jod" (just-objectionable differences) is
            log_worth / log 3, and "logit" is log_worth.
        reference
            The object that is put at 1,000 Elo or at zero, where the mean is by default. Each
            interval is then that of the difference from this object.

        Examples
        --------
        >>> round(float(fit.ratings("elo")["rating"].mean()))
        1000
        >>> fit.ratings("jod", reference="joy").loc["joy"].tolist()
        [0.0, 0.0, 0.0]
        """
        unit = unit_named(units)
        zero = None if reference is None else self.model.data.locate([reference], "reference")[0]
        table = self.summarise(unit.of(self.log_worth_values(at, of=of), zero), self.objects)
        table = table.drop(columns="sd").rename(columns={"estimate": "rating"})
        table.attrs = {"units": units, "reference": None if zero is None else self.objects[zero]}
        return table.rename_axis(columns=self._caveat(of))

    def coefficients(self, reference: object = None, convention: str | None = None) -> pd.DataFrame:
        """The model's own parameters, in the user's units. They are a typical judge's.

        Parameters
        ----------
        reference
            The object whose log-worth is zero. By default the log-worths sum to zero.
        convention
            "bbtr" for Grand and Dittrich's signs; "prefmod" for half log-worths and thetas in
            standard orientation. Both take the last object as the default reference.

        Examples
        --------
        >>> float(fit.coefficients(reference="joy").loc["log_worth[joy]", "estimate"])
        0.0
        """
        labels, values = coefficient_table(self.model, self.scales, reference, convention)
        table = self.summarise(values(self.probes), labels)
        varies = self.model.judges or self.model.design.group_effects
        return table.rename_axis(columns=self._caveat("typical" if varies else None))

    def contrasts(
        self, at: At = None, *, of: Of = "population", objects: list[object] | None = None
    ) -> pd.DataFrame:
        """The first object's log-worth minus the second's, for each pair.

        Examples
        --------
        >>> fit.contrasts(objects=["joy", "pride"]).index.tolist()
        [('joy', 'pride')]
        """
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

        Examples
        --------
        >>> list(fit.win_probabilities())
        ['win', 'lower', 'upper', 'tie', 'loss']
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
        """Each judge's probability of each latent class, given the judge's answers.

        Examples
        --------
        >>> bt.fit_ml(bt.Model(data, classes=bt.LatentClasses(2))).memberships().shape
        (111, 2)
        """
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
        """The objects' names.

        Examples
        --------
        >>> len(fit.objects)
        5
        """
        return self.model.data.objects

    def whose_worths(self, of: Of = "population") -> list[str]:
        """A sentence on whose worths they are, unless that goes without saying.

        Examples
        --------
        >>> scenes.whose_worths()
        ["The worths describe the population, over new levels of 'scene'."]
        """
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

    def _log_worths_of(self, judges: At | int, of: Of) -> np.ndarray:
        if isinstance(judges, int | np.integer):
            if self.model.options["classes"] is None:
                raise SpecError(
                    f"{judges} would be a latent class, and the model has none. Name a covariate "
                    "with its value."
                )
            return self.log_worth_values(of=of, latent_class=int(judges))
        return self.log_worth_values(judges, of=of)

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
