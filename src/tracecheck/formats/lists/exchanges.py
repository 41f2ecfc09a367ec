"""Records that hold a list of messages: a whole run, a snapshot of one, or a request with or without its response."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Struct

from tracecheck._util.values import compact, dig, first
from tracecheck.formats.lists.beside import (
    account_for_keys,
    note_dropped_messages,
    note_edited_calls,
    offered_in,
    reply_as_text,
)
from tracecheck.formats.lists.growing import PATIENCE, PATIENCE_FOR_A_PROMPT, GrowingRun, GrowingRuns
from tracecheck.formats.lists.history import (
    REWRITTEN_CALL,
    REWRITTEN_MESSAGE,
    Digests,
    History,
    digest_of,
    echo_of,
    is_only_prompt,
    may_extend,
    random_call_ids,
)
from tracecheck.formats.lists.responses import (
    NO_REQUEST,
    RESPONSE_KEYS,
    note_earlier_response,
    read_response,
    without_reply,
)
from tracecheck.formats.lists.shapes import CALLING_HISTORY_KEYS, MESSAGE_LIST_KEYS, RESULT_KEYS, Section
from tracecheck.formats.lists.tags import tags_of, tags_of_row
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.messages.heard import Heard
from tracecheck.formats.messages.parts import tell_note
from tracecheck.formats.messages.stops import STOP_KEYS
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, expect
from tracecheck.trace.origin import Origin

_NAME_KEYS = ("run", "run_id", "id", "conversation_id", "session_id", "sessionId")
_WHOLE_RUN_KEYS = ("traj", *CALLING_HISTORY_KEYS)
_GRADES = ("reward", "score", "resolved")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")


class Exchange(Struct, gc=False):
    """`key` holds the messages of `request`. The times and the cost are given by a log that has them."""

    at: Origin
    record: dict[str, Any]
    request: Section
    key: str
    response: Section | None = None
    sent: Any = None
    answered: Any = None
    cost: Any = None

    @property
    def is_whole_run(self) -> bool:
        is_result = self.request[0][1:] in RESULT_KEYS
        return is_result or self.key in _WHOLE_RUN_KEYS or not self.record.keys().isdisjoint(_GRADES)

    @property
    def is_request(self) -> bool:
        return self.response is not None or "model" in self.request[1] or bool(self.request[0])

    @property
    def is_from_log(self) -> bool:
        """Whether it is plainly from a log, and no row of a data set. Other runs' records may then come between."""
        messages = self.request[1].get(self.key)
        is_logged = self.response is not None or self.sent is not None or bool(self.request[0])
        return is_logged or type(messages) is not list or is_only_prompt(messages)


