"""What a rule file's `[actions]` table adds to the built-in tables."""

from typing import Any

from msgspec import Struct

from tracecheck._util.regex import Regex
from tracecheck.actions.tools import Tool, known_tool


class Vocabulary(Struct, frozen=True):
    tests: tuple[Regex, ...] = ()
    wrappers: tuple[str, ...] = ()
    tools: dict[str, Tool] = {}

    def tool(self, name: str, args: Any) -> Tool | None:
        return self.tools.get(name) or known_tool(name, args)


BUILT_IN = Vocabulary()
