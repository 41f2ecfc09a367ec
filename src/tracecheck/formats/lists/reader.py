"""Message lists in any dialect: a conversation a record, or a message a record.

Plain chat messages are read here, in a loop kept free of helpers. From the first message that is anything more,
the rest of its run goes to a Conversation, which knows every dialect.
"""

from functools import lru_cache
from itertools import chain
from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader, text_of
from tracecheck.formats.lists import responses, tau2
from tracecheck.formats.lists.agents_sdk import Export
from tracecheck.formats.lists.signs import MESSAGE_LIST_KEYS, is_simulation
from tracecheck.formats.messages.chat import listed_request
from tracecheck.formats.messages.conversation import CLOSING_TOOLS, Conversation
from tracecheck.formats.messages.dialects import is_aside
from tracecheck.trace.events import Call, MalformedError
from tracecheck.trace.file import Trace
from tracecheck.trace.run import Run
from tracecheck.trace.todos import TODO_TOOLS

_NAME_KEYS = ("run", "run_id", "id", "conversation_id", "session_id", "sessionId")
_TELLING_KEYS = frozenset(
    {*_NAME_KEYS, "model", "system", "choices", "response", "completion", "tool_calls", "termination_reason"}
)
_PLAIN_KEYS = frozenset(
    {"role", "content", "tool_calls", "function_call", "usage", "model", "name", "refusal", "annotations", "audio"}
)


class MessageReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._loose_run: Run | None = None
        self._array = 0
        self._talk: Conversation | None = None
        self._plans: list[Call] = []
        self._export = Export(trace)

    def read(self, line: int, pointer: str, record: Any) -> None:
        if type(record) is list:
            self._end_loose_run()
            run = self.trace.open_run(line, pointer)
            self._read_messages(run, line, _pointers(pointer, len(record)), record, None)
            self._close(run)
            return
        for key in MESSAGE_LIST_KEYS:
            if type(record.get(key)) is list:
                if self._loose_run is not None:
                    self._end_loose_run()
                self._read_conversation(line, pointer, record, key)
                return
        if "role" not in record and ("type" not in record or is_aside(record)):
            self._read_container(line, pointer, record)
            return
        if self._loose_run is None or self._array != self.trace.arrays:
            self._end_loose_run()
            self._loose_run, self._array = self.trace.open_run(line, pointer), self.trace.arrays
        if self._talk is None:
            self._read_messages(self._loose_run, line, (pointer,), [record], None)
        else:
            self._talk.read(line, ((pointer, record),))

    def flush(self) -> None:
        if self._talk is not None:
            self._talk.flush()

    def finish(self) -> None:
        self._end_loose_run()
        self._export.close()

    @staticmethod
    def ends_run(record: Any) -> bool:
        return any(type(record.get(key)) is list for key in MESSAGE_LIST_KEYS) or responses.holds_items(record)

    def is_between_runs(self) -> bool:
        return self._loose_run is None and self._export.is_empty

    def _end_loose_run(self) -> None:
        if self._loose_run is not None:
            run, self._loose_run = self._loose_run, None
            self._close(run)

    def _close(self, run: Run) -> None:
        if self._plans:
            self._plans.clear()
        if self._talk is None:
            run.close(None, CLOSING_TOOLS)
        else:
            talk, self._talk = self._talk, None
            talk.close()

    def _read_container(self, line: int, pointer: str, record: dict[str, Any]) -> None:
        if record.get("object") in ("trace", "trace.span"):
            self._export.read(line, pointer, record)
        elif "simulations" in record:
            tau2.read_results(self, line, pointer, record)
        elif is_simulation(record):
            tau2.read_simulation(self, line, pointer, record)
        elif is_simulation(record.get("result")):
            tau2.read_simulation(self, line, f"{pointer}/result", record["result"])
        elif responses.holds_items(record):
            self._end_loose_run()
            responses.read_items(self, line, pointer, record)
        elif "type" not in record:
            raise MalformedError('this record has neither a "role" nor a list of "messages"')
        elif record["type"] not in self.trace.options.ignore_types:
            self.trace.skip(record["type"])

    def _read_conversation(self, line: int, pointer: str, record: dict[str, Any], key: str) -> None:
        telling = len(record) > 1 and not _TELLING_KEYS.isdisjoint(record)
        if telling and is_simulation(record):
            tau2.read_simulation(self, line, pointer, record)
            return
        messages = record.pop(key)
        pointers = _pointers(f"{pointer}/{key}", len(messages))
        if not telling:
            run = self.trace.open_run(line, pointer, None, record)
            self._read_messages(run, line, pointers, messages, None)
            self._close(run)
            return
        name = next((record[key] for key in _NAME_KEYS if type(record.get(key)) in (str, int)), None)
        model = record["model"] if type(record.get("model")) is str else None
        run = self.trace.open_run(line, pointer, name, record)
        try:
            if record.get("system"):
                run.system(line, f"{pointer}/system", text_of(record["system"]))
            self._read_messages(run, line, pointers, messages, model)
            if record.get("choices") and type(record["choices"][0]) is dict:
                responses.read_reply(self._widen(run, model), line, pointer, record)
                if len(record["choices"]) > 1:
                    self.trace.warn(line, "only the first of a completion's choices was read")
            elif key := next((key for key in ("response", "completion") if type(record.get(key)) is dict), ""):
                responses.read_reply(self._widen(run, model), line, f"{pointer}/{key}", record[key])
            if type(record.get("tool_calls")) is list and len(record["tool_calls"]) > run.tool_calls:
                run.hide("tool_calls", 'its "tool_calls" key lists more calls than its messages show')
        finally:
            self._close(run)

    def _widen(self, run: Run, model: str | None) -> Conversation:
        if self._talk is None:
            self._talk = Conversation(self, run, model, self._plans)
        return self._talk

    def _read_messages(
        self, run: Run, line: int, pointers: tuple[str, ...], messages: list[Any], model: str | None
    ) -> None:
        plans = self._plans
        placed = zip(pointers, messages)  # noqa: B905 - there are pointers to spare
        for pointer, message in placed:
            try:
                role = message["role"]
                text = message["content"]
            except (KeyError, TypeError):
                if type(message) is not dict or "role" not in message:
                    break
                text = None
            try:
                if role == "assistant":
                    if type(text) is not str:
                        if text is not None or not (requests := message.get("tool_calls")):
                            break
                        text = ""
                    elif len(message) == 2:
                        run.model(line, pointer, text, model, None, None)
                        continue
                    elif not (requests := message.get("tool_calls")):
                        if message.get("function_call") or not _PLAIN_KEYS.issuperset(message):
                            break
                        requests = ()
                    if "usage" in message or "model" in message:
                        usage = message.get("usage") or {}
                        read = usage.get("prompt_tokens")
                        if read is None and usage:
                            break
                        run.model(line, pointer, text, message.get("model"), read, usage.get("completion_tokens"))
                    else:
                        run.model(line, pointer, text, model, None, None)
                    for request in requests:
                        try:
                            function = request["function"]
                            tool, args, call_id = function["name"], function["arguments"], request["id"]
                        except (KeyError, TypeError):
                            tool, args, call_id = listed_request(request)
                        call = run.call(line, pointer, tool, args, call_id)
                        if tool in TODO_TOOLS:
                            plans.append(call)
                elif type(text) is not str:
                    break
                elif role == "user":
                    run.user(line, pointer, text)
                elif role == "tool":
                    if plans or (len(message) > 3 and ("is_error" in message or "status" in message)):
                        break
                    try:
                        call_id = message["tool_call_id"]
                    except KeyError:
                        break
                    run.result(line, pointer, call_id, text, None)
                elif role == "system":
                    run.system(line, pointer, text)
                else:
                    break
            except SHAPE_ERRORS as error:
                self.reject(line, message, error, pointer)
        else:
            return
        self._widen(run, model).read(line, chain([(pointer, message)], placed))


def _pointers(base: str, count: int) -> tuple[str, ...]:
    if count <= 256 and base.count("/") < 2:
        return _first_pointers(base)
    return tuple(f"{base}/{index}" for index in range(count))


@lru_cache(maxsize=8)
def _first_pointers(base: str) -> tuple[str, ...]:
    return tuple(f"{base}/{index}" for index in range(256))
