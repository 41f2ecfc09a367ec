"""What a monitor reports."""

from typing import Any, NamedTuple, Protocol

from tracecheck.report.findings import Cause, Verdict
from tracecheck.trace.origin import Place


class Located(Protocol):
    """An event, a run or a place."""

    @property
    def place(self) -> Place: ...


Link = tuple[str, Located]


class Doubt(NamedTuple):
    """What an abstain rests on. `unshown` names what the run does not show, if the cause is a gap."""

    cause: Cause
    unshown: tuple[str, ...] = ()


class Hit(NamedTuple):
    """Where and what. The engine adds the rule, the run and the severity.

    `redacted` is what `subject` leaves out for being secret. It must reach no output.
    """

    verdict: Verdict
    place: Place
    message: str
    related: tuple[tuple[str, Place], ...]
    detail: tuple[str, ...]
    subject: str
    redacted: Any = None
    doubt: Doubt | None = None
    is_on_whole_run: bool = False
    # It points at no step.
    is_at_run: bool = False
