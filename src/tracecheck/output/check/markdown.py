"""The report for a pull request or a job summary: the verdict, what could not be checked, the rules, the findings."""

import re
from collections.abc import Sequence

from tracecheck._util.text import counted
from tracecheck.output.check.table import FINDINGS_ON_A_PAGE, FINDINGS_PER_RULE, verdict_sentence
from tracecheck.output.common.markdown_blocks import (
    FINDING_BYTES,
    capped_table,
    fitting,
    more,
    name,
    place,
    problem_blocks,
    prose,
    shortened,
)
from tracecheck.output.common.page import inert
from tracecheck.report.findings import Finding
from tracecheck.report.report import CheckReport, RuleResult

DETAILS_SHOWN = 12
RELATED_SHOWN = 3


def render(report: CheckReport) -> str:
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


def _rule_table(rules: Sequence[RuleResult], blocking: set[str]) -> list[str]:
    with_skipped = any(rule.skipped for rule in rules)
    rows = [
        [
            name(rule.id),
            "**blocks**" if rule.id in blocking else "let through" if rule.findings else "",
            *(
                f"{runs:,}"
                for runs in (rule.passed, rule.failed, rule.abstained, *([rule.skipped] if with_skipped else []))
            ),
        ]
        for rule in rules
    ]
    return capped_table(
        ("Rule", "", "Runs passed", "Failed", "Abstained", *(["Skipped"] if with_skipped else [])), rows, "rule"
    )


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
    lines = [f"- {where}: {'**could not tell:** ' if finding.verdict == 'abstain' else ''}{prose(finding.message)}"]
    lines += [f"  {line}" for line in _diff(finding.detail)]
    lines += [
        f"  - see {name(f'line {related.exact_line} {related.pointer}'.rstrip())}: {prose(shortened(related.label))}"
        for related in finding.related[:RELATED_SHOWN]
    ]
    lines += [f"  - {line}" for line in more(len(finding.related) - RELATED_SHOWN, "place")]
    return "\n".join(lines)


def _diff(detail: Sequence[str]) -> list[str]:
    if not detail:
        return []
    lines = [*(inert(shortened(line)) for line in detail[:DETAILS_SHOWN]), *more(len(detail) - DETAILS_SHOWN, "line")]
    fence = "`" * max([3, *(len(ticks) + 1 for line in lines for ticks in re.findall("`+", line))])
    return [f"{fence}diff", *lines, fence]
