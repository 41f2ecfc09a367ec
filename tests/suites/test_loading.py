import json

import pytest

from helpers import END, call, model, result, rule, start, start_call
from tracecheck.config.load import LoadOptions
from tracecheck.config.toml_file import RuleFileError
from tracecheck.engine.check import check
from tracecheck.engine.options import CheckOptions
from tracecheck.suites.load import load_suite, select
from tracecheck.suites.tables import AgentTable

AGENT = '[agent]\ncmd = ["agent"]\n'
JUDGING = '[judging]\nmodel = "anthropic/m"\n'
GATE = '[[gate]]\nid = "g"\nschema = { type = "object" }\n'


def item(body="", name="a"):
    return f'id = "{name}"\nname = "n"\nturn.text = "x"\n{body}\n'


def own(kind, body=""):
    return rule(kind, body).replace("[[rules]]", "[[expect.rules]]")


def load(project, files, runs_agent=False, **options):
    for name, content in files.items():
        project.write(f"s/{name}", content)
    return load_suite("s", LoadOptions(**options), runs_agent=runs_agent)


def mistakes(project, files, **options):
    with pytest.raises(RuleFileError) as raised:
        load(project, files, **options)
    return [str(problem) for problem in raised.value.problems]


def ids(rule_set):
    return [rule.id for rule in rule_set.rules]


def test_items_load_in_file_order_as_plain_json(project):
    second = {"id": "0", "name": "é", "turn": {"text": "x", "locale": None}, "before": [{"text": "hi", "user_id": "u"}]}
    files = {"b.json": json.dumps(second).encode("utf-16"), "a.toml": "\ufeff" + item("setup.on = 2026-01-02")}
    suite = load(project, {**files, "deep/c.toml": "?", ".#a.toml": "?", "notes.md": "?"})
    assert (suite.name, suite.agent, suite.judging) == ("s", None, None)
    assert [(i.id, i.file, i.setup, i.before, i.turn, i.rule_set.rules) for i in suite.items] == [
        ("a", "s/a.toml", {"on": "2026-01-02"}, [], {"text": "x"}, ()),
        ("0", "s/b.json", {}, [{"text": "hi", "user_id": "u"}], {"text": "x"}, ()),
    ]


def test_the_manifest_is_compiled_once_and_ids_are_stable_per_item(project):
    requires = own("requires", 'tool = "t"')
    expect = 'expect = { outcome = "fails", commands = [], events = [], forbid = { commands = ["x"], events = ["y"] } }'
    files = {"a.toml": item(requires), "b.toml": item(requires, "b"), "c.toml": item(expect, "c")}
    suite = load(project, {**files, "suite.toml": rule("requires", 'tool = "m"')})
    assert [ids(i.rule_set) for i in suite.items] == [
        ["requires", "requires-2"],
        ["requires", "requires-2"],
        ["requires", "outcome", "commands", "events", "forbidden_command", "forbidden_event"],
    ]
    assert all(i.rule_set.rules[0] is suite.settings.rules[0] for i in suite.items)


def test_a_gate_checks_the_final_text_of_the_items_that_do_not_name_it(project):
    files = {"suite.toml": GATE, "a.toml": item(own("gate", 'gate = "g"\ntool = "t"')), "b.toml": item(name="b")}
    assert [ids(i.rule_set) for i in load(project, files).items] == [["gate"], ["g"]]


def test_included_and_named_files_are_not_items(project):
    files = {"suite.json": '{"include": ["base.toml"]}', "base.toml": rule("ends"), "0.json": '{"type": "object"}'}
    suite = load(project, {**files, "a.toml": item(own("schema", 'tool = "t"\nschema = "0.json"'))})
    assert [ids(i.rule_set) for i in suite.items] == [["ends", "schema"]]


def test_one_items_secret_is_hidden_for_all(project):
    suite = load(project, {"a.toml": item(), "b.toml": item(own("text", 'forbid = "sk-"\nsecret = true'), "b")})
    for rule_set in (suite.settings, suite.items[0].rule_set):
        assert rule_set.read_options.quote.text("sk-1") == "[redacted]"


