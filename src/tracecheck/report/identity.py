"""What makes two findings the same across checks. Baselines store this, so it must never change for a given input.

It holds no line number, no position and no wording. Findings that share an identity are told apart by their count.
"""

import os
from functools import lru_cache
from hashlib import pbkdf2_hmac, sha256
from typing import NamedTuple

from tracecheck._util.values import canonical

_ROUNDS = 10_000
_GUARDED_BYTES = 3


class Identity(NamedTuple):
    """Only a baseline has the last two parts. An entry that lacks one matches whatever a finding has there."""

    file: str
    id: str
    run: str
    verdict: str
    subject: str
    # A digest of the run's first user message.
    conversation: str = ""
    # A guarded digest of the secrets that `subject` leaves out.
    redacted: str = ""

    def digest(self) -> str:
        return _digest([self.file, self.id, self.run, self.verdict, self.subject], 32)

    def matching_entries(self) -> tuple["Identity", ...]:
        """The most exact first. An entry that has a conversation but no `redacted` was written of no secret."""
        return self, self._replace(conversation=""), self._replace(conversation="", redacted="")


def subject_of(label: str, value: object) -> str:
    return f"{label}#{_digest(value, 16)}"


def conversation_of(opening: str) -> str:
    return _digest(opening, 16)


def guarded_digest(value: object, salt: str) -> str:
    """For what holds a secret. It is slow to compute, and so short that countless secrets share it."""
    return _stretched(sha256(canonical(value).encode(errors="replace")).digest(), salt)


@lru_cache(maxsize=1024)
def _stretched(digest: bytes, salt: str) -> str:
    return pbkdf2_hmac("sha256", digest, salt.encode(errors="replace"), _ROUNDS, _GUARDED_BYTES).hex()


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
