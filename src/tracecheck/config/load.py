"""Loads a rule file and what it includes, and lists every mistake at once."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct
from msgspec.structs import replace

from tracecheck._util.regex import may_match_any
from tracecheck._util.text import Quoter, did_you_mean
from tracecheck._util.values import compact
from tracecheck.config.definitions import Definitions
from tracecheck.config.former_secrets import former_patterns
from tracecheck.config.mistakes import validate
from tracecheck.config.naming import Entry, WrittenTable, named, override
from tracecheck.config.toml_file import KeyPath, RuleFileError, TomlFile, parse_toml, read_text, read_toml
from tracecheck.formats.mapped import InputMap
from tracecheck.formats.options import ReadOptions
from tracecheck.predicates.keys import LoadContext
from tracecheck.report.diagnostics import Problem
from tracecheck.rules.base import Rule
from tracecheck.rules.kinds import KINDS, rule_class
from tracecheck.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from tracecheck.config.gates import GateLoader
    from tracecheck.config.tables import ModelTable
    from tracecheck.rules.gates.table import GateTable
    from tracecheck.rules.guard_keys import InjectTable
    from tracecheck.rules.kinds.text import Text
    from tracecheck.rules.waivers import Waiver

TOP_LEVEL_KEYS = (
    "actions",
    "gate",
    "guard",
    "include",
    "inject",
    "input",
    "let",
    "models",
    "override",
    "remember",
    "rules",
    "selectors",
    "test",
    "waive",
)
PACK_PREFIX = "tracecheck:"
PACKS = Path(__file__).parent.parent / "packs"
# A file, its folder, and the files that led to it.
_Reached = tuple[TomlFile, Path, tuple[str, ...]]


class LoadOptions(Struct, frozen=True):
    allow_exec: bool = False
    # The rules will not be run: see LoadContext.
    dry: bool = False
    needs_rules: bool = True
    offline: bool = False
    # Becomes the loader's `files_used`, so that they are known even if loading fails.
    files_used: set[str] | None = None


def load_file(path: str | os.PathLike[str], options: LoadOptions) -> RuleSet:
    """Raises RuleFileError."""
    loader, file = open_file(path, options)
    return loader.finish(file)


def open_file(path: str | os.PathLike[str], options: LoadOptions) -> "tuple[Loader, TomlFile]":
    """A loader that has taken in the file, which may be a pack. Raises RuleFileError."""
    if (name := os.fspath(path)).startswith(PACK_PREFIX) and not os.path.exists(name):
        if (mistake := _no_such_pack(name)) is not None:
            raise RuleFileError([Problem(mistake, name)])
        path = _pack_file(name)
    file = read_toml(Path(path), name)
    loader = Loader(options)
    loader.files_used.add(os.path.realpath(path))
    loader.add(file, Path(path).parent, (os.path.realpath(path),))
    return loader, file


def load_text(text: str, options: LoadOptions) -> RuleSet:
    """Raises RuleFileError. The files that it names are relative to the working directory."""
    file = parse_toml(text, "<rules>")
    loader = Loader(options)
    loader.add(file, Path(), ())
    return loader.finish(file)


class Loader:
    """`add` a file, then `finish`. A suite takes the steps of `finish` itself, to `join` each item's rules."""

    def __init__(self, options: LoadOptions) -> None:
        self.problems: list[Problem] = []
        # The real path of the file itself, and of each that was included, or named by a rule or a gate.
        self.files_used = set[str]() if options.files_used is None else options.files_used
        self.input: dict[str, Any] = {}
        self.written_input: dict[str, Any] = {}
        self._input_map: InputMap | None = None
        self.models: dict[str, ModelTable] = {}
        self.gate_sources: dict[str, WrittenTable] = {}
        self.files_with_tests: list[tuple[TomlFile, Path]] = []
        self.guard_keys: dict[str, Any] = {}
        self._injections: list[InjectTable] = []
        self._waivers: list[Waiver] = []
        self._options = options
        self._entries: list[Entry] = []
        self._overriding: list[TomlFile] = []
        self._included: set[str] = set()
        self.definitions = Definitions(self.problems, self._context)

    def add(self, file: TomlFile, folder: Path, chain: tuple[str, ...], other_keys: tuple[str, ...] = ()) -> None:
        """Take in one file, after those that it includes.

        `chain` holds the files that led to it, and `other_keys` the top-level keys that the caller sees to.
        """
        files = self._with_includes(file, folder, chain, other_keys)
        for one, its_folder, its_chain in files:
            self.definitions.add(one, its_folder, its_chain)
        self.definitions.compile()
        for one, its_folder, _ in files:
            self._add_tables(one, its_folder)

    def _with_includes(
        self, file: TomlFile, folder: Path, chain: tuple[str, ...], other_keys: tuple[str, ...] = ()
    ) -> list[_Reached]:
        known = sorted((*TOP_LEVEL_KEYS, *other_keys))
        for key in file.data:
            if key not in known:
                hint = did_you_mean(key, known) or f"; the top-level keys are {', '.join(known)}"
                self._problem(file, (key,), f'unknown key "{key}"{hint}')
        return [*self._included_by(file, folder, chain), (file, folder, chain)]

    def _add_tables(self, file: TomlFile, folder: Path) -> None:
        if "input" in file.data:
            from tracecheck.config.tables import InputTable

            table = validate(InputTable, file.data["input"], file, ("input",), "[input]", self.problems)
            if table is not None:
                self.input |= {key: getattr(table, key) for key in table.model_fields_set}
                self.written_input |= file.data["input"]
                if table.map is not None:
                    self._input_map = table.map.compiled(self._input_map)
        if "models" in file.data:
            self._add_models(file)
        for index, gate in enumerate(self.tables_at(file, ("gate",), file.data)):
            self.gate_sources[str(gate.get("id"))] = source = WrittenTable(gate, {})
            self._gate_loader.add(gate, file, index, self._context(folder, source))
        self._entries += self.read_rules(file, folder, (), file.data)
        if "waive" in file.data:
            self._add_waivers(file, folder)
        if "guard" in file.data or "inject" in file.data:
            self._add_guard_tables(file, folder)
        if "test" in file.data:
            self.files_with_tests.append((file, folder))
        if "override" in file.data:
            self._overriding.append(file)

    def finish(self, root: TomlFile) -> RuleSet:
        by_id = self.settled
        entries = by_id.values()
        for keys, place in self._waivers:
            for name in (name for name in keys.rule if name not in by_id):
                message = f'[[waive]]: no rule has the id "{name}"{did_you_mean(name, by_id)}'
                self.problems.append(Problem(message, place.file, place.line))
        rule_set = self.rule_set(entries, self.read_options(entries))
        if self._options.needs_rules and not rule_set.rules and not self.problems:
            self._problem(root, (), "this file has no rules; add a [[rules]] table")
        self.raise_problems()
        return replace(
            rule_set, waivers=tuple(self._waivers), guard_keys=self.guard_keys, injections=tuple(self._injections)
        )

    def read_rules(self, file: TomlFile, folder: Path, path: KeyPath, holder: dict[str, Any]) -> list[Entry]:
        """The `rules` of the table `holder`, which stands at `path` in the file."""
        tables = self.tables_at(file, (*path, "rules"), holder)
        return [self._read_rule(table, file, (*path, "rules", index), folder) for index, table in enumerate(tables)]

    @cached_property
    def settled(self) -> dict[str, Entry]:
        """The rules of the files that were added, by id, with their gates and overrides."""
        by_id = named(self._with_gates(self._entries), self.problems)
        for file in self._overriding:
            override(by_id, file, self.problems)
        return by_id

    def join(self, settled: dict[str, Entry], more: list[Entry]) -> dict[str, Entry]:
        """The settled rules, whose ids stay as they are, and more after them."""
        # A gate checks the final text only for as long as no rule names it.
        in_use = {entry.rule.traits().gate for entry in more if entry.rule}
        kept = [entry for entry in settled.values() if entry.path[0] != "gate" or entry.id not in in_use]
        return named(self._with_gates([*kept, *more]), self.problems)

    def read_options(self, entries: Iterable[Entry]) -> ReadOptions:
        failure_match = self.input.get("failure_match")
        return ReadOptions(
            guess_failures=self.input.get("guess_failures", True),
            skip_denied=self.input.get("skip_denied", False),
            failure_match=failure_match and failure_match.search,
            ignore_types=frozenset(self.input.get("ignore_types", ())),
            quote=_quoter(_rules_of(entries)),  # a secret stays hidden even if its rule is switched off
            run_name=tuple(self.input.get("run_name", ())),
            input_map=self._input_map,
            ignore_files=tuple(self.input.get("ignore_files", ())),
        )

    def rule_set(self, entries: Iterable[Entry], options: ReadOptions) -> RuleSet:
        rules = tuple(rule for rule in _rules_of(entries) if rule.enabled)
        models = {name: table.facts() for name, table in self.models.items()}
        known = self.definitions
        tables = known.for_expressions.tables if known.has_expressions else {}
        return RuleSet(rules, options, models, self.gates, known.vocabulary, tables, input_keys=self.input)

    def raise_problems(self) -> None:
        problems = dict.fromkeys(self.problems)
        if problems:
            files = {file: rank for rank, file in enumerate(dict.fromkeys(problem.file for problem in problems))}
            raise RuleFileError(sorted(problems, key=lambda problem: (files[problem.file], problem.line or 0)))

    @property
    def gates(self) -> "dict[str, GateTable]":
        return self._gate_loader.gates if self.gate_sources else {}

    def _with_gates(self, entries: list[Entry]) -> list[Entry]:
        has_gates = self.gate_sources or any(entry.rule and entry.rule.traits().gate for entry in entries)
        return self._gate_loader.join(entries) if has_gates else entries

    def _context(self, folder: Path, source: WrittenTable | None = None) -> LoadContext:
        """The text of each file that is read through it is added to `source`."""

        def read(name: str) -> str:
            text = _read_beside(folder, name)
            if source is not None:
                source.files[name] = text
            self.files_used.add(os.path.realpath(folder / name))
            return text

        options, known = self._options, self.definitions
        return LoadContext(
            folder,
            read,
            options.allow_exec,
            options.dry,
            options.offline,
            known.selector_named,
            lambda: known.for_expressions.names,
            self.files_used,
        )

    @cached_property
    def _gate_loader(self) -> "GateLoader":
        from tracecheck.config.gates import GateLoader

        return GateLoader(self.problems)

    def _included_by(self, file: TomlFile, folder: Path, chain: tuple[str, ...]) -> Iterator[_Reached]:
        names = file.data.get("include", [])
        if not isinstance(names, list) or not all(isinstance(name, str) and "\0" not in name for name in names):
            self._problem(file, ("include",), 'include: must be a list of file names, such as ["base.toml"]')
            return
        for name in names:
            is_pack = name.startswith(PACK_PREFIX)
            path = _pack_file(name) if is_pack else folder / name
            real = os.path.realpath(path)
            if real in chain:
                self._problem(file, ("include",), f'include: "{name}" leads back to this file')
            elif is_pack and (mistake := _no_such_pack(name)) is not None:
                self._problem(file, ("include",), f"include: {mistake}")
            elif not os.path.isfile(path):
                self._problem(file, ("include",), f'include: there is no file "{path}"')
            elif real not in self._included:
                self._included.add(real)
                self.files_used.add(real)
                try:
                    included = read_toml(path, name if is_pack else os.path.normpath(path))
                    yield from self._with_includes(included, path.parent, (*chain, real))
                except RuleFileError as error:
                    self.problems += error.problems

    def tables_at(self, file: TomlFile, path: KeyPath, holder: dict[str, Any]) -> list[dict[str, Any]]:
        tables = holder.get(str(path[-1]), [])
        if isinstance(tables, list) and all(isinstance(table, dict) for table in tables):
            return tables
        key = ".".join(map(str, path))
        self._problem(file, path, f"{key}: must be a list of tables; write [[{key}]], with two brackets")
        return []

    def _read_rule(self, table: dict[str, Any], file: TomlFile, path: KeyPath, folder: Path) -> Entry:
        label, source = f"rule {int(path[-1]) + 1}", WrittenTable(table, {})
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
            context = self._context(folder, source)
            rule = validate(rule_class(kind), table, file, path, f"{label} ({name or kind})", self.problems, context)
        return Entry(rule, name if isinstance(name, str) else None, file, path, source)

    def _add_waivers(self, file: TomlFile, folder: Path) -> None:
        from tracecheck.rules.waivers import WaiveKeys, Waiver

        for index, table in enumerate(self.tables_at(file, ("waive",), file.data)):
            path, context = ("waive", index), self._context(folder)
            keys = validate(WaiveKeys, table, file, path, f"waiver {index + 1}", self.problems, context)
            if keys is not None:
                self._waivers.append(Waiver(keys, file.problem(path, "")))

    def _add_guard_tables(self, file: TomlFile, folder: Path) -> None:
        from tracecheck.rules.guard_keys import GuardTable, InjectTable

        settings = validate(GuardTable, file.data.get("guard", {}), file, ("guard",), "[guard]", self.problems)
        if settings is not None:
            self.guard_keys |= settings.model_dump(exclude_unset=True)
        for index, table in enumerate(self.tables_at(file, ("inject",), file.data)):
            path, context = ("inject", index), self._context(folder)
            if keys := validate(InjectTable, table, file, path, f"inject {index + 1}", self.problems, context):
                self._injections.append(keys)

    def _add_models(self, file: TomlFile) -> None:
        from tracecheck.config.tables import ModelTable

        tables = file.data["models"]
        if not isinstance(tables, dict):
            self._problem(file, ("models",), 'models: must be a table of model names, such as [models."gpt-4o"]')
            return
        for name, keys in tables.items():
            table = validate(ModelTable, keys, file, ("models", name), f'[models."{name}"]', self.problems)
            if table is not None:
                self.models[name] = table

    def _problem(self, file: TomlFile, path: KeyPath, message: str) -> None:
        self.problems.append(file.problem(path, message))


def _pack_file(name: str) -> Path:
    return PACKS / f"{name.removeprefix(PACK_PREFIX)}.toml"


def _no_such_pack(name: str) -> str | None:
    packs = sorted(PACK_PREFIX + pack.stem for pack in PACKS.glob("*.toml"))
    hint = did_you_mean(name, packs) or f"; the packs are {', '.join(packs)}"
    return None if name in packs else f'there is no pack "{name}"{hint}'


def _rules_of(entries: Iterable[Entry]) -> list[Rule]:
    return [entry.rule for entry in entries if entry.rule is not None]


def _quoter(rules: list[Rule]) -> Quoter:
    on_secrets = [cast("Text", rule) for rule in rules if rule.secret_test() is not None]
    patterns = [rule.regex for rule in on_secrets]
    return Quoter(patterns, former_patterns(rule.id for rule in on_secrets), may_match_any(patterns))


def _read_beside(folder: Path, name: str) -> str:
    try:
        return read_text(folder / name, os.path.normpath(folder / name))[0]
    except RuleFileError as error:
        raise ValueError(str(error)) from None
