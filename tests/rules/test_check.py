"""`check`, `if`, `[remember]` and `[let]` on runs, and `same` beyond `order`."""

import json

import pytest

import tracecheck
from helpers import END, call, model, result, rule, start, start_call, user

ORDERS = '[remember.orders]\ntool = "get"\nkey = "result.id"\n'


def check(that, tool="refund", more=""):
    return rule("check", f"tool = {json.dumps(tool)}\nthat = {json.dumps(that)}\n{more}")


def get(order="A", paid=90, **keys):
    return call("get", {"id": order}, output={"id": order, "paid": paid}, **keys)


def refund(amount=50, order="A", **keys):
    return call("refund", {"id": order, "amount": amount}, **keys)


WITHIN, LOOKED_UP = ORDERS + check("args.amount <= orders[args.id].paid"), ORDERS + check("args.id in orders")


@pytest.mark.parametrize(
    ("rules", "steps", "expected"),
    [
        (WITHIN, [get(paid=10), get(paid=90), refund()], []),
        (WITHIN, [get(paid=10), get(paid=90, ok=False), refund()], ["check@3"]),
        (WITHIN, [get(), END, refund()], ["check?@3"]),
        (WITHIN, [get(paid=10), call("get", output="No such order."), refund()], ["check@3"]),
        (WITHIN, [get(), call("get", output='{"id": "A", "pa'), refund()], ["check?@3"]),
        (WITHIN, [get(), call("get"), refund(), get(), refund()], ["check?@3"]),
        (WITHIN, [start(unknown=["tool_calls"]), get(paid=10), refund()], ["check?@3"]),
        (LOOKED_UP, [get("B"), refund()], ["check@2"]),
        (LOOKED_UP, [refund()], ["check@1"]),
        (LOOKED_UP, [get("5"), refund(order=5)], ["check?@2"]),
        (LOOKED_UP.replace("result.id", "result.idd"), [get(), refund()], ["check?@2"]),
    ],
)
def test_remembering(project, rules, steps, expected):
    assert project.findings(rules, steps) == expected


def test_a_check_on_the_result_sees_the_tables_as_at_the_start_of_its_call(project):
    rules = ORDERS.replace('"get"', '["get", "refund"]') + check("result.paid == orders[args.id].paid - args.amount")
    asked = start_call("refund", {"id": "A", "amount": 50}, id="r")
    steps = [get(), asked, get(paid=1), get(paid=2), result("r", output={"id": "A", "paid": 40})]
    assert project.findings(rules, steps) == []
    assert project.findings(rules, [*steps, refund(output={"id": "A", "paid": 40})]) == ["check@6"]


def test_a_table_can_keep_a_total_of_parallel_calls(project):
    spent = '[remember.spent]\ntool = "refund"\nkey = "args.id"\nvalue = "spent.get(args.id, 0) + args.amount"\n'
    both = [start_call("refund", {"id": "A", "amount": 40}, id=name) for name in "ab"]
    steps = [*both, result("a"), result("b"), refund(20), refund(1)]
    assert project.findings(spent + check("spent.get(args.id, 0) + args.amount <= 100"), steps) == ["check@6"]


def test_an_if_goes_by_the_start_of_the_call_however_late_it_is_asked(project):
    rules = ORDERS + rule("requires", "tool = 'refund'\nif = 'args.id in orders'")
    assert project.findings(rules, [start_call("refund", {"id": "A"}, id="r"), get(), result("r")]) == ["requires@1"]
    assert project.findings(rules, [get(), refund()]) == []


def test_an_if_may_read_the_result_only_where_the_rule_waits_for_it(project):
    steps = [call("scan", output={"bad": 0}), call("ship"), call("scan", output={"bad": 2}), call("ship")]
    rules = rule("never_after", "first = { tool = 'scan', if = 'result.bad > 0' }\nthen = 'ship'")
    assert project.findings(rules, steps) == ["never_after@4"]
    assert project.findings(check("result.n > 1", more="if = 'ok'"), [refund(ok=False, output="No.")]) == []
    assert "as it starts" in project.mistakes(rule("confirmed", "if = 'ok'\nuser_match = 'yes'"))[0]


def test_the_names_of_a_run(project):
    that = "[tool, meta.tier, turn.text, turn.calls, user_said, agent_said] == args.seen"
    seen = ["t", "gold", "Two.", 2, ["Hi."], ["One.", "Two."]]
    steps = [
        start(meta={"tier": "gold"}),
        model("One."),
        user("Hi."),
        model("Two."),
        call("u"),
        call("t", {"seen": seen}),
    ]
    assert project.findings(check(that, "t"), [*steps, user("Later.")]) == []
    assert project.findings(check(that, "t"), [*steps, call("t", {"seen": seen})]) == ["check@7"]


