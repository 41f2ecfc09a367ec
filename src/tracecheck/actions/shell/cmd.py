"""The text of `cmd /c` to a script's structure."""

import re

from tracecheck.actions.shell.cursor import Cursor
from tracecheck.actions.shell.doubts import NOT_SHELL, SCRIPT_NOT_LITERAL, ShellSyntaxError, WorkLimit, deeper
from tracecheck.actions.shell.syntax import (
    NO_FILE,
    Block,
    Branch,
    Chain,
    Command,
    Compound,
    Expansion,
    Piece,
    Pipeline,
    Redirect,
    Substitution,
    Word,
)

_BLANKS = re.compile(r"(?:[^\S\n]++|\^\n)*+")
_BEFORE_COMMAND = re.compile(r"(?i)(?:[\s@,;]++|(?:rem(?!\S)|:)[^\n]*+)*+")
_JOINT = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)")
_REDIRECT = re.compile(r"(\d?)(>&|<&|>>|>|<)")
# A parenthesis ends a word only inside a block.
_WORD = {
    False: re.compile(r'(?:"[^"\n]*+"?|\^.?|[^\s"^&|<>]++)++', re.DOTALL),
    True: re.compile(r'(?:"[^"\n]*+"?|\^.?|[^\s"^&|<>)]++)++', re.DOTALL),
}
_QUOTING = re.compile(r'"([^"]*+)"?|\^(.?)', re.DOTALL)
_VARIABLE = re.compile(r"(%[A-Za-z_][^%\s]++%|![A-Za-z_]\w*+!|%%?(?:~[a-z]*+\d?|[A-Za-z](?!\w)|[\d*](?!\w)))")
_IF = re.compile(r"(?i)if\s++(?:/i\s++)?(?:not\s++)?")
_OPERAND = r'(?:"[^"\n]*+"|[^\s"=&|<>]++)++'
_TEST = re.compile(
    rf"(?i)(?:(?:exist|defined|errorlevel)\s++|{_OPERAND}\s*+(?:==|(?:equ|neq|lss|leq|gtr|geq)\s)\s*+){_OPERAND}"
)
_ELSE = re.compile(r"(?i)else(?![^\s(])")
_FOR = re.compile(r"(?i)for\s")
_LOOP = re.compile(r'(?i)((?:"[^"\n]*+"|[^"(\n]++)*+)\(((?:"[^"\n]*+"|[^")]++)*+)\)\s*+do(?![^\s(])')
_SET = re.compile(r'(?i)set\s++(?:"(\w++=[^"\n]*+)"|(\w++=[^\n&|<>)^"]*+)(?![\^"]))')
_CALL = re.compile(r"(?i)call\s++")


def parse(text: str, budget: WorkLimit, depth: int = 0) -> tuple[Block, str | None]:
    """The commands up to the first mistake, and why there may be others."""
    script: Block = []
    try:
        _CmdParser(text, budget, depth).read_block(script)
    except ShellSyntaxError as error:
        return script, error.doubt
    return script, None


class _CmdParser(Cursor):
    _open_blocks = 0

    def read_block(self, block: Block) -> None:
        while self._take(_BEFORE_COMMAND) and self.at < len(self.text) and not self._at_closer():
            self._read_line(block)

    def _at_closer(self) -> bool:
        return self._open_blocks > 0 and self.text.startswith(")", self.at)

    def _read_line(self, block: Block) -> Block:
        self.depth = deeper(self.depth)
        while True:
            block.append(chain := Chain([self._pipeline("")]))
            while joint := self._take(_JOINT):
                chain.pipelines.append(self._pipeline(joint[0]))
            if not self._skip("&") or (self._take(_BLANKS) and self.text[self.at : self.at + 1] in ("", "\n")):
                self.depth -= 1
                return block

    def _pipeline(self, joint: str) -> Pipeline:
        stages = [self._stage()]
        while self._take(_BLANKS) and self._take(_PIPE):
            stages.append(self._stage())
        return Pipeline(stages, joint)

    def _stage(self) -> Command | Compound:
        self.budget.spend_token()
        if (skipped := self._expect(_BEFORE_COMMAND)[0].strip()) and self.at == len(self.text) and skipped != "@":
            return Compound()
        if self._skip("("):
            return self._block()
        if self._take(_IF):
            self._expect(_TEST)
            branches = [Branch(self._read_line([]))]
            return Compound(branches=branches + ([Branch(self._read_line([]))] if self._take(_ELSE) else []))
        if self._take(_FOR):
            values = self._loop_values(*self._expect(_LOOP).groups())
            return Compound(branches=[Branch(self._read_line([]))], repeats=True, words=[values])
        if found := self._take(_SET):
            return Command(assignments=[_expanded((found[1] or found[2]).rstrip(), "")], written=found[0].rstrip())
        self._take(_CALL)
        return self._command()

    def _block(self) -> Compound:
        compound = Compound()
        self._open_blocks += 1
        self.read_block(compound.body)
        self._open_blocks -= 1
        self._require(")")
        while self._take(_BLANKS) and self._take_redirect(compound.redirects):
            pass
        return compound

    def _loop_values(self, options: str, values: str) -> Word:
        """`for /f` runs a command that is in single quotes or backquotes."""
        word, values = Word(values, literal=False), values.strip()
        if "/f" in options.lower() and values.startswith(("'", "`")):
            text = _QUOTING.sub(lambda found: found[2] or found[0], values[1:-1])
            script, doubt = parse(text, self.budget, self.depth)
            word.substitutions.append(Substitution("(", script, SCRIPT_NOT_LITERAL if "%" in text else doubt))
        return word

    def _command(self) -> Command:
        command = Command()
        while self._take(_BLANKS):
            if self._take_redirect(command.redirects):
                continue
            if (word := self._word()) is None:
                break
            command.words.append(word)
        if not command.words and not command.redirects:
            raise ShellSyntaxError(NOT_SHELL)
        return command

    def _word(self) -> Word | None:
        if not (found := self._take(_WORD[self._open_blocks > 0])):
            return None
        self.budget.spend_token()
        return _expanded(_QUOTING.sub(lambda part: part[1] or part[2] or "", found[0]), found[0])

    def _take_redirect(self, redirects: list[Redirect]) -> bool:
        if not (found := self._take(_REDIRECT)):
            return False
        self._take(_BLANKS)
        if (target := self._word()) is None:
            raise ShellSyntaxError(NOT_SHELL)
        redirects.append(Redirect(found[1], found[2], Word(NO_FILE) if target.text.lower() == "nul" else target))
        return True


def _expanded(text: str, source: str) -> Word:
    """cmd expands a line before it runs any of it, so only the variables that it starts with can be known."""
    pieces: list[Piece] = [
        Expansion(part, f"env:{part[1:-1].lower()}" if part.endswith("%") else None) if index % 2 else part
        for index, part in enumerate(_VARIABLE.split(text))
    ]
    return Word("", source, is_pattern="*" in text or "?" in text).made_of(pieces)
