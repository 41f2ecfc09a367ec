"""An item's digests, part by part.

Baselines store them, so the canonical form must never change. It leaves out whatever is at its default, so that a key
which a later release adds changes no digest.
"""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from tracecheck.config.definitions import Definitions
from tracecheck.config.load import Loader
from tracecheck.config.naming import Entry, WrittenTable
from tracecheck.config.tables import InputTable
from tracecheck.predicates.names import Names
from tracecheck.predicates.selector import Named, Selector
from tracecheck.predicates.where import as_json
from tracecheck.rules.gates.table import ConsistencyTable, JudgeTable
from tracecheck.suites.report import PARTS, Fingerprint, PartDigest, Provenance
from tracecheck.suites.tables import ItemTable, ProvenanceTable

_NO_VERDICT = ("id", "message", "live", "live_on_abstain")
# Defaults that have since changed. Stored digests go by these.
_FIRST_DEFAULTS: dict[tuple[type, str], Any] = {(JudgeTable, "max_tokens"): 256, (ConsistencyTable, "max_tokens"): 1024}


class Fingerprinter:
    """What the manifest adds to each `expect` digest is worked out once."""

    def __init__(self, manifest: Loader, rules: dict[str, Entry], provenance: ProvenanceTable) -> None:
        self._provenance = provenance
        self._shared = rules
        self._shared_digests = _rule_digests(rules)
        self._settings = {
            "gates": {name: _source_digest(gate, manifest.gate_sources[name]) for name, gate in manifest.gates.items()},
            "input": _keys(InputTable.model_construct(**manifest.input), manifest.written_input),
            "actions": manifest.definitions.written_actions,
            "names": _names(manifest.definitions),
            "models": {name: table.model_dump(exclude_defaults=True) for name, table in manifest.models.items()},
        }

    def of(self, item: ItemTable, rules: dict[str, Entry]) -> Fingerprint:
        """`rules` are all that the item is checked by."""
        shared = {name: value for name, value in self._shared_digests.items() if rules.get(name) is self._shared[name]}
        # An expectation has no source: its key stands for it.
        own = _rule_digests({name: entry for name, entry in rules.items() if name not in shared and entry.source.table})
        turns = item.model_dump(include={"turn", "before"}, exclude_defaults=True)
        forms = {
            "setup": item.setup,
            "turn": turns,
            "expect": item.expect.stated | _filled({"rules": shared | own, **self._settings}),
            "judge": _filled({"criteria": item.judge.criteria}),
        }
        parts = []
        for part in PARTS:
            inherited = getattr(self._provenance, part) if item.carries(part) else None
            provenance: Provenance = getattr(item.provenance, part) or inherited or "authored"
            parts.append(PartDigest(part=part, digest=_digest(forms[part]), provenance=provenance))
        return Fingerprint(parts=parts)


def _digest(value: Any) -> str:
    return hashlib.sha256(_json_text(as_json(value)).encode()).hexdigest()


def _json_text(value: Any) -> str:
    """By the standard library's encoder, since it spells numbers alike in every release."""
    return json.dumps(_whole_numbers(value), sort_keys=True, separators=(",", ":"))


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _filled(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value}


def _names(definitions: Definitions) -> dict[str, Any]:
    """`[let]` and `[remember]`. A table's selector may stand for named ones, which then count too."""
    if not definitions.has_expressions:
        return {}
    names = definitions.for_expressions
    written = names.written
    return written | {name: _keys(table, written[name]) for name, table in names.tables.items()}


def _rule_digests(rules: dict[str, Entry]) -> dict[str, str]:
    """Of each rule as it runs: after its override, and not at all if it is switched off."""
    return {
        name: _source_digest(entry.rule, entry.source)
        for name, entry in rules.items()
        if entry.rule is not None and entry.rule.enabled
    }


def _source_digest(table: BaseModel, source: WrittenTable) -> str:
    keys = {key: value for key, value in _keys(table, source.table).items() if key not in _NO_VERDICT}
    return _digest(_filled({"keys": keys, "files": {name: _content(text) for name, text in source.files.items()}}))


def _content(text: str) -> Any:
    """A schema's layout does not count, nor do the line endings that a checkout gives a file."""
    try:
        return {"json": _json_text(json.loads(text))}
    except (ValueError, RecursionError):
        return {"text": text.removeprefix("\ufeff").replace("\r\n", "\n")}


def _keys(table: BaseModel, written: dict[str, Any]) -> dict[str, Any]:
    """The keys that are not at their default."""
    return {
        field.alias or name: _form(value, written.get(field.alias or name))
        for name, field in type(table).model_fields.items()
        if name in table.model_fields_set
        and (value := getattr(table, name)) != _FIRST_DEFAULTS.get((type(table), name), field.default)
    }


def _form(value: Any, written: Any) -> Any:
    """What is compiled, such as a regex or a `where`, counts as it was written."""
    if isinstance(value, Selector):
        return _keys(value.keys, written if isinstance(written, dict) else {})
    if isinstance(value, Named):
        return list(map(_form, value.selectors, value.written))
    if isinstance(value, BaseModel):
        return _keys(value, written)
    if isinstance(value, Names):
        return list(value.written)
    if isinstance(value, list):
        return list(map(_form, value, written if isinstance(written, list) else [written]))
    return value if isinstance(value, str) else written
