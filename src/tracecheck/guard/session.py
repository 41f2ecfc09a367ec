"""Decides on each step of one session, and records both."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tracecheck._util.faults import cause_of
from tracecheck._util.values import parse_json
from tracecheck.guard import reasons
from tracecheck.guard.decision import Decision
from tracecheck.guard.entries import as_line, declined, entry, result_of, surroundings
from tracecheck.guard.ledger import Record, SessionLedger
from tracecheck.guard.policy import Policy
from tracecheck.guard.sight import Sight
from tracecheck.guard.state import SessionState
from tracecheck.guard.steps import Attempt, LiveStep, LiveSubagent, Prompted, Responded, Returned, Stopping
from tracecheck.guard.watch import GuardError, StopFindings
from tracecheck.predicates.conditions.world import Facts


class Ruling(NamedTuple):
    """`notes` are for the model, with a result. `trouble` is for the person, if the guard failed."""

    decision: Decision = Decision()
    notes: list[str] = []  # noqa: RUF012
    trouble: str = ""


class GuardedSession:
    """It is safe across threads. `current_policy` is asked at each step, and returns one object until it changes."""

    def __init__(self, current_policy: Callable[[], Policy], state: SessionState, sight: Sight) -> None:
        self._current_policy = current_policy
        self._state = state
        self._sight = sight
        self._lock = threading.RLock()
        # What has happened, but could not be written. No call is judged without it.
        self._unwritten: deque[LiveStep] = deque()
        self._request = ""

    @contextmanager
    def reading(self) -> Iterator[SessionLedger]:
        """If the journal cannot be read, the ledger is the latest that could; `take` tells of that."""
        with self._lock:
            self.flush()
            yield self._state.ledger

    def journal_text(self) -> bytes:
        """Raises GuardError and OSError."""
        with self._writing(self._current_policy()):
            return b"".join(line + b"\n" for line in self._state.journal.lines())

    @property
    def has_unwritten_steps(self) -> bool:
        return bool(self._unwritten)

    def flush(self) -> None:
        """Try to write what could not be written before, and to read what others have written."""
        with suppress(OSError, GuardError), self._writing(self._current_policy()):
            pass

    def prepare_for_stop(self) -> None:
        """For a moment when nobody waits. If it fails, the stop does the work, and tells of the fault."""
        if self._state.lacks_watch_for_stop:
            with suppress(Exception), self._writing(policy := self._current_policy()):
                self._state.prepare_for_stop(policy)

    def take(self, step: LiveStep, request: str = "") -> Ruling:
        """It never raises. A `request` that was already answered gets that answer again."""
        policy = self._current_policy()
        try:
            if isinstance(step, Stopping):
                answer = self._stop(policy, step, request)
            else:
                answer = self._step(policy, step, request)
        except OSError as error:
            cause = f"{self._state.journal.name} cannot be written: {error.strerror or error}"
            return _failed(policy, step, "\n".join(filter(None, (policy.trouble, cause))))
        except GuardError as error:
            return _failed(policy, step, str(error))
        except Exception as error:
            return _failed(policy, step, cause_of(error))
        return answer._replace(trouble=policy.trouble) if policy.trouble else answer

    @contextmanager
    def _writing(self, policy: Policy, request: str = "") -> Iterator[None]:
        with self._lock, self._state.journal.locked():
            self._state.catch_up(policy)
            self._request = ""
            while self._unwritten:
                step = self._unwritten.popleft()
                try:
                    self._record(policy, step)
                except OSError:
                    self._unwritten.appendleft(step)
                    raise
            self._request = request
            yield

    def _step(self, policy: Policy, step: LiveStep, request: str) -> Ruling:
        with self._lock:
            try:
                with self._writing(policy, request):
                    return self._answered(request) or self._record(policy, step)
            except OSError:
                if not isinstance(step, Attempt) or reasons.on_failure(policy, "").allowed:
                    self._unwritten.append(step)
                raise

    def _answered(self, request: str) -> Ruling | None:
        note = self._state.ledger.notes_by_request.get(request)
        if note is None:
            return None
        return Ruling(Decision(note.get("action", "allow"), note.get("reason", "")), note.get("notes", []))

    def _record(self, policy: Policy, step: LiveStep) -> Ruling:
        ledger = self._set_scene(policy, step)
        if isinstance(step, Attempt):
            return self._attempt(policy, step)
        if isinstance(step, Returned):
            return self._returned(policy, step)
        if isinstance(step, Responded):
            usage = {"input_tokens": step.input_tokens, "output_tokens": step.output_tokens}
            self._write(policy, entry("model", step.agent, text=step.text, model=step.model, **usage))
        elif not isinstance(step, Prompted):
            self._write(policy, entry("compaction", step.agent))
        elif ledger.is_refusal(step.text, may_echo=step.may_echo):
            self._write(policy, entry("aside", text=step.text))
        elif step.by_button:
            self._write(policy, entry("user", step.agent, text=step.text, by_button=True))
        elif step.by_person and step.agent is None:
            self._write(policy, *declined(ledger.open_of(None)), entry("user", text=step.text))
        else:
            self._write(policy, entry("system", step.agent, text=step.text))
        return Ruling()

    def _attempt(self, policy: Policy, step: Attempt) -> Ruling:
        state, line = self._state, self._state.ledger.lines + 1
        call_id = state.ledger.free_id(step.id, line)
        # Through JSON and back, so that the rules see just what `run` will.
        text = as_line(entry("tool_call", step.agent, id=call_id, tool=step.tool, alias=step.alias, args=step.args))
        record = parse_json(text.decode())
        if type(step.tool) is not str or not step.tool:
            raise GuardError("a call needs a tool name")
        facts: Facts = {}
        call = state.watch.call_at(line, text, record["tool"], record["args"], step.alias, record.get("agent"))
        findings = state.watch.against_call(call, policy.on_files_before(call), facts)
        if findings:  # else the record is searched only once, when it has been written
            state.secrets.look_in(record)
            findings = state.secrets.hide_in(findings)
        can_ask = step.can_ask or step.asks_first
        decision, note = reasons.on_call(policy, findings, can_ask=can_ask, approved=step.approved)
        if known := {question: answer for question, answer in facts.items() if type(answer) is bool}:
            note["facts"] = known
        record |= {"args": step.args}
        if decision.action == "deny" or (decision.action == "ask" and not step.can_ask):
            record |= {"ok": False, "denied": True, "output": decision.reason}
        elif warning := reasons.warnings_among(policy, findings):
            note["warning"] = warning
        self._write(policy, record, note=note)
        return Ruling(decision)

    def _returned(self, policy: Policy, step: Returned) -> Ruling:
        ledger = self._state.ledger
        call = ledger.awaiting(step.id, step.tool, step.args)
        if call is not None:
            notes = [call.note["warning"]] if "warning" in call.note else []
            self._write(policy, result_of(call.id, step), note={"notes": notes} if notes else None)
            return Ruling(notes=notes + self._injections(policy, step.agent, notes))
        refused = ledger.refused.get(step.id or "")
        tool, args = (step.tool, step.args) if refused is None else (refused.tool, refused.args)
        was_told = step.id in ledger.answered
        # Some frameworks report a refusal as a result. A hook's result, though, means that the call ran regardless.
        if was_told or (refused and (step.denied or (step.tool is None and refused.note.get("action") != "ask"))):
            return Ruling()
        if not tool:
            raise GuardError(f"no open call has the id {policy.rule_set.read_options.quote.value(step.id)}")
        call_id = ledger.free_id(step.id, ledger.lines + 1)
        unseen = entry("tool_call", step.agent, id=call_id, tool=tool, alias=step.alias, args=args)
        self._write(policy, unseen, result_of(call_id, step))
        return Ruling(notes=self._injections(policy, step.agent, []))

    def _injections(self, policy: Policy, agent: LiveSubagent | None, earlier_notes: list[str]) -> list[str]:
        """What was true is recorded, since a condition on files or commands cannot be worked out again later."""
        before = self._state.ledger.true_conditions.get(agent, [])
        true = [one for one in policy.rule_set.injections if self._state.watch.holds(one.when)]
        texts = [one.text for one in true if one.when.text not in before]
        if (now := [one.when.text for one in true]) != before and not policy.trouble:
            note = {"true": now, "notes": earlier_notes + texts}
            self._write(policy, entry("aside", agent, text="\n".join(texts)), note=note)
        return texts

    def _stop(self, policy: Policy, step: Stopping, request: str) -> Ruling:
        state, watch = self._state, None
        with self._writing(policy):
            if (answered := self._answered(request)) is not None:
                return answered
            ledger = self._set_scene(policy, step)
            if step.text is not None and (step.agent is not None or step.text != ledger.last_text):
                self._write(policy, entry("model", step.agent, text=step.text, model=step.model))
            if asked := declined(state.ledger.open_of(step.agent)):
                self._write(policy, *asked)
            if step.agent is None and policy.at_stops.rules:
                watch = state.take_watch_for_stop(policy)
            line = state.ledger.lines + 1
        # Gates may be slow, and other hooks must not wait for them.
        curable, unseen, errors = StopFindings([], [], []) if watch is None else watch.against_stop(line)
        with self._writing(policy, request):
            state.secrets.hide_in(curable + unseen)
            decision, note = reasons.on_stop(policy, curable, unseen, len(state.ledger.refused_answers))
            self._write(policy, entry("aside", step.agent, text=""), note={"at": "stop", **note})
        return Ruling(decision, trouble="\n".join(errors))

    def _set_scene(self, policy: Policy, step: LiveStep) -> SessionLedger:
        if records := surroundings(step, self._state.ledger, self._sight):
            self._state.journal.append(list(map(as_line, records)))
            self._state.catch_up(policy)
        return self._state.ledger

    def _write(self, policy: Policy, *records: Record, note: Record | None = None) -> None:
        """The note goes on the last record."""
        if note := (note or {}) | ({"request": self._request} if self._request else {}):
            records[-1]["guard"] = note
        self._state.journal.append(list(map(as_line, records)))
        self._state.catch_up(policy)


def _failed(policy: Policy, step: LiveStep, cause: str) -> Ruling:
    decision = reasons.on_failure(policy, cause) if isinstance(step, Attempt) else Decision()
    return Ruling(decision, trouble=cause)
