"""The sessions of one rule file, each with its journal."""

import os
import re
import threading
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from tracecheck._util.files import write_atomically
from tracecheck.config.load import PACK_PREFIX
from tracecheck.guard.followed_rules import FollowedRules
from tracecheck.guard.journal import FileJournal
from tracecheck.guard.private_folder import private_folder
from tracecheck.guard.session import GuardedSession
from tracecheck.guard.sight import Sight
from tracecheck.guard.state import SessionState
from tracecheck.llm.settings import ModelSettings
from tracecheck.report.diagnostics import Problem

JOURNALS = Path(".tracecheck", "sessions")
MOST_IN_MEMORY = 32


class Sessions:
    def __init__(self, rules: str, *, allow_exec: bool = False) -> None:
        self._rules = rules if is_pack(rules) else os.path.abspath(rules)
        self.followed = FollowedRules(self._rules, allow_exec=allow_exec)
        self._lock = threading.Lock()
        self._latest: dict[str, GuardedSession] = {}

    def open(self, session_id: str, cwd: str | None, sight: Sight) -> GuardedSession:
        with self._lock:
            session = self._latest.pop(session_id, None)
            if session is None:
                journal = FileJournal(self._journal_of(session_id, cwd), in_project=True)
                state = SessionState(journal, ModelSettings(), runs_in_session_folder=True)
                session = GuardedSession(partial(self.followed.policy, sight), state, sight)
            self._latest[session_id] = session
            for older in list(self._latest)[:-MOST_IN_MEMORY]:
                if not self._latest[older].has_unwritten_steps:  # its journal lacks those
                    del self._latest[older]
            return session

    def prepare_for_stops(self) -> None:
        for session in self._in_memory():
            session.prepare_for_stop()

    def hold_unwritten_steps(self) -> bool:
        """Whether some are left, after one more try to write them."""
        behind = [session for session in self._in_memory() if session.has_unwritten_steps]
        for session in behind:
            session.flush()
        return any(session.has_unwritten_steps for session in behind)

    def _in_memory(self) -> list[GuardedSession]:
        with self._lock:
            return list(self._latest.values())

    def _journal_of(self, session_id: str, cwd: str | None) -> Path:
        """The rule file is in the name, since several may guard one session."""
        if is_pack(self._rules):
            rules = f"pack.{_as_name(self._rules.removeprefix(PACK_PREFIX))}"
        else:
            rules = _as_name(Path(self._rules).name.removesuffix(".toml"))
        name = f"{_as_name(session_id)}.{rules}.jsonl"
        folder = sessions_folder(self._rules, cwd)
        return _first_place(name, folder.parent.parent) if is_pack(self._rules) else folder / name


def is_pack(rules: str) -> bool:
    return rules.startswith(PACK_PREFIX) and not os.path.exists(rules)


def sessions_folder(rules: str, cwd: str | None) -> Path:
    if is_pack(rules):
        return Path(cwd if cwd and os.path.isdir(cwd) else "").absolute() / JOURNALS
    return Path(rules).absolute().parent / JOURNALS


def why_no_journal(rules: str, cwd: str) -> Problem | None:
    """What would keep a session's journal from being written."""
    folder = sessions_folder(rules, cwd)
    nearest = next(one for one in (folder, *folder.parents) if os.path.lexists(one))
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
        return None
    return Problem("the guard keeps its journals in here, but it is not a folder that can be written", str(nearest))


def _first_place(name: str, cwd: Path) -> Path:
    """A session may have moved since its journal was begun: most often to a folder below, but it may be anywhere."""
    above = (folder / JOURNALS / name for folder in (cwd, *cwd.parents))
    place = next((path for path in above if os.path.exists(path)), cwd / JOURNALS / name)
    with suppress(OSError):
        signpost = Path(private_folder(), name + ".path")
        if signpost.exists() and os.path.exists(first := os.fsdecode(signpost.read_bytes())):
            return Path(first)
        write_atomically(signpost, os.fsencode(place))
    return place


def _as_name(text: str) -> str:
    """A session's id is untrusted."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", text)[:100]
    return safe if safe == text and text else f"{safe}-{sha256(text.encode(errors='replace')).hexdigest()[:12]}"
