"""PowerShell's arguments, strings and expressions."""

import re
from abc import ABC, abstractmethod

from tracecheck.actions.shell.cursor import Cursor
from tracecheck.actions.shell.doubts import NOT_SHELL, SCRIPT_NOT_LITERAL, ShellSyntaxError, deeper
from tracecheck.actions.shell.syntax import Block, Expansion, Piece, Substitution, Word

# Typographic quotes are quotes too.
_SINGLE, _DOUBLE = "'\u2018\u2019\u201a\u201b", '"\u201c\u201d\u201e'
QUOTES = _SINGLE + _DOUBLE
BLANKS = re.compile(r"(?:[^\S\n]++|`\n|<#(?:[^#]++|#(?!>))*+(?:#>|\Z)|#[^\n]*+)*+")
LINES = re.compile(r"(?:\s++|`\n|<#(?:[^#]++|#(?!>))*+(?:#>|\Z)|#[^\n]*+)*+")
REDIRECT = re.compile(r"([1-6*]?)(?:>&([12])|(>>?))")
ASSIGNS = re.compile(r"(?:[-+*/%]|\?\?)?=")
END = re.compile(r"[\n;|&)}]|\Z")
_NAME = r"(?:\w++:(?!:))?\w++"
_VARIABLE = re.compile(rf"\$(?:({_NAME}|[$?^])|\{{([^}}]*+)\}})")
_SPLAT = re.compile(rf"@{_NAME}")
_BARE = re.compile(rf"[^\s;|&(){{}},`${QUOTES}]++")
_ARGUMENT_END = re.compile(r"[\s;|&(){},]|`\n|\Z")
_SINGLE_QUOTED = re.compile(rf"[{_SINGLE}]((?:[^{_SINGLE}]++|[{_SINGLE}]{{2}})*+)[{_SINGLE}]")
_DOUBLED = re.compile(rf"[{_SINGLE}]([{_SINGLE}])")
_ORDINARY = re.compile(rf"[^`$\n{_DOUBLE}]++")
_HERE_STRING = re.compile(r"""@(['"])[^\S\n]*+(?=\n)""")
_GROUP = re.compile(r"[$@]?\(|@?\{")
_MEMBER = re.compile(r"(?:\??\.(?!\.)|::)(?:(\w++)|(?=[$('\"]))")
_TYPE = re.compile(r"\[[\w.+`, ]++(?:\[[\w.+`, \[\]]{0,200}\])?\]")
_ATTRIBUTE = re.compile(r"\[[\w.]++ ?(?=\()")
NUMBER = re.compile(r"(?i)(?:0x[\da-f]++|\d++(?:\.\d++)?(?:e[-+]?\d++)?|\.\d++)[dlu]?(?:[kmgtp]b)?(?![a-z_\\])")
_STEP = re.compile(r"\+\+|--(?![A-Za-z])")
_OPERATOR = re.compile(r"-[A-Za-z]++|\.\.|\?\??(?!\??=)|[-+*/%](?![=>])|[!,:]")
_KEY = re.compile(r"[A-Za-z_][\w.-]*+(?=[ \t]*+=)")
_NAMED_ARGUMENT = re.compile(r"[A-Za-z]\w*+(?:[ \t]*+=|(?=\s*+[,)]))")
_ESCAPES = dict(zip("0abefnrtv", "\0\a\b\x1b\f\n\r\t\v", strict=True))
_CONSTANTS = frozenset({"true", "false", "null"})
_RUNS_TEXT = re.compile(
    r"(?i)(?:scriptblock\]::create|process\]::start|\.(?:invokescript|newscriptblock|addscript|shellexecute))\Z"
).search


