"""Saying what a long job is doing. Plain lines go to standard error, so a pipe shows them too."""

import sys
from time import monotonic

# Before this share is done, a job's start-up makes the time left look far too long.
_TELLING_SHARE = 0.02


def announce(message: str, progress: bool | None = True) -> None:
    """Print one line, unless `progress` is False."""
    if progress is not False:
        print(message, file=sys.stderr, flush=True)


class Meter:
    """Says how far a job has come: first after five seconds, and then less and less often."""

    def __init__(self, doing: str, progress: bool | None = True) -> None:
        self._doing, self._progress = doing, progress
        self._start, self._due = monotonic(), 5.0

    def update(self, done: float) -> None:
        """Take note of the share that is done."""
        elapsed = monotonic() - self._start
        if elapsed >= self._due and _TELLING_SHARE <= done < 1:
            self._due = elapsed + min(elapsed, 30)
            left = elapsed * (1 - done) / done
            announce(
                f"{self._doing}: {done:.0%} done, about {duration(left)} left.", self._progress
            )


def duration(seconds: float) -> str:
    """A rough length of time in words."""
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} minutes"
