"""The table of known tools in tools.toml: what each does, and where in its arguments."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, Literal

from msgspec import Struct, convert

from tracecheck.actions.tables import load_table

# JSON pointers into the arguments, where a `*` step stands for each item of a list.
Pointers = tuple[str, ...]


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    names: tuple[str, ...]
    # Also under a server's name: `mcp__SERVER__TOOL`, `SERVER__TOOL`, `mcp_SERVER_TOOL` or `mcp--SERVER--TOOL`.
    mcp: bool = False

    # The entry fits only a call that has one of these arguments,
    has: tuple[str, ...] = ()
    # whose arguments have one of these values,
    when: dict[str, tuple[str | bool, ...]] = {}
    # and that is a line for the shell, named after its first word, as SWE-agent's are without function calling.
    command_line: bool = False

    action: Literal["run", "read", "write", "delete", "fetch"] | None = None
    command: Pointers = ()
    workdir: Pointers = ()
    path: Pointers = ()
    moved_from: Pointers = ()
    added: Pointers = ()
    removed: Pointers = ()
    patch: Pointers = ()
    # Text with SEARCH and REPLACE blocks in it.
    blocks: Pointers = ()
    # Each of these is the arguments of a write of its own.
    each: Pointers = ()
    # Each has a `path` and a `kind`: add, update or delete.
    changes: Pointers = ()
    url: Pointers = ()
    # Text with the URLs in it.
    urls_in: Pointers = ()
    # A call with no command, path or URL is complete.
    optional: bool = False
    # A path may be a pattern for many files.
    takes_globs: bool = False
    # A write replaces the whole file.
    whole: bool = False
    # A write removes nothing. Any other write with no `removed` may remove text that is not shown.
    only_adds: bool = False
    # An edit of the empty text makes the file.
    creates_from_nothing: bool = False
    # The command is typed into a running program, which need not be a shell.
    to_any_program: bool = False
    # The command is Python, or a notebook's cell.
    is_python: bool = False
    # An output that starts so comes with no exit code, so a test run goes by its summary.
    no_status_after: tuple[str, ...] = ()

    @property
    def acts_on_a_file(self) -> bool:
        return self.action in ("read", "write", "delete")

    def fits(self, name: str, args: Any) -> bool:
        if type(args) is not dict:
            return not (self.has or self.when or self.command_line)
        if self.has and args.keys().isdisjoint(self.has):
            return False
        if self.when and any(args.get(key) not in values for key, values in self.when.items()):
            return False
        return self.action == "run" or self.command_line == _is_command_line(name, args)


def known_tool(name: str, args: Any) -> Tool | None:
    for tool in tools_named(name):
        if tool.fits(name, args):
            return tool
    return None


@lru_cache(maxsize=1024)
def tools_named(name: str) -> tuple[Tool, ...]:
    joint = "_" if name.startswith("mcp_") and "__" not in name else "--" if name.startswith("mcp--") else "__"
    return tuple(
        tool
        for tool in all_tools()
        if name in tool.names or (tool.mcp and name.endswith(tuple(joint + bare for bare in tool.names)))
    )


@cache
def all_tools() -> tuple[Tool, ...]:
    return convert(load_table("tools.toml")["tools"], tuple[Tool, ...])


def values_at(pointers: Pointers, args: Any) -> list[Any]:
    """All that is there, other than null. A single value stands for a list of one."""
    found: list[Any] = []
    for steps in _steps(pointers):
        _collect(args, steps, found)
    return found


def paths_at(pointers: Pointers, args: Any) -> Iterator[Any]:
    """A path may stand alone, in a list, or under `path` in an object. What is there need not be text."""
    for value in values_at(pointers, args):
        for item in value if type(value) is list else [value]:
            yield item.get("path") if type(item) is dict else item


def is_glob(path: str) -> bool:
    """For a tool that `takes_globs`. Brackets do not count, since some frameworks name folders like [id]."""
    return "*" in path or "?" in path or "," in path.partition("{")[2]


def _collect(value: Any, steps: list[str], found: list[Any]) -> None:
    for index, step in enumerate(steps):
        if step == "*":
            for item in value if type(value) is list else [value]:
                _collect(item, steps[index + 1 :], found)
            return
        if type(value) is not dict or step not in value:
            return
        value = value[step]
    if value is not None:
        found.append(value)


@cache
def _steps(pointers: Pointers) -> list[list[str]]:
    return [pointer.split("/")[1:] for pointer in pointers]


def _is_command_line(name: str, args: dict[str, Any]) -> bool:
    command = args.get("command")
    return type(command) is str and len(args) == 1 and command.split(maxsplit=1)[:1] == [name]
