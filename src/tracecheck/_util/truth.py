"""Three-valued logic: a test is True, False, or Unknown with a reason."""

from collections.abc import Iterable
from typing import NoReturn

from msgspec import Struct


class Unknown(Struct, frozen=True):
    reason: str

    def __bool__(self) -> NoReturn:
        raise TypeError("an Unknown is neither true nor false; compare with `is True` or `is False`")


Truth = bool | Unknown


def all_of(tests: Iterable[Truth]) -> Truth:
    result: Truth = True
    for test in tests:
        if test is False:
            return False
        if result is True:
            result = test
    return result


def any_of(tests: Iterable[Truth]) -> Truth:
    result: Truth = False
    for test in tests:
        if test is True:
            return True
        if result is False:
            result = test
    return result


def negate(test: Truth) -> Truth:
    return test if isinstance(test, Unknown) else not test


def is_as_wanted(test: Truth, wanted: bool) -> Truth:
    return test if wanted else negate(test)
