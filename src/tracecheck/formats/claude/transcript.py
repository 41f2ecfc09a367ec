"""The assistant and user lines of one run, which transcripts and streams write alike."""

from typing import Any

from tracecheck.formats.claude.backlog import MAX_HELD, Backlog, Response
from tracecheck.formats.claude.prompts import INTERRUPT, is_injected, split_context
from tracecheck.formats.messages.content import parts_of_block
from tracecheck.formats.messages.parts import Answer, Part, Request, Unread, Unspoken, tell_note
from tracecheck.trace.malformed import SHAPE_ERRORS, expect, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

# A thread is MAIN, a subagent's id, or UNNAMED for subagents that the file does not tell apart.
MAIN = None
UNNAMED = ""
REMEMBERED_RESPONSES = 500
_SPAWN_TOOLS = frozenset({"Task", "Agent"})
_UNATTENDED_MODES = ("bypassPermissions", "auto", "dontAsk")
_SUBAGENT_ELSEWHERE = "a subagent was started whose steps may not be in this file; only those that are were checked"
_LATE_TEXT = "a response went on after it was counted, so its later text was not checked"
_LATE_TOKENS = "a response went on after it was counted, so the output tokens of its run are too low"


class Transcript:
    def __init__(self, run: Recorder, trusts_output: bool) -> None:
        self.run = run
        self.backlog = Backlog(run, trusts_output)
        self.responses = self.subagent_responses = 0
        self.has_prompt = self.broke_off = False
        self._events = self.backlog.events
        self._recent: dict[Any, Response] = {}
        self._older: dict[Any, Response] = {}
        self._open: dict[Any, Response] = {}
        self._unnamed: list[Response] = []
        self._spawned: dict[Any, int] = {}  # by call id, the responses of subagents before that call
        self._repeated_calls: set[Any] = set()
        self._subagent_spoke_last = False

    def assistant(self, at: Origin, record: dict[str, Any], thread: Any) -> None:
        if thread is not MAIN and MAIN in self._open:
            at = at.by(thread or "subagent")
        message = record["message"]
        content = message["content"]
        if type(content) is not list:
            expect(content, str, "content")
            content = [{"type": "text", "text": content or ""}]
        key = message.get("id")
        response = self._recent.get(key) or self._older.get(key) or self._begin(at, record, thread, key)
        for index, block in enumerate(content):
            try:
                for part in parts_of_block(block):
                    if type(part) is str:
                        self._add_text(at, response, part)
                    elif type(part) is Request:
                        self._call(at.inside(f"/message/content/{index}"), part, response.call_ids)
                    else:
                        self._other_part(at.inside(f"/message/content/{index}"), part, record)
            except SHAPE_ERRORS as error:
                self.run.reject(at.inside(f"/message/content/{index}"), block, error)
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

    def user(self, at: Origin, record: dict[str, Any], thread: Any) -> None:
        content = record["message"]["content"]
        if type(content) is str:
            self.say(at, record, content, thread is MAIN)
        elif type(content) is list:
            texts, answers = [], 0
            for index, block in enumerate(content):
                inner = at.inside(f"/message/content/{index}")
                try:
                    for part in parts_of_block(block):
                        if type(part) is str:
                            texts.append(part)
                        else:
                            answers += type(part) is Answer
                            self._other_part(inner, part, record)
                except SHAPE_ERRORS as error:
                    self.run.reject(inner, block, error)
            if answers < len(content):
                self.say(at, record, "\n".join(filter(None, texts)), thread is MAIN and not answers)
        else:
            expect(content, str, "content")
            self.say(at, record, "", thread is MAIN)
        if len(self._events) > MAX_HELD:
            self.backlog.release()

    def say(self, at: Origin, record: dict[str, Any], text: str, may_be_typed: bool) -> None:
        if may_be_typed and not is_injected(record, text):
            context, typed = split_context(text) if "<" in text else ("", text)
            if context:
                self._hold(self.run.system, at, context)
            if typed or not context:
                self.has_prompt = True
                self._hold(self.run.user, at, typed)
        else:
            self.broke_off |= text.startswith(INTERRUPT) and (may_be_typed or MAIN not in self._open)
            self._hold(self.run.system, at, text)

    def compaction(self, at: Origin) -> None:
        self._hold(self.run.compaction, at)

    def set_mode(self, at: Origin, mode: Any) -> None:
        self._hold(self._note_mode, at, mode)

    def flush(self) -> None:
        """Push all that is held: no response will grow any more."""
        reply = self._open.get(MAIN)
        if self._subagent_spoke_last and reply is not None and not reply.call_ids:
            self.backlog.move_to_end(reply)  # a background subagent's last words are not the run's answer
        self.backlog.release(keep=0)

    def close(self, ended: bool | None) -> None:
        self.flush()
        if self.backlog.late_output:
            self.run.file.warn(self.run.last.line, _LATE_TOKENS)
        self.run.close(ended)

    def _hold(self, push: Any, *event: Any) -> None:
        self._events.append((push, event))
        self.backlog.release()

    def _note_mode(self, at: Origin, mode: Any) -> None:
        if self.run.meta.get("auto") is not (auto := mode in _UNATTENDED_MODES):
            self.run.add_meta({"auto": auto})

    def _begin(self, at: Origin, record: dict[str, Any], thread: Any, key: Any) -> Response:
        model = record["message"].get("model")
        response = Response(at, model)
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

    def _add_text(self, at: Origin, response: Response, text: str) -> None:
        texts = response.texts
        if text and not (texts and text in texts[-8:]):  # some writers repeat a response's earlier blocks
            texts.append(text)
            if response.is_pushed:
                self.run.file.warn(at.line, _LATE_TEXT)

    def _call(self, at: Origin, request: Request, ids_in_response: set[Any]) -> None:
        if request.id in ids_in_response and request.id is not None:
            self._repeated_calls.add(request.id)
            return
        ids_in_response.add(request.id)
        if request.tool in _SPAWN_TOOLS:
            self._spawned[request.id] = self.subagent_responses
        self._events.append((self.run.call, (at, request.tool, request.args, request.id)))

    def _other_part(self, at: Origin, part: Part, record: dict[str, Any]) -> None:
        if type(part) is Answer:
            self._result(at, part, record.get("toolUseResult") or record.get("tool_use_result"))
        elif type(part) is Request:
            self._call(at, part, set())
        elif isinstance(part, Unread | Unspoken):
            tell_note(at, part, self.run)
        else:
            self.compaction(at)

    def _result(self, at: Origin, answer: Answer, detail: Any) -> None:
        """Claude Code flags every failure, so no flag is a success."""
        call_id, ok = answer.id, answer.ok is not False
        if call_id is None:
            raise KeyError("tool_use_id")
        push = self.run.result
        if call_id in self._repeated_calls:
            self._repeated_calls.remove(call_id)
            push = self._answer_if_open
        self._events.append((push, (at, call_id, answer.output, ok, detail)))
        if call_id in self._spawned:
            if last := self._open.pop(call_id, None):
                last.is_open = False
            if self._spawned.pop(call_id) == self.subagent_responses and ok:
                self.run.file.warn(at.line, _SUBAGENT_ELSEWHERE)

    def _answer_if_open(
        self, at: Origin, call_id: Any, output: Any, ok: bool | None = None, detail: Any = None
    ) -> None:
        """A call that was written twice may have its result written twice too."""
        if self.run.is_open(call_id):
            self.run.result(at, call_id, output, ok, detail)
