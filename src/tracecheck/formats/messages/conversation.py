"""The parser of messages. It gathers the items of one response into one model turn."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from tracecheck._util.values import dig, first, other_keys
from tracecheck.formats.messages import keys, microsoft, vercel
from tracecheck.formats.messages.content import is_answer, output_of, parts_of
from tracecheck.formats.messages.context import split_context
from tracecheck.formats.messages.dialects import CALL_LISTS, ROLES, Role, other_call_id, parts_of_input, plain_form
from tracecheck.formats.messages.listener import Listener
from tracecheck.formats.messages.parts import (
    Answer,
    Note,
    Part,
    Request,
    Summarised,
    Unread,
    Unspoken,
    outcome_of,
    said,
    spoken_by,
    tell_note,
    timed,
    unread_keys,
)
from tracecheck.formats.messages.reply import ModelReply, add_parts, joined, reply_in
from tracecheck.formats.messages.spawning import MAY_SPAWN, spawns
from tracecheck.formats.messages.stops import is_cut_short, is_for_calls
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import ABSENT_SUBAGENT, Recorder
from tracecheck.trace.unread import sightings

_MOST_FAULTS = 10_000
_OTHER_CONTENT = ("message", "contents", "blocks", "items")
_HOLDS_CONTENT = frozenset({"content", "parts", "text", "refusal", "function_call", "functionCall", *CALL_LISTS})
_NOBODY_YET = object()
_ONLY_SUMMARY = "its earlier messages were replaced by a summary"
_BY_REFERENCE = "some items are given only by reference"


class Conversation:
    """`speaker` is the role of a message that names none, where its place in the trace tells."""

    __slots__ = (
        "_follows_text",
        "_held",
        "_listener",
        "_main_agent",
        "_speaker",
        "cut_short",
        "model",
        "shows_subagents",
        "starts_midway",
    )

    def __init__(self, listener: Listener, model: Any = None, speaker: Role | None = None) -> None:
        self.model = model
        self.cut_short = self.starts_midway = self.shows_subagents = False
        self._listener = listener
        self._speaker = speaker
        self._main_agent: Any = _NOBODY_YET
        self._held: ModelReply | None = None  # a response that may go on
        self._follows_text = False  # items that come now belong to the turn that was just told

    def read(self, messages: Iterable[tuple[Origin, Any]]) -> None:
        listener, faults = self._listener, 0
        for at, raw in messages:
            try:
                if (type(raw) is not dict or "type" in raw or "role" not in raw) and not (
                    raw := self._with_role(at, raw)
                ):
                    continue
                role = ROLES.get(raw["role"]) or self._unusual_role(at, raw)
                if role is not None and "content" not in raw and not (raw := self._with_content(at, raw, role)):
                    continue
                if role == "assistant":
                    if ("parts" in raw or "toolInvocations" in raw) and vercel.is_ui_reply(raw):
                        self.read(list(vercel.plain_messages(at, raw)))
                        if not self.shows_subagents and vercel.ran_subagent(raw):
                            listener.lacks("subagents", ABSENT_SUBAGENT)
                        continue
                    reply = reply_in(at, raw)
                    if reply.is_item or reply.id is not None or self._held is not None:
                        self._hold(reply)
                    else:
                        self._tell_reply(reply, True)
                        self._follows_text = not reply.steps
                elif role is not None:
                    if self._held is not None:
                        self.end_response()
                    self._follows_text = False
                    if role == "tool":
                        self._results(at, raw, raw.get("content"))
                    else:
                        self._input(at, raw, role)
            except SHAPE_ERRORS as error:
                listener.reject(at, raw, error)
                faults += 1
                if faults == _MOST_FAULTS:
                    listener.reject(at, raw, MalformedError("too many messages are unreadable; the rest were not read"))
                    return

    def end_response(self, usage: Any = None, cost: Any = None) -> None:
        """`usage` and `cost` are the response's, where its items do not hold them."""
        reply, self._held = self._held, None
        if reply is not None:
            if usage is not None:
                reply.take_usage(usage)
            reply.cost = cost or reply.cost
            self._tell_reply(reply, is_new_turn=not self._follows_text)
            self._follows_text = False

    def close(self, run: Recorder, ended: bool | None = None) -> None:
        """A reply that was cut short has not ended its run."""
        self.end_response()
        run.close(False if ended is None and self.cut_short else ended)

    @property
    def has_finished_turn(self) -> bool:
        held = self._held
        return self._follows_text if held is None else bool(held.text) and (held.closes_on_text or not held.steps)

    def note_stop(self, at: Origin, reason: Any, *, has_calls: bool) -> None:
        self.cut_short = is_cut_short(reason)
        if not has_calls and is_for_calls(reason):
            self._listener.stopped_for_no_call(at)

    def flush(self) -> None:
        """Tell what there is of the response. Items that go on with it add no second turn, unless they have text."""
        if self._held is not None and (self._held.text or self._held.steps):
            self.end_response()
            self._follows_text = True

    def _with_role(self, at: Origin, raw: Any) -> dict[str, Any] | None:
        """None for an item that has no role, which is dealt with here."""
        if type(raw) is list and len(raw) == 2 and type(raw[0]) is str:  # LangGraph's ("user", "hi")
            return {"role": raw[0], "content": raw[1]}
        if type(raw.get("role")) is dict:  # an enum, as the Agent Framework's previews wrote it
            raw = {**raw, "role": raw["role"]["value"]}
        form = raw if raw.get("type") is None else plain_form(raw, self._speaker)
        if isinstance(form, list):
            self._item(at, raw, form)
            return None
        if form.get("role") is None and self._speaker is None:
            raise MalformedError('this message has neither a "role" nor a "type"')
        return form if form.get("role") is not None else {**form, "role": self._speaker}

    def _unusual_role(self, at: Origin, raw: dict[str, Any]) -> Role | None:
        role = self._speaker if raw["role"] is None else ROLES.get(str(raw["role"]).lower())
        if role is None:
            self._listener.unknown_role(at, str(raw["role"]), raw)
        return role

    def _with_content(self, at: Origin, raw: dict[str, Any], role: Role) -> dict[str, Any] | None:
        """Some frameworks have another name for it. A message with nothing but an unknown key may have one more."""
        if raw.get("contents") and type(raw["contents"]) is list:
            return microsoft.with_plain_blocks(raw)
        for key in () if "parts" in raw else _OTHER_CONTENT:
            if inner := raw.get(key):
                is_message = type(inner) is dict and not _HOLDS_CONTENT.isdisjoint(inner) and "text" not in inner
                return other_keys(raw, (key,)) | (inner if is_message else {"content": inner})
        if role != "tool" and not any(map(raw.get, _HOLDS_CONTENT)):
            for note in unread_keys(raw, keys.REPLY | keys.THOUGHTS):
                if type(note.value) is not dict and not sightings(note.value):
                    self._listener.unread_key(at, note.name, {"role": role, "content": note.value}, None)
        return raw

    def _input_text(self, at: Origin, raw: dict[str, Any], role: Role) -> str | None:
        """The text of a system or user message, once its other parts are told. None if it only carries results."""
        parts = parts_of_input(raw)
        texts = [part for part in parts if isinstance(part, str)]
        for part in parts if keys.MESSAGE.issuperset(raw) else (*parts, *unread_keys(raw, keys.MESSAGE)):
            self._tell(at, spoken_by(role, part) if type(part) is Unread else part)
        if role == "user" and not texts and any(isinstance(part, Answer | Request | Summarised) for part in parts):
            return None
        return "\n".join(texts)

    def _input(self, at: Origin, raw: dict[str, Any], role: Role) -> None:
        text = raw.get("content")
        if type(text) is not str or not text or len(raw) > 2:
            at = timed(at, raw)
            if (text := self._input_text(at, raw, role)) is None:
                return
        if role == "user" and "<" in text:
            context, typed = split_context(text)
            if typed:
                self._listener.aside(at, "a reminder", context)
            role, text = ("user", typed) if typed else ("system", context)
        if role == "user":
            self._listener.user(at, text)
        else:
            self._listener.system(at, text)

    def _results(self, at: Origin, raw: dict[str, Any], content: Any) -> None:
        call_id, ok, denied = raw.get("tool_call_id") or other_call_id(raw), None, None
        if not keys.PLAIN_RESULT.issuperset(raw):
            at = timed(at, raw)
            if grouped := raw.get("tool_responses"):  # AG2's, whose `content` joins them
                self.read(at.each("/tool_responses", grouped))
                return
            ok, content = outcome_of(raw), content or first(raw, "output", "result") or content
            content = content or dig(raw, "error", "message") or content
            denied = raw.get("status") == "denied" or dig(raw, "error", "type") in ("approval", "parsing") or None
            self._listener.aside(at, "a tool's message", [raw[key] for key in ("error", "artifact") if raw.get(key)])
            for note in unread_keys(raw, keys.TOOL_MESSAGE):
                tell_note(at, note, self._listener)
        if type(content) is not str:
            content = raw.get("parts") if "content" not in raw else content
            if type(content) is list and any(map(is_answer, content)):
                for part in parts_of(content):
                    if type(part) is Answer:
                        part = replace(
                            part, id=part.id or call_id, ok=ok if part.ok is None or ok is False else part.ok
                        )
                    self._tell(at, Unspoken("a tool's text", part) if type(part) is str else part)
                return
            content = "" if content is None and "content" in raw else output_of(content)
        if not (self.starts_midway and self._answers_earlier_response(call_id)):
            self._listener.result(at, call_id, content, ok, raw, denied)

    def _answers_earlier_response(self, call_id: Any) -> bool:
        if self._listener.is_open(call_id):
            return False
        self._listener.lacks("tool_calls", "some calls were made in an earlier response")
        return True

    def _item(self, at: Origin, raw: dict[str, Any], parts: list[Part]) -> None:
        at, approved = timed(at, raw), raw.get("approval_request_id")
        if approved is not None and parts and type(parts[0]) is Request and self._was_asked(approved):
            parts = [Answer(approved, part.output, part.ok) for part in parts if type(part) is Answer]
        if raw["type"] == "reasoning" or (parts and type(parts[0]) is Request):
            add_parts(reply := ModelReply(at, "", [], [], is_item=True), parts)
            self._hold(reply)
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
        if reply.author != self._main_agent:
            self._name_agent(reply)
        if reply.closes_on_text:  # the answer came after tools that the server ran, and must stay the final text
            for at, part in reply.steps:
                self._tell(at, part)
        if is_new_turn or reply.text:
            read, written = reply.tokens
            text = said([reply.text, *(part for _, part in reply.rest)]) if reply.rest else reply.text
            self._listener.turn(
                reply.at, text, reply.model or self.model, read, written, reply.cached_tokens, reply.cost
            )
        self.cut_short = False
        if reply.stop_reason is not None:
            self.note_stop(reply.at, reply.stop_reason, has_calls=bool(reply.steps))
        if reply.rest:
            for at, part in reply.rest:
                self._tell(at, part)
        if reply.steps and not reply.closes_on_text:
            for at, part in reply.steps:
                self._tell(at, part)

    def _name_agent(self, reply: ModelReply) -> None:
        """The agent that speaks first is the main one, whatever its name."""
        if reply.at.agent is not None:
            return
        if self._main_agent is _NOBODY_YET:
            self._main_agent = reply.author
        elif reply.author is not None:
            reply.at = reply.at.by(reply.author)
            reply.steps = [(at.by(reply.author), part) for at, part in reply.steps]

    def _summarised(self, at: Origin) -> None:
        """Before any reply, a summary stands in for steps that were dropped."""
        self._listener.compaction(at)
        if self._main_agent is _NOBODY_YET and at.agent is None:
            for aspect in CONTENT:
                self._listener.lacks(aspect, _ONLY_SUMMARY)

    def _tell(self, at: Origin, part: Part) -> None:
        """A part that is not text. One that is at fault does not take the others with it."""
        listener = self._listener
        try:
            if type(part) is Request:
                listener.call(at, part.tool, part.args, part.id)
                if part.tool in MAY_SPAWN and spawns(part.tool, part.args) and not self.shows_subagents:
                    listener.lacks("subagents", ABSENT_SUBAGENT)
            elif type(part) is Answer:
                if part.is_running:
                    listener.launched(at, part.id, part.output)
                elif not (self.starts_midway and self._answers_earlier_response(part.id)):
                    listener.result(at, part.id, part.output, part.ok, {"name": part.tool}, part.denied)
            elif type(part) is Summarised:
                self._summarised(at)
            elif isinstance(part, Note):
                tell_note(at, part, listener)
        except SHAPE_ERRORS as error:
            listener.reject(at, {}, error)