def test_every_mistake_is_listed_at_once(project):
    files = {
        "suite.toml": "agnet = 1\n",
        "a.toml": item('tgas = []\n[expect]\ncase_state = []\n[[expect.rules]]\nrule = "requirs"'),
        "b.json": '{"id": "a", "name": " ",\n"turn": {"text": "x"}, "before": [{"text": "x"},\n{"text": ""}]}',
        "c.json": '{\n"id": }',
    }
    assert sorted(mistakes(project, files)) == [
        's/a.toml:4: unknown key "tgas"; did you mean "tags"?',
        "s/a.toml:6: expect.case_state: is specific to the turnframe framework; have the agent command print it as "
        'metadata, and check that with a "meta" rule under [[expect.rules]]',
        's/a.toml:8: rule 1: unknown kind of rule "requirs"; did you mean "requires"?',
        "s/b.json:1: id: there are two items with the identifier `a`; the other is s/a.toml",
        "s/b.json:1: name: must not be blank",
        "s/b.json:3: before[2].text: must not be blank",
        "s/c.json:2: not valid JSON: expecting value (column 7)",
        's/suite.toml:1: unknown key "agnet"; did you mean "agent"?',
    ]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ('expect = { commands = ["t"], forbid.commands = ["t"] }', "commands: `t` is both required and forbidden"),
        ('expect = { events = ["t"], forbid.commands = ["t"] }', "events: `t` is both required and forbidden"),
        ('expect.forbid.comands = ["t"]', 'unknown key "expect.forbid.comands"; did you mean "commands"?'),
        ('expect.outcome = "succeed"', 'did you mean "succeeds"?'),
        ('expect.outcome.fails_with = ""', "fails_with must be an error code"),
        ('expect.rules = { rule = "ends" }', "write [[expect.rules]], with two brackets"),
        ("expect = 1", "expect: must be a table"),
        ("expect.commands = []\n" + own("ends", 'id = "commands"'), 'the id "commands" is already used at s/a.toml:4'),
        (rule("ends"), "rules go under [[expect.rules]]"),
        (own("gate", 'gate = "g"'), 'no gate has the id "g"'),
        ('turn.reply = "yes"', "turn.reply: is specific to the turnframe framework"),
        ('before = [{ txet = "x" }]', 'unknown key "before[1].txet"; did you mean "text"?'),
        ("setup.x = nan", "setup: holds nan or inf"),
        ("setup." + "x." * 200 + "y = 1", "nested more than 100 deep"),
        ('provenance.setup = "recorded"', "`setup` is declared `recorded`, and this item has no `setup`"),
        ('judge = ["tonee"]', 'did you mean "tone"?'),
        ('judge = ["tone", "tone"]', '"tone" is listed twice'),
        ('judge.critera = ["tone"]', 'did you mean "criteria"?'),
        ('judge = ["tone"]', "s/a.toml:4: judge: criteria need a judge"),
    ],
)
def test_a_mistake_in_an_item(project, body, says):
    [mistake] = mistakes(project, {"a.toml": item(body)})
    assert says in mistake


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"suite.toml": ""}, "s: this suite has no items"),
        ({}, "s: cannot read this suite"),
        ({"a.json": "[]"}, "must hold one JSON object, not a list"),
        ({"a.json": '{"id": "a", "id": "b"}'}, 'the key "id" is written twice'),
        ({"a.json": b'{\n"id": "\xe9"}'}, "s/a.json:2: this line is not UTF-8"),
        ({"a.json": "[" * 100_000}, "nested more than 100 deep"),
        ({"a.json": '{"version": 1, "suite": "s", "items": []}'}, "this is a report, not an item"),
        ({"a.toml": item(), "suite.toml": "", "suite.json": "{}"}, "s/suite.json: a suite has one manifest"),
        ({"a.toml": item(own("gate", 'gate = "g"')), "suite.toml": "?"}, "s/suite.toml:1: not valid TOML"),
        ({"a.toml": item(), "suite.toml": "agent.cmd = []"}, "[agent]: cmd: must be a program"),
        ({"a.toml": item(), "suite.toml": JUDGING + "votes_per_sample = 0"}, "s/suite.toml:3: [judging]: votes_per"),
    ],
)
def test_a_mistake_in_a_suite(project, files, says):
    [mistake] = mistakes(project, files)
    assert says in mistake


def test_the_agent_needs_permission_only_to_run(project):
    assert "nothing to run" in mistakes(project, {"a.toml": item()}, runs_agent=True)[0]
    assert load(project, {"suite.toml": AGENT}).agent == AgentTable(cmd=["agent"], timeout_ms=300_000)
    assert "--allow-exec" in mistakes(project, {}, runs_agent=True)[0]
    assert load(project, {}, runs_agent=True, allow_exec=True).agent == AgentTable(cmd=["agent"], timeout_ms=300_000)


