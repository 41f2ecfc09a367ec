"""What rule files define for their rules to use: named selectors, `[actions]`, `[let]` and `[remember]`."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from tracecheck._util.text import did_you_mean
from tracecheck.actions.vocabulary import BUILT_IN, Vocabulary
from tracecheck.config.mistakes import validate
from tracecheck.config.toml_file import TomlFile
from tracecheck.predicates.keys import LoadContext
from tracecheck.predicates.selector import Named, Selector, SelectorKeys, compiled
from tracecheck.report.diagnostics import Problem

if TYPE_CHECKING:
    from tracecheck.config.expression_names import NameDefinitions

_DEEPEST = 20


class _Written(Struct, frozen=True):
    table: Any
    file: TomlFile
    folder: Path


class Definitions:
    """Every file is added before any selector is compiled, since a later file may add to an earlier one's name."""

    def __init__(self, problems: list[Problem], context_in: Callable[[Path], LoadContext]) -> None:
        self.vocabulary = BUILT_IN
        self.written_actions: list[Any] = []
        self.has_expressions = False
        self._problems = problems
        self._context_in = context_in
        self._written: dict[str, list[_Written]] = {}
        self._compiled: dict[str, Named] = {}
        self._compiling: list[str] = []

    @cached_property
    def for_expressions(self) -> "NameDefinitions":
        from tracecheck.config.expression_names import NameDefinitions

        self.has_expressions = True
        return NameDefinitions(self._problems)

    def add(self, file: TomlFile, folder: Path, chain: tuple[str, ...]) -> None:
        for section in ("let", "remember"):
            if section in file.data:
                self.for_expressions.add(section, file, folder, chain)
        tables = file.data.get("selectors", {})
        if isinstance(tables, dict):
            for name, table in tables.items():
                self._written.setdefault(name, []).append(_Written(table, file, folder))
        else:
            message = "selectors: must be a table of names, such as [selectors.generated]"
            self._problems.append(file.problem(("selectors",), message))
        if "actions" in file.data:
            self._add_actions(file)

    def compile(self) -> None:
        if self.has_expressions:
            self.for_expressions.compile_lets()
        for name in self._written:
            self.selector_named(name)
        if self.has_expressions:
            self.for_expressions.compile_tables(self._context_in)

    def selector_named(self, name: str) -> Named:
        if name not in self._written:
            hint = did_you_mean(name, self._written) or f"; define it as [selectors.{name}]"
            raise ValueError(f'there is no selector "{name}"{hint}')
        if name in self._compiling:
            raise ValueError(f'the selector "{name}" leads back to itself')
        if len(self._compiling) > _DEEPEST:
            raise ValueError(f"selectors name one another more than {_DEEPEST} deep")
        if name not in self._compiled:
            self._compiling.append(name)
            sound = [(one, found) for one in self._written[name] if (found := self._compile(name, one)) is not None]
            self._compiling.pop()
            # A name whose table has a mistake stands for any call, so that the mistake is reported only once.
            selectors = [found for _, found in sound] or [Selector(SelectorKeys())]
            self._compiled[name] = Named(name, selectors, [one.table for one, _ in sound])
        return self._compiled[name]

    def _compile(self, name: str, written: _Written) -> Selector | None:
        file, path, label = written.file, ("selectors", name), f"[selectors.{name}]"
        keys = validate(
            SelectorKeys, written.table, file, path, label, self._problems, self._context_in(written.folder)
        )
        try:
            return None if keys is None else compiled(keys)
        except ValueError as error:
            self._problems.append(file.problem(path, f"{label}: {error}"))
            return None

    def _add_actions(self, file: TomlFile) -> None:
        from tracecheck.config.tables import ActionsTable

        table = validate(ActionsTable, file.data["actions"], file, ("actions",), "[actions]", self._problems)
        if table is not None:
            known = self.vocabulary
            tools = known.tools | {name: keys.as_tool(name) for name, keys in table.tools.items()}
            self.vocabulary = Vocabulary((*known.tests, *table.tests), (*known.wrappers, *table.wrappers), tools)
            self.written_actions.append(file.data["actions"])
