"""`bayes-bt design`: a balanced design for a survey tool."""

from argparse import Namespace
from pathlib import Path

import bayes_bt as bt
from bayes_bt.cli import output
from bayes_bt.fitting.sampling import choose_seed


def design(options: Namespace) -> int:
    """Write which pairs to show each judge."""
    path, seed = Path(options.out), choose_seed(options.seed)
    output.refuse_unwritable([path], overwrite=options.overwrite)
    table = bt.balanced_design(
        options.objects, options.judges, options.pairs, seed=seed, wide=options.wide
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    output.write_csv(table, path)
    print(f"Wrote {path}, with seed {seed}.")
    return 0
