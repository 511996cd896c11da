"""Roles and their evidence, the options that settle a doubt, and plans that are kept."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from loadflock import InputError, inspect_meters, read_meters
from loadflock.meters.findings import require_local_clock
from tests.meters.reading.exports import Homes

HOME = Homes(meters=1)
KWH, SENT = HOME.kwh.sum(), HOME.export_kwh.sum()
AWKWARD = Path(__file__).parents[2] / "fixtures" / "awkward"
UNRELATED = HOME.long("time,Alpha (kWh),Omega (kWh)", "{start},{kwh},{noise}")


def roles(found):
    return {role.name: (role.role, role.evidence) for role in found.inputs[0].roles}


def codes(found):
    return {finding.code for finding in found.findings}


@pytest.mark.parametrize(
    ("header", "row", "column", "role"),
    [
        ("Foo (kWh),Bar (kWh),Baz (kWh)", "{half},{kwh},{half}", "Bar (kWh)", ("import", "sum")),
        ("Use (kWh),Foo (kWh)", "{kwh},{dial}", "Foo (kWh)", ("register", "rise")),
        ("Use,Register (kWh)", "{wh},{dial}", "Use", ("import", "rise")),
        ("Use (kWh),Cost (€)", "{kwh},{noise}", "Cost (€)", ("other", "name")),
        ("Use (kWh),Start day", "{kwh},{start:%d}", "Start day", ("label", "steady")),
        ("Use (kWh),Flag", "{kwh},W", "Use (kWh)", ("import", "name")),
        ("Use (kWh),Peak demand", "{kwh},{volts}", "Peak demand", ("other", "name")),
        ("Weekday kWh,Weekend kWh", "{half},{half}", "Weekday kWh", ("import", "name")),
        ("Use (K Wh)", "{kwh}", "Use (K Wh)", ("import", "name")),
    ],
)
def test_each_column_has_a_role_and_evidence(header, row, column, role, save):
    found = inspect_meters(save(HOME.long(f"time,{header}", "{start}," + row)))
    assert (found.import_kwh, roles(found)[column]) == (pytest.approx(KWH), role)


def test_net_shows_which_column_is_export(save):
    text = HOME.long("time,Foo (kWh),Bar (kWh),Baz (kWh)", "{start},{out},{kwh},{net}")
    found = inspect_meters(save(text))
    assert (found.import_kwh, found.export_kwh) == pytest.approx((KWH, SENT))


@pytest.mark.parametrize("name", ["Netzbezug / Einspeisung (kWh)", "Grid (kWh)"])
def test_one_column_of_both_signs_holds_both_flows(name, save):
    found = inspect_meters(save(HOME.long(f"time,{name}", "{start},{net}")))
    net = HOME.kwh - HOME.export_kwh
    expected = (net.clip(0).sum(), (-net).clip(0).sum())
    assert (found.import_kwh, found.export_kwh) == pytest.approx(expected)


def test_a_register_that_runs_both_ways_is_net():
    net = (HOME.kwh - 3 * HOME.export_kwh).ravel()
    times = [HOME.fields(0, 0, hour)["start"].isoformat() for hour in range(len(net) + 1)]
    dial = 5000 + np.r_[0, net.cumsum()]
    found = inspect_meters(pl.DataFrame({"time": times, "Register (kWh)": dial}))
    expected = (net.clip(0).sum(), (-net).clip(0).sum())
    assert (found.import_kwh, found.export_kwh) == pytest.approx(expected)


def test_a_column_of_exponents_is_not_ignored(save):
    path = save(HOME.long("time,Value,Scaler,Unit", "{start},{kwh},3,Wh"))
    with pytest.raises(InputError, match="--unit"):
        inspect_meters(path)
    assert inspect_meters(path, unit="kWh").import_kwh == pytest.approx(KWH)


@pytest.mark.parametrize("title", ["Gas usage report", "Service type,Natural gas"])
def test_gas_in_kwh_is_no_electricity(title, save):
    with pytest.raises(InputError, match="no column of electricity"):
        inspect_meters(save(HOME.long(f"{title}\ntime,Usage (kWh)", "{start},{kwh}")))


@pytest.mark.parametrize(("unit", "read_as"), [("kWh/h", "kW"), ("mW", "0.001 W"), ("MW", "MW")])
def test_units_are_read_whole(unit, read_as, save):
    found = inspect_meters(save(HOME.long(f"time,Use ({unit})", "{start},{kwh}")))
    assert found.inputs[0].units == (read_as,)


def test_rates_keep_their_names(save):
    text = HOME.long("数据时间,峰电量,谷电量,总电量", "{start},{half},{half},{kwh}")
    found = inspect_meters(save(text)).inputs[0].roles
    expected = [("rate", "peak"), ("rate", "valley"), ("import", "")]
    assert [(role.role, role.rate) for role in found] == expected


def test_a_doubt_shows_both_readings(save):
    with pytest.raises(InputError, match=rf"Alpha.*{KWH:.3f}.*Omega.*--value-column"):
        inspect_meters(save(UNRELATED))


def rows_of(header, row, days=""):
    """The home's hours, and perhaps its days in the form of `days`."""
    totals = [days.format(**HOME.fields(0, day)) for day in range(HOME.days) if days]
    return "\n".join([HOME.long(header, row), *totals])


