"""The `bayes-bt` command."""

import sys
import warnings
from collections.abc import Sequence

from bayes_bt.cli.parser import build_parser
from bayes_bt.errors import ConvergenceWarning, DataError, SpecError

REFUSED, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The status is 2 for refused input, and 3 for a fit not to be trusted."""
    options = build_parser().parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    from bayes_bt.cli.commands import COMMANDS

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ConvergenceWarning)
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            return COMMANDS[options.command](options)
    except (DataError, SpecError) as error:
        print(f"error: {error}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
