"""The result of a check. Outputs see nothing else."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from tracecheck.report.commits import CommitRange
from tracecheck.report.diagnostics import Problem
from tracecheck.report.findings import Cause, Finding, Severity
from tracecheck.report.identity import Identity

if TYPE_CHECKING:
    from tracecheck.report.detail import RunDetail

MAX_CAUSES = 1000
OTHER_CAUSES = Cause("other causes, too many to tell apart", "")


class GateResult(Struct, frozen=True):
    """What a gate said of one candidate, passes included."""

    id: str
    gate: str
    verdict: str
    score: float | None
    reason: str | None
    evidence: str | None
    input_tokens: int | None
    output_tokens: int | None
    file: str
    line: int
    pointer: str
    run: str


class GateTotals(Struct):
    checked: int = 0
    scored: int = 0
    score_sum: float = 0
    tokens: int = 0

    def count(self, result: GateResult) -> None:
        tokens = (result.input_tokens or 0) + (result.output_tokens or 0)
        self.add(GateTotals(1, result.score is not None, result.score or 0, tokens))

    def add(self, other: "GateTotals") -> None:
        self.checked += other.checked
        self.scored += other.scored
        self.score_sum += other.score_sum
        self.tokens += other.tokens


class CauseTotals(Struct):
    """The abstains of one cause. `rules` counts them by rule, and `unshown` names what the runs do not show."""

    runs: int = 0
    blocking: int = 0
    rules: Counter[str] = field(default_factory=Counter)
    unshown: set[str] = field(default_factory=set)

    def add(self, other: "CauseTotals") -> None:
        self.runs += other.runs
        self.blocking += other.blocking
        self.rules.update(other.rules)
        self.unshown |= other.unshown


class RuleResult(Struct):
    """How one rule fared. `findings` and `abstains` count findings; the other figures count runs, each run once.

    A run is `known` if the baseline has all its findings, `waived` if waivers let them all through, and
    `unreadable` if it would have passed but for a bad line.
    """

    id: str
    rule: str
    severity: Severity
    advice: str | None
    passed: int = 0
    failed: int = 0
    abstained: int = 0
    skipped: int = 0
    known: int = 0
    unreadable: int = 0
    findings: int = 0
    abstains: int = 0
    waived: int = 0
    # Calls, for a rule that `counts_checked`.
    checked: int = 0
    counts_checked: bool = False
    # What this kind of rule means, in paragraphs; the first is one sentence.
    description: str = ""


class RuleInFile(Struct):
    """How one rule fared in one file. `failed`, `abstained`, `skipped` and `known` count runs."""

    failed: int = 0
    abstained: int = 0
    skipped: int = 0
    findings: int = 0
    blocking_findings: int = 0
    known: int = 0


class FileResult(Struct):
    """A rule that is not in `rules` has no finding in the file."""

    runs: int = 0
    has_errors: bool = False
    rules: dict[str, RuleInFile] = field(default_factory=dict)


class Group(Struct):
    """The runs whose metadata has one value, which is None for those that have none."""

    value: Any
    runs: int = 0
    failed_runs: int = 0


class CheckReport(Struct):
    files: int = 0
    runs: int = 0
    failed_runs: int = 0
    blocking_findings: int = 0
    warnings_let_through: int = 0
    abstains_let_through: int = 0
    rules: list[RuleResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # How often each identity in the baseline was found. These are not among the findings.
    known: Counter[Identity] = field(default_factory=Counter)
    by_file: dict[str, FileResult] = field(default_factory=dict)
    # Failing runs step by step, when an output asks for them.
    details: "list[RunDetail]" = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    gate_totals: dict[str, GateTotals] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    causes: dict[Cause, CauseTotals] = field(default_factory=dict)
    # Runs with an unreadable line and no blocking finding: they have neither passed nor failed.
    unreadable_runs: int = 0
    waived_findings: int = 0
    waivers_used: set[int] = field(default_factory=set)
    group_by: str | None = None
    # By the value's canonical text, and in the order of the values once the report is finished.
    groups: dict[str, Group] = field(default_factory=dict)
    commits: CommitRange | None = None
    # Those that have no session, where one is required.
    failed_commits: int = 0

    def totals_of(self, cause: Cause) -> CauseTotals:
        if cause not in self.causes and len(self.causes) >= MAX_CAUSES:
            cause = OTHER_CAUSES
        return self.causes.get(cause) or self.causes.setdefault(cause, CauseTotals())

    @property
    def known_findings(self) -> int:
        return self.known.total()

    @property
    def total_findings(self) -> int:
        """Exact, even where `findings` was capped."""
        return self.blocking_findings + self.warnings_let_through + self.abstains_let_through

    @property
    def exit_code(self) -> int:
        """Decided here alone, so that no output format can change it."""
        if self.errors or not self.runs:
            return 2
        return int(self.failed_runs > 0 or self.failed_commits > 0)

    @property
    def verdict(self) -> str:
        return ("pass", "fail", "error")[self.exit_code]
