"""What the output of a script that completed shows of its calls."""

from typing import Any, NamedTuple

from tracecheck._util.values import decoded, dig
from tracecheck.formats.codex.code_mode.script import CallSite, Script
from tracecheck.formats.codex.outputs import EXITED

_PROCESS_TOOLS = frozenset({"exec_command", "write_stdin"})
# These throw when they fail. A command that fails only returns its exit code.
_THROWING_TOOLS = frozenset({"apply_patch", "update_plan", "view_image"})


class Shown(NamedTuple):
    """As `read_output` gives them."""

    output: str | None = None
    ok: bool | None = None
    session: str | None = None


def shown_by(script: Script, output: str) -> list[Shown]:
    """One for each site."""
    sites = script.sites
    is_plain = not script.is_opaque and all(site.runs_once for site in sites)
    results = _process_results(script, output) if is_plain else {}
    own = output.removeprefix("\n") if is_plain and len(sites) == 1 and _prints_its_result(script) else None
    may_hide_failure = script.catches_errors
    return [
        results.get(index) or Shown(own, True if _would_throw(site, own) and not may_hide_failure else None)
        for index, site in enumerate(sites)
    ]


def _process_results(script: Script, output: str) -> dict[int, Shown]:
    """`text(result)` prints one line of JSON. They can be paired if each is printed before the next call is made."""
    indexes = [index for index, site in enumerate(script.sites) if site.tool in _PROCESS_TOOLS]
    lines = (decoded(line) for line in output.split("\n") if line.startswith("{") and '"wall_time_seconds"' in line)
    results = [line for line in lines if type(dig(line, "output")) is str]
    if len(results) != len(indexes) or not all(script.sites[index].follows_print for index in indexes[1:]):
        return {}
    return dict(zip(indexes, map(_process_result, results), strict=True))


def _process_result(result: dict[str, Any]) -> Shown:
    if type(result.get("exit_code")) is int:
        return Shown(result["output"], result["exit_code"] == 0, EXITED)
    return Shown(result["output"], None, None if result.get("session_id") is None else str(result["session_id"]))


def _prints_its_result(script: Script) -> bool:
    return "text" in script.words and (script.sites[0].tool != "exec_command" or "output" in script.words)


def _would_throw(site: CallSite, output: str | None) -> bool:
    """Polls whose output is not shown would look like one call that is repeated."""
    only_polls = site.tool == "write_stdin" and output is not None and not dig(site.args, "chars")
    return site.is_awaited and (site.tool in _THROWING_TOOLS or only_polls)
