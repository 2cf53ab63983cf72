"""Running one measurement in a fresh process, and printing tables for the docs."""

import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch


def fresh(function, *arguments, **environment):
    """The function's result in a new process, and that process's peak memory in GB."""
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, environment), ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(_with_memory, function, *arguments).result()


@contextmanager
def pool():
    """A process for each core, for studies of many small fits."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, threads), ProcessPoolExecutor(mp_context=spawn) as executor:
        yield executor


def timed(function, *arguments, **keywords):
    """Seconds taken, and the result."""
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def heading(*names):
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _with_memory(function, *arguments):
    result = function(*arguments)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
