from collections.abc import Callable

from pydantic import Field

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import NOTHING, Example, Monitor, Rule
from tracecheck.trace.events import Call, Gap, Place
from tracecheck.trace.run import Run


class Ends(Rule):
    """The run ended, and its last model turn has text that is not blank.

    In a format with no end marker, a run has ended unless it stops on a call or a result. One finding for each half
    that is broken.
    """

    example = Example(
        rule="",
        failing='{"type":"model","text":"Let me look."}\n{"type":"tool_call","tool":"search"}',
        passing='{"type":"model","text":"It ships on Monday."}\n{"type":"end"}',
    )

    or_tool: SelectorKey | None = Field(
        default=None,
        description="A successful last call of this tool serves as the text, "
        "and as the end where the format has no marker.",
    )

    def passes_when_idle(self) -> Callable[[Run], bool]:
        return _ended_with_text

    def monitor(self) -> type["EndsMonitor"]:
        return EndsMonitor

    def pass_needs(self) -> frozenset[Gap]:
        return NOTHING


def _ended_with_text(run: Run) -> bool:
    return run.ended and run.last_text.strip() != ""


class EndsMonitor(Monitor[Ends]):
    closer: Call | None = None

    def on_result(self, call: Call) -> None:
        if self.closer is None or call.index > self.closer.index:
            self.closer = call

    def on_end(self) -> None:
        run = self.run
        if _ended_with_text(run):
            return
        turn = run.last_turn
        closed = self._closed_by_tool()
        if not run.ended:
            cause = (
                "it was cut off, or stopped by an error"
                if run.has_end_marker
                else "it stops on a tool call or its result"
            )
            self._report(
                "end", run.last_place, f"the run did not end: {cause}", False if run.has_end_marker else closed
            )
        gap = run.hidden_text
        if gap and not run.last_text.strip() and closed is not True:
            self.abstain(run.last_place, f"cannot see the last model turn: {gap}")
        elif turn is None:
            self._report("text", run.last_place, "the run has no model turn, so no answer", closed)
        elif not turn.text.strip():
            self._report("text", Place(turn.line, turn.pointer), "the last model turn has no text", closed)

    def _closed_by_tool(self) -> Truth:
        call, selector = self.closer, self.rule.or_tool
        if selector is None:
            return False
        if call is not None and call.index == self.run.tool_calls - 1 and call.ok:
            return selector.accepts(call)
        return Unknown(self.run.unknown["tool_calls"]) if "tool_calls" in self.run.unknown else False

    def _report(self, half: str, at: Place, message: str, closed: Truth) -> None:
        if closed is False:
            self.fail(at, message, aspect=half)
        elif closed is not True:
            self.abstain(at, f"{message}, and the last call cannot be checked: {closed.reason}")
