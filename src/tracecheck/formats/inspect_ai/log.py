"""A log, or its header and then its samples. Each epoch of each sample is a run."""

from typing import Any

from tracecheck._util.values import dig, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.inspect_ai import keys
from tracecheck.formats.inspect_ai.events import SampleEvents
from tracecheck.formats.shared.each import read_each
from tracecheck.formats.shared.leftovers import account_quietly
from tracecheck.inputs.eval_archive import FAULT
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError, expect
from tracecheck.trace.origin import Origin

_NO_SAMPLES = "this Inspect log holds no sample: it is only a header, or was saved with --no-log-samples or too early"
_RETRIED = "a sample was retried after an error, and only its last attempt is checked"


class InspectReader(Reader):
    accounts_for_all = True

    def __init__(self, file: TraceFile) -> None:
        super().__init__(file)
        self._header: tuple[int, Any, Any] | None = None  # its line, its status, and how many samples it counts
        self._meta: dict[str, Any] = {}
        self._samples = 0

    def read(self, at: Origin, record: Any) -> None:
        if "eval" in record:
            self._log(at, record)
        elif "epoch" in record:
            self._sample(at, record)
        elif FAULT in record:
            self._samples += 1
            raise MalformedError(self.file.quote.text(str(record[FAULT]), 200))
        else:
            self.file.unread(at, record.get("type", "unknown"), record)

    def finish(self) -> None:
        if self._header is None:
            return
        (line, status, counted), self._header = self._header, None
        if not self._samples:
            self.file.error(line, _NO_SAMPLES)
        elif status != "success":
            shown = self.file.quote.value(status)
            self.file.doubt(line, f"this evaluation did not finish (its status is {shown}), so samples may be missing")
        elif type(counted) is int and self._samples < counted:
            self.file.doubt(line, f"this log holds only {self._samples} of its {counted} samples")

    def _log(self, at: Origin, log: dict[str, Any]) -> None:
        self.finish()
        spec = log["eval"]
        self._meta = {key: spec[key] for key in ("task", "model", "task_args", "tags") if spec.get(key)}
        self._header, self._samples = (at.line, log.get("status", "started"), dig(log, "results", "total_samples")), 0
        self.file.account(at, log, keys.LOG)
        expect(log.get("samples"), list, "samples")
        read_each(self.file, at.each("/samples", log.get("samples") or []), self._sample)

    def _sample(self, at: Origin, sample: dict[str, Any]) -> None:
        self._samples += 1
        name, meta = f"{sample['id']}_epoch_{sample.get('epoch', 1)}", self._meta | other_keys(sample, keys.SAMPLE_BODY)
        run, ended = self.file.open_run(at, name, meta), False
        try:
            account_quietly(run, at, sample, keys.SAMPLE, is_whole_run=True)
            if sample.get("error_retries"):
                self.file.warn(at.line, _RETRIED)
            ended = SampleEvents(run, at, sample).read()
        except SHAPE_ERRORS as error:
            run.reject(at, sample, error)
        run.close(ended)
