"""`--commits`, on repositories that the tests build."""

import json
import os
import re
import shutil
import subprocess
import tempfile

import pytest

from helpers import brief, jsonl, rule
from sessions.entire_repositories import BRANCH, PLAIN_GIT, Repository, claude, session_files
from tracecheck.output.check import FORMAT_NAMES

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
NO_RM = rule("forbids", "command = 'rm '")
ULID = "01KVBJCWYA4YW6J5M9GP655HZN"
TASK = ("Task", {"prompt": "Tidy"})


@pytest.fixture
def repo(project, monkeypatch):
    for name, value in PLAIN_GIT.items():
        monkeypatch.setenv(name, value)
    return Repository(project.folder).begin()


@pytest.fixture
def check(project, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "rules.toml"

    def run(commits="base..HEAD", *flags, rules=NO_RM):
        path.write_text(rules)
        return project.json("run", path, f"--commits={commits}", *flags)

    return run


@pytest.fixture
def clone(repo, tmp_path_factory, monkeypatch):
    def make(*flags):
        folder = tmp_path_factory.mktemp("clone")
        repo.git("clone", "-q", *flags, repo.folder.as_uri(), folder)
        monkeypatch.chdir(folder)
        return Repository(folder)

    return make


def found(report):
    assert report["errors"] == []
    assert report["summary"]["findings"] == len(report["findings"])
    assert report["exit"] == any(finding["blocking"] for finding in report["findings"])
    return [(finding["line"], finding["commit"]) for finding in report["findings"]]


def opened(repo, finding):
    return repo.git("show", finding["file"]).split("\n")[finding["exact_line"] - 1]


def the_error(report):
    assert report["exit"] == 2
    (error,) = report["errors"]
    return error["message"]


def follow_the_advice(report):
    subprocess.run(re.search(r"git fetch [^`]*", the_error(report))[0], shell=True, check=True, capture_output=True)


def test_only_the_ranges_part_of_a_session_is_reported(repo, check):
    before, first, second, _ = repo.grow(["rm a"], ["rm b", "ls"], ["rm c"], ["rm d"])
    report = check(f"{before}..{second}")
    assert found(report) == [(3, first), (7, second)]
    assert report["summary"]["runs"] == 1
    assert ["rm b" in opened(repo, finding) for finding in report["findings"]] == [True, False]
    assert [commit["commit"] for commit in report["commits"]] == [first, second]


@pytest.mark.parametrize(("is_claimed", "lines"), [(True, [1, 5]), (False, [1, 3, 5])])
def test_steps_between_two_parts_count_unless_another_checkpoint_has_them(repo, check, is_claimed, lines):
    repo.work(claude("rm a"))
    if is_claimed:
        repo.store(session_files(claude("rm a", "rm b"), 2))
    repo.work(claude("rm a", "rm b", "rm c"), 4)
    assert [line for line, _ in found(check())] == lines


def test_checkpoints_that_were_given_the_whole_turn_share_it_out(repo, check):
    whole = claude("rm a", "rm b")
    first, second, _ = repo.work(whole), repo.work(whole, 2), repo.work(whole)
    assert found(check()) == [(1, first), (3, second)]


ORDER = rule("order", "before = {command = 'cat'}\nafter = {command = 'rm'}")
FOLLOWED = rule("followed_by", "first = {command = 'rm'}\nthen = {command = 'pytest'}")
STREAK = rule("count", "tool = 'Bash'\nok = false\nin_a_row = true\nmax = 1")
EVERY_STEP = rule("assert", "condition = 'tool_calls_lt:2'\nat = 'every_step'")


@pytest.mark.parametrize(
    ("rules", "before", "inside", "expected"),
    [
        (ORDER, ["cat a"], ["rm a"], []),
        (ORDER, ["rm a"], ["ls"], []),
        (ORDER, ["rm a"], ["rm b"], ["order@3"]),
        (FOLLOWED, ["rm a"], ["ls"], []),
        (FOLLOWED, ["ls"], ["rm a"], ["followed_by@3"]),
        (rule("requires", "command = 'pytest'"), ["ls"], ["ls"], ["requires@1"]),
        (rule("requires", "command = 'cat'"), ["cat a"], ["ls"], []),
        (rule("requires", "command = 'pytest'"), ["!pytest"], ["ls"], ["requires@1"]),
        (rule("count", "command = 'cat'\nsame = 'command'\nmin = 2"), ["cat a"], ["ls"], ["count@1"]),
        (STREAK, ["!a", "!b", "ls"], ["!c", "!d"], ["count@9"]),
        (STREAK, ["!a", "!b"], ["!c", "!d"], ["count@5"]),
        (STREAK, ["!a", "!b"], ["ls"], []),
        (EVERY_STEP, ["ls", "ls"], ["ls"], ["assert@5"]),
        (FOLLOWED, ["$X a"], ["ls"], []),
        (FOLLOWED, ["ls"], ["$X a"], ["followed_by?@3"]),
        (ORDER, ["$X a"], ["ls"], []),
        (rule("max_steps", "tool_calls = 1"), ["ls", "ls"], ["ls"], ["max_steps@3"]),
        (rule("max_steps", "tool_calls = 2"), ["ls"], ["ls"], []),
        (rule("ends", "needs_text = false"), ["ls"], ["ls"], ["ends@4"]),
        (rule("count", "command = 'rm'\nmax = 1"), ["rm a", "rm b"], ["ls"], []),
        (rule("count", "command = 'rm'\nmax = 1"), ["rm a", "rm b"], ["rm c"], ["count@5"]),
        (rule("no_repeated_failure", "times = 2"), ["!ls", "!ls"], ["cat a"], []),
        (rule("no_repeated_failure", "times = 2"), ["!ls", "!ls"], ["!ls"], ["no_repeated_failure@5"]),
        (rule("grounded", "field = 'command'"), ["ls"], ["pwd"], ["grounded@3"]),
        (NO_RM, ["$X a"], ["ls"], []),
        (NO_RM, ["$X a"], ["$Y a"], ["forbids?@3"]),
        (NO_RM, ["rm a", TASK], ["ls"], ["forbids?@1"]),
    ],
)
def test_rules_know_what_came_before_the_range_but_not_what_came_after(repo, check, rules, before, inside, expected):
    first, second, _ = repo.grow(before, inside, ["pytest"])
    report = check(f"{first}..{second}", rules=rules)
    assert brief(report) == expected
    assert {commit for _, commit in found(report)} <= {second}


def said(text, role="assistant"):
    message = {"id": text, "role": role, "content": [{"type": "text", "text": text}]}
    return jsonl([{"type": role, "message": message, "sessionId": "s1"}])


def test_an_output_counts_for_the_commit_that_has_it(repo, check):
    whole = claude("git commit", "ls").replace('"content": ""', '"content": "hunter2"', 1)
    first, second = repo.work(whole.partition("\n")[0]), repo.work(whole, 1)
    rules = rule("text", "in = 'output'\nforbid = 'hunter2'")
    assert found(check(f"{first}..", rules=rules)) == [(2, second)]


def test_a_required_text_is_asked_of_the_whole_run(repo, check):
    first = repo.work(before := claude("ls") + said("Done."))
    second = repo.work(before + said("Thanks", "user"), 3)
    assert found(check(f"{first}..", rules=rule("text", "in = 'final'\nrequire = 'Summary'"))) == [(3, second)]


def test_a_claim_in_the_range_may_be_in_doubt_over_an_earlier_call(repo, check):
    turns = said("Tests pass.") + said("Next", "user") + said("Sure.") + said("More", "user") + said("Fine.")
    first = repo.work(claude("$X"))
    second, _ = repo.work(claude("$X") + turns, 2), repo.work(claude("$X") + turns + said("Bye", "user"), 7)
    rules = rule("claim", "text_match = 'Tests pass'\nby = {command = 'pytest'}\nat = 'every_turn'")
    assert found(check(f"{first}..", rules=rules)) == [(1, second)]


def test_of_parts_with_one_start_the_shortest_has_a_step(repo, check):
    later, earlier = repo.work(claude("rm a", "rm b")), repo.work(claude("rm a"))
    assert found(check()) == [(1, earlier), (3, later)]


def test_a_range_whose_checkpoints_add_nothing_does_not_pass(repo, check):
    first, second = repo.work(claude("ls")), repo.work(claude("ls"), 2)
    assert "nothing to check" in the_error(check(f"{first}.."))
    assert found(check()) == []
    assert f"commit {second[:10]}" in the_error(check("base..", "--strict"))


def test_an_idle_session_beside_the_one_that_worked_is_no_doubt(repo, check):
    repo.commit("Work", repo.store(session_files(claude("rm a"), 2) | session_files(claude("ls"), 0, "s2", "1/")))
    report = check("base..", "--strict")
    assert (found(report), report["warnings"]) == ([], [])


def test_an_unreadable_line_before_the_range_is_an_error(repo, check):
    repo.work("{broken\n" + claude("ls", "ls"), 3)
    report = check()
    assert (report["exit"], report["errors"][0]["line"]) == (2, 1)
    assert report["errors"][0]["file"] == f"{BRANCH}:01/0101010101/0/full.jsonl"


def test_findings_before_the_range_do_not_use_up_the_cap(repo, check):
    first, _ = repo.grow([f"rm a{n}" for n in range(40)], [f"rm b{n}" for n in range(30)])
    report = check(f"{first}..", "--max-findings", 25)
    assert (report["summary"]["findings"], report["rules"][0]["findings"]) == (30, 30)
    assert [finding["line"] for finding in report["findings"]] == list(range(81, 131, 2))


def test_a_baseline_outlasts_a_longer_transcript_and_another_clone(repo, check, clone):
    rules, baseline = NO_RM + rule("requires", "command = 'pytest'"), repo.folder / "known.json"
    first, second, third = repo.grow(["rm a"], ["ls"], ["rm a"])
    assert check(f"base..{first}", "--write-baseline", baseline, rules=rules)["exit"] == 0
    clone()
    assert found(check(f"base..{second}", "--baseline", baseline, rules=rules)) == []
    report = check(f"{second}..", "--baseline", baseline, rules=rules)
    assert (found(report), report["warnings"]) == ([(5, third)], [])


def test_waivers_count_only_in_the_range(repo, check):
    first, second = repo.grow(["rm a"], ["rm a", "rm b"])
    report = check(f"{first}..", rules=NO_RM + "[[waive]]\nrule = 'forbids'\ncommand = 'rm a'\nreason = 'Ours.'")
    assert (found(report), report["summary"]["waived_findings"]) == ([(5, second)], 1)


def test_a_merge_needs_no_session_but_other_commits_do(repo, check):
    repo.git("checkout", "-qb", "side")
    side = repo.work(claude("ls"))
    repo.git("checkout", "-q", "main")
    by_hand = repo.commit("Fix a typo")
    repo.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    report = check()
    assert found(report) == []
    assert [one["message"] for one in report["warnings"]] == [f"commit {by_hand[:10]} has no session: Fix a typo"]
    assert [one["commit"] for one in report["commits"] if one["checkpoints"]] == [side]
    assert found(check("base..", "--require-sessions")) == [(0, by_hand)]
    assert found(check(f"{by_hand}..", "--require-sessions")) == []


def test_a_squash_names_all_its_checkpoints(repo, check):
    repo.git("checkout", "-qb", "side")
    repo.grow(["rm a"], ["rm b"])
    repo.commit("Again", "01" * 6, repo.store(session_files(claude("rm c", session="s2"), session="s2")))
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--squash", "side")
    repo.git("commit", "--allow-empty", "--no-edit")
    assert "    Entire-Checkpoint" in repo.git("log", "-1", "--format=%B")
    squash = repo.git("rev-parse", "HEAD")
    assert sorted(found(check())) == [(1, squash), (1, squash), (3, squash)]


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_every_format_names_the_commit_and_the_place(repo, project, monkeypatch, name):
    work, by_hand = repo.work(claude("rm a")), repo.commit("By hand")
    monkeypatch.chdir(project.write("below/rules.toml", NO_RM).parent)
    done = project.cli("run", "rules.toml", "--commits", "base..", "--require-sessions", "--format", name)
    text = done.stdout.replace("%3A", ":").replace("\\", "")
    assert done.exit_code == 1
    assert [part for part in (work[:7], by_hand[:7], f"{BRANCH}:01/0101010101/0/full.jsonl") if part not in text] == []
    assert "below/" not in text
    assert f"{by_hand[:10]}, commit" not in text


def test_stats_and_show(repo, project):
    first, second = repo.grow(["rm a"], ["ls"])
    (run,) = project.json("stats", "--commits", f"{first}..")["runs"]
    assert (run["tool_calls"], run["commits"]) == (2, [second])
    assert second[:10] in project.cli("stats", "--commits", f"{first}..").stdout
    shown = project.cli("show", "--commits", f"{first}..").stdout
    assert re.search(f"(?s)outside the range.*rm a.*commit {second[:10]}.*ls", shown)
    assert [project.cli(command, "--commits", "HEAD..").exit_code for command in ("stats", "show")] == [2, 2]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_document_counts_messages(repo, check, indent):
    def gemini(*commands):
        calls = ({"id": c, "name": "run_shell_command", "args": {"command": c}, "status": "success"} for c in commands)
        messages = [{"id": one["id"], "type": "gemini", "content": "", "toolCalls": [one]} for one in calls]
        return json.dumps({"sessionId": "s1", "projectHash": "p", "messages": messages}, indent=indent)

    first = repo.work(gemini("rm a"))
    second, third = repo.work(gemini("rm a", "rm b"), 1), repo.work(gemini("rm a", "rm b", "rm c"), 2)
    report = check(f"{first}..")
    assert [commit for _, commit in found(report)] == [second, third]
    assert [finding["pointer"][:11] for finding in report["findings"]] == ["/messages/1", "/messages/2"]


def test_chunks_are_one_run_with_lines_of_their_own(repo, check):
    lines = claude("rm a", "rm b", "rm c").splitlines()
    files = session_files("\n".join(lines[:3]), 2) | {"0/full.jsonl.001": "\n".join(lines[3:])}
    repo.commit("Long", repo.store(files))
    report = check()
    assert ([line for line, _ in found(report)], report["summary"]["runs"]) == ([3, 2], 1)
    assert "rm c" in opened(repo, report["findings"][1])


def test_the_first_layout(repo, check):
    metadata = json.dumps({"session_id": "s1", "transcript_lines_at_start": 2})
    files = {"full.log": claude("rm a", "rm b"), "metadata.json": metadata}
    files |= session_files(claude("rm c", session="s2"), 0, "s2", "1/")
    commit = repo.commit("Old", repo.store(files, ref="refs/heads/entire/sessions"))
    assert found(check()) == [(1, commit), (3, commit)]


def test_a_checkpoint_with_a_ref_of_its_own(repo, check, clone):
    commit = repo.commit("New", repo.store(session_files(claude("rm a")), ULID, f"refs/entire/checkpoints/ZN/{ULID}"))
    copy = clone()
    follow_the_advice(check())
    assert found(report := check()) == [(1, commit)]
    assert "rm a" in opened(copy, report["findings"][0])


@pytest.mark.parametrize(("call", "runs"), [("t1", 1), ("unknown", 2)])
def test_a_subagents_file_joins_its_parent_or_is_a_run(repo, check, call, runs):
    subagent = {f"tasks/{call}/agent-a1.jsonl": claude("rm a", isSidechain=True, agentId="a1")}
    first = repo.commit("Delegate", repo.store(session_files(claude(TASK)) | subagent))
    repo.work(claude(TASK, "ls"), 2)
    report = check()
    (failure,) = (finding for finding in report["findings"] if finding["verdict"] == "fail")
    assert (failure["commit"], report["summary"]["runs"], len(found(report))) == (first, runs, runs)
    assert "rm a" in opened(repo, failure)


def test_transcripts_that_do_not_continue_one_another_are_all_checked(repo, check):
    first, second = repo.work(claude("rm a")), repo.work(claude("rm b", "ls"), 2)
    assert found(check()) == [(1, first), (1, second)]


def test_a_start_past_the_end_hides_nothing(repo, check):
    commit = repo.work(claude("rm a"), 900)
    assert found(check()) == [(1, commit)]
    assert "past the end" in the_error(check("base..", "--strict"))


@pytest.mark.parametrize("longer", ["refs/heads/", "refs/remotes/fork/"])
def test_either_copy_of_the_branch_may_be_stale(repo, check, longer):
    checkpoint = repo.store(session_files(claude("ls")))
    repo.git("update-ref", f"refs/remotes/fork/{BRANCH}", BRANCH)
    repo.store(session_files(claude("ls", "rm a")), checkpoint, longer + BRANCH)
    commit = repo.commit("Work", checkpoint)
    assert (found(report := check()), report["summary"]["runs"]) == ([(3, commit)], 1)
    assert "rm a" in opened(repo, report["findings"][0])


def test_an_absent_checkpoint_says_how_to_fetch_it(repo, check, clone):
    commit = repo.work(claude("rm a"))
    clone("--single-branch")
    follow_the_advice(check())
    assert found(check()) == [(1, commit)]


def test_the_advice_names_a_separate_repository_of_checkpoints(repo, project, check):
    remote = {"checkpoint_remote": {"provider": "github", "repo": "acme/sessions"}}
    repo.git("add", project.write(".entire/settings.json", json.dumps({"strategy_options": remote})))
    repo.commit("Work", "ab" * 6)
    assert f"git fetch https://github.com/acme/sessions.git +{BRANCH}:refs/remotes/" in the_error(check())


def test_a_shallow_clone_serves_only_for_a_range_that_it_holds(repo, check, clone):
    *_, last = repo.grow(["ls"], ["ls"], ["rm a"])
    clone("--depth=2", "--no-single-branch")
    assert found(check("HEAD~1..")) == [(5, last)]
    assert "shallow" in the_error(check("HEAD~3.."))
    follow_the_advice(check("HEAD"))
    assert found(check("HEAD")) == [(5, last)]


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_nothing_by_itself(repo, check, clone, left_out):
    commit = repo.work(claude("rm a"))
    repo.git("config", "uploadpack.allowFilter", "true")
    clone(f"--filter={left_out}", "--no-checkout")
    follow_the_advice(check())
    assert found(check()) == [(1, commit)]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"0/metadata.json": "{}"}, "transcript is missing"),
        ({"metadata.json": "{}"}, "transcript is missing"),
        (session_files(""), "transcript is missing"),
        (session_files(claude("ls")) | {"0/full.jsonl.002": claude("ls")}, "transcript is missing"),
        (session_files(claude("ls")) | {"0/metadata.json": "[1"}, "not a JSON object"),
        (session_files(claude("ls")) | {"metadata.json": '{"sessions": [{}, {}]}'}, "lists 2 sessions"),
        (session_files(claude("ls"), -1), "not a count"),
        (session_files(claude("ls"), "2"), "not a count"),
    ],
)
def test_a_damaged_checkpoint_is_an_error_and_the_rest_is_checked(repo, check, files, cause):
    repo.commit("Damaged", repo.store(files))
    repo.work(claude("rm a", session="s2"), session="s2")
    assert cause in the_error(report := check())
    assert brief(report) == ["forbids@1"]