@pytest.mark.parametrize(
    "files",
    [
        {"total": rows_of("time,kWh", "{start},{kwh}")},
        {"a": rows_of("id,time,kWh", "M1,{start},{kwh}\nALL,{start},{kwh}")},
        {"a": rows_of("id,time,kWh", "M1,{start},{kwh}", "M1,Subtotal,{total}")},
        {"a": rows_of("time,resolution,kWh", "{start},hour,{kwh}", "{start},day,{total}")},
        {name: rows_of("time,kWh", "{start},{half}") for name in ("Peak", "Off-peak")},
        {
            "use 60 min": rows_of("time,kWh", "{start},{kwh}"),
            "use daily": rows_of("date,kWh", "", "{start:%F},{total}"),
        },
    ],
)
def test_the_same_energy_in_another_row_or_file_counts_once(files, save, tmp_path):
    for name, text in files.items():
        save(text, f"{name}.csv")
    found = inspect_meters(tmp_path)
    assert (found.meters, found.import_kwh) == (1, pytest.approx(KWH))


def test_unknown_fuels_are_asked_about(save):
    path = save(HOME.long("id,fuel,time,kWh", "1,E,{start},{kwh}\n2,G,{start},{noise}"))
    with pytest.raises(InputError, match="--labels"):
        inspect_meters(path)
    assert inspect_meters(path, labels="E=import").import_kwh == pytest.approx(KWH)


def test_hours_down_and_days_across(save):
    frame = {f"2024-07-{12 + day}": HOME.kwh[0, day] for day in range(HOME.days)}
    frame = pl.DataFrame({"Time": [f"{hour:02}:00" for hour in range(24)], **frame})
    found = inspect_meters(save(frame.write_csv()), unit="kWh")
    assert (found.import_kwh, found.interval_minutes) == (pytest.approx(KWH), 60)


def test_a_main_meter_is_pointed_out():
    frame = pl.DataFrame({"id": list("123456"), "date": "2024-07-13", "kWh": [4, 5, 6, 7, 8, 31]})
    assert "meter_is_total" in codes(inspect_meters(frame))
    areas = pl.concat(
        frame.with_columns(id=area + pl.col("id"), 台区=pl.lit(area)) for area in "ABC"
    )
    [found] = (own for own in inspect_meters(areas).findings if own.code == "meter_is_total")
    assert found.evidence == ('"A6"', '"B6"', '"C6"')


def beside_a_home(header, own, other, times=3):
    """Each of the home's readings as `own`, and beside it a larger one as `other`."""
    cells = (HOME.fields(0, day, slot) for day in range(HOME.days) for slot in range(24))
    rows = (
        f"{row},{c['start']},{c['kwh'] * n:.3f}"
        for c in cells
        for row, n in ((own, 1), (other, times))
    )
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("header", "own", "other", "times"),
    [
        ("户号,用户类型,时间,电量", "1001,居民", "9001,台区总表", 3),
        ("户号,用户名称,时间,电量", "1001,张三", "9001,鼓楼1号公变考核", 3),
        ("meter,meter type,time,kWh", "M1,Domestic", "M9,Feeder meter", 3),
        ("区域,户号,时间,电量", "东区,1001", "东区,东区小计", 1),
        ("户号,能源类型,时间,用量(kWh)", "1001,电", "1001,热", 3),
        ("户号,表号,主副表标志,时间,电量", "1001,A1,主表", "1001,A2,副表", 1.003),
        ("meter,fuel,time,kWh", "M1,elec", "M1,gas", 3),
    ],
)
def test_rows_that_measure_the_same_energy_or_another_fuel_are_left_out(
    header, own, other, times, save
):
    found = inspect_meters(
        save(
            beside_a_home(header, own, other, times), "gas_kwh.csv" if "fuel" in header else "a.csv"
        )
    )
    assert (found.meters, found.import_kwh) == (1, pytest.approx(KWH))


