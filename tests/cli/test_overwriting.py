import os
import subprocess

import pytest

from helpers import COMMAND, call, model, rule

WIPE = rule("forbids", "tool = 'wipe'")
SCHEMA = rule("schema", "tool = 't'\nschema = 'args.json'")


@pytest.fixture
def files(project):
    project.write("rules.toml", "include = ['more/base.toml']\n" + WIPE)
    project.write("broken.toml", "include = ['more/base.toml']\n" + rule("nonesuch"))
    project.write("gated.toml", "[[gate]]\nid = 'g'\ncmd = ['sh', 'gate.sh']\n")
    project.write("gate.sh", "true")
    project.write("more/base.toml", SCHEMA)
    project.write("more/args.json", "{}")
    project.write("d/a.jsonl", [model("hi"), call("wipe")])
    project.write("good/g.jsonl", [call("t")])
    project.write("s/suite.toml", "include = ['../more/base.toml']")
    project.write("s/a.toml", "id = 'a'\nname = 'a'\n[turn]\nuser = 'hi'\n")
    os.symlink("d/a.jsonl", "link")
    os.link("d/a.jsonl", "hard")
    return project


def contents(project):
    return {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "run rules.toml d -o d/a.jsonl",
        "run rules.toml d/*.jsonl --report json=d/a.jsonl",
        "run rules.toml d --write-baseline d/a.jsonl",
        "run rules.toml d -o link",
        "run rules.toml d -o hard",
        "run rules.toml d -o missing/../d/a.jsonl",
        "run rules.toml file://HERE/d -o d/a.jsonl",
        "run rules.toml d --golden good -o good/g.jsonl",
        "run rules.toml d -o more/base.toml",
        "run rules.toml d --write-baseline more/args.json",
        "run broken.toml d -o more/args.json",
        "run gated.toml d -o gate.sh",
        "stats d --rules rules.toml -o rules.toml",
        "stats d -o hard",
        "show d --rules rules.toml -o more/base.toml",
        "show d --format jsonl -o d/a.jsonl",
        "assert auto d --rules rules.toml -o rules.toml",
        "suite run s d -o d/a.jsonl",
        "suite run s d -o s/a.toml",
        "suite run s d --report json=s/suite.toml",
        "suite run s d -o more/args.json",
        "suite run s --trace-dir d --resume -o d/a.jsonl",
        "suite compare d/a.jsonl good/g.jsonl -o hard",
    ],
)
def test_no_output_replaces_an_input(files, command):
    before = contents(files)
    done = files.cli(*(word.replace("HERE", str(files.folder)) for word in command.split()))
    assert (done.exit_code, contents(files)) == (2, before)
    assert "one of the inputs" in done.stderr


@pytest.mark.parametrize("command", ["init d -o link", "run rules.toml d -o new.json --write-baseline new.json"])
def test_other_clashes(files, command):
    before = contents(files)
    assert (files.cli(*command.split()).exit_code, contents(files)) == (2, before)


def test_a_file_on_standard_input(files):
    with open("d/a.jsonl") as trace:
        done = subprocess.run([*COMMAND, "stats", "-", "-o", "d/a.jsonl"], stdin=trace, capture_output=True)
    assert b"one of the inputs" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        *(f"run rules.toml d --report {name}=d/out.json" for name in ("json", "sarif", "gitlab")),
        "run rules.toml d --write-baseline d/out.json",
        "stats d --format json -o d/out.json",
        "suite run s d --format json -o d/out.json",
        "suite compare no.json no.json --format json -o d/out.json",
    ],
)
def test_an_earlier_report_among_the_traces_is_replaced(files, command):
    files.cli(*command.split())
    assert files.cli("stats", "d", "--format", "json", "-o", "d/out.json").stderr == ""
    assert "model_calls" in (files.folder / "d/out.json").read_text()


def test_a_report_with_a_trace_joined_on_is_kept(files):
    files.write("d/out.json", files.cli("stats", "d", "--format", "json").stdout + '{"type":"end"}\n')
    assert "one of the inputs" in files.cli("stats", "d", "-o", "d/out.json").stderr