@pytest.mark.parametrize(
    ("commits", "cause"),
    [
        ("", "not a range"),
        ("HEAD..HEAD", "name HEAD~1..HEAD"),
        ("nonesuch..HEAD", "cannot list"),
        ("base", "no session"),
        ("--output=made HEAD", "but not"),
        ("HEAD -- a", "but not"),
        ("--all", "but not"),
        ("HEAD\x1b", "not a range"),
    ],
)
def test_a_range_that_cannot_be_checked(repo, check, commits, cause):
    repo.work(claude("ls"))
    assert cause in the_error(check(commits))
    assert os.listdir() == [".git"]


def test_the_commits_that_no_remote_has(repo, check):
    pushed, new = repo.grow(["rm a"], ["rm b"])
    repo.git("update-ref", "refs/remotes/origin/main", pushed)
    assert found(check("HEAD --not --remotes")) == found(check("HEAD --not --remotes=origin")) == [(3, new)]


def test_git_is_given_no_text_of_a_message_or_a_trace(repo, check, monkeypatch):
    repo.grow(*[["ls"]] * 5)
    repo.work(claude("ls", session="--evil"), session="--evil")
    repo.commit("Odd", "--output=evil")
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **keys: started.append(argv) or popen(argv, **keys))
    assert "not the id of a checkpoint" in the_error(check())
    assert (len(started), "evil" in str(started)) == (4, False)


