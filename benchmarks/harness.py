"""Running one measurement in a fresh process, and printing tables for the docs."""

import argparse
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
def pool(processes=None):
    """A process for each core, for studies of many small fits."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    spawn = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, threads), ProcessPoolExecutor(processes, spawn) as executor:
        yield executor


def row_parser(description, rows):
    """A command line that takes the names of some of these rows, and by default all."""

    def known(name):
        if name not in rows:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(rows)}")
        return name

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("rows", nargs="*", type=known, default=list(rows), help=", ".join(rows))
    return parser


def study_parser(description, rows):
    """The same, for a study of many fits."""
    parser = row_parser(description, rows)
    parser.add_argument("--replications", type=int, help="fits for each row")
    parser.add_argument("--sampler", default="auto", help="as in model.fit")
    parser.add_argument("--processes", type=int, help="by default one for each core")
    return parser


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
