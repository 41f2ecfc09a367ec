"""Which commands a piece of shell text runs. The text is only ever parsed.

`scanner` cuts the text into tokens and `posix` arranges those as `syntax`. `reading` walks that in the order in which
it runs, and opens up the commands that run others, with the help of `wrappers` and `interpreters`.
"""

from tracecheck.actions.shell.reading import Reading, read_command

__all__ = ["Reading", "read_command"]
