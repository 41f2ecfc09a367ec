"""What the guard must know of one agent's hooks."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple

from tracecheck.guard.ledger import SessionLedger
from tracecheck.guard.sight import HOOKS, Sight
from tracecheck.guard.steps import LiveStep

Payload = dict[str, Any]
# "stop" is the main agent's only.
Occasion = Literal["prompt", "call", "result", "stop", "other"]


class HookReply(NamedTuple):
    """The kind "deny" is for a call or a stop, "ask" for a call, and "tell model" for a call or a result."""

    kind: Literal["deny", "ask", "tell model", "tell person"]
    text: str


class AgentHooks(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    sight: ClassVar[Sight] = HOOKS

    @abstractmethod
    def recognises(self, payload: Payload) -> bool: ...

    @abstractmethod
    def occasion(self, payload: Payload) -> Occasion:
        """It never raises, since a failure is answered by it."""

    @abstractmethod
    def session(self, payload: Payload) -> tuple[str, str | None]:
        """The session's id and working directory. Raises MalformedError."""

    @abstractmethod
    def steps(self, payload: Payload, ledger: SessionLedger) -> list[LiveStep]:
        """What this payload tells, which may be nothing. The reply is to the last step. Raises MalformedError."""

    @abstractmethod
    def say(self, payload: Payload, reply: HookReply) -> dict[str, Any] | None:
        """The JSON to print. None if this agent has no way to say it."""
