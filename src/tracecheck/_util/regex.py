"""Regexes in the dialect of Rust's `regex` crate, which runs in linear time. pydantic-core ships that engine."""

import re
from collections.abc import Callable

from pydantic_core import SchemaError, SchemaValidator, core_schema

from tracecheck._util.text import shorten


class Regex:
    __slots__ = ("pattern", "search")

    def __init__(self, pattern: str, *, at_start: bool = False) -> None:
        self.pattern = pattern
        self.search = _compile(pattern, pattern)
        if at_start:
            # The line break ends a trailing comment in verbose mode, where it is itself ignored.
            self.search = _compile(f"^(?:{pattern}(?x)\n)", pattern)

    def __str__(self) -> str:
        """For a message. A long pattern would bury the finding, so a verbose one may name itself in a comment."""
        title = re.match(r"\(\?[a-z]*x[a-z]*\) *# *(.+)", self.pattern)
        return title[1].strip() if title else f"'{shorten(self.pattern.strip(), 60)}'"


def _compile(source: str, written: str) -> Callable[[str], bool]:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=source, regex_engine="rust-regex")).isinstance_python
    except SchemaError as error:
        causes = re.findall(r"^error: (.*)", str(error), re.MULTILINE)
        cause = causes[-1] if causes else str(error).splitlines()[-1].strip().removeprefix("SchemaError: ")
        raise ValueError(f"invalid regex '{written}': {cause}") from None


def escape(text: str) -> str:
    """The text as a literal in a Rust regex."""
    return re.sub(r"[\\.+*?()|\[\]{}^$#&~-]", r"\\\g<0>", text)
