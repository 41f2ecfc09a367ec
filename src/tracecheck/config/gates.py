"""Loads `[[gate]]` tables, and joins them with the rules that name them."""

from typing import Any

from tracecheck._util.text import did_you_mean
from tracecheck.config.mistakes import validate
from tracecheck.config.naming import Entry
from tracecheck.config.toml_file import KeyPath, TomlFile
from tracecheck.predicates.keys import LoadContext
from tracecheck.report.diagnostics import Problem
from tracecheck.rules.gates.builtin import BUILT_IN
from tracecheck.rules.gates.table import GateTable
from tracecheck.rules.kinds.gate import Gate


class GateLoader:
    def __init__(self, problems: list[Problem]) -> None:
        self.gates: dict[str, GateTable] = {}
        self._problems = problems
        self._places: dict[str, tuple[TomlFile, KeyPath]] = {}

    def add(self, table: dict[str, Any], file: TomlFile, index: int, context: LoadContext) -> None:
        name, path = table.get("id"), ("gate", index)
        label = f'gate "{name}"' if name else f"gate {index + 1}"
        gate = validate(GateTable, table, file, path, label, self._problems, context)
        if isinstance(name, str) and name in self._places:
            self._problems.append(file.problem((*path, "id"), f'duplicate gate id "{name}"'))
        elif isinstance(name, str):
            self._places[name] = (file, path)
            if gate is not None:
                self.gates[name] = gate

    def join(self, entries: list[Entry]) -> list[Entry]:
        """The entries, and a rule on the final text for each gate that none of them names."""
        named = {entry.rule.gate for entry in entries if isinstance(entry.rule, Gate)}
        implied = [
            Entry(Gate.model_validate({"rule": "gate", "id": name, "gate": name}), name, *self._places[name])
            for name in self.gates
            if name not in named
        ]
        return [self._joined(entry) for entry in (*entries, *implied)]

    def _joined(self, entry: Entry) -> Entry:
        rule = entry.rule
        if not isinstance(rule, Gate):
            return entry
        if rule.gate not in self._places and rule.gate not in BUILT_IN:
            hint = did_you_mean(rule.gate, [*self._places, *BUILT_IN])
            self._problems.append(entry.file.problem((*entry.path, "gate"), f'no gate has the id "{rule.gate}"{hint}'))
        elif rule.gate in self.gates and "on_abstain" not in rule.model_fields_set:
            return entry._replace(rule=rule.model_copy(update={"on_abstain": self.gates[rule.gate].on_abstain}))
        return entry
