"""What every rule kind is made of: its keys, its monitor and its explanation."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from pydantic import Field, model_validator

from tracecheck._util.text import Test
from tracecheck._util.truth import Unknown
from tracecheck.predicates.keys import ConditionKey, Table
from tracecheck.predicates.names import Names
from tracecheck.predicates.selector import Selector, SelectorKeys
from tracecheck.report.identity import subject_of
from tracecheck.report.report import OnAbstain, Severity, Verdict
from tracecheck.trace.dispatch import NO_BUDGET, Budget, Observer
from tracecheck.trace.events import Call, Gap
from tracecheck.trace.run import Run

if TYPE_CHECKING:
    from tracecheck.predicates.conditions.condition import Condition

ARGUMENTS_SHOWN = 120
CALLS: frozenset[Gap] = frozenset({"tool_calls"})
NOTHING: frozenset[Gap] = frozenset()


class Example(NamedTuple):
    """A rule, and a native trace that fails it and one that passes. `explain` prints them and a test runs them."""

    rule: str
    failing: str
    passing: str
    # Top-level TOML that the rule needs, and the text of the files that it names.
    preamble: str = ""
    files: dict[str, str] = {}  # noqa: RUF012


class Rule(Table):
    """A subclass's docstring is its explanation for users."""

    example: ClassVar[Example]

    rule: str = Field(description="The kind of rule.")
    id: str = Field(
        default="", min_length=1, description="A unique name in reports. Default: `forbids`, `forbids-2`, …"
    )
    message: str | None = Field(default=None, description="Your advice, shown with each finding.")
    severity: Severity = Field(default="error", description="A warning blocks only with `--fail-on warning`.")
    on_abstain: OnAbstain = Field(
        default="fail_closed",
        description="When the trace lacks what the rule needs: block like a failure, or only report.",
    )
    when: ConditionKey | None = Field(
        default=None, description="A condition on the run's final state. When it is false, the rule is skipped."
    )
    enabled: bool = Field(default=True, description="`false` switches the rule off.")

    def monitor(self) -> "type[Monitor[Any]]":
        raise NotImplementedError

    def selectors(self) -> Iterator[Selector]:
        return (value for value in vars(self).values() if isinstance(value, Selector))

    def wants(self, tool: str) -> bool:
        """Whether the monitor is shown the calls of this tool."""
        return any(selector.names(tool) for selector in self.selectors())

    def conditions(self) -> Iterator["Condition"]:
        own = (self.when, vars(self).get("condition"))
        return filter(None, (*own, *(selector.keys.call_when for selector in self.selectors())))

    def secret_test(self) -> Test | None:
        """Strings that pass this are hidden in every output."""
        return None

    def budget(self) -> Budget:
        return NO_BUDGET

    def passes_when_idle(self) -> bool | Callable[[Run], bool]:
        """Whether a run that never reached the monitor passes, or a quick test that says so of most such runs.

        No monitor is made for those, so a rule costs nothing on runs that do not concern it.
        """
        return True

    def tool_names(self) -> Iterator[Names]:
        return (selector.tool for selector in self.selectors() if selector.tool is not None)

    def pass_needs(self) -> frozenset[Gap]:
        """What a run must show in full before "no finding" means a pass."""
        return CALLS

    def fail_needs(self) -> frozenset[Gap]:
        """What a run must show in full before a failure is certain, because it rests on something not seen."""
        return NOTHING


class CallRule(SelectorKeys, Rule):
    """A rule that has the selector's keys beside its own."""

    needs_selector: ClassVar[bool] = False

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.needs_selector and self.selects_everything:
            raise ValueError(f"needs at least one of {', '.join(SelectorKeys.model_fields)}")
        return self

    @cached_property
    def selector(self) -> Selector:
        return Selector(self)

    def selectors(self) -> Iterator[Selector]:
        yield self.selector


class At(Protocol):
    @property
    def line(self) -> int: ...
    @property
    def pointer(self) -> str: ...


Link = tuple[str, At]


class Hit(NamedTuple):
    """Where and what. The engine adds the rule, the run and the severity."""

    verdict: Verdict
    line: int
    pointer: str
    message: str
    related: tuple[tuple[str, int, str], ...]
    detail: tuple[str, ...]
    subject: str


R = TypeVar("R", bound=Rule)


class Monitor(Observer, Generic[R]):
    """Checks one rule on one run, and keeps only what that rule needs."""

    failures = 0
    abstains = 0

    def __init__(self, rule: R, run: Run) -> None:
        self.rule = rule
        self.run = run
        self.hits: list[Hit] | None = None

    def on_end(self) -> None:
        """The run is over, and every call has its outcome."""

    def settle(self, *, wait: bool) -> bool:
        """Take in the outcomes of slow work that have come, or wait for all. True once none is left."""
        return True

    def on_pause(self) -> None:
        """Report the failures that `on_end` is already certain to. A live check calls this on a shallow copy."""

    def fail(self, at: At, message: str, *related: Link | None, detail: tuple[str, ...] = (), aspect: str = "") -> None:
        """`aspect` tells apart, in a baseline, the different faults that one rule can find in a run as a whole."""
        self.failures += 1
        self._keep(self.failures, "fail", at, message, related, detail, aspect)

    def abstain(
        self, at: At, message: str, *related: Link | None, detail: tuple[str, ...] = (), aspect: str = ""
    ) -> None:
        self.abstains += 1
        self._keep(self.abstains, "abstain", at, message, related, detail, aspect)

    def cannot_tell(self, call: Call, why: Unknown, *related: Link | None) -> None:
        self.abstain(call, f"cannot check this {self.name(call)} call: {why.reason}", *related)

    def quote(self, value: Any, around: Test | None = None) -> str:
        return self.run.trace.quote.value(value, around)

    def name(self, call: Call) -> str:
        return self.run.trace.quote.text(call.tool)

    def show(self, call: Call) -> str:
        """The tool and its arguments."""
        args = self.run.trace.quote.value(call.args, length=ARGUMENTS_SHOWN) if call.args else ""
        return f"{self.name(call)} {args}".rstrip()

    def why_failed(self, call: Call) -> str:
        if not call.answered:
            return "no result"
        output = call.output
        if isinstance(output, dict):
            output = output.get("error") or output.get("message") or output
        return "no reason recorded" if output is None else self.quote(output)

    def _keep(
        self,
        count: int,
        verdict: Verdict,
        at: At,
        message: str,
        links: tuple[Link | None, ...],
        detail: tuple[str, ...],
        aspect: str,
    ) -> None:
        if self.hits is None:
            self.hits = []
        options = self.run.trace.options
        if count <= options.max_hits:
            related = tuple([(link[0], link[1].line, link[1].pointer) for link in links if link]) if links else ()
            subject = subject_of(self.run, at, aspect) if options.identities else ""
            safe = options.quote.without_quoted_secrets
            self.hits.append(
                Hit(verdict, at.line, at.pointer, safe(message), related, tuple(map(safe, detail)), subject)
            )
