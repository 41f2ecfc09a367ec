"""Which conversation a run belongs to. Its history decides, so two runs that part ways never see each other."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from tracecheck.api.checks import Rules, StrPath, as_loaded
from tracecheck.api.guard import Guard
from tracecheck.integrations._conversation import GuardedConversation
from tracecheck.integrations._history import Happening, ModelTurn, Told, ToolRequest, is_from_guard, last_turn

MOST_REMEMBERED = 1000


class _Caller(NamedTuple):
    conversations: "Conversations"
    conversation: GuardedConversation
    call: ToolRequest


# The calls that are running around this code, outermost first. An agent that one of them starts is a subagent.
_CALLERS: ContextVar[tuple[_Caller, ...]] = ContextVar("tracecheck_callers", default=())


class Conversations:
    """The latest ones are remembered, each by the mark of its last response. Any other is read from its history."""

    def __init__(self, rules: Rules | StrPath, meta: Mapping[str, Any] | None) -> None:
        self._rules = as_loaded(rules)
        self._meta = dict(meta or {})
        self._by_mark: OrderedDict[str, GuardedConversation] = OrderedDict()
        self._lock = threading.RLock()

    def begin(self, history: Sequence[Happening], instructions: str | None = None) -> GuardedConversation:
        """A new conversation that has all of `history` behind it."""
        known, rest = self._latest_in(history)
        if (caller := self._caller()) is not None:
            conversation = caller.conversation.subagent(caller.call)
            # What it is handed may be its parent's history, which the Guard has.
            rest = history[last_turn(history)[0] + 1 :]
        elif known is None:
            conversation = GuardedConversation(self._new_guard())
        else:
            conversation = known.copied_to(self._new_guard())
        conversation.instruct(instructions)
        # The model has had the notes on all but the last response's results, or it is too late for them.
        if last := max(last_turn(rest)[0], 0):
            conversation.follow(rest[:last])
            conversation.take_notes()
        conversation.follow(rest[last:])
        return conversation

    def go_on(self, history: Sequence[Happening], instructions: str | None = None) -> GuardedConversation:
        """For a framework whose hooks do not say which run they are in: the one whose calls `history` ends with."""
        index, turn = last_turn(history)
        rest = history[index + 1 :]
        is_new_turn = any(isinstance(one, Told) and one.by_person and not is_from_guard(one.text) for one in rest)
        if turn is None or not turn.calls or is_new_turn:
            return self.begin(history, instructions)
        conversation = self.at(history)
        conversation.instruct(instructions)
        return conversation

    def at(self, history: Sequence[Happening]) -> GuardedConversation:
        """The conversation that made the last response of `history`. Parallel calls all get the same one."""
        index, turn = last_turn(history)
        if turn is None or turn.mark is None:
            return self.begin(history)
        with self._lock:
            conversation = self._by_mark.get(turn.mark)
            caller = self._caller()
            if conversation is None or (caller is not None and conversation.agent is None):
                conversation = self.begin(history[: index + 1])
                if turn.mark not in self._by_mark:
                    self.remember(conversation, turn.mark)
        conversation.follow(history[index + 1 :])
        return conversation

    def remember(self, conversation: GuardedConversation, *marks: str | None) -> None:
        """In place of its earlier marks. Of the runs before it, one is kept, for a turn that is tried again."""
        with self._lock:
            self._forget(conversation)
            if (origin := conversation.origin()) is not None and (older := origin.origin()) is not None:
                self._forget(older)
            conversation.marks = [mark for mark in marks if mark is not None]
            for mark in conversation.marks:
                self._by_mark[mark] = conversation
                self._by_mark.move_to_end(mark)
            while len(self._by_mark) > MOST_REMEMBERED:
                self._by_mark.popitem(last=False)

    def knows(self, mark: str) -> bool:
        return mark in self._by_mark

    def enter(self, conversation: GuardedConversation, call: ToolRequest) -> None:
        """For as long as the call is open, an agent that this task starts is its subagent."""
        _CALLERS.set((*_open_callers(), _Caller(self, conversation, call)))

    @contextmanager
    def inside(self, conversation: GuardedConversation, call: ToolRequest) -> Iterator[None]:
        outer = _CALLERS.get()
        self.enter(conversation, call)
        try:
            yield
        finally:
            _CALLERS.set(outer)

    def _forget(self, conversation: GuardedConversation) -> None:
        for mark in conversation.marks:
            if self._by_mark.get(mark) is conversation:
                del self._by_mark[mark]

    def _caller(self) -> _Caller | None:
        return next((caller for caller in reversed(_open_callers()) if caller.conversations is self), None)

    def _latest_in(self, history: Sequence[Happening]) -> tuple[GuardedConversation | None, Sequence[Happening]]:
        for index in reversed(range(len(history))):
            one = history[index]
            known = self._by_mark.get(one.mark) if isinstance(one, ModelTurn) and one.mark else None
            if known is not None and known.agent is None:
                return known, history[index + 1 :]
        return None, history

    def _new_guard(self) -> Guard:
        return Guard(self._rules, meta=self._meta)


def _open_callers() -> list[_Caller]:
    return [caller for caller in _CALLERS.get() if caller.conversation.is_open(caller.call.id)]
