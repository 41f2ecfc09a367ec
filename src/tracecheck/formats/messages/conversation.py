"""Pushes messages of any dialect into a run, and gathers the items of one response into one model turn."""

from collections.abc import Iterable
from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader
from tracecheck.formats.messages.dialects import understand
from tracecheck.formats.messages.message import NO_TOKENS, Message, Part, Request, Result, UnknownToolUseError
from tracecheck.trace.events import Call, MalformedError
from tracecheck.trace.run import Run
from tracecheck.trace.todos import TODO_TOOLS, todos_in

CLOSING_TOOLS = frozenset({"finish", "Finish", "submit", "Submit"})
_CUT_SHORT = ("max_tokens", "length", "content_filter", "refusal", "pause_turn", "model_context_window_exceeded")


class Conversation:
    def __init__(self, reader: Reader, run: Run, model: str | None = None, plans: Iterable[Call] = ()) -> None:
        """`run` may have had plain chat messages already; `plans` are their unanswered to-do calls."""
        self.run = run
        self.model = model
        self.cut_short = False
        self.starts_midway = False
        self._reader = reader
        self._plans = {call.id: call for call in plans}
        self._response: list[tuple[int, str, Message]] = []
        turn = run.last_turn
        self._follows_text = turn is not None and not run.stops_on_tool and turn[:2] == run.last_place

    def read(self, line: int, messages: Iterable[tuple[str, Any]]) -> None:
        for pointer, raw in messages:
            try:
                if (message := understand(raw, self.run)) is not None:
                    self.add(line, pointer, message)
            except UnknownToolUseError as error:
                self.run.trace.error(line, f"{error}: {self.run.trace.quote.value(error.name)}{_at(pointer)}")
            except SHAPE_ERRORS as error:
                self._reader.reject(line, raw, error, pointer)

    def add(self, line: int, pointer: str, message: Message) -> None:
        role = message.role
        if self._response and not (role == "assistant" and _continues(self._response[-1][2], message)):
            self.end_response()
        if not message.fragment:
            self._follows_text = False
        if role == "assistant":
            self._response.append((line, pointer, message))
            return
        texts = []
        for part in message.parts:
            if isinstance(part, str):
                texts.append(part)
            else:
                self.push(line, pointer, part)
        if role == "system":
            self.run.system(line, pointer, "\n".join(texts))
        elif role == "user" and (texts or not message.parts):
            said = [text for text in texts if not text.startswith("<system-reminder>")]
            (self.run.user if said or not texts else self.run.system)(line, pointer, "\n".join(said or texts))

    def end_response(self, usage: tuple[Any, Any] = NO_TOKENS) -> None:
        if not self._response:
            return
        response, self._response = self._response, []
        texts = []
        steps: list[tuple[int, str, Part]] = []
        closes_on_text = False
        for line, pointer, message in response:
            for part in message.parts:
                if not isinstance(part, str):
                    steps.append((line, pointer, part))
                    closes_on_text = False
                elif part:
                    texts.append(part)
                    closes_on_text = bool(steps) and type(steps[-1][2]) is Result
        if closes_on_text:  # the answer came after tools that the server ran, and must stay the final text
            for step in steps:
                self.push(*step)
            steps = []
        if texts or not self._follows_text:
            line, pointer, _ = response[0]
            tokens = message.tokens if usage is NO_TOKENS else usage
            self.run.model(line, pointer, "\n".join(texts), message.model or self.model, *tokens)
        self._follows_text = False
        self.cut_short = message.stop_reason in _CUT_SHORT
        for step in steps:
            self.push(*step)

    def flush(self) -> None:
        """Push what there is of the response. Items that go on with it add no second turn, unless they have text."""
        if any(message.parts for _, _, message in self._response):
            self.end_response()
            self._follows_text = True

    def push(self, line: int, pointer: str, step: Part) -> None:
        try:
            if type(step) is Request:
                call = self.run.call(line, pointer, *step)
                if step.tool in TODO_TOOLS:
                    self._plans[step.id] = call
            elif type(step) is Result:
                self._answer(line, pointer, step)
            else:
                self.run.compaction(line, pointer)
        except SHAPE_ERRORS as error:
            self._reader.reject(line, {}, error, pointer)

    def close(self, ended: bool | None = None, closing_tools: frozenset[str] = CLOSING_TOOLS) -> None:
        self.end_response()
        self.run.close(False if ended is None and self.cut_short else ended, closing_tools)

    def _answer(self, line: int, pointer: str, result: Result) -> None:
        run = self.run
        failed_before = run.failed_calls
        try:
            run.result(line, pointer, *result)
        except MalformedError:
            if not self.starts_midway:
                raise
            run.hide("tool_calls", "some calls were made in an earlier response")
        if self._plans and (plan := self._plans.pop(result.id, None)) and run.failed_calls == failed_before:
            todos = todos_in(plan.args)
            if todos is not None:
                run.set_todos(plan.line, plan.pointer, todos)


def _continues(before: Message, message: Message) -> bool:
    return before.fragment or message.fragment or (message.id is not None and message.id == before.id)


def _at(pointer: str) -> str:
    return f" (at {pointer})" if pointer else ""


def numbered(base: str, messages: list[Any]) -> Iterable[tuple[str, Any]]:
    return ((f"{base}/{index}", message) for index, message in enumerate(messages))
