"""The prompts and replies inside spans. Frameworks wrap them, and they may be withheld, redacted or cut short."""

import re
from collections.abc import Iterator
from typing import Any

from tracecheck._util.values import compact, decoded, dig, first, other_keys
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.messages.dialects import Role
from tracecheck.formats.messages.heard import Heard, Said
from tracecheck.formats.messages.parts import Answer, Note, Request, Unread, Unspoken
from tracecheck.formats.messages.stops import is_cut_short, is_for_calls
from tracecheck.formats.spans.declared import tool_names
from tracecheck.formats.spans.envelopes import REDACTED, answer_in
from tracecheck.formats.spans.span import Fault, Leftover, Prompt, Recalled, Remark, Span
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import KnownKeys, sightings

# A prompt repeats those before it, so it is read once for all the spans that show it.
_IN_A_SPAN = Origin("", 0)
_LIST_KEYS = ("messages", "contents", "choices", "generations", "candidates", "output", "input")
_RESPONSE_KEYS = frozenset({"choices", "generations", "candidates", "output", "role"})
_MESSAGE_KEYS = frozenset({"role", "type", "content", "text", "tool_calls", "toolCalls"})
_STOP_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
STOP_ATTRIBUTES = ("gen_ai.response.finish_reasons", "ai.response.finishReason", "llm.finish_reason")
_PART = KnownKeys("type content text id name arguments input")
_PLAIN_REPLY = KnownKeys(
    "role name finish_reason tool_call_id",
    content=_PART,
    parts=_PART,
    tool_calls=KnownKeys("id type name arguments", function=KnownKeys("name arguments")),
)
_SPEAKER = re.compile(r"(?:^|\n)(System|Human|AI|Tool|Function): ")
Wrappers = list[dict[str, Any]]


def message_list(value: Any) -> list[Any] | None:
    """None if the messages are not recorded, or were cut short by a limit on the length of attributes."""
    if value is None:
        return None
    value = decoded(value)
    return value if type(value) is list else [value] if type(value) is dict else None


def prompt_of(value: Any, wrappers: Wrappers | None = None) -> Prompt:
    """The system and user messages and the tool results of a prompt. Plain text is a user message."""
    around: Wrappers = [] if wrappers is None else wrappers
    messages = []
    recalled = []
    for raw in _messages(value, "user", around):
        if raw.get("role") in ("assistant", "model") or ("role" not in raw and _is_langchain_reply(raw)):
            if not _PLAIN_REPLY.covers(raw):
                recalled.append(raw)
        elif _defines_tool(raw):
            around.append({"tools": [raw.get("content") or raw]})
        else:
            messages.append(raw)
    heard, notes = hear(_IN_A_SPAN, messages, "user")
    items: Prompt = []
    for item in heard.inputs:
        if isinstance(item, Answer):
            items.append(_unwrapped(item) if type(item.output) in (dict, list) or item.output == REDACTED else item)
        elif item.text and item.text != REDACTED:
            items.append(item)
    if wrappers is None and around:
        items += [Remark(compact(wrapper), Leftover("copy", wrapper)) for wrapper in around]
    if notes or recalled:
        items += [Remark(compact(note.message if isinstance(note, Fault) else note.value), note) for note in notes]
        items += [Remark(compact(raw), Recalled(raw)) for raw in recalled]
    return items


def read_request(span: Span, recorded: Any) -> None:
    """The whole input of a model call, which may have a plain prompt in place of messages."""
    value = decoded(recorded)
    prompts = dig(value, "prompts")
    if type(prompts) is list and len(prompts) == 1 and len(value) == 1 and _SPEAKER.match(str(prompts[0])):
        span.prompt = _transcript(prompts[0])
        return
    if (
        type(value) is dict
        and "messages" not in value
        and (key := "prompt" if value.get("prompt") else "prompts") in value
    ):
        value = {**value, key: None, "messages": value[key]}
    wrappers: Wrappers = []
    span.prompt = prompt_of(value, wrappers) if value else []
    for wrapper in wrappers:
        span.offered += tool_names(
            first(wrapper, "tools", "functions", "toolConfig") or dig(wrapper, "config", "tools")
        )
        span.leave("copy", other_keys(wrapper, ("function_call",)))


