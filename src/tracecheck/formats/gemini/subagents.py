"""The chat files of a session's subagents."""

import os
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.files.neighbours import file_at, first_record, plain_name
from tracecheck.trace.events import Call
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.subagents import Subagent

_BY_ARGUMENT = frozenset({"invoke_agent", "delegate_to_agent"})


def take_in_subagent(run: Recorder, call: Call, record: dict[str, Any]) -> None:
    """Or say that the run lacks it."""
    if (path := _file_of(run, plain_name(record.get("agentId")))) is None:
        run.lacks_subagent()
        return
    asked_for = dig(call.args, "agent_name") if call.tool in _BY_ARGUMENT else call.tool
    name = asked_for or dig(record, "resultDisplay", "agentName")
    run.subagent(Subagent(call.at, path, name if type(name) is str else None, call.id))


def _file_of(run: Recorder, agent_id: str | None) -> str | None:
    """In a folder with the session's id, or, for a subagent's subagent, beside it."""
    if run.file.path is None or agent_id is None:
        return None
    folder, session = os.path.dirname(run.file.path), plain_name(run.meta.get("sessionId")) or ""
    places = [os.path.join(folder, session), folder]
    if run.meta.get("kind") == "subagent":
        places.append(os.path.join(folder, os.pardir, session))
    paths = (file_at(os.path.join(place, agent_id + ending)) for place in places for ending in (".jsonl", ".json"))
    return next((path for path in paths if path and first_record(path).get("kind") == "subagent"), None)
