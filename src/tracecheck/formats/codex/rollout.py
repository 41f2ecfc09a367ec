"""The session files that Codex keeps on disk: their envelopes, and where one run ends and the next starts."""

from typing import Any

from tracecheck.formats.base import Reader
from tracecheck.formats.codex.session import Session
from tracecheck.formats.codex.signs import is_bare_header
from tracecheck.trace.file import Trace

_BOOKKEEPING = frozenset({"world_state", "token_usage_record", "inter_agent_communication_metadata"})
_BARE_ITEM_ENDINGS = ("message", "reasoning", "_call", "_output")
_FORKED = "this rollout is a fork: any steps that it replays from its parent are checked and counted as its own"


class RolloutReader(Reader):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._session: Session | None = None
        self._session_ids: set[Any] = set()
        self._just_opened = False

    def read(self, line: int, pointer: str, record: Any) -> None:
        kind = record.get("type")
        if kind == "session_meta":
            self._header(line, pointer, record["payload"])
            return
        if kind is None and is_bare_header(record):
            self._header(line, pointer, record)
            return
        session = self._session or self._open(line, pointer, {})
        self._just_opened = False
        if kind == "response_item":
            session.item(line, pointer + "/payload", record["payload"])
        elif kind == "event_msg":
            session.event(line, pointer + "/payload", record["payload"])
        elif kind == "turn_context":
            session.context(record["payload"])
        elif kind == "compacted":
            session.compaction(line, pointer)
        elif kind in _BOOKKEEPING or "record_type" in record:
            return
        elif "payload" not in record and record["type"].endswith(_BARE_ITEM_ENDINGS):
            session.item(line, pointer, record)
        else:
            session.skip(record["type"])

    def finish(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _header(self, line: int, pointer: str, header: dict[str, Any]) -> None:
        """A resumed session repeats its header, and a fork follows its own with those of its ancestors."""
        session_id = header.get("id")
        if self._session is not None and session_id in self._session_ids:
            return
        if self._just_opened:
            self._session_ids.add(session_id)
            if self._session is not None and "forked_from_id" not in self._session.run.meta:
                self.trace.warn(line, _FORKED)
        else:
            self.finish()
            self._open(line, pointer, header)

    def _open(self, line: int, pointer: str, header: dict[str, Any]) -> Session:
        meta = {key: header[key] for key in ("cwd", "cli_version", "forked_from_id") if header.get(key)}
        if "forked_from_id" in meta:
            self.trace.warn(line, _FORKED)
        source = header.get("source")
        self._session_ids = {header.get("id")}
        self._just_opened = True
        run = self.trace.open_run(line, pointer, header.get("id"), meta)
        self._session = Session(run, self.reject, is_subagent=type(source) is dict and "subagent" in source)
        return self._session
