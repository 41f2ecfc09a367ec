"""The files that a trajectory's references to subagents lead to."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracecheck.formats.files.neighbours import file_at, first_record, matches_in

_REFERENCE = re.compile(rb'"trajectory_path"\s*:\s*("(?:[^"\\]|\\.){1,2000}")')


def subagent_file(parent: str | None, reference: Any) -> str | None:
    """A trajectory in the parent's folder or below. Of a path that leads elsewhere, only the file's name is tried."""
    if parent is None or type(reference) is not str or "\0" in reference:
        return None
    folder, parts = os.path.dirname(parent), reference.replace("\\", "/").split("/")
    stays_inside = parts[0] and ".." not in parts and ":" not in reference
    path = file_at(os.path.join(folder, *(part for part in (parts if stays_inside else parts[-1:]) if part != ".")))
    if path is None or not os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), "")):
        return None
    record = first_record(path)
    return path if "steps" in record and "agent" in record else None


def referred_files(parent: str) -> Iterator[str]:
    """Without parsing the parent."""
    for text in set(matches_in(parent, _REFERENCE)):
        with suppress(ValueError):
            if (path := subagent_file(parent, json.loads(text))) is not None:
                yield path
