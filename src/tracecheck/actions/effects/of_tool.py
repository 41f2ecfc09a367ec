"""The effects of a call of a tool that is no shell, by its entry in the table of tools."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tracecheck._util.truth import Unknown
from tracecheck.actions.action import NO_LINES, UNSEEN_LINES, Action, Lines
from tracecheck.actions.arguments import BY_PATTERN, NO_PATH, unreadable, why_absent
from tracecheck.actions.effects.command_lines import as_arguments
from tracecheck.actions.effects.lines import lines_of, net, together
from tracecheck.actions.effects.patches import changes_in, hunks_of, unknown_changes
from tracecheck.actions.effects.replacements import replacements_in
from tracecheck.actions.tools import Pointers, Tool, is_glob, known_tool, paths_at, values_at

NO_URL = Unknown("it is a web tool, but its arguments do not show which URL")
_URL = re.compile(r"""https?://[^\s<>"'`]++""")


def tool_effects(tool: Tool, args: Any) -> Iterable[Action]:
    if tool.command_line:
        name, args = as_arguments(args["command"])
        tool = known_tool(name, args) or Tool((name,), action=tool.action)
    if tool.action == "fetch":
        return [Action("fetch", url=url) for url in _urls(tool, args)]
    if tool.action in ("read", "delete"):
        return [Action(tool.action, path) for path in _paths(tool, tool.path, args)]
    if tool.action != "write":
        return ()
    if tool.patch:
        return _patched(tool, args)
    if tool.changes and (changes := values_at(tool.changes, args)):
        return [action for change in changes for action in _changed(change)]
    return [action for one in values_at(tool.each, args) or [args] for action in _written(tool, one)]


def _written(tool: Tool, args: Any) -> Iterator[Action]:
    if tool.moved_from:
        yield from (Action("delete", path) for path in _paths(tool, tool.moved_from, args))
    creates = tool.creates_from_nothing and values_at(tool.removed, args)[:1] == [""]
    added, removed = _lines(tool.added, args), NO_LINES if tool.only_adds else _lines(tool.removed, args)
    if tool.blocks:
        sides = [replacements_in(text) for text in values_at(tool.blocks, args) or [None]]
        added, removed = together(side[0] for side in sides), together(side[1] for side in sides)
    is_one_text = len(values_at(tool.added, args)) == 1
    if creates and not is_one_text:  # later edits change the new text, so that it is not known whole
        added = together([added, UNSEEN_LINES])
    added, removed = net(added, removed)
    for path in _paths(tool, tool.path, args):
        yield Action("write", path, added=added, removed=removed, is_whole=tool.whole or creates)


def _patched(tool: Tool, args: Any) -> list[Action]:
    values = values_at(tool.patch, args)
    texts = [text for value in values for text in (value if type(value) is list else [value]) if isinstance(text, str)]
    paths = [path for path in values_at(tool.path, args) if type(path) is str and path]
    if paths and not texts:
        return list(_written(tool, args))
    changes = [
        change for text in texts if unreadable(text) is None or text.startswith("*** ") for change in changes_in(text)
    ]
    if paths and not changes:
        changes = [hunks_of(paths[0], texts[0], is_new=tool.whole)]
    return [action for change in changes for action in change.actions()] or unknown_changes()


def _changed(change: Any) -> Iterator[Action]:
    path, kind = (change.get("path"), change.get("kind")) if type(change) is dict else (None, None)
    path = path if type(path) is str and path else NO_PATH
    if kind == "delete":
        yield Action("delete", path)
    else:
        removed = NO_LINES if kind == "add" else UNSEEN_LINES
        yield Action("write", path, added=UNSEEN_LINES, removed=removed, is_whole=kind == "add")


def _paths(tool: Tool, pointers: Pointers, args: Any) -> Iterable[str | Unknown]:
    paths: dict[str | Unknown, None] = {}
    for path in paths_at(pointers, args):
        if type(path) is not str or not path:
            paths[NO_PATH] = None
        else:
            paths[BY_PATTERN if tool.takes_globs and is_glob(path) else path] = None
    return paths or [why_absent(args, NO_PATH)]


def _urls(tool: Tool, args: Any) -> list[str | Unknown]:
    values = [one for value in values_at(tool.url, args) for one in (value if type(value) is list else [value])]
    urls = [value if type(value) is str and value else NO_URL for value in values]
    texts = [text for text in values_at(tool.urls_in, args) if type(text) is str]
    urls += (url.rstrip(".,;:!?)]") for text in texts for url in _URL.findall(text))
    return urls if urls or (tool.optional and texts) else [why_absent(args, NO_URL)]


def _lines(pointers: Pointers, args: Any) -> Lines:
    values = values_at(pointers, args) or [None]
    return together(lines_of(value) if type(value) is str else UNSEEN_LINES for value in values)
