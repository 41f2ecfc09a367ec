from pydantic import Field

from tracecheck._util.truth import Truth, Unknown
from tracecheck.actions.closing import ASKING_TOOLS
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.hit import Located
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Result
from tracecheck.trace.gaps import NOTHING
from tracecheck.trace.outcome import CLOSING_TOOLS
from tracecheck.trace.run import RunState


class Ends(Rule):
    """The run ended, and its last model turn has text that is not blank.

    In a format with no end marker, a run has ended unless it stops on a call or a result. Each of the two that does not
    hold is a finding. Where model turns are not recorded, one may follow the last call, so the rule abstains.
    """

    takes_results = frozenset({"or_tool"})
    example = Example(
        rule="",
        failing='{"type":"model","text":"Let me look."}\n{"type":"tool_call","tool":"search"}',
        passing='{"type":"model","text":"It ships on Monday."}\n{"type":"end"}',
    )

    or_tool: SelectorKey | None = Field(
        default=None,
        description="A successful last call of this tool counts as the answer, "
        "and as the end where the format has no marker.",
    )
    needs_text: bool = Field(
        default=True,
        description="With `false`, only the end is checked. A last `submit` or a declined question is an end.",
    )

    def traits(self) -> Traits:
        return Traits(
            sees=self.names if self.needs_text else None,
            passes_idle=_ended_with_text,
            pass_needs=NOTHING,
            judges_calls=False,
            judges_stops=True,
            sliceable=True,
        )

    def monitor(self) -> type["EndsMonitor"]:
        return EndsMonitor


def _ended_with_text(run: RunState) -> bool:
    return run.ended and _surely_has_text(run)


def _surely_has_text(run: RunState) -> bool:
    turn = run.last_turn
    if turn is None or turn.text == "" or turn.text.isspace():
        return False
    return turn.calls_before == run.tool_calls or "model_calls" not in run.gaps


class EndsMonitor(Monitor[Ends]):
    judges_whole_run = True
    closer: Result | None = None

    def on_result(self, result: Result) -> None:
        if self.closer is None or result.call.index > self.closer.call.index:
            self.closer = result

    def on_end(self) -> None:
        run, turn = self.run, self.run.last_turn
        has_text = _surely_has_text(run) or not self.rule.needs_text
        if (run.ended and has_text) or self._was_stopped_at_a_question():
            return
        is_marked = "end_marker" not in run.gaps
        closed = self._closed_by_tool()
        if (gap := run.why_end_is_hidden) and closed is not True:
            self.abstain(run.last, f"cannot see whether a model turn ended the run: {gap}")
            return
        if not run.ended:
            cause = "it was cut off, or stopped by an error" if is_marked else "it stops on a tool call or its result"
            self._report("end", run.last, f"the run did not end: {cause}", False if is_marked else closed)
        gap = run.why_text_is_hidden
        if gap and not has_text and closed is not True:
            self.abstain(run.last, f"cannot see the last model turn: {gap}")
        elif turn is None and not has_text:
            self._report("text", run.last, "the run has no model turn, so no answer", closed)
        elif turn is not None and not has_text:
            self._report("text", turn, "the last model turn has no text", closed)

    def _was_stopped_at_a_question(self) -> bool:
        """As when a plan is approved, and carried out in a new session."""
        last = self.closer
        if self.rule.needs_text or last is None or last.call.index != self.run.tool_calls - 1:
            return False
        return last.call.tool in ASKING_TOOLS and last.answered and last.ok is False

    def _closed_by_tool(self) -> Truth:
        last, selector = self.closer, self.rule.or_tool
        is_last = last is not None and last.call.index == self.run.tool_calls - 1
        if not self.rule.needs_text and last is not None and is_last and last.call.tool in CLOSING_TOOLS:
            return last.ok
        if selector is None:
            return False
        if hidden := self.run.why_hidden("tool_calls"):
            return Unknown(hidden)
        if last is None or not is_last:
            return False
        return selector.selects_with(last, True, self.context)

    def _report(self, half: str, at: Located, message: str, closed: Truth) -> None:
        if closed is False:
            self.fail(at, message, fault=half)
        elif closed is not True:
            self.abstain(at, f"{message}, and the last call cannot be checked: {closed.reason}")
