"""What a check found, and the findings of all the checks together."""

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from bayes_bt.checks.remedies import Remedy
from bayes_bt.data.records import plural


class Finding(NamedTuple):
    """One check. `ok` is None where it could not be made.

    `remedies` are the changes to the model that the message advises. A sentence that points to a
    Python tool starts with "See", so that the command line can leave it out. A message that may
    name judges comes with an `anonymous` one, for a page that is passed on.
    """

    check: str
    ok: bool | None
    message: str
    remedies: tuple[Remedy, ...] = ()
    anonymous: str | None = None

    @property
    def status(self) -> str:
        """`ok` as a word."""
        return {True: "ok", False: "PROBLEM", None: "not checked"}[self.ok]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings of `fit.diagnose()`."""

    findings: list[Finding]

    @property
    def problems(self) -> list[Finding]:
        """The checks that failed."""
        return [finding for finding in self.findings if finding.ok is False]

    @property
    def unchecked(self) -> list[Finding]:
        """The checks that could not be made."""
        return [finding for finding in self.findings if finding.ok is None]

    @property
    def ok(self) -> bool:
        """Whether every check was made, and passed."""
        return not self.problems and not self.unchecked

    @property
    def verdict(self) -> str:
        """One sentence."""
        found = f"{plural(len(self.problems), 'problem')} found"
        if not self.unchecked:
            return f"{found}." if self.problems else "No problem found."
        names = ", ".join(finding.check.lower() for finding in self.unchecked)
        return f"Not checked: {names}; {found if self.problems else 'the other checks passed'}."

    def __repr__(self) -> str:
        lines = [f"  {f.check} ({f.status}): {f.message}" for f in self.findings]
        return "\n".join([self.verdict, *lines])

    def _repr_html_(self) -> str:
        items = [
            f"<li><b>{f.check}</b> ({f.status}): {escape(f.message)}</li>" for f in self.findings
        ]
        return f"<p>{self.verdict}</p><ul>{''.join(items)}</ul>"
