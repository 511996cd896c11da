"""Each segment's energy and load curves, from a pass over the day table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices, Mask, ratio, row_shares, sample_by_segment
from loadflock.language import Phrase
from loadflock.meters.calendar import SEASONS, DayType, month_means, weekday
from loadflock.meters.days import Days, DayTable, Resolution, sum_by_group
from loadflock.meters.features.measuring import BucketKey, HomeFeatures
from loadflock.meters.features.periods import DateFeatures, rebin
from loadflock.meters.traits.conditions import peak_resolutions
from loadflock.segments.privacy import MIN_GROUP_SIZE, BySegment, blanked, is_reportable


@dataclass(frozen=True)
class Curves:
    """Each segment's day in kW per home, for one season and type of day. NaN where it has none."""

    season: str  # "all", or one of `SEASONS`
    day_type: str  # "all", "working" or "rest"
    mean_kw: BySegment  # (segments, slots)
    band_kw: BySegment  # (segments, 3, slots): 10th, 50th and 90th percentile of homes' mean days
    homes: Indices  # (segments,) of the sampled homes, those with such days


@dataclass(frozen=True)
class PeakDay:
    """The day of the system peak: the highest load of all homes, with a segment or not."""

    date: np.datetime64
    slot: int  # with daily-only data 0, and power is the day's mean; with bills, the month's
    kw: float
    load_kw: BySegment  # (segments, slots), to be stacked
    homes: Indices  # (segments,) that were read on the day
    others_kw: Floats | None  # (slots,) of the homes without a segment, unless they are few
    homes_left_out: int  # that are read too seldom to have a part in it


@dataclass(frozen=True)
class TemperatureResponse:
    """Each segment's daily use against the day's temperature."""

    temperature_c: Floats  # (bins,) the mean of the days in each bin
    daily_kwh: BySegment  # (segments, bins) per home


@dataclass(frozen=True)
class Load:
    """The segmented homes' energy and load."""

    slots_per_day: int
    resolution: Resolution  # of the peak
    total_kwh: float
    energy_kwh: BySegment  # (segments,)
    energy_share: BySegment  # (segments,)
    peak_share: BySegment  # (segments,) of the segmented homes' load at `peak`
    peak: PeakDay
    dates: NDArray[np.datetime64]  # every day from the first to the last
    daily_kwh: BySegment  # (segments, dates) per home; NaN on a day without data
    weekday_kwh: BySegment  # (segments, 7) per home, from Monday; NaN with bills alone
    rates: tuple[str, ...]  # the rate registers of any homes
    rate_shares: BySegment  # (segments, rates) of the energy in them
    # Empty for daily-only data. ("all", "all") comes first; seasons without data are absent.
    curves: tuple[Curves, ...]
    # Per segment (up to 12 homes, slots): mean days of real homes, drawn at random. No ids.
    example_kw: tuple[Floats, ...]
    temperature: TemperatureResponse | None  # None without weather
    homes_by_date: Indices  # (segments, dates) that are in `daily_kwh`
    homes_by_day: Indices  # (segments,) the most on one date that are read daily or more often
    homes_by_rate: Indices  # (segments,) that have rate registers

    def for_management(self) -> Self:
        """Return a copy without figures of few homes: a large segment may have few that were read.

        Of the real homes' curves it keeps one in five, so that no home is sure to be among them.
        """
        curves = tuple(
            replace(c, mean_kw=blanked(c.mean_kw, c.homes), band_kw=blanked(c.band_kw, c.homes))
            for c in self.curves
        )
        counts = curves[0].homes // MIN_GROUP_SIZE if curves else ()
        response = self.temperature
        return replace(
            self,
            peak_share=blanked(self.peak_share, self.peak.homes),
            peak=replace(self.peak, load_kw=blanked(self.peak.load_kw, self.peak.homes)),
            daily_kwh=blanked(self.daily_kwh, self.homes_by_date),
            weekday_kwh=blanked(self.weekday_kwh, self.homes_by_day),
            rate_shares=blanked(self.rate_shares, self.homes_by_rate),
            curves=curves,
            example_kw=tuple(kw[:n] for kw, n in zip(self.example_kw, counts, strict=True)),
            temperature=response
            and replace(response, daily_kwh=blanked(response.daily_kwh, self.homes_by_day)),
        )

    @property
    def peak_date(self) -> str:
        """The day of the peak or, with bills, its month."""
        return str(self.peak.date.astype("M8[M]" if self.resolution == "monthly" else "M8[D]"))

    @property
    def peak_hour(self) -> float:
        """The hour of the day at which the peak's slot starts."""
        return self.peak.slot * 24 / self.slots_per_day


HOMES_FOR_BANDS = 500
EXAMPLE_HOMES = 12
MIN_DAYS_A_BIN = 3
# A day falls in one cell: its season, and whether it is a rest day.
_CELLS = 2 * len(SEASONS)


