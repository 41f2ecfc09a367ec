"""Cuts a file of OpenHands' events into runs."""

from functools import partial
from typing import Any

from tracecheck._util.values import dig, first, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.openhands import events_key, is_evaluation
from tracecheck.formats.openhands.classic import ClassicSession
from tracecheck.formats.openhands.sdk import SdkSession
from tracecheck.formats.openhands.session import OpenHandsSession
from tracecheck.formats.shared.each import read_each
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_WHOLE_RUN = KnownKeys("history events items trajectory instance_id instruction instance test_result metadata metrics")


class OpenHandsReader(Reader):
    """Loose events are one run until a new array opens, or they start over."""

    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._session: OpenHandsSession | None = None
        self._array = 0
        self._state: tuple[Origin, Any] | None = None

    def read(self, at: Origin, record: Any) -> None:
        if type(record) is list:
            for inner, event in at.each("", record):
                self.read(inner, event)
        elif _is_step(record):
            self._loose_event(at, record)
        elif (key := events_key(record)) is not None or is_evaluation(record):
            self.finish()
            self._whole_run(at, record, key or "history")
        elif "execution_status" in record and "workspace" in record:  # base_state.json
            if isinstance(self._session, SdkSession):
                self._session.state(at, record)
            else:
                self._state = (at, record)
        else:
            self.file.unread(at, first(record, "kind", "type"), record)

    def finish(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _loose_event(self, at: Origin, event: Any) -> None:
        starts_over = event.get("id") == 0 or event.get("kind") == "SystemPromptEvent"
        if self._session is not None and (at.array != self._array or (starts_over and self._session.run.turns)):
            self.finish()
        if self._session is None:
            state, self._state = self._state, None
            self._session = _session_for(self.file.open_run(at, state and state[1].get("id")), event)
            self._array = at.array
            if state is not None and isinstance(self._session, SdkSession):
                self._session.state(*state)
        self._event(self._session, at, event)

    def _whole_run(self, at: Origin, record: Any, key: str) -> None:
        run = self.file.open_run(at, first(record, "instance_id", "conversation_id", "id"), other_keys(record, (key,)))
        account_quietly(run, at, record, _WHOLE_RUN, is_whole_run=True)
        events = [
            placed
            for inner, item in at.each(f"/{key}", record[key] or [])
            for placed in (inner.each("", item) if type(item) is list else [(inner, item)])
            if placed[1] is not None
        ]
        session = _session_for(run, events[0][1] if events else {})
        if not events or record.get("next_page_id") or record.get("has_more"):
            for aspect in CONTENT:
                run.lacks(aspect, "this is only one page of its events" if events else "its events were not saved")
        read_each(self.file, events, partial(self._event, session))
        if type(dig(record, "metrics")) is dict:
            session.totals(at, [record["metrics"]])
        if record.get("error"):
            session.ended = False
        session.close()

    def _event(self, session: OpenHandsSession, at: Origin, event: Any) -> None:
        if _is_step(event) and ("kind" in event) == isinstance(session, SdkSession):
            session.event(at, event)
        else:
            session.run.unread(at, first(event, "kind", "action", "observation", "type"), event)


def _is_step(record: Any) -> bool:
    return "kind" in record or type(record.get("action")) is str or type(record.get("observation")) is str


def _session_for(run: Recorder, event: Any) -> OpenHandsSession:
    return SdkSession(run) if type(event) is dict and "kind" in event else ClassicSession(run)
