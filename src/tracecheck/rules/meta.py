from pydantic import Field

from tracecheck.predicates.where import WhereKey
from tracecheck.rules.base import NOTHING, Example, Monitor, Rule
from tracecheck.trace.events import Gap


class Meta(Rule):
    """The run's metadata satisfies `match`.

    Metadata is the `meta` of a native `start` event, or the other top-level keys of a record that holds a whole run.
    A missing field fails. One finding a run.
    """

    example = Example(
        rule="match = { reward = { ge = 1 } }",
        failing='{"type":"start","meta":{"reward":0}}\n{"type":"model","text":"Done."}',
        passing='{"type":"start","meta":{"reward":1}}\n{"type":"model","text":"Done."}',
    )

    match: WhereKey = Field(description="Fields and their tests, as in `where`.")

    def monitor(self) -> type["MetaMonitor"]:
        return MetaMonitor

    def passes_when_idle(self) -> bool:
        return False

    def pass_needs(self) -> frozenset[Gap]:
        return NOTHING


class MetaMonitor(Monitor[Meta]):
    def on_end(self) -> None:
        run, match = self.run, self.rule.match
        held = match.holds(run.meta, run.cwd)
        if held is False:
            self.fail(run, f"the metadata has {match.explain(run.meta, run.cwd, self.quote)}")
        elif held is not True:
            self.abstain(run, f"cannot check the metadata: {held.reason}")
