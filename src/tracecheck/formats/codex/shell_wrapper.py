"""`codex exec` shows a command as Codex ran it, `/bin/bash -lc 'make test'`, and not as the model wrote it."""

import re

_PIECE = r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)|([^\s'"\\;&|<>]++)"""
_WRAPPED = re.compile(rf"(?:\S*/)?(?:ba|z)?sh -l?c ((?>{_PIECE})+)", re.DOTALL).fullmatch
_PIECES = re.compile(_PIECE, re.DOTALL).findall
_ESCAPE = re.compile(r"""\\([$`"\\])""")


def unwrapped(command: str) -> str:
    """The script inside the wrapper, so that a pattern anchored at its start matches. Anything else is unchanged."""
    wrapped = _WRAPPED(command)
    if wrapped is None:
        return command
    return "".join(
        [
            single or escaped or bare or _ESCAPE.sub(r"\1", double)
            for single, double, escaped, bare in _PIECES(wrapped[1])
        ]
    )
