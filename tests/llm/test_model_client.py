"""The model client, through both real SDKs, against a server on loopback."""

import json
import signal
import subprocess
import sys
import threading

import pytest

from llm.fake_models import KEY, MODELS, Hang, Raw, Refusal, Say, Status, Trickle, fake_models
from tracecheck.llm.cache import ReplyCache, cache_key
from tracecheck.llm.client import Models
from tracecheck.llm.fence import grade_schema
from tracecheck.llm.messages import NoReply, Prompt, PromptMessage, Reply
from tracecheck.llm.providers import check_model
from tracecheck.llm.settings import DEFAULT_CACHE, DEFAULT_MAX_TOKENS, ModelSettings

both = pytest.mark.parametrize("model", MODELS)
OPENAI, ANTHROPIC = MODELS
OK = Reply("ok", 11, 7)
PATIENT = 60
SCHEMA = grade_schema({"type": "number", "maximum": 1})
CHILD = """
import signal, sys
from tracecheck.llm.client import *
from tracecheck.llm.messages import PromptMessage
signal.signal(signal.SIGINT, signal.default_int_handler)
check_model("openai/fake", needs_access=True)
asked = Prompt("openai/fake", "Be brief.", (PromptMessage("user", "hi"),), 50)
print(Models(ModelSettings(offline="offline" in sys.argv)).ask_all([asked], 600)[0].text, "openai" in sys.modules)
"""


@pytest.fixture(autouse=True)
def server(project):
    with fake_models() as server:
        yield server


def prompt(model=OPENAI, text="hi", **keys):
    return Prompt(model, "Be brief.", (PromptMessage("user", text),), 50, **keys)


def ask(asked, timeout=PATIENT, **settings):
    return Models(ModelSettings(**settings)).ask(asked, timeout)


def entries(project):
    return [path for path in (project.folder / ".tracecheck").rglob("*") if path.is_file()]


def test_what_is_sent(server):
    assert ask(prompt("openai/org/name:7b", temperature=0.5)) == OK
    assert ask(prompt(ANTHROPIC, "half \ud83d", temperature=0.5)) == OK
    chat, messages = server.requests
    assert (chat.path, messages.path) == ("/v1/chat/completions", "/v1/messages")
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}]
    assert chat.body == {"model": "org/name:7b", "messages": turns, "max_tokens": 50, "temperature": 0.5}
    turns = [{"role": "user", "content": "half ?"}]
    assert messages.body == {"model": "fake", "system": "Be brief.", "messages": turns, "max_tokens": 50}
    assert all(KEY in str(request.headers) for request in server.requests)


@both
@pytest.mark.parametrize(
    ("steps", "expected", "requests", "cached"),
    [
        (["ok"], OK, 1, 1),
        ([Say("cut", truncated=True)], Reply("cut", 11, 7, truncated=True), 1, 0),
        (["<think>Hm."], Reply("<think>Hm.", 11, 7), 1, 0),
        ([""], Reply("", 11, 7), 1, 0),
        ([Refusal()], NoReply("refusal", "the model declined to answer"), 1, 0),
        ([Status(429), Status(503), "ok"], OK, 3, 1),
        ([Status(429)], NoReply("error", "HTTP 429: the rate limit was reached"), 3, 0),
        ([Status(500)], NoReply("error", "HTTP 500: the server failed"), 3, 0),
        ([Status(400)], NoReply("error", "HTTP 400: the server rejected the request"), 1, 0),
        ([Status(400, "prompt is too long")], NoReply("error", "HTTP 400: the prompt is too long for the model"), 1, 0),
    ],
)
def test_outcomes(project, server, model, steps, expected, requests, cached):
    server.script(*steps)
    assert (ask(prompt(model)), len(server.requests), len(entries(project))) == (expected, requests, cached)


