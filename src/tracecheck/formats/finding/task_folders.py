"""Cline and OpenHands keep one run in a folder of several files, which must not become several runs."""

import os
import re
from collections.abc import Container

from tracecheck.formats.files.neighbours import first_record
from tracecheck.formats.openhands import is_event
from tracecheck.inputs.sources import Source

_HISTORY = "api_conversation_history.json"
_BESIDE_A_HISTORY = ("ui_messages.json", "context_history.json", "task_metadata.json", "history_item.json")
_ONE_EVENT = r"(|.*[/\\])events[/\\](?:event-(\d{5,9})-[\w-]+|(\d{1,9}))\.json"
_STATE = "base_state.json"
_CACHED_EVENTS = r"(|.*[/\\])event_cache[/\\]\d+-\d+\.json"


def with_tasks_joined(sources: list[Source]) -> list[Source]:
    """A folder of events is one trace. Files that only repeat a history or its events are left out."""
    events: dict[str, list[tuple[int, Source]]] = {}
    tasks = set()
    for source in sources:
        if source.path.endswith(_HISTORY):
            tasks.add(os.path.dirname(source.path))
        elif "events" in source.path and (found := re.fullmatch(_ONE_EVENT, source.path)):
            events.setdefault(found[1], []).append((int(found[2] or found[3]), source))
    events = {folder: numbered for folder, numbered in events.items() if _is_openhands(numbered[0][1])}
    if not tasks and not events:
        return sources
    states = {source.path: source for source in sources if source.path.endswith(_STATE)}
    # What stands in place of a file, if anything does.
    instead: dict[str, Source | None] = {}
    for folder, numbered in events.items():
        parts = [states[folder + _STATE]] if folder + _STATE in states else []
        parts += (source for _, source in sorted(numbered, key=lambda pair: pair[0]))
        instead |= dict.fromkeys(part.path for part in parts)
        size = sum(part.size for part in parts)
        instead[parts[0].path] = Source(f"{folder}events", size, parts[0].folder, parts=tuple(parts))
    kept = (instead.get(source.path, source) for source in sources if not _is_copy(source.path, tasks, events))
    return list(filter(None, kept))


def _is_openhands(source: Source) -> bool:
    """Anybody's folder of events may have files named by number."""
    return is_event(first_record(source.path))


def _is_copy(path: str, tasks: Container[str], conversations: Container[str]) -> bool:
    folder, name = os.path.split(path)
    if name in _BESIDE_A_HISTORY:
        return folder in tasks
    return (found := re.fullmatch(_CACHED_EVENTS, path)) is not None and found[1] in conversations
