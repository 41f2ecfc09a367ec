"""What checks one rule on one run."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from tracecheck._util.fields import MISSING, FieldPath
from tracecheck._util.regex import Regex
from tracecheck._util.text import Test
from tracecheck._util.truth import Truth, Unknown
from tracecheck._util.values import kind_of
from tracecheck.predicates.pick import Pick
from tracecheck.predicates.selector import Selector
from tracecheck.report.findings import Verdict
from tracecheck.report.identity import subject_of
from tracecheck.report.report import GateResult, GateTotals
from tracecheck.rules.causes import cause_named_in, cause_of_gaps, gaps_named_in
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Doubt, Hit, Link, Located
from tracecheck.trace.events import Aside, Call, Compaction, End, Event, Gap, Message, Result, RunStep, Todos, Turn
from tracecheck.trace.gaps import NOUNS, Aspect
from tracecheck.trace.origin import Place
from tracecheck.trace.outputs import as_printed

if TYPE_CHECKING:
    from tracecheck.actions.action import Action

ARGUMENTS_SHOWN = 120
GAP_LABEL = "the gap is here"
_TELLS_OF_FAILURE = Regex(r"(?i)fail|(no|\b0) tests|error").search
R = TypeVar("R")


class GateLog(NamedTuple):
    results: list[GateResult]
    totals: GateTotals


class Monitor(Generic[R]):
    """Override the hooks that the rule needs, and keep only what it needs. `run` already counts the event in hand."""

    # Its findings are about the run as a whole, wherever they point.
    judges_whole_run = False
    failures = 0
    abstains = 0
    # The calls that the rule tested.
    checked = 0
    waived = 0
    # If it is set, a waiver must fit this very action of the call.
    action_at_fault: "Action | None" = None
    waivers_used: frozenset[int] = frozenset()
    gate_log: GateLog | None = None
    # The abstains that are past the cap on hits.
    unlisted: Counter[Doubt] | None = None

    def __init__(self, rule: R, context: Context) -> None:
        self.rule = rule
        self.context = context
        self.run = context.run
        self.hits: list[Hit] | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        hooks = [name for name in vars(Monitor) if name.startswith("on_")]
        for name in vars(cls):
            if name.startswith("on_") and name not in hooks:
                raise TypeError(f"{cls.__name__}.{name} would never be called; the hooks are {', '.join(hooks)}")

    def on_message(self, message: Message) -> None:
        """A system or user message."""

    def on_turn(self, turn: Turn) -> None:
        """A model turn, before its calls."""

    def on_call(self, call: Call) -> None:
        """A call starts."""

    def on_result(self, result: Result) -> None:
        """A call's outcome is known. Calls that were never answered come as the run closes."""

    def on_failure(self, result: Result) -> None:
        """As `on_result`, for failed calls only."""

    def on_todos(self, todos: Todos) -> None:
        """The to-do list was replaced."""

    def on_compaction(self, compaction: Compaction) -> None:
        """The context was compacted."""

    def on_aside(self, aside: Aside) -> None:
        """Text that was thought, attached or injected, which is no step."""

    def on_step(self, step: RunStep) -> None:
        """A message, a turn, a call, a result, a to-do list or a compaction."""

    def on_progress(self, events: Sequence[Event]) -> None:
        """These events have gone by. For a rule on the totals, this costs less than a hook for each event."""

    def on_end(self) -> None:
        """The run is over, and every call has its outcome."""

    def settle(self, *, wait: bool) -> bool:
        """Take in the outcomes of slow work that have come, or wait for all. True once none is left."""
        return True

    # Questions on a run that is still going on. They report as hooks do, and must change nothing else.

    def before_call(self, call: Call) -> None:
        """Report what this call would break if it were made now. A call that is still open may go either way."""
        self.abstain(call, "this kind of rule cannot judge a call before it is made")

    def so_far(self) -> None:
        """Report the failures that are kept for `on_end`, but that no later event can undo."""

    def can_cure(self, hit: Hit) -> bool:
        """Whether further work could have spared the run this hit, which `on_end` reported."""
        return True

    def ask(self, question: Callable[[], None]) -> list[Hit]:
        """What a question reports, which is not added to the monitor's own findings."""
        own = self.hits, self.failures, self.abstains, self.checked, self.waived, self.waivers_used
        self.hits, self.failures, self.abstains = None, 0, 0
        try:
            question()
            return self.hits or []
        finally:
            self.hits, self.failures, self.abstains, self.checked, self.waived, self.waivers_used = own

    def takes_up(self, selector: Selector, call: Call) -> Truth:
        """Whether the call is selected, in which case it counts as checked."""
        selected = selector.selects(call, self.context)
        self.checked += selected is True
        return selected

    def fail(
        self,
        at: Located,
        message: str,
        *related: Link | None,
        detail: tuple[str, ...] = (),
        fault: str = "",
        secrets: Sequence[str] = (),
    ) -> None:
        """`fault` tells apart, in a baseline, the different things that one rule can find in a run as a whole.

        With `secrets`, a baseline excuses the finding only for these same ones.
        """
        if self.is_outside(at) or self._is_waived(at):
            return
        self.failures += 1
        if self.failures <= self.context.services.max_hits:
            self._keep(at, message, related, detail, fault, secrets, None)

    def abstain(
        self, at: Located, message: str, *related: Link | None, detail: tuple[str, ...] = (), fault: str = ""
    ) -> None:
        self._abstain(at, message, gaps_named_in(message, self.run.gaps.values()), related, detail, fault)

    def cannot_tell(self, call: Call, why: Unknown, *related: Link | None) -> None:
        self.abstain(call, f"cannot check this {self.name(call)} call: {why.reason}", *related)

    def allow_for_gaps(self, pass_needs: frozenset[Aspect], fail_needs: frozenset[Aspect]) -> None:
        """Where the run does not show what the verdict rests on, turn that verdict into an abstain."""
        needs = fail_needs if self.failures else pass_needs
        gap = next((gap for aspect, gap in self.run.gaps.items() if aspect in needs), None)
        if gap is None:
            return
        if self.hits is None:
            self._abstain(self.run, f"cannot be sure: {gap}", [gap])
            return
        doubt, link = _doubt_over([gap]), ((GAP_LABEL, gap.place),) if gap.is_located else ()
        self._count_unlisted(doubt, self.failures - sum(hit.verdict == "fail" for hit in self.hits))
        self.hits = [
            hit._replace(
                verdict="abstain", message=f"{hit.message}; but {gap}", related=hit.related + link, doubt=doubt
            )
            if hit.verdict == "fail"
            else hit
            for hit in self.hits
        ]
        self.abstains, self.failures = self.abstains + self.failures, 0

    # Text from the trace gets into a message only through these, which redact and shorten it.

    def quote(self, value: Any, around: Test | None = None) -> str:
        return self.context.quote.value(value, around)

    def name(self, call: Call) -> str:
        return self.context.quote.text(call.tool)

    def show(self, call: Call) -> str:
        """The tool and its arguments."""
        args = self.context.quote.value(call.args, length=ARGUMENTS_SHOWN) if call.args else ""
        return f"{self.name(call)} {args}".rstrip()

    def why_no_text(self, call: Call, field: FieldPath) -> str:
        value = field.get(call.args)
        if value is MISSING:
            return f"{field} is missing from {self.show(call)}"
        return f"{self.name(call)} has {field} = {self.quote(value)}: {kind_of(value)}, not a string"

    def why_failed(self, result: Result) -> str:
        if not result.answered:
            return "no result"
        output = result.output
        if isinstance(output, dict):
            output = output.get("error") or output.get("message") or output
        return "no reason recorded" if output is None else self.quote(output)

    def why_it_failed(self, result: Result, pick: Pick) -> str:
        """A test run says so at the end of its output."""
        if pick.action is None or pick.action.kind != "test" or not (printed := as_printed(result.output)):
            return self.why_failed(result)
        telling = next(filter(_TELLS_OF_FAILURE, reversed(printed[-4000:].splitlines())), None)
        if telling is None:
            return self.why_failed(result)
        return self.context.quote.value(telling.strip(), part_of=result.output)

    def _abstain(
        self,
        at: Located,
        message: str,
        gaps: list[Gap],
        links: tuple[Link | None, ...] = (),
        detail: tuple[str, ...] = (),
        fault: str = "",
    ) -> None:
        """An abstain on the run as a whole points at a gap that has a place. One on a step links to it.

        In a range of commits, it counts if it points or links into the range. One that is given as the run closes may
        stand for many calls, so it counts wherever it points.
        """
        is_outside = self.is_outside(at) and all(self.is_outside(link[1]) for link in links if link)
        if (is_outside and not self.run.is_closed) or self._is_waived(at):
            return
        if not gaps:
            doubt = Doubt(cause_named_in(self.context.quote.without_quoted_secrets(message)))
        else:
            doubt, gap = _doubt_over(gaps), gaps[0]
            if gap.is_located and (at is self.run or (at is self.run.last and not isinstance(at, Call))):
                at = gap
            elif gap.is_located:
                links = (*links, (GAP_LABEL, gap))
        self.abstains += 1
        if self.abstains <= self.context.services.max_hits:
            self._keep(at, message, links, detail, fault, (), doubt)
        else:
            self._count_unlisted(doubt, 1)

    def would_be_waived(self, call: Call, action: "Action | None" = None) -> bool:
        """A rule with one finding for many calls asks, so that a waived call does not stand for the others."""
        if self.is_outside(call):
            return True
        waivers = self.context.services.waivers
        return waivers is not None and bool(waivers.matching(cast("Any", self.rule).id, call, self.context, action))

    def is_outside(self, at: Located) -> bool:
        """Whether it belongs to other commits than those that are checked."""
        commits = self.context.services.commits
        return commits is not None and not self._is_whole_run(at) and commits.part_at(at.place) is None

    def _is_whole_run(self, at: Located) -> bool:
        is_start = at is self.run or (type(at) is Place and at == self.run.place)
        return self.judges_whole_run or is_start or isinstance(at, End | Gap)

    def _is_waived(self, at: Located) -> bool:
        waivers = self.context.services.waivers
        if waivers is None or not (
            used := waivers.matching(cast("Any", self.rule).id, at, self.context, self.action_at_fault)
        ):
            return False
        self.waived += 1
        self.waivers_used = self.waivers_used.union(used)
        return True

    def _count_unlisted(self, doubt: Doubt, count: int) -> None:
        if count:
            self.unlisted = self.unlisted or Counter()
            self.unlisted[doubt] += count

    def _keep(
        self,
        at: Located,
        message: str,
        links: tuple[Link | None, ...],
        detail: tuple[str, ...],
        fault: str,
        secrets: Sequence[str],
        doubt: Doubt | None,
    ) -> None:
        if self.hits is None:
            self.hits = []
        services = self.context.services
        related = tuple([(link[0], link[1].place) for link in links if link]) if links else ()
        subject, redacted = self._identify(at, fault, secrets) if services.identities else ("", None)
        safe = services.quote.without_quoted_secrets
        verdict: Verdict = "fail" if doubt is None else "abstain"
        is_whole = services.commits is not None and self._is_whole_run(at)
        message, detail = safe(message), tuple(map(safe, detail))
        self.hits.append(
            Hit(verdict, at.place, message, related, detail, subject, redacted, doubt, is_whole, at is self.run)
        )

    def _identify(self, at: Located, fault: str, secrets: Sequence[str]) -> tuple[str, Any]:
        """A call goes by its tool and arguments. Anything else goes by the run's first user message."""
        quote = self.context.quote
        label, value = (quote.text(at.tool), at.args) if isinstance(at, Call) else (fault or "run", self.run.opening)
        safe = quote.redact_for_identity(value)
        is_whole = safe is value or safe == value
        redacted = None if is_whole and not secrets else [None if is_whole else value, list(secrets)]
        return subject_of(label, safe), redacted


def _doubt_over(gaps: list[Gap]) -> Doubt:
    return Doubt(cause_of_gaps(gaps), tuple([NOUNS[gap.aspect] for gap in gaps]))
