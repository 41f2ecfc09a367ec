"""What the HTML report shows, as text and in a real browser."""

import re

import pytest

from helpers import END, call, model, result, rule, start, start_call, user
from html_report.pages import RULES, anchors, many_runs, named, packed_steps
from sessions.entire_repositories import PLAIN_GIT, Repository
from tracecheck.engine.details.steps import MAX_STEPS

SCRIPT = "</pre></script><script>window.ran = 1</script><img src=missing.png onerror='window.ran = 1'>"
SECRET = "BEGIN KEY\nhunter2\nEND KEY"
ALPHA = [
    user("tidy up\n::error::one\n##[error]two \x1b[31m \N{ROCKET}"),
    model("on it", input_tokens=100, output_tokens=20),
    start_call("shell", {"command": SCRIPT}, id="a"),
    result("a", output="first\nsecond"),
    call("read", output=SECRET),
    model("done"),
    END,
]
TRACE = [*named("alpha", ALPHA), *named("beta", [call("mail", {"to": "zebra"}), END])]


def html(project, trace, *flags):
    return project.table(RULES, trace, "--format", "html", *flags)


def test_the_file_is_deterministic_and_holds_no_secret_or_ci_command(project):
    text = html(project, TRACE)
    assert text == html(project, TRACE)
    assert "[redacted]" in text
    assert not re.search(r"hunter2|##\[|^\s*::|\x1b", text, re.MULTILINE)
    assert "hunter2" not in str(packed_steps(text))


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_secret_that_a_later_file_gives_away_is_hidden_everywhere(project, jobs):
    secret = "s3cr3tvalue99"
    early = [
        start(meta={"note": f"uses {secret}", "token": "m3tavalue77", secret: 1}),
        call("shell", {"command": f"cat {secret}.txt"}, output=f"{'a ' * 9000}{secret}{' b' * 9000}", agent=secret),
        *[model("filler")] * 300,
        call(f"tool_{secret}", output=f"{secret} m3tavalue77"),
        *[model("filler")] * 300,
        END,
    ]
    project.write("rules.toml", RULES)
    project.write("t/a.jsonl", early)
    project.write("t/b.jsonl", [call("read", output=f"token={secret}"), *[model("filler")] * 3000, END])
    text = project.cli("run", "rules.toml", "t", "--format", "html", "--group-by", "note", "--jobs", jobs).stdout
    everything = text + str(packed_steps(text))
    assert "[redacted].txt" in everything
    assert not re.search("s3cr3t|value99|m3tavalue", everything)


@pytest.mark.parametrize(
    ("trace", "words"), [([call("read"), END], ">PASS<"), ('{"type": "end"}\n{broken\n', "trace.jsonl:2")]
)
def test_a_report_without_findings(project, trace, words):
    text = html(project, trace)
    assert words in text
    assert "Runs with findings" not in text


def test_trace_text_is_shown_as_text(visit):
    trace = [start(meta={"team": SCRIPT}), *ALPHA[:-1], call(SCRIPT, output=SCRIPT * 99, agent=SCRIPT), END]
    see = visit(named(SCRIPT, trace), "--group-by", "team").open_timeline()
    assert see.texts(".offends pre")[0] == f"command: {SCRIPT}"
    assert see.texts(".steps pre")[0] == "tidy up\n::error::one\n##[error]two \\x1b[31m \N{ROCKET}"
    assert see.texts(".steps pre")[3] == "first\nsecond"
    see(".groups a").click()
    assert see.search("<img") == [SCRIPT]
    see(".steps details button").click()
    assert set(see.texts("mark")) == {"<img"}
    assert see.page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]
    assert "hunter2" not in see.page.content()


def test_unknown_token_use_is_not_zero(visit):
    titles = visit(TRACE)("figure title").all_text_contents()
    assert titles == ["Turn 1: tokens 100 in, 20 out", "Turn 2: tokens unknown"]


def test_the_list_starts_folded_and_the_worst_rule_is_first(visit):
    see = visit(many_runs())
    assert see("details[open]").count() == 0
    assert see.texts("tbody th a") == ["no-shell", "no-mail"]


def test_a_runs_facts_and_a_calls_actions(visit):
    trace = [
        start(meta={"team": "blue"}),
        model("go", cost=0.25, time="2026-01-01T10:00:00Z"),
        call("Bash", {"command": "rm old.txt"}, agent="tidier", time="2026-01-01T10:01:00Z"),
        call("shell", time="2026-01-01T10:05:00Z"),
        END,
    ]
    see = visit(trace).open_timeline()
    facts = dict(zip(see.texts("dt"), map(str.strip, see.texts("dd")), strict=True))
    assert [facts[key] for key in ("Time", "Cost", "Subagents", "Metadata")] == [
        "5 min",
        "$0.25",
        "tidier 1 call",
        "team: blue",
    ]
    assert [" ".join(row.split()) for row in see.texts(".actions li")][:2] == ["run rm old.txt", "delete old.txt"]


