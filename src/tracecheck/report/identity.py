"""What makes two findings the same across checks. Baselines store this, so it must never change for a given input.

It holds no line number, no position and no wording. Findings that share an identity are told apart by their count.
"""

import os
from hashlib import sha256
from typing import NamedTuple

from tracecheck._util.values import canonical


class Identity(NamedTuple):
    file: str
    id: str
    run: str
    verdict: str
    subject: str

    def digest(self) -> str:
        return _digest(list(self), 32)


def subject_of(label: str, value: object) -> str:
    return f"{label}#{_digest(value, 16)}"


def portable(file: str, folder: str = ".") -> str:
    """The same name however the path was spelt, and in any checkout."""
    if "://" in file:
        return file
    try:
        return os.path.relpath(os.path.join(folder, file), folder).replace(os.sep, "/")
    except ValueError:  # another drive
        return file


def _digest(value: object, length: int) -> str:
    return sha256(canonical(value).encode(errors="replace")).hexdigest()[:length]
