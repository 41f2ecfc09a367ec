"""A secret is found behind its disguises, and once found is in no output. Every secret here is made up."""

import json
import random
import string
import sys

import pytest

import tracecheck
from helpers import END, call, jsonl, model, result, rule, start, start_call, user
from tracecheck._util.regex import Regex
from tracecheck._util.secrets import Concealer
from tracecheck._util.text import Quoter, shorten
from tracecheck.engine.parallel import share
from tracecheck.output.check import FORMAT_NAMES

PACK = 'include = ["tracecheck:secrets"]\n'
NO_BASH = rule("forbids", "id = 'no-bash'\ntool = 'Bash'")
OWN = rule("text", "forbid = 'KEY-\\d+'\nsecret = true")


def made_up(length, seed=0):
    return "q" + "".join(random.Random(seed).choices(string.ascii_lowercase[:20] + string.digits, k=length - 1))


SECRET, TOKEN = made_up(40), "ghp_" + made_up(36, 1)
LABELLED = call("cat", output=f"aws_secret_access_key = {SECRET}")
BARE = call("Bash", {"command": f"login {SECRET}"})


def shows_a_piece(text, secret=SECRET):
    return any(secret[at : at + 6] in text for at in range(len(secret) - 5))


@pytest.mark.parametrize(
    "value",
    [
        f"TOKEN=\x1b[01;31m\x1b[K{TOKEN}\x1b[m",
        f"word\x1b[31m{TOKEN}",
        f"\x1b[31m{TOKEN[:9]}\x1b[0m{TOKEN[9:]}",
        *(f"a{written}{TOKEN}" for written in (r"\n", r"\\n", r"\t", r"\u000a", r"\u001b[1m", r"\x1b[1m", r"\033[1m")),
        rf"got {{\"aws_secret_access_key\": \"{SECRET}\"}}",
        {"aws_secret_access_key": SECRET},
        {"env": [{"SecretAccessKey": [f"\x1b[1m{SECRET}"]}]},
        f'{{"a": {{"aws_secret_access_key": "{SECRET}"}}}}',
    ],
)
def test_a_disguise_hides_nothing(project, value):
    report = project.check(PACK + NO_BASH, [call("Bash", {"x": value})])
    assert sorted(finding["rule"] for finding in report["findings"]) == ["forbids", "text"]
    assert not shows_a_piece(str(report))
    assert not shows_a_piece(str(report), TOKEN)


def test_only_a_rule_on_secrets_looks_behind_disguises_and_at_asides(project):
    trace = [{"type": "aside", "text": "a=1"}, user("go"), {"type": "system", "text": "a=1"}, call("t", {"a": 1})]
    assert project.findings(rule("text", "forbid = 'a=1'"), trace) == []
    assert project.findings(rule("text", "forbid = 'a=1'\nsecret = true"), trace) == ["text@1", "text@3", "text@4"]
    assert project.findings(rule("text", "require = 'a=1'\nsecret = true"), [*trace[:3], model()]) == ["text@1"]


def test_the_prompt_is_searched_only_if_asked_for(project):
    assert project.findings(OWN, [{"type": "system", "text": "KEY-1"}, model()]) == []


def test_the_output_of_a_call_that_was_only_launched(project):
    trace = [start_call("t", id="1"), {**result("1", None, "KEY-1"), "running": True}]
    assert project.findings(OWN, trace) == ["text@1"]


@pytest.mark.parametrize(
    ("pattern", "text", "secrets"),
    [
        (r"password=\S+", "a password=p@ss!word b password=other1", {"p@ss!word", "other1"}),
        (r"password=[^;]+", "password=hunter2;user=ann", {"hunter2"}),
        (r"Bearer \w{6}", "Bearer abcdefghij.", {"abcdef", "abcdefghij"}),
        (r'"key": "\w+"', '{"key": "abcdef"}', {"abcdef"}),
        (r"\d+-KEY", "a 12345-KEY", {"12345-KEY"}),
        (r"://\w+:\S+@\w+\.io", "pg://ann:se%21cret@db.io/x", {"se%21cret", "se!cret"}),
        (r"pin=\d+", "pin=12", set()),
        (r"x*", "abc", set()),
    ],
)
def test_the_secret_within_a_match(pattern, text, secrets):
    assert Quoter([Regex(pattern)]).secrets_in("é " * 300 + text if secrets else text) == secrets


@pytest.mark.parametrize("others", [0, 100])
def test_no_cut_leaves_a_piece(others):
    secret = made_up(60)
    concealer = Concealer([secret, *(made_up(20, seed) for seed in range(1, others))])
    text = f"before {secret} after"
    for length in (20, 70):
        for at in range(len(text) - length + 1):
            cut = ("…" if at else "") + shorten(text[at:], length)
            assert not shows_a_piece(concealer.hide(cut), secret), cut
    assert concealer.hide(f"x{secret}y") == "x[redacted]y"
    assert concealer.hide(rf"{secret[:30]}\u001b[0m{secret[30:]}") == "[redacted]"
    assert concealer.hide("nothing [here] …") == "nothing [here] …"


