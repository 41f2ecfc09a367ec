"""Lists of messages in any dialect: a conversation a record, or a message a record."""

from functools import partial
from typing import Any

from tracecheck.formats.base import Reader
from tracecheck.formats.lists import responses, tau2
from tracecheck.formats.lists.agents_sdk import Export
from tracecheck.formats.lists.exchanges import Exchange, ExchangeReader
from tracecheck.formats.lists.gemini_stream import GeminiStream
from tracecheck.formats.lists.history import may_extend
from tracecheck.formats.lists.loose import LooseRuns
from tracecheck.formats.lists.run_state import read_run_state
from tracecheck.formats.lists.shapes import (
    MESSAGE_LIST_KEYS,
    Section,
    history_key,
    is_gemini_chunk,
    is_lone_response,
    is_run_state,
    is_simulation,
    is_stored_message,
    request_in,
    response_in,
)
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.messages.dialects import is_aside
from tracecheck.inputs.documents import Record
from tracecheck.inputs.long_lists import AfterList, LaterItem
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_WRAPPER_KEYS = KnownKeys("result task config responses_create_params response info")
_STORED_KEYS = KnownKeys("message message_id redact_message created_at updated_at")


class MessageReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._loose = LooseRuns(partial(self._open_list, file))
        self._export = Export(file)
        self._exchanges = ExchangeReader(file)
        self._gemini = GeminiStream()

    def read(self, at: Origin, record: Any) -> None:
        if self._gemini and not (type(record) is dict and is_gemini_chunk(record)):
            self._read_responses(self._gemini.take())
        if type(record) is not dict and self._reads_other_than_object(at, record):
            return
        for key in MESSAGE_LIST_KEYS:
            if type(record.get(key)) is list:
                self._read_exchange(at, record, ("", record), key)
                return
        if is_gemini_chunk(record):
            self._read_responses(self._gemini.add(at, record))
        elif "role" not in record and ("type" not in record or is_aside(record)):
            self._read_container(at, record)
        elif not ("stop_reason" in record and self._answers_request(at, record)):
            self._read_loose(at, record)

    def _reads_other_than_object(self, at: Origin, record: Any) -> bool:
        if type(record) is LaterItem or type(record) is AfterList:
            tau2.read_on(self.file, at, record)
        elif type(record) is list:
            self._end_loose_run()
            conversation = Conversation(run := self._open_list(self.file, at, record[0] if record else None))
            conversation.read(at.each("", record))
            conversation.close(run)
        else:
            return False
        return True

    def _read_loose(self, at: Origin, record: dict[str, Any]) -> None:
        if not self._loose:
            self._exchanges.end_finished_run()
        self._loose.read(at, record)

    def flush(self) -> None:
        self._read_responses(self._gemini.take())
        self._loose.flush()
        self._exchanges.flush()
        self._export.flush()

    def finish(self) -> None:
        self._read_responses(self._gemini.take())
        self._end_loose_run()
        self._exchanges.close()
        self._export.close()

    def ends_run(self, record: Any) -> bool:
        if responses.holds_items(record) or is_simulation(record):
            return True
        if is_gemini_chunk(record):
            return False
        if (key := history_key(record)) is None:
            return False
        exchange = Exchange(Origin("", 0), record, ("", record), key, response_in(record))
        return exchange.is_whole_run or not exchange.is_from_log

    def goes_on(self, record: Any, following: Any) -> bool:
        request, later = _request(record), _request(following) if type(following) is dict else None
        if request is None:
            return False
        if later is None:  # it may be the response
            return "model" in record
        return may_extend(request[0][1][request[1]], later[0][1][later[1]])

    def is_between_runs(self) -> bool:
        return self._export.is_empty and not (self._loose or self._gemini or self._exchanges.waiting)

    @staticmethod
    def _open_list(file: TraceFile, at: Origin, first_message: Any) -> Recorder:
        """In some formats, the first message tells what the run lacks."""
        return file.open_run(at)

    def _end_loose_run(self) -> None:
        self._exchanges.end_finished_run()
        self._loose.close()

    def _read_responses(self, responses: list[Record]) -> None:
        """They were held back, so a fault in one is not that of the record in hand."""
        for at, response in responses:
            try:
                self._read_container(at, response)
            except SHAPE_ERRORS as error:
                self.file.reject(at, response, error)

    def _read_container(self, at: Origin, record: dict[str, Any]) -> None:
        if not responses.holds_items(record) and (request := _request(record)):
            self._read_exchange(at, record, *request)
            return
        if self._answers_request(at, record):
            return
        self._exchanges.end_finished_run()
        if record.get("object") in ("trace", "trace.span"):
            self._export.read(at, record)
        elif "simulations" in record:
            tau2.read_results(self.file, at, record)
        elif is_simulation(record):
            tau2.read_simulation(self.file, at, record)
        elif is_simulation(record.get("result")):
            self.file.account(at, record, _WRAPPER_KEYS)
            tau2.read_simulation(self.file, at.inside("/result"), record["result"])
        elif is_run_state(record):
            self._end_loose_run()
            read_run_state(self.file, at, record)
        elif is_stored_message(record):
            self._read_stored_message(at, record)
        elif responses.holds_items(record) or is_lone_response(record):
            self._end_loose_run()
            responses.read_items(self.file, at, record)
        elif "type" not in record:
            raise MalformedError('this record has neither a "role" nor a list of "messages"')
        else:
            self.file.unread(at, record["type"], record)

    def _read_stored_message(self, at: Origin, record: dict[str, Any]) -> None:
        if record["message_id"] == 0:
            self._end_loose_run()
        self._read_loose(at.when(record.get("created_at")).inside("/message"), record["message"])
        self.file.account(at, record, _STORED_KEYS)

    def _read_exchange(self, at: Origin, record: dict[str, Any], request: Section, key: str) -> None:
        if self._loose:
            self._end_loose_run()
        if len(record) == 1:
            self._exchanges.read(Exchange(at, record, request, key))
        elif is_simulation(record):
            self._end_loose_run()
            tau2.read_simulation(self.file, at, record)
        else:
            self._exchanges.read(Exchange(at, record, request, key, response_in(record)))

    def _answers_request(self, at: Origin, record: dict[str, Any]) -> bool:
        """For a log that has requests and responses on lines of their own."""
        if "role" in record:
            response = None if self._loose else ("", record)
        else:
            response = None if "input" in record or "responses_create_params" in record else response_in(record)
        return response is not None and self._exchanges.read_late_response(at, record, response)


def _request(record: dict[str, Any]) -> tuple[Section, str] | None:
    """With the key of its messages."""
    request = ("", record) if history_key(record) else request_in(record)
    return (request, key) if request is not None and (key := history_key(request[1])) else None
