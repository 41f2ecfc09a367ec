"""GitHub Actions annotations: as many as a step may show, a count of the rest, then the verdict."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest

from tracecheck._util.text import counted, shorten
from tracecheck.output.check.wording import verdict_sentence
from tracecheck.output.common.page import plain
from tracecheck.output.common.places import names_a_git_object, names_a_url, repository_path
from tracecheck.report.diagnostics import Problem
from tracecheck.report.findings import Finding, place_of, within
from tracecheck.report.report import CheckReport

# GitHub drops a step's annotations past this many of a level, without a word.
PER_LEVEL = 10
# It cuts a message at 4,096 UTF-16 units.
MESSAGE_UNITS = 4000
TITLE_LENGTH = 200
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: CheckReport) -> str:
    errors = _chosen(report.errors, (finding for finding in report.findings if finding.blocking))
    warnings = _chosen(report.warnings, (finding for finding in report.findings if not finding.blocking))
    lines = [*(_annotation("error", one) for one in errors), *(_annotation("warning", one) for one in warnings)]
    if rest := _left_out(report, errors, warnings):
        limit = f"GitHub shows {PER_LEVEL} annotations of a level; --report json=FILE lists more."
        lines.append(_command("notice", {"title": "tracecheck"}, [limit, "Not shown:", *rest]))
    lines.append(f"{report.verdict.upper()}: {verdict_sentence(report)}")
    return "\n".join(lines) + "\n"


def _chosen(problems: Sequence[Problem], findings: Iterable[Finding]) -> list[Problem | Finding]:
    """The problems and each rule take turns, so that one noisy rule hides nothing else."""
    by_rule: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: (finding.verdict != "fail", finding.severity != "error")):
        by_rule.setdefault(finding.id, []).append(finding)
    turns: Iterable[Problem | Finding | None] = chain.from_iterable(zip_longest(problems, *by_rule.values()))
    return list(islice(filter(None, turns), PER_LEVEL))


def _left_out(report: CheckReport, errors: list[Problem | Finding], warnings: list[Problem | Finding]) -> list[str]:
    shown = Counter(one.id for one in (*errors, *warnings) if isinstance(one, Finding))
    return [
        counted(count, noun, plural)
        for count, noun, plural in (
            (len(report.errors) - sum(isinstance(one, Problem) for one in errors), "more error", ""),
            (len(report.warnings) - sum(isinstance(one, Problem) for one in warnings), "more warning", ""),
            *(
                (rule.findings - shown[rule.id], f"finding of {rule.id}", f"findings of {rule.id}")
                for rule in report.rules
            ),
        )
        if count > 0
    ]


def _annotation(level: str, one: Problem | Finding) -> str:
    """The message repeats the place, since the log shows no properties."""
    if isinstance(one, Problem):
        title = "tracecheck could not check" if level == "error" else "tracecheck"
        return _command(level, {**_place(one.file, one.line), "title": title}, [str(one)])
    place = " ".join(filter(None, (place_of(one), one.pointer)))
    lines = [
        f"{one.id}: {'could not tell: ' if one.verdict == 'abstain' else ''}{one.message}",
        f"at {within(one)}" if one.file == one.commit else f"at {place}, {within(one)}",
        *([f"advice: {' '.join(one.advice.splitlines())}"] if one.advice else []),
        *(f"see {related.where}: {related.label}" for related in one.related),
        *one.detail,
    ]
    return _command(level, {**_place(one.file, one.exact_line), "title": shorten(plain(one.id), TITLE_LENGTH)}, lines)


def _place(file: str | None, line: int | None) -> dict[str, str]:
    if not file or file == "<stdin>" or names_a_url(file) or names_a_git_object(file):
        return {}
    path = repository_path(file)
    # Made safe, such a name would point at another file.
    if plain(path) != path:
        return {}
    return {"file": path, "line": str(line), "endLine": str(line)} if line else {"file": path}


def _command(level: str, properties: dict[str, str], lines: Iterable[str]) -> str:
    message = "\n".join(map(plain, lines))
    if len(units := message.encode("utf-16-le")) > 2 * MESSAGE_UNITS:
        message = units[: 2 * MESSAGE_UNITS].decode("utf-16-le", errors="ignore") + "…"
    written = ",".join(f"{name}={value.translate(_IN_PROPERTY)}" for name, value in properties.items())
    return f"::{level} {written}::{message.translate(_IN_MESSAGE)}"
