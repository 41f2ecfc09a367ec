"""Exit codes that shell tools write into their output. Each pattern is tied to one end of it, where the tool writes."""

import re

_GEMINI_TRAILER = re.compile(
    r"\n(?:Exit Code: -?[1-9]\d*|Signal: (?:[1-9]\d*|SIG\w+))"
    r"(?:\n(?:Signal: |Background PIDs: |Process Group PGID: |</).*)*\s*\Z"
).search
_TRAILER_LENGTH = 1000
_HEADER = re.compile(
    r"(?:(?:Command|Chunk ID|Wall time): .*\n)*(?:Process exited with code |Exit code: |<returncode>)(-?\d+)"
).match


def gemini_shell_failed(output: str) -> bool:
    return ("\nExit Code: " in output or "\nSignal: " in output) and bool(_GEMINI_TRAILER(output[-_TRAILER_LENGTH:]))


def ok_by_header(output: str) -> bool | None:
    """By the code that Codex or mini-swe-agent writes before the output; None if there is none."""
    found = _HEADER(output)
    return found[1] == "0" if found else None
