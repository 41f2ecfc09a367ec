"""One thing that a call did, whichever tool it used."""

from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct

from tracecheck._util.truth import Truth, Unknown

if TYPE_CHECKING:
    from tracecheck.actions.shell.invocation import Invocation
    from tracecheck.actions.shell.syntax import Word

Kind = Literal["run", "read", "write", "delete", "fetch", "test"]
KINDS: tuple[Kind, ...] = get_args(Kind)
PATH_NOT_LITERAL = Unknown("its command names a file by a word that is not literal")
FOLDER_NOT_LITERAL = Unknown("its command moves to a folder whose name is not literal")
URL_NOT_LITERAL = Unknown("its command names a URL by a word that is not literal")
TEXT_NOT_SHOWN = Unknown("the trace does not show all the text that it adds or removes")


class Lines(Struct, frozen=True):
    """The lines that the trace shows, and why there may be others."""

    known: tuple[str, ...] = ()
    doubt: Unknown | None = None


NO_LINES = Lines()
UNSEEN_LINES = Lines((), TEXT_NOT_SHOWN)


class Action(Struct, eq=False):
    """`path` is absolute, or relative to the run's cwd. `by` is the shell command that did it, if one did."""

    # None stands for whatever a part of the call that could not be read may have done.
    kind: Kind | None
    path: str | Unknown | None = None
    url: str | Unknown | None = None
    added: Lines = NO_LINES
    removed: Lines = NO_LINES
    # A write that makes the file, or replaces all of it.
    is_whole: bool = False
    by: "Invocation | None" = None
    # Why it may not have been done at all.
    doubt: Unknown | None = None
    # It may act on a folder, and so on all the files in it.
    may_be_folder: bool = False
    # The word that names a path which is not known, and that word from the start of the call, if it says where it lies.
    word: "Word | None" = None
    as_written: str | None = None
    # A write of what a test run printed.
    is_test_log: bool = False
    # Its position in the call, and its outcome once the call has a result.
    order: int = 0
    ok: Truth = True
