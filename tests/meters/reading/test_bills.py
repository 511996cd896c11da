"""Monthly bills and other long periods: which days they cover, and what jobs may make of them."""

import calendar
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock import InputError, inspect_meters, read_meters
from loadflock.meters.days import DayFlag
from tests.meters.reading.exports import Homes

IDS = ["3501000001", "3501000002", "3501000003"]
_RNG = np.random.default_rng(1)
PEAK, VALLEY = _RNG.integers(100, 300, (3, 12)), _RNG.integers(30, 150, (3, 12))
KWH = PEAK + VALLEY


def start_of(month, day=1):
    return date(2025 + month // 12, month % 12 + 1, day)


def fields(home, month, day=1):
    start, end = start_of(month, day), start_of(month + 1, day)
    dial = 3000 + KWH[home, :month].sum()
    kwh = KWH[home, month % 12]
    return {
        "id": IDS[home],
        "start": start,
        "end": end,
        "last": end - timedelta(1),
        "later": end + timedelta(5 + home),
        "y": start.year,
        "m": start.month,
        "name": calendar.month_abbr[start.month],
        "full": calendar.month_name[start.month],
        "kwh": kwh,
        "peak": PEAK[home, month % 12],
        "valley": VALLEY[home, month % 12],
        "money": round(kwh * 0.4983, 2),
        "opening": dial,
        "closing": dial + kwh,
        "opening_20": dial / 20,
        "closing_20": (dial + kwh) / 20,
    }


def long(header, template, day=1, months=range(12)):
    rows = (template.format(**fields(home, n, day)) for home in range(3) for n in months)
    return "\n".join([header, *rows])


def wide(lead, heading, *rows, months=range(12)):
    def line(home, lead, cell):
        cells = (cell.format(**fields(home, month)) for month in months)
        return ",".join([lead.format(**fields(home, 0)), *cells])

    return "\n".join([line(0, lead, heading), *(line(h, *row) for h in range(3) for row in rows)])


def bills_in(table):
    """A row for each period: id, first day, days, kWh, and kWh by rate."""
    days = table.daily().days_of(table.meters["id"])
    assert (days.flags & DayFlag.SPREAD).all()
    rates = {rate: days.rate_kwh[:, n] for n, rate in enumerate(days.rates)}
    rows = {"id": days.ids[days.meter].tolist(), "start": days.period_start, "days": 1}
    frame = pl.DataFrame(rows | {"kwh": days.daily_kwh} | rates)
    return (
        frame.group_by("id", "start").sum().sort("id", "start").with_columns(pl.col(float).round(6))
    )


def expected(day=1, months=range(12), rates=False):
    every = (fields(home, month, day) for home in range(3) for month in months)
    names = ("kwh", "peak", "valley") if rates else ("kwh",)
    return [(f["id"], f["start"], (f["end"] - f["start"]).days, *map(f.get, names)) for f in every]


BY_MONTH = {
    "packed": long("用户编号,电费年月,电量,电费(元)", "{id},{y}{m:02},{kwh},{money}"),
    "chinese": long("户号,月份,用电量", "{id},{y}年{m}月,{kwh}"),
    "iso": long("id,month,kwh", "{id},{y}-{m:02},{kwh}"),
    "iso under date": long("id,date,kwh", "{id},{y}-{m:02},{kwh}"),
    "slash": long("account,Billing period,Usage", "{id},{m:02}/{y},{kwh}"),
    "point": long("户号,账期,电量", "{id},{y}.{m},{kwh}"),
    "name": long("id,Month,Consumption (kWh)", "{id},{name} {y},{kwh}"),
    "full name": long("id,Month,kWh", "{id},{full} {y},{kwh}"),
    "short year": long("id,Month,kWh", "{id},{name}-25,{kwh}"),
    "apart": long("id,year,month,kWh", "{id},{y},{m},{kwh}"),
    "apart in chinese": long("户号,年,月,电量", "{id},{y}年,{m}月,{kwh}"),
    "first days": long("id,date,kWh", "{id},{start},{kwh}"),
    "first days as months": long("id,month,kWh", "{id},{start} 00:00:00,{kwh}"),
    "last days": long("id,date,kWh", "{id},{last},{kwh}"),
    "read on the first": long("户号,抄表日期,电量", "{id},{end},{kwh}"),
    "beside the bill's date": long("户号,电费年月,发行日期,电量", "{id},{y}{m:02},{later},{kwh}"),
    "beside the visit": long("户号,抄表日期,电费年月,电量", "{id},{last},{y}{m:02},{kwh}"),
    "both dials": long(
        "户号,电费年月,上期示数,本期示数,倍率", "{id},{y}{m:02},{opening_20},{closing_20},20"
    ),
    "dials and use": long(
        "户号,电费年月,起度,止度,倍率,电量,电费",
        "{id},{y}{m:02},{opening_20},{closing_20},20,{kwh},{money}",
    ),
    "dials": long("户号,抄表日期,示数,倍率", "{id},{start},{opening_20},20", months=range(13)),
    "unnamed dials": long("meter,date,reading (kWh)", "{id},{start},{opening}", months=range(13)),
    "wide packed": wide("用户编号", "{y}{m:02}", ("{id}", "{kwh}")),
    "wide as floats": wide("用户编号", "{y}{m:02}.0", ("{id}", "{kwh}.0")),
    "wide chinese": wide("户号,台区", "{y}年{m}月", ("{id},T1", "{kwh}")),
    "wide name": wide("customer", "{name} {y}", ("{id}", "{kwh}")),
    "wide iso": wide("meter_id", "kwh_{y}-{m:02}", ("{id}", "{kwh}")),
    "wide dates": wide("id,unit", "{start}", ("{id},kWh", "{kwh}")),
    "wide with money": wide("户号", "{y}{m:02}电量,{y}{m:02}电费", ("{id}", "{kwh},{money}")),
    "wide, year in a column": wide("id,year", "{name}", ("{id},2025", "{kwh}")),
    "wide, year in the title": "2025年居民用电量\n" + wide("户号", "{m}月", ("{id}", "{kwh}")),
}
WITH_RATES = {
    "columns": long(
        "用户编号,电费年月,总电量,峰电量,谷电量", "{id},{y}{m:02},{kwh},{peak},{valley}"
    ),
    "no total": long("id,month,peak_kwh,off_peak_kwh", "{id},{y}-{m:02},{peak},{valley}"),
    "rows": long("户号,年月,时段,电量", "{id},{y}{m:02},峰,{peak}\n{id},{y}{m:02},谷,{valley}"),
    "wide rows": wide("户号,费率", "{y}{m:02}", ("{id},峰", "{peak}"), ("{id},谷", "{valley}")),
    "wide": wide("户号", "{y}年{m}月峰,{y}年{m}月谷", ("{id}", "{peak},{valley}")),
}
FROM_THE_15TH = {
    "inclusive": long("id,period_start,period_end,kWh", "{id},{start},{last},{kwh}", 15),
    "exclusive": long("id,From,To,Usage", "{id},{start},{end},{kwh}", 15),
    "day first": long("id,Start,End,kWh", "{id},{start:%d/%m/%Y},{last:%d/%m/%Y},{kwh}", 15),
    "visits": long(
        "户号,电费年月,上次抄表日期,本次抄表日期,电量", "{id},{y}{m:02},{start},{end},{kwh}", 15
    ),
    "due": long("id,Bill date,Start date,End date,kWh", "{id},{later},{start},{last},{kwh}", 15),
    "one cell": long("户号,计费周期,电量", "{id},{start}至{last},{kwh}", 15),
    "read dates": long("id,read date,kWh", "{id},{end},{kwh}", 15),
    "dials": long("户号,抄表时间,表码", "{id},{start} 10:{m:02},{opening}", 15, range(13)),
}


@pytest.mark.parametrize("form", BY_MONTH)
def test_calendar_months(form, save):
    table = read_meters(save(BY_MONTH[form]))
    assert bills_in(table).rows() == expected()
    assert set(table.meters["status"]) == {"monthly"}
    assert (table.books.measured_kwh, table.books.dropped_kwh) == pytest.approx((KWH.sum(), 0))


@pytest.mark.parametrize("form", WITH_RATES)
def test_months_keep_their_rates(form, save):
    assert bills_in(read_meters(save(WITH_RATES[form]))).rows() == expected(rates=True)


@pytest.mark.parametrize("form", FROM_THE_15TH)
def test_billing_periods_that_start_within_a_month(form, save):
    assert bills_in(read_meters(save(FROM_THE_15TH[form]))).rows() == expected(15)


@pytest.mark.parametrize(
    "text",
    [
        long(
            "户号,电费年月,总电量,峰电量,谷电量", "{id},{y}{m:02},{kwh},{peak},{valley}", months=[6]
        ),
        wide("户号", "{y}{m:02}", ("{id}", "{kwh}"), months=[6]),
        long("id,start,end,kWh", "{id},{start},{last},{kwh}", months=[6]),
        long("户号,抄表日期,电量", "{id},{end},{kwh}", months=[6]),
    ],
)
def test_one_month_alone(text, save):
    table = read_meters(save(text))
    assert bills_in(table).rows() == expected(months=[6], rates=bool(table.rates))


def test_a_months_register_reading_closes_that_month(save):
    table = read_meters(save(long("户号,电费年月,本期示数", "{id},{y}{m:02},{closing}")))
    assert bills_in(table).rows() == expected(months=range(1, 12))


@pytest.mark.parametrize("when", ["{y}{m:02}", "{last}"])
def test_a_missing_bill_is_a_gap_but_bills_every_other_month_cover_two(when, save):
    months = [0, 1, 2, 5, 6, 7]
    table = read_meters(save(long("id,month,kWh", "{id}," + when + ",{kwh}", months=months)))
    assert bills_in(table).rows() == expected(months=months)
    table = read_meters(
        save(long("id,month,kWh", "{id}," + when + ",{kwh}", months=range(1, 12, 2)))
    )
    assert bills_in(table)["days"].sum() == 3 * 365 and table.plan.interval_minutes == 2 * 43_200


def test_use_that_rises_for_months_is_no_register(save):
    lines = (f"{name},2025{month:02},{200 + 20 * month}" for name in IDS for month in range(2, 9))
    assert inspect_meters(save("\n".join(["户号,年月,电量", *lines]))).import_kwh == 3 * 2100


def test_a_years_total_among_its_months_counts_once(save):
    text = FROM_THE_15TH["inclusive"] + f"\n{IDS[0]},2025-01-15,2026-01-14,{KWH[0].sum()}"
    assert bills_in(read_meters(save(text))).rows() == expected(15)


def test_small_readings_a_month_apart_may_be_single_days(save):
    path = save(
        "\n".join(["id,date,kwh", *(f"A,2024-{m:02}-13,{8 + m % 3}" for m in range(1, 13))])
    )
    with pytest.raises(InputError, match="--period month"):
        read_meters(path)
    assert read_meters(path, period="day").meters["days"][0] == 12
    assert read_meters(path, period="month").meters["period_days"][0] == 366


def test_a_table_of_money_is_not_taken_for_energy(save):
    with pytest.raises(InputError, match="--unit"):
        read_meters(save("2025年电费\n" + BY_MONTH["wide packed"]))


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("id,month,date,kWh", "{id},{start:%Y%m},{start:%F},{kwh}"),
        ("id,bill start,bill end,date,kWh", "{id},2024-07-01,2024-07-31,{start:%F},{kwh}"),
        ("户号,电费年月,抄表日期,电量", "{id},{start:%Y%m},{start:%F},{kwh}"),
    ],
)
def test_days_beside_their_month_are_still_days(header, template, save):
    homes = Homes(days=9, minutes=1440)
    homes.check(save(homes.long(header, template)))


