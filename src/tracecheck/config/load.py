"""Loads a rule file and what it includes, and lists every mistake at once."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tracecheck.config.mistakes import validate
from tracecheck.config.toml_file import ConfigError, KeyPath, TomlFile, parse_toml, read_text, read_toml
from tracecheck.matching.keys import LoadContext
from tracecheck.model.log import Problem
from tracecheck.model.text import Quoter, did_you_mean
from tracecheck.model.trace import ReadOptions
from tracecheck.model.values import compact
from tracecheck.rules.base import Rule
from tracecheck.rules.kinds import KINDS, rule_class
from tracecheck.rules.ruleset import RuleSet

TOP_LEVEL_KEYS = ("include", "input", "override", "rules")
PACK_PREFIX = "tracecheck:"
PACKS = Path(__file__).parent.parent / "packs"


def load_file(path: str | os.PathLike[str], *, needs_rules: bool = True) -> RuleSet:
    """Raises ConfigError."""
    file = read_toml(Path(path), os.fspath(path))
    loader = Loader()
    loader.add(file, Path(path).parent, (os.path.realpath(path),))
    return loader.finish(file, needs_rules=needs_rules)


def load_text(text: str, folder: str | os.PathLike[str] = ".") -> RuleSet:
    """Raises ConfigError. Includes are relative to `folder`."""
    file = parse_toml(text, "<rules>")
    loader = Loader()
    loader.add(file, Path(folder), ())
    return loader.finish(file)


class _Entry(NamedTuple):
    """A rule as written. `rule` is None if it has mistakes, but its id still counts."""

    rule: Rule | None
    id: str | None
    file: TomlFile
    path: KeyPath


class Loader:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._entries: list[_Entry] = []
        self._input: dict[str, Any] = {}
        self._overriding: list[TomlFile] = []
        self._included: set[str] = set()

    def add(self, file: TomlFile, folder: Path, chain: tuple[str, ...]) -> None:
        """Take in one file, after those that it includes. `chain` holds the files that led to it."""
        for key in file.data:
            if key not in TOP_LEVEL_KEYS:
                hint = did_you_mean(key, TOP_LEVEL_KEYS) or f"; the top-level keys are {', '.join(TOP_LEVEL_KEYS)}"
                self._problem(file, (key,), f'unknown key "{key}"{hint}')
        self._add_includes(file, folder, chain)
        if "input" in file.data:
            from tracecheck.config.tables import InputTable

            table = validate(InputTable, file.data["input"], file, ("input",), "[input]", self.problems)
            if table is not None:
                self._input |= {key: getattr(table, key) for key in table.model_fields_set}
        context = LoadContext(folder, partial(_read_beside, folder))
        for index, rule in enumerate(self._tables(file, "rules")):
            self._add_rule(rule, file, ("rules", index), f"rule {index + 1}", context)
        if "override" in file.data:
            self._overriding.append(file)

    def finish(self, root: TomlFile, *, needs_rules: bool = True) -> RuleSet:
        rules = self._named_rules()
        for file in self._overriding:
            rules = self._overridden(rules, file)
        quote = _quoter(rules)  # a secret stays hidden even if its rule is switched off
        rules = tuple(rule for rule in rules if rule.enabled)
        if needs_rules and not rules and not self.problems:
            self._problem(root, (), "this file has no rules; add a [[rules]] table")
        if self.problems:
            files = list(dict.fromkeys(problem.file for problem in self.problems))
            raise ConfigError(sorted(self.problems, key=lambda problem: (files.index(problem.file), problem.line or 0)))
        failure_match = self._input.get("failure_match")
        options = ReadOptions(
            guess_failures=self._input.get("guess_failures", True),
            failure_match=failure_match and failure_match.search,
            ignore_types=frozenset(self._input.get("ignore_types", ())),
            quote=quote,
            input_map=self._input.get("map"),
        )
        return RuleSet(rules, options)

    def _add_includes(self, file: TomlFile, folder: Path, chain: tuple[str, ...]) -> None:
        names = file.data.get("include", [])
        if not isinstance(names, list) or not all(isinstance(name, str) and "\0" not in name for name in names):
            self._problem(file, ("include",), 'include: must be a list of file names, such as ["base.toml"]')
            return
        for name in names:
            is_pack = name.startswith(PACK_PREFIX)
            path = PACKS / f"{name.removeprefix(PACK_PREFIX)}.toml" if is_pack else folder / name
            real = os.path.realpath(path)
            if real in chain:
                self._problem(file, ("include",), f'include: "{name}" leads back to this file')
            elif is_pack and name not in (packs := sorted(PACK_PREFIX + pack.stem for pack in PACKS.glob("*.toml"))):
                hint = did_you_mean(name, packs) or f"; the packs are {', '.join(packs)}"
                self._problem(file, ("include",), f'include: there is no pack "{name}"{hint}')
            elif not os.path.isfile(path):
                self._problem(file, ("include",), f'include: there is no file "{path}"')
            elif real not in self._included:
                self._included.add(real)
                try:
                    self.add(read_toml(path, name if is_pack else os.path.normpath(path)), path.parent, (*chain, real))
                except ConfigError as error:
                    self.problems += error.problems

    def _tables(self, file: TomlFile, key: str) -> list[dict[str, Any]]:
        tables = file.data.get(key, [])
        if isinstance(tables, list) and all(isinstance(table, dict) for table in tables):
            return tables
        self._problem(file, (key,), f"{key}: must be a list of tables; write [[{key}]], with two brackets")
        return []

    def _add_rule(self, table: dict[str, Any], file: TomlFile, path: KeyPath, label: str, context: LoadContext) -> None:
        kind, name = table.get("rule"), table.get("id")
        rule = None
        if kind is None:
            meant = next((key for key, value in table.items() if isinstance(value, str) and value in KINDS), None)
            hint = f'; did you mean it for "{meant}"?' if meant else ""
            self._problem(file, path, f'{label}: the key "rule" is missing{hint}')
        elif not isinstance(kind, str) or kind not in KINDS:
            hint = did_you_mean(str(kind), KINDS) or f"; the kinds are {', '.join(KINDS)}"
            self._problem(file, (*path, "rule"), f"{label}: unknown kind of rule {compact(kind)}{hint}")
        else:
            rule = validate(rule_class(kind), table, file, path, f"{label} ({name or kind})", self.problems, context)
        self._entries.append(_Entry(rule, name if isinstance(name, str) else None, file, path))

    def _named_rules(self) -> tuple[Rule, ...]:
        taken: dict[str, _Entry | None] = {}
        for entry in self._entries:
            if entry.id is None:
                continue
            if first := taken.get(entry.id):
                where = first.file.problem((*first.path, "id"), "").place
                self._problem(entry.file, (*entry.path, "id"), f'the id "{entry.id}" is already used at {where}')
            taken.setdefault(entry.id, entry)
        rules = []
        numbers: Counter[str] = Counter()
        for rule in filter(None, (entry.rule for entry in self._entries)):
            name = rule.id
            while not rule.id and (not name or name in taken):
                numbers[rule.rule] += 1
                name = rule.rule if numbers[rule.rule] == 1 else f"{rule.rule}-{numbers[rule.rule]}"
            taken.setdefault(name, None)
            rules.append(rule if rule.id else rule.model_copy(update={"id": name}))
        return tuple(rules)

    def _overridden(self, rules: tuple[Rule, ...], file: TomlFile) -> tuple[Rule, ...]:
        from tracecheck.config.tables import OverrideTable

        by_id = {rule.id: rule for rule in rules}
        known = {*by_id, *(entry.id for entry in self._entries if entry.id)}
        tables = file.data["override"]
        if not isinstance(tables, dict):
            self._problem(file, ("override",), "override: must be a table of rule ids, such as [override.no-loops]")
            return rules
        for name, table in tables.items():
            path = ("override", name)
            change = validate(OverrideTable, table, file, path, f"[override.{name}]", self.problems)
            if name not in known:
                self._problem(file, path, f'[override]: no rule has the id "{name}"{did_you_mean(name, known)}')
            elif change is not None and name in by_id:
                by_id[name] = by_id[name].model_copy(update=change.model_dump(exclude_unset=True))
        return tuple(by_id.values())

    def _problem(self, file: TomlFile, path: KeyPath, message: str) -> None:
        self.problems.append(file.problem(path, message))


def _quoter(rules: tuple[Rule, ...]) -> Quoter:
    tests = [test for rule in rules if (test := rule.secret_test()) is not None]
    return Quoter((lambda text: any(test(text) for test in tests)) if tests else None)


def _read_beside(folder: Path, name: str) -> str:
    try:
        return read_text(folder / name, os.path.normpath(folder / name))[0]
    except ConfigError as error:
        raise ValueError(str(error)) from None
