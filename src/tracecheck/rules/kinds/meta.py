from pydantic import Field

from tracecheck.predicates.where import WhereKey
from tracecheck.rules.base import Example, Rule, Traits
from tracecheck.rules.monitor import Monitor
from tracecheck.trace.gaps import NOTHING


class Meta(Rule):
    """The run's metadata satisfies `match`.

    Metadata is what the trace says of the run as a whole: the `meta` of native `start` and `meta` events, the other
    top-level keys of a record that holds a whole run, a session's settings such as `cwd`, or the metadata that a
    tracing service or an eval log keeps. `tracecheck show --format jsonl` prints it. A missing field fails. One finding
    per run.
    """

    example = Example(
        rule="match = { reward = { ge = 1 } }",
        failing='{"type":"start","meta":{"reward":0}}\n{"type":"model","text":"Done."}',
        passing='{"type":"start","meta":{"reward":1}}\n{"type":"model","text":"Done."}',
    )

    match: WhereKey = Field(description="Fields and their tests, as in `where`.")

    def traits(self) -> Traits:
        return Traits(pass_needs=NOTHING, judges_calls=False, sliceable=True)

    def monitor(self) -> type["MetaMonitor"]:
        return MetaMonitor


class MetaMonitor(Monitor[Meta]):
    def on_end(self) -> None:
        run, match = self.run, self.rule.match
        held = match.holds(run.meta, run.cwd)
        if held is False:
            self.fail(run, f"the metadata has {match.explain(run.meta, run.cwd, self.quote)}")
        elif held is not True:
            self.abstain(run, f"cannot check the metadata: {held.reason}")
