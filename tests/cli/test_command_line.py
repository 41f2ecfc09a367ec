import io
import os
import signal
import subprocess
import sys

import pytest

from helpers import COMMAND, END, ROOT, call, jsonl, rule
from tracecheck import __version__
from tracecheck.cli import main, terminal
from tracecheck.cli.app import COMMANDS, GROUPS
from tracecheck.output.check import FORMAT_NAMES

WIPE = rule("forbids", 'tool = "wipe"\nmessage = "Ask first."')
EVERY_COMMAND = COMMANDS | {f"{group} {name}": one for group in GROUPS for name, one in GROUPS[group][1].items()}


def test_the_example_passes_and_fails_all_seven_rules(project):
    assert project.json("run", ROOT / "rules.example.toml", ROOT / "traces/pass.jsonl")["findings"] == []
    report = project.json("run", ROOT / "rules.example.toml", ROOT / "traces/fail.jsonl")
    assert report["exit"] == 1
    assert len({finding["rule"] for finding in report["findings"]}) == 7


def test_the_table(project):
    assert project.table(WIPE, [call("ls"), END, call("wipe", {"all": True})]) == (
        "error[forbids] 1 finding in 1 run\n"
        "  trace.jsonl:3  run 2\n"
        '    forbidden call: wipe {"all":true}\n'
        "  advice: Ask first.\n"
        "\n"
        "rule     passed  failed  abstained\n"
        "forbids       1       1          0\n"
        "\n"
        "FAIL: 1 of 2 runs failed, with 1 finding\n"
    )


def test_many_findings_are_capped_until_asked_for(project):
    trace = [call("wipe"), END] * 200
    assert "… and 195 more; --all shows them" in project.table(WIPE, trace)
    assert project.table(WIPE, trace, "--all").count("forbidden call") == 200


