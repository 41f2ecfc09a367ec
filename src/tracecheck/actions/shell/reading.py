"""Every command and pipeline in a piece of shell, with wrappers, substitutions and nested scripts opened up."""

from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from tracecheck.actions.shell import doubts
from tracecheck.actions.shell.dialects import detect_and_parse, parse_text
from tracecheck.actions.shell.doubts import ShellSyntaxError, WorkLimit, deeper
from tracecheck.actions.shell.flow import Part, Walker
from tracecheck.actions.shell.interpreters import Stream, dialect_of, redirected, script_of
from tracecheck.actions.shell.invocation import Form, Invocation
from tracecheck.actions.shell.launchers import LAUNCHERS, launched_by
from tracecheck.actions.shell.names import as_for_cmdlet, base_name, canonical_name
from tracecheck.actions.shell.setting import CHANGERS, Setting
from tracecheck.actions.shell.syntax import Command, Dialect, Word
from tracecheck.actions.shell.wrappers import FROM_INPUT, LOGIN_SHELL, Wrapped, unwrap

_SHORT_COMMAND = 160
_EVALUATORS = ("eval", "Invoke-Expression")


class Reading(Struct, frozen=True):
    """`invocations` are in the order in which they start. `doubt` says why others may run, with no trace text."""

    invocations: list[Invocation]
    doubt: str | None

    def find(self, matches: Callable[[str], bool]) -> str | None:
        return find_among([form for invocation in self.invocations for form in invocation.forms], matches)


def find_among(forms: list[Form], matches: Callable[[str], bool]) -> str | None:
    """A match on a folder has to reach its slash, so that `node` does not find `node_modules/.bin/jest`."""
    for command, _ in forms:
        if matches(command):
            return command
    for command, as_written in forms:
        if as_written != command and matches(as_written) and not matches(as_written.partition("/")[0]):
            return as_written
    return None


def read_command(command: str | tuple[str, ...], dialect: Dialect = "posix", wrappers: tuple[str, ...] = ()) -> Reading:
    """Read shell text, or an argv list. `wrappers` are opened beside the known ones."""
    length = len(command) if isinstance(command, str) else len(command) + sum(map(len, command))
    if length > doubts.MAX_LENGTH:
        return Reading([], doubts.TOO_COMPLEX)
    return (_read_short if length <= _SHORT_COMMAND else _read_long)(command, length, dialect, wrappers)


def _read(command: str | tuple[str, ...], length: int, dialect: Dialect, wrappers: tuple[str, ...]) -> Reading:
    reader, setting = _Reader(WorkLimit(length), wrappers), Setting(Stream.FILE, dialect)
    try:
        if isinstance(command, str):
            whole = reader.read_text(command.replace("\r\n", "\n"), setting)
        else:
            whole = reader.read_command(
                Command([Word(argument) for argument in command]), setting.copy(dialect="posix")
            )
    except ShellSyntaxError as error:
        return Reading(reader.invocations, reader.doubt or error.doubt)
    for invocation in whole.succeeded:
        invocation.succeeds_with_call = True
    for invocation in whole.failed:
        invocation.fails_with_call = True
    return Reading(reader.invocations, reader.doubt)


# Short commands recur, and several rules may ask about a long one.
_read_short, _read_long = lru_cache(maxsize=512)(_read), lru_cache(maxsize=16)(_read)


