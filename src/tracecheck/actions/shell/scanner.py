r"""Shell text to tokens: quoting, expansions and here-documents.

tree-sitter-bash is not used, since it cannot be trusted with these.
Without reporting an error, it splits a word at `\` + newline, joins neighbouring backquotes, and misses
substitutions in `${x#...}` and in here-documents.
"""

import re

from tracecheck.actions.shell import posix
from tracecheck.actions.shell.cursor import Cursor
from tracecheck.actions.shell.doubts import NOT_SHELL, ShellSyntaxError, WorkLimit, deeper
from tracecheck.actions.shell.escapes import decode_ansi_c
from tracecheck.actions.shell.syntax import (
    BEFORE_COMMAND,
    Expansion,
    Piece,
    Redirect,
    Substitution,
    Token,
    Word,
    spelling,
)

_BLANKS = re.compile(r"(?:[ \t]++|\\\n)*+(?:#[^\n]*+)?")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|[;&|()\n]")
_REDIRECT = re.compile(r"(\d++(?!&)|\{\w++\}|)(<<<|<<-|<<|<>|<&|>>|>&|>\||&>>|&>|[<>](?!\())")
_PLAIN_WORD = r"[\w./:=,+%@^~-]++(?=[ \t\n;&|)]|\Z)"
_PLAIN_ARGUMENTS = re.compile(rf"(?:[ \t]++{_PLAIN_WORD})++")
# The tokens that need no second look: an operator, and a word or a whole string with nothing to work out in it.
_EASY_TOKEN = re.compile(
    rf"""{_BLANKS.pattern}(?:({_PLAIN_WORD})|(&&|\|\||\|(?!&)|;(?![;&])|\n)"""
    r"""|('[^'\\]*+'|"[^"\\$`]*+")(?=[ \t\n;&|)]|\Z))?"""
)
_UNQUOTED = re.compile(r"""[^ \t\n;&|()<>'"\\$`]++""")
_ORDINARY = re.compile(r"""[^'"\\$`()\[\]}]++""")
_VARIABLE = re.compile(
    r"\$(?:([A-Za-z_]\w*+)|\{([A-Za-z_]\w*+)(?::?\?)?\}|\{(TMPDIR):?-/tmp/?\}|[\d@*#?$!-])", re.ASCII
)
_SINGLE_QUOTED = re.compile(r"'([^']*+)'")
_ANSI_C_QUOTED = re.compile(r"\$'((?:[^'\\]++|\\.)*+)'", re.DOTALL)
_BACKQUOTED = re.compile(r"`((?:[^`\\]++|\\.)*+)`", re.DOTALL)
_BACKQUOTE_ESCAPE = {False: re.compile(r"\\([$`\\])"), True: re.compile(r'\\([$`\\"])')}
_PARENTHESIS = re.compile(r"[()]")
_LINE = re.compile(r"[^\n]*+")
_CONTINUED_LINE = re.compile(r"(?:[^\n\\]++|\\.?)*+", re.DOTALL)
_CLOSERS = {"(": ")", "case": "esac"}
_OPENERS = {")": "(", "]": "["}


def scan(text: str, budget: WorkLimit) -> tuple[list[Token], str | None]:
    """The tokens and, if the text goes wrong, why: then only the commands that ended before that are kept."""
    tokens: list[Token] = []
    try:
        _Scanner(text, budget).read_tokens(tokens)
    except ShellSyntaxError as error:
        while tokens and not isinstance(tokens[-1], str):
            tokens.pop()
        return tokens, error.doubt
    return tokens, None


