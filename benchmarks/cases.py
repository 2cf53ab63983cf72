"""The inputs of the side-by-side benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from benchmarks import real
from benchmarks.surveys import survey


@dataclass(frozen=True)
class Case:
    title: str
    frame: Callable[[], pd.DataFrame]
    covariates: tuple[str, ...] = ()
    taste: bool = False
    mnar: bool = False
    peers: tuple[str, ...] = ("pymc",)
    # Both sides get the same settings. Fewer draws keep the peers of the largest cases in reach.
    settings: dict = field(default_factory=lambda: {"draws": 1000, "chains": 4})

    @property
    def formula(self):
        return "~ " + (" + ".join(self.covariates) or "1")


def _tournesol():
    data = real.tournesol()
    return data.labels().assign(mark=data.share)


CASES = {
    "small": Case(
        "1,110 rows, 5 objects, `~ sex + cab`",
        partial(survey, 111, 5, seed=11),
        ("sex", "cab"),
        peers=("pymc", "bambi"),
    ),
    "large": Case(
        "45,000 rows, 10 objects, `~ sex`",
        partial(survey, 1000, 10, seed=12),
        ("sex",),
        peers=("pymc", "bambi"),
        settings={"draws": 1000, "chains": 2},
    ),
    "judges": Case(
        "Judge effects, 2,016 rows, 8 objects",
        partial(survey, 72, 8, taste=0.4, seed=13),
        taste=True,
    ),
    "judges-large": Case(
        "Judge effects, 45,000 rows, 10 objects",
        partial(survey, 1000, 10, taste=0.4, seed=14),
        taste=True,
        settings={"draws": 500, "chains": 2},
    ),
    "tournesol": Case(
        "Judge effects, Tournesol", _tournesol, taste=True, settings={"draws": 500, "chains": 2}
    ),
    "mnar": Case(
        "MNAR, 20,025 binary rows, 10 objects",
        partial(survey, 445, 10, skips=True, binary=True, seed=15),
        mnar=True,
        settings={"draws": 1000, "chains": 2},
    ),
}
