"""Tokens to a script's structure, by the grammar of bash. It reads on past a mistake, so that none hides a command."""

from tracecheck.actions.shell.doubts import NOT_SHELL, ShellSyntaxError, deeper
from tracecheck.actions.shell.syntax import (
    ASSIGNMENT,
    Block,
    Branch,
    Chain,
    Command,
    Compound,
    Pipeline,
    Redirect,
    Token,
    Word,
    spelling,
)

_CASE_ITEM_ENDS = frozenset({";;", ";&", ";;&"})
_BLOCK_ENDS = _CASE_ITEM_ENDS | {"then", "elif", "else", "fi", "do", "done", "esac", "}", ")"}
_COMPOUND_STARTS = frozenset({"{", "(", "((", "[[", "if", "for", "select", "while", "until", "case"})
_PREFIXES = frozenset({"function", "coproc", "time"})
_FURTHEST_PEEK = 3
_NO_COMMAND = Command()


def parse(tokens: list[Token], depth: int = 0) -> tuple[Block, str | None]:
    """The script and, if it is not well formed, why."""
    parser = _Parser(tokens, depth)
    script: Block = []
    try:
        parser.read_all(script)
    except ShellSyntaxError as error:
        return script, error.doubt
    return script, None if parser.is_well_formed else NOT_SHELL


