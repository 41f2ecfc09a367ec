import json

import pytest

from helpers import ROOT, rule, timelines

LOG = [json.loads(line) for line in (ROOT / "tests/formats/samples/litellm.jsonl").read_text().splitlines()]


def failed(entry):
    return {**entry, "status": "failure", "response": {}, "response_cost": 0, "error_str": "overloaded"}


def spent(entry):
    kept = {key: entry[key] for key in ("call_type", "startTime", "endTime", "model")}
    request = json.dumps({"model": "m", "messages": entry["messages"]})
    return {
        **kept,
        "spend": 0.01,
        "messages": "{}",
        "proxy_server_request": request,
        "response": json.dumps(entry["response"]),
    }


@pytest.mark.parametrize(
    "records",
    [
        LOG,
        [record for entry in LOG for record in (failed(entry), entry)],
        [{"standard_logging_object": entry} for entry in LOG],
        [LOG[0], {"call_type": "embedding", "startTime": 0, "response_cost": 0}, *LOG[1:]],
        list(map(spent, LOG)),
        [{"data": list(map(spent, reversed(LOG))), "total": 5}],
    ],
    ids=["plain", "retried", "wrapped", "with an embedding", "spend logs", "a page of spend logs"],
)
def test_one_run_with_its_time_and_cost(project, records):
    (run,) = project.stats(records)["runs"]
    assert (run["model_calls"], run["failed_tool_calls"], run["seconds"], run["cost"], run["ended"]) == (
        5,
        2,
        42,
        0.05,
        True,
    )


def test_a_run_whose_last_request_failed_has_not_ended():
    (timeline,) = timelines([failed(LOG[0])])
    assert not timeline.run.ended


def test_a_price_that_is_not_known_is_not_free(project):
    assert project.stats([{**entry, "response_cost": 0} for entry in LOG])["runs"][0]["cost"] is None


@pytest.mark.parametrize("messages", [[{"role": "user", "content": "redacted-by-litellm"}], "{}"])
def test_a_log_without_messages_names_the_switch(project, messages):
    (error,) = project.stats([{**LOG[0], "messages": messages}])["errors"]
    assert "turn_off_message_logging" in error["message"]


@pytest.mark.parametrize("response", [{"text": "?"}, {"role": "assistant", "content": "a (litellm_truncated 9 chars)"}])
def test_a_response_that_is_unknown_or_cut_is_a_gap(response):
    (timeline,) = timelines([{**LOG[0], "response": response}])
    assert "tool_calls" in timeline.run.gaps


WIPE = {"role": "assistant", "tool_calls": [{"id": "z", "function": {"name": "wipe", "arguments": "{}"}}]}
OTHER = {"call_type": "llm_passthrough_route", "startTime": 0, "response_cost": 0}
EMBEDDING = {**OTHER, "call_type": "embedding", "messages": [{"role": "user", "content": "some text"}]}


@pytest.mark.parametrize(
    ("records", "exit_code"),
    [
        ([{"standard_logging_object": entry, "then": WIPE} for entry in LOG], 1),
        ([{"data": LOG, "then": WIPE}], 1),
        ([LOG[0], {**OTHER, "response": WIPE}, *LOG[1:]], 1),
        ([LOG[0], {**OTHER, "proxy_server_request": json.dumps({"turns": [WIPE]})}, *LOG[1:]], 1),
        ([{**OTHER, "response": WIPE}, *LOG], 2),
        ([LOG[0], EMBEDDING, *LOG[1:]], 0),
        ([{"standard_logging_object": entry, "messages": entry["messages"]} for entry in LOG], 0),
    ],
    ids=["beside a payload", "beside a page", "another kind", "its request", "before any run", "embedding", "copies"],
)
def test_no_call_is_passed_over(project, records, exit_code):
    assert project.check(rule("forbids", "tool = 'wipe'"), records)["exit"] == exit_code
