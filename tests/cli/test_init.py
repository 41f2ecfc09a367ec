import random
import re
import tomllib

import pytest

from helpers import END, ROOT, call, jsonl, model, result, start, start_call, user

GAPS = ("model_calls", "tool_calls", "user", "model_text", "tool_outputs")


CODING = {"coding-agent", "test-integrity", "safety", "secrets"}
OWN = {"health", "secrets"}


def run_of(*steps):
    return [start(), model(), *(call(s) if isinstance(s, str) else s for s in steps), model("Done."), END]


def learn_from(project, path):
    """The rules by id, once they have passed on their own input."""
    done = project.cli("init", path)
    assert done.exit_code == 0, done.output
    report = project.json("run", "rules.toml", path)
    assert report["exit"] == 0, report
    text = (project.folder / "rules.toml").read_text(encoding="utf-8")
    rules = {rule.pop("id"): rule for rule in tomllib.loads(text)["rules"]}
    assert text.count("\n# Supported by ") == len(rules)
    return rules


def learn(project, *runs):
    return learn_from(project, project.write("good.jsonl", [record for run in runs for record in run]))


def orders(rules):
    return [(rule["before"], rule["after"]) for rule in rules.values() if rule["rule"] == "order"]


def test_learns_each_kind_of_rule(project):
    assert learn(project, *[run_of("read", "edit")] * 3, run_of("read", "edit", "lint")) == {
        "allowed-tools": {"rule": "allows", "tools": ["edit", "lint", "read"]},
        "calls-edit": {"rule": "requires", "tool": "edit"},
        "calls-read": {"rule": "requires", "tool": "read"},
        "read-before-edit": {"rule": "order", "before": "read", "after": "edit"},
        "model-call-budget": {"rule": "max_steps", "model_calls": 5},
        "tool-call-budget": {"rule": "max_steps", "tool_calls": 6},
        "no-repeated-failure": {"rule": "no_repeated_failure", "times": 3},
        "no-repeated-call": {"rule": "no_repeated_call", "times": 3},
        "ends": {"rule": "ends"},
    }
    assert "token budget: the total is unknown in 4 of 4 runs" in (project.folder / "rules.toml").read_text()


def test_one_run_gives_no_habits_and_double_budgets(project):
    rules = learn(project, [call("a"), call("b"), model("Done.", input_tokens=1200, output_tokens=34), END])
    assert {"requires", "order"}.isdisjoint(rule["rule"] for rule in rules.values())
    assert rules["token-budget"]["tokens"] == 2500


def test_implied_and_thinly_supported_orders_are_left_out(project):
    assert orders(learn(project, *[run_of("a", "b", "c")] * 2, *[run_of("a", "b", "c", "d")] * 4)) == [
        ("a", "b"),
        ("b", "c"),
    ]


def test_a_failed_call_is_neither_required_nor_a_prerequisite(project):
    rules = learn(project, *[run_of("a", "b")] * 5, run_of(call("a", ok=False), "b"))
    assert (orders(rules), "calls-a" in rules, "calls-b" in rules) == ([], False, True)


def test_parallel_calls_are_ordered_by_their_start(project):
    steps = [start_call("a", id="1"), start_call("b", id="2"), start_call("a", id="3"), *map(result, "321")]
    assert orders(learn(project, *[run_of(*steps)] * 3)) == [("a", "b")]


@pytest.mark.parametrize(("repeats", "times"), [(2, 3), (3, 5), (9, 10), (10, None)])
def test_loop_limits_clear_the_longest_loop(project, repeats, times):
    rules = learn(project, run_of(*[call("a", ok=False)] * repeats))
    assert [rules.get(name, {}).get("times") for name in ("no-repeated-call", "no-repeated-failure")] == [times] * 2


@pytest.mark.parametrize(
    ("last", "ends"), [(call("submit"), {"rule": "ends", "or_tool": ["submit"]}), (call("submit", ok=False), None)]
)
def test_runs_that_close_on_a_tool(project, last, ends):
    assert learn(project, run_of("a"), [start(), model(), last, END]).get("ends") == ends


def test_what_cannot_be_checked_is_reported_without_blocking(project):
    rules = learn(project, *[run_of("a", "b")] * 5, [start(unknown=["tool_calls"]), *run_of("a", "b")[1:]])
    lenient = [name for name, rule in rules.items() if rule.get("on_abstain") == "fail_open"]
    assert lenient == ["allowed-tools", "a-before-b", "no-repeated-failure", "no-repeated-call"]
    assert "tool-call-budget" not in rules
    assert (project.folder / "rules.toml").read_text().count("Supported by 5 of 6 runs") == len(lenient)


def test_passes_on_random_runs(project):
    chance = random.Random(8)

    def random_run():
        steps = [model(), model("Done."), user("Go"), start_call("c"), *map(call, "ab"), call("a", ok=False)]
        gaps = [gap for gap in GAPS if chance.random() < 0.15]
        return [start(unknown=gaps), call("a"), *chance.choices(steps, k=chance.randrange(8)), END][
            : chance.randrange(2, 16)
        ]

    for _ in range(100):
        assert learn(project, *(random_run() for _ in range(chance.randrange(1, 5))))
        (project.folder / "rules.toml").unlink()