def _transcript(text: str) -> Prompt:
    """LangChain's collectors keep a prompt as one text, in which only some lines are the user's."""
    _, *pieces = _SPEAKER.split(text)
    return [
        Said("user" if speaker == "Human" else "system", words)
        if speaker in ("Human", "System")
        else Remark(words, Unspoken("an earlier step in a prompt", words))
        for speaker, words in zip(pieces[::2], pieces[1::2], strict=True)
    ]


def read_reply(span: Span, recorded: Any) -> None:
    """The model's text, the calls that it asked for, and the results of those that the provider ran."""
    if recorded is None:
        return
    wrappers: Wrappers = []
    messages = list(_messages(recorded, "assistant", wrappers))
    reply, notes = hear(span.at, messages, "assistant")
    span.requests = [Request(one.tool, None, one.id) if one.args == REDACTED else one for one in reply.requests]
    span.answers, span.closes_on_text = reply.answers, reply.closes_on_text
    if len(span.answers) < len(reply.inputs):
        notes.append(Unspoken("a prompt in a reply", [item[1] for item in reply.inputs if isinstance(item, tuple)]))
    if not messages:  # its text will be all of it, so it cannot be told from a repeat of that
        rests = (other_keys(wrapper, ("tools", "tool_choice")) for wrapper in wrappers)
        notes += [Unread(next(iter(rest)), rest, True) for rest in rests if "a call" in sightings(rest)]
    span.notes = tuple(notes)
    span.cut_short |= reply.cut_short
    span.stopped_for_calls |= reply.lacks_calls
    for wrapper in wrappers:
        read_stop(span, first(wrapper, *_STOP_KEYS) or first(wrapper.get("generation_info") or {}, *_STOP_KEYS))
        span.cut_short |= is_cut_short(wrapper.get("status"))
        span.offered += tool_names(wrapper.get("tools"))
        if messages:
            span.leave("free", wrapper)
    text = reply.text if messages else text_of(recorded)  # or structured output that only looks like messages
    withheld = REDACTED in text if text else bool(messages) and _lacks_its_text(messages[-1])
    span.text = None if withheld or (not text and any(type(note) is Fault for note in notes)) else text


def read_fuller_reply(span: Span, recorded: Any) -> bool:
    """A second copy of the reply, which is read in place of the first if it shows more. Whether it did."""
    copy = Span(span.at, span.trace_id, span.span_id, None, 0, None)
    read_reply(copy, recorded)
    span.cut_short |= copy.cut_short
    span.stopped_for_calls |= copy.stopped_for_calls
    is_only_copy = span.text is None and not span.requests and bool(copy.text)
    shows_more = len(copy.requests) > len(span.requests) or len(copy.answers) > len(span.answers)
    if not (is_only_copy or shows_more) or any(type(note) is Fault for note in copy.notes):
        return False
    leave_calls(span)
    span.requests, span.answers, span.closes_on_text = copy.requests, copy.answers, copy.closes_on_text
    span.text = copy.text or span.text
    span.notes += copy.notes
    span.offered += copy.offered
    span.leftovers += copy.leftovers
    return True


def is_response(value: Any) -> bool:
    """Whether it is what a provider answers, and not just the model's text."""
    return type(value) is dict and any(value.get(key) for key in _RESPONSE_KEYS)


def read_stop(span: Span, reason: Any) -> None:
    """One reason, or a list with one for each choice."""
    for one in reasons if type(reasons := decoded(reason)) is list else (reason,):
        span.cut_short |= is_cut_short(one)
        span.stopped_for_calls |= is_for_calls(one)


