"""The session files that Codex keeps on disk: their envelopes, and where one run ends and the next starts."""

from typing import Any

from tracecheck.formats.base import Reader
from tracecheck.formats.codex import keys
from tracecheck.formats.codex.session import Rollout
from tracecheck.formats.codex.subagents import Replay, role_of
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.trace.file import TraceFile
from tracecheck.trace.origin import Origin

_ENVELOPES = frozenset(
    {"response_item", "event_msg", "turn_context", "compacted", "inter_agent_communication", *keys.QUIET_RECORDS}
)
_BARE_ITEM_ENDINGS = ("message", "reasoning", "_call", "_output")
_FORKED = "this rollout is a fork: any steps that it replays from its parent are checked and counted as its own"


class RolloutReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._session: Rollout | None = None
        self._session_ids: set[Any] = set()
        self._just_opened = False
        # Set if the whole run is a subagent's.
        self._agent: str | None = None
        self._replay: Replay | None = None

    def read(self, at: Origin, record: Any) -> None:
        if self._replay is not None:
            if self._replay.goes_on(record):
                return
            self._replay = None
        kind, at = record.get("type"), at.when(record.get("timestamp"))
        if self._agent is not None:
            at = at.by(self._agent)
        if kind in _ENVELOPES:
            session = self._continued(at)
            session.run.account(at, record, keys.ENVELOPE)
            inner = at.inside("/payload")
            if kind == "response_item":
                session.item(inner, record["payload"])
            elif kind == "event_msg":
                session.event(inner, record["payload"])
            elif kind == "turn_context":
                session.context(inner, record["payload"])
            elif kind == "compacted":
                session.compaction(at, record.get("payload") or {})
            elif kind == "inter_agent_communication":
                session.message_from_agent(inner, record["payload"])
            else:
                account_quietly(session.run, inner, record.get("payload"), keys.QUIET_RECORDS[kind])
        elif kind == "session_meta":
            session = self._header(at, record["payload"])
            session.run.account(at, record, keys.ENVELOPE)
            session.header(at.inside("/payload"), record["payload"])
        elif kind is None and _is_bare_header(record):
            self._header(at, record).header(at, record)
        elif kind is None and "record_type" in record:
            self._continued(at).run.account(at, record, keys.STATE)
        elif "payload" not in record and record["type"].endswith(_BARE_ITEM_ENDINGS):
            self._continued(at).item(at, record)
        else:
            self.file.unread(at, record["type"], record)

    def finish(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _continued(self, at: Origin) -> Rollout:
        session = self._session or self._open(at, {})
        self._just_opened = False
        return session

    def _header(self, at: Origin, header: dict[str, Any]) -> Rollout:
        """A resumed session repeats its header, and a fork follows its own with those of its ancestors."""
        session, session_id = self._session, header.get("id")
        if session is None or not (self._just_opened or session_id in self._session_ids):
            self.finish()
            return self._open(at, header)
        if session_id not in self._session_ids and "forked_from_id" not in session.run.meta:
            self.file.warn(at.line, _FORKED)
        self._session_ids.add(session_id)
        return session

    def _open(self, at: Origin, header: dict[str, Any]) -> Rollout:
        meta = {key: header[key] for key in ("cwd", "cli_version", "forked_from_id") if header.get(key)}
        link, source = self.file.started_by, header.get("source")
        if link is not None and type(link.history) is set:
            self._replay = Replay(header, link.history)
        if "forked_from_id" in meta and not (self._replay and self._replay.can_be_told):
            self.file.warn(at.line, _FORKED)
        is_subagent = link is not None or (type(source) is dict and "subagent" in source)
        self._agent = role_of(header) if is_subagent else None
        self._session_ids = {header.get("id")}
        self._just_opened = True
        run = self.file.open_run(at.by(self._agent), header.get("id"), meta)
        self._session = Rollout(run, header.get("id"), is_subagent)
        return self._session


def _is_bare_header(record: dict[str, Any]) -> bool:
    """The first line of a rollout from before records had an envelope."""
    return "id" in record and "timestamp" in record and record.keys() <= {"id", "timestamp", "instructions", "git"}
