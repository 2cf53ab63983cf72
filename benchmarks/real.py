"""Other people's data, read in place. docs/validation.md says where each file comes from."""

import os
from pathlib import Path

import bayes_bt as bt

FOLDER = Path(os.environ.get("BAYES_BT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def nfl(source=None):
    if source is None:
        source = bt.read_table(FOLDER / "nfl_games.csv", where="season >= 2010")
    return bt.Comparisons.from_scores(
        source, first="team1", second="team2", first_score="score1", second_score="score2"
    )


def tournesol():
    return bt.Comparisons.from_long(
        bt.read_table(FOLDER / "tournesol.csv", where="criteria == largely_recommended"),
        first="video_a",
        second="video_b",
        response="score",
        judge="public_username",
        scale=bt.Metric(first=-10, second=10),
        case_sensitive=True,
    )


def llmfao():
    return bt.Comparisons.from_long(
        FOLDER / "llmfao_crowd.csv",
        first="left",
        second="right",
        response="winner",
        judge="worker",
        scale=bt.Categories(["left", "tie", "right"]),
    )


def tone_mapping():
    return bt.Comparisons.from_long(
        FOLDER / "tone_mapping.csv",
        first="condition_A",
        second="condition_B",
        response="is_A_selected",
        judge="observer",
        scale=bt.Categories([1, 0]),
    )


def learnemo():
    return _wide("learnemo", ["joy", "pride", "anger", "anxiety", "boredom"], [0, 1, 2])


def immig():
    return _wide("immig", ["crimRate", "position", "socBurd", "culture"], [1, 0, -1])


def trdel():
    return _wide("trdel", ["CO", "TV", "PA", "AU", "CL"], [1, 2])


def _wide(name, objects, levels):
    path = FOLDER / f"{name}.csv"
    return bt.Comparisons.from_wide(path, objects=objects, scale=bt.Categories(levels))
