"""Which commands are test runs, and how their outcomes are read."""

import pytest

from tracecheck._util.regex import Regex
from tracecheck.actions.shell import read_command
from tracecheck.actions.testing import outcomes_of, possible_test_runs

GO_OK = "ok  \tshop/cart\t0.01s\nok  \tshop/tax\t(cached)"
GO_FAILED = "--- FAIL: TestSum (0.00s)\nFAIL\nFAIL\tshop/cart\t0.01s\nok  \tshop/tax\t0.01s\nFAIL"
GO_EMPTY = "ok  \tshop/cart\t0.01s [no tests to run]\n?   \tshop/tax\t[no test files]"
PASSED, FAILED = "==== 3 passed, 1 warning in 0.12s ====", "1 failed, 2 passed in 0.12s"
JEST_OK = "Test Suites: 2 passed, 2 total\nTests:       1 skipped, 4 passed, 5 total"
CARGO = "test result: {}. {} passed; {} failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s".format
MAVEN = "[INFO] Tests run: 3, Failures: {}, Errors: 0, Skipped: 0\n[INFO] BUILD {}".format
AUTOMAKE = "# PASS:  2\n# SKIP:  0\n# XFAIL: 0\n# FAIL:  {}\n# XPASS: 0\n# ERROR: 0".format
NODE = "{0} pass {1}\n{0} fail {2}\n{0} cancelled 0".format


def runs(command, ok, output="", more=()):
    invocations = read_command(command).invocations
    return outcomes_of(possible_test_runs(invocations, tuple(map(Regex, more))), invocations, ok, output or "")


def outcomes(command, ok, output=""):
    """None stands for an unknown outcome."""
    return [outcome if isinstance(outcome, bool) else None for outcome in runs(command, ok, output).values()]


def commands(text):
    return [command.strip() for line in text.splitlines() for command in line.split("¦")]


@pytest.mark.parametrize(
    "command",
    commands("""pytest ¦ .venv/bin/python -m pytest -q --cov ¦ uv run --with x pytest --verbose ¦ tox -e py
    python3 -m unittest ¦ python3 test_calc.py ¦ python manage.py test ¦ npm test -- --ci ¦ npm run test:unit
    pnpm --filter web test ¦ yarn jest ¦ npx vitest run ¦ node --test ¦ bun test ¦ cd x && go test ./... ¦ ctest
    cargo +nightly test --lib ¦ cargo nextest run ¦ ./mvnw -q clean verify ¦ ./gradlew :app:test ¦ make -j4 check
    dotnet test --no-restore ¦ bundle exec rspec ¦ vendor/bin/phpunit ¦ mix test ¦ swift test ¦ ./run_tests.sh
    docker compose exec -T web pytest ¦ bash scripts/test.sh ¦ coverage run -m pytest ¦ php artisan test ¦ bin/test a
    hatch run test ¦ pdm run test:unit ¦ pixi run -e dev test ¦ yarn workspace web test ¦ zig build test ¦ rake spec
    python -W error tests/runtests.py ¦ node a.test.js ¦ ruby -Ilib a_test.rb ¦ gradlew.bat check ¦ deno task test
    pnpm playwright test ¦ python setup.py test ¦ rtk test go test ¦ mvn test -DskipTests=false ¦ python.exe -m nose2
    node node_modules/.bin/jest ¦ bun run test ¦ yarn run jest ¦ gradle test -x lint ¦ sbt testOnly ¦ cypress run
    npm run test:ci ¦ make test-slow ¦ yarn test:e2e:ci ¦ make test-deps test ¦ gradle testDebugUnitTest
    docker run --detach=false img pytest ¦ docker exec c pytest -d"""),
)
def test_runners_have_their_own_status(command):
    assert [outcomes(command, ok) for ok in (True, False, None)] == [[True], [False], [None]]


@pytest.mark.parametrize(
    "command",
    commands("""pip install pytest ¦ echo pytest ¦ cat test_x.py ¦ test -f x ¦ npm install jest ¦ go build ¦ make
    pytest --version ¦ pytest --co -q ¦ cargo test --no-run ¦ ./gradlew build -x test ¦ python x.py ¦ /usr/bin/test -f x
    python -m py_compile test_x.py ¦ uv run ruff check test_x.py ¦ yarn add jest ¦ python -m mypy test_x.py ¦ ctest -N
    mvn verify -DskipTests ¦ go test -c ¦ go test -list . ¦ npx -y prettier a.test.js ¦ bash -n test.sh ¦ make -n test
    vitest list ¦ jest --listTests ¦ cargo nextest list ¦ node --check a.test.js ¦ gradle check -x test ¦ tox -l"""),
)
def test_other_commands_run_no_tests(command):
    assert runs(command, True) == {}


