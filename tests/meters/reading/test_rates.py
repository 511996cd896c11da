"""Daily readings keep their rates, however those are written."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest

from loadflock import inspect_meters, read_meters
from tests.meters.reading.exports import Homes

IDS, DAYS, RATIO = ["3501000001", "3501000002", "3501000003"], 20, 20
RATES = ("sharp", "peak", "flat", "valley")
KWH = np.random.default_rng(0).integers(1, 30, (len(IDS), DAYS, 4)) / 5


def rows_of(kwh, as_dials):
    """For each home and day: id, date, the total, and the four rates."""
    if as_dials:
        kwh = 1000 + np.pad(kwh, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1) / RATIO
    for home, name in enumerate(IDS):
        for day, own in enumerate(kwh[home]):
            yield name, date(2025, 1, 1) + timedelta(day), *np.r_[own.sum(), own].round(2)


def written(header, template, as_dials=False, kwh=KWH):
    return "\n".join([header, *(template.format(*row) for row in rows_of(kwh, as_dials))])


def as_rows(labels, lead="{0},{1}"):
    return "\n".join(f"{lead},{label},{{{2 + n}}}" for n, label in enumerate(labels) if label)


ALL = "{},{},{},{},{},{},{}"
DIALS = "{},{},20,{},{},{},{},{}"
FORMS = {
    "use": ("户号,日期,总电量,尖电量,峰电量,平电量,谷电量", ALL),
    "bare rates": ("户号,日期,总电量,尖,峰,平,谷", ALL),
    "spelt out": ("户号,日期,用电量(kWh),尖峰电量,高峰电量,平段电量,低谷电量", ALL),
    "no total": ("户号,日期,尖电量,峰电量,平电量,谷电量", "{0},{1},{3},{4},{5},{6}"),
    "total last": ("户号,日期,尖,峰,平,谷,合计(kWh)", "{0},{1},{3},{4},{5},{6},{2}"),
    "english": ("id,date,Total kWh,Critical peak kWh,Peak kWh,Flat kWh,Off-peak kWh", ALL),
    "codes of use": ("CONS_NO,DATA_DATE,PAP_E,PAP_E1,PAP_E2,PAP_E3,PAP_E4", ALL),
    "codes": ("CONS_NO,DATA_DATE,T_FACTOR,PAP_R,PAP_R1,PAP_R2,PAP_R3,PAP_R4", DIALS, True),
    "dials": ("户号,日期,倍率,总示值,尖示值,峰示值,平示值,谷示值", DIALS, True),
    "unnamed dials": (
        "户号,日期,倍率,正向有功总,正向有功尖,正向有功峰,正向有功平,正向有功谷",
        DIALS,
        True,
    ),
    "numbered": ("户号,日期,倍率,正向有功总示值,费率1,费率2,费率3,费率4", DIALS, True),
    "rows": ("户号,日期,时段,电量", as_rows("总尖峰平谷")),
    "rows with no total": ("户号,日期,费率,电量", as_rows(["", *"尖峰平谷"])),
    "numbered rows": ("户号,日期,费率号,电量", as_rows("01234")),
    "rows of dials": (
        "户号,日期,倍率,示数类型,示数",
        as_rows([f"有功({rate})" for rate in "总尖峰平谷"], "{0},{1},20"),
        True,
    ),
}


def by_day(table):
    days = table.days_of(IDS)
    return days.rate_kwh.reshape(len(IDS), -1, len(days.rates)), days.daily_kwh.reshape(
        len(IDS), -1
    )


@pytest.mark.parametrize("form", FORMS)
def test_rates_are_kept_and_counted_once(form, save):
    table = read_meters(save(written(*FORMS[form])))
    rates, total = by_day(table)
    assert table.rates == RATES
    np.testing.assert_allclose(rates, KWH, atol=1e-6)
    np.testing.assert_allclose(total, KWH.sum(axis=2), atol=1e-6)
    assert table.books.measured_kwh == pytest.approx(KWH.sum())


@pytest.mark.parametrize("form", ["use", "dials", "rows"])
def test_a_rate_that_is_never_used_is_zero(form, save):
    kwh = KWH * [0, 1, 1, 1]
    header, template, *dials = FORMS[form]
    table = read_meters(save(written(header, template, bool(dials), kwh)))
    assert table.rates == RATES
    np.testing.assert_allclose(by_day(table)[0], kwh, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "rates"),
    [("Day kWh,Night kWh", ("day", "night")), ("HT (kWh),NT (kWh)", ("peak", "valley"))],
)
def test_two_registers(names, rates, save):
    table = read_meters(save(written(f"id,date,{names}", "{0},{1},{3},{4}")))
    assert table.rates == rates
    np.testing.assert_allclose(by_day(table)[0], KWH[..., :2])


def test_a_rate_that_is_only_part_of_the_total_never_stands_in_for_it(save):
    text = written("id,date,Total kWh,Peak kWh", "{0},{1},{2},{4}")
    table = read_meters(save(text.replace(f",{KWH[0, 0].sum():.1f},", ",,", 1)))
    days = table.days_of(IDS)
    np.testing.assert_allclose(days.daily_kwh, KWH.sum(axis=2).ravel()[1:])
    np.testing.assert_allclose(days.rate_kwh[:, 0], KWH[..., 1].ravel()[1:])


def test_a_gap_in_the_registers_keeps_its_rates(save):
    lines = written(*FORMS["dials"]).splitlines()
    table = read_meters(save("\n".join(lines[:5] + lines[11:])))
    assert table.meters["days"][0] == DAYS - 7 and table.books.measured_kwh == pytest.approx(
        KWH.sum()
    )
    np.testing.assert_allclose(by_day(table.daily())[0].sum(axis=1), KWH.sum(axis=1))


def test_intervals_keep_the_rates_that_their_rows_name(save):
    homes = Homes(2, 7, first=datetime(2024, 7, 1))
    lines = ["meter,time,register,kWh"]
    for line in homes.long("", "{id},{start},?,{kwh}").split("\n")[1:-1]:
        start = datetime.fromisoformat(line.split(",")[1])
        lines.append(
            line.replace("?", "day" if start.hour >= 7 and start.weekday() < 5 else "night")
        )
    days = homes.check(save("\n".join(lines))).days_of(homes.ids)
    day_kwh = homes.kwh[:, :, 7:].sum(axis=2) * (np.arange(7) < 5)
    np.testing.assert_allclose(days.rate_kwh[:, 0], day_kwh.ravel())
    np.testing.assert_allclose(days.rate_kwh.sum(axis=1), days.daily_kwh)


def test_a_home_with_intervals_and_registers_keeps_both(save):
    homes = Homes(2, 7, first=datetime(2024, 7, 1))
    curves = save(homes.long("meter,time,kWh", "{id},{start},{kwh}"), "curves.csv")
    peak, valley = homes.kwh[0, :, 8:].sum(axis=1), homes.kwh[0, :, :8].sum(axis=1)
    lines = (f"{homes.ids[0]},2024-07-0{n + 1},{peak[n]:.3f},{valley[n]:.3f}" for n in range(7))
    table = homes.check([curves, save("\n".join(["户号,日期,峰电量,谷电量", *lines]))])
    days = table.days_of(homes.ids)
    np.testing.assert_allclose(days.rate_kwh[:7], np.c_[peak, valley])
    assert np.isnan(days.rate_kwh[7:]).all()
    assert table.books.measured_kwh == pytest.approx(homes.kwh.sum())


def test_inspect_shows_the_rates(save, run_cli):
    path = save(written(*FORMS["codes"]))
    assert inspect_meters(path).rate_kwh == pytest.approx(
        dict(zip(RATES, KWH.sum((0, 1)), strict=True))
    )
    assert f"谷段 {KWH[..., 3].sum():.3f} kWh" in run_cli("inspect", path, "--lang", "zh").stdout
