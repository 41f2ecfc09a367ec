"""Tool names: exact, or with `*` for any text."""

from collections.abc import Container, Iterable
from typing import Any

from tracecheck._util.regex import Regex, escape


class Names:
    __slots__ = ("_exact", "_globs", "written")

    def __init__(self, names: Iterable[str]) -> None:
        self.written = tuple(names)
        if not self.written or not all(name.strip() for name in self.written):
            raise ValueError("needs a tool name, and none may be blank")
        self._exact = frozenset(name for name in self.written if "*" not in name)
        globs = [".*".join(map(escape, name.split("*"))) for name in self.written if "*" in name]
        self._globs = Regex(f"(?s)^(?:{'|'.join(globs)})$") if globs else None

    def as_container(self) -> Container[str]:
        """A plain set where there is no glob, which is faster to search."""
        return self._exact if self._globs is None else self

    def has_either(self, tool: str, alias: str | None) -> bool:
        return tool in self or (alias is not None and alias in self)

    def __contains__(self, tool: Any) -> bool:
        return tool in self._exact or (self._globs is not None and self._globs.search(tool))

    def __str__(self) -> str:
        *others, last = self.written
        return f"{', '.join(others)} or {last}" if others else last