@pytest.mark.parametrize(
    ("header", "cells", "meters"),
    [
        ("抄见电量,线损电量,计费电量", lambda kwh, n: (kwh, n % 7 / 10, kwh + n % 7 / 10), 1),
        ("raw kWh,validated kWh", lambda kwh, n: (kwh * (n != 5), kwh), 1),
        ("kWh,kWh per person", lambda kwh, n: (kwh, kwh / 3), 1),
        ("台区总表,1001,1002", lambda kwh, n: (kwh * 1.07, kwh * 0.4, kwh * 0.6), 2),
    ],
)
def test_only_what_the_homes_meters_measured_is_read(header, cells, meters, save):
    readings = (HOME.fields(0, *divmod(n, 24)) for n in range(HOME.days * 24))
    rows = (
        ",".join([str(own["start"]), *(f"{cell:.4f}" for cell in cells(own["kwh"], n))])
        for n, own in enumerate(readings)
    )
    found = inspect_meters(save("\n".join([f"时间,{header}", *rows])), unit="kWh")
    assert (found.meters, found.import_kwh) == (meters, pytest.approx(KWH))


def test_a_tab_of_totals_is_no_meter_even_under_other_headings(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "homes.xlsx") as book:
        for tab, heading, kwh in (("汇总", "总电量", 12), ("1001", "电量", 5), ("1002", "电量", 7)):
            days = {"日期": [f"2024-07-{day}" for day in range(13, 20)], heading: kwh}
            pl.DataFrame(days).write_excel(book, tab)
    assert inspect_meters(path).import_kwh == 7 * 12


def test_a_homes_circuits_are_not_added_to_its_mains(save):
    path = save(beside_a_home("Device ID,time,kWh", "mains", "fridge", 0.2))
    with pytest.raises(InputError, match="--labels mains=import or"):
        inspect_meters(path)
    assert inspect_meters(path, labels="mains=import").import_kwh == pytest.approx(KWH)


def test_transformers_meters_alone_are_read(save):
    text = beside_a_home("户号,用户类型,时间,电量", "9001,台区总表", "9002,台区总表")
    assert inspect_meters(save(text)).import_kwh == pytest.approx(4 * KWH)


def test_a_preamble_may_be_longer_than_the_table(save):
    notes = "".join(f"note {line}\n" for line in range(400))
    assert inspect_meters(save(notes + beside_a_home("id,time,kWh", "A", "B"))).meters == 2


def test_a_year_of_blocks(save):
    year = Homes(meters=1, days=365, minutes=360)
    lines = []
    for day in range(year.days):
        for name, value in (("Delivered", "{kwh}"), ("Received", "{out}")):
            row = "{start}," + value
            lines += ["", f"Time,{name} (kWh)"]
            lines += [row.format(**year.fields(0, day, slot)) for slot in range(year.slots)]
    found = inspect_meters(save("\n".join(lines)))
    expected = (year.kwh.sum(), year.export_kwh.sum())
    assert (found.import_kwh, found.export_kwh) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("conflicts", "share"),
    [("first", 1), ("last", 0.5), ("largest", 1), ("smallest", 0.5), ("sum", 1.5)],
)
def test_conflicts_are_the_users_to_settle(conflicts, share, save):
    files = [
        save(HOME.long("id,time,kWh", "{id},{start}," + value), name)
        for name, value in (("b.csv", "{kwh}"), ("a.csv", "{half}"))
    ]
    with pytest.raises(InputError, match="--conflicts"):
        inspect_meters(files)
    assert inspect_meters(files, conflicts=conflicts).import_kwh == pytest.approx(share * KWH)


def test_the_later_revision_holds(save):
    text = HOME.long("id,time,kWh,version", "{id},{start},{half},2\n{id},{start},{kwh},1")
    assert inspect_meters(save(text)).import_kwh == pytest.approx(KWH / 2)


