"""Numbers and lists as a sentence has them, and what the report means by "clearly"."""

from collections.abc import Iterable

from bayes_bt.studies.orderings import SETTLED

# At this probability the 95% interval of a difference leaves out zero, so words and figures agree.
CLEAR = SETTLED


def percent(share: float) -> str:
    """A whole percentage. Draws cannot show certainty, so it is never 0% or 100%."""
    return "over 99%" if share >= 0.995 else "under 1%" if share <= 0.005 else f"{share:.0%}"


def joined(items: Iterable[object], most: int = 4, last: str = "and") -> str:
    """The items as in "A, B and C". Past `most`, the others are counted."""
    shown = [str(item) for item in items]
    if len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1:,} others"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def quoted(names: Iterable[object]) -> list[str]:
    """Names of columns, set off from the words around them."""
    return [f"“{name}”" for name in names]
