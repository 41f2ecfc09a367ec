"""Where Entire keeps checkpoints, and what one holds.

A checkpoint is the folder `ID[:2]/ID[2:]` of a branch, or the whole tree of a ref of its own. Each session has a
numbered folder in it. At first, the latest session's files lay in the checkpoint's folder itself.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from tracecheck._util.values import dig, parse_json
from tracecheck.commits.git import AbsentObjectError, GitObjects, TreeEntry, git
from tracecheck.commits.history import IS_CHECKPOINT_ID
from tracecheck.formats.files.neighbours import plain_name

BRANCH = "entire/checkpoints/v1"
_OWN_REFS = "refs/entire/checkpoints"
_IS_BRANCH = re.compile(r"refs/(?:heads/|remotes/.+/)entire/(?:checkpoints/v1|sessions(?:/v1)?)").fullmatch
_OWN_REF = re.compile(r"refs/(?:remotes/.+/)?entire/checkpoints/\w\w/(\w+)").fullmatch
_CHUNK = re.compile(r"full\.jsonl(?:\.([0-9]{3,6}))?").fullmatch
_IS_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII).fullmatch
_IS_REMOTE = re.compile(r"\w[\w./-]*", re.ASCII).fullmatch

Tree = dict[str, TreeEntry]


class Blob(NamedTuple):
    """`git show` opens its name."""

    name: str
    id: str


class Snapshot(NamedTuple):
    """One session as a checkpoint has it. `transcript` has its chunks, and is empty if any is missing."""

    checkpoint: str
    folder: str
    session: str
    agent: Any
    start: int
    is_task: bool
    transcript: tuple[Blob, ...]
    # Subagents' transcripts, by the id of the call and the name of the file.
    tasks: dict[tuple[str, str], Blob]


class BadCheckpointError(Exception):
    def __init__(self, file: str, message: str) -> None:
        super().__init__(message)
        self.file = file


class Checkpoints:
    """Those of every local and remote copy, since any of them may be behind the others."""

    def __init__(self, objects: GitObjects) -> None:
        self._objects = objects
        self._branches: dict[str, str] = {}
        self._own_refs: dict[str, dict[str, str]] = {}
        self._trees: dict[str, Tree] = {}
        listing = "--sort=-refname", "--format=%(objectname) %(refname)"
        for line in git("for-each-ref", *listing, "refs/remotes", "refs/heads/entire", _OWN_REFS):
            commit, _, ref = line.partition(" ")
            name = ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")
            if _IS_BRANCH(ref):
                self._branches[name] = commit
            elif own := _OWN_REF(ref):
                self._own_refs.setdefault(own[1], {})[name] = commit

    def snapshots(self, checkpoint: str) -> list[Snapshot]:
        """Raises BadCheckpointError or AbsentObjectError."""
        found: list[Snapshot] = []
        for folder, tree in self._copies(checkpoint):
            tasks = self._tasks(folder, tree)
            numbered = [name for name in tree if name.isascii() and name.isdigit() and tree[name].is_folder]
            summary = self._metadata(folder, tree)
            sessions = [(f"{folder}{name}/", self._objects.tree(tree[name].id)) for name in sorted(numbered, key=int)]
            if not sessions or _transcript(folder, tree) or ("session_id" in summary and "sessions" not in summary):
                sessions.append((folder, tree))
            if type(listed := summary.get("sessions")) is list and len(listed) > len(sessions):
                message = f"it lists {len(listed)} sessions, but the checkpoint holds {len(sessions)}"
                raise BadCheckpointError(f"{folder}metadata.json", message)
            found += (self._snapshot(checkpoint, inner, files, tasks) for inner, files in sessions)
        return found

    def starts_of(self, session: str) -> list[tuple[str, int]]:
        """Each checkpoint of the session in this clone, and where its part starts."""
        return self._starts.get(session, [])

    def fetch_command(self, checkpoint: str | None, tip: str, *, again: bool = False) -> str:
        """`tip` is the commit whose settings may name another repository. With `again`, all is fetched anew."""
        remotes = [name for name in git("remote") if _IS_REMOTE(name)]
        source = remote = "origin" if "origin" in remotes or not remotes else remotes[0]
        if (other := self._other_repository(tip)) is not None:
            source, remote = f"https://github.com/{other}.git", "checkpoints"
        has_own_ref = checkpoint is not None and (len(checkpoint) > 12 or checkpoint in self._own_refs)
        refs = f"'{_OWN_REFS}/*:{_OWN_REFS}/*'" if has_own_ref else f"+{BRANCH}:refs/remotes/{remote}/{BRANCH}"
        return f"git fetch {'--refetch --no-filter ' if again else ''}{source} {refs}"

    @cached_property
    def _starts(self) -> dict[str, list[tuple[str, int]]]:
        known = set(self._own_refs)
        for commit in self._branches.values():
            with suppress(AbsentObjectError):
                for shard, entry in self._tree(f"{commit}:").items():
                    known.update(shard + rest for rest in (self._tree(entry.id) if entry.is_folder else ()))
        starts: dict[str, list[tuple[str, int]]] = {}
        for checkpoint in filter(IS_CHECKPOINT_ID, known):
            with suppress(BadCheckpointError, AbsentObjectError):
                for snapshot in self.snapshots(checkpoint):
                    starts.setdefault(snapshot.session, []).append((checkpoint, snapshot.start))
        return starts

    def _copies(self, checkpoint: str) -> Iterator[tuple[str, Tree]]:
        for ref, commit in self._own_refs.get(checkpoint, {}).items():
            yield f"{ref}:", self._objects.tree(f"{commit}:")
        seen = set()
        for ref, commit in self._branches.items():
            shard = self._tree(f"{commit}:").get(checkpoint[:2])
            entry = self._tree(shard.id).get(checkpoint[2:]) if shard and shard.is_folder else None
            if entry is not None and entry.is_folder and entry not in seen:
                seen.add(entry)
                yield f"{ref}:{checkpoint[:2]}/{checkpoint[2:]}/", self._objects.tree(entry.id)

    def _tree(self, name: str) -> Tree:
        if name not in self._trees:
            self._trees[name] = self._objects.tree(name)
        return self._trees[name]

    def _snapshot(self, checkpoint: str, folder: str, tree: Tree, tasks: dict[tuple[str, str], Blob]) -> Snapshot:
        metadata = self._metadata(folder, tree)
        start = metadata.get("checkpoint_transcript_start") or metadata.get("transcript_lines_at_start") or 0
        if type(start) is not int or start < 0:
            raise BadCheckpointError(f"{folder}metadata.json", "where its part starts is not a count of 0 or more")
        session = metadata.get("session_id")
        return Snapshot(
            checkpoint,
            folder,
            session if type(session) is str and session else folder.partition(":")[2] + checkpoint,
            metadata.get("agent"),
            start,
            metadata.get("is_task") is True,
            _transcript(folder, tree),
            tasks | self._tasks(folder, tree),
        )

    def _metadata(self, folder: str, tree: Tree) -> dict[str, Any]:
        if "metadata.json" not in tree:
            return {}
        with suppress(ValueError, RecursionError):
            metadata = parse_json(self._objects.read(tree["metadata.json"].id).decode("utf-8-sig", errors="replace"))
            if type(metadata) is dict:
                return metadata
        raise BadCheckpointError(f"{folder}metadata.json", "this is not a JSON object")

    def _tasks(self, folder: str, tree: Tree) -> dict[tuple[str, str], Blob]:
        tasks = {}
        calls = self._objects.tree(tree["tasks"].id) if "tasks" in tree and tree["tasks"].is_folder else {}
        for call, entry in calls.items():
            for name, file in self._objects.tree(entry.id).items() if entry.is_folder else ():
                if name.endswith(".jsonl") and not file.is_folder:
                    tasks[call, name] = blob = Blob(f"{folder}tasks/{call}/{name}", file.id)
                    if not (plain_name(call) and plain_name(name)):
                        raise BadCheckpointError(blob.name, "this is not a name that Entire gives a transcript")
        return tasks

    def _other_repository(self, tip: str) -> str | None:
        with suppress(AbsentObjectError, ValueError, RecursionError):
            settings = parse_json(self._objects.read(f"{tip}:.entire/settings.json").decode())
            remote = dig(settings, "strategy_options", "checkpoint_remote")
            name = dig(remote, "repo")
            if dig(remote, "provider") == "github" and type(name) is str and _IS_REPOSITORY(name):
                return name
        return None


def _transcript(folder: str, tree: Tree) -> tuple[Blob, ...]:
    """A long one goes on in `full.jsonl.001` and so on. `full.log` is its oldest name."""
    files = {name: Blob(folder + name, entry.id) for name, entry in tree.items() if not entry.is_folder}
    chunks = {int(chunk[1] or 0): files[name] for name in files if (chunk := _CHUNK(name))}
    if not chunks and "full.log" in files:
        return (files["full.log"],)
    return tuple(chunks[number] for number in range(len(chunks))) if max(chunks, default=0) < len(chunks) else ()
