"""Where each agent saves its sessions, and how a file tells which folder its session began in."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from tracecheck._util.values import dig, parse_json
from tracecheck.formats.files.neighbours import first_record, matches_in, unpacked
from tracecheck.local.checkouts import Checkouts

_TEXT = rb'("(?:[^"\\]|\\.)*")'
_CWD = re.compile(rb'"cwd": ?' + _TEXT)
_CWD_IN_PROMPT = re.compile(rb"<cwd>([^<]+)</cwd>")
_CLAUDE_BRANCH = re.compile(rb'"gitBranch": ?' + _TEXT)
_CLAUDE_MESSAGE = re.compile(rb'"(message)": ?\{')


class SavedSession(NamedTuple):
    """`folder` is None if the file does not say where its session began."""

    path: str
    folder: str | None


class LocalAgent(NamedTuple):
    """`sessions` raises OSError. `branches` gives those that a file names."""

    title: str
    home: Callable[[], Path]
    sessions: Callable[[Path, Checkouts], Iterator[SavedSession]]
    branches: Callable[[str], set[str]] = lambda _: set()
    names_every_branch: bool = False


def _named_or_usual(variable: str, usual: str) -> Callable[[], Path]:
    return lambda: Path(os.environ.get(variable) or Path.home() / usual).expanduser().absolute()


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _logs(folder: Path, start: str = "") -> Iterator[str]:
    for path in _entries(folder):
        name = unpacked(path.name)
        is_log = name.startswith(start) and name.endswith((".jsonl", ".json")) and not name.startswith(".")
        if is_log and path.is_file() and path.stat().st_size:
            yield str(path)


def _texts(path: str, pattern: re.Pattern[bytes]) -> Iterator[str]:
    for written in matches_in(path, pattern):
        with suppress(ValueError):
            yield parse_json(written.decode(errors="replace"))


def _of_claude(home: Path, checkouts: Checkouts) -> Iterator[SavedSession]:
    """A project's folder is named after its path, but several paths give one name. Subagents go with their parents."""
    roots = {re.sub(r"[^A-Za-z0-9]", "-", root): root for root in checkouts.roots}
    for project in _entries(home / "projects"):
        for path in _logs(project):
            if os.path.basename(path).startswith("agent-") or not unpacked(path).endswith(".jsonl"):
                continue
            folder = next(_texts(path, _CWD), None)
            is_only_notes = folder is None and first_record(path) and not any(matches_in(path, _CLAUDE_MESSAGE))
            may_be_below = project.name.startswith(tuple(f"{name}-" for name in roots))
            if not is_only_notes and ((folder := folder or roots.get(project.name)) or may_be_below):
                yield SavedSession(path, folder)


def _of_codex(home: Path, _: Checkouts) -> Iterator[SavedSession]:
    folders = [home / "archived_sessions", home / "sessions"]
    while folders:
        folder = folders.pop()
        folders += (one for one in reversed(_entries(folder)) if one.is_dir() and not one.is_symlink())
        for path in _logs(folder, "rollout-"):
            cwd = dig(first_record(path), "payload", "cwd")
            in_prompt = (os.fsdecode(one) for one in matches_in(path, _CWD_IN_PROMPT))
            yield SavedSession(path, cwd if type(cwd) is str else next(in_prompt, None))


def _codex_branch(path: str) -> set[str]:
    return {str(dig(first_record(path), "payload", "git", "branch") or "")}


def _of_gemini(home: Path, checkouts: Checkouts) -> Iterator[SavedSession]:
    """Older versions keep only a hash of the folder, which is known again for a root or the working directory."""
    by_hash = {sha256(os.fsencode(one)).hexdigest(): one for one in (*checkouts.roots, os.getcwd())}
    for project in _entries(home / "tmp"):
        marker = project / ".project_root"
        named = os.fsdecode(marker.read_bytes()).strip() if marker.is_file() else by_hash.get(project.name)
        for path in _logs(project / "chats", "session-"):
            if folder := named or by_hash.get(str(first_record(path).get("projectHash"))):
                yield SavedSession(path, folder)


LOCAL_AGENTS = (
    LocalAgent(
        "Claude Code",
        _named_or_usual("CLAUDE_CONFIG_DIR", ".claude"),
        _of_claude,
        lambda path: set(_texts(path, _CLAUDE_BRANCH)),
        names_every_branch=True,
    ),
    LocalAgent("Codex", _named_or_usual("CODEX_HOME", ".codex"), _of_codex, _codex_branch),
    LocalAgent("Gemini CLI", lambda: _named_or_usual("GEMINI_CLI_HOME", "")() / ".gemini", _of_gemini),
)