@pytest.mark.parametrize(
    "command",
    commands("""npm run test:types ¦ yarn test:lint ¦ pnpm test:setup ¦ bun run test:build ¦ make test-deps ¦ make check
    make test-db-up ¦ npm run test:e2e:install ¦ npm run test:types --workspaces ¦ hatch run test:lint ¦ just check
    gradle testFixturesJar ¦ gradle assembleAndroidTest"""),
)
def test_a_task_that_may_do_something_else_needs_a_summary(command):
    assert [outcomes(command, ok, "Checked 3 files.") for ok in (True, False)] == [[], []]
    assert [outcomes(command, True, PASSED), outcomes(command, False, FAILED)] == [[True], [False]]


@pytest.mark.parametrize(
    "command",
    commands("""docker compose exec -d web pytest ¦ docker run -d img pytest ¦ podman run -dit img sh -c pytest
    docker exec --detach c pytest; echo $? ¦ sudo -b pytest && echo GOOD ¦ pytest & echo $?"""),
)
def test_a_detached_run_has_no_status(command):
    assert [outcomes(command, ok, "0\nGOOD") for ok in (True, False)] == [[None], [None]]


@pytest.mark.parametrize(
    ("command", "passed", "failed", "empty"),
    [
        ("pytest", PASSED, "== 3 passed, 1 error in 1.20s ==", "2 skipped, 1 deselected in 0.01s"),
        (
            "pytest",
            "\x1b[32m\x1b[1m9 passed\x1b[0m in 0.1s",
            "ERROR: file or directory not found: a",
            "no tests ran in 0.1s",
        ),
        (
            "python -m unittest",
            "Ran 2 tests in 0.1s\n\nOK (skipped=1)",
            "FAILED (errors=1)",
            "Ran 0 tests in 0.0s\n\nOK",
        ),
        (
            "bin/test",
            "tests finished: 4 passed, 1 expected to fail, \nin 0.2 seconds",
            "tests finished: 4 passed, 1 skipped, \n1 exceptions, in 0.2 seconds",
            "== tests finished: 0 passed, in 0.00 seconds ==",
        ),
        (
            "jest",
            JEST_OK,
            "Test Suites: 1 failed, 1 passed, 2 total\nTests: 4 passed, 4 total",
            "Tests: 1 skipped, 1 total",
        ),
        (
            "vitest",
            " Test Files  1 passed (1)\n      Tests  2 passed (2)",
            " Test Files  1 passed (1)\n      Tests  2 passed (2)\n     Errors  1 error",
            "No test files found, exiting with code 1",
        ),
        ("mocha", "  2 passing (4ms)", "  2 passing (4ms)\n  1 pending\n  1 failing", "  0 passing (1ms)"),
        ("bun test", " 2 pass\n 1 skip\n 0 fail", " 2 pass\n 0 fail\n 1 error", " 0 pass\n 1 skip\n 0 fail"),
        ("node --test", NODE("#", 2, 0), NODE("\u2139", 2, 1), NODE("#", 0, 0)),
        (
            "playwright test",
            "  2 passed (1.1s)",
            "  1 failed\n    a.spec.ts:1:1 \u203a b\n  2 passed (1.1s)",
            "  -  1 a.spec.ts:1:1 \u203a b\n\n  1 skipped",
        ),
        ("go test ./...", GO_OK, "FAIL\tshop/cart [build failed]\n" + GO_OK, GO_EMPTY),
        ("gotestsum", "DONE 4 tests, 1 skipped in 0.1s", "DONE 4 tests, 1 failure in 0.1s", "DONE 0 tests in 0.1s"),
        ("cargo test", CARGO("ok", 2, 0), CARGO("FAILED", 2, 1), CARGO("ok", 0, 0)),
        (
            "cargo nextest run",
            "  Summary [   0.01s] 2 tests run: 2 passed, 0 skipped",
            "  Summary [   0.01s] 2/3 tests run: 1 passed, 1 failed, 0 skipped",
            "  Summary [   0.01s] 0 tests run: 0 passed, 2 skipped",
        ),
        ("mvn test", MAVEN(0, "SUCCESS"), MAVEN(1, "FAILURE"), "[INFO] No tests to run.\n[INFO] BUILD SUCCESS"),
        (
            "gradle test",
            "BUILD SUCCESSFUL in 2s",
            "BUILD FAILED in 2s",
            "> Task :test NO-SOURCE\nBUILD SUCCESSFUL in 1s",
        ),
        (
            "dotnet test",
            "Passed!  - Failed:     0, Passed:     4, Skipped:     0",
            "Failed!  - Failed:     1, Passed:     4\nPassed!  - Failed:     0, Passed:     4",
            "No test matches the given testcase filter `a` in b.dll",
        ),
        (
            "rspec",
            "3 examples, 0 failures, 1 pending",
            "3 examples, 0 failures, 1 error occurred outside of examples",
            "0 examples, 0 failures",
        ),
        ("phpunit", "OK (2 tests, 3 assertions)", "Tests: 2, Assertions: 3, Failures: 1.", "No tests executed!"),
        (
            "ctest",
            "100% tests passed, 0 tests failed out of 2",
            "50% tests passed, 1 tests failed out of 2",
            "No tests were found!!!",
        ),
        ("rtk go test", "✓ Go test: 4 passed in 2 packages", "Go test: 4 passed, 1 failed", "Go test: No tests found"),
    ],
)
def test_summaries(command, passed, failed, empty):
    for piped in (f"{command} 2>&1 | tail -20", f"{command} || true"):
        assert [outcomes(piped, True, output) for output in (passed, failed, empty, "")] == [
            [True],
            [False],
            [False],
            [None],
        ]
    assert outcomes(command, True, empty) == [False]
    assert outcomes("npm test | tail -20", True, failed) == [False]


