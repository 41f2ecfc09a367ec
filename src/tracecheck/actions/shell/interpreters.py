"""Where a shell, `eval` or `source` gets the commands that it runs."""

from collections import deque
from enum import Enum, auto
from typing import TypeAlias

from tracecheck.actions.shell.syntax import Dialect
from tracecheck.actions.shell.tokens import Redirect, Word


class Stream(Enum):
    PIPE = auto()
    FILE = auto()
    """Or nothing at all. What a script file does is beyond any trace, so it is no reason for doubt."""


Source: TypeAlias = Word | Stream

_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ash", "ksh"})
_STDIN_FILES = frozenset({"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"})


def redirected(stdin: Source, redirects: list[Redirect]) -> Source:
    for redirect in redirects:
        if not redirect.sets_stdin:
            continue
        if redirect.operator.startswith("<<"):
            stdin = redirect.target
        elif redirect.operator == "<&":
            # Another descriptor could hold anything.
            stdin = {"0": stdin, "-": Stream.FILE}.get(redirect.target.text, Stream.PIPE)
        else:
            stdin = _file(redirect.target, stdin)
    return stdin


def script_of(program: str, arguments: list[Word], stdin: Source) -> Source:
    if program in _SHELLS:
        return _shell_script(deque(arguments), stdin)
    if program not in ("eval", "source", "."):
        return Stream.FILE
    operands = arguments[1:] if arguments and arguments[0].text == "--" else arguments
    if program == "eval":
        return Word(" ".join(word.text for word in operands), literal=all(word.literal for word in operands))
    return _file(operands[0], stdin) if operands else Stream.FILE


def _file(name: Word, stdin: Source) -> Source:
    if name.text in _STDIN_FILES:
        return stdin
    return Stream.PIPE if name.is_pipe or name.text.startswith("/dev/fd/") else Stream.FILE


def _shell_script(rest: deque[Word], stdin: Source) -> Source:
    flags: set[str] = set()
    while rest and rest[0].text.startswith(("-", "+")):
        option = rest.popleft().text
        if option in ("-", "--"):
            break
        if option in ("--help", "--version"):
            return Stream.FILE
        if option.startswith("--"):
            values = int(option in ("--rcfile", "--init-file", "--emulate"))
        else:
            values = option.count("o") + option.count("O")
            flags.update(option)
            if option[0] == "+":
                flags.discard("n")
        for _ in range(min(values, len(rest))):
            rest.popleft()
    if "n" in flags and "i" not in flags:
        return Stream.FILE
    if "c" in flags:
        return rest[0] if rest else Stream.FILE
    if "s" in flags or not rest:
        return stdin
    if not rest[0].literal and not rest[0].is_pipe:
        return _after_unknown_word(rest, stdin)
    return _file(rest[0], stdin)


def _after_unknown_word(words: deque[Word], stdin: Source) -> Source:
    """In `bash $x -c y`, the variable may name a script, but may as well hold options, or nothing."""
    if isinstance(stdin, Word) or any(word.is_pipe or _is_command_option(word.text) for word in words):
        return Word("", literal=False)
    return stdin


def _is_command_option(text: str) -> bool:
    return text.startswith("-") and text[1:].isalpha() and "c" in text


def dialect_of(program: str) -> Dialect:
    return "posix"