def test_no_calls_allows_no_tool(project):
    assert learn(project, run_of())["allowed-tools"] == {"rule": "forbids", "tool": "*"}


def test_hostile_names_stay_names(project):
    names = [
        '"]\n[[rules]]\nrule = "x',
        "a\\",
        "\x1b[2J\x00\x7f",
        "\u202e\u2028\U000e0001",
        "##[error]",
        "é",
        "è",
        "'''",
    ]
    rules = learn(project, *[run_of(*names)] * 3)
    text = (project.folder / "rules.toml").read_text(encoding="utf-8")
    assert rules["allowed-tools"]["tools"] == sorted(names)
    assert len(orders(rules)) == len(names) - 1
    assert text.replace("\n", "").isprintable()
    assert "##[" not in text


@pytest.mark.parametrize(("name", "note"), [("get*", "allows more"), ("*", "only stars"), (" ", "is blank")])
def test_names_that_no_rule_can_match_exactly(project, name, note):
    rules = learn(project, *[run_of("a", name, "b")] * 3)
    assert ("allowed-tools" in rules) == (name == "get*")
    assert orders(rules) == [("a", "b")]
    assert [rule["tool"] for rule in rules.values() if rule["rule"] == "requires"] == ["a", "b"]
    assert note in (project.folder / "rules.toml").read_text().replace("\n#", "")


def test_starter_validates_with_its_examples_uncommented(project):
    assert project.cli("init", "-o", "ci/rules.toml").exit_code == 0
    text = (project.folder / "ci/rules.toml").read_text()
    assert project.findings(text, run_of("a")) == []
    uncommented = re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", text)
    assert project.findings(uncommented, run_of("edit_file", "run_tests")) == ["order@3"]


def test_never_overwrites(project):
    mine = project.write("rules.toml", "mine")
    (project.folder / "link.toml").symlink_to("absent.toml")
    assert [project.cli("init", *flags).exit_code for flags in ([], ["-o", "link.toml"])] == [2, 2]
    assert mine.read_text() == "mine"
    assert not (project.folder / "absent.toml").exists()


def test_reads_standard_input_and_prints(project):
    done = project.cli("init", "-", "-o", "-", stdin=jsonl(run_of("a")))
    assert tomllib.loads(done.stdout)["rules"][0]["tools"] == ["a"]
    assert not list(project.folder.glob("*.toml"))


@pytest.mark.parametrize(
    ("trace", "cause"), [(jsonl(run_of("a")) + "{oops\n" + jsonl(run_of()), "t.jsonl:6"), ([user("Hi")], "nothing")]
)
def test_writes_nothing_from_bad_input(project, trace, cause):
    project.write("t.jsonl", trace)
    done = project.cli("init", "t.jsonl")
    assert (done.exit_code, cause in done.stderr) == (2, True)
    assert not (project.folder / "rules.toml").exists()


SAMPLES = sorted((ROOT / "tests/formats/samples").iterdir())


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_passes_on_its_own_input(project, path):
    assert learn_from(project, path)


@pytest.mark.parametrize(
    ("files", "found", "packs", "next_step"),
    [
        ({"CLAUDE.md": "", "AGENTS.md": ""}, "Found Claude Code (CLAUDE.md).", CODING, "run rules.toml --sessions"),
        ({".gemini/settings.json": "{}"}, "Gemini CLI", CODING, "guard install rules.toml --agent gemini"),
        ({".entire/settings.json": "{}"}, "a coding agent", CODING, "--commits"),
        ({".clinerules": ""}, "Cline", CODING, "run rules.toml TRACE"),
        ({"pyproject.toml": 'dependencies = ["pydantic_ai-slim>=1"]'}, "pydantic-ai", OWN, "all_messages_json"),
        ({"requirements.txt": "LangGraph==1\r\n".encode("utf-16")}, "LangGraph", OWN, "messages_to_dict"),
        ({"package.json": '{"dependencies": {"@ai-sdk/openai": "1"}}'}, "Vercel", OWN, "run rules.toml TRACE"),
        ({"requirements.txt": "# crewai\nnot-langchain"}, "Wrote starter rules", set(), "run rules.toml TRACE"),
    ],
)
def test_with_no_trace_it_goes_by_the_repository(project, monkeypatch, files, found, packs, next_step):
    for name, content in {**files, ".git/HEAD": ""}.items():
        project.write(name, content)
    monkeypatch.chdir(project.write("src/a.py", "").parent)
    said = project.cli("init").stdout
    assert found in said
    assert next_step in said
    text = (project.folder / "src/rules.toml").read_text()
    assert {pack.removeprefix("tracecheck:") for pack in tomllib.loads(text).get("include", ())} == packs
    project.write("src/all.toml", re.sub(r"(?m)^# (?=\[\[|[\w.]+ = )", "", text))
    assert project.cli("validate", "all.toml").exit_code == 0
