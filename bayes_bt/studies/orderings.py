"""Which orderings of two objects are settled, and whether a refit really unsettles one."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_bt.checks.mixing import mixing

SETTLED = 0.975
SETTLED_LEAD = float(ndtri(SETTLED))
RECORDED = ["ess", "correlations"]
_MOST_CORRELATIONS = 100
# In Monte Carlo errors. The fall is held to more, as hundreds of orderings may lie near the line.
_BELOW_LINE, _FALL = 2, 3.5


@dataclass(frozen=True)
class Leads:
    """How far each object is ahead of each other one.

    Attributes
    ----------
    z
        (objects, objects): the row's log-worth less the column's, in SDs of that contrast.
    noise
        The Monte Carlo error of `z`.
    """

    z: np.ndarray
    noise: np.ndarray

    @classmethod
    def from_moments(cls, mean: np.ndarray, covariance: np.ndarray, ess: np.ndarray) -> Self:
        variance = np.diag(covariance)
        spread = np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 1e-12))
        # An object that a refit lacks is level with every other.
        z = np.nan_to_num((mean[:, None] - mean) / spread)
        # The errors of a mean and of an SD. Antithetic chains know the SD less well than the mean.
        return cls(z, np.sqrt((1 + z**2) / np.nan_to_num(np.fmin.outer(ess, ess), nan=np.inf)))

    @classmethod
    def from_rows(cls, rows: pd.DataFrame) -> Self:
        """From one refit's rows, indexed by object, with the columns of `record`."""
        names, sd = rows.index.astype(str), rows["log_sd"].to_numpy()
        stored = pd.DataFrame([*map(json.loads, rows["correlations"])], columns=names, dtype=float)
        correlation = stored.fillna(pd.DataFrame(stored.to_numpy().T, columns=names)).fillna(0)
        covariance = correlation.to_numpy() * np.outer(sd, sd)
        return cls.from_moments(rows["log_worth"].to_numpy(), covariance, rows["ess"].to_numpy())

    def lost_in(self, other: Leads) -> np.ndarray:
        """Which leads are unsettled in `other`, and smaller there, beyond Monte Carlo error."""
        below = other.z + _BELOW_LINE * other.noise < SETTLED_LEAD
        return below & (self.z - other.z > _FALL * np.hypot(self.noise, other.noise))

    def gained_over(self, other: Leads) -> np.ndarray:
        """Which leads are settled, and larger than in `other`, beyond Monte Carlo error."""
        larger = self.z - other.z > _FALL * np.hypot(self.noise, other.noise)
        return (self.z >= SETTLED_LEAD) & larger


def first_loss(grid: list[float], path: list[Leads]) -> tuple[float, int, int] | None:
    """Where a lead that is settled at the grid's start first ends; who had it, and over whom."""
    waiting, crossings = path[0].z >= SETTLED_LEAD, []
    for step, leads in enumerate(path):
        lost = waiting & path[0].lost_in(leads)
        waiting &= ~lost
        for ahead, behind in np.argwhere(lost).tolist():
            z = np.array([each.z[ahead, behind] for each in path[: step + 1]])
            last = np.flatnonzero(z >= SETTLED_LEAD)[-1]
            slope = np.interp(SETTLED_LEAD, z[[last + 1, last]], [grid[last + 1], grid[last]])
            crossings.append((float(slope), ahead, behind))
    return min(crossings, key=lambda crossing: abs(crossing[0]), default=None)


def effective_draws(log_worth: np.ndarray, chains: int) -> np.ndarray:
    """Each object's bulk ESS, at most the number of draws in (draws, objects)."""
    series = log_worth.T.reshape(log_worth.shape[1], chains, -1)
    return np.minimum(mixing(series)[1], len(log_worth))


def record(log_worth: np.ndarray, chains: int, objects: pd.Index) -> dict[str, object]:
    """The columns that give the contrasts' SDs and errors, beside `log_sd`.

    Each row holds its own strongest correlations, as JSON, so that a table can be filtered or
    written to a file. The rest count as zero.
    """
    names, cells = objects.astype(str), []
    for row in np.nan_to_num(np.corrcoef(log_worth.T)):
        kept = np.sort(np.argsort(-abs(row))[:_MOST_CORRELATIONS])
        cells.append(json.dumps(dict(zip(names[kept], row[kept].round(6).tolist(), strict=True))))
    return {"ess": effective_draws(log_worth, chains), "correlations": cells}
