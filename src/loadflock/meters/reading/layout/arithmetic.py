"""What the numbers of a sample show: which stream is a sum, a difference or a register's rise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.meters.reading.layout.vocabulary import Meaning, unit_named, words
from loadflock.meters.reading.records import DAY, HOUR, MONTH, Role

# A relation holds if this share of the readings bear it out. The rest may be faults.
_AGREEING = 0.9
_MOST_PARTS, _MOST_SUBSETS = 5, 2000
_NIGHT = [22, 23, 0, 1, 2, 3]


@dataclass
class Axis:
    """The meters and times at which a sample has readings, sorted by meter and then time."""

    meter: np.ndarray
    local: np.ndarray
    multiplier: Floats
    unit: str = "kWh"  # of most streams, and so taken for comparisons of those that state none

    @cached_property
    def days(self) -> np.ndarray:
        """A number for each meter's day."""
        return np.unique(self.meter << 20 | self.local // DAY, return_inverse=True)[1]

    def by_hour(self, kwh: Floats) -> Floats:
        return np.bincount(self.local % DAY // HOUR, np.abs(np.nan_to_num(kwh)), 24).astype(float)


@dataclass(eq=False)
class Stream:
    """The numbers of one column, in the rows with one label, on one kind of sheet."""

    table: Any  # the group of sheets that holds it
    key: Any
    column: str
    labels: tuple[str, ...]
    meaning: Meaning
    axis: Axis = field(repr=False)
    values: Floats = field(repr=False)  # at each point of the axis, or NaN
    is_foreign: bool = False  # its label means nothing to us
    is_nameless: bool = False  # its heading means nothing to us, and another does
    is_stated_period: bool = False  # its rows or headings name months or billing periods
    is_given: bool = False  # the user said what it is
    unwanted_as: tuple[str, ...] = ()  # the flows for which the user named other columns
    learnt: tuple[str, Sequence["Stream"]] | None = None  # evidence from other streams
    role: Role | None = None
    is_read: bool = False

    @property
    def name(self) -> str:
        return " / ".join(filter(None, [self.column, *self.labels]))

    @property
    def is_named(self) -> bool:
        """Whether its own heading says that it holds readings."""
        return self.table.layout.values[self.key.values].is_named

    @cached_property
    def present(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def gaps(self) -> Floats:
        """Seconds from each of its readings but the last to the next; infinite between meters."""
        meter, local = self.axis.meter[self.present], self.axis.local[self.present]
        return np.where(np.diff(meter) == 0, np.diff(local), np.inf)

    @cached_property
    def hours(self) -> float:
        """Its usual interval."""
        within = self.gaps[np.isfinite(self.gaps)]
        if len(within) and np.median(within) >= 6 * DAY:
            return float(np.median(within)) / HOUR
        if self.is_stated_period and not len(within):
            return MONTH / HOUR
        return min(float(np.median(self.gaps)) / HOUR, 24) if len(self.gaps) else 24

    @cached_property
    def rise(self) -> Floats:
        """From each reading to the next of the same meter, if that is not far off."""
        rise, at = np.full(len(self.values), np.nan), np.flatnonzero(self.present)
        is_near = self.gaps <= 3 * self.hours * HOUR
        rise[at[:-1]] = np.where(is_near, np.diff(self.values[at]), np.nan)
        return rise

    @cached_property
    def climbs(self) -> bool:
        """Whether it is a register: by its name unless it often falls, or by its steady climb."""
        rises, falls = (self.rise > 0).sum(), (self.rise < 0).sum()
        if self.meaning.is_gain or self.meaning.is_power or falls > 0.1 * rises:
            return False
        if self.hours > 24:
            return self.meaning.is_register or self._climbs_by_month(int(rises), int(falls))
        level = np.median(self.values[self.present]) if self.present.sum() > 4 else 0
        if rises < 4:  # a dial may stand still, but far above any interval's use
            scale = unit_named(self.unit).scale
            return self.meaning.is_register or (self.meaning.is_electric and level * scale > 50)
        return self.meaning.is_register or bool(level > 5 * np.median(self.rise[self.rise > 0]))

    def _climbs_by_month(self, rises: int, falls: int) -> bool:
        """Use too may rise from spring to summer, so what is named as use must climb for a year."""
        if falls > 0.02 * rises or not rises:
            return False
        each = rises / len(np.unique(self.axis.meter[self.rise > 0]))
        if words("use").occur_in(self.name):
            return each > 10
        return words("dial").occur_in(self.name) or each >= 5 or (each >= 2 and rises >= 20)

    @property
    def is_dial(self) -> bool:
        return self.climbs or self.meaning.is_gain

    @cached_property
    def is_idle(self) -> bool:
        return not np.nan_to_num(self.rise if self.climbs else self.values).any()

    @property
    def is_signed(self) -> bool:
        return bool(not self.climbs and (self.values < 0).any() and (self.values > 0).any())

    @property
    def unit(self) -> str:
        return self.meaning.unit or self.meaning.implied_unit or self.axis.unit

    @property
    def scale(self) -> Floats:
        """From each value to kWh."""
        return unit_named(self.unit).to_kwh(self.hours) * self.axis.multiplier**self.is_dial

    @property
    def kwh(self) -> Floats:
        values = np.where(self.rise < 0, np.nan, self.rise) if self.climbs else self.values
        return values * self.scale

    @cached_property
    def step(self) -> float:
        """How far rounding may have moved a value, or a register's rise."""
        some = self.values[self.present][:500]
        digits = next((d for d in range(6) if np.allclose(some, some.round(d), 0, 1e-9)), 6)
        return 10.0**-digits * (1.01 if self.is_dial else 0.51)

    @cached_property
    def is_daytime(self) -> bool:
        """Whether the sample shows that it all but stops at night, as solar output does."""
        has_nights = self.axis.by_hour(np.ones(len(self.values)))[_NIGHT].sum() > 3
        return bool(self.hours <= 3 and has_nights and is_dark(self.axis.by_hour(self.kwh)))

    @cached_property
    def is_steady(self) -> bool:
        """Whether it stays the same through each day or, in daily data, for each meter."""
        rise = self.rise[(np.diff(self.axis.days, append=-1) == 0) | (self.hours > 12)]
        return not np.isnan(rise).all() and (rise == 0).sum() > 20 * (np.abs(rise) > 0).sum()


def agree(a: Floats, b: Floats, rounding: Floats | float, share: float = _AGREEING) -> bool:
    """Whether two series are equal but for rounding, where both have readings and either use."""
    judged = ~np.isnan(a + b) & ((a != 0) | (b != 0))
    gap, size = (a - b)[judged], np.abs(a[judged])
    slack = np.broadcast_to(rounding, a.shape)[judged] + 0.005 * size
    close = np.abs(gap) <= slack
    if len(gap) < 2 or close.mean() < share:
        return False
    # Rounding errors cancel, so coarse numbers must also agree on the whole.
    return bool(abs(gap[close].sum()) <= 0.02 * size[close].sum() + np.hypot.reduce(slack[close]))


def total_of(streams: Sequence[Stream]) -> Floats:
    """The kWh of streams that may take turns; NaN where none has a reading."""
    kwh = np.array([stream.kwh for stream in streams])
    return np.where(np.isnan(kwh).all(axis=0), np.nan, np.nansum(kwh, axis=0))


def rounding_of(streams: Sequence[Stream]) -> Floats:
    return np.sum([stream.step * stream.scale for stream in streams], axis=0)


def is_sum(whole: Stream, parts: Sequence[Stream], share: float = _AGREEING) -> bool:
    return agree(whole.kwh, total_of(parts), rounding_of([whole, *parts]), share)


def is_difference(net: Stream, taken: Sequence[Stream], sent: Sequence[Stream]) -> bool:
    difference = np.abs(total_of(taken)) - np.abs(total_of(sent))
    return not {*taken} & {*sent} and agree(net.kwh, difference, rounding_of([net, *taken, *sent]))


def is_copy(stream: Stream, others: Sequence[Stream]) -> bool:
    """Whether it equals the others, or is of another form and has their total."""
    first = others[0]
    differs = (stream.is_dial, stream.meaning.is_power) != (first.is_dial, first.meaning.is_power)
    differs |= 1.5 * stream.present.sum() < first.present.sum()
    return is_sum(stream, others) or (differs and abs(ratio_of(stream, others) - 1) < 0.05)


def is_within(part: Stream, wholes: Sequence[Stream]) -> bool:
    """Whether a stream is nearly never more than the others together."""
    over = part.kwh - total_of(wholes) - rounding_of([part, *wholes])
    return bool((over > 0).sum() <= 0.02 * (part.kwh != 0)[~np.isnan(over)].sum())


def ratio_of(stream: Stream, others: Sequence[Stream]) -> float:
    """A stream's energy over that of the others, on the days that both have."""
    kwh = np.abs(np.nan_to_num([stream.kwh, total_of(others)]))
    own, theirs = (np.bincount(stream.axis.days, row) for row in kwh)
    both = (own > 0) & (theirs > 0)
    return float(own[both].sum() / theirs[both].sum()) if both.any() else np.nan


def displaces(sent: Stream, taken: Sequence[Stream]) -> bool:
    """Whether the others fall away while a stream flows, as import does beside export."""
    kwh, use = np.abs(np.nan_to_num([sent.kwh, total_of(taken)]))
    return bool((use * kwh).sum() * (kwh == 0).sum() < 0.3 * kwh.sum() * use[kwh == 0].sum())


def follows_sun(kwh: Floats) -> Mask:
    """Which rows of 24 hourly sums swell towards noon and fade, with next to nothing at night.

    A day rate or a shop also stops at night, but starts and ends abruptly, and is flat between.
    """
    top, is_on = kwh.max(axis=1), kwh > 0.02 * kwh.max(axis=1, keepdims=True)
    edges = np.c_[is_on.argmax(axis=1), 23 - is_on[:, ::-1].argmax(axis=1)]
    is_gradual = np.take_along_axis(kwh, edges, 1).max(axis=1) < 0.5 * top
    is_pointed = top * is_on.sum(axis=1) > 1.35 * kwh.sum(axis=1)
    return is_dark(kwh) & is_gradual & is_pointed & (np.abs(kwh.argmax(axis=1) - 12) <= 2)


def is_dark(kwh: Floats) -> Mask:
    """Which rows of 24 hourly sums hold under a hundredth of their energy at night."""
    return kwh[..., _NIGHT].sum(axis=-1) < 0.01 * kwh.sum(axis=-1)


def is_solar(sent: Sequence[Stream], taken: Sequence[Stream]) -> bool:
    """Whether some streams follow the sun, and the others fall away while they flow."""
    hours = np.array([sent[0].axis.by_hour(total_of(side)) for side in (sent, taken)])
    share_hours = (hours > 0).all(axis=0).sum() > 1  # as rates do not
    return bool(follows_sun(hours)[0] and share_hours and displaces(sent[0], taken))


def is_proportional(stream: Stream, others: Sequence[Stream]) -> bool:
    """Whether it is a fixed multiple of the others, as a cost or another unit is."""
    kwh, ratio = total_of(others), ratio_of(stream, others)
    rounding = rounding_of([stream]) + ratio * rounding_of(others)
    return agree(stream.kwh, ratio * kwh, rounding) and np.nanstd(kwh) > 3 * rounding.mean() / ratio


def parts_of(whole: Stream, candidates: Sequence[Stream]) -> Sequence[Stream]:
    """The fewest streams, two or more, that add up to `whole`. Empty if none do."""
    fitting = [s for s in candidates if is_within(s, [whole]) and not is_sum(whole, [s])]
    judged = ~np.isnan(whole.kwh + total_of(fitting or [whole]))
    sums = {s: np.nansum(s.kwh[judged]) for s in (whole, *fitting)}
    few = (combinations(fitting, size) for size in range(2, _MOST_PARTS + 1))
    for subset in [*islice((s for subsets in few for s in subsets), _MOST_SUBSETS), fitting]:
        is_near = abs(sum(map(sums.__getitem__, subset)) - sums[whole]) <= 0.1 * abs(sums[whole])
        if len(subset) > 1 and is_near and is_sum(whole, subset):
            return subset
    return ()


def units_fitting(
    values: Floats, step: float, hours: float, kwh: Floats, rounding: Any, first: str = "kWh"
) -> Iterator[str]:
    """The units in which `values`, each for so many hours and rounded by `step`, are `kwh`."""
    for name in dict.fromkeys([first, "kWh", "Wh", "kW", "W"]):
        scale = unit_named(name).to_kwh(hours)
        if agree(np.abs(values) * scale, kwh, step * scale + rounding):
            yield name


def rises_matching(use: Stream, register: Stream) -> Iterator[tuple[Stream, str, str, bool]]:
    """Each way in which `use` is what `register` gains.

    Gives the register, the unit that `use` then has, the end of the interval that its stamps
    mark, and whether it lacks the multiplier.
    """
    if not register.climbs:
        return
    own, stated = register.unit, register.axis.multiplier
    multipliers: list[Any] = [stated, 1] if (stated != 1).any() else [1]
    for stamps, rise in (("start", register.rise), ("end", np.roll(register.rise, 1))):
        for is_bare, multiplier in enumerate(multipliers):
            scale = unit_named(own).scale * multiplier
            gained = rise * scale, register.step * scale
            for name in units_fitting(use.values, use.step, use.hours, *gained, own):
                yield register, name, stamps, bool(is_bare)
