"""Where a shell, `eval` or `source` gets the commands that it runs."""

import base64
from collections import deque
from enum import Enum, auto
from typing import TypeAlias

from tracecheck.actions.shell.syntax import Dialect, Redirect, Word


class Stream(Enum):
    PIPE = auto()
    FILE = auto()
    """Or nothing at all. What a script file does is beyond any trace, so it is no reason for doubt."""


Source: TypeAlias = Word | Stream

_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ash", "ksh"})
_DIALECTS: dict[str, Dialect] = {
    "powershell": "powershell",
    "pwsh": "powershell",
    "Invoke-Expression": "powershell",
    "cmd": "cmd",
}
_POWERSHELL_VALUED = (
    *("executionpolicy", "ep", "windowstyle", "workingdirectory", "wd", "inputformat", "if", "outputformat", "of"),
    *("configurationname", "configurationfile", "custompipename", "settingsfile", "version", "psconsolefile"),
    *("encodedarguments", "ea"),
)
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
    if program in ("powershell", "pwsh"):
        return _powershell_script(program, deque(arguments), stdin)
    if program == "cmd":
        return _cmd_script(arguments, stdin)
    if program == "Invoke-Expression":
        operands = [word for word in arguments if not word.source.startswith("-")]
        return _joined(operands) if operands else stdin
    if program not in ("eval", "source", "."):
        return Stream.FILE
    operands = arguments[1:] if arguments and arguments[0].text == "--" else arguments
    if program == "eval":
        return _joined(operands)
    return _file(operands[0], stdin) if operands else Stream.FILE


def _joined(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words), literal=all(word.literal for word in words))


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


def _powershell_script(program: str, rest: deque[Word], stdin: Source) -> Source:
    """Any start of an option's name will do. With no option, `powershell` takes a command, and `pwsh` a file."""
    while rest and (name := _powershell_option(rest[0].text)):
        rest.popleft()
        if "command".startswith(name):
            return _powershell_command(list(rest), stdin)
        if name in ("commandwithargs", "cwa"):
            return _powershell_command(list(rest)[:1], stdin)
        if "file".startswith(name):
            return stdin if rest and rest[0].text == "-" else Stream.FILE
        if "encodedcommand".startswith(name) or name == "ec":
            return _decoded(rest[0]) if rest else Stream.FILE
        if "help".startswith(name) or name == "?" or (program == "pwsh" and "version".startswith(name)):
            return Stream.FILE
        if rest and name != "i" and any(valued.startswith(name) for valued in _POWERSHELL_VALUED):
            rest.popleft()
    if not rest or program == "powershell" or rest[0].text == "-":
        return _powershell_command(list(rest), stdin)
    return Stream.FILE if rest[0].literal or len(rest) == 1 or rest[0].text.endswith(".ps1") else _joined(list(rest))


def _powershell_option(text: str) -> str:
    name = text.lstrip("-/").lower()
    return name if len(name) < len(text) and (name.isalpha() or name == "?") else ""


def _powershell_command(words: list[Word], stdin: Source) -> Source:
    if not words or words[0].text == "-":
        return stdin
    is_block = [substitution.opener for substitution in words[0].substitutions] == ["{"]
    return Stream.FILE if is_block and words[0].source.startswith("{") else _joined(words)  # a block is read already


def _decoded(word: Word) -> Word:
    try:
        return Word(base64.b64decode(word.text, validate=True).decode("utf-16-le"))
    except ValueError:
        return Word("", literal=False)


def _cmd_script(arguments: list[Word], stdin: Source) -> Source:
    for index, word in enumerate(arguments):
        switch = word.text.removeprefix("/") if word.text.startswith("//") else word.text  # as in Git Bash
        if not word.literal and not switch.startswith("/"):
            return Word("", literal=False)
        if switch[:2].lower() in ("/c", "/k", "/r"):
            words = [Word(switch[2:], literal=word.literal)] * (len(switch) > 2) + arguments[index + 1 :]
            if len(words) > 1:
                words = [Word(f'"{one.text}"', literal=one.literal) if " " in one.text else one for one in words]
            return _without_outer_quotes(_joined(words)) if len(words) == 1 else _joined(words)
    return stdin


def _without_outer_quotes(line: Word) -> Word:
    """cmd drops them, unless they are around the path of a program."""
    text = line.text
    is_path = text.lower().endswith(('.exe"', '.cmd"', '.bat"')) and text.count('"') == 2
    is_wrapped = text.startswith('"') and text.endswith('"') and (text.count('"') == 2 or text.startswith('""'))
    return Word(text[1:-1], literal=line.literal) if is_wrapped and not is_path else line


def dialect_of(program: str) -> Dialect:
    return _DIALECTS.get(program, "posix")
