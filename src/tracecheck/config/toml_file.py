"""Reads a TOML file however it was saved, and says on which line a key stands."""

import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

from tracecheck.inputs.encoding import wide_codec
from tracecheck.report.diagnostics import Problem

KeyPath = tuple[str | int, ...]
MAX_SIZE = 16 << 20
_KEY = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_TOKEN = rf"""(?mx)
         ^[ \t]*(?P<header>\[\[?)[ \t]*(?P<table>{_KEY}(?:[ \t]*\.[ \t]*{_KEY})*)[ \t]*\]\]?[ \t]*(?:\#.*)?$
       | ^[ \t]*(?P<key>{_KEY}(?:[ \t]*\.[ \t]*{_KEY})*)[ \t]*=
       | \"\"\"(?:\\.|[^\\])*?\"{{3,5}} | '''[\s\S]*?'{{3,5}} | "(?:\\.|[^"\\\n])*" | '[^'\n]*' | \#.*"""


class RuleFileError(ValueError):
    """A rule file could not be loaded. The message lists every mistake in it, one a line."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


class TomlFile:
    def __init__(self, name: str, text: str, data: dict[str, Any]) -> None:
        self.name, self.text, self.data = name, text, data

    def problem(self, path: KeyPath, message: str) -> Problem:
        """A mistake, on the line of this key or else of the nearest table around it."""
        lines = (self._lines.get(path[:length]) for length in range(len(path), 0, -1))
        return Problem(message, self.name, next(filter(None, lines), None))

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        """tomllib keeps no positions, so the headers and keys of the valid file are scanned once more."""
        lines: dict[KeyPath, int] = {}
        latest: dict[KeyPath, int] = {}
        table: KeyPath = ()
        line, counted_to = 1, 0
        for token in re.finditer(_TOKEN, self.text):
            line += self.text.count("\n", counted_to, token.start())
            counted_to = token.start()
            if token["key"]:
                parts = _parts(token["key"])
                for length in range(1, len(parts) + 1):
                    lines.setdefault((*table, *parts[:length]), line)
            elif token["table"]:
                parts, table = _parts(token["table"]), ()
                for depth, part in enumerate(parts, 1):
                    table = (*table, part)
                    lines.setdefault(table, line)
                    if depth == len(parts) and token["header"] == "[[":
                        latest[table] = latest.get(table, -1) + 1
                    if table in latest:
                        table = (*table, latest[table])
                lines.setdefault(table, line)
        return lines


def _parts(dotted: str) -> list[str]:
    return [part.strip("\"'") for part in re.findall(_KEY, dotted)]


def read_text(path: Path, name: str, limit: int = MAX_SIZE) -> tuple[str, int | None]:
    """The text of a small file, and the line of its first byte that is not UTF-8. Raises RuleFileError."""
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise RuleFileError([Problem(f"cannot read this file: {error.strerror}", name)]) from None
    if len(data) > limit:
        raise RuleFileError([Problem(f"this file is larger than the limit of {limit >> 20} MiB", name)])
    codec = wide_codec(data[:4]) or "utf-8-sig"
    try:
        return data.decode(codec), None
    except UnicodeDecodeError:
        text = data.decode(codec, "replace")
        return text, text.count("\n", 0, text.index("\ufffd")) + 1


def read_toml(path: Path, name: str) -> TomlFile:
    text, stray_line = read_text(path, name)
    file = parse_toml(text, name)
    # In a comment such a byte does no harm. In a value, any guess could make a rule miss.
    if stray_line is not None and "\ufffd" in repr(file.data):
        values = (n for n, line in enumerate(file.text.split("\n"), 1) if "\ufffd" in line.partition("#")[0])
        raise RuleFileError([Problem("this line is not UTF-8; save the file as UTF-8", name, next(values, stray_line))])
    return file


def parse_toml(text: str, name: str) -> TomlFile:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if "\n" not in text:
        text = text.replace("\r", "\n")
    try:
        return TomlFile(name, text, tomllib.loads(text))
    except RecursionError:
        raise RuleFileError([Problem("not valid TOML: it is nested too deeply", name)]) from None
    except ValueError as error:
        raise RuleFileError([_syntax_problem(str(error), text, name)]) from None


def _syntax_problem(error: str, text: str, name: str) -> Problem:
    cause, _, where = error.partition(" (at ")
    numbers = [int(number) for number in re.findall(r"\d+", where)]
    line, column = numbers if len(numbers) == 2 else (text.rstrip().count("\n") + 1, 0)
    source = text.split("\n")[line - 1]
    found = source[column - 1 : column]
    if "\\" in cause:
        hint = "; write a regex in single quotes, where a backslash stays as it is"
    elif found and found in "“”‘’":  # noqa: RUF001
        hint = "; use straight quotes, not curly ones"
    elif found and not found.isprintable():
        hint = f"; there is an invisible character, U+{ord(found):04X}"
    elif source.startswith("```"):
        hint = "; remove the Markdown fence"
    elif source.lstrip().startswith("{"):
        hint = "; this looks like a trace, and the rule file comes first"
    else:
        hint = ""
    at = f" (column {column})" if column else ""
    return Problem(f"not valid TOML: {cause[:1].lower()}{cause[1:]}{at}{hint}", name, line)
