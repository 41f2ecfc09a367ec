"""Finds the runs in a file of steps: a list a run, a record that wraps such a list, or a step a line."""

from array import array
from collections.abc import Callable, Iterable
from typing import Any

from tracecheck._util.values import compact, dig, first, kind_of, other_keys
from tracecheck.formats.base import Reader
from tracecheck.formats.lists.beside import account_for_keys
from tracecheck.formats.lists.tags import changed_tags, tags_of
from tracecheck.formats.steps.run import FrameworkRun, type_of
from tracecheck.formats.steps.shapes import StepShape
from tracecheck.inputs.documents import Record
from tracecheck.trace.file import TraceFile
from tracecheck.trace.malformed import SHAPE_ERRORS, MalformedError
from tracecheck.trace.origin import Origin
from tracecheck.trace.recorder import Recorder

_STEPS_AHEAD = 500
_NAME_KEYS = ("run", "id", "session_id", "conversation_id", "run_id", "task_id")


class StepReader(Reader):
    """A list that repeats all of the run before it, and then goes on, is that run."""

    accounts_for_all = True

    def __init__(self, file: TraceFile, shape: StepShape, make_run: Callable[[Recorder], FrameworkRun]) -> None:
        super().__init__(file)
        self.shape = shape
        self._make_run = make_run
        self._open: FrameworkRun | None = None
        self._ahead: list[Record] | None = None  # the first steps of that run, until it has seen them
        self._digests = array("q")
        self._repeated: list[Record] | None = None  # the current list, while it only repeats that run
        self._wrapper: dict[str, Any] | None = None
        self._array: int | None = None  # of the latest step, if that was a record of its own
        self._tags: dict[str, Any] = {}  # of that step
        self._past_tags: set[int] = set()

    def read(self, at: Origin, record: Any) -> None:
        if type(record) is list:
            self.read_list(at.each("", record))
        elif type(record) is dict and (path := self.shape.path_in(record)):
            self.read_wrapped(at, record, path)
        elif self._array == at.array or self.shape.fits(record) or self.shape.may_open(record):
            if self._array != at.array:
                self._start_list(None)
                self._array, self._tags, self._past_tags = at.array, tags_of(record), set()
            elif self._tags and (tags := changed_tags(self._tags, record)):
                self._change_run(at, tags)
            self._add(at, record)
        else:
            self.flush()
            self.file.unread(at, type_of(record), record)

    def read_wrapped(self, at: Origin, record: dict[str, Any], path: tuple[str, ...]) -> None:
        steps, wrapper = dig(record, *path), other_keys(record, path[:1])
        if (run := self.read_list(at.each("/" + "/".join(path), steps), wrapper)) is not None:
            account_for_keys(run.run, at, wrapper, (), steps)
            beside = other_keys(dig(record, *path[:-1]), path[-1:])
            if len(path) > 1:
                account_for_keys(run.run, at.inside("/" + "/".join(path[:-1])), beside, (), steps)
            run.take_wrapper(at, beside)

    def read_list(self, steps: Iterable[Record], wrapper: dict[str, Any] | None = None) -> FrameworkRun | None:
        follows_stream = self._array == 0
        self._start_list(wrapper)
        for at, step in steps:
            self._add(at, step)
        if follows_stream and self._repeated is not None and len(self._repeated) == len(self._digests):
            self._repeated = None  # a stream ends with its result
        self._end_list()
        self.flush()
        if wrapper and self._open is not None and self._open.run.meta is not wrapper:
            self._open.run.add_meta(wrapper)
        return self._open

    def flush(self) -> None:
        if self._open is not None and self._ahead is not None:
            ahead, self._ahead = self._ahead, None
            self._open.look_ahead([step for _, step in ahead if self.shape.fits(step)])
            for at, step in ahead:
                self._take(self._open, at, step)

    def finish(self) -> None:
        self._end_list()
        self._close_run()

    def _start_list(self, wrapper: dict[str, Any] | None) -> None:
        self._end_list()
        if wrapper and self._wrapper and changed_tags(tags_of(self._wrapper), wrapper):
            self._close_run()
        self._repeated, self._wrapper, self._array = [], wrapper, None

    def _change_run(self, at: Origin, tags: dict[str, Any]) -> None:
        self.finish()
        self._past_tags.add(hash(compact(self._tags)))
        self._tags = tags
        if hash(compact(tags)) in self._past_tags:
            self.file.doubt(at.line, f"the steps of several runs are mixed; sort them by {', '.join(tags)}")

    def _end_list(self) -> None:
        """One that has only repeated a run is another run."""
        repeated, self._repeated = self._repeated, None
        if repeated:
            self._close_run()
            for at, step in repeated:
                self._add(at, step)

    def _add(self, at: Origin, step: Any) -> None:
        digest, repeated = hash(compact(step)), self._repeated
        if repeated is not None and len(repeated) < len(self._digests) and self._digests[len(repeated)] == digest:
            repeated.append((at, step))
            return
        if repeated and len(repeated) < len(self._digests):
            self._end_list()
        elif not repeated and (repeated is not None or self._array == 0):
            self._decide_border(step, opens_list=repeated is not None)
        self._repeated = None
        if self._open is None:
            name = first(self._wrapper or {}, *_NAME_KEYS)
            run = self.file.open_run(at, name if type(name) in (str, int) else None, self._wrapper)
            self._open, self._ahead = self._make_run(run), []
        if not self.shape.chunk_type or dig(step, "type") != self.shape.chunk_type:
            self._digests.append(digest)
        if self._ahead is None:
            self._take(self._open, at, step)
        else:
            self._ahead.append((at, step))
            if len(self._ahead) == _STEPS_AHEAD:
                self.flush()

    def _decide_border(self, step: Any, *, opens_list: bool) -> None:
        if self._open is None:
            return
        if opens_list:
            self.flush()
        goes_on = self._open.goes_on_with(step, opens_list=opens_list) if self.shape.fits(step) else not opens_list
        if not goes_on:
            self._close_run()

    def _take(self, run: FrameworkRun, at: Origin, step: Any) -> None:
        try:
            if type(step) is not dict:
                raise MalformedError(f"a step must be an object, but is {kind_of(step)}; dump it, and not its repr")
            if self.shape.is_step(step):
                run.take(at, step)
            else:
                run.take_other(at, step)
        except SHAPE_ERRORS as error:
            self.file.reject(at, step, error)

    def _close_run(self) -> None:
        self.flush()
        run, self._open, self._digests = self._open, None, array("q")
        if run is not None:
            run.close()
