"""Effective samples per second beside the peers: python -m benchmarks.sampling [CASE ...]

Each side runs in fresh processes with a cache of its own. The first run is short, and fills the
cache. With --cold it is a whole fit, and its time is reported too.
"""

import argparse
import logging
import warnings
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
from arviz_stats.base import array_stats
from scipy.stats import norm

from benchmarks import contenders
from benchmarks.cases import CASES
from benchmarks.harness import fresh, heading, row, timed


def measure(side, case):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    run, frame = getattr(contenders, side)(), case.frame()
    seconds, collect = timed(run, case, frame)
    draws = collect()
    # Each side is judged on its own parameters, as its user would judge it.
    series = np.concatenate([x.reshape(*x.shape[:2], -1) for x in draws.values()], -1)
    series = np.ascontiguousarray(np.moveaxis(series, -1, 0), dtype=float)
    worth = np.ascontiguousarray(np.moveaxis(draws["log_worth"], -1, 0), dtype=float)
    return {
        "seconds": seconds,
        "bulk": array_stats.ess(series).min(),
        "tail": array_stats.ess(series, method="tail", prob=(0.05, 0.95)).min(),
        "mean": worth.mean((1, 2)),
        "error": array_stats.mcse(worth),
    }


def contend(side, case, cold):
    with TemporaryDirectory() as cache:
        flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        brief = replace(case, settings={"draws": 10, "tune": 20, "chains": 1})
        first, _ = fresh(measure, side, case if cold else brief, **flags)
        result, memory = fresh(measure, side, case, **flags)
    return result | {"memory": memory, "cold": f"{first['seconds']:.1f}" if cold else ""}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    heading("Work", "Side", "Seconds", "Cold", "Bulk ESS", "Tail ESS", "GB", "Our lead", "Gap")
    for name in options.cases:
        case, results = CASES[name], {}
        for side in ("ours", *case.peers):
            own = results[side] = contend(side, case, options.cold)
            ours = results["ours"]
            lead = ours["bulk"] / ours["seconds"] / (own["bulk"] / own["seconds"])
            gap = abs((own["mean"] - ours["mean"]) / np.hypot(own["error"], ours["error"])).max()
            row(
                *((case.title, "bayes_bt") if side == "ours" else ("", side)),
                f"{own['seconds']:.2f}",
                own["cold"],
                f"{own['bulk']:,.0f}",
                f"{own['tail']:,.0f}",
                f"{own['memory']:.2f}",
                *(("", "") if side == "ours" else (f"{lead:,.1f}x", f"{gap:.1f}")),
            )
            if gap > norm.isf(1e-3 / 2 / len(own["mean"])):
                raise SystemExit(f"{name}: the posteriors differ by {gap:.1f} Monte Carlo errors.")


if __name__ == "__main__":
    main()
