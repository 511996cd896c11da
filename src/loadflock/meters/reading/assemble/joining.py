"""Reading beside readings that a store holds already, which are marked EARLIER."""

import json

import numpy as np
import polars as pl

from loadflock.arrays import Mask
from loadflock.meters.reading.assemble.grid import within_slots
from loadflock.meters.reading.assemble.series import Readings, SeriesTable, run_starts
from loadflock.meters.reading.assemble.spans import Spans, Treatment
from loadflock.meters.reading.records import DAY, Mark

_LASTING_MARKS = np.uint8(Mark.ESTIMATED | Mark.CLOSES_DAY | Mark.ZONED | Mark.FROM_MIDNIGHT)


def without_replaced(readings: Readings) -> Readings:
    """Leave out each earlier reading for whose time there is a new one. That sorts after it."""
    if not (is_earlier := readings.marked(Mark.EARLIER)).any():
        return readings
    is_repeated = readings.to_next(readings.time, at_end=1) == 0
    return readings.take(~(is_earlier & is_repeated & ~np.isnan(np.roll(readings.value, -1))))


def only_affected(spans: Spans, table: SeriesTable) -> Spans:
    """Keep the spans that a new reading bounds, and others of their days, which add to them."""
    if not (is_earlier := spans.marks & Mark.EARLIER.value != 0).any():
        return spans
    is_long = np.broadcast_to(np.greater(spans.interval, DAY), len(is_earlier))
    keys = (table.meter[spans.series] << 32 | spans.start // DAY) << 1 | is_long
    new, day = within_slots(spans.where(~is_earlier & ~is_long), DAY)
    days = (table.meter[new.series] << 32 | day) << 1
    affected = np.r_[days[run_starts(days)], keys[~is_earlier & is_long]]
    return spans.where(~is_earlier | np.isin(keys, affected))


def to_keep(readings: Readings, table: SeriesTable, treatment: Treatment) -> pl.DataFrame:
    """Return the new readings that the next import may need beside its own."""
    is_kept: Mask = (treatment.is_register | treatment.is_periodic)[readings.series]
    if readings.days is not None:  # a bill with two dates stands by itself
        is_kept &= (readings.days == 0) | treatment.is_register[readings.series]
    kept = readings.take(is_kept & ~readings.marked(Mark.EARLIER))
    channels = [table.channels[place]._asdict() for place in range(len(table.channels))]
    texts = [json.dumps(own | {"is_register": flag}) for own in channels for flag in (False, True)]
    series = pl.DataFrame(
        {
            "id": pl.Series(table.ids, dtype=pl.String).gather(table.meter),
            "device": pl.Series(table.device_names, dtype=pl.String),
            "channel": pl.Series(texts).gather(2 * table.channel + treatment.is_register),
            "multiplier": table.multiplier,
            "is_long": treatment.is_periodic,
        }
    )
    return series[kept.series].with_columns(
        date=pl.Series(kept.local // DAY).cast(pl.Int32).cast(pl.Date),
        time=kept.time,
        offset_minutes=kept.offset_minutes,
        value=kept.value,
        marks=kept.marks & _LASTING_MARKS,
        days=np.zeros_like(kept.time) if kept.days is None else kept.days,
    )
