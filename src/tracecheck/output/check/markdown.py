"""The report for a pull request or a job summary: the verdict, what could not be checked, the rules, the findings."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from tracecheck._util.text import counted, printable, shorten
from tracecheck.output.check.table import FINDINGS_ON_A_PAGE, FINDINGS_PER_RULE, verdict_sentence
from tracecheck.output.common.markdown_text import code, escape, table
from tracecheck.output.common.page import PROBLEMS_SHOWN, inert
from tracecheck.report.diagnostics import Problem
from tracecheck.report.report import Finding, Report, RuleResult

# Each section has its own budget, so none crowds out another. Errors, warnings, a table and the findings together
# fit in a GitHub comment, whose limit is 65,536.
PROBLEM_BYTES = 7_000
TABLE_BYTES = 12_000
FINDING_BYTES = 34_000
ROWS_SHOWN = 60
DETAILS_SHOWN = 12
RELATED_SHOWN = 3
NAME_LENGTH = 200
TEXT_LENGTH = 800


def render(report: Report) -> str:
    blocks = [f"### {report.verdict.upper()}: {verdict_sentence(report)}"]
    blocks += problem_blocks(report.errors, report.warnings)
    by_rule: dict[str, list[Finding]] = {}
    for finding in sorted(report.findings, key=lambda finding: (not finding.blocking, finding.verdict != "fail")):
        by_rule.setdefault(finding.id, []).append(finding)
    blocking = {rule_id for rule_id, findings in by_rule.items() if findings[0].blocking}
    rules = sorted(report.rules, key=lambda rule: (rule.id not in blocking, not rule.findings))
    if report.runs:
        blocks += ["#### Rules", *_rule_table(rules, blocking)]
    with_findings = [rule for rule in rules if rule.id in by_rule]
    each = max(1, min(FINDINGS_PER_RULE, FINDINGS_ON_A_PAGE // max(len(by_rule), 1)))
    share = FINDING_BYTES // (len(by_rule) + 1)
    groups = fitting((_group(rule, by_rule[rule.id][:each], share) for rule in with_findings), FINDING_BYTES)
    blocks += [*groups, *more(len(with_findings) - len(groups), "rule", " with findings")]
    return "\n\n".join(blocks) + "\n"


def problem_blocks(errors: Sequence[Problem], warnings: Sequence[Problem]) -> list[str]:
    blocks = []
    for kind, problems in (("error", errors), ("warning", warnings)):
        if problems:
            lines = fitting((f"- {prose(str(problem))}" for problem in problems[:PROBLEMS_SHOWN]), PROBLEM_BYTES)
            blocks += [f"#### {kind.title()}s", "\n".join(lines), *more(len(problems) - len(lines), kind)]
    return blocks


def capped_table(header: Sequence[str], rows: Sequence[Sequence[str]], noun: str) -> list[str]:
    shown = len(fitting((f"| {' | '.join(row)} |" for row in islice(rows, ROWS_SHOWN)), TABLE_BYTES))
    return [table(header, rows[:shown]), *more(len(rows) - shown, noun)]


def fitting(pieces: Iterable[str], budget: int) -> list[str]:
    """The first pieces that fit in so many bytes, each with a blank line. Never none: one piece has a bounded size."""
    kept: list[str] = []
    for piece in pieces:
        budget -= len(piece.encode()) + 2
        if budget < 0 and kept:
            break
        kept.append(piece)
    return kept


def more(count: int, noun: str, which: str = "") -> list[str]:
    return [f"… and {counted(count, f'more {noun}')}{which}; see the JSON report."] if count > 0 else []


def prose(text: str) -> str:
    return escape(shorten(printable(" ".join(text.split("\n"))), TEXT_LENGTH))


def name(text: str) -> str:
    return code(_short(text))


def place(file: str, line: int, pointer: str) -> str:
    return code(f"{_short(file)}:{line} {_short(pointer)}".rstrip())


def _short(text: str) -> str:
    return shorten(printable(text), NAME_LENGTH)


def _rule_table(rules: Sequence[RuleResult], blocking: set[str]) -> list[str]:
    with_skipped = any(rule.skipped for rule in rules)
    rows = [
        [
            name(rule.id),
            "**blocks**" if rule.id in blocking else "let through" if rule.findings else "",
            *(f"{runs:,}" for runs in (rule.passed, rule.failed, rule.abstained, *[rule.skipped] * with_skipped)),
        ]
        for rule in rules
    ]
    return capped_table(("Rule", "", "Runs passed", "Failed", "Abstained", *["Skipped"] * with_skipped), rows, "rule")


def _group(rule: RuleResult, findings: Sequence[Finding], budget: int) -> str:
    counts = f"{counted(rule.findings, 'finding')} in {counted(rule.failed + rule.abstained, 'run')}"
    shown = fitting(map(_finding, findings), budget)
    return "\n\n".join(
        [
            f"#### {name(rule.id)}: {counts}{'' if findings[0].blocking else ', let through'}",
            *([f"**Advice:** {prose(rule.advice)}"] if rule.advice else []),
            "\n".join(shown),
            *more(rule.findings - len(shown), "finding"),
        ]
    )


def _finding(finding: Finding) -> str:
    where = f"{place(finding.file, finding.exact_line, finding.pointer)}, run {name(finding.run)}"
    lines = [f"- {where}: {'**could not tell:** ' * (finding.verdict == 'abstain')}{prose(finding.message)}"]
    lines += [f"  {line}" for line in _diff(finding.detail)]
    lines += [
        f"  - see {name(f'line {related.exact_line} {related.pointer}'.rstrip())}: {prose(_short(related.label))}"
        for related in finding.related[:RELATED_SHOWN]
    ]
    lines += [f"  - {line}" for line in more(len(finding.related) - RELATED_SHOWN, "place")]
    return "\n".join(lines)


def _diff(detail: Sequence[str]) -> list[str]:
    if not detail:
        return []
    lines = [*(inert(_short(line)) for line in detail[:DETAILS_SHOWN]), *more(len(detail) - DETAILS_SHOWN, "line")]
    fence = "`" * max([3, *(len(ticks) + 1 for line in lines for ticks in re.findall("`+", line))])
    return [f"{fence}diff", *lines, fence]
