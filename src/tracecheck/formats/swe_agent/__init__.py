"""The trajectories of SWE-agent and mini-swe-agent."""

from typing import Any

from tracecheck.formats.base import Format, Match, Reader, sure
from tracecheck.trace.file import TraceFile
from tracecheck.trace.gaps import EVERYTHING


def _recognises(record: dict[str, Any]) -> Match:
    if record.get("role") == "system":  # a bare list of mini-swe-agent messages names its fence in the prompt
        return sure("```mswea_bash_command" in str(record.get("content")))
    if "messages" in record and "trajectory" not in record:
        return sure(
            str(record.get("trajectory_format")).startswith("mini-swe-agent") or "mini_version" in record["info"]
        )
    first = record["attempts"][0] if "attempts" in record else record
    return sure(
        type(first.get("trajectory")) is list and "info" in first and ("history" in first or "environment" in first)
    )


def _reader(file: TraceFile) -> Reader:
    from tracecheck.formats.swe_agent.reader import SweAgentReader

    return SweAgentReader(file)


FORMAT = Format(
    name="swe-agent",
    reader=_reader,
    recognises=_recognises,
    records=EVERYTHING,
    answers_closing_calls=False,
    saved_by="SWE-agent's `.traj`, mini-swe-agent's `.traj.json`",
    failures="guessed; return codes in mini",
    tokens="run total; per turn in mini",
    end="marked",
    limits="The only user text is the task.",
    tried_on="real files",
)
