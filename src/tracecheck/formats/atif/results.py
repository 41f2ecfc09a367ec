"""Pairs the results of an ATIF step with calls, and tells which failed: the format has no field for that."""

import re
from typing import Any

from tracecheck._util.values import dig
from tracecheck.formats.exit_codes import gemini_shell_failed, ok_by_header
from tracecheck.formats.messages.content import text_of
from tracecheck.trace.events import Call
from tracecheck.trace.malformed import MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_ERROR_FLAGS = ("tool_result_is_error", "is_error", "isError")
_CLAUDE_MARK = re.compile(r"^(?:\[error\] tool reported failure|\[exit_code\] -?[1-9]\d*)$", re.MULTILINE).search


class StepResults:
    """The open calls of one trajectory. A result nearly always shares its call's step, but may come later."""

    def __init__(self, run: Recorder) -> None:
        self._run = run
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
        elif unlinked:
            # Terminus shows one screen after a batch of commands: all of them ran, and the screen follows the last.
            pairs += [(call, unlinked if call is waiting[-1] else []) for call in waiting]
        else:
            self._earlier.update((call.id, call) for call in waiting)
        pairs += [(self._earlier.pop(key), linked.pop(key)) for key in list(linked) if key in self._earlier]
        for call, indexes in pairs:
            inner = at.inside(f"/observation/results/{indexes[0]}" if indexes else "/observation")
            own = [results[index] for index in indexes]
            self._run.result(inner, call, *_outcome(call.tool, own, extra if len(pairs) == 1 else None))
        if linked:
            raise MalformedError("a result of this step answers no open call")


def _outcome(tool: str, results: list[Any], step_extra: Any) -> tuple[str | None, bool | None]:
    texts = [text_of(result["content"]) for result in results if result.get("content") is not None]
    output = "\n".join(texts) if texts else None
    flags = [_ok_by_extra(extra) for extra in (*(result.get("extra") for result in results), step_extra) if extra]
    if False in flags:
        return output, False
    if output and tool == "run_shell_command" and gemini_shell_failed(output):
        return output, False
    if True in flags:
        return output, True
    if not output:
        return output, None
    marked = ("[error]" in output or "[exit_code]" in output) and _CLAUDE_MARK(output)
    return output, False if marked else ok_by_header(output)


def _ok_by_extra(extra: Any) -> bool | None:
    code = extra.get("exit_code", dig(extra, "tool_metadata", "exit_code"))
    flags = [extra[key] for key in _ERROR_FLAGS if type(extra.get(key)) is bool]
    if type(code) is int:
        flags.append(code != 0)
    if extra.get("status") in ("error", "failed"):
        return False
    return not any(flags) if flags else None
