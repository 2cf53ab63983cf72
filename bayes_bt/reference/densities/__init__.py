"""One reference density for each family, under the family's name."""

from collections.abc import Callable

from bayes_bt.reference.densities.base import ReferenceDensity
from bayes_bt.reference.densities.beta import Beta
from bayes_bt.reference.densities.categorical import Categorical
from bayes_bt.reference.densities.cumulative import Cumulative

DENSITIES: dict[str, Callable[..., ReferenceDensity]] = {
    kind.__name__: kind for kind in (Beta, Categorical, Cumulative)
}
