"""The report for a pull request or a job summary: the verdict, what could not be checked, the rules, the findings."""

import re
from collections.abc import Sequence

from tracecheck._util.text import counted
from tracecheck.output.check.gaps import ENTRIES_SHOWN, PLACES_SHOWN, GapEntry, gap_entries
from tracecheck.output.check.wording import (
    checked_column,
    failed_of,
    failures_by_rule,
    group_rows,
    rare_columns,
    verdict_sentence,
)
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
from tracecheck.report.commits import SHORT_ID
from tracecheck.report.findings import Finding
from tracecheck.report.report import CheckReport, RuleResult

DETAILS_SHOWN = 12
RELATED_SHOWN = 3
RULES_NAMED = 12
# Of FINDING_BYTES.
GAP_BYTES = 10_000


def render(report: CheckReport) -> str:
    blocks = [f"### {report.verdict.upper()}: {verdict_sentence(report)}"]
    blocks += problem_blocks(report.errors, report.warnings)
    blocking = {finding.id for finding in report.findings if finding.blocking}
    rules = sorted(report.rules, key=lambda rule: (rule.id not in blocking, not rule.findings))
    if report.runs:
        blocks += ["#### Rules", *_rule_table(rules, blocking)]
    if report.groups:
        rows = [[name(value), *figures] for value, *figures in group_rows(report)]
        blocks += capped_table((name(str(report.group_by)), "Runs", "Failed", "Share"), rows, "value")
    by_rule, each = failures_by_rule(report)
    with_findings = [rule for rule in rules if rule.id in by_rule]
    entries = gap_entries(report)
    gaps = fitting(map(_gap, entries[:ENTRIES_SHOWN]), GAP_BYTES)
    budget = FINDING_BYTES - sum(len(gap.encode()) for gap in gaps)
    share = budget // (len(by_rule) + 1)
    groups = fitting((_group(rule, by_rule[rule.id][:each], share) for rule in with_findings), budget)
    blocks += [*groups, *more(len(with_findings) - len(groups), "rule", " with findings")]
    blocks += [*gaps, *more(len(entries) - len(gaps), "cause", " of abstains")]
    return "\n\n".join(blocks) + "\n"


def _rule_table(rules: Sequence[RuleResult], blocking: set[str]) -> list[str]:
    rare, checked = rare_columns(rules), checked_column(rules)
    rows = [
        [
            name(rule.id),
            "**blocks**" if rule.id in blocking else "let through" if rule.findings else "",
            *(
                f"{runs:,}"
                for runs in (rule.passed, rule.failed, rule.abstained, *(counts[row] for counts in rare.values()))
            ),
            *checked[row : row + 1],
        ]
        for row, rule in enumerate(rules)
    ]
    titles = [*map(str.title, rare), *(["Calls checked"] if checked else [])]
    return capped_table(("Rule", "", "Runs passed", "Failed", "Abstained", *titles), rows, "rule")


def _group(rule: RuleResult, findings: Sequence[Finding], budget: int) -> str:
    total = rule.findings - rule.abstains
    counts = f"{counted(total, 'finding')} in {failed_of(rule)}"
    shown = fitting((_finding(finding, finding.message) for finding in findings), budget)
    return "\n\n".join(
        [
            f"#### {name(rule.id)}: {counts}{'' if findings[0].blocking else ', let through'}",
            *([f"**Advice:** {prose(rule.advice)}"] if rule.advice else []),
            "\n".join(shown),
            *more(total - len(shown), "finding"),
        ]
    )


def _gap(entry: GapEntry) -> str:
    listed = (_finding(one, entry.note_on(one)) for one in entry.places[:PLACES_SHOWN])
    places = fitting(listed, GAP_BYTES // PLACES_SHOWN)
    rules = ", ".join(map(name, entry.rules[:RULES_NAMED])) + (", …" if len(entry.rules) > RULES_NAMED else "")
    return "\n\n".join(
        [
            f"#### Could not tell: {prose(entry.title)}",
            f"{entry.counts}: {rules}",
            *([f"**To close:** {prose(entry.remedy)}"] if entry.remedy else []),
            *([f"**Advice:** {prose(entry.advice)}"] if entry.advice else []),
            *(["\n".join(places)] if places else []),
            *(["… and more places; see the JSON report."] if len(places) < len(entry.places) else []),
        ]
    )


def _finding(finding: Finding, message: str) -> str:
    where = f"{place(finding.file, finding.exact_line, finding.pointer)}, run {name(finding.run)}"
    if finding.commit is not None:  # left bare, so that GitHub links it
        where = ", ".join(filter(None, (finding.run and where, f"commit {finding.commit[:SHORT_ID]}")))
    lines = [f"- {where}: {prose(message)}" if message else f"- {where}"]
    lines += [f"  {line}" for line in _diff(finding.detail)]
    lines += [
        f"  - see {name(related.where)}: {prose(shortened(related.label))}"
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
