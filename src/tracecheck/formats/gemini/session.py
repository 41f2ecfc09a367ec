"""One Gemini CLI session, as what happened: a rewind or a compaction erases nothing."""

import re
from collections import OrderedDict
from typing import Any

from tracecheck._util.values import canonical, dig
from tracecheck.formats.gemini import keys
from tracecheck.formats.gemini.parts import is_step, outcome_of, spoken_text, typed_text, usage_of, workspace_in
from tracecheck.formats.gemini.subagents import take_in_subagent
from tracecheck.formats.gemini.tools import QUESTION_TOOL, answer, chosen_labels, ran_subagent
from tracecheck.formats.messages.content import THOUGHT
from tracecheck.formats.shared.launched import LaunchedCalls
from tracecheck.formats.shared.leftovers import account_quietly, spoken
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_REMEMBERED_IDS = 20_000
MESSAGE_TYPES = ("gemini", "user", "info", "warning", "error")
_EARLIER_HISTORY = "this session starts from a copy of an earlier one, whose calls are not counted"
_FINISHED = frozenset({"success", "error", "cancelled"})
_INJECTED = (
    "<session_context>",
    "I ran the following shell command:\n```sh",
    "This is the Gemini CLI. We are setting up",
    "System: Please continue.",
    "System: Potential loop detected",
)
_STOPPED = re.compile(
    r"\W*(?:Request cancelled|Response (?:truncated|stopped) due to|The session has reached the maximum number of turns"
    r"|A potential loop was detected|Agent execution stopped)"
).match


