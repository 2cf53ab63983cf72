"""Checking that a formula is only a formula.

formulaic evaluates a term as Python, so each term is held against a list of allowed syntax first.
The check is the same for a typed formula and a saved one: whatever fits can be loaded again.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term

from bayes_bt.errors import SpecError

FUNCTIONS = frozenset(
    "C I center scale standardize poly bs cr cc log log2 log10 exp "  # noqa: SIM905
    "np.log np.log1p np.exp np.sqrt np.abs np.minimum np.maximum "
    "contr.treatment contr.sum contr.helmert contr.diff contr.poly Treatment Sum".split()
)
MAX_TERMS = 500
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr)
_MAX_LENGTH = 2000
_MAX_SIZE_ARGUMENT = 100
_MAX_PRODUCTS = 100_000
_HIDDEN = re.compile(r"_tick_(\w+?)_tock_")
_ADVICE = "Give a right-hand side, such as '~ sex + age'; put an unusual name in `backticks`."


@dataclass(frozen=True)
class CheckedFormula:
    """A safe formula, in which each mention of a column has an alias of its own.

    So no column hides a function or needs quoting. And no two calls read alike, of which formulaic
    would let only one remember what it learned from the fitted rows.

    Attributes
    ----------
    aliases
        The column that each alias stands for.
    labels
        Each factor's code, and how the user wrote it.
    categorical
        The columns that are wrapped in C().
    """

    formula: SimpleFormula
    aliases: dict[str, str]
    labels: dict[str, str]
    categorical: frozenset[str]

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that the formula reads."""
        return tuple(dict.fromkeys(self.aliases.values()))

    def as_written(self, text: str) -> str:
        """A name or a message from formulaic, in the user's words."""
        words = self.aliases | self.labels
        codes = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        return re.sub(codes, lambda found: words[found[0]], text)


def check_formula(source: str, argument: str) -> CheckedFormula:
    """Parse a right-hand side such as "~ sex + log(age)" without evaluating any of it."""
    formula = _parse(source, argument)
    aliases: dict[str, str] = {}
    labels: dict[str, str] = {}
    categorical: set[str] = set()

    def alias(name: str) -> str:
        aliases[new := f"_column_{len(aliases)}_"] = name
        return new

    def aliased(factor: Factor) -> Factor:
        if factor.eval_method.value == "literal":
            return factor
        code: str | None
        if factor.eval_method.value == "lookup":
            code = alias(written := _HIDDEN.sub(r"\1", factor.expr))
        else:
            before = len(aliases)
            code = _safe_code(written := _HIDDEN.sub(r"`\1`", factor.expr), alias)
            categorical.update([*aliases.values()][before:] if written.startswith("C(") else ())
        if code is None:
            raise SpecError(
                f"{argument}={source!r}: the term {written!r} is not allowed. A term may "
                f"hold columns, arithmetic, comparisons and {', '.join(sorted(FUNCTIONS))}. "
                "Compute anything else as a column of the data."
            )
        labels[code] = written
        return Factor(code, eval_method=factor.eval_method)

    factors = {f: aliased(f) for f in dict.fromkeys(f for term in formula for f in term.factors)}
    terms = [Term(factors[factor] for factor in term.factors) for term in formula]
    rewritten = SimpleFormula(terms, _ordering="none")
    return CheckedFormula(rewritten, aliases, labels, frozenset(categorical))


def _parse(source: str, argument: str) -> SimpleFormula:
    if not isinstance(source, str) or len(source) > _MAX_LENGTH:
        raise SpecError(f"{argument}={source!r:.80} is not a formula. {_ADVICE}")
    if re.search(r"\(\s*1\s*\|", source):
        raise SpecError(f"{argument}={source!r}: judge effects go in judges=JudgeEffects().")
    # formulaic mangles a quoted name that is a Python keyword, or part of a function's name.
    hidden = re.sub(
        "`([^`]*)`",
        lambda name: f"_tick_{name[1]}_tock_" if name[1].isidentifier() else name[0],
        source,
    )
    try:
        if _products(DefaultFormulaParser().get_ast(hidden)) > _MAX_PRODUCTS:
            raise SpecError(
                f"{argument}={source!r} makes too many terms; simplify it to {MAX_TERMS}."
            )
        formula = Formula(hidden)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        reason = str(error).splitlines()[0]
        raise SpecError(f"{argument}={source!r} cannot be parsed: {reason} {_ADVICE}") from None
    if not isinstance(formula, SimpleFormula):
        raise SpecError(f"{argument}={source!r} has more than one part. {_ADVICE}")
    return formula


def _products(node: Any) -> int:
    """How many products formulaic would write out in expanding this part of a formula, at most."""
    if not isinstance(node, ASTNode):
        return 1
    parts = list(node.args)
    match node.operator.symbol, [*map(_products, parts)]:
        case "*", [left, right]:
            return left + right + left * right
        case ":", [left, right]:
            return left * right
        case "**" | "^", [left, _] if str(parts[1]).isdecimal():
            return left ** min(power := int(str(parts[1])), 20) + power
        case _, counts:
            return sum(counts)


def _safe_code(expression: str, alias: Callable[[str], str]) -> str | None:
    """A Python term with aliases for its columns, or None if it holds anything not allowed."""
    quoted = {f"_quoted_{at}": name for at, name in enumerate(re.findall("`([^`]*)`", expression))}
    # A backtick inside a string would be split differently here and in formulaic.
    if quoted and re.search(r"""["'\\#]""", expression[: expression.rindex("`")]):
        return None
    for stand_in, name in quoted.items():
        expression = expression.replace(f"`{name}`", stand_in, 1)
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except SyntaxError, ValueError, RecursionError:
        return None
    names: list[ast.Name] = []

    def allowed(node: ast.expr, *, numeric: bool = False) -> bool:
        match node:
            case ast.Name():
                names.append(node)
                return True
            case ast.Constant(value=value):
                return isinstance(value, int | float) or not numeric
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return not numeric and all(map(allowed, items))
            case ast.UnaryOp(operand=operand):
                return allowed(operand, numeric=True)
            case ast.Compare(left=left, comparators=others):
                return all(map(allowed, [left, *others]))
            case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int() | float())):
                before = len(names)
                return allowed(left, numeric=True) and len(names) > before
            case ast.BinOp(left=left, op=op, right=right) if isinstance(op, _ARITHMETIC):
                return allowed(left, numeric=True) and allowed(right, numeric=True)
            case ast.Call(func=function, args=args, keywords=keywords):
                called, options = ast.unparse(function), [*args[1:], *(k.value for k in keywords)]
                if called == "C":  # only here does a bare name, such as Sum, mean a function
                    options = [o for o in options if ast.unparse(o) not in FUNCTIONS]
                return (
                    called in FUNCTIONS
                    and all(k.arg for k in keywords)
                    and all(map(allowed, [*args[:1], *options]))
                    and not (called in {"poly", "bs", "cr", "cc"} and any(map(_is_large, options)))
                )
        return False

    if not allowed(tree):
        return None
    for node in names:
        node.id = alias(quoted.get(node.id, node.id))
    return ast.unparse(tree)


def _is_large(option: ast.expr) -> bool:
    """Whether a degree or a number of knots could ask for a huge basis."""
    if isinstance(option, ast.Constant):
        return isinstance(option.value, int) and option.value > _MAX_SIZE_ARGUMENT
    return isinstance(option, ast.BinOp)
