"""One pass over the day table that measures every home."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask
from loadflock.language import Phrase
from loadflock.meters.days import Days, DayTable, Resolution
from loadflock.meters.features.catalogue import measure
from loadflock.meters.features.periods import DateFeatures, FeatureSettings, Periods
from loadflock.meters.traits.conditions import Totals, peak_resolutions

Values = dict[str, Floats]
BucketKey = tuple[Resolution, str]  # the kind of its homes, and its first id

MONTHS = 12
MIN_DAYS_FOR_ALTERNATE_WEEKS = 21


@dataclass(frozen=True)
class Request:
    names: tuple[str, ...]
    settings: FeatureSettings
    date_features: DateFeatures  # days after its last are ignored
    left_out: frozenset[str] = frozenset()
    min_days: int = 1
    # A sample of homes is measured again on parts of its days, to show how far features wander.
    repeated: tuple[str, ...] = ()
    sample_size: int = 1500
    by_month: tuple[str, ...] = ()  # those of them that are measured on each month too


@dataclass(frozen=True)
class HomeFeatures:
    """The homes that used energy on some complete day, sorted by id."""

    ids: pl.Series
    has_intervals: Mask
    values: Values
    days_by_month: NDArray[np.int32]  # (homes, 12) complete days in each month of the year
    sample: NDArray[np.intp]  # rows
    halves: Values  # (sample, 2, ...) on alternate weeks
    months: Values  # (sample, 12, ...) on each month of the year
    totals: Totals  # of the system: all meters, left out or not
    rows_by_bucket: dict[BucketKey, NDArray[np.int32]]  # of each of its meters; -1 for none


@dataclass(frozen=True)
class _Part:
    resolution: Resolution
    ids: NDArray[np.object_]
    kept: Mask
    values: Values
    days_by_month: NDArray[np.int32]
    draw: Floats  # below 1 for the homes in `halves` and `months`
    halves: Values
    months: Values


def compute_features(days: DayTable, request: Request) -> HomeFeatures:
    """Measure the requested features of every home, in one pass over the day table."""
    # Twice the share needed, so that the sample does not depend on how many meters are left out.
    sampled_share = 2 * request.sample_size / len(days.meters)
    parts, totals = [], Totals.zero(request.date_features.dates, days.slots_per_day)
    for resolution, table in days.by_resolution.items():
        work = partial(_measure_bucket, request, sampled_share, resolution)
        for part, own_totals in table.map(work, Phrase("features.measuring")):
            parts.append(part)
            totals += own_totals.within(totals, resolution in peak_resolutions(days))
    has_intervals = [np.full(part.kept.sum(), part.resolution == "intervals") for part in parts]
    ids = pl.Series("id", [id_ for part in parts for id_ in part.ids[part.kept]], dtype=pl.String)
    order = ids.arg_sort().to_numpy()
    row_of = np.argsort(order)
    draw = np.concatenate([part.draw for part in parts])
    drawn = np.flatnonzero(draw < 1)
    best = np.lexsort((row_of[drawn], draw[drawn]))[: request.sample_size]
    return HomeFeatures(
        ids=ids.gather(order),
        has_intervals=np.concatenate(has_intervals)[order],
        values=_joined([part.values for part in parts], order),
        days_by_month=np.concatenate([part.days_by_month for part in parts])[order],
        sample=row_of[drawn[best]],
        halves=_joined([part.halves for part in parts], best),
        months=_joined([part.months for part in parts], best),
        totals=totals,
        rows_by_bucket=_rows_by_bucket(parts, row_of),
    )


def _joined(parts: Sequence[Values], order: NDArray[np.integer]) -> Values:
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _rows_by_bucket(
    parts: list[_Part], row_of: NDArray[np.intp]
) -> dict[BucketKey, NDArray[np.int32]]:
    rows_by_bucket, start = {}, 0
    for part in parts:
        if len(part.ids):
            rows, end = np.full(len(part.ids), -1, np.int32), start + int(part.kept.sum())
            rows[part.kept] = row_of[start:end]
            rows_by_bucket[part.resolution, part.ids[0]], start = rows, end
    return rows_by_bucket


def _measure_bucket(
    request: Request, sampled_share: float, resolution: Resolution, days: Days
) -> tuple[_Part, Totals]:
    date_features, n_meters = request.date_features, len(days.ids)
    wanted = np.array([id_ not in request.left_out for id_ in days.ids], dtype=bool)
    in_time = days.date <= date_features.dates[-1]
    picked = days.usable & wanted[days.meter] & in_time
    homes = Periods(
        days, picked, days.meter, n_meters, date_features, request.settings, resolution=resolution
    )
    kept = (homes.mean_kwh > 0) & (homes.n_days >= request.min_days)
    month = homes.period * MONTHS + date_features.month_of_year[homes.day]
    days_by_month = np.bincount(month, minlength=n_meters * MONTHS).reshape(-1, MONTHS)
    draw = _draws(days.ids) / sampled_share if request.repeated else np.ones(n_meters)
    sampled = kept & (draw < 1)
    thinned = replace(homes, thinned=True)
    halves = _on_parts(thinned, sampled, _alternate_weeks(homes), 2, request.repeated)
    part = _Part(
        resolution=resolution,
        ids=days.ids,
        kept=kept,
        values={name: measure(name, homes)[kept] for name in request.names},
        days_by_month=days_by_month[kept].astype(np.int32),
        draw=draw[kept],
        halves=halves,
        months=_on_parts(homes, sampled, month % MONTHS, MONTHS, request.by_month),
    )
    return part, Totals.of(date_features.dates, days)


def _draws(ids: NDArray[np.object_]) -> Floats:
    """Return for each id a number from 0 to 1 that looks random and depends on it alone."""
    sums = np.array([crc32(id_.encode()) for id_ in ids], dtype=np.uint64)
    return (sums * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2**53


def _alternate_weeks(homes: Periods) -> NDArray[np.int64]:
    """Give each day 0 or 1, changing with each week that a home has, or each day if it has few.

    With bills it changes each month.
    """
    monday = homes.day + int(homes.date_features.dates[0].astype(np.int64) + 3)
    short = (homes.n_days < MIN_DAYS_FOR_ALTERNATE_WEEKS)[homes.period]
    block = np.where(short, monday, monday // 7)
    if homes.resolution == "monthly":
        block = homes.date_features.month[homes.day]
    changes = np.cumsum(np.diff(block, prepend=block[:1]) != 0)
    first_day = np.cumsum(homes.n_days).astype(np.intp) - homes.n_days.astype(np.intp)
    return (changes - changes[first_day[homes.period]]) % 2


def _on_parts(
    homes: Periods, sampled: Mask, part: NDArray[np.int64], n_parts: int, names: Sequence[str]
) -> Values:
    """Measure each part of each sampled home's days as if it were a home."""
    if not names:
        return {}
    days, n_sampled = homes.days, int(sampled.sum())
    period_of_row = np.zeros(len(days.meter), np.intp)
    period_of_row[homes.picked] = (np.cumsum(sampled) - 1)[homes.period] * n_parts + part
    parts = replace(
        homes,
        picked=homes.picked & sampled[days.meter],
        period_of_row=period_of_row,
        count=n_sampled * n_parts,
    )
    measured = {name: measure(name, parts) for name in names}
    return {
        name: values.reshape(n_sampled, n_parts, *values.shape[1:])
        for name, values in measured.items()
    }
