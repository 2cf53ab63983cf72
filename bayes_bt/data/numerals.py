"""Reading a column as numbers, by the evidence of its own cells."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_bt.data import columns, labels
from bayes_bt.data.columns import Key
from bayes_bt.data.tables import fact
from bayes_bt.errors import DataError, listing

_SIGN = "[-+\N{MINUS SIGN}]?"
# For each decimal mark, how a number is written and what separates its thousands.
_FORMS = {
    ",": (re.compile(_SIGN + r"(\d*|[1-9]\d{0,2}([. ]\d{3})+)(,\d+(e[-+]?\d+)?)?", re.I), "[. ]"),
    ".": (re.compile(_SIGN + r"[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?"), "[, ]"),
}
_COULD_BE_THOUSANDS = re.compile(_SIGN + r"[1-9]\d{0,2}[.,]\d{3}")
ADVICE = "If numbers have a decimal comma or thousands, name the mark with decimal= (--decimal)."


def keys_of(values: pd.Series) -> tuple[np.ndarray, list[object], list[Key]]:
    """Each row's position among the distinct values, those values, and their keys."""
    codes, uniques = columns.distinct(values)
    keys = [columns.key(value) for value in uniques]
    if mark := values.attrs.get("decimal") or _decimal_mark(values, uniques, keys):
        form, separators = _FORMS[mark]
        for at, value in enumerate(uniques):
            if isinstance(value, str) and form.fullmatch(written := columns.text(value)):
                keys[at] = columns.key(re.sub(separators, "", written).replace(",", "."))
    elif values.attrs.get("semicolons") and _could_be_thousands(uniques, keys):
        # Left as text, so that it is refused wherever a number is needed.
        keys = [
            v if isinstance(v, str) and "." in v else k for v, k in zip(uniques, keys, strict=True)
        ]
    return codes, uniques, keys


def amounts(
    values: pd.Series, *, whole: bool, blank_allowed: bool, skipped: Iterable[object] = ()
) -> np.ndarray:
    """A column of counts or scores, none negative. An allowed blank or a skip becomes NaN."""
    codes, uniques, keys = keys_of(labels.without_user_missing(values))
    parsed = np.array([np.nan if isinstance(key, str) else key for key in keys], dtype=float)
    good = np.isfinite(parsed) & (parsed >= 0)
    if whole:
        # A count written as 1.000 may be one or a thousand.
        written = zip(map(columns.text, uniques), parsed, strict=True)
        good &= [n >= 1000 or not re.fullmatch(r"[1-9]\d{0,2}[.,]000", text) for text, n in written]
        good &= (parsed == np.floor(parsed)) & (parsed < 2**53)
    if blank_allowed:
        absent, named = columns.ABSENT | columns.code_keys(skipped), fact(values, "labels")
        pairs = zip(keys, uniques, strict=True)
        blank = np.array(
            [k in absent or (named and columns.key(named.get(v, v)) in absent) for k, v in pairs],
            dtype=bool,
        )
        good, parsed = good | blank, np.where(blank, np.nan, parsed)
    if not good.all():
        bad = [columns.text(uniques[at]) for at in np.flatnonzero(~good)]
        raise DataError(
            f"Column {values.name!r} holds {listing(bad)} in "
            f"{columns.places(values, ~good[codes])}. Correct it: each value must be a "
            f"{'whole ' if whole else ''}number, 0 or more."
            + (f" {ADVICE}" if re.search(r"\d[.,]\d{3}", " ".join(bad)) else "")
        )
    return parsed[codes]


def _decimal_mark(values: pd.Series, uniques: list[object], keys: list[Key]) -> str | None:
    """The mark that some cell, or the semicolons between the cells, show and no cell denies."""
    if any(isinstance(k, str) and "." in k and _FORMS["."][0].fullmatch(k) for k in keys):
        return "."
    form = _FORMS[","][0]
    commas = [key for key in keys if isinstance(key, str) and "," in key and form.fullmatch(key)]
    if not commas:
        return None
    shown = values.attrs.get("semicolons") or not all(map(_COULD_BE_THOUSANDS.fullmatch, commas))
    denied = any(
        isinstance(value, str)
        and not isinstance(key, str)
        and "." in value
        and not form.fullmatch(value)
        for value, key in zip(uniques, keys, strict=True)
    )
    return "," if shown and not denied else None


def _could_be_thousands(uniques: list[object], keys: list[Key]) -> bool:
    """Whether the numbers are whole but for some, such as 1.200, that may be whole too."""
    numbers = [
        str(value) for value, key in zip(uniques, keys, strict=True) if not isinstance(key, str)
    ]
    dotted = [number for number in numbers if "." in number]
    return 0 < len(dotted) < len(numbers) and all(map(_COULD_BE_THOUSANDS.fullmatch, dotted))
