"""What each page takes for granted: the files that its commands need, and the commands that cannot run in a test."""

import json
import shutil

from helpers import ROOT
from llm.fake_models import fake_models
from sessions.entire_repositories import Repository, claude, session_files

INSTALLS = "It installs packages from the network."
BENCHMARK = "It is a benchmark, which takes minutes or needs data that is not in the repository."

# Regexes for the start of a command. The options of a `tracecheck` in it are still checked.
NOT_RUN = {
    r"npm install |python3 -m venv |(\S*/)?pip (install|download) ": INSTALLS,
    r"\.venv/bin/pytest$": "It is this test suite.",
    r"python tests/bench/": BENCHMARK,
    r"python -m tracecheck\.reference docs": "It writes into docs/. test_reference.py compares what it would write.",
    r"claude ": "It needs a real agent and an account. tests/guard/ sends the hooks what Claude Code would.",
    r"dask |tracecheck .* --cluster ": "They listen on a fixed port. test_cluster.py starts a cluster of its own.",
    r"tracecheck .*'s3://": "It needs a bucket. test_object_stores.py tests URLs without one.",
    r"micromamba |tar xf llama|venv/bin/(hf|python) |HOME=\S+ llama/": "They download, convert and serve a model.",
    r"export OPENAI_BASE_URL=": "A scripted server stands in for that model, on a port of its own.",
    r"tracecheck guard proxy .* mcp-server-git": "It needs that server. tests/guard/ runs the proxy in front of it.",
}

PREPARE = {}


def prepares(*pages):
    """The function gets the page's `Terminal` before its first block. One that yields goes on after the last."""

    def register(function):
        PREPARE.update(dict.fromkeys(pages, function))
        return function

    return register


def example_rules(terminal):
    shutil.copy(ROOT / "rules.example.toml", terminal.folder / "rules.toml")


def a_saved_session(terminal, text):
    """Of Claude Code, in a new repository."""
    (folder := terminal.home / ".claude/projects/shop").mkdir(parents=True)
    (folder / "demo.jsonl").write_text(text.replace("/home/dev/shop", str(terminal.folder)))
    terminal.run("git init -q && touch CLAUDE.md")


@prepares("docs/sessions.md")
def a_session_with_faults(terminal):
    a_saved_session(terminal, (ROOT / "traces/session.jsonl").read_text())


@prepares("README.md")
def installed(terminal):
    (terminal.folder / ".venv").mkdir()
    (terminal.folder / ".venv/bin").symlink_to(terminal.bin)
    prompt, *_, answer = (ROOT / "traces/session.jsonl").read_text().splitlines(keepends=True)
    a_saved_session(terminal, prompt + answer.replace(" All tests pass.", ""))


@prepares("docs/ci.md")
def a_project_that_passes(terminal):
    example_rules(terminal)
    shutil.rmtree(terminal.folder / "traces")
    terminal.write("traces/pass.jsonl", (ROOT / "traces/pass.jsonl").read_bytes())


@prepares("docs/local-model.md")
def a_model_that_knows_the_capital(terminal):
    def reply(request):
        if "rubric" not in request.text:
            return "Paris"
        return json.dumps({"reason": "It is Paris.", "score": float("Berlin" not in request.text)})

    with fake_models() as server:
        server.script(reply)
        terminal.env["OPENAI_BASE_URL"] = f"{server.url}/v1"
        yield


@prepares("docs/pull-requests.md")
def a_branch_with_a_checkpoint(terminal):
    repository = Repository(terminal.folder).begin()
    terminal.must("git clone -q --bare . ../origin && git remote add origin ../origin && git fetch -q origin")
    repository.git("checkout", "-qb", "tidy")
    transcript = claude("git status", "git commit --no-verify -m Tidy")
    repository.commit("Tidy", repository.store(session_files(transcript), "a3b2c4d5e6f7"))
    repository.commit("Fix a typo")
    a_saved_session(terminal, claude("git status", cwd=str(terminal.folder), gitBranch="tidy"))
    terminal.write("rules.toml", '[[rules]]\nid = "no-force-push"\nrule = "forbids"\ncommand = "git push --force"\n')
    terminal.env["GITHUB_BASE_REF"] = "main"
    return repository