class _Reader(Walker):
    def __init__(self, budget: WorkLimit, wrappers: tuple[str, ...]) -> None:
        super().__init__(budget)
        self._wrappers = wrappers

    def read_text(self, text: str, setting: Setting) -> Part:
        script, setting.dialect, doubt = detect_and_parse(text, setting.dialect, self._budget)
        self._note(doubt)
        return self._read_block(script, setting)

    def read_command(self, command: Command, setting: Setting) -> Part:
        self._read_substitutions(command.assignments + command.words, command.redirects, setting)
        words, first = setting.all_resolved(command.words), len(self.invocations)
        redirects = self._resolved(command.redirects, setting)
        stdin, setting.stdin = setting.stdin, redirected(setting.stdin, redirects)
        for assignment in command.assignments if words else ():
            setting.forget_stand_in(assignment.text.partition("=")[0])
        part, owner = self._read_words(words, setting)
        setting.stdin, owner.redirects = stdin, redirects
        outermost, spellings = self.invocations[first], []
        if command.assignments:
            assignments = " ".join(word.text for word in command.assignments)
            for given in (words,) if words is command.words else (words, command.words):
                rests = [f" {rest}" for rest in _form(given, setting.dialect)] if given else ["", ""]
                spellings.append(self._spent((assignments + rests[0], assignments + rests[1])))
            for assignment in () if words else command.assignments:
                setting.assign(assignment)
        if words is not command.words:
            spellings.append(self._spent(_form(command.words, setting.dialect)))
            part.forms += self._spell_wrapped(command.words, outermost, setting.dialect)
        if command.written:
            spellings.append(self._spent((command.written, command.written)))
        outermost.forms += spellings
        part.forms += spellings
        return part

    def _spell_wrapped(self, written: list[Word], outermost: Invocation, dialect: Dialect) -> list[Form]:
        """Keeps `rm $HOME` as a form of what `sudo rm $HOME` runs."""
        forms = []
        for inner in outermost.inner:
            wrapped = unwrap(canonical_name(written[0], dialect), written[1:], self._budget, self._wrappers)
            if wrapped is None or wrapped.words[0] is FROM_INPUT:
                break
            written, dialect = wrapped.words, "posix"
            forms.append(form := self._spent(_form(written, dialect)))
            inner.forms += [form] if inner.forms and form not in inner.forms else []
        return forms

    def _read_words(self, words: list[Word], setting: Setting) -> tuple[Part, Invocation]:
        """Also gives the command that the redirections belong to: the innermost that runs where they do."""
        program, arguments = canonical_name(words[0], setting.dialect) if words else "", words[1:]
        if setting.dialect == "cmd":
            arguments = as_for_cmdlet(program, arguments)
        invocation = owner = self._add(program, words[:1] + arguments, setting)
        part, first_inner = Part([invocation], [invocation]), len(self.invocations)
        if not words:
            return part, owner
        if not words[0].literal or words[0].is_pattern:
            self._note(doubts.PROGRAM_NOT_LITERAL)
        if words[0] is not FROM_INPUT:
            part.forms.append(form := self._spent(_form(words, setting.dialect)))
            if program != words[0].text and program != (name := base_name(words[0], setting.dialect)):
                part.forms.append(self._spent((text := program + form[0][len(name) :], text)))
            invocation.forms += () if words[0] is LOGIN_SHELL else part.forms
        if program in LAUNCHERS and (program != "start" or setting.dialect == "cmd"):
            for launched in launched_by(program, arguments):
                self._read_words(launched.words, _within(launched, setting))
            inner: Part | None = Part()
        elif (wrapped := unwrap(program, arguments, self._budget, self._wrappers)) is None:
            inner = self._read_script(program, arguments, setting)
        else:
            inner, innermost = self._read_words(wrapped.words, _within(wrapped, setting))
            is_beside = (innermost.folder, innermost.in_container) == (setting.folder, setting.in_container)
            owner = innermost if is_beside else owner
            part.forms += inner.forms
            if wrapped.is_detached:
                inner = Part()
                self._detach_from(first_inner)
        if inner is not None:
            invocation.inner = self.invocations[first_inner:]
            part.succeeded += inner.succeeded
            part.failed += inner.failed
        if program in CHANGERS:
            setting.apply(program, arguments)
        return part, owner

    def _read_script(self, program: str, arguments: list[Word], setting: Setting) -> Part | None:
        script = script_of(program, arguments, setting.stdin)
        if script is Stream.PIPE:
            self._note(doubts.READS_PIPE)
        if not isinstance(script, Word):
            return None
        if not script.literal:
            self._note(doubts.SCRIPT_NOT_LITERAL)
        stdin = Stream.FILE if script is setting.stdin else setting.stdin
        within = setting.copy(stdin=stdin, depth=deeper(setting.depth), dialect=dialect_of(program))
        if program not in _EVALUATORS:
            within.forget_variables()
            within.stops_on_failure = within.has_pipefail = False
        if program not in _EVALUATORS and within.dialect == "posix":
            within.apply("set", [word for word in arguments if word is not script and not word.text.startswith("--")])
        if program == "pwsh" and any(word.text.lower().startswith(("-wd", "-wo")) for word in arguments):
            within.folder = None
        block, doubt = parse_text(script.text.replace("\r\n", "\n"), within.dialect, self._budget)
        self._note(doubt)
        part = self._read_block(block, within)
        if program in _EVALUATORS:
            setting.forget_changes_in(within)
        return part


def _within(wrapped: Wrapped, setting: Setting) -> Setting:
    """What a program starts is no alias or cmdlet."""
    in_container = setting.in_container or wrapped.in_container
    within = setting.copy(depth=deeper(setting.depth), in_container=in_container, dialect="posix")
    if wrapped.folder is not None:
        within.move_to(wrapped.folder)
    return within


def _form(words: list[Word], dialect: Dialect) -> Form:
    if dialect == "powershell":
        texts = [_with_comma(word) for word in words[1:] if word is not FROM_INPUT]
    else:
        texts = [word.text for word in words[1:] if word is not FROM_INPUT]
    arguments = " " + " ".join(texts) if texts else ""
    return base_name(words[0], dialect) + arguments, words[0].text + arguments


def _with_comma(word: Word) -> str:
    return f"{word.text}," if word.source.endswith(",") else word.text
