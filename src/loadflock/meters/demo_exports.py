"""The invented readings as other systems would export them, and the month that follows."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from loadflock.language import Language
from loadflock.meters.calendar import window_weights
from loadflock.meters.demo_load import SLOTS_PER_DAY

SLOTS = pl.col(r"^\d\d:\d\d$")
MOST_SLOT_KWH = 10
# The hours of the example tariffs "time-of-use" and "night", so that those can be billed.
_REGISTERS = {"peak": "17:00-22:00", "shoulder": "07:00-17:00,22:00-23:00", "valley": "23:00-07:00"}
_BILLED_RATES = {"day": "07:00-23:00", "night": "23:00-07:00"}
_CHINESE = {"meter_id": "用户编号", "date": "数据日期", "month": "电费年月", "total_kwh": "总电量"}
_CHINESE |= {"day_kwh": "峰电量", "night_kwh": "谷电量", "total_register_kwh": "正向有功总(kWh)"}
_CHINESE |= {
    f"{rate}_register_kwh": f"正向有功{word}(kWh)"
    for rate, word in zip(_REGISTERS, "峰平谷", strict=True)
}
_WEEKS_BACK = timedelta(weeks=5)


def rate_registers(readings: pl.DataFrame, lang: Language) -> pl.DataFrame:
    """Return what each meter's registers show at the start of each day."""
    days = _by_rate(readings, _REGISTERS)
    first = days.group_by("meter_id").agg(pl.min("date") - pl.duration(days=1))
    shown = (
        (pl.col(rate).fill_null(0).cum_sum().over("meter_id") + 1000).round(2)
        for rate in _REGISTERS
    )
    frame = pl.concat([first, days], how="diagonal").sort("meter_id", "date")
    frame = frame.with_columns(*shown, date=pl.col("date") + pl.duration(days=1))
    return _with_total(frame, "_register_kwh", lang)


def monthly_bills(readings: pl.DataFrame, lang: Language) -> pl.DataFrame:
    """Return each home's energy in each whole month, by day and by night."""
    days = _by_rate(readings, _BILLED_RATES)
    days = days.filter(pl.col("date").dt.month_end() <= pl.col("date").max())
    months = days.group_by("meter_id", month=pl.col("date").dt.strftime("%Y%m"))
    frame = months.agg(pl.col(*_BILLED_RATES).sum().round()).sort("meter_id", "month")
    return _with_total(frame, "_kwh", lang)


def _by_rate(readings: pl.DataFrame, windows: dict[str, str]) -> pl.DataFrame:
    days = readings.unique(["meter_id", "date"], keep="first", maintain_order=True)
    kwh = days.select(SLOTS.fill_null(0)).to_numpy().astype(float).clip(0)
    kwh[kwh > MOST_SLOT_KWH] = 0  # a spike of the collector's, which no register counts
    rates = {rate: kwh @ window_weights(hours, SLOTS_PER_DAY) for rate, hours in windows.items()}
    return days.select("meter_id", "date").with_columns(**rates)


def _with_total(frame: pl.DataFrame, suffix: str, lang: Language) -> pl.DataFrame:
    keys, rates = frame.columns[:2], frame.columns[2:]
    frame = frame.select(*keys, pl.sum_horizontal(rates).round(2).alias("total"), *rates)
    frame = frame.rename({name: name + suffix for name in ("total", *rates)})
    return frame.rename(_CHINESE if lang == "zh" else {}, strict=False)


def next_month(frame: pl.DataFrame, last: date) -> pl.DataFrame:
    """Return readings or weather from after `last` to the end of a month, like the weeks before."""
    later = frame.with_columns(pl.col("date") + _WEEKS_BACK)
    end = pl.lit(last + timedelta(weeks=1)).dt.month_end()
    later = later.filter(pl.col("date") > last, pl.col("date") <= end)
    if "meter_id" not in later.columns:
        return later
    busyness = np.random.default_rng(0).lognormal(0, 0.05, len(frame))
    of_day = pl.struct("meter_id", "date").rank("dense") - 1  # a repeated row stays a copy
    return later.with_columns((SLOTS * pl.lit(busyness).gather(of_day)).round(3))
