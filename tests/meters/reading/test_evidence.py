"""Files whose names mislead or say too little, and what else in them settles the reading."""

import numpy as np
import pytest

from loadflock import read_meters
from tests.meters.reading.sunny import check, codes, readings, refusal, total, written


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Tijd,Afname (kWh),Levering (kWh)", "{start},{kwh},{out}"),
        ("Aeg,Tarbitud / kWh,Antud / kWh", "{start},{kwh},{out}"),
        ("time,channel,kWh", "{start},4,{kwh}\n{start},1,{out}"),
        (
            "time,Net Grid Import (kWh),Net Grid Export (kWh),Diverter (L1) (kWh)",
            "{start},{kwh},{out},{a}",
        ),
        (
            "time,Verbruik T1 (kWh),Verbruik T2 (kWh),Levering T1 (kWh),Levering T2 (kWh)",
            lambda start, **_: (
                "{start},{kwh},0,{out},0" if start.weekday() < 5 else "{start},0,{kwh},0,{out}"
            ),
        ),
    ],
)
def test_export_is_known_by_its_numbers(header, row, save):
    check(save(written(header, row)), total("kwh"), total("out"))


def test_every_path_from_the_grid_is_import(save):
    header = "time,Grid to Home (kWh),Grid to Battery (kWh),PV to Home (kWh),PV to Grid (kWh)"
    path = save(written(header, "{start},{kwh},{a},{b},{out}"))
    check(path, total("kwh") + total("a"), total("out"))


def test_use_less_generation_is_no_import_and_export(save):
    def row(use, sun, **_):
        return f"{{start}},{{sun}},{{use}},{use - sun:.3f}"

    path = save(written("time,Production (kW),Consumption (kW),Grid Power (kW)", row))
    check(path, total("kwh"), total("out"))


@pytest.mark.parametrize(
    ("header", "row", "closing"),
    [
        ("time,value", "{start},{wh}", "\nAll values are in Wh\nMade on 2024-08-01\n"),
        ("时间,电量", "{start},{wh}", "注：单位为瓦时\n"),
        ("time,value", "{start},{kw}", "Total kWh,1234\nPrices are per kWh\nUnit: kW\n"),
        ("time,use (kWh/day)", lambda kw, **_: f"{{start}},{24 * kw}", ""),
        ("time,kWh per hour", "{start},{kw}", ""),
        ("时间,电量/kWh,电价(元/kWh)", "{start},{use},{a}", ""),
        ("time,Usage,Demand (kW)", "{start},{wh},{kw}", ""),
        ("time,kWh", lambda at, **_: "{start},{use}" + ["", "*", " (E)"][at % 3], ""),
        (
            "time,raw kWh,validated kWh",
            lambda at, **_: "{start},{use},{use}" if at % 9 else "{start},,{use}",
            "",
        ),
    ],
)
def test_units_and_values_are_read_whole(header, row, closing, save):
    check(save(written(header, row, minutes=30) + closing), total("use", 30))


def test_kwh_a_day_on_daily_rows_are_kwh(save):
    check(save(written("date,kWh/day", "{start:%Y-%m-%d},{use}", 1440)), total("use", 1440))


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("duration (min)", "15"),
        ("duration", "900"),
        ("Duration", "PT15M"),
        ("interval length", "00:15:00"),
        ("end", "{end}"),
    ],
)
def test_sparse_power_lasts_as_long_as_its_rows_say(heading, cell, save):
    def row(at, **_):
        return "" if at % 4 else f"{{start}},{cell},{{kw}}"

    check(save(written(f"start,{heading},kW", row, 15)), readings(15)["use"][::4].sum())


def test_a_row_of_power_may_last_longer_than_the_others(save):
    def row(start, **_):
        return {2: "{start},120,{kw}", 3: ""}.get(start.hour, "{start},60,{kw}")

    use = readings()["use"].reshape(-1, 24)
    check(save(written("start,duration,kW", row)), use.sum() + (use[:, 2] - use[:, 3]).sum())


def test_a_register_is_read_before_power_that_may_lack_its_multiplier(save):
    dial = np.r_[0, readings()["use"].cumsum()] + 500
    text = written("时间,倍率,示值,有功功率(kW)", lambda at, **_: f"{{start}},40,{dial[at]},{{kw}}")
    check(save(text), 40 * (dial[-2] - 500))


@pytest.mark.parametrize(
    "stamp",
    [
        "{start:%a %b %d %Y %H:%M:%S} GMT+0200 (Central European Summer Time)",
        "{start:%Y-%m-%dT%H:%M}+02:00/{end:%Y-%m-%dT%H:%M}+02:00",
        "{start:%d.%m.%Y %HA:%M}",
    ],
)
def test_more_spellings_of_a_stamp(stamp, save):
    check(save(written("time,kWh", stamp + ",{use}")), total("use"))


