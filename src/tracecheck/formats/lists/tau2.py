"""tau2-bench results, in which the user is a model too. Only the agent's side is counted."""

from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.lists.beside import account_for_keys, offered_in
from tracecheck.formats.messages.conversation import Conversation
from tracecheck.formats.messages.parts import Note, Request, tell_note
from tracecheck.formats.messages.reply import reply_in
from tracecheck.formats.messages.usage import cached_in
from tracecheck.inputs.long_lists import AfterList, LaterItem
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_OWN_KEYS = ("raw_data",)  # the provider's response, which the message repeats
_RESULTS_KEYS = KnownKeys("timestamp info tasks simulations simulation_index")
_NORMAL_ENDS = ("user_stop", "agent_stop")


def read_results(file: TraceFile, at: Origin, results: dict[str, Any]) -> None:
    file.account(at, results, _RESULTS_KEYS)
    if not results["simulations"]:
        raise MalformedError("this file holds no simulations; if they are in a folder beside it, check that folder")
    for inner, simulation in at.each("/simulations", results["simulations"]):
        _read_listed(file, inner, simulation, results)


def read_on(file: TraceFile, at: Origin, part: LaterItem | AfterList) -> None:
    """In results that are too large to be one record."""
    if isinstance(part, LaterItem):
        _read_listed(file, at, part.value, part.before)
    else:
        file.account(at, part.members, _RESULTS_KEYS)


def _read_listed(file: TraceFile, at: Origin, simulation: Any, results: dict[str, Any]) -> None:
    try:
        read_simulation(file, at, simulation, dig(results, "info", "agent_info", "llm"))
    except SHAPE_ERRORS as error:
        file.reject(at, simulation, error)


def read_simulation(file: TraceFile, at: Origin, simulation: dict[str, Any], model: str | None = None) -> None:
    messages = simulation.pop("messages") or []
    expect(messages, list, "messages")
    if not messages and simulation.get("ticks"):
        raise MalformedError("this simulation is recorded as full-duplex ticks, which are not supported")
    name = "/".join(str(simulation[key]) for key in ("task_id", "trial") if simulation.get(key) is not None)
    conversation = Conversation(run := file.open_run(at, name, simulation), model)
    scripted = _count_scripted(messages)
    for index, (inner, message) in enumerate(at.each("/messages", messages)):
        try:
            _read_message(conversation, run, inner, message, index < scripted)
        except SHAPE_ERRORS as error:
            file.reject(inner, message, error)
    if tools := offered_in(simulation):
        run.offers(at, tools)
    account_for_keys(run, at, simulation, (), messages)
    reason = simulation.get("termination_reason")
    conversation.close(run, None if reason is None else reason in _NORMAL_ENDS)


def _read_message(
    conversation: Conversation, run: Recorder, at: Origin, message: dict[str, Any], scripted: bool
) -> None:
    role = message["role"]
    if role == "assistant" and scripted:
        reply = reply_in(at, other_keys(message, _OWN_KEYS))
        for _, part in (*reply.steps, *reply.rest):
            if type(part) is Request:
                run.call(at, part.tool, part.args, part.id)
            elif isinstance(part, Note):
                tell_note(at, part, run)
    elif role == "tool":
        grouped = message.get("tool_messages")
        results = [(at, message)] if grouped is None else at.each("/tool_messages", grouped)
        conversation.read([(inner, result) for inner, result in results if result.get("requestor") != "user"])
    elif role != "user" or message.get("content") or not message.get("tool_calls"):
        plain = other_keys(message, _OWN_KEYS if role == "assistant" else (*_OWN_KEYS, "tool_calls"))
        if type(message.get("usage")) is dict and (cached := cached_in(dig(message, "raw_data", "usage"))):
            plain["usage"] = {"cached_tokens": cached, **message["usage"]}
        conversation.read([(at, plain)])


def _count_scripted(messages: list[Any]) -> int:
    """The greeting and any seeded history come before the first message that a model wrote."""
    for index, message in enumerate(messages):
        if type(message) is dict and (message.get("usage") or message.get("raw_data")):
            return index
    return 1
