import os
import re
import select

import pytest

from helpers import END, ROOT, brief, call, model, rule, start, start_call, user
from tracecheck.predicates.conditions import world
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.predicates.conditions.names import NAMES

MODELS = '[models.Small]\nparams = 1.5\ncontext = 100\ncapabilities = ["tools"]\n[models.bare]\n'


def todos(*statuses):
    return {"type": "todos", "items": [{"text": "t", "status": status} for status in statuses]}


def turn(read, name="small"):
    return model(model=name, input_tokens=read, output_tokens=1)


RUN = [
    start(meta={"auto": True}),
    {"type": "system", "text": "s"},
    user("go"),
    turn(10),
    call("a"),
    call("a"),
    call("b", ok=False),
    {"type": "compaction"},
    user("on"),
    todos("completed", "in_progress"),
    turn(20),
    turn(29),
    END,
]
AMOUNTS = {
    "history": 9,
    "tool_calls": 3,
    "tool_errors": 1,
    "turns": 2,
    "iteration": 2,
    "compactions": 1,
    "tokens_total": 62,
    "model_context": 100,
}
# Each term, and whether it holds at the end of RUN.
BOUNDARIES = {
    **{f"{stem}_gt:{n - less}": bool(less) for stem, n in AMOUNTS.items() for less in (0, 1)},
    **{f"{stem}_lt:{n + more}": bool(more) for stem, n in AMOUNTS.items() for more in (0, 1)},
    **dict.fromkeys(["todo_pending", "auto", "context_above:29", "context_below:30", "model_has:tools"], True),
    **dict.fromkeys(["todo_empty", "todo_done", "context_above:30", "context_below:29", "model_has:Tools"], False),
    **dict.fromkeys(["model_params_gt:1.499999999", "model_params_lt:1500000001e-9", "model_is:SMALL"], True),
    **dict.fromkeys(["model_params_gt:1.4999999999", "model_params_lt:1.5", "model_is:smal", "model_is:s*"], False),
    **dict.fromkeys(["exists:rules.toml", "exists:.", "bash:echo a:b || false", "model_params_lt:1e308"], True),
    **dict.fromkeys(["exists:none", "exists:rules.toml/x", "bash:exit 1"], False),
}
GEMINI = [{"type": "init", "session_id": "s", "model": "small"}, {"type": "message", "role": "user", "content": "go"}]


def verdicts(project, conditions, trace):
    """True, False, or None for unknown, by condition."""
    rules = "".join(rule("assert", f"id = '{text}'\ncondition = '{text}'") for text in conditions)
    report = project.check(rules + MODELS, trace, "--allow-exec")
    assert report["errors"] == []
    found = {finding["id"]: {"fail": False, "abstain": None}[finding["verdict"]] for finding in report["findings"]}
    return {text: found.get(text, True) for text in conditions}


def expect(project, trace, expected):
    expected |= {f"not {text}": held if held is None else not held for text, held in expected.items()}
    assert verdicts(project, expected, trace) == expected


def names_in(terms):
    return {term.partition(":")[0] for term in terms}


def test_every_name_at_its_boundary(project):
    assert names_in(BOUNDARIES) == set(NAMES)
    expect(project, RUN, dict(BOUNDARIES))


def test_every_name_against_unknown_state(project, monkeypatch):
    flags = ["todo_empty", "todo_done", "todo_pending"]
    valued = [f"{name}:50" for name in NAMES if name not in (*flags, "auto", "compactions_gt", "compactions_lt")]
    os.symlink("50", "50")
    monkeypatch.setenv("PATH", str(project.folder))
    hidden = [start(unknown=["user", "model_calls", "tool_calls"]), model()]
    expect(project, hidden, {**dict.fromkeys(flags + valued), "auto": False})
    reply = {"type": "message", "role": "assistant", "content": "ok"}
    expect(project, [*GEMINI, reply], {"compactions_gt:0": None, "compactions_lt:1": None})


def test_every_name_is_documented():
    page = (ROOT / "docs/conditions.md").read_text()
    assert [name for name in NAMES if not re.search(rf"\| [^|]*`{name}[:`]", page)] == []
    assert len(NAMES) == 28


