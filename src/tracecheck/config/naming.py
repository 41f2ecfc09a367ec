"""Gives each rule its id, and applies `[override]` tables, which go by id."""

from collections import Counter
from typing import Any, NamedTuple

from tracecheck._util.text import did_you_mean
from tracecheck.config.mistakes import validate
from tracecheck.config.toml_file import KeyPath, TomlFile
from tracecheck.report.diagnostics import Problem
from tracecheck.rules.base import Rule


class WrittenTable(NamedTuple):
    """A table as it was written, and the text of the files that it names."""

    table: dict[str, Any]
    files: dict[str, str]


class Entry(NamedTuple):
    """A rule as written. `rule` is None if it has mistakes, but its id still counts."""

    rule: Rule | None
    id: str | None
    file: TomlFile
    path: KeyPath
    source: WrittenTable = WrittenTable({}, {})


def named(entries: list[Entry], problems: list[Problem]) -> dict[str, Entry]:
    """The rules by id, in their order."""
    written: dict[str, Entry] = {}
    for entry in entries:
        if entry.id is not None and (first := written.setdefault(entry.id, entry)) is not entry:
            where = first.file.problem((*first.path, "id"), "").place
            problems.append(entry.file.problem((*entry.path, "id"), f'the id "{entry.id}" is already used at {where}'))
    rules: dict[str, Entry] = {}
    numbers: Counter[str] = Counter()
    for entry in entries:
        rule, name = entry.rule, entry.id
        if name is not None:
            rules[name] = entry
        elif rule is not None:
            while name is None or name in written:
                numbers[rule.rule] += 1
                name = rule.rule if numbers[rule.rule] == 1 else f"{rule.rule}-{numbers[rule.rule]}"
            rules[name] = entry._replace(rule=rule.model_copy(update={"id": name}), id=name)
    return rules


def override(rules: dict[str, Entry], file: TomlFile, problems: list[Problem]) -> None:
    from tracecheck.config.tables import OverrideTable

    tables = file.data["override"]
    if not isinstance(tables, dict):
        problems.append(
            file.problem(("override",), "override: must be a table of rule ids, such as [override.no-loops]")
        )
        return
    for name, table in tables.items():
        path = ("override", name)
        change = validate(OverrideTable, table, file, path, f"[override.{name}]", problems)
        if name not in rules:
            problems.append(file.problem(path, f'[override]: no rule has the id "{name}"{did_you_mean(name, rules)}'))
        elif change is not None and (rule := rules[name].rule) is not None:
            keys = change.model_dump(exclude_unset=True, exclude_none=True)
            rules[name] = rules[name]._replace(rule=rule.model_copy(update=keys))
