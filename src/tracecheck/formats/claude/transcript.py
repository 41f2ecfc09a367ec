"""The assistant and user lines of one run, which transcripts and streams write alike."""

from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.claude import keys
from tracecheck.formats.claude.background import POLLS, STOPS, Background, launched_task
from tracecheck.formats.claude.backlog import MAX_HELD, Backlog, Held, KnownResponses, Response
from tracecheck.formats.claude.folders import WORKTREE_TOOLS, Folders
from tracecheck.formats.claude.prompts import INTERRUPT, chosen_labels, is_injected
from tracecheck.formats.claude.subagents import SPAWN_TOOLS, Subagents
from tracecheck.formats.messages.content import parts_of_block
from tracecheck.formats.messages.context import split_context
from tracecheck.formats.messages.parts import Answer, Note, Part, Request, spoken_by, tell_note
from tracecheck.formats.messages.stops import is_cut_short
from tracecheck.trace.gaps import CONTENT
from tracecheck.trace.malformed import SHAPE_ERRORS, expect, token_count
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import UNNAMED_TOOL, Recorder

# A thread is MAIN, a subagent's id, or UNNAMED for subagents that the file does not tell apart.
MAIN = None
UNNAMED = ""
REMEMBERED_RESPONSES = 500
_WATCHED_TOOLS = POLLS | STOPS | {"AskUserQuestion", *WORKTREE_TOOLS}
_DENIAL_KINDS = ("user-rejected", "permission-rule", "automode-")
UNATTENDED_MODES = ("bypassPermissions", "auto", "dontAsk")
_STARTS_LATE = "this transcript begins with the result of a call that it does not hold, so its start is cut off"
_LATE_TEXT = "a response went on after it was counted, so its later text was not checked"
_LATE_TOKENS = "a response went on after it was counted, so the output tokens of its run are too low"


