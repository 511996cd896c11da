"""Some meters' energy as it was measured: each day at its own interval, and longer periods whole.

Reading makes these, and a store keeps them. `views` brings them to one slot, as `Days`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadflock.arrays import Floats, Mask

# Before the name of a rate, this names a column of that rate's kWh. It is null where unknown.
RATE = "rate_"

_SHARED = {
    "id": pl.String,
    "date": pl.Date,
    "interval_minutes": pl.Int32,
    "flags": pl.UInt8,  # DayFlag, as the source gave them
    "kwh": pl.Float64,  # null with no reading, and so is the export
    "export_kwh": pl.Float64,
}
DAY_COLUMNS = _SHARED | {
    "slots": pl.Int16,  # of its curve; 1 for a daily total, which has none
    "is_signed": pl.Boolean,  # export was taken from negative readings
    # Measured, but too thinly to say in which slots it was used.
    "loose_kwh": pl.Float64,
    "loose_export_kwh": pl.Float64,
    "peak_kw": pl.Float64,
    # What `cleaning.fill_gaps` makes of the day.
    "filled_kwh": pl.Float64,
    "fill_flags": pl.UInt8,
    "is_complete": pl.Boolean,
}
PERIOD_COLUMNS = _SHARED | {"days": pl.Int32}  # `date` is the first of them


@dataclass(frozen=True)
class Measured:
    """Both frames are sorted by id and date. A period may overlap days, and other periods.

    The curves are keyed by their count of slots, and have a row for each of `days` with that count.
    """

    days: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=DAY_COLUMNS))
    periods: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=PERIOD_COLUMNS))
    import_kwh: dict[int, Floats] = field(default_factory=dict)
    export_kwh: dict[int, Floats] = field(default_factory=dict)  # where any of those days has some

    @cached_property
    def meter(self) -> NDArray[np.int32]:
        """For each day, its id's place among the distinct ids."""
        return self.days["id"].rle_id().cast(pl.Int32).to_numpy()

    @cached_property
    def is_exporter(self) -> Mask:
        """For each distinct id, whether any of its days has a reading of export."""
        return np.bincount(self.meter, self.days["export_kwh"].is_not_null().to_numpy()) > 0

    def has_slots(self, slots: int) -> Mask:
        """Pick the days whose curves have this many slots."""
        return self.days["slots"].to_numpy() == slots

    def keeping(self, days: pl.Expr, periods: pl.Expr | None = None) -> Self:
        """Return the rows that the conditions pick. One condition serves for both frames."""
        kept = self.days.select(days).to_series().to_numpy()
        result = replace(self, periods=self.periods.filter(days if periods is None else periods))
        if kept.all():
            return result
        rows = {slots: kept[self.has_slots(slots)] for slots in self.import_kwh}
        imports, exports = (
            {slots: kwh[rows[slots]] for slots, kwh in curves.items() if rows[slots].any()}
            for curves in (self.import_kwh, self.export_kwh)
        )
        return replace(result, days=self.days.filter(kept), import_kwh=imports, export_kwh=exports)

    def within(self, part: "Part") -> Self:
        """Return the part's meters and dates. A period that is cut keeps its share by days."""
        result = self if part.ids is None else self.keeping(pl.col("id").is_in(part.ids))
        if part.first is None and part.last is None:
            return result
        first, last = part.first or date.min, part.last or date.max
        result = result.keeping(pl.col("date").is_between(first, last), pl.lit(True))
        start = pl.max_horizontal("date", pl.lit(first))
        days = (pl.min_horizontal(last_day(), pl.lit(last)) - start).dt.total_days() + 1
        shares = energy(self.periods) * (days / pl.col("days"))
        periods = result.periods.with_columns(shares, date=start, days=days.cast(pl.Int32))
        return replace(result, periods=periods.filter(pl.col("days") > 0))


@dataclass(frozen=True)
class Part:
    """Which meters and dates are wanted. None sets no limit."""

    ids: Sequence[str] | None = None
    first: date | None = None
    last: date | None = None


class Shelf(Protocol):
    """Where everything about some meters lies. It can be sent to another machine."""

    def __call__(self, part: Part, with_curves: bool) -> Measured:
        """Load a part, with its short gaps filled."""


def last_day() -> pl.Expr:
    """The last day of each period."""
    return (pl.col("date").cast(pl.Int32) + pl.col("days") - 1).cast(pl.Date)