@pytest.mark.parametrize(
    ("trace", "expected"),
    [
        (
            [start(unknown=["tool_calls"]), model(), call("a"), call("a"), todos("pending")],
            {"tool_calls_gt:1": True, "tool_calls_lt:2": False, "tool_calls_gt:2": None, "todo_pending": True},
        ),
        (
            [start(unknown=["user"]), model(), model()],
            {"iteration_gt:1": None, "iteration_gt:2": False, "iteration_lt:3": True, "tool_calls_lt:1": True},
        ),
        ([turn(9), model()], {"tokens_total_gt:9": True, "tokens_total_lt:99": None, "model_is:small": None}),
        ([model(), {**END, "input_tokens": 5, "output_tokens": 5}], {"tokens_total_lt:11": True}),
        ([call("a")], {"history_lt:9": None, "iteration_lt:9": None, "model_is:x": None, "todo_empty": True}),
        ([model(), start_call("a")], {"history_lt:2": True, "tool_errors_gt:0": True}),
        ([turn(1, "bare")], {"model_has:tools": None, "model_params_lt:9": None, "context_below:9": None}),
        ([turn(1, "other")], {"model_has:tools": None, "model_context_lt:9": None, "model_is:other": True}),
        ([model(model="small")], {"context_below:9": None, "model_context_gt:9": True}),
        ([model(), todos()], {"todo_empty": True, "todo_done": False, "todo_pending": False}),
        ([model(), todos("completed")], {"todo_empty": False, "todo_done": True, "todo_pending": False}),
        ([start(meta={"auto": "false"}), model(model=7)], {"auto": False, "model_is:7": None}),
    ],
)
def test_partly_known_state(project, trace, expected):
    expect(project, trace, expected)


def test_and_is_three_valued_and_not_binds_to_one_term(project):
    expected = {"model_is:x and auto": False, "model_is:x and todo_empty": None, "not auto  and  todo_done": False}
    assert verdicts(project, expected, [model()]) == expected


def claude(mode, status):
    plan = {"type": "tool_use", "id": "c", "name": "TodoWrite", "input": {"todos": [{"status": status}]}}
    records = [
        {"type": "user", "message": {"content": "go"}, "permissionMode": mode},
        {"type": "assistant", "message": {"id": "m", "model": "small", "content": [plan]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]}},
    ]
    return [{"parentUuid": None, "sessionId": "s", **record} for record in records]


def codex(policy, status):
    plan = f'{{"plan": [{{"step": "a", "status": "{status}"}}]}}'
    records = [
        ("session_meta", {"id": "s", "cwd": "/app", "cli_version": "0.130.0"}),
        ("turn_context", {"approval_policy": policy, "model": "small"}),
        ("response_item", {"type": "function_call", "call_id": "c", "name": "update_plan", "arguments": plan}),
        ("response_item", {"type": "function_call_output", "call_id": "c", "output": "Plan updated"}),
    ]
    return [{"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload} for kind, payload in records]


def gemini(status):
    plan = {"todos": [{"description": "a", "status": status}]}
    return [
        *GEMINI,
        {"type": "tool_use", "tool_id": "c", "tool_name": "write_todos", "parameters": plan},
        {"type": "tool_result", "tool_id": "c", "status": "success"},
    ]


@pytest.mark.parametrize(
    ("trace", "auto", "done"),
    [
        (claude("bypassPermissions", "completed"), True, True),
        (claude("default", "in_progress"), False, False),
        (codex("never", "pending"), True, False),
        (codex("on-request", "completed"), False, True),
        (gemini("cancelled"), False, True),
        (gemini("pending"), False, False),
    ],
)
def test_state_from_the_coding_agents(project, trace, auto, done):
    expect(project, trace, {"auto": auto, "todo_done": done, "todo_pending": not done, "model_has:tools": True})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'unknown condition ""'),
        ("auto and not histroy_gt:5", 'unknown condition "histroy_gt"; did you mean "history_gt"?'),
        ("Auto", 'unknown condition "Auto"; did you mean "auto"?'),
        ("not not auto", 'unknown condition "not auto"; write "and" and "not" in lower case'),
        ("auto or todo_done", 'unknown condition "auto or todo_done"; there is no "or"'),
        ("auto:false", 'condition "auto" takes no value'),
        ("turns_gt", 'condition "turns_gt" requires a value'),
        ("bash: ", 'condition "bash" requires a value'),
        ("model_is:", 'condition "model_is" requires a value'),
        *[
            (f"{n}:a or b", f'condition "{n}": value "a or b" holds " or "')
            for n in ("model_has", "model_is", "exists")
        ],
        *[
            (f"turns_gt:{value}", f'condition "turns_gt": value "{value}" is not an integer')
            for value in ("", "70.5", "1_000", "1e3", " 5", "٣", 2**63)
        ],
        *[
            (f"model_params_gt:{value}", f'condition "model_params_gt": value "{value}" is not a number')
            for value in ("", "NaN", "inf", "0x10", "1e999", "1_0", ".")
        ],
    ],
)
def test_mistakes(text, message):
    with pytest.raises(ValueError, match="^" + re.escape(message)):
        Condition(text)