@dataclass(frozen=True)
class _Job:
    calendar: DateFeatures
    k: int
    peak_date: np.datetime64
    slots: int
    in_peak: tuple[Resolution, ...]
    # Per bucket and meter: the segment, and the place among the sampled homes; -1 for none.
    segments: dict[BucketKey, NDArray[np.int8]]
    places: dict[BucketKey, NDArray[np.int32]]
    beside: Callable[[Resolution, Days], Any] | None


@dataclass(frozen=True)
class _Sums:
    """Energy, with a last column that counts the days."""

    by_date: Floats  # (segments, dates, 2)
    by_rate: dict[str, Floats]  # (segments,)
    homes_by_rate: Indices  # (segments,)
    by_cell: Floats  # (segments, cells, slots + 1)
    peak_day: Floats  # (segments and then all other homes, slots + 1)
    places: NDArray[np.int32]
    by_home: Floats  # (places, cells, slots + 1)


def measure_load(
    days: DayTable,
    calendar: DateFeatures,
    found: HomeFeatures,
    labels: Indices,
    k: int,
    beside: Callable[[Resolution, Days], Any] | None,
) -> tuple[Load, list[Any]]:
    """Add up each segment's load. `labels` has the segment of each home in `found`, or -1.

    `beside` is other work for each bucket while it is in memory. Its results are returned too.
    """
    samples = sample_by_segment(np.where(found.has_intervals, labels, -1), k, HOMES_FOR_BANDS)
    sampled = np.concatenate(samples)
    # One entry longer, so that row -1 finds -1.
    segment_of = np.append(labels, -1).astype(np.int8)
    place_of = np.full(len(labels) + 1, -1, np.int32)
    place_of[sampled] = np.arange(len(sampled))
    peak_day, peak_slot = found.totals.peak
    job = _Job(
        calendar,
        k,
        calendar.dates[peak_day],
        days.slots_per_day,
        in_peak := peak_resolutions(days),
        segments={key: segment_of[rows] for key, rows in found.rows_by_bucket.items()},
        places={key: place_of[rows] for key, rows in found.rows_by_bucket.items()},
        beside=beside,
    )
    others = []
    by_date = by_read_date = by_cell = on_peak_day = np.zeros(1)
    by_rate, homes_by_rate = {rate: np.zeros(k) for rate in days.rates}, np.zeros(k, np.intp)
    by_place = np.zeros((len(sampled), _CELLS, days.slots_per_day + 1))
    for resolution, part, other in _parts(days, job):
        if beside:
            others.append(other)
        if part is None:
            continue
        by_date = by_date + part.by_date
        by_read_date = by_read_date + part.by_date * (resolution != "monthly")
        by_rate |= {rate: by_rate[rate] + kwh for rate, kwh in part.by_rate.items()}
        homes_by_rate += part.homes_by_rate
        if resolution in in_peak:
            by_cell, on_peak_day = by_cell + part.by_cell, on_peak_day + part.peak_day
            by_place[part.places] = part.by_home
    by_home = np.split(by_place, np.cumsum([len(rows) for rows in samples])[:-1])
    energy_kwh = by_date[..., 0].sum(axis=1)
    all_kw = on_peak_day[:, :-1] * days.slots_per_day / 24
    peak_kw, others_kw = all_kw[:k], all_kw[k] if is_reportable(on_peak_day[k, -1]) else None
    system_kw = float(all_kw[:, peak_slot].sum())
    read_then = on_peak_day[:k, -1].astype(np.intp)
    has_curves = days.slots_per_day > 1
    outside = sum(len(t.meters) for kind, t in days.by_resolution.items() if kind not in in_peak)
    by_weather, temperature_c = by_read_date, calendar.temperature_c
    if in_peak == ("monthly",):
        by_weather, temperature_c = by_date, month_means(calendar.dates, temperature_c)
    load = Load(
        slots_per_day=days.slots_per_day,
        resolution=in_peak[-1],
        total_kwh=float(energy_kwh.sum()),
        energy_kwh=energy_kwh,
        energy_share=ratio(energy_kwh, energy_kwh.sum()),
        peak_share=ratio(peak_kw[:, peak_slot], peak_kw[:, peak_slot].sum()),
        peak=PeakDay(job.peak_date, peak_slot, system_kw, peak_kw, read_then, others_kw, outside),
        dates=calendar.dates,
        daily_kwh=ratio(by_date[..., 0], by_date[..., 1]),
        weekday_kwh=_mean_over(by_read_date, weekday(calendar.dates) == np.arange(7)[:, None]),
        rates=days.rates,
        rate_shares=row_shares(np.reshape([*by_rate.values()], (-1, k)).T),
        curves=_all_curves(by_cell, by_home) if has_curves else (),
        example_kw=tuple(_examples(homes) for homes in by_home) if has_curves else (),
        temperature=_temperature_response(by_weather, temperature_c),
        homes_by_date=by_date[..., 1].astype(np.intp),
        homes_by_day=by_weather[..., 1].max(axis=1).astype(np.intp),
        homes_by_rate=homes_by_rate,
    )
    return load, others