def rate_columns(frame: pl.DataFrame) -> list[str]:
    """List the frame's columns of kWh by rate."""
    return [name for name in frame.columns if name.startswith(RATE)]


def energy(frame: pl.DataFrame) -> pl.Expr:
    """The frame's columns of kWh."""
    return pl.col("kwh", "export_kwh", *rate_columns(frame))


def with_totals(days: pl.DataFrame, import_kwh: Floats, export_kwh: Floats | None) -> pl.DataFrame:
    """Add to days the columns that follow from their curves, as they stand before any is filled."""
    slots = import_kwh.shape[1]
    exports = np.full(len(days), np.nan) if export_kwh is None else _row_totals(export_kwh)[0]
    totals, is_complete = _row_totals(import_kwh)
    return days.with_columns(
        kwh=pl.Series(totals, nan_to_null=True),
        export_kwh=pl.Series(exports, nan_to_null=True),
        slots=pl.lit(slots, pl.Int16),
        peak_kw=np.fmax.reduce(import_kwh, axis=1, initial=0) * slots / 24,
        filled_kwh=0.0,
        fill_flags=pl.lit(0, pl.UInt8),
        is_complete=is_complete,
    )


def _row_totals(kwh: Floats) -> tuple[Floats, Mask]:
    """Each row's sum, which is NaN only if it has no value, and whether it has them all."""
    totals = kwh.sum(axis=1)
    gappy = np.isnan(totals)
    some = kwh[gappy]
    totals[gappy] = np.where(np.isnan(some).all(axis=1), np.nan, np.nansum(some, axis=1))
    return totals, ~gappy


def of_curves(days: pl.DataFrame, import_kwh: Floats, export_kwh: Floats | None) -> Measured:
    """Make days from their curves, which all have one count of slots."""
    days, slots = with_totals(days, import_kwh, export_kwh), import_kwh.shape[1]
    days = days.select(*DAY_COLUMNS, *rate_columns(days))
    if slots == 1 or days.is_empty():
        return Measured(days)
    exports = {} if export_kwh is None else {slots: export_kwh}
    return Measured(days, import_kwh={slots: import_kwh}, export_kwh=exports)


def in_order(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join frames and sort them. `place` gives where each row stood among them all."""
    return pl.concat(frames, how="diagonal").with_row_index("place").sort("id", "date")


def joined(parts: Sequence[Measured]) -> Measured:
    """Put together parts that share no day."""
    parts = [part for part in parts if len(part.days) or len(part.periods)]
    if len(parts) < 2:
        return parts[0] if parts else Measured()
    days = in_order([part.days for part in parts])
    periods = in_order([part.periods for part in parts]).drop("place")
    imports, exports = {}, {}
    for slots in {slots for part in parts for slots in part.import_kwh}:
        order = days.filter(slots=slots)["place"].rank("ordinal").to_numpy() - 1
        own = [part for part in parts if slots in part.import_kwh]
        imports[slots] = np.concatenate([part.import_kwh[slots] for part in own])[order]
        if any(slots in part.export_kwh for part in own):
            exports[slots] = np.concatenate([exports_of(part, slots) for part in own])[order]
    return Measured(days.drop("place"), periods, imports, exports)


def exports_of(measured: Measured, slots: int) -> Floats:
    """Return the export curves with this many slots, which are all missing if there are none."""
    if slots in measured.export_kwh:
        return measured.export_kwh[slots]
    return np.full_like(measured.import_kwh[slots], np.nan)


def rebinned(kwh: Floats, slots: int) -> Floats:
    """Bring curves to another count of slots: added where they are finer, and else shared."""
    if kwh.shape[1] == slots:
        return kwh
    shares = np.lcm(slots, kwh.shape[1]) // kwh.shape[1]
    fine = kwh if shares == 1 else np.repeat(kwh / shares, shares, axis=1)
    return fine.reshape(len(kwh), slots, fine.shape[1] // slots).sum(axis=2)


def curves_at(measured: Measured, slots: int, column: str = "kwh") -> Floats:
    """Return every day's `kwh` or `export_kwh` in this many slots. A daily total is shared."""
    curves = measured.import_kwh if column == "kwh" else measured.export_kwh
    if slots in curves and len(curves[slots]) == len(measured.days):
        return curves[slots]
    kwh = np.repeat(measured.days[column].to_numpy()[:, None] / slots, slots, axis=1)
    for own, curve in curves.items():
        kwh[measured.has_slots(own)] = rebinned(curve, slots)
    return kwh
