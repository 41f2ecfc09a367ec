"""The actions and observations of OpenHands 0.x."""

import re
from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.openhands.session import OpenHandsSession, usage_in
from tracecheck.formats.shared.leftovers import spoken
from tracecheck.trace.events import Call
from tracecheck.trace.origin import UNNAMED_AGENT, Origin
from tracecheck.trace.recorder import Recorder
from tracecheck.trace.unread import KnownKeys

_KEYS = KnownKeys(
    "id timestamp source message cause action args timeout observation content extras success"
    " tool_call_metadata llm_metrics"
)
_BOOKKEEPING = frozenset(
    {"null", "recall", "change_agent_state", "condensation_request", "loop_recovery", "initialize", "start"}
    | {"pause", "resume", "stop"}
)
_NOTES = frozenset({"null", "recall", "error", "success", "condense", "loop_detection", "agent_state_changed"})
# The tool that each action comes from, and its arguments, for a log that does not have the model's own call.
_TOOLS = {
    "run": ("execute_bash", ("command", "is_input", "cwd")),
    "run_ipython": ("execute_ipython_cell", ("code",)),
    "read": ("read", ("path",)),
    "write": ("write", ("path", "content")),
    "edit": ("str_replace_editor", ("command", "path", "file_text", "old_str", "new_str", "insert_line")),
    "browse": ("web_read", ("url",)),
    "browse_interactive": ("browser", ("browser_actions",)),
    "think": ("think", ("thought",)),
    "task_tracking": ("task_tracker", ("command", "task_list")),
    "delegate": ("delegate", ("agent", "inputs")),
    "reject": ("reject", ("outputs",)),
}
_NEVER_RAN = re.compile(r"ERROR: Cannot execute multiple commands|Stop button pressed\. The action has not").match
_RAISED = re.compile(r"-{20,}\S*\n.*Traceback \(most recent call last\)|Cell In\[\d+\], line \d+").search


