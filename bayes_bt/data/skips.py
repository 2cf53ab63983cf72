"""What the skips look like, before any model."""

import numpy as np
import pandas as pd

from bayes_bt.data.records import Records, plural
from bayes_bt.errors import SpecError, require_choice


def skip_table(data: Records, by: str) -> pd.DataFrame:
    """How many comparisons were shown and skipped, for each object, pair or judge."""
    require_choice("by", by, ("object", "pair", "judge"))
    if by == "judge" and not len(data.judges):
        raise SpecError("by='judge' needs judges; name the judge column in the data.")
    rows = pd.DataFrame({"shown": data.count, "skipped": data.count * ~data.answered}).astype(int)
    if by == "pair":
        table = _by_pair(data, rows)
    elif by == "judge":
        table = rows.groupby(data.judge).sum().set_axis(data.judges)
    else:
        sides = np.concatenate([data.first, data.second])
        table = pd.concat([rows, rows]).groupby(sides).sum().set_axis(data.objects)
    return table.assign(rate=table["skipped"] / table["shown"])


def win_rate_bounds(data: Records) -> pd.DataFrame:
    """Each pair's win rate if every skip hid a loss (`lower`) or a win (`upper`). A tie is half."""
    won = (1 + np.sign(data.share - 0.5) * np.sign(data.second - data.first)) / 2
    rows = {"shown": 1, "skipped": ~data.answered, "won": np.nan_to_num(won)}
    table = _by_pair(data, pd.DataFrame(rows).mul(data.count, axis=0))
    shown, skipped, wins = (table[name] for name in rows)
    rates = {
        "observed": wins / (shown - skipped),
        "lower": wins / shown,
        "upper": (wins + skipped) / shown,
    }
    return table[["shown", "skipped"]].astype(int).assign(**rates)


def whole_object_note(data: Records) -> str | None:
    """A warning if judges skip every pair with some object far more often than pair by pair."""
    if data.answered.all() or not len(data.judges):
        return None
    rows = pd.DataFrame({"judge": data.judge, "pair": data.pair, "skipped": ~data.answered})
    rows = rows[~rows.groupby("judge")["skipped"].transform("all")]
    rate = rows.groupby("pair")["skipped"].transform("mean")
    rows["log_rate"] = np.log(np.maximum(rate, 1e-300))
    sides = pd.concat([rows.assign(object=side[rows.index]) for side in (data.first, data.second)])
    groups = sides.groupby(["judge", "object"]).agg(
        size=("skipped", "size"), whole=("skipped", "all"), log_chance=("log_rate", "sum")
    )
    groups = groups[groups["size"] > 1]
    whole, expected = groups[groups["whole"]], np.exp(groups["log_chance"]).sum()
    if len(whole) < 3 + 2 * expected or 4 * whole["size"].sum() < rows["skipped"].sum():
        return None
    return (
        f"Whole objects are skipped together: {plural(len(whole), 'time')} a judge skipped every "
        f"pair with one object, where pair-by-pair skipping gives about {expected:.1f}. MCAR and "
        "MNAR allow for that only where the model has judge effects."
    )


def _by_pair(data: Records, rows: pd.DataFrame) -> pd.DataFrame:
    table = rows.groupby(list(np.sort([data.first, data.second], axis=0))).sum()
    sides = [data.objects[table.index.get_level_values(side)] for side in (0, 1)]
    return table.set_axis(pd.MultiIndex.from_arrays(sides, names=["first", "second"]))
