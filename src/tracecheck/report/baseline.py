"""The file of known findings, with which a project that is not clean yet can block only new ones."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from tracecheck._util.text import counted
from tracecheck.report.identity import Identity

VERSION = 1
STALE_NAMED = 3
Known = Counter[Identity]
_OPTIONAL = Identity._field_defaults
_REQUIRED = [key for key in Identity._fields if key not in _OPTIONAL]


def parse_baseline(text: str) -> Known:
    """Raises ValueError, or its subclass JSONDecodeError."""
    document = json.loads(text)
    if type(document) is not dict or type(document.get("known_findings")) is not list:
        raise ValueError("this is not a baseline; --write-baseline makes one")
    if document.get("version") != VERSION:
        raise ValueError(f"this baseline's version is not {VERSION}; a newer tracecheck may read it")
    known = Known()
    for number, entry in enumerate(document["known_findings"], 1):
        if not _is_entry(entry):
            raise ValueError(f"entry {number} needs the strings {', '.join(_REQUIRED)}, and a count above 0")
        known[Identity(*(entry.get(key, "") for key in Identity._fields))] += entry["count"]
    return known


def _is_entry(entry: Any) -> bool:
    has_identity = type(entry) is dict and all(
        type(entry.get(key, _OPTIONAL.get(key))) is str for key in Identity._fields
    )
    return has_identity and type(entry.get("count")) is int and entry["count"] > 0


def render_baseline(known: Known) -> str:
    """One entry a line, sorted, so that a change makes a small diff."""
    entries = (json.dumps({**_written(identity), "count": count}) for identity, count in sorted(known.items()))
    body = ",".join(f"\n    {entry}" for entry in entries)
    return f'{{\n  "version": {VERSION},\n  "known_findings": [{body}\n  ]\n}}\n'


def _written(identity: Identity) -> dict[str, str]:
    return {key: part for key, part in identity._asdict().items() if part or key in _REQUIRED}


def stale_warnings(unused: Known, files: Collection[str], left_out: Collection[str]) -> Iterator[str]:
    """An entry for a file or a rule that this check left out says nothing, unless the file is gone."""
    stale = Counter[tuple[str, str]]()
    for identity, count in unused.items():
        if identity.id not in left_out and (identity.file in files or not os.path.exists(identity.file)):
            stale[identity.id, identity.file] += count
    if stale:
        named = ", ".join(f"{rule_id} in {file}" for rule_id, file in sorted(stale)[:STALE_NAMED])
        more = ", …" if len(stale) > STALE_NAMED else ""
        entries = counted(stale.total(), "stale entry", "stale entries")
        yield f"the baseline has {entries} ({named}{more}); --write-baseline drops what no longer occurs"