def test_a_saved_plan_can_be_corrected(run_cli, save, tmp_path):
    path = save(HOME.long("time,Use (kWh),Export (kWh)", "{start},{kwh},{out}"))
    plan = tmp_path / "plan.toml"

    def totals():
        found = json.loads(run_cli("inspect", path, "--json", "--config", plan).stdout)
        return found["import_kwh"], found["export_kwh"]

    assert "Export (kWh): export" in run_cli("inspect", path, "--save-plan", plan).stdout
    assert totals() == pytest.approx((KWH, SENT))
    corrected = plan.read_text(encoding="utf-8").replace('= "export"', '= "import"')
    plan.write_text(corrected, encoding="utf-8")
    assert totals() == pytest.approx((KWH + SENT, 0))
    assert run_cli("inspect", path, "--save-plan", plan).exit_code == 2
    assert plan.read_text(encoding="utf-8") == corrected


def test_kept_choices_serve_only_the_same_layout(save):
    first = save(HOME.long("id,time,value", "{id},{start},{wh}"))
    layouts = json.loads(json.dumps(read_meters(first, unit="Wh", stamps="end").plan.layouts))
    again = inspect_meters(first, layouts=layouts)
    assert (again.import_kwh, again.first_start.hour) == (pytest.approx(KWH), 23)
    assert inspect_meters(first, layouts=layouts, stamps="start").first_start.hour == 0
    with pytest.raises(InputError, match="--unit"):
        inspect_meters(save(HOME.long("id,time,use", "{id},{start},{wh}")), layouts=layouts)


def test_the_first_finding_says_what_was_assumed(save):
    path = save(HOME.long("id,time,kWh", "{id},{start},{kwh}"))
    first = inspect_meters(path).findings[0]
    assert (first.code, first.material, "--timezone" in str(first.sentence)) == ("read_as", 1, 1)
    assert "Assumed" not in str(inspect_meters(path, timezone="Asia/Shanghai").findings[0].sentence)


def test_market_time_is_no_clock_to_bill_by():
    path = AWKWARD / "nem_swap_30_to_5.csv"
    with pytest.raises(InputError, match="--timezone"):
        require_local_clock(read_meters(path).findings)
    assert "market_time" not in codes(read_meters(path, timezone="Australia/Sydney"))


def test_the_customer_table_gives_the_multiplier(save):
    path = save(HOME.long("户号,数据时间,示值", "{id},{start},{dial_40}", registers=True))
    customers = pl.DataFrame({"户号": HOME.ids, "综合倍率": ["40"]})
    assert inspect_meters(path, customers=customers).import_kwh == pytest.approx(KWH, rel=1e-4)


def test_a_renamed_meter_is_one_home(save):
    rows = [f"{'N' * (day > 20)}0035001,2024-07-{day},5" for day in range(11, 31)]
    days = read_meters(save("\n".join(["id,date,kWh", *rows])))
    assert days.meters.select("id", "measured_kwh").rows() == [("0035001", 100)]
    assert "renamed" in codes(days)


def test_our_own_outputs_are_passed_over(run_cli, save, tmp_path):
    homes = Homes(meters=6, days=30)
    save(homes.wide("id,date,unit", "{start:%H:%M}", ("{id},{start:%F},kWh", "{kwh}")))
    assert run_cli("forecast", tmp_path, "--k", 1, "--out", tmp_path / "out").exit_code == 0
    found = inspect_meters(tmp_path)
    assert found.import_kwh == pytest.approx(homes.kwh.sum())
    assert "outputs_passed_over" in codes(found)


def test_limits_are_named(save):
    text = HOME.long("id,time,kWh", "{id},{start},{kwh}")
    assert inspect_meters(save("A note\n" * 250 + text)).import_kwh == pytest.approx(KWH)
    with pytest.raises(InputError, match="1980"):
        inspect_meters(save(text.replace("2024-", "1975-")))


def test_an_impossible_value_is_no_reading(save):
    text = HOME.long("id,time,kWh", "{id},{start},{kwh}") + "004711,2024-07-15 00:00,1e200\n"
    found = inspect_meters(save(text))
    assert (found.import_kwh, "placeholders" in codes(found)) == (pytest.approx(KWH), True)


def test_the_encoding_reaches_the_customer_table(save):
    path = save(HOME.long("id,time,kWh", "{id},{start},{kwh}"))
    customers = save("id,area\n004711,Łódź\n", "customers.csv", "cp1250")
    assert read_meters(path, customers=customers, encoding="cp1250").customers["area"][0] == "Łódź"
