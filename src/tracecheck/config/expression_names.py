"""`[let]` and `[remember]`: the names that rule files give for their expressions to use."""

import keyword
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tracecheck.config.mistakes import problem_at, validate
from tracecheck.config.toml_file import TomlFile
from tracecheck.predicates.expressions.compiler import BUILT_IN_FUNCTIONS
from tracecheck.predicates.expressions.expression import RESERVED, ExpressionNames
from tracecheck.predicates.keys import LoadContext
from tracecheck.predicates.remember import RememberKeys
from tracecheck.predicates.where import as_json
from tracecheck.report.diagnostics import Problem


class _Definition(NamedTuple):
    """`chain` holds the files that include its file, and then that file."""

    section: str
    value: Any
    file: TomlFile
    folder: Path
    chain: tuple[str, ...]


class NameDefinitions:
    """A file may define again a name of a file that it includes. Any other clash would change a rule unseen."""

    def __init__(self, problems: list[Problem]) -> None:
        self.names = ExpressionNames()
        self.tables: dict[str, RememberKeys] = {}
        self._problems = problems
        self._written: dict[str, _Definition] = {}

    @property
    def written(self) -> dict[str, Any]:
        return {name: as_json(one.value) for name, one in self._written.items()}

    def add(self, section: str, file: TomlFile, folder: Path, chain: tuple[str, ...]) -> None:
        table = file.data[section]
        if not isinstance(table, dict):
            header = "[let]" if section == "let" else "[remember.orders]"
            self._problems.append(file.problem((section,), f"{section}: must be a table of names, such as {header}"))
            return
        for name, value in table.items():
            if (mistake := self._objection(name, chain)) is None:
                self._written[name] = _Definition(section, value, file, folder, chain)
            else:
                self._problems.append(file.problem((section, name), f'[{section}]: "{name}" {mistake}'))
        lets = {name: as_json(one.value) for name, one in self._written.items() if one.section == "let"}
        self.names = ExpressionNames(lets, self._written.keys() - lets.keys())

    def compile_lets(self) -> None:
        for name, (section, value, file, _, _) in self._written.items():
            if section == "let" and isinstance(value, str):
                try:
                    self.names.let(name)
                except ValueError as error:
                    self._problems.append(problem_at(file, (section, name), f"[let]: {name}: {error}", error))

    def compile_tables(self, context_in: Callable[[Path], LoadContext]) -> None:
        for name, (section, value, file, folder, _) in self._written.items():
            if section == "remember":
                path, label = (section, name), f"[remember.{name}]"
                table = validate(RememberKeys, value, file, path, label, self._problems, context_in(folder))
                self.tables |= {} if table is None else {name: table}

    def _objection(self, name: str, chain: tuple[str, ...]) -> str | None:
        if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
            return "cannot stand in an expression; use letters, digits and _"
        if name in RESERVED or name in BUILT_IN_FUNCTIONS:
            return "is a name of the language itself"
        earlier = self._written.get(name)
        if earlier is not None and not (len(earlier.chain) > len(chain) and earlier.chain[: len(chain)] == chain):
            return f"is already defined at {earlier.file.problem((earlier.section, name), '').place}"
        return None
