"""One trajectory: its version, its metadata and its totals."""

import re
from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.atif.steps import Steps, name_of
from tracecheck.formats.base import Reader
from tracecheck.inputs.encoding import UnreadableError
from tracecheck.trace.malformed import list_at
from tracecheck.trace.origin import Origin

_CONTINUES = "this run continues in another file, which is checked apart from it"
_BODY = ("steps", "subagent_trajectories")
_VERSION_1 = re.compile(r"(?:ATIF-)?v?1(?:\.|$)").match


class AtifReader(Reader):
    accounts_for_all = True

    def read(self, at: Origin, record: Any) -> None:
        version = record.get("schema_version") or dig(record, "meta", "schema_version")
        if version is not None and not _VERSION_1(str(version)):
            shown = self.file.quote.text(str(version), 40)
            raise UnreadableError(f"the schema version {shown} is not supported: only ATIF v1 can be read", at.line)
        meta = other_keys(record, _BODY)
        extra = dig(record, "agent", "extra")
        cwds = dig(extra, "cwds")
        cwd = cwds[0] if type(cwds) is list and len(cwds) == 1 else dig(extra, "cwd")
        if type(cwd) is str:
            meta.setdefault("cwd", cwd)
        continues = record.get("continued_trajectory_ref")
        if continues:
            self.file.warn(at.line, _CONTINUES)
        list_at(record, "steps")
        if is_subagent := self.file.started_by is not None:
            at = at.by(name_of(record))
        run = self.file.open_run(at, record.get("session_id") or record.get("trajectory_id"), meta)
        is_cut_short = False
        try:
            steps = Steps(run, at, record, nested=is_subagent)
            steps.push()
            is_cut_short = steps.is_cut_short
            read = dig(record, "final_metrics", "total_prompt_tokens")
            cost = dig(record, "final_metrics", "total_cost_usd") or None
            if (read or cost) and not steps.totals_overcount:
                written, cached = map(record["final_metrics"].get, ("total_completion_tokens", "total_cached_tokens"))
                run.totals(run.last, read or None, written if read else None, cached, cost)
        finally:
            run.close(False if continues or is_cut_short else None)
