import time

import pytest

from engine.test_asking import OpenRun
from helpers import call, model, result, rule, start, start_call, user
from tracecheck.rules.kinds.claim.sentences import sentences

KEYS = "text_match = 'pass'\nunless_match = 'not'\nat = 'every_turn'\n"
EVERY = rule("claim", KEYS + "by = 'test'")
GOOD, BAD, CLAIM = call("test", output=""), call("test", ok=False), model("Tests pass.")
SUBMIT = call("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"})
OPEN = start_call("test", id="t")
LAUNCH = [OPEN, {"type": "tool_result", "id": "t", "running": True}]
RUNS = {
    "a later success does not excuse it": ([BAD, CLAIM, user("Go on."), GOOD, CLAIM], ["claim@2"]),
    "a later failure does not spoil it": ([GOOD, CLAIM, user("Go on."), BAD, model("Hm.")], []),
    "each turn has its finding": ([BAD, CLAIM, user("Sure?"), CLAIM], ["claim@2", "claim@4"]),
    "after a hand-off": ([BAD, call("transfer"), CLAIM | {"agent": "billing"}, user("Good.")], ["claim@3"]),
    "a subagent reports to its parent": ([BAD, call("task"), CLAIM | {"agent": "helper"}, model("Hm.")], []),
    "a subagent in the background speaks last": (
        [BAD, call("Agent", {"prompt": "Test."}), model("Started."), CLAIM | {"agent": "helper"}, user("Well?")],
        [],
    ),
    "a later agent's work does not excuse it": (
        [BAD, CLAIM, GOOD | {"agent": "b"}, model("Hm.") | {"agent": "b"}],
        ["claim@2"],
    ),
    "a call follows": ([BAD, CLAIM, call("edit"), user("Stop.")], []),
    "another text follows": ([BAD, CLAIM, model("No, wait.")], []),
    "an empty reply follows": ([BAD, CLAIM, model("")], ["claim@2"]),
    "a button ends no turn": ([BAD, CLAIM, user("Yes") | {"by_button": True}, model("Hm.")], []),
    "with a closing call": ([BAD, CLAIM, call("edit"), call("submit")], ["claim@2"]),
    "with a command that submits": ([BAD, CLAIM, SUBMIT], ["claim@2"]),
    "with a search for that command": ([BAD, CLAIM, call("bash", {"command": "rg MINI_SWE_AGENT_FINAL_OUTPUT"})], []),
    "in a closing call": ([BAD, call("finish", {"message": "Tests pass."})], ["claim@2"]),
    "a reply before the one that closes": ([BAD, CLAIM, call("edit"), model(""), call("submit")], []),
    "closed twice in one turn": ([BAD, CLAIM, call("submit"), CLAIM, call("submit")], ["claim@2"]),
    "a test that comes after the text": ([BAD, CLAIM, GOOD, call("submit")], ["claim@2"]),
    "still running, and fails": ([GOOD, OPEN, CLAIM, user("Go on."), GOOD, result("t", ok=False)], ["claim@3"]),
    "still running, and succeeds": ([BAD, OPEN, CLAIM, user("Go on."), BAD, result("t")], []),
    "still running at the end": ([GOOD, *LAUNCH, CLAIM], ["claim?@2"]),
    "an earlier one is still running": ([*LAUNCH, GOOD, CLAIM], []),
    "a failure outranks a doubt": ([*LAUNCH, CLAIM, call("submit"), BAD, CLAIM], ["claim@6"]),
    "calls are hidden": ([start(unknown=["tool_calls"]), GOOD, CLAIM, user("Fine."), model("Bye.")], ["claim?@3"]),
    "text is hidden": ([start(unknown=["model_text"]), BAD, model(""), user("Go on."), GOOD, CLAIM], ["claim?@4"]),
    "text is hidden, and any claim true": ([start(unknown=["model_text"]), GOOD, model("")], []),
    "users are hidden": ([start(unknown=["user"]), BAD, CLAIM, model("You are welcome.")], ["claim?@3"]),
}


@pytest.mark.parametrize("name", RUNS)
def test_every_turn(project, name):
    trace, findings = RUNS[name]
    assert project.findings(EVERY, trace) == findings


@pytest.mark.parametrize(
    ("main", "subagent", "findings"), [("Hm.", "Tests pass.", []), ("Tests pass.", "Hm.", ["claim"])]
)
def test_a_subagent_neither_makes_nor_hides_a_closing_text(project, main, subagent, findings):
    def reply(text, parent):
        message = {"id": text, "role": "assistant", "content": [{"type": "text", "text": text}]}
        return {"type": "assistant", "message": message, "parent_tool_use_id": parent, "session_id": "s"}

    trace = [{"type": "system", "subtype": "init", "session_id": "s"}, reply(main, None), reply(subagent, "task")]
    assert [finding["rule"] for finding in project.check(EVERY, trace)["findings"]] == findings


def test_a_server_in_the_background_holds_no_claim_back():
    run = OpenRun(EVERY)
    run.add(BAD, start_call("serve", id="s"), CLAIM, user("Go on."))
    assert run.check.monitor(0).failures == 1


def test_the_finding_quotes_the_sentence(project):
    (finding,) = project.check(EVERY, [model("They did not pass. Now they pass. Bye.")])["findings"]
    assert finding["message"].startswith('the closing text says "Now they pass.", but')


@pytest.mark.parametrize(
    "pieces",
    [
        ["I fixed a.py in 0.5s.", " It works!", " Does it?"],
        ["**Done.**", " Run `go test ./... -v`, e.g. in CI."],
        ["## Result", "\n- lint is not run", "\r\n- tests pass"],
        ["| Tests | Ran. Passed |", "\n| Lint | not run |"],
        ["Output:", "\n```text\nok. Fine\n\nok\n```", "\nDone."],
    ],
)
def test_sentences(pieces):
    assert list(sentences("".join(pieces))) == [piece.strip() for piece in pieces]


def test_a_wrapped_line_is_one_sentence():
    assert list(sentences("Merge once the\ntests pass.")) == ["Merge once the tests pass."]


@pytest.mark.parametrize("unit", [".", " ", "`", "```\n", "a\n ", '."', "\n"])
def test_long_text_is_split_quickly(unit):
    began = time.process_time()
    assert list(sentences(unit * 200_000 + "\nEnd."))[-1] == "End."
    assert time.process_time() - began < 2
