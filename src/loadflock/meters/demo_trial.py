"""An invented trial of a critical-peak price, with a planted response."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from loadflock.language import Language
from loadflock.tables.writing.output import write_outputs

_FILES = ("trial_readings.csv", "events.csv", "trial_customers.csv")
_KIND = {"en": "peak", "zh": "尖峰"}
_MOST_DAYS, _DAYS_PER_EVENT = 120, 8
_START_HOUR, _END_HOUR, _REBOUND_END_HOUR = 18, 21, 23
_PRICE, _USUAL_PRICE = 2.5, 0.5
# Half of the treated homes cut twice the mean, and the others nothing.
_MEAN_CUT, _MEAN_REBOUND = 0.15, 0.05


@dataclass(frozen=True)
class DemoTrial:
    """Invented homes of which half were treated, and cut 15% in the events.

    Attributes
    ----------
    readings : polars.DataFrame
        Up to 120 days around the hottest, with the response in them.
    events : polars.DataFrame
        `start`, `end`, `kind`, `price` and `usual_price`.
    customers : polars.DataFrame
        The customer table, and each home's `group`: "treated" or "control".
    """

    readings: pl.DataFrame = field(repr=False)
    events: pl.DataFrame = field(repr=False)
    customers: pl.DataFrame = field(repr=False)

    def write(self, folder: str | Path) -> list[Path]:
        """Write trial_readings.csv, events.csv and trial_customers.csv, and return their paths."""
        frames = (self.readings, self.events, self.customers)
        return write_outputs(Path(folder), dict(zip(_FILES, frames, strict=True)))


def invent_trial(
    readings: pl.DataFrame,
    weather: pl.DataFrame,
    customers: pl.DataFrame,
    seed: int,
    lang: Language,
) -> DemoTrial:
    """Call an event on the hottest day of every eight, and change the treated homes' readings."""
    middle = int(np.argmax(weather["mean_temp_c"].to_numpy()))
    first = int(np.clip(middle - _MOST_DAYS // 2, 0, max(len(weather) - _MOST_DAYS, 0)))
    period = weather.slice(first, _MOST_DAYS).with_columns(
        run=pl.int_range(pl.len()) // _DAYS_PER_EVENT
    )
    dates = period.sort("mean_temp_c").unique("run", keep="last")["date"].sort()
    # Of every four homes two are controls, one responds and one does not.
    role = np.random.default_rng(seed).permutation(len(customers)) % 4
    responds = pl.col("meter_id").is_in(customers["meter_id"].filter(role == 1).implode())
    responds &= pl.col("date").is_in(dates.implode())

    def changed(start_hour: int, end_hour: int, share: float) -> pl.Expr:
        slots = cs.matches("|".join(f"^{hour}:" for hour in range(start_hour, end_hour)))
        return pl.when(responds).then((slots * (1 + 2 * share)).round(3)).otherwise(slots)

    readings = readings.filter(pl.col("date").is_in(period["date"].implode())).with_columns(
        changed(_START_HOUR, _END_HOUR, -_MEAN_CUT),
        changed(_END_HOUR, _REBOUND_END_HOUR, _MEAN_REBOUND),
    )
    start, end = (dates.cast(pl.Datetime) + timedelta(hours=h) for h in (_START_HOUR, _END_HOUR))
    prices = {"price": _PRICE, "usual_price": _USUAL_PRICE}
    events = pl.DataFrame({"start": start, "end": end, "kind": _KIND[lang], **prices})
    group = np.where(role >= 2, "control", "treated")
    return DemoTrial(readings, events, customers.with_columns(group=group))
