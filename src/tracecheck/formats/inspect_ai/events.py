"""A sample's events. They show more than its messages: subagents, times, usage, and history that was compacted."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tracecheck._util.values import dig
from tracecheck.formats.inspect_ai import keys
from tracecheck.formats.inspect_ai.dialogue import SampleDialogue
from tracecheck.formats.inspect_ai.usage import InspectUsage, total_of, usage_of
from tracecheck.formats.messages.stops import is_cut_short, is_for_calls
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.inputs.documents import Record
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import Recorder

_SCORING = ("scorer", "scorers", "scanner", "scanners")
_NESTING = ("tool", "subtask", "handoff", "agent")
_NOT_IN_EVENTS = "a sample's messages hold a call that none of its events shows"


class _Scope(NamedTuple):
    """Whose work the events of a span are. `depth` counts the tools and agents around them."""

    agent: str | None = None
    depth: int = 0
    is_scoring: bool = False

    def below(self, agent: Any) -> "_Scope":
        return _Scope(agent if agent and type(agent) is str else UNNAMED_AGENT, self.depth + 1, self.is_scoring)


class SampleEvents:
    def __init__(self, run: Recorder, at: Origin, sample: dict[str, Any]) -> None:
        self._run, self._at, self._sample = run, at, sample
        for key in ("messages", "events"):
            expect(sample.get(key), list, key)
        self._messages = list(at.each("/messages", sample.get("messages") or []))
        self._events = sample.get("events") or dig(sample, "transcript", "events") or []
        attachments = sample.get("attachments") or dig(sample, "transcript", "content") or {}
        self._dialogue = SampleDialogue(run, attachments, _run_by_events(self._events))
        self._pool = dig(sample, "events_data", "messages") or sample.get("message_pool") or []
        self._pool_pointer = "/events_data/messages" if sample.get("events_data") else "/message_pool"
        self._was_pooled = bytearray(len(self._pool))
        self._spans: dict[Any, _Scope] = {}
        self._main_name: Any = None
        self._open_main_spans: set[Any] = set()
        self._modified: dict[Any, Any] = {}
        # A tool's event comes before those of the work inside it, so its result waits for them.
        self._running: list[tuple[int, Origin, Call, dict[str, Any]]] = []
        self._has_prompts = self._main_has_replied = self._follows_handoff = False
        self._in_scoring_step = self._is_cut_short = False

    def read(self) -> bool:
        """Whether the run ended."""
        sample = self._sample
        pointer = "/transcript/events" if sample.get("events") is None else "/events"
        self._walk(self._at.each(pointer, self._events), _Scope())
        self._finish_tools(0)
        if self._has_prompts or self._run.calls:
            self._compare_messages()
        else:
            self._read_messages()
        return not (sample.get("error") or sample.get("limit") or self._is_cut_short)

    def _walk(self, events: Iterator[Record], outer: _Scope) -> None:
        for at, event in events:
            try:
                self._event(at.when(event.get("timestamp")), event, self._spans.get(event.get("span_id"), outer))
            except SHAPE_ERRORS as error:
                self._run.reject(at, event, error)

    def _event(self, at: Origin, event: dict[str, Any], scope: _Scope) -> None:
        kind = event["event"]
        if kind == "span_begin":
            self._spans[event["id"]] = self._scope_of(event, self._spans.get(event.get("parent_id"), scope))
        elif kind == "span_end":
            self._open_main_spans.discard(event.get("id"))
        elif kind == "step":  # what older versions have in place of spans
            if event.get("type") in _SCORING:
                self._in_scoring_step = event.get("action") == "begin"
        elif kind in keys.BOOKKEEPING or scope.is_scoring or self._in_scoring_step:
            return
        elif kind == "model":
            self._model(at.by(scope.agent), event, scope)
        elif kind == "tool":
            self._tool(at.by(scope.agent), event, scope)
        elif kind == "subtask":
            self._walk(at.each("/events", event.get("events") or []), scope.below(event.get("name")))
        elif kind == "approval":
            if event.get("decision") == "modify" and event.get("modified"):
                self._modified[event["call"]["id"]] = event["modified"]
        elif kind == "compaction":
            self._run.compaction(at.by(scope.agent))
        elif kind == "sample_limit":
            self._is_cut_short |= scope.agent is None
        else:
            self._run.unread(at, kind, event)

    def _scope_of(self, span: dict[str, Any], parent: _Scope) -> _Scope:
        """The main agent is the outermost one that replies first, or of several that run side by side, the first."""
        kind, name = span.get("type"), span.get("name")
        if kind in _SCORING:
            return parent._replace(is_scoring=True)
        has_main = self._main_has_replied or self._open_main_spans
        if kind == "agent" and not parent.depth and (not has_main or name == self._main_name):
            self._main_name = name
            self._open_main_spans.add(span["id"])
            return parent._replace(depth=1)
        return parent.below(name) if kind in _NESTING else parent

    def _model(self, at: Origin, event: dict[str, Any], scope: _Scope) -> None:
        account_quietly(self._run, at, event, keys.MODEL_EVENT)
        self._finish_tools(scope.depth)
        choices = event["output"].get("choices") or []
        if at.agent is None and event.get("role") and event["role"] not in self._main_roles:
            at = at.by(event["role"])  # such as a simulated user
        self._prompt(at, event)
        if event.get("pending") or event.get("error") or not choices:
            self._is_cut_short |= at.agent is None
            return
        message, reason = choices[0]["message"], choices[0].get("stop_reason")
        done = at.inside("/output/choices/0/message").when(event.get("completed"))
        self._dialogue.reply(done, message, event.get("model"), usage_of(event["output"].get("usage")))
        if is_for_calls(reason) and not message.get("tool_calls"):
            self._run.stopped_for_no_call(done)
        if at.agent is None:
            self._main_has_replied, self._is_cut_short = True, is_cut_short(reason)

    @cached_property
    def _main_roles(self) -> set[Any]:
        """The model roles that have a reply among the sample's messages."""
        ids = {message.get("id") for _, message in self._messages} - {None}
        events = self._sample.get("events") or ()
        return {one.get("role") for one in events if dig(one, "output", "choices", 0, "message", "id") in ids}

    def _prompt(self, at: Origin, event: dict[str, Any]) -> None:
        if not self._has_prompts:
            self._run.offers(at, [tool.get("name") for tool in event.get("tools") or ()])
            if at.agent is not None:
                self._tell_input(at)
        self._has_prompts = True
        self._dialogue.record_requests(at.agent)
        messages = list(at.each("/input", event.get("input") or [])) or list(self._new_in_pool(at, event))
        self._dialogue.prompt(messages, follows_handoff=self._follows_handoff)
        self._follows_handoff &= at.agent is not None

    def _tell_input(self, at: Origin) -> None:
        given, inner = self._sample.get("input"), self._at.inside("/input").when(at.time)
        messages = list(inner.each("", given)) if type(given) is list else [(inner, {"role": "user", "content": given})]
        self._dialogue.prompt(messages)

    def _new_in_pool(self, at: Origin, event: dict[str, Any]) -> Iterator[Record]:
        """Newer versions keep each message once, and give a prompt as ranges of those."""
        outer = self._at.when(at.time).by(at.agent)
        for start, end in event.get("input_refs") or ():
            if not 0 <= start <= end <= len(self._pool):
                raise MalformedError('"input_refs" points past the pool of messages')
            while (start := self._was_pooled.find(0, start, end)) >= 0:
                self._was_pooled[start] = 1
                yield outer.inside(f"{self._pool_pointer}/{start}"), self._pool[start]

    def _tool(self, at: Origin, event: dict[str, Any], scope: _Scope) -> None:
        account_quietly(self._run, at, event, keys.TOOL_EVENT)
        self._finish_tools(scope.depth)
        if asked := self._dialogue.take_request(event.get("id"), at.agent):
            at = at.by(asked.agent)
        ran = self._modified.pop(event.get("id"), event)
        call = self._dialogue.call(at, {**ran, "id": event.get("id")})
        if not event.get("pending"):
            self._running.append((scope.depth, at.when(event.get("completed")), call, event))
        self._walk(at.each("/events", event.get("events") or []), scope.below(event.get("agent") or call.tool))
        self._follows_handoff |= bool(event.get("agent")) and at.agent is None

    def _finish_tools(self, depth: int) -> None:
        while self._running and self._running[-1][0] >= depth:
            _, at, call, event = self._running.pop()
            self._dialogue.answer(at, call, event, event.get("result"), is_flagged=True)

    def _compare_messages(self) -> None:
        """They have the last results of an agent that runs its own tools."""
        self._dialogue.record_all_requests()
        self._dialogue.prompt(self._messages, follows_handoff=self._follows_handoff)
        for at, message in self._messages:
            requests = () if message.get("source") == "input" else message.get("tool_calls") or ()
            if any(request.get("id") not in self._dialogue.call_ids for request in requests):
                self._run.lacks("tool_calls", _NOT_IN_EVENTS, "Check the sample's messages as a list, too.", at)

    def _read_messages(self) -> None:
        """For a sample that was saved without events, or whose solver calls no model through Inspect."""
        dialogue = self._dialogue
        for at, message in self._messages:
            if message["role"] in ("assistant", "tool") and message.get("source") == "input":
                self._run.aside(at, "an example", message.get("content"))
            elif message["role"] == "assistant":
                dialogue.reply(at, message, message.get("model"), InspectUsage())
            else:
                dialogue.record_requests(None)
                dialogue.hear(at, message)
        dialogue.record_requests(None)
        if self._run.turns:
            self._run.totals(self._at, *total_of(self._sample.get("model_usage")), self._sample.get("total_time"))
            self._run.lacks("compactions", "this sample has no events")
            self._is_cut_short |= is_cut_short(dig(self._sample, "output", "choices", 0, "stop_reason"))


def _run_by_events(events: Any) -> set[str]:
    """The ids of the calls that have a tool event for each time that they were asked for."""
    asked: Counter[str] = Counter()
    ran: Counter[str] = Counter()
    for event in events if type(events) is list else ():
        if (kind := dig(event, "event")) == "tool" and type(call_id := event.get("id")) is str:
            ran[call_id] += 1
        elif kind == "model" and type(calls := dig(event, "output", "choices", 0, "message", "tool_calls")) is list:
            asked.update(call_id for call in calls if type(call_id := dig(call, "id")) is str)
    return {call_id for call_id, count in asked.items() if ran[call_id] >= count}
