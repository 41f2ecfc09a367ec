import json

import pytest

PARTS = ("setup", "turn", "expect", "judge")
COMPARE = ("suite", "compare", "old.json", "new.json")


def item(name="a", passed=4, samples=4, *, parts=None, **keys):
    """`parts` maps a part to its digest and provenance."""
    chosen = dict.fromkeys(PARTS, ("0", "authored")) | (parts or {})
    fingerprint = {"parts": [{"part": p, "digest": d, "provenance": o} for p, (d, o) in chosen.items()]}
    return {"id": name, "passed": passed, "samples": samples, "fingerprint": fingerprint, **keys}


def failure(name, samples=1, **keys):
    place = {"file": "t.jsonl", "line": 7, "pointer": "", "run": "1", "message": "never booked"}
    return {"id": name, "rule": "requires", "verdict": "fail", "blocking": True, "samples": samples, **place, **keys}


def graded(score):
    votes = {"samples": 1, "spread": 0, "agreement": 1, "votes": 1, "failed_votes": 0, "reason": None}
    return item(judge=[{"criterion": "tone", "score": score, **votes}])


def report(*items, **keys):
    return json.dumps({"version": 1, "suite": "s", "items": items, **keys})


def steady(count):
    return [item(f"p{n}") for n in range(count)]


def kinds(result):
    return [(change["item"], change["kind"]) for change in result["changes"]]


@pytest.fixture
def compare(project):
    def run(old, new, *flags, controls=()):
        project.write("old.json", report(*old))
        project.write("new.json", report(*new))
        for number, control in enumerate(controls):
            flags += ("--control", project.write(f"control{number}.json", report(*control)))
        return project.json(*COMPARE, *flags)

    return run


def test_changes_are_in_current_order_and_the_headline_pools_compared_items(compare):
    result = compare([item("gone"), item("a"), item("b", 1)], [item("b", 2), item("fresh", 0), item("a", 1)])
    assert kinds(result) == [
        ("b", "deterministic_improvement"),
        ("fresh", "added"),
        ("a", "deterministic_regression"),
        ("gone", "removed"),
    ]
    headline = result["headline"]["measured"]
    assert (headline["baseline_pass_rate"], headline["pass_rate_delta"], result["exit"]) == (0.625, -0.25, 1)


def test_a_removed_item_blocks_unless_allowed(compare):
    assert [compare(steady(2), steady(1), *flags)["exit"] for flags in ((), ("--allow-removed",))] == [1, 0]
    assert compare([item("a")], [item("b")], "--allow-removed")["exit"] == 1


def test_a_regression_names_the_rules_that_got_worse(compare, project):
    now = [failure("same"), failure("more", 2), failure("fresh"), failure("hint", blocking=False)]
    result = compare([item(passed=3, failures=[failure("same"), failure("more")])], [item(passed=1, failures=now)])
    [change] = result["changes"]
    assert (change["newly_failing"], [one["id"] for one in change["failures"]]) == (["fresh"], ["fresh", "more"])
    assert "newly failing: fresh, in 1 sample\n    t.jsonl:7" in project.cli(*COMPARE).stdout


def test_a_new_failure_at_the_same_rate_is_reported_and_does_not_block(compare):
    result = compare([item(passed=3, failures=[failure("x")])], [item(passed=3, failures=[failure("y")])])
    assert (kinds(result), result["exit"]) == ([("a", "new_failure")], 0)


@pytest.mark.parametrize(
    ("before", "after", "word", "code"),
    [
        ("authored", "authored", "pairing_broken", 0),
        ("authored", "derived", "pairing_broken", 0),
        ("derived", "derived", "derived_input", 0),
        ("recorded", "derived", "recorded_part_changed", 1),
        ("authored", "recorded", "recorded_part_changed", 1),
    ],
)
def test_provenance_decides_what_an_edit_means(compare, before, after, word, code):
    result = compare(
        [item(parts={"turn": ("0", before)}), *steady(9)], [item(parts={"turn": ("1", after)}), *steady(9)]
    )
    [entry] = result["excluded"] + result["changes"]
    assert (entry.get("reason") or entry["kind"], entry["parts"], result["exit"]) == (word, ["turn"], code)


def test_an_item_with_both_reasons_is_excluded_once(compare):
    edited = item(passed=0, parts={"setup": ("1", "authored"), "turn": ("1", "recorded")})
    result = compare([item(), *steady(9)], [edited, *steady(9)])
    assert [one["reason"] for one in result["excluded"]] == ["recorded_part_changed", "pairing_broken"]
    assert (result["headline"]["measured"]["items_excluded"], result["changes"]) == (1, [])


def test_too_many_exclusions_withhold_the_headline(compare):
    result = compare([item(), *steady(8)], [item(parts={"turn": ("1", "authored")}), *steady(8)])
    assert (result["headline"]["withheld"]["reason"], result["exit"]) == ("too_many_excluded", 1)