def mixed_rows(n_daily):
    """Two hourly homes, some daily ones and three with bills, through January and February."""
    curves = Homes(2, 59, first=datetime(2025, 1, 1))
    for home, name in enumerate(curves.ids):
        for place, kwh in enumerate(curves.kwh[home].ravel()):
            start = curves.first + timedelta(hours=place)
            yield name, start, start + timedelta(hours=1), kwh
    for home in range(n_daily):
        for day in range(59):
            start = curves.first + timedelta(day)
            yield f"D{home}", start, start + timedelta(1), 5 + (day + home) % 4
    for own in (fields(home, month) for home in range(3) for month in range(2)):
        yield (
            own["id"],
            *(datetime.fromisoformat(str(own[n])) for n in ("start", "end")),
            own["kwh"],
        )


def as_kind_writes(start, end):
    days = (end - start).days
    return f"{start:%Y-%m}" if days > 1 else f"{start:%F}" if days else f"{start:%F %R}"


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("id,time,kWh", lambda name, start, end, kwh: f"{name},{start},{kwh}"),
        ("id,time,kWh", lambda name, start, end, kwh: f"{name},{as_kind_writes(start, end)},{kwh}"),
        ("id,start,end,kWh", lambda *row: ",".join(map(str, row))),
    ],
)
@pytest.mark.parametrize("n_daily", [1, 5])
def test_one_file_of_three_kinds_of_home(header, line, n_daily, save):
    rows = list(mixed_rows(n_daily))
    table = read_meters(save("\n".join([header, *(line(*row) for row in rows)])))
    kinds = dict(table.meters["resolution"].value_counts().rows())
    assert kinds == {"intervals": 2, "daily": n_daily, "monthly": 3}
    assert table.books.measured_kwh == pytest.approx(sum(row[3] for row in rows))
    assert table.slots_per_day == (24 if n_daily == 1 else 1)
    fine = table.select({"resolution": "intervals"})
    np.testing.assert_allclose(fine.buckets[0]().import_kwh, Homes(2, 59).kwh.reshape(-1, 24))
    assert bills_in(table.select("resolution=monthly")).rows() == expected(months=range(2))
    everyone = table.daily()
    assert set(everyone.meters["status"]) == {"ok"} and everyone.books.dropped_kwh == pytest.approx(
        0
    )
    assert sum(load().daily_kwh.sum() for load in everyone.buckets) == pytest.approx(
        table.books.measured_kwh
    )


