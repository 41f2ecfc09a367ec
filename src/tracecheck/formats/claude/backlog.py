"""Events that wait, in file order, behind a response whose text and usage may still grow."""

from collections import deque
from collections.abc import Callable
from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader
from tracecheck.formats.claude.response import Response, input_tokens
from tracecheck.trace.run import Run

MAX_HELD = 500

# A method of the run and its arguments, of which the first is the line.
Event = tuple[Callable[..., Any], tuple[Any, ...]]


class Backlog:
    def __init__(self, run: Run, reader: Reader, trusts_output: bool) -> None:
        self.events: deque[Response | Event] = deque()
        self.input_tokens = self.output_tokens = self.late_output = 0
        self._run = run
        self._reader = reader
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
                    self._reader.reject(arguments[0], {}, error)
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
                read = input_tokens(response.usage)
            except SHAPE_ERRORS as error:
                self._reader.reject(response.line, {}, error)
            self.input_tokens += read or 0
        if written is not None:
            written += self.late_output
            self.late_output = 0
            self.output_tokens += written
        text = "\n".join(response.texts)
        self._run.model(
            response.line, response.pointer, text, response.model, read, written if self._trusts_output else None
        )
