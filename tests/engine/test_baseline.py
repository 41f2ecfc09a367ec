import json
import re

import pytest

from helpers import END, brief, call, model, rule, user

WIPE = rule("forbids", "id = 'no-wipe'\ntool = 'wipe'")
USE, WRITE = ("--baseline", "base.json"), ("--write-baseline", "base.json")


def test_the_stored_form(project):
    report = project.check(
        WIPE + rule("ends"), [user("go"), call("wipe", {"a": 1}), call("wipe", {"a": 1.0}), END], *WRITE
    )
    assert (report["exit"], report["summary"]["known_findings"]) == (0, 3)
    entry = {"file": "trace.jsonl", "run": "", "verdict": "fail", "conversation": "cdbca2a1e5e496bb"}
    assert json.loads((project.folder / "base.json").read_text()) == {
        "version": 1,
        "known_findings": [
            {**entry, "id": "ends", "subject": "text#cdbca2a1e5e496bb", "count": 1},
            {**entry, "id": "no-wipe", "subject": "wipe#015abd7f5cc57a2d", "count": 2},
        ],
    }


def test_known_findings_may_move_and_new_ones_block(project):
    known = call("wipe", {"a": 1})
    project.check(WIPE, [known], *WRITE)
    assert project.findings(WIPE + "message = 'new advice'", [user("hi"), END, model(), known], *USE) == []
    assert project.findings(WIPE, [call("wipe", {"a": 2}), known, known], *USE) == ["forbids@1", "forbids@3"]
    assert "1 known finding in the baseline" in project.table(WIPE, [known], *USE)
    assert project.json("run", "rules.toml", project.folder / "trace.jsonl", *USE)["exit"] == 0


def without(project, *keys):
    """Makes the baseline one that an earlier release wrote."""
    text = (project.folder / "base.json").read_text()
    project.write("base.json", re.sub(f'"({"|".join(keys)})": "\\w+", ', "", text))


def test_an_entry_holds_for_its_own_conversation_unless_it_names_none(project):
    project.check(WIPE, [user("Ann"), call("wipe")], *WRITE)
    assert project.findings(WIPE, [user("Ann"), call("wipe")], *USE) == []
    assert project.findings(WIPE, [user("Bob"), call("wipe")], *USE) == ["forbids@2"]
    without(project, "conversation")
    report = project.check(WIPE, [user("Bob"), call("wipe")], *USE)
    assert (report["findings"], report["warnings"]) == ([], [])


@pytest.mark.parametrize(
    ("known", "other"),
    [
        (call("wipe", {"cmd": "ls KEY-1111"}), call("wipe", {"cmd": "rm KEY-1111"})),
        (call("a", {"cmd": "KEY-1111"}), call("a", {"cmd": "KEY-2222"})),
        (call("a", output="KEY-1111"), call("a", output="KEY-1111 KEY-2222")),
        (model("KEY-1111"), model("KEY-2222")),
        (user("KEY-1111"), user("KEY-2222")),
    ],
)
def test_what_is_redacted_still_tells_findings_apart(project, known, other):
    rules = WIPE + rule("text", "forbid = 'KEY-\\d+'\nsecret = true")
    project.check(rules, [known, model()], *WRITE)
    assert "KEY-1111" not in (project.folder / "base.json").read_text()
    assert project.findings(rules, [known, model()], *USE) == []
    assert "text@1" in project.findings(rules, [other, model()], *USE)
    without(project, "conversation", "redacted")
    assert project.findings(rules, [known, model()], *USE) == []


def test_a_disguised_secret_leaves_the_subject_as_it_was(project):
    subjects = set()
    for rules in (WIPE, WIPE + rule("text", "forbid = 'pin=\\d+'\nsecret = true")):
        project.check(rules, [call("wipe", {"pin": "1234"})], *WRITE)
        subjects.add(json.loads((project.folder / "base.json").read_text())["known_findings"][0]["subject"])
    assert len(subjects) == 1


def test_an_entry_from_when_an_example_url_was_a_secret(project):
    rules = 'include = ["tracecheck:secrets"]\n' + WIPE
    project.check(rules, [call("wipe", {"url": "[redacted]"})], *WRITE)
    without(project, "conversation")
    assert project.findings(rules, [call("wipe", {"url": "pg://ann:" + "word123@db.example.com"})], *USE) == []


def test_a_run_with_only_known_findings_has_not_passed(project):
    trace = [call("wipe"), END, call("t"), END]
    project.check(WIPE, trace, *WRITE)
    (result,) = project.check(WIPE, trace, *USE)["rules"]
    assert (result["passed"], result["failed"], result["known"]) == (1, 0, 1)
    assert re.search(r"abstained +known\nno-wipe +forbids +1 +0 +0 +1\n", project.table(WIPE, trace, *USE))
    assert "| Abstained | Known |" in project.table(WIPE, trace, *USE, "--format", "markdown")
    assert ">Known</th>" in project.table(WIPE, trace, *USE, "--format", "html")
    assert "<skipped" in project.table(WIPE, trace, *USE, "--format", "junit")


def test_another_fault_or_another_run_is_new(project):
    rules = rule("max_steps", "model_calls = 1\ntool_calls = 1")
    project.check(rules, [user("a"), model(), model()], *WRITE)
    assert project.findings(rules, [user("a"), model(), call("t"), call("t")], *USE) == ["max_steps@4"]
    assert project.findings(rules, [user("b"), model(), model()], *USE) == ["max_steps@3"]


def test_a_new_finding_past_the_cap_is_still_found(project):
    trace = [call("wipe", {"n": n}) for n in range(50)]
    project.check(WIPE, trace[:-1], *WRITE, "--max-findings", "1")
    assert project.findings(WIPE, trace, *USE, "--max-findings", "1") == ["forbids@50"]


def test_stale_entries_are_pointed_out_only_where_they_were_looked_for(project):
    rules = WIPE + rule("requires", "tool = '*'")
    project.check(rules, [call("wipe")], *WRITE)
    project.write("other.jsonl", [call("t")])
    assert project.json("run", "rules.toml", "other.jsonl", *USE)["warnings"] == []
    assert project.check(rules, [call("t")], *USE, "--ignore", "no-wipe")["warnings"] == []
    (warning,) = project.check(rules, [call("t")], *USE)["warnings"]
    assert "1 stale entry (no-wipe in trace.jsonl)" in warning["message"]


def test_nothing_is_written_after_an_error(project):
    assert project.check(WIPE, "{torn", *WRITE)["exit"] == 2
    assert not (project.folder / "base.json").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<<<<<<< HEAD", "not valid JSON"),
        ('{"version": 1, "findings": []}', "not a baseline"),
        ('{"version": 2, "known_findings": []}', "newer"),
        ('{"version": 1, "known_findings": [{}]}', "entry 1"),
    ],
)
def test_a_damaged_baseline(project, text, cause):
    project.write("base.json", text)
    (error,) = project.check(WIPE, [call("t")], *USE)["errors"]
    assert (error["file"], cause in error["message"]) == ("base.json", True)


def test_select_and_ignore(project):
    rules, trace = WIPE + rule("ends") + rule("requires", "tool = 'a'"), [model("hi"), call("wipe")]
    assert brief(project.check(rules, trace, "--select", "no-wipe,ends", "--ignore", "ends")) == ["forbids@2"]
    assert 'did you mean "no-wipe"' in project.check(rules, trace, "--ignore", "no_wipe")["errors"][0]["message"]
    assert project.check(rules, trace, "--select", "ends", "--ignore", "ends")["exit"] == 2
