"""Short ways to write traces and run the command."""

import json
import sys
from pathlib import Path

import typer.testing

from tracecheck.cli.app import build_app
from tracecheck.engine.timelines import read_timelines
from tracecheck.formats.options import ReadOptions
from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "tracecheck"]
app = build_app()
END = {"type": "end"}


def call(tool, args=None, **keys):
    """A call that holds its own result, by default a success."""
    return {"type": "tool_call", "tool": tool, "args": args or {}, "ok": True, **keys}


def start_call(tool, args=None, **keys):
    return {"type": "tool_call", "tool": tool, "args": args or {}, **keys}


def result(call_id, ok=True, output=""):
    return {"type": "tool_result", "id": call_id, "ok": ok, "output": output}


def model(text="", **keys):
    return {"type": "model", "text": text, **keys}


def user(text):
    return {"type": "user", "text": text}


def start(**keys):
    return {"type": "start", **keys}


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def documents(data):
    """The JSON values in the data, or None if some of it is not JSON."""
    text, values = data.decode("latin-1").strip(), []
    try:
        while text:
            value, end = json.JSONDecoder().raw_decode(text)
            values.append(value)
            text = text[end:].lstrip()
    except ValueError:
        return None
    return values


def slots(value, pointer=""):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key, f"{pointer}/{key}"
        yield from slots(value[key], f"{pointer}/{key}")


def rule(kind, body=""):
    return f'[[rules]]\nrule = "{kind}"\n{body}\n'


def brief(report):
    """Each finding as `kind@line`, with a `?` for an abstain."""
    return [f"{f['rule']}{'?' * (f['verdict'] == 'abstain')}@{f['line']}" for f in report["findings"]]


def timelines(records):
    """The runs of a trace that has no errors."""
    found, diagnostics = [], Diagnostics()
    read_timelines([Source("trace.jsonl", data=jsonl(records).encode())], ReadOptions(), diagnostics, found.append)
    assert diagnostics.errors == []
    return found


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        """Bytes and text are written as they are, and a list as JSONL."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = jsonl(content) if isinstance(content, list) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def cli(self, *args, stdin=None):
        return typer.testing.CliRunner().invoke(app, [str(arg) for arg in args], input=stdin, catch_exceptions=False)

    def json(self, *args, stdin=None):
        """The JSON that a command prints, with its exit code under "exit"."""
        done = self.cli(*args, "--format", "json", stdin=stdin)
        report = json.loads(done.stdout)
        assert not any("internal error" in error["message"] for error in report.get("errors", ())), done.stderr
        return {**report, "exit": done.exit_code}

    def check(self, rules, trace, *flags):
        self.write("rules.toml", rules)
        self.write("trace.jsonl", trace)
        return self.json("run", "rules.toml", "trace.jsonl", *flags)

    def table(self, rules, trace, *flags):
        self.write("rules.toml", rules)
        self.write("trace.jsonl", trace)
        return self.cli("run", "rules.toml", "trace.jsonl", *flags).stdout

    def findings(self, rules, trace, *flags):
        report = self.check(rules, trace, *flags)
        assert report["errors"] == []
        return brief(report)

    def stats(self, trace, *flags):
        self.write("trace.jsonl", trace)
        return self.json("stats", "trace.jsonl", *flags)

    def mistakes(self, rules):
        report = self.check(rules, [call("t")])
        assert report["exit"] == 2
        return [f"{error['line']}: {error['message']}" for error in report["errors"]]
