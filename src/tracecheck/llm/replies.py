"""Picks a model's answer out of its reply."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from tracecheck._util.values import canonical, repair, without_repeats

_OBJECT_START = re.compile(r'\{\s*["}]')


def without_thinking(reply: str) -> str:
    """Local servers leave a model's reasoning in its reply. If that never ends, nothing is left.

    Where the chat template writes the opening tag, the reply has only the closing one.
    """
    reply = reply.strip()
    before, closing, after = reply.partition("</think>")
    if reply.startswith("<think>"):
        return after.strip()
    return after.strip() if closing and "<think>" not in before and not _inside_json(reply, len(before)) else reply


def _inside_json(text: str, index: int) -> bool:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    with suppress(ValueError, RecursionError):
        while start := _OBJECT_START.search(text, position, index):
            _, position = decoder.raw_decode(text, start.start())
    return position > index


def json_object_in(reply: str, *, keys: Collection[str] = ()) -> dict[str, Any] | None:
    """The one JSON object in a reply, bare or among prose. Objects with any of `keys` come before those with none.

    None if it is not plain which is meant: two objects differ, one is malformed, or one repeats a key.
    """
    reply = without_thinking(reply)
    decoder = json.JSONDecoder(object_pairs_hook=without_repeats, strict=False)
    found = []
    position = 0
    try:
        while start := _OBJECT_START.search(reply, position):
            value, position = decoder.raw_decode(reply, start.start())
            found.append(value)
        wanted = repair([value for value in found if any(key in value for key in keys)] or found, reply)
        return dict(wanted[0]) if len(set(map(canonical, wanted))) == 1 else None
    except (ValueError, RecursionError):
        return None
