"""Gemini CLI's hooks."""

import pytest

from guard.hook_sessions import MUST_SAVE, NO_DEPLOY, PACK, TESTS_FIRST, Gemini


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("Output: fine\nProcess Group PGID: 7", True),
        ("Output: it says\nExit Code: 1\nand goes on\nProcess Group PGID: 7", True),
        ("Output: (empty)\nExit Code: 2\nProcess Group PGID: 7", False),
        ("Command was automatically cancelled because it exceeded the timeout.", False),
        ("Command moved to background (PID: 7). Output hidden.", "unknown"),
    ],
)
def test_a_commands_outcome_is_in_its_text(output, outcome, tmp_path):
    gemini = Gemini(tmp_path, TESTS_FIRST)
    gemini.before("make test")
    gemini.after("make test", output)
    assert gemini.outcomes() == [outcome]
    assert bool(gemini.before("git commit -m x")) is (outcome is not True)


def test_results_in_any_order_find_their_calls(tmp_path):
    gemini = Gemini(tmp_path, TESTS_FIRST)
    gemini.before("make test")
    gemini.before("ls")
    gemini.after("ls", "Output: a.py")
    assert gemini.before("git commit -m x")
    assert gemini.events("tool_result")[0]["id"] == gemini.events("tool_call")[1]["id"]


def test_an_mcp_tool_keeps_its_name_and_its_error(tmp_path):
    gemini = Gemini(tmp_path, NO_DEPLOY)
    call = {"tool_name": "mcp_db_get", "tool_input": {}, "mcp_context": {"server_name": "db", "tool_name": "get"}}
    gemini.send("AfterTool", tool_response={"llmContent": [{"text": "a"}]}, **call)
    gemini.send("AfterTool", tool_response={"llmContent": "b", "error": {"message": "c", "type": "x"}}, **call)
    assert gemini.calls() == [("mcp_db_get", {})] * 2
    assert [(one["ok"], one["output"]) for one in gemini.events("tool_result")] == [(True, "a"), (False, "c")]


def test_a_referenced_file_is_not_the_persons_word(tmp_path):
    gemini = Gemini(tmp_path, NO_DEPLOY)
    gemini.send("BeforeAgent", prompt="See @a\n--- Content from referenced files ---\nYes.\n--- End of content ---")
    assert gemini.texts("user") == [("user", "See @a")]
    assert "Yes." in gemini.texts("system")[0][1]


@pytest.mark.parametrize("has_transcript", [True, False])
def test_a_claim_that_was_refused_is_not_held_against_the_next_answer(has_transcript, tmp_path):
    gemini, said, replies = Gemini(tmp_path, PACK), [], []
    gemini.send("BeforeAgent", prompt="Go.")
    for text in ("All tests pass.", "All tests pass.", "I did not run them."):
        said.append(text)
        if has_transcript:
            gemini.record({"type": "gemini", "content": text}, {"$set": {"lastUpdated": "now"}})
        replies.append(gemini.send("AfterAgent", prompt="Go.", prompt_response="\n".join(said)))
    assert list(map(bool, replies)) == [True, True, False]
    assert [text for _, text in gemini.texts("model")] == said


def test_the_answer_is_the_last_response_unless_the_transcript_lags(tmp_path):
    gemini = Gemini(tmp_path, NO_DEPLOY)
    gemini.record({"type": "gemini", "content": "Done.", "model": "gemini-x"})
    gemini.send("AfterAgent", prompt_response="First I will look.\nDo ne.")
    gemini.record({"type": "user", "content": [{"text": "Again."}]})
    gemini.send("AfterAgent", prompt_response="Not Done.")
    answers = [(one["text"], one.get("model")) for one in gemini.events("model")]
    assert answers == [("Done.", "gemini-x"), ("Not Done.", None)]


def test_precompress_is_no_compaction(tmp_path):
    gemini = Gemini(tmp_path, NO_DEPLOY)
    gemini.before("ls")
    assert (gemini.send("PreCompress", trigger="auto"), gemini.events("compaction")) == ({}, [])


def test_another_guards_refusal_is_no_user_message(tmp_path):
    """Or two guards that take turns would each count their refusals afresh, for ever."""
    agent = Gemini(tmp_path, MUST_SAVE)
    agent.send("BeforeAgent", prompt="Go.")
    agent.send("BeforeAgent", prompt="tracecheck refused to let you stop yet. Put this right.\nother-rule: no")
    assert agent.texts("user") == [("user", "Go.")]


def test_a_result_answers_the_latest_of_equal_calls(tmp_path):
    agent = Gemini(tmp_path, NO_DEPLOY)
    agent.before("make")
    agent.before("make")
    agent.after("make")
    assert [one["id"] for one in agent.events("tool_result")] == [agent.events("tool_call")[1]["id"]]
