"""What earlier commands of a script have set: its variables, its folder and its options."""

import re

from msgspec import Struct
from msgspec.structs import replace

from tracecheck.actions.paths import joined
from tracecheck.actions.shell.interpreters import Source
from tracecheck.actions.shell.invocation import Succeeded
from tracecheck.actions.shell.syntax import Dialect
from tracecheck.actions.shell.tokens import Redirect, Word

_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*+)|\{([A-Za-z_]\w*+)\})")
_MAY_QUOTE_A_DOLLAR = re.compile(r"\\\$|'[^']*\$").search
_LONGEST_VALUE = 4_096
_DECLARERS = frozenset({"export", "local", "declare", "readonly", "typeset"})
_SETTERS = frozenset({"read", "unset", "mapfile", "readarray", "getopts", "printf", "let"})
_MOVERS = frozenset({"cd", "pushd", "chdir", "Set-Location", "Push-Location"})
CHANGERS = _DECLARERS | _SETTERS | _MOVERS | {"popd", "Pop-Location", "set", "source", "."}


class Setting(Struct):
    stdin: Source
    dialect: Dialect = "posix"
    depth: int = 0
    folder: str | None = ""
    # Where `cd -` and `popd` lead.
    earlier_folder: str | None = None
    # Replaced and never changed, so that a copy of the setting is cheap.
    variables: dict[str, str] = {}
    needs: Succeeded | None = None
    in_container: bool = False
    stops_on_failure: bool = False
    has_pipefail: bool = False

    def forget_changes_in(self, branch: "Setting") -> None:
        """For a copy, in which commands may or may not have run."""
        if branch.folder != self.folder:
            self.folder = None
        if branch.variables is not self.variables:
            self.variables = {name: text for name, text in self.variables.items() if branch.variables.get(name) == text}
        self.stops_on_failure &= branch.stops_on_failure
        self.has_pipefail &= branch.has_pipefail

    def resolved(self, word: Word) -> Word:
        if word.literal or not self.variables or word.substitutions or _MAY_QUOTE_A_DOLLAR(word.source or "'$"):
            return word
        names = [bare or braced for bare, braced in _VARIABLE.findall(word.text)]
        if len(names) != word.text.count("$") or not all(name in self.variables for name in names):
            return word
        if sum(len(self.variables[name]) for name in names) > _LONGEST_VALUE:
            return word
        text = _VARIABLE.sub(lambda found: self.variables[found[1] or found[2]], word.text)
        return Word(text, word.source, is_pattern=word.is_pattern or ('"' not in word.source and "*" in text))

    def all_resolved(self, words: list[Word]) -> list[Word]:
        """The same list if nothing changes. The shell splits the value of a variable that is not quoted."""
        if not self.variables or all(word.literal for word in words):
            return words
        found = []
        for word in words:
            value = self.resolved(word)
            if value is word or '"' in word.source or self.dialect != "posix" or "=" in word.source:
                found.append(value)
            else:
                found += (Word(part, is_pattern=value.is_pattern) for part in value.text.split())
        return found

    def resolved_redirects(self, redirects: list[Redirect]) -> list[Redirect]:
        if not self.variables:
            return redirects
        return [Redirect(one.descriptor, one.operator, self.resolved(one.target)) for one in redirects]

    def assign(self, assignment: Word) -> None:
        value = self.resolved(assignment)
        name, _, text = value.text.partition("=")
        is_plain = value.literal and name.isidentifier() and not value.source.startswith(f"{name}=(")
        self.set(name.rstrip("+").partition("[")[0], text if is_plain and len(text) <= _LONGEST_VALUE else None)

    def set(self, name: str, text: str | None) -> None:
        if text is not None and len(self.variables) < 200:
            self.variables = {**self.variables, name: text}
        elif name in self.variables:
            self.variables = {other: value for other, value in self.variables.items() if other != name}

    def move_to(self, place: Word) -> None:
        is_known = place.literal and not place.is_pattern
        self.earlier_folder, self.folder = self.folder, joined(self.folder, place.text) if is_known else None

    def apply(self, program: str, arguments: list[Word]) -> None:
        """For one of CHANGERS."""
        operands = [word for word in arguments if word.text == "-" or not word.text.startswith("-")]
        if program in _DECLARERS:
            for word in operands:
                if "=" in word.text:
                    self.assign(word)
        elif program in _SETTERS:
            for word in operands:
                self.set(word.text.partition("=")[0], None)
        elif program == "set":
            self._set_options([word.text for word in arguments])
        elif program in ("source", "."):
            self.variables = self.variables if operands and "activate" in operands[0].text else {}
        elif program not in _MOVERS or (operands and operands[0].text == "-"):
            self.folder, self.earlier_folder = self.earlier_folder, self.folder if program == "cd" else None
        else:
            self.move_to(operands[-1] if operands else Word("~"))

    def copy(self, **changes: object) -> "Setting":
        return replace(self, **changes)

    def _set_options(self, words: list[str]) -> None:
        turns_on = True
        for word in words:
            if word.startswith(("-", "+")):
                turns_on = word[0] == "-"
            if word == "errexit" or (word.startswith(("-", "+")) and "e" in word):
                self.stops_on_failure = turns_on
            elif word == "pipefail":
                self.has_pipefail = turns_on
