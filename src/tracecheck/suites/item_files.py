"""Reads the files of a suite, TOML or JSON, as plain JSON values with the line of each key."""

import json
import math
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from tracecheck._util.values import kind_of, leaves, repair, without_repeats
from tracecheck.config.toml_file import KeyPath, RuleFileError, TomlFile, read_text, read_toml
from tracecheck.report.diagnostics import Problem

MAX_DEPTH = 100
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[][{},\n]')


class JsonFile(TomlFile):
    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        lines: dict[KeyPath, int] = {}
        # For each open container, the index or the key at hand; None while a key is awaited.
        steps: list[Any] = []
        line = 1
        for token in _JSON_TOKEN.findall(self.text):
            if token == "\n":
                line += 1
            elif token in ("{", "["):
                lines.setdefault(tuple(steps), line)
                steps.append(0 if token == "[" else None)
            elif token in ("}", "]"):
                steps.pop()
            elif token == ",":
                steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
            elif steps[-1] is None:
                steps[-1] = json.loads(token)
                lines[tuple(steps)] = line
        return lines


def read_file(path: Path) -> TomlFile:
    """Raises RuleFileError."""
    if path.exists() and not path.is_file():
        raise RuleFileError([Problem("cannot read this file: it is not a regular file", str(path))])
    file = _read_json(path) if path.suffix.lower() == ".json" else read_toml(path, str(path))
    level: list[Any] = [file.data]
    for _ in range(MAX_DEPTH):
        inner = (node.values() if isinstance(node, dict) else node for node in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise RuleFileError([Problem(f"this file is nested more than {MAX_DEPTH} deep", file.name)])
    return file


def is_json(value: Any) -> bool:
    return all(math.isfinite(leaf) for leaf in leaves(value) if isinstance(leaf, float))


def _read_json(path: Path) -> JsonFile:
    name = str(path)
    text, stray_line = read_text(path, name)
    if stray_line is not None:
        raise RuleFileError([Problem("this line is not UTF-8; save the file as UTF-8", name, stray_line)])
    text = text.removeprefix("\ufeff")
    try:
        data = repair(json.loads(text, object_pairs_hook=without_repeats), text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg[:1].lower()}{error.msg[1:]} (column {error.colno})"
        raise RuleFileError([Problem(f"not valid JSON: {cause}", name, error.lineno)]) from None
    except RecursionError:
        raise RuleFileError([Problem(f"this file is nested more than {MAX_DEPTH} deep", name)]) from None
    except ValueError as error:
        raise RuleFileError([Problem(f"not valid JSON: {error}", name)]) from None
    if not isinstance(data, dict):
        raise RuleFileError([Problem(f"must hold one JSON object, not {kind_of(data)}", name)])
    return JsonFile(name, text, data)
