"""Splits JavaScript into tokens, so that what is in a string, a comment or a regex is not taken for code."""

import re
from typing import Literal, NamedTuple


class Token(NamedTuple):
    """A string's `text` is its value. A template with substitutions gives their code between `${` and `}`."""

    kind: Literal["name", "number", "string", "mark", "other"]
    text: str


END = Token("other", "")
_TOKEN = re.compile(
    r"(?P<blank>\s++|//[^\n\r\u2028\u2029]*+|/\*.*?\*/)"
    r"|(?P<number>\d[\w.]*+)|(?P<name>[\w$]++)"
    r"""|(?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
    r"""|(?P<mark>=>|&&|\|\||\?\?|\?\.|\.\.\.|[=!]==?|\+\+|--|(?!/\*)[^"'\\])""",
    re.DOTALL,
).match
_TEMPLATE_TEXT = re.compile(r"((?:[^`\\$]++|\\.|\$(?!\{))*+)(`|\$\{)", re.DOTALL).match
_REGEX = re.compile(r"/(?:[^/\\\[\n]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\])++/\w*+").match
_ESCAPE = re.compile(r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,5})\}|(\r\n|.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}
_BEFORE_A_VALUE = frozenset({"return", "typeof", "case", "in", "of", "await", "else", "throw", "void", "yield"})
_RAW = [Token("name", "String"), Token("mark", "."), Token("name", "raw")]


def tokens_of(script: str) -> list[Token] | None:
    """None if the script is not well formed."""
    tokens: list[Token] = []
    braces: list[str] = []
    position = 0
    while position < len(script):
        found = _TOKEN(script, position)
        if found is None:
            return None
        kind, text, position = found.lastgroup, found[0], found.end()
        if kind == "string":
            tokens.append(Token("string", _unescaped(text[1:-1])))
        elif kind in ("name", "number"):
            tokens.append(Token("name" if kind == "name" else "number", text))
        elif text == "`" or (text == "}" and braces and braces.pop() == "${"):
            if (found := _TEMPLATE_TEXT(script, position)) is None:
                return None
            position = found.end()
            _add_template_text(tokens, text, found[1], found[2])
            if found[2] == "${":
                braces.append("${")
        elif text == "/" and _expects_value(tokens):
            if (found := _REGEX(script, position - 1)) is None:
                return None
            position = found.end()
            tokens.append(Token("other", "regex"))
        elif kind == "mark":
            tokens.append(Token("mark", text))
            if text == "{":
                braces.append(text)
    return None if braces else tokens


def _add_template_text(tokens: list[Token], opening: str, text: str, closing: str) -> None:
    if opening == closing:
        if tokens[-3:] == _RAW:
            tokens[-3:] = [Token("string", text)]
        else:
            tokens.append(Token("string", _unescaped(text)))
        return
    if opening == "}":
        tokens.append(Token("mark", "}"))
    tokens.append(Token("other", "template"))
    if closing == "${":
        tokens.append(Token("mark", "${"))


def _expects_value(tokens: list[Token]) -> bool:
    kind, text = tokens[-1] if tokens else Token("mark", ";")
    return text not in (")", "]", "}", "++", "--") if kind == "mark" else kind == "name" and text in _BEFORE_A_VALUE


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(_character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2] or escape[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])
