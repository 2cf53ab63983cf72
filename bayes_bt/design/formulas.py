"""Checking that a formula is only a formula.

formulaic evaluates a term as Python, so each term is held against a list of allowed syntax first.
The check is the same for a typed formula and a saved one: whatever fits can be loaded again.
"""

import ast
import re
from dataclasses import dataclass

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from bayes_bt.errors import SpecError

FUNCTIONS = frozenset(
    "C I center scale standardize poly bs cr cc log log2 log10 exp "  # noqa: SIM905
    "np.log np.log1p np.exp np.sqrt np.abs np.minimum np.maximum "
    "contr.treatment contr.sum contr.helmert contr.diff contr.poly Treatment Sum".split()
)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr)
_MAX_LENGTH = 2000
_MAX_SIZE_ARGUMENT = 100


@dataclass(frozen=True)
class CheckedFormula:
    """A safe formula, the columns that it reads, and those of them that it wraps in C()."""

    formula: SimpleFormula
    variables: tuple[str, ...]
    categorical: frozenset[str]


def check_formula(source: str, argument: str) -> CheckedFormula:
    """Parse a right-hand side such as "~ sex + log(age)" without evaluating any of it."""
    advice = "Give a right-hand side, such as '~ sex + age'; put a name with spaces in `backticks`."
    if not isinstance(source, str) or len(source) > _MAX_LENGTH:
        raise SpecError(f"{argument}={source!r:.80} is not a formula. {advice}")
    if re.search(r"\(\s*1\s*\|", source):
        raise SpecError(f"{argument}={source!r}: judge effects go in judges=JudgeEffects().")
    try:
        formula = Formula(source)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise SpecError(f"{argument}={source!r} cannot be parsed: {reason} {advice}") from None
    if not isinstance(formula, SimpleFormula):
        raise SpecError(f"{argument}={source!r} has more than one part. {advice}")

    variables: list[str] = []
    categorical: set[str] = set()
    for factor in dict.fromkeys(factor for term in formula for factor in term.factors):
        if factor.eval_method.value == "lookup":
            variables.append(factor.expr)
        elif factor.eval_method.value == "python":
            names = _names_in(factor.expr)
            if names is None:
                raise SpecError(
                    f"{argument}={source!r}: the term {factor.expr!r} is not allowed. A term may "
                    f"hold columns, arithmetic, comparisons and {', '.join(sorted(FUNCTIONS))}. "
                    "Compute anything else as a column of the data."
                )
            variables += names
            categorical.update(names if factor.expr.startswith("C(") else ())
    return CheckedFormula(formula, tuple(dict.fromkeys(variables)), frozenset(categorical))


def _names_in(expression: str) -> list[str] | None:
    """The columns that a Python term reads, or None if it holds anything not allowed."""
    quoted = {f"_quoted_{at}": name for at, name in enumerate(re.findall("`([^`]*)`", expression))}
    # A backtick inside a string would be split differently here and in formulaic.
    if quoted and re.search(r"""["'\\#]""", expression[: expression.rindex("`")]):
        return None
    for alias, name in quoted.items():
        expression = expression.replace(f"`{name}`", alias, 1)
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return None
    names: list[str] = []

    def allowed(node: ast.expr, *, numeric: bool = False) -> bool:
        match node:
            case ast.Name(id=name) if name not in FUNCTIONS:
                names.append(quoted.get(name, name))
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
                options = [*args[1:], *(keyword.value for keyword in keywords)]
                sized = ast.unparse(function) in {"poly", "bs", "cr", "cc"}
                return (
                    ast.unparse(function) in FUNCTIONS
                    and all(keyword.arg for keyword in keywords)
                    and all(map(allowed, [*args[:1], *options]))
                    and not (sized and any(map(_is_large, options)))
                )
        return ast.unparse(node) in FUNCTIONS and not numeric

    return names if allowed(tree) else None


def _is_large(option: ast.expr) -> bool:
    """Whether a degree or a number of knots could ask for a huge basis."""
    if isinstance(option, ast.Constant):
        return isinstance(option.value, int) and option.value > _MAX_SIZE_ARGUMENT
    return isinstance(option, ast.BinOp)
