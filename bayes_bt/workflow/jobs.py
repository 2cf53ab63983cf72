"""Running refits one after another, or on any `concurrent.futures.Executor`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np


def seeds(seed: int, count: int) -> list[int]:
    """A seed for each job, so that no result depends on where or in what order it is computed."""
    return np.random.SeedSequence(seed).generate_state(count).tolist()


def run_jobs[Outcome](
    jobs: Sequence[Callable[[], Outcome]], executor: Executor | None
) -> list[Outcome | Exception]:
    """Each job's result, or the exception that it raised. One failure loses none of the others."""
    if executor is None:
        return [_attempt(job) for job in jobs]
    futures = [executor.submit(partial(_attempt, job)) for job in jobs]
    try:
        return [_attempt(future.result) for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _attempt[Outcome](job: Callable[[], Outcome]) -> Outcome | Exception:
    try:
        return job()
    except Exception as error:
        return error
