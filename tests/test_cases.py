"""Runs the cases in tests/cases/, whose keys docs/development.md describes."""

import json
import sys
import tomllib

import pytest

from guard.hooks import gist, payload
from helpers import ROOT
from tracecheck.guard.hooks.answering import answer
from tracecheck.guard.sessions import Sessions

KEYS = {
    *("name", "rules", "trace", "files", "encoding", "newline", "env", "first", "args", "flags", "stdin", "table"),
    *("exit", "findings", "report", "totals", "says", "never_says", "hooks"),
}
CASES = [
    pytest.param(case, id=f"{path.stem}: {case['name']}")
    for path in sorted((ROOT / "tests/cases").glob("*.toml"))
    for case in tomllib.loads(path.read_text(encoding="utf-8"))["case"]
]


def expand(text):
    secret = "a1B2c3D4e5" * 4  # put together here, so that no scanner takes the cases for a leak
    return text.replace("{python}", sys.executable).replace("{secret}", secret).replace("{token}", f"ghp_{secret[:36]}")


def lay_out(project, case):
    files = {"rules.toml": case.get("rules"), "trace.jsonl": case.get("trace"), **case.get("files", {})}
    for name, text in files.items():
        if text is not None:
            lines = expand(text).replace("\n", case.get("newline", "\n"))
            project.write(name, lines.encode(case.get("encoding", "utf-8")))


def as_wanted(findings, wanted):
    """Each finding as `kind@line`, without the line where the case does not state one."""
    placed = [text for text in wanted if "@" in text]
    for finding in findings:
        kind = finding["rule"] + ("?" if finding["verdict"] == "abstain" else "")
        if (text := f"{kind}@{finding['line']}") in placed:
            placed.remove(text)
            yield text
        else:
            yield kind if kind in wanted else text


def contains(actual, wanted):
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(key in actual and contains(actual[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        has_each = isinstance(actual, list) and all(any(contains(item, part) for item in actual) for part in wanted)
        return has_each and bool(wanted or not actual)
    return actual == (pytest.approx(wanted, abs=0.001) if isinstance(wanted, float) else wanted)


def send_hooks(project, hooks):
    """Each to a guard that has only the journal to go by."""
    for number, hook in enumerate(hooks):
        keys = {key: value for key, value in hook.items() if key not in ("reply", "says")}
        data = payload(cwd="{cwd}", **keys).replace(b"{cwd}", bytes(project.folder))
        printed = answer(Sessions("rules.toml"), b"%d\0\0%s" % (number, data)).decode()
        assert gist(printed) == hook.get("reply", "none"), (number, printed)
        assert [text for text in hook.get("says", []) if text not in printed] == []


@pytest.mark.parametrize("case", CASES)
def test_case(project, monkeypatch, case):
    assert case.keys() <= KEYS
    lay_out(project, case)
    for name, value in case.get("env", {}).items():
        monkeypatch.setenv(name, value)
    for earlier in case.get("first", []):
        assert project.cli(*map(expand, earlier)).exit_code in (0, 1)
    if "hooks" in case:
        send_hooks(project, case["hooks"])
        if "exit" not in case:
            return
    args = [*case.get("args", ["run", "rules.toml", "trace.jsonl"]), *case.get("flags", [])]
    done = project.cli(
        *map(expand, args), *([] if case.get("table") else ["--format", "json"]), stdin=case.get("stdin")
    )

    printed = done.stdout + done.stderr
    assert done.exit_code in (case["exit"] if isinstance(case["exit"], list) else [case["exit"]]), printed
    assert "internal error" not in printed
    assert [text for text in case.get("says", []) if expand(text) not in printed] == []
    assert [text for text in case.get("never_says", []) if expand(text) in printed] == []
    if "findings" in case:
        found = as_wanted(json.loads(done.stdout)["findings"], case["findings"])
        assert sorted(found) == sorted(case["findings"])
    for key, wanted in case.get("totals", {}).items():
        assert sum(1 if key == "runs" else run[key] for run in json.loads(done.stdout)["runs"]) == wanted
    if "report" in case:
        assert contains(json.loads(done.stdout), case["report"]), done.stdout
