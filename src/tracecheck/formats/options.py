"""How traces are read: the `[input]` table of a rule file, and `--input-format`."""

from tracecheck.formats.mapped import InputMap
from tracecheck.trace.faults import RecordingOptions


class ReadOptions(RecordingOptions, frozen=True):
    input_format: str | None = None
    input_map: InputMap | None = None

    ignore_files: tuple[str, ...] = ()
