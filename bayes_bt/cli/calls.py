"""Options as calls to the library. The same calls are run and printed, so the two cannot differ."""

import re
from argparse import Namespace
from functools import reduce
from typing import Any

import bayes_bt
from bayes_bt.cli.parser import items
from bayes_bt.data import columns
from bayes_bt.errors import SpecError, listing

_DERIVED = {"ratings": "rating", "times": "time", "ranks": "rank"}
_COLUMNS = ("first", "second", "judge", "count")
_ANSWERS = ("skipped", "not_shown", "scale", "levels", "winner_names", "tie")
# The arguments that name columns.
_NAMED = (
    *_COLUMNS,
    *("response", "winner", "loser", "item", "values", "pairs"),
    *("first_score", "second_score", "first_wins", "second_wins", "ties"),
)
# For each layout, the options that it needs and those that it also takes.
_LAYOUTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "response": (("first", "second"), ("response", *_COLUMNS, *_ANSWERS)),
    "scores": (("first", "second"), _COLUMNS),
    "wins": (("first", "second"), ("first", "second", "judge")),
    "winner": ((), ("winner", "loser", "strength", "strengths", "tie", *_COLUMNS)),
    "wide": ((), ("judge", "pair", "pair_table", *_ANSWERS)),
    "matrix": ((), ()),
    "ratings": (("scale",), ("item", "judge", "skipped", "scale")),
    "times": ((), ("item", "judge", "skipped")),
    "ranks": ((), ("item", "judge", "skipped")),
}
_METHODS = {"response": "long", "winner": "winners", "wins": "counts"} | dict.fromkeys(
    _DERIVED, "values"
)
_JUDGES = {
    "taste": {},
    "scale-use": {"taste": False, "scale_use": True},
    "both": {"scale_use": True},
    "skipping": {"taste": False},
}


class Call:
    """A call to something in `bayes_bt`, whose arguments may be calls too."""

    def __init__(self, name: str, /, *arguments: Any, **keywords: Any) -> None:
        self.name, self.arguments, self.keywords = name, arguments, keywords

    def __call__(self, *leading: Any) -> Any:
        function: Any = reduce(getattr, self.name.split("."), bayes_bt)
        return function(*leading, *map(_value, self.arguments), **_value(self.keywords))

    def source(self, *leading: str) -> str:
        """The call as Python, with these variables as its first arguments."""
        keywords = [f"{name}={value!r}" for name, value in self.keywords.items()]
        return f"bt.{self.name}({', '.join([*leading, *map(repr, self.arguments), *keywords])})"

    __repr__ = source


def given(options: Namespace, *names: str, **renamed: str) -> dict[str, Any]:
    """The options that the user set, under their keywords' names."""
    pairs = {name: name for name in names} | renamed
    values = {keyword: getattr(options, name) for keyword, name in pairs.items()}
    return {
        name: value for name, value in values.items() if value is not None and value is not False
    }


def assignments(texts: list[str] | None, option: str) -> dict[str, str]:
    """Repeated NAME=VALUE options."""
    if any("=" not in text for text in texts or ()):
        raise SpecError(f"{option} {listing(texts or ())} is not valid; write it as NAME=VALUE.")
    split = [
        text.split("=", 1) if option == "--prior" else text.rsplit("=", 1) for text in texts or ()
    ]
    return {name.strip(): value.strip() for name, value in split}


def literal(text: str) -> Any:
    """A number where the text is one."""
    number = columns.number(text)
    return text if number is None else int(number) if number % 1 == 0 else number


def reading_calls(options: Namespace) -> tuple[Call, Call]:
    """The call that reads the file, and the one that makes comparisons of its table."""
    chosen = [name for name in _LAYOUTS if getattr(options, name)]
    if len(chosen) != 1:
        raise SpecError(f"Say how the file is laid out with exactly one of {_flags(_LAYOUTS)}.")
    layout = chosen[0]
    needed, taken = _LAYOUTS[layout]
    if absent := [name for name in needed if getattr(options, name) is None]:
        raise SpecError(f"--{layout} needs {_flags(absent)} too.")
    every = {name for _, names in _LAYOUTS.values() for name in names}
    _refuse_idle(options, sorted(every - {*taken}), f"with --{layout}")

    keywords = given(options, *taken, "case_sensitive", "objects")
    if options.object_table:
        _refuse_idle(options, ["objects", "name"], "with --object-table")
        keywords["objects"] = options.object_table
    if options.name:
        _refuse_idle(options, ["objects"], "with --name")
        keywords["objects"] = assignments(options.name, "--name")
    if "levels" in taken or "scale" in keywords:
        keywords["scale"] = scale_call(options, keywords)
    keywords |= _layout_keywords(layout, options, keywords)

    reading = given(options, "where", "key", "sheet", "encoding", "delimiter", "decimal")
    named = [keywords[name] for name in _NAMED if name in keywords]
    if expected := [name for each in named for name in ([each] if isinstance(each, str) else each)]:
        reading["expecting"] = expected
    table = Call(
        "read_table", options.files[0] if len(options.files) == 1 else options.files, **reading
    )
    if "pair_table" in keywords:
        keywords["pairs"] = keywords.pop("pair_table")
    return table, Call(f"Comparisons.from_{_METHODS.get(layout, layout)}", **keywords)


