"""The rule behind `--golden`. It has no place in a rule file."""

from rapidfuzz.distance import Levenshtein

from tracecheck._util.text import counted
from tracecheck.rules.base import Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call
from tracecheck.trace.gaps import CALLS
from tracecheck.trace.origin import Place


class Golden(Rule):
    """The run's list of tool names is within `max_drift` of a known good run's."""

    tools: list[str]
    max_drift: float

    def traits(self) -> Traits:
        return Traits(pass_needs=CALLS, fail_needs=CALLS, judges_calls=False, sliceable=True)

    def monitor(self) -> type["GoldenMonitor"]:
        return GoldenMonitor


class GoldenMonitor(Monitor[Golden]):
    judges_whole_run = True

    def __init__(self, rule: Golden, context: Context) -> None:
        super().__init__(rule, context)
        self.tools: list[str] = []
        self.first_difference: Place | None = None

    def on_call(self, call: Call) -> None:
        if self.first_difference is None and self.rule.tools[call.index : call.index + 1] != [call.tool]:
            self.first_difference = call.place
        self.tools.append(call.tool)

    def on_end(self) -> None:
        golden, actual = self.rule.tools, self.tools
        # Numbers, since rapidfuzz compares other elements by their hashes.
        numbers: dict[str, int] = {}
        edits = Levenshtein.distance(
            *([numbers.setdefault(t, len(numbers)) for t in tools] for tools in (golden, actual))
        )
        drift = edits / max(len(golden), len(actual), 1)
        if drift > self.rule.max_drift:
            same = next(
                (i for i, (a, b) in enumerate(zip(golden, actual, strict=False)) if a != b),
                min(len(golden), len(actual)),
            )
            self.fail(
                self.first_difference or self.run.last,
                f"drift {drift:.2f} is above {self.rule.max_drift:g}: {counted(edits, 'edit')} from the golden run, "
                f"starting at call {same + 1}",
                detail=(f"- {self._list(golden[same:])}", f"+ {self._list(actual[same:])}"),
            )

    def _list(self, tools: list[str]) -> str:
        names = [self.context.quote.text(tool) for tool in tools[:8]]
        return ", ".join(names) + (", …" if len(tools) > 8 else "") if names else "(no more calls)"