def test_at_80_columns_values_wrap_and_locations_do_not(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name = "long-folder-name/" * 6 + "t.jsonl"
    project.write("rules.toml", rule("forbids", "args_match = 'needle'"))
    project.write(name, [call("t", {"x": "y" * 5000 + "needle" + "z" * 5000})])
    lines = project.cli("run", "rules.toml", name).stdout.splitlines()
    assert [line for line in lines if len(line) > 80] == [f"  {name}:1"]
    assert "needle" in "".join(line.strip() for line in lines)


def test_trace_text_stays_text(project):
    hostile = "[/INST] \x1b[2J \u202e ##[error]x\n::stop-commands::x"
    text = project.table(rule("forbids", "tool = '*'"), [{**call(hostile, {"x": hostile}), "run": hostile}])
    assert "[/INST]" in text
    assert not {"\x1b", "\u202e"} & set(text)
    assert "##[" not in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_colour(project, monkeypatch):
    assert "\x1b[" not in project.table(WIPE, [call("wipe")])
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in project.table(WIPE, [call("wipe")])
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" not in project.table(WIPE, [call("wipe")])


def test_output_goes_to_a_file_but_never_over_an_input(project):
    project.table(WIPE, [call("wipe")], "--output", "out/report.txt")
    assert "FAIL" in (project.folder / "out/report.txt").read_text()
    assert project.cli("run", "rules.toml", "trace.jsonl", "--output", "trace.jsonl").exit_code == 2
    assert (project.folder / "trace.jsonl").read_text() == jsonl([call("wipe")])


@pytest.mark.parametrize("flags", [["--format", "jsno"], ["--max-drift", "nan"], ["--input-format", "x"]])
def test_usage_errors(project, flags):
    project.table(WIPE, [call("t")])
    assert project.cli("run", "rules.toml", "trace.jsonl", *flags).exit_code == 2


def test_version():
    assert subprocess.check_output([*COMMAND, "--version"], text=True) == f"tracecheck {__version__}\n"


def test_a_closed_pipe_is_quiet_and_not_green(project):
    project.table(WIPE, [call("t")])
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "run", "rules.toml", "trace.jsonl"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet_and_not_green(project):
    project.write("rules.toml", WIPE)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    child = subprocess.Popen(
        [*COMMAND, "run", "rules.toml", "-"], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    )
    child.stdin.write(jsonl([call("t")] * 20_000).encode())  # more than a pipe holds, so the child is reading
    child.send_signal(signal.SIGINT)
    assert child.communicate() == (b"", b"")
    assert child.returncode == 130


def test_an_internal_error_is_exit_2_without_a_traceback(monkeypatch, capsys):
    monkeypatch.setattr("tracecheck.cli.app.build_app", lambda _: 1 / 0)
    with pytest.raises(SystemExit, match="2"):
        main._run()
    assert capsys.readouterr().err.startswith("error: internal error (ZeroDivisionError)")


@pytest.mark.parametrize(("trace", "exit_code"), [([call("t")], 0), ([call("wipe")], 1), ("{torn", 2)])
def test_no_format_changes_the_exit_code(project, trace, exit_code):
    reports = [f"--report={name}=out/{name}" for name in FORMAT_NAMES]
    assert project.check(WIPE, trace, *reports)["exit"] == exit_code
    for name in FORMAT_NAMES:
        done = project.cli("run", "rules.toml", "trace.jsonl", "--format", name)
        assert done.exit_code == exit_code
        assert name == "table" or done.stdout == (project.folder / "out" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_no_format_shows_a_secret_or_a_command(project, name):
    hostile = "\x1b[2J\0 ##[error]x\n::error::x <script>alert(1)</script>"
    rules = rule("allows", "tools = 'none'") + rule("text", "forbid = 'KEY-\\d+'\nsecret = true")
    trace = [call(hostile, {"x": hostile, "key": "KEY-987654"}, output="KEY-987654", run=hostile)]
    text = project.table(rules, trace, "--format", name)
    assert not any(part in text for part in ("987654", "\x1b", "\0", "##["))
    assert not any(line.lstrip().startswith("::error::x") for line in text.splitlines())


@pytest.mark.parametrize("command", ["run rules.toml", "assert todo_done", "suite run suite"])
def test_an_internal_error_still_replaces_the_last_report(project, monkeypatch, command):
    for broken in ("api.checks.run_check", "suites.load.load_suite"):
        monkeypatch.setattr(f"tracecheck.{broken}", lambda *_, **__: 1 / 0)
    project.write("rules.toml", WIPE)
    done = project.cli(*command.split(), "trace.jsonl", "--format", "json", "--output", "report.json")
    assert (done.exit_code, '"verdict": "error"' in (project.folder / "report.json").read_text()) == (2, True)


@pytest.mark.parametrize("command", ["", *GROUPS, *EVERY_COMMAND])
def test_every_help_has_an_example_and_gives_no_flag_a_value(project, command):
    text = project.cli(*command.split(), "--help").stdout
    assert "Example: tracecheck" in text
    assert "<bool>" not in text


@pytest.mark.parametrize("command", ["--version", "run", "suite compare", "guard proxy"])
def test_a_command_imports_no_other(command):
    code = "import sys, tracecheck.cli.app as cli; cli.build_app(sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, *command.split()], text=True).split()
    imported = {name for name, one in EVERY_COMMAND.items() if f"tracecheck.cli.{one.partition(':')[0]}" in modules}
    assert imported == {command} - {"--version"}


def test_shell_completion():
    words = {"_TRACECHECK_COMPLETE": "complete_bash", "COMP_WORDS": "tracecheck run --format j", "COMP_CWORD": "3"}
    assert subprocess.check_output(COMMAND, env={**os.environ, **words}, text=True).split() == ["json", "junit"]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_the_progress_bar_shows_on_a_terminal_only(monkeypatch, on_terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: on_terminal
    monkeypatch.setattr("sys.stderr", stderr)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "SECONDS_BEFORE_PROGRESS", 0)
    with terminal.progress_bar(10) as advance:
        if advance is not None:
            advance(5)
    assert ("Reading" in stderr.getvalue()) == on_terminal
