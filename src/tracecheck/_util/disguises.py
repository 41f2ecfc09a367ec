"""The forms in which a value is searched for a secret."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

from tracecheck._util.patterns import lazy_pattern
from tracecheck._util.values import compact, decoded, well_formed

# As a terminal gets it, or written out as in source code, JSON or a report.
COLOUR_CODE = lazy_pattern(r"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]*[A-Za-z]|\(B)")
_SHELL_COLOUR = lazy_pattern(r"\\(?:e|033)\[")
_CHARACTER_CODE = lazy_pattern(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))")
_ESCAPED = lazy_pattern(r"\\(?=(.))")
_MEANINGS = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "/": "/"}
_MAY_OPEN_JSON = frozenset("{[ \t\r\n")
_BACKSLASHES = lazy_pattern(r"\\\\+")


def searched_texts(value: Any) -> list[str]:
    """Every key, string and number, each `key=value`, and those of any JSON that a string holds, all undisguised."""
    texts: list[str] = []
    todo: list[tuple[Any, Any]] = [(None, value)]
    for key, node in todo:
        if isinstance(node, str):
            forms = _undisguised(node) if "\\" in node or "\x1b" in node else (node,)
            texts += forms
            if node[:1] in _MAY_OPEN_JSON and (inner := decoded(node)) is not node:
                todo.append((key, inner))
            elif key is not None:
                for form in forms:
                    texts.append(f"{key}={form}")
        elif isinstance(node, dict):
            todo += node.items()
            todo += zip(repeat(None), node)
        elif isinstance(node, list):
            todo += zip(repeat(key), node)
        elif type(node) is int or type(node) is float:
            todo.append((key, compact(node)))
    return texts


def keyed_leaves(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each scalar that stands under a key, with that key."""
    todo: list[tuple[Any, Any]] = [(None, value)]
    while todo:
        key, node = todo.pop()
        if isinstance(node, dict):
            todo += node.items()
        elif isinstance(node, list):
            todo += [(key, item) for item in node]
        elif key is not None:
            yield key, node


def _undisguised(text: str) -> list[str]:
    """A colour code may stand within a secret, or be all that parts it from the word before."""
    forms = [text]
    if "\x1b" in text or _SHELL_COLOUR.search(text):
        forms += _uncoloured(text)
    if "\\" in text:
        for plain in list(map(_unescaped, forms)):
            if plain not in forms:
                forms += (plain, *_uncoloured(plain)) if "\x1b" in plain else (plain,)
    return forms


def _uncoloured(text: str) -> tuple[str, str]:
    pieces = COLOUR_CODE.split(text)
    return "".join(pieces), " ".join(pieces)


def _unescaped(text: str) -> str:
    """However many times it was escaped."""
    escaped = set(_ESCAPED.findall(text))
    if "\\" in escaped:
        text = _BACKSLASHES.sub(r"\\", text)
    for letter, meant in _MEANINGS.items():
        if letter in escaped:
            text = text.replace(f"\\{letter}", meant)
    if "u" in escaped or "x" in escaped:
        text = _CHARACTER_CODE.sub(lambda code: well_formed(chr(int(code[1] or code[2], 16))), text)
    return text
