"""What a rule found."""

from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning"]
OnAbstain = Literal["fail_closed", "fail_open"]
Verdict = Literal["fail", "abstain"]


@dataclass(frozen=True, slots=True)
class Related:
    """Another place in the same file that explains a finding."""

    label: str
    line: int
    pointer: str
    exact_line: int


@dataclass(slots=True)
class Finding:
    """One place where a rule failed, or could not tell.

    `line` is where the record starts and `pointer` leads into it. `exact_line` is the line of the value
    pointed at, which differs only in a pretty-printed record.
    """

    id: str
    rule: str
    verdict: Verdict
    severity: Severity
    blocking: bool
    file: str
    line: int
    pointer: str
    exact_line: int
    run: str
    message: str
    advice: str | None = None
    related: tuple[Related, ...] = ()
    detail: tuple[str, ...] = ()
    _identity: str = field(default="", repr=False)
    _unnamed_run: bool = field(default=False, repr=False)


def identity_of(finding: Finding) -> str:
    """A digest that survives moved lines and new wording. It is set only for the outputs that need it."""
    return finding._identity
