"""Loads a rule file and what it includes, and lists every mistake at once."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracecheck.config.mistakes import validate
from tracecheck.config.naming import Entry, named, override
from tracecheck.config.toml_file import KeyPath, RuleFileError, TomlFile, parse_toml, read_text, read_toml
from tracecheck.matching.keys import LoadContext
from tracecheck.model.log import Problem
from tracecheck.model.text import Quoter, did_you_mean
from tracecheck.model.trace import ReadOptions
from tracecheck.model.values import compact
from tracecheck.rules.base import Rule
from tracecheck.rules.kinds import KINDS, rule_class
from tracecheck.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from tracecheck.config.gates import GateLoader

TOP_LEVEL_KEYS = ("gate", "include", "input", "models", "override", "rules")
PACK_PREFIX = "tracecheck:"
PACKS = Path(__file__).parent.parent / "packs"


@dataclass(frozen=True, slots=True)
class LoadOptions:
    allow_exec: bool = False
    # The rules will not be run: see LoadContext.
    dry: bool = False
    needs_rules: bool = True
    offline: bool = False


def load_file(path: str | os.PathLike[str], options: LoadOptions) -> RuleSet:
    """Raises RuleFileError."""
    file = read_toml(Path(path), os.fspath(path))
    loader = Loader(options)
    loader.add(file, Path(path).parent, (os.path.realpath(path),))
    return loader.finish(file)


def load_text(text: str, options: LoadOptions) -> RuleSet:
    """Raises RuleFileError. The files that it names are relative to the working directory."""
    file = parse_toml(text, "<rules>")
    loader = Loader(options)
    loader.add(file, Path(), ())
    return loader.finish(file)


class Loader:
    def __init__(self, options: LoadOptions) -> None:
        self.problems: list[Problem] = []
        self._options = options
        self._entries: list[Entry] = []
        self._input: dict[str, Any] = {}
        self._models: dict[str, Any] = {}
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
        if "models" in file.data:
            self._add_models(file)
        context = self.context(folder)
        for index, gate in enumerate(self._tables(file, "gate")):
            self._gate_loader.add(gate, file, index, context)
        for index, rule in enumerate(self._tables(file, "rules")):
            self._add_rule(rule, file, ("rules", index), f"rule {index + 1}", context)
        if "override" in file.data:
            self._overriding.append(file)

    def finish(self, root: TomlFile) -> RuleSet:
        has_gates = "_gate_loader" in vars(self) or any(
            entry.rule and entry.rule.rule == "gate" for entry in self._entries
        )
        by_id = named(self._gate_loader.join(self._entries) if has_gates else self._entries, self.problems)
        for file in self._overriding:
            override(by_id, file, self.problems)
        written = tuple(filter(None, by_id.values()))
        quote = _quoter(written)  # a secret stays hidden even if its rule is switched off
        rules = tuple(rule for rule in written if rule.enabled)
        if self._options.needs_rules and not rules and not self.problems:
            self._problem(root, (), "this file has no rules; add a [[rules]] table")
        if self.problems:
            files = list(dict.fromkeys(problem.file for problem in self.problems))
            raise RuleFileError(
                sorted(self.problems, key=lambda problem: (files.index(problem.file), problem.line or 0))
            )
        failure_match = self._input.get("failure_match")
        options = ReadOptions(
            guess_failures=self._input.get("guess_failures", True),
            failure_match=failure_match and failure_match.search,
            ignore_types=frozenset(self._input.get("ignore_types", ())),
            quote=quote,
            input_map=self._input.get("map"),
        )
        return RuleSet(rules, options, self._models, self._gate_loader.gates if has_gates else {})

    def context(self, folder: Path) -> LoadContext:
        options = self._options
        return LoadContext(folder, partial(_read_beside, folder), options.allow_exec, options.dry, options.offline)

    @cached_property
    def _gate_loader(self) -> "GateLoader":
        from tracecheck.config.gates import GateLoader

        return GateLoader(self.problems)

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
                except RuleFileError as error:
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
        self._entries.append(Entry(rule, name if isinstance(name, str) else None, file, path))

    def _add_models(self, file: TomlFile) -> None:
        from tracecheck.config.tables import ModelTable

        tables = file.data["models"]
        if not isinstance(tables, dict):
            self._problem(file, ("models",), 'models: must be a table of model names, such as [models."gpt-4o"]')
            return
        for name, keys in tables.items():
            table = validate(ModelTable, keys, file, ("models", name), f'[models."{name}"]', self.problems)
            if table is not None:
                self._models[name] = table.facts()

    def _problem(self, file: TomlFile, path: KeyPath, message: str) -> None:
        self.problems.append(file.problem(path, message))


def _quoter(rules: tuple[Rule, ...]) -> Quoter:
    tests = [test for rule in rules if (test := rule.secret_test()) is not None]
    return Quoter((lambda text: any(test(text) for test in tests)) if tests else None)


def _read_beside(folder: Path, name: str) -> str:
    try:
        return read_text(folder / name, os.path.normpath(folder / name))[0]
    except RuleFileError as error:
        raise ValueError(str(error)) from None
