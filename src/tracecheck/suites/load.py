"""Loads a suite's manifest and items, and lists every mistake at once."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tracecheck._util.text import did_you_mean
from tracecheck._util.values import copied
from tracecheck.config.load import Loader, LoadOptions
from tracecheck.config.mistakes import validate
from tracecheck.config.naming import Entry
from tracecheck.config.toml_file import RuleFileError, TomlFile
from tracecheck.predicates.keys import LoadContext, Table
from tracecheck.report.diagnostics import Problem
from tracecheck.suites.expectations import expectations
from tracecheck.suites.fingerprint import Fingerprinter
from tracecheck.suites.item_files import read_file
from tracecheck.suites.report import PARTS
from tracecheck.suites.suite import Item, Suite
from tracecheck.suites.tables import AgentTable, ItemTable, JudgingTable, ProvenanceTable, take_foreign_keys

MANIFESTS = ("suite.toml", "suite.json")
T = TypeVar("T", bound=Table)


class _Draft(NamedTuple):
    """`table` is None if it has mistakes."""

    file: TomlFile
    table: ItemTable | None
    rules: dict[str, Entry]


def load_suite(folder: str, options: LoadOptions, *, runs_agent: bool) -> Suite:
    """Raises RuleFileError."""
    return _SuiteLoader(Path(folder), options).load(runs_agent)


def select(
    items: Sequence[Item], *, tags: Collection[str], exclude_tags: Collection[str], ids: Collection[str]
) -> list[Item]:
    """Those with any of `tags`, none of `exclude_tags` and one of `ids`. An empty filter keeps all.

    Raises RuleFileError, since a slip would otherwise leave items unchecked.
    """
    all_tags = {tag for item in items for tag in item.tags}
    problems = [
        Problem(f'no item has the {noun} "{name}"{did_you_mean(name, sorted(known))}')
        for noun, names, known in (("tag", tags, all_tags), ("id", ids, {item.id for item in items}))
        for name in dict.fromkeys(names)
        if name not in known
    ]
    chosen = [
        item
        for item in items
        if (not tags or any(tag in tags for tag in item.tags))
        and not any(tag in exclude_tags for tag in item.tags)
        and (not ids or item.id in ids)
    ]
    if problems or not chosen:
        raise RuleFileError(problems or [Problem("the selection leaves no item to run")])
    return chosen


class _SuiteLoader:
    def __init__(self, folder: Path, options: LoadOptions) -> None:
        self._folder = folder
        self._options = options
        self._rules = Loader(options)
        self._problems = self._rules.problems
        # None if there is one, but it cannot be read.
        self._manifest: TomlFile | None = TomlFile(str(folder / MANIFESTS[0]), "", {})

    def load(self, runs_agent: bool) -> Suite:
        paths = self._list_files()
        self._read_manifest([path for path in paths if path.name in MANIFESTS])
        shared = self._rules.settled
        drafts = self._read_items([path for path in paths if path.name not in MANIFESTS], shared)
        provenance = self._section(ProvenanceTable, "provenance") or ProvenanceTable()
        agent = self._agent(runs_agent)
        judging = self._judging([draft.file for draft in drafts if draft.table and draft.table.judge.criteria])
        self._rules.raise_problems()

        # A trace is read before its item is known, so one item's secrets are hidden for all.
        own = (entry for draft in drafts for name, entry in draft.rules.items() if entry is not shared.get(name))
        read_options = self._rules.read_options([*shared.values(), *own])
        fingerprints = Fingerprinter(self._rules, shared, provenance)
        items = tuple(
            Item(
                id=table.id,
                name=table.name,
                tags=tuple(dict.fromkeys(table.tags)),
                file=file.name,
                setup=table.setup,
                before=[turn.model_dump(exclude_defaults=True) for turn in table.before],
                turn=table.turn.model_dump(exclude_defaults=True),
                rule_set=self._rules.rule_set(rules.values(), read_options),
                criteria=tuple(table.judge.criteria),
                fingerprint=fingerprints.of(table, rules),
            )
            for file, table, rules in drafts
            if table is not None
        )
        name = os.path.basename(os.path.abspath(self._folder))
        return Suite(name, items, self._rules.rule_set(shared.values(), read_options), agent, judging)

    def _list_files(self) -> list[Path]:
        try:
            paths = [self._folder / name for name in sorted(os.listdir(self._folder)) if not name.startswith(".")]
        except NotADirectoryError:
            raise RuleFileError([Problem("a suite is a folder of items, not a file", str(self._folder))]) from None
        except OSError as error:
            raise RuleFileError([Problem(f"cannot read this suite: {error.strerror}", str(self._folder))]) from None
        return [path for path in paths if path.suffix.lower() in (".toml", ".json") and not os.path.isdir(path)]

    def _read(self, path: Path) -> TomlFile | None:
        try:
            return read_file(path)
        except RuleFileError as error:
            self._problems += error.problems
            return None

    def _read_manifest(self, paths: list[Path]) -> None:
        if len(paths) > 1:
            self._problems.append(Problem("a suite has one manifest, and there is also suite.toml", str(paths[0])))
        if paths:
            self._manifest = file = self._read(paths[-1])
            if file is not None:
                self._rules.add(file, self._folder, (os.path.realpath(paths[-1]),), ("agent", "judging", "provenance"))

    def _read_items(self, paths: list[Path], shared: dict[str, Entry]) -> list[_Draft]:
        """A file that is included, or that a rule names, is not an item."""
        used, first_problem = self._rules.files_used, len(self._problems)
        paths = [path for path in paths if os.path.realpath(path) not in used]
        drafts = [self._read_item(file, shared) for file in map(self._read, paths) if file is not None]
        # Which files the items' own rules name is known only now.
        named = {str(path) for path in paths if os.path.realpath(path) in used}
        named -= {draft.file.name for draft in drafts if draft.table is not None}
        self._problems[first_problem:] = [p for p in self._problems[first_problem:] if p.file not in named]
        drafts = [draft for draft in drafts if draft.file.name not in named]
        if not paths:
            message = "this suite has no items; each is a .toml or .json file in the folder itself"
            self._problems.append(Problem(message, str(self._folder)))
        self._check_ids([draft.file for draft in drafts])
        return drafts

    def _read_item(self, file: TomlFile, shared: dict[str, Entry]) -> _Draft:
        if "id" not in file.data and {"version", "suite", "items"} <= file.data.keys():
            self._problems.append(Problem("this is a report, not an item; keep it in another folder", file.name))
            return _Draft(file, None, {})
        data = copied(file.data)
        self._problems += [file.problem(path, message) for path, message in take_foreign_keys(data)]
        table = validate(ItemTable, data, file, (), "", self._problems)
        entries: list[Entry] = []
        if table is not None:
            entries += expectations(table.expect, file)
            for part in PARTS:
                if (kind := getattr(table.provenance, part)) not in (None, "authored") and not table.carries(part):
                    message = f"provenance: `{part}` is declared `{kind}`, and this item has no `{part}`"
                    self._problems.append(file.problem(("provenance", part), message))
        if isinstance(data.get("expect"), dict):
            entries += self._rules.read_rules(file, self._folder, ("expect",), data["expect"])
        # Without the manifest, its gates would all be reported as missing.
        return _Draft(file, table, self._rules.join(shared, entries) if self._manifest else {})

    def _check_ids(self, files: list[TomlFile]) -> None:
        seen: dict[str, TomlFile] = {}
        for file in files:
            name = file.data.get("id")
            if isinstance(name, str) and (first := seen.setdefault(name, file)) is not file:
                message = f"id: there are two items with the identifier `{name}`; the other is {first.name}"
                self._problems.append(file.problem(("id",), message))

    def _section(self, model: type[T], key: str, context: Any = None) -> T | None:
        if self._manifest is None or key not in self._manifest.data:
            return None
        return validate(model, self._manifest.data[key], self._manifest, (key,), f"[{key}]", self._problems, context)

    def _agent(self, runs_agent: bool) -> AgentTable | None:
        table = self._section(AgentTable, "agent")
        if runs_agent and (manifest := self._manifest) is not None:
            if "agent" not in manifest.data:
                message = "there is nothing to run: give traces, or set cmd under [agent] in suite.toml"
                self._problems.append(Problem(message, str(self._folder)))
            elif not (self._options.allow_exec or self._options.dry):
                message = "[agent]: cmd: this runs code; pass --allow-exec if you trust the suite"
                self._problems.append(manifest.problem(("agent", "cmd"), message))
        return table

    def _judging(self, judged: list[TomlFile]) -> JudgingTable | None:
        context = LoadContext(self._folder, str, dry=self._options.dry or not judged, offline=self._options.offline)
        table = self._section(JudgingTable, "judging", context)
        if self._manifest is not None and "judging" not in self._manifest.data:
            message = "judge: criteria need a judge; set model under [judging] in suite.toml"
            self._problems += [file.problem(("judge",), message) for file in judged]
        return table
