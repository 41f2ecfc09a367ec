"""The runs that have findings, and the filters over them."""

from collections import Counter
from collections.abc import Iterator

from tracecheck._util.text import counted
from tracecheck.output.check.html import facts
from tracecheck.output.check.html.entries import LinkedFinding, RunEntry, group_names, noun_for
from tracecheck.output.check.html.markup import Markup, folded, join, said, tag
from tracecheck.output.check.html.steps import TimelineView
from tracecheck.report.commits import SHORT_ID
from tracecheck.report.findings import file_of_run, place_of
from tracecheck.report.report import CheckReport

# The others start hidden: a browser parses ten thousand runs far sooner than it lays them out.
RUNS_ON_A_PAGE = 50
# The timelines of later runs need the script.
OUTLINES_WRITTEN_OUT = 200
FINDINGS_UNFOLDED = 10
_VERDICTS = {"blocking": "Blocking", "through": "Let through", "fail": "Failed", "abstain": "Abstained"}


def pieces(report: CheckReport, entries: list[RunEntry]) -> Iterator[str]:
    notice = tag("p", id="notice", class_="problems warn", tabindex=-1, hidden=True)
    if not entries:
        yield notice
        return
    yield '<section id="runs">'
    yield tag("h2", f"Runs {'' if noun_for(entries) == 'run' else 'and commits '}with findings", tabindex=-1)
    yield from (tag("p", words, class_="dim") for words in _left_out(report, entries))
    yield _filters(report, entries)
    yield notice
    yield f'<div id="list" data-page="{RUNS_ON_A_PAGE}" data-noun="{noun_for(entries)}">'
    yield from (f"{_run(entry, index)}\n" for index, entry in enumerate(entries))
    yield f"</div>{tag('button', 'Show more runs', id='more', type='button', hidden=True)}</section>"


def _left_out(report: CheckReport, entries: list[RunEntry]) -> Iterator[str]:
    details = report.details
    held = [detail.steps for detail in details if detail.steps is not None]
    whole = sum(steps.is_whole for steps in held)
    if whole < len(details):
        outlines = f", and {len(held) - whole:,} only those around their findings" if len(held) > whole else ""
        yield (
            f"To keep the page small, {whole:,} of these {counted(len(details), 'run')} have all their steps"
            f"{outlines}. Search sees the steps that were kept, and the findings and tool names of every run; "
            "tracecheck show prints any run's steps."
        )
    if short := sum(steps.stops_short for steps in held):
        yield f"The later steps of {counted(short, 'very long run')} were not kept, so search sees only their tools."
    unlisted = report.failed_runs - sum(entry.blocks for entry in entries if entry.detail is not None)
    if unlisted > 0 and len(report.findings) < report.total_findings:
        yield f"{counted(unlisted, 'more failing run')} not listed; --max-findings raises the cap."


def _filters(report: CheckReport, entries: list[RunEntry]) -> Markup:
    def choice(key: str, label: str, options: dict[str, str]) -> Markup:
        items = (tag("option", text, value=value) for value, text in {"": "All", **options}.items())
        return tag("label", label, tag("select", *items, id=key, aria_label=label))

    with_runs = {entry.group for entry in entries}
    groups = {name: name for name in group_names(report).values() if name in with_runs}
    search = tag("input", id="search", type="search", placeholder='Press / for words, a tool or a "phrase"')
    return tag(
        "div",
        choice("rule", "Rule", {rule.id: rule.id for rule in report.rules if rule.findings}),
        choice("verdict", "Verdict", _VERDICTS),
        choice("group", str(report.group_by), groups) if groups else "",
        tag("label", "Search", search, class_="wide"),
        tag("p", id="count", role="status", class_="dim"),
        tag("p", id="hint", class_="dim", hidden=True),
        id="filters",
        role="search",
        hidden=True,
    )


