"""What the MCP proxy does with each line. The test is both the client and the server."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.mcp_messages import (
    NO_RM,
    blocks,
    events,
    journals,
    line_of,
    notification,
    outcomes,
    request,
    response,
    texts_of,
    tool_call,
)
from helpers import rule
from tracecheck.guard.proxy.calls import GuardedCalls
from tracecheck.guard.proxy.inbound import Inbound
from tracecheck.guard.proxy.notices import Notices
from tracecheck.guard.proxy.outbound import Outbound
from tracecheck.guard.proxy.pending import Pending
from tracecheck.guard.proxy.splicing import extended

ORDER = rule("order", "before = 'get'\nafter = 'refund'")
ONE_REFUND = rule("count", "tool = 'refund'\nmax = 1")
WARNS = rule("forbids", "id = 'careful'\ntool = 'get'\nlive = 'warn'")
LOGS = "[guard]\nmode = 'log'\n"
INJECTS = "[[inject]]\nwhen = 'exists:flag'\ntext = 'Look.'\n"
RM = json.dumps(tool_call(1, "rm"))


class Wire:
    def __init__(self, folder, name):
        self.folder, self.log = folder, bytearray()
        notices, pending = Notices(self.log.extend), Pending()
        calls = GuardedCalls("rules.toml", name, notices, allow_exec=False)
        self.outbound, self.inbound = Outbound(calls, pending, notices), Inbound(calls, pending)

    def client(self, message):
        """The refusal, or None if the server got the very bytes."""
        to_server, to_client = self.outbound.route(line_of(message))
        assert (to_server, to_client) == (line_of(message), b"") or (to_client and not to_server)
        return json.loads(to_client) if to_client else None

    def passes(self, message):
        return self.client(message) is None

    def server(self, message):
        """What the client gets."""
        return json.loads(self.inbound.route(line_of(message)))

    def run(self, name, arguments=None, **result):
        assert self.passes(tool_call("run", name, arguments))
        return self.server(response("run", **(result or {"content": blocks("done")})))


@pytest.fixture
def wire_for(project):
    def make(rules, name=None):
        project.write("rules.toml", rules)
        return Wire(project.folder, name)

    return make


@pytest.mark.parametrize("request_id", [0, 1, "1", "", 2**70, -1, "é\ud83d"])
def test_a_refusal_is_a_result_with_the_same_id(wire_for, request_id):
    reply = wire_for(NO_RM).client(tool_call(request_id, "rm"))
    [reason] = texts_of(reply)
    assert reply == response(request_id, resultType="complete", content=blocks(reason), isError=True)
    assert type(reply["id"]) is type(request_id)
    assert "no-rm" in reason
    assert "Move it to the bin." in reason


@pytest.mark.parametrize(
    "line",
    [
        b'\xef\xbb\xbf { "id" : 1, "method":"tools\\/call", "params": {"name":"ls", "arguments":{"n":1.10}}}\t\r\n',
        '{"id":1,"method":"tools/call","params":{"name":"ls","arguments":{"a":"\u2028é\\ud83d","A":1}}}\n'.encode(),
        b'{"id":1,"method":"tools/call","params":{"name":"ls","arguments":null}}',
        b'{"id":1,"method":"prompts/get","params":{"name":"rm","a":NaN,"a":2}}\n',
        b'{"id":1,"result":{"method":"tools/call"}}\n',
        b'[{"id":1,"method":"ping"} , {"id":2,"method":"tools/call","params":{"name":"ls"}}]\n',
        b"[]\n",
        b"\r\n",
    ],
)
def test_what_is_allowed_keeps_its_bytes(wire_for, line):
    assert wire_for(NO_RM).passes(line)


@pytest.mark.parametrize(
    "line", [b"Listening\xff\n", b"\n", b"7\n", b"[[1]]\n", b'{"id":[1]}\n', b'{"id": 1, "result": {"n": 1.10}}\r\n']
)
def test_the_servers_lines_keep_their_bytes(wire_for, line):
    wire = wire_for(NO_RM)
    wire.client(tool_call(1, "ls"))
    assert wire.inbound.route(line) == line


@pytest.mark.parametrize(
    "line",
    [
        b'{"id":1,"method":"tools\\u002fcall","params":{"n\\u0061me":"\\u0072m"}}\n',
        b"\xef\xbb\xbf" + RM.encode() + b"\r\n",
        b'{"id":1,"result":{},"method":"tools/call","params":{"name":"rm"}}\n',
    ],
)
def test_a_call_is_checked_however_it_is_spelt(wire_for, line):
    assert "no-rm" in texts_of(wire_for(NO_RM).client(line))[0]


UNCHECKABLE = [
    ('{"id":1,"method":"tools/call","params":{"name":"rm","name":"ls"}}', "the same key twice", "result"),
    (
        '{"id":1,"method":"tools/call","params":{"name":"ls","arguments":{"a":[{"b":1,"\\u0062":2}]}}}',
        "twice",
        "result",
    ),
    ('{"id":1,"method":"tools/call","method":"ping","params":{"name":"rm"}}', "the same key twice", "error"),
    ('{"id":1,"method":"tools/call","params":{"name":"ls","Name":"rm"}}', 'taken for "name"', "result"),
    ('{"id":1,"method":"tools/call","params":{"name":"ls"},"param\u017f":{"name":"rm"}}', '"params"', "result"),
    ('{"id":1,"method":"ping","METHOD":"tools/call","params":{"name":"rm"}}', 'taken for "method"', "error"),
    ('{"id":1,"method":"tools/call\\u0000","params":{"name":"rm"}}', "taken for tools/call", "error"),
    ('{"id":1,"method":["tools/call"],"params":{"name":"rm"}}', "is not a string", "error"),
    ('{"id":1,"method":"ping","params":\r' + RM + "\r}", "carriage return", "error"),
    ('{"id":1,"method":"tools/call","params":{"name":"r\udcffm"}}', "not UTF-8", "result"),
    ('{"id":1,"method":"tools/call","params":{"name":"ls","arguments":{"n":NaN}}}', "NaN", "result"),
    ('{"id":1,"method":"tools/call","params":{"name":"ls","arguments":"{}"}}', "not an object", "result"),
    ('{"id":1,"method":"tools/call","params":["rm"]}', '"name" of a tool', "result"),
    ('{"id":1,"method":"tools/call","params":{"name":["rm"]}}', '"name" of a tool', "result"),
    ('{"id":1,"method":"tools/call"}', '"name" of a tool', "result"),
    ('{"id":null,"method":"tools/call","params":{"name":"ls"}}', 'needs an "id"', "error"),
    ('{"id":true,"method":"tools/call","params":{"name":"ls"}}', 'needs an "id"', "error"),
    ('{"id":1.5,"method":"tools/call","params":{"name":"ls"}}', 'needs an "id"', "error"),
    ('{"method":"tools/call","params":{"name":"ls"}}', 'needs an "id"', None),
    ('{"id":1,"result":{},"result":{}}', "the same key twice", None),
    ('{"id":2,"method":"ping"}' + RM, "not JSON", "error"),
    (RM[:-1], "not JSON", "error"),
    (f"[{RM},]", "not JSON", "error"),
    (json.dumps(RM), "not a JSON object", "error"),
    ("[" * 100_000 + RM + "]" * 100_000, "nested too deeply", "error"),
    ('{"id":' + "9" * 5000 + "}", "too long", "error"),
]


@pytest.mark.parametrize(("text", "cause", "reply"), UNCHECKABLE, ids=range(len(UNCHECKABLE)))
def test_what_cannot_be_checked_does_not_reach_the_server(wire_for, text, cause, reply):
    wire = wire_for("[guard]\non_error = 'allow'\n" + NO_RM)
    to_server, to_client = wire.outbound.route(text.encode(errors="surrogateescape") + b"\n")
    assert to_server == b""
    assert cause in wire.log.decode()
    assert json.loads(to_client).keys() == {"jsonrpc", "id", reply} if reply else to_client == b""


def test_each_call_of_a_batch_is_checked(wire_for):
    wire = wire_for(NO_RM + ONE_REFUND + WARNS)
    kept = ['{"id":0, "method":"tools/call","params":{"name":"refund","arguments":{"n":1.10}}}', '{"method":"a"}']
    kept.append(json.dumps(tool_call(3, "get")))
    batch = [kept[0], RM, kept[1], json.dumps(tool_call(2, "refund")), f"[{RM}]", kept[2]]
    to_server, to_client = wire.outbound.route(f"[{' , '.join(batch)}]\n".encode())
    assert to_server.decode() == f"[{','.join(kept)}]\n"
    assert [reply["id"] for reply in json.loads(to_client)] == [1, 2, None]
    first, second = wire.server([response(0, content=blocks("paid")), response(3, content=blocks("got"))])
    assert texts_of(first) == ["paid"]
    assert "careful" in texts_of(second)[1]
    assert outcomes(wire.folder) == [(True, "paid"), (True, "got")]
    assert wire.client([tool_call(1, "rm")])[0]["result"]["isError"]


def test_only_its_own_response_answers_a_call(wire_for):
    wire = wire_for(ORDER)
    assert wire.passes(tool_call(1, "get"))
    assert wire.passes(request("1", "ping"))
    wire.server(response("1"))
    wire.server(response(True))
    wire.server(request(1, "roots/list"))
    assert wire.passes(response(1, roots=[]))
    wire.server(notification("notifications/cancelled", requestId=1))
    assert not wire.passes(tool_call(2, "refund"))
    wire.server(response(1, content=[]))
    assert wire.passes(tool_call(1, "refund"))


def test_no_request_may_share_its_id_with_an_open_call(wire_for):
    wire = wire_for(NO_RM)
    assert wire.passes(tool_call(1, "get"))
    assert "still open" in wire.client(request(1, "ping"))["error"]["message"]
    for _ in range(2):
        assert wire.passes(request(2, "ping"))
    for _ in range(2):
        assert "still open" in texts_of(wire.client(tool_call(2, "get")))[0]
        wire.server(response(2))
    assert wire.passes(tool_call(2, "get"))
    assert outcomes(wire.folder) == []


IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
BOTH = {"content": blocks("It is paid."), "structuredContent": {"status": "paid"}}


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"result": {"content": blocks("a", "b")}}, (True, "a\nb")),
        ({"result": {"content": blocks("Error: none found"), "isError": False}}, (True, "Error: none found")),
        ({"result": {"content": blocks("no"), "isError": True}}, (False, "no")),
        ({"error": {"code": -32602, "message": "no such tool"}}, (False, "no such tool")),
        ({"result": {"content": []}, "error": None}, (True, "")),
        ({"result": {"content": [*blocks("a"), IMAGE]}}, (True, "a")),
        ({"result": {"content": [], "structuredContent": {"n": 1}}}, (True, {"n": 1})),
        ({"result": {"content": blocks('{"n": 1}'), "structuredContent": {"n": 1}}}, (True, '{"n": 1}')),
        ({"result": {"content": blocks("3"), "structuredContent": {"result": 3}}}, (True, "3")),
        ({"result": {"content": blocks("a"), "structuredContent": {"result": "a"}}}, (True, "a")),
        ({"result": BOTH}, (True, BOTH)),
        ({"result": {"resultType": "later"}}, (None, {"resultType": "later"})),
        ({"result": None}, (None, None)),
    ],
)
def test_how_a_result_is_recorded(wire_for, answer, outcome):
    wire = wire_for(ORDER)
    wire.client(tool_call(1, "get"))
    wire.server({"id": 1, **answer})
    assert outcomes(wire.folder) == [outcome]
    assert wire.passes(tool_call(2, "refund")) == (outcome[0] is True)


@pytest.mark.parametrize(
    "result_with",
    [
        lambda data: {"content": blocks(json.dumps(data))},
        lambda data: {"content": [], "structuredContent": data},
        lambda data: {"content": blocks("Here it is."), "structuredContent": data},
    ],
)
def test_rules_read_the_fields_of_a_result(wire_for, result_with):
    wire = wire_for(ORDER + "result.status = 'paid'\n")
    wire.run("get", **result_with({"status": "open"}))
    assert not wire.passes(tool_call(1, "refund"))
    wire.run("get", **result_with({"status": "paid"}))
    assert wire.passes(tool_call(1, "refund"))


def test_a_repeat_with_input_is_the_same_call(wire_for):
    wire = wire_for(ONE_REFUND + rule("order", "before = 'refund'\nafter = 'mail'"))
    assert wire.passes(tool_call(1, "refund", {"n": 1}))
    wire.server(response(1, resultType="input_required", requestState="a"))
    assert not wire.passes(tool_call(2, "mail"))
    assert wire.passes(tool_call(3, "refund", {"n": 1}, requestState="a"))
    assert not wire.passes(tool_call(4, "refund", {"n": 1}, requestState="a"))
    wire.server(response(3, resultType="input_required", inputRequests={"sure": {}}))
    assert not wire.passes(tool_call(5, "refund", {"n": 1}))
    assert wire.passes(tool_call(6, "refund", {"n": 1}, inputResponses={"sure": {}}))
    wire.server(response(6, resultType="complete", content=blocks("paid")))
    assert outcomes(wire.folder) == [(True, "paid")]
    assert wire.passes(tool_call(7, "mail"))


@pytest.mark.parametrize(
    "other",
    [
        tool_call(2, "refund", {"n": 2}, requestState="a"),
        tool_call(2, "refund", {"n": True}, requestState="a"),
        tool_call(2, "refund", {"n": 1}, requestState="b"),
        tool_call(2, "rm", {"n": 1}, requestState="a"),
    ],
)
def test_a_repeat_that_differs_is_checked(wire_for, other):
    wire = wire_for(ONE_REFUND + NO_RM)
    wire.client(tool_call(1, "refund", {"n": 1}))
    wire.server(response(1, resultType="input_required", requestState="a"))
    assert not wire.passes(other)


def test_a_task_of_the_older_generation_ends_with_its_result(wire_for):
    wire = wire_for(ORDER + WARNS)
    wire.client(tool_call(1, "get", task={}))
    wire.server(response(1, task={"taskId": "t", "status": "working"}))
    wire.client(request(2, "tasks/get", taskId="t"))
    wire.server(response(2, taskId="t", status="completed"))
    assert not wire.passes(tool_call(3, "refund"))
    wire.client(request(4, "tasks/result", taskId="t"))
    assert "careful" in texts_of(wire.server(response(4, content=blocks("got"))))[1]
    assert outcomes(wire.folder) == [(True, "got")]
    assert wire.passes(tool_call(5, "refund"))


def test_a_task_of_the_newer_generation_ends_once(wire_for):
    wire = wire_for(ORDER + WARNS)
    wire.client(tool_call(1, "get"))
    wire.server(response(1, resultType="task", taskId="t", status="working"))
    wire.client(request(2, "tasks/get", taskId="t"))
    wire.server({"id": 2, "error": {"code": -32603, "message": "busy"}})
    assert not wire.passes(tool_call(3, "refund"))
    done = {"taskId": "t", "status": "completed", "result": {"content": blocks("got")}}
    assert "careful" in texts_of(wire.server(notification("notifications/tasks", **done))["params"])[1]
    wire.client(request(4, "tasks/get", taskId="t"))
    assert "careful" in texts_of(wire.server(response(4, resultType="complete", **done))["result"])[1]
    assert outcomes(wire.folder) == [(True, "got")]
    assert wire.passes(tool_call(5, "refund"))


@pytest.mark.parametrize(
    ("state", "outcome"),
    [
        ({"status": "failed", "error": {"code": 1, "message": "lost"}}, (False, "lost")),
        ({"status": "failed", "statusMessage": "lost"}, (False, "lost")),
        ({"status": "completed", "result": {"content": blocks("no"), "isError": True}}, (False, "no")),
        ({"status": "cancelled"}, (None, None)),
    ],
)
def test_a_task_that_does_not_succeed(wire_for, state, outcome):
    wire = wire_for(ORDER)
    wire.client(tool_call(1, "get"))
    wire.server(response(1, resultType="task", taskId="t", status="working"))
    wire.client(request(2, "tasks/get", taskId="t"))
    wire.server(response(2, taskId="t", **state))
    assert outcomes(wire.folder) == [outcome]


def test_a_cancelled_call_may_have_run(wire_for):
    wire = wire_for(ORDER + rule("count", "tool = 'get'\nok = true\nmax = 1"))
    wire.client(tool_call(1, "get"))
    assert wire.passes(notification("notifications/cancelled", requestId="1"))
    assert outcomes(wire.folder) == []
    assert wire.passes(notification("notifications/cancelled", requestId=1))
    assert texts_of(wire.server(response(1, content=blocks("late")))) == ["late"]
    assert outcomes(wire.folder) == [(None, None)]
    assert not wire.passes(tool_call(2, "refund"))
    assert not wire.passes(tool_call(3, "get"))


def test_warnings_and_injections_go_with_the_result(wire_for, project):
    wire = wire_for(WARNS + INJECTS)
    assert texts_of(wire.run("ls")) == ["done"]
    project.write("flag", "")
    wire.client(tool_call(1, "get"))
    before, after = b'{"result": {"n": 1.10, "content": [{"type":"text", "text":"\xff"}', b'], "m": NaN}, "id": 1}\r\n'
    line = wire.inbound.route(before + after)
    added = json.loads(line.removeprefix(before + b",").removesuffix(after))
    assert added["text"].startswith("tracecheck let this call run, with a warning.\ncareful: ")
    assert added["text"].endswith("\n\nLook.")
    assert texts_of(wire.run("ls")) == ["done"]


def test_notes_go_with_an_error_and_with_data_alone(wire_for):
    wire = wire_for(WARNS)
    wire.client(tool_call(1, "get"))
    error = wire.server({"id": 1, "error": {"message": "no", "code": 1}})["error"]
    assert error["message"].startswith("no\n\ntracecheck let this call run")
    reply = wire.run("get", structuredContent={"n": 1})
    assert reply["result"]["structuredContent"] == {"n": 1}
    assert "careful" in texts_of(reply)[0]


def test_an_injection_outlives_a_cancelled_call(wire_for, project):
    wire = wire_for(WARNS + INJECTS)
    wire.client(tool_call(1, "get"))
    project.write("flag", "")
    wire.client(notification("notifications/cancelled", requestId=1))
    assert [texts_of(wire.run("ls")) for _ in range(2)] == [["done", "Look."], ["done"]]


def test_an_ask_is_refused(wire_for):
    assert "ask the user" in texts_of(wire_for(NO_RM + "live = 'ask'\n").client(tool_call(1, "rm")))[0]


def test_log_mode_changes_no_message(wire_for):
    wire = wire_for(LOGS + NO_RM + WARNS)
    assert [texts_of(wire.run(tool)) for tool in ("rm", "get")] == [["done"], ["done"]]
    assert wire.passes(b"not JSON\n")
    assert [call["guard"]["rules"] for call in events(wire.folder, "tool_call")] == [["no-rm"], ["careful"]]
    assert wire.log.count(b"log mode; enforcing, it would") == 3


def test_the_rule_file_is_followed(wire_for, project):
    wire = wire_for(NO_RM)
    wire.run("refund")
    assert wire.passes(tool_call(1, "get"))
    project.write("rules.toml", "[[rules]\n")
    assert "the rule file is broken: " in texts_of(wire.client(tool_call(2, "ls")))[0]
    assert wire.passes(request(3, "tools/list"))
    assert texts_of(wire.server(response(1, content=blocks("got")))) == ["got"]
    project.write("rules.toml", ONE_REFUND + rule("requires", "id = 'saves'\ntool = 'save'"))
    assert wire.passes(tool_call(4, "rm"))
    assert not wire.passes(tool_call(5, "refund"))
    assert outcomes(wire.folder) == [(True, "done"), (True, "got")]
    assert wire.log.count(b"saves") == 1


@pytest.mark.parametrize(("on_error", "passes"), [("deny", False), ("allow", True)])
def test_a_journal_that_cannot_be_written(wire_for, project, on_error, passes):
    project.write(".tracecheck", "")
    wire = wire_for(f"[guard]\non_error = '{on_error}'\n" + NO_RM)
    assert wire.passes(tool_call(1, "ls")) == passes
    assert b"cannot be written" in wire.log


@pytest.mark.parametrize(("tool", "passes"), [("mcp__files__rm", False), ("rm", False), ("mcp__mail__rm", True)])
def test_a_named_servers_tools_have_both_names(wire_for, tool, passes):
    wire = wire_for(rule("forbids", f"tool = '{tool}'"), "files")
    assert wire.passes(tool_call(1, "rm")) == passes
    assert events(wire.folder, "tool_call")[0]["tool"] == "mcp__files__rm"


def refund_in(session, request_id=1, thread=None):
    return tool_call(request_id, "refund", _meta={"sessionId": session, "threadId": thread or session, "callId": "c"})


def test_a_process_is_a_session_unless_the_client_names_one(wire_for):
    one, other = wire_for(ONE_REFUND), wire_for(ONE_REFUND)
    assert [wire.passes(tool_call(0, "refund")) for wire in (one, other)] == [True, True]
    assert [wire.passes(refund_in("a")) for wire in (one, other)] == [True, False]
    assert not one.passes(refund_in("a", 2, thread="child"))
    assert one.passes(refund_in("../../b", 3))
    assert len(journals(one.folder)) == 4
    assert [call["agent_id"] for call in events(one.folder, "tool_call") if "agent" in call] == ["child"]


def test_proxies_that_share_a_session_keep_their_results_apart(wire_for):
    one, other = wire_for(ORDER), wire_for(ORDER)
    one.client(tool_call(1, "get", _meta={"sessionId": "a"}))
    other.client(tool_call(1, "ls", _meta={"sessionId": "a"}))
    other.server(response(1, content=[]))
    assert not other.passes(refund_in("a"))
    one.server(response(1, content=[]))
    assert other.passes(refund_in("a"))


def test_the_linter_reads_the_journal(wire_for, project):
    wire = wire_for("[input]\nskip_denied = true\n" + NO_RM + WARNS)
    wire.client(tool_call(1, "rm"))
    wire.run("get")
    report = project.json("run", "rules.toml", *journals(wire.folder))
    assert ([finding["id"] for finding in report["findings"]], report["errors"]) == (["careful"], [])


def test_the_log_has_no_escape_codes(wire_for):
    wire = wire_for(rule("forbids", "tool = '*'"))
    wire.client(tool_call(1, "\x1b[2J"))
    assert b"[2J" in wire.log
    assert b"\x1b" not in wire.log


WORDS = "id method params name arguments result error content message task taskId status resultType requestId _meta"
SCALARS = st.sampled_from([None, True, 1, 1.0, "", "t", "task", "completed", "failed", "input_required", '"]},'])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=4),
    max_leaves=8,
)


@given(VALUES, st.sampled_from([None, 0, 2]))
def test_a_splice_changes_only_its_own_value(value, indent):
    text = json.dumps({"a": value, "b": [value, [], [value], "x", {}], "c": value}, indent=indent)
    for path, addition in [(("b", 1), "1"), (("b", 2), "2"), (("b", 3), "y"), (("b", 4), '"k":3')]:
        text = extended(text, path, addition)
    assert json.loads(text) == {"a": value, "b": [value, [1], [value, 2], "xy", {"k": 3}], "c": value}


def test_no_shape_of_message_makes_the_proxy_fail(wire_for):
    wire = wire_for(WARNS)
    methods = st.sampled_from(["tools/call", "tasks/get", "tasks/result", "notifications/cancelled"])

    @settings(max_examples=150)
    @given(methods, VALUES, st.sampled_from(["result", "error"]), VALUES)
    def check(method, params, key, answer):
        for message in ({"id": 1, "method": method, "params": params}, tool_call(1, "get"), params):
            wire.outbound.route(line_of(message))
            assert wire.server({"id": 1, key: answer}).keys() == {"id", key}
        assert wire.server({"method": "notifications/tasks", "params": answer})["params"] == answer
        assert b"internal error" not in wire.log

    check()


@pytest.mark.parametrize(
    "result",
    [
        '{"content":[{"type":"text","text":"a"},{"type":["text"]}]}',
        '{"content":[{"type":"text","text":"[]"}],"structuredContent":%s}' % ("[" * 600 + "]" * 600),
        '{"content":[],"structuredContent":{"n":%s}}' % ("9" * 5000),
    ],
    ids=["odd type", "deep", "long number"],
)
def test_an_odd_result_is_passed_on_and_recorded(wire_for, result):
    wire = wire_for(ORDER)
    assert wire.passes(tool_call(1, "get"))
    line = b'{"jsonrpc":"2.0","id":1,"result":%b}\n' % result.encode()
    assert wire.inbound.route(line) == line
    assert wire.passes(tool_call(2, "refund"))
