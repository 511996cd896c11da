"""The one place where what a user names becomes a day table."""

from typing import Any

from loadflock.meters import selection
from loadflock.meters.reading import pipeline
from loadflock.meters.views import MeterData


def open_source(source: Any, needs_local_time: bool, **keywords: Any) -> MeterData:
    """Read `source` with the keywords of `read_meters`."""
    where, *dates = (keywords.pop(name) for name in ("where", "first_date", "last_date"))
    selection.conditions(where), selection.date_range(*dates)  # refused before the long work
    return pipeline.read(source, needs_local_time, **keywords).select(where, *dates)