@both
@pytest.mark.parametrize("body", ["<html>", "[]", '{"choices": []}', '{"choices": [{"message": {"content": 3}}]}'])
def test_an_answer_that_is_no_reply(server, model, body):
    server.script(Raw(body))
    assert ask(prompt(model)).detail == f"the server's answer is not a reply of the {model.split('/')[0]} API"


def test_blocks_and_usage_that_is_missing_or_split(server):
    blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "o"}, {"type": "text", "text": "k"}]
    server.script(
        Raw(json.dumps({"choices": [{"message": {"content": blocks}}]})),
        Raw(json.dumps({"content": blocks, "usage": {"input_tokens": 2, "cache_read_input_tokens": 30}})),
    )
    assert [ask(prompt(model)) for model in MODELS] == [Reply("ok", None, None), Reply("ok", 32, None)]


@both
def test_no_key_or_url_comes_back(project, server, model, capfd):
    server.script(Status(401), f"{KEY} at {server.url}")
    variable = f"{model.split('/')[0].upper()}_API_KEY"
    assert ask(prompt(model)) == NoReply("error", f"HTTP 401: access was denied: check {variable}")
    assert ask(prompt(model)).text == "[hidden] at [hidden]"
    assert KEY not in entries(project)[0].read_text()
    assert capfd.readouterr() == ("", "")


@both
def test_a_dropped_connection(server, model, monkeypatch):
    monkeypatch.setattr(server.RequestHandlerClass, "do_POST", lambda _: None)
    monkeypatch.setattr("time.sleep", lambda _: None)
    variable = f"{model.split('/')[0].upper()}_BASE_URL"
    assert ask(prompt(model)) == NoReply("error", f"the connection failed: check {variable} and that the server is up")


def test_rejected_parameters_are_replaced_and_remembered(server):
    def reasoning_model(request):
        bad = [name for name in ("max_tokens", "temperature") if name in request.body]
        return Status(400, f"Unsupported parameter: '{bad[0]}'") if bad else "ok"

    server.script(reasoning_model)
    models = Models(ModelSettings())
    assert [models.ask(prompt(sample=n, temperature=1), PATIENT) for n in (1, 2)] == [OK, OK]
    assert [request.body.get("max_completion_tokens") for request in server.requests] == [None, 50, 50, 50]


def has_schema(request):
    return "response_format" in request.body or "output_config" in request.body


def test_a_schema_is_sent_as_each_api_takes_it(server):
    assert [ask(prompt(model, schema=SCHEMA)) for model in MODELS] == [OK, OK]
    chat, messages = (request.body for request in server.requests)
    wanted = {"name": "reply", "schema": SCHEMA, "strict": True}
    assert chat["response_format"] == {"type": "json_schema", "json_schema": wanted}
    assert messages["output_config"]["format"]["type"] == "json_schema"
    properties = messages["output_config"]["format"]["schema"]["properties"]
    assert [(name, set(keys)) for name, keys in properties.items()] == [
        ("reason", {"type", "description"}),
        ("score", {"type", "description"}),
    ]


@both
@pytest.mark.parametrize(
    ("refusal", "tries"),
    [
        (Status(400, "'response_format' of type 'json_schema' is not supported with this model"), 1),
        (Status(422, "Bad request"), 1),
        (Status(500, "Failed to parse the grammar"), 3),
    ],
)
def test_a_server_that_refuses_a_schema_is_asked_without_it_from_then_on(server, model, refusal, tries):
    server.script(lambda request: refusal if has_schema(request) else "ok")
    models = Models(ModelSettings())
    assert [models.ask(prompt(model, sample=n, schema=SCHEMA), PATIENT) for n in (1, 2)] == [OK, OK]
    assert list(map(has_schema, server.requests)) == [True] * tries + [False, False]


