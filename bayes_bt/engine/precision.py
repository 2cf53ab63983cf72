"""How finely draws are kept."""

import numpy as np

_MAX_DOUBLES = 20_000_000


def float_type(size: int) -> type[np.floating]:
    """Single precision for many draws: it halves the memory, and is far finer than their noise."""
    return np.float64 if size <= _MAX_DOUBLES else np.float32
