"""A task's api_conversation_history.json. Calls may be blocks or tags in the text, and results blocks or user text."""

import re
from collections import deque
from typing import Any

from tracecheck._util.values import decoded, dig
from tracecheck.formats.base import Reader
from tracecheck.formats.cline import is_for_display
from tracecheck.formats.cline.markup import between, calls_in
from tracecheck.formats.cline.results import HEADER, SKIPPED, SPEAKING, outcome_of, users_words
from tracecheck.formats.messages.content import parts_of, request_of
from tracecheck.formats.messages.parts import Answer, Part, Request, Unread, Unspoken, spoken_by, tell_note
from tracecheck.formats.shared.leftovers import returned, spoken
from tracecheck.trace.events import Call
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.todos import todos_of
from tracecheck.trace.unread import KnownKeys

NO_EXIT_CODES = "this version of Cline gives no exit code for a command, so it counts as a success"
_ONLY_FOR_DISPLAY = (
    "this is the ui_messages.json of a Cline or Roo Code task, which has only what the editor displayed; "
    "check the api_conversation_history.json beside it"
)
_KEYS = KnownKeys(
    "role content ts id modelInfo metrics tool_calls tool_call_id reasoning_details reasoning_content"
    " isSummary condenseId condenseParent isTruncationMarker truncationId truncationParent"
)
_FOLDER = re.compile(r"\n# Current (?:Working|Workspace) Directory \((?!Primary: )(.+)\) Files\n").search
_IS_INJECTED = re.compile(r"\s*(?:[#<\[]|\(The user did not|Files attached by the user|The user provided )").match
_INTERRUPTED = re.compile(r"\[Response interrupted by (?:API Error|user)\]\s*\Z|\AFailure: I did not provide a").search


class ClineReader(Reader):
    """Each array is a task."""

    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._task: _ClineTask | None = None
        self._array = 0
        self._has_refused = False

    def read(self, at: Origin, record: Any) -> None:
        if is_for_display(record):
            if not self._has_refused:
                self.file.error(None, _ONLY_FOR_DISPLAY)
            self._has_refused = True
        elif "role" in record:
            if self._task is None or at.array != self._array:
                self.finish()
                self._task, self._array = _ClineTask(self.file.open_run(at)), at.array
            self._task.message(at.when(record.get("ts")), record)
        elif record.get("type") == "reasoning" and self._task is not None:
            self._task.run.aside(at, "a thought", record.get("summary") or record.get("text"))
        else:
            self.file.unread(at, record.get("type"), record)

    def finish(self) -> None:
        task, self._task = self._task, None
        if task is not None:
            task.settle()
            task.run.close(task.ended)


