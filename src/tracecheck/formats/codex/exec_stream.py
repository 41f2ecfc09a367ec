"""The events that `codex exec --json` prints."""

import re
from typing import Any

from tracecheck._util.values import first, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.codex import keys
from tracecheck.formats.codex.tools import SUBAGENT_TOOLS, full_name, lacks_hosted_output
from tracecheck.formats.messages.content import text_of
from tracecheck.formats.shared.leftovers import returned, spoken
from tracecheck.trace.events import Call, Todo
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import expect
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_PIECE = r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)|([^\s'"\\;&|<>]++)"""
_WRAPPED = re.compile(rf"(?:\S*/)?(?:ba|z)?sh -l?c ((?>{_PIECE})+)", re.DOTALL).fullmatch
_PIECES = re.compile(_PIECE, re.DOTALL).findall
_ESCAPE = re.compile(r"""\\([$`"\\])""")
_ITEM_EVENTS = frozenset({"item.started", "item.updated", "item.completed"})
_TURN_EVENTS = frozenset({"turn.started", "turn.completed", "turn.failed"})
_UNSPOKEN = {"reasoning": "a thought", "plan": "a plan", "error": "an error message"}
_SIGNS_OF_A_CALL = frozenset({"status", "tool", "arguments", "command"})
_NOT_ARGUMENTS = frozenset({"id", "type", "tool", "status", "result", "error", "agents_states", "sender_thread_id"})
_OUTCOMES = {"completed": True, "failed": False, "declined": False}


class ExecReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._run: Recorder | None = None
        self._thread: Any = None
        self._ended = self._is_between_turns = False
        self._open_calls: dict[Any, Call] = {}
        self._in_progress: dict[Any, tuple[Origin, Any]] = {}
        self._searches: dict[Any, tuple[Origin, dict[str, Any]]] = {}

    def read(self, at: Origin, record: Any) -> None:
        kind = record["type"]
        if kind in _ITEM_EVENTS:
            run = self._run or self._open(at, None)
            self._item(run, at.inside("/item"), record["item"], kind == "item.completed")
        elif kind in _TURN_EVENTS:
            run = self._run or self._open(at, None)
            self._ended = kind == "turn.completed"
            self._is_between_turns = kind != "turn.started"
            if self._ended:
                self._leave_running(run)
            # Usage is the thread's running total, so it is replaced, and is out of date once another turn starts.
            usage = record.get("usage") or {}
            run.totals(at, usage.get("input_tokens"), usage.get("output_tokens"), usage.get("cached_input_tokens"))
        elif kind == "thread.started":
            thread = record.get("thread_id")
            if self._run is not None and thread is not None and thread == self._thread:
                run = self._run
                self._leave_process(run)
            else:
                self.finish()
                run = self._open(at, thread)
            self._ended = self._is_between_turns = False
        else:
            if kind != "error" or not keys.EXEC_TEXT.covers(record):
                self.file.unread(at, kind, record)
            return
        run.account(at, record, keys.EXEC_ITEM_EVENT if kind in _ITEM_EVENTS else keys.EXEC_EVENT)

    def finish(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            self._leave_process(run)
            run.close(self._ended)

    def _open(self, at: Origin, thread: Any) -> Recorder:
        self._thread = thread
        run = self._run = self.file.open_run(at, thread)
        return run

    def _leave_process(self, run: Recorder) -> None:
        """Item ids start again in each process, so what is unfinished now stays so."""
        if not self._is_between_turns:
            self.file.lacks_end_marker(run, "turn.completed")
        for at, item in self._searches.values():
            run.call(at, "web_search", _arguments(item) if item.get("query") else None)
        self._searches.clear()
        self._open_calls.clear()
        self._in_progress.clear()

    def _leave_running(self, run: Recorder) -> None:
        """A command can outlive its turn."""
        for item_id, (at, output) in self._in_progress.items():
            if run.is_open(item_id):
                run.launched(at, self._open_calls[item_id], output)
        self._in_progress.clear()

    def _item(self, run: Recorder, at: Origin, item: dict[str, Any], completed: bool) -> None:
        kind = item["type"]
        if kind in keys.EXEC_CALLS:
            self._call(run, at, item, completed)
        elif kind == "agent_message":
            run.account(at, item, keys.EXEC_TEXT)
            if completed:
                run.turn(at, spoken(run, at, item.get("text")))
        elif kind == "todo_list":
            run.account(at, item, keys.EXEC_TODOS)
            todos = (Todo(text_of(t["text"]), "completed" if t.get("completed") else "pending") for t in item["items"])
            run.todos(at, tuple(todos))
        elif kind in _UNSPOKEN:
            run.account(at, item, keys.EXEC_TEXT)
            if completed:
                run.aside(at, _UNSPOKEN[kind], item.get("text") or item.get("message"))
        elif kind in self.file.options.ignore_types:
            return
        elif kind.endswith("_call") or not _SIGNS_OF_A_CALL.isdisjoint(item):
            self._call(run, at, item, completed)
        else:
            run.unread(at, kind, item)

    def _call(self, run: Recorder, at: Origin, item: dict[str, Any], completed: bool) -> None:
        kind, item_id = item["type"], item.get("id")
        run.account(at, item, keys.EXEC_CALLS.get(kind, keys.EXEC_OTHER_CALL))
        if kind == "web_search":  # its query is not known until it completes
            if not completed:
                self._searches[item_id] = (at, item)
                return
            self._searches.pop(item_id, None)
        call = self._open_calls.pop(item_id, None) or _start(run, at, item)
        self._in_progress.pop(item_id, None)
        status = item.get("status")
        if status == "in_progress" or not completed:
            self._open_calls[item_id] = call
            if status == "in_progress":
                self._in_progress[item_id] = (at, item.get("aggregated_output"))
        elif kind == "command_execution":
            ok = False if item.get("exit_code") else _OUTCOMES.get(status or "")
            run.result(at, call, item.get("aggregated_output"), ok, denied=status == "declined")
        else:
            run.result(at, call, *_result(run, at, item), denied=status == "declined" or None)


def _start(run: Recorder, at: Origin, item: dict[str, Any]) -> Call:
    kind, server = item["type"], item.get("server")
    expect(item.get("tool"), str, "tool")
    tool = item.get("tool") or item.get("name") or kind
    if kind == "collab_tool_call" and (tool in SUBAGENT_TOOLS or item.get("receiver_thread_ids")):
        run.lacks_subagent()
    name = full_name(f"mcp__{server}", tool) if server else tool
    return run.call(at, name, _arguments(item), item.get("id"), None if name == tool else tool)


def _arguments(item: dict[str, Any]) -> Any:
    if item["type"] == "command_execution":
        command = item.get("command")
        return None if command is None else {"command": unwrapped(command) if type(command) is str else command}
    if item["type"] == "mcp_tool_call" or "arguments" in item:
        return item.get("arguments")
    return other_keys(item, _NOT_ARGUMENTS) or None


def _result(run: Recorder, at: Origin, item: dict[str, Any]) -> tuple[Any, bool | None]:
    ok = _OUTCOMES.get(item.get("status") or "completed")
    if error := item.get("error"):
        return text_of(error.get("message") if type(error) is dict else error), False
    result = first(item, "result", "results", "agents_states")
    if item["type"] == "file_change":
        return "", ok
    if item["type"] == "web_search" and ok and result is None:
        lacks_hosted_output(run)
    if type(result) is dict and "content" in result:
        flagged = result.get("isError") or result.get("is_error")
        text = returned(run, at, result["content"])
        return text or result.get("structured_content") or "", False if flagged else ok
    return result, ok


def unwrapped(command: str) -> str:
    """The script as the model wrote it, out of the `/bin/bash -lc '…'` that Codex ran. Anything else is unchanged."""
    wrapped = _WRAPPED(command)
    if wrapped is None:
        return command
    return "".join(
        [
            single or escaped or bare or _ESCAPE.sub(r"\1", double)
            for single, double, escaped, bare in _PIECES(wrapped[1])
        ]
    )