def _layout_keywords(layout: str, options: Namespace, keywords: dict[str, Any]) -> dict[str, Any]:
    """The arguments that the layout's own options stand for."""
    listed = getattr(options, layout)
    if layout == "response":
        blocks = {name: items(keywords[name]) for name in ("first", "second", "response")}
        return blocks if all(len(names) > 1 for names in blocks.values()) else {}
    if layout == "scores":
        if len(listed) != 2:
            raise SpecError("--scores needs two columns, as in --scores home_goals,away_goals.")
        return dict(zip(("first_score", "second_score"), listed, strict=True))
    if layout == "wins":
        if len(listed) not in (2, 3):
            raise SpecError("--wins needs two columns, and a third for any ties.")
        return dict(zip(("first_wins", "second_wins", "ties"), listed, strict=False))
    if layout in _DERIVED:
        if all("=" in column for column in listed):
            return {"kind": _DERIVED[layout], "values": assignments(listed, f"--{layout}")}
        return {"kind": _DERIVED[layout], "values": listed[0] if len(listed) == 1 else listed}
    if "pair" in keywords:
        _refuse_idle(options, ["pair_table"], "with --pair")
        pairs = assignments(keywords.pop("pair"), "--pair")
        return {"pairs": {column: tuple(items(sides)) for column, sides in pairs.items()}}
    if len(keywords.get("strengths", ())) == 1:
        return {"strengths": literal(keywords["strengths"][0])}
    return {}


def model_call(options: Namespace) -> Call:
    """The call that makes the model of the data."""
    keywords = given(
        options, "worth", "residual", "position", objects="object_formula", groups="group"
    )
    beta = given(options, "precision", "ends", "centre", "squeeze_n")
    if options.family not in (None, "beta"):
        _refuse_idle(options, list(beta), f"with --family {options.family}")
    if options.family or beta:
        keywords["family"] = Call((options.family or "beta").capitalize(), **beta)
    if missing := _missing(options):
        keywords["missing"] = missing
    if options.dependence:
        keywords["dependence"] = Call("Dependence", by=options.dependence)
    if options.judges == "none":
        _refuse_idle(options, ["no_skip_tendencies"], "with --judges none")
    if options.no_skip_tendencies:
        effects = _JUDGES.get(options.judges, {})
        keywords["judges"] = Call("JudgeEffects", **effects, skipping=False)
    elif options.judges not in (None, "auto"):
        effects = _JUDGES.get(options.judges, {})
        keywords["judges"] = None if options.judges == "none" else Call("JudgeEffects", **effects)
    if options.classes is None:
        _refuse_idle(options, ["membership"], "without --classes")
    else:
        keywords["classes"] = Call("LatentClasses", options.classes, **given(options, "membership"))
    if options.prior:
        keywords["priors"] = {
            n: _prior(v) for n, v in assignments(options.prior, "--prior").items()
        }
    return Call("Model", **keywords)


def _value(argument: Any) -> Any:
    if isinstance(argument, dict):
        return {name: _value(item) for name, item in argument.items()}
    return argument() if isinstance(argument, Call) else argument


def _flags(names: Any) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names)


def _refuse_idle(options: Namespace, names: list[str], when: str) -> None:
    if idle := given(options, *names):
        raise SpecError(f"{_flags(idle)} would do nothing {when}; remove it.")


def scale_call(options: Namespace, keywords: dict[str, Any]) -> Call:
    """The scale, whose options are taken out of the keywords."""
    scale, levels, names = (
        keywords.pop(name, None) for name in ("scale", "levels", "winner_names")
    )
    if sum(choice is not None for choice in (scale, levels, names)) != 1:
        raise SpecError(
            "Give --scale=FIRST,SECOND for a metric answer, --levels for categories, or "
            "--winner-names."
        )
    if names:
        return Call("Winners", **{"tie": keywords.pop("tie")} if options.tie else {})
    _refuse_idle(options, ["tie"], "without --winner-names")
    if levels:
        spellings = [[literal(word.strip()) for word in level.split("|")] for level in levels]
        return Call("Categories", [words[0] if len(words) == 1 else words for words in spellings])
    values = [literal(text) for text in scale]
    if len(values) != 2 or any(isinstance(value, str) for value in values):
        raise SpecError(
            "--scale takes two numbers, as in --scale=-50,50. For categories use --levels."
        )
    return Call("Metric", first=values[0], second=values[1])


def _missing(options: Namespace) -> Call | None:
    if options.missing != "mnar":
        _refuse_idle(options, ["slope", "form", "indifference"], "without --missing mnar")
    if options.missing not in ("mcar", "mnar"):
        idle = ["missing_by", "missing_formula", "affected", "no_skip_tendencies"]
        _refuse_idle(options, idle, "without --missing mcar or mnar")
        return options.missing and Call("CompleteCases")
    keywords = given(
        options, "affected", "form", "indifference", by="missing_by", formula="missing_formula"
    )
    if options.slope:
        keywords["slopes"] = {
            tuple(items(name)) if options.missing_by == "pair" else name: literal(value)
            for name, value in assignments(options.slope, "--slope").items()
        }
    return Call(options.missing.upper(), **keywords)


def _prior(text: str) -> Call:
    if not (parsed := re.fullmatch(r"(\w+)\s*\((.*)\)", text)):
        raise SpecError(f"--prior {text!r} is not valid; write it as 'worth=Normal(sigma=1)'.")
    parameters = assignments(parsed[2].split(",") if parsed[2].strip() else None, "--prior")
    return Call("Prior", parsed[1], **{n: literal(v.strip("'\"")) for n, v in parameters.items()})