class _Scanner(Cursor):
    def read_tokens(self, tokens: list[Token], *, enclosed: bool = False) -> None:
        """To the end of the text or, if `enclosed`, past the parenthesis that closes it."""
        self.depth = deeper(self.depth)
        unclosed: list[str] = []
        awaiting_body: list[Redirect] = []
        at_command = True
        while token := self._token(at_command):
            self.budget.spend_token()
            spelled, is_operator = spelling(token), type(token) is str
            if is_operator and spelled == ")" and enclosed and not unclosed:
                break
            if (is_operator and spelled == "(") or (at_command and spelled == "case"):
                unclosed.append(spelled)
            elif unclosed and (at_command or is_operator) and _CLOSERS[unclosed[-1]] == spelled:
                unclosed.pop()
            elif type(token) is Redirect and spelled in ("<<", "<<-"):
                awaiting_body.append(token)
            tokens.append(token)
            if awaiting_body and is_operator and spelled == "\n":
                for redirect in awaiting_body:
                    redirect.target = self._here_document(redirect, enclosed)
                awaiting_body.clear()
            at_command = is_operator or (at_command and spelled in BEFORE_COMMAND)
            if not at_command and (found := self._take(_PLAIN_ARGUMENTS)):
                self.budget.spend_token(len(texts := found[0].split()))
                tokens += map(Word, texts, texts)
        if awaiting_body or (enclosed and token is None):
            raise ShellSyntaxError(NOT_SHELL)
        self.depth -= 1

    def _token(self, at_command: bool) -> Token | None:
        plain, operator, string = self._expect(_EASY_TOKEN).groups()
        if plain:
            return Word(plain, plain)
        if operator or string:
            return operator or Word(string[1:-1], string)
        if (start := self.at) >= len(self.text):
            return None
        if found := self._take(_REDIRECT):
            self._take(_BLANKS)
            return Redirect(found[1], found[2], self._word())
        if at_command and self.text.startswith("!(", start):
            self.at += 1
            return Word("!", "!")
        if self._at_arithmetic(start):
            word = Word("", "((")
            self.at += 1
            self._pass_brackets(word, ")", quoted=True)
            return word
        return found[0] if (found := self._take(_OPERATOR)) else self._word()

    def _word(self) -> Word:
        text, start, word = self.text, self.at, Word("")
        parts: list[Piece] = []
        unquoted: list[str] = []
        while here := text[self.at : self.at + 2]:
            if found := self._take(_UNQUOTED):
                parts.append(found[0])
                unquoted.append(found[0])
            elif here[0] == "\\":
                parts.append("" if here == "\\\n" else here[-1])
                self.at += len(here)
            elif here[0] == "'":
                parts.append(self._expect(_SINGLE_QUOTED)[1])
            elif here == "$'":
                parts.append(decode_ansi_c(self._expect(_ANSI_C_QUOTED)[1]))
            elif self._skip('"') or self._skip('$"'):
                parts += self._quoted(word, '"')
            elif here[0] in "$`" or here in ("<(", ">("):
                parts.append(self._expansion(word, quoted=False, is_split=True))
            elif here[0] == "(" and self.at > start and text[self.at - 1] in "=?*+@!":
                parts.append(self._array_or_pattern(word))
            else:
                break
        if self.at == start:
            raise ShellSyntaxError(NOT_SHELL)
        word.source = text[start : self.at].replace("\\\n", "")
        word.is_pattern |= _is_pattern("".join(unquoted))
        return word.made_of(parts)

    def _array_or_pattern(self, word: Word) -> Piece:
        """The parentheses of `a=(b c)` or of `@(b|c)`."""
        start = self.at
        self.at += 1
        members: list[Token] = []
        self.read_tokens(members, enclosed=True)
        word.substitutions += (
            found for member in members if isinstance(member, Word) for found in member.substitutions
        )
        word.is_pattern = True
        is_literal = all(member.literal for member in members if isinstance(member, Word))
        return self.text[start : self.at] if is_literal else Expansion(self.text[start : self.at])

    def _quoted(self, word: Word, closer: str) -> list[Piece]:
        """The rest of a double-quoted string or, with no `closer`, of a here-document."""
        parts: list[Piece] = []
        while here := self.text[self.at : self.at + 2]:
            if found := self._take(_ORDINARY):
                parts.append(found[0])
            elif here[0] in "$`":
                parts.append(self._expansion(word, quoted=bool(closer)))
            elif here in ("\\\n", "\\$", "\\`", "\\\\", f"\\{closer}"):
                parts.append("" if here == "\\\n" else here[-1])
                self.at += len(here)
            else:
                self.at += 1
                if here[0] == closer:
                    return parts
                parts.append(here[0])
        if closer:
            raise ShellSyntaxError(NOT_SHELL)
        return parts

    def _expansion(self, word: Word, *, quoted: bool, is_split: bool = False) -> Piece:
        """The commands in it are added to `word`."""
        start = self.at
        opener = self.text[start : start + 2]
        tokens: list[Token] = []
        origin: str | Substitution | None = None
        if found := self._take(_VARIABLE):
            origin = found[1] or found[2] or found[3]
        elif opener[0] == "`":
            body = _BACKQUOTE_ESCAPE[quoted].sub(r"\1", self._expect(_BACKQUOTED)[1])
            _Scanner(body, self.budget, self.depth).read_tokens(tokens)
            word.substitutions.append(origin := Substitution("`", *posix.parse(tokens, self.depth)))
        elif opener in ("${", "$[") or (opener == "$(" and self._at_arithmetic(start + 1)):
            self.at += 2
            self._pass_brackets(word, {"${": "}", "$[": "]", "$(": ")"}[opener], quoted=quoted or opener != "${")
        elif opener in ("$(", "<(", ">("):
            self.at += 2
            self.read_tokens(tokens, enclosed=True)
            word.substitutions.append(Substitution(opener, *posix.parse(tokens, self.depth)))
            origin = word.substitutions[-1] if opener == "$(" else None
        else:
            self.at += 1
            return "$"
        return Expansion(self.text[start : self.at], origin, is_split)

    def _pass_brackets(self, word: Word, closer: str, *, quoted: bool) -> None:
        """Move past the rest of `${...}` or of arithmetic, minding the substitutions in it."""
        self.depth = deeper(self.depth)
        unclosed = 1
        while unclosed:
            self._take(_ORDINARY)
            here = self.text[self.at : self.at + 2]
            if not here:
                raise ShellSyntaxError(NOT_SHELL)
            if here == "$'" and not quoted:
                self._expect(_ANSI_C_QUOTED)
            elif here[0] in "$`":
                self._expansion(word, quoted=quoted)
            elif self._skip('"'):
                self._quoted(word, '"')
            elif here[0] == "'":
                body = self._expect(_SINGLE_QUOTED)[1]
                if quoted and ("$(" in body or "`" in body):  # here, single quotes do not stop a substitution
                    _Scanner(body, self.budget, self.depth)._quoted(word, "")
            else:
                unclosed += (here[0] == _OPENERS.get(closer)) - (here[0] == closer)
                self.at += len(here) if here[0] == "\\" else 1
        self.depth -= 1

    def _at_arithmetic(self, start: int) -> bool:
        """`((a))` is arithmetic, but `((a) | b)` is two subshells."""
        if not self.text.startswith("((", start):
            return False
        unclosed = 1
        for found in _PARENTHESIS.finditer(self.text, start + 2):
            unclosed += 1 if found[0] == "(" else -1
            if not unclosed:
                self.budget.spend(found.end() - start)
                return self.text.startswith(")", found.end())
        raise ShellSyntaxError(NOT_SHELL)

    def _here_document(self, redirect: Redirect, enclosed: bool) -> Word:
        delimiter = redirect.target.text
        expands = delimiter == redirect.target.source
        lines: list[str] = []
        while True:
            if self.at >= len(self.text):
                raise ShellSyntaxError(NOT_SHELL)
            start = self.at
            line = self._expect(_CONTINUED_LINE if expands else _LINE)[0].replace("\\\n", "")
            self._skip("\n")
            line = line.lstrip("\t") if redirect.operator == "<<-" else line
            if line == delimiter:
                break
            if enclosed and delimiter and line.startswith(f"{delimiter})"):
                self.budget.spend(len(line))
                self.at = self.text.index(")", start + len(delimiter))
                break
            lines.append(f"{line}\n")
        body = Word("".join(lines))
        if expands:
            body.made_of(_Scanner(body.text, self.budget, self.depth)._quoted(body, ""))
        return body


def _is_pattern(unquoted: str) -> bool:
    """Whether a glob or braces could turn the word into others."""
    if "*" in unquoted or "?" in unquoted or "]" in unquoted.partition("[")[2]:
        return True
    braced = unquoted.partition("{")[2].rpartition("}")[0]
    return "," in braced or ".." in braced