class _Parser:
    def __init__(self, tokens: list[Token], depth: int) -> None:
        self.is_well_formed = True
        self._ahead = tokens[::-1]
        self._spellings = [""] * (_FURTHEST_PEEK + 1) + list(map(spelling, self._ahead))
        self._depth = depth

    def read_all(self, script: Block) -> None:
        while True:
            self._read_block(script)
            if not self._ahead:
                return
            self._ahead.pop()
            self.is_well_formed = False

    def _peek(self, distance: int = 0) -> str:
        return self._spellings[len(self._ahead) + _FURTHEST_PEEK - distance]

    def _skip(self, *spellings: str) -> bool:
        if found := self._peek() in spellings:
            self._ahead.pop()
        return found

    def _skip_newlines(self) -> None:
        while self._peek() == "\n":
            self._ahead.pop()

    def _require(self, condition: object) -> None:
        self.is_well_formed &= bool(condition)

    def _take_word(self, words: list[Word]) -> bool:
        if self._ahead and isinstance(word := self._ahead[-1], Word):
            words.append(word)
            self._ahead.pop()
            return True
        return False

    def _read_block(self, block: Block) -> Block:
        self._skip_newlines()
        while self._ahead and self._peek() not in _BLOCK_ENDS:
            left = len(self._ahead)
            block.append(chain := Chain([]))
            self._read_chain(chain)
            if not self._ahead:
                break
            chain.in_background = self._peek() == "&"
            if not self._skip(";", "&", "\n") and self._peek() not in _BLOCK_ENDS:
                self.is_well_formed = False
                if len(self._ahead) == left:
                    self._ahead.pop()
            self._skip_newlines()
        return block

    def _block_until(self, closer: str | None = None) -> Block:
        self._require(block := self._read_block([]))
        self._require(closer is None or self._skip(closer))
        return block

    def _read_chain(self, chain: Chain) -> None:
        joint = ""
        while True:
            chain.pipelines.append(pipeline := Pipeline([], joint))
            while self._peek() == "!":
                self._ahead.pop()
                pipeline.is_negated = True
            pipeline.stages.append(self._stage())
            while (joint := self._peek()) in ("|", "|&"):
                self._ahead.pop()
                self._skip_newlines()
                if (stage := self._stage()) != _NO_COMMAND:
                    pipeline.stages.append(stage)
            if joint not in ("&&", "||"):
                return
            self._ahead.pop()
            self._skip_newlines()

    def _stage(self) -> Command | Compound:
        first = self._peek()
        if (first in _PREFIXES or self._peek(1) == "(") and (length := self._prefix_length(first)):
            del self._ahead[-length:]
            self._skip_newlines()
            return self._after_prefix(is_timed=first == "time")
        if first == "[[":
            return self._conditional()
        if first not in _COMPOUND_STARTS or first == "((":
            return self._simple_command(Command())
        self._ahead.pop()
        self._depth = deeper(self._depth)
        compound = self._compound(first)
        self._depth -= 1
        while self._ahead and isinstance(redirect := self._ahead[-1], Redirect):
            compound.redirects.append(redirect)
            self._ahead.pop()
        return compound

    def _prefix_length(self, first: str) -> int:
        """Of what only names or times the command after it."""
        if first == "function":
            return 4 if (self._peek(2), self._peek(3)) == ("(", ")") else 2
        if self._peek(1) == "(" and self._peek(2) == ")" and isinstance(self._ahead[-1], Word):
            return 3
        if first == "coproc":
            return 2 if self._peek(1) not in _COMPOUND_STARTS and self._peek(2) in _COMPOUND_STARTS else 1
        timed = 2 if self._peek(1) == "-p" else 1
        return timed if first == "time" and (self._peek(timed) in _COMPOUND_STARTS or self._peek(timed) == "!") else 0

    def _after_prefix(self, *, is_timed: bool) -> Compound:
        """A function's body counts as run."""
        self._depth = deeper(self._depth)
        is_negated = self._skip("!")
        body = [Chain([Pipeline([self._stage()], is_negated=is_negated)])]
        self._depth -= 1
        return Compound(body) if is_timed else Compound(branches=[Branch(body)], is_function=True)

    def _compound(self, opener: str) -> Compound:
        if opener in ("(", "{"):
            return Compound(self._block_until(")" if opener == "(" else "}"), is_subshell=opener == "(")
        if opener == "if":
            return self._if()
        if opener == "case":
            return self._case()
        if opener in ("while", "until"):
            condition = self._block_until("do")
            return Compound(branches=[Branch(condition + self._block_until("done"))], repeats=True)
        return self._for(chooses=opener == "select")

    def _if(self) -> Compound:
        compound = Compound()
        while True:
            condition = self._block_until("then")
            compound.branches.append(Branch(self._block_until(), condition))
            if not self._skip("elif"):
                break
        if self._skip("else"):
            compound.branches.append(Branch(self._block_until()))
        self._require(self._skip("fi"))
        return compound

    def _for(self, *, chooses: bool) -> Compound:
        compound, names = Compound(repeats=True), list[Word]()
        self._require(self._take_word(names))
        self._skip_newlines()
        if self._skip("in"):
            while self._take_word(compound.words):
                pass
        if names and names[0].is_arithmetic:
            compound.words += names
        elif names:
            compound.variable = names[0].text
            compound.words += [Word("", literal=False)] if chooses else []
        self._skip(";")
        self._skip_newlines()
        closer = "}" if self._peek() == "{" else "done"
        self._require(self._skip("do", "{"))
        compound.branches.append(Branch(self._block_until(closer)))
        return compound

    def _case(self) -> Compound:
        compound = Compound()
        self._require(self._take_word(compound.words))
        self._skip_newlines()
        self._require(self._skip("in"))
        self._skip_newlines()
        while self._ahead and self._peek() != "esac":
            self._skip("(")
            while self._take_word(compound.words) and self._skip("|"):
                pass
            self._require(self._skip(")"))
            compound.branches.append(Branch(self._read_block([])))
            if not self._skip(*_CASE_ITEM_ENDS):
                break
            self._skip_newlines()
        self._require(self._skip("esac"))
        return compound

    def _conditional(self) -> Command:
        """Between `[[` and `]]`, operators are words."""
        command = Command()
        while self._ahead and self._peek() != "]]":
            token = self._ahead.pop()
            if isinstance(token, Redirect):
                command.words += (Word(token.descriptor + token.operator), token.target)
            elif token != "\n":
                command.words.append(Word(token) if isinstance(token, str) else token)
        self._require(self._ahead)
        return self._simple_command(command)

    def _simple_command(self, command: Command) -> Command:
        ahead, is_bracketed = self._ahead, bool(command.words)
        left = len(ahead)
        while ahead and not isinstance(token := ahead[-1], str):
            if (is_bracketed or len(ahead) == left) and token.source in _BLOCK_ENDS:
                break
            ahead.pop()
            if isinstance(token, Redirect):
                command.redirects.append(token)
            elif command.words and token.text:  # arithmetic has none
                command.words.append(token)
            elif token.is_arithmetic:
                self._require(not command.words)
                command.assignments.append(token)
                is_bracketed = True
            elif not command.words and ASSIGNMENT.match(token.source):
                command.assignments.append(token)
            else:
                command.words.append(token)
        self._require(len(ahead) < left)
        return command
