"""Working days, holidays, seasons and clock windows."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.settings import Settings

Dates = NDArray[np.datetime64]

SEASONS = ("winter", "spring", "summer", "autumn")

# Countries where most people live south of the equator.
_SOUTHERN = frozenset(
    re.findall(
        r"\w+",
        "AO AR AS AU BI BO BR BW CD CG CK CL EC FJ FK ID KM LS MG MU MW MZ NA NC NZ PE PF PG PY RE "
        "RW SB SC SZ TL TO TZ UY VU WS ZA ZM ZW",
    )
)
_CLOCK = r"(\d{1,2})(?:[:：](\d\d))?"
_SPAN = re.compile(rf"\s*{_CLOCK}\s*[-–—~～至]\s*(?:次日)?\s*{_CLOCK}\s*")


class DayType(IntEnum):
    WORKING = 0  # make-up workdays on a weekend included
    WEEKEND = 1
    HOLIDAY = 2  # a public holiday or a day off given in exchange, on any day of the week


def window_minutes(window: str) -> NDArray[np.bool_]:
    """Which of a day's 1,440 minutes lie in "23:00-07:00", or in "08:00-11:00,18:00-21:00"."""
    inside = np.zeros(MINUTES_PER_DAY, dtype=bool)
    for span in re.split("[,，;；、]", window):
        start, end = _span_minutes(span)
        inside[np.arange(start, end if end > start else end + MINUTES_PER_DAY) % len(inside)] = True
    return inside


def _span_minutes(span: str) -> tuple[int, int]:
    parts = _SPAN.fullmatch(span)
    if parts:
        hour_0, minute_0, hour_1, minute_1 = (int(part or 0) for part in parts.groups())
        start, end = hour_0 * 60 + minute_0, hour_1 * 60 + minute_1
        if max(minute_0, minute_1) < 60 and max(start, end) <= MINUTES_PER_DAY and start != end:
            return start % MINUTES_PER_DAY, end
    raise InputError(f'"{span.strip():.40}" is not a clock window. Write it like "23:00-07:00".')


def window_weights(window: str, slots_per_day: int) -> Floats:
    """The share of each slot that lies in `window`, so that `kwh @ weights` is its energy."""
    return window_minutes(window).reshape(slots_per_day, -1).mean(axis=1)


def _checked_window(window: str) -> str:
    window_minutes(window)
    return window


def _checked_country(code: str) -> str:
    known = _country_calendar(code.strip().upper(), ())
    return f"{known.country}-{known.subdiv}" if known.subdiv else known.country


def _country_calendar(code: str, years: tuple[int, ...]) -> Any:
    import holidays  # slow to import, and most runs name no country

    # The holidays common to all of Britain lack Easter Monday and the August bank holiday.
    country, _, region = ("GB-ENG" if code in ("GB", "UK", "GBR") else code).partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None, years=years)
    except (NotImplementedError, TypeError):
        raise InputError(
            "no holiday calendar has this code. Use an ISO code such as CN, GB or AU-NSW"
        ) from None


# Field types for settings.
Window = Annotated[str, AfterValidator(_checked_window)]
Country = Annotated[str, AfterValidator(_checked_country)]


def month_of_year(dates: Dates) -> NDArray[np.int64]:
    """1 for January."""
    return dates.astype("datetime64[M]").astype(np.int64) % 12 + 1


def weekday(dates: Dates) -> NDArray[np.int64]:
    """0 for Monday."""
    return (dates.astype("datetime64[D]").astype(np.int64) + 3) % 7


@lru_cache(maxsize=64)
def _special_days(country: str, years: tuple[int, ...]) -> tuple[list[int], Dates, Dates]:
    """The weekend's weekdays, the holidays, and the weekend days that are worked."""
    known = _country_calendar(country, years)
    days_off, worked = (np.array(sorted(days), "M8[D]") for days in (known, known.weekend_workdays))
    return sorted(known.weekend), days_off, worked


class Calendar(Settings):
    """With no country, Saturday and Sunday are the only days off and the seasons are northern."""

    country: Country | None = None
    hemisphere: Literal["north", "south"] | None = None

    @property
    def southern(self) -> bool:
        if self.hemisphere:
            return self.hemisphere == "south"
        return (self.country or "")[:2] in _SOUTHERN

    def day_types(self, dates: Dates) -> NDArray[np.int8]:
        """Each date's `DayType`."""
        if not self.country or not len(dates):
            return (weekday(dates) >= 5).astype(np.int8)
        first, last = (day.astype("M8[Y]").astype(int) + 1970 for day in (dates.min(), dates.max()))
        weekend, days_off, worked = _special_days(self.country, tuple(range(first, last + 1)))
        types = (np.isin(weekday(dates), weekend) & ~np.isin(dates, worked)).astype(np.int8)
        types[np.isin(dates, days_off)] = DayType.HOLIDAY
        return types

    def is_working_day(self, dates: Dates) -> NDArray[np.bool_]:
        return self.day_types(dates) == DayType.WORKING

    def seasons(self, dates: Dates) -> NDArray[np.int8]:
        """Each date's index into `SEASONS`. The northern winter is December to February."""
        return ((month_of_year(dates) // 3 + 2 * self.southern) % 4).astype(np.int8)
