"""A range of commits, and the parts of the sessions that are behind them."""

from typing import NamedTuple, Protocol

from msgspec import Struct

from tracecheck._util.patterns import lazy_pattern

SHORT_ID = 10
# The id of the findings of --require-sessions. Its row among the rules counts commits.
REQUIRE_SESSIONS = "tracecheck/require-sessions"
_MESSAGE = lazy_pattern(r"/messages/(\d+)(?:/|$)")


class Commit(Struct, frozen=True):
    id: str
    subject: str
    checkpoints: tuple[str, ...]
    is_merge: bool

    @property
    def lacks_session(self) -> bool:
        """A merge needs none: its work was done in the commits that it joins."""
        return not self.checkpoints and not self.is_merge


class CommitPart(NamedTuple):
    """What one checkpoint adds to its session: the lines or messages after `start`, up to and with `end`."""

    commit: str
    checkpoint: str
    start: int
    end: int


class SessionFile(Struct, frozen=True):
    """`parts` are in the order of their commits. `offset` counts what the transcript's earlier files hold."""

    session: str
    parts: tuple[CommitPart, ...]
    counts_messages: bool = False
    offset: int = 0

    @property
    def last_part(self) -> CommitPart:
        return max(reversed(self.parts), key=lambda part: part.end)


class InFile(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int: ...
    @property
    def pointer(self) -> str: ...


class CommitRange(Struct, frozen=True):
    """`commits` has the oldest first. `files` goes by the names that `git show` opens."""

    commits: list[Commit]
    files: dict[str, SessionFile]

    def part_at(self, place: InFile) -> CommitPart | None:
        """None outside the range. Of parts that overlap, it is the one that starts nearest, and then the shortest."""
        file = self.files[place.file]
        if not file.counts_messages:
            position = file.offset + max(place.line, 1)
        elif message := _MESSAGE.match(place.pointer):
            position = file.offset + int(message[1]) + 1
        else:
            return file.last_part
        holding = (part for part in file.parts if part.start < position <= part.end)
        return max(holding, key=lambda part: (part.start, -part.end), default=None)

    def commit_at(self, place: InFile) -> str | None:
        part = self.part_at(place)
        return None if part is None else part.commit

    def commits_of(self, file: str) -> list[str]:
        checkpoints = {part.checkpoint for part in self.files[file].parts}
        return [commit.id for commit in self.commits if not checkpoints.isdisjoint(commit.checkpoints)]
