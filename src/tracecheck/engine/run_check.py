"""The monitors of one run."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tracecheck.engine.dispatch import Closing, Dispatch, Hook
from tracecheck.engine.sightings import MAX_TOOLS
from tracecheck.rules.base import Traits
from tracecheck.rules.context import Context
from tracecheck.rules.hit import Hit
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.events import Call, Event, Result
from tracecheck.trace.follower import Follower
from tracecheck.trace.gaps import NOTHING
from tracecheck.trace.origin import MAIN_AGENT
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.actions.workspace import Workspace
    from tracecheck.engine.details.watched import WatchedRun


class RunCheck(Follower):
    """`monitors` goes by the position of the rule. Each is made at the first event that concerns it."""

    __slots__ = ("_closing", "_context", "_dispatch", "_on_close", "monitors", "skipped", "timeline")

    def __init__(
        self,
        context: Context,
        dispatch: Dispatch,
        on_close: Callable[["RunCheck"], None],
        timeline: "WatchedRun | None",
    ) -> None:
        self.run = context.run
        self.monitors: dict[int, Monitor[Any]] = {}
        self.skipped: tuple[int, ...] = ()
        self.timeline = timeline
        self._closing: Closing | None = None
        self._context = context
        self._dispatch = dispatch
        self._on_close = on_close
        if dispatch.follows_actions:
            from tracecheck.actions.workspace import Workspace

            tracks_ownership = dispatch.tracks_ownership
            context.workspace_if_followed = Workspace(self.run, context.vocabulary, tracks_ownership=tracks_ownership)
        if dispatch.remembering is not None:
            dispatch.remembering.start(context)

    @property
    def workspace(self) -> "Workspace | None":
        return self._context.workspace_if_followed

    def recall(self, earlier: Sequence[Event]) -> None:
        """Let expressions know what these events taught. No rule is shown them."""
        if self._dispatch.remembering is not None:
            run = RunState(self.run.start)
            past = RunCheck(Context(run, self._context.services), self._dispatch, self._on_close, None)
            deque(run.follow(past._noting(earlier), ()), maxlen=0)
            self._context.memory.inherit(past._context.memory)

    def follow(self, events: Sequence[Event]) -> None:
        dispatch, monitors = self._dispatch, self.monitors
        routes, on_secrets = dispatch.routes, dispatch.on_secrets
        takes_notes = dispatch.takes_notes or self.timeline is not None
        hooks: Sequence[Hook]
        for event in self.run.follow(self._noting(events) if takes_notes else events, dispatch.wanted):
            if type(event) is Call:
                route = (event.alias is None and routes.get(event.tool)) or dispatch.route(event)
                hooks = route.started
                if route.unseen:
                    dispatch.sightings.look_for(route.unseen, event, self._context)
            elif type(event) is Result:
                call = event.call
                route = (call.alias is None and routes.get(call.tool)) or dispatch.route(call)
                hooks = route.failed if event.ok is False else route.succeeded
            else:
                hooks = dispatch.hooks[type(event)]
            if on_secrets and not self._context.may_show_secret(event):
                hooks = [one for one in hooks if one[0] not in on_secrets]
            for slot, hook in hooks:
                hook(monitors[slot] if slot in monitors else self.monitor(slot), event)
        for slot, hook in dispatch.progress_hooks:
            if slot in monitors or (passes := dispatch.idle_tests[slot]) is None or not passes(self.run):
                hook(self.monitor(slot), events)

    def close(self) -> None:
        if self.run.offered:
            self._dispatch.sightings.add_tools(self.run.offered)
        self._closing = closing = self._dispatch.closing(tuple(self.run.gaps))
        for slot, passes in closing.needed:
            if slot not in self.monitors and (passes is None or not passes(self.run)):
                self.monitor(slot)
        if self._dispatch.conditional:
            self._set_aside_inapplicable()
        for monitor in self.monitors.values():
            monitor.on_end()
        self._on_close(self)

    def with_findings(self) -> list[tuple[int, Monitor[Any]]]:
        """Call it once, when the run has closed and its slow work is settled."""
        for slot, expressions in self._dispatch.expressions.items():
            if slot in self.monitors:
                from tracecheck.engine.remembering import allow_for_late_news

                allow_for_late_news(self.monitors[slot], expressions)
        if self._closing is not None and self._closing.has_doubts:
            for slot, monitor in self.monitors.items():
                traits = self._dispatch.traits[slot]
                monitor.allow_for_gaps(traits.pass_needs, traits.fail_needs)
        return [
            (slot, monitor) for slot, monitor in self.monitors.items() if monitor.hits is not None or monitor.waived
        ]

    def objections(self, call: Call) -> list[tuple[int, Hit]]:
        """What this call would break if it were made now. Asking changes nothing.

        Rules on the whole run are not asked, nor those with `when`, which goes by the run's final state.
        """
        context = self._context
        workspace = context.workspace_if_followed
        context.workspace_if_followed = workspace and workspace.supposing(call)
        try:
            return self._objections_to(call)
        finally:
            context.workspace_if_followed = workspace

    def _objections_to(self, call: Call) -> list[tuple[int, Hit]]:
        dispatch = self._dispatch
        found: list[tuple[int, Hit]] = []
        for slot in dispatch.asked_before(call):
            monitor = self.monitors.get(slot) or dispatch.monitors[slot](dispatch.rules[slot], self._context)
            found += ((slot, hit) for hit in monitor.ask(partial(_judge, monitor, call, dispatch.traits[slot])))
        return found

    def monitor(self, slot: int) -> Monitor[Any]:
        if slot not in self.monitors:
            self.monitors[slot] = self._dispatch.monitors[slot](self._dispatch.rules[slot], self._context)
        return self.monitors[slot]

    def _noting(self, events: Iterable[Event]) -> Iterator[Event]:
        """This sees each event before the run has counted it."""
        workspace, remembering = self._context.workspace_if_followed, self._dispatch.remembering
        agents = self._dispatch.sightings.agents
        for event in events:
            if workspace is not None and type(event) is Call:
                workspace.begin(event)
            elif workspace is not None and type(event) is Result:
                workspace.end(event)
            if self.timeline is not None:
                self.timeline.add(event)
            if type(event) is Call and self._dispatch.needs_state_before_calls:
                self._context.remember_state_before(event)
            if type(event) is Call and self._dispatch.names_agents and len(agents) < MAX_TOOLS:
                agents.add(event.at.agent or MAIN_AGENT)
            if remembering is not None:
                remembering.note(event, self._context)
            yield event

    def _set_aside_inapplicable(self) -> None:
        """A rule whose `when` is false is skipped, and one where it is unknown abstains."""
        state = self._context.state()
        for slot, when in self._dispatch.conditional:
            applies = when.evaluate(state)
            if applies is False:
                self.monitors.pop(slot, None)
                self.skipped += (slot,)
            elif applies is not True:
                monitor = self.monitors[slot] = Monitor(self._dispatch.rules[slot], self._context)
                monitor.abstain(self.run, f"cannot tell whether this rule applies: {applies.reason}")


def _judge(monitor: Monitor[Any], call: Call, traits: Traits) -> None:
    monitor.before_call(call)
    monitor.allow_for_gaps(NOTHING, traits.fail_needs)
