"""The calls that a model writes into its text as tags. This is no XML: nothing in a value is escaped."""

import re
from typing import Any, NamedTuple

from tracecheck._util.values import other_keys

_TOOLS = (
    "access_mcp_resource act_mode_respond apply_diff apply_patch ask_followup_question attempt_completion"
    " browser_action codebase_search condense delete_file edit_file execute_command fast_edit_file fetch_instructions"
    " focus_chain generate_explanation generate_image insert_content inspect_site list_code_definition_names"
    " list_files load_mcp_documentation new_rule new_task plan_mode_respond plan_mode_response read_file"
    " replace_in_file report_bug run_slash_command search_and_replace search_files summarize_task switch_mode"
    " update_todo_list use_mcp_tool use_skill use_subagents web_fetch web_search write_to_file"
)
_OPENING = re.compile(f"<({_TOOLS.replace(' ', '|')})>").search
_MOST_UNCLOSED_TAGS = 20
_TAG = re.compile(r"<(/?)([a-zA-Z_]\w*)>").search


class Written(NamedTuple):
    """`is_cut_off` if the text stops inside a call, which then never ran."""

    prose: str
    calls: list[tuple[str, dict[str, Any]]]
    is_cut_off: bool


def calls_in(text: str) -> Written:
    prose: list[str] = []
    calls: list[tuple[str, dict[str, Any]]] = []
    at = 0
    while opening := _OPENING(text, at):
        found = _arguments(text, opening[1], opening.end())
        if found is None:
            return Written("".join([*prose, text[at:]]).strip(), calls, True)
        prose.append(text[at : opening.start()])
        args, at = found
        calls.append((opening[1], _with_files(args)))
    return Written("".join([*prose, text[at:]]).strip(), calls, False)


def between(text: str, tag: str) -> list[str]:
    """What stands inside each pair of these tags."""
    pieces = (piece.partition(f"<{tag}>") for piece in text.split(f"</{tag}>")[:-1])
    return [inside.strip() for _, opening, inside in pieces if opening]


def _arguments(text: str, tool: str, at: int) -> tuple[dict[str, Any], int] | None:
    """With where the call ends."""
    args: dict[str, Any] = {}
    unclosed = set()
    while tag := _TAG(text, at):
        at, name = tag.end(), tag[2]
        if tag[1] and name == tool:
            return args, at
        if tag[1] or name in unclosed or name == tool:
            continue
        closing = f"</{name}>"
        end = text.find(closing, at)
        if end < 0:
            unclosed.add(name)
            if len(unclosed) > _MOST_UNCLOSED_TAGS:
                break
            continue
        if name == "content":  # a file may hold that tag itself
            if (call_end := text.find(f"</{tool}>", end)) < 0:
                break
            end = text.rfind(closing, at, call_end)
        value = text[at:end]
        args[name] = value.strip("\r\n") if name in ("content", "search", "replace") else value.strip()
        at = end + len(closing)
    return None


def _with_files(args: dict[str, Any]) -> dict[str, Any]:
    """Roo Code nests several files in `args`. They are given as its native calls have them."""
    if "args" not in args or not (files := between(args["args"], "file")):
        return args
    listed = []
    for file in files:
        entry: dict[str, Any] = {"path": next(iter(between(file, "path")), None)}
        if diffs := between(file, "content"):
            entry["diff"] = "\n".join(diff.removeprefix("<![CDATA[").removesuffix("]]>") for diff in diffs)
        if ranges := between(file, "line_range"):
            entry["line_ranges"] = ranges
        listed.append(entry)
    return other_keys(args, ("args",)) | {"files": listed}
