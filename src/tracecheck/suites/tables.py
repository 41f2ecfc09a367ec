"""The tables of an item and of a suite's manifest, other than rules and gates."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, PositiveInt, model_validator

from tracecheck._util.text import did_you_mean
from tracecheck.config.toml_file import KeyPath
from tracecheck.llm.settings import DEFAULT_MAX_TOKENS
from tracecheck.predicates.keys import Table
from tracecheck.predicates.where import as_json
from tracecheck.rules.gates.table import Milliseconds, ModelKey
from tracecheck.suites.item_files import is_json
from tracecheck.suites.report import Part, Provenance

CriterionName = Literal["language_quality", "answer_completeness", "tone", "operational_claim_integrity"]
_AS_META = 'have the agent command print it as metadata, and check that with a "meta" rule under [[expect.rules]]'
_AS_CALLS = 'check the tool calls with commands, events, or a "calls" rule under [[expect.rules]]'
_FRAMEWORK_EXPECT = {
    **dict.fromkeys(("case_state", "case_revision", "case_count", "workflow_state"), _AS_META),
    **dict.fromkeys(("interaction_status", "turn_phase", "understanding"), _AS_META),
    **dict.fromkeys(("acts", "target_resolution"), _AS_CALLS),
    "blocks": 'check the reply with a "text" rule under [[expect.rules]]',
}
_FRAMEWORK_TURN = dict.fromkeys(("reply", "origin", "external"), "say it in text, or pass it to the agent in setup")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _outcome(value: Any) -> Any:
    if value in ("succeeds", "fails"):
        return value
    if isinstance(value, dict) and list(value) == ["fails_with"]:
        if not isinstance(value["fails_with"], str) or not value["fails_with"].strip():
            raise ValueError("fails_with must be an error code, as a string that is not blank")
        return value
    hint = did_you_mean(value, ("succeeds", "fails")) if isinstance(value, str) else ""
    raise ValueError(f'must be "succeeds", "fails" or {{ fails_with = "CODE" }}{hint}')


def _plain(setup: dict[str, Any]) -> Any:
    if not is_json(setup):
        raise ValueError("holds nan or inf, which JSON cannot carry to the agent")
    return as_json(setup)


def _judge_table(value: Any) -> Any:
    if not isinstance(value, list | dict):
        raise ValueError('must be a list of criteria, such as ["tone"]')
    return {"criteria": value} if isinstance(value, list) else value


def _each_once(names: list[str]) -> list[str]:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f'"{name}" is listed twice')
    return names


def _program(argv: list[str]) -> list[str]:
    if not argv or not argv[0].strip() or any("\0" in word for word in argv):
        raise ValueError('must be a program and its arguments, such as ["python", "agent.py"]')
    return argv


Text = Annotated[str, AfterValidator(_not_blank)]


class TurnTable(Table):
    text: Text
    locale: str | None = None
    user_id: str | None = None


class ForbidTable(Table):
    commands: list[Text] = Field(default=[])
    events: list[Text] = Field(default=[])


class ExpectTable(Table):
    outcome: Annotated[str | dict[str, str], PlainValidator(_outcome)] | None = None
    commands: list[Text] | None = None
    events: list[Text] | None = None
    forbid: ForbidTable = Field(default_factory=ForbidTable)
    # The rule loader validates these.
    rules: Any = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        # An event is a command that succeeded, so a forbidden command cannot be an event either.
        clashes = [
            f"{key}: `{name}` is both required and forbidden"
            for key, required, forbidden in (
                ("commands", self.commands, self.forbid.commands),
                ("events", self.events, self.forbid.commands + self.forbid.events),
            )
            for name in dict.fromkeys(required or ())
            if name in forbidden
        ]
        if clashes:
            raise ValueError("; ".join(clashes))
        return self

    @property
    def stated(self) -> dict[str, Any]:
        """The keys that assert something, but for `rules`."""
        keys = {"outcome": self.outcome, "commands": self.commands, "events": self.events}
        forbid = {key: names for key, names in self.forbid if names}
        return {key: value for key, value in {**keys, "forbid": forbid or None}.items() if value is not None}


class CriteriaTable(Table):
    criteria: Annotated[list[CriterionName], AfterValidator(_each_once)] = Field(default=[])


class ProvenanceTable(Table):
    """None is unset: an item's own "authored" wins over the manifest."""

    setup: Provenance | None = None
    turn: Provenance | None = None
    expect: Provenance | None = None
    judge: Provenance | None = None


class ItemTable(Table):
    id: Text
    name: Text
    description: str | None = None
    tags: list[Text] = Field(default=[])
    setup: Annotated[dict[str, Any], AfterValidator(_plain)] = Field(default={})
    before: list[TurnTable] = Field(default=[])
    turn: TurnTable
    expect: ExpectTable = Field(default_factory=ExpectTable)
    judge: Annotated[CriteriaTable, BeforeValidator(_judge_table)] = Field(default_factory=CriteriaTable)
    provenance: ProvenanceTable = Field(default_factory=ProvenanceTable)

    def carries(self, part: Part) -> bool:
        expect = self.expect.stated or self.expect.rules
        return bool({"setup": self.setup, "turn": True, "expect": expect, "judge": self.judge.criteria}[part])


class AgentTable(Table):
    cmd: Annotated[list[str], AfterValidator(_program)]
    timeout_ms: Milliseconds = 300_000


class JudgingTable(Table):
    model: ModelKey
    votes_per_sample: PositiveInt = 1
    judge_every_sample: bool = False
    max_tokens: PositiveInt = DEFAULT_MAX_TOKENS
    timeout_ms: Milliseconds = 30_000


def take_foreign_keys(item: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """Remove the keys that deserve a better word than "unknown", and yield the place and the message of each."""
    if "rules" in item:
        del item["rules"]
        yield ("rules",), 'unknown key "rules"; an item\'s rules go under [[expect.rules]]'
    before = item["before"] if isinstance(item.get("before"), list) else []
    places: list[tuple[KeyPath, str, Any, dict[str, str]]] = [
        (("expect",), "expect", item.get("expect"), _FRAMEWORK_EXPECT),
        (("turn",), "turn", item.get("turn"), _FRAMEWORK_TURN),
        *((("before", index), f"before[{index + 1}]", turn, _FRAMEWORK_TURN) for index, turn in enumerate(before)),
    ]
    for path, label, table, hints in places:
        for key, hint in hints.items():
            if isinstance(table, dict) and key in table:
                del table[key]
                yield (*path, key), f"{label}.{key}: is specific to the turnframe framework; {hint}"
