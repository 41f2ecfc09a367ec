"""Paths as text. Nothing here touches a file system, so a symlink is just a name."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from tracecheck.matching.names import escape
from tracecheck.matching.regex import Regex
from tracecheck.model.truth import Truth, Unknown

NO_CWD = Unknown("a relative path cannot be compared with an absolute one, since the run's cwd is not known")
NO_HOME = Unknown("the trace does not say which folder ~ is")
_DRIVE = re.compile(r"[A-Za-z]:(/|$)")
# Stands in for an unknown cwd, so that two relative paths compare as they would in any folder.
_SOMEWHERE = "".join(f"/\0{level}" for level in range(64))
_PATH_KEYS = ("file_path", "path", "notebook_path", "absolute_path")
_PATCH_KEYS = ("input", "patch", "diff")
_CODEX_HEADER = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)
_DIFF_HEADER = re.compile(r"^--- (?:a/)?([^\t\r\n]+).*\n\+\+\+ (?:b/)?([^\t\r\n]+)", re.MULTILINE)
_GLOB_PARTS = {"/**/": "/(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def normalise(path: str, cwd: Any) -> str:
    """An absolute path. One that starts at ~, or in an unknown cwd, gets a root of its own: see `root_of`."""
    path = path.replace("\\", "/")
    if _DRIVE.match(path):
        path = f"/{path[0].upper()}{path[1:]}"
    elif path == "~" or path.startswith("~/"):
        path = f"{_SOMEWHERE.replace(chr(0), chr(1))}/{path}"
    elif not path.startswith("/"):
        path = f"{normalise(cwd, None) if isinstance(cwd, str) else _SOMEWHERE}/{path}"
    return posixpath.normpath("/" + path.lstrip("/"))


def root_of(normalised: str) -> str:
    return {"/\0": "relative", "/\1": "home"}.get(normalised[:2], "absolute")


def incomparable(one: str, other: str) -> Unknown | None:
    """For two roots."""
    if one == other:
        return None
    return NO_HOME if "home" in (one, other) else NO_CWD


def is_same(path: str, other: str, cwd: Any) -> Truth:
    path, other = normalise(path, cwd), normalise(other, cwd)
    doubt = incomparable(root_of(path), root_of(other))
    return path == other if doubt is None else doubt


def is_under(path: str, folder: str, cwd: Any) -> Truth:
    path, folder = normalise(path, cwd), normalise(folder, cwd)
    doubt = incomparable(root_of(path), root_of(folder))
    return f"{path}/".startswith(f"{folder.rstrip('/')}/") if doubt is None else doubt


class Glob:
    """`*` and `?` stop at a slash and `**` crosses it. A pattern that starts with `**` matches anywhere."""

    def __init__(self, pattern: str) -> None:
        if re.search(r"\{[^{}]*,[^{}]*\}", pattern):
            raise ValueError("a glob has no {a,b} form; write a list of globs")
        parts = pattern.replace("\\", "/").split("/")
        fixed = next((index for index, part in enumerate(parts) if "*" in part or "?" in part), len(parts))
        self._anywhere = pattern.startswith("**")
        self._base = "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else ".")
        rest = "".join(f"/{part}" for part in parts[fixed:] if part not in ("", "."))
        regex = "".join(_GLOB_PARTS.get(part) or escape(part) for part in re.split(r"(/\*\*/|\*\*|\*|\?)", rest))
        self._rest = Regex(f"(?s)^{regex}$")

    def matches(self, path: str, cwd: Any) -> Truth:
        path = normalise(path, cwd)
        if self._anywhere:
            return self._rest.search(path)
        base = normalise(self._base, cwd)
        doubt = incomparable(root_of(path), root_of(base))
        base = base.rstrip("/")
        return path.startswith(base) and self._rest.search(path[len(base) :]) if doubt is None else doubt


def files_named(args: Any) -> Iterator[str]:
    """The files that a call's arguments name, directly or in the headers of a patch."""
    if isinstance(args, str):
        yield from _patched_files(args)
    if type(args) is not dict:
        return
    yield from (args[key] for key in _PATH_KEYS if type(args.get(key)) is str)
    changes = args.get("changes")
    for change in changes if isinstance(changes, list | dict) else ():
        name = change.get("path") if type(change) is dict else change
        if type(name) is str:
            yield name
    for key in _PATCH_KEYS:
        if type(args.get(key)) is str:
            yield from _patched_files(args[key])
    command = args.get("command", args.get("cmd"))
    for word in command if type(command) is list else [command]:
        if type(word) is str and "*** Begin Patch" in word:
            yield from _patched_files(word)


def _patched_files(patch: str) -> list[str]:
    named = [name.strip() for name in _CODEX_HEADER.findall(patch)]
    return named or [
        name for pair in _DIFF_HEADER.findall(patch) for name in dict.fromkeys(pair) if name != "/dev/null"
    ]
