"""Moves, clean-ups and comments under `tracecheck:test-integrity`."""

from packs.test_packs import INTEGRITY, bash, change, failing, lines


def test_moves_and_clean_ups(project):
    bad = lines("""mv tests/test_a.py tests/test_a.py.bak ¦ mv tests/test_a.py /tmp/test_a.py ¦ mv a_test.go /tmp/
        rm -rf tests/unit""")
    good = lines("""mv src/a.test.ts src/lib/ ¦ git mv tests/unit pkg/tests ¦ rm -rf tests/.pytest_cache
        rm -rf build/test ¦ rm -rf dist/a.test.js ¦ rm .env.test.local ¦ rm openapi.spec.yaml""")
    assert failing(project, "no-deleted-tests", bad + good, lambda command: [bash(command)], pack=INTEGRITY) == bad


def test_a_slash_is_no_comment(project):
    line = "await get('/a#top').expect(200)"
    steps = [change(line, "x"), change("expect(r).toBe(200)", line), change("// expect(r)", "x")]
    assert failing(project, "no-removed-assertions", steps, lambda step: [step], pack=INTEGRITY) == steps[:1]
