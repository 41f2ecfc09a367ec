"""The records that hold Responses items: a request, a response, the two together, or a listing."""

from typing import Any

from tracecheck.formats.base import Reader, expect, text_of
from tracecheck.formats.messages.conversation import Conversation, numbered
from tracecheck.formats.messages.message import NO_TOKENS, first, tokens_of
from tracecheck.trace.events import GAPS

_UNFINISHED = ("incomplete", "failed", "cancelled", "queued", "in_progress")


def holds_items(record: dict[str, Any]) -> bool:
    return (
        record.get("object") in ("response", "list")
        or "responses_create_params" in record
        or type(record.get("input")) is list
        or ("input" in record and "model" in record and "type" not in record)
    )


def read_items(reader: Reader, line: int, pointer: str, record: dict[str, Any]) -> None:
    request, request_at = _section(record, pointer, "responses_create_params")
    response, response_at = _section(record, pointer, "response")
    key = "data" if record.get("object") == "list" else "input"
    given = request.pop(key, None)
    if type(given) is not str:
        expect(given, list, key)
    run = reader.trace.open_run(line, pointer, record.get("id"), record)
    talk = Conversation(reader, run, response.get("model") or request.get("model"))
    if first(request, "previous_response_id", "conversation"):
        talk.starts_midway = True
        reader.trace.warn(line, "this run continues an earlier response, whose steps are not in the record")
    if record.get("has_more"):
        for gap in GAPS:
            run.hide(gap, "the listing is one page of several")
    if request.get("instructions"):
        run.system(line, f"{request_at}/instructions", text_of(request["instructions"]))
    if given is None:
        run.hide("user", "a response does not hold its request")
    elif type(given) is str:
        run.user(line, f"{request_at}/{key}", given)
    else:
        talk.read(line, numbered(f"{request_at}/{key}", given))
    try:
        read_reply(talk, line, response_at, response)
    finally:
        talk.close()


def read_reply(talk: Conversation, line: int, pointer: str, reply: dict[str, Any]) -> None:
    """The response that is stored beside a request, from any of the APIs."""
    talk.end_response()
    if reply.get("choices"):
        choice = reply["choices"][0]
        about = {"usage": reply.get("usage"), "model": reply.get("model"), "stop_reason": choice.get("finish_reason")}
        talk.read(line, [(f"{pointer}/choices/0/message", {**choice["message"], **about})])
    elif "role" in reply:
        talk.read(line, [(pointer, reply)])
    elif type(output := reply.get("output")) is dict:
        read_reply(talk, line, f"{pointer}/output", output)
    elif type(output) is list:
        turns_before = talk.run.model_calls
        talk.read(line, numbered(f"{pointer}/output", reply.pop("output")))
        tokens = tokens_of(reply.get("usage"))
        # Where several steps are merged into one output, nothing says which of them the usage covers.
        talk.end_response(tokens if talk.run.model_calls == turns_before and any(tokens) else NO_TOKENS)
        talk.cut_short = reply.get("status") in _UNFINISHED


def _section(record: dict[str, Any], pointer: str, key: str) -> tuple[dict[str, Any], str]:
    return (record[key], f"{pointer}/{key}") if type(record.get(key)) is dict else (record, pointer)
