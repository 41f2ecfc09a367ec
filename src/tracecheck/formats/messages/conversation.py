"""The parser of messages. It gathers the items of one response into one model turn."""

from collections.abc import Iterable
from typing import Any, Protocol

from tracecheck.formats.messages.content import is_answer, output_of, parts_of
from tracecheck.formats.messages.dialects import ROLES, Role, plain_form
from tracecheck.formats.messages.parts import NO_TOKENS, Answer, Part, Request, Summarised
from tracecheck.formats.messages.reply import ModelReply, joined, reply_in
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, Unread
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.run import Tokens

_CUT_SHORT = ("max_tokens", "length", "content_filter", "refusal", "pause_turn", "model_context_window_exceeded")
_REMINDER = "<system-reminder>"
_BY_REFERENCE = "some items are given only by reference"
_ERROR_FLAGS = ("is_error", "isError", "error")
_OUTCOME_KEYS = frozenset({"status", *_ERROR_FLAGS})


class Listener(Protocol):
    """What is told of the messages. A run's Recorder is one, and so is a span that collects its prompt or reply."""

    def system(self, at: Origin, text: str) -> None: ...
    def user(self, at: Origin, text: str) -> None: ...
    def turn(self, at: Origin, text: str, model: Any, input_tokens: Any, output_tokens: Any) -> None: ...
    def call(self, at: Origin, tool: Any, args: Any, call_id: Any) -> object: ...
    def result(self, at: Origin, call_id: Any, output: Any, ok: bool | None, detail: Any) -> None: ...
    def is_open(self, call_id: Any) -> bool: ...
    def compaction(self, at: Origin) -> None: ...
    def lacks(self, aspect: Aspect, reason: str) -> None: ...
    def unread(self, at: Origin, part: Unread) -> None: ...
    def reject(self, at: Origin, record: Any, error: Exception) -> None: ...


