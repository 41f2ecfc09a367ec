"""What every rule kind declares: its keys, its explanation, its traits and its monitor."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from tracecheck._util.fields import FieldPath
from tracecheck._util.text import Test
from tracecheck.predicates.conditions.condition import Condition
from tracecheck.predicates.field_use import FieldUse
from tracecheck.predicates.keys import ConditionKey, Table
from tracecheck.predicates.names import Names
from tracecheck.predicates.selector import Selector, SelectorKeys
from tracecheck.report.findings import Live, OnAbstain, Severity
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.gaps import CALLS, EVERYTHING, NOTHING, Aspect
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.predicates.expressions.expression import Expression


class Example(NamedTuple):
    """A rule, and a native trace that fails it and one that passes. `explain` prints them and a test runs them."""

    rule: str
    failing: str
    passing: str
    # Top-level TOML that the rule needs, and the text of the files that it names.
    preamble: str = ""
    files: dict[str, str] = {}  # noqa: RUF012


class Traits(NamedTuple):
    """All that the engine knows of a rule. Each default is the safe one, and the others only make it exact or fast."""

    # The tools whose calls and results the monitor is shown, by name or by alias. None is all of them.
    sees: Callable[[str], bool] | None = None
    # Whether a run passes if none of its steps reach a hook, or a quick test that says so of most such runs.
    # No monitor is made for those, so the rule costs nothing on runs that do not concern it.
    passes_idle: bool | Callable[[RunState], bool] = False
    # Whether the monitor can do without each event whose content was recorded and holds no secret.
    only_secrets: bool = False
    # What a run must show in full before "no finding" is a pass, and before a failure is certain.
    pass_needs: frozenset[Aspect] = EVERYTHING
    fail_needs: frozenset[Aspect] = NOTHING
    # False for a rule on the whole run, which is not asked `before_call`.
    judges_calls: bool = True
    # Whether further work may cure what it reports at the end, so that a guard asks it before a stop.
    judges_stops: bool = False
    # What it checks that a guard cannot prevent, if that is only a part of the rule.
    after_the_fact: str = ""
    # What a guard must see, besides `fail_needs`, or it would refuse for want of it.
    live_needs: frozenset[Aspect] = NOTHING
    # It objects to trying the same again, which a guard allows once something has changed.
    on_repeats: bool = False
    # Whether a file may be cut for several processes. Not if lines or run numbers are used other than as places.
    sliceable: bool = False
    # Whether it tests each selected call, and counts them through `takes_up`.
    counts_checked: bool = False
    # The id of the gate that the monitor runs.
    gate: str | None = None


class Rule(Table):
    """A subclass's docstring is its explanation for users."""

    example: ClassVar[Example]
    # Its tool names only permit calls, so one that matches nothing hides nothing.
    names_permit: ClassVar[bool] = False
    # The selectors that are asked again once a call has its result, so that their `if` may read it.
    takes_results: ClassVar[frozenset[str]] = frozenset()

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
    live: Live | None = Field(
        default=None, description="What the guard does on a failure. Default: `deny`, and for a warning `warn`."
    )
    live_on_abstain: Live | None = Field(
        default=None,
        description="What the guard does on an abstain, up to `live`. Default: as `live`, and with `fail_open` `off`.",
    )

    @abstractmethod
    def monitor(self) -> type[Monitor[Any]]: ...

    def traits(self) -> Traits:
        return Traits()

    def selectors(self) -> Iterator[Selector]:
        return (value for value in self._values() if isinstance(value, Selector))

    def all_selectors(self) -> list[Selector]:
        """With those inside `any`, `except` and `is`."""
        return list(dict.fromkeys(inner for selector in self.selectors() for inner in selector.with_inner()))

    @model_validator(mode="after")
    def _commands_join_actions(self) -> Self:
        selectors = list(self.selectors())
        if any(selector.looks_at_actions for selector in selectors):
            for selector in selectors:
                selector.join_actions()
        return self

    @model_validator(mode="after")
    def _reads_results_only_if_it_waits(self) -> Self:
        waiting = [getattr(self, name) for name in self.takes_results]
        if any(selector.reads_result and selector not in waiting for selector in self.selectors()):
            raise ValueError("if: this rule selects a call as it starts, so result and ok are not known yet")
        return self

    def expressions(self) -> Iterator["Expression"]:
        yield from filter(None, (selector.keys.if_ for selector in self.all_selectors()))

    def names(self, tool: str) -> bool:
        """Whether any of the rule's selectors could select a call of this tool. With no selector, any may matter."""
        selectors = list(self.selectors())
        return not selectors or any(selector.names(tool) for selector in selectors)

    def conditions(self) -> Iterator[Condition]:
        yield from (value for value in self._values() if isinstance(value, Condition))
        yield from filter(None, (selector.keys.call_when for selector in self.all_selectors()))

    def tool_names(self) -> Iterator[Names]:
        yield from (selector.tool for selector in self.all_selectors() if selector.tool is not None)

    def field_uses(self) -> Iterator[FieldUse]:
        """The fields of each `where`, and the rule's own, which are taken to be read in all the calls it selects."""
        own = [value for value in self._values() if isinstance(value, FieldPath)]
        for selector in self.all_selectors():
            tables = () if selector.keys.where is None else selector.keys.where.tables
            yield from (FieldUse(selector, field, tables) for table in tables for field, _ in table)
        for selector in self.selectors():
            yield from (
                FieldUse(selector, field, may_be_returned=selector is self.may_return_fields()) for field in own
            )

    def may_return_fields(self) -> Selector | None:
        """The selector whose calls may have the rule's fields in their output instead."""
        return None

    def ignored_keys(self) -> Iterator[tuple[str, str]]:
        """Each key that was written to no effect, with what would give it one."""
        return iter(())

    def secret_test(self) -> Test | None:
        """Strings that pass this are hidden in every output."""
        return None

    def _values(self) -> Iterator[object]:
        """The values of the keys, with lists opened up."""
        for value in list(vars(self).values()):
            yield from value if isinstance(value, list) else (value,)


class CallRule(SelectorKeys, Rule):
    """A rule that has the selector's keys beside its own."""

    needs_selector: ClassVar[bool] = False

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.needs_selector and self.selects_everything:
            keys = (field.alias or name for name, field in SelectorKeys.model_fields.items())
            raise ValueError(f"needs at least one of {', '.join(keys)}")
        return self

    @cached_property
    def selector(self) -> Selector:
        return Selector(self)

    def selectors(self) -> Iterator[Selector]:
        yield self.selector
        inside = self.selector.with_inner()
        yield from (other for other in super().selectors() if other not in inside)

    def each_call(self) -> Traits:
        """The traits of a rule that judges each selected call by itself."""
        return Traits(sees=self.names, passes_idle=True, pass_needs=CALLS, sliceable=True)
