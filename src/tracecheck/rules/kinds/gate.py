from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

from pydantic import Field

from tracecheck._util.fields import MISSING
from tracecheck._util.secrets import REDACTED
from tracecheck._util.values import compact
from tracecheck.actions.arguments import unreadable
from tracecheck.predicates.keys import FieldKey
from tracecheck.report.report import GateResult, GateTotals
from tracecheck.rules.base import CallRule, Example, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.gates.base import Candidate, Outcome
from tracecheck.rules.hit import Located
from tracecheck.rules.monitor import GateLog, Monitor
from tracecheck.trace.events import Call, Message, Result, Turn
from tracecheck.trace.gaps import CALLS, NOTHING
from tracecheck.trace.origin import Place

TEXT_LENGTH = 500
_CODES = frozenset({"candidate_holds_secret", "gate_crash", "gate_disabled", "timeout"})


class Gate(CallRule):
    """The gate passes on the final text, or on `field` of each selected call.

    `gate` is the id of a `[[gate]]` table, or the built-in `non-empty` or `json-valid`. A gate that no rule names
    checks every run's final text. A rule that sets no `on_abstain` takes its gate's. For a command or a model, the run
    is held in memory, since it is sent as the request.
    """

    example = Example(
        preamble='[[gate]]\nid = "ticket"\nschema = { type = "object", required = ["title"] }',
        rule='gate = "ticket"\ntool = "save"\nfield = "body"',
        failing='{"type":"tool_call","tool":"save","args":{"body":"{}"},"ok":true}',
        passing='{"type":"tool_call","tool":"save","args":{"body":{"title":"Late parcel"}},"ok":true}',
    )

    gate: str = Field(description="The gate's id.")
    field: FieldKey | None = Field(
        default=None, description="The argument to check; other values than strings go as JSON. Absent: all arguments."
    )

    @property
    def on_calls(self) -> bool:
        return self.field is not None or not self.selects_everything

    def traits(self) -> Traits:
        return Traits(
            passes_idle=self.on_calls,
            pass_needs=CALLS if self.on_calls else NOTHING,
            judges_calls=False,
            judges_stops=not self.on_calls,
            gate=self.gate,
        )

    def monitor(self) -> type["GateMonitor"]:
        return GateMonitor


class _Job(NamedTuple):
    at: Place
    subject: str
    text: str
    outcome: Outcome | Future[Outcome]


