"""What is known of a run so far: the sum of its events."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from tracecheck.trace.events import (
    Aside,
    Call,
    Compaction,
    End,
    Event,
    Gap,
    Message,
    Metadata,
    Offered,
    Result,
    Start,
    Todo,
    Todos,
    Totals,
    Turn,
    WorkingFolder,
)
from tracecheck.trace.gaps import CONTENT, Aspect
from tracecheck.trace.origin import Place

Tokens = tuple[int | None, int | None]


class RunState:
    """Counts are of what the run shows. `gaps` says what it does not, and `last` is where it stopped."""

    __slots__ = (
        "_input_tokens",
        "_turns_with_input",
        "_turns_with_output",
        "compactions",
        "ended",
        "failed_calls",
        "folder",
        "gaps",
        "is_closed",
        "is_damaged",
        "last",
        "last_turn",
        "meta",
        "model_calls",
        "offered",
        "open_calls",
        "opening",
        "results",
        "roots",
        "start",
        "stated_tokens",
        "system_messages",
        "todos",
        "tokens_so_far",
        "tool_calls",
        "turns_before_user",
        "unfinished",
        "user_messages",
    )

    def __init__(self, start: Start) -> None:
        self.start = start
        self.last: Event = start
        self.meta = start.meta
        self.gaps: dict[Aspect, Gap] = {}
        self.opening = ""
        self.last_turn: Turn | None = None
        self.open_calls: dict[int, Call] = {}
        # The results with no outcome. Those of calls that were only launched come as the run closes.
        self.unfinished: list[Result] = []
        self.todos: tuple[Todo, ...] = ()
        self.model_calls = self.tool_calls = self.results = self.failed_calls = self.compactions = 0
        self.system_messages = self.user_messages = self.turns_before_user = 0
        self.tokens_so_far = self._input_tokens = self._turns_with_input = self._turns_with_output = 0
        self.stated_tokens: Tokens = (None, None)
        self.ended = self.is_damaged = self.is_closed = False
        self.offered: tuple[str, ...] = ()
        # Where the next call starts, and the folders that the run was given to work in.
        self.folder: str | None = None
        self.roots: set[str] = set()
        if "cwd" in start.meta:
            self._note_root(start.meta["cwd"])

    def follow(self, events: Iterable[Event], wanted: Container[type[Event]]) -> Iterator[Event]:
        """Take in each event, and then yield it if it is of a wanted type."""
        event = self.last
        for event in events:
            if type(event) is Turn:
                self.model_calls += 1
                self.last_turn = event
                if event.input_tokens is not None:
                    self._turns_with_input += 1
                    self._input_tokens += event.input_tokens
                    self.tokens_so_far += event.input_tokens
                if event.output_tokens is not None:
                    self._turns_with_output += 1
                    self.tokens_so_far += event.output_tokens
            elif type(event) is Call:
                self.tool_calls += 1
                self.open_calls[event.index] = event
            elif type(event) is Result:
                del self.open_calls[event.call.index]
                self.results += event.answered
                if event.ok is False:
                    self.failed_calls += 1
                elif event.ok is not True:
                    self.unfinished.append(event)
            elif type(event) is not Message:
                self._take_in_rare(event)
            elif event.role == "user":
                if not self.user_messages:
                    self.opening = event.text
                self.user_messages += 1
                self.turns_before_user = self.model_calls
            else:
                self.system_messages += 1
            if type(event) in wanted:
                yield event
        self.last = event

    @property
    def file(self) -> str:
        return self.start.at.file

    @property
    def label(self) -> str:
        return self.start.label

    @property
    def place(self) -> Place:
        return self.start.place

    @property
    def cwd(self) -> Any:
        return self.meta.get("cwd")

    @property
    def is_active(self) -> bool:
        return self.model_calls > 0 or self.tool_calls > 0

    @property
    def final_text(self) -> str:
        """The last model turn's text if no call follows it."""
        turn = self.last_turn
        return turn.text if turn is not None and turn.calls_before == self.tool_calls else ""

    def why_hidden(self, *aspects: Aspect) -> str | None:
        """Why the run does not show all of these in full, if so."""
        for aspect in aspects:
            if aspect in self.gaps:
                return self.gaps[aspect].reason
        return None

    @property
    def content_gaps(self) -> list[Gap]:
        return [gap for aspect, gap in self.gaps.items() if aspect in CONTENT]

    @property
    def why_text_is_hidden(self) -> str | None:
        """Why an empty final text may only mean that it was not recorded."""
        return self.why_hidden("model_text", "model_calls")

    @property
    def why_end_is_hidden(self) -> str | None:
        """Why a run that stops on a call or a result may have ended all the same."""
        return self.why_hidden("model_calls") if not self.ended and "end_marker" in self.gaps else None

    @property
    def shows_model_calls(self) -> bool:
        return "model_calls" not in self.gaps and (self.model_calls > 0 or self.tool_calls == 0)

    @property
    def tokens(self) -> Tokens:
        """Input and output tokens, each None unless it is known for the whole run. `tokens_so_far` is a lower bound."""
        stated_input, stated_output = self.stated_tokens
        if not self.shows_model_calls:
            return self.stated_tokens
        if not self.model_calls:
            return stated_input or 0, stated_output or 0
        if not self.tokens_so_far:  # zeros on every turn are placeholders
            return self.stated_tokens
        return (
            self._input_tokens if self._turns_with_input == self.model_calls else stated_input,
            self.tokens_so_far - self._input_tokens if self._turns_with_output == self.model_calls else stated_output,
        )

    def _note_root(self, cwd: Any) -> None:
        if type(cwd) is str and cwd:
            self.folder = cwd
            self.roots.add(cwd)

    def _add_gap(self, gap: Gap) -> None:
        """Absent subagents are a gap in the calls, though the lesser one: those that are there can be counted."""
        self.gaps.setdefault(gap.aspect, gap)
        known = self.gaps.get("tool_calls")
        if (gap.aspect == "subagents" and known is None) or (
            gap.aspect == "tool_calls" and known and known.aspect == "subagents"
        ):
            self.gaps["tool_calls"] = gap

    def _take_in_rare(self, event: Event) -> None:
        if type(event) is End:
            self.ended, self.is_damaged, self.is_closed = event.ended, event.is_damaged, True
        elif type(event) is Gap:
            self._add_gap(event)
        elif type(event) is Totals:
            stated = event.input_tokens, event.output_tokens
            self.stated_tokens = (None, None) if stated == (0, 0) else stated
        elif type(event) is Metadata:
            self.meta = self.meta | event.values
            self._note_root(event.values.get("cwd"))
        elif type(event) is WorkingFolder:
            self.folder = event.path
            if event.is_root:
                self.roots.add(event.path)
        elif type(event) is Todos:
            self.todos = event.items
        elif type(event) is Compaction:
            self.compactions += 1
        elif type(event) is Offered:
            self.offered += event.tools
        elif type(event) is not Aside:
            raise TypeError(f"a run cannot take in a {type(event).__name__} event")
