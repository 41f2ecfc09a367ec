"""Takes the secrets that were found out of a report, most of which was written before they were known."""

from dataclasses import replace

from msgspec import structs

from tracecheck._util.secrets import Concealer
from tracecheck._util.values import map_strings
from tracecheck.report.detail import RunDetail, ShownStep
from tracecheck.report.findings import Finding
from tracecheck.report.report import CheckReport


def conceal_in_report(report: CheckReport, concealer: Concealer) -> None:
    """Errors and warnings are left to `Diagnostics`."""
    hide = concealer.hide
    for finding in report.findings:
        conceal_in_finding(finding, concealer)
    for rule in report.rules:
        rule.advice = rule.advice and hide(rule.advice)
    for group in report.groups.values():
        group.value = map_strings(group.value, hide)
    causes, report.causes = report.causes, {}
    for cause, totals in causes.items():
        report.totals_of(cause._replace(reason=hide(cause.reason), remedy=hide(cause.remedy))).add(totals)
    report.gates = [
        structs.replace(
            gate,
            reason=gate.reason and hide(gate.reason),
            evidence=gate.evidence and hide(gate.evidence),
            pointer=hide(gate.pointer),
            run=hide(gate.run),
        )
        for gate in report.gates
    ]
    for detail in report.details:
        _conceal_in_detail(detail, concealer)


def conceal_in_finding(finding: Finding, concealer: Concealer) -> None:
    hide = concealer.hide
    finding.message, finding.run, finding.pointer = hide(finding.message), hide(finding.run), hide(finding.pointer)
    finding.advice = finding.advice and hide(finding.advice)
    finding.cause, finding.remedy = finding.cause and hide(finding.cause), finding.remedy and hide(finding.remedy)
    finding.detail = tuple(map(hide, finding.detail))
    finding.related = tuple(replace(one, label=hide(one.label), pointer=hide(one.pointer)) for one in finding.related)


def concealed_step(step: ShownStep, concealer: Concealer) -> ShownStep:
    hide = concealer.hide
    return structs.replace(
        step,
        pointer=hide(step.pointer),
        tool=hide(step.tool),
        text=hide(step.text),
        agent=hide(step.agent),
        actions=tuple((kind, hide(text), note) for kind, text, note in step.actions),
    )


def _conceal_in_detail(detail: RunDetail, concealer: Concealer) -> None:
    """Its findings are the report's own objects."""
    hide, facts = concealer.hide, detail.facts
    tools, subagents = (tuple((hide(name), calls) for name, calls in one) for one in (facts.tools, facts.subagents))
    detail.facts = structs.replace(facts, tools=tools, subagents=subagents, hidden=tuple(map(hide, facts.hidden)))
    if detail.steps is not None:
        detail.steps = detail.steps.holding([concealed_step(step, concealer) for step in detail.steps.unpack()])
