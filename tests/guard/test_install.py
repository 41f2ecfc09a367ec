"""`guard install` and `uninstall`, on settings files as people have them."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.homes import NO_RM, OTHERS, PROJECT_FILES, commands, hook, install, isolate
from tracecheck.guard.install.command import HookCommand, parse_command
from tracecheck.guard.install.settings_file import SettingsError, SettingsFile

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the hooks are run by sh")
BEFORE = {"claude": "PreToolUse", "codex": "PreToolUse", "gemini": "BeforeTool"}
STOP = {"claude": "Stop", "codex": "Stop", "gemini": "AfterAgent", "cursor": "stop", "copilot": "agentStop"}


@pytest.fixture(autouse=True)
def home(project, tmp_path_factory, monkeypatch):
    project.write("rules.toml", NO_RM)
    return isolate(tmp_path_factory, monkeypatch)


def uninstall(project, agent, *flags):
    done = project.cli("guard", "uninstall", "--agent", agent, *flags)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def refusal(project, agent):
    done = project.cli("guard", "install", "rules.toml", "--agent", agent)
    assert done.exit_code == 2
    return " ".join(done.stderr.split())


@pytest.mark.parametrize("name", ["rules.toml", "it's $HOME & `x` #1/ré gles.toml"])
def test_the_command_refuses_a_call_from_any_folder_with_no_path(project, name):
    project.write(name, NO_RM)
    install(project, "claude", rules=name)
    command = commands(project, "claude")["PreToolUse"]
    assert "$HOME" not in command
    done = hook(command, project.folder, "PreToolUse", tool_name="rm", tool_input={}, tool_use_id="1")
    assert done.returncode == 0
    assert "no-rm" in json.loads(done.stdout)["hookSpecificOutput"]["permissionDecisionReason"]
    assert "uninstalled" in uninstall(project, "claude")


@pytest.mark.parametrize("agent", PROJECT_FILES)
@pytest.mark.parametrize("settings", ["", 'on_error = "allow"', 'mode = "log"'])
def test_a_missing_program_refuses_only_calls_and_only_if_the_rule_file_says_so(project, monkeypatch, agent, settings):
    monkeypatch.setattr("tracecheck.cli.guard_install.this_program", lambda: (str(project.folder / "tracecheck"),))
    project.write("rules.toml", f"{NO_RM}[guard]\n{settings}")
    install(project, agent)
    codes = {event: hook(line, project.folder, event).returncode for event, line in commands(project, agent).items()}
    lenient = 0 if agent == "copilot" else 1
    assert codes.pop(BEFORE.get(agent, "preToolUse")) == (lenient if settings else 2)
    assert STOP[agent] in codes
    assert set(codes.values()) == {lenient}
    text = (project.folder / PROJECT_FILES[agent]).read_text()
    assert text.count("onFailure") == (agent in ("claude", "codex") and not settings)
    assert "failClosed" not in text


def test_each_agent_gets_its_own_shape_events_and_unit_of_time(project):
    for agent in PROJECT_FILES:
        install(project, agent)
    written = {agent: json.loads((project.folder / name).read_text()) for agent, name in PROJECT_FILES.items()}
    assert set(written["gemini"]["hooks"]) == {"BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"}
    assert written["gemini"]["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"] == 600_000
    assert written["codex"]["hooks"]["Stop"][0]["hooks"][0]["timeout"] == 600
    assert written["claude"]["hooks"].keys() - written["codex"]["hooks"].keys() == {
        "PostToolUseFailure",
        "PermissionDenied",
    }
    assert written["cursor"]["version"] == written["copilot"]["version"] == 1
    assert written["cursor"]["hooks"]["afterAgentResponse"][0]["timeout"] == 600
    assert set(written["copilot"]["hooks"]["agentStop"][0]) == {"type", "bash", "timeoutSec"}


@pytest.mark.parametrize("agent", PROJECT_FILES)
def test_it_can_be_repeated_and_leaves_no_file_behind(project, agent):
    path = project.folder / PROJECT_FILES[agent]
    assert install(project, agent).startswith("installed:")
    first = path.read_bytes()
    assert install(project, agent).startswith("already installed:")
    assert path.read_bytes() == first
    assert "uninstalled:" in uninstall(project, agent)
    assert list(path.parent.iterdir()) == []
    assert "no hooks" in uninstall(project, agent)


@pytest.mark.parametrize("agent", PROJECT_FILES)
def test_other_hooks_and_settings_stay(project, agent):
    before = json.dumps(OTHERS[agent], indent=4, ensure_ascii=False) + "\n"
    path = project.write(PROJECT_FILES[agent], before)
    install(project, agent)
    after = json.loads(path.read_text())
    assert list(after) == list(OTHERS[agent])
    for event, entries in OTHERS[agent]["hooks"].items():
        assert after["hooks"][event][: len(entries)] == entries
    uninstall(project, agent)
    assert path.read_text() == before


@pytest.mark.parametrize(
    "before",
    [
        '{"a":[1,2],   "n":1.50}',
        '{\r\n\t"a": "http://x/*y*/"\r\n}\r\n',
        '// top\n{\n  /* why */ "a": 1 // last\n}\n// end\n',
        "{\n  // none yet\n}\n",
        '{"a": {"hooks": 1}, "a": "\\ud800"}',
    ],
)
def test_all_other_text_stays_as_it_was(project, before):
    path = project.write(".gemini/settings.json", before)
    install(project, "gemini")
    assert "BeforeTool" in SettingsFile(path, allows_comments=True).data["hooks"]
    assert ("\r" not in before) or path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")
    uninstall(project, "gemini")
    assert path.read_bytes().decode().split() == before.split()


GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", ' // a, "b": }\n', " /* {, */ "])


@given(st.data(), st.lists(st.sampled_from("abc"), unique=True), st.sampled_from("abc"))
def test_setting_or_removing_a_key_keeps_every_other_key_and_comment(tmp_path_factory, data, keys, key):
    members = [f'{data.draw(GAPS)}"{one}": ["}},", {{"a": 1}}]{data.draw(GAPS)}' for one in keys]
    text = f"{data.draw(GAPS)}{{{','.join(members)}{data.draw(GAPS)}}}{data.draw(GAPS)}"
    path = tmp_path_factory.getbasetemp() / "property.json"
    others = {one: ["},", {"a": 1}] for one in keys if one != key}
    for value in (None, {"x": ["y"]}):
        path.write_bytes(text.encode())
        file = SettingsFile(path, allows_comments=True)
        file.remove(key) if value is None else file.set(key, value)
        file.save()
        assert SettingsFile(path, allows_comments=True).data == others | ({key: value} if value else {})
        left = path.read_text() if path.exists() else ""
        assert (left.count("//"), left.count("/*")) == (text.count("//"), text.count("/*"))


@pytest.mark.parametrize("content", [b"", b" \n", '{"é": 1}'.encode("utf-8-sig"), '{"é": 1}'.encode("utf-16")])
def test_a_file_is_read_however_it_was_saved(project, content):
    path = project.write(".codex/hooks.json", content)
    install(project, "codex")
    assert json.loads(path.read_bytes().decode()).keys() == ({"é", "hooks"} if content.strip() else {"hooks"})


@pytest.mark.parametrize(
    ("agent", "content", "says"),
    [
        ("codex", '{\n"a": 1\n"b": 2}', ":3: not valid JSON: expecting ','"),
        ("claude", '{\n// why\n"a": 1}', ":2: not valid JSON: this agent allows no comments"),
        ("gemini", '{"hooks": {\n// why\n}}', ':2: this comment within "hooks" would be lost'),
        ("gemini", '{"hooks": {},\n"hooks": {}}', ':2: "hooks" is written twice'),
        ("codex", '{"hooks": {"Stop": [1], "Stop": []}}', ':1: "Stop" is written twice within "hooks"'),
        ("codex", '{\n"hooks": []}', ':2: "hooks" must be an object'),
        ("cursor", '{"hooks": {"stop": {}}}', ':1: "stop" in "hooks" must be a list'),
        ("cursor", "[]", ":1: settings must be a JSON object"),
        ("codex", b'{\n"a": "\xe9"}', ":2: this line is not UTF-8"),
        pytest.param("codex", "[" * 100_000, ": not valid JSON", id="deep"),
    ],
)
def test_a_file_that_cannot_be_kept_whole_is_left_alone(project, agent, content, says):
    path = project.write(PROJECT_FILES[agent], content)
    before = path.read_bytes()
    assert f"{path.name}{says}" in refusal(project, agent)
    assert path.read_bytes() == before


def test_a_folder_in_the_way_is_an_error(project):
    (project.folder / ".codex/hooks.json").mkdir(parents=True)
    project.write(".gemini", "")
    assert "not a plain file" in refusal(project, "codex")
    assert "settings.json: cannot read this file" in refusal(project, "gemini")


def test_a_file_that_changes_meanwhile_is_not_overwritten(project):
    file = SettingsFile(path := project.write("settings.json", "{}"))
    file.set("hooks", {})
    path.write_text('{"a": 1}')
    with pytest.raises(SettingsError, match="changed this file"):
        file.save()
    assert path.read_text() == '{"a": 1}'


def test_a_link_stays_a_link_and_the_mode_stays(project):
    real = project.write("dotfiles/hooks.json", "{}\n")
    real.chmod(0o600)
    (link := project.folder / ".codex/hooks.json").parent.mkdir()
    link.symlink_to(real)
    install(project, "codex")
    assert "guard hook" in real.read_text()
    uninstall(project, "codex")
    assert (link.is_symlink(), real.stat().st_mode & 0o777, json.loads(real.read_text())) == (True, 0o600, {})


def test_a_new_rule_file_takes_the_place_of_the_old_one(project):
    install(project, "codex", rules="tracecheck:health")
    path = project.folder / ".codex/hooks.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["Stop"].append(later := {"hooks": [{"type": "command", "command": "notify"}]})
    path.write_text(json.dumps(settings))
    assert "no longer in use: tracecheck:health" in install(project, "codex")
    ours, other = json.loads(path.read_text())["hooks"]["Stop"]
    assert (parse_command(ours["hooks"][0]["command"]).rules, other) == (str(project.folder / "rules.toml"), later)
    assert "tracecheck:health" not in path.read_text()


def test_a_hook_written_by_hand_is_removed_but_not_one_that_does_more(project):
    lines = ["lint && tracecheck guard hook r.toml", "othercheck guard hook r.toml", "tracecheck run r.toml x", "'"]
    kept = [{"type": "command", "command": line} for line in lines]
    ours = {"type": "command", "command": "uv run tracecheck guard hook --allow-exec r.toml"}
    settings = {"hooks": {"Stop": [{"matcher": "", "hooks": [ours, *kept]}, 7]}}
    path = project.write(".claude/settings.json", json.dumps(settings))
    uninstall(project, "claude")
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"matcher": "", "hooks": kept}, 7]}}


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12), st.booleans())
def test_a_command_is_known_again_whatever_its_paths(name, allow_exec):
    command = HookCommand((f"/{name}/tracecheck",), f"/{name}", allow_exec, 2)
    assert parse_command(command.line()) == command


@pytest.mark.parametrize(
    ("agent", "variable", "by_default", "moved"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude/settings.json", "settings.json"),
        ("codex", "CODEX_HOME", ".codex/hooks.json", "hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json", ".gemini/settings.json"),
        ("copilot", "COPILOT_HOME", ".copilot/hooks/tracecheck.json", "hooks/tracecheck.json"),
    ],
)
def test_the_users_settings_are_where_the_agent_looks(project, home, monkeypatch, agent, variable, by_default, moved):
    assert "out of git" not in install(project, agent, "--user")
    assert "add --user" in uninstall(project, agent)
    assert (home / by_default).exists()
    uninstall(project, agent, "--user")
    monkeypatch.setenv(variable, str(home / "moved"))
    install(project, agent, "--user")
    assert [path for path in home.rglob("*") if path.is_file()] == [home / "moved" / moved]
    assert os.listdir(project.folder) == ["rules.toml"]


def test_a_broken_rule_file_installs_nothing(project):
    project.write("rules.toml", NO_RM.replace("forbids", "forbidz"))
    assert "rules.toml:2:" in refusal(project, "codex")
    assert not (project.folder / ".codex").exists()


def test_code_in_a_rule_file_needs_the_flag_which_the_hook_then_has(project):
    project.write("rules.toml", '[[gate]]\nid = "tests"\ncmd = ["true"]\n')
    assert "--allow-exec" in refusal(project, "codex")
    install(project, "codex", "--allow-exec")
    assert all(parse_command(line).allow_exec for line in commands(project, "codex").values())


def test_it_lists_what_cannot_be_enforced_and_what_is_left_to_do(project):
    project.write("rules.toml", f'{NO_RM}[[rules]]\nrule = "max_steps"\nid = "short"\nmodel_calls = 3\n')
    said = " ".join(install(project, "codex").split())
    assert "1 rule live: no-rm" in said
    assert "short off " in said
    assert "open /hooks" in said
    assert "/hooks," not in install(project, "gemini")


@pytest.mark.parametrize(
    ("agent", "name", "off", "on"),
    [
        ("claude", ".claude/settings.json", '{"disableAllHooks": true}', '{"disableAllHooks": false}'),
        ("codex", ".codex/config.toml", "features.hooks = false", "features.hooks = true"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', '{"hooksConfig":{"enabled":true}}'),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["tracecheck"]}}', None),
    ],
)
def test_it_warns_of_an_off_switch_unless_the_project_overrides_it(project, home, agent, name, off, on):
    project.write(home / name, off)
    assert f"warning: {home / name}:" in " ".join(install(project, agent).split())
    if on:
        project.write(name, on)
        assert "warning" not in install(project, agent)


def test_the_installed_script_names_itself(project):
    script = shutil.which("tracecheck", path=os.path.dirname(sys.executable))
    if script is None:
        pytest.skip("tracecheck has no script beside this Python")
    (link := project.folder / "tracecheck").symlink_to(script)
    subprocess.run(["./tracecheck", "guard", "install", "rules.toml", "--agent", "codex"], check=True)
    assert parse_command(commands(project, "codex")["Stop"]).program == (str(link),)


def test_hooks_in_the_teams_file_are_left_and_told_of(project):
    ours = {"type": "command", "command": "uv run tracecheck guard hook team.toml"}
    shared = project.write(".claude/settings.json", before := json.dumps({"hooks": {"Stop": [{"hooks": [ours]}]}}))
    assert "both run" in " ".join(install(project, "claude").split())
    assert shared.read_text() == before


def test_uninstall_works_from_a_folder_below(project, monkeypatch):
    install(project, "codex")
    monkeypatch.chdir(project.write("src/a.py", "").parent)
    uninstall(project, "codex")
    assert not (project.folder / ".codex/hooks.json").exists()


def test_what_one_agent_does_not_show_is_listed(project):
    rules = "[[rules]]\nrule = 'forbids'\ntool = 'rm'\ncall_when = '%s'\n"
    project.write("rules.toml", rules % "auto" + rules % "compactions_gt:0")
    for agent, is_listed in (("gemini", True), ("claude", False)):
        said = " ".join(install(project, agent).split())
        assert ["approval mode" in said, "compacted" in said] == [is_listed] * 2
