"""Every command of the README and docs/ is run, or is listed with a reason in folders.py.

The Python examples are run by test_extending.py, api/test_api.py and integrations/.
"""

import contextlib
import inspect
import json
import re
import shutil
from urllib.parse import unquote, urlsplit

import pytest

from helpers import ROOT, rule
from manual.command_line import CLI, in_prose, invocations, mistake
from manual.folders import NOT_RUN, PREPARE
from manual.pages import PAGES, SHELLS, Page
from manual.terminal import Terminal, runnable

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the commands are written for a POSIX shell")
every_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
RUN = {*SHELLS, "console", "yaml", "yml"}
NOT_COMMANDS = {"", "text", "toml", "json", "jsonl", "python", "py", "markdown", "diff"}


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if RUN & {b.language for b in page.blocks}])
def test_the_commands_do_what_the_page_shows(name, tmp_path):
    terminal = Terminal(tmp_path)
    with contextlib.ExitStack() as stack:
        if inspect.isgeneratorfunction(prepare := PREPARE.get(name)):
            stack.enter_context(contextlib.contextmanager(prepare)(terminal))
        elif prepare:
            prepare(terminal)
        terminal.follow(PAGES[name], NOT_RUN)


@every_page
def test_the_command_line_has_every_command_and_option(page):
    found = [arguments for command in page.commands for arguments in invocations(command.text)]
    found += [arguments for span in page.code_spans for arguments in in_prose(span)]
    assert [(" ".join(arguments), mistake(arguments)) for arguments in found if mistake(arguments)] == []


@every_page
def test_what_the_prose_says_to_explain_or_run_is_there(page, project):
    explained = [words for span in page.code_spans for words in in_prose(span) if words[:1] == ["explain"]]
    whole = [words for words in explained if not any(word.strip("[]").isupper() for word in words)]
    assert [words for words in whole if project.cli(*words).exit_code] == []
    commands = [*page.code_spans, *(command.text for command in page.commands)]
    scripts = re.findall(r"\b(?:python|pytest) (tests/[\w/]+\.py)", "\n".join(commands))
    assert [script for script in scripts if not (ROOT / script).exists()] == []


@every_page
def test_no_command_is_in_a_block_that_is_not_run(page):
    command = re.compile(rf"(?m)^\s*(\$ |tracecheck ({'|'.join(CLI.commands)})\b)")
    others = [block for block in page.blocks if block.language not in RUN]
    assert [block.line for block in others if block.language not in NOT_COMMANDS or command.search(block.text)] == []


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if "```toml" in page.text])
def test_the_rule_files_load(name, project):
    """A block may be a fragment, so each gets one more rule, and may name the files that the pages speak of."""
    blocks = [block for block in PAGES[name].blocks if block.language == "toml"]
    if name == "docs/suite-files.md":
        project.write("suite/item.toml", blocks[0].text)
        project.write("suite/suite.toml", blocks[1].text)
        paths = ["suite"]
    else:
        project.write("team/base.toml", (ROOT / "rules.example.toml").read_text("utf-8").partition("[[test]]")[0])
        project.write("checks.py", "def refund_within_price(run): ...\ndef short_answer(run): ...\n")
        whole = [block for block in blocks if ", continued\n" not in block.text]
        paths = [project.write(f"line-{block.line}.toml", block.text + rule("ends", "id = 'last'")) for block in whole]
    done = project.cli("validate", *paths)
    assert (done.exit_code, done.stdout.count("ok:")) == (0, len(paths)), done.output


def test_the_settings_of_an_mcp_client_start_the_proxy():
    (settings,) = (block.text for block in PAGES["docs/guard-proxy.md"].blocks if block.language == "json")
    assert mistake(json.loads(settings)["mcpServers"]["git"]["args"]) is None


def test_no_excuse_or_folder_is_left_over():
    commands = [command.text for page in PAGES.values() for command in page.commands]
    assert [pattern for pattern in NOT_RUN if all(runnable(text, [pattern]) == text for text in commands)] == []
    assert set(PREPARE) <= set(PAGES)


def broken_links(page):
    for link in page.links:
        url = urlsplit(link)
        if url.scheme:
            continue
        path = (page.path.parent / unquote(url.path)).resolve() if url.path else page.path
        if not path.is_relative_to(ROOT) or not path.exists():
            yield link
        elif url.fragment and path.suffix == ".md":
            name = path.relative_to(ROOT).as_posix()
            if unquote(url.fragment) not in (PAGES.get(name) or Page(name)).anchors:
                yield link


@every_page
def test_the_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def fenced(language, text):
    return f"```{language}\n{text}\n```\n\n"


def test_a_page_is_followed_from_its_own_text(tmp_path):
    page = (
        fenced("sh", "mkdir a\ncd a\nexport WORD=one\ncat >b.txt <<END\ntwo\nEND")
        + fenced("toml", "# c.toml\nx = 1")
        + fenced("toml", "# c.toml, continued\ny = 2")
        + "Save this as `d.json`:\n\n"
        + fenced("json", "{}")
        + fenced("yaml", "steps:\n  - run: >-\n      echo a\n      b >e\n  - run: |\n      echo c >>e\n    name: x")
        + fenced("yaml", "job:\n  script:\n    - echo d >>e\n    - >-\n      echo e\n      >>e\n  image: x")
        + fenced("console", "$ false  # exits 1\n$ echo $? $WORD $PWD\n1 one /home/you/.../a")
        + fenced("console", "$ cat b.txt c.toml d.json\ntwo\n...\nx = 1\n...\ny = 2\n{}")
    )
    terminal = Terminal(tmp_path)
    terminal.follow(Page("page.md", page))
    assert (terminal.folder / "a/e").read_text() == "a b\nc\nd\ne\n"


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "false", "exit 1, not 0"),
        ("sh", "pip --version", "exit 127"),
        ("console", "$ echo FAIL\nFAIL", "exit 0, not 1"),
        ("console", "$ echo a; echo b\na", "other output"),
        ("console", "echo a", "does not start with"),
        ("yaml", "- run: echo ${{ github.sha }}", "GITHUB_SHA: unbound variable"),
    ],
)
def test_a_wrong_block_fails(tmp_path, language, text, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Terminal(tmp_path).follow(Page("page.md", fenced(language, text)))


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ("tracecheck run RULES - --format NAME --strict | grep --count x", None),
        ("tracecheck guard proxy RULES -- server --port 1", None),
        ("git show x | tracecheck suite compair - b", "no command compair"),
        ("A=1 .venv/bin/tracecheck run a --stricter", "no option --stricter"),
        ("show --strict", "no option --strict"),
        ("run --fail-on=note", "--fail-on does not take note"),
    ],
)
def test_a_wrong_command_in_prose_is_found(span, expected):
    assert [mistake(arguments) for arguments in in_prose(span)] == [expected]


def test_a_wrong_link_is_found():
    text = '[a](rules.md#max_steps) [b](rules.md#none) [c](none.md) [d](../..) <img src="none.png">'
    assert list(broken_links(Page("docs/page.md", text))) == ["rules.md#none", "none.md", "../..", "none.png"]
