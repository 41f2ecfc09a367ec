"""A SWE-agent .traj: the steps come from `trajectory`, and `history` adds only the prompt and the function calls."""

from collections import defaultdict, deque
from typing import Any

from tracecheck._util.values import decoded, dig, other_keys
from tracecheck.formats.messages.content import request_of, text_of
from tracecheck.trace.malformed import SHAPE_ERRORS, list_at
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder, TraceFile

Reply = tuple[int, Any]
# The agent writes these steps itself when it gives up; no model asked for them.
_FORCED_EXITS = frozenset({"exit_cost", "exit_context", "exit_api", "exit_error", "exit_format"})


def read_trajectory(file: TraceFile, at: Origin, record: Any) -> None:
    steps = list_at(record, "trajectory")
    config = decoded(record.get("replay_config"))
    meta = other_keys(record, ("trajectory", "history"))
    if steps and type(cwd := dig(decoded(dig(steps[0], "state")), "working_dir")) is str:
        meta.setdefault("cwd", cwd)
    stats, model = dig(record, "info", "model_stats"), dig(config, "agent", "model", "name")
    run = file.open_run(at, dig(config, "problem_statement", "id"), meta)
    try:
        replies = _push_prompt(run, at, record.get("history") or [])
        asked = [(index, step) for index, step in enumerate(steps) if not _is_forced_exit(step)]
        if type(requests := dig(stats, "api_calls")) is int:  # a reply that had to be asked for again leaves no step
            run.unshown_turns(at.inside("/info/model_stats"), requests - len(asked), None)
        for (index, step), reply in zip(asked, _match([step for _, step in asked], replies), strict=True):
            inner = at.inside(f"/trajectory/{index}")
            try:
                run.turn(inner, text_of(step.get("thought", step.get("response"))), model)
                _push_action(run, inner, step, reply, at)
            except SHAPE_ERRORS as error:
                file.reject(inner, step, error)
        if dig(stats, "tokens_sent"):  # a replay reports 0
            run.totals(run.last, stats["tokens_sent"], stats.get("tokens_received"))
    finally:
        run.close(dig(record, "info", "exit_status") == "submitted")


def _push_prompt(run: Recorder, at: Origin, history: Any) -> list[Reply]:
    """Push what comes before the first reply; later user messages are observations. Returns the replies."""
    replies: list[Reply] = []
    for index, message in enumerate(history):
        inner = at.inside(f"/history/{index}")
        try:
            role = None if message.get("is_demo") else message["role"]
            if role == "assistant":
                replies.append((index, message))
            elif role in ("system", "user") and not replies:
                (run.user if role == "user" else run.system)(inner, text_of(message.get("content")))
        except SHAPE_ERRORS as error:
            run.reject(inner, message, error)
    if not history:
        run.lacks("user", "this trajectory has no history, which holds the task")
    return replies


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
    if not action:
        return
    if reply is not None and reply[1].get("tool_calls"):
        request = request_of(reply[1]["tool_calls"][0])  # the agent refuses a reply with more than one
        call = run.call(root.inside(f"/history/{reply[0]}/tool_calls/0"), request.tool, request.args)
    else:
        call = run.call(at.inside("/action"), action.split(maxsplit=1)[0], {"command": action})
    if step.get("observation") is not None:
        run.result(at.inside("/observation"), call, text_of(step["observation"]))