def test_the_users_settings_change_nothing(repo, check):
    (commit,) = repo.grow(["rm a"])
    plain = check()
    repo.git("notes", "add", "-m", "Entire-Checkpoint: " + "ee" * 6)
    repo.git("replace", commit, repo.git("commit-tree", "HEAD^{tree}", "-p", "base", "-m", "No trailer"))
    (repo.folder / ".git/info").mkdir(exist_ok=True)
    (repo.folder / ".git/info/grafts").write_text(f"{repo.git('rev-parse', 'base')} {commit}\n")
    settings = (
        "log.showSignature=true color.ui=always i18n.logOutputEncoding=UTF-16 trailer.separators=# core.pager=false"
    )
    for setting in settings.split():
        repo.git("config", *setting.split("="))
    assert check() == plain


def test_no_repository_and_no_git(project, check, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.folder.parent))
    assert "needs a git repository" in the_error(check())
    monkeypatch.setenv("PATH", str(project.folder))
    assert "needs git" in the_error(check())


def test_no_copy_of_a_transcript_is_left(repo, check, tmp_path_factory, monkeypatch):
    repo.grow(["rm a"])
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("copies")))
    report = check()
    assert (report["exit"], os.listdir(folder), str(folder) in str(report)) == (1, [], False)


@pytest.mark.parametrize("flags", ["a.jsonl --require-sessions", "a.jsonl --commits HEAD", "--sessions --commits HEAD"])
def test_flags_that_do_not_go_together(project, flags):
    done = project.cli("run", "tracecheck:health", *flags.split())
    assert (done.exit_code, "--commits" in done.stderr) == (2, True)