class Session:
    """The journal writes a response again as its calls finish, so each is held until the next message begins."""

    def __init__(self, run: Recorder) -> None:
        self.run = run
        self._held: tuple[Origin, Any] | None = None
        self._held_id: Any = None
        # Calls and results that are parts of a message. They matter only if `toolCalls` never lists them.
        self._loose: dict[Any, tuple[Origin, dict[str, Any]]] = {}
        self._seen: OrderedDict[Any, int | None] = OrderedDict()
        self._launched = LaunchedCalls(run)
        self._summary_id: Any = None
        self._turn_time: Any = None
        self._may_continue = self._interrupted = False

    def message(self, at: Origin, message: Any) -> None:
        kind, at = message["type"], at.when(message.get("timestamp")).by(self.run.start.at.agent)
        if kind == "gemini":
            self._response(at, message)
        elif kind == "user":
            self._user(at, message)
        elif kind in MESSAGE_TYPES:
            self.run.account(at, message, keys.MESSAGE)
            text = spoken(self.run, at, message.get("content"))
            self.run.aside(at, "a notice", text)
            unanswered = kind == "error" and (self._held is None or "API Error" in text)
            self._interrupted |= unanswered or _STOPPED(text) is not None
        else:
            self.run.unread(at, kind, message)

    def snapshot_message(self, at: Origin, message: Any) -> None:
        """A message of a replaced history: a copy, unless it has usage of its own or opens the session."""
        key, kind = message.get("id"), message["type"]
        if kind not in MESSAGE_TYPES:
            self.run.unread(at, kind, message)
            return
        is_copy = key in self._seen or key == self._held_id
        opening = not is_copy and self._held is None and not self.run.turns
        if not is_copy and message.get("tokens"):
            if len(self._seen) < _REMEMBERED_IDS:  # beyond that, an id that looks new may only be forgotten
                self.message(at, message)
            return
        self.run.account(at, message, keys.RESPONSE)
        if not is_copy and kind == "user" and "<state_snapshot>" in (text := spoken_text(message.get("content"))):
            if key != self._summary_id:
                self._summary_id = key
                self._release()
                self.run.compaction(at)
                self.run.aside(at, "a summary", text)
        elif opening and kind == "user":
            self._user(at, {"id": key, "content": self._beside_steps(at, message.get("content"))})
        elif opening and kind == "gemini":
            self.run.file.doubt(at.line, _EARLIER_HISTORY)
            for call in _calls_in(message):
                self._is_new(call.get("id"))
        else:
            self.check_copy(at, message)

    def check_copy(self, at: Origin, message: Any) -> None:
        """A copy of a message should hold no call that the session has not shown."""
        held = [] if self._held is None else [call.get("id") for call in _calls_in(self._held[1])]
        for call in _calls_in(message):
            key = call.get("id")
            is_known = key in self._seen or key in self._loose or key in held
            if not is_known and len(self._seen) < _REMEMBERED_IDS and (key or message.get("id") not in self._seen):
                reason = "a rewritten history holds a call that the session does not show"
                self.run.lacks("tool_calls", reason, "Check the chat file as Gemini CLI saved it, whole.", at)
        self._beside_steps(at, message.get("content"))

    def close(self) -> None:
        self._release()
        self.run.close(ended=False if self._interrupted else None)

    def _response(self, at: Origin, message: Any) -> None:
        self.run.account(at, message, keys.RESPONSE)
        key = message.get("id")
        if key is None or key != self._held_id:
            self._release()
            self._interrupted = False
        self._held = (at, message)
        self._held_id = key

    def _user(self, at: Origin, message: Any) -> None:
        self.run.account(at, message, keys.MESSAGE)
        content = message.get("content")
        if self._note_parts(at, content):
            self.run.aside(at, "injected text", self._beside_steps(at, content))
            return
        if not (content and self._is_new(message.get("id"))):
            return
        text = spoken(self.run, at, content, "user")
        self._release()
        self._may_continue = False
        if text.startswith(_INJECTED):
            if (cwd := workspace_in(text)) and "cwd" not in self.run.meta:
                self.run.add_meta({"cwd": cwd})
            self.run.system(at, text)
        elif self.run.meta.get("kind") == "subagent":
            self.run.system(at, text)
        elif (typed := typed_text(self.run, at, text)) or not text:
            self.run.user(at, typed)

    def _beside_steps(self, at: Origin, content: Any, role: str | None = None) -> str:
        """The text among a message's calls and results."""
        if type(content) is str:
            return content
        return spoken(self.run, at, [part for part in _as_list(content) if not is_step(part)], role)

    def _note_parts(self, at: Origin, content: Any) -> bool:
        """Whether the message carries calls or results."""
        found = False
        for index, part in enumerate(_as_list(content)):
            if is_step(part):
                found = True
                inner, is_call = at.inside(f"/content/{index}"), bool(part.get("functionCall"))
                self.run.account(inner, part, keys.CALL_PART if is_call else keys.RESULT_PART)
                body = part["functionCall" if is_call else "functionResponse"]
                key = body.get("id") or body["name"]
                if is_call and key in self._loose and not body.get("id"):
                    key = inner.pointer, at.line
                if key not in self._loose:
                    self._loose[key] = (inner, {"id": body.get("id"), "name": body["name"]})
                if is_call:
                    self._loose[key][1]["args"] = body.get("args")
                else:
                    self._loose[key][1]["result"] = part
                    if type(response := body.get("response")) is dict and "output" in response:
                        account_quietly(self.run, inner, response, keys.TOOL_RESPONSE)
        return found

    def _release(self) -> None:
        if self._held is not None:
            at, message = self._held
            self._held = self._held_id = None
            try:
                self._push_response(at, message)
            except SHAPE_ERRORS as error:
                self.run.reject(at, message, error)
        if self._loose:
            loose, self._loose = self._loose, {}
            for at, call in loose.values():
                if self._is_new(call["id"]):
                    self._push_call(at, call, call.get("result"))

    def _push_response(self, at: Origin, message: Any) -> None:
        key, content, tokens = message.get("id"), message.get("content"), message.get("tokens")
        calls = message.get("toolCalls") or ()
        text = self._beside_steps(at, content, "assistant")
        is_new = self._is_new(key)
        if is_new:
            self.run.aside(at, THOUGHT, message.get("thoughts"))
        # If a notice comes between a response and its calls, the CLI files them under a message of their own.
        if is_new and not (self._may_continue and calls and not tokens and not text):
            self.run.turn(at, text, message.get("model"), *usage_of(tokens), dig(tokens, "cached"))
            self._turn_time = at.time
        self._may_continue = not calls
        if is_new and type(content) is not str:
            self._note_parts(at, content)
        elif not is_new:
            self.check_copy(at, {"id": key, "content": content})
        for index, call in enumerate(calls):
            call_id, result = call.get("id"), call.get("result")
            if self._loose:
                for name in (call_id, call.get("name")):
                    if (loose := self._loose.pop(name, None)) and not result:
                        result = loose[1].get("result")
            if self._is_new(call_id or (key, index), hash(canonical(call.get("args")))) or is_new:
                self._push_call(at.inside(f"/toolCalls/{index}"), call, result)

    def _push_call(self, at: Origin, call: Any, result: Any) -> None:
        run = self.run
        try:
            tool, status = call["name"], call.get("status")
            started = run.call(at.when(self._turn_time), tool, call.get("args"), call.get("id"))
            is_over = result or status in _FINISHED
            at = at.when(call.get("timestamp"))  # a call's own time is that of its latest status
            output, ok = outcome_of(run, at, result, status) if is_over else (None, None)
            if call.get("agentId") or ran_subagent(tool, output):
                take_in_subagent(run, started, call)
            if is_over:
                answer(run, self._launched, at, started, output, ok)
                for label in chosen_labels(output) if tool == QUESTION_TOOL else ():
                    run.user(at, label, by_button=True)
                    self._interrupted = True  # until the model replies
            elif status == "executing":
                run.launched(at, started, None)
        except SHAPE_ERRORS as error:
            run.reject(at, call, error)

    def _is_new(self, key: Any, args_hash: int | None = None) -> bool:
        """A known id with other arguments is another call."""
        seen = self._seen
        if key in seen and (args_hash is None or seen[key] in (None, args_hash)):
            return False
        if key is not None:
            seen[key] = args_hash
            if len(seen) > _REMEMBERED_IDS:
                seen.popitem(last=False)
        return True


def _as_list(content: Any) -> list[Any]:
    return content if type(content) is list else [content]


def _calls_in(message: Any) -> list[Any]:
    parts = _as_list(message.get("content"))
    return [*(message.get("toolCalls") or ()), *(call for part in parts if (call := dig(part, "functionCall")))]
