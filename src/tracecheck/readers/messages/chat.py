"""OpenAI chat messages: a conversation a record, or a message a record."""

from functools import lru_cache
from typing import Any

from tracecheck.model.events import MalformedError
from tracecheck.model.run import Run
from tracecheck.model.trace import Trace
from tracecheck.readers.base import SHAPE_ERRORS, Reader, text_of
from tracecheck.readers.messages.signs import MESSAGE_LIST_KEYS

_NAME_KEYS = ("run", "run_id", "id", "conversation_id", "session_id")
_CLOSING_TOOLS = frozenset({"finish", "Finish", "submit", "Submit"})


class ChatReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._loose_run: Run | None = None
        self._array = 0

    def read(self, line: int, pointer: str, record: Any) -> None:
        if type(record) is list:
            self.finish()
            run = self.trace.open_run(line, pointer)
            self._read_messages(run, line, _pointers(pointer, len(record)), record)
            run.close(None, _CLOSING_TOOLS)
            return
        for key in MESSAGE_LIST_KEYS:
            if type(record.get(key)) is list:
                if self._loose_run is not None:
                    self.finish()
                self._read_conversation(line, pointer, record, key)
                return
        if "role" not in record:
            raise MalformedError('this record has neither a "role" nor a list of "messages"')
        if self._loose_run is None or self._array != self.trace.arrays:
            self.finish()
            self._loose_run, self._array = self.trace.open_run(line, pointer), self.trace.arrays
        self._read_messages(self._loose_run, line, (pointer,), [record])

    def finish(self) -> None:
        if self._loose_run is not None:
            self._loose_run.close(None, _CLOSING_TOOLS)
            self._loose_run = None

    def _read_conversation(self, line: int, pointer: str, record: dict[str, Any], key: str) -> None:
        messages = record.pop(key)
        name = None
        if not record.keys().isdisjoint(_NAME_KEYS):
            name = next((record[key] for key in _NAME_KEYS if type(record.get(key)) in (str, int)), None)
        run = self.trace.open_run(line, pointer, name, record)
        self._read_messages(run, line, _pointers(f"{pointer}/{key}", len(messages)), messages)
        if record.get("choices"):  # a stored completion keeps its last turn, and that turn's usage, apart
            reply = {**record["choices"][0]["message"], "usage": record.get("usage"), "model": record.get("model")}
            self._read_messages(run, line, (f"{pointer}/choices/0/message",), [reply])
        run.close(None, _CLOSING_TOOLS)

    def _read_messages(self, run: Run, line: int, pointers: tuple[str, ...], messages: list[Any]) -> None:
        for pointer, message in zip(pointers, messages):  # noqa: B905 - there are pointers to spare
            try:
                role = message["role"]
                text = message.get("content")
                if type(text) is not str:
                    text = "" if text is None else _text_of_parts(text)
                if role == "assistant":
                    if text and len(message) == 2:
                        run.model(line, pointer, text, None, None, None)
                        continue
                    if "usage" in message or "model" in message:
                        usage = message.get("usage") or {}
                        tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
                        run.model(line, pointer, text, message.get("model"), *tokens)
                    else:
                        run.model(line, pointer, text, None, None, None)
                    if requests := message.get("tool_calls"):
                        for request in requests:
                            function = request.get("function") or _custom_function(request["custom"])
                            run.call(line, pointer, function["name"], function.get("arguments"), request.get("id"))
                    elif function := message.get("function_call"):
                        run.call(line, pointer, function["name"], function.get("arguments"), function["name"])
                elif role == "user":
                    run.user(line, pointer, text)
                elif role == "tool":
                    run.result(line, pointer, message.get("tool_call_id"), text, None)
                elif role == "system" or role == "developer":
                    run.system(line, pointer, text)
                elif role == "function":
                    run.result(line, pointer, message.get("name"), text)
                else:
                    raise MalformedError(f"unknown role {self.trace.quote.value(role)}")
            except SHAPE_ERRORS as error:
                self.reject(line, message, error, pointer)


def _custom_function(custom: dict[str, Any]) -> dict[str, Any]:
    return {"name": custom["name"], "arguments": {"input": custom.get("input")}}


def _text_of_parts(content: Any) -> str:
    if type(content) is list and any(type(part) is dict and "tool" in str(part.get("type")) for part in content):
        raise MalformedError("this message holds a tool block, which OpenAI chat does not have")
    return text_of(content)


def _pointers(base: str, count: int) -> tuple[str, ...]:
    if count <= 256 and base.count("/") < 2:
        return _first_pointers(base)
    return tuple(f"{base}/{index}" for index in range(count))


@lru_cache(maxsize=8)
def _first_pointers(base: str) -> tuple[str, ...]:
    return tuple(f"{base}/{index}" for index in range(256))
