"""The `bayes-bt` command."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TextIO

from bayes_bt.cli.advice import reword
from bayes_bt.cli.parser import build_parser
from bayes_bt.errors import ConvergenceWarning, DataError, ExtrapolationWarning, SpecError

REFUSED, INTERRUPTED = 2, 130


class _Outliving:
    """A stream whose reader may leave early, as `head` does, without ending the command."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except BrokenPipeError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The status is 2 for refused input, and 3 for a fit not to be trusted."""
    options = build_parser().parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    with redirect_stdout(_Outliving(sys.stdout)), redirect_stderr(_Outliving(sys.stderr)):
        return _run(options)


def _run(options: Namespace) -> int:
    from bayes_bt.cli.commands import COMMANDS

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ConvergenceWarning)
            warnings.simplefilter("always", ExtrapolationWarning)
            warnings.showwarning = lambda message, *_: print(
                f"warning: {reword(str(message))}", file=sys.stderr
            )
            return COMMANDS[options.command](options)
    except (DataError, SpecError) as error:
        print(f"error: {reword(str(error))}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
