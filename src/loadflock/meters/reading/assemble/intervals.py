"""How long each reading lasts, from the spacing of the stamps."""

from dataclasses import dataclass, replace

import numpy as np

from loadflock.arrays import Mask
from loadflock.meters.findings import Notes
from loadflock.meters.reading.assemble.series import Ints, Readings, SeriesTable, run_starts
from loadflock.meters.reading.records import DAY, HOUR
from loadflock.tables.parsing.cells import Codes

_MINUTES = (1, 2, 3, 5, 6, 10, 12, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)
USUAL_SECONDS = np.array([1, 2, 3, 4, 5, 6, 10, 15, 20, 30, *(60 * m for m in _MINUTES)])
_TOLERANCE = 0.09
# So many equal gaps in a row are an interval, and not a pattern of missing readings.
_SETTLED_RUN = 12
_QUARTER_HOUR = 900


def nearest_usual(gaps: Ints) -> Ints:
    """The usual interval that each gap stands for, or 0."""
    midpoints = np.sqrt(USUAL_SECONDS[1:] * USUAL_SECONDS[:-1].astype(float))
    nearest = USUAL_SECONDS[np.searchsorted(midpoints, gaps)]
    return np.where(np.abs(gaps - nearest) <= _TOLERANCE * nearest, nearest, 0)


@dataclass(frozen=True)
class Spacing:
    """Runs of readings that are equally far from the next, and what they say of each series."""

    run_series: Codes
    run_length: Codes
    run_seconds: Ints  # the interval of a settled run, else 0
    own: Ints  # each series' most common interval; 0 if it has too few readings to tell
    closest: Ints  # each series' smallest usual gap; DAY if it has none
    # Loggers that write on a change, or every few seconds, keep no interval.
    irregular: Mask
    gaps: int
    gaps_of_weeks: int

    @classmethod
    def of(cls, readings: Readings, stated: Ints) -> "Spacing":
        gaps = readings.to_next(readings.time, at_end=-1 - readings.present)
        starts = run_starts(gaps)
        series, lengths = readings.series[starts], np.diff(starts, append=len(gaps))
        judged = (gaps[starts] > 0) & (stated[series] == 0)
        sparse = lengths[judged & (gaps[starts] >= 6 * DAY)].sum()
        off_grid = np.bincount(series, lengths * (gaps[starts] % 300 != 0) * judged, len(stated))
        total, seconds = lengths[judged].sum(), nearest_usual(gaps[starts])
        joined = run_starts(seconds, series)
        series, seconds, lengths = series[joined], seconds[joined], np.add.reduceat(lengths, joined)
        own, share, closest = _most_common(series, seconds, lengths, readings.counts)
        irregular = (share < 0.5) & (off_grid > 0.5 * readings.counts)
        irregular &= readings.counts > _SETTLED_RUN
        own = np.where(stated > 0, stated, np.where(irregular, _QUARTER_HOUR, own))
        is_open = ((stated == 0) & ~irregular)[series]
        settled = seconds * ((lengths >= _SETTLED_RUN) & (seconds <= HOUR) & is_open)
        return cls(series, lengths, settled, own, closest, irregular, int(total), int(sparse))

    def per_series(self, typical: int) -> Ints:
        return np.where(self.own > 0, self.own, np.minimum(self.closest, typical))

    def per_run(self, typical: int) -> Ints:
        """A run that settles nothing takes the interval before it, or else the one after."""
        seconds = self.per_series(typical)[self.run_series]
        settled = np.flatnonzero(self.run_seconds)
        if len(settled):
            after = np.searchsorted(settled, np.arange(len(seconds)), side="right")
            for neighbour in (np.minimum(after, len(settled) - 1), np.maximum(after - 1, 0)):
                is_kin = self.run_series[settled[neighbour]] == self.run_series
                seconds = np.where(is_kin, self.run_seconds[settled[neighbour]], seconds)
        return seconds

    def per_reading(self, readings: Readings, typical: int, end_stamped: Mask) -> Ints | int:
        """One number, where that serves for all."""
        per_run = self.per_run(typical)
        if (per_run == per_run[0]).all():
            return int(per_run[0])
        ahead = np.repeat(per_run, self.run_length)
        behind = np.roll(ahead, 1)
        behind[readings.firsts] = ahead[readings.firsts]
        return np.where(end_stamped[readings.series], behind, ahead)


def _most_common(
    series: Codes, seconds: Ints, lengths: Codes, counts: Codes
) -> tuple[Ints, np.ndarray, Ints]:
    """Each series' commonest usual gap, that gap's share of all, and its smallest."""
    kinds, kind = np.unique(np.where(seconds > 0, seconds, DAY), return_inverse=True)
    cells, shape = series * len(kinds) + kind, (len(counts), len(kinds))
    tally = np.bincount(cells, lengths * (seconds > 0), shape[0] * shape[1]).reshape(shape)
    most = tally.max(axis=1)
    closest = np.where(most > 0, kinds[(tally > 0).argmax(axis=1)], DAY)
    is_shown = (most >= 3) | ((most > 0) & (closest == DAY))
    return kinds[tally.argmax(axis=1)] * is_shown, most / np.maximum(counts - 1, 1), closest