class ExchangeReader:
    def __init__(self, file: TraceFile) -> None:
        self.waiting = GrowingRuns()
        self._file = file
        self._digests = Digests()
        # A run that may be whole. Only the very next record may go on with it, so that a data set can still be cut.
        self._finished: tuple[GrowingRun, Exchange, list[Any]] | None = None

    def read(self, exchange: Exchange) -> GrowingRun:
        is_whole = exchange.is_whole_run
        may_go_on = not is_whole and exchange.is_from_log
        messages = _take_messages(exchange)
        history = None
        self._settle_finished(None if is_whole else messages)
        if may_go_on or (self.waiting and not is_whole):
            history = History(messages, _scope(exchange), self._digests)
        growing, start = self._run_of(exchange, history)
        try:
            self._read_request(growing, exchange, messages, history, start)
            if exchange.record or exchange.response is not None:
                self._read_rest(growing, exchange, messages)
        finally:
            if history is not None and (may_go_on or growing.has_grown):
                patience = PATIENCE if growing.has_grown or exchange.is_request else PATIENCE_FOR_A_PROMPT
                self._keep(growing, exchange, history, patience)
            elif is_whole:
                growing.close()
            else:
                self._finished = growing, exchange, messages
        return growing

    def end_finished_run(self) -> None:
        self._settle_finished(None)

    def flush(self) -> None:
        self.end_finished_run()
        self.waiting.flush()

    def close(self) -> None:
        self.end_finished_run()
        self.waiting.close()

    def _settle_finished(self, following: list[Any] | None, *, goes_on: bool = False) -> None:
        if self._finished is None:
            return
        (growing, exchange, messages), self._finished = self._finished, None
        if goes_on or may_extend(messages, following):
            self._keep(growing, exchange, History(messages, _scope(exchange), self._digests), patience=1)
            return
        file, line = self._file, self._file.line
        file.line = exchange.at.line  # a line after it that could not be read is no damage to it
        growing.close()
        file.line = line

    def read_late_response(self, at: Origin, record: dict[str, Any], response: Section) -> bool:
        """A response on a line of its own answers the request before it. False if there is none."""
        if self._finished is not None and self._finished[1].is_request:
            self._settle_finished(None, goes_on=True)
        growing = self.waiting.take_latest_request()
        if growing is None:
            return False
        try:
            self._read_rest(growing, Exchange(at, record, ("", record), "", response), [])
        finally:
            self.waiting.keep(growing, PATIENCE)
        return True

    def _run_of(self, exchange: Exchange, history: History | None) -> tuple[GrowingRun, int]:
        """With the index of the first message that it has not had."""
        record, request, found = exchange.record, exchange.request[1], None
        earlier = request.get("previous_response_id") or (exchange.key == "input" and request.get("conversation"))
        if self.waiting:
            if type(earlier) is str and (growing := self.waiting.take_by_response(earlier)):
                found = growing, 0
            elif history is not None and not earlier:
                found = self.waiting.take(history, is_answered=exchange.response is not None)
            self.waiting.count_record()
        if found is not None:
            found[0].has_grown = True
            if record and not exchange.is_request:
                found[0].run.add_meta(record)
            return found
        run = self._file.open_run(exchange.at, _name_in(record) if record else None, record)
        conversation = Conversation(run, speaker="user" if exchange.key == "contents" else None)
        if earlier:
            note_earlier_response(conversation, run, exchange.at)
        return GrowingRun(run, conversation), 0

    def _read_request(
        self, growing: GrowingRun, exchange: Exchange, messages: list[Any], history: History | None, start: int
    ) -> None:
        pointer, request = exchange.request
        at = exchange.at.inside(pointer) if pointer else exchange.at
        if exchange.sent is not None and history is not None and not history.replies_from(start):
            at = at.when(exchange.sent)  # what came before a reply that was not logged is older
        if request:
            growing.conversation.model = first(request, "model", "modelId")
            _read_instructions(growing, at, request)
        if exchange.key == "input" and not messages and not growing.has_grown:
            growing.run.lacks("user", NO_REQUEST)
        placed = at.each(f"/{exchange.key}", messages)
        if history is not None:
            growing.scope = history.tips[0]
        if history is not None and start:
            _read_changes(growing, history, islice(placed, start))
        growing.conversation.read(placed)
        growing.echo, growing.keys, growing.unread_reply = None, [], None

    def _read_rest(self, growing: GrowingRun, exchange: Exchange, messages: list[Any]) -> None:
        run, conversation, record = growing.run, growing.conversation, exchange.record
        request, replies = exchange.request[1], []
        if exchange.response is not None:
            pointer, response = exchange.response
            at = exchange.at.inside(pointer).when(exchange.answered)
            replies = read_response(conversation, run, at, response, exchange.cost)
            if not exchange.is_whole_run:
                digests = list(map(digest_of, replies))
                growing.echo = echo_of(digests)[1]
                call_ids = {call_id for digest in digests for call_id in random_call_ids(digest)}
                growing.keys += [(growing.scope, call_id) for call_id in call_ids]
                growing.keys += [response["id"]] if type(response.get("id")) is str else []
        elif (reason := first(record, *STOP_KEYS)) is not None:
            conversation.end_response()
            conversation.note_stop(exchange.at, reason, has_calls=run.calls > 0)
        conversation.end_response()
        if exchange.response is None and (text := reply_as_text(record, messages)):
            growing.unread_reply = exchange.at, *text
        if type(record.get("tool_calls")) is list and len(record["tool_calls"]) > run.calls:
            run.lacks("tool_calls", 'its "tool_calls" key lists more calls than its messages show')
        note_edited_calls(run, record)
        if "conversation_manager_state" in request and not growing.has_grown:
            note_dropped_messages(run, request)
        if tools := [tool for tool in offered_in(request) if tool not in growing.offered]:
            growing.offered.update(tools)
            run.offers(exchange.at, tools)
        _account(growing, exchange, [messages, replies, first(request, *_SYSTEM_KEYS)])

    def _keep(self, growing: GrowingRun, exchange: Exchange, history: History, patience: int) -> None:
        growing.keys.append(history.tips[-1])
        if growing.echo is not None and history.digests and history.digests[-1].role == "system":
            growing.keys.append(history.tips[-2])  # the next request may drop that note
        growing.seen = {digest.key for digest in history.digests}
        growing.last_seen = history.digests[-1].key if history.digests else 0
        growing.system = history.system
        text = exchange.at.record
        growing.size = len(text if type(text) is bytes else compact(history.messages))
        self.waiting.keep(growing, patience)


