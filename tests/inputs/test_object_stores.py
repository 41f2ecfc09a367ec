import io
import json

import fsspec
import pytest

from helpers import call, jsonl, rule

TRACE = jsonl([call("wipe")]).encode()
KEYS = ["b/d/a.jsonl", "b/d/a.jsonl/e.jsonl", "b/d//bad.jsonl", "b/d///x/c.jsonl", "b/d/s//f.jsonl", "b/d/#%.jsonl"]


class FlatStore(fsspec.AbstractFileSystem):
    """Lists its keys as s3fs does."""

    protocol = "flat"
    async_impl = True
    cachable = False
    keys = KEYS

    def ls(self, path, detail=True, **options):
        start = path.rstrip("/") + "/"
        below = [key.removeprefix(start).partition("/") for key in self.keys if key.startswith(start)]
        entries = {(start + name, "directory" if slash and name + rest else "file") for name, slash, rest in below}
        return [{"name": name, "type": kind, "size": len(TRACE) * (kind == "file")} for name, kind in sorted(entries)]

    def info(self, path, **options):
        if not any(key == path or key.startswith(path + "/") for key in self.keys):
            raise FileNotFoundError(path)
        return {"name": path, "type": "file" if path in self.keys else "directory", "size": len(TRACE)}

    def find(self, path, withdirs=False, **options):
        found = {key: self.info(key) for key in self.keys if key.startswith(path.rstrip("/") + "/")}
        folders = {key.rpartition("/")[0] for key in found if withdirs}
        return found | {name: {"name": name, "type": "directory"} for name in folders}

    def _open(self, path, **options):
        assert path in self.keys
        return io.BytesIO(TRACE)


@pytest.fixture
def store(project):
    fsspec.register_implementation("flat", FlatStore, clobber=True)
    project.write("rules.toml", rule("forbids", "tool = 'wipe'"))
    return project


@pytest.mark.parametrize("argument", ["b", "b/d", "b/d/", "b/d/**/*.jsonl"])
def test_no_key_is_left_out(store, argument):
    report = store.json("run", "rules.toml", f"flat://{argument}")
    assert report["errors"] == []
    assert sorted(finding["file"] for finding in report["findings"]) == sorted(f"flat://{key}" for key in KEYS)


def test_a_trace_whose_key_ends_with_a_slash(store, monkeypatch):
    monkeypatch.setattr(FlatStore, "keys", ["b/a.jsonl", "b/t.jsonl/"])
    assert [error["file"] for error in store.json("run", "rules.toml", "flat://b")["errors"]] == ["flat://b/t.jsonl/"]


@pytest.mark.parametrize(("key", "uri"), [("b/d//bad.jsonl",) * 2, ("b/d/#%.jsonl", "b/d/%23%25.jsonl")])
def test_ci_formats_keep_a_url(store, key, uri):
    def report(name):
        return store.cli("run", "rules.toml", f"flat://{key}", "--format", name).stdout

    (result,) = json.loads(report("sarif"))["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == f"flat://{uri}"
    assert json.loads(report("gitlab"))[0]["location"]["path"] == f"flat://{key}"
    assert report("github").startswith("::error title=forbids::")
    assert f"at flat://{key.replace('%', '%25')}:1" in report("github")
