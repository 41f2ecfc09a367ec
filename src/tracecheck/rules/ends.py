from pydantic import Field

from tracecheck._util.truth import Truth, Unknown
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.monitor import Located, Monitor
from tracecheck.trace.events import Result
from tracecheck.trace.gaps import NOTHING
from tracecheck.trace.run import RunState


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

    def traits(self) -> Traits:
        return Traits(
            sees=self.names, passes_idle=_ended_with_text, pass_needs=NOTHING, judges_calls=False, sliceable=True
        )

    def monitor(self) -> type["EndsMonitor"]:
        return EndsMonitor


def _ended_with_text(run: RunState) -> bool:
    turn = run.last_turn
    return run.ended and turn is not None and turn.text != "" and not turn.text.isspace()


class EndsMonitor(Monitor[Ends]):
    closer: Result | None = None

    def on_result(self, result: Result) -> None:
        if self.closer is None or result.call.index > self.closer.call.index:
            self.closer = result

    def on_end(self) -> None:
        run, turn = self.run, self.run.last_turn
        has_text = turn is not None and turn.text.strip() != ""
        if run.ended and has_text:
            return
        is_marked = "end_marker" not in run.gaps
        closed = self._closed_by_tool()
        if not run.ended:
            cause = "it was cut off, or stopped by an error" if is_marked else "it stops on a tool call or its result"
            self._report("end", run.last, f"the run did not end: {cause}", False if is_marked else closed)
        gap = run.why_text_is_hidden
        if gap and not has_text and closed is not True:
            self.abstain(run.last, f"cannot see the last model turn: {gap}")
        elif turn is None:
            self._report("text", run.last, "the run has no model turn, so no answer", closed)
        elif not has_text:
            self._report("text", turn, "the last model turn has no text", closed)

    def _closed_by_tool(self) -> Truth:
        last, selector = self.closer, self.rule.or_tool
        if selector is None:
            return False
        if last is not None and last.call.index == self.run.tool_calls - 1 and last.ok:
            return selector.selects(last.call, self.context)
        hidden = self.run.why_hidden("tool_calls")
        return Unknown(hidden) if hidden else False

    def _report(self, half: str, at: Located, message: str, closed: Truth) -> None:
        if closed is False:
            self.fail(at, message, fault=half)
        elif closed is not True:
            self.abstain(at, f"{message}, and the last call cannot be checked: {closed.reason}")
