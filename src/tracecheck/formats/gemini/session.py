"""One Gemini CLI session, as what happened: a rewind or a compaction erases nothing."""

from collections import OrderedDict
from typing import Any

from tracecheck.formats.gemini.parts import outcome_of, spoken_text, usage_of, workspace_in
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

REMEMBERED_IDS = 20_000
SUBAGENT_ELSEWHERE = "a subagent's steps are in another file, and are not part of this run"
EARLIER_HISTORY = "this session starts from a copy of an earlier one, whose calls are not counted"
_FINISHED = frozenset({"success", "error", "cancelled"})
_INJECTED = (
    "<session_context>",
    "<hook_context>",
    "This is the Gemini CLI. We are setting up",
    "System: Please continue.",
)


class Session:
    """The journal writes a response again as its calls finish, so each is held until the next message begins."""

    def __init__(self, run: Recorder) -> None:
        self.run = run
        self._held: tuple[Origin, Any] | None = None
        self._held_id: Any = None
        # Calls and results that are parts of a message. They matter only if `toolCalls` never lists them.
        self._loose: dict[Any, tuple[Origin, dict[str, Any]]] = {}
        self._seen: OrderedDict[Any, None] = OrderedDict()
        self._summary_id: Any = None
        self._may_continue = self._interrupted = False

    def message(self, at: Origin, message: Any) -> None:
        kind = message["type"]
        if kind == "gemini":
            self._response(at, message)
        elif kind == "user":
            self._user(at, message)
        elif kind in ("info", "warning", "error"):
            text = spoken_text(message.get("content"))
            unanswered = kind == "error" and (self._held is None or "API Error" in text)
            self._interrupted |= unanswered or text.startswith("Request cancelled")
        else:
            self.run.unread(at, kind, message)

    def snapshot_message(self, at: Origin, message: Any) -> None:
        """A message of a replaced history: a copy, unless it has usage of its own or opens the session."""
        key = message.get("id")
        if key in self._seen or key == self._held_id:
            return
        opening = self._held is None and not self.run.turns
        if message["type"] == "user" and "<state_snapshot>" in spoken_text(message.get("content")):
            if key != self._summary_id:
                self._summary_id = key
                self._release()
                self.run.compaction(at)
        elif message.get("tokens"):
            if len(self._seen) < REMEMBERED_IDS:  # beyond that, an id that looks new may only be forgotten
                self.message(at, message)
        elif opening and message["type"] == "user":
            self._user(at, {"id": key, "content": spoken_text(message.get("content"))})
        elif opening and message["type"] == "gemini":
            self.run.file.warn(at.line, EARLIER_HISTORY)

    def close(self) -> None:
        self._release()
        self.run.close(ended=False if self._interrupted else None)

    def _response(self, at: Origin, message: Any) -> None:
        key = message.get("id")
        if key is None or key != self._held_id:
            self._release()
            self._interrupted = False
        self._held = (at, message)
        self._held_id = key

    def _user(self, at: Origin, message: Any) -> None:
        content = message.get("content")
        if type(content) is list and self._note_parts(at, content):
            return
        text = spoken_text(content)
        if not (content and self._is_new(message.get("id"))):
            return
        self._release()
        self._may_continue = False
        if text.startswith(_INJECTED):
            if (cwd := workspace_in(text)) and "cwd" not in self.run.meta:
                self.run.add_meta({"cwd": cwd})
            self.run.system(at, text)
        elif self.run.meta.get("kind") == "subagent":
            self.run.system(at, text)
        else:
            self.run.user(at, text)

    def _note_parts(self, at: Origin, parts: list[Any]) -> bool:
        """Whether the message carries calls or results."""
        found = False
        for index, part in enumerate(parts):
            if type(part) is dict and (body := part.get("functionResponse") or part.get("functionCall")):
                found = True
                key = body.get("id") or body["name"]
                if key not in self._loose:
                    self._loose[key] = (
                        at.inside(f"/content/{index}"),
                        {"id": body.get("id"), "name": body["name"]},
                    )
                if "functionCall" in part:
                    self._loose[key][1]["args"] = body.get("args")
                else:
                    self._loose[key][1]["result"] = part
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
                if call["id"] not in self._seen:
                    self._push_call(at, call)

    def _push_response(self, at: Origin, message: Any) -> None:
        key, content, tokens = message.get("id"), message.get("content"), message.get("tokens")
        calls = message.get("toolCalls") or ()
        text = spoken_text(content)
        is_new = self._is_new(key)
        # If a notice comes between a response and its calls, the CLI files them under a message of their own.
        if is_new and not (self._may_continue and calls and not tokens and not text):
            self.run.turn(at, text, message.get("model"), *usage_of(tokens))
        self._may_continue = not calls
        if is_new and type(content) is list:
            self._note_parts(at, content)
        for index, call in enumerate(calls):
            call_id = call.get("id")
            if self._loose:
                self._loose.pop(call_id, None)
                self._loose.pop(call.get("name"), None)
            if self._is_new(call_id or (key, index)) or is_new:
                self._push_call(at.inside(f"/toolCalls/{index}"), call)

    def _push_call(self, at: Origin, call: Any) -> None:
        try:
            tool, result, status = call["name"], call.get("result"), call.get("status")
            started = self.run.call(at, tool, call.get("args"), call.get("id"))
            if result or status in _FINISHED:
                self.run.result(at, started, *outcome_of(tool, result, status))
            if call.get("agentId"):
                self.run.file.warn(at.line, SUBAGENT_ELSEWHERE)
        except SHAPE_ERRORS as error:
            self.run.reject(at, call, error)

    def _is_new(self, key: Any) -> bool:
        seen = self._seen
        if key in seen:
            return False
        if key is not None:
            seen[key] = None
            if len(seen) > REMEMBERED_IDS:
                seen.popitem(last=False)
        return True
