"""Whether draws can be trusted. nutpie itself says nothing of this."""

from dataclasses import asdict, dataclass

import numpy as np

from bayes_bt.model.specification import Specification

MAX_RHAT = 1.01
MIN_ESS = 400
# ArviZ's diagnostics take a millisecond each, so they are spent on the suspects of a quick screen.
_SUSPECTS = 6
_SCREENED_AT_ONCE = 500


@dataclass(frozen=True)
class Convergence:
    """The worst R-hat and effective sample sizes among the parameters that all judges share."""

    rhat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    depth_hits: int
    draws: int

    @property
    def mixed(self) -> bool:
        """Whether the chains agree, and hold enough information."""
        return self.rhat < MAX_RHAT and min(self.ess_bulk, self.ess_tail) >= MIN_ESS

    @property
    def problems(self) -> list[str]:
        """Each problem with its remedy."""
        ess = min(self.ess_bulk, self.ess_tail)
        found = {
            f"R-hat is {self.rhat:.3f}, so the chains disagree; raise draws and tune, or "
            "simplify the model.": not self.rhat < MAX_RHAT,
            f"The effective sample size is only {ess:.0f}; raise draws.": not ess >= MIN_ESS,
            f"{self.divergences} draws diverged; raise target_accept toward 1, or tighten the "
            "priors.": self.divergences > 0,
            f"{self.depth_hits} draws reached the largest tree depth; tighten the priors or "
            "simplify the model.": self.depth_hits > self.draws / 100,
        }
        return [problem for problem, present in found.items() if present]

    @property
    def ok(self) -> bool:
        """Whether there is no problem."""
        return not self.problems

    def __str__(self) -> str:
        return (
            f"{'Converged' if self.ok else 'Not converged'}: R-hat {self.rhat:.3f}, bulk ESS "
            f"{self.ess_bulk:,.0f}, tail ESS {self.ess_tail:,.0f}, {self.divergences} divergences."
        )


def assess(
    model: Specification, parameters: np.ndarray, statistics: dict[str, np.ndarray]
) -> dict[str, float]:
    """The fields of `Convergence`, for parameters (chains, draws, size)."""
    from arviz_stats.base import array_stats

    design = model.design
    shared = [
        effect.centre(design.values(parameters, name)).reshape(*parameters.shape[:2], -1)
        for name, effect in design.effects.items()
        if effect.owners is None and effect.fixed is None
    ]
    series = np.concatenate([*shared, parameters[..., design.size :]], axis=-1)
    blocks = np.array_split(series, 1 + series.shape[-1] // _SCREENED_AT_ONCE, axis=-1)
    scores = np.hstack([_screen(block) for block in blocks])
    suspects = np.unique(np.argsort(-scores)[:, :_SUSPECTS])
    chosen = np.moveaxis(series[..., suspects], -1, 0).astype(float)
    halves = (
        chosen
        if len(parameters) > 1
        else chosen[..., : chosen.shape[-1] // 2 * 2].reshape(len(chosen), 2, -1)
    )
    found = Convergence(
        rhat=float(np.max(array_stats.rhat(halves))),
        ess_bulk=float(np.min(array_stats.ess(chosen))),
        ess_tail=float(np.min(array_stats.ess(chosen, method="tail", prob=(0.05, 0.95)))),
        divergences=int(statistics["diverging"].sum()),
        depth_hits=int(statistics["reached_max_treedepth"].sum()),
        draws=statistics["diverging"].size,
    )
    return asdict(found)


def _screen(series: np.ndarray) -> np.ndarray:
    """(2, parameters): how much batches of draws differ in location, and in spread."""
    chains, draws, size = series.shape
    length = max(draws // 10, 1)
    centred = series[:, : draws // length * length] - series.mean((0, 1))
    scores = []
    for values in (centred, abs(centred)):
        batches = values.reshape(chains, -1, length, size).mean(2)
        between = batches.var((0, 1)) + 5 * batches.mean(1).var(0)
        scores.append(between / np.maximum(values.var((0, 1)), 1e-30))
    return np.array(scores)
