"""One simple command of a script, with all that its place in the script says of it."""

from collections.abc import Iterator
from weakref import ref

from msgspec import Struct

from tracecheck.actions.shell.interpreters import Source
from tracecheck.actions.shell.syntax import Redirect, Word

# A command as `command` regexes see it: with its program's base name, and with the program as it was written.
Form = tuple[str, str]


class Succeeded(Struct):
    """Commands that have succeeded if a later one runs at all, as a linked list."""

    latest: list["Invocation"]
    earlier: "Succeeded | None"


class Invocation(Struct, eq=False, weakref=True):
    """Variables that the script set to a literal are resolved in `words` and `redirects`.

    A wrapper and what it wraps are one each. One with no words is an assignment, or the redirections of a compound.
    """

    program: str
    words: list[Word]
    stdin: Source
    # Relative to where the call started, which is "". None if it is not known.
    folder: str | None
    in_container: bool
    needs: Succeeded | None
    # Its own text first. Then its other spellings, and the pipelines that start with it.
    forms: list[Form] = []
    redirects: list[Redirect] = []
    # The commands that a wrapper, a shell or a compound ran, at any depth.
    inner: list["Invocation"] = []
    # The innermost command that prints all of the stage before it in a pipeline, and the innermost of the stage after.
    piped_from: "Invocation | None" = None
    _piped_to: "ref[Invocation] | None" = None
    # What the status of the whole call says of it.
    succeeds_with_call: bool = False
    fails_with_call: bool = False
    # Nothing waits for it, as with `&` or `docker run -d`.
    is_detached: bool = False

    @property
    def text(self) -> str:
        return self.forms[0][0] if self.forms else ""

    @property
    def piped_to(self) -> "Invocation | None":
        """Ask only while the script's reading is held. A strong link would leave each pipeline to the collector."""
        if self._piped_to is None:
            return None
        stage = self._piped_to()
        assert stage is not None
        return stage

    def pipe_to(self, stage: "Invocation") -> None:
        """The first link stays, since an inner pipeline is read before the one around it."""
        self._piped_to = self._piped_to or ref(stage)

    def runs_only_after(self, other: "Invocation") -> bool:
        """Whether the other had succeeded, if this one ran."""
        needs = self.needs
        while needs is not None and other not in needs.latest:
            needs = needs.earlier
        return needs is not None

    def downstream(self) -> Iterator["Invocation"]:
        stage = self.piped_to
        while stage is not None:
            yield stage
            stage = stage.piped_to
