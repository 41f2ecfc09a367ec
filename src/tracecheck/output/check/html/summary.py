"""The top of the page: the verdict, what could not be checked, and one row a rule."""

from tracecheck._util.text import counted
from tracecheck.output.check.columns import rare_columns
from tracecheck.output.check.gaps import ENTRIES_SHOWN, PLACES_SHOWN, GapEntry, gap_entries
from tracecheck.output.check.html.markup import Markup, join, tag
from tracecheck.output.check.table import verdict_sentence
from tracecheck.report.diagnostics import Problem
from tracecheck.report.report import CheckReport, GateTotals, RuleResult

PROBLEMS_UNFOLDED = 10


def render(report: CheckReport) -> Markup:
    scope = [counted(report.files, "file"), counted(report.runs, "run"), counted(len(report.rules), "rule")]
    if report.waived_findings:
        scope.append(f"{counted(report.waived_findings, 'finding')} waived")
    if report.known_findings:
        scope.append(f"{counted(report.known_findings, 'known finding')} in the baseline")
    return join(
        tag(
            "header",
            tag("p", "tracecheck", class_="brand"),
            tag(
                "h1", tag("span", report.verdict.upper(), class_="verdict"), " ", tag("span", verdict_sentence(report))
            ),
            tag("p", " · ".join([*scope, f"exit code {report.exit_code}"]), class_="dim"),
            class_="good" if report.exit_code == 0 else "bad",
        ),
        _problems("Errors", report.errors, "bad"),
        _problems("Warnings", report.warnings, "warn"),
        _rules(report) if report.runs else "",
        _gaps(gap_entries(report)),
        _gates(report.gate_totals),
    )


def _problems(title: str, problems: list[Problem], tone: str) -> str:
    if not problems:
        return ""
    items = [tag("li", tag("code", f"{one.place} ") if one.file else "", one.message) for one in problems]
    first, rest = items[:PROBLEMS_UNFOLDED], items[PROBLEMS_UNFOLDED:]
    more = tag("details", tag("summary", f"{len(rest):,} more"), tag("ul", *rest)) if rest else ""
    return tag("section", tag("h2", title), tag("div", tag("ul", *first), more, class_=f"problems {tone}"))


def _gaps(entries: list[GapEntry]) -> str:
    if not entries:
        return ""
    items = list(map(_gap, entries))
    first, rest = items[:ENTRIES_SHOWN], items[ENTRIES_SHOWN:]
    more = tag("details", tag("summary", f"{len(rest):,} more"), tag("ul", *rest)) if rest else ""
    return tag("section", tag("h2", "Could not tell"), tag("div", tag("ul", *first), more, class_="problems unsure"))


def _gap(entry: GapEntry) -> Markup:
    places = (f"{one.file}:{one.exact_line} {one.pointer}".rstrip() for one in entry.places[:PLACES_SHOWN])
    return tag(
        "li",
        tag("b", entry.title),
        tag("p", f"{entry.counts}: {', '.join(entry.rules)}"),
        tag("p", f"To close: {entry.remedy}") if entry.remedy else "",
        *(tag("p", tag("code", place)) for place in places),
    )


def _rules(report: CheckReport) -> Markup:
    rare = rare_columns(report.rules)
    header = ["Rule", "Passed", "Failed", "Abstained", *map(str.title, rare), "Findings"]
    rows = [
        _rule_row(rule, report.runs, [counts[row] for counts in rare.values()]) for row, rule in enumerate(report.rules)
    ]
    return _table("Rules", header, rows)


def _rule_row(rule: RuleResult, runs: int, rare: list[int]) -> Markup:
    shares = [
        (rule.passed, "good"),
        (rule.failed, "bad" if rule.severity == "error" else "warn"),
        (rule.abstained, "unsure"),
        *((count, "") for count in rare),
    ]
    bars, left = [], 0
    for count, tone in shares:
        bars.append(tag("rect", x=left, width=count, height=1, class_=tone))
        left += count
    name = tag("a", rule.id, href="#runs", data_pick=rule.id) if rule.findings else rule.id
    kind = ([rule.rule] if rule.id != rule.rule else []) + (["warning"] if rule.severity == "warning" else [])
    return tag(
        "tr",
        tag(
            "th",
            tag("svg", *bars, viewBox=f"0 0 {runs} 1", preserveAspectRatio="none", aria_hidden="true", class_="share"),
            name,
            " ",
            tag("span", " · ".join(kind), class_="dim", title=rule.description.partition("\n\n")[0] or None),
            scope="row",
        ),
        *(tag("td", f"{count:,}", class_=tone if count else "dim") for count, tone in [*shares, (rule.findings, "")]),
    )


def _gates(gates: dict[str, GateTotals]) -> str:
    rows = [
        tag(
            "tr",
            tag("th", rule_id, scope="row"),
            tag("td", f"{totals.checked:,}"),
            tag("td", f"{totals.score_sum / totals.scored:.2f}" if totals.scored else "-"),
            tag("td", f"{totals.tokens:,}" if totals.tokens else "-"),
        )
        for rule_id, totals in gates.items()
        if totals.scored or totals.tokens
    ]
    return _table("Gates", ["Gate", "Checked", "Mean score", "Tokens"], rows) if rows else ""


def _table(title: str, header: list[str], rows: list[Markup]) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in header)))
    return tag("section", tag("h2", title), tag("div", tag("table", head, tag("tbody", *rows)), class_="card table"))
