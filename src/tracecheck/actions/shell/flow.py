"""Walks a script in the order in which it runs, and works out what the status of each piece says of its commands."""

from abc import ABC, abstractmethod
from itertools import pairwise, product
from operator import itemgetter

from msgspec import Struct

from tracecheck.actions.shell.doubts import WorkLimit, deeper
from tracecheck.actions.shell.interpreters import Stream, redirected
from tracecheck.actions.shell.invocation import Form, Invocation, Succeeded
from tracecheck.actions.shell.setting import CHANGERS, Setting
from tracecheck.actions.shell.syntax import Block, Chain, Command, Compound, Pipeline, Redirect, Word
from tracecheck.actions.shell.values import output_of

_MOST_ROUNDS = 12
_TEXT, _AS_WRITTEN = itemgetter(0), itemgetter(1)
# These are taken never to fail, so that `cd x && make` has the status of make.
_PREPARES = CHANGERS | {"", "echo", "mkdir"}


class Part(Struct):
    """Of a piece of the script: what has succeeded if it did, what has failed if it did, and how it may be written."""

    succeeded: list[Invocation] = []
    failed: list[Invocation] = []
    forms: list[Form] = []
    # What has succeeded if the script goes on at all, as after `a || exit`.
    required: list[Invocation] = []


class Walker(ABC):
    def __init__(self, budget: WorkLimit) -> None:
        self.invocations: list[Invocation] = []
        self.doubt: str | None = None
        self._budget = budget
        self._is_unrolling = False
        self._is_on_trial = False

    @abstractmethod
    def read_command(self, command: Command, setting: Setting) -> Part: ...

    def _note(self, doubt: str | None) -> None:
        self.doubt = self.doubt or doubt

    def _spent(self, form: Form) -> Form:
        self._budget.spend(max(len(form[0]), len(form[1])) + 1)
        return form

    def _resolved(self, redirects: list[Redirect], setting: Setting) -> list[Redirect]:
        if not redirects:
            return []
        resolved = setting.resolved_redirects(redirects)
        self._budget.spend(sum(len(one.target.text) for one in resolved if one.target.source))
        return resolved

    def _add(self, program: str, words: list[Word], setting: Setting) -> Invocation:
        self._budget.spend_command()
        invocation = Invocation(program, words, setting.stdin, setting.folder, setting.in_container, setting.needs)
        self.invocations.append(invocation)
        return invocation

    def _detach_from(self, first: int) -> None:
        for invocation in self.invocations[first:]:
            invocation.is_detached = True

    def _read_block(self, block: Block, setting: Setting) -> Part:
        whole, needs = Part(), setting.needs
        may_have_left = False
        for chain in block:
            first = len(self.invocations)
            part = self._read_chain(chain, setting.copy() if chain.in_background else setting)
            whole.forms += part.forms
            if chain.in_background:
                self._detach_from(first)
                continue
            if chain is block[-1] and not may_have_left:
                whole.failed = [] if whole.succeeded else part.failed
                whole.succeeded += part.succeeded
            elif setting.stops_on_failure and len(chain.pipelines) == 1 and not may_have_left:
                whole.succeeded += [one for one in part.succeeded if one.program not in _PREPARES]
                setting.needs = Succeeded(part.succeeded, setting.needs)
            if chain is block[-1]:
                break
            may_have_left = may_have_left or any(map(_may_end_well, self.invocations[first:]))
            if part.required:
                whole.succeeded += [one for one in part.required if one.program not in _PREPARES and not may_have_left]
                setting.needs = Succeeded(part.required, setting.needs)
        setting.needs = needs
        return whole

    def _read_chain(self, chain: Chain, setting: Setting) -> Part:
        if len(chain.pipelines) == 1:
            return self._read_pipeline(chain.pipelines[0], setting)
        whole, needs = Part(), setting.needs
        only_prepared = True
        for pipeline in chain.pipelines:
            if pipeline.joint == "||":
                setting.needs = needs
                part = self._read_pipeline(pipeline, branch := setting.copy())
                setting.forget_changes_in(branch)
                is_fatal = any(one.program == "exit" and not _may_end_well(one) for one in part.succeeded)
                whole.required = list(whole.succeeded) if _surely_exits(pipeline) else whole.required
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

    def _read_pipeline(self, pipeline: Pipeline, setting: Setting) -> Part:
        if not pipeline.stages:  # the script was too deep to be parsed further
            return Part()
        if len(pipeline.stages) == 1:
            part = self._read_stage(pipeline.stages[0], setting)
            return Part(forms=part.forms) if pipeline.is_negated else part
        parts, spans = [], []
        for index, stage in enumerate(pipeline.stages):
            first = len(self.invocations)
            within = setting.copy(stdin=Stream.PIPE if index else setting.stdin)
            parts.append(self._read_stage(stage, within))
            if setting.dialect == "powershell":
                setting.take_changes_in(within)
            spans.append(self.invocations[first:])
        for writers, readers in pairwise(spans):
            for writer in writers:
                writer.pipe_to(readers[-1])
            readers[-1].piped_from = _printing_all(writers)
        choices = product(*[dict.fromkeys(part.forms) or [("", "")] for part in parts])
        forms = [self._spent((" | ".join(map(_TEXT, one)), " | ".join(map(_AS_WRITTEN, one)))) for one in choices]
        spans[0][-1].forms += forms
        if pipeline.is_negated:
            return Part(forms=forms)
        if setting.has_pipefail:
            return Part([one for part in parts for one in part.succeeded], [], forms)
        return Part(parts[-1].succeeded, [] if setting.dialect == "powershell" else parts[-1].failed, forms)

    def _read_stage(self, stage: Command | Compound, setting: Setting) -> Part:
        if isinstance(stage, Command):
            return self.read_command(stage, setting)
        self._read_substitutions(stage.words, stage.redirects, setting)
        holder, first = self._add("", [], setting), len(self.invocations)
        holder.redirects = self._resolved(stage.redirects, setting)
        within = setting.copy(stdin=redirected(setting.stdin, holder.redirects), depth=deeper(setting.depth))
        part = self._read_block(stage.body, within)
        part.forms += self._read_branches(stage, within)
        if not stage.is_subshell:
            setting.take_changes_in(within)
        holder.inner = self.invocations[first:]
        return part

    def _read_branches(self, compound: Compound, setting: Setting) -> list[Form]:
        forms = []
        rounds, was_unrolling = self._rounds(compound, setting), self._is_unrolling
        self._is_unrolling |= len(rounds) > 1
        if (compound.repeats or compound.is_function) and rounds == [None]:
            self._forget_changes_by([chain for branch in compound.branches for chain in branch.body], setting)
        for value, branch in product(rounds, compound.branches):
            within = setting.copy()
            if compound.is_function:  # it runs later, when they may have changed
                within.variables = dict.fromkeys(within.variables)
            if compound.variable is not None:
                within.set(compound.variable, value)
            condition = self._read_block(branch.condition, within)
            within.needs = Succeeded(condition.succeeded, within.needs)
            forms += condition.forms + self._read_block(branch.body, within).forms
            if self._is_on_trial or not compound.is_function:
                setting.forget_changes_in(within)
        self._is_unrolling = was_unrolling
        return forms

    def _forget_changes_by(self, body: Block, setting: Setting) -> None:
        """The second round of a loop starts with what the first one left. A trial reading finds what that is."""
        if not self._is_on_trial:
            first, doubt, self._is_on_trial = len(self.invocations), self.doubt, True
            self._read_block(body, trial := setting.copy())
            setting.forget_changes_in(trial)
            del self.invocations[first:]
            self.doubt, self._is_on_trial = doubt, False

    def _rounds(self, compound: Compound, setting: Setting) -> list[str | None]:
        """A short loop over literal words is read once for each."""
        values = setting.all_resolved(compound.words) if compound.variable and not self._is_unrolling else []
        is_known = 0 < len(values) <= _MOST_ROUNDS and all(word.literal and not word.is_pattern for word in values)
        return [word.text for word in values] if is_known else [None]

    def _read_substitutions(self, words: list[Word], redirects: list[Redirect], setting: Setting) -> None:
        for word in words + [redirect.target for redirect in redirects] if redirects else words:
            for substitution in word.substitutions:
                self._note(substitution.doubt)
                stdin = Stream.PIPE if substitution.opener == ">(" else setting.stdin
                within, first = setting.copy(stdin=stdin, depth=deeper(setting.depth)), len(self.invocations)
                if substitution.opener == "{":  # a script block, which may run any number of times
                    self._forget_changes_by(substitution.script, within)
                self._read_block(substitution.script, within)
                read = self.invocations[first:]
                is_alone = _is_one_command(substitution.script) and not any(one.inner for one in read)
                substitution.output = output_of(read[-1], first) if is_alone else None
                if setting.dialect == "powershell":  # which has no subshells
                    setting.forget_changes_in(within)


