"""Reading a table from a path, with every value left as the text that was written."""

import os
from pathlib import Path

import pandas as pd

from bayes_bt.errors import DataError

type Source = pd.DataFrame | str | os.PathLike[str]


def read_table(source: Source) -> pd.DataFrame:
    """A data frame as it is, or a file's table indexed by line number."""
    if isinstance(source, pd.DataFrame):
        frame = source
    else:
        try:
            frame = pd.read_csv(Path(source), dtype=str, keep_default_na=False)
        except (OSError, ValueError, TypeError) as error:
            raise DataError(
                f"Cannot read {source}: {error}. Give the path of a CSV file."
            ) from None
        frame.index = pd.RangeIndex(2, len(frame) + 2, name="line")
    if not len(frame):
        raise DataError("The table has no rows; give one with at least one comparison.")
    return frame
