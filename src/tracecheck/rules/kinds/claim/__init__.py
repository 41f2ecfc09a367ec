from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from pydantic import Field

from tracecheck.predicates.keys import RegexKey
from tracecheck.predicates.selector import SelectorKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Hit
from tracecheck.rules.kinds.claim.backing import Backing, Ledger
from tracecheck.rules.kinds.claim.closing_texts import ClosingText, ClosingTexts
from tracecheck.rules.kinds.claim.sentences import sentences
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Event, Message, Result, Turn
from tracecheck.trace.gaps import CALLS, NOTHING, Aspect


class Claim(Rule):
    """If the final text matches `text_match`, the last `by` call exists and succeeded.

    One finding, at the final text.

    With `at = "every_turn"`, each turn's closing text is checked against the calls before it, with one finding per
    turn. That is the last text before a user message or the end, if no call follows it, or the text that comes with a
    closing call such as `submit`. Another agent's text counts only if it is the last word, as after a hand-off. A call
    that is still running at the claim counts by how it ends.
    """

    takes_results = frozenset({"by"})
    example = Example(
        rule="""text_match = '(?i)tests pass'\nby = "run_tests\"""",
        failing='{"type":"tool_call","tool":"run_tests","ok":false}\n{"type":"model","text":"All tests pass."}',
        passing='{"type":"tool_call","tool":"run_tests","ok":true}\n{"type":"model","text":"All tests pass."}',
    )

    text_match: RegexKey = Field(description="A regex that finds the claim in the text.")
    unless_match: RegexKey | None = Field(
        default=None,
        description="Take the text a sentence, list item, table row or fenced block at a time. "
        "One that matches this regex is not a claim.",
    )
    by: SelectorKey = Field(description="The call that backs the claim.")
    at: Literal["end", "every_turn"] = Field(
        default="end", description="Check the final text only, or the closing text of each turn."
    )

    def traits(self) -> Traits:
        sees = self.names if self.at == "end" else None
        return Traits(
            sees=sees, pass_needs=NOTHING, fail_needs=CALLS, judges_calls=False, judges_stops=True, sliceable=True
        )

    def monitor(self) -> type["ClaimMonitor"]:
        return FinalClaimMonitor if self.at == "end" else EveryClaimMonitor

    def claim_in(self, text: str) -> str | None:
        """The text if it makes the claim; with `unless_match`, the first sentence that does."""
        matches, unless = self.text_match.search, self.unless_match
        if unless is None:
            return text if matches(text) else None
        return next(
            (sentence for sentence in sentences(text) if matches(sentence) and not unless.search(sentence)), None
        )


class ClaimMonitor(Monitor[Claim]):
    def says(self, which: str, text: str, claim: str) -> str:
        """A secret may span sentences, so it is sought in the whole text."""
        return f"the {which} text says {self.context.quote.value(claim, self.rule.text_match.search, part_of=text)}"

    def report_unbacked(self, at: Event, says: str, backing: Backing) -> None:
        last = backing.last
        if (doubt := backing.doubt) is not None:
            self.cannot_tell(*doubt, (says, at))
        else:
            failure = None if last is None else (f"it failed: {self.why_it_failed(*last)}", last[0].call)
            self.fail(at, f"{says}, but {backing.lack}", failure)


class FinalClaimMonitor(ClaimMonitor):
    def __init__(self, rule: Claim, context: Context) -> None:
        super().__init__(rule, context)
        self.backing = Backing(rule.by, context)

    def on_result(self, result: Result) -> None:
        self.backing.add(result)

    def on_end(self) -> None:
        run, turn, hidden = self.run, self.run.last_turn, self.run.why_hidden("tool_calls")
        if turn is None or (claim := self.rule.claim_in(run.final_text)) is None:
            if not run.final_text and (gap := run.why_text_is_hidden) and (hidden or not self.backing.holds):
                self.abstain(run.last, f"cannot see the final text: {gap}")
        elif not self.backing.holds:
            self.report_unbacked(turn, self.says("final", turn.text, claim), self.backing)
        elif hidden:
            self.abstain(turn, f"{self.says('final', turn.text, claim)}, and a later call may be hidden: {hidden}")


