"""Pairs the results of an ATIF step with calls, and tells which failed: the format has no field for that."""

from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.atif import agents
from tracecheck.formats.codex.code_mode.calls import ScriptCalls
from tracecheck.formats.shared.exit_codes import ok_by_header
from tracecheck.formats.shared.launched import LaunchedCalls
from tracecheck.formats.shared.leftovers import returned
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_ERROR_FLAGS = ("tool_result_is_error", "is_error", "isError")
_NO_CONTENT = "a result has no content"


class StepResults:
    """The open calls of one trajectory. A result nearly always shares its call's step, but may come later."""

    def __init__(self, run: Recorder, agent: str) -> None:
        self._run, self._agent = run, agent
        self._launched = LaunchedCalls(run)
        self.scripts = ScriptCalls(run)
        self._earlier: dict[Any, Call] = {}

    def answer_step(self, at: Origin, calls: list[Call], results: list[Any], extra: Any) -> None:
        ids = {call.id for call in calls}
        linked: dict[Any, list[int]] = {}
        unlinked = []
        for index, result in enumerate(results):
            call_id = result.get("source_call_id")
            if call_id and (len(ids) == len(calls) or call_id not in ids):
                linked.setdefault(call_id, []).append(index)
            else:
                unlinked.append(index)
        pairs = [(call, linked.pop(call.id)) for call in calls if call.id in linked]
        paired = {call.index for call, _ in pairs}
        waiting = [call for call in calls if call.index not in paired]
        if len(unlinked) == len(waiting):
            pairs += [(call, [index]) for call, index in zip(waiting, unlinked, strict=True)]
        elif unlinked and not waiting:
            for index in unlinked:
                self._run.aside(at, "an observation", returned(self._run, at, results[index].get("content")))
        elif unlinked:
            # Terminus shows one screen after a batch of commands: all of them ran, and the screen follows the last.
            pairs += [(call, unlinked if call is waiting[-1] else []) for call in waiting]
        else:
            self._earlier.update((call.id, call) for call in waiting)
        pairs += [(self._earlier.pop(key), linked.pop(key)) for key in list(linked) if key in self._earlier]
        for call, indexes in pairs:
            inner = at.inside(f"/observation/results/{indexes[0]}" if indexes else "/observation")
            own = [results[index] for index in indexes]
            self._answer(inner, call, own, extra if len(pairs) == 1 else None)
        if linked:
            raise MalformedError("a result of this step answers no open call")

    def _answer(self, at: Origin, call: Call, results: list[Any], step_extra: Any) -> None:
        run = self._run
        texts = [returned(run, at, result["content"]) for result in results if result.get("content") is not None]
        flags = [_ok_by_extra(extra) for extra in (*(result.get("extra") for result in results), step_extra) if extra]
        ok = False if False in flags else True if True in flags else None
        output = "\n".join(texts)
        self.scripts.output(at, call, output)
        if not output:
            is_recorded = texts or not results or any(result.get("subagent_trajectory_ref") for result in results)
            if not is_recorded and ok is not False:
                run.lacks("tool_outputs", _NO_CONTENT, 'Record each result\'s "content", as "" if it is empty.')
            run.result(at, call, "" if is_recorded else None, ok)
            return
        if agents.says_it_failed(self._agent, call.tool, output) or (ok is None and agents.is_marked_failed(output)):
            ok = False
        if ok is not False and (process := agents.left_running(call, output)):
            self._launched.add(at, process, call, output)
            return
        ok = ok_by_header(output) if ok is None else ok
        for process, succeeded in agents.exited(call, output):
            if self._launched.end(at, process, succeeded):
                ok = True  # the failure is the command's, and counts once
        run.result(at, call, output, ok)
        for label in agents.chosen_labels(call, output):
            run.user(at, label, by_button=True)


def _ok_by_extra(extra: Any) -> bool | None:
    code = extra.get("exit_code", dig(extra, "tool_metadata", "exit_code"))
    flags = [extra[key] for key in _ERROR_FLAGS if type(extra.get(key)) is bool]
    if type(code) is int:
        flags.append(code != 0)
    if extra.get("status") in ("error", "failed"):
        return False
    return not any(flags) if flags else None
