"""What is said and called in one sample. A step may show in an event, in every later prompt and in `messages`."""

import re
from collections import Counter
from collections.abc import Container
from typing import Any

from tracecheck._util.values import dig, map_strings
from tracecheck.formats.inspect_ai import keys
from tracecheck.formats.inspect_ai.usage import InspectUsage
from tracecheck.formats.shared.leftovers import account_quietly, returned, spoken
from tracecheck.inputs.documents import Record
from tracecheck.trace.events import Call
from tracecheck.trace.gaps import Aspect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_PROTOCOLS = ("attachment://", "tc://")
_IS_HASH = re.compile("[0-9a-f]{32}").fullmatch
_NO_ATTACHMENT = "it refers to an attachment that is not in the file"
_NEVER_RAN = ("approval", "parsing")
_WITHOUT_EXIT_CODE = frozenset({"bash", "bash_session", "python"})
_NO_EXIT_CODES = "Inspect's bash and python tools record no exit code, so a command that failed may count as a success"
_NUDGE = "Please proceed to the next step using your best judgement"


class SampleDialogue:
    def __init__(self, run: Recorder, attachments: dict[str, str], run_by_events: Container[Any]) -> None:
        self._run = run
        self._attachments = attachments
        self._run_by_events = run_by_events
        self.call_ids: set[Any] = set()
        # What ran may differ from what was asked for, so a request waits for its event.
        self._requests: dict[str | None, list[Record]] = {}
        self._without_event: Counter[Any] = Counter()
        self._heard: set[Any] = set()

    def reply(self, at: Origin, message: dict[str, Any], model: Any, usage: InspectUsage) -> None:
        run, content = self._run, message.get("content")
        self.record_requests(at.agent)
        account_quietly(run, at, message, keys.MESSAGE)
        # The tools that the provider ran come first, so that the answer stays the final text.
        for block in content if type(content) is list else ():
            if block.get("type") == "tool_use":
                tool = block["name"] if block.get("tool_type") == "mcp_call" else block["tool_type"]
                self.answer(at, self.call(at, {**block, "function": tool}), block, block.get("result"), is_flagged=True)
        run.turn(at, self._text(at, message, "model_text"), model, *usage)
        self._requests.setdefault(at.agent, []).extend(at.each("/tool_calls", message.get("tool_calls") or []))

    def call(self, at: Origin, request: dict[str, Any]) -> Call:
        """Of a tool event, or of a request that has none."""
        call_id = request.get("id")
        self.call_ids.add(call_id)
        args = None if request.get("parse_error") else self._resolved(request.get("arguments"), "tool_calls")
        return self._run.call(at, request["function"], args, call_id)

    def take_request(self, call_id: Any, agent: str | None) -> Origin | None:
        """Agents may use the same ids, so this agent's come first."""
        for requests in (self._requests.get(agent, []), *self._requests.values()):
            for index, (at, request) in enumerate(requests):
                if request.get("id") == call_id:
                    del requests[index]
                    return at
        return None

    def record_requests(self, agent: str | None) -> None:
        """Those with no event were cut off, or were run by an agent outside Inspect.

        Where loops run side by side, one may ask the model again before another's tools have run.
        """
        for at, request in self._requests.pop(agent, ()):
            if request.get("id") in self._run_by_events:
                self._requests.setdefault(agent, []).append((at, request))
            else:
                self._without_event[self.call(at, request).id] += 1

    def record_all_requests(self) -> None:
        self._run_by_events = ()
        for agent in list(self._requests):
            self.record_requests(agent)

    def answer(self, at: Origin, call: Any, holder: dict[str, Any], output: Any, *, is_flagged: bool) -> None:
        """`holder` is the event, the message or the block that has the error, if any."""
        run, error = self._run, holder.get("error") or holder.get("tool_error")
        if error or holder.get("failed"):
            text = self._resolved(dig(error, "message") or error or "", "tool_outputs")
            run.result(at, call, returned(run, at, text), False, denied=dig(error, "type") in _NEVER_RAN or None)
            return
        if is_flagged and holder.get("function") in _WITHOUT_EXIT_CODE:
            run.file.warn(at.line, _NO_EXIT_CODES)
            is_flagged = False
        output = self._resolved(output, "tool_outputs")
        run.result(at, call, None if output is None else returned(run, at, _plain(output)), is_flagged or None)

    def prompt(self, messages: list[Record], *, follows_handoff: bool = False) -> None:
        """Take in what is new. Before the last reply, a known text is history even under a new id."""
        last_reply = max((index for index, (_, one) in enumerate(messages) if one["role"] == "assistant"), default=-1)
        for index, (at, message) in enumerate(messages):
            role = message["role"]
            if role == "tool":
                # Ids may repeat, and then only the latest result can answer an open call.
                if index > last_reply and self._without_event[message.get("tool_call_id")]:
                    self._without_event[message.get("tool_call_id")] -= 1
                    self.hear(at, message)
            elif role != "assistant":
                said = (role, str(self._resolved(message.get("content"), "user")))
                identity = message.get("id") or (said, index)
                if identity not in self._heard and (said not in self._heard or 0 <= last_reply < index):
                    self.hear(at, message, is_relayed=follows_handoff)
                self._heard.update((identity, said))

    def hear(self, at: Origin, message: dict[str, Any], *, is_relayed: bool = False) -> None:
        """A message that is not a reply. A handoff passes on its agent's results as if the user had said them."""
        run, role = self._run, message["role"]
        account_quietly(run, at, message, keys.MESSAGE)
        if role == "tool":
            self.answer(at, message.get("tool_call_id"), message, message.get("content"), is_flagged=False)
            return
        text = self._text(at, message, "user")
        if role == "system" or text.lstrip().startswith(_NUDGE):
            run.system(at, text)
        elif role != "user":
            run.unknown_role(at, str(role), message)
        elif at.agent or message.get("tool_call_id") or (is_relayed and not message.get("source")):
            run.aside(at, "another agent's message", text)
        else:
            run.user(at, text)

    def _text(self, at: Origin, message: dict[str, Any], aspect: Aspect) -> str:
        content = _plain(self._resolved(message.get("content"), aspect))
        return spoken(self._run, at, content, message.get("role"))

    def _resolved(self, value: Any, aspect: Aspect) -> Any:
        def resolve(text: str) -> str:
            if not text.startswith(_PROTOCOLS):
                return text
            name = text.partition("://")[2]
            if name not in self._attachments and _IS_HASH(name):
                self._run.lacks(aspect, _NO_ATTACHMENT, "Check the whole log.")
            return self._attachments.get(name, text)

        return resolve(value) if type(value) is str else map_strings(value, resolve)


def _plain(content: Any) -> Any:
    """Without the provider's calls, its opaque data and its encrypted thoughts."""
    if type(content) is not list:
        return content
    blocks = []
    for block in content:
        kind = dig(block, "type")
        if kind == "text":
            blocks.append(block["text"])
        elif kind == "reasoning":
            blocks.append({"type": kind, "text": block.get("summary" if block.get("redacted") else "reasoning")})
        elif kind in ("image", "audio", "video", "document"):
            blocks.append({"type": kind})
        elif kind != "tool_use":
            blocks.append(block)
    return blocks
