"""Stamps, offsets and the nights on which clocks change."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from loadflock import InputError, inspect_meters, read_meters
from loadflock.meters.days import DayFlag
from tests.meters.reading.exports import Homes, evidence, gathered

NIGHTS = [
    ("Europe/Madrid", "2023-10-28"),
    ("Europe/Madrid", "2024-03-30"),
    ("Europe/London", "2023-10-28"),
    ("America/Chicago", "2023-11-04"),
    ("America/Chicago", "2024-03-09"),
    ("Australia/Sydney", "2024-04-06"),
]


def around(zone, first_day, minutes):
    """The true intervals of three local days, and the kWh that each clock slot should get."""
    zone, midnight = ZoneInfo(zone), datetime.fromisoformat(first_day)
    moment, step = midnight.replace(tzinfo=zone).astimezone(UTC), timedelta(minutes=minutes)
    rows, expected = [], np.zeros((3, 1440 // minutes))
    while (day := ((start := moment.astimezone(zone)).date() - midnight.date()).days) < 3:
        kwh = 0.2 + len(rows) * 37 % 11 / 10
        expected[day, (start.hour * 60 + start.minute) // minutes] += kwh
        number = rows[-1]["number"] + 1 if rows and rows[-1]["start"].day == start.day else 1
        dial = 700 + sum(row["kwh"] for row in rows)
        end = (moment + step).astimezone(zone)
        rows.append(dict(start=start, end=end, utc=moment, number=number, kwh=kwh, dial=dial))  # noqa: C408
        moment += step
    return rows, expected


@pytest.mark.parametrize(("zone", "first_day"), NIGHTS)
@pytest.mark.parametrize(
    ("header", "row", "needs_zone"),
    [
        ("time,kwh", "{start:%F %R},{kwh}", False),
        ("time,kwh", "{start:%FT%R%z},{kwh}", False),
        ("end,kwh", "{end:%FT%R%z},{kwh}", False),
        ("end,kwh", "{end:%F %R},{kwh}", False),
        ("time,kwh", "{utc:%FT%RZ},{kwh}", True),
        ("date,period,kwh", "{start:%F},{number},{kwh}", True),
    ],
)
def test_each_kwh_keeps_its_hour_when_clocks_change(zone, first_day, header, row, needs_zone, save):
    rows, expected = around(zone, first_day, 30)
    path = save("\n".join([header, *(row.format(**fields) for fields in rows)]))
    found = gathered(read_meters(path, timezone=zone if needs_zone else None))
    assert found.kwh.sum() == pytest.approx(expected.sum())
    day_and_evening = np.r_[0, 8:48]
    np.testing.assert_allclose(found.kwh[0][:, day_and_evening], expected[:, day_and_evening])
    if not header.startswith("end"):
        np.testing.assert_allclose(found.kwh[0], expected)
    assert (found.flags[0] & DayFlag.CLOCK_CHANGE != 0).tolist() == [False, True, False]


@pytest.mark.parametrize(("zone", "first_day"), NIGHTS[:2])
def test_numbered_hours_need_no_zone(zone, first_day, save):
    rows, expected = around(zone, first_day, 60)
    lines = ("{start:%F};{number};{kwh}".format(**fields) for fields in rows)
    found = gathered(read_meters(save("\n".join(["Fecha;Hora;kWh", *lines]))))
    np.testing.assert_allclose(found.kwh[0], expected)


@pytest.mark.parametrize(("zone", "first_day"), NIGHTS[:2])
@pytest.mark.parametrize("stamp", ["{start:%F %R}", "{start:%FT%R%z}"])
def test_a_register_loses_nothing_when_clocks_change(zone, first_day, stamp, save):
    rows, expected = around(zone, first_day, 30)
    lines = ((stamp + ",{dial:.1f}").format(**fields) for fields in rows)
    found = inspect_meters(save("\n".join(["time,register kWh", *lines])))
    assert found.import_kwh == pytest.approx(expected.sum() - rows[-1]["kwh"])
    assert found.books.filled_kwh == 0


def test_utc_needs_the_homes_zone_for_analysis_but_not_for_a_look(save):
    path = save(Homes().long("meter,time,kwh", "{id},{utc:%FT%T}Z,{kwh}"))
    with pytest.raises(InputError, match="--timezone"):
        read_meters(path)
    assert "utc" in evidence(inspect_meters(path))


@pytest.mark.parametrize(
    ("stamp", "options"),
    [
        ("{end}", {}),
        ("{last}", {}),
        ("{start:%F %R}:07", {}),
        ("{end}", {"stamps": "end"}),
        ("{start:%F} {end:%R}", {}),
    ],
)
def test_start_and_end_stamps(stamp, options, save):
    homes = Homes(minutes=15)
    homes.check(save(homes.long("meter,time,kW", "{id}," + stamp + ",{kw}")), **options)


@pytest.mark.parametrize(
    ("header", "row"),
    [("id,time,kwh", "{id},{start},{kwh}"), ("id,day,hour,kwh", "{id},{start:%F},{n0},{kwh}")],
)
def test_the_option_overrides_the_guess(header, row, save):
    found = inspect_meters(save(Homes().long(header, row)), stamps="end")
    assert found.first_start == datetime(2024, 7, 11, 23)


def test_numbered_registers_may_start_after_midnight(save):
    homes = Homes(minutes=15)
    path = save(homes.wide("户号,日期", "示值{n}", ("{id},{start:%F}", "{next_dial}")))
    found = gathered(read_meters(path, stamps="end"))
    np.testing.assert_allclose(found.kwh[:, 1:3], homes.kwh[:, 1:3], atol=1e-6)


def test_day_or_month_first_is_never_guessed(save):
    homes = Homes(first=datetime(2024, 4, 3))
    path = save(homes.long("meter,time,kwh", "{id},{start:%d/%m/%Y %R},{kwh}"))
    with pytest.raises(InputError, match="--date-order"):
        read_meters(path)
    homes.check(path, date_order="dmy")


def test_a_file_with_unclear_dates_follows_files_like_it(save):
    def written(day):
        homes = Homes(first=datetime(2024, 4, day))
        return save(homes.long("meter,time,kwh", "{id},{start:%m/%d/%Y %R},{kwh}"), f"{day}.csv")

    found = inspect_meters([written(8), written(11)])
    assert (str(found.first_date), str(found.last_date)) == ("2024-04-08", "2024-04-13")


@pytest.mark.parametrize(
    ("stamp", "code"), [("9999-12-31 00:00", "bad_times"), ("2099-01-01 00:00", "stray_dates")]
)
def test_a_stray_date_does_not_stretch_the_period(stamp, code, save):
    homes = Homes()
    text = homes.long("meter,time,kwh", "{id},{start},{kwh}") + f"004711,{stamp},1\n"
    assert stamp[:4] in evidence(homes.check(save(text)))[code]


def test_homes_numbered_like_hours_are_homes(save):
    lines = [f"{home},2024-07-{day},{home + day}" for home in range(1, 25) for day in range(10, 20)]
    found = inspect_meters(save("\n".join(["household,date,kwh", *lines])))
    assert (found.meters, found.interval_minutes) == (24, 1440)


def test_a_meter_may_change_its_interval(save):
    hourly, finer = Homes(1), Homes(1, minutes=15, first=datetime(2024, 7, 15))
    text = hourly.long("time,kW", "{start},{kw}") + finer.long("", "{start},{kw}")
    assert inspect_meters(save(text)).import_kwh == pytest.approx(
        hourly.kwh.sum() + finer.kwh.sum()
    )


def test_meters_with_different_intervals_share_the_coarser_slot(save):
    text = "meter,time,kW\n" + "".join(
        Homes(1, minutes=minutes).long("", name + ",{start},{kw}")
        for name, minutes in (("A", 15), ("B", 60))
    )
    found = gathered(read_meters(save(text)))
    np.testing.assert_allclose(found.kwh[0], Homes(1, minutes=15).kwh.reshape(3, 24, 4).sum(-1))
    np.testing.assert_allclose(found.kwh[1], Homes(1).kwh[0])


def test_a_reading_in_an_hour_that_never_was_keeps_its_energy(save):
    homes = Homes(first=datetime(2023, 3, 11))
    homes.check(
        save(homes.long("meter,time,kwh", "{id},{start},{kwh}")), timezone="America/New_York"
    )
