"""Programs that run the command in their arguments. wrappers.toml lists them."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from msgspec import Struct, convert
from msgspec.structs import replace

from tracecheck.actions.shell.doubts import NOT_SHELL, ShellSyntaxError, WorkLimit
from tracecheck.actions.shell.scanner import scan
from tracecheck.actions.shell.syntax import Word
from tracecheck.actions.tables import load_table

FROM_INPUT = Word("", literal=False)
"""The words that `xargs` appends."""
LOGIN_SHELL = Word("sh")
"""What `sudo -s` runs when it is given no command."""


class Wrapper(Struct, frozen=True, forbid_unknown_fields=True):
    """Options are separated by spaces. `--help` and `--version` run nothing in any wrapper."""

    # A program, with the subcommands that make it a wrapper.
    names: tuple[str, ...]
    with_value: str = ""
    with_attached_value: str = ""
    # Needed only for a long option that matters, or whose name starts another's.
    without_value: str = ""
    run_nothing: str = ""
    # Those of the options with a value that name the folder in which the command runs.
    moves: str = ""
    # With one of these it starts the command, and does not wait for it.
    detaches: str = ""
    # How many stand before the command.
    operands: int = 0
    # The command is what follows `--`, if that is given.
    after_dashes: bool = False
    takes_assignments: bool = False
    # The command may be given as one word, for a shell.
    takes_script: bool = False
    abbreviates: bool = False
    container: bool = False

    def full_name(self, abbreviation: str) -> str:
        names = f"{self.with_value} {self.with_attached_value} {self.without_value} {self.run_nothing}".split()
        if abbreviation in names or not self.abbreviates:
            return abbreviation
        return next((name for name in names if name.startswith(abbreviation)), abbreviation)


class Wrapped(NamedTuple):
    words: list[Word]
    folder: Word | None = None
    in_container: bool = False
    is_detached: bool = False


def unwrap(program: str, arguments: list[Word], budget: WorkLimit, more: tuple[str, ...] = ()) -> Wrapped | None:
    """The command that a wrapper runs, if it is one and runs any."""
    for subcommands, wrapper in _by_program(more).get(program, ()):
        rest = deque(arguments)
        options: dict[str, Word] = {}
        for subcommand in (*subcommands, None):
            for name, value in _take_options(wrapper, rest):
                if name in ("--help", "--version") or name in wrapper.run_nothing.split():
                    return None
                if program == "env" and name in ("-S", "--split-string"):
                    rest.extendleft(reversed(_split(value, budget)))
                options[name] = value
            if subcommand is None:
                words = _command(program, wrapper, rest, options)
                if not words and arguments and arguments[-1] is FROM_INPUT:
                    words = [FROM_INPUT]
                folder = next((options[name] for name in wrapper.moves.split() if name in options), None)
                detaches = any(name in options and options[name].text != "false" for name in wrapper.detaches.split())
                return Wrapped(words, folder, wrapper.container, detaches) if words else None
            if not rest or rest.popleft().text != subcommand:
                break
    return None


@cache
def _by_program(more: tuple[str, ...]) -> dict[str, list[tuple[list[str], Wrapper]]]:
    found: dict[str, list[tuple[list[str], Wrapper]]] = {}
    own = Wrapper(more, after_dashes=True, takes_assignments=True)
    for wrapper in (*convert(load_table("shell/wrappers.toml")["wrappers"], list[Wrapper]), own):
        for name in wrapper.names:
            program, *subcommands = name.split()
            found.setdefault(program.rpartition("/")[2], []).append((subcommands, wrapper))
    return found


def _command(program: str, wrapper: Wrapper, rest: deque[Word], options: dict[str, Word]) -> list[Word]:
    while wrapper.takes_assignments and rest and _is_assignment(rest[0]):
        rest.popleft()
    words = list(rest)[wrapper.operands :]
    texts = [word.text for word in words]
    if "--" not in options and "--" in (texts if wrapper.after_dashes else texts[:1]):
        words = words[texts.index("--") + 1 :]
    if not words:
        return [LOGIN_SHELL] if program == "sudo" and options.keys() & {"-i", "-s", "--login", "--shell"} else []
    if wrapper.takes_script and len(words) == 1 and " " in words[0].text:
        return [LOGIN_SHELL, Word("-c"), words[0]]
    return _with_input(words, options) if program == "xargs" else words


def _is_assignment(word: Word) -> bool:
    name, equals, _ = word.text.partition("=")
    return bool(equals) and (word.literal or not ("$" in name or "`" in name))


def _take_options(wrapper: Wrapper, rest: deque[Word]) -> Iterator[tuple[str, Word]]:
    """As getopt does, up to the first operand."""
    with_value, with_attached_value = wrapper.with_value.split(), wrapper.with_attached_value.split()
    while rest and rest[0].text.startswith("-"):
        word = rest.popleft()
        if word.text == "--":
            yield word.text, word
            return
        if word.text.startswith("--"):
            name, equals, value = word.text.partition("=")
            name = wrapper.full_name(name)
            yield name, rest.popleft() if name in with_value and not equals and rest else replace(word, text=value)
            continue
        for after, letter in enumerate(word.text[1:], 2):
            name = f"-{letter}"
            if name in with_value or name in with_attached_value:
                value = word.text[after:]
                yield name, rest.popleft() if name in with_value and not value and rest else replace(word, text=value)
                break
            yield name, Word("")


def _split(string: Word, budget: WorkLimit) -> list[Word]:
    r"""The words of `env -S`, which quotes much as a shell does, and separates at `\_` too."""
    tokens, doubt = scan(string.text.replace("\\_", " ").replace("\n", " "), budget)
    words = [token for token in tokens if isinstance(token, Word)]
    if doubt is not None or len(words) < len(tokens):
        raise ShellSyntaxError(doubt or NOT_SHELL)
    return words


def _with_input(words: list[Word], options: dict[str, Word]) -> list[Word]:
    for name in ("-I", "-J", "-i", "--replace"):
        if name in options:
            placeholder = options[name].text or "{}"
            return [replace(word, literal=False) if placeholder in word.text else word for word in words]
    return words if words[-1] is FROM_INPUT else [*words, FROM_INPUT]
