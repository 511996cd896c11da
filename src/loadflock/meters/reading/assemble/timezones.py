"""Time zones, and the nights on which clocks change."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Mask
from loadflock.meters.reading.assemble.series import Readings
from loadflock.meters.reading.records import DAY, EARLIEST, EXTRA_HOUR, HOUR, LATEST, Mark, Records

Seconds = NDArray[np.int64]

# With no time zone given, a repeated or missing hour is recognised on these zones' nights.
_LIKELY_ZONES = ["Europe/London", "Europe/Paris", "Europe/Helsinki", "America/New_York"]
_LIKELY_ZONES += ["Australia/Sydney", "Pacific/Auckland"]
_YEAR = 365 * DAY


# Hours ahead of UTC, by the names that stamps give them.
_ZONE_NAMES = (
    "HST -10 AKST -9 AKDT -8 PST -8 PDT -7 MST -7 MDT -6 CST -6 CDT -5 EST -5 EDT -4 AST -4 ADT -3 "
    "WET 0 WEST 1 CET 1 MEZ 1 CEST 2 MESZ 2 EET 2 EEST 3 JST 9 AWST 8 ACST 9.5 ACDT 10.5 AEST 10 "
    "AEDT 11 NZST 12 NZDT 13"
)


@cache
def _rules(zone: str) -> ZoneInfo:
    """From the tzdata package, which is often newer than the system's rules."""
    with (files("tzdata.zoneinfo") / zone).open("rb") as file:
        return ZoneInfo.from_file(file, zone)


@cache
def abbreviations(zone: str) -> dict[str, str]:
    """The offset that each name stands for. The zone's own come first: in Shanghai, CST is +8."""
    seasons = [datetime(2024, month, 15, tzinfo=_rules(zone)) for month in (1, 7)]
    pairs = zip(_ZONE_NAMES.split()[::2], map(float, _ZONE_NAMES.split()[1::2]), strict=True)
    known = {name: f"{int(hours):+03}{int(hours % 1 * 60):02}" for name, hours in pairs}
    return known | {f"{moment:%Z}": f"{moment:%z}" for moment in seasons}


def _offset(zone: str, moment: int) -> int:
    ahead = datetime.fromtimestamp(moment, _rules(zone)).utcoffset()
    return int(ahead.total_seconds()) if ahead else 0


@cache
def _changes_in(zone: str, year: int) -> list[tuple[int, int, int]]:
    """The moment of each change, with the offsets before and after. `year` counts from 1970."""
    changes = []
    for early in range(year * _YEAR, (year + 1) * _YEAR, 5 * DAY):
        late = early + 5 * DAY
        before, after = _offset(zone, early), _offset(zone, late)
        while before != after and late - early > 1:
            middle = (early + late) // 2
            early, late = (middle, late) if _offset(zone, middle) == before else (early, middle)
        if before != after:
            changes.append((late, before, after))
    return changes


def _changes(zone: str, times: NDArray[Any]) -> Seconds:
    first, last = (int(np.clip(t, EARLIEST, LATEST)) for t in (times.min(), times.max()))
    years = range((first - DAY) // _YEAR, (last + DAY) // _YEAR + 1)
    return np.array([c for year in years for c in _changes_in(zone, year)], np.int64).reshape(-1, 3)


def offsets_in(zone: str, utc: NDArray[Any]) -> Seconds:
    """How far the zone's clocks are ahead of UTC at each moment."""
    changes = _changes(zone, utc)
    at_first = changes[0, 1] if len(changes) else _offset(zone, int(utc.min()))
    return np.r_[at_first, changes[:, 2]][np.searchsorted(changes[:, 0], utc, side="right")]


def move_to_zone(records: Records, zone: str) -> None:
    """Give the zone's own offsets to the records that state any."""
    zoned = records["marks"] & Mark.ZONED.value != 0
    if zoned.any():
        written = records["time"] + 60 * records["offset_minutes"].astype(np.int64)
        records["marks"][zoned & (written % DAY == 0)] |= Mark.FROM_MIDNIGHT.value
        records["offset_minutes"][zoned] = offsets_in(zone, records["time"][zoned]) // 60


def changing_hours(zone: str | None, times: NDArray[Any], *, repeated: bool) -> Seconds:
    """When, by the local clock, each repeated or skipped hour starts around `times`."""
    changes = np.concatenate([_changes(z, times) for z in ([zone] if zone else _LIKELY_ZONES)])
    shifts = changes[:, 2] - changes[:, 1]
    moment, before, after = changes[shifts == (-HOUR if repeated else HOUR)].T
    return np.unique(moment + np.minimum(before, after))


def by_the_clock(readings: Readings, is_numbered: Mask, zone: str | None) -> Readings:
    """Numbered slots run on through a change of clocks: of 25 hours, the 20th starts at 18:00."""
    if not is_numbered.any():
        return readings
    time, marks, moved = readings.time.copy(), readings.marks.copy(), False
    numbered = is_numbered[readings.series] & ~np.isnan(readings.value)
    for repeated in (True, False):
        hours = changing_hours(zone, time, repeated=repeated)
        for midnight in np.unique(hours // DAY * DAY).tolist():
            at = np.flatnonzero(numbered & (time >= midnight) & (time < midnight + DAY))
            hour = int(np.median(hours[hours // DAY * DAY == midnight])) - midnight
            series, since = readings.series[at], time[at] - midnight
            is_extra = marks[at] & Mark.REPEAT.value != 0
            if repeated:
                since = np.where(is_extra, since - EXTRA_HOUR + DAY, since)
                shifts = np.isin(series, series[is_extra]) & (since >= hour + HOUR)
                marks[at] &= ~np.uint8(Mark.REPEAT)
                marks[at[shifts & (since < hour + 2 * HOUR)]] |= Mark.REPEAT.value
            else:
                last_hour = np.zeros(readings.series_count, np.int64)
                np.maximum.at(last_hour, series, since // HOUR)
                skips = ~np.isin(series, series[since // HOUR == hour // HOUR])
                shifts = (last_hour[series] == 22) & ~skips & (since >= hour)
            time[at[shifts]] = midnight + since[shifts] + (-HOUR if repeated else HOUR)
            moved |= bool(shifts.any())
    return replace(readings, time=time, marks=marks).in_order() if moved else readings
