"""Paths as text. Nothing here touches a file system, so a symlink is just a name."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from tracecheck._util.regex import Regex, escape
from tracecheck._util.truth import Truth, Unknown, any_of

NO_CWD = Unknown("a relative path cannot be compared with an absolute one, since the run's cwd is not known")
NO_HOME = Unknown("the trace does not say which folder ~ is")
MAY_CONTAIN = Unknown("it acts on a whole folder, which may hold such files")
_DRIVE = re.compile(r"[A-Za-z]:(/|$)")
# Stands in for an unknown cwd, so that two relative paths compare as they would in any folder.
_SOMEWHERE = "".join(f"/\0{level}" for level in range(64))
_LONGEST_KEPT = 1000
# The regex engine limits the size of a pattern.
_MOST_JOINED = 100
_ROOTS = {"/\0": "relative", "/\1": "home"}
_GLOB_PARTS = {"/**/": "/(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Folder(str):
    """A path that may be a folder. A test holds of it if it holds of all that it may contain."""

    __slots__ = ()


class Removed(str):
    """The path of a delete, which takes with it all that it contains."""

    __slots__ = ()


class RemovedFolder(Removed, Folder):
    __slots__ = ()


def normalise(path: str, cwd: Any) -> str:
    """An absolute path. One that starts at ~, or in an unknown cwd, gets a root of its own: see `root_of`."""
    if not isinstance(cwd, str):
        cwd = None
    return _normalised_before(path, cwd) if len(path) <= _LONGEST_KEPT else _normalised(path, cwd)


def _normalised(path: str, cwd: str | None) -> str:
    path = path.replace("\\", "/")
    if _DRIVE.match(path):
        path = f"/{path[0].upper()}{path[1:]}"
    elif path == "~" or path.startswith("~/"):
        path = f"{_SOMEWHERE.replace(chr(0), chr(1))}/{path}"
    elif not path.startswith("/"):
        path = f"{_SOMEWHERE if cwd is None else normalise(cwd, None)}/{path}"
    return posixpath.normpath("/" + path.lstrip("/"))


# Each test of a path asks for it again, and for the cwd.
_normalised_before = lru_cache(maxsize=512)(_normalised)


def joined(folder: str | None, path: str) -> str | None:
    """A path as seen from the start of a call, given the folder that it was written in. None if that is not known."""
    if path.startswith(("/", "\\", "~")) or _DRIVE.match(path.replace("\\", "/")):
        return path
    if folder is None:
        return None
    return posixpath.normpath(f"{folder}/{path}".replace("\\", "/")) if folder else path


def root_of(normalised: str) -> str:
    return _ROOTS.get(normalised[:2], "absolute")


def incomparable(one: str, other: str) -> Unknown | None:
    """For two roots."""
    if one == other:
        return None
    return NO_HOME if "home" in (one, other) else NO_CWD


def spellings(path: str, cwd: Any) -> list[str]:
    """The normalised path as text: relative if it lies in the cwd, and absolute if that is known."""
    full = normalise(path, cwd)
    if root_of(full) != "absolute":
        return [posixpath.normpath(path.replace("\\", "/"))]
    inside = _below(full, cwd)
    return [full[1:] if _DRIVE.match(full[1:]) else full, *([inside[1:]] if inside != full else [])]


def shown_from(path: str, cwd: Any) -> str:
    return spellings(path, cwd)[-1]


def _below(normalised: str, cwd: Any) -> str:
    """The part after the cwd, from its slash on; the whole path if it lies elsewhere."""
    folder = normalise(".", cwd)
    return normalised[len(folder) :] if normalised.startswith(f"{folder}/") else normalised


def is_same(path: str, other: str, cwd: Any) -> Truth:
    path, other = normalise(path, cwd), normalise(other, cwd)
    doubt = incomparable(root_of(path), root_of(other))
    return path == other if doubt is None else doubt


def or_inside(test: Truth, path: str, wanted: str, cwd: Any) -> Truth:
    """A test that failed on a folder is in doubt if what it looks for lies in that folder."""
    return MAY_CONTAIN if test is False and isinstance(path, Folder) and is_under(wanted, path, cwd) is True else test


def is_under(path: str, folder: str, cwd: Any) -> Truth:
    path, folder = normalise(path, cwd), normalise(folder, cwd)
    doubt = incomparable(root_of(path), root_of(folder))
    return f"{path}/".startswith(f"{folder.rstrip('/')}/") if doubt is None else doubt


def covers(pattern: str, path: str, cwd: Any, *, with_contents: bool) -> bool:
    """Whether a shell's pattern, or a plain path, names this path or, `with_contents`, a folder above it."""
    names = normalise(path, cwd).split("/")
    reached = {0}
    for part in normalise(pattern, cwd).rstrip("/").split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(names) and _fits(names[at], part)}):
            return False
    return with_contents or len(names) in reached


