"""Gaps, abnormal days, statuses, and the customer table."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from loadflock import InputError, read_meters
from loadflock.meters.days import DayFlag
from tests.meters.reading.exports import Homes, evidence, gathered


def frame(**kwh):
    """Hourly readings for each named meter. NaN has no row."""
    start = np.datetime64(datetime(2024, 6, 1), "ms")
    return pl.concat(
        pl.DataFrame(
            {"meter": name, "time": start + np.arange(use.size) * 3_600_000, "kwh": use.ravel()}
        )
        for name, use in kwh.items()
    ).drop_nans("kwh")


def home(days=10):
    return Homes(1, days).kwh[0]


def statuses(table):
    return dict(table.meters.select("id", "status").rows())


def test_only_short_gaps_are_filled():
    use = home()
    use[1, 4:8] = 1, np.nan, np.nan, 4
    use[2, 4:7] = np.nan
    table = read_meters(frame(A=use))
    found = gathered(table)
    assert found.kwh[0, 1, 4:8].tolist() == [1, 2, 3, 4]
    assert np.isnan(found.kwh[0, 2, 4:7]).all()
    assert found.flags[0, :3].tolist() == [0, DayFlag.FILLED, 0]
    assert table.books.filled_kwh == pytest.approx(5)
    assert table.books.measured_kwh == pytest.approx(np.nansum(use))
    assert table.books.dropped_kwh == pytest.approx(np.nansum(use[2]))
    assert read_meters(frame(A=use), cleaning={"max_gap_minutes": 180}).books.dropped_kwh < 1e-9
    assert read_meters(frame(A=use), cleaning={"max_gap_minutes": 0}).books.filled_kwh == 0


def test_a_gap_is_not_filled_from_another_meter():
    first, second = home(), home()
    first[-1, -1] = second[0, 0] = np.nan
    assert read_meters(frame(A=first, B=second)).books.filled_kwh == 0


def test_a_gap_in_export_is_filled_among_meters_that_have_none():
    sent = np.zeros((10, 24))
    sent[1, 10:14] = 1, np.nan, np.nan, 4
    exports = frame(B=sent).rename({"kwh": "export_kwh"})
    rows = frame(A=home(), B=home(), C=home()).join(exports, ["meter", "time"], "left")
    (days,) = read_meters(rows).map(lambda days: days, "")
    export_kwh = days.export_kwh.reshape(3, 10, 24)
    assert export_kwh[1, 1, 10:14].tolist() == [1, 2, 3, 4]
    assert export_kwh.sum(axis=(1, 2)).tolist() == [0, 10, 0]


def test_car_charging_stays_and_a_spike_goes():
    use = home()
    use[3, :5] += 22
    use[6, 12] = 400
    table = read_meters(frame(A=use, workshop=home() * 80))
    assert np.argwhere(gathered(table).flags & DayFlag.ABNORMAL).tolist() == [[0, 6]]
    assert table.books.dropped_kwh == pytest.approx(use[6].sum())
    strict = read_meters(frame(A=use), cleaning={"max_power_kw": 20})
    assert strict.meters["abnormal_days"].item() == 2


def test_each_account_gets_its_status():
    usual, day = home(90), np.arange(90)[:, None]
    meters = {
        "vacant": usual * 0.001,
        "closed": np.where(day < 20, usual, np.nan),
        "new": np.where(day > 80, usual, np.nan),
        "poor_quality": np.where((day % 5 > 0) & (np.arange(24) // 6 == 1), np.nan, usual),
    }
    others = {f"home {n}": usual for n in range(7)} | {"holiday": usual * (day % 45 > 14)}
    table = read_meters(frame(**meters, **others))
    assert statuses(table) == {name: name for name in meters} | dict.fromkeys(others, "ok")
    left_out = sum(np.nansum(use) for use in meters.values())
    assert table.books.dropped_kwh == pytest.approx(left_out)
    short = read_meters(frame(A=home(5), B=home(5)), cleaning={"min_days": 7})
    assert set(statuses(short).values()) == {"too_few_days"}


def test_a_meter_with_only_empty_cells_is_still_counted(save):
    text = Homes().long("meter,time,kwh", "{id},{start},{kwh}") + "C,2024-07-12 00:00,\n"
    assert statuses(read_meters(save(text)))["C"] == "no_readings"


def test_unknown_thresholds_are_refused():
    with pytest.raises(InputError, match="max_gap"):
        read_meters(frame(A=home()), cleaning={"max_gap": 3})


def test_the_customer_table_gives_status_area_and_attributes(save):
    readings = frame(**{name: home() for name in ("001", "002", "003", "004")})
    text = "用户档案\n户号,用户状态,台区名称,采暖\n"
    text += "1,正常,东区,电\n2,已销户,东区,气\n3,空置,西区,\n9,正常,西区,电\n"
    table = read_meters(readings, customers=save(text, encoding="gbk"))
    assert statuses(table) == {"001": "ok", "002": "closed", "003": "vacant", "004": "ok"}
    assert table.customers.select("id", "area", "采暖").row(0) == ("001", "东区", "电")
    assert evidence(table) == {"customers_unread": '"9"', "meters_unlisted": '"004"'}
    assert table.books.used_kwh == pytest.approx(2 * home().sum())


@pytest.mark.parametrize(
    "status", ["Active", "not vacant", "未销户", "非空置", "Active - new tariff"]
)
def test_a_status_that_denies_leaves_the_home_in(status):
    customers = pl.DataFrame({"account": ["A"], "status": [status]})
    assert statuses(read_meters(frame(A=home()), customers=customers)) == {"A": "ok"}


def test_the_wrong_customer_table_is_refused():
    with pytest.raises(InputError, match="right customer table"):
        read_meters(frame(A=home()), customers=pl.DataFrame({"id": ["X"], "area": ["1"]}))
