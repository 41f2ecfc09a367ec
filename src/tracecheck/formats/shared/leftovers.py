"""What an agent's reader does with the parts of a record that it takes no step from."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.messages.content import parts_of, text_of
from tracecheck.formats.messages.parts import Answer, Request, Unread, Unspoken, said, spoken_by, tell_note
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import UNREAD_REMEDY, Recorder
from tracecheck.trace.unread import AlreadyRead, KnownKeys, sightings

_IS_METADATA = re.compile(r"(?i)expect|gold|ground_?truth|oracle|reference|solution|^task|^extra$|meta(data)?$").search
_OUT_OF_PLACE = "a message holds a call or a result where this format has none"


def spoken(run: Recorder, at: Origin, content: Any, role: str | None = None) -> str:
    """The text of content that should hold no call and no result. Its other parts are told to the run."""
    if type(content) is str:
        return content
    parts = parts_of(content)
    for part in parts:
        if type(part) is str:
            continue
        if isinstance(part, Unread | Unspoken):
            tell_note(at, part if role is None else spoken_by(role, part), run)
        elif isinstance(part, Request | Answer):
            run.lacks("tool_calls", _OUT_OF_PLACE, UNREAD_REMEDY, at)
    return said(parts)


def returned(run: Recorder, at: Origin, output: Any) -> str:
    """A tool's output as text. Objects with no type are its data, and the others are blocks."""
    if type(output) is str:
        return output
    blocks = output if type(output) is list else [output]
    spoken(run, at, [block for block in blocks if type(block) is dict and type(block.get("type")) is str])
    return text_of(output)


def thoughts_in(message: Any) -> Any:
    """As LiteLLM keeps them beside a reply's content."""
    blocks = message.get("thinking_blocks") or ()
    return message.get("reasoning_content") or [text for block in blocks if (text := dig(block, "thinking"))]


def account_quietly(run: Recorder, at: Origin, value: Any, known: KnownKeys, *, is_whole_run: bool = False) -> None:
    """As `Recorder.account`, where writers add what they like: a key that holds no step is not worth a warning.

    A whole run's metadata may hold the calls that a benchmark expects, so only a message in it counts.
    """
    if known.covers(value):
        return
    read = AlreadyRead(known.part_of(value))
    for pointer, key, item in known.others(value):
        found = sightings({key: item}, read)
        if is_whole_run and _IS_METADATA(key):
            found = [one for one in found if one.endswith("message")]
        if found:
            run.unread_key(at.inside(pointer), key, item, read)
