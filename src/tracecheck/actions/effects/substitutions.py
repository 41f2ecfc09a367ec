"""What a regex and its replacement show of the lines that they change. The regex is never run."""

import re

from msgspec import Struct

from tracecheck.actions.action import TEXT_NOT_SHOWN, Lines
from tracecheck.actions.effects.lines import split

# Stands for text that the regex leaves open.
_GAP = "…"
_TOKEN = re.compile(r"\\.|\[\^?+\]?+(?:\[:\w{1,8}:\]|[^\]]){0,200}+\]|\(\?(?:[:=!]|<[=!])|.", re.DOTALL)
_COUNT = re.compile(r"(\d*+)(?:,\d*+)?\\?\}")
_REPLACEMENT = re.compile(r"\\.|\$\{\d\}|\$[\d&]|&", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "", "s": " ", "h": " "} | dict.fromkeys("bB<>AzZQEK", "")
_ESCAPED |= dict.fromkeys("wWdDS123456789", _GAP)
_SPACES = frozenset({"[[:space:]]", "[[:blank:]]", "[ \\t]", "[\\t ]", "[ ]"})
_DEEPEST = 20
_LONGEST = 20_000


class RegexSamples(Struct):
    """Text like that which a regex matches: one for each alternative, and one for each group."""

    texts: list[str]
    groups: list[str]

    @property
    def lines(self) -> Lines:
        return _fragments(self.texts)


class _RegexGroup(Struct):
    number: int | None
    # What a lookaround matches is not replaced.
    is_lookaround: bool = False
    alternatives: list[str] = []
    atoms: list[str] = []

    def end_alternative(self) -> None:
        self.alternatives.append("".join(self.atoms))
        self.atoms = []


def samples_of(regex: str, *, is_extended: bool) -> RegexSamples:
    if len(regex) > _LONGEST:
        return RegexSamples([], [])
    stack, groups, at = [_RegexGroup(None)], list[str](), 0
    while token := _TOKEN.match(regex, at):
        text, at, group = token[0], token.end(), stack[-1]
        if text.startswith("(?") and not is_extended:
            text, at = "(", token.start() + 1
        operator = _operator(text, is_extended)
        if operator == "(" and len(stack) < _DEEPEST:
            is_plain = "?" not in text
            stack.append(_RegexGroup(len(groups) if is_plain else None, not is_plain and text != "(?:"))
            groups += [_GAP] * is_plain
        elif operator == ")" and len(stack) > 1:
            stack.pop().end_alternative()
            stack[-1].atoms.append("" if group.is_lookaround else group.alternatives[0])
            if group.number is not None:
                groups[group.number] = group.alternatives[0]
        elif operator == "|":
            group.end_alternative()
        elif operator in ("*", "?", "+") and group.atoms:
            last = group.atoms.pop()
            group.atoms += [_GAP if last in (".", _GAP) else last if operator == "+" else "", ""]
        elif operator == "{" and (count := _COUNT.match(regex, at)):
            at = count.end()
        elif not (text == "^" and not group.atoms) and not (text == "$" and regex[at : at + 1] in ("", "|", ")")):
            group.atoms.append(_atom(text))
    stack[0].end_alternative()
    return RegexSamples(stack[0].alternatives, groups)


def substitution(regex: str, replacement: str, *, is_extended: bool, is_perl: bool = False) -> tuple[Lines, Lines]:
    """Added and removed. The rest of each line is not shown, unless all of it is replaced."""
    samples = samples_of(regex, is_extended=is_extended)
    parts = [samples.texts[0] if samples.texts else _GAP, *samples.groups]
    room = _LONGEST

    def fill(found: re.Match[str]) -> str:
        nonlocal room
        text = found[0]
        if text[0] == ("&" if is_perl else "$"):
            return text.replace("&", parts[0]) if text == "$&" else text
        name = text.strip("${}") if text[0] == "$" else text[-1]
        if name.isascii() and (name.isdigit() or (name == "&" and text[0] != "\\")):
            number = 0 if name == "&" else int(name)
            part = parts[number] if number < len(parts) else _GAP
            room -= len(part) + 1
            return part if room > 0 else _GAP
        return {"n": "\n", "t": "\t"}.get(name, name)

    text = _REPLACEMENT.sub(fill, replacement)
    takes_line = regex.startswith(("^", ".*")) and regex.endswith(("$", ".*")) and not regex.endswith(("\\$", "\\.*"))
    if takes_line and room == _LONGEST and "|" not in regex:
        return Lines(tuple(split(text))), samples.lines
    return _fragments([text]), samples.lines


def _operator(token: str, is_extended: bool) -> str | None:
    if token == "*":
        return token
    if is_extended:
        return token[0] if token[0] in "()|?+{" else None
    return token[1] if token[0] == "\\" and token[1:] in ("(", ")", "|", "?", "+", "{") else None


def _atom(token: str) -> str:
    if len(token) == 1:
        return token
    if token[0] == "\\":
        return _ESCAPED.get(token[1], token[1])
    return " " if token in _SPACES else token[1] if len(token) == 3 else _GAP


def _fragments(texts: list[str]) -> Lines:
    lines = (line.strip(_GAP) for text in texts for line in split(text))
    return Lines(tuple(filter(None, lines)), TEXT_NOT_SHOWN)
