"""A first rule file, by the agents and frameworks that a repository shows signs of."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tracecheck.formats.files.lookalikes import SAVED_WITH


class KnownAgent(NamedTuple):
    """`signs` are files and folders at the repository's root. `hooks` is its name for `guard install`."""

    signs: str
    hooks: str = ""
    has_local_sessions: bool = False


_ANY_AGENT = "a coding agent"
_AGENTS = {
    "Claude Code": KnownAgent("CLAUDE.md .claude", "claude", has_local_sessions=True),
    "Codex": KnownAgent(".codex", "codex", has_local_sessions=True),
    "Gemini CLI": KnownAgent("GEMINI.md .gemini", "gemini", has_local_sessions=True),
    "Cursor": KnownAgent(".cursor .cursorrules", "cursor"),
    "Copilot CLI": KnownAgent(".github/copilot-instructions.md .github/hooks", "copilot"),
    "OpenCode": KnownAgent("opencode.json opencode.jsonc .opencode"),
    "OpenHands": KnownAgent(".openhands"),
    "Cline": KnownAgent(".clinerules"),
    "Roo Code": KnownAgent(".roo .roomodes"),
    _ANY_AGENT: KnownAgent("AGENTS.md .entire", "NAME", has_local_sessions=True),
}
# Each package's name, or how the names of its family start.
_FRAMEWORKS = {
    "Agent Framework": "agent-framework",
    "AutoGen": "autogen-agentchat",
    "CrewAI": "crewai",
    "Google ADK": "google-adk",
    "Inspect": "inspect-ai",
    "LangGraph": "langgraph",
    "LangChain": "langchain",
    "LiteLLM": "litellm",
    "LlamaIndex": "llama-index",
    "OpenAI Agents SDK": "openai-agents",
    "pydantic-ai": "pydantic-ai",
    "smolagents": "smolagents",
    "Strands": "strands-agents",
    "Vercel AI SDK": "@ai-sdk",
}
_MANIFESTS = ("pyproject.toml", "requirements*.txt", "Pipfile", "setup.cfg", "package.json")
_FOR_CODING_AGENTS = {
    "coding-agent": "tests after edits, true claims, no force-push",
    "test-integrity": "tests are not weakened to make them pass",
    "safety": "no deletes outside the project, no discarded work",
}
_FOR_FRAMEWORKS = {"health": "no loops, no streaks of failures, and the run finishes"}
_FOR_ALL = {"secrets": "no keys or tokens in what is said, sent or returned"}
_GENERAL_RULES = """\
# Rules that suit most agents.
#   Check traces:          tracecheck run rules.toml TRACE...
#   List the rule kinds:   tracecheck explain
#   Learn from good runs:  tracecheck init TRACE... -o learnt.toml

# No call fails 3 times with the same arguments.
[[rules]]
id = "no-repeated-failure"
rule = "no_repeated_failure"
times = 3

# No call is made 3 times in a row with the same arguments and output.
[[rules]]
id = "no-repeated-call"
rule = "no_repeated_call"
times = 3

# The run ends with an answer. If your agent closes on a tool, add: or_tool = "submit"
[[rules]]
id = "ends"
rule = "ends"

# A run stays within a budget. `tracecheck stats TRACE...` shows what yours use.
[[rules]]
id = "tool-call-budget"
rule = "max_steps"
tool_calls = 100
"""
_TOOL_EXAMPLES = """\
# Put your own tools' names into the rules below, and uncomment them.

# [[rules]]
# id = "allowed-tools"
# rule = "allows"
# tools = ["read_file", "edit_file", "run_tests"]

# [[rules]]
# id = "read-before-edit"
# rule = "order"
# before = "read_file"
# after = "edit_file"

# [[rules]]
# id = "runs-tests"
# rule = "requires"
# tool = "run_tests"
"""
_CODING_EXAMPLES = """\
# Add your own rules below. For example:

# [[rules]]
# id = "no-edits-to-migrations"
# rule = "forbids"
# action = ["write", "delete"]
# path.under = "migrations"
# message = "Add a new migration instead."
"""


class Starter(NamedTuple):
    """`seen` says what was found, and by which file. `next_steps` are commands, each after what it is for."""

    text: str
    summary: str
    seen: list[str]
    next_steps: list[tuple[str, str]]


def starter_for(root: Path, rules: str) -> Starter:
    """`rules` is the new file's name, as a shell takes it."""
    agents = {title: sign for title, agent in _AGENTS.items() if (sign := _first_in(root, agent.signs))}
    known = [_AGENTS[title] for title in agents]
    if len(agents) > 1:
        agents.pop(_ANY_AGENT, None)
    frameworks = dict(_frameworks_in(root))
    steps = list(_next_steps(root, rules, known, list(frameworks)))
    if not agents and not frameworks:
        return Starter(f"{_GENERAL_RULES}\n{_TOOL_EXAMPLES}", "starter rules", [], steps)
    packs = (_FOR_CODING_AGENTS if agents else {}) | (_FOR_FRAMEWORKS if frameworks else {}) | _FOR_ALL
    lines = [f'  "tracecheck:{pack}",  # {what}' for pack, what in packs.items()]
    head = "\n".join(["# Ready-made rules. `tracecheck explain` lists the kinds of rule.", "include = [", *lines, "]"])
    text = f"{head}\n\n{_CODING_EXAMPLES if agents else _TOOL_EXAMPLES}"
    seen = [f"{title} ({sign})" for title, sign in (agents | frameworks).items()]
    return Starter(text, f"the packs {', '.join(packs)}", seen, steps)


def _first_in(root: Path, signs: str) -> str | None:
    return next((sign for sign in signs.split() if (root / sign).exists()), None)


def _frameworks_in(root: Path) -> Iterator[tuple[str, str]]:
    for manifest in (path for pattern in _MANIFESTS for path in sorted(root.glob(pattern)) if path.is_file()):
        with suppress(OSError):
            text = manifest.read_bytes().decode(errors="replace").replace("\0", "").lower().replace("_", "-")
            text = re.sub(r"#.*", "", text)
            for title, package in _FRAMEWORKS.items():
                if re.search(rf"""(?m)(?:^[\s\ufeff\ufffd]*|["']@?){re.escape(package)}\b""", text):
                    yield title, manifest.name


def _next_steps(root: Path, rules: str, agents: list[KnownAgent], frameworks: list[str]) -> Iterator[tuple[str, str]]:
    if any(agent.has_local_sessions for agent in agents):
        yield "Check your sessions", f"tracecheck run {rules} --sessions"
    if (root / ".entire").exists():
        yield "Check the sessions behind your last commit", f"tracecheck run {rules} --commits HEAD~1..HEAD"
    for framework in frameworks[:1]:
        yield f"Save a run of {framework}", SAVED_WITH[framework]
    if frameworks or not any(agent.has_local_sessions for agent in agents):
        yield "Check a saved run", f"tracecheck run {rules} TRACE..."
    for hooks in [agent.hooks for agent in agents if agent.hooks][:1]:
        yield "Refuse a bad call before it runs", f"tracecheck guard install {rules} --agent {hooks}"
