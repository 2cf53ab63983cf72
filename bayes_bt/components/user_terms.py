"""Terms that a user writes in PyMC, and adds to any predictor.

Whatever such a term is, the rest of the library needs only its value at each comparison in each
draw. So those values are an effect, and the function is called only to build the `pm.Model`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.components.base import Component, Request
from bayes_bt.data.records import Records
from bayes_bt.design.effects import Effect, Loadings, one_hot
from bayes_bt.errors import SpecError, listing
from bayes_bt.options import Option

type Term = Callable[[pd.DataFrame], Mapping[str, Any]]

# Variables of the model that are not named after an effect.
_RESERVED = {"log_worth", "eta", "mu", "phi", "answer", "likelihood", "skips"}


@dataclass(frozen=True)
class SavedTerm(Option):
    """What a saved fit keeps of a term, since it holds no code."""

    name: str
    predictors: tuple[str, ...]
    variables: tuple[str, ...]

    def __call__(self, rows: pd.DataFrame) -> Mapping[str, Any]:
        raise SpecError(
            f"This needs the function of the term {self.name!r}, and a saved fit holds no code. "
            f"Open it with load(path, terms=[{self.name}])."
        )


class UserTerms(Component):
    """`saved` describes each function, and `frame` is what they are called with."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.functions = request.options["terms"]
        self.saved: list[SavedTerm] = []
        if not isinstance(self.functions, Sequence) or not all(map(callable, self.functions)):
            raise SpecError(f"terms={self.functions!r} is not valid; give a list of functions.")
        if not self.functions:
            return
        shared = [effect for effect in request.effects.values() if effect.owners is None]
        by_row = [effect for effect in shared if effect.zero_sum != "classes"]
        self._predictors = [*dict.fromkeys(name for effect in by_row for name in effect.feeds)]
        self._objects, self.frame = request.data.objects, _frame(request.data)
        self._taken = {*_RESERVED, *request.effects, *(f"{name}_scale" for name in request.effects)}
        self.saved = [self._try(function, self.frame) for function in self.functions]
        rows = pd.RangeIndex(len(self.frame), name="comparison")
        identity = one_hot(rows.to_numpy(), len(rows))

        def own_row(data: Records) -> Loadings:
            return Loadings(identity, data.row_id)

        self.effects = [
            Effect(f"term_{name}", {name: own_row}, levels=rows, by_user=True, of_showing=True)
            for name in dict.fromkeys(name for term in self.saved for name in term.predictors)
        ]

    @property
    def names(self) -> list[str]:
        """The functions' names."""
        return [term.name for term in self.saved]

    def refuse(self, what: str, remedy: str) -> None:
        """Refuse something that cannot be right if the model has any such term."""
        if self.saved:
            raise SpecError(f"{what} cannot allow for the term {listing(self.names)}. {remedy}")

    def require_functions(self) -> None:
        """Ask for any function that a saved fit could not hold."""
        for function in self.functions:
            if isinstance(function, SavedTerm):
                function(self.frame)

    def values(self) -> dict[str, Any]:
        """Call the functions inside a `pm.Model`. Gives each effect's tensor, by its name."""
        totals: dict[str, Any] = {}
        for function in self.functions:
            for name, value in function(self.frame.copy()).items():
                zeros = np.zeros(len(self.frame))
                totals[f"term_{name}"] = totals.get(f"term_{name}", zeros) + value
        return totals

    def columns_in_use(self) -> list[str] | None:
        """The columns without which a function fails; None if there is no function to ask."""
        if any(isinstance(function, SavedTerm) for function in self.functions):
            return None
        return [name for name in self.frame if self._fails_without(name)] if self.saved else []

    def describe(self, *, hints: bool) -> list[str]:
        return [
            f"Term {term.name}: adds to {' and '.join(term.predictors)}." for term in self.saved
        ]

    def _fails_without(self, column: str) -> bool:
        try:
            return self.saved != [
                self._try(f, self.frame.drop(columns=column)) for f in self.functions
            ]
        except Exception:  # the user's code may fail in any way
            return True

    def _try(self, function: Term, frame: pd.DataFrame) -> SavedTerm:
        """Call a function in a model of its own, to see what it adds to."""
        if isinstance(function, SavedTerm):
            return function
        import pymc as pm
        import pytensor.tensor as pt

        name = getattr(function, "__name__", None) or type(function).__name__
        try:
            with pm.Model(model=None, coords={"object": self._objects}) as trial:
                found = function(frame.copy())
        except KeyError as error:
            raise SpecError(
                f"The term {name!r} asks for {error}, which it is not given. Its frame has the "
                f"columns {listing(frame, 12)}, and it can use no variable but its own."
            ) from error
        if taken := self._taken & {*trial.named_vars}:
            raise SpecError(
                f"The term {name!r} uses the model's own name {listing(taken)}; rename it."
            )
        if not isinstance(found, Mapping) or not found or not set(found) <= {*self._predictors}:
            raise SpecError(
                f"The term {name!r} returned {found!r:.80}. Return a dict such as "
                f"{{'eta': tensor}}, whose keys are among {listing(self._predictors, 12)}."
            )
        if trial.observed_RVs or trial.discrete_value_vars:
            raise SpecError(f"The term {name!r} may hold only continuous, unobserved variables.")
        for predictor, value in found.items():
            shape = tuple(pt.as_tensor(value).shape.eval(mode="FAST_COMPILE").tolist())
            if shape not in ((), (1,), (len(frame),)):
                raise SpecError(
                    f"The term {name!r} gives {predictor} the shape {shape}. Give one value for "
                    f"each of the {len(frame):,} rows of its frame, or one for all."
                )
        return SavedTerm(name, tuple(found), tuple(variable.name for variable in trial.free_RVs))


def _frame(data: Records) -> pd.DataFrame:
    """`data.to_frame()`, in which the objects and judges also have their columns' own names."""
    frame = data.to_frame()
    return frame.assign(
        **{own: frame[role] for role, own in data.roles.items() if own not in frame}
    )
