"""The top of the page: the verdict, what could not be checked, and one row a rule or a group."""

from urllib.parse import urlencode

from tracecheck._util.text import counted
from tracecheck.output.check.gaps import PLACES_SHOWN, GapEntry, gap_entries
from tracecheck.output.check.html.entries import RunEntry, group_names, noun_for
from tracecheck.output.check.html.markup import Markup, folded, join, tag
from tracecheck.output.check.wording import gate_figures, group_rows, rare_columns, verdict_sentence
from tracecheck.report.diagnostics import Problem
from tracecheck.report.report import CheckReport, GateTotals, RuleResult

PROBLEMS_UNFOLDED = 10
GAPS_UNFOLDED = 3
MAX_GROUPS = 1000


def render(report: CheckReport, listed: list[RunEntry]) -> Markup:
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
            tag("p", tag("a", f"Go to the {counted(len(listed), noun_for(listed))} with findings", href="#runs"))
            if listed
            else "",
            class_="good" if report.exit_code == 0 else "bad",
        ),
        _problems("Errors", report.errors, "bad"),
        _problems("Warnings", report.warnings, "warn"),
        _rules(report) if report.runs or report.findings else "",
        _groups(report, listed),
        _gaps(gap_entries(report), {id(one.finding): one.anchor for entry in listed for one in entry.findings}),
        _gates(report.gate_totals),
    )


def _problems(title: str, problems: list[Problem], tone: str) -> str:
    if not problems:
        return ""
    items = [tag("li", tag("code", f"{one.place} ") if one.file else "", one.message) for one in problems]
    return tag("section", tag("h2", title), tag("div", folded(items, PROBLEMS_UNFOLDED), class_=f"problems {tone}"))


def _gaps(entries: list[GapEntry], anchors: dict[int, str]) -> str:
    if not entries:
        return ""
    items = folded([_gap(entry, anchors) for entry in entries], GAPS_UNFOLDED)
    return tag("section", tag("h2", "Could not tell"), tag("div", items, class_="problems unsure"))


def _gap(entry: GapEntry, anchors: dict[int, str]) -> Markup:
    places = (
        tag("a", f"{one.file}:{one.exact_line} {one.pointer}".rstrip(), href=f"#{anchors[id(one)]}")
        for one in entry.places[:PLACES_SHOWN]
    )
    return tag(
        "li",
        tag("b", entry.title),
        tag("p", f"{entry.counts}: {', '.join(entry.rules)}"),
        tag("p", f"To close: {entry.remedy}") if entry.remedy else "",
        *(tag("p", tag("code", place)) for place in places),
    )


def _rules(report: CheckReport) -> Markup:
    rules = sorted(report.rules, key=lambda rule: (-rule.failed, -rule.abstained))
    rare = rare_columns(rules)
    header = ["Rule", "Passed", "Failed", "Abstained", *map(str.title, rare), "Findings"]
    rows = [_rule_row(rule, [counts[row] for counts in rare.values()]) for row, rule in enumerate(rules)]
    return _table("Rules", header, rows)


def _rule_row(rule: RuleResult, rare: list[int]) -> Markup:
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
    name = _filter_link(rule.id, "rule") if rule.findings else rule.id
    kind = ([rule.rule] if rule.id != rule.rule else []) + (["warning"] if rule.severity == "warning" else [])
    return tag(
        "tr",
        tag(
            "th",
            tag(
                "svg",
                *bars,
                viewBox=f"0 0 {left or 1} 1",
                preserveAspectRatio="none",
                aria_hidden="true",
                class_="share",
            ),
            name,
            " ",
            tag("span", " · ".join(kind), class_="dim", title=rule.description.partition("\n\n")[0] or None),
            scope="row",
        ),
        *(tag("td", f"{count:,}", class_=tone if count else "dim") for count, tone in [*shares, (rule.findings, "")]),
    )


def _groups(report: CheckReport, listed: list[RunEntry]) -> str:
    if not report.groups:
        return ""
    with_runs = {entry.group for entry in listed}
    rows = [
        tag(
            "tr",
            tag("th", _filter_link(name, "group") if name in with_runs else name, scope="row"),
            *(tag("td", figure) for figure in figures),
        )
        for name, (_, *figures) in zip(group_names(report).values(), group_rows(report)[:MAX_GROUPS], strict=False)
    ]
    if (rest := len(report.groups) - len(rows)) > 0:
        rows.append(tag("tr", tag("th", f"{counted(rest, 'more value')} left out; see --format json", class_="dim")))
    return _table(f"By {report.group_by}", [str(report.group_by), "Runs", "Failed", "Share"], rows, "groups")


def _filter_link(value: str, key: str) -> Markup:
    return tag("a", value, href=f"#{urlencode({key: value}, errors='replace')}")


def _gates(gates: dict[str, GateTotals]) -> str:
    rows = [
        tag("tr", tag("th", rule_id, scope="row"), *(tag("td", figure) for figure in gate_figures(totals)))
        for rule_id, totals in gates.items()
        if totals.scored or totals.tokens
    ]
    return _table("Gates", ["Gate", "Checked", "Mean score", "Tokens"], rows) if rows else ""


def _table(title: str, header: list[str], rows: list[Markup], kind: str = "") -> Markup:
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in header)))
    table = tag("div", tag("table", head, tag("tbody", *rows)), class_=f"card table {kind}".rstrip())
    return tag("section", tag("h2", title), table)