def _parts(days: DayTable, job: _Job) -> Iterator[tuple[Resolution, _Sums | None, Any]]:
    for resolution, table in days.by_resolution.items():
        yield from table.map(partial(_visit, job, resolution), Phrase("homes.adding_load"))


def _visit(job: _Job, resolution: Resolution, days: Days) -> tuple[Resolution, _Sums | None, Any]:
    other = job.beside(resolution, days) if job.beside else None
    return resolution, _sum_bucket(job, resolution, days), other


def _sum_bucket(job: _Job, resolution: Resolution, days: Days) -> _Sums | None:
    if not len(days.ids):
        return None
    calendar, k = job.calendar, job.k
    key = resolution, days.ids[0]
    segments, places = job.segments[key], job.places[key]
    segment, day = segments.astype(np.intp)[days.meter], calendar.positions(days.date)
    cell = (calendar.season * 2 + (calendar.day_type != DayType.WORKING))[day]
    used = days.usable & (segment >= 0)
    sampled = places >= 0
    home_cell = (np.cumsum(sampled) - 1)[days.meter] * _CELLS + cell

    def sums(kwh: Floats, group: Indices, shape: tuple[int, ...], where: Mask) -> Floats:
        n_groups = int(np.prod(shape))
        counts = np.bincount(group[where], minlength=n_groups)
        totals = np.column_stack([sum_by_group(kwh, group, n_groups, where), counts])
        return totals.reshape(*shape, totals.shape[1])

    on_peak_day = (days.date == job.peak_date) & (days.daily_kwh != 0)
    n_dates, kwh = len(calendar.dates), days.without_repeated_hour(days.known_kwh)
    kwh = rebin(kwh, job.slots if resolution in job.in_peak else 1)
    rate_kwh = () if days.rate_kwh is None else np.nan_to_num(days.rate_kwh).T
    by_rate = (sum_by_group(each, segment, k, used) for each in rate_kwh)
    has_rates = np.unique(days.meter[used & np.any(rate_kwh, axis=0)])
    return _Sums(
        homes_by_rate=np.bincount(segments[has_rates], minlength=k),
        by_rate=dict(zip(days.rates, by_rate, strict=True)),
        by_date=sums(days.daily_kwh, segment * n_dates + day, (k, n_dates), used),
        by_cell=sums(kwh, segment * _CELLS + cell, (k, _CELLS), used),
        peak_day=sums(kwh, segment % (k + 1), (k + 1,), on_peak_day),
        places=places[sampled],
        by_home=sums(kwh, home_cell, (sampled.sum(), _CELLS), used & sampled[days.meter]),
    )


def _mean_kw(sums: Floats) -> Floats:
    """Turn (groups, cells, slots + 1) sums into each group's mean day."""
    totals = sums.sum(axis=1)
    return ratio(totals[:, :-1], totals[:, -1:]) * (totals.shape[1] - 1) / 24


def _all_curves(by_cell: Floats, by_home: list[Floats]) -> tuple[Curves, ...]:
    season_of, rest = np.repeat(SEASONS, 2), np.arange(_CELLS) % 2 == 1
    curves = []
    for season in ("all", *SEASONS):
        for day_type, of_type in {"all": rest | ~rest, "working": ~rest, "rest": rest}.items():
            cells = of_type & ((season_of == season) | (season == "all"))
            if by_cell[:, cells, -1].any():
                bands = np.array([_band(_mean_kw(homes[:, cells])) for homes in by_home])
                read = np.array([homes[:, cells, -1].any(axis=1).sum() for homes in by_home])
                curves.append(Curves(season, day_type, _mean_kw(by_cell[:, cells]), bands, read))
    return tuple(curves)


def _band(homes_kw: Floats) -> Floats:
    known = homes_kw[~np.isnan(homes_kw[:, 0])]
    if not len(known):
        return np.full((3, homes_kw.shape[1]), np.nan)
    return np.quantile(known, [0.1, 0.5, 0.9], axis=0)


def _examples(homes: Floats) -> Floats:
    return _mean_kw(homes[np.random.default_rng(0).permutation(len(homes))[:EXAMPLE_HOMES]])


def _temperature_response(by_date: Floats, temperature_c: Floats) -> TemperatureResponse | None:
    known = ~np.isnan(temperature_c) & by_date[..., 1].any(axis=0)
    degrees, by_date = temperature_c[known], by_date[:, known]
    if not len(degrees):
        return None
    bin_of = np.floor(degrees / (2 if np.ptp(degrees) > 12 else 1))
    bins, n_days = np.unique(bin_of, return_counts=True)
    # A bin of a day or two is mostly chance, but in a short period that is all there is.
    member = bin_of == (bins[n_days >= MIN_DAYS_A_BIN] if len(degrees) > 90 else bins)[:, None]
    return TemperatureResponse(member @ degrees / member.sum(axis=1), _mean_over(by_date, member))


def _mean_over(by_date: Floats, member: Mask) -> Floats:
    """Return (segments, sets) kWh per home and day, over each set of dates."""
    return ratio(by_date[..., 0] @ member.T, by_date[..., 1] @ member.T)
