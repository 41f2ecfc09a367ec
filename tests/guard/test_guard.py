"""`tracecheck.Guard`."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

import tracecheck
from helpers import rule

ORDER = rule("order", "before = 'get'\nafter = 'refund'")
ONE_REFUND = rule("count", "tool = 'refund'\nok = true\nmax = 1")
NO_RM = rule("forbids", "id = 'no-rm'\ntool = 'rm'\nmessage = 'Move it to the bin.'")
SAVES = rule("requires", "tool = 'save'")
CODING = 'include = ["tracecheck:coding-agent"]\n'
EDIT = ("Edit", {"file_path": "/app/a.py", "old_string": "a = 1", "new_string": "a = 2"})
PYTEST = ("Bash", {"command": "pytest"})


def guard_of(rules, **keys):
    return tracecheck.Guard(tracecheck.parse_rules(rules, allow_exec=True), meta={"cwd": "/app"}, **keys)


def run(guard, tool, args=None, *, ok=True, output=""):
    """The notes that come with the result, or None if the call was refused."""
    if not guard.before(tool, args or {}, id="c").allowed:
        return None
    return guard.after("c", output, ok=ok)


def test_a_call_is_refused_until_its_condition_is_met():
    guard = guard_of(ORDER)
    assert [guard.before("refund", {}).action for _ in range(2)] == ["deny", "deny"]
    run(guard, "get", ok=False)
    assert not guard.before("refund", {})
    guard.before("get", {}, id="open")
    assert not guard.before("refund", {})
    guard.after("open", "")
    assert guard.before("refund", {})


@pytest.mark.parametrize("key", ["result.status = 'paid'", "separate_turns = true"])
def test_an_open_call_may_overturn_the_one_that_served(key):
    guard = guard_of(rule("order", f"before = 'get'\nafter = 'refund'\non_abstain = 'fail_open'\n{key}"))
    run(guard, "get", output={"status": "paid"})
    guard.model("")
    guard.before("get", {}, id="again")
    assert "refund was called before get had returned" in guard.before("refund", {}).reason
    guard.after("again", {"status": "paid"})
    guard.model("")
    assert guard.before("refund", {})


def test_the_reason_has_the_rule_the_fault_and_the_advice():
    decision = guard_of(NO_RM).before("rm", {"path": "a"})
    assert decision.reason.splitlines()[1:] == ['no-rm: forbidden call: rm {"path":"a"}', "  Move it to the bin."]
    assert [finding.id for finding in decision.findings] == ["no-rm"]


def test_a_secret_that_was_seen_earlier_stays_hidden():
    guard = guard_of(NO_RM + rule("text", "in = 'output'\nforbid = 'password: \\S+'\nsecret = true"))
    run(guard, "read", output="password: hunter2hunter2")
    reason = guard.before("rm", {"key": "hunter2hunter2"}).reason
    assert "no-rm" in reason
    assert "hunter2" not in reason


def test_a_refused_call_uses_up_no_count_even_if_its_result_is_reported():
    guard = guard_of(rule("count", "tool = 'refund'\nmax = 1") + rule("forbids", "where.eur.gt = 100"))
    assert not guard.before("refund", {"eur": 250}, id="a")
    assert guard.after("a", "refused", ok=True) == []
    assert [run(guard, "refund", {"eur": 5}) for _ in range(2)] == [[], None]


@pytest.mark.parametrize("rules", [ONE_REFUND, ONE_REFUND + "same = 'order'\n", ONE_REFUND + "in_a_row = true\n"])
@pytest.mark.parametrize("end_turn", [lambda guard: guard.stop("Done."), lambda guard: guard.user("Again.")])
def test_a_call_with_no_result_counts_until_the_turn_ends(rules, end_turn):
    guard = guard_of(rules)
    guard.before("refund", {"order": 7}, id="lost")
    assert not guard.before("refund", {"order": 7})
    end_turn(guard)
    assert run(guard, "refund", {"order": 7}) == []


def test_a_result_that_comes_after_the_turn_still_counts():
    guard = guard_of(ONE_REFUND)
    guard.before("refund", {}, id="late")
    guard.user("Hello?")
    guard.after("late", "done", ok=True)
    assert not guard.before("refund", {})


def test_a_ban_stays_if_the_call_that_starts_it_may_have_run():
    guard = guard_of(rule("never_after", "first = 'payroll'\nthen = 'send'"))
    guard.before("payroll", {}, id="lost")
    guard.user("Go on.")
    assert not guard.before("send", {})


def test_a_call_that_the_person_turned_down_did_not_happen():
    guard = guard_of(rule("count", "tool = 'refund'\nmax = 1"))
    run(guard, "refund", ok=False, output="The user doesn't want to proceed with this tool use.")
    assert run(guard, "refund") == []


def test_ids_may_repeat_or_be_absent():
    guard = guard_of(rule("count", "tool = 'refund'\nok = true\nmax = 2"))
    assert [guard.before("refund", {}, id="same").allowed for _ in range(3)] == [True, True, False]
    guard.after("same", "", ok=False)
    assert guard.before("refund", {})
    guard.after("same", "", ok=True)
    guard.after(None, "", ok=True)
    assert guard.finish().ok


@pytest.mark.parametrize(
    ("keys", "action"),
    [
        ("", "deny"),
        ("live = 'ask'", "ask"),
        ("live = 'warn'", "warn"),
        ("live = 'off'", "allow"),
        ("severity = 'warning'", "warn"),
        ("severity = 'warning'\nlive = 'deny'", "deny"),
        ("[override.no-rm]\nlive = 'warn'", "warn"),
        ("[guard]\nmode = 'log'", "log"),
    ],
)
def test_what_is_done_about_a_failure(keys, action):
    decision = guard_of(NO_RM + keys).before("rm", {})
    assert (decision.action, decision.allowed) == (action, action not in ("deny", "ask"))


@pytest.mark.parametrize(
    ("keys", "action"),
    [
        ("", "deny"),
        ("on_abstain = 'fail_open'", "allow"),
        ("live_on_abstain = 'ask'", "ask"),
        ("on_abstain = 'fail_open'\nlive_on_abstain = 'ask'", "ask"),
        ("live = 'warn'\nlive_on_abstain = 'ask'", "warn"),
    ],
)
def test_what_is_done_about_an_abstain(keys, action):
    decision = guard_of(rule("forbids", f"command = 'rm'\n{keys}")).before("sh", {"command": "$TOOL a"})
    assert (decision.action, [finding.verdict for finding in decision.findings]) == (action, ["abstain"])


def test_approval_answers_an_ask_but_no_denial():
    guard = guard_of(NO_RM + "live = 'ask'\n" + rule("count", "tool = 'rm'\nmax = 1"))
    assert guard.before("rm", {}, id="a").action == "ask"
    assert guard.before("rm", {}, id="a", approved=True).action == "allow"
    assert guard.before("rm", {}, id="b", approved=True).action == "deny"


def test_a_warning_comes_with_the_result_but_not_in_log_mode():
    assert "Move it to the bin." in run(guard_of(NO_RM + "live = 'warn'"), "rm")[0]
    assert run(guard_of(NO_RM + "live = 'warn'\n[guard]\nmode = 'log'"), "rm") == []


def test_log_mode_records_what_it_would_have_refused(tmp_path):
    guard = guard_of(NO_RM + SAVES + "[guard]\nmode = 'log'", journal=tmp_path / "j.jsonl")
    assert run(guard, "rm") == []
    assert guard.stop("Done.").allowed
    notes = [json.loads(line).get("guard", {}) for line in (tmp_path / "j.jsonl").read_text().splitlines()]
    assert [(note["action"], note["rules"]) for note in notes if note] == [("log", ["no-rm"]), ("log", ["requires"])]
    assert [finding.id for finding in guard.finish().findings] == ["requires", "no-rm"]


def test_a_text_is_injected_each_time_its_condition_turns_true(tmp_path):
    flag = tmp_path / "flag"
    guard = guard_of(NO_RM + f"[[inject]]\nwhen = 'exists:{flag}'\ntext = 'Look.'")
    seen = []
    for change in (None, flag.touch, None, flag.unlink, flag.touch):
        if change:
            change()
        seen.append(run(guard, "ls"))
    assert seen == [[], ["Look."], [], [], ["Look."]]


@pytest.mark.parametrize("kind", ["no_repeated_failure", "no_repeated_call"])
@pytest.mark.parametrize("change", [lambda guard: run(guard, *EDIT), lambda guard: guard.user("Try again.")])
def test_a_repeat_may_be_tried_again_after_a_change(kind, change):
    guard = guard_of(rule(kind, "times = 3"))
    assert [run(guard, *PYTEST, ok=False) for _ in range(3)] == [[], [], None]
    change(guard)
    assert run(guard, *PYTEST, ok=False) == []
    assert [run(guard, *PYTEST, ok=False) for _ in range(2)][-1] is None


def test_a_write_is_no_reason_to_repeat_itself():
    guard = guard_of(rule("no_repeated_call", "times = 3"))
    assert [run(guard, *EDIT) for _ in range(3)] == [[], [], None]


def test_a_stop_is_refused_until_the_tests_pass():
    guard = guard_of(CODING)
    guard.user("Fix it.")
    run(guard, *EDIT)
    refusal = guard.stop("All tests pass.")
    assert [finding.id for finding in refusal.findings] == ["tests-after-last-edit", "no-false-tests-pass"]
    guard.user(refusal.reason)
    run(guard, *PYTEST, output="3 passed in 0.1s")
    assert guard.stop("All tests pass.").action == "allow"
    assert guard.finish().ok


def test_a_claim_that_is_taken_back_is_cured():
    guard = guard_of(CODING)
    assert not guard.stop("All tests pass.")
    assert guard.stop("I ran nothing.").action == "allow"


def test_refusals_are_counted_for_each_user_message():
    guard = guard_of(SAVES + "[guard]\nmax_stop_refusals = 2")
    for _ in range(2):
        guard.user("Go.")
        actions = []
        for _ in range(3):
            actions.append((decision := guard.stop("Done.")).action)
            if not decision.allowed:
                guard.user(decision.reason)
        assert actions == ["deny", "deny", "warn"]


@pytest.mark.parametrize(
    "rules",
    [
        CODING + "[guard]\nmax_stop_refusals = 1",
        rule("text", "in = ['output', 'final']\nforbid = 'KEY'\nsecret = true"),
        rule("assert", "condition = 'tool_errors_lt:1 and not todo_pending'"),
        rule("calls", "calls = ['get']\nmode = 'exact'"),
        rule("count", "tool = 'get'\nmin = 1\nmax = 1\nlive = 'warn'"),
    ],
)
def test_a_stop_is_not_refused_for_what_is_past_curing(rules):
    guard = guard_of(rules)
    guard.user("Go.")
    for ok in (True, True, False):
        run(guard, "get", ok=ok, output="KEY")
    guard.model("All tests pass.")
    guard.user("Thanks.")
    assert guard.stop("You are welcome.").action == "allow"
    assert not guard.finish().ok


def test_the_agents_own_to_do_list_counts():
    guard = guard_of(rule("assert", "condition = 'not todo_pending'"))
    for status, allowed in (("pending", False), ("completed", True)):
        run(guard, "TodoWrite", {"todos": [{"content": "Test", "status": status}]})
        assert guard.stop("Done.").allowed is allowed


def test_a_gate_and_a_custom_rule_judge_the_stop(project):
    project.write("checks.py", "def short(run):\n    return 'too long' if len(run.final_text) > 5 else None\n")
    gate = "[[gate]]\nid = 'built'\ncmd = ['test', '-f', 'built']\nverdict_from = 'exit_code'\n"
    guard = guard_of(gate + rule("custom", "call = 'checks.py:short'"))
    assert {finding.id for finding in guard.stop("It is done.").findings} == {"built", "custom"}
    project.write("built", "")
    assert guard.stop("Done.").action == "allow"


def test_a_gate_that_cannot_start_is_told_of():
    guard = guard_of("[[gate]]\nid = 'g'\ncmd = ['no-such-program']")
    with pytest.warns(RuntimeWarning, match="cannot start"):
        decision = guard.stop("Done.")
    assert (decision.action, "no-such-program" in decision.reason) == ("warn", True)


def test_an_answer_that_the_model_already_gave_is_one_turn():
    guard = guard_of(rule("max_steps", "model_calls = 1") + rule("ends"))
    guard.model("Done.")
    assert guard.stop("Done.").allowed
    assert guard.finish().ok


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        (rule("meta", "match.a = 1"), "after the call"),
        (rule("check", "that = 'result == 1'"), "after the call"),
        (rule("forbids", "tool = 'a'\nif = 'result == 1'"), "after the call"),
        (rule("count", "ok = false\nin_a_row = true\nmax = 1"), "after the call"),
        (rule("forbids", "tool = 'a'\nwhen = 'not auto'"), "call_when"),
        (rule("max_steps", "tool_calls = 9\ntokens = 5"), "only `run` checks tokens"),
    ],
)
def test_what_cannot_be_enforced_is_listed_and_off(rules, why):
    guard = guard_of(rules)
    assert [why in reason for reason in guard.unenforced.values()] == [True]
    assert [run(guard, "a", ok=False) for _ in range(3)] == [[], [], []]


def test_threads_share_one_count():
    guard = guard_of(rule("count", "tool = 'refund'\nmax = 3"))
    with ThreadPoolExecutor(20) as pool:
        allowed = list(pool.map(lambda number: guard.before("refund", {}, id=str(number)).allowed, range(40)))
    assert sum(allowed) == 3


def test_any_object_may_be_an_output_and_big_numbers_are_exact():
    guard = guard_of(rule("forbids", "args_match = '12345678901234567890123'"))
    assert run(guard, "a", {"n": 12345678901234567890124, "x": float("nan")}, output=object()) == []
    assert run(guard, "a", {"n": 12345678901234567890123, "text": "\ud800"}) is None


@pytest.mark.parametrize(("keys", "allowed"), [("", False), ("[guard]\non_error = 'allow'", True)])
def test_a_fault_of_the_guard_goes_by_on_error(monkeypatch, keys, allowed):
    guard = guard_of(NO_RM + keys)
    monkeypatch.setattr("tracecheck.rules.kinds.forbids.ForbidsMonitor.before_call", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="internal error"):
        assert guard.before("rm", {}).allowed is allowed


def test_a_result_for_no_call_is_told_of():
    with pytest.warns(RuntimeWarning, match='no open call has the id "x"'):
        guard_of(NO_RM).after("x", "")


def test_the_journal_is_private_and_a_trace_with_the_refused_calls(project):
    guard = guard_of(NO_RM, journal="journal.jsonl")
    guard.user("Go.")
    run(guard, "rm")
    guard.stop("I could not.")
    assert stat.S_IMODE(os.stat("journal.jsonl").st_mode) == 0o600
    report = tracecheck.check(tracecheck.parse_rules(NO_RM + rule("ends")), "journal.jsonl", strict=True)
    assert ([finding.id for finding in report.findings], report.errors, report.warnings) == (["no-rm"], [], [])
    assert guard.finish().ok


def test_a_refusal_in_a_frameworks_own_log_is_a_denied_call():
    asks = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "rm", "arguments": "{}"}}]}
    refusal = {"role": "tool", "tool_call_id": "1", "content": guard_of(NO_RM).before("rm", {}).reason}
    reports = [
        tracecheck.check_messages(tracecheck.parse_rules(f"[input]\nskip_denied = {skips}\n{NO_RM}"), [asks, refusal])
        for skips in ("true", "false")
    ]
    assert [report.ok for report in reports] == [True, False]


def test_a_message_that_quotes_an_old_refusal_is_the_users():
    guard = guard_of(SAVES + rule("confirmed", "tool = 'refund'\nuser_match = 'Yes, refund'"))
    reason = guard.stop("Done.").reason
    run(guard, "save")
    assert guard.stop("Saved.")
    guard.user(f"{reason}\nWhat was that? Yes, refund it.")
    assert guard.before("refund", {})


@pytest.mark.parametrize("was_locked", [True, False])
def test_a_later_guard_knows_which_files_there_were_at_each_call(project, was_locked):
    rules = rule("never_after", "first = { tool = 'edit', call_when = 'exists:lock' }\nthen = 'send'")
    rules += rule("requires", "tool = 'save'\ncall_when = 'exists:lock'")
    lock = project.folder / "lock"
    lock.touch() if was_locked else None
    first = guard_of(rules, journal="journal.jsonl")
    assert [run(first, "edit"), run(first, "save")] == [[], []]
    lock.unlink() if was_locked else lock.touch()
    for guard in (first, guard_of(rules, journal="journal.jsonl")):
        assert [guard.before("send", {}).allowed, guard.stop("Done.").allowed] == [not was_locked, was_locked]


def test_a_custom_rule_refuses_no_stop_for_an_earlier_turn(project):
    project.write("checks.py", "def no_calls(run):\n    return [(call, 'no') for call in run.calls]\n")
    guard = guard_of(rule("custom", "call = 'checks.py:no_calls'"))
    run(guard, "get")
    assert not guard.stop("Done.")
    guard.user("Thanks.")
    assert guard.stop("You are welcome.").action == "allow"


def test_values_that_json_cannot_hold_are_still_judged():
    guard = guard_of(rule("forbids", "where.path = 'a'"))
    ring = []
    ring.append(ring)
    odd = {date(2026, 1, 1): 1, (1, 2): ring, "n": 10**5000}
    assert "forbidden call" in guard.before("rm", odd | {"path": "a"}).reason
    assert run(guard, "rm", odd, output=odd) == []
    assert guard.finish().ok


def test_a_count_of_tokens_that_no_trace_can_hold_is_an_error():
    with pytest.raises(ValueError, match="tokens"):
        guard_of(NO_RM).model("", input_tokens=2**70)


def test_metadata_that_json_changes_is_written_once(project):
    guard = tracecheck.Guard(tracecheck.parse_rules(NO_RM), meta={"tags": ("a",)}, journal="journal.jsonl")
    guard.user("Go.")
    guard.model("No.")
    assert len((project.folder / "journal.jsonl").read_text().splitlines()) == 3
