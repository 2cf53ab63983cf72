"""Response families. `base` states the contract, and each other file is one family."""

from bayes_bt.families.base import Density, Family
from bayes_bt.families.beta import Beta
from bayes_bt.families.categorical import Categorical
from bayes_bt.families.cumulative import Cumulative

# The first family that takes a scale is that scale's default.
FAMILIES: tuple[type[Family], ...] = (Beta, Categorical, Cumulative)

__all__ = ["FAMILIES", "Beta", "Categorical", "Cumulative", "Density", "Family"]
