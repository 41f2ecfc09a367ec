"""Programs that run the command in their arguments."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tracecheck.actions.shell.doubts import NOT_SHELL, ShellSyntaxError, WorkLimit
from tracecheck.actions.shell.scanner import scan
from tracecheck.actions.shell.tokens import Word

FROM_INPUT = Word("", literal=False)
"""The words that `xargs` appends."""
LOGIN_SHELL = Word("sh")
"""What `sudo -s` runs when it is given no command."""


@dataclass(frozen=True, slots=True)
class Wrapper:
    """Options are separated by spaces. `--help` and `--version` run nothing in any wrapper."""

    with_value: str = ""
    with_attached_value: str = ""
    without_value: str = ""
    """Needed only for a long option that matters, or whose name starts another's."""
    run_nothing: str = ""
    operands: int = 0
    takes_assignments: bool = False

    def full_name(self, abbreviation: str) -> str:
        names = f"{self.with_value} {self.with_attached_value} {self.without_value} {self.run_nothing}".split()
        if abbreviation in names:
            return abbreviation
        return next((name for name in names if name.startswith(abbreviation)), abbreviation)


WRAPPERS = {
    "sudo": Wrapper(
        with_value="-a -C -c -D -g -h -p -R -r -T -t -U -u --auth-type --chdir --chroot --close-from --command-timeout "
        "--group --host --login-class --other-user --prompt --role --type --user",
        without_value="--login --shell",
        run_nothing="-e -K -l -V -v --edit --list --remove-timestamp --validate",
        takes_assignments=True,
    ),
    "env": Wrapper(with_value="-a -C -P -S -u --argv0 --chdir --split-string --unset", takes_assignments=True),
    "time": Wrapper(with_value="-f -o --format --output", run_nothing="-V", takes_assignments=True),
    "timeout": Wrapper(with_value="-k -s --kill-after --signal", operands=1),
    "nohup": Wrapper(),
    "nice": Wrapper(with_value="-n --adjustment"),
    "exec": Wrapper(with_value="-a"),
    "command": Wrapper(run_nothing="-v -V"),
    "xargs": Wrapper(
        with_value="-a -d -E -I -J -L -n -P -R -S -s --arg-file --delimiter --max-args --max-chars --max-procs "
        "--process-slot-var",
        with_attached_value="-e -i -l --eof --max-lines --replace",
    ),
}


def unwrap(program: str, arguments: list[Word], budget: WorkLimit) -> list[Word]:
    """The command that a wrapper runs; empty if there is none."""
    wrapper = WRAPPERS[program]
    rest = deque(arguments)
    options: dict[str, str] = {}
    for name, value in _take_options(wrapper, rest):
        if name in ("--help", "--version") or name in wrapper.run_nothing.split():
            return []
        if program == "env" and name in ("-S", "--split-string"):
            rest.extendleft(reversed(_split(value, budget)))
        options[name] = value.text
    while wrapper.takes_assignments and rest and _is_assignment(rest[0]):
        rest.popleft()
    words = list(rest)[wrapper.operands :]
    if not words:
        if program == "sudo" and options.keys() & {"-i", "-s", "--login", "--shell"}:
            return [LOGIN_SHELL]
        return [FROM_INPUT] if arguments and arguments[-1] is FROM_INPUT else []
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


def _with_input(words: list[Word], options: dict[str, str]) -> list[Word]:
    for name in ("-I", "-J", "-i", "--replace"):
        if name in options:
            placeholder = options[name] or "{}"
            return [replace(word, literal=False) if placeholder in word.text else word for word in words]
    return words if words[-1] is FROM_INPUT else [*words, FROM_INPUT]
