"""What only the data as a whole can settle: registers, bills, end stamps and the period.

Each bucket tallies evidence and goes ahead on its own tally. If the sum of all tallies leads
to other conventions, that bucket is done again. So the result never depends on the split.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from loadflock.arrays import Mask
from loadflock.meters.reading.assemble.intervals import Spacing
from loadflock.meters.reading.assemble.registers import restarts_at
from loadflock.meters.reading.assemble.series import Ints, Readings, SeriesTable
from loadflock.meters.reading.layout.vocabulary import unit_named
from loadflock.meters.reading.records import DAY, HOUR, Mark

_STRAY_GAP_DAYS = 366
# Read as use per interval, a register gives more than this in a day.
_LARGE_DAILY_KWH = 150
_LEAST_DIAL_KWH = 50
# Use may rise from spring to summer, but not for so many months.
_LEAST_RISING_MONTHS = 8


@dataclass
class Evidence:
    votes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by family and question
    meters_at: Counter[int] = field(default_factory=Counter)  # by their finest interval
    stretches: Counter[tuple[int, int]] = field(default_factory=Counter)  # readings, by days
    totals: Counter[str] = field(default_factory=Counter)
    # By family and sign: the kWh of what is not named export, at night where hours are known.
    signs: Counter[tuple[str, bool]] = field(default_factory=Counter)

    @classmethod
    def of_all(cls, tallies: Iterable[Self]) -> Self:
        total = cls()
        for other in tallies:
            for name, tally in vars(total).items():
                tally.update(getattr(other, name))
        return total

    def add_votes(self, table: SeriesTable, votes: dict[str, np.ndarray]) -> None:
        """Add each series' answer to each question to its family's."""
        for question, counts in votes.items():
            by_channel = np.bincount(table.channel, counts, len(table.channels))
            for channel in np.unique(table.channel).tolist():
                self.votes[table.channels[channel].family, question] += int(by_channel[channel])

    def periodic_families(self) -> frozenset[str]:
        """The kinds of file that hold bills. A lone reading shows that only beside daily ones."""
        votes = self.votes
        return frozenset(
            family
            for family, _ in votes
            if 10
            * (votes[family, "bills"] + votes[family, "lone_bills"] * bool(votes[family, "dense"]))
            > votes[family, "dense"]
        )


@dataclass(frozen=True)
class Conventions:
    cumulative: frozenset[str]
    end_stamped: frozenset[str]
    periodic: frozenset[str]
    typical_seconds: int  # of the meters that are read daily or more often
    first_day: int
    last_day: int

    @classmethod
    def from_evidence(cls, evidence: Evidence) -> Self:
        votes, families = evidence.votes, {family for family, _ in evidence.votes}
        registers = {f for f in families if votes[f, "register"] > max(4, 3 * votes[f, "interval"])}
        ends = {
            f for f in families if votes[f, "end"] > max(votes[f, "start"], votes[f, "unclear"] / 4)
        }
        by_count = sorted(evidence.meters_at, key=lambda at: (-evidence.meters_at[at], at))
        by_count = [seconds for seconds in by_count if seconds <= DAY]
        typical = by_count[0] if by_count else HOUR if evidence.totals["off_midnight"] else DAY
        kinds = frozenset(registers), frozenset(ends), evidence.periodic_families()
        return cls(*kinds, typical, *_period(evidence.stretches))

    def differ(self, other: Self, evidence: Evidence) -> bool:
        """Whether the bucket that gave `evidence` would come out differently under the two."""
        families = {family for family, _ in evidence.votes}
        days = [day for stretch in evidence.stretches for day in stretch] or [0]

        def bearing(own: Self) -> tuple[object, ...]:
            typical = own.typical_seconds if evidence.totals["unspaced_series"] else None
            period = max(own.first_day, min(days)), min(own.last_day, max(days))
            shared = own.cumulative & families, own.end_stamped & families
            periodic = own.periodic & families if evidence.totals["sparse_series"] else None
            return shared, typical, periodic, period

        return bearing(self) != bearing(other)


def _period(stretches: Counter[tuple[int, int]]) -> tuple[int, int]:
    """The first and last day, leaving out a few readings that lie over a year from all others."""
    clusters: list[list[int]] = []
    for (first, last), count in sorted(stretches.items()):
        if not clusters or first - clusters[-1][1] > _STRAY_GAP_DAYS:
            clusters.append([first, last, 0])
        clusters[-1][1:] = max(last, clusters[-1][1]), count + clusters[-1][2]
    most = max((count for _, _, count in clusters), default=0)
    kept = [c for c in clusters if c[1] - c[0] > 3 or c[2] > 0.1 * most]
    return (kept[0][0], kept[-1][1]) if kept else (0, 0)


@dataclass(frozen=True)
class Trend:
    """Whether each series climbs as a register does."""

    rises: Ints
    falls: Ints
    climbs: Mask
    is_large: Mask
    restarts_daily: Mask
    # It stands far above its changes, as a dial does, but runs backwards too: a net register.
    runs_both_ways: Mask

    @classmethod
    def of(cls, readings: Readings, table: SeriesTable, seconds: Ints) -> Self:
        change = readings.to_next(readings.value)
        rises, falls = readings.count(change > 0), readings.count(change < 0)
        is_energy = table.each(lambda channel: not unit_named(channel.unit).is_power)
        steady = is_energy & (falls <= np.maximum(1, 0.1 * rises)) & (rises > falls)
        both_ways = is_energy & (seconds <= DAY) & _is_two_way_dial(readings, table, rises, falls)
        if not steady.any():
            return cls(rises, falls, steady, steady, steady, both_ways)
        days = readings.per_series(np.add, readings.to_next(readings.time)) / DAY
        mean = readings.per_series(np.add, readings.value) / np.maximum(readings.counts, 1)
        log_rises = readings.per_series(np.add, np.log(np.where(change > 0, change, 1)))
        rise = np.exp(log_rises / np.maximum(rises, 1))
        daily_kwh = mean * table.each(lambda c: unit_named(c.unit).scale) * DAY / seconds
        is_large = (daily_kwh > _LARGE_DAILY_KWH) & (mean > 0)
        # A dial behind a transformer shows small numbers, but never one that falls.
        is_geared = (daily_kwh * table.multiplier > _LARGE_DAILY_KWH) & (falls == 0) & (rises > 5)
        restarts = steady & (days > 1.5) & (seconds < DAY)
        restarts &= readings.count(restarts_at(readings)) >= np.maximum(days - 1, 1) * 0.8
        # A test pattern rises evenly. A home's total for the day so far does not.
        is_uneven = readings.per_series(np.add, change.clip(0)) > 1.02 * rises * rise
        # A ramp from zero through one day may be either, so it needs a high level to count.
        is_high = (is_large | is_geared) & (mean > 0.6 * rises * rise + 15 * rise)
        is_long = (rises >= 12) & (days >= 1) & (is_large | (seconds < DAY))
        climbs = steady & ~restarts & (is_high | is_long)
        climbs = np.where(seconds > DAY, (falls == 0) & (rises >= _LEAST_RISING_MONTHS), climbs)
        return cls(rises, falls, climbs, is_large, restarts & is_uneven, both_ways)

    @property
    def is_surely_register(self) -> Mask:
        return self.climbs & self.is_large & (self.rises >= 48)

    @property
    def is_surely_not(self) -> Mask:
        return (self.falls >= 4) & (3 * self.falls > self.rises) & ~self.runs_both_ways


def _is_two_way_dial(readings: Readings, table: SeriesTable, rises: Ints, falls: Ints) -> Mask:
    """Series that only fall, or often fall and are far larger than their changes, as no use is."""
    level = np.zeros(readings.series_count)
    level[readings.present] = np.abs(readings.value[readings.firsts])
    is_high = level * table.each(lambda c: unit_named(c.unit).scale) > _LEAST_DIAL_KWH
    if not (is_high := is_high & (3 * falls > rises) & (rises + falls >= 12)).any():
        return is_high
    travel = readings.per_series(np.add, np.abs(readings.to_next(readings.value)))
    least_ratio = np.where(table.each(lambda channel: channel.named_register), 150, 2000)
    is_countdown = (falls >= 48) & (falls > 10 * rises)
    return is_high & (is_countdown | (level * (rises + falls) > least_ratio * travel))


def gather_evidence(
    evidence: Evidence,
    readings: Readings,
    table: SeriesTable,
    spacing: Spacing,
    trend: Trend,
    stamps: dict[str, np.ndarray],
) -> None:
    """Add to `evidence`. `readings` are those that have a value."""
    moves = trend.rises + trend.falls
    is_energy = table.each(lambda channel: not unit_named(channel.unit).is_power)
    falling = moves * ~trend.climbs * is_energy * (trend.falls > 0)
    votes = {"register": trend.rises * trend.climbs, "interval": falling, **stamps}
    evidence.add_votes(table, votes)
    _tally_intervals(evidence, readings, table, spacing)
    _tally_stretches(evidence, readings)
    evidence.totals.update(
        readings=len(readings),
        readings_in_daily_ramps=int(readings.counts[trend.restarts_daily].sum()),
        gaps=spacing.gaps,
        gaps_of_weeks=spacing.gaps_of_weeks,
        unspaced_series=int((spacing.own == 0).sum()),
        off_midnight=int((readings.local[readings.lasts] % DAY != 0).sum()),
    )


def stamp_votes(readings: Readings, seconds: Ints) -> dict[str, np.ndarray]:
    """End stamps run from 00:15 to midnight, or are written as 24:00 or 23:59.

    A series is `sure` if both its first and its last stamp show the same end.
    """
    first, last = np.zeros((2, readings.series_count), np.int64)
    first[readings.present] = (readings.local[readings.firsts] + 30) // 60 * 60 % DAY
    last[readings.present] = (readings.local[readings.lasts] + 30) // 60 * 60 % DAY
    first[readings.present] *= ~readings.marked(Mark.FROM_MIDNIGHT)[readings.firsts]
    counted = (readings.counts > 1) & (seconds < DAY)
    closes = readings.count(readings.marked(Mark.CLOSES_DAY)) > 0
    closes &= (first > 0) | (seconds == DAY)
    is_late = (seconds >= 300) & ((first + 60) % seconds == 0)
    runs_to_midnight = (first == seconds) & (last == 0)
    end = closes | (counted & (is_late | runs_to_midnight))
    start = counted & ~end & ((first == 0) | (last == DAY - seconds))
    sure = counted & (runs_to_midnight | ((first == 0) & (last == DAY - seconds)))
    return {"end": end, "start": start, "unclear": counted & ~end & ~start, "sure": sure}


def _tally_intervals(
    evidence: Evidence, readings: Readings, table: SeriesTable, spacing: Spacing
) -> None:
    """A meter counts by its finest series, since a coarser one only repeats it."""
    unknown = np.iinfo(np.int64).max
    own = np.where((readings.counts > 0) & (spacing.own > 0), spacing.own, unknown)
    finest = np.minimum.reduceat(own, np.searchsorted(table.meter, np.arange(len(table.ids))))
    evidence.meters_at.update(finest[finest < unknown].tolist())


def _tally_stretches(evidence: Evidence, readings: Readings) -> None:
    far = _STRAY_GAP_DAYS * DAY
    lasts = np.flatnonzero(readings.to_next(readings.time, at_end=far + 1) > far)
    firsts = np.r_[0, lasts[:-1] + 1][: len(lasts)]
    days = readings.time[firsts] // DAY << 32 | readings.time[lasts] // DAY
    keys, stretch = np.unique(days, return_inverse=True)
    for key, count in zip(keys.tolist(), np.bincount(stretch, lasts - firsts + 1), strict=True):
        evidence.stretches[key >> 32, key & 0xFFFFFFFF] += int(count)
