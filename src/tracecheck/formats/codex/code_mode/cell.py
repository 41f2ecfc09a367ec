"""A script that is running, and which of its calls the rollout has accounted for."""

from collections import defaultdict, deque

from tracecheck.formats.codex.code_mode.records import Key, family_of, key_of
from tracecheck.formats.codex.code_mode.script import CallSite, Script
from tracecheck.trace.origin import Origin


class Inner:
    """A site that runs once. It has an `id` from when it is told to the run as a call."""

    __slots__ = ("id", "index", "is_recorded", "key", "site")

    def __init__(self, index: int, site: CallSite) -> None:
        self.index = index
        self.site = site
        self.key = key_of(site.tool, site.args)
        self.id: str | None = None
        self.is_recorded = False


class Cell:
    def __init__(self, at: Origin, script: Script) -> None:
        self.at = at
        self.script = script
        self.inner = [Inner(index, site) for index, site in enumerate(script.sites) if site.runs_once]
        self.unstarted = deque(self.inner)
        # The families that it may call any number of times.
        self.repeated = {family_of(site.tool) for site in script.sites if not site.runs_once}
        self._waiting: defaultdict[Key | str, deque[Inner]] = defaultdict(deque)
        for inner in self.inner:
            self._waiting[inner.key].append(inner)
            self._waiting[inner.key[0]].append(inner)

    @property
    def unrecorded(self) -> list[Inner]:
        return [inner for inner in self.inner if not inner.is_recorded]

    def take(self, wanted: Key | str) -> Inner | None:
        """The first call with this key, or of this family, that has no record yet."""
        waiting = self._waiting.get(wanted)
        while waiting:
            if not (inner := waiting.popleft()).is_recorded:
                inner.is_recorded = True
                return inner
        return None

    def take_other(self, family: str) -> Inner | None:
        """For a record that equals no literal: the arguments were worked out, or a hook rewrote them."""
        may_be_another = family in self.repeated or self.script.is_opaque
        return self.take((family, None)) or (None if may_be_another else self.take(family))
