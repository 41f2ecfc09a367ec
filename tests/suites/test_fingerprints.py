import hashlib
import json
import tomllib

import pytest

from tracecheck.config.load import LoadOptions
from tracecheck.suites.load import load_suite

FILES = {
    "a.toml": """id = "a"
name = "Books"
before = [{ text = "hi" }]
judge = ["tone"]
setup = { seats = 1, vip = true }
turn = { text = "book it" }
[expect]
commands = ["book"]
forbid.events = ["cancel"]
[[expect.rules]]
rule = "calls"
calls = ["search", { tool = "book", where = { seats = 2 } }]
""",
    "suite.toml": """include = ["shared/base.toml"]
input = { failure_match = "oops" }
models.m = { params = 7 }
judging = { model = "openai/m" }
[[gate]]
id = "g"
judge = { model = "openai/m" }
[[rules]]
rule = "schema"
tool = "book"
schema = "shared/book.json"
[override]
""",
    "shared/base.toml": '[[rules]]\nrule = "custom"\ncall = "checks.py:fine"\n',
    "shared/book.json": '{"type": "object"}',
    "shared/checks.py": "def fine(run):\n    return []\n",
}


def parts(project, files, folder="s"):
    for name, text in files.items():
        project.write(f"{folder}/{name}", text)
    return load_suite(folder, LoadOptions(dry=True), runs_agent=False).items[0].fingerprint.parts


def digests(project, files, folder="s"):
    return {part.part: part.digest for part in parts(project, files, folder)}


def test_digests_are_a_stored_format(project):
    """If this fails, every committed baseline loses its pairing. Fix the code, not the digests."""

    def sha(text):
        return hashlib.sha256(text.encode()).hexdigest()

    assert digests(project, FILES) == {
        "setup": sha('{"seats":1,"vip":true}'),
        "turn": sha('{"before":[{"text":"hi"}],"turn":{"text":"book it"}}'),
        "expect": "94d80985eadbfefe0311fb4d916c02f33922faee4ee1375387dfcb67d7508de9",
        "judge": sha('{"criteria":["tone"]}'),
    }
    bare = digests(project, {"a.toml": 'id = "a"\nname = "n"\nturn.text = "x"'}, "bare")
    assert bare == {**dict.fromkeys(bare, sha("{}")), "turn": sha('{"turn":{"text":"x"}}')}


def test_json_is_the_same_as_toml(project):
    as_json = {name: text for name, text in FILES.items() if "/" in name}
    as_json |= {
        f"{stem}.json": json.dumps(tomllib.loads(FILES[f"{stem}.toml"]), sort_keys=True) for stem in ("a", "suite")
    }
    assert digests(project, as_json, "other") == digests(project, FILES)


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("a.toml", 'name = "Books"', 'name = "Other" # why\ntags = ["t"]\nprovenance.turn = "recorded"', None),
        ("a.toml", "seats = 1, vip = true", "vip = true, seats = 1.0", None),
        ("a.toml", "seats = 2", "seats = 2.0", None),
        ("a.toml", 'judge = ["tone"]', 'judge.criteria = ["tone"]', None),
        ("a.toml", "[expect]", "[expect]\nforbid.commands = []", None),
        ("a.toml", '"calls"', '"calls"\nid = "calls"\nmode = "any_order"\nmessage = "Book."\nenabled = true', None),
        ("a.toml", '"search"', '{ tool = ["search"] }', None),
        ("suite.toml", '"oops"', '"oops", guess_failures = true, ignore_types = []', None),
        ("suite.toml", 'judge = { model = "openai/m"', 'judge = { threshold = 0.7, model = "openai/m"', None),
        ("suite.toml", "[override]", '[override]\ncustom = { message = "x", severity = "error" }', None),
        ("suite.toml", "[override]", '[agent]\ncmd = ["new"]', None),
        ("shared/book.json", ": ", ":\n", None),
        ("shared/checks.py", "\n", "\r\n", None),
        ("a.toml", "vip = true", "vip = 1", "setup"),
        ("a.toml", '"hi"', '"hello"', "turn"),
        ("a.toml", '"book it"', '"book it", locale = "it"', "turn"),
        ("a.toml", '"tone"', '"language_quality"', "judge"),
        ("a.toml", "[expect]", "[expect]\nevents = []", "expect"),
        ("a.toml", "[expect]", '[expect]\noutcome = "succeeds"', "expect"),
        ("a.toml", "seats = 2", "seats = 3", "expect"),
        ("a.toml", '"search"', '"find"', "expect"),
        ("a.toml", '"calls"', '"calls"\nseverity = "warning"', "expect"),
        ("suite.toml", "oops", "ouch", "expect"),
        ("suite.toml", "params = 7", "params = 8", "expect"),
        ("suite.toml", 'judge = { model = "openai/m"', 'judge = { threshold = 0.1, model = "openai/m"', "expect"),
        ("suite.toml", "[override]", "[override]\ncustom.enabled = false", "expect"),
        ("suite.toml", "[override]", '[override]\ng.on_abstain = "fail_closed"', "expect"),
        ("suite.toml", "include = [", 'include = ["tracecheck:secrets", ', "expect"),
        ("shared/base.toml", "call =", 'on_abstain = "fail_open"\ncall =', "expect"),
        ("shared/book.json", "object", "array", "expect"),
        ("shared/checks.py", "[]", '["no"]', "expect"),
    ],
)
def test_an_edit_changes_only_its_part(project, file, old, new, changed):
    assert old in FILES[file]
    before, after = digests(project, FILES), digests(project, {file: FILES[file].replace(old, new)})
    assert [part for part in before if before[part] != after[part]] == ([changed] if changed else [])


def test_the_manifests_provenance_applies_to_parts_that_are_carried_and_unset(project):
    files = {
        "suite.toml": '[provenance]\nsetup = "derived"\nturn = "recorded"\nexpect = "recorded"',
        "a.toml": 'id = "a"\nname = "n"\nturn.text = "x"\nsetup.x = 1\nprovenance.turn = "authored"',
    }
    assert [part.provenance for part in parts(project, files)] == ["derived", "authored", "authored", "authored"]


@pytest.mark.parametrize(
    "user",
    [
        '[[rules]]\nrule = "forbids"\nis = "lookup"',
        '[remember.orders]\nis = "lookup"\nkey = "result.id"',
        '[remember.orders]\nany = [{ except.is = "lookup" }]\nkey = "result.id"',
    ],
)
def test_a_named_selector_counts_wherever_it_is_used(project, user):
    item = {"a.toml": 'id = "a"\nname = "n"\nturn.text = "x"'}
    before, after = (
        digests(project, {**item, "suite.toml": f'[selectors.lookup]\ntool = "{tool}"\n{user}'})["expect"]
        for tool in ("get_order", "find_order")
    )
    assert before != after
