"""An item's `outcome`, `commands`, `events` and `forbid`, as rules. They have no place in a rule file.

`forbids` and `calls` would read a `*` in a name as a glob, and neither shows both lists.
"""

from collections.abc import Iterator

from tracecheck._util.truth import Unknown
from tracecheck.config.naming import Entry
from tracecheck.config.toml_file import KeyPath, TomlFile
from tracecheck.predicates.pick import took_effect
from tracecheck.rules.base import Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.in_order import InCallOrder, QueuedCall
from tracecheck.rules.monitor import Monitor
from tracecheck.suites.tables import ExpectTable
from tracecheck.trace.events import Call, Result
from tracecheck.trace.gaps import CALLS, NOTHING

NAMES_SHOWN = 8


def expectations(expect: ExpectTable, file: TomlFile) -> Iterator[Entry]:
    def entry(kind: type[Rule], name: str, path: KeyPath, **keys: object) -> Entry:
        return Entry(kind.model_validate({"rule": name, "id": name, **keys}), name, file, ("expect", *path))

    if (outcome := expect.outcome) is not None:
        code = outcome["fails_with"] if isinstance(outcome, dict) else None
        yield entry(ExpectedOutcome, "outcome", ("outcome",), succeeds=outcome == "succeeds", code=code)
    for key, tools in (("commands", expect.commands), ("events", expect.events)):
        if tools is not None:
            yield entry(ToolList, key, (key,), tools=tools, only_successes=key == "events")
    for key, tools in expect.forbid:
        if tools:
            name = f"forbidden_{key.removesuffix('s')}"
            yield entry(Forbidden, name, ("forbid", key), tools=tools, only_successes=key == "events")


class ExpectedOutcome(Rule):
    """The run ended; or it did not, and its `error` metadata is `code`."""

    succeeds: bool
    code: str | None

    def traits(self) -> Traits:
        return Traits(pass_needs=NOTHING, judges_calls=False)

    def monitor(self) -> type["OutcomeMonitor"]:
        return OutcomeMonitor


class OutcomeMonitor(Monitor[ExpectedOutcome]):
    def on_end(self) -> None:
        rule, run = self.rule, self.run
        error = run.meta.get("error")
        has_code = rule.code is None or (type(error) in (str, int) and str(error) == rule.code)
        if has_code and (gap := run.why_end_is_hidden):
            self.abstain(run.last, f"cannot see whether a model turn ended the run: {gap}")
            return
        if run.ended == rule.succeeds and has_code:
            return
        expected = "to succeed" if rule.succeeds else "to fail"
        if rule.code is not None:
            expected += f" with {self.quote(rule.code)}"
        actual = "it ended" if run.ended else "it did not end"
        if error is not None:
            actual += f", with the error {self.quote(error)}"
        elif rule.code is not None and not run.ended:
            actual += ', with no "error" in its metadata'
        self.fail(run.last, f"expected the run {expected}, but {actual}")


class ToolList(Rule):
    """The names of the calls, or of the successful ones, are exactly these, in the order in which they started."""

    tools: list[str]
    only_successes: bool

    def traits(self) -> Traits:
        return Traits(
            passes_idle=not self.tools,
            pass_needs=CALLS,
            fail_needs=CALLS if self.tools else NOTHING,
            judges_calls=False,
        )

    def monitor(self) -> type["ToolListMonitor"]:
        return ToolListMonitor


class ToolListMonitor(InCallOrder[ToolList]):
    def __init__(self, rule: ToolList, context: Context) -> None:
        super().__init__(rule, context)
        self.matched = 0
        # The first few calls from the first difference on.
        self.rest: list[Call] = []
        self.doubt: tuple[Call, Unknown] | None = None
        # How many of the expected names the calls may have matched, as those that are still running fail or succeed.
        self.may_have_matched = {0}

    def take_outcome(self, result: Result, queued: QueuedCall) -> None:
        call, tools = result.call, self.rule.tools
        names = ([call.tool], [call.alias])
        counts = not self.rule.only_successes or result.ok
        if counts is not False:
            further = {count + 1 for count in self.may_have_matched if tools[count : count + 1] in names}
            self.may_have_matched = further if counts is True else further | self.may_have_matched
        if counts is not True:
            if isinstance(effect := took_effect(result), Unknown):
                self.doubt = self.doubt or (call, effect)
        elif not self.rest and self.rule.tools[self.matched : self.matched + 1] in names:
            self.matched += 1
        elif len(self.rest) <= NAMES_SHOWN:
            self.rest.append(call)

    def on_end(self) -> None:
        expected = self.rule.tools
        if len(expected) not in self.may_have_matched:
            actual = expected[: self.matched] + [call.tool for call in self.rest]
            start = max(0, self.matched - 2) if max(len(expected), len(actual)) > NAMES_SHOWN else 0
            self.fail(
                self.rest[0] if self.rest else self.run.last,
                f"expected {self._list(expected, start)}, got {self._list(actual, start)}",
            )
        elif self.doubt is not None:
            self.cannot_tell(*self.doubt)

    def _list(self, tools: list[str], start: int) -> str:
        end = start + NAMES_SHOWN
        names = map(self.context.quote.text, tools[start:end])
        before, after = [f"… {start} more"] if start else [], ["…"] if len(tools) > end else []
        return f"[{', '.join([*before, *names, *after])}]"


class Forbidden(Rule):
    """None of these tools is called, or none is called with success."""

    tools: list[str]
    only_successes: bool

    def traits(self) -> Traits:
        return Traits(sees=self.tools.__contains__, passes_idle=True, pass_needs=CALLS, judges_calls=False)

    def monitor(self) -> type["ForbiddenMonitor"]:
        return ForbiddenMonitor


class ForbiddenMonitor(Monitor[Forbidden]):
    def on_call(self, call: Call) -> None:
        if not self.rule.only_successes:
            self.fail(call, f"expected `{self.name(call)}` never to appear, got {self.show(call)}")

    def on_result(self, result: Result) -> None:
        call, effect = result.call, self.rule.only_successes and took_effect(result)
        if effect is True:
            self.fail(call, f"expected `{self.name(call)}` never to appear as a success, got {self.show(call)}")
        elif effect is not False:
            self.cannot_tell(call, effect)
