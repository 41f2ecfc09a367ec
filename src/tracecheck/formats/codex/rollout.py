"""The session files that Codex keeps on disk: their envelopes, and where one run ends and the next starts."""

from typing import Any

from tracecheck.formats.base import Reader
from tracecheck.formats.codex.session import Rollout
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import TraceFile

_BOOKKEEPING = frozenset({"world_state", "token_usage_record", "inter_agent_communication_metadata"})
_BARE_ITEM_ENDINGS = ("message", "reasoning", "_call", "_output")
_FORKED = "this rollout is a fork: any steps that it replays from its parent are checked and counted as its own"


class RolloutReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._session: Rollout | None = None
        self._session_ids: set[Any] = set()
        self._just_opened = False

    def read(self, at: Origin, record: Any) -> None:
        kind = record.get("type")
        if kind == "session_meta":
            self._header(at, record["payload"])
            return
        if kind is None and _is_bare_header(record):
            self._header(at, record)
            return
        session = self._session or self._open(at, {})
        self._just_opened = False
        if kind == "response_item":
            session.item(at.inside("/payload"), record["payload"])
        elif kind == "event_msg":
            session.event(at.inside("/payload"), record["payload"])
        elif kind == "turn_context":
            session.context(record["payload"])
        elif kind == "compacted":
            session.compaction(at)
        elif kind in _BOOKKEEPING or "record_type" in record:
            return
        elif "payload" not in record and record["type"].endswith(_BARE_ITEM_ENDINGS):
            session.item(at, record)
        else:
            self.file.unread(at, record["type"], record)

    def finish(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _header(self, at: Origin, header: dict[str, Any]) -> None:
        """A resumed session repeats its header, and a fork follows its own with those of its ancestors."""
        session_id = header.get("id")
        if self._session is not None and session_id in self._session_ids:
            return
        if self._just_opened:
            self._session_ids.add(session_id)
            if self._session is not None and "forked_from_id" not in self._session.run.meta:
                self.file.warn(at.line, _FORKED)
        else:
            self.finish()
            self._open(at, header)

    def _open(self, at: Origin, header: dict[str, Any]) -> Rollout:
        meta = {key: header[key] for key in ("cwd", "cli_version", "forked_from_id") if header.get(key)}
        if "forked_from_id" in meta:
            self.file.warn(at.line, _FORKED)
        source = header.get("source")
        self._session_ids = {header.get("id")}
        self._just_opened = True
        run = self.file.open_run(at, header.get("id"), meta)
        self._session = Rollout(run, is_subagent=type(source) is dict and "subagent" in source)
        return self._session


def _is_bare_header(record: dict[str, Any]) -> bool:
    """The first line of a rollout from before records had an envelope."""
    return "id" in record and "timestamp" in record and record.keys() <= {"id", "timestamp", "instructions", "git"}
