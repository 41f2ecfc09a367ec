"""The reads, writes, deletes and fetches of one shell command, or of one call of a tool. Text is only ever parsed."""

from tracecheck.actions.effects.git import worktree_made_by
from tracecheck.actions.effects.of_command import effects_of
from tracecheck.actions.effects.of_tool import tool_effects

__all__ = ["effects_of", "tool_effects", "worktree_made_by"]
