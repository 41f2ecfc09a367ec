"""The exit code that a shell tool writes before its output. One further down may be the command's own text."""

import re

_HEADER = re.compile(
    r"(?:(?:Command|Chunk ID|Wall time): .*\n)*(?:Process exited with code |Exit code: |<returncode>)(-?\d+)"
).match


def ok_by_header(output: str) -> bool | None:
    """As Codex and mini-swe-agent write it. None if there is none."""
    found = _HEADER(output)
    return found[1] == "0" if found else None
