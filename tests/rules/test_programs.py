import ast
import random
import warnings

import pytest

from helpers import brief, call, rule
from tracecheck.rules.programs import max_calls, max_depth, no_loops, no_nested_calls, only_tools, validate_program

FOR = "For-loop forbidden (line {})".format
DEEP = "Nesting depth 2 exceeds limit 1 (line {})".format
NESTED = "Nested call{} at line 1: assign inner call to a variable first".format
TOOL = "Tool not allowed: '{}' at line {}".format


def errors(source, *rules):
    return validate_program(source, rules=rules, dialect="python").errors


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", []),
        ("for k in d.items():\n  x = sorted(read(k), key=lambda v: -v)", []),
        ("import a, b", ["Forbidden AST node: Import at line 1"]),
        ("x = 1\ny = 2 ** 3", ["Forbidden AST node: Pow at line 2"]),
        ("open('f')", ["Forbidden name: 'open' at line 1"]),
        ("[eval][0]('1')", ["Forbidden name: 'eval' at line 1"]),
        (
            "wipe()\nos",
            ["Forbidden name: 'os' at line 2", "Unknown function: 'wipe' at line 1 (not in kit or builtins)"],
        ),
        ("for x in [1]: x", ["For-loop at line 1 must iterate over a function call or variable"]),
        ("f = lambda: 1", ["Lambda at line 1 is only allowed as key= argument (e.g., key=lambda x: x['field'])"]),
        ("f'a__{b}'; b'__'", ["String containing '__' at line 1: dunder access via string is forbidden"]),
        ("(x\n.__class__)", ["Forbidden attribute: '__class__' at line 2"]),
    ],
)
def test_restricted_dialect(source, expected):
    assert validate_program(source, kit=["read", "open"]).errors == expected
    assert errors(source) == []


