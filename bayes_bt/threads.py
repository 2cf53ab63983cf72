"""Spreading NumPy work, which releases the GIL, over the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

# More would mostly wait for the GIL between array operations.
_MOST_THREADS = 4


def usable_cores() -> int:
    """The number of cores that this process may run on."""
    return os.process_cpu_count() or 1


def in_threads[A, B](
    function: Callable[[A], B], items: Sequence[A], threads: int | None = None
) -> Iterator[B]:
    """The function of each item, in order. By default there is a thread for each of a few cores."""
    threads = min(threads or min(usable_cores(), _MOST_THREADS), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    context = copy_context()  # which holds the caller's np.errstate
    with ThreadPoolExecutor(threads) as executor:
        yield from executor.map(lambda item: context.copy().run(function, item), items)
