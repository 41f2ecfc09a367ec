"""Tokens to an outline: the keywords and operators, with a placeholder for each simple command.

`A=1 make >log && if x; then y; fi` has the outline `c && if c ; then c ; fi`.
"""

from dataclasses import dataclass, field

from tracecheck.actions.shell.tokens import ASSIGNMENT, BEFORE_COMMAND, Redirect, Token, Word, spelling

COMMAND = "c"
_CLOSERS = frozenset({"fi", "done", "esac", "}", ")"})
_KEYWORDS = BEFORE_COMMAND | _CLOSERS
_STATEMENT_ENDS = _CLOSERS | {COMMAND}
_NEED_TERMINATOR = frozenset({"then", "elif", "else", "fi", "do", "done", "}", "esac"})
_COMPOUND_STARTS = frozenset({"{", "(", "((", "[[", "if", "for", "select", "while", "until", "case"})
_CASE_ITEM_ENDS = frozenset({";;", ";&", ";;&"})


@dataclass(slots=True)
class Command:
    assignments: list[Word] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)


class Outline:
    def __init__(self, tokens: list[Token]) -> None:
        self.pieces: list[str] = []
        self.commands: dict[int, Command] = {}
        """By index in `pieces`. At the end of a compound command, it holds only the redirections of that."""
        self.other_words: list[Word] = []
        """Those of `for`, `case` and arithmetic, which matter only for their substitutions."""
        self.well_formed = True
        self._ahead = tokens[::-1]
        while self._ahead:
            self._read_piece()

    def _peek(self, distance: int = 0) -> str:
        return spelling(self._ahead[-1 - distance]) if distance < len(self._ahead) else ""

    def _skip(self, *spellings: str) -> bool:
        if found := self._peek() in spellings:
            self._ahead.pop()
        return found

    def _skip_newlines(self) -> None:
        while self._skip("\n"):
            pass

    def _take_word(self) -> bool:
        if self._ahead and isinstance(word := self._ahead[-1], Word):
            self.other_words.append(word)
            self._ahead.pop()
            return True
        return False

    def _require(self, condition: bool) -> None:
        self.well_formed &= condition

    def _terminate(self) -> None:
        if self.pieces and self.pieces[-1] in _STATEMENT_ENDS:
            self.pieces.append(";")

    def _read_piece(self) -> None:
        spelled = self._peek()
        if self._skip("\n"):
            self._terminate()
        elif self._skip(*_CASE_ITEM_ENDS):
            self._case_item(after_another=True)
        elif self._skip("!") or self._skip_prefix():
            self._require(bool(self._ahead))
        elif spelled in _KEYWORDS or isinstance(self._ahead[-1], str):
            self._keyword_or_operator(spelling(self._ahead.pop()))
        elif self._skip("for", "select"):
            self._loop_header()
        elif self._skip("case"):
            self._case_header()
        elif self._skip("[["):
            self._conditional()
        else:
            self._simple_command()

    def _skip_prefix(self) -> bool:
        """Drop what only names or times the command after it. A function's body counts as run."""
        first, length = self._peek(), 0
        if first == "function":
            length = 4 if (self._peek(2), self._peek(3)) == ("(", ")") else 2
        elif self._peek(1) == "(" and self._peek(2) == ")" and isinstance(self._ahead[-1], Word):
            length = 3
        elif first == "coproc":
            length = 2 if self._peek(1) not in _COMPOUND_STARTS and self._peek(2) in _COMPOUND_STARTS else 1
        elif first == "time":
            timed = 2 if self._peek(1) == "-p" else 1
            length = timed if self._peek(timed) in _COMPOUND_STARTS or self._peek(timed) == "!" else 0
        if length:
            del self._ahead[-length:]
        return length > 0

    def _keyword_or_operator(self, piece: str) -> None:
        if piece in _NEED_TERMINATOR:
            self._terminate()
        self.pieces.append(piece)
        if piece in _CLOSERS:
            redirects = []
            while self._ahead and isinstance(redirect := self._ahead[-1], Redirect):
                redirects.append(redirect)
                self._ahead.pop()
            self.commands[len(self.pieces) - 1] = Command(redirects=redirects)

    def _loop_header(self) -> None:
        self._require(self._take_word())
        self._skip_newlines()
        if self._skip("in"):
            while self._take_word():
                pass
        self._skip(";")
        self.pieces.append("for v in w ;")

    def _case_header(self) -> None:
        self._require(self._take_word())
        self._skip_newlines()
        self._require(self._skip("in"))
        self.pieces.append("case w in")
        self._case_item(after_another=False)

    def _case_item(self, *, after_another: bool) -> None:
        if after_another:
            self.pieces.append(";;")
        self._skip_newlines()
        if self._peek() != "esac":
            self._skip("(")
            while self._take_word() and self._skip("|"):
                pass
            self._require(self._skip(")"))
            self.pieces.append("w )")

    def _conditional(self) -> None:
        """Between `[[` and `]]`, operators are words."""
        command = Command(words=[Word("[[")])
        while self._ahead and self._peek() != "]]":
            token = self._ahead.pop()
            if isinstance(token, Redirect):
                command.words += (Word(token.descriptor + token.operator), token.target)
            elif token != "\n":
                command.words.append(Word(token) if isinstance(token, str) else token)
        self._require(bool(self._ahead))
        self._simple_command(command)

    def _simple_command(self, begun: Command | None = None) -> None:
        command = begun or Command()
        while self._ahead and not isinstance(token := self._ahead[-1], str):
            self._ahead.pop()
            if isinstance(token, Redirect):
                command.redirects.append(token)
            elif token.is_arithmetic:
                self._require(not command.words)
                self.other_words.append(token)
            elif not command.words and ASSIGNMENT.match(token.source):
                command.assignments.append(token)
            else:
                command.words.append(token)
            if (begun or spelling(token) == "((") and self._peek() in _KEYWORDS:
                break
        self.commands[len(self.pieces)] = command
        self.pieces.append(COMMAND)