def test_an_abstain_is_not_shown_as_a_failure(visit):
    trace = [start_call("shell") | {"args": None}, start_call("shell", {"command": "wipe"}), END]
    rules = "".join(rule("forbids", f"id = '{word}'\ntool = 'shell'\nargs_match = '{word}'") for word in ("wipe", "rm"))
    see = visit(trace, rules=rules).open_timeline()
    assert see.texts(".doubted .chip") == ["wipe abstained", "rm abstained"]
    assert see.texts(".offends .chip") == ["wipe failed"]


def test_a_long_run_opens_around_its_finding_and_the_rest_on_demand(visit):
    see = visit([*[model("before")] * 500, call("shell"), *[model("after")] * 500, END]).open_timeline()
    assert see(".steps .number").count() == MAX_STEPS
    assert see.texts(".offends .number")[0] == "501"
    assert sum(int(gap.split()[-2]) for gap in see.texts(".gap")) == 1002 - MAX_STEPS
    assert see(".steps").bounding_box()["height"] < see.page.viewport_size["height"]
    see(".gap button").first.click()
    assert see(".steps .number").count() == MAX_STEPS + 100
    assert see(".steps > li:focus").count() == 1


def test_a_cut_value_can_be_opened(visit):
    output = "\n".join(f"line {n}" for n in range(2000))
    see = visit([call("shell", output=output), END]).open_timeline()
    assert "characters left out" in see.texts(".steps pre")[-1]
    see(".steps button").press("Enter")
    assert see.texts("pre:focus") == [output]


def test_a_call_in_a_chat_message_is_marked_and_its_output_unfolded(visit):
    tool_call = {"id": "a", "type": "function", "function": {"name": "shell", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [tool_call]},
        {"role": "tool", "tool_call_id": "a", "content": "1\n2\n3\n4\n5"},
    ]
    see = visit([{"messages": messages}]).open_timeline()
    assert see.texts(".offends .kind") == ["call"]
    assert see.texts(".steps [open] pre") == ["1\n2\n3\n4\n5"]


def test_keyboard(visit):
    see = visit(TRACE)
    see.page.keyboard.type("/ZEBRA")
    assert see.runs == ["beta"]
    for key in ("Tab", "Enter", "Tab", "Enter"):
        see.page.keyboard.press(key)
    assert "to: zebra" in see(".offends:focus").inner_text()


def test_a_narrow_dark_screen(visit):
    trace = named("r" * 150, [start(meta={"team": "t" * 300}), call("shell", {"command": "x" * 900}), END])
    see = visit(trace, "--group-by", "team", viewport={"width": 320, "height": 640}, color_scheme="dark")
    see.search("xxx")
    see.open_timeline()
    assert see.page.evaluate("document.documentElement.scrollWidth") == 320
    assert see.page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 24)"


def test_it_can_be_read_with_scripts_off(project, visit):
    last = anchors(html(project, many_runs()))[-1]
    see = visit(many_runs(), address=f"#{last}&at=step", java_script_enabled=False)
    assert len(see.runs) == 60
    assert see.texts(".offends pre") == ["command: job 59"]


def test_commits_are_named_and_one_with_no_session_is_listed(project, visit, monkeypatch, tmp_path_factory):
    for name, value in PLAIN_GIT.items():
        monkeypatch.setenv(name, value)
    repo = Repository(project.folder).begin()
    (commit,) = repo.grow(["rm a"])
    repo.git("commit", "--allow-empty", "-m", "By hand")
    rules = tmp_path_factory.mktemp("rules") / "rules.toml"
    rules.write_text(rule("forbids", "command = 'rm '"))
    text = project.cli("run", rules, "--commits=base..HEAD", "--require-sessions", "--format", "html").stdout
    project.write("report.html", text)
    see = visit(None, address=f"#{anchors(text)[-1]}")
    assert see.texts(".linked > p")[0] == "this commit has no session: By hand"
    assert len(see.search(commit[:10])) == 1


def test_a_fault_of_the_whole_run_is_not_laid_on_its_first_step(visit):
    see = visit([user("hello"), call("read"), END], rules=rule("requires", "tool = 'absent'")).open_timeline()
    assert (see(".findings li").count(), see(".offends").count()) == (1, 0)
