"""What a test on a call may know of the run around it."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from tracecheck._util.text import Quoter
from tracecheck.actions.arguments import Commands, commands_of
from tracecheck.actions.vocabulary import BUILT_IN, Vocabulary
from tracecheck.predicates.conditions.state import State, state_of
from tracecheck.predicates.conditions.world import World
from tracecheck.trace.events import Call
from tracecheck.trace.run import RunState

if TYPE_CHECKING:
    from tracecheck.actions.workspace import Workspace
    from tracecheck.predicates.expressions.memory import Memory


class Scope:
    __slots__ = (
        "_before_call",
        "_commands",
        "memory_if_kept",
        "quote",
        "run",
        "vocabulary",
        "workspace_if_followed",
        "world",
    )

    def __init__(self, run: RunState, quote: Quoter, world: World, vocabulary: Vocabulary = BUILT_IN) -> None:
        self.vocabulary = vocabulary
        self.workspace_if_followed: Workspace | None = None
        self.memory_if_kept: Memory | None = None
        self.run = run
        self.quote = quote
        self.world = world
        self._before_call: WeakKeyDictionary[Call, State] | None = None
        self._commands: tuple[Call, object, Commands] | None = None

    @property
    def workspace(self) -> "Workspace":
        assert self.workspace_if_followed is not None
        return self.workspace_if_followed

    @property
    def memory(self) -> "Memory":
        assert self.memory_if_kept is not None
        return self.memory_if_kept

    def commands_of(self, call: Call) -> Commands:
        """Each selector with a `command` asks this of the call in hand. A late cwd may change the dialect."""
        kept, cwd = self._commands, self.run.cwd
        if kept is None or kept[0] is not call or kept[1] is not cwd:
            kept = self._commands = call, cwd, commands_of(call.tool, call.args, self.vocabulary, cwd)
        return kept[2]

    def state(self) -> State:
        return state_of(self.run, self.world)

    def remember_state_before(self, call: Call) -> None:
        """For rules that look at the call later. It is kept for as long as the call is."""
        if self._before_call is None:
            self._before_call = WeakKeyDictionary()
        self._before_call[call] = self.state()

    def state_before(self, call: Call) -> State:
        if call.index >= self.run.tool_calls:  # it is only being asked about
            return self.state()
        assert self._before_call is not None
        return self._before_call[call]
