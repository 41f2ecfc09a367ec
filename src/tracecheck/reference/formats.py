"""The table of docs/formats.md, from what each format declares."""

import re

from tracecheck.formats.base import Format
from tracecheck.formats.registry import FORMATS
from tracecheck.reference.markdown import table
from tracecheck.trace.gaps import NOUNS, RECORDABLE

_HEADER = ("format", "what it is", "failures", "tokens", "the end", "not recorded", "limits", "tried on")
_TABLE = re.compile(r"^\| format \|.*\n(?:\|.*\n)*", re.MULTILINE)


def with_current_table(page: str) -> str:
    current = table(_HEADER, (_row(FORMATS[name]) for name in sorted(FORMATS)))
    return _TABLE.sub(lambda _: f"{current}\n", page, count=1)


def _row(known: Format) -> tuple[str, ...]:
    lacks = ", ".join(NOUNS[aspect] for aspect in RECORDABLE if aspect not in known.records)
    return (
        f"`{known.name}`",
        known.saved_by,
        known.failures,
        known.tokens,
        known.end,
        lacks,
        known.limits,
        known.tried_on,
    )
