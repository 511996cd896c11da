"""Working days, holidays, seasons and clock windows."""

import re
import warnings
from collections.abc import Iterable
from enum import IntEnum
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from loadflock.arrays import Floats, ratio
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.settings import Settings

phrase = phrases_of("calendar")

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
# The holidays common to all of Britain lack Easter Monday and the August bank holiday.
_USUAL_REGION = {"GB": "ENG"}
# A country that had make-up workdays this many years running is taken to decree them every year.
_MAKE_UP_YEARS_RUNNING = 5
_CLOCK = r"(\d{1,2})(?:[:：](\d\d)|[点时])?"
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
    raise InputError(phrase("bad_window", text=span.strip()[:40]))


def window_weights(window: str, slots_per_day: int) -> Floats:
    """The share of each slot that lies in `window`, so that `kwh @ weights` is its energy."""
    return window_minutes(window).reshape(slots_per_day, -1).mean(axis=1)


def _checked_window(window: str) -> str:
    window_minutes(window)
    return window


def _checked_country(code: str) -> str:
    """Return a country's code, with its region if any, as the holiday calendar spells them."""
    import holidays  # slow to import, and most runs name no country

    name, _, region = code.strip().replace("中国", "CN").partition("-")
    # The same lookup would find stock exchanges and other names in the package.
    if name.upper() not in holidays.registry.EntityLoader.get_country_codes():
        raise InputError(phrase("unknown_country", code=code[:40]))
    known = holidays.country_holidays(name.upper())
    region = region or _USUAL_REGION.get(known.country, known.subdiv or "")
    return f"{known.country}-{_checked_region(known, region)}" if region else known.country


def _checked_region(known: Any, region: str) -> str:
    spellings = {each: each for each in known.subdivisions} | known.subdivisions_aliases
    by_capitals = {spelling.upper(): each for spelling, each in spellings.items()}
    spelled = by_capitals.get(region.upper(), region.upper())
    try:
        _holidays(f"{known.country}-{spelled}", ())  # also knows codes that ISO has withdrawn
    except NotImplementedError:
        codes = [f"{known.country}-{each}" for each in known.subdivisions]
        values = {"country": known.country, "region": region[:40], "codes": codes}
        raise InputError(phrase("unknown_region" if codes else "no_regions", **values)) from None
    return spelled


def _holidays(code: str, years: Iterable[int]) -> Any:
    import holidays

    country, _, region = code.partition("-")
    return holidays.country_holidays(country, subdiv=region or None, years=years)


# Field types for settings.
Window = Annotated[str, AfterValidator(_checked_window)]
Country = Annotated[str, AfterValidator(_checked_country)]


def month_means(dates: Dates, values: Floats) -> Floats:
    """Give each of some consecutive dates the mean of the known values in its month."""
    month = (dates.astype("datetime64[M]") - dates[0].astype("datetime64[M]")).astype(np.intp)
    known = ~np.isnan(values)
    return ratio(np.bincount(month, np.nan_to_num(values)), np.bincount(month, known))[month]


def month_of_year(dates: Dates) -> NDArray[np.int64]:
    """1 for January."""
    return dates.astype("datetime64[M]").astype(np.int64) % 12 + 1


def weekday(dates: Dates) -> NDArray[np.int64]:
    """0 for Monday."""
    return (dates.astype("datetime64[D]").astype(np.int64) + 3) % 7


@lru_cache(maxsize=256)
def _types_in_year(code: str, year: int) -> NDArray[np.int8]:
    """Return the `DayType` of each day of a year. Weekends differ by region, and have moved."""
    known = _holidays(code, [year])
    days = np.arange(f"{year:04}", f"{year + 1:04}", dtype="M8[D]").tolist()
    types = np.array([not known.is_working_day(day) for day in days], np.int8)
    types[[day in known for day in days]] = DayType.HOLIDAY
    return types


@cache
def _last_make_up_year(code: str) -> int | None:
    """Return the last year with known make-up workdays, if they are decreed every year."""
    if not _holidays(code, ()).has_substituted_holidays:
        return None
    years = {day.year for day in _holidays(code, range(2015, 2050)).weekend_workdays}
    last = max(years, default=0)
    return last if years.issuperset(range(last + 1 - _MAKE_UP_YEARS_RUNNING, last)) else None


class Calendar(Settings):
    """A place's days off and seasons. With no country: weekends only, and northern seasons."""

    country: Country | None = None
    hemisphere: Literal["north", "south"] | None = None

    @property
    def southern(self) -> bool:
        if self.hemisphere:
            return self.hemisphere == "south"
        return (self.country or "")[:2] in _SOUTHERN

    def day_types(self, dates: Dates) -> NDArray[np.int8]:
        """Return each date's `DayType`. Warns of years whose make-up workdays are not yet known."""
        if not self.country or not len(dates):
            return (weekday(dates) >= 5).astype(np.int8)
        first, last = (day.astype("M8[Y]").astype(int) + 1970 for day in (dates.min(), dates.max()))
        if (known_until := _last_make_up_year(self.country)) and last > known_until:
            unknown = phrase("make_up_days_unknown", country=self.country, year=known_until)
            warnings.warn(UserWarning(unknown), stacklevel=1)  # one place, so it is shown once
        types = [_types_in_year(self.country, year) for year in range(first, last + 1)]
        days_in = dates.astype("M8[D]") - np.datetime64(f"{first:04}-01-01")
        return np.concatenate(types)[days_in.astype(int)]

    def is_working_day(self, dates: Dates) -> NDArray[np.bool_]:
        return self.day_types(dates) == DayType.WORKING

    def seasons(self, dates: Dates) -> NDArray[np.int8]:
        """Each date's index into `SEASONS`. The northern winter is December to February."""
        return ((month_of_year(dates) // 3 + 2 * self.southern) % 4).astype(np.int8)
