"""A command's words as its program reads them: options, their values and operands. programs.toml says how."""

from functools import cache

from msgspec import Struct, convert

from tracecheck.actions.shell.invocation import Invocation
from tracecheck.actions.shell.syntax import Word
from tracecheck.actions.tables import load_table


class ProgramOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """Options are separated by spaces."""

    # A program, with up to two subcommands. What follows a subcommand with no entry is read as what precedes it is.
    names: tuple[str, ...]
    with_value: str = ""
    # These have a value only if it is in the same word.
    with_attached_value: str = ""
    # `-run` is one option, and not three.
    single_dash: bool = False
    # Its options may also follow a subcommand that has an entry.
    passes_options_on: bool = False
    # A word with this start before the subcommand is an option, as in `cargo +nightly test`.
    other_prefix: str = ""


class Argv(Struct, frozen=True):
    """An option in a word that is not literal keeps its value, but is not among `flags`."""

    program: str
    flags: frozenset[str]
    values: list[tuple[str, Word]]
    operands: list[Word]
    # The positions in `operands` of those that could be the value of an option that no table knows.
    may_be_values: frozenset[int]

    def has(self, *flags: str) -> bool:
        return not self.flags.isdisjoint(flags)

    def values_of(self, *options: str) -> list[Word]:
        return [value for name, value in self.values if name in options]

    def from_subcommand(self) -> list[list[Word]]:
        """The operands, from each of those on that may be the subcommand."""
        last = next(index for index in range(len(self.operands) + 1) if index not in self.may_be_values)
        return [self.operands[index : index + 4] for index in range(last + 1)]


class _Options(Struct, frozen=True):
    with_value: frozenset[str] = frozenset()
    with_attached_value: frozenset[str] = frozenset()
    single_dash: bool = False
    other_prefix: str = ""
    is_known: bool = False


_UNKNOWN = _Options()


def program_name(invocation: Invocation) -> str:
    """As on any system: `git.exe` is git."""
    name = invocation.program
    if "." not in name and "\\" not in name:
        return name
    name = name.rpartition("\\")[2]
    return name[:-4] if name.lower().endswith((".exe", ".cmd", ".bat")) else name


def argv_of(invocation: Invocation) -> Argv:
    program, table = program_name(invocation), _table()
    known, command = table.get(program, _UNKNOWN), program
    flags: set[str] = set()
    values: list[tuple[str, Word]] = []
    operands: list[Word] = []
    may_be_values: set[int] = set()
    rest = invocation.words[:0:-1]
    follows_option = False
    while rest:
        word = rest.pop()
        if word.text == "--":
            operands += reversed(rest)
            break
        if known.other_prefix and not operands and word.text.startswith(known.other_prefix):
            continue
        if not word.text.startswith("-") or word.text == "-":
            if follows_option:
                may_be_values.add(len(operands))
            if len(operands) < 2:
                command = f"{command} {word.text}"
                known = table.get(command, known)
            operands.append(word)
            follows_option = False
            continue
        names, attached = _split(word.text, known)
        if word.literal:
            flags.update(names, [word.text])
        if attached is not None:
            values.append((names[-1], Word(attached, literal=word.literal, is_pattern=word.is_pattern)))
        elif names[-1] in known.with_value and rest:
            values.append((names[-1], rest.pop()))
        follows_option = attached is None and not known.is_known
    return Argv(program, frozenset(flags), values, operands, frozenset(may_be_values))


def _split(text: str, known: _Options) -> tuple[list[str], str | None]:
    """The options in one word, and the value that it holds for the last."""
    if text.startswith("--") or known.single_dash:
        name, equals, value = text.partition("=")
        return [name], value if equals else None
    names: list[str] = []
    for after, letter in enumerate(text[1:], 2):
        if not letter.isalnum() and names:
            return names, text[after - 1 :].removeprefix("=")
        names.append(name := f"-{letter}")
        if name in known.with_value or name in known.with_attached_value:
            return names, text[after:] or None
    return names, None


@cache
def _table() -> dict[str, _Options]:
    found: dict[str, _Options] = {}
    passed_on: dict[str, frozenset[str]] = {}
    for one in convert(load_table("programs.toml")["programs"], list[ProgramOptions]):
        valued, attached = frozenset(one.with_value.split()), frozenset(one.with_attached_value.split())
        for name in one.names:
            inherited = passed_on.get(name.partition(" ")[0], frozenset())
            found[name] = _Options(valued | inherited, attached, one.single_dash, one.other_prefix, is_known=True)
        passed_on |= dict.fromkeys(one.names if one.passes_options_on else (), valued)
    return found