def test_metadata_that_comes_too_late_is_no_pass(project):
    rules = rule("forbids", "if = \"meta.get('env') == 'prod'\"")
    assert project.findings(rules, [start(), call("t"), {"type": "meta", "meta": {"env": "prod"}}]) == ["forbids?@1"]
    assert project.findings(rules, [start(), call("t"), {"type": "meta", "meta": {"reward": 1}}]) == []


def test_a_gap_that_shows_later_puts_a_failure_in_doubt(project):
    assert project.findings(LOOKED_UP, [refund(), call("t", novel={"tool": "get", "args": {}})]) == ["check?@1"]


def test_an_including_file_may_set_a_name_again(project):
    project.write("base.toml", "let.limit = 100\n" + check("args.amount <= limit"))
    assert project.findings("include = ['base.toml']\nlet.limit = 10", [refund()]) == ["check@1"]
    project.write("other.toml", "let.limit = 10")
    assert "already defined" in project.mistakes("include = ['base.toml', 'other.toml']")[0]


LINES = call("get", output={"id": "A", "paid": 90, "lines": [{"n": 1, "back": True}, {"n": 2, "back": False}]})


@pytest.mark.parametrize(
    ("that", "lines"),
    [
        (
            "args.id == 'A' and args.amount <= order.paid",
            [
                "refund does not meet: args.amount <= order.paid",
                "args.amount is 250",
                "order.paid is 90, from trace.jsonl:2",
            ],
        ),
        ("all(l.back for l in order.lines)", ["refund does not meet: l.back", "l.back is false, from trace.jsonl:2"]),
        (
            "any(l.n == args.amount for l in order.lines)",
            ["l.n is, in turn, [1,2], from trace.jsonl:2", "args.amount is 250"],
        ),
        ("is_small", ["refund does not meet: args.amount < 9", "args.amount is 250"]),
        ("matches(user_said[-1], 'yes')", ['user_said[-1] is "no", from trace.jsonl:1']),
        ("orders[args.id + 'x'].paid", ['orders is a table with the keys ["A"]', "args.id + 'x' is \"Ax\""]),
    ],
)
def test_a_finding_explains_itself(project, that, lines):
    rules = ORDERS + "[let]\norder = 'orders[args.id]'\nis_small = 'args.amount < 9'\n" + check(that)
    printed = [line.strip() for line in project.table(rules, [user("no"), LINES, refund(250)]).splitlines()]
    assert [line for line in lines if line not in printed] == []


@pytest.mark.parametrize("output_format", ["table", "json", "sarif", "html", "markdown", "junit"])
@pytest.mark.parametrize("that", ["args.token.lower()[4:] == ''", "parts[1] == ''", "{args.token[::-1]: 1}['x']"])
def test_no_piece_of_a_secret_is_shown(project, output_format, that):
    secret = rule("text", "in = ['args', 'output']\nforbid = 'KEY-\\w+'\nsecret = true")
    rules = secret + "[remember.parts]\ntool = 'get'\nkey = '1'\nvalue = 'result[4:].lower()'\n" + check(that)
    steps = [call("get", output="KEY-QZXWVQZX"), call("refund", {"token": "KEY-QZXWVQZX"})]
    printed = project.table(rules, steps, "--format", output_format)
    assert "redacted" in printed
    assert not any(piece in printed.lower() for piece in ("qzxwv", "vwxzq"))


BOOKED = call("book", output='{"id": "A"}')


@pytest.mark.parametrize(
    ("rules", "steps", "expected"),
    [
        (rule("count", "same = 'id'\nmax = 1"), [refund(), refund(order="B")] * 3, ["count@3", "count@4"]),
        (rule("count", "same = 'id'\nmax = 1"), [refund(), call("refund")], ["count?@2"]),
        (rule("count", "same = 'id'\nmax = 1\nok = true"), [refund(ok=False), refund()], []),
        (rule("count", "same = 'id'\nmin = 1\nok = true"), [refund(), refund(order="B", ok=False)], ["count@2"]),
        (rule("count", "tool = 'refund'\nsame = 'id'\nmin = 1"), [get()], ["count@1"]),
        (
            rule("never_after", "first = 'book'\nthen = 'refund'\nsame = 'id'"),
            [BOOKED, refund(order="B"), refund()],
            ["never_after@3"],
        ),
        (
            rule("order", "before = 'book'\nafter = 'refund'\nsame = 'id'"),
            [BOOKED, refund(), refund(order="B")],
            ["order@3"],
        ),
    ],
)
def test_same(project, rules, steps, expected):
    report = project.check(rules, steps)
    assert (project.findings(rules, steps), report["warnings"]) == (expected, [])


