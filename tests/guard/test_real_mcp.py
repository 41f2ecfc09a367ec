"""The official MCP client and real servers, through the proxy, in both generations of the protocol."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from guard.mcp_messages import events, outcomes
from helpers import COMMAND, rule
from outside.programs import needs_module

needs_module("mcp")
needs_module("mcp_server_git")

from mcp import Client, StdioServerParameters  # noqa: E402

pytestmark = pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
GIT_RULES = (
    rule("forbids", "id = 'no-reset'\ntool = 'mcp__git__git_reset'\nmessage = 'Leave the index alone.'")
    + rule("order", "id = 'look-first'\nbefore = 'git_diff_staged'\nafter = 'git_commit'")
    + rule("forbids", "id = 'careful'\ntool = 'git_add'\nlive = 'warn'")
)
SHOP_RULES = (
    rule("order", "id = 'paid'\nbefore = 'get'\nafter = 'refund'\nresult.status = 'paid'")
    + rule("count", "id = 'once'\ntool = 'refund'\nmax = 1")
    + rule("forbids", "id = 'careful'\ntool = 'refund'\nlive = 'warn'")
)


def talk(project, rules, arguments, mode, version, conversation):
    project.write("rules.toml", rules)
    command, *args = [*COMMAND, "guard", "proxy", "rules.toml", *map(str, arguments)]
    environment = {"HOME": str(project.folder), "GIT_CONFIG_NOSYSTEM": "1"}
    proxy = StdioServerParameters(command=command, args=args, env=environment, cwd=project.folder)

    async def connect():
        async with asyncio.timeout(120), Client(proxy, mode=mode) as client:
            assert client.protocol_version == version
            await conversation(client)

    asyncio.run(connect())


def text_in(result):
    return "\n".join(block.text for block in result.content)


def test_the_git_server(project, mode, version):
    repository = project.write("repository/a.txt", "a\n").parent

    def git(*arguments):
        command = [shutil.which("git"), "-C", repository, *arguments]
        return subprocess.check_output(command, text=True, env={"HOME": project.folder, "GIT_CONFIG_NOSYSTEM": "1"})

    project.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "first")

    async def conversation(client):
        async def call(tool, **arguments):
            return await client.call_tool(tool, {"repo_path": str(repository), **arguments})

        assert "git_reset" in [tool.name for tool in (await client.list_tools()).tools]
        added = await call("git_add", files=["a.txt"])
        assert not added.is_error
        assert "careful" in text_in(added)
        refused = await call("git_reset")
        assert refused.is_error
        assert "Leave the index alone." in text_in(refused)
        assert "look-first" in text_in(await call("git_commit", message="too soon"))
        assert git("status", "--short") == "A  a.txt\n"
        assert (await call("git_show", revision="absent")).is_error
        assert "+a" in text_in(await call("git_diff_staged"))
        assert not (await call("git_commit", message="second")).is_error

    server = [sys.executable, "-m", "mcp_server_git", "--repository", repository]
    talk(project, GIT_RULES, ["--name", "git", "--", *server], mode, version, conversation)
    assert git("log", "--format=%s").split() == ["second", "first"]
    assert [ok for ok, _ in outcomes(project.folder)] == [True, False, True, True]


def test_output_schemas_repeats_progress_and_cancellation(project, mode, version):
    async def conversation(client):
        await client.list_tools()
        await client.call_tool("get", {"order": 6})
        assert "paid: " in text_in(await client.call_tool("refund", {"order": 6}))
        await client.call_tool("get", {"order": 7})
        refunded = await client.call_tool("refund", {"order": 7})
        assert refunded.structured_content == {"result": 7}
        assert "careful" in text_in(refunded)
        assert "once: " in text_in(await client.call_tool("refund", {"order": 7}))

        async def give_up(*_):
            waiting.cancel()

        waiting = asyncio.create_task(client.call_tool("wait", {}, progress_callback=give_up))
        await asyncio.wait([waiting])
        await client.call_tool("get", {"order": 7})

    server = [sys.executable, Path(__file__).with_name("sdk_mcp_server.py")]
    talk(project, SHOP_RULES, ["--", *server], mode, version, conversation)
    ran = [call["tool"] for call in events(project.folder, "tool_call") if not call.get("denied")]
    assert ran == ["get", "get", "refund", "wait", "get"]
    assert [ok for ok, _ in outcomes(project.folder)] == [True, True, True, None, True]
