"""Finds the places where a script calls a tool, and tells those that run once from those that may not."""

from typing import Any, NamedTuple

from tracecheck.formats.codex.code_mode.literals import Literals, NotLiteralError
from tracecheck.formats.codex.code_mode.tokens import END, Token, tokens_of

# What follows one of these in its statement may run any number of times.
_BRANCHES = frozenset(
    {"if", "else", "for", "while", "do", "switch", "catch", "finally", "function", "class", "=>"}
    | {"?", "?.", "??", "&&", "||"}
)
_STOPS = frozenset({"throw", "exit"})
_OTHER_WAYS_TO_TOOLS = frozenset({"globalThis", "eval", "Function", "constructor", "this", "import"})
_CLOSING = {"(": ")", "[": "]", "{": "}", "${": "}"}


class CallSite(NamedTuple):
    """`args` is None unless they are literal. `follows_print`: something was printed since the site before."""

    tool: str
    args: Any
    runs_once: bool
    is_awaited: bool
    follows_print: bool


class Script(NamedTuple):
    """It `is_opaque` if it may call tools elsewhere than at its sites. `words` are the names in its code."""

    sites: list[CallSite]
    is_opaque: bool
    words: frozenset[str]

    @property
    def catches_errors(self) -> bool:
        return not self.words.isdisjoint(("catch", "then", "allSettled"))


class _Bracket:
    __slots__ = ("closing", "has_branched", "is_in_branch")

    def __init__(self, closing: str, is_in_branch: bool) -> None:
        self.closing = closing
        self.is_in_branch = self.has_branched = is_in_branch


def read_script(source: Any) -> Script:
    tokens = tokens_of(source) if type(source) is str else None
    if tokens is None:
        return Script([], True, frozenset())
    return _Scan(tokens).script()


class _Scan:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._literals = Literals(tokens)
        self._brackets = [_Bracket("", False)]
        self._sites: list[CallSite] = []
        self._is_opaque = self._may_have_stopped = self._has_printed = False

    def script(self) -> Script:
        for position, (kind, text) in enumerate(self._tokens):
            if kind == "mark":
                self._mark(position, text)
            elif kind == "name" and (self._mark_at(position - 1) not in (".", "?.") or text == "constructor"):
                self._name(position, text)
        words = frozenset(text for kind, text in self._tokens if kind == "name")
        return Script(self._sites, self._is_opaque or len(self._brackets) > 1, words)

    def _mark(self, position: int, mark: str) -> None:
        bracket = self._brackets[-1]
        if mark in _CLOSING:
            is_body = mark == "{" and self._mark_at(position - 1) == ")"
            self._brackets.append(_Bracket(_CLOSING[mark], bracket.has_branched or is_body))
        elif mark == bracket.closing:
            self._brackets.pop()
            if mark == "}" and self._at(position + 1).kind == "name":
                self._end_statement()
        elif mark in _BRANCHES:
            bracket.has_branched = True
        elif mark == ";" or (mark == "," and bracket.closing == "]"):
            self._end_statement()

    def _name(self, position: int, name: str) -> None:
        if self._mark_at(position + 1) == ":" and self._mark_at(position - 1) in ("{", ","):
            return  # an object's key
        if name == "tools":
            self._site(position)
        elif name in ("const", "let"):
            self._end_statement()
            if name == "const" and not self._brackets[-1].is_in_branch:
                self._literals.declare(position + 1)
        elif name in _BRANCHES:
            self._brackets[-1].has_branched = True
        self._has_printed |= name == "text"
        self._may_have_stopped |= name in _STOPS
        self._is_opaque |= name in _OTHER_WAYS_TO_TOOLS

    def _site(self, position: int) -> None:
        kind, tool = self._at(position + 2)
        opening, *after = (self._mark_at(position + offset) for offset in (1, 3, 4))
        if opening == "." and kind == "name" and after[0] == "(":
            argument = position + 4
        elif opening == "[" and kind == "string" and tool and after == ["]", "("]:
            argument = position + 5
        else:
            self._is_opaque = True
            return
        runs_once = not (self._brackets[-1].has_branched or self._may_have_stopped)
        is_awaited = self._at(position - 1) == Token("name", "await")
        args = self._arguments(argument) if runs_once else None
        self._sites.append(CallSite(tool, args, runs_once, is_awaited, self._has_printed))
        self._has_printed = False

    def _arguments(self, position: int) -> Any:
        """Free text goes under the key that a direct call of such a tool has."""
        try:
            value = self._literals.argument(position)
        except NotLiteralError:
            return None
        return value if type(value) is dict else {"input": value} if type(value) is str else None

    def _end_statement(self) -> None:
        self._brackets[-1].has_branched = self._brackets[-1].is_in_branch

    def _at(self, position: int) -> Token:
        return self._tokens[position] if 0 <= position < len(self._tokens) else END

    def _mark_at(self, position: int) -> str:
        kind, text = self._at(position)
        return text if kind == "mark" else ""
