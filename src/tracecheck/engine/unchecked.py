"""What a check says when it has to stop before its last file."""

from collections.abc import Sequence

from tracecheck.inputs.sources import Source
from tracecheck.report.diagnostics import Diagnostics

NO_MEMORY = "there is not enough memory"


def report_unchecked(left: Sequence[Source], cause: str, diagnostics: Diagnostics) -> None:
    diagnostics.error(left[0].name, None, f"{cause}; this file and the {len(left) - 1:,} after it were not checked")
    # A folder that was not read is not known to hold no trace.
    diagnostics.folders |= {source.folder: True for source in left if source.folder is not None}