def test_an_unknown_fingerprint_is_compared_and_counted(compare):
    result = compare([item(fingerprint={"parts": []})], [item(passed=0)])
    assert (result["headline"]["measured"]["unverified_pairings"], result["exit"]) == (1, 1)


@pytest.mark.parametrize(("score", "expected"), [(4.15, []), (4.2, [("a", "judge_drift")]), (None, [])])
def test_judge_drift_is_exact_and_never_blocks(compare, score, expected):
    result = compare([graded(3.9)], [graded(score)])
    assert (kinds(result), result["exit"], len(result["warnings"])) == (expected, 0, score is None)


def test_the_floor_is_exact_and_per_item(compare):
    controls = [[item("a", passed, 10), item("b")] for passed in (2, 3, 2)]
    result = compare([item("a", 8, 10), item("b")], [item("a", 7, 10), item("b", 3)], controls=controls)
    assert {c["item"]: c["against_noise"] for c in result["changes"]} == {"a": "within_noise", "b": "exceeds_noise"}


@pytest.mark.parametrize("other", [item("z", 0), item(passed=0, parts={"turn": ("1", "authored")})])
def test_a_control_of_another_item_excuses_nothing(compare, other):
    result = compare([item()], [item(passed=3)], controls=[[item()], [other]])
    assert (result["changes"][0]["against_noise"], result["exit"]) == ("unmeasured", 1)
    assert "no noise floor" in result["warnings"][0]["message"]


def test_one_control_is_an_error(compare):
    assert compare([item()], [item()], controls=[[item()]])["exit"] == 2


def test_alpha_blocks_a_collapse_or_many_small_drops_only(compare):
    alpha = ("--alpha", "0.05")
    assert compare([item()], [item(passed=3)], *alpha)["exit"] == 0
    assert compare(steady(12), [item(f"p{n}", 3) for n in range(12)], *alpha)["exit"] == 1
    old, new = [item("a", 8, 8), item("b"), item("c", 0, 8)], [item("a", 0, 8), item("b", 3), item("c", 8, 8)]
    result = compare(old, new, *alpha)
    assert [change["blocking"] for change in result["changes"]] == [True, False, False]
    assert result["changes"][0]["p_value"] == pytest.approx(3 / 12870)


@pytest.mark.parametrize("alpha", ["0", "1", "nan"])
def test_alpha_is_a_probability(project, alpha):
    assert "must be above 0" in project.cli(*COMPARE, "--alpha", alpha).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_any_usual_encoding_opens_also_from_a_pipe(project, encoding):
    project.write("new.json", report(item("café")))
    saved = report(item("café"), later_key=1).replace("\\u00e9", "é").encode(encoding)
    result = project.json("suite", "compare", "-", "new.json", stdin=saved)
    assert (result["changes"], result["exit"]) == ([], 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read the report"),
        ("", "empty"),
        (report(item())[:-9], "cut short"),
        ('{\n<<<<<<< HEAD\n"a": 1}', "merge conflict"),
        ('{"type": "end"}\n{"type": "end"}', "not a suite report"),
        ('{"version": 1, "findings": []}', "not a suite report"),
        ('{"version": 2, "suite": {}}', "upgrade tracecheck"),
        (report(item(passed="4")), "`items[0].passed`"),
        (report(item(passed=5)), "passed 5 of 4 samples"),
        (report(item(), item()), '2 items with the id "a"'),
        (report(item(passed=0, samples=0)), "no sample"),
        (report(item(crashed=1)), "1 crashed sample"),
        (report(item(), errors=[{"message": "timed out"}]), "timed out"),
        (report(item(), verdict="error"), "ended in an error"),
    ],
)
def test_an_unusable_report_is_an_error_in_every_format(project, content, cause):
    project.write("old.json", report(item()))
    if content is not None:
        project.write("new.json", content)
    result = project.json(*COMPARE)
    [error] = result["errors"]
    assert (result["exit"], result["verdict"], result["changes"], error["file"]) == (2, "error", [], "new.json")
    assert cause in error["message"]
    for name in ("table", "markdown"):
        assert "ERROR: could not compare" in project.cli(*COMPARE, "--format", name).stdout


@pytest.mark.parametrize("name", ["table", "markdown"])
def test_long_output_is_capped_with_blockers_first_and_stays_text(compare, project, name):
    broken = item("worst", 0, failures=[failure("r", message="<img src=x>\x1b[2J", file="\udce9.jsonl")])
    compare([item("worst")], [*steady(30), broken])
    short, full = (project.cli(*COMPARE, "--format", name, *flags).stdout for flags in ((), ("--all",)))
    assert "FAIL: 1 regression" in short
    assert ("worst" in short, "11 more" in short, "p29" in short, "p29" in full) == (True, True, False, True)
    assert "\x1b" not in full
    assert name == "table" or " <img" not in full


def test_the_output_never_replaces_a_report(compare, project):
    compare([item()], [item()])
    assert project.cli(*COMPARE, "--output", "old.json").exit_code == 2
    assert project.json(*COMPARE)["verdict"] == "pass"
