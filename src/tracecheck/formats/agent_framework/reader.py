"""A response is one run, with those that resume it after an approval. So is a session."""

from typing import Any

from tracecheck._util.fields import pointer_step
from tracecheck._util.values import dig, other_keys
from tracecheck.formats.agent_framework import RESPONSES
from tracecheck.formats.lists.beside import account_for_keys
from tracecheck.formats.lists.reader import MessageReader
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.messages.stops import is_cut_short
from tracecheck.formats.messages.usage import cached_in, tokens_of
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import MalformedError, amount, list_at
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_RESPONSE_KEYS = KnownKeys("messages value")
_HISTORY_KEYS = KnownKeys("messages")
_NO_INPUT = "a response does not hold its request"
_NO_INPUT_REMEDY = "Save the session, with session.to_dict()."


class AgentFrameworkReader(MessageReader):
    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._response: tuple[Conversation, Recorder] | None = None
        self._used: list[Any] = []

    def read(self, at: Origin, record: Any) -> None:
        kind = dig(record, "type")
        if kind in RESPONSES:
            self._end_loose_run()
            self._read_response(at, record)
            return
        self._end_response()
        if kind == "session":
            self._end_loose_run()
            self._read_session(at, record)
        else:
            super().read(at, record)

    def finish(self) -> None:
        self._end_response()
        super().finish()

    def is_between_runs(self) -> bool:
        return self._response is None and super().is_between_runs()

    @staticmethod
    def _open_list(file: TraceFile, at: Origin, first_message: Any) -> Recorder:
        run = file.open_run(at)
        if _role_of(first_message) in ("assistant", "tool"):
            run.lacks("user", _NO_INPUT, _NO_INPUT_REMEDY)
        return run

    def _read_response(self, at: Origin, response: dict[str, Any]) -> None:
        messages = list_at(response, "messages")
        if self._response is None or not self._response[1].is_open(dig(messages, 0, "contents", 0, "call_id")):
            self._end_response()
            run = self.file.open_run(at, response.get("response_id"), other_keys(response, ("messages",)))
            run.lacks("user", _NO_INPUT, _NO_INPUT_REMEDY)
            self._response, self._used = (Conversation(run, response.get("model")), run), [0, 0, 0]
            self._response[0].starts_midway = True
        conversation, run = self._response
        conversation.read(at.each("/messages", messages))
        conversation.cut_short = is_cut_short(response.get("finish_reason"))
        account_quietly(run, at, response, _RESPONSE_KEYS)
        usage = response.get("usage_details")
        counts = zip(self._used, (*tokens_of(usage), amount(cached_in(usage)) or 0), strict=True)
        self._used = [None if total is None or count is None else total + count for total, count in counts]
        run.totals(at, *self._used)
        if conversation.has_finished_turn:
            self._end_response()

    def _end_response(self) -> None:
        if self._response is not None:
            (conversation, run), self._response = self._response, None
            conversation.close(run)

    def _read_session(self, at: Origin, session: dict[str, Any]) -> None:
        """Each provider of history has a key in the state. Any after the first may only repeat it."""
        state = session["state"]
        key = next((key for key, stored in state.items() if dig(stored, "messages")), None)
        if key is None:
            raise MalformedError("this session holds no messages; where the service keeps them, save each response")
        conversation = Conversation(run := self.file.open_run(at, session["session_id"]))
        try:
            conversation.read(at.each(f"/state{pointer_step(key)}/messages", list_at(state[key], "messages")))
            account_quietly(run, at.inside("/state"), state, KnownKeys("", **{key: _HISTORY_KEYS}))
            account_for_keys(run, at, session, ("state",), state)
        finally:
            conversation.close(run)


def _role_of(message: Any) -> Any:
    return dig(message, "role", "value") or dig(message, "role")