class _Made(NamedTuple):
    """`claim` is None where the text may be hidden."""

    closing: ClosingText
    claim: str | None


class EveryClaimMonitor(ClaimMonitor):
    """A reader may learn of a gap only at the end. So one claim is kept for each gap that would put it in doubt."""

    def __init__(self, rule: Claim, context: Context) -> None:
        super().__init__(rule, context)
        self.closings = ClosingTexts(self.run.start.at)
        self.ledger: Ledger[_Made] = Ledger(rule.by, context)
        self.reported_turn = -1
        # An abstain waits for the end of its turn, in which a later claim may fail.
        self.abstain_due: Callable[[], None] | None = None
        # By the gaps that would make them closing texts: the first that is not backed, and the last that is.
        self.unbacked: dict[tuple[Aspect, ...], _Made] = {}
        self.backed: dict[tuple[Aspect, ...], _Made] = {}

    def on_message(self, message: Message) -> None:
        self.closings.on_message(message)
        self._take_closing_texts()

    def on_turn(self, turn: Turn) -> None:
        may_close = self.closings.on_turn(turn)
        self._take_closing_texts()
        if may_close:
            self.ledger.mark(turn.calls_before)

    def on_call(self, call: Call) -> None:
        self.closings.on_call(call)
        self._take_closing_texts()

    def on_result(self, result: Result) -> None:
        self.ledger.add(result)
        self._judge_what_is_due()

    def on_end(self) -> None:
        self.closings.end_turn(self.run.last)
        self._take_closing_texts()
        self._give_abstain_due()
        if self.hits is None:
            self._doubt_over_gaps()

    def can_cure(self, hit: Hit) -> bool:
        """What was said in an earlier turn stays said."""
        return self.hits is not None and hit is self.hits[-1] and self.reported_turn == self.closings.turn - 1

    def _take_closing_texts(self) -> None:
        while self.closings.found:
            self._take(self.closings.found.pop(0))

    def _take(self, closing: ClosingText) -> None:
        if closing.if_hidden in self.unbacked:
            return
        claim = None if closing.text is None else self.rule.claim_in(closing.text)
        if claim is not None or closing.text is None:
            self.ledger.mark(closing.calls_before)
            self.ledger.hold(_Made(closing, claim))
            self._judge_what_is_due()

    def _judge_what_is_due(self) -> None:
        for made, backing in self.ledger.due():
            if backing.holds:
                self.backed[made.closing.if_hidden] = made
            elif made.closing.if_hidden:
                self.unbacked.setdefault(made.closing.if_hidden, made)
            else:
                self._report(made, backing)

    def _report(self, made: _Made, backing: Backing) -> None:
        at, doubt = made.closing.at, backing.doubt
        if made.closing.turn != self.reported_turn:
            self._give_abstain_due()
        elif self.abstain_due is None or doubt is not None:
            return
        self.reported_turn, self.abstain_due = made.closing.turn, None
        if doubt is None:
            self.report_unbacked(at, self._says(made), backing)
        else:
            self.abstain_due = partial(self.cannot_tell, *doubt, (self._says(made), at))

    def _give_abstain_due(self) -> None:
        due, self.abstain_due = self.abstain_due, None
        if due is not None:
            due()

    def _doubt_over_gaps(self) -> None:
        """One abstain at most."""
        hidden = self.run.why_hidden("tool_calls")
        if hidden and (made := self.backed.get(())):
            self.abstain(made.closing.at, f"{self._says(made)}, and a later call may be hidden: {hidden}")
            return
        for aspects, made in (self.backed | self.unbacked if hidden else self.unbacked).items():
            if gap := self.run.why_hidden(*aspects):
                what = (
                    "cannot see a closing text" if made.claim is None else "cannot tell whether this claim ends a turn"
                )
                self.abstain(made.closing.at, f"{what}: {gap}")
                return

    def _says(self, made: _Made) -> str:
        return self.says("closing", made.closing.text or "", made.claim or "")
