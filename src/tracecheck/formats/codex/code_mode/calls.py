"""Tells a run the calls that its scripts made: by Codex's records of them, or else by the scripts' literals."""

from typing import Any

from tracecheck._util.values import decoded, dig
from tracecheck.formats.codex.code_mode.cell import Cell, Inner
from tracecheck.formats.codex.code_mode.printed import Shown, shown_by
from tracecheck.formats.codex.code_mode.records import COMMAND, InnerRecord, Key, key_of
from tracecheck.formats.codex.code_mode.script import read_script
from tracecheck.formats.codex.outputs import read_output
from tracecheck.formats.codex.subagents import Threads
from tracecheck.formats.codex.tools import Tools
from tracecheck.formats.messages.parts import Request
from tracecheck.trace.denials import says_denied
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

SCRIPT_TOOLS = frozenset({"exec", "js_repl"})
_MOST_OPEN_CELLS = 50
REMEMBERED_CALLS = 200
_HIDDEN = "a script in Codex's code mode may have made calls that the trace does not show"
_REMEDY = "Check the rollout of a newer Codex, which records them, or the output of `codex exec --json`."
_NEVER_STARTED = ("SyntaxError", "ReferenceError")


class ScriptCalls:
    def __init__(self, run: Recorder, threads: Threads | None = None) -> None:
        self._run = run
        self._tools = Tools(run, threads)
        self._cells: dict[Any, Cell] = {}  # by the id of the call, and by the cell's name once it has yielded
        self._waits: dict[Any, str] = {}
        self._recorded_families: set[str] = set()
        self._late: dict[str, Key] = {}  # calls whose record may yet come, after their script's output
        self._count = 0

    def call(self, at: Origin, tool: str, args: Any, call_id: Any) -> None:
        """A call of a script tool, or of `wait`."""
        if tool == "wait":
            if (name := f"cell {dig(decoded(args), 'cell_id')}") in self._cells:
                self._waits[call_id] = name
        else:  # js_repl's scripts are Node's, which can do anything without a tool
            self._keep(call_id, Cell(at, read_script(dig(decoded(args), "input") if tool == "exec" else None)))

    def record(self, at: Origin, record: InnerRecord) -> None:
        key = key_of(record.tool, record.args)
        self._recorded_families.add(key[0])
        if (call_id := self._open_call_for(at, key, record)) is not None:
            self._run.result(at, call_id, record.output, record.ok, denied=record.denied)

    def output(self, at: Origin, call_id: Any, output: Any) -> None:
        """The output of any call, before it is told to the run."""
        if not self._cells:
            return
        name = self._waits.pop(call_id, call_id)
        if (cell := self._cells.pop(name, None)) is None:
            return
        text, ok, session = read_output(output)
        if session:
            self._start_until(cell, None)
            self._keep(session, cell)
        elif ok:
            self._completed(at, cell, text or "")
        elif ok is None:
            self._abandon(cell)
        elif session is None and name == call_id and says_denied(text):  # the script itself was refused
            self._leave_unknown(at, cell)
        else:
            self._failed(at, cell, (text or "").rpartition("Script error:\n")[2])

    def close(self) -> None:
        for cell in self._cells.values():
            self._abandon(cell)
        self._cells.clear()

    def _keep(self, name: Any, cell: Cell) -> None:
        if name in self._cells or len(self._cells) == _MOST_OPEN_CELLS:
            self._abandon(self._cells.pop(name if name in self._cells else next(iter(self._cells))))
        self._cells[name] = cell

    def _open_call_for(self, at: Origin, key: Key, record: InnerRecord) -> str | None:
        """None if the record only gives the end of a call that has had its result."""
        for cell in self._cells.values():
            if inner := cell.take(key):
                self._start_until(cell, inner)
                return inner.id
        if late := next((call_id for call_id, other in self._late.items() if other == key), None):
            del self._late[late]
            self._tools.report(at, late, record.ok, record.output)
            return None
        for cell in reversed(self._cells.values()):
            if inner := cell.take_other(key[0]):
                inner.site = inner.site._replace(args=record.args)
                self._start_until(cell, inner)
                return inner.id or self._start(at, record.tool, record.args)
        return self._start(at, record.tool, record.args)

    def _start(self, at: Origin, tool: str, args: Any) -> str:
        self._count += 1
        call_id = f"script-call-{self._count}"
        self._tools.call(at, Request(tool, args, call_id), None)
        return call_id

    def _start_until(self, cell: Cell, last: Inner | None) -> None:
        """Calls start in the order written, whichever ends first."""
        while cell.unstarted and (last is None or cell.unstarted[0].index <= last.index):
            inner = cell.unstarted.popleft()
            if inner.site.args is not None:
                inner.id = self._start(cell.at, inner.site.tool, inner.site.args)

    def _completed(self, at: Origin, cell: Cell, output: str) -> None:
        self._start_until(cell, None)
        shown = shown_by(cell.script, output)
        for inner in cell.unrecorded:
            self._answer(at, cell, inner, shown[inner.index])
        self._check_repeated(cell, output)

    def _failed(self, at: Origin, cell: Cell, error: str) -> None:
        """The script stopped somewhere, so a call with no record may never have been made."""
        rest, script = cell.unrecorded, cell.script
        is_recorded = all(inner.key[0] in self._recorded_families for inner in rest)
        is_refusal = says_denied(error) or read_output(error)[1] is False
        is_plain = not (script.is_opaque or cell.repeated or script.catches_errors)
        if rest and is_refusal and is_plain and (len(rest) == 1 or (is_recorded and "Promise" not in script.words)):
            self._start_until(cell, rest[0])
            rest[0].is_recorded = True
            self._answer(at, cell, rest[0], Shown(error, False))
        elif not is_recorded:
            if not is_refusal and not error.startswith(_NEVER_STARTED):
                self._start_until(cell, cell.inner[0])
            if any(inner.id is None for inner in rest):
                self._lacks_calls(cell)
        self._leave_unknown(at, cell)
        self._check_repeated(cell, error)

    def _abandon(self, cell: Cell) -> None:
        """Nothing shows how the script ended."""
        self._start_until(cell, None)
        for inner in cell.unrecorded:
            self._answer(cell.at, cell, inner, Shown())
        if cell.repeated or cell.script.is_opaque:
            self._lacks_calls(cell)

    def _leave_unknown(self, at: Origin, cell: Cell) -> None:
        for inner in cell.unrecorded:
            if inner.id is not None:
                self._answer(at, cell, inner, Shown())

    def _answer(self, at: Origin, cell: Cell, inner: Inner, shown: Shown) -> None:
        if inner.id is None:
            self._lacks_calls(cell)
            return
        output, ok, session = shown
        if ok is not False or session is not None:
            self._late[inner.id] = inner.key
            if len(self._late) > REMEMBERED_CALLS:
                del self._late[next(iter(self._late))]
        if ok is None and not session and inner.key[0] in self._recorded_families:
            session = inner.id  # it has no record yet, so it is still running
        self._tools.answer_from_script(at, inner.id, output, ok, session)

    def _check_repeated(self, cell: Cell, output: str) -> None:
        """A command has no record for as long as it runs."""
        may_be_running = COMMAND in cell.repeated and "session_id" in output
        if cell.script.is_opaque or may_be_running or not cell.repeated <= self._recorded_families:
            self._lacks_calls(cell)

    def _lacks_calls(self, cell: Cell) -> None:
        self._run.lacks("tool_calls", _HIDDEN, _REMEDY, cell.at)
