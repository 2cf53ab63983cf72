"""What a reader is asked for, and what it records beside the cells.

A table's `attrs` may hold:

notes, doubts
    Sentences on what was passed over, and on what looks wrong.
labels, user_missing
    By column: the label of each code, and the codes that the file declares to be missing.
questions
    By column: the text of the survey's question.
absent
    By column: the files that lack it.
decimal, semicolons
    The decimal mark that the user named, and whether semicolons separate the cells.
"""

from typing import Any, NamedTuple

import pandas as pd


class Request(NamedTuple):
    """The options of `read_table`. `wanted` holds the expected column names, in lower case."""

    wanted: set[str]
    sheet: str | None
    encoding: str | None
    delimiter: str | None


class Facts(dict[Any, Any]):
    """A mapping by column. pandas copies `attrs` at every step, which for these would be slow."""

    def __deepcopy__(self, memo: object) -> Facts:
        return self


def remark(frame: pd.DataFrame, kind: str, sentence: str) -> None:
    """Add to the table's "notes" or its "doubts"."""
    frame.attrs[kind] = [*frame.attrs.get(kind, ()), sentence]


def fact(values: pd.Series, kind: str) -> Any:
    """What the reader recorded of this kind about one column; empty if nothing."""
    return values.attrs.get(kind, {}).get(values.name, {})
