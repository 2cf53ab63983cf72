"""The errors and warnings that the library raises, and how they list offending values."""

from collections.abc import Iterable
from itertools import islice


class DataError(ValueError):
    """The data cannot be read, or cannot support the model."""


class NoRowsError(DataError):
    """The table has a header at most."""


class SpecError(ValueError):
    """The model, or a request made of it, is not valid."""


class NoEstimateError(SpecError):
    """The maximum likelihood estimate does not exist, or is not identified."""


class EngineError(RuntimeError):
    """The compiled engine cannot run here. `fit` then uses PyMC's sampler."""


class ConvergenceWarning(UserWarning):
    """The draws or the optimum cannot be trusted as they stand."""


class ExtrapolationWarning(UserWarning):
    """A result was asked for at covariate values far outside the data."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """Show the first few values, with text in quotes, and count the others."""
    remaining = iter(values)
    shown = ", ".join(
        repr(str(value)) if isinstance(value, str) else str(value)
        for value in islice(remaining, most)
    )
    others = sum(1 for _ in remaining)
    return f"{shown} and {others:,} more" if others else shown


def require_choice(argument: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not among the choices, and show them."""
    valid = list(choices)
    if value not in valid:
        raise SpecError(f"{argument}={value!r} is not valid; use one of {listing(valid, 20)}.")


def require_whole(argument: str, value: object, least: int) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise SpecError(f"{argument}={value!r} is not valid; use a whole number, {least} or more.")
