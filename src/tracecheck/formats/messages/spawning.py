"""Calls that start a subagent, in a log that does not say which agent made it."""

from typing import Any

from tracecheck._util.values import decoded

_ALWAYS = frozenset({"spawn_agent", "invoke_agent", "delegate_to_agent"})
# Other tools have these names too, so the arguments decide.
MAY_SPAWN = _ALWAYS | {"Task", "Agent", "task", "Subagent"}


def spawns(tool: Any, args: Any) -> bool:
    if type(tool) is not str or tool not in MAY_SPAWN:
        return False
    return tool in _ALWAYS or (type(args := decoded(args)) is dict and ("subagent_type" in args or "prompt" in args))
