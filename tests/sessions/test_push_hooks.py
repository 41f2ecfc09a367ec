"""The pre-push hooks of docs/pull-requests.md, run by a real `git push`."""

import shutil

import pytest

from manual.folders import a_branch_with_a_checkpoint
from manual.pages import PAGES, File
from manual.terminal import Terminal
from sessions.entire_repositories import BRANCH, claude

pytestmark = pytest.mark.skipif(not (shutil.which("git") and shutil.which("bash")), reason="it needs git and bash")
BY_COMMITS, BY_SESSIONS = (step for step in PAGES["docs/pull-requests.md"].steps if isinstance(step, File))
FORCE_PUSH = "git push --force"


def with_hook(tmp_path, hook):
    terminal = Terminal(tmp_path)
    repository = a_branch_with_a_checkpoint(terminal)
    terminal.write(hook.name, hook.text).chmod(0o755)
    return terminal, repository


def test_the_hook_for_commits(tmp_path):
    terminal, repository = with_hook(tmp_path, BY_COMMITS)
    exit_code, output = terminal.run("git push origin HEAD")
    assert (exit_code, "PASS: 1 run" in output) == (0, True)
    repository.commit("By hand")
    terminal.must(f"git push origin tidy {BRANCH} tidy:spare && git push origin :spare")
    repository.work(claude(FORCE_PUSH, session="s2"), session="s2")
    exit_code, output = terminal.run("git push origin tidy")
    assert (exit_code, "error[no-force-push]" in output) == (1, True)


def test_the_hook_for_sessions(tmp_path):
    terminal, _ = with_hook(tmp_path, BY_SESSIONS)
    terminal.must("git push origin HEAD base tidy:spare && git push origin :spare && git checkout -qb next")
    session = claude(FORCE_PUSH, session="s3", cwd=str(terminal.folder), gitBranch="next")
    (terminal.home / ".claude/projects/shop/s3.jsonl").write_text(session)
    exit_code, output = terminal.run("git push origin next")
    assert (exit_code, "error[no-force-push]" in output) == (1, True)
    assert "error[no-force-push]" in terminal.run('git push origin "$(git rev-parse HEAD):refs/heads/next"')[1]
