"""Refusing a call before it is made."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tracecheck.api.checks import Report, Rules, StrPath, as_loaded, options_for, run_check
from tracecheck.guard.decision import Decision
from tracecheck.guard.journal import FileJournal, MemoryJournal
from tracecheck.guard.policy import Policy
from tracecheck.guard.session import GuardedSession, Ruling
from tracecheck.guard.sight import IN_PROCESS
from tracecheck.guard.state import SessionState
from tracecheck.guard.steps import Attempt, LiveStep, Prompted, Responded, Returned, Stopping
from tracecheck.inputs.sources import Source

_NO_ARGS: Any = {}


class Guard:
    """Guards one conversation. Tell it what happens, and ask it before each call and stop. It is safe across threads.

    With `journal`, the events go to that file as a native trace, and a later Guard goes on from it.
    If the guard itself fails, a call is decided by `on_error`, and a RuntimeWarning gives the cause.
    """

    __slots__ = ("_journal", "_meta", "_options", "_policy", "_rules", "_session")

    def __init__(
        self, rules: Rules | StrPath, *, meta: Mapping[str, Any] | None = None, journal: StrPath | None = None
    ) -> None:
        self._rules = as_loaded(rules)
        self._options = options_for(self._rules, "native")
        self._policy = policy = Policy(self._rules._rule_set, IN_PROCESS)
        self._meta = dict(meta or {})
        self._journal = MemoryJournal() if journal is None else FileJournal(Path(journal).absolute())
        state = SessionState(self._journal, self._options.models, runs_in_session_folder=False)
        self._session = GuardedSession(lambda: policy, state, IN_PROCESS)

    @property
    def unenforced(self) -> dict[str, str]:
        """The rules that a guard cannot enforce, or not in full, each with the reason. `finish` still checks them."""
        return {limit.rule: limit.why for limit in self._policy.limits}

    def system(self, text: str) -> None:
        self._take(Prompted(_text(text), by_person=False))

    def user(self, text: str) -> None:
        self._take(Prompted(_text(text)))

    def model(
        self, text: str, *, model: str | None = None, input_tokens: int | None = None, output_tokens: int | None = None
    ) -> None:
        """Call it for each response, before its calls."""
        for count in (input_tokens, output_tokens):
            if count is not None and (type(count) is not int or not 0 <= count < 2**53):
                raise ValueError("tokens must be whole numbers from 0 and below 2**53, or None")
        self._take(Responded(_text(text or ""), model, input_tokens, output_tokens))

    def before(self, tool: str, args: Any = _NO_ARGS, *, id: str | None = None, approved: bool = False) -> Decision:
        """Make the call only if this is `allowed`. After an "ask" and a person's yes, ask again with `approved`."""
        return self._take(Attempt(tool, args, _id(id), asks_first=True, approved=approved)).decision

    def after(self, id: str | None, output: Any = None, *, ok: bool | None = None) -> list[str]:
        """Texts to show to the model. With no `ok`, the output tells. The result of a refused call is ignored."""
        return list(self._take(Returned(_id(id), output, None if ok is None else bool(ok))).notes)

    def stop(self, text: str | None = None) -> Decision:
        """`text` is the answer, unless `model` had it. If this is not `allowed`, give the model the reason."""
        answer = self._take(Stopping(None if text is None else _text(text)))
        if answer.trouble and answer.decision.action == "allow":
            return Decision("warn", f"tracecheck could not check this stop: {answer.trouble}", answer.decision.findings)
        return answer.decision

    def finish(self) -> Report:
        """Every rule's verdict on the conversation so far, without the calls that were refused.

        Raises OSError if the journal cannot be read, and RuntimeError if it is damaged.
        """
        rule_set = self._rules._rule_set
        reading = replace(rule_set.read_options, skip_denied=True, input_map=None, ignore_types=frozenset())
        rules = Rules(replace(rule_set, read_options=reading))
        return Report(run_check(rules, Source(self._journal.name, data=self._session.journal_text()), self._options))

    def _take(self, step: LiveStep) -> Ruling:
        answer = self._session.take(replace(step, meta=self._meta))
        if answer.trouble:
            warnings.warn(f"tracecheck: {answer.trouble}", RuntimeWarning, stacklevel=3)
        return answer


def _text(text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    return text


def _id(call_id: Any) -> str | None:
    return None if call_id is None else str(call_id)
