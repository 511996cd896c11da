"""Exports of every kind over the turn of two months, and a check that two day tables are one."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from loadflock import import_meters
from loadflock.arrays import ONE_DAY

DATES = np.arange("2025-01-20", "2025-03-10", dtype="datetime64[D]")


def _long(ids, times, **values):
    home, time = np.divmod(np.arange(len(ids) * len(times)), len(times))
    columns = {name: pl.Series(np.ravel(own), nan_to_null=True) for name, own in values.items()}
    return pl.DataFrame({"id": pl.Series(ids)[home], "time": times[time], **columns})


def _ids(prefix, count):
    return [f"{prefix}{4711 + 7 * home}" for home in range(count)]


def _moments(minutes):
    return np.arange(DATES[0], DATES[-1] + ONE_DAY, np.timedelta64(minutes, "m")).astype(
        "datetime64[ms]"
    )


def intervals(seed=0, homes=4, minutes=60):
    """With gaps, two across the ends of months, a spike, and a home that exports at times."""
    rng, times = np.random.default_rng(seed), _moments(minutes)
    kwh = rng.integers(20, 900, (homes, len(times))) / 1000
    kwh[rng.random(kwh.shape) < 0.01] = np.nan
    february, march = (np.searchsorted(times, np.datetime64(f"2025-0{m}-01")) for m in (2, 3))
    kwh[0, february - 1 : february + 1] = kwh[1, march - 1] = kwh[2, march : march + 9] = np.nan
    kwh[1, february + 40], kwh[2, february + 12] = 400, -0.3
    frame = _long(_ids("H", homes), times, kWh=kwh)
    return frame.with_columns(台区=pl.format("T{}", pl.col("id").str.slice(-1).cast(int) % 2))


def daily_registers(seed=0, homes=4):
    """With a multiplier, and a glitch, failed readings and a long gap at the ends of months."""
    rng = np.random.default_rng(seed)
    dials = 1000 + rng.integers(5, 60, (2, homes, len(DATES))).cumsum(axis=2) / 100
    total = dials.sum(axis=0)
    total[0, 11] += 700
    total[1, 10:12] = dials[:, 1, 10:12] = 0
    total[2, 37:44] = dials[:, 2, 37:44] = np.nan
    named = {"总示值": total.round(2), "峰示值": dials[0].round(2), "谷示值": dials[1].round(2)}
    return _long(_ids("R", homes), DATES, **named).with_columns(倍率=20)


def hourly_registers(seed=0, homes=3):
    rng, times = np.random.default_rng(seed), _moments(60)
    dial = (5000 + rng.integers(20, 900, (homes, len(times))).cumsum(axis=1) / 1000).round(3)
    dial[0, 12 * 24 - 7 : 12 * 24 + 5] = dial[1, 12 * 24] = np.nan
    return _long(_ids("Q", homes), times, **{"register (kWh)": dial})


def _months(count, day=1):
    return (
        np.arange("2025-01", "2026-06", dtype="datetime64[M]")[:count].astype("datetime64[D]")
        + (day - 1) * ONE_DAY
    )


def bills(seed=0, homes=4):
    peak, valley = np.random.default_rng(seed).integers(60, 300, (2, homes, 5)).astype(float)
    frame = _long(_ids("B", homes), _months(5), 总电量=peak + valley, 峰电量=peak, 谷电量=valley)
    return frame.rename({"time": "电费年月"})


def dated_bills(seed=0, homes=3):
    """Every other month, a few days early or late."""
    rng = np.random.default_rng(seed)
    dates = _months(11, 14)[::2] + rng.integers(-3, 3, 6)
    frame = _long(_ids("D", homes), dates, kWh=rng.integers(300, 900, (homes, 6)).astype(float))
    return frame.rename({"time": "read date"})


def monthly_registers(seed=0, homes=3):
    dial = 3000.0 + np.random.default_rng(seed).integers(90, 400, (homes, 5)).cumsum(axis=1)
    return _long(_ids("M", homes), _months(5, 18), 表码=dial).rename({"time": "抄表日期"})


def by_month(frame):
    month = frame[:, 1].dt.strftime("%Y-%m")
    return [frame.filter(month == own) for own in month.unique().sort()]


def between(frame, first, last):
    days = frame[:, 1].cast(pl.Date)
    return frame.filter(days.is_between(date.fromisoformat(first), date.fromisoformat(last)))


def imported(frames, store, **keywords):
    return [import_meters(frame, store, **keywords) for frame in frames]


def assert_same(ours, theirs):
    """Every meter, day, slot, rate and flag, as jobs see them and by the day."""
    for one, other in ((ours, theirs), (ours.daily(), theirs.daily())):
        assert_frame_equal(
            one.meters, other.meters, check_column_order=False, abs_tol=1e-9, rel_tol=0
        )
        facts = ("slots_per_day", "first_date", "last_date", "rates")
        assert [getattr(one, fact) for fact in facts] == [getattr(other, fact) for fact in facts]
        days, wanted = (table.days_of(table.meters["id"]) for table in (one, other))
        assert sum(len(load().date) for load in one.buckets) == len(wanted.date)
        for name in ("ids", "meter", "date", "flags", "period_start"):
            np.testing.assert_array_equal(getattr(days, name), getattr(wanted, name), name)
        for name in ("import_kwh", "export_kwh", "rate_kwh"):
            if getattr(days, name) is not None or getattr(wanted, name) is not None:
                np.testing.assert_allclose(
                    getattr(days, name), getattr(wanted, name), 0, 1e-9, err_msg=name
                )
    assert ours.customers is theirs.customers or ours.customers.equals(theirs.customers)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
