import gzip
import json
import sys

import pytest

from helpers import call, jsonl, model, rule
from tracecheck.inputs import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

WIPE = rule("forbids", 'tool = "wipe"')
TRACE = jsonl([call("ls"), call("wipe")])
CODECS = pytest.mark.parametrize("compress", [gzip.compress, zstd.compress], ids=["gzip", "zstd"])


@CODECS
def test_compressed_files_in_several_parts(project, compress):
    assert project.findings(WIPE, compress(TRACE.encode()) * 2) == ["forbids@2", "forbids@4"]
    assert project.findings(WIPE, compress(TRACE.encode("utf-16"))) == ["forbids@2"]


@CODECS
def test_compressed_data_that_is_cut_off(project, compress):
    (error,) = project.check(WIPE, compress(TRACE.encode())[:-3])["errors"]
    assert "cut off" in error["message"]


@CODECS
def test_limits_apply_after_decompression(project, compress, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE", limits.MIB)
    (error,) = project.check(WIPE, compress(jsonl([model("x" * 2 * limits.MIB)]).encode()))["errors"]
    assert "limit" in error["message"]


def test_concatenated_documents(project):
    pretty = json.dumps(call("ls"), indent=2) + json.dumps(call("wipe"), indent=2)
    assert project.findings(WIPE, pretty) == ["forbids@6"]
    assert project.findings(WIPE, TRACE.replace("\n", "")) == ["forbids@1"]


def check_folder(project, files):
    project.write("rules.toml", WIPE)
    for name, content in files.items():
        project.write(f"t/{name}", content)
    return project.json("run", "rules.toml", "t")


def test_a_folder_with_other_files(project):
    others = {
        "README.md": "hi",
        "a.meta.json": '{"agentType": "tool user", "toolUseId": "1"}',
        "config.json": '{"seed": 1}',
    }
    report = check_folder(project, {"a.jsonl.gz": gzip.compress(TRACE.encode()), **others})
    assert (report["exit"], report["summary"]["files"]) == (1, 1)
    assert "skipped 3 files that are not traces" in report["warnings"][0]["message"]


@pytest.mark.parametrize("content", ["", TRACE[:20], '{"event":"a"}\n{"event":"b"}', '{"log":[{"tool_name":"wipe"}]}'])
def test_a_damaged_or_unknown_trace_in_a_folder_is_an_error(project, content):
    report = check_folder(project, {"good.jsonl": [call("ls")], "other.json": content})
    assert [error["file"] for error in report["errors"]] == ["t/other.json"]


def test_a_folder_with_no_trace_is_an_error(project):
    report = check_folder(project, {"README.md": "hi", "config.json": "{}"})
    assert [error["message"] for error in report["errors"]] == ["this folder holds no trace"]
