"""The worked examples of docs/development.md, as written and with something left out."""

import re
import sys
from types import ModuleType

import pytest

from helpers import ROOT, brief, call, model, rule, start
from tracecheck.formats.registry import FORMATS
from tracecheck.rules.kinds import KINDS

PAGE = (ROOT / "docs/development.md").read_text(encoding="utf-8")
MAX_OUTPUT = rule("max_output", "tool = 'search'\ncharacters = 5")
NO_PUSH = rule("forbids", "command = 'git push'")
ASK, ANSWER = {"did": "ask", "text": "Go."}, {"did": "answer", "text": "Done."}
LS, PUSH = ({"did": "tool", "name": "sh", "with": {"command": text}, "got": ""} for text in ("ls", "git push"))


@pytest.fixture
def add(monkeypatch):
    def add_example(name, old="", new=""):
        (code,) = re.findall(rf"```python\n# src/tracecheck/\S+/{name.split('/')[-1]}\.py\n(.*?)```", PAGE, re.DOTALL)
        assert old in code
        module = ModuleType(f"tracecheck.{name.replace('/', '.')}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(code.replace(old, new), vars(module))
        if name.startswith("rules"):
            monkeypatch.setitem(KINDS, "max_output", "max_output:MaxOutput")
        else:
            monkeypatch.setitem(FORMATS, "diary", module.FORMAT)

    return add_example


def test_the_rule(project, add):
    add("rules/kinds/max_output")
    assert project.findings(MAX_OUTPUT, [call("search", output="too long")]) == ["max_output@1"]
    assert project.findings(MAX_OUTPUT, [call("search", output="fine"), call("other", output="too long")]) == []


@pytest.mark.parametrize("aspect", ["model_calls", "tool_calls", "user", "model_text", "tool_outputs"])
def test_a_rule_with_no_traits_abstains_on_any_gap(project, add, aspect):
    add("rules/kinds/max_output")
    assert project.findings(MAX_OUTPUT, [start(unknown=[aspect]), model("Hello.")]) == ["max_output?@1"]


def test_a_misspelt_hook_is_refused(add):
    with pytest.raises(TypeError, match="on_results would never be called"):
        add("rules/kinds/max_output", "def on_result", "def on_results")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("def on_result", "def result", id="no hook"),
        pytest.param("def monitor", "def watcher", id="no monitor"),
        pytest.param("len(as_text(result.output))", "len(None)", id="a fault in the hook"),
        pytest.param("len(as_text(result.output))", "open('absent')", id="an OSError in the hook"),
    ],
)
def test_a_broken_rule_is_an_internal_error_and_not_the_traces(project, add, old, new):
    add("rules/kinds/max_output", old, new)
    printed = project.table(MAX_OUTPUT, [call("search", output="too long")])
    assert "error: internal error" in printed
    assert printed.splitlines()[-1].startswith("ERROR:")


def test_the_format(project, add):
    add("formats/diary")
    assert project.findings(NO_PUSH + rule("ends"), [ASK, LS, ANSWER]) == []
    assert project.findings(NO_PUSH, [ASK, PUSH, ANSWER]) == ["forbids@2"]
    assert project.findings(rule("assert", "condition = 'compactions_lt:1'"), [ASK, ANSWER]) == ["assert?@2"]


@pytest.mark.parametrize(("old", "new"), [("def finish", "def end"), ("records=frozenset(CONTENT),", "")])
def test_a_forgetful_format_still_finds_a_fault_and_never_passes(project, add, old, new):
    add("formats/diary", old, new)
    assert brief(project.check(NO_PUSH, [ASK, PUSH, ANSWER])) == ["forbids@2"]
    assert brief(project.check(NO_PUSH, [ASK, LS, ANSWER])) == ["forbids?@1"]
