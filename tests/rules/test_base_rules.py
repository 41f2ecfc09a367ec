import pytest

from helpers import END, brief, call, model, result, rule, start, start_call, user

WIPE = rule("forbids", 'tool = "wipe"')
UNRECORDED = {"type": "tool_call", "tool": "t", "args": None, "ok": False}
HIDDEN = start(unknown=["tool_calls"])


@pytest.mark.parametrize(
    ("rules", "trace", "expected"),
    [
        (rule("forbids", 'args_match = "rm"'), [UNRECORDED], ["forbids?@1"]),
        (rule("args", 'field = "x"\npattern = "a"'), [UNRECORDED], ["args?@1"]),
        (rule("args", 'field = "x"\npattern = "a"'), [call("t", '{"x": "a')], ["args?@1"]),
        (rule("args", 'field = "/x/0"\npattern = "a"'), [call("t", {"x": "abc"})], ["args@1"]),
        (rule("requires", 'args_match = "x"'), [{**UNRECORDED, "ok": True}], ["requires?@1"]),
        (rule("no_repeated_failure", "times = 2"), [UNRECORDED, UNRECORDED], ["no_repeated_failure?@2"]),
        (rule("no_repeated_failure", "times = 2"), [UNRECORDED], []),
        (
            rule("max_steps", "tokens = 5"),
            [model("a"), {**END, "input_tokens": 5, "output_tokens": 1}],
            ["max_steps@2"],
        ),
        (rule("max_steps", "tokens = 6"), [model("a"), {**END, "input_tokens": 5, "output_tokens": 1}], []),
        (rule("max_steps", "tokens = 9"), [model("a", input_tokens=5)], ["max_steps?@1"]),
        (rule("max_steps", "tokens = 9"), [model("a", input_tokens="5", output_tokens=5.0)], ["max_steps@1"]),
        (
            rule("max_steps", "tool_calls = 1") * 1 + rule("max_steps", "tool_calls = 2"),
            [call("t")] * 3,
            ["max_steps@2", "max_steps@3"],
        ),
        (rule("ends", 'or_tool = "handoff"'), [model(), call("handoff"), END], []),
        (rule("ends", 'or_tool = "handoff"'), [model(), call("handoff")], ["ends@2"]),
        (rule("ends", 'or_tool = "handoff"'), [model(), call("handoff"), call("t"), END], ["ends@1"]),
        (WIPE, [HIDDEN, call("t")], ["forbids?@1"]),
        (WIPE, [HIDDEN, call("wipe")], ["forbids@2"]),
        (rule("requires", 'tool = "a"'), [HIDDEN, call("t")], ["requires?@1"]),
        (rule("requires", 'tool = "a"'), [HIDDEN, call("a")], []),
        (rule("order", 'before = "a"\nafter = "b"'), [HIDDEN, call("b")], ["order?@2"]),
        (rule("max_steps", "tool_calls = 5"), [HIDDEN, call("b")], ["max_steps?@1"]),
        (rule("max_steps", "model_calls = 5"), [start(unknown=["model_calls"]), model()], ["max_steps?@1"]),
        (
            rule("forbids", 'args_match = "123456789012345678901234"'),
            [call("t", {"n": 123456789012345678901234})],
            ["forbids@1"],
        ),
    ],
)
def test_missing_evidence_and_edges(project, rules, trace, expected):
    assert project.findings(rules, trace) == expected


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Error: no", True),
        ("  ERROR no", True),
        ("Traceback (most", True),
        ("An error occurred", True),
        ('{"error": "no"}', True),
        ({"error": {"code": 1}}, True),
        ([{"type": "text", "text": "Error: no"}], True),
        ('{"error": ""}', False),
        ('{"job": {"error": "no"}}', False),
        ("Errors: 0", False),
        ("No error", False),
        ("", False),
    ],
)
def test_failure_is_guessed_from_text_and_said_once(project, output, failed):
    report = project.check(rule("requires", 'tool = "t"'), [call("t", ok=None, output=output)] * 2)
    assert report["exit"] == failed
    assert ["guessed" in warning["message"] for warning in report["warnings"]] == [True] * failed


def test_a_flag_beats_the_guess_and_failure_match_beats_the_flag(project):
    trace = [call("t", output="Error: only text")]
    assert project.findings(rule("requires", 'tool = "t"'), trace) == []
    assert project.findings('[input]\nfailure_match = "only"\n' + rule("requires", 'tool = "t"'), trace) == [
        "requires@1"
    ]


def test_a_finding_points_at_the_call_and_not_its_result(project):
    trace = [start_call("t", id=1), model(), result(1, ok=False)]
    assert project.findings(rule("no_repeated_failure", "times = 1"), trace) == ["no_repeated_failure@1"]


@pytest.mark.parametrize(
    ("keys", "flags", "exit_code"),
    [
        ("", [], 1),
        ('on_abstain = "fail_open"', [], 0),
        ('severity = "warning"', [], 0),
        ('severity = "warning"', ["--fail-on", "warning"], 1),
        ('severity = "warning"\non_abstain = "fail_open"', ["--fail-on", "warning"], 0),
    ],
)
def test_what_an_abstain_blocks(project, keys, flags, exit_code):
    report = project.check(rule("max_steps", f"tokens = 1\n{keys}"), [model("hi")], *flags)
    assert (report["exit"], brief(report), report["rules"][0]["abstained"]) == (exit_code, ["max_steps?@1"], 1)


@pytest.mark.parametrize("called", ["drop_table", "Drop_Tabel", "mcp__db__drop_tabel", "dropTabel"])
def test_a_near_miss_of_a_tool_name_is_a_warning(project, called):
    (warning,) = project.check(rule("forbids", 'tool = "drop_tabel"'), [call(called)])["warnings"]
    assert "drop_tabel" in warning["message"]
    assert called in warning["message"]


def test_unrelated_names_give_no_warning(project):
    assert (
        project.check(rule("forbids", 'tool = ["rm", "delete_user"]'), [call("ls"), call("get_user")])["warnings"] == []
    )


def test_golden_drift(project):
    project.write("gold.jsonl", [call("a"), call("b"), call("c")])
    trace = [call("a"), call("x"), call("b"), call("c")]
    assert project.findings(WIPE, trace, "--golden", "gold.jsonl", "--max-drift", "0.25") == []
    assert project.findings(WIPE, trace, "--golden", "gold.jsonl", "--max-drift", "0.24") == ["golden@2"]


def test_a_golden_trace_holds_one_run(project):
    project.write("gold.jsonl", [call("a"), END, call("b")])
    assert "one run" in project.check(WIPE, [call("a")], "--golden", "gold.jsonl")["errors"][0]["message"]


def test_counts_stay_exact_when_findings_are_capped(project):
    report = project.check(WIPE + rule("ends"), [call("wipe")] * 100, "--max-findings", "30")
    assert (report["summary"]["findings"], report["summary"]["findings_capped"]) == (102, True)
    assert [finding["rule"] for finding in report["findings"]].count("ends") == 2
    assert len(report["findings"]) == 32


def test_a_trace_in_which_nothing_happened_is_an_error(project):
    assert project.check(WIPE, [user("hi"), END])["exit"] == 2
    assert project.check(WIPE, [start(unknown=["user"]), END])["exit"] == 2
    assert project.stats([user("hi"), END])["exit"] == 0