class Conversation:
    """`speaker` is the role of a message that names none, where its place in the trace tells."""

    __slots__ = ("_follows_text", "_held", "_listener", "_speaker", "cut_short", "model", "starts_midway")

    def __init__(self, listener: Listener, model: Any = None, speaker: Role | None = None) -> None:
        self.model = model
        self.cut_short = self.starts_midway = False
        self._listener = listener
        self._speaker = speaker
        self._held: ModelReply | None = None  # a response that may go on
        self._follows_text = False  # items that come now belong to the turn that was just told

    def read(self, messages: Iterable[tuple[Origin, Any]]) -> None:
        listener = self._listener
        for at, raw in messages:
            try:
                if (type(raw) is not dict or "type" in raw or "role" not in raw) and not (
                    raw := self._with_role(at, raw)
                ):
                    continue
                role = ROLES.get(raw["role"]) or self._unusual_role(at, raw["role"])
                if role == "assistant":
                    reply = reply_in(at, raw)
                    if reply.is_item or reply.id is not None or self._held is not None:
                        self._hold(reply)
                    else:
                        self._tell_reply(reply, True)
                        self._follows_text = not reply.steps
                    continue
                content = raw.get("content")
                if self._held is not None:
                    self.end_response()
                self._follows_text = False
                if role == "tool":
                    self._results(at, raw, content)
                    continue
                if type(content) is not str or not content:
                    content = self._input_text(at, raw, role)
                if content is None or role is None:
                    continue
                if role == "user" and not content.startswith(_REMINDER):
                    listener.user(at, content)
                else:
                    listener.system(at, content)
            except SHAPE_ERRORS as error:
                listener.reject(at, raw, error)

    def end_response(self, usage: Tokens = NO_TOKENS) -> None:
        reply, self._held = self._held, None
        if reply is not None:
            reply.tokens = reply.tokens if usage is NO_TOKENS else usage
            self._tell_reply(reply, is_new_turn=not self._follows_text)
            self._follows_text = False

    def close(self, run: Recorder, ended: bool | None = None) -> None:
        """A reply that was cut short has not ended its run."""
        self.end_response()
        run.close(False if ended is None and self.cut_short else ended)

    def flush(self) -> None:
        """Tell what there is of the response. Items that go on with it add no second turn, unless they have text."""
        if self._held is not None and (self._held.text or self._held.steps):
            self.end_response()
            self._follows_text = True

    def _with_role(self, at: Origin, raw: Any) -> dict[str, Any] | None:
        """None for an item that has no role, which is dealt with here."""
        if type(raw) is list and len(raw) == 2 and type(raw[0]) is str:  # LangGraph's ("user", "hi")
            return {"role": raw[0], "content": raw[1]}
        form = raw if raw.get("type") is None else plain_form(raw, self._speaker)
        if isinstance(form, list):
            self._item(at, raw, form)
            return None
        if form.get("role") is None and self._speaker is None:
            raise MalformedError('this message has neither a "role" nor a "type"')
        return form if form.get("role") is not None else {**form, "role": self._speaker}

    def _unusual_role(self, at: Origin, name: Any) -> Role | None:
        role = self._speaker if name is None else ROLES.get(str(name).lower())
        if role is None:
            self._listener.unread(at, Unread(str(name), "message"))
        return role

    def _input_text(self, at: Origin, raw: dict[str, Any], role: Role | None) -> str | None:
        """The text of a system or user message, once its other parts are told. None if it has only those."""
        parts = _all_parts(raw)
        texts = [part for part in parts if isinstance(part, str)]
        for part in parts:
            self._tell(at, part)
        if role == "user" and parts and not texts:
            return None
        return "\n".join([text for text in texts if role != "user" or not text.startswith(_REMINDER)] or texts)

    def _results(self, at: Origin, raw: dict[str, Any], content: Any) -> None:
        call_id = raw.get("tool_call_id") or _other_call_id(raw)
        if type(content) is not str:
            content = raw.get("parts") if "content" not in raw else content
            if type(content) is list and (blocks := list(filter(is_answer, content))):
                for part in parts_of(blocks):
                    self._tell(
                        at,
                        Answer(part.id or call_id, part.output, part.ok, part.tool) if type(part) is Answer else part,
                    )
                return
            content = output_of(content)
        if not (self.starts_midway and self._answers_earlier_response(call_id)):
            self._listener.result(at, call_id, content, None if _OUTCOME_KEYS.isdisjoint(raw) else outcome_of(raw), raw)

    def _answers_earlier_response(self, call_id: Any) -> bool:
        if self._listener.is_open(call_id):
            return False
        self._listener.lacks("tool_calls", "some calls were made in an earlier response")
        return True

    def _item(self, at: Origin, raw: dict[str, Any], parts: list[Part]) -> None:
        approved = raw.get("approval_request_id")
        if approved is not None and parts and type(parts[0]) is Request and self._was_asked(approved):
            parts = [Answer(approved, part.output, part.ok) for part in parts if type(part) is Answer]
        if raw["type"] == "reasoning" or (parts and type(parts[0]) is Request):
            self._hold(ModelReply(at, "", [(at, part) for part in parts], is_item=True))
        elif raw["type"] == "item_reference":
            self._listener.lacks("tool_calls", _BY_REFERENCE)
            self._listener.lacks("model_calls", _BY_REFERENCE)
        else:
            if (parts and type(parts[0]) is not Unread) or approved is not None:
                self.end_response()
                self._follows_text = False
            for part in parts:
                self._tell(at, part)

    def _was_asked(self, call_id: Any) -> bool:
        held = self._held.steps if self._held is not None else ()
        return self._listener.is_open(call_id) or any(type(part) is Request and part.id == call_id for _, part in held)

    def _hold(self, reply: ModelReply) -> None:
        held = self._held
        if held is not None and (held.is_item or reply.is_item or (reply.id is not None and reply.id == held.id)):
            reply = joined(held, reply)
        else:
            self.end_response()
        self._follows_text &= reply.is_item
        self._held = reply

    def _tell_reply(self, reply: ModelReply, is_new_turn: bool) -> None:
        if reply.closes_on_text:  # the answer came after tools that the server ran, and must stay the final text
            for at, part in reply.steps:
                self._tell(at, part)
        if is_new_turn or reply.text:
            read, written = reply.tokens
            self._listener.turn(reply.at, reply.text, reply.model or self.model, read, written)
        self.cut_short = reply.stop_reason is not None and reply.stop_reason in _CUT_SHORT
        if reply.steps and not reply.closes_on_text:
            for at, part in reply.steps:
                self._tell(at, part)

    def _tell(self, at: Origin, part: Part) -> None:
        """A part that is not text. One that is at fault does not take the others with it."""
        listener = self._listener
        try:
            if type(part) is Request:
                listener.call(at, part.tool, part.args, part.id)
            elif type(part) is Answer:
                if not (self.starts_midway and self._answers_earlier_response(part.id)):
                    listener.result(at, part.id, part.output, part.ok, {"name": part.tool})
            elif type(part) is Summarised:
                listener.compaction(at)
            elif type(part) is Unread:
                listener.unread(at, part)
        except SHAPE_ERRORS as error:
            listener.reject(at, {}, error)


def outcome_of(message: dict[str, Any]) -> bool | None:
    """What the flags of a tool's message say. Any that says it failed decides."""
    flags = [not message[key] for key in _ERROR_FLAGS if message.get(key) is not None]
    if message.get("status") in ("success", "error"):
        flags.append(message["status"] == "success")
    return all(flags) if flags else None


def _other_call_id(raw: dict[str, Any]) -> Any:
    legacy = raw.get("name") if raw["role"] == "function" else raw.get("id") if "requestor" in raw else None
    return raw.get("toolCallId") or legacy or None


def _all_parts(raw: dict[str, Any]) -> list[Part]:
    parts = parts_of(raw.get("content"))
    if "parts" in raw:
        return parts + [part for part in parts_of(raw["parts"]) if type(part) is not str or part not in parts]
    return parts or parts_of(raw.get("text") or raw.get("refusal"))
