"""Loads the TOML tables of this package."""

import tomllib
from pathlib import Path
from typing import Any


def load_table(path: str) -> dict[str, Any]:
    """`path` starts at this folder."""
    return tomllib.loads((Path(__file__).parent / path).read_text(encoding="utf-8"))
