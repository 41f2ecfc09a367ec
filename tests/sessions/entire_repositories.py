"""A small git repository with checkpoints, laid out as Entire does."""

import json
import os
import subprocess

from helpers import jsonl

BRANCH = "entire/checkpoints/v1"
PLAIN_GIT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ALLOW_PROTOCOL": "file",
    **{f"GIT_{who}_{key}": "a@example.com" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")},
    **{f"GIT_{who}_DATE": "2026-03-01T10:00:00Z" for who in ("AUTHOR", "COMMITTER")},
}


def claude(*steps, session="s1", **keys):
    """Step N, a shell command or a tool and its input, is on line 2N - 1. One that starts with `!` fails."""
    lines = []
    for number, step in enumerate(steps, 1):
        tool, args = ("Bash", {"command": step.lstrip("!")}) if isinstance(step, str) else step
        call_id = f"{keys.get('agentId', 't')}{number}"
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": args}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": "", "is_error": step[0] == "!"}
        lines += [
            {"type": "assistant", "message": {"id": f"m{call_id}", "role": "assistant", "content": [use]}},
            {"type": "user", "message": {"role": "user", "content": [answer]}},
        ]
    return jsonl({**line, "sessionId": session, "cwd": "/w", **keys} for line in lines)


def session_files(transcript, start=0, session="s1", folder="0/"):
    metadata = {"session_id": session, **({"checkpoint_transcript_start": start} if start else {})}
    return {f"{folder}full.jsonl": transcript, f"{folder}metadata.json": json.dumps(metadata)}


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.count = 0

    def git(self, *arguments, stdin=""):
        done = subprocess.run(
            ["git", *map(str, arguments)],
            cwd=self.folder,
            input=stdin.encode(),
            env=os.environ | PLAIN_GIT,
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def begin(self):
        self.git("init", "-qb", "main")
        self.commit("Begin")
        self.git("tag", "base")
        return self

    def commit(self, subject, *checkpoints):
        trailers = "".join(f"Entire-Checkpoint: {checkpoint}\n" for checkpoint in checkpoints)
        self.git("commit", "-q", "--allow-empty", "-F", "-", stdin=f"{subject}\n\n{trailers}")
        return self.git("rev-parse", "HEAD")

    def store(self, files, checkpoint=None, ref=f"refs/heads/{BRANCH}"):
        """Saves a checkpoint, or more files of one, and gives its id."""
        self.count += 1
        checkpoint = checkpoint or f"{self.count:02x}" * 6
        folder = "" if ref.endswith(checkpoint) else f"{checkpoint[:2]}/{checkpoint[2:]}/"
        script = f"commit {ref}\ncommitter A <a@example.com> 1772359200 +0000\ndata 0\n"
        if parent := self.git("for-each-ref", "--format=%(objectname)", ref):
            script += f"from {parent}\n"
        for name, text in files.items():
            script += f"M 644 inline {folder}{name}\ndata {len(text.encode())}\n{text}\n"
        self.git("fast-import", "--quiet", stdin=script)
        return checkpoint

    def work(self, transcript, start=0, session="s1", subject="Work"):
        """A commit with a checkpoint of one session."""
        return self.commit(subject, self.store(session_files(transcript, start, session)))

    def grow(self, *parts):
        """One session over several commits, each with a list of steps."""
        steps, commits = [], []
        for part in parts:
            commits.append(self.work(claude(*steps, *part), 2 * len(steps)))
            steps += part
        return commits