def test_only_bash_runs_code():
    texts = [f"turns_gt:-{2**63} and context_above:+200", "model_is:bash:x", "auto and not bash:a or b"]
    assert [Condition(text).runs_code for text in texts] == [False, False, True]


def test_a_failure_shows_each_actual_value_and_runs_no_later_command(project):
    condition = "context_below:30 and not todo_pending and turns_gt:5 and bash:touch ran"
    report = project.check(rule("assert", f'condition = "{condition}"') + MODELS, RUN, "--allow-exec")
    assert brief(report) == ["assert@13"]
    assert report["findings"][0]["detail"] == [
        '  context_below:30 is true: 29% of the context used; the model is "small"',
        "- not todo_pending is false: 1 of 2 to-do items open",
        "- turns_gt:5 is false: 2 user messages",
        "  bash:touch ran was not run",
    ]
    assert not os.path.exists("ran")


@pytest.mark.parametrize(
    ("condition", "trace", "expected"),
    [
        ("context_below:50", [user("go"), turn(10), call("a"), turn(49)], []),
        ("context_below:50", [user("go"), turn(50), turn(60), turn(1)], ["assert@2"]),
        ("context_below:50", [turn(1), model(), model(), turn(1)], ["assert?@2"]),
        ("context_below:50", [model(), turn(50)], ["assert@2"]),
        ("context_below:50", [user("go"), call("a")], ["assert?@2"]),
        ("tool_errors_lt:1", [model(), call("a"), call("a", ok=False), model()], ["assert@3"]),
        ("not todo_pending", [model(), todos("pending"), todos("completed")], ["assert@2"]),
        ("compactions_lt:1", [model(), {"type": "compaction"}, model()], ["assert@2"]),
        ("not tokens_total_gt:5", [model(), {**END, "input_tokens": 5, "output_tokens": 5}], ["assert@2"]),
    ],
)
def test_every_step(project, condition, trace, expected):
    rules = rule("assert", f'condition = "{condition}"\nat = "every_step"') + MODELS
    assert project.findings(rules, trace) == expected


def test_a_hanging_command_is_ended_with_its_children_and_abstains(project, monkeypatch):
    monkeypatch.setattr(world, "BASH_TIMEOUT_SECONDS", 0.5)
    os.mkfifo("held")
    held = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    rules = rule("assert", 'condition = "not bash:exec 3>held; sleep 100 & wait"')
    report = project.check(rules, [model()], "--allow-exec")
    assert brief(report) == ["assert?@1"]
    assert report["findings"][0]["message"].endswith("wait is unknown: the command timed out after 0.5 s")
    assert select.select([held], [], [], 30)[0] == [held]
    assert os.read(held, 1) == b""
    os.close(held)


@pytest.mark.parametrize(("cache", "second"), [(True, True), (False, False)])
def test_the_world_keeps_answers_only_if_asked(project, cache, second):
    known = world.World({}, cache=cache)
    answers = [known.exists("made"), known.bash("mkdir made"), known.bash("mkdir made"), known.exists("made")]
    assert answers == [False, True, second, not cache]


def test_an_exact_model_name_comes_before_one_in_another_case():
    known = world.World({"m": world.ModelFacts(1), "M": world.ModelFacts(2), "Other": world.ModelFacts(3)})
    assert [known.model(name).params for name in ("m", "M", "oTHER")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *((text, ["forbids?@1"]) for text in ("nosuchprog", "nosuchprog 2>/dev/null", "./rules.toml", "kill -9 $$")),
        *((text, ["forbids?@1"]) for text in ("nosuchprog | grep -q x", "if true")),
        *((text, []) for text in ("false", "ls nosuchfile", "command -v nosuchprog >/dev/null 2>&1")),
        ("nosuchprog || true", ["forbids@1"]),
    ],
)
def test_a_command_that_cannot_run_is_unknown(project, command, expected):
    rules = rule("forbids", f"tool = 't'\nwhen = 'bash:{command}'")
    assert project.findings(rules, [call("t")], "--allow-exec") == expected
