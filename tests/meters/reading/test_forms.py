"""Forms whose headings or empty cells do not mean what they seem to."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from loadflock import inspect_meters, read_meters
from loadflock.errors import InputError
from tests.meters.reading.exports import Homes, gathered

QUARTERS = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, 1441, 15)]
NUMBERED = [f"P{number}" for number in range(1, 97)]


def form(homes, headings, cells):
    """A row for each meter and day. `cells` turns a day's hourly values into text."""
    rows = [
        f"{name},2024-07-{12 + day},{cells(homes.kwh[meter, day])}"
        for meter, name in enumerate(homes.ids)
        for day in range(homes.days)
    ]
    return "\n".join(["户号,日期," + ",".join(headings), *rows]) + "\n"


def each(template):
    return lambda day: ",".join(template.format(value) for value in day)


@pytest.mark.parametrize("unit", ["kW", "kWh"])
@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        (QUARTERS[:-1], each("{},,,")),
        (QUARTERS[1:], each(",,,{}")),
        (NUMBERED, each("{},,,")),
        (NUMBERED, each(",,,{}")),
        (NUMBERED, lambda day: each("{}")(day) + "," * 72),
    ],
)
def test_hourly_meters_in_a_form_of_quarters(headings, cells, unit, save):
    homes = Homes()
    table = homes.check(save(form(homes, headings, cells)), unit=unit)
    assert table.books.filled_kwh == 0


def test_a_meter_that_goes_from_hours_to_quarters_in_one_form(save):
    homes = Homes(days=4)
    styles = iter([",,,{0}", ",,,{0}", "{0},{0},{0},{0}", "{0},{0},{0},{0}"] * 2)
    homes.check(save(form(homes, NUMBERED, lambda day: each(next(styles))(day))), unit="kW")


def test_empty_cells_for_some_hours_are_still_gaps(save):
    homes = Homes(minutes=15)

    def cells(day):
        return ",".join("" if at < 40 and at % 2 else str(kwh) for at, kwh in enumerate(day))

    table = read_meters(save(form(homes, NUMBERED, cells)), unit="kWh")
    assert table.slots_per_day == 96
    assert table.books.filled_kwh > 0


@pytest.mark.parametrize("last", ["次日00:00", "00:00 (+1)", "24:00（00:00）", "00:00 next day"])
def test_the_last_heading_may_name_the_next_day(last, save):
    homes = Homes(minutes=15)
    homes.check(save(form(homes, [*QUARTERS[1:-1], last], each("{}"))), unit="kWh")


@pytest.mark.parametrize(
    ("title", "name", "heading"),
    [
        ("2024年6月日用电量", "a.csv", "{}日"),
        ("日用电量", "台区1_202406.csv", "{}日"),
        ("2024年日用电量", "a.csv", "6月{}日"),
    ],
)
def test_headings_that_leave_the_month_to_the_title(title, name, heading, save):
    homes = Homes(days=30, minutes=1440, first=datetime(2024, 6, 1))
    header = ",".join(["户号", *map(heading.format, range(1, 32))])
    rows = [f"{i},{each('{}')(kwh[:, 0])}," for i, kwh in zip(homes.ids, homes.kwh, strict=True)]
    homes.check(save("\n".join([title, header, *rows]), name))
    with pytest.raises(InputError, match="year and month"):
        read_meters(save("\n".join([header, *rows]), "b.csv"), unit="kWh")


def test_british_summer_time_is_the_local_clock(save):
    stamps = ["00:00 GMT", *(f"{hour:02}:00 BST" for hour in range(2, 24))]
    text = "time,kWh\n" + "".join(f"2024-03-31 {stamp},1\n" for stamp in stamps)
    assert gathered(read_meters(save(text))).kwh.ravel().tolist() == [1, 0, *[1] * 22]


def test_points_between_thousands(save):
    def export(heading, *cells):
        rows = (f"{day}.07.2024;{cell}\n" for day, cell in enumerate(cells, 1))
        return save(f"Datum;{heading}\n" + "".join(rows))

    table = read_meters(export("Verbrauch Wh", "870", "1.040", "2.300"))
    np.testing.assert_allclose(table.books.measured_kwh, 4.21)
    with pytest.raises(InputError, match="--decimal"):
        read_meters(export("Zählerstand kWh", "12.345", "12.354", "12.366"))


