"""Gemini CLI chat files: one JSON object a session, or a journal of messages and patches."""

from collections.abc import Callable
from typing import Any

from tracecheck._util.values import other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.gemini import keys
from tracecheck.formats.gemini.session import MESSAGE_TYPES, Session
from tracecheck.formats.shared.each import read_each
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import list_at
from tracecheck.trace.origin import UNNAMED_AGENT, Origin


class GeminiChatReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._session: Session | None = None

    def read(self, at: Origin, record: Any) -> None:
        if "$set" in record:
            session, patch = self._session or self._open(at, {}), record["$set"]
            session.run.account(at, record, keys.SET)
            account_quietly(session.run, at.inside("/$set"), patch, keys.SESSION)
            if "messages" in patch:
                self._each_message(at.inside("/$set"), patch, session.snapshot_message)
        elif "sessionId" in record and "type" not in record:
            self._header(at, record)
        elif "$rewindTo" in record:
            (self._session or self._open(at, {})).run.account(at, record, keys.REWIND)
        elif "$patch" in record:
            session = self._session or self._open(at, {})
            session.run.account(at, record, keys.PATCH)
            for inner, update in at.each("/$patch/updates", record["$patch"].get("updates") or []):
                session.check_copy(inner, update)
        elif self._session is None and record["type"] not in MESSAGE_TYPES:
            self.file.unread(at, record["type"], record)
        else:
            (self._session or self._open(at, {})).message(at, record)

    def finish(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _header(self, at: Origin, record: Any) -> None:
        session = self._session
        if session is None or session.run.name != record["sessionId"]:
            self.finish()
            session = self._open(at, other_keys(record, ("messages",)))
        account_quietly(session.run, at, record, keys.SESSION, is_whole_run=True)
        if "messages" in record:
            self._each_message(at, record, session.message)
            if record["messages"]:
                self.finish()

    def _open(self, at: Origin, meta: dict[str, Any]) -> Session:
        if (link := self.file.started_by) is not None or meta.get("kind") == "subagent":
            at = at.by((link and link.name) or UNNAMED_AGENT)
        self._session = Session(self.file.open_run(at.when(meta.get("startTime")), meta.get("sessionId"), meta))
        return self._session

    def _each_message(self, at: Origin, holder: Any, take: Callable[[Origin, Any], None]) -> None:
        read_each(self.file, at.each("/messages", list_at(holder, "messages")), take)
