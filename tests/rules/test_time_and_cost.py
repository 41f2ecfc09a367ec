"""Times, costs and the agent of a call, on native events."""

import pytest

from helpers import END, call, model, result, rule, start, start_call, user
from tracecheck._util.text import as_dollars, as_duration
from tracecheck.trace.times import seconds_of

MINUTE = rule("max_steps", "seconds = 60")
PRICES = "[models.m]\ninput_price = 10\ncached_price = 1\noutput_price = 50\n"
USAGE = {"input_tokens": 100_000, "cached_tokens": 90_000, "output_tokens": 2_000}  # $0.29


def at(time, event):
    return {**event, "time": time}


@pytest.mark.parametrize(
    "time",
    ["2026-01-01T00:00:00Z", "2026-01-01 00:00:00", "2026-01-01T01:00:00+01:00", "1767225600"]
    + [1_767_225_600 * unit for unit in (1, 1.0, 10**3, 10**6, 10**9)],
)
def test_one_instant_as_logs_write_it(time):
    assert seconds_of(time) == 1_767_225_600


@pytest.mark.parametrize(
    "time",
    [
        "noon",
        "2026-13-01",
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59-12:00",
        "",
        "nan",
        "inf",
        -1,
        10**400,
        True,
        None,
        [1],
    ],
)
def test_what_is_no_time(time):
    assert seconds_of(time) is None


@pytest.mark.parametrize(
    ("trace", "findings"),
    [
        ([at(0, user("go")), at(60, model())], []),
        ([at(0, user("go")), at(61, model()), at(70, model())], ["max_steps@2"]),
        ([at(100, user("go")), at(30, model()), at(101, model())], ["max_steps@2"]),
        ([at(0, start()), user("go"), model(), at(9, END)], []),
        ([at(0, start()), user("go"), model(), at(99, END)], ["max_steps@4"]),
        ([{"type": "system", "text": ""}, at(0, user("go")), model(), at(9, model()), END], []),
        ([user("go"), model()], ["max_steps?@1"]),
        ([user("go"), at(9, model())], ["max_steps?@1"]),
        ([at(0, user("go")), at(9, start_call("t")), model()], ["max_steps?@1"]),
        ([at(0, user("go")), at("later", model())], ["max_steps?@1"]),
        ([at(0, user("go")), at(99, model()), model()], ["max_steps@2"]),
        ([at(0, user("go")), at(2e9, model())], ["max_steps?@1"]),
        ([at(2e9, user("go")), at("1970-01-01T00:00:00Z", model()), at(2e9, model())], []),
    ],
)
def test_the_time_of_a_run(project, trace, findings):
    assert project.findings(MINUTE, trace) == findings


@pytest.mark.parametrize(
    ("trace", "findings"),
    [
        ([at(10, start_call("t")), at(11.5, result(None))], []),
        ([at(10, start_call("t")), at(10, result(None))], []),
        ([at(10, start_call("t")), at(12, result(None, ok=False))], ["check@1"]),
        ([at(10, call("t"))], ["check?@1"]),
        ([at(10, start_call("t")), result(None)], ["check?@1"]),
        ([at(10, start_call("t")), at(9, result(None))], ["check?@1"]),
        ([at(10, start_call("t"))], ["check?@1"]),
        ([at(0, start_call("t")), at(2e9, result(None))], ["check?@1"]),
    ],
)
def test_the_time_of_a_call(project, trace, findings):
    rules = rule("check", "tool = 't'\nthat = 'seconds < 2'")
    assert project.findings(rules, trace) == findings
    converted = project.cli("show", "trace.jsonl", "--format", "jsonl").stdout
    assert project.findings(rules, converted) == [finding.replace("@1", "@2") for finding in findings]


@pytest.mark.parametrize(
    ("trace", "cost"),
    [
        ([model(model="m", **USAGE)], 0.29),
        ([model(model="M", input_tokens=100_000, output_tokens=2_000)], 1.1),
        ([model(model="m", **USAGE, cost=0)], 0),
        ([model(model="m", **USAGE), model(model="other", cost=0.01)], 0.3),
        ([model(model="m", **USAGE), model(model="other", **USAGE, cost=0.01)], 0.3),
        ([model(cost=0.1), model(cost=0.2)], 0.3),
        ([model(model="m", **USAGE), {**END, "cost": 0.2}], 0.2),
        ([model(cost=0.5), {**END, "cost": 0.2}], 0.5),
        ([model(cost=0.5), model(), {**END, "cost": 0.2}], 0.5),
        ([call("t"), {**END, "cost": 0.2}], 0.2),
        ([model(model="m"), model(model="m"), END | USAGE], 0.29),
        ([model(model="m"), model(model="other"), END | USAGE], None),
        ([model(model="other", **USAGE)], None),
        ([model(**USAGE)], None),
        ([model(model="m")], None),
        ([model(model="m", input_tokens=0, output_tokens=0)], None),
        ([model(cost="cheap", cached_tokens="some")], None),
        ([call("t")], None),
    ],
)
def test_the_cost_of_a_run(project, trace, cost):
    findings = project.findings(PRICES + rule("max_steps", "cost = 0.3"), trace)
    assert [one.partition("@")[0] for one in findings] == ["max_steps?"] * (cost is None) + ["max_steps"] * (
        (cost or 0) > 0.3
    )
    for events in (trace, project.cli("show", "trace.jsonl", "--format", "jsonl").stdout):
        assert project.stats(events, "--rules", "rules.toml")["runs"][0]["cost"] == cost