def _take_messages(exchange: Exchange) -> list[Any]:
    """Out of the record, whose other keys are the run's metadata."""
    given = exchange.request[1].pop(exchange.key, None)
    if type(given) is str:
        return [{"role": "user", "content": given}]
    expect(given, list, exchange.key)
    with suppress(*SHAPE_ERRORS):  # it is reported when the response is read
        given = given if exchange.response is None else without_reply(given, exchange.response[1])
    return given or []


def _scope(exchange: Exchange) -> str:
    """Records that differ in it are of different runs."""
    return compact((tags_of if exchange.is_request else tags_of_row)(exchange.record))


def _name_in(record: dict[str, Any]) -> str | None:
    for key in _NAME_KEYS:
        if key in record and type(name := record[key]) in (str, int):
            return str(name)
    return None


def _read_instructions(growing: GrowingRun, at: Origin, request: dict[str, Any]) -> None:
    key = next((key for key in _SYSTEM_KEYS if request.get(key)), "config")
    given = request[key] if key in _SYSTEM_KEYS else dig(request, key, "system_instruction")
    text = text_of(dig(given, "parts") or given)
    if text and text != growing.instructions:
        growing.instructions = text
        growing.run.system(at.inside(f"/{key}"), text)


def _read_changes(growing: GrowingRun, history: History, repeated: Iterator[tuple[Origin, Any]]) -> None:
    """The part of a history that the run has had may since have been edited, cut or summarised."""
    digests, run = history.digests, growing.run
    placed = list(repeated)
    length = len(placed)
    while (
        length
        and growing.echo is not None
        and digests[length - 1].role == "assistant"
        and digests[length - 1].key not in growing.seen
    ):
        length -= 1
    if growing.echo is not None and placed[length:] and echo_of(digests[length:])[1].calls != growing.echo.calls:
        run.aside(placed[length][0], REWRITTEN_MESSAGE, [message for _, message in placed[length:]])
        run.lacks("tool_calls", REWRITTEN_CALL, at=placed[length][0])
    dropped = growing.seen.difference(digest.key for digest in digests)
    if dropped and dropped != {growing.last_seen} and length < len(growing.seen):
        run.compaction(placed[history.start][0])
    for (at, message), digest in zip(placed, digests, strict=False):
        if digest.hides_steps and digest.key not in growing.seen:
            for note in Heard.of(at, (message,), "user").notes:
                tell_note(at, note, run)
    for index, (at, message) in enumerate(placed[:length]):
        if digests[index].key in growing.seen:
            continue
        if index < history.start and dig(message, "role") in ("system", "developer"):
            growing.conversation.read([(at, message)])
        else:
            run.aside(at, REWRITTEN_MESSAGE, message)
            if digests[index].call_ids:
                run.lacks("tool_calls", REWRITTEN_CALL, at=at)


def _account(growing: GrowingRun, exchange: Exchange, read: Any) -> None:
    """Test the other keys of the record, of its request and of its response."""
    known: set[str] = set()
    for section, keys in ((exchange.request, _SYSTEM_KEYS), (exchange.response, RESPONSE_KEYS)):
        if section is not None and section[0]:
            known.add(section[0].split("/")[1])
            account_for_keys(growing.run, exchange.at.inside(section[0]), section[1], keys, read)
        elif section is not None:
            known.update(key for key in keys if key != "output" or exchange.key not in MESSAGE_LIST_KEYS)
    account_for_keys(growing.run, exchange.at, exchange.record, known, read)