class GateMonitor(Monitor[Gate]):
    def __init__(self, rule: Gate, context: Context) -> None:
        super().__init__(rule, context)
        assert context.services.gates is not None
        self.runner = context.services.gates
        self.on_calls = rule.on_calls
        self.keeps_request = self.runner.needs_request(rule.gate)
        self.system: list[str] = []
        self.messages: list[dict[str, Any]] = []
        self.before_last_turn = 0
        self.held: list[tuple[Located, str, str, int]] = []
        self.jobs: deque[_Job] = deque()
        self.gate_log: GateLog = GateLog([], GateTotals())

    def on_message(self, message: Message) -> None:
        if message.role == "user":
            self._remember("user", message.text)
        elif self.keeps_request:
            self.system.append(message.text)

    def on_turn(self, turn: Turn) -> None:
        self.before_last_turn = len(self.messages)
        self._remember("assistant", turn.text)

    def on_call(self, call: Call) -> None:
        if self.on_calls:
            self._check_call(call)
        if self.keeps_request:
            self._remember(
                "assistant", [{"type": "tool_use", "id": str(call.index + 1), "name": call.tool, "input": call.args}]
            )

    def on_result(self, result: Result) -> None:
        if self.keeps_request and result.answered:
            block = {
                "tool_use_id": str(result.call.index + 1),
                "content": "" if result.output is None else _as_text(result.output),
                "is_error": result.ok is False,
            }
            self._remember("user", [{"type": "tool_result", **block}])

    def on_end(self) -> None:
        run = self.run
        for held in self.held:
            self._submit(*held)
        if self.on_calls:
            return
        if not run.final_text and (gap := run.why_text_is_hidden):
            self.abstain(run.last, f"cannot see the final text: {gap}")
        else:
            asked = self.before_last_turn if run.final_text else len(self.messages)
            self._submit(run.last_turn or run, "the final text", run.final_text, asked)

    def settle(self, *, wait: bool) -> bool:
        while self.jobs and (wait or isinstance(self.jobs[0].outcome, Outcome) or self.jobs[0].outcome.done()):
            self._record(self.jobs.popleft())
        return not self.jobs

    def _remember(self, role: str, content: Any) -> None:
        if self.keeps_request and content:
            self.messages.append({"role": role, "content": content})

    def _check_call(self, call: Call) -> None:
        rule = self.rule
        selected = rule.selector.selects(call, self.context)
        if selected is False or self.is_outside(call):
            return
        doubt = unreadable(call.args) if selected is True else selected
        value = call.args if rule.field is None else rule.field.get(call.args)
        if doubt is not None:
            self.cannot_tell(call, doubt)
        elif value is MISSING:
            self.fail(call, f"{rule.field} is missing from {self.show(call)}")
        else:
            asked = self.before_last_turn if self.run.model_calls else len(self.messages)
            job = (call, f"{rule.field or 'the arguments'} of {self.name(call)}", _as_text(value), asked)
            if rule.when is None:
                self._submit(*job)
            else:  # the rule may yet be skipped, and then nothing must have been run
                self.held.append(job)

    def _submit(self, at: Located, subject: str, text: str, asked: int) -> None:
        turn = self.run.last_turn
        model = None if turn is None else turn.model
        candidate = Candidate(text, model, "\n\n".join(self.system) or None, self.messages[:asked])
        self.jobs.append(_Job(at.place, subject, text, self.runner.submit(self.rule.gate, candidate)))
        if len(self.jobs) > self.runner.most_waiting:
            self._record(self.jobs.popleft())

    def _record(self, job: _Job) -> None:
        outcome = job.outcome if isinstance(job.outcome, Outcome) else job.outcome.result()
        rule, run = self.rule, self.run
        reason, evidence = (
            self._safe(outcome.reason, job, keep_end=False),
            self._safe(outcome.evidence, job, keep_end=True),
        )
        result = GateResult(
            id=rule.id,
            gate=rule.gate,
            verdict=outcome.verdict,
            score=outcome.score,
            reason=reason,
            evidence=evidence,
            input_tokens=outcome.input_tokens,
            output_tokens=outcome.output_tokens,
            file=job.at.file,
            line=job.at.line,
            pointer=job.at.pointer,
            run=run.label,
        )
        self.gate_log.totals.count(result)
        if len(self.gate_log.results) < self.context.services.max_hits:
            self.gate_log.results.append(result)
        if outcome.verdict == "pass":
            return
        score = "" if outcome.score is None else f" with score {outcome.score:.2f}"
        why = f": {reason}" if reason else ""
        detail: tuple[str, ...] = (f"  {evidence}",) if evidence else ()
        if outcome.verdict == "fail":
            detail = (f"  candidate: {self.quote(job.text)}", *detail)
            self.fail(job.at, f"{job.subject} failed the gate {rule.gate}{score}{why}", detail=detail)
        else:
            self.abstain(job.at, f"the gate {rule.gate} abstained on {job.subject}{why}", detail=detail)

    def _safe(self, text: str | None, job: _Job, *, keep_end: bool) -> str | None:
        """A gate may echo any part of a candidate that holds a secret. Of long output, the end says most."""
        if not text:
            return None
        quote = self.context.quote
        if quote.holds_secret(text) or (text not in _CODES and quote.holds_secret(job.text)):
            return REDACTED
        text = " ".join(text.split())
        if keep_end and len(text) > TEXT_LENGTH:
            text = f"{text[:40]}…{text[41 - TEXT_LENGTH :]}"
        return quote.text(text, TEXT_LENGTH)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)