def test_a_cost_that_is_partly_known_can_fail_but_not_pass(project):
    trace = [start(lacks=["subagents"]), model(cost=0.25), model(cost=0.25)]
    assert project.findings(rule("max_steps", "cost = 1"), trace) == ["max_steps?@1"]
    assert project.findings(rule("max_steps", "cost = 1"), [*trace, {**END, "cost": 0.9}]) == []
    (finding,) = project.check(rule("max_steps", "cost = 0.2"), trace)["findings"]
    assert finding["line"] == 2
    assert finding["message"] == "the run cost at least $0.50; the limit of $0.20 was passed here"


def test_a_missing_price_is_named(project):
    assert '[models."big"] gives no input_price' in project.table(
        rule("max_steps", "cost = 1"), [model(model="big", **USAGE)]
    )
    assert "both input_price and output_price" in project.mistakes("[models.m]\ninput_price = 1\n" + MINUTE)[0]


@pytest.mark.parametrize(
    ("keys", "findings"),
    [
        ("agent = 'review*'", ["forbids@3", "forbids?@4"]),
        ("agent = 'main'", ["forbids@1", "forbids@2"]),
        ("except.agent = 'main'", ["forbids@3", "forbids@4"]),
        ("agent = ['main', 'reviewer']\naction = 'write'", ["forbids@1", "forbids@2", "forbids@3", "forbids?@4"]),
    ],
)
def test_the_agent_of_a_call(project, keys, findings):
    trace = [
        call("Write", {"file_path": "a", "content": ""}, agent=one) for one in (None, "main", "reviewer", "subagent")
    ]
    assert project.findings(rule("forbids", keys), trace) == findings


def test_stats_shows_time_cost_and_subagents(project):
    trace = [at(0, user("go")), call("t", agent="[red]scout"), at(3725, model(cost=0.0042))]
    (run,) = project.stats(trace)["runs"]
    assert (run["seconds"], run["cost"], run["subagents"]) == (3725, 0.0042, {"[red]scout": 1})
    table = project.cli("stats", "trace.jsonl").stdout
    assert [text for text in ("1 h 2 min 5 s", "$0.0042", "[red]scout") if text not in table] == []
    project.write("trace.jsonl", [model()])
    assert "cost" not in project.cli("stats", "trace.jsonl").stdout


def test_a_home_made_log(project):
    common = "time = '/at', agent = '/who'"
    rules = (
        f"[input.map]\nmodel = {{ where.ev = 'llm', cost = '/usd', {common} }}\n"
        f"call = {{ where.ev = 'do', tool = '/fn', ok = true, {common} }}\n{MINUTE}"
    )
    project.write("rules.toml", rules)
    trace = [{"ev": "llm", "at": 5, "usd": 0.5}, {"ev": "do", "at": 8, "fn": "t", "who": "scout"}]
    (run,) = project.stats(trace, "--rules", "rules.toml")["runs"]
    assert (run["seconds"], run["cost"], run["subagents"]) == (3, 0.5, {"scout": 1})


def test_how_figures_read():
    assert list(map(as_duration, (0, 0.25, 100, 120, 90_000))) == ["0 s", "0.25 s", "100 s", "2 min", "25 h"]
    assert list(map(as_dollars, (0, 0.3, 0.30149, 0.000123, 1234.5))) == [
        "$0.00",
        "$0.30",
        "$0.301",
        "$0.000123",
        "$1,234.50",
    ]


@pytest.mark.parametrize("ending", [[], [END]])
def test_a_converted_run_that_stops_on_a_call_keeps_its_length(project, ending):
    trace = [at(0, user("go")), at(9, call("t")), *ending]
    assert project.stats(trace)["runs"][0]["seconds"] == 9
    converted = project.cli("show", "trace.jsonl", "--format", "jsonl").stdout
    assert project.stats(converted)["runs"][0]["seconds"] == 9


@pytest.mark.parametrize("key", ["model_calls", "tokens"])
@pytest.mark.parametrize(("limit", "findings"), [(9, ["max_steps?@1"]), (0, ["max_steps@2"])])
def test_no_total_passes_without_the_share_of_a_subagent(project, key, limit, findings):
    trace = [start(lacks=["subagents"]), model(input_tokens=1, output_tokens=1)]
    assert project.findings(rule("max_steps", f"{key} = {limit}"), trace) == findings


def test_a_converted_run_timed_in_nanoseconds_keeps_its_length(project):
    trace = [{**call("t"), "time": 1_767_225_600_000_000_000 + nanoseconds} for nanoseconds in (700, 26_044_300)]
    seconds = project.stats(trace)["runs"][0]["seconds"]
    converted = project.cli("show", "trace.jsonl", "--format", "jsonl").stdout
    assert project.stats(converted)["runs"][0]["seconds"] == seconds == 0.026043
