"""The events in which a rollout records a finished call of a script, as the call that the model could have made."""

import re
import shlex
from typing import Any, NamedTuple
from urllib.parse import unquote

from tracecheck._util.values import canonical, dig, first
from tracecheck.formats.codex.outputs import reported_outcome
from tracecheck.formats.codex.tools import full_name
from tracecheck.formats.messages.content import text_of

COMMAND, PATCH, MCP = "exec_command", "apply_patch", "mcp"
_FAMILIES = {"shell_command": COMMAND, "shell": COMMAND}
_PATCHED_FILES = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE).findall
_FILE_URL = re.compile(r"\Afile://(?:/(?=\w:))?")
_SCRIPT_FLAGS = ("-c", "-lc", "-Command", "/c")

# A family of tools, and what tells one of its calls from another.
Key = tuple[str, Any]


class InnerRecord(NamedTuple):
    tool: str
    args: Any
    output: str
    ok: bool
    denied: bool


def family_of(tool: str) -> str:
    """Codex records the calls of a whole family, or of none of it."""
    return MCP if tool.startswith("mcp__") else _FAMILIES.get(tool, tool)


def key_of(tool: str, args: Any) -> Key:
    """The same for a call in a script and for its record, which spells paths and the names of MCP tools otherwise."""
    family = family_of(tool)
    if args is None:
        return family, None
    if family == COMMAND:
        return family, _script_of(first(args, "cmd", "command"))
    if family == PATCH:
        paths = _PATCHED_FILES(text_of(args.get("input")))
        return family, frozenset(path.strip().replace("\\", "/").rpartition("/")[2] for path in paths)
    return family, canonical(args) if family == MCP else ""


def record_in(event: dict[str, Any]) -> InnerRecord | None:
    kind, args = event.get("type"), None
    if kind in ("CommandExecution", "exec_command_end") and event.get("source") != "unified_exec_interaction":
        tool, output = COMMAND, text_of(event.get("aggregated_output"))
        if command := _script_of(event.get("command")):
            args = {"cmd": command} | ({"workdir": _path(event["cwd"])} if event.get("cwd") else {})
    elif kind in ("FileChange", "patch_apply_end"):
        tool, output = PATCH, text_of([event.get("stdout"), event.get("stderr")])
        if type(changes := event.get("changes")) is dict:
            args = {"input": "\n".join(["*** Begin Patch", *map(_hunk, changes.items()), "*** End Patch"])}
    elif kind in ("McpToolCall", "mcp_tool_call_end"):
        called = event.get("invocation") or event
        tool, args = (
            full_name(f"mcp__{dig(called, 'server')}", str(dig(called, "tool"))),
            dig(called, "arguments") or {},
        )
        result = dig(event, "result", "Ok") or event.get("result")
        output = text_of(dig(result, "content") or dig(event, "error", "message") or result)
    elif kind in ("ImageView", "view_image_tool_call"):
        tool, args, output = "view_image", {"path": _path(event.get("path"))}, ""
    else:
        return None
    return InnerRecord(tool, args, output, reported_outcome(event) is not False, event.get("status") == "declined")


def _script_of(command: Any) -> str:
    if type(command) is not list:
        return text_of(command)
    is_wrapped = len(command) > 2 and command[-2] in _SCRIPT_FLAGS and not str(command[0]).startswith("python")
    return text_of(command[-1]) if is_wrapped else shlex.join(map(text_of, command))


def _path(value: Any) -> str:
    path, is_url = _FILE_URL.subn("", text_of(value))
    return unquote(path) if is_url else path


def _hunk(entry: tuple[str, Any]) -> str:
    path, change = entry
    if dig(change, "type") == "delete":
        return f"*** Delete File: {path}"
    if dig(change, "type") == "add":
        added = text_of(change.get("content")).splitlines()
        return "\n".join([f"*** Add File: {path}", *(f"+{line}" for line in added)])
    move = f"*** Move to: {target}\n" if (target := dig(change, "move_path")) else ""
    return f"*** Update File: {path}\n{move}" + text_of(dig(change, "unified_diff")).rstrip("\n")
