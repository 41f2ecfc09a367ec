"""Tells tracecheck's own JSON reports, baselines and cached replies from traces."""

import json
from typing import Any

_KEYS = (
    {"version", "verdict", "summary", "rules", "findings"},
    {"version", "runs", "errors", "warnings"},
    {"version", "suite", "verdict", "items"},
    {"version", "verdict", "baseline_suite", "changes"},
    {"version", "known_findings"},
    {"version", "$schema", "runs"},
    {"text", "truncated", "checksum"},
)
_GITLAB_KEYS = {"description", "check_name", "fingerprint", "severity", "location"}
_OPENINGS = (b'{"version":', b'{"$schema":', b'[{"description":', b"[]")


def is_own_document(value: Any) -> bool:
    if type(value) is list:
        return all(type(item) is dict and item.keys() >= _GITLAB_KEYS for item in value)
    return type(value) is dict and any(value.keys() >= keys for keys in _KEYS)


def is_own_file(path: str) -> bool:
    """The whole file must be one such document, since a trace may have been joined on."""
    try:
        with open(path, "rb") as stream:
            head = stream.read(64)
            return b"".join(head.split()).startswith(_OPENINGS) and is_own_document(json.loads(head + stream.read()))
    except (OSError, ValueError, RecursionError):
        return False