# A pattern of empty cells that lasts this long is no run of bad luck.
_SETTLED_SECONDS = 22 * HOUR
_PACKED_COUNTS = (24, 48)


def without_padding(readings: Readings, table: SeriesTable, notes: Notes) -> tuple[Readings, Ints]:
    """The readings, and each series' interval where its headings still state that, or else 0."""
    stated = table.each(lambda channel: channel.seconds)
    _blank_padding_zeros(readings, table, stated, notes)
    has_value = ~np.isnan(readings.value)
    empty = np.bincount(readings.series[~has_value], minlength=len(table))
    is_suspect = (empty >= _SETTLED_SECONDS // HOUR) & (empty < readings.counts)
    if not is_suspect.any():
        return readings, stated
    examined = has_value & is_suspect[readings.series]
    valued = readings.take(examined)
    spaced = _spaced_interval(valued, np.flatnonzero(examined))
    packed = _packed_interval(valued, stated * table.each(lambda channel: channel.is_numbered))
    is_padded = (spaced > 0) | (packed > 0)
    if not is_padded.any():
        return readings, stated
    marks_start = table.each(lambda channel: channel.stamps in ("fixed", "start"))
    time = readings.time.copy()
    time[examined] += _to_interval_start(valued, spaced * marks_start, stated)
    stretch = np.maximum(packed // np.maximum(stated, 1) - 1, 0)
    time[examined] += valued.local % DAY * stretch[valued.series]
    kept: Mask = has_value | ~is_padded[readings.series]
    return replace(readings, time=time).take(kept), np.where(is_padded, packed, stated)


def _blank_padding_zeros(
    readings: Readings, table: SeriesTable, stated: Ints, notes: Notes
) -> None:
    """Where only one cell in each hour or half hour is ever above zero, the others are padding."""
    is_suspect = readings.count(readings.value == 0) >= np.maximum(24, 0.05 * readings.counts)
    if not is_suspect.any():
        return
    at = np.flatnonzero((is_suspect & table.each(lambda c: not c.part))[readings.series])
    if not len(at):
        return
    local, series, used = readings.local[at], readings.series[at], np.abs(readings.value[at]) > 0
    days = run_starts(series, local // DAY)
    day = np.repeat(np.arange(len(days)), np.diff(days, append=len(at)))
    count, padding = np.add.reduceat(used, days, dtype=np.intp), np.zeros(len(at), np.bool_)
    for seconds in (HOUR // 2, HOUR):
        place = local % seconds
        first = np.minimum.reduceat(np.where(used, place, DAY), days)
        last = np.maximum.reduceat(place * used, days)
        is_padded = (first == last) & (count >= 0.75 * DAY / seconds)
        padding |= is_padded[day] & (place != first[day])
    # In a numbered form, such a meter may fill the first 24 or 48 cells.
    number = local % DAY // np.maximum(stated[series], 1) + 1
    highest = np.zeros(len(table), np.int64)
    np.maximum.at(highest, series[used], number[used])
    is_form = table.each(lambda channel: channel.is_numbered and channel.flow == "import")
    is_packed, filled = (np.isin(highest, _PACKED_COUNTS) & is_form)[series], highest[series]
    padding |= is_packed & (number > filled) & (count[day] > 0.75 * filled)
    padded = at[padding & (readings.value[at] == 0)]
    firsts = padded[run_starts(readings.series[padded])]
    notes.add("padded", len(firsts), readings.described(table, firsts))
    readings.value[padded] = np.nan


def _spaced_interval(valued: Readings, positions: Ints) -> Ints:
    """For series with a value in every second or fourth cell, the time between values; else 0."""
    gaps = valued.to_next(valued.time) * (valued.to_next(positions) > 1)
    starts = run_starts(gaps)
    lasting = gaps[starts] * np.diff(starts, append=len(gaps))
    settled = starts[(lasting >= _SETTLED_SECONDS) & (gaps[starts] <= HOUR)]
    seconds = np.zeros(valued.series_count, np.int64)
    np.maximum.at(seconds, valued.series[settled], gaps[settled])
    return seconds


def _to_interval_start(valued: Readings, spaced: Ints, stated: Ints) -> Ints:
    """An hour's value may stand in the last of its four cells. How far back the first one is."""
    seconds, step = spaced[valued.series], stated[valued.series]
    since = np.roll(valued.to_next(valued.time, at_end=DAY), 1)
    into = valued.local % np.maximum(seconds, 1)
    return -into * ((into + step == seconds) & (since >= seconds))


def _packed_interval(valued: Readings, step: Ints) -> Ints:
    """For series that fill P1 to P24 of 96 day after day, and never more, the true interval."""
    seconds = np.zeros(valued.series_count, np.int64)
    if step.any():
        number = valued.local % DAY // np.maximum(step, 1)[valued.series] + 1
        highest = valued.per_series(np.maximum, number, np.int64)
        is_usual = valued.count(number == highest[valued.series]) > 1
        fits = np.isin(highest, _PACKED_COUNTS) & is_usual & (step > 0) & (highest * step < DAY)
        seconds[fits] = DAY // highest[fits]
    return seconds
