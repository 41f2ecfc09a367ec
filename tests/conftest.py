import functools

import pytest
import typer.testing
from hypothesis import HealthCheck, settings

from helpers import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _build_the_command_once():
    """Typer's runner builds it at each call, which would be most of the tests' time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.testing, "_get_command", functools.cache(typer.main.get_command))
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working directory in which to write files and run commands."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("TRACECHECK_DEBUG", "1")
    for name in ("FORCE_COLOR", "GITHUB_ACTIONS", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return Project(tmp_path)
