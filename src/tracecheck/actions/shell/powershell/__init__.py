"""PowerShell text to a script's structure, well enough to find its commands.

What a character means depends on the grammar around it, so there are no tokens. `words` reads arguments and
expressions, `keywords` the likes of `if`, and `statements` the rest. Values are not computed: an expression matters
for the commands in it.
"""

from tracecheck.actions.shell.powershell.statements import parse

__all__ = ["parse"]
