"""The statements of PowerShell that start with a keyword. A condition is a value: its status says nothing."""

import re
from abc import abstractmethod

from tracecheck.actions.shell.doubts import deeper
from tracecheck.actions.shell.powershell.words import BLANKS, END, LINES, WordReader
from tracecheck.actions.shell.syntax import Block, Branch, Command, Compound, Expansion, Substitution, Word


def _one_of(keywords: str) -> re.Pattern[str]:
    return re.compile(rf"(?::\w++\s++)?({keywords})(?=[\s;(){{}}\[]|\Z)", re.IGNORECASE | re.ASCII)


_KEYWORD = _one_of(
    "if|foreach|for|while|do|switch|try|trap|function|filter|param|return|exit|throw|break|continue"
    r"|(?:begin|process|end|clean|dynamicparam)(?=\s*+\{)"
    r"|using(?= (?:namespace|module|assembly) )|(?:enum|class)(?= \w)"
)
_ELSE, _HANDLER, _CONDITION, _IN = map(_one_of, ("elseif|else", "catch|finally", "while|until", "in"))
_LOOP_VARIABLE = re.compile(r"(?:\[[\w.\[\]]{1,80}\]\s*+)?\$(\w++)\s++")
_TYPES = re.compile(r"[\w.\[\],\s]*+")
_FUNCTION_NAME = re.compile(r"[^\s(){};|&]++")
_SIGNATURE = re.compile(r"[\w.:,\s]++")
_OPTIONS = re.compile(r"(?:-\w++\s*+)*+")
_ENUM = re.compile(r"[\w\s:]++\{[^{}$(]*+\}")
_REST_OF_LINE = re.compile(r"[^\n;]*+")


class KeywordReader(WordReader):
    @abstractmethod
    def _as_value(self) -> Word:
        """The next statement, as the word that it gives."""

    def _keyword_statement(self) -> Command | Compound | None:
        if not (found := self._take(_KEYWORD)):
            return None
        match keyword := found[1].lower():
            case "if":
                return self._if()
            case "foreach":
                return self._foreach()
            case "for" | "while":
                condition = self._condition()
                return Compound(branches=[Branch(condition.substitutions[0].script + self._body())], repeats=True)
            case "do":
                body = self._body()
                self._take(LINES)
                self._expect(_CONDITION)
                return Compound(branches=[Branch(body + self._condition().substitutions[0].script)], repeats=True)
            case "switch":
                return self._switch()
            case "try":
                return self._try()
            case "function" | "filter":
                return self._function()
            case "param":
                return Compound(words=[self._parameters()])
            case "return" | "exit" | "throw" | "break" | "continue":
                self._take(BLANKS)
                is_label = keyword in ("break", "continue") and self._take(_FUNCTION_NAME)
                return Command([Word(keyword), *([] if is_label or self._sees(END) else [self._as_value()])])
            case "class":
                return self._class()
            case "using" | "enum":
                self._expect(_ENUM if keyword == "enum" else _REST_OF_LINE)
                return Compound()
        self._take(_TYPES)
        return Compound(branches=[Branch(self._body())])

    def _holding(self, script: Block) -> Word:
        return Word("", literal=False, substitutions=[Substitution("(", script)])

    def _open(self, opener: str) -> None:
        self._take(LINES)
        self._require(opener)

    def _condition(self) -> Word:
        self._open("(")
        return self._holding(self._block_until(")"))

    def _body(self) -> Block:
        self._open("{")
        return self._block_until("}")

    def _next_clause(self, keywords: re.Pattern[str]) -> str | None:
        start = self.at
        if self._take(LINES) and (found := self._take(keywords)):
            return found[1].lower()
        self.budget.spend(self.at - start)
        self.at = start
        return None

    def _if(self) -> Compound:
        compound = Compound(words=[self._condition()], branches=[Branch(self._body())])
        while (clause := self._next_clause(_ELSE)) == "elseif":
            compound.words.append(self._condition())
            compound.branches.append(Branch(self._body()))
        if clause is not None:
            compound.branches.append(Branch(self._body()))
        return compound

    def _foreach(self) -> Compound:
        self._open("(")
        self._take(LINES)
        name = self._expect(_LOOP_VARIABLE)[1].lower()
        self._expect(_IN)
        self._take(LINES)
        values = self._as_value()
        self._open(")")
        return Compound(branches=[Branch(self._body())], repeats=True, words=[values], variable=name)

    def _switch(self) -> Compound:
        self.depth = deeper(self.depth)
        self._take(LINES)
        self._take(_OPTIONS)
        compound = Compound(words=[self._argument()], repeats=True)
        self._open("{")
        while self._take(LINES) and not self._skip("}"):
            if not self._skip(";"):
                compound.words.append(self._argument())
                compound.branches.append(Branch(self._body()))
        self.depth -= 1
        return compound

    def _try(self) -> Compound:
        compound = Compound(branches=[Branch(self._body())])
        while self._next_clause(_HANDLER):
            self._take(_TYPES)
            compound.branches.append(Branch(self._body()))
        return compound

    def _function(self) -> Compound:
        """Its body counts as run."""
        self._take(LINES)
        self._expect(_FUNCTION_NAME)
        self._take(LINES)
        words = [self._parameters()] if self.text.startswith("(", self.at) else []
        return Compound(branches=[Branch(self._body())], is_function=True, words=words)

    def _class(self) -> Compound:
        self._take(_SIGNATURE)
        self._open("{")
        compound = Compound(is_function=True)
        while self._take(LINES) and not self._skip("}"):
            if self.text.startswith("(", self.at):
                compound.words.append(self._parameters())
            elif self.text.startswith("{", self.at):
                compound.branches.append(Branch(self._body()))
            elif self.text.startswith("$", self.at):
                compound.words.append(self._as_value())
            elif not (self._pass_type(Word("")) or self._skip(";")):
                self._expect(_SIGNATURE)
        return compound

    def _parameters(self) -> Word:
        """Only their defaults can run anything."""
        self._open("(")
        self.depth = deeper(self.depth)
        start, word = self.at, Word("")
        while self._take(LINES) and not self._skip(")"):
            if not (self._skip(",") or self._skip("=")):
                word.substitutions += self._expression().substitutions
        self.depth -= 1
        return word.made_of([Expansion(self.text[start : self.at])])
