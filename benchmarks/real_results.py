"""Default fits of real data, and forecasts of NFL games."""

import numpy as np
import pandas as pd

import bayes_bt as bt
from bayes_bt.fitting.sampling import target_of
from benchmarks import real
from benchmarks.harness import heading, row, timed

EARLY_DAYS = 63


def default_fits():
    models = {
        "NFL since 2010": bt.Model(real.nfl(), position="~ 0 + I(1 - neutral)"),
        "trdel": bt.Model(real.trdel()),
        "learnemo": bt.Model(real.learnemo()),
        "immig": bt.Model(real.immig()),
        "LLMFAO": bt.Model(real.llmfao()),
        "immig, `MNAR()`": bt.Model(real.immig(), missing=bt.MNAR()),
    }
    names = ["Best (P)", "R-hat", "Divergences", "Cross-check", "Gap", "SD ratio"]
    heading("Data", "Seconds", *names)
    for name, model in models.items():
        target_of(model)  # which leaves imports and compiling out of the time
        seconds, fit = timed(model.fit, seed=1)
        best, ratios = fit.headline().iloc[0], ["", ""]
        if model.judges and not model.skipping:
            ratios = _against_clustered(fit)
        found, verdict = fit.convergence, bt.crosscheck(fit).verdict
        best = f"{best.name} ({best['p_best']:.2f})"
        row(name, f"{seconds:.1f}", best, f"{found.rhat:.3f}", found.divergences, verdict, *ratios)


def _against_clustered(fit):
    """The largest gap from the pooled log-worths, and the mean SD, both in clustered errors."""
    ours, pooled = fit.worth(), bt.fit_ml(fit.model.replace(judges=None)).clustered().worth()
    gap = abs(ours["log_worth"] - pooled["log_worth"]) / pooled["log_sd"]
    return [f"{gap.max():.2f}", f"{(ours['log_sd'] / pooled['log_sd']).mean():.2f}"]


def season_losses(games):
    """The log loss on who won each decided game after the first nine weeks."""
    days = (pd.to_datetime(games["date"]) - pd.to_datetime(games["date"]).min()).dt.days
    games = games.assign(won=np.sign(games["score1"] - games["score2"]))
    early, late = games[days < EARLY_DAYS], games[(days >= EARLY_DAYS) & (games["won"] != 0)]
    results = bt.Comparisons.from_long(
        early, first="team1", second="team2", response="won", scale=bt.Categories([1, 0, -1])
    )
    chances = {"Elo": late["elo_prob1"]}
    for name, data in (("Metric", real.nfl(early)), ("Win or loss", results)):
        table = bt.Model(data, position="~ 0 + I(1 - neutral)").fit(seed=1).predict(late)
        chances[name] = table["p_first"] / (1 - table["p_tie"])
    chances = pd.DataFrame(chances)
    return -np.log(chances.where(late["won"] > 0, 1 - chances, axis=0))


def forecasts():
    games = pd.read_csv(real.FOLDER / "nfl_games.csv").query("season >= 2010 and playoff == 0")
    losses = pd.concat(season_losses(season) for _, season in games.groupby("season"))
    print(f"\n{len(losses):,} games, seasons {games['season'].min()} to {games['season'].max()}\n")
    heading("Forecast", "Log loss", "Less the metric model's", "Standard error")
    for name, loss in losses.items():
        gap = loss - losses["Metric"]
        row(name, f"{loss.mean():.4f}", f"{gap.mean():+.4f}", f"{gap.sem():.4f}")


if __name__ == "__main__":
    default_fits()
    forecasts()