@pytest.mark.parametrize(
    ("check", "source", "expected"),
    [
        (no_loops, "while a:\n  for x in y: [z for z in x]", ["While-loop forbidden (line 1)", FOR(2)]),
        (no_loops, "async def f():\n  async for x in y: pass", [FOR(2)]),
        (max_depth(1), "if a: 1\n" + "elif a: 1\n" * 600 + "else: 2", []),
        (max_depth(1), "if a: 1\nelse:\n  if b: 1", [DEEP(3)]),
        (max_depth(1), "if a: 1\nelif b:\n  while c:\n    if d: 1\n  with e: 1", [DEEP(3), DEEP(5)]),
        (max_depth(1), "def f():\n  try: 1\n  except E:\n    if a: 1", [DEEP(4)]),
        (max_calls(2), "a.b().c()", []),
        (max_calls(2), "a.b().c(f'{d()}')", ["Too many calls: 3 exceeds limit 2"]),
        (no_nested_calls, "f(g(), k=x.h())", [NESTED(""), NESTED(" in keyword arg")]),
        (no_nested_calls, "f(*g(), [g()], g().x).h()", []),
        (only_tools("read"), "def f(): raise ValueError(repr(g()))\ndef g(): read().strip()\nf()", []),
        (only_tools([]), "open('f')\nwipe()", [TOOL("open", 1), TOOL("wipe", 2)]),
        (
            only_tools([]),
            "class A:\n  def wipe(s): wipe()\nif 0:\n  def rm(): 1\nrm()",
            [TOOL("rm", 5), TOOL("wipe", 2)],
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_rules(check, source, expected):
    assert errors(source, check) == expected


def test_calls_and_variables():
    found = validate_program("a = b = f(g())\nc, d = x.h()\na += 1\na = f()", kit=["f"])
    assert (found.valid, bool(found), found.calls, found.variables) == (False, False, ["f", "f", "g"], ["a", "b", "a"])


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("```python\nf()\n```", "\nf()\n"),
        ("It's:\r\n```\r\nf()\r\n```\r\nthen\n~~~Py\ng()\n~~~\nDone.", "\n\nf()\n\n\n\ng()\n"),
        ("1. Run\n   ```py\n   if a:\n       f()\n   ```", "\n\nif a:\n    f()\n"),
        ("```sh\nls -l a\n```\n```python\nf()", "\n\n\n\nf()"),
        ("```python f()\ng()\n```", "f()\ng()\n"),
        ('```python title="a b"\ng()\n```', "\ng()\n"),
        ("Here: ```python\nf()```", "\nf()"),
        ("```python\ns = '''\n```\n'''\nf()\n```", "\ns = '''\n```\n'''\nf()\n"),
        ("s = '''\n```python\nf()\n```\n'''", "s = '''\n```python\nf()\n```\n'''"),
    ],
)
def test_fences(text, source):
    found = validate_program(text, dialect="python")
    assert (found.errors, found.source) == ([], source)


@pytest.mark.parametrize(
    "source",
    [
        "def (",
        "a\0",
        "'\ud800'",
        "```sh\nls\n```",
        "wipe()\n```",
        "wipe()\n```python",
        "s = '''\n```python\nf()\n```\n'''\ndef (",
        "(" * 5000,
        "-" * 99_000 + "1",
        "if a: 1\n" + "elif a: 1\n" * 9_000,
        "#" * 100_001,
    ],
    ids=lambda source: ascii(source[:12]),
)
def test_what_cannot_be_parsed_is_one_error(source):
    [error] = errors(source, lambda tree: ["not reached"])
    assert error.startswith("Parse error: ")
    assert "None" not in error


@pytest.mark.parametrize("source", ["1" + "+1" * 49_000, "a" + ".b" * 49_000], ids=["sum", "attributes"])
def test_a_deep_tree_is_refused_or_checked(source):
    """How deep the parser goes depends on the version of Python."""
    try:
        ast.parse(source)
        expected = "checked"
    except RecursionError:
        expected = "Parse error: the program is nested too deeply"
    assert errors(source, lambda tree: ["checked"]) == [expected]


def test_any_text_gives_a_result_whose_source_parses():
    pieces = ["```", "```py", "~~~", "\n", "\n", "\r", "'''", '"', "f()", " ", "#", "(", "if a:", "\f"]
    choose = random.Random(5)
    for _ in range(2000):
        ast.parse(validate_program("".join(choose.choices(pieces, k=9))).source)


def test_no_warning_leaks():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert errors("x = '\\d' if 1else 2") == []
    assert caught == []


def test_a_rule_cannot_affect_another():
    found = validate_program("for x in y: f()", kit=["f"], rules=[lambda tree: tree.body.clear(), no_loops])
    assert (found.errors, found.calls) == ([FOR(1)], ["f"])


def test_a_recursive_rule_on_a_deep_program():
    assert errors("1" + "+1" * 700, ast.NodeVisitor().visit) == ["The program is nested too deeply for the rule visit"]


def test_mistakes_of_the_caller():
    with pytest.raises(ValueError, match="0 or more"):
        max_depth(-1)
    with pytest.raises(ValueError, match="dialect"):
        validate_program("", dialect="strict")
    with pytest.raises(TypeError, match="list of strings"):
        errors("", lambda tree: False)


def code(body=""):
    return rule("code", f'tool = "py"\nfield = "code"\n{body}')


def test_findings_show_their_lines(project):
    source = "```python\n\f\nfor x in y:\n\twipe(x)\n```"
    report = project.check(code("no_loops = true\nonly_tools = []\nmax_calls = 0"), [call("py", {"code": source})])
    assert [(found["message"], found["detail"]) for found in report["findings"]] == [
        (f"py program: {FOR(3)}", ["  3 | for x in y:"]),
        ("py program: Too many calls: 1 exceeds limit 0", []),
        (f"py program: {TOOL('wipe', 4)}", ["  4 |     wipe(x)"]),
    ]


def test_arguments_without_a_program(project):
    unread = [{"type": "tool_call", "tool": "py", "ok": True, "args": args} for args in (None, '{"code": ')]
    trace = [call("py"), call("py", {"code": 1}), *unread, call("other"), call("py", {"code": "import os"})]
    assert project.findings(code(), trace) == ["code@1", "code@2", "code?@3", "code?@4"]


def test_negative_limits_are_refused(project):
    [mistake] = project.mistakes(code("max_depth = -1"))
    assert "max_depth" in mistake


def test_users_checks(project):
    project.write(
        "mine.py",
        "def clear(tree): tree.body.clear()\n"
        "def last(tree): return [f'Line {tree.body[-1].lineno} is last']\n"
        "def crash(tree): raise ValueError('oops')\n"
        "def number(tree): return [1]\n",
    )
    checks = [f"mine.py:{name}" for name in ("clear", "last", "crash", "number")]
    report = project.check(code(f"checks = {checks}"), [call("py", {"code": "a\nb"})], "--allow-exec")
    assert sorted(brief(report)) == ["code?@1", "code?@1", "code@1"]
    assert [found["detail"] for found in report["findings"] if found["verdict"] == "fail"] == [["  2 | b"]]
    assert "crash raised ValueError: oops" in str(report)


def test_a_secret_in_a_program_is_hidden(project):
    key = "ghp_" + "aB3dE6" * 6
    rules = 'include = ["tracecheck:secrets"]\n' + code('dialect = "restricted"')
    table = project.table(rules, [call("py", {"code": f"{key}()"})])
    assert "1 | [redacted]" in table
    assert key not in table


@pytest.mark.parametrize(("dialect", "count"), [("", 1), ("dialect = 'restricted'", 0)])
def test_a_kit_that_does_nothing_gets_a_warning(project, dialect, count):
    report = project.check(rule("code", f"field = 'code'\nkit = 'f'\n{dialect}"), [call("run", {"code": "f()"})])
    assert brief(report) == []
    assert sum("kit" in warning["message"] for warning in report["warnings"]) == count
