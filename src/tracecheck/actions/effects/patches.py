"""What a patch does to each file, in Codex's format or as a unified diff."""

import re
from collections.abc import Iterator

from msgspec import Struct

from tracecheck._util.truth import Unknown
from tracecheck.actions.action import TEXT_NOT_SHOWN, UNSEEN_LINES, Action, Lines
from tracecheck.actions.effects.lines import net, split

PATCH_NOT_SHOWN = Unknown("the trace does not show which files its patch changes")
_CODEX_HEADER = re.compile(r"[ \t]*+\*\*\* (Add File|Update File|Delete File|Move to): (.+)").match
_HAS_CODEX_HEADER = re.compile(r"(?m)^[ \t]*+\*\*\* (?:Add|Update|Delete) File: ").search
_TIMESTAMP = re.compile(r" \d{4}-\d\d-\d\d \d\d:\d\d")
_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|["\\])')


class FileChange(Struct):
    """`old` is None for a new file, and `new` for one that is deleted."""

    old: str | None
    new: str | None
    added: list[str] = []
    removed: list[str] = []
    # The old file is gone, if its name differs.
    moves: bool = False
    is_binary: bool = False

    def reversed(self) -> "FileChange":
        return FileChange(self.new, self.old, self.removed, self.added, self.moves, self.is_binary)

    def take(self, line: str) -> None:
        if line.startswith("+"):
            self.added.append(line[1:])
        elif line.startswith("-"):
            self.removed.append(line[1:])

    def actions(self) -> Iterator[Action]:
        """With the paths as the patch gives them."""
        if self.old and (self.new is None or (self.moves and self.old != self.new)):
            yield Action("delete", self.old)
        if self.new:
            doubt = TEXT_NOT_SHOWN if self.is_binary else None
            added, removed = net(Lines(tuple(self.added), doubt), Lines(tuple(self.removed), doubt))
            yield Action("write", self.new, added=added, removed=removed, is_whole=self.old is None)


def unknown_changes() -> list[Action]:
    return [
        Action("write", PATCH_NOT_SHOWN, added=UNSEEN_LINES, removed=UNSEEN_LINES),
        Action("delete", PATCH_NOT_SHOWN),
    ]


def changes_in(patch: str, strip: int | None = None) -> list[FileChange]:
    """`strip` is how many folders to take off a diff's names. By default, only git's `a/` and `b/` are."""
    return _codex_changes(split(patch)) if _HAS_CODEX_HEADER(patch) else _diff_changes(split(patch), strip)


def hunks_of(path: str, hunks: str, *, is_new: bool) -> FileChange:
    """For a patch of one file, which needs no header."""
    change, lines = FileChange(None if is_new else path, path), split(hunks)
    for line in lines[2:] if _is_header(lines, 0) else lines:
        change.take(line)
    return change


def _codex_changes(lines: list[str]) -> list[FileChange]:
    changes: list[FileChange] = []
    for line in lines:
        if header := _CODEX_HEADER(line):
            verb, path = header[1], header[2].strip()
            if verb != "Move to":
                changes.append(
                    FileChange(None if verb == "Add File" else path, None if verb == "Delete File" else path)
                )
            elif changes:
                changes[-1].new, changes[-1].moves = path, True
        elif changes:
            changes[-1].take(line)
    return changes


def _diff_changes(lines: list[str], strip: int | None) -> list[FileChange]:
    """The counts in a hunk's header are not relied on, since models get them wrong."""
    changes: list[FileChange] = []
    in_git_header = in_hunks = False
    for index, line in enumerate(lines):
        if line.startswith("diff --git "):
            name = _stripped(_name_after_git(line[11:]), strip)
            changes.append(FileChange(name, name))
            in_git_header, in_hunks = True, False
        elif _is_header(lines, index):
            old, new = (_stripped(_name(header[4:]), strip) for header in lines[index : index + 2])
            if not in_git_header:
                changes.append(FileChange(old, new))
                # Of `a.py` and `a.py.new`, or of `a.py.orig` and `a.py`, the shorter is the one that is patched.
                old, new = (old, old) if old and new and new.startswith(f"{old}.") else (old, new)
            changes[-1].old, changes[-1].new = old, new
            in_git_header = in_hunks = False
        elif line.startswith("@@") and changes:
            in_git_header, in_hunks = False, True
        elif in_git_header:
            _take_git_header(changes[-1], line)
        elif in_hunks:
            changes[-1].take(line)
    return changes


def _is_header(lines: list[str], index: int) -> bool:
    three = lines[index : index + 3]
    return len(three) == 3 and all(map(str.startswith, three, ("--- ", "+++ ", "@@")))


def _take_git_header(change: FileChange, line: str) -> None:
    if line.startswith("new file mode"):
        change.old = None
    elif line.startswith("deleted file mode"):
        change.new = None
    elif line.startswith("rename from "):
        change.old, change.moves = _name(line[12:]), True
    elif line.startswith(("rename to ", "copy to ")):
        change.new = _name(line.partition(" to ")[2])
    elif line.startswith(("GIT binary patch", "Binary files ")):
        change.is_binary = True


def _name_after_git(names: str) -> str | None:
    """The second of two names. They are equally long unless the file moves, and then later lines give both."""
    return _name(names[len(names) // 2 + 1 :])


def _name(header: str) -> str | None:
    name = _TIMESTAMP.split(header.partition("\t")[0], maxsplit=1)[0].strip()
    if len(name) > 1 and name[0] == name[-1] == '"':  # git writes the bytes of an unusual name in octal
        data = name[1:-1].encode(errors="replace")
        name = _ESCAPE.sub(lambda it: bytes([int(it[1], 8)]) if it[1].isdigit() else it[1], data).decode(
            errors="replace"
        )
    return None if name == "/dev/null" else name


def _stripped(name: str | None, strip: int | None) -> str | None:
    if name is None:
        return None
    if strip is None:
        return name[2:] if name.startswith(("a/", "b/")) else name
    return name.split("/", strip)[-1]
