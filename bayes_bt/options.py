"""Model options as plain JSON, so that a saved fit holds data and never code."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import date, timedelta
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_bt.data.scales import Categories, Metric

OPTION_TYPES: dict[str, type] = {"Metric": Metric, "Categories": Categories}


class Option:
    """Base of the dataclasses that describe a model. Subclassing makes one savable."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        OPTION_TYPES[cls.__name__] = cls

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build an equal option."""
        return _fields(self)

    def __str__(self) -> str:
        """The shortest call that builds an equal option."""
        defaults = {field.name: field.default for field in fields(self)}
        changed = [f"{k}={v!r}" for k, v in self.arguments().items() if v != defaults.get(k)]
        return f"{type(self).__name__}({', '.join(changed)})"


def _fields(option: Any) -> dict[str, Any]:
    return {
        field.name: plain(getattr(option, field.name)) for field in fields(option) if field.init
    }


def plain(value: Any) -> Any:
    """Any collection as a tuple or a dict, and any NumPy or pandas scalar as Python's own."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        value = value.tolist()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if pd.api.types.is_list_like(value):
        return tuple(map(plain, value))
    if isinstance(value, date | timedelta | np.datetime64 | np.timedelta64):
        return str(value)  # an object's name
    return float(value) if isinstance(value, Fraction) else value


def to_json(value: Any) -> Any:
    """An option, or a container of options, as lists, dicts and scalars."""
    if type(value) in OPTION_TYPES.values():
        arguments = value.arguments() if isinstance(value, Option) else _fields(value)
        return {"type": type(value).__name__} | {k: to_json(v) for k, v in arguments.items()}
    value = plain(value)
    if isinstance(value, dict):
        return {"items": [[to_json(key), to_json(item)] for key, item in value.items()]}
    return [to_json(item) for item in value] if isinstance(value, tuple) else value


def from_json(value: Any) -> Any:
    """The inverse of `to_json`, which can build only the registered option types."""
    if isinstance(value, list):
        return tuple(from_json(item) for item in value)
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return {from_json(key): from_json(item) for key, item in value["items"]}
    arguments = {name: from_json(item) for name, item in value.items() if name != "type"}
    return OPTION_TYPES[value["type"]](**arguments)