def test_hours_with_points_in_am_are_no_ids(save):
    def row(start, **_):
        return f"{start:%Y-%m-%d,%-I} {'a.m.' if start.hour < 12 else 'p.m.'},{{use}}"

    assert check(save(written("Day,Hour,kWh", row)), total("use")).slots_per_day == 24


def test_stamps_in_utc_are_noticed_in_headings_too(save):
    stamps, use = written("", "{start:%Y-%m-%dT%H:%M}Z").split(), map(str, readings()["use"])
    path = save(f"id,unit,{','.join(stamps)}\nA1,kWh,{','.join(use)}\n")
    check(path, total("use"), **refusal(path, "--timezone UTC"))


def flats(header, separator):
    def row(home, **_):
        return f"{home // 2 + 1}{separator},{101 + home % 2},{{start}},{{use}}"

    return written(header, row, homes=4)


@pytest.mark.parametrize(
    ("header", "suffix"),
    [
        ("楼栋,房号,时间,电量", "栋"),
        ("Building,Apartment,time,kWh", ""),
        ("终端,表号,时间,电量", ""),
    ],
)
def test_an_id_may_take_two_columns(header, suffix, save):
    table = check(save(flats(header, suffix)), total("use", homes=4), meters=4)
    assert {*table.meters["id"]} == {f"{n}{suffix}-{flat}" for n in "12" for flat in (101, 102)}


def test_two_columns_can_be_named_as_the_id(save):
    path = save(flats("Building,Unit,time,kWh", ""))
    refusal(path, "--id-column BUILDING,FLAT")
    check(path, total("use", homes=4), meters=4, id_column="Building,Unit")


def test_labels_can_be_made_part_of_the_id(save):
    path = save(written("id,side,time,kWh", "7,east,{start},{a}\n7,west,{start},{use}"))
    check(path, total("a") + total("use"), meters=2, **refusal(path, "--id-column id,side"))


def test_numbers_from_1_to_24_may_be_hours_or_homes(save):
    text = written("date,no,kWh", lambda home, **_: f"{{start:%F}},{home + 1},{{use}}", 1440, 24)
    path, kwh = save(text), total("use", 1440, 24)
    check(path, kwh, meters=24, **refusal(path, "--id-column no"))
    check(path, kwh, **refusal(path, "--time-column date,no"))


def test_downloads_of_one_name_can_be_kept_apart(save):
    save(written("time,kWh", "{start},{use}"), "in/usage.csv")
    folder = save(written("time,kWh", "{start},{b}"), "in/usage (1).csv").parent
    check(folder, total("use") + total("b"), meters=2, **refusal(folder, "--meter-id {file}"))


def test_the_option_to_add_columns_names_them_all(save):
    path = save(written("time,Barn (kWh),Well (kWh),Shed (kWh)", "{start},{a},{b},{use}"))
    options = refusal(path, "--value-column Barn (kWh),Well (kWh),Shed (kWh)")
    check(path, total("a") + total("b") + total("use"), **options)


def test_two_unknown_columns_in_proportion_are_a_choice(save):
    path = save(written("time,OBIS,Snaga,Energija", "{start},A+,{kw},{use}", 15))
    check(path, total("use", 15), **refusal(path, "--value-column Energija", unit="kWh"))


def test_a_meter_named_for_gas_is_left_out(save):
    text = written("meter,time,kWh", "Electricity,{start},{use}\nGas,{start},{a}")
    check(save(text), total("use"))


def test_mains_add_up_and_circuits_within_them_are_reported(save):
    def row(use, a, b, **_):
        return f"{{start}},{a + 0.05:.3f},{use - a - 0.05:.3f},{a / 2:.3f},{b:.3f}"

    text = written("time,Mains_A (kWh),Mains_B (kWh),Other office (kWh),Dryer (kWh)", row)
    assert "columns_unread" in codes(check(save(text), total("use")))


def test_each_home_may_have_a_register_and_a_use(save):
    dials = [np.cumsum(readings(1440)[name]) + 900 for name in ("use", "sun")]

    def row(at, **_):
        return f"{{start:%F}},{dials[0][at]:.3f},{{use}},{dials[1][at]:.3f},{{sun}}"

    text = written("日期,101室,,102室,\n,表底,用电量,表底,用电量", row, 1440)
    check(save(text), total("use", 1440) + total("sun", 1440), meters=2)


def test_a_mean_beside_the_homes_is_no_home(save):
    header = "time,Flat 1 (kWh),Flat 2 (kWh),Average (kWh)"
    text = written(header, lambda a, b, **_: f"{{start}},{{a}},{{b}},{(a + b) / 2}")
    check(save(text), total("a") + total("b"), meters=2)


def test_bare_numbers_may_head_the_days_of_a_month(save):
    rows = [f"{home}," + ",".join(str(day + 0.5) for day in range(30)) for home in ("A1", "A2")]
    header = "2024年6月用电量\n户号," + ",".join(map(str, range(1, 31)))
    table = read_meters(save("\n".join([header, *rows])))
    assert (str(table.last_date), table.books.measured_kwh) == ("2024-06-30", 900)
