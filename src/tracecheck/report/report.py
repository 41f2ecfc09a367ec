"""The result of a check. Outputs see nothing else."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from tracecheck.report.diagnostics import Problem

if TYPE_CHECKING:
    from tracecheck.report.detail import RunDetail
    from tracecheck.report.identity import Identity

Severity = Literal["error", "warning"]
OnAbstain = Literal["fail_closed", "fail_open"]
Verdict = Literal["fail", "abstain"]


@dataclass(frozen=True, slots=True)
class Related:
    """Another place in the same file that explains a finding."""

    label: str
    line: int
    pointer: str
    exact_line: int


@dataclass(slots=True)
class Finding:
    """One place where a rule failed, or could not tell.

    `line` is where the record starts and `pointer` leads into it. `exact_line` is the line of the value
    pointed at, which differs only in a pretty-printed record.
    """

    id: str
    rule: str
    verdict: Verdict
    severity: Severity
    blocking: bool
    file: str
    line: int
    pointer: str
    exact_line: int
    run: str
    message: str
    advice: str | None = None
    related: tuple[Related, ...] = ()
    detail: tuple[str, ...] = ()
    _identity: str = field(default="", repr=False)
    _unnamed_run: bool = field(default=False, repr=False)


def identity_of(finding: Finding) -> str:
    """A digest that survives moved lines and new wording. It is set only for the outputs that need it."""
    return finding._identity


class GateResult(NamedTuple):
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


@dataclass(slots=True)
class GateTotals:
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


@dataclass(slots=True)
class RuleResult:
    """How one rule fared. `findings` counts findings; the other figures count runs."""

    id: str
    rule: str
    severity: Severity
    advice: str | None
    passed: int = 0
    failed: int = 0
    abstained: int = 0
    skipped: int = 0
    findings: int = 0
    # What this kind of rule means, in paragraphs; the first is one sentence.
    description: str = ""


@dataclass(slots=True)
class RuleInFile:
    """How one rule fared in one file. `failed`, `abstained` and `skipped` count runs."""

    failed: int = 0
    abstained: int = 0
    skipped: int = 0
    findings: int = 0
    blocking_findings: int = 0


@dataclass(slots=True)
class FileResult:
    """A rule that is not in `rules` passed on every run of the file."""

    runs: int = 0
    has_errors: bool = False
    rules: dict[str, RuleInFile] = field(default_factory=dict)


@dataclass(slots=True)
class Report:
    files: int = 0
    runs: int = 0
    failed_runs: int = 0
    blocking_findings: int = 0
    warnings_let_through: int = 0
    abstains_let_through: int = 0
    rules: list[RuleResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # How often each identity in the baseline was found. These findings are in no other figure.
    known: Counter["Identity"] = field(default_factory=Counter)
    by_file: dict[str, FileResult] = field(default_factory=dict)
    # Failing runs step by step, when an output asks for them.
    details: list["RunDetail"] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    gate_totals: dict[str, GateTotals] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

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
        return int(self.failed_runs > 0)

    @property
    def verdict(self) -> str:
        return ("pass", "fail", "error")[self.exit_code]