class Transcript:
    def __init__(self, run: Recorder, trusts_output: bool) -> None:
        self.run = run
        self.backlog = Backlog(run, trusts_output)
        self.responses = self.subagent_responses = 0
        self.has_prompt = self.broke_off = False
        self._events = self.backlog.events
        self._known = KnownResponses()
        self._open: dict[Any, Response] = {}
        self._unnamed: list[Response] = []
        self.background = Background(run)
        self.folders = Folders(run, self.backlog)
        self.subagents = Subagents(run, self.backlog, self._known)
        self._watched: dict[Any, Request] = {}  # open calls whose results say more than their own outcome
        self._said: set[int] = set()
        self._said_earlier: set[int] = set()
        self._repeated_calls: set[Any] = set()
        self._subagent_spoke_last = False

    def assistant(self, at: Origin, record: dict[str, Any], thread: Any) -> None:
        if thread is not MAIN and at.agent is None:
            at = at.by(record.get("subagent_type") or self.subagents.name_of(thread))
        message = record["message"]
        content = message["content"]
        if not (keys.LINE.issuperset(record) and keys.MESSAGE.issuperset(message)):
            self.run.account(at, record, keys.SPOKEN)
        if type(content) is not list:
            expect(content, str, "content")
            content = [{"type": "text", "text": content or ""}]
        key = message.get("id")
        response = self._known.recent.get(key) or self._known.older.get(key) or self._begin(at, record, thread, key)
        for index, block in enumerate(content):
            try:
                for part in parts_of_block(block):
                    if type(part) is str:
                        self._add_text(at, response, part)
                    elif type(part) is Request:
                        self._call(at.inside(f"/message/content/{index}"), part, response.calls)
                    else:
                        self._other_part(at.inside(f"/message/content/{index}"), part, record)
            except SHAPE_ERRORS as error:
                self.run.reject(at.inside(f"/message/content/{index}"), block, error)
        if (stop := message.get("stop_reason")) is not None:
            response.stop_reason = stop
            self.broke_off |= is_cut_short(stop) and response is self._open.get(MAIN, response)
        if usage := message.get("usage"):
            output = usage.get("output_tokens")
            if type(output) is not int or output < 0:
                output = token_count(output)
            if response.output is None or (output is not None and output >= response.output):
                if response.is_pushed:
                    self.backlog.late_output += (output or 0) - (response.output or 0)
                response.usage = usage
                response.output = output
                response.cost = record.get("costUSD") or None
        if len(self._events) > MAX_HELD:
            self.backlog.release()

    def user(self, at: Origin, record: dict[str, Any], thread: Any) -> None:
        if thread is not MAIN and at.agent is None:
            at = at.by(record.get("subagent_type") or self.subagents.name_of(thread))
        message = record["message"]
        content = message["content"]
        if not (keys.LINE.issuperset(record) and keys.MESSAGE.issuperset(message)):
            self.run.account(at, record, keys.SPOKEN)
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
        if self._is_repeat(record.get("uuid"), text):
            return
        if may_be_typed and not is_injected(record, text):
            context, typed = split_context(text) if "<" in text else ("", text)
            if context:
                self._hold(self.run.system, at, context)
            if typed or not context:
                self.has_prompt = True
                self.folders.move(at, self.folders.of_line, is_root=True)
                self._hold(self.run.user, at, typed)
        else:
            self.broke_off |= text.startswith(INTERRUPT) and (may_be_typed or MAIN not in self._open)
            self._hold(self.run.system, at, text)
        if text.startswith("<task-notification>"):
            self._hold(self.background.read_notice, at, text)

    def task_update(self, at: Origin, task: Any, status: Any) -> None:
        self._hold(self.background.update, at, task, status)

    def compaction(self, at: Origin) -> None:
        self._hold(self.run.compaction, at)

    def set_mode(self, at: Origin, mode: Any) -> None:
        self._hold(self._note_mode, at, mode)

    def flush(self) -> None:
        """Push all that is held: no response will grow any more."""
        reply = self._open.get(MAIN)
        if self._subagent_spoke_last and reply is not None and not reply.calls:
            self.backlog.move_to_end(reply)  # a background subagent's last words are not the run's answer
        self.backlog.release(keep=0)

    def close(self, ended: bool | None) -> None:
        self.subagents.find_unanswered()
        self.flush()
        if self.backlog.late_output:
            self.run.file.warn(self.run.last.line, _LATE_TOKENS)
        if self.subagents.is_any_absent:
            self.run.lacks_subagent()
        self.run.close(ended)

    def _is_repeat(self, uuid: Any, text: str) -> bool:
        """A fork or a resume may write lines again. A response that comes again is known by its id."""
        if type(uuid) is not str:
            return False
        line = hash((uuid, text))
        if line in self._said or line in self._said_earlier:
            return True
        if len(self._said) == REMEMBERED_RESPONSES:
            self._said_earlier, self._said = self._said, set()
        self._said.add(line)
        return False

    def _hold(self, push: Any, *event: Any) -> None:
        self._events.append((push, event))
        self.backlog.release()

    def _note_mode(self, at: Origin, mode: Any) -> None:
        if self.run.meta.get("auto") is not (auto := mode in UNATTENDED_MODES):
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
            self.subagents.note_response(thread)
        if key is not None:
            if len(self._known.recent) == REMEMBERED_RESPONSES:
                self._forget_older()
            self._known.recent[key] = response
        self._events.append(response)
        return response

    def _close_unnamed(self) -> None:
        for finished in self._unnamed:
            finished.is_open = False
        self._unnamed.clear()

    def _forget_older(self) -> None:
        self._known.older, self._known.recent = self._known.recent, {}
        self._repeated_calls &= {call_id for response in self._known.older.values() for call_id in response.calls}
        self._open = {thread: last for thread, last in self._open.items() if thread is MAIN or not last.is_pushed}
        self._unnamed = [response for response in self._unnamed if not response.is_pushed]

    def _add_text(self, at: Origin, response: Response, text: str) -> None:
        texts = response.texts
        if text and not (texts and text in texts[-8:]):  # some writers repeat a response's earlier blocks
            texts.append(text)
            if at.time != response.at.time and not response.calls:
                response.at = response.at.when(at.time)
            if response.is_pushed:
                self.run.file.warn(at.line, _LATE_TEXT)

    def _call(self, at: Origin, request: Request, in_response: dict[Any, Request]) -> None:
        if in_response.get(request.id) == request and request.id is not None:
            self._repeated_calls.add(request.id)
            return
        in_response[request.id] = request
        if request.tool in _WATCHED_TOOLS:
            self._watched[request.id] = request
        if self.folders.of_line != self.folders.current:
            self.folders.move(at, self.folders.of_line, is_root=False)
        tool = UNNAMED_TOOL if request.tool == "" else request.tool
        self._events.append((self.run.call, (at, tool, request.args, request.id)))
        if tool in SPAWN_TOOLS:
            self.subagents.start(at, request)

    def _other_part(self, at: Origin, part: Part, record: dict[str, Any]) -> None:
        if type(part) is Answer:
            self._result(at, part, record)
        elif type(part) is Request:
            self._call(at, part, {})
        elif isinstance(part, Note):
            tell_note(at, spoken_by(str(record.get("type")), part), self.run)
        else:
            self.compaction(at)

    def _result(self, at: Origin, answer: Answer, record: dict[str, Any]) -> None:
        """Claude Code flags every failure, so no flag is a success."""
        call_id, ok = answer.id, answer.ok is not False
        if call_id is None:
            raise KeyError("tool_use_id")
        if not (self.responses or self.has_prompt or self._events or self.run.calls):
            self.run.aside(at, "the result of an earlier call", answer.output)
            for aspect in CONTENT:
                self.run.lacks(aspect, _STARTS_LATE, "Check the whole transcript.", at)
            return
        detail = record.get("toolUseResult") or record.get("tool_use_result")
        denied = True if not ok and str(record.get("toolDenialKind")).startswith(_DENIAL_KINDS) else None
        task = launched_task(answer.output, detail) if ok else None
        self.subagents.answer(at, call_id, ok=ok, is_launch=task is not None, output=answer.output, detail=detail)
        held: Held
        if task is None:
            held = self.run.result, (at, call_id, answer.output, ok, detail, denied)
        else:
            held = self.background.launch, (at, call_id, answer.output, task)
        self._events.append((self._answer_if_open, (at, call_id, held)) if call_id in self._repeated_calls else held)
        if call_id in self._watched and (request := self._watched.pop(call_id)) and ok:
            self._read_watched(at, request, answer.output, detail)
        if last := self._open.pop(call_id, None):
            last.is_open = False

    def _read_watched(self, at: Origin, request: Request, output: Any, detail: Any) -> None:
        if request.tool in WORKTREE_TOOLS:
            self.folders.move(at, dig(detail, WORKTREE_TOOLS[request.tool]), is_root=True)
        elif request.tool != "AskUserQuestion":
            self._hold(self.background.read_poll, at, request.tool, request.args, output, detail)
        elif labels := chosen_labels(output, detail):
            self._hold(self.run.user, at, labels, True)

    def _answer_if_open(self, at: Origin, call_id: Any, held: Held) -> None:
        """A call that was written twice may have its result written twice too."""
        if self.run.is_open(call_id):
            tell, arguments = held
            tell(*arguments)
