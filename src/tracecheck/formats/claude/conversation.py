"""The assistant and user lines of one run, which transcripts and streams write alike."""

from typing import Any

from tracecheck.formats.base import SHAPE_ERRORS, Reader, expect, text_of
from tracecheck.formats.claude.backlog import MAX_HELD, Backlog
from tracecheck.formats.claude.prompts import INTERRUPT, is_injected, split_context
from tracecheck.formats.claude.response import Response
from tracecheck.formats.claude.tasks import TASK_TOOLS, TaskList
from tracecheck.trace.events import MalformedError
from tracecheck.trace.run import Run, token_count
from tracecheck.trace.todos import todos_in

# A thread is MAIN, a subagent's id, or UNNAMED for subagents that the file does not tell apart.
MAIN = None
UNNAMED = ""
REMEMBERED_RESPONSES = 500
_SPAWN_TOOLS = frozenset({"Task", "Agent"})
_FOLLOWED_TOOLS = _SPAWN_TOOLS | TASK_TOOLS | {"TodoWrite"}
_UNATTENDED_MODES = ("bypassPermissions", "auto", "dontAsk")
_SUBAGENT_ELSEWHERE = "a subagent was started whose steps may not be in this file; only those that are were checked"
_LATE_TEXT = "a response went on after it was counted, so its later text was not checked"
_LATE_TOKENS = "a response went on after it was counted, so the output tokens of its run are too low"