def _fits(name: str, part: str) -> bool:
    is_hidden = name.startswith(".") and not part.startswith(".")
    return name == part or (not is_hidden and ("*" in part or "?" in part) and fnmatchcase(name, part))


class Glob:
    """`*` and `?` stop at a slash and `**` crosses it. A pattern that starts with `**` matches anywhere."""

    def __init__(self, pattern: str, *more_anywhere: str) -> None:
        self._anywhere = pattern.startswith("**")
        self._is_deep = "**" in pattern
        self._base, rest = _base_and_rest(pattern)
        rests = [rest, *(_base_and_rest(other)[1] for other in more_anywhere)]
        self._rest = Regex(f"(?s)^(?:{'|'.join(rests)})$")

    def matches(self, path: str, cwd: Any) -> Truth:
        found = self._matches(path, cwd)
        if found is not False or not isinstance(path, Folder):
            return found
        if self._matches(f"{path}/\2", cwd) is True:
            return True
        if self._anywhere:
            return False
        return (
            MAY_CONTAIN
            if self._is_deep and is_under(path, self._base, cwd) is True
            else or_inside(False, path, self._base, cwd)
        )

    def _matches(self, path: str, cwd: Any) -> Truth:
        path = normalise(path, cwd)
        if self._anywhere:
            return self._rest.search(_below(path, cwd))  # where the workspace is checked out must not matter
        base = normalise(self._base, cwd)
        doubt = incomparable(root_of(path), root_of(base))
        base = base.rstrip("/")
        return path.startswith(base) and self._rest.search(path[len(base) :]) if doubt is None else doubt


class Globs:
    """Any of these patterns. Those that match anywhere share one regex."""

    def __init__(self, patterns: list[str]) -> None:
        self.patterns = list(dict.fromkeys(patterns))
        anywhere = [one for one in self.patterns if one.startswith("**")]
        self._globs = [Glob(*anywhere[at : at + _MOST_JOINED]) for at in range(0, len(anywhere), _MOST_JOINED)]
        self._globs += (Glob(one) for one in self.patterns if not one.startswith("**"))

    def matches(self, path: str, cwd: Any) -> Truth:
        return any_of([glob.matches(path, cwd) for glob in self._globs])


def _base_and_rest(pattern: str) -> tuple[str, str]:
    """The folder that a glob names outright, and a regex for what follows it."""
    if re.search(r"\{[^{}]*,[^{}]*\}", pattern):
        raise ValueError("a glob has no {a,b} form; write a list of globs")
    parts = pattern.replace("\\", "/").split("/")
    fixed = next((index for index, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
    base = "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else ".")
    rest = "".join(f"/{part}" for part in parts[fixed:] if part not in ("", "."))
    return base, "".join(map(_glob_part, re.split(r"(/\*\*/|\*\*|\*|\?|\[!?[\w.-]+\])", rest)))


def _glob_part(part: str) -> str:
    if re.fullmatch(r"\[!?[\w.-]+\]", part) is None:
        return _GLOB_PARTS.get(part) or escape(part)
    # A class, or itself, since some frameworks name folders like [id].
    return f"(?:{part.replace('[!', '[^/')}|{escape(part)})"
