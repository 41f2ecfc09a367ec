"""The files that a call of any tool names: under the usual keys, or in the headers of a patch."""

import re
from collections.abc import Iterator
from typing import Any

_PATH_KEYS = ("file_path", "path", "notebook_path", "absolute_path")
_PATCH_KEYS = ("input", "patch", "patchText", "diff")
_CODEX_HEADER = r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$"
_DIFF_HEADER = r"""(?mx)
    ^---\ ("?)(?:a/)?([^\t\r\n]+?)\1(?:\t.*)?\r?\n\+\+\+\ ("?)(?:b/)?([^\t\r\n]+?)\3(?:\t.*)?\r?$
  | ^diff\ --git\ ("?)a/([^\r\n]{1,4096}?)\5\ ("?)b/([^\r\n]{1,4096}?)\7\r?$"""


def files_named(args: Any) -> Iterator[str]:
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
    named = [name.strip() for name in re.findall(_CODEX_HEADER, patch)]
    if not named:
        for header in re.findall(_DIFF_HEADER, patch):
            named += (
                _unquote(name) if quoted else name for quoted, name in zip(header[::2], header[1::2], strict=True)
            )
    return [name for name in dict.fromkeys(named) if name not in ("", "/dev/null")]


def _unquote(name: str) -> str:
    """Git writes the bytes of an unusual name in octal."""
    data = re.sub(rb"\\([0-3][0-7]{2})", lambda octal: bytes([int(octal[1], 8)]), name.encode())
    return data.decode(errors="replace")
