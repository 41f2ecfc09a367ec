"""AutoGen's executors run the code blocks in a message, with no call. Each such run is read as one."""

from typing import Any

from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_CODE_TOOL = "code_execution"
_SHELLS = ("sh", "bash", "shell")


def blocks_in(text: str) -> list[dict[str, Any]]:
    fenced = (piece.partition("\n") for piece in text.split("```")[1:-1:2])
    return [{"language": language.strip(), "code": code} for language, newline, code in fenced if newline]


def record_execution(run: Recorder, at: Origin, blocks: list[dict[str, Any]], output: Any, ok: bool) -> None:
    """Shell code is a `command`, so that the rules on commands see it."""
    args: dict[str, str] = {}
    for block in blocks:
        key = "command" if block.get("language") in _SHELLS else "code"
        args[key] = f"{args[key]}\n{block['code']}" if key in args else block["code"]
    run.result(at, run.call(at, _CODE_TOOL, args or None), output, ok)
