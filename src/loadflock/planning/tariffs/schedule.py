"""When a price applies: hours, kinds of day and seasons."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from loadflock.arrays import Mask
from loadflock.meters.calendar import (
    Calendar,
    Dates,
    Window,
    month_of_year,
    weekday,
    window_minutes,
)
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.settings import Settings

WHOLE_DAY = "00:00-24:00"

Month = Annotated[int, Field(ge=1, le=12, strict=True)]
Seasons = Mapping[str, Sequence[int]]


class DayKind(NamedTuple):
    """All that a tariff can ask about a date."""

    month: int
    weekend: bool
    rest: bool


DAY_KINDS = [DayKind(*kind) for kind in product(range(1, 13), (False, True), (False, True))]

_MONTHS, _WEEKEND, _REST = np.array(DAY_KINDS).T
_DAYS = {
    "all": _MONTHS > 0,
    "working": _REST == 0,
    "rest": _REST == 1,
    "weekdays": _WEEKEND == 0,
    "weekends": _WEEKEND == 1,
}
_OTHER_WORDS = {"mon-fri": "weekdays", "sat-sun": "weekends", "工作日": "working", "休息日": "rest"}
_DAY_NAMES = {
    (False, False): "working weekdays",
    (False, True): "holidays that fall on weekdays",
    (True, False): "weekend days that are worked",
    (True, True): "weekends",
}


def day_kinds(dates: Dates, calendar: Calendar) -> NDArray[np.int64]:
    """Each date's index into `DAY_KINDS`."""
    rest = ~calendar.is_working_day(dates)
    return (month_of_year(dates) - 1) * 4 + (weekday(dates) >= 5) * 2 + rest


class Schedule(Settings):
    """Some hours of some days. Hours after midnight belong to the date on which they fall."""

    hours: Window = WHOLE_DAY
    days: Literal["all", "working", "rest", "weekdays", "weekends"] = "all"
    season: str | None = None

    @field_validator("hours", mode="before")
    @classmethod
    def _join(cls, hours: Any) -> Any:
        return ", ".join(map(str, hours)) if isinstance(hours, list | tuple) else hours

    @field_validator("days", mode="before")
    @classmethod
    def _any_case(cls, days: Any) -> Any:
        if not isinstance(days, str):
            return days
        word = days.strip().lower()
        return f"{word}s" if f"{word}s" in _DAYS else _OTHER_WORDS.get(word, word)

    def applies(self, seasons: Seasons) -> Mask:
        """(day kinds, 1440): the minutes at which this applies."""
        in_season = np.isin(_MONTHS, seasons[self.season]) if self.season else True
        return np.outer(_DAYS[self.days] & in_season, window_minutes(self.hours))


def describe_first(minutes: Mask) -> str:
    """The first stretch of a (day kinds, 1440) mask, such as "22:00-23:00 in month 6"."""
    first = int(minutes.any(axis=1).argmax())
    day, kind = minutes[first], DAY_KINDS[first]
    start = int((day & ~np.roll(day, 1)).argmax())
    end = (start + int(np.roll(day, -start).argmin()) - 1) % MINUTES_PER_DAY + 1
    text = "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (start, end))
    alike = minutes[:, start].reshape(12, -1)
    if not alike[kind.month - 1].all():
        text += f" on {_DAY_NAMES[kind.weekend, kind.rest]}"
    if not alike.any(axis=1).all():
        text += f" in month {kind.month}"
    return text
