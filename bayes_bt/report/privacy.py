"""Keeping the judges' names out of a page that is passed on."""

import re

import pandas as pd

from bayes_bt.data import columns
from bayes_bt.model import Model

HIDDEN = "(a judge)"


class Names:
    """Where a model's judges would be named. If they are `shown`, nothing is hidden.

    Attributes
    ----------
    columns
        Covariates whose values stand for single judges, such as a copy of the judge column.
    """

    def __init__(self, model: Model, *, shown: bool) -> None:
        data = model.source
        self._role = data.roles.get("judge")
        self._names = [] if shown else [columns.text(name) for name in data.judges]
        self._objects = set(data.objects)
        judges = pd.Series(data.judges[data.judge].map(columns.text)) if self._names else None
        self.columns = [
            name
            for name in sorted(model.design.covariates)
            if judges is not None and _stands_for(data.covariates[name], judges)
        ]

    def hidden(self, text: str) -> str:
        """A message less the names, which reach it as files, row labels or a filter's values."""
        present = [name for name in self._names if name in text]
        for name in sorted(present, key=len, reverse=True):
            word = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
            if self._role:  # as in a filter on the judge column
                clause = rf"(\b{re.escape(self._role)}\W*(?:[=!<>]=?|\bin\b)[^.;:]*?){word}"
                text = re.sub(clause, rf"\1{HIDDEN}", text)
            if name in self._objects:
                continue
            # A short name or a small number is more often an ordinary word or a count.
            if len(name) < (5 if name.isdigit() else 3 if name.isalpha() else 2):
                word = rf"'{re.escape(name)}'|(?<=of ){re.escape(name)}(?=\.[a-z])"
            text = re.sub(word, HIDDEN, text)
        return text

    def without_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of coefficients, less those of single judges."""
        for name in self.columns:
            table = table[~table.index.str.contains(rf":.*(?<!\w){re.escape(name)}(?!\w)")]
        return table


def _stands_for(values: pd.Series, judges: pd.Series) -> bool:
    text = values.astype(object).map(columns.text).to_numpy()
    if (text == judges.to_numpy()).all():
        return True
    one_each = len({*zip(text, judges, strict=True)}) == len({*text}) == judges.nunique()
    return one_each and not pd.api.types.is_numeric_dtype(values)
