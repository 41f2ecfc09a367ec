"""Events that wait, in file order, behind a response whose text and usage may still grow."""

from collections import deque
from collections.abc import Callable
from typing import Any

from tracecheck.formats.messages.parts import Request
from tracecheck.formats.messages.stops import is_for_calls
from tracecheck.formats.messages.usage import cached_in, tokens_beside, tokens_of
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

MAX_HELD = 500

# A method of the run and its arguments, of which the first is the origin.
Held = tuple[Callable[..., Any], tuple[Any, ...]]


class Response:
    """One API response, gathered from the lines that share its id.

    It `is_open` while more of its lines are expected, and `is_pushed` once the run has counted it.
    """

    __slots__ = ("at", "calls", "cost", "is_open", "is_pushed", "model", "output", "stop_reason", "texts", "usage")

    def __init__(self, at: Origin, model: Any) -> None:
        self.at = at
        self.model = model
        self.texts: list[str] = []
        self.calls: dict[Any, Request] = {}
        self.usage: dict[str, Any] | None = None
        self.output: int | None = None
        self.cost: Any = None
        self.stop_reason: Any = None
        self.is_open = True
        self.is_pushed = False


class KnownResponses:
    """The latest responses by their ids, in two generations, of which the older is dropped whole."""

    __slots__ = ("older", "recent")

    def __init__(self) -> None:
        self.recent: dict[Any, Response] = {}
        self.older: dict[Any, Response] = {}


class Backlog:
    def __init__(self, run: Recorder, trusts_output: bool) -> None:
        self.events: deque[Response | Held] = deque()
        self.input_tokens = self.output_tokens = self.late_output = 0
        self._run = run
        self._trusts_output = trusts_output

    def release(self, keep: int = MAX_HELD) -> None:
        """Push events up to the first open response, and past it while more than `keep` are held."""
        events = self.events
        while events:
            event = events[0]
            if type(event) is tuple:
                events.popleft()
                push, arguments = event
                try:
                    push(*arguments)
                except SHAPE_ERRORS as error:
                    self._run.reject(arguments[0], {}, error)
            elif type(event) is Response:
                if event.is_open and len(events) <= keep:
                    return
                events.popleft()
                self._push(event)

    def move_to_end(self, response: Response) -> None:
        if not response.is_pushed:
            self.events.remove(response)
            self.events.append(response)

    def _push(self, response: Response) -> None:
        response.is_pushed = True
        read, written = None, response.output
        if response.usage is not None:
            try:
                read = tokens_of(response.usage)[0]
                if written is not None and response.usage.get("iterations"):
                    written += tokens_beside(response.usage)[1]
            except SHAPE_ERRORS as error:
                self._run.reject(response.at, {}, error)
            self.input_tokens += read or 0
        if written is not None:
            written += self.late_output
            self.late_output = 0
            self.output_tokens += written
        if not response.calls and is_for_calls(response.stop_reason):
            self._run.stopped_for_no_call(response.at)
        text = "\n".join(response.texts)
        written = written if self._trusts_output else None
        self._run.turn(response.at, text, response.model, read, written, cached_in(response.usage), response.cost)