@both
@pytest.mark.parametrize(("status", "tries"), [(400, 2), (401, 1), (500, 3)])
def test_another_fault_does_not_cost_later_calls_their_schema(server, model, status, tries):
    server.script(*[Status(status)] * tries, "ok")
    models = Models(ModelSettings())
    assert models.ask(prompt(model, schema=SCHEMA), PATIENT).detail.startswith(f"HTTP {status}")
    assert models.ask(prompt(model, schema=SCHEMA), PATIENT) == OK
    assert (len(server.requests), has_schema(server.requests[-1])) == (tries + 1, True)


@both
@pytest.mark.parametrize("complaint", ["max_tokens is too large", "This model's maximum context length is 2048 tokens"])
def test_a_limit_that_is_refused_is_lowered_for_that_prompt_only(server, model, complaint):
    server.script(lambda request: Status(400, complaint) if request.body["max_tokens"] > 2000 else "ok")
    models = Models(ModelSettings())
    asked = prompt(model, schema=SCHEMA)._replace(max_tokens=8192)
    assert [models.ask(each, PATIENT) for each in (asked, asked, asked._replace(sample=2))] == [OK] * 3
    assert [request.body["max_tokens"] for request in server.requests] == [8192, 4096, 1024] * 2
    assert all(map(has_schema, server.requests))


def test_a_server_that_rejects_everything_is_given_up_on(server):
    server.script(Status(400, "Unsupported: response_format, temperature, max_tokens, max_completion_tokens"))
    asked = prompt(temperature=0, schema=SCHEMA)._replace(max_tokens=8192)
    assert (ask(asked).cause, len(server.requests)) == ("error", 7)


def test_a_server_that_rejects_both_limits_is_asked_twice(server):
    server.script(Status(400, "max_tokens or max_completion_tokens is too large"))
    assert (ask(prompt()).cause, len(server.requests)) == ("error", 2)


@both
@pytest.mark.parametrize("step", [Hang(), Trickle()])
def test_a_timeout_ends_the_call_and_frees_its_slot(server, model, step):
    server.script(lambda request: step if "slow" in request.text else "ok")
    models = Models(ModelSettings(concurrency=1))
    assert models.ask(prompt(model, "slow"), 0.2) == NoReply("timeout", "no reply within 0.2 s")
    assert models.ask(prompt(model), float("inf")) == OK


def test_calls_run_side_by_side_up_to_the_limit_and_keep_their_order(server):
    pair, room = threading.Barrier(2, timeout=PATIENT), threading.Semaphore(2)

    def answer(request):
        if not room.acquire(blocking=False):
            return "too many"
        pair.wait()
        room.release()
        return request.text[-1]

    server.script(answer)
    models = Models(ModelSettings(concurrency=2))
    replies = []
    others = [
        threading.Thread(target=lambda text=text: replies.append(models.ask(prompt(text=text), PATIENT).text))
        for text in "wxyz"
    ]
    for thread in others:
        thread.start()
    for thread in others:
        thread.join()
    assert sorted(replies) == list("wxyz")
    assert [reply.text for reply in models.ask_all([prompt(text=text) for text in "abcd"], PATIENT)] == list("abcd")


def test_identical_prompts_in_flight_share_one_call(server):
    replies = Models(ModelSettings(max_calls=1)).ask_all([prompt()] * 8, PATIENT)
    assert (replies, len(server.requests)) == ([OK] * 8, 1)


def test_the_cap_counts_only_real_calls(server):
    models = Models(ModelSettings(max_calls=2))
    capped = NoReply("call_cap", "the cap on model calls (2) was reached")
    assert [models.ask(prompt(sample=n), PATIENT) for n in (1, 1, 2, 3, 2)] == [OK, OK, OK, capped, OK]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"model": "openai/other"},
        {"system": None},
        {"messages": (PromptMessage("assistant", "hi"),)},
        {"max_tokens": 51},
        {"sample": 2},
        {"temperature": 0},
    ],
)
def test_the_cache_is_by_the_whole_prompt(change):
    assert ask(prompt()) == ask(prompt(), offline=True) == OK
    assert ask(prompt()._replace(**change), offline=True).cause == "cache_miss"