def test_the_judge_needs_access_only_with_criteria(project, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    assert load(project, {"suite.toml": JUDGING, "a.toml": item()}).judging.model_dump() == {
        "model": "anthropic/m",
        "votes_per_sample": 1,
        "judge_every_sample": False,
        "max_tokens": 8192,
        "timeout_ms": 30_000,
    }
    assert "ANTHROPIC_API_KEY" in mistakes(project, {"a.toml": item('judge.criteria = ["tone"]')})[0]
    assert load(project, {}, offline=True).items[0].criteria == ("tone",)


def test_selection(project):
    tagged = {"a": ["fast"], "b": ["fast", "paid"], "c": []}
    items = load(project, {f"{name}.toml": item(f"tags = {tags}", name) for name, tags in tagged.items()}).items

    def chosen(tags=(), exclude_tags=(), ids=()):
        try:
            return "".join(item.id for item in select(items, tags=tags, exclude_tags=exclude_tags, ids=ids))
        except RuleFileError as error:
            return str(error)

    assert [chosen(), chosen(["fast"]), chosen(["fast"], ["paid", "x"]), chosen(ids=["c", "a"])] == [
        "abc",
        "ab",
        "a",
        "ac",
    ]
    assert chosen(["fast", "paidd"], ids=["z"]) == (
        'no item has the tag "paidd"; did you mean "paid"?\nno item has the id "z"'
    )
    assert chosen(["paid"], ["fast"]) == "the selection leaves no item to run"


FAILS_WITH = 'outcome.fails_with = "quota"'
PARALLEL = [start_call("a", id="1"), start_call("b", id="2"), result("2"), result("1")]
UNKNOWN = "abstain: cannot check this a call: it has no result, but may have run"


@pytest.mark.parametrize(
    ("expect", "trace", "finding"),
    [
        ('outcome = "succeeds"', [call("a"), END], None),
        ('outcome = "succeeds"', [call("a")], "fail: expected the run to succeed, but it did not end"),
        ('outcome = "fails"', [call("a")], None),
        ('outcome = "fails"', [model("x"), END], "fail: expected the run to fail, but it ended"),
        (FAILS_WITH, [start(meta={"error": "quota"}), call("a")], None),
        (FAILS_WITH, [start(meta={"error": "x"}), call("a")], 'with "quota", but it did not end, with the error "x"'),
        (FAILS_WITH, [start(meta={"error": "quota"}), call("a"), END], 'but it ended, with the error "quota"'),
        (FAILS_WITH, [call("a")], 'with no "error" in its metadata'),
        ('commands = ["a", "b"]', [call("a", ok=False), call("b")], None),
        ('commands = ["a", "b"]', [call("b"), call("a")], "fail: expected [a, b], got [b, a]"),
        ('commands = ["a"]', [model("x")], "fail: expected [a], got []"),
        ('commands = ["a*"]', [call("ab")], "fail: expected [a*], got [ab]"),
        ("commands = []", [call("a")] * 50, "fail: expected [], got [a, a, a, a, a, a, a, a, …]"),
        (f"commands = {['a'] * 20}", [call("a")] * 19, "expected [… 17 more, a, a, a], got [… 17 more, a, a]"),
        ('events = ["b"]', [call("a", ok=False), call("b")], None),
        ('events = ["a", "b"]', PARALLEL, None),
        ("events = []", [start_call("a")], UNKNOWN),
        ('events = ["a"]', [start_call("a")], "fail: expected [a], got []"),
        ('forbid.commands = ["a"]', [call("a", ok=False)], "fail: expected `a` never to appear, got a"),
        ('forbid.commands = ["*"]', [call("a")], None),
        ('forbid.events = ["a"]', [call("a", ok=False)], None),
        ('forbid.events = ["a"]', [call("a")], "fail: expected `a` never to appear as a success, got a"),
        ('forbid.events = ["a"]', [start_call("a")], UNKNOWN),
    ],
)
def test_expectations(project, expect, trace, finding):
    [loaded] = load(project, {"a.toml": item(f"[expect]\n{expect}")}).items
    report = check(loaded.rule_set, [str(project.write("t.jsonl", trace))], CheckOptions())
    found = [f"{f.verdict}: {f.message}" for f in report.findings]
    assert [text.endswith(finding or "?") for text in found] == [True] * (finding is not None), found