def test_a_short_secret_is_hidden_only_as_a_word():
    assert Concealer(["pass1"]).hide(r"pass1 bypass1 a\npass1") == r"[redacted] bypass1 a\n[redacted]"


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_no_format_shows_it_before_or_after(project, name):
    long = [call("Bash", {"command": "x" * pad + f" {SECRET} " + "y" * 5000}) for pad in (170, 2970)]
    trace = [start(run=SECRET), {**BARE, "run": SECRET}, *long, END, LABELLED, END, BARE, {"type": SECRET}]
    text = project.table(PACK + NO_BASH, trace, "--format", name)
    assert "no-bash" in text
    assert not shows_a_piece(text)


@pytest.mark.parametrize("flags", [("--select", "no-bash"), ("--jobs", "2")])
def test_it_is_hidden_across_files_and_when_its_rule_is_left_out(project, monkeypatch, flags):
    monkeypatch.setattr(share, "SMALLEST_UNIT", 1)
    project.write("rules.toml", PACK + NO_BASH)
    project.write("d/a.jsonl", [BARE, END] * 30)
    project.write("d/b.jsonl", [LABELLED])
    report = project.json("run", "rules.toml", "d", *flags)
    assert report["findings"][0]["message"].count("login [redacted]") == 1
    assert not shows_a_piece(str(report))
    assert report == project.json("run", "rules.toml", "d", *flags, "--jobs", "1")


@pytest.mark.parametrize(
    "source",
    [[start(meta={"secret_access_key": SECRET})], [start(run=LABELLED["output"])], [call(LABELLED["output"])]],
    ids=["metadata", "a run's name", "a tool's name"],
)
def test_it_is_learnt_where_no_rule_looks(project, source):
    assert "login [redacted]" in project.table(PACK + NO_BASH, [BARE, END, *source])


@pytest.mark.parametrize("padding", ["", " and" * 1000])
@pytest.mark.parametrize("first", ["(?P<n>A-\\d+)", "(?x) A - \\d+  # a comment"], ids=["one name", "verbose"])
def test_patterns_that_are_searched_together_each_find_theirs(project, first, padding):
    rules = "".join(
        rule("text", f"id = 'r{n}'\nsecret = true\nforbid = '{one}'") for n, one in enumerate([first, "^key (?P<n>B)"])
    )
    trace = [model(text + padding) for text in ("A-1", "key B", "keyB")]
    assert project.findings(rules, trace) == ["text@1", "text@2"]


def test_the_rest_of_a_private_key(project):
    body = [made_up(64, seed) for seed in range(3)]
    pem = "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", *body, "-----END"])
    table = project.table(PACK + NO_BASH, [call("cat", output=pem), call("Bash", {"command": f"grep {body[2]}"})])
    assert "grep [redacted]" in table


@pytest.mark.parametrize("command", ["show", "show --all", "show --format jsonl", "stats", "stats --format json"])
@pytest.mark.parametrize("source", ["trace.jsonl", "-"])
def test_show_and_stats(project, command, source):
    trace = [{**BARE, "run": SECRET}, call(SECRET), {**END, "run": SECRET}, {"type": SECRET}, END, LABELLED]
    project.write("rules.toml", PACK)
    project.write("trace.jsonl", trace)
    done = project.cli(*command.split(), source, "--rules", "rules.toml", stdin=jsonl(trace))
    assert "Bash" in done.stdout
    assert done.output.count("unknown event type") == 1
    assert not shows_a_piece(done.output)


def test_a_suite(project):
    project.write("suite/suite.toml", PACK + NO_BASH)
    project.write("suite/a.toml", 'id = "a"\nname = "n"\n[turn]\ntext = "go"\n')
    project.write("a.jsonl", [BARE, END, LABELLED, END])
    (item,) = project.json("suite", "run", "suite", "a.jsonl")["items"]
    assert {failure["id"] for failure in item["failures"]} == {"no-bash", "no-cloud-keys"}
    assert not shows_a_piece(str(item))


def test_a_suite_whose_agent_shows_the_secret_in_a_later_sample(project):
    agent = json.dumps([sys.executable, "-c", "import json; print(open(str(json.loads(input())['sample'])).read())"])
    project.write("suite/suite.toml", f"{PACK}{NO_BASH}[agent]\ncmd = {agent}\n")
    project.write("suite/a.toml", 'id = "a"\nname = "n"\n[turn]\ntext = "go"\n')
    project.write("1", [BARE])
    project.write("2", [LABELLED])
    (item,) = project.json("suite", "run", "suite", "--samples", "2", "--allow-exec")["items"]
    assert "login [redacted]" in str(item["failures"])
    assert not shows_a_piece(str(item))


def test_a_live_check_and_rules_that_are_used_again():
    rules = tracecheck.parse_rules(PACK + NO_BASH)
    checker = tracecheck.Checker(rules)
    checker.feed(BARE)
    checker.feed(LABELLED)
    assert "login [redacted]" in checker.feed(BARE)[0].message
    assert not shows_a_piece(str(checker.finish().findings))
    assert SECRET in tracecheck.check_messages(rules, [BARE]).findings[0].message


@pytest.mark.parametrize("where", ["args", "output"])
def test_what_was_not_recorded_may_hold_a_secret(project, where):
    rules = rule("text", f"in = '{where}'\nforbid = 'KEY-[0-9]+'\nsecret = true")
    unrecorded = {"type": "tool_call", "tool": "fetch", "args": None, "id": "a"}
    report = project.check(rules, [unrecorded, END])
    assert [(one["verdict"], one["line"]) for one in report["findings"]] == [("abstain", 1)]
    assert "not recorded" in report["findings"][0]["message"]