def test_the_key_is_the_one_that_stored_caches_have():
    assert cache_key(prompt(schema=SCHEMA)) == "2a15e2ef9117fa7ff71e84ca320e2ad0aa35614a9651bd50f7651188bdfaf81e"


@pytest.mark.parametrize("former", [256, 1024])
def test_a_reply_cached_under_a_former_default_limit_is_a_hit(server, former):
    ask(prompt()._replace(max_tokens=former))
    today = prompt(schema=SCHEMA)._replace(max_tokens=DEFAULT_MAX_TOKENS)
    assert (ask(today), ask(today, offline=True), len(server.requests)) == (OK, OK, 1)
    assert ask(prompt(), offline=True).cause == "cache_miss"


@pytest.mark.parametrize("limit", [256, DEFAULT_MAX_TOKENS])
@pytest.mark.parametrize("useless", [Reply("ok", 1, 256, truncated=True), Reply("no idea", 1, 2)])
def test_a_useless_entry_is_replayed_only_offline(server, useless, limit):
    ReplyCache(DEFAULT_CACHE).put(cache_key(prompt()._replace(max_tokens=256)), useless)
    asked = prompt()._replace(max_tokens=limit)
    replies = [
        Models(ModelSettings(offline=offline)).ask(asked, PATIENT, usable=lambda reply: reply.text == "ok")
        for offline in (True, False, True, False)
    ]
    assert (replies, len(server.requests)) == ([useless, OK, OK, OK], 1)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:20], lambda data: data.replace(b'"ok"', b'"no"'), lambda _: b"\xff", lambda _: b"[]"]
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(project, damage):
    ask(prompt())
    [entry] = entries(project)
    entry.write_bytes(damage(entry.read_bytes()))
    assert ask(prompt(), offline=True).cause == "cache_miss"
    assert ask(prompt()) == ask(prompt(), offline=True) == OK


def test_a_cache_that_cannot_be_written_warns_once(project):
    project.write("file", "")
    models = Models(ModelSettings(cache_dir="file"))
    assert models.ask_all([prompt(), prompt(sample=2)], PATIENT) == [OK, OK]
    assert models.take_warnings() == ["cannot write the cache file: Not a directory; a rerun will ask again"]
    assert models.take_warnings() == []


def test_offline_replays_for_another_url_without_importing_the_sdk(server, monkeypatch):
    ask(prompt())
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other")
    assert subprocess.check_output([sys.executable, "-c", CHILD, "offline"], text=True) == "ok False\n"
    assert len(server.requests) == 1


def test_ctrl_c_ends_the_process_while_a_call_hangs(server):
    server.script(Hang())
    child = subprocess.Popen([sys.executable, "-c", CHILD], stderr=subprocess.DEVNULL)
    try:
        assert server.asked.wait(PATIENT)
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENT) == -signal.SIGINT
    finally:
        child.kill()


@pytest.mark.parametrize(
    ("name", "problem"),
    [("gpt", "must be written"), ("openai/", "must be written"), ("ollama/x", 'unknown provider "ollama"')],
)
def test_bad_names(name, problem):
    with pytest.raises(ValueError, match=problem):
        check_model(name, needs_access=False)
    assert problem in ask(prompt(name)).detail


@both
def test_what_access_needs(model, monkeypatch):
    package = model.split("/")[0]
    monkeypatch.setenv(f"{package.upper()}_API_KEY", "")
    assert ask(prompt(model)) == OK
    for url, problem in [("", "_API_KEY is not set"), ("127.0.0.1:1", "_BASE_URL is not a URL")]:
        monkeypatch.setenv(f"{package.upper()}_BASE_URL", url)
        with pytest.raises(ValueError, match=problem):
            check_model(model, needs_access=True)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ValueError, match=r"pip install '\.\[judge\]'"):
        check_model(model, needs_access=True)
    check_model(model, needs_access=False)
