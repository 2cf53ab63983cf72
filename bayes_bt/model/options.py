"""Model options as plain JSON, so that a saved fit holds data and never code."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from bayes_bt.data.scales import Categories, Metric

OPTION_TYPES: dict[str, type] = {"Metric": Metric, "Categories": Categories}


class Option:
    """Base of the dataclasses that describe a model. Subclassing makes one savable."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        OPTION_TYPES[cls.__name__] = cls

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build an equal option."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __str__(self) -> str:
        """The shortest call that builds an equal option."""
        defaults = {field.name: field.default for field in fields(self)}
        changed = [f"{k}={v!r}" for k, v in self.arguments().items() if v != defaults.get(k)]
        return f"{type(self).__name__}({', '.join(changed)})"


def to_json(value: Any) -> Any:
    """An option, or a container of options, as lists, dicts and scalars."""
    if type(value) in OPTION_TYPES.values():
        arguments = value.arguments() if isinstance(value, Option) else vars(value)
        return {"type": type(value).__name__} | {k: to_json(v) for k, v in arguments.items()}
    if isinstance(value, Mapping):
        return {"items": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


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