def _printing_all(stage: list[Invocation]) -> Invocation:
    """The last command, unless it shares a compound or a shell with others."""
    if len(stage) == 1:
        return stage[0]
    around = (one for one in stage if one.inner and one.inner[-1] is stage[-1])
    return next((one for one in around if sum(not inner.inner for inner in one.inner) > 1), stage[-1])


def _surely_exits(pipeline: Pipeline) -> bool:
    """As `exit 1` and `{ echo failed; exit 1; }` do. An `exit` in a subshell or a pipe ends only that."""
    if len(pipeline.stages) != 1:
        return False
    stage = pipeline.stages[0]
    if isinstance(stage, Command):
        return bool(stage.words) and stage.words[0].text == "exit"
    chains = [] if stage.is_subshell else stage.body
    return any(_surely_exits(first) for chain in chains if not chain.in_background for first in chain.pipelines[:1])


def _is_one_command(script: Block) -> bool:
    stages = [stage for chain in script for pipeline in chain.pipelines for stage in pipeline.stages]
    return len(stages) == 1 and isinstance(stages[0], Command)


def _may_end_well(invocation: Invocation) -> bool:
    """Whether it may end the script with the status 0, so that what follows never runs."""
    status = invocation.words[1].text if len(invocation.words) > 1 else "$?"
    return invocation.program in ("exit", "return") and not (status.isdigit() and status != "0")
