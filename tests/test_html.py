"""The HTML report, as text and in a real browser."""

import os
import re
import shutil

import pytest

from helpers import END, call, model, result, rule, start_call, user
from tracecheck.engine.details import MAX_DETAILED_RUNS, MAX_STEPS


def named(run, records):
    return [{**record, "run": run} for record in records]


SCRIPT = "</pre></script><script>window.ran = 1</script><img src=missing.png onerror='window.ran = 1'>"
SECRET = "BEGIN KEY\nhunter2\nEND KEY"
RULES = (
    rule("forbids", 'id = "no-shell"\ntool = "shell"')
    + rule("forbids", 'id = "no-mail"\ntool = "mail"\nseverity = "warning"')
    + rule("text", 'id = "no-keys"\nin = ["output"]\nforbid = \'(?s)BEGIN KEY.*END KEY\'\nsecret = true')
)
ALPHA = [
    user("tidy up\n::error::one\n##[error]two \x1b[31m"),
    model("on it", input_tokens=100, output_tokens=20),
    start_call("shell", {"command": SCRIPT}, id="a"),
    result("a", output="first\nsecond"),
    call("read", output=SECRET),
    model("done"),
    END,
]
TRACE = [*named("alpha", ALPHA), *named("beta", [call("mail", {"to": "zebra"}), END])]
QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("TRACECHECK_REQUIRE_BROWSER") else pytest.skip)("no Chromium is installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, project):
    """Opens a report, and afterwards sees that it fetched nothing and logged no error."""
    page, file = browser.new_page(), project.folder / "report.html"
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)

    def open_report(trace):
        project.write(file.name, html(project, trace))
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert (requests, complaints) == ([file.as_uri()], [])


def html(project, trace):
    return project.table(RULES, trace, "--format", "html")


def visible_runs(page):
    return page.locator(".run:not([hidden]) > summary > b").all_inner_texts()


def test_the_file_is_deterministic_and_holds_no_secret_or_ci_command(project):
    text = html(project, TRACE)
    assert text == html(project, TRACE)
    assert "[redacted]" in text
    assert not re.search(r"hunter2|##\[|^\s*::|\x1b", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("trace", "words"), [([call("read"), END], ">PASS<"), ('{"type": "end"}\n{broken\n', "trace.jsonl:2")]
)
def test_a_report_without_findings(project, trace, words):
    text = html(project, trace)
    assert words in text
    assert "Runs with findings" not in text


def test_trace_text_is_shown_as_text(visit):
    page = visit(TRACE)
    assert page.locator("#run1-3 pre").inner_text() == f"command: {SCRIPT}"
    assert page.locator(".steps pre").first.inner_text() == "tidy up\n::error::one\n##[error]two \\x1b[31m"
    assert page.locator(".steps pre").nth(3).inner_text() == "first\nsecond"
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]
    assert "hunter2" not in page.content()


def test_unknown_token_use_is_not_zero(visit):
    titles = visit(TRACE).locator("figure title").all_text_contents()
    assert titles == ["Turn 1: tokens 100 in, 20 out", "Turn 2: tokens unknown"]


def test_filters(visit):
    page = visit(TRACE)
    assert visible_runs(page) == ["Run alpha", "Run beta"]
    page.select_option("#rule", "no-mail")
    assert visible_runs(page) == ["Run beta"]
    page.select_option("#verdict", "blocking")
    assert page.inner_text("#count") == "0 of 2 runs"
    page.get_by_role("link", name="no-shell").click()
    assert page.locator(".findings li:visible > b").all_inner_texts() == ["error[no-shell]"]


def test_keyboard(visit):
    page = visit(TRACE)
    page.keyboard.type("/ZEBRA")
    assert visible_runs(page) == ["Run beta"]
    for key in ("Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "to: zebra" in page.locator(".offends:focus").inner_text()


def test_a_long_run_keeps_the_steps_around_its_finding(visit):
    page = visit([*[model("before")] * 500, call("shell"), *[model("after")] * 500, END])
    assert page.locator(".steps .number").count() == MAX_STEPS
    assert page.locator(".offends .number").first.inner_text() == "501"
    assert sum(int(gap.split()[0]) for gap in page.locator(".gap").all_inner_texts()) == 1002 - MAX_STEPS


def test_a_call_in_a_chat_message_is_marked_and_its_output_unfolded(visit):
    tool_call = {"id": "a", "type": "function", "function": {"name": "shell", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [tool_call]},
        {"role": "tool", "tool_call_id": "a", "content": "1\n2\n3\n4\n5"},
    ]
    page = visit([{"messages": messages}])
    assert page.locator(".offends .kind").all_inner_texts() == ["call"]
    assert page.inner_text(".steps [open] pre") == "1\n2\n3\n4\n5"


def test_runs_past_the_cap_list_their_findings(visit):
    total = MAX_DETAILED_RUNS + 5
    page = visit([record for index in range(total) for record in named(f"r{index}x", [call("shell"), END])])
    assert f"{MAX_DETAILED_RUNS} of these {total} runs have a timeline" in page.inner_text("#runs > p")
    assert (page.locator(".steps").count(), page.locator(".findings li").count()) == (MAX_DETAILED_RUNS, total)
    assert len(visible_runs(page)) == 50
    page.click("#more")
    assert len(visible_runs(page)) == total
    page.fill("#search", f"r{total - 1}x")
    assert visible_runs(page) == [f"Run r{total - 1}x"]
