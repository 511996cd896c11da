"""From what was measured to a day table: of which homes and dates, and in which slots."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Text, phrases_of
from loadflock.language.status import Status
from loadflock.meters import meter_table, periods, selection
from loadflock.meters.cleaning import Cleaning, count, flagged_days, flagged_periods
from loadflock.meters.days import (
    MINUTES_PER_DAY,
    DayFlag,
    Days,
    DayTable,
    OrderedMap,
    Resolution,
    Where,
)
from loadflock.meters.findings import Finding, Notes
from loadflock.meters.measured import RATE, Measured, Part, Shelf, curves_at, joined, rate_columns
from loadflock.meters.reading.accounts import with_account_status
from loadflock.meters.reading.plan import ReadingPlan
from loadflock.meters.reading.validation import note_quality
from loadflock.meters.workers import on_threads

# Shelves are loaded a part at a time, if a bucket of theirs would have more cells than this.
MOST_CELLS = 12_000_000
_CELLS_A_ROW = 12  # the room that a row takes besides its slots, while it is made
_RATE_ORDER = ("sharp", "peak", "day", "shoulder", "flat", "night", "valley", "deep_valley")

phrase = phrases_of("selection")


@dataclass(frozen=True, kw_only=True, repr=False)
class MeterData(DayTable):
    """What `read_meters` returns: a `DayTable`, with the plan by which its files were read.

    Attributes
    ----------
    plan : ReadingPlan
        Each input's columns and their roles. Its `layouts` can be given back to read more alike.
    span : tuple of datetime.date
        The first and last day that any reading or bill covers.

    Examples
    --------
    >>> import loadflock
    >>> loadflock.read_meters(loadflock.demo_homes(8, 28).readings).plan.interval_minutes
    30
    """

    plan: ReadingPlan
    span: tuple[date, date]


@dataclass(frozen=True)
class _Shape:
    """What all the buckets of one table have in common."""

    slots: int
    rates: tuple[str, ...]
    has_export: bool
    spreads_periods: bool
    cleaning: Cleaning


@dataclass(frozen=True)
class View:
    """Some of what was measured, and how to see it."""

    shelves: Sequence[Shelf]
    # As `cleaning.count` gives them for these dates, with the place of each meter's `shelf`.
    counts: pl.DataFrame
    customers: pl.DataFrame | None
    cleaning: Cleaning
    plan: ReadingPlan
    findings: tuple[Finding, ...]  # of the files
    name: Text  # of the files or the store
    run: OrderedMap
    weather: pl.DataFrame | None = None
    first: date | None = None
    last: date | None = None
    has_every_meter: bool = True  # of each shelf
    spreads_periods: bool = False
    keeps_curves: bool = False  # even if most meters have only daily totals

    def table(self) -> MeterData:
        """Judge the meters, and make the day table. No shelf is read."""
        counts, notes = self.counts.drop("shelf"), Notes()
        counts = counts.drop(name for name in rate_columns(counts) if not counts[name].count())
        is_heard = (pl.col("interval_minutes") < MINUTES_PER_DAY) | (not self.keeps_curves)
        minutes = (
            MINUTES_PER_DAY
            if self.spreads_periods
            else meter_table.table_slot_minutes(counts.filter(is_heard))
        )
        meters = meter_table.judged(counts, minutes, self.cleaning, self.spreads_periods)
        meters = with_account_status(meter_table.with_handovers(meters, notes), self.customers)
        note_quality(meters, self.customers, notes, self.name)
        notes.add("monthly_homes", len(meters.filter(status=Status.MONTHLY.value)))
        shown = self._shown()
        dated = shown if len(shown) else counts
        ends = pl.col("first_date").min(), pl.col("last_date").max()
        dates = dated.select(ends).to_numpy()[0]
        slots, rates = MINUTES_PER_DAY // minutes, _rates_in(counts)
        has_export = bool(shown["export_days"].sum())
        shape = _Shape(slots, rates, has_export, self.spreads_periods, self.cleaning)
        return MeterData(
            meters=meters.drop("export_days"),
            slots_per_day=slots,
            first_date=dates[0],
            last_date=dates[1],
            books=meter_table.energy_books(meters),
            findings=(*self.findings, *notes.findings()),
            buckets=list(self._buckets(shown, shape)),
            customers=self.customers,
            run=self.run,
            rates=rates,
            weather=self._weather_within(*dates),
            origin=self,
            plan=self.plan,
            span=counts.select(ends).row(0),
        )

    def _weather_within(self, first: np.datetime64, last: np.datetime64) -> pl.DataFrame | None:
        """Weather of other years is none, and must not stop a job that can do without."""
        if self.weather is None:
            return None
        return (
            self.weather
            if self.weather["date"].is_between(first.item(), last.item()).any()
            else None
        )

    def _shown(self) -> pl.DataFrame:
        """The counts of the rows that this view's buckets hold."""
        is_shown = (pl.col("interval_minutes") <= MINUTES_PER_DAY) | self.spreads_periods
        return self.counts.filter(is_shown, pl.col("days") > 0)

    def _buckets(self, shown: pl.DataFrame, shape: _Shape) -> Iterator[Callable[[], Days]]:
        cells = pl.col("days").sum() * (shape.slots + _CELLS_A_ROW)
        sizes = shown.group_by("shelf", "id").agg(cells=cells).sort("shelf", "id")
        pieces = (pl.col("cells").sum() - 1) // MOST_CELLS + 1
        piece = ((pl.col("cells").cum_sum() - 1) * pieces // pl.col("cells").sum()).over("shelf")
        sizes = sizes.with_columns(piece=piece, is_split=(pieces > 1).over("shelf"))
        groups = sizes.group_by("shelf", "piece", "is_split", maintain_order=True).agg("id")
        for shelf, _, is_split, ids in groups.iter_rows():
            part = Part(
                ids if is_split or not self.has_every_meter else None, self.first, self.last
            )
            yield partial(_load_days, self.shelves[shelf], part, shape)

    def select(self, where: Where | None, first_date: Any, last_date: Any) -> MeterData:
        """See `DayTable.select`."""
        return self.narrowed(where, first_date, last_date).table()

    def narrowed(self, where: Where | None, first_date: Any, last_date: Any) -> Self:
        """Return the view of some of these homes and dates."""
        wanted, dates = selection.conditions(where), selection.date_range(first_date, last_date)
        view = self._of_homes(wanted) if wanted else self
        view = view._between(*dates) if any(dates) else view
        if view is self:
            return self
        customers = view.customers
        if customers is not None:
            customers = customers.join(view.counts, on="id", how="semi", maintain_order="left")
        homes = view.counts["id"].n_unique()
        facts = {"count": homes, "first": view.counts["first_date"].min() or ""}
        said = phrase("selected", last=view.counts["last_date"].max() or "", **facts)
        findings = [finding for finding in self.findings if finding.code != "selected"]
        findings.append(Finding("selected", said, material=True))
        return replace(view, customers=customers, findings=tuple(findings))

    def _of_homes(self, wanted: dict[str, list[str]]) -> Self:
        homes = meter_table.resolutions(self.counts.drop("shelf"))
        ids = selection.chosen_ids(homes, self.customers, wanted)
        counts = self.counts.filter(pl.col("id").is_in(ids.implode()))
        return replace(self, counts=counts, has_every_meter=False)

    def _between(self, first: date | None, last: date | None) -> Self:
        facts = {"first": self.counts["first_date"].min(), "last": self.counts["last_date"].max()}
        first = max(filter(None, [first, self.first]), default=None)
        last = min(filter(None, [last, self.last]), default=None)
        view = replace(self, first=first, last=last).recounted()
        if view.counts.is_empty():
            raise InputError(phrase("no_dates", **facts))
        return view

    def recounted(self) -> Self:
        """Count again, as other dates or thresholds call for. No curve is read."""
        loads = self._parts(self.counts)
        counted = iter(self.run(partial(_count, self.cleaning), loads))
        frames = [next(counted) for _ in progress.track(loads, phrase("counting"))]
        return replace(self, counts=pl.concat(frames, how="diagonal"))

    def _parts(self, counts: pl.DataFrame) -> list[tuple[int, Shelf, Part]]:
        by_shelf = counts.group_by("shelf").agg(pl.col("id").unique()).sort("shelf")
        return [
            (place, self.shelves[place], Part(ids, self.first, self.last))
            for place, ids in by_shelf.iter_rows()
        ]

    def daily(self) -> MeterData:
        """See `DayTable.daily`."""
        return replace(self, spreads_periods=True).table()

    def by_resolution(self, table: DayTable) -> dict[Resolution, DayTable]:
        """See `DayTable.by_resolution`. Homes keep the status that they have among all."""
        view = replace(self, spreads_periods=False)
        table = view.table() if self.spreads_periods else table
        is_billed, resolution = pl.col("status") == Status.MONTHLY, pl.col("resolution")
        meters = table.meters.with_columns(
            resolution=pl.when(is_billed).then(pl.lit("monthly")).otherwise(resolution)
        )
        kinds: list[Any] = list(meter_table.count_resolutions(meters))
        if len(kinds) < 2:
            return {kinds[0]: view.daily() if kinds[0] == "monthly" else table}
        is_sound = view.daily().meters["status"]
        meters = meters.with_columns(
            status=pl.when(resolution == "intervals").then("status").otherwise(is_sound),
            resolution=pl.when(pl.col("days") > 0).then(resolution).otherwise(pl.lit(kinds[0])),
        )
        return {kind: view._of_meters(meters.filter(resolution=kind), kind) for kind in kinds}

    def _of_meters(self, meters: pl.DataFrame, kind: Resolution) -> MeterData:
        counts = self.counts.join(meters, on="id", how="semi", maintain_order="left")
        view = replace(self, counts=counts, has_every_meter=False)
        table = replace(view, spreads_periods=kind == "monthly").table()
        return replace(table, meters=meters, books=meter_table.energy_books(meters))

    def days_of(self, table: DayTable, ids: Sequence[str]) -> Days:
        """See `DayTable.days_of`."""
        wanted = pl.Series([ids] if isinstance(ids, str) else ids, dtype=pl.String)
        loads = self._parts(self.counts.filter(pl.col("id").is_in(wanted.implode())))
        slots, has_export = table.slots_per_day, bool(self._shown()["export_days"].sum())
        parts = on_threads(lambda load: load[1](load[2], slots > 1), loads)
        shape = _Shape(slots, table.rates, has_export, self.spreads_periods, self.cleaning)
        return _as_days(joined(list(parts)), shape)

    def stored_beside(self, id_: str) -> pl.Series:
        """See `DayTable.stored_beside`."""
        homes, is_own = self.counts.select("id", "shelf"), pl.col("id") == id_
        steps = pl.col("shelf") - pl.col("shelf").filter(is_own).first()
        homes = homes.sort(~is_own, (4 * steps - 1).abs(), maintain_order=True)
        return homes["id"].unique(maintain_order=True)


def _rates_in(counts: pl.DataFrame) -> tuple[str, ...]:
    names = {name.removeprefix(RATE) for name in rate_columns(counts)}
    return (*(name for name in _RATE_ORDER if name in names), *sorted(names - {*_RATE_ORDER}))


def _count(cleaning: Cleaning, load: tuple[int, Shelf, Part]) -> pl.DataFrame:
    place, shelf, part = load
    return count(shelf(part, False), cleaning).with_columns(shelf=place)


def _load_days(shelf: Shelf, part: Part, shape: _Shape) -> Days:
    return _as_days(shelf(part, shape.slots > 1), shape)


def _as_days(measured: Measured, shape: _Shape) -> Days:
    rows = flagged_days(measured, shape.cleaning)
    if shape.slots == 1:
        rows = rows.with_columns(pl.when("is_complete").then(pl.col("kwh") + pl.col("filled_kwh")))
    else:  # a day's total says nothing of the day's shape
        is_shared = (pl.col("slots") == 1) & pl.col("kwh").is_not_null()
        flag = is_shared.cast(pl.UInt8) * DayFlag.ESTIMATED.value
        rows = rows.with_columns(flags=pl.col("flags") | flag)
    if shape.spreads_periods:
        shares = periods.spread(flagged_periods(measured, shape.cleaning), rows)
        both = pl.concat([rows.with_columns(period_start="date"), shares], how="diagonal")
        rows = both.sort("id", "date") if len(rows) and len(shares) else both
    # By the day, the rows hold all that is needed.
    measured = Measured(rows) if shape.slots == 1 else measured
    import_kwh = curves_at(measured, shape.slots)
    return Days(
        ids=rows["id"].rle().struct.field("value").to_numpy(),
        meter=measured.meter,
        date=rows["date"].to_numpy(),
        import_kwh=import_kwh,
        export_kwh=_export_kwh(measured, import_kwh) if shape.has_export else None,
        flags=rows["flags"].to_numpy(writable=True),
        rates=shape.rates,
        rate_kwh=_rate_kwh(rows, shape.rates) if shape.rates else None,
        period_start=rows["period_start"].to_numpy() if shape.spreads_periods else None,
    )


def _export_kwh(measured: Measured, import_kwh: Floats) -> Floats:
    """A meter that has no channel of export has zeros, where it has no negative readings."""
    days = measured.days
    lacks = days["export_kwh"].is_null().to_numpy()
    if lacks.all():
        return np.zeros(import_kwh.shape)
    is_metered = ~lacks & ~days["is_signed"].fill_null(False).to_numpy()
    exports, has_channel = measured.is_exporter, np.bincount(measured.meter, is_metered) > 0
    curves = curves_at(measured, import_kwh.shape[1], "export_kwh")
    if has_channel.all():
        return curves
    export_kwh, rows = np.zeros(curves.shape), np.flatnonzero(exports[measured.meter])
    export_kwh[rows] = curves[rows]
    # Where a sign marks export, only a missing reading hides it.
    rows = np.flatnonzero((exports & ~has_channel)[measured.meter])
    export_kwh[rows] = np.nan_to_num(export_kwh[rows]) + 0 * import_kwh[rows]
    return export_kwh


def _rate_kwh(rows: pl.DataFrame, rates: tuple[str, ...]) -> Floats:
    """A rate with no reading is zero, where the other rates hold the whole of the day."""
    own = [RATE + rate for rate in rates]
    if not any(rows[name].has_nulls() if name in rows.columns else True for name in own):
        return rows.select(own).to_numpy(writable=True)
    cells = [pl.col(name) if name in rows.columns else pl.lit(None, pl.Float64) for name in own]
    is_whole = pl.sum_horizontal(cells) >= 0.98 * pl.col("kwh") - 0.02
    zero = pl.when(is_whole & pl.any_horizontal(cell.is_not_null() for cell in cells)).then(0.0)
    filled = (cell.fill_null(zero).alias(name) for cell, name in zip(cells, own, strict=True))
    return rows.with_columns(filled).select(own).to_numpy(writable=True)
