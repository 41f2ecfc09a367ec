"""The messages of one OpenCode session. A reply is a list of steps, and each step is one model call."""

from collections.abc import Callable
from typing import Any

from tracecheck._util.values import compact, dig
from tracecheck.formats.messages.stops import is_cut_short, is_for_calls
from tracecheck.formats.opencode import keys
from tracecheck.formats.opencode.tools import answer, arguments_of, never_ran, start_of
from tracecheck.inputs.documents import Record
from tracecheck.trace.malformed import list_at, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

# Given the place and the part of a `task` call, it reads the subagent's steps into the run.
ReadSubagent = Callable[[Origin, Any], None]
_RUN_BY_THE_USER = "The following tool was executed by the user"
_SANITISED = "this export was sanitised"


class OpenCodeSession:
    """`ended` is None until something says how the latest step stopped."""

    def __init__(self, run: Recorder, read_subagent: ReadSubagent) -> None:
        self.run = run
        self.ended: bool | None = None
        self._read_subagent = read_subagent
        self._is_users_command = False
        self._info: Any = {}
        self._start: Origin | None = None
        self._texts: list[str] = []
        self._tools: list[Record] = []

    @property
    def is_in_step(self) -> bool:
        return self._start is not None or bool(self._tools)

    def message(self, at: Origin, message: Any) -> None:
        info, run = message["info"], self.run
        at = at.when(dig(info, "time", "created"))
        run.account(at, message, keys.MESSAGE)
        parts = list(at.each("/parts", list_at(message, "parts")))
        if info["role"] == "user":
            self._prompt(at, info, parts)
        elif info["role"] != "assistant":
            run.unknown_role(at, info["role"], message)
        elif self._is_users_command and not any(part["type"] == "step-start" for _, part in parts):
            run.aside(at, "a command that the user ran", [part.get("state") for _, part in parts])
        else:
            self._reply(at, info, parts)

    def part(self, at: Origin, part: Any) -> None:
        """Of a reply."""
        kind = part["type"]
        if not self._is_known(at, part):
            return
        if kind == "step-start":
            self.release(at)
            self._start = at
        elif kind == "step-finish":
            self._start = self._start or at
            self.release(at, part)
        elif kind == "tool":
            self._tools.append((at, part))
        elif kind == "text" and not part.get("synthetic"):
            self._texts.append(self._text(at, part))
            self._start = self._start or at
        else:
            self._set_aside(at, part)

    def release(self, at: Origin, finish: Any = None) -> None:
        """Record the step so far. `finish` has its usage, and the reason why it stopped."""
        start, text, tools = self._start, "\n".join(self._texts), self._tools
        self._start, self._texts, self._tools = None, [], []
        if start is None and not tools:
            return
        run, finish = self.run, finish or {}
        if self._info.get("summary") is True:
            run.aside(at, "a summary", text)
            text = ""
        elif "structured" in self._info and not text and not tools:
            text = compact(self._info["structured"])
        usage = _tokens(finish.get("tokens"), self._info.get("providerID"))
        is_from_model = start is not None or usage[0] != 0  # a slash command starts its subagent without asking one
        if is_from_model:
            place = (start or tools[0][0]) if tools else (start or at).when(self._finish_time(at))
            run.turn(place, text, self._info.get("modelID"), *usage, finish.get("cost") or None)
        self._calls(tools)
        reason = finish.get("reason") or finish.get("finish")
        if reason is None or reason in ("unknown", "other"):
            self.ended = None
        else:
            is_answer = bool(tools) and tools[-1][1].get("tool") == "StructuredOutput"
            self.ended = is_answer or not (is_cut_short(reason) or is_for_calls(reason))

    def _finish_time(self, at: Origin) -> Any:
        return dig(self._info, "time", "completed") or at.time

    def _prompt(self, at: Origin, info: Any, parts: list[Record]) -> None:
        run, texts = self.run, []
        self._is_users_command = False
        if type(info.get("system")) is str:
            run.system(at, info["system"])
        for inner, part in parts:
            kind = part["type"]
            if kind == "tool":
                run.unread(inner, kind, part)
            elif not self._is_known(inner, part):
                continue
            elif kind == "subtask":
                texts.append(part["prompt"])
            elif kind == "text" and not (part.get("synthetic") or part.get("ignored")):
                texts.append(self._text(inner, part))
            else:
                self._is_users_command |= part.get("text") == _RUN_BY_THE_USER
                self._set_aside(inner, part)
        if not texts:
            return
        self.ended = False
        if at.agent != run.start.at.agent:
            run.aside(at, "the prompt of a subagent", texts)
        else:
            (run.user if at.agent is None else run.system)(at, "\n".join(texts))

    def _reply(self, at: Origin, info: Any, parts: list[Record]) -> None:
        self._info = info
        kinds = [part["type"] for _, part in parts]
        for inner, part in parts:
            if self._tools and part["type"] == "text" and "step-start" not in kinds:
                self.release(at)
            if part["type"] != "step-finish" or "tokens" in part:
                self.part(inner, part)
        # A step that is still open takes the message's usage, unless that may be an earlier step's.
        self.release(at, info if kinds.count("step-start") < 2 else None)
        if info.get("error"):
            self.run.aside(at, "an error", info["error"])
            self.ended = False
        elif not parts or ("tokens" in info and "time" in info and "completed" not in info["time"]):
            self.ended = False
        elif info.get("summary") is True and at.agent == self.run.start.at.agent:
            self.run.compaction(at)
        self._info = {}

    def _calls(self, tools: list[Record]) -> None:
        """The calls of one step run side by side, so their results follow in the order in which they came."""
        run, made = self.run, []
        for at, part in tools:
            state = part["state"]
            began = at.when(start_of(state, run.meta.get("version")))
            call = run.call(began, part["tool"], arguments_of(state), part.get("callID"))
            made.append((at.when(dig(state, "time", "end")), part, call))
        if len(made) > 1:
            made.sort(key=lambda one: one[0].seconds or float("inf"))
        for at, part, call in made:
            if call.tool == "task" and not never_ran(call.tool, part["state"]):
                self._read_subagent(at, part)
            answer(run, at, call, part["state"])

    def _is_known(self, at: Origin, part: Any) -> bool:
        known = keys.PARTS.get(part["type"])
        if known is None:
            self.run.unread(at, part["type"], part)
        else:
            self.run.account(at, part, known)
        return known is not None

    def _text(self, at: Origin, part: Any) -> str:
        text: str = part["text"]
        if text.startswith("[redacted:text:"):
            for aspect in ("user", "model_text", "tool_outputs"):
                self.run.lacks(aspect, _SANITISED, "Export the session without --sanitize.", at)
        return text

    def _set_aside(self, at: Origin, part: Any) -> None:
        kind = part["type"]
        if kind in ("reasoning", "text"):
            self.run.aside(at, "a thought" if kind == "reasoning" else "injected text", part.get("text"))
        elif kind == "file" and not part.get("url", "").startswith("data:"):
            self.run.aside(at, "an attachment", part.get("url"))


def _tokens(tokens: Any, provider: Any) -> tuple[int | None, int | None, int | None]:
    """In, out and cached. Whether `output` includes `reasoning` varies with the version, and the total tells."""
    if type(tokens) is not dict or tokens.get("input") is None or tokens.get("output") is None:
        return None, None, None
    cache = tokens.get("cache") or {}
    fresh, written, thought, total, cached, stored = (
        token_count(count) or 0
        for count in (*map(tokens.get, ("input", "output", "reasoning", "total")), *map(cache.get, ("read", "write")))
    )
    read = fresh + cached + stored
    is_apart = total >= read + written + thought if total else thought > written or "google" in str(provider)
    return read, written + thought if is_apart else written, cached
