"""What the guard has decided, as its journals record it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from pathlib import Path
from typing import Any, NamedTuple

from tracecheck._util.secrets import Concealer
from tracecheck._util.text import Quoter, shorten
from tracecheck._util.values import parse_json
from tracecheck.report.diagnostics import Problem

_LENGTH = 200


class PastDecision(NamedTuple):
    """`outcome` is "refused", "asked", "warned", or in log mode "would refuse" etc. `step` is a tool or "stop"."""

    time: str
    journal: Path
    line: int
    outcome: str
    step: str
    rules: tuple[str, ...]
    reason: str


class PastDecisions:
    """Only decisions other than a plain "allow" are kept."""

    def __init__(self, journals: Iterable[Path]) -> None:
        self.sessions = 0
        self.calls = 0
        self.problems: list[Problem] = []
        self._decisions: list[PastDecision] = []
        for journal in journals:
            self.sessions += 1
            for line, record in _records(journal, self.problems):
                self.calls += record.get("type") == "tool_call"
                if decision := _decision_in(record, journal, line):
                    self._decisions.append(decision)

    def __len__(self) -> int:
        return len(self._decisions)

    def counts(self) -> Counter[tuple[str, str]]:
        """By rule and outcome."""
        return Counter((rule, one.outcome) for one in self._decisions for rule in one.rules)

    def latest(self, count: int, quoters: Sequence[Quoter]) -> list[PastDecision]:
        """Oldest first. A value is hidden even if its session showed it to be a secret only later."""
        chosen = nlargest(count, self._decisions)[::-1]
        records = (record for journal in {one.journal for one in chosen} for _, record in _records(journal, []))
        concealer = Concealer({secret for record in records for one in quoters for secret in one.secrets_in(record)})

        def safe(text: str) -> str:
            text = concealer.hide(text)
            for quoter in quoters:
                text = quoter.redact(quoter.without_quoted_secrets(text))
            return shorten(text, _LENGTH)

        return [one._replace(step=safe(one.step), reason=safe(one.reason)) for one in chosen]


def journals_in(folder: Path, problems: list[Problem]) -> list[Path]:
    try:
        return sorted(folder / name for name in os.listdir(folder) if name.endswith(".jsonl"))
    except FileNotFoundError:
        return []
    except OSError as error:
        problems.append(Problem(f"cannot read this folder: {error.strerror}", str(folder)))
        return []


def _records(journal: Path, problems: list[Problem]) -> Iterator[tuple[int, dict[str, Any]]]:
    """A last line with no end is still being written."""
    try:
        if not journal.is_file():
            raise OSError(None, "it is not a plain file")
        with journal.open("rb") as lines:
            for number, text in enumerate(lines, 1):
                try:
                    record = parse_json(text.decode())
                except ValueError:
                    record = None
                if type(record) is dict:
                    yield number, record
                elif text.endswith(b"\n"):
                    problems.append(Problem("the guard did not write this line", str(journal), number))
    except OSError as error:
        problems.append(Problem(f"cannot read this journal: {error.strerror}", str(journal)))


def _decision_in(record: dict[str, Any], journal: Path, line: int) -> PastDecision | None:
    note = record.get("guard")
    if not isinstance(note, dict) or "action" not in note:
        return None
    opening, _, rest = str(note.get("reason", "")).partition("\n")
    action = str(note["action"])
    if action == "log":
        outcome = {"ask": "would ask", "warn": "would warn"}.get(str(note.get("would")), "would refuse")
    else:
        outcome = {"deny": "refused", "ask": "asked"}.get(action, "warned")
    rules = tuple(map(str, note["rules"])) if isinstance(note.get("rules"), list) else ()
    reason = rest.partition("\n")[0] if rules and rest else opening
    step = str(record.get("tool", "stop"))
    return PastDecision(str(record.get("time", "")), journal, line, outcome, step, rules or ("(not checked)",), reason)
