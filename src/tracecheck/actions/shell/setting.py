"""What earlier commands of a script have set: its variables, its folder and its options."""

from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from tracecheck.actions.paths import joined
from tracecheck.actions.shell.doubts import MAX_LENGTH, MAX_TOKENS, TOO_COMPLEX, ShellSyntaxError
from tracecheck.actions.shell.interpreters import Source
from tracecheck.actions.shell.invocation import Succeeded
from tracecheck.actions.shell.syntax import ASSIGNMENT, Dialect, Redirect, Word
from tracecheck.actions.shell.values import LONGEST_VALUE, STAND_INS, START, as_value, seen_from, split_up, values_in

_MOST_VARIABLES = 200
_is_literal = attrgetter("literal")
# A stand-in would not be the text that these pass on, nor the path that a program sees after these options.
_PRINTERS = frozenset({"echo", "printf", "ln", "eval", "Write-Output"})
_MOVING_OPTIONS = frozenset({"-C", "--directory", "--chdir", "--cwd", "--dir", "--cd"})
_DECLARERS = frozenset({"export", "local", "declare", "readonly", "typeset"})
_SETTERS = frozenset({"read", "unset", "mapfile", "readarray", "getopts", "let"})
_POWERSHELL_SETTERS = frozenset({"Set-Variable", "New-Variable", "Clear-Variable", "Remove-Variable"})
_MOVERS = frozenset({"cd", "pushd", "chdir", "Set-Location", "Push-Location"})
CHANGERS = (
    _DECLARERS | _SETTERS | _POWERSHELL_SETTERS | _MOVERS | {"printf", "popd", "Pop-Location", "set", "source", "."}
)


