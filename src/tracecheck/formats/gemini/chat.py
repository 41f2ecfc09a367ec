"""Gemini CLI chat files: one JSON object a session, or a journal of messages and patches."""

from collections.abc import Callable
from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader
from tracecheck.formats.common import list_at, other_keys
from tracecheck.formats.gemini.session import Session
from tracecheck.trace.file import Trace


class GeminiChatReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._session: Session | None = None

    def read(self, line: int, pointer: str, record: Any) -> None:
        if "$set" in record:
            patch = record["$set"]
            if "messages" in patch:
                session = self._session or self._open(line, pointer, {})
                self._each_message(line, f"{pointer}/$set", patch, session.snapshot_message)
        elif "sessionId" in record and "type" not in record:
            self._header(line, pointer, record)
        elif "$rewindTo" not in record:
            (self._session or self._open(line, pointer, {})).message(line, pointer, record)

    def finish(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _header(self, line: int, pointer: str, record: Any) -> None:
        session = self._session
        if session is None or session.run.name != record["sessionId"]:
            self.finish()
            session = self._open(line, pointer, other_keys(record, ("messages",)))
        if "messages" in record:
            self._each_message(line, pointer, record, session.message)
            if record["messages"]:
                self.finish()

    def _open(self, line: int, pointer: str, meta: dict[str, Any]) -> Session:
        self._session = Session(self, self.trace.open_run(line, pointer, meta.get("sessionId"), meta))
        return self._session

    def _each_message(self, line: int, pointer: str, holder: Any, take: Callable[[int, str, Any], None]) -> None:
        for index, message in enumerate(list_at(holder, "messages")):
            at = f"{pointer}/messages/{index}"
            try:
                take(line, at, message)
            except SHAPE_ERRORS as error:
                self.reject(line, message, error, at)
