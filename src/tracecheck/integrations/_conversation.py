"""One agent's side of one conversation, as its Guard is told of it."""

import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from tracecheck.api.guard import Guard
from tracecheck.guard.decision import Decision
from tracecheck.guard.steps import Attempt, LiveSubagent, Prompted, Responded, Returned
from tracecheck.integrations._history import Happening, ModelTurn, Told, ToolAnswer, ToolRequest, is_from_guard


class GuardedConversation:
    """A subagent has one of its own, which shares its parent's Guard, and has `agent` set."""

    def __init__(self, guard: Guard, agent: LiveSubagent | None = None) -> None:
        self.guard = guard
        self.agent = agent
        self.marks: list[str] = []
        # The conversation that this one went on from.
        self.origin: Callable[[], Self | None] = lambda: None
        self._lock = threading.RLock()
        self._instructions = ""
        # Since the latest response. A request that is tried again shows the same messages again.
        self._told: set[str] = set()
        # Calls that the model asked for, and that the guard has not been asked about.
        self._requested: dict[str, ToolRequest] = {}
        # Calls that were decided, but have not begun.
        self._planned: dict[str, tuple[ToolRequest, Decision]] = {}
        # The ids of the calls that the guard allowed, and has no result of.
        self._open: list[str] = []
        self._unshown: list[str] = []
        self._was_sent_back = False

    def copied_to(self, guard: Guard) -> Self:
        """`guard` is new. What happens next in either conversation is not seen by the other."""
        copy = type(self)(guard)
        copy.origin = weakref.ref(self)
        with self._lock:
            guard._journal.append(self.guard._journal.lines())
            copy._instructions, copy._told, copy._unshown = self._instructions, set(self._told), list(self._unshown)
            copy._requested, copy._planned, copy._open = dict(self._requested), dict(self._planned), list(self._open)
        return copy

    def subagent(self, call: ToolRequest) -> Self:
        return type(self)(self.guard, LiveSubagent(call.tool, f"{call.tool}:{self._own(call.id)}"))

    def instruct(self, text: str | None) -> None:
        if text and text != self._instructions:
            self._instructions = text
            self.guard._take(Prompted(text, by_person=False, agent=self.agent))

    def follow(self, history: Iterable[Happening]) -> None:
        """Take in what has happened since the latest response. No call in it is judged, since it is past."""
        with self._lock:
            for one in history:
                if isinstance(one, Told):
                    self._hear(one)
                elif isinstance(one, ModelTurn):
                    self.responded(one)
                else:
                    self._unshown += self.after(one)

    def take_notes(self) -> list[str]:
        """For the model: what came of the results that `follow` took in."""
        notes, self._unshown = self._unshown, []
        return list(dict.fromkeys(notes))

    def responded(self, turn: ModelTurn) -> None:
        with self._lock:
            self._told, self._was_sent_back = set(), False
            self.guard._take(Responded(turn.text, turn.model, turn.input_tokens, turn.output_tokens, agent=self.agent))
            for call, answer in turn.hosted:
                warn_of_hosted([call.tool])
                self._unshown += self._record(call, answer)
            self._requested |= {call.id: call for call in turn.calls}

    def plan(self, calls: Sequence[ToolRequest], *, can_ask: bool) -> None:
        """Decide on a response's calls in their order, so that no race between them changes a decision.

        `calls` are those that the framework has kept of it.
        """
        with self._lock:
            requested, self._requested = self._requested, {}
            for call in calls:
                if requested.pop(call.id, None) is not None:
                    self.decide_ahead(call, can_ask=can_ask)

    def decide_ahead(self, call: ToolRequest, *, can_ask: bool) -> Decision:
        with self._lock:
            decision = self.before(call, can_ask=can_ask)
            self._planned[call.id] = (call, decision)
            return decision

    def has_not_begun(self, call_id: str) -> bool:
        return call_id in self._planned or call_id in self._requested

    def awaits(self, call_id: str) -> bool:
        return self.has_not_begun(call_id) or self.is_open(call_id)

    def is_open(self, call_id: str) -> bool:
        return call_id in self._open

    def before(self, call: ToolRequest, *, can_ask: bool, approved: bool = False) -> Decision:
        with self._lock:
            self._requested.pop(call.id, None)
            planned, decision = self._planned.pop(call.id, (None, Decision()))
            if planned == call and (decision.action != "ask" or (can_ask and not approved)):
                return decision
            if planned is not None and decision.allowed:
                self.after(ToolAnswer(call.id, "It was changed before it ran.", ran=False))
            own_id = self._own(call.id)
            attempt = Attempt(call.tool, call.args, own_id, asks_first=can_ask, approved=approved, agent=self.agent)
            decision = self.guard._take(attempt).decision
            if decision.allowed:
                self._open.append(call.id)
            return decision

    def pause(self, call: ToolRequest, decision: Decision) -> None:
        """The framework will start this call again. It is then the same call, and gets the same decision."""
        with self._lock:
            self._planned[call.id] = (call, decision)

    def after(self, answer: ToolAnswer) -> list[str]:
        """Texts to show to the model. An answer that was already told, or is to a refused call, is ignored."""
        with self._lock:
            requested = self._requested.pop(answer.id, None)
            planned, decision = self._planned.pop(answer.id, (None, Decision()))
            if answer.id in self._open:
                self._open.remove(answer.id)
                step = Returned(self._own(answer.id), answer.output, answer.ok, denied=not answer.ran, agent=self.agent)
                notes = self.guard._take(step).notes
                return list(notes) if answer.ran else []
            # An "ask" may have been approved, and run, in another process.
            unseen = planned if decision.action == "ask" else requested
            return self._record(unseen, answer) if unseen is not None and answer.ran else []

    def send_back(self) -> bool:
        """False if that was tried since the latest response: something else keeps the model from being asked."""
        was_sent_back, self._was_sent_back = self._was_sent_back, True
        return not was_sent_back

    def stop(self, *, can_go_on: bool = True) -> str | None:
        """The reason for the model, if it must go on. The person is warned if it stops with rules unmet."""
        if self.agent is not None:
            return None
        decision = self.guard.stop()
        if not decision.allowed and can_go_on:
            return decision.reason
        if not decision.allowed:
            unmet = decision.reason.partition("\n")[2]
            warn(f"tracecheck: the agent stopped with rules unmet, and cannot be sent back to work here.\n{unmet}")
        elif decision.action == "warn":
            warn(decision.reason)
        return None

    def _hear(self, told: Told) -> None:
        if told.text in self._told or is_from_guard(told.text):
            return
        self._told.add(told.text)
        if told.by_person:
            for call in self._requested.values():
                self._record(call, None)
            for call_id in list(self._planned):
                self.after(ToolAnswer(call_id, "The conversation went on without it.", ran=False))
            self._requested = {}
        self.guard._take(Prompted(told.text, told.by_person, agent=self.agent))

    def _record(self, call: ToolRequest, answer: ToolAnswer | None) -> list[str]:
        """A call that the guard was not asked about. With no answer, it may have run."""
        output, ok = (None, None) if answer is None else (answer.output, answer.ok)
        step = Returned(None, output, ok, answer is not None, tool=call.tool, args=call.args, agent=self.agent)
        return list(self.guard._take(step).notes)

    def _own(self, call_id: str) -> str:
        """A subagent's model may give the ids that its parent's does."""
        return (call_id or "call") if self.agent is None else f"{self.agent.id}/{call_id}"


def warn(text: str) -> None:
    warnings.warn(text, RuntimeWarning, stacklevel=2)


def warn_of_hosted(tools: Sequence[str]) -> None:
    for tool in tools:
        warn(f"tracecheck cannot refuse a call of {tool}: it is run where the guard is not asked")