def test_a_meter_may_be_called_na(save):
    text = "id,date,kWh\n" + "".join(f"{name},2024-07-01,5\n" for name in ("NA", "None", "nan"))
    assert read_meters(save(text)).meters["id"].to_list() == ["NA", "None", "nan"]


def test_a_date_that_is_the_same_both_ways_settles_nothing(save):
    def files(days):
        return [save(f"id,date,kWh\nA,07/{day:02}/2024,5\n", f"{day}.csv") for day in days]

    assert read_meters(files(range(6, 14))).first_date == np.datetime64("2024-07-06")
    with pytest.raises(InputError, match="fits both"):
        read_meters(files(range(6, 9)))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        *((f"户号,时间,示值,{name}", ",40") for name in ("变比", "互感器倍率", "CT multiplier")),
        ("户号,时间,示值(未乘倍率),电流互感器变比,电压互感器变比", ",100/5,2"),
        ("台区：城东  综合倍率：40\n户号,时间,示值", ""),
        ("Multiplier,40\n户号,时间,示值", ""),
    ],
)
def test_multipliers_by_other_names_and_in_the_title(header, cells, save):
    homes = Homes()
    homes.check(save(homes.long(header, "{id},{start},{dial_40}" + cells, registers=True)))


def test_a_preamble_may_say_that_stamps_end_their_interval(save):
    rows = "".join(f"2024-07-01 {hour:02}:00,{hour % 3}\n" for hour in range(6, 12))
    for note, first in (("Times are hour ending", 5), ("Period ending 2024-07-31", 6)):
        assert inspect_meters(save(f"{note}\ntime,kWh\n{rows}")).first_start.hour == first


def test_credit_left_on_a_prepaid_meter_is_not_use(save):
    with pytest.raises(InputError, match="no column of electricity"):
        read_meters(save(Homes().long("户号,时间,剩余电量(kWh)", "{id},{start},{volts}")))


@pytest.mark.parametrize(
    "header",
    [
        "用电量报表\n户号,时间,功率",
        "电能量采集系统\n负荷曲线\n户号,时间,数值",
        "功率曲线\n户号,时间,正向有功",
        "Contracted power (kW),6\nid,time,Consumption",
        "Total (kWh),310\nid,time,Power",
        "总电量(kWh),310\n户号,时间,有功功率",
    ],
)
def test_a_title_that_leaves_the_unit_in_doubt(header, save):
    with pytest.raises(InputError, match="--unit"):
        read_meters(save(Homes(minutes=30).long(header, "{id},{start},{kw}")))


@pytest.mark.parametrize(
    ("heading", "kwh"), [("Use (0.01 kWh)", 15.0), ("Verbrauch in 0.001kWh", 1.5), ("kWh", 1500.0)]
)
def test_a_heading_may_count_in_fractions_of_a_kwh(heading, kwh, save):
    text = f"id,date,{heading}\nA,2024-07-01,700\nA,2024-07-02,800\n"
    assert inspect_meters(save(text)).import_kwh == pytest.approx(kwh)


def test_daily_files_with_a_short_year_first(save):
    files = [save(f"id,date,kWh\nA,24/07/{day:02},5\n", f"{day}.csv") for day in range(11, 16)]
    assert read_meters(files).first_date == np.datetime64("2024-07-11")


def test_daily_files_with_no_date_anywhere(save):
    header = ",".join(["户号", *NUMBERED])
    files = [save(f"{header}\nA{f',{kwh}' * 96}\n", f"file{kwh}.csv") for kwh in (1, 2)]
    with pytest.raises(InputError, match="which day"):
        read_meters(files, unit="kWh")


@pytest.mark.parametrize("hours_ahead", [8, 1, 0, -5])
def test_daily_totals_stamped_at_local_midnight_in_utc(hours_ahead, save):
    stamps = (datetime(2024, 7, day) - timedelta(hours=hours_ahead) for day in (1, 2, 3))
    text = "date,kWh\n" + "".join(f"{stamp:%FT%T}Z,5\n" for stamp in stamps)
    assert read_meters(save(text)).first_date == np.datetime64("2024-07-01")
