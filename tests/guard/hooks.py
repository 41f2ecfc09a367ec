"""Short ways to send a hook, and to read its reply as the agent would."""

import json

GEMINI_EVENTS = {"BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"}


def payload(event, cwd, **keys):
    """Claude Code's, or Gemini CLI's for one of its events."""
    common = {"session_id": "s1", "cwd": str(cwd), "transcript_path": f"{cwd}/absent.jsonl", "hook_event_name": event}
    own = {"timestamp": "2026-01-01T08:00:00Z"} if event in GEMINI_EVENTS else {"permission_mode": "default"}
    return json.dumps(common | own | keys).encode()


def gist(printed):
    """One of deny, ask, context, message and none."""
    reply = json.loads(printed) if printed else {}
    specific = reply.get("hookSpecificOutput", {})
    if "permissionDecision" in specific:
        return specific["permissionDecision"]
    if reply.get("decision") in ("block", "deny"):
        return "deny"
    return "context" if "additionalContext" in specific else "message" if "systemMessage" in reply else "none"
