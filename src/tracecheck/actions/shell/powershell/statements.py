"""PowerShell's statements, pipelines and commands."""

import re

from tracecheck.actions.shell.doubts import NOT_SHELL, ShellSyntaxError, WorkLimit, deeper
from tracecheck.actions.shell.names import is_cmdlet
from tracecheck.actions.shell.powershell.keywords import KeywordReader
from tracecheck.actions.shell.powershell.words import ASSIGNS, BLANKS, END, LINES, NUMBER, QUOTES, REDIRECT
from tracecheck.actions.shell.syntax import (
    ASSIGNMENT,
    NO_FILE,
    Block,
    Chain,
    Command,
    Compound,
    Expansion,
    Pipeline,
    Redirect,
    Word,
    as_list,
)

_EXPRESSION = re.compile(rf"[$@(\[{{!,+{QUOTES}-]|{NUMBER.pattern.removeprefix('(?i)')}", re.IGNORECASE)
_CALL_OPERATOR = re.compile(rf"&(?!&)|\.(?=[\s$({{{QUOTES}])")
_JOINT = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)")
_VERBATIM = re.compile(r'(?:"[^"\n]*+"?|[^\s|"]++)++')
_SPACES = re.compile(r"[^\S\n]*+")
_TARGET = re.compile(r"(?:\[[\w.\[\]]{1,80}\] *)?(\$(?:\w++:)?(\w++))")
_TARGETS = re.compile(r"\$((?:\w++:)?\w++)")
# PowerShell would look for programs of these names, but they show that the text is not meant for it.
_POSIX_WORDS = frozenset({"export", "source", "unset", "then", "fi", "done", "esac"})


def parse(text: str, budget: WorkLimit) -> tuple[Block, str | None]:
    """The statements up to the first mistake, and why there may be others."""
    script: Block = []
    try:
        parser = _PowerShellParser(text, budget)
        parser.read_block(script, "")
    except ShellSyntaxError as error:
        return script, error.doubt
    return script, parser.doubt


