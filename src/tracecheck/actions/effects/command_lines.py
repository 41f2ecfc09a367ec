"""SWE-agent's tools, where a call is written as a line for the shell."""

import re
from typing import Any

from tracecheck.actions.shell import read_command

_BLOCK = re.compile(r"\s*+(edit|insert)(?:[ \t]++[\d:]++)?[ \t]*+(?:<<[^\n]*+)?\n").match
_POSITIONS = {
    "create": ("filename",),
    "open": ("path",),
    "edit": ("search", "replace"),
    "insert": ("text", "line"),
    "str_replace_editor": ("command", "path"),
}


def as_arguments(line: str) -> tuple[str, dict[str, Any]]:
    """The tool, and the arguments that it would have had with function calling."""
    if block := _BLOCK(line):  # the text follows, up to a line such as `end_of_edit`
        text = line[block.end() :].rstrip().rpartition("\n")[0]
        return block[1], {"replacement_text": text} if block[1] == "edit" else {"text": text, "line": None}
    name = line.split(maxsplit=1)[0]
    words = next((one.words for one in read_command(line).invocations if one.program == name), [])
    values = [word.text if word.literal else None for word in words[1:]]
    positions = _POSITIONS.get(name, ())
    args: dict[str, Any] = {"line": None} if name == "insert" else {"file_text": ""} if name == "create" else {}
    args |= zip(positions, values, strict=False)
    rest = values[len(positions) :][::-1]
    while len(rest) > 1:
        option = rest.pop()
        if option is not None and option.startswith("--"):
            args[option[2:]] = rest.pop()
    return name, args
