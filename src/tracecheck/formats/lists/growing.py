"""The runs that a later record may go on with, in a log whose records repeat a growing history."""

from collections.abc import Hashable, Iterator
from typing import Any

from tracecheck.formats.lists.history import Echo, History, echo_of, random_call_ids
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

MOST_OPEN_RUNS = 1_000
# A run holds on to the text of its latest records.
MOST_HELD_BYTES = 64 << 20
# For how many records a run waits: one that is known to be logged as it goes, and one that has only a prompt so far.
PATIENCE = 10_000
PATIENCE_FOR_A_PROMPT = 100


class GrowingRun:
    """`echo` stands for the reply to its latest request, which the next one must repeat."""

    __slots__ = (
        "conversation",
        "due",
        "echo",
        "has_grown",
        "instructions",
        "keys",
        "last_seen",
        "offered",
        "run",
        "scope",
        "seen",
        "size",
        "system",
        "unread_reply",
    )

    def __init__(self, run: Recorder, conversation: Conversation) -> None:
        self.run, self.conversation = run, conversation
        self.seen: set[int] = set()
        self.offered: set[Any] = set()
        self.system: tuple[int, ...] = ()
        self.instructions = ""
        self.echo: Echo | None = None
        self.has_grown = False
        self.keys: list[Hashable] = []
        self.size = self.due = self.last_seen = self.scope = 0
        # A response that was logged as text. It is missed only if no later request repeats it.
        self.unread_reply: tuple[Origin, str, Any] | None = None

    def close(self) -> None:
        if self.unread_reply is not None:
            self.run.unread_key(*self.unread_reply)
        self.conversation.close(self.run)

    def goes_on_at(self, history: History, length: int) -> int | None:
        """Where the new messages start, in a history that opens with the `length` that this run has."""
        if self.echo is not None:
            count, echo = echo_of(history.digests[length:])
            return length + count if count and self.echo.is_repeated_by(echo) else None
        if self.run.turns or self.run.calls or history.digests[length - 1].is_unique:
            return length
        # Many runs share a prompt, so only the very next step is taken for this one's.
        return length if history.system == self.system and len(history.replies_from(length)) <= 1 else None


class GrowingRuns:
    """A run that has waited too long, or for which there is no room, is closed. If it does go on, it is read anew."""

    def __init__(self) -> None:
        self._open: dict[GrowingRun, None] = {}  # the one that was last written to comes last
        self._by_key: dict[Hashable, list[GrowingRun]] = {}
        self._due: dict[int, list[GrowingRun]] = {}
        self._size = self._records = 0

    def __bool__(self) -> bool:
        return bool(self._open)

    def take(self, history: History, *, is_answered: bool) -> tuple[GrowingRun, int] | None:
        """The run that this history goes on with, and where its new messages start."""
        for length in range(len(history.digests) - 1, history.start, -1):
            for growing in self._under(history.tips[length]):
                if (start := growing.goes_on_at(history, length)) is not None:
                    return self._remove(growing), start
        for growing in self._under(history.tips[-1]) if len(history.digests) > history.start else ():
            if growing.echo is None and _is_repeat(growing, history, is_answered=is_answered):
                return self._remove(growing), len(history.digests)
        return self._take_by_reply(history)

    def _take_by_reply(self, history: History) -> tuple[GrowingRun, int] | None:
        """A request may have ended on a note that the next one drops. Its reply's calls still tell the run."""
        start = max(history.replies_from(0), default=0)
        count, echo = echo_of(history.digests[start:])
        for digest in history.digests[start : start + count]:
            for call_id in random_call_ids(digest):
                for growing in self._under((history.tips[0], call_id)):
                    if growing.echo is not None and growing.echo.is_same_as(echo):
                        return self._remove(growing), start + count
        return None

    def take_by_response(self, response_id: str) -> GrowingRun | None:
        return next(map(self._remove, self._under(response_id)), None)

    def take_latest_request(self) -> GrowingRun | None:
        """The run of the record before, if that was a request with no reply."""
        latest = next(reversed(self._open), None)
        is_waiting = latest is not None and latest.echo is None and not latest.conversation.has_finished_turn
        return self._remove(latest) if latest is not None and is_waiting else None

    def keep(self, growing: GrowingRun, patience: int) -> None:
        growing.due = self._records + patience
        self._due.setdefault(growing.due, []).append(growing)
        self._open[growing] = None
        self._size += growing.size
        for key in growing.keys:
            self._by_key.setdefault(key, []).append(growing)
        while len(self._open) > MOST_OPEN_RUNS or (self._size > MOST_HELD_BYTES and len(self._open) > 1):
            self._close(next(iter(self._open)))

    def count_record(self) -> None:
        """Call it once a record has taken its run."""
        self._records += 1
        for growing in list(self._due.get(self._records, ())):
            self._close(growing)

    def flush(self) -> None:
        for growing in self._open:
            growing.conversation.flush()

    def close(self) -> None:
        for growing in sorted(self._open, key=lambda one: one.run.start.position):
            self._close(growing)

    def _under(self, key: Hashable) -> Iterator[GrowingRun]:
        return reversed(self._by_key.get(key, []))

    def _close(self, growing: GrowingRun) -> None:
        self._remove(growing).close()

    def _remove(self, growing: GrowingRun) -> GrowingRun:
        del self._open[growing]
        self._size -= growing.size
        _drop(self._due, growing.due, growing)
        for key in growing.keys:
            _drop(self._by_key, key, growing)
        return growing


def _is_repeat(growing: GrowingRun, history: History, *, is_answered: bool) -> bool:
    """A request that is sent again, or a state whose messages have not changed. Otherwise it is a run's copy."""
    last = history.digests[-1]
    if last.is_unique and (growing.has_grown or not growing.run.turns):
        return True
    return last.role != "assistant" and history.system == growing.system and (is_answered or growing.has_grown)


def _drop(lists: dict[Any, list[GrowingRun]], key: Any, growing: GrowingRun) -> None:
    lists[key].remove(growing)
    if not lists[key]:
        del lists[key]
