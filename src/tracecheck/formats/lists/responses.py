"""A response of any of the APIs, and the records that hold one run of Responses items: a rollout or a listing."""

from typing import Any

from tracecheck._util.values import dig, first
from tracecheck.formats.lists.beside import account_for_keys, offered_in
from tracecheck.formats.lists.history import digest_of, echo_of
from tracecheck.formats.lists.shapes import CALLING_HISTORY_KEYS, is_converse, is_lone_response, is_response
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.messages.parts import timed
from tracecheck.formats.messages.stops import STOP_KEYS
from tracecheck.formats.messages.usage import tokens_of
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.malformed import expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

RESPONSE_KEYS = ("output", "choices", "candidates", "content", "tool_calls")
NO_REQUEST = "a response does not hold its request"
_ONLY_THE_ANSWER = "a last response does not show the calls that were made on the way to it"
_UNFINISHED = ("incomplete", "failed", "cancelled", "queued", "in_progress")


def holds_items(record: dict[str, Any]) -> bool:
    return record.get("object") in ("response", "list") or "responses_create_params" in record


def read_items(file: TraceFile, at: Origin, record: dict[str, Any]) -> None:
    request, request_at = _section(record, at, "responses_create_params")
    response, response_at = _section(record, at, "response")
    key = "data" if record.get("object") == "list" else "input"
    given = request.pop(key, None)
    if type(given) is not str:
        expect(given, list, key)
    run = file.open_run(at, first(record, "id", "responseId", "response_id"), record)
    conversation = Conversation(run, response.get("model") or request.get("model"))
    if first(request, "previous_response_id", "conversation"):
        note_earlier_response(conversation, run, at)
    if record.get("has_more"):
        for aspect in CONTENT:
            run.lacks(aspect, "the listing is one page of several")
    if request.get("instructions"):
        run.system(request_at.inside("/instructions"), text_of(request["instructions"]))
    if given is None:
        run.lacks("user", NO_REQUEST)
    elif type(given) is str:
        run.user(request_at.inside(f"/{key}"), given)
    elif key == "data":
        conversation.read(_in_time_order(list(request_at.each(f"/{key}", given))))
    else:
        conversation.read(request_at.each(f"/{key}", given))
    try:
        was_read = RESPONSE_KEYS if is_response(response) else ()
        replies = read_response(conversation, run, response_at, response) if was_read else []
        read = [given, request.get("instructions"), replies]
        conversation.end_response()
        if is_lone_response(record) and not run.calls and first(record, *CALLING_HISTORY_KEYS) != []:
            run.lacks("tool_calls", _ONLY_THE_ANSWER, "Save the whole history, as of chat.get_history().")
        if tools := offered_in(request) or offered_in(response):
            run.offers(at, tools)
        account_for_keys(run, at, record, ("responses_create_params", "response", *was_read) if was_read else (), read)
        for section, section_at in ((request, request_at), (response, response_at)):
            if section is not record and was_read:
                account_for_keys(run, section_at, section, was_read, read)
    finally:
        conversation.close(run)


def note_earlier_response(conversation: Conversation, run: Recorder, at: Origin) -> None:
    conversation.starts_midway = True
    run.file.warn(at.line, "this run continues an earlier response, whose steps are not in the record")


def read_response(
    conversation: Conversation, run: Recorder, at: Origin, body: dict[str, Any], cost: Any = None
) -> list[Any]:
    """What passed `is_response`, from any of the APIs. Returns its messages."""
    conversation.end_response()
    at, output = timed(at, body), body.get("output")
    if len(body.get("choices") or body.get("candidates") or ()) > 1:
        run.file.warn(at.line, "only the first of a completion's choices was read")
    if (single := _message_in(body)) is not None:
        pointer, message = single
        conversation.read([(at.inside(pointer), message if cost is None else {**message, "cost": cost})])
        return [message]
    if type(output) is dict:
        return read_response(conversation, run, at.inside("/output"), output, cost)
    items, usage, turns_before = body.pop("output"), body.get("usage"), run.turns
    conversation.model = body.get("model") or conversation.model
    is_merged = any(str(dig(item, "type")).endswith("_output") for item in items)
    conversation.read((at.when(None) if is_merged else at).each("/output", items))
    # Where several steps are merged into one output, nothing says which of them the usage covers.
    if run.turns == turns_before:
        conversation.end_response(usage if any(tokens_of(usage)) else None, cost)
    conversation.end_response()
    conversation.cut_short = body.get("status") in _UNFINISHED
    return list(items)


def without_reply(messages: list[Any], body: dict[str, Any]) -> list[Any]:
    """A list that is logged once its reply was appended has that reply, which the response has too."""
    if not messages or digest_of(messages[-1]).role != "assistant":
        return messages
    if (single := _message_in(body)) is None and type(body.get("output")) is dict:
        return without_reply(messages, body["output"])
    reply = [single[1]] if single else body["output"]
    start = len(messages) - len(reply)
    (count, appended), (_, given) = (echo_of(map(digest_of, one)) for one in (messages[max(start, 0) :], reply))
    return messages[:start] if count == len(reply) and appended.is_same_as(given) else messages


def _message_in(body: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
    """The reply of an API that gives one message, with the usage and the stop reason that stand beside it."""
    if body.get("choices"):
        pointer, holder, message = "/choices/0/message", body["choices"][0], body["choices"][0]["message"]
    elif body.get("candidates"):  # one that was blocked has no content
        pointer, holder = "/candidates/0/content", body["candidates"][0]
        message = {**(holder.get("content") or {}), "role": "model"}
    elif is_converse(body):
        pointer, holder, message = "/output/message", body, body["output"]["message"]
    else:
        return ("", body) if "role" in body else None
    return pointer, {
        **message,
        "usage": first(body, "usage", "usageMetadata", "usage_metadata"),
        "model": first(body, "model", "modelVersion", "model_version"),
        "stop_reason": first(holder, *STOP_KEYS),
    }


def _in_time_order(items: list[tuple[Origin, Any]]) -> list[tuple[Origin, Any]]:
    """The API lists the newest item first, unless it was asked not to, and the listing does not say which."""
    kinds = [(item.get("type"), item.get("call_id"), item.get("role")) for _, item in items if type(item) is dict]
    seen: dict[Any, Any] = {}
    for kind, call_id, _ in kinds:
        if type(call_id) is str and seen.setdefault(call_id, kind) != kind:
            return items if str(kind).endswith("_output") else items[::-1]
    is_input = [role in ("user", "system", "developer") for _, _, role in kinds]
    return items[::-1] if is_input and is_input[-1] and not is_input[0] else items


def _section(record: dict[str, Any], at: Origin, key: str) -> tuple[dict[str, Any], Origin]:
    return (record[key], at.inside(f"/{key}")) if type(record.get(key)) is dict else (record, at)