def test_a_result_that_was_cut_off_is_no_text(project):
    rules = check("'error' not in result")
    assert project.findings(rules, [refund(output='{"a": 1, "b'), refund(output="[done] fine")]) == ["check?@1"]
    rules = rule("order", "before = 'book'\nafter = 'refund'\nsame = 'id'")
    assert project.findings(rules, [call("book", output='{"a": 1, "i'), refund()]) == ["order?@2"]
    assert project.findings(rules, [call("book", {"id": None}, output={"id": "A"}), refund()]) == []


def test_a_whole_result_outweighs_an_earlier_parallel_one_that_was_cut_off(project):
    steps = [start_call("get", id="a"), start_call("get", id="b"), result("a", output='{"id')]
    assert project.findings(WITHIN, [*steps, result("b", output={"id": "A", "paid": 1}), refund()]) == ["check@5"]


def test_never_after_with_same_sees_the_order_within_a_call(project):
    rules = rule("never_after", "first.action = 'delete'\nthen.action = 'write'\nsame = 'cwd'")
    steps = [call("Bash", {"command": command, "cwd": "/w"}) for command in ("rm a; touch a", "rm b; touch b")]
    assert project.findings(rules, steps) == ["never_after@1", "never_after@2"]


def test_never_after_with_same_looks_past_a_first_that_failed(project):
    rules = rule("never_after", "first.action = 'delete'\nthen.action = 'write'\nsame = 'cwd'")
    output = "rm: cannot remove 'a': No such file or directory"
    for command, found in {"rm a; rm b; touch c": ["never_after@1"], "rm a; touch c; rm b": []}.items():
        assert project.findings(rules, [call("Bash", {"command": command, "cwd": "/w"}, output=output)]) == found


@pytest.mark.parametrize(
    ("command", "verdict"), [("touch b; rm a && touch $X", "abstain"), ("rm a && touch b && touch $X", "fail")]
)
def test_never_after_with_same_fails_only_on_a_sure_then_after_the_first(project, command, verdict):
    rules = rule("never_after", "first.action = 'delete'\nthen = { action = 'write', path = 'b' }\nsame = 'cwd'")
    arguments = {"command": command, "cwd": "."}
    (finding,) = project.check(rules, [call("Bash", arguments)])["findings"]
    (objection,) = tracecheck.Guard(tracecheck.parse_rules(rules)).before("Bash", arguments).findings
    assert finding["verdict"] == objection.verdict == verdict


@pytest.mark.parametrize("first", ["action = 'delete'", "command = 'rm'"])
@pytest.mark.parametrize(("command", "action"), [("rm a && touch b", "deny"), ("touch b && rm a", "allow")])
def test_the_guard_sees_that_order_too(first, command, action):
    rules = rule("never_after", f"first.{first}\nthen.action = 'write'\nsame = 'cwd'")
    guard = tracecheck.Guard(tracecheck.parse_rules(rules))
    assert guard.before("Bash", {"command": command, "cwd": "/w"}).action == action


def test_a_misspelt_tool_of_a_table_gets_a_warning(project):
    (warning,) = project.check(LOOKED_UP.replace('"get"', '"gett"'), [get(), refund()])["warnings"]
    assert warning["message"] == '[remember.orders] names the tool "gett", which is never called; did you mean "get"?'


def test_metadata_that_changes_was_simply_another(project):
    trace = [start(meta={"auto": False}), call("t"), {"type": "meta", "meta": {"auto": True}}]
    assert project.findings(rule("forbids", "if = 'meta.auto'"), trace) == []


@pytest.mark.parametrize("that", ["args.pw.lower() == ''", "args.pw[1:] == ''", "args.pw == ''", "'x' in keys"])
def test_no_piece_is_shown_of_a_secret_that_is_known_only_from_elsewhere(project, that):
    secret = rule("text", "in = 'user'\nforbid = 'password \\w+'\nsecret = true")
    rules = secret + "[remember.keys]\ntool = 'get'\nkey = 'args.pw[1:]'\n" * ("keys" in that) + check(that)
    steps = [call(tool, {"pw": "QZXWVQZXWV"}, output="ok") for tool in ("get", "refund")]
    printed = project.table(rules, [*steps, user("password QZXWVQZXWV")])
    assert "does not meet" in printed
    assert "xwvq" not in printed.lower()


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_chain_of_names_is_worked_out_or_refused(project, order):
    lets = ["a0 = 'args.n > 1'", *(f"a{n} = 'a{n - 1}'" for n in range(1, 14))][::order]
    rules = "\n".join(["[let]", *lets, "[selectors.big]", "if = 'a13'", rule("forbids", "is = 'big'")])
    assert project.check(rules, [call("t", {"n": 5})])["exit"] == (1 if order == 1 else 2)
