"""Lists of messages in any dialect: a conversation a record, or a message a record."""

from typing import Any

from tracecheck._util.values import first
from tracecheck.formats.base import Reader
from tracecheck.formats.lists import responses, tau2
from tracecheck.formats.lists.agents_sdk import Export
from tracecheck.formats.lists.beside import account_for_keys
from tracecheck.formats.lists.shapes import MESSAGE_LIST_KEYS, is_simulation
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.messages.dialects import is_aside
from tracecheck.formats.messages.stops import STOP_KEYS
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_SYSTEM = ("system", "developer")
_WRAPPER_KEYS = KnownKeys("result task config responses_create_params response info")
_NAME_KEYS = ("run", "run_id", "id", "conversation_id", "session_id", "sessionId")


class MessageReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._loose: tuple[Conversation, Recorder] | None = None  # a run whose messages are records of their own
        self._array = 0
        self._opening: dict[str, Any] | None = None  # the first system message of that run
        self._export = Export(file)

    def read(self, at: Origin, record: Any) -> None:
        if type(record) is list:
            self._end_loose_run()
            conversation = Conversation(run := self.file.open_run(at))
            conversation.read(at.each("", record))
            conversation.close(run)
            return
        for key in MESSAGE_LIST_KEYS:
            if type(record.get(key)) is list:
                self._end_loose_run()
                self._read_conversation(at, record, key)
                return
        if "role" not in record and ("type" not in record or is_aside(record)):
            self._read_container(at, record)
            return
        if self._loose is None or self._array != at.array or self._opens_again(record):
            self._end_loose_run()
            run = self.file.open_run(at)
            self._loose, self._array, self._opening = (Conversation(run), run), at.array, None
        if self._opening is None and record.get("role") in _SYSTEM:
            self._opening = record
        self._loose[0].read(((at, record),))

    def flush(self) -> None:
        if self._loose is not None:
            self._loose[0].flush()

    def finish(self) -> None:
        self._end_loose_run()
        self._export.close()

    def ends_run(self, record: Any) -> bool:
        return any(type(record.get(key)) is list for key in MESSAGE_LIST_KEYS) or responses.holds_items(record)

    def is_between_runs(self) -> bool:
        return self._loose is None and self._export.is_empty

    def _opens_again(self, record: dict[str, Any]) -> bool:
        """Logs that were joined have no other border."""
        if self._loose is None or self._opening is None or record.get("role") != self._opening["role"]:
            return False
        return record.get("content") == self._opening.get("content") and self._loose[0].has_finished_turn

    def _end_loose_run(self) -> None:
        if self._loose is not None:
            (conversation, run), self._loose = self._loose, None
            conversation.close(run)

    def _read_container(self, at: Origin, record: dict[str, Any]) -> None:
        if record.get("object") in ("trace", "trace.span"):
            self._export.read(at, record)
        elif "simulations" in record:
            tau2.read_results(self.file, at, record)
        elif is_simulation(record):
            tau2.read_simulation(self.file, at, record)
        elif is_simulation(record.get("result")):
            self.file.account(at, record, _WRAPPER_KEYS)
            tau2.read_simulation(self.file, at.inside("/result"), record["result"])
        elif responses.holds_items(record):
            self._end_loose_run()
            responses.read_items(self.file, at, record)
        elif "type" not in record:
            raise MalformedError('this record has neither a "role" nor a list of "messages"')
        else:
            self.file.unread(at, record["type"], record)

    def _read_conversation(self, at: Origin, record: dict[str, Any], key: str) -> None:
        if is_simulation(record):
            tau2.read_simulation(self.file, at, record)
            return
        messages = record.pop(key)
        run = self.file.open_run(at, _name_in(record) if record else None, record)
        conversation = Conversation(run, record.get("model"))
        try:
            if record.get("system"):
                run.system(at.inside("/system"), text_of(record["system"]))
            conversation.read(at.each(f"/{key}", messages))
            if record:
                self._read_other_keys(conversation, run, at, record, messages)
        finally:
            conversation.close(run)

    def _read_other_keys(
        self, conversation: Conversation, run: Recorder, at: Origin, record: dict[str, Any], messages: list[Any]
    ) -> None:
        key = self._read_reply(conversation, run, at, record)
        conversation.end_response()
        if key is None and (reason := first(record, *STOP_KEYS)) is not None:
            conversation.note_stop(at, reason, has_calls=run.calls > 0)
        if type(record.get("tool_calls")) is list and len(record["tool_calls"]) > run.calls:
            run.lacks("tool_calls", 'its "tool_calls" key lists more calls than its messages show')
        account_for_keys(
            run, at, record, (key or "", "system"), [messages, record.get("system"), record.get(key or "")]
        )

    def _read_reply(self, conversation: Conversation, run: Recorder, at: Origin, record: dict[str, Any]) -> str | None:
        """The key that held one."""
        if record.get("choices") and type(record["choices"][0]) is dict:
            responses.read_response(conversation, run, at, record)
            return "choices"
        for key in ("response", "completion"):
            if type(record.get(key)) is dict and responses.read_response(
                conversation, run, at.inside(f"/{key}"), record[key]
            ):
                return key
        return None


def _name_in(record: dict[str, Any]) -> str | None:
    for key in _NAME_KEYS:
        if key in record and type(name := record[key]) in (str, int):
            return str(name)
    return None
