"""Simulated surveys: two from the papers' published estimates, and two of judges who differ."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_bt.components.judges import JudgeEffects
from bayes_bt.data.comparisons import Comparisons
from bayes_bt.data.records import standard_pairs
from bayes_bt.data.scales import Categories, Metric
from bayes_bt.design.grid import couples
from bayes_bt.families import Beta
from bayes_bt.model import Model
from bayes_bt.published import bbtr, pattern

EMOTIONS = ["joy", "pride", "anger", "anxiety", "boredom"]
QUALITIES = ["ST", "CM", "AC", "SU", "VA"]
FRUITS = ["mango", "cherry", "apple", "pear", "grapefruit"]
FILTERS = ["vivid", "warm", "soft", "plain", "faded"]
SCENES = ["beach", "forest", "street", "portrait", "night", "snow", "market", "indoor"]

# Grand and Dittrich, Table 2, in their signs. The rows are the intercept, female and cab.
_EMOTION_LAMBDAS = [
    [0.434, 0.241, -0.027, 0.268, 0],
    [-0.318, -0.573, -0.083, -0.492, 0],
    [-0.005, -0.003, 0.010, 0.022, 0],
]
_EMOTION_MAIN_EFFECTS = [-0.096, -0.203, -0.002]
_EMOTION_LOG_PRECISION = [0.960, 0.511, 0.004]

# Dittrich, Francis, Hatzinger and Katzenbeisser, Table 6: the MNAR model with dependencies.
_QUALITY_LAMBDAS = [0.273, -0.087, 0.147, 0.129, 0]
_QUALITY_THETAS = [
    [-0.116, 0.200, -0.028, -0.073, -0.155, -0.007],
    [0.231, -0.401, 0.104, 0.040, 0.171, -0.173],
    [0.056, -0.221, -0.103, 0.020, 0.179, 0.128],
    [-0.041, 0.111, -0.117, 0.017, 0.109, 0.145],
    [0.029, 0.037, 0.045, -0.105, 0.027, -0.033],
]
_QUALITY_ALPHAS = [-2.427, -1.856, -1.866, -2.189, -1.481]
_QUALITY_BETAS = [0.552, -0.305, 0.276, 0.566, 0.120]


def emotions(students: int = 111, *, taste: float = 0, seed: int = 0) -> pd.DataFrame:
    """Simulated slider marks for five emotions, from -50 (the left one) to 50 (the right one).

    The columns are student, sex, cab (a centred ability score), left, right and mark. `taste` is
    the standard deviation of each student's own log-worths; the paper's model has none.

    Examples
    --------
    >>> bt.examples.emotions(20, taste=0.5).shape
    (200, 6)
    """
    rng = np.random.default_rng(seed)
    judges = pd.DataFrame(
        {
            "student": [f"s{number:03}" for number in range(1, students + 1)],
            "sex": pd.Categorical.from_codes(rng.integers(2, size=students), ["male", "female"]),
            "cab": rng.normal(0, 10, students).round().astype(int),
        }
    )
    first, second = (np.array(EMOTIONS)[side] for side in standard_pairs(len(EMOTIONS)))
    frame = judges.merge(pd.DataFrame({"left": first, "right": second, "mark": 1}), how="cross")
    blank = Comparisons.from_long(
        frame, first="left", second="right", response="mark", judge="student", scale=Metric(-50, 50)
    )
    family = Beta(precision="~ sex + cab", ends="squeeze", centre="value")
    values: dict[str, object] = {
        "log_worth": -np.array(_EMOTION_LAMBDAS),
        "position": -np.array(_EMOTION_MAIN_EFFECTS),
        "log_precision": _EMOTION_LOG_PRECISION,
    }
    model = bbtr(blank, "~ sex + cab", family=family)
    if taste:
        model, values["taste_scale"] = model.replace(judges=JudgeEffects()), taste
    drawn = model.simulate(values, seed=int(rng.integers(2**31)))
    return frame.assign(mark=blank.scale.answers(drawn.share).round().astype(int))


def teachers(students: int = 239, *, seed: int = 0) -> pd.DataFrame:
    """Simulated choices between five teacher qualities, one row for each student.

    The columns are the pairs of `QUALITIES` in standard order: 1 for the first quality, -1 for the
    second, and blank for a skip.

    Examples
    --------
    >>> bt.examples.teachers().columns[:3].tolist()
    ['ST:CM', 'ST:AC', 'CM:AC']
    """
    pairs = [f"{QUALITIES[a]}:{QUALITIES[b]}" for a, b in zip(*standard_pairs(5), strict=True)]
    frame = pd.DataFrame(1, range(students), pairs)
    blank = Comparisons.from_wide(frame, objects=QUALITIES, scale=Categories([1, -1]))
    values = {
        "log_worth": 2 * np.array(_QUALITY_LAMBDAS),
        "dependence": np.ravel(_QUALITY_THETAS) * couples(5)["sign"].to_numpy(),
        "skip": _QUALITY_ALPHAS,
        "slope": _QUALITY_BETAS,
    }
    drawn = pattern(blank, "mnar", dependence=True).simulate(values, seed=seed)
    answers = blank.scale.answers(drawn.share).reshape(students, -1)
    return pd.DataFrame(answers, columns=pairs).astype("Int64")


def fruit(tasters: int = 120, *, seed: int = 0) -> pd.DataFrame:
    """Simulated choices between five fruits, by tasters who differ as much as real ones do.

    The columns are taster, left, right and choice, which is "left" or "right". A typical taster's
    log-worths are 2, 1, 0, -1 and -2 in the order of `FRUITS`, and the taste scale is 2.5.

    Examples
    --------
    >>> bt.examples.fruit().columns.tolist()
    ['taster', 'left', 'right', 'choice']
    """
    rng = np.random.default_rng(seed)
    pairs = np.tile(np.array(FRUITS)[np.transpose(standard_pairs(len(FRUITS)))], (tasters, 1))
    frame = pd.DataFrame(rng.permuted(pairs, axis=1), columns=["left", "right"])
    frame.insert(0, "taster", [f"t{at // 10 + 1:03}" for at in range(len(frame))])
    truth = {"log_worth": [2, 1, 0, -1, -2], "taste_scale": 2.5}
    return _with_choices(frame, FRUITS, truth, rng)


def filters(viewers: int = 16, *, seed: int = 0) -> pd.DataFrame:
    """Simulated choices between five photo filters, by viewers who each see eight scenes.

    The columns are viewer, scene, left, right and choice. The typical log-worths run from 1 to -1
    in the order of `FILTERS`. Scenes shift them by 0.8 and tastes by 0.5.

    Examples
    --------
    >>> bt.examples.filters()["scene"].nunique()
    8
    """
    rng = np.random.default_rng(seed)
    pairs = np.array(FILTERS)[np.transpose(standard_pairs(len(FILTERS)))]
    rows = [
        (f"v{viewer + 1:02}", scene, *rng.permutation(pair))
        for viewer in range(viewers)
        for scene in SCENES
        for pair in pairs
    ]
    frame = pd.DataFrame(rows, columns=["viewer", "scene", "left", "right"])
    truth = {"log_worth": [1, 0.5, 0, -0.5, -1], "taste_scale": 0.5, "scene_scale": 0.8}
    return _with_choices(frame, FILTERS, truth, rng, groups=("scene",))


def _with_choices(
    frame: pd.DataFrame,
    objects: list[str],
    truth: Mapping[str, object],
    rng: np.random.Generator,
    groups: tuple[str, ...] = (),
) -> pd.DataFrame:
    """The frame, whose first column names the judges, with a choice of "left" or "right"."""
    blank = Comparisons.from_long(
        frame.assign(choice="left"),
        first="left",
        second="right",
        response="choice",
        judge=frame.columns[0],
        scale=Categories(["left", "right"]),
        objects=objects,
    )
    model = Model(blank, judges=JudgeEffects(), groups=groups)
    drawn = model.simulate(truth, seed=int(rng.integers(2**31)))
    return frame.assign(choice=blank.scale.answers(drawn.share))
