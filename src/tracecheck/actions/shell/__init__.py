"""Which commands a piece of shell text runs. The text is only ever parsed.

`scanner` cuts the text into tokens, `outline` gathers those into simple commands, `grammar` has tree-sitter arrange
them, and `reading` opens up the ones that run others, with the help of `wrappers` and `interpreters`.
"""

from tracecheck.actions.shell.reading import Reading, read_command

__all__ = ["Reading", "read_command"]