def leave_calls(span: Span) -> None:
    """For calls that are about to be replaced by what should be the same ones."""
    calls = [Request(span.tool, span.args, span.call_id)] if span.tool else span.requests
    span.leave("copy", {"tool_calls": calls_as_recorded(calls)})


def calls_as_recorded(requests: list[Request]) -> list[dict[str, Any]]:
    return [{"tool": request.tool, "arguments": request.args, "id": request.id} for request in requests]


def hear(at: Origin, messages: list[dict[str, Any]], speaker: Role) -> tuple[Heard, list[Note | Fault]]:
    """A message that is at fault does not take the others with it."""
    try:
        heard = Heard.of(at, messages, speaker)
    except SHAPE_ERRORS:
        sound, faults = [], []
        for message in messages:
            try:
                Heard.of(at, [message], speaker)
                sound.append(message)
            except SHAPE_ERRORS as error:
                faults.append(Fault(message, error))
        heard = Heard.of(at, sound, speaker)
        return heard, [*heard.notes, *faults]
    return heard, [*heard.notes]


def _messages(value: Any, speaker: Role, wrappers: Wrappers) -> Iterator[dict[str, Any]]:
    """The messages, out of the requests, choices and generations that hold them. Their other keys go to `wrappers`."""
    todo = [decoded(value)]
    while todo:
        node = todo.pop()
        if type(node) is list:
            todo.extend(reversed(node))
        elif type(node) is str:
            yield {"role": speaker, "content": node}
        elif type(node) is not dict:
            continue
        elif key := _wrapped_key(node):
            todo.append(node[key])
            rest = {name: item for name, item in node.items() if item and name != key}
            if speaker == "user" and (instructions := rest.pop("system", None) or rest.pop("instructions", None)):
                todo.append({"role": "system", "content": instructions})
            if rest:
                wrappers.append(rest)
        elif "role" not in node and "toolName" in node:
            yield {"role": speaker, "content": [node]}
        elif not _MESSAGE_KEYS.isdisjoint(node):
            yield node
        elif node:
            wrappers.append(node)


def _wrapped_key(node: dict[str, Any]) -> str | None:
    if "lc" in node and type(node.get("kwargs")) is dict and "Message" not in str(node.get("id")):
        return "kwargs"
    if "message" in node and type(node["message"]) is dict:
        return "message"
    if "content" in node and type(node["content"]) is dict and "parts" in node["content"]:
        return "content"
    if "role" in node or "toolName" in node:
        return None
    kind = str(node.get("type"))
    if "call" in kind or "tool" in kind or ("name" in node and "input" in node):  # a result has an `output` too
        return None
    return next((key for key in _LIST_KEYS if node.get(key)), None)


def _is_langchain_reply(message: dict[str, Any]) -> bool:
    kind = message.get("type")
    return kind == "ai" or (kind == "constructor" and "AIMessage" in str(message.get("id")))


def _defines_tool(message: dict[str, Any]) -> bool:
    """Langfuse's LangChain handler appends each tool's schema to the prompt, as if it were a result."""
    if message.get("role") != "tool" or "tool_call_id" in message:
        return message.get("type") == "function" and "content" not in message
    content = message.get("content")
    return type(content) is dict and ("function" in content or "input_schema" in content)


def _unwrapped(answer: Answer) -> Answer:
    inner = answer_in(answer.output)
    return Answer(answer.id, inner.output, inner.ok if answer.ok is None else answer.ok, answer.tool, answer.is_running)


def _lacks_its_text(message: dict[str, Any]) -> bool:
    """With content turned off, a reply keeps its role, and perhaps the types of its parts."""
    parts = message.get("parts", message.get("content"))
    if type(parts) is list:
        return {"type": "text"} in parts
    return parts is None and "type" not in message and not (message.get("tool_calls") or "text" in message)
