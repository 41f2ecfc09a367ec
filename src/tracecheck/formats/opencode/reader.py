"""Cuts a file of OpenCode's records into runs, and reads the export of a subagent into that of its parent."""

from collections import Counter, deque
from functools import partial
from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.opencode import is_flat_message, keys
from tracecheck.formats.opencode.session import OpenCodeSession
from tracecheck.formats.opencode.tools import subagent_of
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.inputs.documents import Record
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect, list_at
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import ABSENT_SUBAGENT, Recorder

_MOST_WAITING_SUBAGENTS = 200
_USE_THE_EXPORT = "Check the output of `opencode export` instead."
_NEVER_RESUMED = "a subagent's export goes on after the last call that ran it"
_ADD_THE_SUBAGENT = (
    "Append the subagent's session to the parent's export: `opencode export ID >> FILE`, "
    "with the sessionId of the task call."
)


class OpenCodeReader(Reader):
    """An export waits for the next one that is no subagent's. Loose messages and events are read as they come."""

    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._parent: Record | None = None
        self._children: dict[str, Record] = {}
        # Of the subagents that were begun: the messages still to be read, and how many calls may yet resume each.
        self._unread: dict[str, deque[Record]] = {}
        self._calls_left: Counter[Any] = Counter()
        self._loose: dict[Any, OpenCodeSession] = {}

    def read(self, at: Origin, record: Any) -> None:
        if "messages" in record and "info" in record:
            self._hold(at, record)
        elif "parts" in record and "info" in record:
            info = record["info"]
            session = self._loose_session(at, info.get("sessionID"))
            if "cwd" not in session.run.meta and type(cwd := dig(info, "path", "cwd")) is str:
                session.run.add_meta({"cwd": cwd})
            session.message(at, record)
        elif is_flat_message(record):
            parts = record.get("parts") or [{"type": "text", "text": record["content"]}]
            message = {"info": other_keys(record, ("content", "parts")), "parts": parts}
            self._loose_session(at, None).message(at, message)
        elif "sessionID" in record and ("part" in record or "error" in record):
            self._event(at.when(record.get("timestamp")), record)
        else:
            self.file.unread(at, record.get("type"), record)

    def finish(self) -> None:
        self._read_held(keeping=None)
        self._close_loose()

    def _event(self, at: Origin, record: Any) -> None:
        session = self._loose_session(at, record["sessionID"])
        run = session.run
        run.lacks("user", "the stream of `opencode run` has no user messages", _USE_THE_EXPORT)
        run.lacks("compactions", "the stream of `opencode run` does not mark compactions", _USE_THE_EXPORT)
        run.account(at, record, keys.EVENT)
        if "part" in record:
            session.part(at.inside("/part"), record["part"])
            if record["part"]["type"] == "step-start":
                session.ended = False
        else:
            session.release(at)
            run.aside(at, "an error", record["error"])
            session.ended = False

    def _loose_session(self, at: Origin, name: Any) -> OpenCodeSession:
        if name not in self._loose:
            self._close_loose(only_ended=True)
            run = self.file.open_run(at, name)
            self._loose[name] = OpenCodeSession(run, partial(self._subagent, run))
        return self._loose[name]

    def _close_loose(self, *, only_ended: bool = False) -> None:
        for name, session in list(self._loose.items()):
            if only_ended and not (session.ended and not session.is_in_step):
                continue
            del self._loose[name]
            if was_cut_off := session.is_in_step:
                session.release(session.run.last)
                self.file.lacks_end_marker(session.run, "step_finish")
            session.run.close(False if was_cut_off else session.ended)

    def _hold(self, at: Origin, export: Any) -> None:
        info = export["info"]
        list_at(export, "messages")
        expect(name := info.get("id"), str, "id")
        if not info.get("parentID"):
            if self._parent is not None:
                self._read_held(keeping=name)
            self._parent = (at, export)
            return
        if name in self._children or len(self._children) >= _MOST_WAITING_SUBAGENTS:
            self._read_held(keeping=None)
        self._children[name] = (at, export)

    def _read_held(self, keeping: Any) -> None:
        """A subagent that nobody here started is a run of its own, unless it belongs to the session named."""
        parent, self._parent = self._parent, None
        if parent is not None:
            self._run(*parent)
        for name in list(self._children):
            if name in self._children and self._children[name][1]["info"]["parentID"] != keeping:
                self._run(*self._children.pop(name))

    def _run(self, at: Origin, export: Any) -> None:
        info = export["info"]
        folder = info.get("directory")
        has_folder = type(folder) is str and not folder.startswith("[redacted:")
        if info.get("parentID"):
            at = at.by(info.get("agent") or dig(export, "messages", 0, "info", "agent") or UNNAMED_AGENT)
        run = self.file.open_run(at, info.get("id"), info | {"cwd": folder} if has_folder else info)
        session = OpenCodeSession(run, partial(self._subagent, run))
        for inner, message in self._messages_of(run, at, export):
            self._message(session, inner, message)
        if any(self._unread.values()):
            run.lacks("subagents", _NEVER_RESUMED)
        self._unread.clear()
        self._calls_left.clear()
        run.close(session.ended)

    def _messages_of(self, run: Recorder, at: Origin, export: Any) -> list[Record]:
        account_quietly(run, at, export, keys.EXPORT, is_whole_run=True)
        if self._children:
            parts = (part for message in export["messages"] for part in _parts(message))
            self._calls_left.update(str(subagent_of(part)) for part in parts if part.get("tool") == "task")
        return list(at.each("/messages", export["messages"]))

    def _message(self, session: OpenCodeSession, at: Origin, message: Any) -> None:
        try:
            if "info" not in message:
                raise MalformedError('a message needs "info" and "parts"')
            session.message(at, message)
        except SHAPE_ERRORS as error:
            self.file.reject(at, message, error)

    def _subagent(self, run: Recorder, at: Origin, part: Any) -> None:
        name = str(subagent_of(part))
        if name in self._children:
            place, export = self._children.pop(name)
            agent = dig(part, "state", "input", "subagent_type") or UNNAMED_AGENT
            self._unread[name] = deque(self._messages_of(run, place.by(agent), export))
        turns_before = run.turns
        messages, session = self._unread.get(name), OpenCodeSession(run, partial(self._subagent, run))
        self._calls_left[name] -= 1
        while messages:
            self._message(session, *messages.popleft())
            if messages and self._calls_left[name] > 0 and dig(messages[0][1], "info", "role") == "user":
                break
        if run.turns == turns_before:
            run.lacks("subagents", ABSENT_SUBAGENT, _ADD_THE_SUBAGENT)


def _parts(message: Any) -> list[dict[str, Any]]:
    parts = dig(message, "parts")
    return [part for part in parts if type(part) is dict] if type(parts) is list else []
