"""A session as its journal has it. Nothing else is remembered, so a restart changes no decision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from tracecheck._util.values import parse_json
from tracecheck.engine.secrets_seen import SecretsSeen
from tracecheck.guard.journal import Journal
from tracecheck.guard.ledger import Record, SessionLedger
from tracecheck.guard.policy import Policy
from tracecheck.guard.watch import GuardError, Watch
from tracecheck.llm.settings import ModelSettings
from tracecheck.rules.ruleset import RuleSet
from tracecheck.trace.malformed import SHAPE_ERRORS


class SessionState:
    """With `runs_in_session_folder`, conditions and gates go by the session's first working directory."""

    def __init__(self, journal: Journal, models: ModelSettings, *, runs_in_session_folder: bool) -> None:
        self.journal = journal
        self.ledger = SessionLedger()
        self._models = models
        self._runs_in_session_folder = runs_in_session_folder
        # None until the whole journal has been followed with it.
        self._policy: Policy | None = None
        self.watch: Watch
        self.secrets: SecretsSeen
        self._for_stop: Watch | None = None

    def catch_up(self, policy: Policy) -> None:
        """Raises GuardError and OSError."""
        was_following, self._policy = self._policy is policy, None
        lines, is_from_first = self.journal.news()
        if is_from_first or not was_following or not self._follow(lines):
            self._start_again(policy)
        self._policy = policy

    @property
    def lacks_watch_for_stop(self) -> bool:
        return self._for_stop is None and self._policy is not None and bool(self._policy.at_stops.rules)

    def prepare_for_stop(self, policy: Policy) -> None:
        """A stop uses up a watch, and a new one has to read the whole journal. This does that beforehand."""
        if self._for_stop is None and self.ledger.lines:
            self._for_stop = self._replayed(policy.at_stops, self._all_parsed())

    def take_watch_for_stop(self, policy: Policy) -> Watch | None:
        self.prepare_for_stop(policy)
        watch, self._for_stop = self._for_stop, None
        return watch

    def _follow(self, lines: list[bytes]) -> bool:
        """False if one of them corrects an earlier line, which monitors cannot take back."""
        ledger, corrections = self.ledger, self.ledger.corrections
        for text in lines:
            line = ledger.lines + 1
            record = self._parsed(line, text)
            with self._blaming(line):
                lapsing = ledger.take(record)
            if ledger.corrections != corrections:
                return False
            self.secrets.look_in(record)
            for watch in filter(None, (self.watch, self._for_stop)):
                for call in lapsing:
                    watch.give_up_on(call.id)
                if line not in ledger.skipped:
                    watch.feed(line, text, record)
        return True

    def _start_again(self, policy: Policy) -> None:
        self.ledger, self.secrets = SessionLedger(), SecretsSeen(policy.rule_set.read_options.quote)
        self._for_stop = None
        parsed = self._all_parsed()
        for line, _, record in parsed:
            with self._blaming(line):
                self.ledger.take(record)
            self.secrets.look_in(record)
        self.watch = self._replayed(policy.before_calls, parsed)

    def _replayed(self, rule_set: RuleSet, parsed: list[tuple[int, bytes, Record]]) -> Watch:
        """A new watch on all that has happened, without the calls that never ran."""
        ledger = self.ledger
        folder = ledger.first_folder if self._runs_in_session_folder else None
        watch = Watch(rule_set, self.journal.name, folder if folder and os.path.isdir(folder) else None, self._models)
        lapsing: dict[int, list[str]] = {}
        for call in ledger.lapsed.values():
            lapsing.setdefault(ledger.lapsed_at[call.line], []).append(call.id)
        for line, text, record in parsed:
            for call_id in lapsing.get(line, ()):
                watch.give_up_on(call_id)
            if line not in ledger.skipped:
                watch.feed(line, text, record)
        return watch

    def _all_parsed(self) -> list[tuple[int, bytes, Record]]:
        return [(line, text, self._parsed(line, text)) for line, text in enumerate(self.journal.lines(), 1)]

    def _parsed(self, line: int, text: bytes) -> Record:
        with self._blaming(line):
            record: Record = parse_json(text.decode())
            if (record["type"] == "start") != (line == 1) or record["type"] == "end":
                raise ValueError
        return record

    @contextmanager
    def _blaming(self, line: int) -> Iterator[None]:
        try:
            yield
        except (*SHAPE_ERRORS, ValueError):
            advice = "Remove the line, or the file to start afresh"
            raise GuardError(f"{self.journal.name}:{line}: the guard did not write this line. {advice}") from None
