"""Programs that start other commands, but do not pass on their status: `find -exec`, `Start-Process` and `start`."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from tracecheck.actions.shell.syntax import Word
from tracecheck.actions.shell.wrappers import Wrapped

LAUNCHERS = frozenset({"find", "Start-Process", "start"})
_UNKNOWN = Word("$?", literal=False)
_ARGUMENT = re.compile(r'(?:"[^"]*+"?|[^\s"]++)++')
_SWITCHES = ("-wait", "-nonewwindow", "-nnw", "-passthru", "-loaduserprofile", "-lup", "-usenewenvironment")


def launched_by(program: str, arguments: list[Word]) -> Iterator[Wrapped]:
    if program == "find":
        return _by_find(iter(arguments))
    return _by_start_process(arguments) if program == "Start-Process" else _by_start(arguments)


def _by_find(rest: Iterator[Word]) -> Iterator[Wrapped]:
    for option in rest:
        if option.text not in ("-exec", "-execdir", "-ok", "-okdir"):
            continue
        words: list[Word] = []
        for word in rest:
            if word.text == ";" or (word.text == "+" and words and words[-1].text == "{}"):
                break
            words.append(replace(word, literal=False) if "{}" in word.text else word)
        if words:
            yield Wrapped(words, _UNKNOWN if option.text.endswith("dir") else None)


def _by_start_process(arguments: list[Word]) -> Iterator[Wrapped]:
    """Its list of arguments is joined into one command line, which the program splits again."""
    program: list[Word] = []
    given: list[Word] = []
    folder: list[Word] = []
    taking: list[Word] | None = None
    for word in arguments:
        name = word.source.lower().partition(":")[0]
        if len(name) < 2 or not name.startswith("-"):
            (taking if taking is not None else given if program else program).append(word)
            taking = given if taking is given else None
        elif ":" in word.source or any(switch.startswith(name) for switch in _SWITCHES):
            taking = None
            if "-argumentlist".startswith(name) or "-filepath".startswith(name):
                program.insert(0, _UNKNOWN)
        elif "-filepath".startswith(name) or name in ("-path", "-pspath"):
            taking = program
        elif "-argumentlist".startswith(name) or name == "-args":
            taking = given
        else:
            taking = folder if "-workingdirectory".startswith(name) else []
    words = program[:1]
    for word in given:
        words += [Word(part.replace('"', "")) for part in _ARGUMENT.findall(word.text)] if word.literal else [word]
    if program:
        yield Wrapped(words, folder[0] if folder else None)


def _by_start(arguments: list[Word]) -> Iterator[Wrapped]:
    """The first word in quotes is a window's title."""
    rest, folder, has_title = arguments[::-1], None, False
    while rest and (rest[-1].text.startswith("/") or (rest[-1].source.startswith('"') and not has_title)):
        word = rest.pop()
        has_title |= not word.text.startswith("/")
        if word.text.lower() == "/d" and rest:
            folder = rest.pop()
    if rest:
        yield Wrapped(rest[::-1], folder)
