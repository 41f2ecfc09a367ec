"""A SWE-agent .traj: the steps come from `trajectory`, and `history` adds only the prompt and the function calls."""

import re
from collections import defaultdict, deque
from typing import Any

from tracecheck._util.values import decoded, dig, other_keys
from tracecheck.formats.messages.content import THOUGHT, request_of, text_of
from tracecheck.formats.shared.leftovers import account_quietly, returned, thoughts_in
from tracecheck.formats.swe_agent import keys
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, list_at
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

Reply = tuple[int, Any]
# The agent writes these steps itself when it gives up; no model asked for them.
_FORCED_EXITS = frozenset({"exit_cost", "exit_context", "exit_api", "exit_error", "exit_format"})
_STOPPED = re.compile(
    r"\s*(?:The command '.*' was cancelled because it took more than|EXECUTION TIMED OUT"
    r"|(?:Interactive o|O)peration '.*' is not supported by this environment"
    r"|Your bash command contained syntax errors and was NOT executed)",
    re.DOTALL,
).match
_SAVE_IT_WHOLE = "Check the .traj file as SWE-agent saved it, whole."


def read_trajectory(file: TraceFile, at: Origin, record: Any) -> None:
    steps = list_at(record, "trajectory")
    config = decoded(record.get("replay_config"))
    meta = other_keys(record, ("trajectory", "history"))
    if steps and type(cwd := dig(decoded(dig(steps[0], "state")), "working_dir")) is str:
        meta.setdefault("cwd", cwd)
    stats, model = dig(record, "info", "model_stats"), dig(config, "agent", "model", "name")
    run = file.open_run(at, dig(config, "problem_statement", "id"), meta)
    try:
        account_quietly(run, at, record, keys.TRAJECTORY, is_whole_run=True)
        for inner, step in at.each("/trajectory", steps):
            account_quietly(run, inner, step, keys.STEP)
        replies = _push_prompt(run, at, record.get("history") or [])
        asked = [(index, step) for index, step in enumerate(steps) if not _is_forced_exit(step)]
        if type(requests := dig(stats, "api_calls")) is int:  # a reply that had to be asked for again leaves no step
            run.unshown_turns(at.inside("/info/model_stats"), requests - len(asked), None)
        matched = _match([step for _, step in asked], replies)
        for (index, step), reply in zip(asked, matched, strict=True):
            inner = at.inside(f"/trajectory/{index}")
            try:
                run.turn(inner, returned(run, inner, step.get("thought", step.get("response"))), model)
                _push_action(run, inner, step, reply, at)
            except SHAPE_ERRORS as error:
                file.reject(inner, step, error)
        _check_replies(run, at, replies, matched)
        if dig(stats, "tokens_sent"):  # a replay reports 0
            run.totals(
                run.last, stats["tokens_sent"], stats.get("tokens_received"), None, stats.get("instance_cost") or None
            )
    finally:
        run.close(dig(record, "info", "exit_status") == "submitted")


def _push_prompt(run: Recorder, at: Origin, history: Any) -> list[Reply]:
    """Push what comes before the first reply; later user messages are observations. Returns the replies."""
    replies: list[Reply] = []
    for index, message in enumerate(history):
        inner = at.inside(f"/history/{index}")
        try:
            role = None if message.get("is_demo") else message["role"]
            account_quietly(run, inner, message, keys.HISTORY_ITEM)
            text = returned(run, inner, message.get("content"))
            if role == "assistant":
                replies.append((index, message))
                run.aside(inner, THOUGHT, thoughts_in(message))
            elif role is None:
                run.aside(inner, "a demonstration", text)
            elif role not in ("system", "user", "tool") or message.get("tool_calls") or message.get("action"):
                run.unread(inner, role, message)
            elif role != "tool" and not replies:
                (run.user if role == "user" else run.system)(inner, text)
        except SHAPE_ERRORS as error:
            run.reject(inner, message, error)
    if not history:
        run.lacks("user", "this trajectory has no history, which holds the task", _SAVE_IT_WHOLE)
    return replies


def _check_replies(run: Recorder, at: Origin, replies: list[Reply], matched: list[Reply | None]) -> None:
    """The history should hold no call beyond those of the steps."""
    with_step = {reply[0] for reply in matched if reply is not None}
    for index, message in replies:
        if (
            index not in with_step
            and not _is_forced_exit(message)
            and (_action_of(message) or message.get("tool_calls"))
        ):
            _lacks_step(run, at.inside(f"/history/{index}"))


def _lacks_step(run: Recorder, at: Origin) -> None:
    run.lacks("tool_calls", "the history holds a call that no step of the trajectory has", _SAVE_IT_WHOLE, at)


def _action_of(item: Any) -> str:
    return text_of(dig(item, "action")).strip()


def _is_forced_exit(step: Any) -> bool:
    action = _action_of(step)
    return action in _FORCED_EXITS or (not action and text_of(dig(step, "thought")).startswith("Exit due to"))


def _match(steps: list[Any], replies: list[Reply]) -> list[Reply | None]:
    """The reply behind each step: in order, and by its action where one list has more than the other."""
    if len(steps) == len(replies) or not any(_action_of(message) for _, message in replies):
        return [replies[index] if index < len(replies) else None for index in range(len(steps))]
    by_action: defaultdict[str, deque[Reply]] = defaultdict(deque)
    for reply in replies:
        by_action[_action_of(reply[1])].append(reply)
    return [queue.popleft() if (queue := by_action[_action_of(step)]) else None for step in steps]


def _push_action(run: Recorder, at: Origin, step: Any, reply: Reply | None, root: Origin) -> None:
    action = text_of(step["action"]).strip()
    if reply is not None and len(reply[1].get("tool_calls") or ()) > bool(action):
        _lacks_step(run, root.inside(f"/history/{reply[0]}"))
    if not action:
        run.aside(at, "an observation", step.get("observation"))
        return
    if reply is not None and reply[1].get("tool_calls"):
        request = request_of(reply[1]["tool_calls"][0])  # the agent refuses a reply with more than one
        call = run.call(root.inside(f"/history/{reply[0]}/tool_calls/0"), request.tool, request.args)
    else:
        call = run.call(at.inside("/action"), action.split(maxsplit=1)[0], {"command": action})
    if step.get("observation") is not None:
        output = returned(run, at, step["observation"])
        run.result(at.inside("/observation"), call, output, False if _STOPPED(output) else None)
