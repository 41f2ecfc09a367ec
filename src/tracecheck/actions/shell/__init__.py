"""Which commands a piece of shell text runs. The text is only ever parsed.

`dialects` turns the text into `syntax`, through `scanner` and `posix`, or `powershell`, or `cmd`. `flow` walks that in
the order in which it runs, and keeps a `setting`, from which `values` fills in words. `reading` opens up the commands
that run others, with the help of `wrappers`, `launchers` and `interpreters`.
"""

from tracecheck.actions.shell.reading import Reading, read_command

__all__ = ["Reading", "read_command"]
