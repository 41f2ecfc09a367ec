"""Words with their variables and substitutions filled in, where all of those are known.

A trace does not say where the home folder or a temporary file is. Their stand-ins are `~` and a path under /tmp.
"""

import posixpath
import re
from collections.abc import Callable

from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.syntax import Expansion, Substitution, Word

START = "\0"
"""At the start of a value, the folder in which the call started."""
LONGEST_VALUE = 4_096
_TEMPORARY = "/tmp"
# Windows ignores the case of names, so they are in lower case there.
STAND_INS = {
    "posix": {"HOME": "~", "TMPDIR": _TEMPORARY},
    "windows": dict.fromkeys(("home", "env:home", "env:userprofile"), "~")
    | dict.fromkeys(("env:temp", "env:tmp", "env:tmpdir"), _TEMPORARY),
}
_IS_ROOTED = re.compile(r"[/\\~]|[A-Za-z]:").match
_BLANKS = re.compile(r"[ \t\n]++")

Lookup = Callable[[str], tuple[str | None, bool]]
"""A variable's value, and whether that is a stand-in."""


def values_in(word: Word, lookup: Lookup) -> list[str] | None:
    """The text of each piece. A stand-in is right only as the start of a path."""
    values: list[str] = []
    paths, length = [], 0
    for piece in word.pieces:
        if isinstance(piece, str):
            values.append(piece)
            continue
        if isinstance(piece.origin, Substitution):
            value, is_stand_in = piece.origin.output, False
        else:
            value, is_stand_in = (None, False) if piece.origin is None else lookup(piece.origin)
            length += len(value or "")
        if value is None or length > LONGEST_VALUE:
            return None
        if is_stand_in or value.startswith(START):
            paths.append(len(values))
        values.append(value)
    return values if word.pieces and all(_starts_a_path(values, index) for index in paths) else None


def _starts_a_path(values: list[str], index: int) -> bool:
    before = next((values[at][-1] for at in range(index - 1, -1, -1) if values[at]), "=")
    after = next((values[at][0] for at in range(index + 1, len(values)) if values[at]), "/")
    return before == "=" and after in "/\\"


def as_value(folder: str | None) -> str | None:
    return folder if folder is None or _IS_ROOTED(folder) else f"{START}/{folder}".rstrip("/")


def seen_from(folder: str | None, value: str) -> str | None:
    """A value that begins at START, as a relative path."""
    if folder is None or _IS_ROOTED(folder) or (folder := posixpath.normpath(folder)).startswith(".."):
        return None
    if value == as_value(folder):
        return "."
    return ("." if folder == "." else "/".join([".."] * (folder.count("/") + 1))) + value[len(START) :]


def split_up(word: Word, values: list[str]) -> list[Word]:
    """A posix shell splits the value of what is not quoted, and takes it for a pattern."""
    fields: list[list[str]] = [[]]
    is_pattern = word.is_pattern
    for piece, value in zip(word.pieces, values, strict=True):
        if not (isinstance(piece, Expansion) and piece.is_split):
            fields[-1].append(value)
            continue
        is_pattern |= "*" in value or "?" in value
        first, *others = _BLANKS.split(value)
        fields[-1] += [first] if first else []
        fields += ([other] if other else [] for other in others)
    return [Word("".join(field), word.source, is_pattern=is_pattern) for field in fields if field]


def output_of(command: Invocation, serial: int) -> str | None:
    """What a command prints, for the few whose words show that. `serial` tells temporary files apart."""
    arguments = [word.text for word in command.words[1:]]
    if not all(word.literal and not word.is_pattern for word in command.words):
        return None
    if any(not redirect.sets_stdin and redirect.descriptor != "2" for redirect in command.redirects):
        return None
    match command.program, arguments:
        case (("pwd" | "Get-Location"), [] | ["-P" | "-L"]):
            return as_value(command.folder)
        case "cat", [] | ["-"] if isinstance(command.stdin, Word) and command.stdin.literal:
            return command.stdin.text.rstrip("\n").replace(START, "")
        case "Join-Path", [_, _, *_] if not any(argument.startswith("-") for argument in arguments):
            return None if arguments[0].startswith(".") else "/".join(arguments)
        case (("mktemp" | "New-TemporaryFile"), _):
            return _temporary_path(arguments, serial)
    return None


def _temporary_path(arguments: list[str], serial: int) -> str | None:
    options = [argument for argument in arguments if argument.startswith("-")]
    operands = [argument for argument in arguments if not argument.startswith("-")]
    suffixes = [option.partition("=")[2] for option in options if option.startswith("--suffix=")]
    flags = [option for option in options if not option.startswith("--suffix=")]
    if len(operands) > 1 or any(flag != "--directory" and flag[1:].strip("dqtu") for flag in flags):
        return None
    template = operands[0] if operands else "tmp.XXXXXX"
    if not operands or any("t" in flag for flag in flags if flag != "--directory"):
        template = f"{_TEMPORARY}/{template}"
    start, random, end = template.rpartition("XXX")
    return f"{start}{random}{serial}{end}{''.join(suffixes)}" if random else None
