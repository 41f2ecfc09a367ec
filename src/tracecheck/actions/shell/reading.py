"""Every command and pipeline in a piece of shell, with wrappers, substitutions and nested scripts opened up."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise, product

from msgspec import Struct

from tracecheck.actions.shell import doubts, posix
from tracecheck.actions.shell.dialects import parse_text
from tracecheck.actions.shell.doubts import ShellSyntaxError, WorkLimit, deeper
from tracecheck.actions.shell.interpreters import Stream, dialect_of, redirected, script_of
from tracecheck.actions.shell.invocation import Form, Invocation, Succeeded
from tracecheck.actions.shell.setting import CHANGERS, Setting
from tracecheck.actions.shell.syntax import Block, Chain, Command, Compound, Dialect, Pipeline
from tracecheck.actions.shell.tokens import Redirect, Word
from tracecheck.actions.shell.wrappers import FROM_INPUT, LOGIN_SHELL, unwrap

_FILE_NAME = re.compile(r"[\w.+-]+")
_MOST_ROUNDS = 12
# These are taken never to fail, so that `cd x && make` has the status of make.
_PREPARES = CHANGERS | {"", "echo", "mkdir"}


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
    written = (as_written for command, as_written in forms if as_written != command)
    return next((one for one in written if matches(one) and not matches(one.partition("/")[0])), None)


@lru_cache(maxsize=64)
def read_command(command: str | tuple[str, ...], dialect: Dialect = "posix", wrappers: tuple[str, ...] = ()) -> Reading:
    """Read shell text, or an argv list. `wrappers` are opened beside the known ones."""
    length = len(command) if isinstance(command, str) else len(command) + sum(map(len, command))
    if length > doubts.MAX_LENGTH:
        return Reading([], doubts.TOO_COMPLEX)
    reader, setting = _Reader(WorkLimit(length), wrappers), Setting(Stream.FILE, dialect)
    try:
        if isinstance(command, str):
            whole = reader.read_text(command.replace("\r\n", "\n"), setting)
        else:
            whole = reader.read_command(Command([Word(argument) for argument in command]), setting)
    except ShellSyntaxError as error:
        return Reading(reader.invocations, reader.doubt or error.doubt)
    for invocation in whole.succeeded:
        invocation.succeeds_with_call = True
    for invocation in whole.failed:
        invocation.fails_with_call = True
    return Reading(reader.invocations, reader.doubt)


class _Part(Struct):
    """Of a piece of the script: what has succeeded if it did, what has failed if it did, and how it may be written."""

    succeeded: list[Invocation] = []
    failed: list[Invocation] = []
    forms: list[Form] = []


class _Reader:
    def __init__(self, budget: WorkLimit, wrappers: tuple[str, ...]) -> None:
        self.invocations: list[Invocation] = []
        self.doubt: str | None = None
        self._budget = budget
        self._wrappers = wrappers
        self._is_unrolling = False

    def read_text(self, text: str, setting: Setting) -> _Part:
        script, setting.dialect, doubt = parse_text(text, setting.dialect, self._budget)
        self._note(doubt)
        return self._read_block(script, setting)

    def read_command(self, command: Command, setting: Setting) -> _Part:
        self._read_substitutions(command.assignments + command.words, command.redirects, setting)
        words, first = setting.all_resolved(command.words), len(self.invocations)
        redirects = setting.resolved_redirects(command.redirects)
        stdin, setting.stdin = setting.stdin, redirected(setting.stdin, redirects)
        part, owner = self._read_words(words, setting)
        setting.stdin, owner.redirects = stdin, redirects
        outermost, spellings = self.invocations[first], []
        if command.assignments:
            assignments = " ".join(word.text for word in command.assignments)
            rests = [f" {rest}" for rest in _form(words)] if words else ["", ""]
            spellings.append(self._spent((assignments + rests[0], assignments + rests[1])))
            for assignment in () if words else command.assignments:
                setting.assign(assignment)
        if words is not command.words:
            spellings.append(self._spent(_form(command.words)))
        outermost.forms += spellings
        part.forms += spellings
        return part

    def _note(self, doubt: str | None) -> None:
        self.doubt = self.doubt or doubt

    def _spent(self, form: Form) -> Form:
        self._budget.spend(max(len(form[0]), len(form[1])) + 1)
        return form

    def _add(self, program: str, words: list[Word], setting: Setting) -> Invocation:
        invocation = Invocation(program, words, setting.stdin, setting.folder, setting.in_container, setting.needs)
        self.invocations.append(invocation)
        return invocation

    def _read_words(self, words: list[Word], setting: Setting) -> tuple[_Part, Invocation]:
        """Also gives the command that the redirections belong to: the innermost that runs where they do."""
        program, arguments = _base_name(words[0]) if words else "", words[1:]
        invocation = owner = self._add(program, words, setting)
        part, first_inner = _Part([invocation], [invocation]), len(self.invocations)
        if not words:
            return part, owner
        if not words[0].literal or words[0].is_pattern:
            self._note(doubts.PROGRAM_NOT_LITERAL)
        if words[0] is not FROM_INPUT:
            part.forms.append(self._spent(_form(words)))
            invocation.forms += () if words[0] is LOGIN_SHELL else part.forms
        if (wrapped := unwrap(program, arguments, self._budget, self._wrappers)) is None:
            inner = self._read_script(program, arguments, setting)
        else:
            in_container = setting.in_container or wrapped.in_container
            within = setting.copy(depth=deeper(setting.depth), in_container=in_container)
            if wrapped.folder is not None:
                within.move_to(wrapped.folder)
            inner, innermost = self._read_words(wrapped.words, within)
            owner = innermost if (innermost.folder, in_container) == (setting.folder, setting.in_container) else owner
            part.forms += inner.forms
        if inner is not None:
            invocation.inner = self.invocations[first_inner:]
            part.succeeded += inner.succeeded
            part.failed += inner.failed
        if program in CHANGERS:
            setting.apply(program, arguments)
        return part, owner

    def _read_script(self, program: str, arguments: list[Word], setting: Setting) -> _Part | None:
        script = script_of(program, arguments, setting.stdin)
        if script is Stream.PIPE:
            self._note(doubts.READS_PIPE)
        if not isinstance(script, Word):
            return None
        if not script.literal:
            self._note(doubts.SCRIPT_NOT_LITERAL)
        stdin = Stream.FILE if script is setting.stdin else setting.stdin
        within = setting.copy(stdin=stdin, depth=deeper(setting.depth), dialect=dialect_of(program))
        if program != "eval":
            within.variables, within.stops_on_failure, within.has_pipefail = {}, False, False
            within.apply("set", [word for word in arguments if word is not script and not word.text.startswith("--")])
        part = self.read_text(script.text, within)
        if program == "eval" and script.literal:
            setting.forget_changes_in(within)
        return part

    def _read_block(self, block: Block, setting: Setting) -> _Part:
        whole, needs = _Part(), setting.needs
        may_have_left = False
        for chain in block:
            first = len(self.invocations)
            part = self._read_chain(chain, setting.copy() if chain.in_background else setting)
            whole.forms += part.forms
            if chain.in_background:
                continue
            if chain is block[-1] and not may_have_left:
                whole.failed = [] if whole.succeeded else part.failed
                whole.succeeded += part.succeeded
            elif setting.stops_on_failure and len(chain.pipelines) == 1 and not may_have_left:
                whole.succeeded += [one for one in part.succeeded if one.program not in _PREPARES]
                setting.needs = Succeeded(part.succeeded, setting.needs)
            may_have_left = may_have_left or any(map(_may_end_well, self.invocations[first:]))
        setting.needs = needs
        return whole

    def _read_chain(self, chain: Chain, setting: Setting) -> _Part:
        if len(chain.pipelines) == 1:
            return self._read_pipeline(chain.pipelines[0], setting)
        whole, needs = _Part(), setting.needs
        only_prepared = True
        for pipeline in chain.pipelines:
            if pipeline.joint == "||":
                setting.needs = needs
                part = self._read_pipeline(pipeline, branch := setting.copy())
                setting.forget_changes_in(branch)
                is_fatal = any(one.program == "exit" and not _may_end_well(one) for one in part.succeeded)
                whole.succeeded = whole.succeeded if is_fatal else []
                whole.failed += part.failed
                only_prepared = False
            else:
                part = self._read_pipeline(pipeline, setting)
                whole.succeeded += part.succeeded
                whole.failed = part.failed if only_prepared else []
                only_prepared &= all(one.program in _PREPARES for one in part.succeeded)
                setting.needs = Succeeded(part.succeeded, setting.needs)
            whole.forms += part.forms
        setting.needs = needs
        return whole

    def _read_pipeline(self, pipeline: Pipeline, setting: Setting) -> _Part:
        if not pipeline.stages:  # the script was too deep to be parsed further
            return _Part()
        if len(pipeline.stages) == 1:
            part = self._read_stage(pipeline.stages[0], setting)
            return _Part(forms=part.forms) if pipeline.is_negated else part
        parts, spans = [], []
        for index, stage in enumerate(pipeline.stages):
            first = len(self.invocations)
            parts.append(self._read_stage(stage, setting.copy(stdin=Stream.PIPE if index else setting.stdin)))
            spans.append(self.invocations[first:])
        for writers, readers in pairwise(spans):
            for writer in writers:
                writer.piped_to = writer.piped_to or readers[-1]
            readers[-1].piped_from = writers[-1]
        choices = product(*(dict.fromkeys(part.forms) or [("", "")] for part in parts))
        forms = [self._spent((" | ".join(a for a, _ in one), " | ".join(b for _, b in one))) for one in choices]
        spans[0][-1].forms += forms
        if pipeline.is_negated:
            return _Part(forms=forms)
        if setting.has_pipefail:
            return _Part([one for part in parts for one in part.succeeded], [], forms)
        return _Part(parts[-1].succeeded, parts[-1].failed, forms)

    def _read_stage(self, stage: Command | Compound, setting: Setting) -> _Part:
        if isinstance(stage, Command):
            return self.read_command(stage, setting)
        self._read_substitutions(stage.words, stage.redirects, setting)
        holder, first = self._add("", [], setting), len(self.invocations)
        holder.redirects = setting.resolved_redirects(stage.redirects)
        within = setting.copy(stdin=redirected(setting.stdin, holder.redirects), depth=deeper(setting.depth))
        part = self._read_block(stage.body, within)
        part.forms += self._read_branches(stage, within)
        if not stage.is_subshell:
            setting.folder, setting.variables = within.folder, within.variables
        holder.inner = self.invocations[first:]
        return part

    def _read_branches(self, compound: Compound, setting: Setting) -> list[Form]:
        forms = []
        rounds, was_unrolling = self._rounds(compound, setting), self._is_unrolling
        self._is_unrolling |= len(rounds) > 1
        for value, branch in product(rounds, compound.branches):
            within = setting.copy()
            if compound.variable is not None:
                within.set(compound.variable, value)
            condition = self._read_block(branch.condition, within)
            within.needs = Succeeded(condition.succeeded, within.needs)
            forms += condition.forms + self._read_block(branch.body, within).forms
            setting.forget_changes_in(within)
        self._is_unrolling = was_unrolling
        return forms

    def _rounds(self, compound: Compound, setting: Setting) -> list[str | None]:
        """A short loop over literal words is read once for each."""
        values = setting.all_resolved(compound.words) if compound.variable and not self._is_unrolling else []
        is_known = 0 < len(values) <= _MOST_ROUNDS and all(word.literal and not word.is_pattern for word in values)
        return [word.text for word in values] if is_known else [None]

    def _read_substitutions(self, words: Iterable[Word], redirects: list[Redirect], setting: Setting) -> None:
        for word in (*words, *(redirect.target for redirect in redirects)):
            for substitution in word.substitutions:
                stdin = Stream.PIPE if substitution.opener == ">(" else setting.stdin
                script, doubt = posix.parse(substitution.tokens)
                self._note(doubt)
                self._read_block(script, setting.copy(stdin=stdin, depth=deeper(setting.depth)))


def _may_end_well(invocation: Invocation) -> bool:
    """Whether it may end the script with the status 0, so that what follows never runs."""
    status = invocation.words[1].text if len(invocation.words) > 1 else "$?"
    return invocation.program in ("exit", "return") and not (status.isdigit() and status != "0")


def _base_name(program: Word) -> str:
    name = program.text.rpartition("/")[2]
    return name if name and (program.literal or _FILE_NAME.fullmatch(name)) else program.text


def _form(words: list[Word]) -> Form:
    arguments = "".join([f" {word.text}" for word in words[1:] if word is not FROM_INPUT])
    return _base_name(words[0]) + arguments, words[0].text + arguments