class WordReader(Cursor, ABC):
    doubt: str | None = None

    @abstractmethod
    def _block_until(self, closer: str) -> Block: ...

    @abstractmethod
    def _statement(self, block: Block) -> None: ...

    def _argument(self) -> Word:
        self.budget.spend_token()
        start, word = self.at, Word("")
        if self._take(_SPLAT):
            pieces: list[Piece] = [Expansion(self.text[start : self.at])]
        else:
            pieces = self._value(word) or []
            is_variable = self.text.startswith("$", start) and not self.text.startswith("$(", start)
            if pieces and self._pass_members(word):
                pieces = [_unless_path(self.text[start : self.at])]
            # A string or a group ends its argument: `'a'b` is two.
            if is_variable or not pieces:
                self._read_bare(word, pieces)
        if self.at == start:
            raise ShellSyntaxError(NOT_SHELL)
        word.source = self.text[start : self.at]
        return word.made_of(pieces)

    def _read_bare(self, word: Word, pieces: list[Piece]) -> None:
        while not self._sees(_ARGUMENT_END):
            if found := self._take(_BARE):
                pieces.append(found[0])
                word.is_pattern |= "*" in found[0] or ("?" in found[0] and found[0] != "?")
            elif self.text[self.at] in QUOTES:
                pieces += self._string(word)
            else:
                pieces.append(self._escape_or_expansion(word))

    def _expression(self, *, takes_commas: bool = True) -> Word:
        """Up to the end of its stage, a redirection or an assignment's sign. A lone string or variable is kept."""
        start, end, word = self.at, self.at, Word("")
        pieces: list[Piece] = []
        parts, needs_value = 0, True
        while not (self._sees(END) or self._sees(ASSIGNS) or self._sees(REDIRECT) or self.text[self.at] == "]"):
            if not (takes_commas or needs_value) and self.text[self.at] == ",":
                break
            self.budget.spend_token()
            parts += 1
            if self._take(_STEP):
                pass
            elif not self._sees(NUMBER) and self._take(_OPERATOR):
                needs_value = True
                self._take(LINES)
            elif not needs_value:
                break
            elif self._pass_type(word):
                is_static = self._sees(_MEMBER) and self._pass_members(word)
                needs_value = not is_static and self._value_follows()
            else:
                found = self._take(NUMBER)
                if not (pieces := [found[0]] if found else self._value(word) or []):
                    raise ShellSyntaxError(NOT_SHELL)
                parts += self._pass_members(word)
                needs_value = False
            end = self.at
            self._take(BLANKS)
        if needs_value:
            raise ShellSyntaxError(NOT_SHELL)
        word.source = self.text[start:end]
        return word.made_of(pieces if parts == 1 and pieces else [_unless_path(word.source)])

    def _value_follows(self) -> bool:
        """After a type, which is then a cast."""
        self._take(BLANKS)
        return self.text[self.at : self.at + 1] in (*"$@([{", *QUOTES) or bool(self._sees(NUMBER))

    def _pass_type(self, word: Word) -> bool:
        if not self._take(_ATTRIBUTE):
            return bool(self._take(_TYPE))
        self._pass_arguments(word, ")")
        self._require("]")
        return True

    def _value(self, word: Word) -> list[Piece] | None:
        if found := self._take(_HERE_STRING):
            return self._here_string(word, found[1])
        if self._sees(_GROUP):
            return [self._group(word)]
        if self._sees(_VARIABLE):
            return [self._escape_or_expansion(word)]
        return self._string(word) if self.text[self.at : self.at + 1] in tuple(QUOTES) else None

    def _pass_members(self, word: Word) -> bool:
        """Properties, method calls and indexes."""
        start = self.at
        while True:
            if self.text.startswith("[", self.at):
                self._pass_arguments(word, "]")
            elif found := self._take(_MEMBER):
                if found[1] is None:
                    self._value(word)
                if self.text.startswith("(", self.at):
                    if _RUNS_TEXT(self.text, max(self.at - 30, 0), self.at):
                        self.doubt = SCRIPT_NOT_LITERAL
                    self._pass_arguments(word, ")")
                elif self.text.startswith("{", self.at) and (found[1] or "").lower() in ("where", "foreach"):
                    self._group(word)
            else:
                return self.at > start

    def _pass_arguments(self, word: Word, closer: str) -> None:
        """Of a method, an attribute or an index."""
        self.depth = deeper(self.depth)
        self.at += 1
        while self._take(LINES) and not self._skip(closer):
            if not (self._take(_NAMED_ARGUMENT) or self._skip(",")):
                word.substitutions += self._expression(takes_commas=False).substitutions
        self.depth -= 1

    def _group(self, word: Word) -> Expansion:
        start, opener = self.at, self._expect(_GROUP)[0]
        script = self._hash_table(word) if opener == "@{" else self._block_until("}" if opener == "{" else ")")
        word.substitutions.append(substitution := Substitution(opener, script))
        return Expansion(self.text[start : self.at], substitution if opener in ("(", "$(") else None)

    def _hash_table(self, word: Word) -> Block:
        self.depth = deeper(self.depth)
        values: Block = []
        while self._take(LINES) and not self._skip("}"):
            if self._skip(";"):
                continue
            if not self._take(_KEY):
                word.substitutions += self._expression().substitutions
            self._take(BLANKS)
            self._require("=")
            self._take(LINES)
            self._statement(values)
        self.depth -= 1
        return values

    def _string(self, word: Word) -> list[Piece]:
        if self.text[self.at] in _SINGLE:
            return [_DOUBLED.sub(r"\1", self._expect(_SINGLE_QUOTED)[1])]
        self.at += 1
        pieces: list[Piece] = [""]
        while here := self.text[self.at : self.at + 2]:
            if here[0] not in _DOUBLE:
                pieces.append(self._quoted_piece(word))
            elif len(here) == 2 and here[1] in _DOUBLE:
                pieces.append(here[1])
                self.at += 2
            else:
                self.at += 1
                return pieces
        raise ShellSyntaxError(NOT_SHELL)

    def _here_string(self, word: Word, quote: str) -> list[Piece]:
        closer = f"\n{quote}@"
        if (end := self.text.find(closer, self.at)) < 0:
            raise ShellSyntaxError(NOT_SHELL)
        pieces: list[Piece] = [self.text[self.at + 1 : end] if quote == "'" else ""]
        self.at = end if quote == "'" else min(self.at + 1, end)
        while self.at < end:
            pieces.append(self._quoted_piece(word))
        if self.at > end + 1:
            raise ShellSyntaxError(NOT_SHELL)
        self.at = end + len(closer)
        return pieces

    def _quoted_piece(self, word: Word) -> Piece:
        return found[0] if (found := self._take(_ORDINARY)) else self._escape_or_expansion(word)

    def _escape_or_expansion(self, word: Word) -> Piece:
        if found := self._take(_VARIABLE):
            name = (found[1] or found[2] or "").lower()
            return found[0] if name in _CONSTANTS else Expansion(found[0], name)
        here = self.text[self.at : self.at + 2]
        if here == "$(":
            return self._group(word)
        if here == "${":
            raise ShellSyntaxError(NOT_SHELL)
        self.at += len(here) if here[0] == "`" else 1
        return _ESCAPES.get(here[-1], here[-1]) if here[0] == "`" else here[0]


def _unless_path(expression: str) -> Expansion:
    """Of all expressions, only the current folder is worked out."""
    return Expansion(expression, "pwd" if expression.lower() in ("$pwd.path", "(get-location).path") else None)
