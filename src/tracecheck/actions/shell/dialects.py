"""Script text to its structure, in the language that it is written in."""

from tracecheck.actions.shell import posix
from tracecheck.actions.shell.doubts import WorkLimit
from tracecheck.actions.shell.scanner import scan
from tracecheck.actions.shell.syntax import Block, Dialect


def parse_text(text: str, expected: Dialect, budget: WorkLimit) -> tuple[Block, Dialect, str | None]:
    """The script, the dialect that it turned out to be in, and why it may be incomplete."""
    tokens, doubt = scan(text, budget)
    script, mistake = posix.parse(tokens)
    return script, expected, doubt or mistake
