"""JUnit, SARIF and Code Quality."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from helpers import END, call, jsonl, rule
from tracecheck.output.check import gitlab, junit, sarif
from tracecheck.output.common import junit_xml
from tracecheck.output.common.places import repository_path
from tracecheck.output.suite import junit as junit_suite
from tracecheck.report.diagnostics import Problem
from tracecheck.report.findings import Finding, Related
from tracecheck.report.report import CheckReport, FileResult, RuleInFile, RuleResult
from tracecheck.suites.report import Failure, ItemReport, Note, SuiteReport

EVIL = "::error::x\n::stop \x1b[31m\x00\x9b\ud800\uffff ##[e] ##vso[e] <b>]]> \\[a](http://e) {0} [[ATTACHMENT|/a]] *b*"
FOUND = Finding("r", "kind", "fail", "error", True, "a.jsonl", 1, "/x", 3, "one", "bad", _identity="same")
WARNED = replace(FOUND, severity="warning", blocking=False)
ABSTAINED = replace(FOUND, verdict="abstain", blocking=False)
BROKEN = Problem("not JSON", "a.jsonl", 7)


def report_of(*findings, errors=(), description=""):
    first = findings[0] if findings else FOUND
    failed, blocking = any(f.verdict == "fail" for f in findings), sum(f.blocking for f in findings)
    counts = {"failed": int(failed), "abstained": int(bool(findings) and not failed), "findings": len(findings)}
    fared = {first.id: RuleInFile(**counts, blocking_findings=blocking)}
    return CheckReport(
        files=2,
        runs=2,
        failed_runs=int(blocking > 0),
        blocking_findings=blocking,
        warnings_let_through=len(findings) - blocking,
        rules=[RuleResult(first.id, "kind", first.severity, first.advice, **counts, description=description)],
        findings=list(findings),
        by_file={first.file: FileResult(1, bool(errors), fared), "b.jsonl": FileResult(1)},
        errors=list(errors),
    )


def suite_of(text="x", **keys):
    place = {"file": text, "line": 1, "pointer": text, "exact_line": 4, "run": text}
    failure = Failure(id=text, rule="k", verdict="fail", blocking=True, samples=1, message=text, **place)
    items = [
        ItemReport(id="good", samples=2, passed=2),
        ItemReport(id="flaky", samples=2, passed=1, flaky=True, failures=[failure]),
        ItemReport(id=text, name=text, samples=2, passed=0, failures=[failure]),
        ItemReport(id="crashed", samples=1, passed=1, crashed=1),
        ItemReport(id="empty", samples=0, passed=0),
    ]
    return SuiteReport(**{"version": 1, "suite": text, "min_pass_rate": 0.5, "items": items, **keys})


HOSTILE = Finding(
    EVIL, "kind", "fail", "error", True, EVIL, 1, EVIL, 1, EVIL, EVIL, EVIL, (Related(EVIL, 1, EVIL, 1),), (EVIL,)
)
REPORTS = {
    "passing": report_of(),
    "failing": report_of(ABSTAINED, WARNED, FOUND, replace(FOUND, related=(Related("first", 1, "", 2),) * 12)),
    "error": report_of(errors=[BROKEN]),
    "nothing": CheckReport(),
    "no rules": CheckReport(errors=[Problem("no rule file")]),
    "hostile": report_of(
        HOSTILE, replace(HOSTILE, blocking=False), errors=[Problem(EVIL, EVIL)], description="{" * 999
    ),
}
every_report = pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
pytestmark = pytest.mark.usefixtures("project")


def outcomes(xml):
    return {case.get("name"): [child.tag for child in case] for case in ElementTree.fromstring(xml).iter("testcase")}


def sarif_run(report):
    return json.loads(sarif.render(report))["runs"][0]


@every_report
def test_sarif_has_what_github_requires(report):
    log = json.loads(sarif.render(report))
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert (bool(log["$schema"]), log["version"], run["tool"]["driver"]["name"]) == (True, "2.1.0", "tracecheck")
    for descriptor in rules:
        assert all((descriptor["id"], descriptor["help"]["text"]))
        assert all(0 < len(descriptor[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription"))
    for result in run["results"]:
        assert all((result["message"]["text"], result["partialFingerprints"]["tracecheck/v1"]))
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert len(result.get("relatedLocations", ())) < 10
        place = result["locations"][0]["physicalLocation"]
        assert re.fullmatch(r"[\w.%/~-]+", place["artifactLocation"]["uri"])
        assert all(place["region"][key] >= 1 for key in ("startLine", "startColumn", "endLine", "endColumn"))


@every_report
def test_every_format_agrees_with_the_exit_code(report):
    xml, run = ElementTree.fromstring(junit.render(report)), sarif_run(report)
    severities = {item["severity"] for item in json.loads(gitlab.render(report))}
    has_error = {
        xml.get("errors") != "0",
        xml.find(".//error") is not None,
        not run["invocations"][0]["executionSuccessful"],
        any(result["ruleId"] == "tracecheck/error" for result in run["results"]),
        "blocker" in severities,
    }
    assert has_error == {report.exit_code == 2}
    assert {xml.find(".//failure") is not None, "major" in severities} == {report.failed_runs > 0}


@pytest.mark.parametrize(
    ("finding", "children", "level", "severity"),
    [
        (FOUND, ["failure"], "error", "major"),
        (replace(WARNED, blocking=True), ["failure"], "error", "major"),
        (replace(ABSTAINED, blocking=True), ["failure"], "error", "major"),
        (WARNED, ["system-out"], "warning", "minor"),
        (ABSTAINED, ["skipped", "system-out"], "note", "info"),
    ],
)
def test_only_what_blocks_is_red_and_all_is_shown(finding, children, level, severity):
    report = report_of(finding)
    assert outcomes(junit.render(report)) == {"r in a.jsonl": children, "r in b.jsonl": []}
    assert re.search(r"a\.jsonl:3: .*bad \(run one, at /x\)", junit.render(report))
    (result,), (item,) = sarif_run(report)["results"], json.loads(gitlab.render(report))
    assert (result["level"], result["locations"][0]["physicalLocation"]["region"]["startLine"]) == (level, 3)
    assert (item["severity"], item["location"]) == (severity, {"path": "a.jsonl", "lines": {"begin": 3}})


def test_junit_passes_no_rule_that_was_not_checked():
    report = report_of(errors=[BROKEN])
    report.by_file["b.jsonl"].rules["r"] = RuleInFile(skipped=1)
    expected = {"errors in a.jsonl": ["error"], "r in a.jsonl": ["error"], "r in b.jsonl": ["skipped"]}
    assert outcomes(junit.render(report)) == expected


def test_fingerprints_are_distinct_and_outlive_lines_and_wording():
    def marks(finding):
        return [item["fingerprint"] for item in json.loads(gitlab.render(report_of(finding, finding)))]

    assert marks(FOUND) == marks(replace(FOUND, line=8, exact_line=9, message="other", file="./a.jsonl"))
    assert len({*marks(FOUND), *marks(replace(FOUND, _identity="other"))}) == 4


def test_hostile_text_stays_text():
    report = REPORTS["hostile"]
    xmls = [junit.render(report), junit_suite.render(suite_of(EVIL, errors=[Note(message=EVIL)]))]
    for text in (*xmls, sarif.render(report), gitlab.render(report)):
        assert text.replace("\n", "").isprintable()
        assert not re.search(r"(?m)^\s*::|##(vso)?\[|\\u001b", text)
    for xml in xmls:
        assert "<b>]]>" in ElementTree.fromstring(xml).find(".//failure").text
        assert "[[ATTACHMENT" not in xml
    for result in sarif_run(report)["results"]:
        bare = re.sub(r"\\.|\{\{|\}\}", "", result["message"]["text"]).replace("[line 1](1)", "")
        assert not set(bare) & set("[]{}")
    for item in json.loads(gitlab.render(report)):
        assert set(re.findall(r"<(\w+)", MarkdownIt().render(item["description"]))) == {"p", "code"}


def test_sarif_keeps_the_worst_and_says_that_it_cut(monkeypatch):
    results = sarif_run(report_of(*[WARNED] * 5000, FOUND))["results"]
    assert (len(results), results[0]["level"]) == (5000, "error")
    assert results[-1]["message"]["text"] == "this report lists 4,999 of 5,001 findings"
    monkeypatch.setattr(sarif, "MAX_GZIPPED_BYTES", 3000)
    assert "of 500 findings" in sarif_run(report_of(*[FOUND] * 500))["results"][-1]["message"]["text"]


def test_junit_says_what_it_left_out(monkeypatch):
    assert "50 of 60 findings listed" in junit.render(report_of(*[FOUND] * 60))
    monkeypatch.setattr(junit_xml, "MAX_BYTES", 100)
    assert outcomes(junit.render(report_of(FOUND))) == {"notes": ["system-out"], "r in all files": ["failure"]}
    assert "too large" in junit_suite.render(suite_of())


def test_junit_names_are_unique():
    report = report_of(replace(FOUND, file="./b.jsonl"))
    assert outcomes(junit.render(report)) == {"r in b.jsonl": ["failure"], "r in b.jsonl (2)": []}


def test_a_suite_has_a_case_for_each_item():
    xml = junit_suite.render(suite_of())
    shown, failed, error = ["system-out"], ["failure"], ["error"]
    assert outcomes(xml) == {"good": shown, "flaky": shown, "x": failed, "crashed": error, "empty": error}
    assert "x:4 x: x" in xml
    assert outcomes(junit_suite.render(suite_of(items=[], verdict="error"))) == {"errors": error}


def test_paths_are_relative_to_the_repository(project, monkeypatch):
    top = project.folder.resolve()
    for name in ("repo/.git", "repo/sub/a b.jsonl", "outside.jsonl"):
        project.write(name, "")
    (top / "repo/link").symlink_to("sub")
    (top / "repo/out").symlink_to("../outside.jsonl")
    monkeypatch.chdir(top / "repo/sub")
    for name in ("./a b.jsonl", "../link/a b.jsonl", str(top / "repo/sub/a b.jsonl")):
        assert repository_path(name) == "sub/a b.jsonl"
    assert [repository_path(name) for name in ("../out", "<stdin>")] == ["out", "<stdin>"]
    assert repository_path("../../outside.jsonl") == (top / "outside.jsonl").as_posix()
    assert '"uri": "sub/a%20b.jsonl"' in sarif.render(report_of(replace(FOUND, file="a b.jsonl")))


@pytest.mark.parametrize("name", ["junit", "sarif", "gitlab"])
def test_the_command_writes_each_format(project, name):
    project.write("rules.toml", rule("forbids", 'tool = "rm"'))
    project.write("good.jsonl", [call("ls"), END])
    project.write("bad.jsonl", [*[call("rm")] * 30, END])
    project.write("broken.jsonl", jsonl([call("ls")]) + "{oops\n" + jsonl([END]))

    def run(*args):
        done = project.cli("run", *args, "--format", name)
        (ElementTree.fromstring if name == "junit" else json.loads)(done.stdout)
        return done.exit_code, bool(re.search("<error|tracecheck/error", done.stdout)), "of 30 findings" in done.stdout

    assert run("rules.toml", "good.jsonl") == (0, False, False)
    assert run("rules.toml", "bad.jsonl", "--max-findings", "1") == (1, False, True)
    assert run("rules.toml", "broken.jsonl") == run("missing.toml", "good.jsonl") == (2, True, False)
