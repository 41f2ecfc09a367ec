"""The transcripts of a session's subagents. Nothing but the prompt ties one to the call that started it."""

import os
import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.files.neighbours import files_in, first_record, stem_of
from tracecheck.formats.messages.content import text_of
from tracecheck.trace.events import Call
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.subagents import Subagent

QUERY = re.compile(r"(.*?)<user_query>(.*)</user_query>(.*)", re.DOTALL).match
_FOLDER = "subagents"


def is_among_subagents(path: str | None) -> bool:
    return path is not None and os.path.basename(os.path.dirname(os.path.abspath(path))) == _FOLDER


class CursorSubagents:
    def __init__(self, run: Recorder) -> None:
        self._run = run
        self._by_prompt: dict[Any, list[str]] | None = None

    def take_in(self, call: Call) -> None:
        """Or say that the run lacks it."""
        if self._by_prompt is None:
            self._by_prompt = {}
            for path in _files_of(self._run.file.path):
                self._by_prompt.setdefault(_prompt_in(path), []).append(path)
        prompt, name = dig(call.args, "prompt"), dig(call.args, "subagent_type")
        if type(prompt) is str and (paths := self._by_prompt.get(prompt.strip())):
            self._run.subagent(Subagent(call.at, paths.pop(0), name if type(name) is str else None))
        else:
            self._run.lacks_subagent()


def _files_of(transcript: str | None) -> list[str]:
    """A session's folder has the name of its transcript."""
    if transcript is None:
        return []
    folder = os.path.dirname(transcript)
    if os.path.basename(os.path.abspath(folder)) != stem_of(transcript):
        folder = os.path.join(folder, stem_of(transcript))
    return files_in(os.path.join(folder, _FOLDER), end=".jsonl")


def _prompt_in(path: str) -> str | None:
    text = text_of(dig(first_record(path), "message", "content"))
    query = QUERY(text) if "</user_query>" in text else None
    return (query[2] if query else text).strip() or None