class _ClineTask:
    def __init__(self, run: Recorder) -> None:
        self.run = run
        self.ended = False
        # The calls of the latest reply that have no result yet, each with the name that the model gave.
        self._waiting: list[tuple[str, Call]] = []

    def message(self, at: Origin, message: Any) -> None:
        run, role = self.run, message["role"]
        run.account(at, message, _KEYS)
        if message.get("isSummary") or message.get("isTruncationMarker"):
            run.compaction(at)
            run.aside(at, "a summary", message.get("content"))
        elif role == "assistant":
            self.settle()
            self._reply(at, message)
        elif role == "user":
            self._user_message(at, message["content"])
        elif role == "tool":
            self._flagged_result(at, Answer(message.get("tool_call_id"), message["content"], None))
        elif role == "system":
            run.system(at, spoken(run, at, message["content"]))
        else:
            run.unknown_role(at, role, message)

    def settle(self) -> None:
        """A call that only spoke to the user needs no result."""
        waiting, self._waiting = self._waiting, []
        for name, call in waiting:
            if name in SPEAKING:
                self.run.result(call.at, call, "", True)
                self._follow(name, call)
            else:
                self.run.give_up_on(call)
                if _starts_subagent(call):
                    self.run.lacks_subagent()

    def _reply(self, at: Origin, message: Any) -> None:
        run, texts, requests = self.run, [], []
        for part in [*parts_of(message.get("content")), *map(request_of, message.get("tool_calls") or ())]:
            if type(part) is str:
                texts.append(part)
            elif isinstance(part, Request):
                requests.append((part.tool, part.args, part.id))
            elif isinstance(part, Unread | Unspoken):
                tell_note(at, spoken_by("assistant", part), run)
            else:
                run.unread(at, "a result in a reply", message)
        text = "\n".join(texts)
        is_cut_off = _INTERRUPTED(text) is not None
        if not requests and "<" in text:
            text, written, stops_in_a_call = calls_in(text)
            requests, is_cut_off = [(name, args, None) for name, args in written], is_cut_off or stops_in_a_call
        run.aside(at, "a thought", message.get("reasoning_content"))
        text = _without_thoughts(run, at, text)
        cost = dig(message, "metrics", "cost") or None
        run.turn(at, text, dig(message, "modelInfo", "modelId"), *_tokens(dig(message, "metrics", "tokens")), cost)
        for name, args, call_id in requests:
            self._waiting.append((name, self._call(at, name, args, call_id)))
        self.ended = not is_cut_off and (not requests or requests[-1][0] in SPEAKING)

    def _call(self, at: Origin, name: Any, args: Any, call_id: Any) -> Call:
        if name == "use_mcp_tool" and dig(args, "server_name") and dig(args, "tool_name"):
            tool = f"mcp__{args['server_name']}__{args['tool_name']}"
            return self.run.call(at, tool, args.get("arguments") or {}, call_id, alias=name)
        return self.run.call(at, name, args, call_id)

    def _user_message(self, at: Origin, content: Any) -> None:
        run, parts = self.run, deque(parts_of(content))
        self.ended = False
        while parts:
            part = parts.popleft()
            if isinstance(part, Answer):
                self._flagged_result(at, part)
            elif isinstance(part, Unread | Unspoken):
                tell_note(at, spoken_by("user", part), run)
            elif not isinstance(part, str):
                run.unread(at, "a call in a user's message", content)
            elif header := HEADER(part):
                output = part[header.end() :]
                if not output and parts and type(parts[0]) is str and not HEADER(parts[0]):
                    output = str(parts.popleft())  # in older versions, the heading is a block of its own
                self._result_as_text(at, header[1], output)
            elif self._waiting and (SKIPPED(part) or _is_bare_result(part, parts)):
                self._result_as_text(at, None, part)
            else:
                self._other_text(at, part)

    def _other_text(self, at: Origin, text: str) -> None:
        run = self.run
        if text.startswith("<environment_details>"):
            if (folder := _FOLDER(text)) and run.meta.get("cwd") != folder[1]:
                run.add_meta({"cwd": folder[1]})
        elif words := users_words(text):
            if self._waiting and self._waiting[0][0] in SPEAKING:
                self._result_as_text(at, None, text)
                return
            run.user(at, words[0])
        elif not _IS_INJECTED(text) and not SKIPPED(text):
            run.user(at, text)
            return
        run.aside(at, "injected text", text)

    def _result_as_text(self, at: Origin, name: str | None, output: str) -> None:
        names = [waiting for waiting, _ in self._waiting]
        if names and (name in names or name is None or name == "subagents" or len(names) == 1):
            self._result(at, names.index(name) if name in names else 0, output, None)
        elif name in SPEAKING:
            self._other_text(at, output)
        else:
            self.run.aside(at, "a result", output)
            self.run.lacks("tool_calls", "a result follows no call that could be read", "", at)

    def _flagged_result(self, at: Origin, answer: Answer) -> None:
        output = "" if answer.output is None else returned(self.run, at, answer.output)
        header = HEADER(output)
        output = output[header.end() :] if header else output
        index = next((index for index, (_, call) in enumerate(self._waiting) if call.id == answer.id), None)
        if index is None:
            self.run.result(at, answer.id, output, answer.ok)
        else:
            self._result(at, index, output, answer.ok)

    def _result(self, at: Origin, index: int, output: str, flag: Any) -> None:
        run, (name, call) = self.run, self._waiting[index]
        outcome = outcome_of(name, output)
        if outcome != "approved":  # an approval with a comment comes before the result
            del self._waiting[index]
        if flag is False or outcome in ("failed", "denied"):
            run.result(at, call, output, False, denied=outcome == "denied")
        elif outcome == "running":
            run.launched(at, call, output)
        elif outcome == "unknown":
            run.result_without_outcome(at, call, output)
        elif outcome != "approved":
            if outcome == "no exit code":
                run.file.warn(at.line, NO_EXIT_CODES)
            run.result(at, call, output, True)
            self._follow(name, call)
        if outcome != "denied" and _starts_subagent(call):
            run.lacks_subagent()
        if name in SPEAKING or outcome in ("denied", "approved") or output.startswith('{"status":"approved"'):
            for words in users_words(output):
                run.user(at, words)

    def _follow(self, name: str, call: Call) -> None:
        """After a call that succeeded. Cline's list of tasks rides on any call."""
        listed = dig(call.args, "todos" if name == "update_todo_list" else "task_progress")
        if listed and (todos := todos_of(decoded(listed))) is not None:
            self.run.todos(call.at, todos)
        if name in ("condense", "summarize_task"):
            self.run.compaction(call.at)


def _starts_subagent(call: Call) -> bool:
    """Cline's own `new_task` has no mode. It ends this task, and hands its context to the next."""
    return call.tool == "use_subagents" or (call.tool == "new_task" and bool(dig(call.args, "mode")))


def _is_bare_result(text: str, rest: deque[Part]) -> bool:
    """Before an image, a result has no heading."""
    return bool(rest) and isinstance(rest[0], Unspoken) and not _IS_INJECTED(text) and not users_words(text)


def _without_thoughts(run: Recorder, at: Origin, text: str) -> str:
    if "</thinking>" not in text:
        return text
    run.aside(at, "a thought", between(text, "thinking"))
    return "".join(piece.partition("<thinking>")[0] for piece in text.split("</thinking>")).strip()


def _tokens(tokens: Any) -> tuple[int | None, int | None, int | None]:
    """`prompt` leaves out what was read from a cache or written to one, and `cached` is both together."""
    if type(tokens) is not dict or (fresh := token_count(tokens.get("prompt"))) is None:
        return None, None, None
    cached = token_count(tokens.get("cached"))
    return fresh + (cached or 0), token_count(tokens.get("completion")), cached