class Conversation:
    def __init__(self, run: Run, reader: Reader, trusts_output: bool) -> None:
        self.run = run
        self.backlog = Backlog(run, reader, trusts_output)
        self.responses = self.subagent_responses = 0
        self.has_prompt = self.broke_off = False
        self._reader = reader
        self._events = self.backlog.events
        self._recent: dict[Any, Response] = {}
        self._older: dict[Any, Response] = {}
        self._open: dict[Any, Response] = {}
        self._unnamed: list[Response] = []
        self._followed: dict[Any, tuple[str, Any, int]] = {}
        self._repeated_calls: set[Any] = set()
        self._tasks = TaskList()
        self._subagent_spoke_last = False

    def assistant(self, line: int, pointer: str, record: dict[str, Any], thread: Any) -> None:
        message = record["message"]
        content = message["content"]
        if type(content) is not list:
            expect(content, str, "content")
            content = [{"type": "text", "text": content or ""}]
        key = message.get("id")
        response = self._recent.get(key) or self._older.get(key) or self._begin(line, pointer, record, thread, key)
        for index, block in enumerate(content):
            try:
                kind = block["type"]
                if kind == "text":
                    self._add_text(line, response, block["text"])
                elif kind == "tool_use" or (kind != "thinking" and _is_call(kind, block)):
                    self._call(line, f"{pointer}/message/content/{index}", block, response)
                elif kind != "thinking":
                    self._other_block(line, f"{pointer}/message/content/{index}", block)
            except SHAPE_ERRORS as error:
                self._reader.reject(line, block, error, f"{pointer}/message/content/{index}")
        if usage := message.get("usage"):
            output = usage.get("output_tokens")
            if type(output) is not int or output < 0:
                output = token_count(output)
            if response.output is None or (output is not None and output >= response.output):
                if response.is_pushed:
                    self.backlog.late_output += (output or 0) - (response.output or 0)
                response.usage = usage
                response.output = output
        if len(self._events) > MAX_HELD:
            self.backlog.release()

    def user(self, line: int, pointer: str, record: dict[str, Any], thread: Any) -> None:
        content = record["message"]["content"]
        if type(content) is str:
            self.say(line, pointer, record, content, thread is MAIN)
        elif type(content) is list:
            said = []
            for index, block in enumerate(content):
                try:
                    if block["type"] == "tool_result":
                        self._result(line, f"{pointer}/message/content/{index}", block, record, thread)
                    else:
                        said.append(block)
                except SHAPE_ERRORS as error:
                    self._reader.reject(line, block, error, f"{pointer}/message/content/{index}")
            if said:
                self.say(line, pointer, record, text_of(said), thread is MAIN and len(said) == len(content))
        else:
            expect(content, str, "content")
            self.say(line, pointer, record, "", thread is MAIN)
        if len(self._events) > MAX_HELD:
            self.backlog.release()

    def say(self, line: int, pointer: str, record: dict[str, Any], text: str, may_be_typed: bool) -> None:
        if may_be_typed and not is_injected(record, text):
            context, typed = split_context(text) if "<" in text else ("", text)
            if context:
                self._hold(self.run.system, line, pointer, context)
            if typed or not context:
                self.has_prompt = True
                self._hold(self.run.user, line, pointer, typed)
        else:
            self.broke_off |= text.startswith(INTERRUPT) and (may_be_typed or MAIN not in self._open)
            self._hold(self.run.system, line, pointer, text)

    def compaction(self, line: int, pointer: str) -> None:
        self._hold(self.run.compaction, line, pointer)

    def set_mode(self, line: int, mode: Any) -> None:
        self._hold(self._note_mode, line, mode)

    def flush(self) -> None:
        """Push all that is held: no response will grow any more."""
        reply = self._open.get(MAIN)
        if self._subagent_spoke_last and reply is not None and not reply.call_ids:
            self.backlog.move_to_end(reply)  # a background subagent's last words are not the run's answer
        self.backlog.release(keep=0)

    def close(self, ended: bool | None) -> None:
        self.flush()
        if self.backlog.late_output:
            self.run.trace.warn(self.run.last_line, _LATE_TOKENS)
        self.run.close(ended)

    def _hold(self, push: Any, *event: Any) -> None:
        self._events.append((push, event))
        self.backlog.release()

    def _note_mode(self, line: int, mode: Any) -> None:
        self.run.meta["auto"] = mode in _UNATTENDED_MODES

    def _begin(self, line: int, pointer: str, record: dict[str, Any], thread: Any, key: Any) -> Response:
        model = record["message"].get("model")
        response = Response(line, pointer, model)
        is_synthetic = model == "<synthetic>"
        if thread is MAIN or MAIN not in self._open:
            self.broke_off = is_synthetic and bool(self.broke_off or record.get("isApiErrorMessage"))
        if is_synthetic:  # Claude Code wrote it, not the model
            return response
        if thread == UNNAMED:
            self._unnamed.append(response)
        else:
            if previous := self._open.get(thread):  # a thread's next response shows that its previous one is whole
                previous.is_open = False
            self._open[thread] = response
            if self._unnamed and thread is MAIN:
                self._close_unnamed()
            self.backlog.release()
        self.responses += 1
        self._subagent_spoke_last = thread is not MAIN
        if thread is not MAIN:
            self.subagent_responses += 1
        if key is not None:
            if len(self._recent) == REMEMBERED_RESPONSES:
                self._forget_older()
            self._recent[key] = response
        self._events.append(response)
        return response

    def _close_unnamed(self) -> None:
        for finished in self._unnamed:
            finished.is_open = False
        self._unnamed.clear()

    def _forget_older(self) -> None:
        self._older, self._recent = self._recent, {}
        self._open = {thread: last for thread, last in self._open.items() if thread is MAIN or not last.is_pushed}
        self._unnamed = [response for response in self._unnamed if not response.is_pushed]

    def _add_text(self, line: int, response: Response, text: Any) -> None:
        if type(text) is not str:
            raise MalformedError('"text" must be a string')
        texts = response.texts
        if text and not (texts and text in texts[-8:]):  # some writers repeat a response's earlier blocks
            texts.append(text)
            if response.is_pushed:
                self.run.trace.warn(line, _LATE_TEXT)

    def _call(self, line: int, pointer: str, block: dict[str, Any], response: Response) -> None:
        tool, args, call_id = block["name"], block.get("input"), block.get("id")
        if call_id in response.call_ids and call_id is not None:
            self._repeated_calls.add(call_id)
            return
        response.call_ids.add(call_id)
        if tool in _FOLLOWED_TOOLS:
            self._followed[call_id] = (tool, args, self.subagent_responses)
        self._events.append((self.run.call, (line, pointer, tool, args, call_id)))

    def _other_block(self, line: int, pointer: str, block: dict[str, Any]) -> None:
        kind, trace = block["type"], self.run.trace
        if kind.endswith("tool_result"):  # of a tool that the API ran itself
            output = block.get("content")
            failed = block.get("is_error") or (type(output) is dict and str(output.get("type")).endswith("_error"))
            self._hold(self.run.result, line, pointer, block["tool_use_id"], text_of(output) or output, not failed)
        elif kind != "redacted_thinking" and kind not in trace.options.ignore_types:
            trace.skip(kind)

    def _result(self, line: int, pointer: str, block: dict[str, Any], record: dict[str, Any], thread: Any) -> None:
        call_id, output, failed = block["tool_use_id"], block.get("content"), block.get("is_error")
        if type(output) is not str and output is not None:
            output = text_of(output)
        if failed is not None and type(failed) is not bool:
            expect(failed, bool, "is_error")
        push = self.run.result
        if call_id in self._repeated_calls:
            self._repeated_calls.remove(call_id)
            push = self._answer_if_open
        self._events.append((push, (line, pointer, call_id, output, not failed)))
        if call_id not in self._followed:
            return
        tool, args, subagent_responses = self._followed.pop(call_id)
        if tool in _SPAWN_TOOLS:
            if last := self._open.pop(call_id, None):
                last.is_open = False
            if not failed and subagent_responses == self.subagent_responses:
                self.run.trace.warn(line, _SUBAGENT_ELSEWHERE)
        elif not failed and not self.run.trace.marks_failed(output):
            if tool in TASK_TOOLS:
                detail = record.get("toolUseResult") or record.get("tool_use_result")
                todos = self._tasks.apply(tool, args, output or "", detail)
            else:  # with TodoWrite, a subagent keeps a list of its own
                todos = todos_in(args) if thread is MAIN or MAIN not in self._open else None
            if todos is not None:
                self._hold(self.run.set_todos, line, pointer, todos)

    def _answer_if_open(self, line: int, pointer: str, call_id: Any, output: Any, ok: bool | None = None) -> None:
        """A call that was written twice may have its result written twice too."""
        if self.run.is_open(call_id):
            self.run.result(line, pointer, call_id, output, ok)


def _is_call(kind: str, block: dict[str, Any]) -> bool:
    return kind.endswith(("tool_use", "_call")) or ("name" in block and "input" in block)
