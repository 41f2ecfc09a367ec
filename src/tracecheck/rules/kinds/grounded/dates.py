"""Finds ISO dates in text, however English spells them."""

import re
from collections.abc import Iterable, Iterator

is_iso_date = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}").fullmatch

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:(?:,? (?:of |in )?|[,/-])(?P<year>\d{4})\b)?"
_SPELLINGS = [
    re.compile(spelling, re.IGNORECASE | re.ASCII)
    for spelling in (
        r"\b(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:\b|T)",
        rf"\b{_MONTH}[ -](?:the )?{_DAY}(?![:.]\d){_YEAR}",
        rf"\b(?<!\d[:.-]){_DAY}(?: of |[ /-]){_MONTH}{_YEAR}",
        # Nothing says whether the month or the day comes first, so both readings count.
        r"\b(?P<month>\d\d?)([-/.])(?P<day>\d\d?)\2(?P<year>\d{4})\b",
        r"\b(?P<day>\d\d?)([-/.])(?P<month>\d\d?)\2(?P<year>\d{4})\b",
    )
]
_has_digit = re.compile(r"[0-9]").search


class DateSearch:
    """A day that is named without its year is found once some date in that year has been seen as well."""

    def __init__(self, dates: Iterable[str]) -> None:
        self.wanted = set(dates)
        self._years: set[str] = set()
        self._days_without_year: set[str] = set()

    def newly_in(self, text: str) -> set[str]:
        dates: set[str] = set()
        for year, day in _dates_in(text):
            if year is None:
                if day not in self._days_without_year:
                    self._days_without_year.add(day)
                    dates.update(f"{other}-{day}" for other in self._years)
                continue
            dates.add(f"{year}-{day}")
            if year not in self._years:
                self._years.add(year)
                dates.update(f"{year}-{other}" for other in self._days_without_year)
        found = dates & self.wanted
        self.wanted -= found
        return found


def _dates_in(text: str) -> Iterator[tuple[str | None, str]]:
    """Each as its year, if it has one, and `MM-DD`."""
    if not _has_digit(text):
        return
    text = " ".join(text.split())
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            name, day = match["month"], int(match["day"])
            month = int(name) if name.isdigit() else _MONTHS.index(name[:3].lower()) + 1
            if 1 <= month <= 12 and 1 <= day <= 31:
                yield match["year"], f"{month:02}-{day:02}"
