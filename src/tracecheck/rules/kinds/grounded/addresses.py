"""Mail addresses, hosts and URLs in text, each taken whole."""

import re
from collections.abc import Iterator

# Thai, kana and Chinese are written without spaces, so each of their letters is a token.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
LETTER = rf"[^\W{UNSPACED}]"
_NAME = rf"{LETTER}++(?:(?:\.|-++){LETTER}++)*+"
# These two also match plain words, so that a long word is passed over once and not from each of its letters.
_HOST = re.compile(rf"{_NAME}@?")
_MAIL = re.compile(rf"{LETTER}++(?:[.+%'-]{LETTER}++)*+(?:@{_NAME})?")
_SCHEME = r"[A-Za-z][A-Za-z0-9+]{0,15}://"
_URL = re.compile(
    rf"(?<![A-Za-z0-9]){_SCHEME}(?:(?!\]\(|[,;]{_SCHEME})[^\s<>\"'`\\|\u3000-\u303f\uff00-\uffef{UNSPACED}])++"
)
_ENDS_AS_A_HOST = re.compile(r"\.[^\W\d_]{2,}$|^\d+(?:\.\d+){3}$").search
_PUNCTUATION = tuple(".,;:!?)]}*/…”\u2019")
_MOST_PUNCTUATION = 8


def is_address(value: str) -> bool:
    if "://" in value:
        return _URL.fullmatch(value) is not None
    if "@" in value:
        return _MAIL.fullmatch(value) is not None
    return _HOST.fullmatch(value) is not None and _ENDS_AS_A_HOST(value) is not None


def addresses_in(text: str) -> Iterator[str]:
    """Plain words come too. The host of a mail address or a URL counts as one."""
    yield from _HOST.findall(text)
    if "@" in text:
        yield from _MAIL.findall(text)
    if "://" in text:
        for url in _URL.findall(text):
            yield url.partition("#")[0]
            yield from _shorn(url)


def _shorn(url: str) -> Iterator[str]:
    """Punctuation at its end may belong to the sentence."""
    for _ in range(_MOST_PUNCTUATION):
        yield url
        if not url.endswith(_PUNCTUATION):
            return
        url = url[:-1]
