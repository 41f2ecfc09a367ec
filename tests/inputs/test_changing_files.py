import os

import pytest

from tracecheck.inputs.sources import Source

TEXT = b"0123456789" * 60_000


def read_around(path, name, change):
    with Source(name, len(TEXT)).open() as stream:
        start = stream.read(1000)
        change(path)
        return start + stream.read()


def append(path):
    with path.open("ab") as stream:
        stream.write(b"more")


@pytest.mark.parametrize("as_url", [False, True])
@pytest.mark.parametrize(
    "change", [lambda path: os.truncate(path, 400_000), lambda path: path.write_bytes(b"x" + TEXT)], ids=["cut", "new"]
)
def test_a_file_that_changes_under_its_reader_is_an_error(project, change, as_url):
    path = project.write("t.jsonl", TEXT)
    with pytest.raises(OSError, match="cut short or rewritten"):
        read_around(path, path.as_uri() if as_url else str(path), change)


def test_growing_touching_and_renaming_do_no_harm(project):
    path = project.write("t.jsonl", TEXT)
    assert read_around(path, path.name, os.utime) == TEXT
    assert read_around(path, path.name, append) == TEXT + b"more"
    assert read_around(path, path.name, project.write("new", "x").replace) == TEXT + b"more"


def test_a_file_that_is_shorter_than_when_it_was_found(project):
    with pytest.raises(OSError, match="cut short"):
        read_around(project.write("t.jsonl", TEXT[:-1]), "t.jsonl", os.utime)
