"""`bayes-bt next`. The library is imported only when the command runs, so that help is instant."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import bayes_bt as bt
from bayes_bt.errors import NoRowsError, SpecError


def add_options(parser: ArgumentParser) -> None:
    """The command's own options. It also takes those with which `fit` reads a file."""
    parser.add_argument("files", nargs="*", metavar="FILE", help="the answers so far, if any")
    add = parser.add_argument_group("the next pairs").add_argument
    add("-n", type=int, required=True, metavar="N", help="how many pairs")
    add("--for-judge", metavar="NAME", help="who will answer them; the column is --judge")
    add("--goal", choices=["all", "best"], help="all the worths (the default), or the best object")
    add("--top", type=int, metavar="K", help="seek the best K objects")
    add("--new-object", action="append", metavar="NAME", help="one not yet seen; repeat it")
    add("--forbid", action="append", metavar="A,B", help="a pair never to ask; repeat it")
    add("--forbidden", metavar="FILE", help="a table of such pairs: first and second")
    add(
        "--pending",
        action="append",
        metavar="FILE",
        help="pairs handed out and not yet answered, as this command writes them",
    )
    add("--repeats", action="store_true", help="a batch or a judge may get a pair again")
    add("--family", choices=["beta", "categorical", "cumulative"], help="by default by the scale")
    add("--half-width", type=float, metavar="W", help="say how many more answers this needs")
    add("--seed", type=int, metavar="N", help="by default a fresh one, which is printed")
    add("--out", metavar="FILE", help="write the pairs to this CSV file, and not to the screen")
    add("--overwrite", action="store_true", help="replace an earlier file")


def next_pairs(options: Namespace) -> int:
    """Write the next pairs, from the answers so far."""
    from bayes_bt.cli import output
    from bayes_bt.cli.advice import reword
    from bayes_bt.cli.parser import items

    def remark(text: object) -> None:
        print(text, file=sys.stderr if options.out is None else sys.stdout)

    if options.out is not None:
        output.refuse_unwritable([Path(options.out)], overwrite=options.overwrite)
    design, reading = _design(options)
    design.forbid([items(pair) for pair in options.forbid or ()])
    if options.forbidden and (table := _rows(bt.read_table, options.forbidden)) is not None:
        design.forbid(table)
    for path in options.pending or ():
        if (table := _rows(bt.read_table, path)) is not None:
            design.add_pending(table)
    status = design.status(options.half_width)
    pairs = design.ask(options.n, options.for_judge)
    remark(f"{reword(reading)}\n{status}\nThe seed is {design.seed}.")
    if options.out is None:
        pairs.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        Path(options.out).parent.mkdir(parents=True, exist_ok=True)
        output.write_csv(pairs, Path(options.out))
        remark(f"Wrote {options.out}.")
    return 0


def _design(options: Namespace) -> tuple[bt.AdaptiveDesign, str]:
    """The design with every object and answer, and in words what was read."""
    from bayes_bt.cli import calls
    from bayes_bt.data.assembly import read_objects
    from bayes_bt.data.columns import text

    settings = calls.given(options, "goal", "top", "repeats", "seed")
    if options.family:
        settings["family"] = getattr(bt, options.family.capitalize())()
    listed = options.objects or options.object_table or calls.assignments(options.name, "--name")
    names = [*(read_objects(listed).index if listed else ()), *map(text, options.new_object or ())]
    names = list(dict.fromkeys(names))
    data, words = _answers(options, may_be_absent=bool(names))
    if data is not None:
        new = [name for name in names if name not in data.objects]
        return bt.AdaptiveDesign.from_comparisons(data, new_objects=new, **settings), words
    if not names:
        raise SpecError(f"{words} Name the objects with --objects or --object-table.")
    # The first pairs are alike on any scale, so none need be given.
    scale = bt.Categories([1, -1])
    if given := calls.given(options, "scale", "levels"):
        scale = calls.scale_call(options, given)()
    return bt.AdaptiveDesign(names, scale, **settings), words


def _answers(options: Namespace, *, may_be_absent: bool) -> tuple[bt.Comparisons | None, str]:
    from glob import glob

    from bayes_bt.cli import calls

    if not options.files:
        return None, "No file of answers was given."
    reading, layout = calls.reading_calls(options)
    paths = [Path(name).expanduser() for name in options.files]
    if may_be_absent and not any(path.exists() or glob(str(path)) for path in paths):
        return None, f"There is no file {paths[0]}, so these pairs start a new study."
    if (table := _rows(reading)) is None:
        return None, "The file has no answers yet."
    data = layout(table)
    if options.component is not None:
        data = data.component(options.component or None)
    if options.for_judge is not None and not len(data.judges):
        raise SpecError("--for-judge needs to know who gave the earlier answers; add --judge COL.")
    return data, str(data)


def _rows(read: Any, *arguments: str) -> Any:
    """The table that a reader gives, or None if it has only a header."""
    try:
        return read(*arguments)
    except NoRowsError:
        return None