def _run(entry: RunEntry, index: int) -> Markup:
    detail = entry.detail
    timeline = None if detail is None or detail.steps is None else TimelineView(detail.steps, entry.findings)
    findings = sorted(entry.findings, key=lambda one: one.finding.verdict != "fail")
    advised: set[str] = set()
    items = []
    for one in findings:
        items.append(_finding(one, timeline.step_of(one) if timeline else None, is_advised=one.finding.id in advised))
        advised.add(one.finding.id)
    parts = [_summary(entry, findings), tag("div", folded(items, FINDINGS_UNFOLDED), class_="findings")]
    if detail is not None:
        if unlisted := detail.finding_count - len(findings):
            words = f"{counted(unlisted, 'more finding')} in this run; --max-findings raises the cap."
            parts.append(tag("p", words, class_="gap"))
        metadata = timeline.metadata() if timeline else ""
        parts.append(tag("dl", *facts.render(detail.facts), facts.row("Metadata", metadata) if metadata else ""))
        parts.append(
            timeline.render(with_outline=index < OUTLINES_WRITTEN_OUT)
            if timeline
            else tag("p", "To keep the page small, this run's steps and metadata were left out.", class_="gap")
        )
    return tag(
        "details",
        *parts,
        class_="run card",
        data_group=entry.group,
        data_more_tools=detail is not None and detail.facts.names_left_out > 0,
        hidden=index >= RUNS_ON_A_PAGE,
    )


def _summary(entry: RunEntry, findings: list[LinkedFinding]) -> Markup:
    first = findings[0].finding
    abstaining = {one.finding.id for one in findings if one.finding.verdict == "abstain"}
    counts = Counter((_chip(one, len(abstaining)), one.tone) for one in findings)
    chips = [
        tag("span", words, (f" \N{MULTIPLICATION SIGN}{count:,}" if count > 1 else ""), class_=f"chip {tone}")
        for (words, tone), count in counts.items()
    ]
    if entry.detail is None:
        return tag(
            "summary",
            tag("b", "Commit ", said(place_of(first))),
            *chips,
            tag("span", first.message, class_="about dim"),
        )
    commits = dict.fromkeys(one.finding.commit[:SHORT_ID] for one in findings if one.finding.commit)
    about = (
        tag("code", said(file_of_run(first))),
        tag("code", "commit ", said(", ".join(commits))) if commits else "",
        tag("span", entry.group, class_="group") if entry.group is not None else "",
        tag("span", facts.in_brief(entry.detail.facts)),
    )
    return tag("summary", tag("b", "Run ", said(first.run)), *chips, tag("span", *about, class_="about dim"))


def _chip(one: LinkedFinding, abstaining_rules: int) -> str:
    """One gap makes many rules abstain, so those share a chip."""
    if one.finding.verdict == "fail":
        return one.finding.id
    return f"{one.finding.id} abstained" if abstaining_rules == 1 else "abstained"


def _finding(one: LinkedFinding, step: int | None, *, is_advised: bool) -> Markup:
    """Advice that an earlier finding gave shows only when a link leads here."""
    finding = one.finding
    word = "abstain" if finding.verdict == "abstain" else finding.severity
    lead = "line " if finding.file == file_of_run(finding) else join(said(finding.file), ":")
    diff = (tag("span", f"{line}\n", class_={"-": "bad", "+": "good"}.get(line[:1])) for line in finding.detail)
    return tag(
        "li",
        tag("b", f"{word}[", said(finding.id), "]"),
        " " if finding.blocking else " (let through) ",
        tag("code", lead, f"{finding.exact_line} {finding.pointer}".rstrip()) if finding.line else "",
        join(" ", tag("code", f"commit {finding.commit[:SHORT_ID]}")) if finding.commit else "",
        join(" ", tag("a", f"step {step:,}", href=f"#{one.step_anchor}")) if step else "",
        " ",
        tag("a", "link", href=f"#{one.anchor}", aria_label="Link to this finding"),
        tag("p", said(finding.message)),
        tag("pre", *diff) if finding.detail else "",
        *(tag("p", f"See {other.where}: ", said(other.label), class_="dim") for other in finding.related),
        tag("p", f"Advice: {finding.advice}", class_="dim again" if is_advised else "dim")
        if finding.advice and not finding.remedy
        else "",
        id=one.anchor,
        class_=one.tone,
        tabindex=-1,
        data_rule=finding.id,
        data_is=f"{finding.verdict} {'blocking' if finding.blocking else 'through'}",
        data_step=step,
    )