def test_a_bill_adds_only_what_finer_readings_lack(save):
    daily = [f"{IDS[0]},{date(2025, 2, 11) + timedelta(n)},10" for n in range(49)]
    files = [save("\n".join(["id,date,kWh", *daily]), "days.csv"), save(BY_MONTH["iso"])]
    table = read_meters(files)
    assert table.meters.row(0, named=True).items() >= {"status": "ok", "days": 49}.items()
    assert table.books.measured_kwh == pytest.approx(KWH.sum() - KWH[0, 2] + 310)
    days = table.daily().days_of(IDS[:1])
    assert np.array_equal(days.flags[31:90] & DayFlag.SPREAD > 0, np.arange(59) < 10)
    assert days.daily_kwh[31:59].sum() == pytest.approx(KWH[0, 1])


@pytest.fixture(scope="module")
def town():
    """The demo's homes, alone and with three more that have only bills."""
    curves = loadflock.demo_homes(40, 56).readings
    bills = pl.DataFrame([fields(home, month) for home in range(3) for month in range(12)])
    return read_meters(curves), read_meters([curves, bills.select("id", month="start", kWh="kwh")])


def test_a_job_on_hours_leaves_out_monthly_homes_and_says_so(town, save):
    alone, mixed = (loadflock.rank_targets(days, k=1) for days in town)
    assert mixed.table.filter(~pl.col("id").is_in(IDS)).equals(alone.table)
    assert any("only monthly bills" in finding for finding in mixed.findings)
    with pytest.raises(InputError, match=r"monthly bills|daily totals"):
        loadflock.rank_targets(read_meters(save(BY_MONTH["packed"])), k=1)
