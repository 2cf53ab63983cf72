"""What an effect's variable and its axes are called, in `fit.idata` and the `pm.Model` alike."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_bt.design.effects import Effect


def variable_name(effect: Effect) -> str:
    """The worth effect is `log_worth` only if it has nothing but a value for each object."""
    if effect.name != "worth":
        return effect.name
    by_object_alone = [axis.name for axis in effect.axes.values()] == ["object"]
    return "log_worth" if by_object_alone else "worth_coefficients"


def dimensions(effect: Effect, n_objects: int) -> dict[int, tuple[str, Any]]:
    """For each axis that is shown, its name and its labels."""
    found: dict[int, tuple[str, Any]] = {}
    for position, axis in effect.axes.items():
        name = str(axis.name)
        if isinstance(axis, pd.MultiIndex):
            name = f"{effect.name}_shift" if effect.column else "_".join(map(str, axis.names))
            axis = pd.RangeIndex(len(axis))
        elif name == "object" and len(axis) < n_objects:
            name = "affected_object"
        whole = pd.api.types.is_integer_dtype(axis)
        found[position] = name, np.array(axis.tolist(), dtype=int if whole else object)
    return found
