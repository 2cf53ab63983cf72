"""Running refits one after another, or on any `concurrent.futures.Executor`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from bayes_bt.data.records import plural
from bayes_bt.progress import Meter, announce


def seeds(seed: int, count: int) -> list[int]:
    """A seed for each job, so that no result depends on where or in what order it is computed."""
    return np.random.SeedSequence(seed).generate_state(count).tolist()


def run_jobs[Outcome](
    jobs: Sequence[Callable[[], Outcome]],
    executor: Executor | None,
    purpose: str,
    progress: bool | None = True,
) -> list[Outcome | Exception]:
    """Each job's result, or the exception that it raised. One failure loses none of the others."""
    announce(f"Refitting {plural(len(jobs), 'time')}, {purpose}.", progress)
    meter, outcomes = Meter("Refitting", progress), []
    futures = [executor.submit(partial(_attempt, job)) for job in jobs] if executor else []
    try:
        for job in [future.result for future in futures] or jobs:
            outcomes.append(_attempt(job))
            meter.update(len(outcomes) / len(jobs))
    finally:
        for future in futures:
            future.cancel()
    return outcomes


def _attempt[Outcome](job: Callable[[], Outcome]) -> Outcome | Exception:
    try:
        return job()
    except Exception as error:
        return error
