"""A list of messages, reduced to what tells whether another list repeats it.

A message comes back in the next request with other keys, or its text in blocks, so only what it says is compared.
"""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from msgspec import Struct

from tracecheck._util.values import canonical, compact, decoded, dig
from tracecheck.formats.messages.content import ATTACHMENT
from tracecheck.formats.messages.heard import Heard
from tracecheck.formats.messages.parts import Answer, Request, Unread, Unspoken
from tracecheck.trace.malformed import SHAPE_ERRORS
from tracecheck.trace.origin import Origin
from tracecheck.trace.unread import sightings

# A shorter id may be a counter, which other conversations have too.
_SHORTEST_RANDOM_ID = 20
_MOST_CACHED_BYTES = 16 << 20
_BYTES_A_DIGEST = 400
_NOWHERE = Origin("", 0)
REWRITTEN_MESSAGE = "a message that was rewritten"
REWRITTEN_CALL = "an earlier call was changed in a later record"


class Digest(Struct, frozen=True):
    """Of one message. `role` is "assistant" for any item of a model's response. `key` is `content` with its id."""

    role: str
    key: int
    content: int
    text: str = ""
    call_ids: tuple[Any, ...] = ()
    is_unique: bool = False
    # Whether a key or a block that is not read holds what looks like a step.
    hides_steps: bool = False
    # Each call's tool and arguments.
    calls: tuple[int, ...] = ()

    @property
    def is_prompt(self) -> bool:
        return self.role == "user"


def digest_of(message: Any) -> Digest:
    try:
        heard = Heard.of(_NOWHERE, (message,), "user")
    except SHAPE_ERRORS:  # it is reported when the message is read
        return Digest("unknown", key := hash(compact(message)), key)
    steps: list[Request | Answer] = [*heard.requests, *heard.answers]
    own_id = id_of(message)
    ids = [own_id, *(step.id for step in steps if step.id != step.tool)]
    says = [
        heard.text,
        [(call.tool, call.id, decoded(call.args)) for call in heard.requests],
        [(one.id, one.output) if isinstance(one, Answer) else tuple(one) for one in heard.inputs],
        [note.value for note in heard.notes if type(note) is Unspoken and note.what == ATTACHMENT],
    ]
    if heard.requests or heard.text or not heard.inputs:
        role = "assistant"
    else:
        role = "tool" if isinstance(last := heard.inputs[-1], Answer) else last.role
    is_unique = any(type(one) is str and len(one) >= _SHORTEST_RANDOM_ID for one in ids)
    hidden = [
        note.value
        for note in heard.notes
        if type(note) is Unread and sightings({str(note.name): note.value}, note.read)
    ]
    content = hash(compact([says, hidden]))
    call_ids = tuple(call.id for call in heard.requests)
    calls = tuple(hash(canonical([call.tool, decoded(call.args) or {}])) for call in heard.requests)
    return Digest(role, hash((own_id, content)), content, heard.text, call_ids, is_unique, bool(hidden), calls)


class Digests:
    """Those of the latest messages, since most of a record's have come before."""

    def __init__(self) -> None:
        self._by_text: dict[int, Digest] = {}
        self._size = 0

    def of(self, message: Any) -> Digest:
        if (digest := self._by_text.get(key := hash(compact(message)))) is None:
            if self._size > _MOST_CACHED_BYTES:
                self._by_text, self._size = {}, 0
            digest = self._by_text[key] = digest_of(message)
            self._size += len(digest.text) + _BYTES_A_DIGEST
        return digest


def fields_of(message: Any) -> Any:
    """In any of LangChain's spellings."""
    return dig(message, "kwargs") or dig(message, "data") or message


def id_of(message: Any) -> str | None:
    """In any of LangChain's spellings."""
    found = dig(message, "kwargs", "id") or dig(message, "data", "id") or dig(message, "id")
    return found if type(found) is str else None


class Echo(Struct, frozen=True):
    """What is the same wherever a reply is repeated. `key` stands for its calls' ids, or else for its text."""

    key: int
    calls: tuple[int, ...]
    is_unique: bool

    def is_same_as(self, other: "Echo") -> bool:
        return self.key == other.key and self.calls == other.calls

    def is_repeated_by(self, later: "Echo") -> bool:
        """An id that is a counter or a tool's name does not tell one call from another."""
        return self.key == later.key and (self.is_unique or self.calls == later.calls)


def echo_of(digests: Iterable[Digest]) -> tuple[int, Echo]:
    """The reply that these messages open with, and how many it takes."""
    reply = list(takewhile(lambda digest: digest.role == "assistant", digests))
    call_ids = [call_id for digest in reply for call_id in digest.call_ids]
    key = hash(compact(call_ids or "".join("".join(digest.text for digest in reply).split())))
    calls = tuple(call for digest in reply for call in digest.calls)
    return len(reply), Echo(key, calls, any(digest.is_unique for digest in reply))


def random_call_ids(digest: Digest) -> list[str]:
    return [one for one in digest.call_ids if digest.is_unique and type(one) is str and len(one) >= _SHORTEST_RANDOM_ID]


def may_extend(earlier: list[Any], later: Any) -> bool:
    """A quick test, made of every record. After the model's answer, a log goes on with one turn of the user's."""
    if type(later) is not list or not 0 < len(earlier) < len(later):
        return False
    last, repeated = earlier[-1], later[len(earlier) - 1]
    if repeated != last and not _is_same_in_blocks(last, repeated):
        return False
    if (digest := digest_of(last)).role != "assistant" or digest.call_ids:
        return True
    prompts = [digest_of(message).is_prompt for message in later[len(earlier) :]]
    return prompts[0] and not any(prompts[1:])


def _is_same_in_blocks(one: Any, other: Any) -> bool:
    """The last message of a request may have had a mark for the cache."""
    return type(dig(one, "content")) is list and digest_of(one).key == digest_of(other).key


def is_only_prompt(messages: list[Any]) -> bool:
    """Whether no model has spoken yet."""
    for message in messages:  # far quicker, and enough for most
        if type(message) is dict and message.get("role") == "assistant":
            return False
    return bool(messages) and all(digest_of(message).role != "assistant" for message in messages)


class History:
    """`tips[n]` stands for the first n messages, and `start` is the first that is no opening system message.

    Those are left out, since a hand-off or a clock changes them. A unique message stands for all before it, so that a
    history is still known after its older part was cut or summarised.
    """

    __slots__ = ("digests", "messages", "start", "tips")

    def __init__(self, messages: list[Any], scope: str, known: Digests) -> None:
        self.digests = list(map(known.of, messages))
        self.messages = messages
        self.start = sum(1 for _ in takewhile(lambda digest: digest.role == "system", self.digests))
        self.tips = [root := hash(scope)] * (self.start + 1)
        for digest in self.digests[self.start :]:
            self.tips.append(hash((root if digest.is_unique else self.tips[-1], digest.key)))

    @property
    def system(self) -> tuple[int, ...]:
        return tuple(digest.key for digest in self.digests[: self.start])

    def replies_from(self, start: int) -> list[int]:
        """Where each reply starts, among the messages from this one on."""
        roles = ["", *(digest.role for digest in self.digests[start:])]
        return [start + index for index, role in enumerate(roles[1:]) if role == "assistant" != roles[index]]
