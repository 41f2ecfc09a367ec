"""Every command and pipeline in a piece of shell, with wrappers, substitutions and nested scripts opened up."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from tracecheck.actions.shell import doubts
from tracecheck.actions.shell.doubts import ShellSyntaxError, WorkLimit, deeper
from tracecheck.actions.shell.grammar import Pipeline, Stage, pipelines_of
from tracecheck.actions.shell.interpreters import Source, Stream, redirected, script_of
from tracecheck.actions.shell.outline import Command, Outline
from tracecheck.actions.shell.scanner import scan
from tracecheck.actions.shell.tokens import Token, Word
from tracecheck.actions.shell.wrappers import FROM_INPUT, LOGIN_SHELL, WRAPPERS, unwrap

_FILE_NAME = re.compile(r"[\w.+-]+")
# A command with its program's base name, and with the program as it was written.
_Form = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Reading:
    commands: tuple[str, ...]
    doubt: str | None
    """Why other commands may run too. It holds no trace text."""
    with_folders: tuple[str, ...] = ()
    """Those of the commands that name a program's folder, as they were written."""

    def find(self, matches: Callable[[str], bool]) -> str | None:
        """A match on a folder has to reach its slash, so that `node` does not find `node_modules/.bin/jest`."""
        for command in self.commands:
            if matches(command):
                return command
        return next((one for one in self.with_folders if matches(one) and not matches(one.partition("/")[0])), None)


@lru_cache(maxsize=8)
def read_command(command: str | tuple[str, ...]) -> Reading:
    """Read shell text, or an argv list."""
    length = len(command) if isinstance(command, str) else len(command) + sum(map(len, command))
    if length > doubts.MAX_LENGTH:
        return Reading((), doubts.TOO_COMPLEX)
    reader = _Reader(WorkLimit(length))
    try:
        if isinstance(command, str):
            reader.read_text(command.replace("\r\n", "\n"), Stream.FILE, 0)
        else:
            reader.read_words([Word(argument) for argument in command], Stream.FILE, 0)
    except ShellSyntaxError as error:
        reader.note(error.doubt)
    return Reading(tuple(reader.commands), reader.doubt, tuple(reader.with_folders))


class _Reader:
    """Methods that return a list give the ways to write what they read as a stage of a pipeline."""

    def __init__(self, budget: WorkLimit) -> None:
        self.budget = budget
        self.commands: dict[str, None] = {}
        self.with_folders: dict[str, None] = {}
        self.doubt: str | None = None

    def note(self, doubt: str | None) -> None:
        self.doubt = self.doubt or doubt

    def read_text(self, text: str, stdin: Source, depth: int) -> None:
        tokens, doubt = scan(text, self.budget)
        self.note(doubt)
        self._read_tokens(tokens, stdin, depth)

    def read_words(self, words: list[Word], stdin: Source, depth: int) -> list[_Form]:
        forms = []
        while words:
            program, arguments = _base_name(words[0]), words[1:]
            if not words[0].literal or words[0].is_pattern:
                self.note(doubts.PROGRAM_NOT_LITERAL)
            if words[0] is not FROM_INPUT:
                form = _form(words)
                forms.append(form if words[0] is LOGIN_SHELL else self._add(*form))
            if program not in WRAPPERS:
                self._read_script(script_of(program, arguments, stdin), stdin, depth)
                break
            words, depth = unwrap(program, arguments, self.budget), deeper(depth)
        return forms

    def _add(self, command: str, as_written: str) -> _Form:
        self.budget.spend(max(len(command), len(as_written)) + 1)
        self.commands[command] = None
        if as_written != command:
            self.with_folders[as_written] = None
        return command, as_written

    def _read_script(self, script: Source, stdin: Source, depth: int) -> None:
        if script is Stream.PIPE:
            self.note(doubts.READS_PIPE)
        elif isinstance(script, Word):
            if not script.literal:
                self.note(doubts.SCRIPT_NOT_LITERAL)
            self.read_text(script.text, Stream.FILE if script is stdin else stdin, deeper(depth))

    def _read_tokens(self, tokens: list[Token], stdin: Source, depth: int) -> None:
        outline = Outline(tokens)
        if not outline.well_formed:
            self.note(doubts.NOT_SHELL)
        try:
            pipelines = pipelines_of(outline.pieces)
        except ShellSyntaxError as error:
            self.note(error.doubt)
            pipelines = _without_compounds(outline)
        for pipeline in pipelines:
            self._read_pipeline(pipeline, outline, stdin, depth)
        self._read_substitutions(outline.other_words, stdin, depth)

    def _read_pipeline(self, pipeline: Pipeline, outline: Outline, stdin: Source, depth: int) -> list[_Form]:
        stages = [
            self._read_stage(stage, outline, Stream.PIPE if index else stdin, depth)
            for index, stage in enumerate(pipeline)
        ]
        if len(stages) == 1:
            return stages[0]
        choices = product(*(forms or [("", "")] for forms in stages))
        return [self._add(*map(" | ".join, zip(*forms, strict=True))) for forms in choices]

    def _read_stage(self, stage: Stage, outline: Outline, inherited: Source, depth: int) -> list[_Form]:
        command = outline.commands[stage.piece]
        stdin = redirected(inherited, command.redirects)
        forms = self._read_simple(command, stdin, depth)
        for pipeline in stage.body:
            forms += self._read_pipeline(pipeline, outline, stdin, deeper(depth))
        targets = [redirect.target for redirect in command.redirects]
        self._read_substitutions(command.assignments + command.words + targets, inherited, depth)
        return list(dict.fromkeys(forms))

    def _read_simple(self, command: Command, stdin: Source, depth: int) -> list[_Form]:
        forms = []
        if command.assignments:
            assignments = " ".join(word.text for word in command.assignments)
            rests = [f" {rest}" for rest in _form(command.words)] if command.words else ["", ""]
            forms.append(self._add(*(assignments + rest for rest in rests)))
        return forms + self.read_words(command.words, stdin, depth)

    def _read_substitutions(self, words: Iterable[Word], stdin: Source, depth: int) -> None:
        for word in words:
            for substitution in word.substitutions:
                fed = Stream.PIPE if substitution.opener == ">(" else stdin
                self._read_tokens(substitution.tokens, fed, deeper(depth))


def _without_compounds(outline: Outline) -> tuple[Pipeline, ...]:
    """What can be told without the grammar: the simple commands, and the pipes right between them."""
    pipelines: list[list[Stage]] = []
    for piece in outline.commands:
        if piece - 2 not in outline.commands or outline.pieces[piece - 1] not in ("|", "|&"):
            pipelines.append([])
        pipelines[-1].append(Stage(piece))
    return tuple(map(tuple, pipelines))


def _base_name(program: Word) -> str:
    name = program.text.rpartition("/")[2]
    return name if name and (program.literal or _FILE_NAME.fullmatch(name)) else program.text


def _form(words: list[Word]) -> _Form:
    arguments = "".join([f" {word.text}" for word in words[1:] if word is not FROM_INPUT])
    return _base_name(words[0]) + arguments, words[0].text + arguments
