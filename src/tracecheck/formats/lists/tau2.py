"""tau2-bench results, in which the user is a model too. Only the agent's side is counted."""

from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader, expect
from tracecheck.formats.messages.chat import requests_in
from tracecheck.formats.messages.conversation import Conversation, numbered
from tracecheck.trace.events import MalformedError

_NORMAL_ENDS = ("user_stop", "agent_stop")
_CLOSING_TOOLS = frozenset({"done"})


def read_results(reader: Reader, line: int, pointer: str, results: dict[str, Any]) -> None:
    model = ((results.get("info") or {}).get("agent_info") or {}).get("llm")
    if not results["simulations"]:
        raise MalformedError("this file holds no simulations; if they are in a folder beside it, check that folder")
    for at, simulation in numbered(f"{pointer}/simulations", results["simulations"]):
        try:
            read_simulation(reader, line, at, simulation, model)
        except SHAPE_ERRORS as error:
            reader.reject(line, simulation, error, at)


def read_simulation(
    reader: Reader, line: int, pointer: str, simulation: dict[str, Any], model: str | None = None
) -> None:
    messages = simulation.pop("messages") or []
    expect(messages, list, "messages")
    if not messages and simulation.get("ticks"):
        raise MalformedError("this simulation is recorded as full-duplex ticks, which are not supported")
    name = "/".join(str(simulation[key]) for key in ("task_id", "trial") if simulation.get(key) is not None)
    talk = Conversation(reader, reader.trace.open_run(line, pointer, name, simulation), model)
    scripted = _count_scripted(messages)
    for index, (at, message) in enumerate(numbered(f"{pointer}/messages", messages)):
        try:
            _read_message(talk, line, at, message, index < scripted)
        except SHAPE_ERRORS as error:
            reader.reject(line, message, error, at)
    reason = simulation.get("termination_reason")
    talk.close(None if reason is None else reason in _NORMAL_ENDS, _CLOSING_TOOLS)


def _read_message(talk: Conversation, line: int, pointer: str, message: dict[str, Any], scripted: bool) -> None:
    role = message["role"]
    if role == "assistant" and scripted:
        for call in requests_in(message):
            talk.push(line, pointer, call)
    elif role == "tool":
        grouped = message.get("tool_messages")
        results = [(pointer, message)] if grouped is None else numbered(f"{pointer}/tool_messages", grouped)
        talk.read(line, [(at, result) for at, result in results if result.get("requestor") != "user"])
    elif role != "user" or message.get("content") or not message.get("tool_calls"):
        talk.read(line, [(pointer, message)])


def _count_scripted(messages: list[Any]) -> int:
    """The greeting and any seeded history come before the first message that a model wrote."""
    for index, message in enumerate(messages):
        if type(message) is dict and (message.get("usage") or message.get("raw_data")):
            return index
    return 1