@pytest.mark.parametrize(
    ("command", "ok", "output", "expected"),
    [
        # Filters
        ("go test ./... | head -2", True, GO_OK, [None]),
        ("go test ./... | head -20", True, GO_OK, [True]),
        ("go test ./cart | head -1", True, "ok  \tshop/cart\t0.01s", [True]),
        ("go test ./... | tail -2", True, GO_OK, [True]),
        ("go test ./... | tail -2", True, GO_EMPTY, [None]),
        ("go test ./... | grep ok", True, GO_OK, [None]),
        ("go test ./... | grep -v FAIL", True, GO_OK, [None]),
        ("go test ./... | grep -E '^(ok|FAIL)'", True, GO_OK, [True]),
        ("go test ./... | grep 'ok\\|FAIL'", True, GO_OK, [True]),
        ("go test ./... | grep 'ok|FAIL'", True, GO_OK, [None]),
        ("go test ./... | grep -E '('", True, GO_OK, [None]),
        ("go test ./... | sort | tail -2", True, GO_OK, [None]),
        ('out=$(go test ./...); echo "$out" | grep ok', True, GO_OK, [None]),
        ("pytest | grep passed", True, PASSED, [True]),
        ("mocha | grep passing", True, "2 passing (1ms)", [None]),
        ("jest 2>&1 | grep Tests:", True, "Tests: 4 passed, 4 total", [None]),
        ("playwright test | tail -1", True, "2 passed (1.1s)", [None]),
        ("npm test | head -2", True, JEST_OK, [None]),
        ("npm test --workspaces | tail -2", True, JEST_OK, [None]),
        # Runs that did not end well, or at all
        ("timeout 9 go test ./... | tail", True, GO_OK, [None]),
        ("go test ./... | tail", False, GO_OK + "\nCommand timed out after 2m", [None]),
        ("pytest", True, "Command running in background with ID: b1", [None]),
        ("pytest > log 2>&1 &", True, "", [None]),
        ("cargo test 2>&1 | tail", True, "error[E0425]: cannot find value `x`", [False]),
        ("npm test | tail", True, JEST_OK + "\nnpm error code 1", [None]),
        ("python test_a.py 2>&1 | tail", True, 'File "a.py", line 1, in f\n  assert 0\nAssertionError', [False]),
        ("./run_tests.sh", True, FAILED, [None]),
        ("./run_tests.sh", True, f"{FAILED}\n{PASSED}", [None]),
        ("make test", True, f"{FAILED}\n{PASSED}", [None]),
        ("make test", True, f"{GO_FAILED}\n{PASSED}", [None]),
        ("make test; echo $?", True, f"{FAILED}\n{PASSED}\n0", [None]),
        ("make test && ./test.sh", True, f"{FAILED}\n{PASSED}\n{PASSED}", [None, None]),
        ("pytest", True, f"{FAILED}\n{PASSED}", [True]),
        ("docker exec -d c pytest; cat old.log", True, PASSED, [None]),
        # Logs and echoes
        ("pytest > log 2>&1; tail -3 log", True, FAILED, [False]),
        ("go test ./... &> log; tail -2 log", True, GO_OK, [True]),
        ("go test ./... &> log; head -2 log", True, GO_OK, [None]),
        ("pytest > new 2>&1; cat old", True, PASSED, [None]),
        ("pytest > log; echo $?", True, "1", [False]),
        ('pytest > log; echo "exit: $?"', True, "exit: 0", [True]),
        ('pytest | tail -1; echo "exit: $?"', True, "exit: 0", [None]),
        ('pytest | tail -1; echo "exit: ${PIPESTATUS[0]}"', True, "exit: 2", [False]),
        ("./test.sh && echo GOOD || echo BAD", True, "GOOD", [True]),
        # Several commands
        ("pytest && ruff check", False, PASSED + "\nFound 1 error.", [True]),
        ("ruff check && pytest", False, "Found 1 error.", [None]),
        ("mise run test && mise run lint", False, GO_OK + "\n[lint] ERROR task failed", [True]),
        ("pytest a | tail; pytest b | tail", True, f"{FAILED}\n{PASSED}", [False, True]),
        ("pytest a | tail; pytest b | head", True, PASSED, [None, None]),
        ("pytest | tail; go test ./... | tail", True, f"{PASSED}\n{GO_FAILED}", [True, False]),
        ("go test ./a/... && lint && go test ./b", False, GO_OK, [None, None]),
        ("go test ./a/... && go test ./b", False, GO_FAILED, [None, False]),
        ("pytest || exit 1; git commit", True, "", [True]),
        ("npm test; npm run test:types", True, FAILED, [False]),
        ("pytest; make test-api", False, f"{PASSED}\n{GO_FAILED}", [True, False]),
        # Hooks, tasks and scripts
        ("make check > log", True, "", []),
        ("make check", True, AUTOMAKE(0), [True]),
        ("make check | tail", True, AUTOMAKE(1), [False]),
        ("git commit -m x", False, PASSED + "\nlint failed", [True]),
        ("git push", True, f"[unit] {FAILED}", [False]),
        ("git commit -m '3 passed in 1s'", True, "[main 1a2b] 3 passed in 1s", []),
        ("git push", False, "Lint.......Failed\nRun tests.......Passed", [True]),
        ("git push", True, "name-tests-test.......Passed\npytest....(no files to check)Skipped", []),
        ("make ci", True, GO_OK, [True]),
        ("bun run verify | tail", True, "@shop/web test:  2 pass\n@shop/web test:  0 fail", [True]),
        ("mvn package", True, "[INFO] Tests are skipped.\n[INFO] BUILD SUCCESS", []),
        ("./ci.sh; cat old.log", True, PASSED, [None]),
        ("python -c 'import unittest; unittest.main()'", True, "Ran 1 test in 0.1s\n\nOK", [True]),
        ("python -c 'print(open(\"log\").read())'", True, PASSED, []),
        ("cat log; grep passed log; gh run view 1 --log", True, PASSED, []),
    ],
)
def test_outcomes(command, ok, output, expected):
    assert outcomes(command, ok, output) == expected


def test_only_the_innermost_command_counts():
    assert [one.program for one in runs("sudo bash -c 'uv run pytest'", True, more=["pytest"])] == ["pytest"]
    assert [one.program for one in runs("env A=1 verify all", True, more=["verify all"])] == ["verify"]


@pytest.mark.parametrize(("command", "ok", "count"), [("ls", True, 0), ("pytest", False, 1), ("make; pytest", None, 1)])
def test_output_is_read_only_if_needed(command, ok, count, monkeypatch):
    monkeypatch.setattr("tracecheck.actions.testing.outcomes.Printed", lambda _: pytest.fail("read"))
    assert len(runs(command, ok)) == count


def test_odd_outputs_are_unknown():
    for output in (None, "\x1b[" * 9999, "9" * 99999, "1 pass\n" + "testtest: 1 skip\n" * 999, "\ud800"):
        assert outcomes("npm test | tail; echo $?", True, output) == [None]