class Setting(Struct):
    stdin: Source
    dialect: Dialect = "posix"
    depth: int = 0
    folder: str | None = ""
    # Where `cd -` leads, and `popd`.
    earlier_folder: str | None = None
    pushed_folders: tuple[str | None, ...] = ()
    # Replaced and never changed, so that a copy of the setting is cheap. None is a value that is not known.
    variables: dict[str, str | None] = {}
    needs: Succeeded | None = None
    in_container: bool = False
    stops_on_failure: bool = False
    has_pipefail: bool = False

    def forget_changes_in(self, branch: "Setting") -> None:
        """For a copy, in which commands may or may not have run."""
        if branch.folder != self.folder:
            self.folder = self.earlier_folder = None
        if branch.pushed_folders != self.pushed_folders:
            self.pushed_folders = ()
        if branch.variables is not self.variables:
            names = self.variables | branch.variables
            self.variables = {
                name: text if self.variables.get(name) == branch.variables.get(name) else None
                for name, text in names.items()
                if name in self.variables or self._has_stand_in(name)
            }
        self.stops_on_failure &= branch.stops_on_failure
        self.has_pipefail &= branch.has_pipefail

    def take_changes_in(self, inner: "Setting") -> None:
        self.folder, self.earlier_folder, self.pushed_folders = inner.folder, inner.earlier_folder, inner.pushed_folders
        self.variables = inner.variables

    def forget_variables(self) -> None:
        self.variables = {name: None for name in self.variables if self._has_stand_in(name)}

    def forget_stand_in(self, name: str) -> None:
        if self._has_stand_in(name):
            self.set(name, None)

    def all_resolved(self, words: list[Word]) -> list[Word]:
        """The same list if nothing changes."""
        if all(map(_is_literal, words)):
            return words
        is_plain = words[0].text not in _PRINTERS
        is_here = is_plain and _MOVING_OPTIONS.isdisjoint(word.text for word in words[1:-1] if word.literal)
        found, length = list[Word](), 0
        for before, word in zip([Word(""), *words], words, strict=False):
            values = self._values_in(word, stand_ins=is_plain, relative=is_here or before.text in _MOVING_OPTIONS)
            length += sum(len(value) + 1 for value in values or ())
            if length > MAX_LENGTH or len(found) > MAX_TOKENS:
                raise ShellSyntaxError(TOO_COMPLEX)
            if values is None:
                found.append(word)
            elif self.dialect != "posix":
                found.append(_whole(word, values))
            elif words[0].text in _DECLARERS and ASSIGNMENT.match(word.source):
                found.append(Word("".join(values), word.source, pieces=word.pieces))
            else:
                found += split_up(word, values)
        return found if length else words

    def resolved_redirects(self, redirects: list[Redirect]) -> list[Redirect]:
        found = []
        for redirect in redirects:
            is_path = not redirect.operator.startswith("<<")
            values = self._values_in(redirect.target, stand_ins=is_path, relative=is_path)
            target = redirect.target if values is None else _whole(redirect.target, values)
            found.append(Redirect(redirect.descriptor, redirect.operator, target))
        return found

    def assign(self, assignment: Word) -> None:
        values = (
            values_in(assignment, self._lookup) if assignment.pieces or not assignment.literal else [assignment.text]
        )
        name, _, text = "".join(values or [assignment.text]).partition("=")
        is_plain = values is not None and name.isidentifier() and not assignment.source.startswith(f"{name}=(")
        is_plain &= len(text) <= LONGEST_VALUE and START not in text[1:]
        if self.dialect == "posix":
            self.set(name.rstrip("+").partition("[")[0], text if is_plain else None)
        elif self.dialect == "cmd":
            self.set(f"env:{name.lower()}", None)
        else:
            scope, _, name = assignment.source[1:].lower().rpartition(":")
            self.set(f"env:{name}" if scope == "env" else name, text if is_plain else None)

    def set(self, name: str, text: str | None) -> None:
        if (
            name in self.variables
            or self._has_stand_in(name)
            or (text is not None and len(self.variables) < _MOST_VARIABLES)
        ):
            self.variables = {**self.variables, name: text}

    def _stand_ins(self) -> dict[str, str]:
        return STAND_INS["posix" if self.dialect == "posix" else "windows"]

    def _has_stand_in(self, name: str) -> bool:
        return name in self._stand_ins()

    def _lookup(self, name: str) -> tuple[str | None, bool]:
        if name == {"posix": "PWD", "powershell": "pwd", "cmd": "env:cd"}[self.dialect]:
            return as_value(self.folder), True
        return (self.variables[name], False) if name in self.variables else (self._stand_ins().get(name), True)

    def _values_in(self, word: Word, *, stand_ins: bool, relative: bool) -> list[str] | None:
        if word.literal:
            return None
        values = values_in(word, self._lookup if stand_ins else lambda name: (self.variables.get(name), False))
        for index, value in enumerate(values or ()):
            if values and value.startswith(START):
                if not relative or (path := seen_from(self.folder, value)) is None:
                    return None
                values[index] = path
        return values

    def move_to(self, place: Word) -> None:
        is_known = place.literal and not place.is_pattern
        self.earlier_folder, self.folder = self.folder, joined(self.folder, place.text) if is_known else None
        if len(self.folder or "") > LONGEST_VALUE:
            self.folder = None

    def apply(self, program: str, arguments: list[Word]) -> None:
        """For one of CHANGERS."""
        operands = [word for word in arguments if word.text == "-" or not word.text.startswith("-")]
        if program in _DECLARERS:
            for word in operands:
                if "=" in word.text:
                    self.assign(word)
        elif program in _SETTERS:
            for word in operands:
                self.set(word.text.partition("=")[0].rstrip("+-"), None)
        elif program == "printf":
            if len(arguments) > 1 and arguments[0].text == "-v":
                self.set(arguments[1].text, None)
        elif program == "set":
            self._set_options([word.text for word in arguments])
        elif program in _POWERSHELL_SETTERS or program in ("source", "."):
            if not (operands and "activate" in operands[0].text.lower()):
                self.forget_variables()
        else:
            self._move(program, operands)

    def _move(self, program: str, operands: list[Word]) -> None:
        pushed = self.pushed_folders
        if program in ("popd", "Pop-Location"):
            self.earlier_folder, self.folder = self.folder, pushed[-1] if pushed and not operands else None
            self.pushed_folders = pushed[:-1]
            return
        if program in ("pushd", "Push-Location"):
            self.pushed_folders = (*pushed[-15:], self.folder)
        if operands and operands[0].text == "-":
            self.folder, self.earlier_folder = self.earlier_folder, self.folder
        elif operands and not operands[-1].text.startswith("+"):
            self.move_to(operands[-1])
        elif operands or program == "pushd":
            self.folder, self.pushed_folders = None, ()
        elif self.dialect != "cmd" and program != "Push-Location":
            self.move_to(Word("~"))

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


def _whole(word: Word, values: list[str]) -> Word:
    return Word("".join(values), word.source, is_pattern=word.is_pattern)