class _PowerShellParser(KeywordReader):
    def read_block(self, block: Block, closer: str) -> None:
        self.depth = deeper(self.depth)
        while self._take(LINES) and not (self._skip(closer) if closer else self.at >= len(self.text)):
            if not self._skip(";"):
                self._statement(block)
        self.depth -= 1

    def _block_until(self, closer: str) -> Block:
        self.read_block(block := list[Chain](), closer)
        return block

    def _statement(self, block: Block) -> None:
        self.budget.spend_token()
        if (stage := self._keyword_statement()) is not None:
            block.append(Chain([Pipeline([stage])]))
            return
        block.append(chain := Chain([self._pipeline("")]))
        while joint := self._take(_JOINT):
            self._take(LINES)
            chain.pipelines.append(self._pipeline(joint[0]))
        chain.in_background = self._skip("&")
        if not (chain.in_background or self._sees(END) or _is_attribute(chain)):
            raise ShellSyntaxError(NOT_SHELL)

    def _pipeline(self, joint: str) -> Pipeline:
        value = self._expression() if self._sees(_EXPRESSION) else None
        if value is not None and (sign := self._take(ASSIGNS)):
            return Pipeline([self._assignment(value, is_plain=sign[0] == "=")], joint)
        stages = [self._command() if value is None else self._printed(value)]
        while self._take_pipe():
            stages.append(self._command())
        if value is not None and len(stages) > 1 and _is_string(value) and not stages[0].redirects:
            del stages[0]
            stages[0].redirects.insert(0, Redirect("", "<<<", value))
        return Pipeline(stages, joint)

    def _take_pipe(self) -> bool:
        """It may end one line, or start the next."""
        start = self.at
        if self._take(LINES) and self._take(_PIPE):
            return bool(self._take(LINES))
        self.budget.spend(self.at - start)
        self.at = start
        return False

    def _assignment(self, target: Word, *, is_plain: bool) -> Command:
        start = self.at
        self._take(LINES)
        value = self._as_value()
        written = f"{target.source} ={self.text[start : self.at].rstrip()}"
        if is_plain and (found := _TARGET.fullmatch(target.source)):
            assignment = Word("", found[1], substitutions=value.substitutions)
            assignment.made_of([f"{found[2]}=", *(value.pieces or [value.text])])
            return Command(assignments=[assignment], written=written)
        changed = [Word(f"{name}=?", f"${name}", literal=False) for name in _TARGETS.findall(target.source)]
        changed = changed or [Word("?=?", literal=False)]
        changed[0].substitutions = target.substitutions + value.substitutions
        return Command(assignments=changed, written=written)

    def _as_value(self) -> Word:
        start = self.at
        self.depth = deeper(self.depth)
        self._statement(script := list[Chain]())
        self.depth -= 1
        first, *others = [stage for pipeline in script[0].pipelines for stage in pipeline.stages]
        if not others and isinstance(first, Compound) and len(first.words) == 1 and not first.branches:
            return first.words[0]
        word = self._holding(script)
        return word.made_of([Expansion(f"$({self.text[start : self.at].rstrip()})", word.substitutions[0])])

    def _printed(self, value: Word) -> Command | Compound:
        """An expression as a stage."""
        redirects: list[Redirect] = []
        while self._take_redirect(redirects):
            self._take(BLANKS)
        origin = value.pieces[0].origin if value.pieces and isinstance(value.pieces[0], Expansion) else None
        if value.source.startswith("(") and value.substitutions and origin is value.substitutions[0]:
            return Compound(value.substitutions[0].script, redirects=redirects)
        return Command([Word("Write-Output"), value], redirects=redirects) if redirects else Compound(words=[value])

    def _command(self) -> Command | Compound:
        command, operator = Command(), self._take(_CALL_OPERATOR)
        self._take(BLANKS)
        if self.text.startswith("<", self.at) or (operator is None and self._sees(_EXPRESSION)):
            raise ShellSyntaxError(NOT_SHELL)
        name = self._argument()
        if name.source in _POSIX_WORDS or ASSIGNMENT.match(name.source):
            self.doubt = NOT_SHELL
        takes_lists = is_cmdlet(name.text)
        while self._take(BLANKS) and not self._sees(END):
            if self.text.startswith("<", self.at):
                raise ShellSyntaxError(NOT_SHELL)
            if self._skip("--% "):
                command.words += self._verbatim()
            elif not self._take_redirect(command.redirects):
                command.words += self._list(is_split=takes_lists)
        if name.source.startswith("{"):
            return Compound(name.substitutions[0].script, words=command.words, redirects=command.redirects)
        is_sourced = operator is not None and operator[0] == "." and (not name.literal or name.text.endswith(".ps1"))
        command.words[:0] = [Word("."), name] if is_sourced else [name]
        return command

    def _list(self, *, is_split: bool) -> list[Word]:
        """A cmdlet gets the items of `a,b`, and any other program that text, unless there is a space in it."""
        start, items = self.at, [self._argument()]
        while self._take(BLANKS) and self._skip(","):
            self._take(LINES)
            items.append(self._argument())
        source = self.text[start : self.at].rstrip()
        if len(items) == 1 or is_split or len(source) >= sum(len(item.source) + 1 for item in items):
            return as_list(items)
        word = Word("", source, substitutions=[found for item in items for found in item.substitutions])
        return [word.made_of([piece for item in items for piece in (",", *(item.pieces or [item.text]))][1:])]

    def _verbatim(self) -> list[Word]:
        """After `--%`, only `%NAME%` is expanded."""
        words = []
        while self._take(_SPACES) and (found := self._take(_VERBATIM)):
            self.budget.spend_token()
            words.append(Word(found[0].replace('"', ""), literal="%" not in found[0]))
        return words

    def _take_redirect(self, redirects: list[Redirect]) -> bool:
        if not (found := self._take(REDIRECT)):
            return False
        stream, merged_into, operator = found.groups()
        if merged_into:
            redirects.append(Redirect("2" if stream == "*" else stream, ">&", Word(merged_into)))
            return True
        self._take(BLANKS)
        target = self._argument()
        target = Word(NO_FILE) if target.source.lower() in ("$null", "nul") else target
        redirects.append(Redirect("", f"&{operator}", target) if stream == "*" else Redirect(stream, operator, target))
        return True


def _is_string(value: Word) -> bool:
    """Or a variable, which may hold one."""
    return value.source.startswith((*QUOTES, "@'", '@"')) or bool(_TARGETS.fullmatch(value.source))


def _is_attribute(chain: Chain) -> bool:
    """Such as `[CmdletBinding()]`, which `param` may follow on the same line."""
    stage = chain.pipelines[-1].stages[-1]
    return isinstance(stage, Compound) and any(word.source.rstrip().endswith(")]") for word in stage.words)
