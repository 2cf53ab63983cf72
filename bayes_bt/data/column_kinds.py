"""What a covariate seems to be, from its name and its values."""

import re

import numpy as np
import pandas as pd

from bayes_bt.data.records import Records

_IDS = re.compile(
    r"(.* )?(id|code|zip|postcode)|id .*"
    r"|(prompt|scene|classroom|room|school|site|cent(re|er)|clinic|hospital|lab|item|question|task"
    r"|topic|stimulus|image|video|group|cluster|batch|team|teacher|interviewer|household|country"
    r"|region|district|city|judge|subject|participant|respondent|rater|observer|annotator|worker"
    r"|student|user) ?(id|no|nr|num|number|index)?"
)
_OUTCOMES = re.compile(
    r"\b(rt|reaction|latency|duration|scores?|goals|points|margin|result|outcome|winner|won"
    r"|correct|accuracy|confidence|response|answer|choice|chosen|rating)\b"
)


def is_number(values: pd.Series) -> bool:
    """Whether a formula would take the column as a quantity."""
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def is_whole(values: pd.Series) -> bool:
    """Whether the column holds whole numbers alone, blanks aside."""
    return is_number(values) and not (values % 1 > 0).any()


def holds_ids(values: pd.Series) -> bool:
    """Whether the numbers only name things. Values alone cannot tell ids from ages."""
    return named_as_ids(values.name) and is_whole(values)


def named_as_ids(name: object) -> bool:
    """Whether the name is one such as "prompt" or "classroom_id"."""
    return bool(_IDS.fullmatch(_words(name)))


def named_as_outcome(name: object) -> bool:
    """Whether the name is that of something recorded along with an answer."""
    return bool(_OUTCOMES.search(_words(name)))


def holds_judges(data: Records, level: np.ndarray) -> bool:
    """Whether there are several judges, and each one's rows all have one level."""
    return len(data.judges) > 1 and bool((level == level[data.first_rows][data.judge]).all())


def _words(name: object) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W\d_]+", spaced.casefold()))
