import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import COMMAND, brief, call, jsonl, model, rule
from tracecheck.inputs import junk, limits, records
from tracecheck.inputs.encoding import UnreadableError

WIPE = rule("forbids", "tool = 'wipe'")
LINE = jsonl([call("wipe")])
UNREADABLE, TINY = "more than 10,000 records could not be read", "more than 100,000 records are too short"


@pytest.mark.parametrize("blank", ["\n", " \t\r\n", "\ufeff\n"])
def test_lines_keep_their_numbers_among_blank_ones(project, blank):
    report = project.check(WIPE, blank * 3 + LINE + blank + "torn\n" + LINE + blank * 300_000 + LINE + blank + LINE)
    assert brief(report) == [f"forbids@{line}" for line in (4, 7, 300_008, 300_010)]
    assert [error["line"] for error in report["errors"]] == [6]


@pytest.mark.parametrize(
    ("start", "repeated", "cause"),
    [
        (LINE, '{"type":"mo\n', UNREADABLE),
        (LINE, "{}\n", UNREADABLE),
        (LINE, "{}", TINY),
        (f"[{LINE},", "[],", UNREADABLE),
        (f"[\n{LINE},\n", '{"a" 1},\n', UNREADABLE),
        (f"[{LINE}]\n", "[]\n", TINY),
    ],
    ids=["torn lines", "tiny lines", "joined on one line", "tiny elements", "torn elements", "empty arrays"],
)
def test_a_flood_is_refused_and_what_came_before_is_checked(project, start, repeated, cause):
    report = project.check(WIPE, gzip.compress((start + repeated * 200_000).encode(), 1))
    assert (report["exit"], len(report["findings"])) == (2, 1)
    assert any(cause in error["message"] and error["line"] for error in report["errors"])


@pytest.mark.parametrize("indent", [None, 0])
def test_a_record_of_too_many_arrays(project, monkeypatch, indent):
    monkeypatch.setattr(limits, "MAX_CONTAINERS", 1000)
    report = project.check(WIPE, LINE + json.dumps(model(x=[[]] * 200_000), indent=indent) + "\n")
    assert [(error["line"], "1,000 arrays and objects" in error["message"]) for error in report["errors"]] == [
        (2, True)
    ]
    assert project.findings(WIPE, LINE + json.dumps(model('"[],\\' * 200_000), indent=indent)) == ["forbids@1"]


@given(st.lists(st.text('"\\[{a'), min_size=1), st.integers(1, 9))
def test_brackets_in_strings_are_not_counted(texts, block):
    record = json.dumps([[text] for text in texts])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(junk, "BLOCK", block)
        patch.setattr(limits, "MAX_CONTAINERS", len(texts) + 1)
        junk.refuse_crowded(record, 1)
        patch.setattr(limits, "MAX_CONTAINERS", len(texts))
        with pytest.raises(UnreadableError):
            junk.refuse_crowded(record, 1)


def test_a_long_line_is_read_with_little_memory_too(project, monkeypatch):
    trace = [call("wipe", {"text": "x" * 300_000}), call("wipe")]
    monkeypatch.setattr(records, "has_room", lambda size: size < 10_000_000)
    assert project.findings(WIPE, trace) == ["forbids@1", "forbids@2"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
@pytest.mark.parametrize("mebibytes", [170, 500])
def test_a_line_that_does_not_fit_under_a_memory_cap(project, mebibytes):
    project.write("rules.toml", rule("forbids", "args_match = 'y'"))
    project.write("t.jsonl", [call("t"), call("t", {"text": "x" * (60 << 20)})])
    capped = ["sh", "-c", f'ulimit -v {mebibytes << 10}; exec "$@"', "sh", *COMMAND]
    done = subprocess.run([*capped, "run", "rules.toml", "t.jsonl", "-j1"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "t.jsonl:2: there is not enough memory" in done.stdout
