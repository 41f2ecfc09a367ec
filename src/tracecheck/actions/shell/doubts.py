"""Why a reading may be incomplete, and the limits that keep its cost linear."""

NOT_SHELL = "its command does not parse as shell"
PROGRAM_NOT_LITERAL = "its command runs a program whose name is not literal"
SCRIPT_NOT_LITERAL = "its command gives a shell text that is not literal"
READS_PIPE = "its command has a shell that reads a pipe"
EITHER_SHELL = "its command may be for bash or for PowerShell, which read it differently"
TOO_COMPLEX = "its command is too long or too deeply nested to read"

MAX_DEPTH = 40
MAX_LENGTH = 2_000_000
MAX_TOKENS = 20_000


class ShellSyntaxError(Exception):
    def __init__(self, doubt: str) -> None:
        self.doubt = doubt


def deeper(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise ShellSyntaxError(TOO_COMPLEX)
    return depth + 1


class WorkLimit:
    """The work that is left. Nested `eval`s and pipelines would otherwise multiply the work."""

    def __init__(self, length: int) -> None:
        self._left = 50_000 + 16 * length
        self._tokens_left = self._commands_left = MAX_TOKENS

    def spend_token(self, count: int = 1) -> None:
        self._tokens_left -= count
        if self._tokens_left < 0:
            raise ShellSyntaxError(TOO_COMPLEX)

    def spend_command(self) -> None:
        self._commands_left -= 1
        if self._commands_left < 0:
            raise ShellSyntaxError(TOO_COMPLEX)

    def spend(self, characters: int) -> None:
        self._left -= characters
        if self._left < 0:
            raise ShellSyntaxError(TOO_COMPLEX)