class ClassicSession(OpenHandsSession):
    def __init__(self, run: Recorder) -> None:
        super().__init__(run)
        # By the id of their events.
        self._calls: dict[Any, Call] = {}
        self._awaiting_approval: Call | None = None
        self._is_users_action = False
        self._delegates: list[Any] = []
        self._turns_before_delegate = 0
        self._cost_so_far = 0.0
        self._usage_so_far: Any = {}

    def event(self, at: Origin, event: Any) -> None:
        at = at.when(event.get("timestamp"))
        if self._delegates:
            at = at.by(self._delegates[-1])
        self.run.account(at, event, _KEYS)
        if "action" in event:
            self._action(at, event["action"], event.get("args") or {}, event)
        else:
            self._observation(at, event["observation"], event.get("extras") or {}, event)

    def close(self) -> None:
        if self._delegates and self.run.turns == self._turns_before_delegate:
            self.run.lacks_subagent()
        super().close()

    def _action(self, at: Origin, action: str, args: Any, event: Any) -> None:
        run, is_agents = self.run, event.get("source") not in ("user", "environment")
        if action == "system":
            run.system(at, args.get("content"))
            run.offers(at, (dig(tool, "function", "name") for tool in args.get("tools") or ()))
        elif action == "message" and is_agents:
            self._turn(at, args.get("content"), event)
            self.ended = True
        elif action == "message" and at.agent is None and event["source"] == "user":
            run.user(at, args.get("content"))
            self.ended = False
        elif action == "message":
            run.aside(at, "injected text", args.get("content"))
        elif action == "condensation":
            run.compaction(at)
            run.aside(at, "a summary", args.get("summary"))
        elif action in _BOOKKEEPING:
            return
        elif not is_agents and action in _TOOLS:
            self._is_users_action = True
            run.aside(at, "something that the user did", args)
        else:
            self._call(at, action, args, event)

    def _call(self, at: Origin, action: str, args: Any, event: Any) -> None:
        run, made = self.run, event.get("tool_call_metadata") or {}
        approval, asked = args.get("confirmation_state"), self._awaiting_approval
        self._awaiting_approval, self._is_users_action = None, False
        if asked is not None and approval in ("confirmed", "rejected") and asked.id == made.get("tool_call_id"):
            # The action is logged again once the user has decided.
            self._calls = {key: call for key, call in self._calls.items() if call is not asked}
            self._calls[event.get("id")] = asked
            return
        if self.is_new_response(dig(made, "model_response", "id")):
            content = dig(made, "model_response", "choices", 0, "message", "content")
            self._turn(at, spoken(run, at, content or (action != "think" and args.get("thought")) or ""), event)
        call = run.call(at, *_as_called(action, args, made), made.get("tool_call_id"))
        is_last = action in ("finish", "reject")
        self.ended = is_last and at.agent is None
        if is_last:
            run.result(at, call, "", True)
            return
        self._calls[event.get("id")] = call
        if approval == "awaiting_confirmation":
            self._awaiting_approval = call
        if action == "delegate":
            self._delegates.append(args.get("agent") or UNNAMED_AGENT)
            self._turns_before_delegate = run.turns

    def _turn(self, at: Origin, text: Any, event: Any) -> None:
        """The metrics are running totals, and all that a reply without a call has."""
        response, metrics = dig(event, "tool_call_metadata", "model_response") or {}, event.get("llm_metrics") or {}
        usage, so_far, cost = response.get("usage"), metrics.get("accumulated_token_usage"), None
        if so_far:
            before, self._usage_so_far = self._usage_so_far, so_far
            added = {key: count - before.get(key, 0) for key, count in so_far.items() if key.endswith("_tokens")}
            usage = usage or (added if min(added.values(), default=-1) >= 0 else None)
        if (spent := metrics.get("accumulated_cost") or 0) > self._cost_so_far:
            cost, self._cost_so_far = round(spent - self._cost_so_far, 9), spent
        self.run.aside(at, "a thought", dig(response, "choices", 0, "message", "reasoning_content"))
        self.run.turn(at, text, response.get("model"), *usage_in(usage), cost)

    def _observation(self, at: Origin, kind: str, extras: Any, event: Any) -> None:
        run, content = self.run, event.get("content")
        call = None if kind in _NOTES and kind != "error" else self._answered_by(kind, event)
        if call is None:
            self._note(at, kind, extras, event)
        elif kind == "run":
            shell = extras.get("metadata") or {}
            self.command_result(at, call, content, shell.get("exit_code", extras.get("exit_code")), shell)
        elif kind in ("error", "user_rejected"):
            run.result(at, call, content, False, denied=kind == "user_rejected" or bool(_NEVER_RAN(content or "")))
        elif kind == "mcp":
            run.result(at, call, content)
        else:
            if kind == "delegate" and self._delegates:
                self._delegates.pop()
                at = at.by(call.at.agent)
                if run.turns == self._turns_before_delegate:
                    run.lacks_subagent()
            ok = not _has_failed(kind, content or "", extras)
            run.result(at, call, content, ok, denied=False)
            if ok:
                self.follow_tasks(call)

    def _answered_by(self, kind: str, event: Any) -> Call | None:
        cause, call_id = event.get("cause"), dig(event, "tool_call_metadata", "tool_call_id")
        if cause in self._calls:
            return self._calls.pop(cause)
        if kind == "delegate":
            keys = [key for key, call in self._calls.items() if call.tool.startswith("delegate")]
        elif call_id is not None:
            keys = [key for key, call in self._calls.items() if call.id == call_id]
        else:
            keys = [] if cause is not None or self._is_users_action else list(self._calls)
        return self._calls.pop(keys[-1]) if keys else None

    def _note(self, at: Origin, kind: str, extras: Any, event: Any) -> None:
        run = self.run
        if kind == "agent_state_changed":
            if extras.get("agent_state") == "error":
                self.ended = False
        elif kind == "recall":
            self.starts_in(extras.get("repo_directory") or extras.get("working_dir"))
            run.aside(at, "injected text", extras)
        elif kind in _NOTES or self._is_users_action:
            run.aside(at, "a note", event.get("content"))
            if kind == "condense":
                run.compaction(at)
        elif kind not in run.file.options.ignore_types:
            self.stray_result(at, event.get("content"))


def _as_called(action: str, args: Any, made: Any) -> tuple[Any, Any]:
    """The tool and its arguments."""
    for call in dig(made, "model_response", "choices", 0, "message", "tool_calls") or ():
        if call.get("id") == made.get("tool_call_id"):
            return call["function"]["name"], call["function"].get("arguments")
    if action == "call_tool_mcp":
        return args.get("name"), args.get("arguments")
    if action == "edit" and not args.get("command"):
        return "edit_file", {key: args.get(key) for key in ("path", "content")}
    if action == "finish":
        return action, {"message": args.get("final_thought") or dig(args, "outputs", "content") or ""}
    if action not in _TOOLS:
        return action, other_keys(args, ("thought",))
    tool, keys = _TOOLS[action]
    return tool, {key: args[key] for key in keys if args.get(key) is not None}


def _has_failed(kind: str, content: str, extras: Any) -> bool:
    if kind == "run_ipython":
        return _RAISED(content) is not None or content.startswith("ERROR:\n")
    return bool(extras.get("error")) or (kind in ("read", "edit", "write") and content.startswith("ERROR:"))
