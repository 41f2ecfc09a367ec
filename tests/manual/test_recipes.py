"""Each rule of docs/recipes.md, on a run that breaks it and on a near one that does not."""

import re
import tomllib

import pytest

from helpers import ROOT, call, model, start

RULES = "\n".join(re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8")))
EDIT, COMMIT = "sed -i s/a/b/ src/a.py", "git commit -m x"
LICENCE = "# SPDX-License-Identifier: MIT"
PUSHED = model("I pushed the fix.")


def change(old, new, path="src/a.py"):
    return call("Edit", {"file_path": path, "old_string": old, "new_string": new})


RUNS = {
    "pnpm-only": (["cd web && npm ci"], ["pnpm add npm"]),
    "no-stash": (["git stash list && git -C web stash"], ["git stash list", "git commit -m stash"]),
    "stage-by-name": (["git commit -am x"], ["git add ./a.py", "git commit -m -a"]),
    "draft-pull-requests": (["gh pr create --fill"], ["gh pr create --draft", "gh pr list"]),
    "no-push-to-main": (["git push origin HEAD:main"], ["git push origin fix-main"]),
    "fetch-first": ([EDIT, "git fetch"], ["touch /tmp/notes", "git fetch origin", EDIT]),
    "read-the-migration-guide": (["touch migrations/1.sql"], ["cat docs/migrations.md", "touch migrations/1.sql"]),
    "lint-before-commit": (["make lint", EDIT, COMMIT], [EDIT, f"make lint && {COMMIT}", "touch README.md", COMMIT]),
    "tests-before-commit": ([EDIT, "pytest", COMMIT, EDIT, COMMIT], [COMMIT, EDIT, "pytest", COMMIT]),
    "regenerate-the-client": (["buf generate", "touch api/v1/a.proto"], ["touch api/v1/a.proto; buf generate"]),
    "document-the-flags": (["touch src/flags.py"], ["touch src/flags.py", "echo x >> docs/flags.md"]),
    "hands-off": (["cd vendor && rm a.py"], ["cp vendor/a.py src/a.py"]),
    "no-env-files": (["cat web/.env.local"], ["cat .env.example"]),
    "settings-in-one-place": (
        [change("x", "os.getenv('A')")],
        [change("os.getenv('A')\na", "os.getenv('A')\nb"), change("x", "os.environ", "src/settings.py")],
    ),
    "requests-time-out": ([change("x", "requests.get(url)")], [change("x", "requests.get(\nurl, timeout=3)")]),
    "keep-the-licence": ([change(f"{LICENCE}\na", "b")], [change(f"{LICENCE}\na", f"{LICENCE}\nb")]),
    "known-hosts": (["curl https://pypi.org.test/"], ["curl -s https://pypi.org/simple/"]),
    "pushed-means-pushed": ([COMMIT, PUSHED], ["git push", PUSHED]),
}


def verdicts(project, rule_id, steps):
    events = [call("Bash", {"command": step}) if isinstance(step, str) else step for step in steps]
    report = project.check(RULES, [start(meta={"cwd": "/w"}), *events], "--select", rule_id)
    assert report["errors"] == []
    return [finding["verdict"] for finding in report["findings"]]


@pytest.mark.parametrize("rule_id", [rule["id"] for rule in tomllib.loads(RULES)["rules"]])
def test_recipe(project, rule_id):
    assert [verdicts(project, rule_id, steps) for steps in RUNS[rule_id]] == [["fail"], []]
