import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from helpers import END, ROOT, call, rule
from tracecheck.output.check import github, markdown
from tracecheck.output.suite import markdown as markdown_suite
from tracecheck.report.diagnostics import Problem
from tracecheck.report.findings import Finding, Related
from tracecheck.report.report import CheckReport, RuleResult
from tracecheck.suites.report import Criterion, Failure, ItemReport, Note, SuiteReport

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = [
    "a\n::error::b\r::stop-commands::c",
    "::add-mask::a",
    "a ##[error]b",
    "\x1b[2J\x9b\u202e\ud800",
    "<img src=x> [a](b) ![a](b) *a* ~~a~~ | @all #1",
    "```",
    "# a",
    "%0A::error::a",
]
HUGE = ["😀" * 3000, "`|" * 3000, "@ " * 3000, "`" * 3000, "\x00" * 3000]


@pytest.fixture(autouse=True)
def in_a_repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def finding(rule_id="no-rm", **changes):
    return replace(Finding(rule_id, "forbids", "fail", "error", True, "t.jsonl", 1, "/a", 3, "r1", "bad"), **changes)


def report_of(*findings, **fields):
    rules = {}
    for one in findings:
        result = rules.setdefault(one.id, RuleResult(one.id, one.rule, one.severity, one.advice, failed=1))
        result.findings += 1
    blocking = sum(one.blocking for one in findings)
    let_through = len(findings) - blocking
    return CheckReport(
        1, 1, int(blocking > 0), blocking, let_through, 0, list(rules.values()), list(findings), **fields
    )


def report_saying(text, count=1):
    related = (Related(text, 1, text, 1),) * min(count, 5)
    everywhere = dict.fromkeys(("file", "pointer", "run", "message", "advice"), text)
    findings = [finding(f"{n}{text}", **everywhere, related=related, detail=(text,) * count) for n in range(count)]
    return report_of(*findings, errors=[Problem(text, text, 1)] * count, warnings=[Problem(text)] * count)


def suite_of(*items, **fields):
    return SuiteReport(version=1, items=list(items), **{"suite": "shop", **fields})


def failure(text):
    everywhere = dict.fromkeys(("id", "file", "pointer", "run", "message"), text)
    return Failure(rule="forbids", verdict="fail", blocking=True, samples=1, line=2, **everywhere)


def suite_saying(text, count=1):
    grade = Criterion(criterion=text, score=None, samples=0, spread=0, agreement=1, votes=0, failed_votes=0, reason="")
    item = ItemReport(id=text, name=f"{text}.", samples=1, passed=0, failures=[failure(text)] * count, judge=[grade])
    notes = [Note(message=text)] * count
    return suite_of(*[item] * count, suite=text, errors=notes, warnings=notes)


def structure(text):
    """The blocks, and whatever is in them other than text and code."""
    tokens = MARKDOWN.parse(text)
    children = (child.type for token in tokens for child in token.children or ())
    return [token.type for token in tokens], [kind for kind in children if kind not in ("text", "code_inline")]


def test_annotations():
    report = report_of(
        finding("style", blocking=False, verdict="abstain"),
        finding("a:b,c", file="./x,y:z.jsonl", message="50%", advice="Ask.", related=(Related("first", 1, "", 2),)),
        errors=[Problem("not JSON", "u.jsonl", 9)],
        warnings=[Problem("skipped 1 record")],
    )
    assert github.render(report).splitlines()[:-1] == [
        "::error file=u.jsonl,line=9,endLine=9,title=tracecheck could not check::u.jsonl:9: not JSON",
        "::error file=x%2Cy%3Az.jsonl,line=3,endLine=3,title=a%3Ab%2Cc::a:b,c: 50%25"
        "%0Aat ./x,y:z.jsonl:3 /a, run r1%0Aadvice: Ask.%0Asee line 2: first",
        "::warning title=tracecheck::skipped 1 record",
        "::warning file=t.jsonl,line=3,endLine=3,title=style::style: could not tell: bad%0Aat t.jsonl:3 /a, run r1",
    ]


def test_annotation_of_standard_input_has_no_file():
    assert github.render(report_of(finding(file="<stdin>"))).startswith("::error title=no-rm::")


def test_a_noisy_rule_hides_nothing_and_the_rest_is_counted():
    report = report_of(*[finding("noisy")] * 30, finding("rare"), errors=[Problem("unreadable")] * 20)
    report.rules[0].findings = 5000
    *annotations, notice, _ = github.render(report).splitlines()
    titles = [re.search(r"title=(\w+)", line)[1] for line in annotations]
    assert titles == ["tracecheck", "noisy", "rare", *["tracecheck", "noisy"] * 3, "tracecheck"]
    assert notice.startswith("::notice ")
    assert notice.endswith("Not shown:%0A15 more errors%0A4,996 findings of noisy")


@pytest.mark.parametrize("text", MARKUP + HUGE, ids=range(len(MARKUP + HUGE)))
def test_text_is_no_command(text):
    *annotations, verdict = github.render(report_saying(text.replace("\ud800", "\udc80"))).splitlines()
    assert [line.split(" ")[0] for line in annotations] == ["::error", "::error", "::warning"]
    assert verdict.startswith("ERROR: ")
    for line in annotations:
        assert line.isprintable()
        assert "##[" not in line
        message = line.split("::", 2)[2].replace("%0A", "\n").replace("%25", "%")
        assert not re.search(r"^\s*::", message, re.MULTILINE)
        assert len(message.encode("utf-16-le")) <= 2 * 4096


def test_markdown():
    report = report_of(
        finding("style", blocking=False),
        finding(advice="Ask.", detail=("- a", "+ b"), related=(Related("first", 1, "", 2),)),
        warnings=[Problem("odd", "t.jsonl", 4)],
    )
    assert markdown.render(report).split("\n\n") == [
        "### FAIL: 1 of 1 run failed, with 1 finding; 1 warning let through",
        "#### Warnings",
        "- `t.jsonl:4`: odd",
        "#### Rules",
        "| Rule |  | Runs passed | Failed | Abstained |\n| --- | --- | --- | --- | --- |\n"
        "| `no-rm` | **blocks** | 0 | 1 | 0 |\n| `style` | let through | 0 | 1 | 0 |",
        "#### `no-rm`: 1 finding in 1 run",
        "**Advice:** Ask.",
        "- `t.jsonl:3 /a`, run `r1`: bad\n  ```diff\n  - a\n  + b\n  ```\n  - see `line 2`: first",
        "#### `style`: 1 finding in 1 run, let through",
        "- `t.jsonl:3 /a`, run `r1`: bad\n",
    ]


def test_markdown_counts_what_it_leaves_out():
    text = markdown.render(report_of(*[finding()] * 12, errors=[Problem("unreadable")] * 23))
    assert re.findall(r"… and (\d+ more \w+)", text) == ["3 more errors", "7 more findings"]


def test_suite_markdown_puts_the_worst_first():
    text = markdown_suite.render(
        suite_of(
            ItemReport(id="good", samples=2, passed=2, pass_rate=1),
            ItemReport(id="dead", samples=0, passed=0, crashed=2),
            ItemReport(id="odd", samples=2, passed=1, pass_rate=0.5, flaky=True, failures=[failure("x")]),
            verdict="error",
            errors=[Note(message="the agent crashed")],
            pass_at_k={"1": 0.75, "2": 1},
            pass_hat_k={"1": 0.75, "2": 0.5},
        )
    )
    assert text.startswith("### ERROR: could not check everything (1 error); 1 of 3 items below")
    assert "| `pass^k` (all of k) | 0.750 | 0.500 |\n\n#### Errors\n\n- the agent crashed\n" in text
    assert text.endswith(
        "| `odd` | **blocks**, flaky | 1/2 | 50% | 0 |\n"
        "| `dead` | **no sample**, **2 crashed** | 0/0 | ? | 0 |\n"
        "| `good` |  | 2/2 | 100% | 0 |\n\n"
        "#### `odd`: 1 of 2 passed\n\n- `x` failed in 1 sample, first at `x:2 x`: x\n"
    )


RENDERERS = [(markdown.render, report_saying), (markdown_suite.render, suite_saying)]


@pytest.mark.parametrize(("render", "saying"), RENDERERS)
@pytest.mark.parametrize("text", MARKUP, ids=range(len(MARKUP)))
def test_text_is_no_markup(render, saying, text):
    written = render(saying(text))
    assert structure(written) == structure(render(saying("plain")))
    assert written.replace("\n", "").isprintable()
    assert not re.search(r"##\[|^\s*::", written, re.MULTILINE)


@pytest.mark.parametrize(("render", "saying"), RENDERERS)
@pytest.mark.parametrize("text", [*HUGE, "word " * 40], ids=range(len(HUGE) + 1))
def test_markdown_fits_in_a_comment(render, saying, text):
    written = render(saying(text, 70))
    assert len(written.encode()) < 65_536
    for left_out in ("more errors", "more warnings", "with findings"):
        assert left_out in written


@pytest.mark.parametrize("output_format", ["github", "markdown"])
@pytest.mark.parametrize(
    ("trace", "exit_code", "verdict"),
    [([call("ls"), END], 0, "PASS"), ([call("rm"), END], 1, "FAIL"), ("", 2, "ERROR")],
)
def test_the_format_keeps_the_exit_code(project, output_format, trace, exit_code, verdict):
    rules, trace = project.write("rules.toml", rule("forbids", 'tool = "rm"')), project.write("t.jsonl", trace)
    done = project.cli("run", rules, trace, "--format", output_format)
    assert done.exit_code == exit_code
    assert re.findall(r"^(?:### )?([A-Z]+): ", done.stdout, re.MULTILINE) == [verdict]


def test_which_files_start_the_hooks():
    patterns = re.findall(r"^  files: (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text(), re.MULTILINE)
    names = ["rules.toml", "ci/agent-rules.toml", "pyproject.toml", "a.jsonl", "a.JSON.gz", "a.traj", "README.md"]
    assert [[name for name in names if re.search(pattern, name)] for pattern in patterns] == [names[:-1], names[:2]]
