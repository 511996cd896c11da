"""Containers, several files, frames, damage and limits."""

import gzip
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from loadflock import InputError, inspect_meters, read_meters
from loadflock.meters.reading import inputs
from tests.meters.reading.exports import Homes, evidence, gathered

HOMES = Homes()
PLAIN = HOMES.long("meter_id,timestamp,kwh", "{id},{start},{kwh}")
FRAME = pl.read_csv(PLAIN.encode(), schema_overrides={"meter_id": pl.String}, try_parse_dates=True)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        kinds = {
            datetime: "yyyy-mm-dd hh:mm",
            date: "yyyy-mm-dd",
            time: "hh:mm",
            timedelta: "[h]:mm",
        }
        formats = {kind: book.add_format({"num_format": text}) for kind, text in kinds.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for r, row in enumerate(rows):
                for c, cell in enumerate(row):
                    sheet.write(r, c, cell, formats.get(type(cell)))
    return path


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
def test_encodings(encoding, save):
    text = HOMES.long("用户编号,数据时间,用电量", "{id},{start},{kwh}").replace("\n", "\r\n")
    HOMES.check(save(text, encoding=encoding))


def test_archives_and_folders(save, tmp_path):
    HOMES.check(save(gzip.compress(PLAIN.encode()), "a.csv.gz"))
    header, *lines = PLAIN.splitlines(keepends=True)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("july/1.csv", "".join([header, *lines[:100]]))
        archive.writestr("july/2.csv.gz", gzip.compress("".join([header, *lines[90:]]).encode()))
        archive.writestr("readme.txt", "Exported for you.\nHave a good day.\n")
    assert set(evidence(HOMES.check(tmp_path / "b.zip"))) == {"duplicates", "files_passed_over"}
    save("meter_id,tariff\n004711,flat\n", "customers.csv")
    HOMES.check(tmp_path)


def test_a_web_page_named_as_a_workbook(save):
    def row(meter, day):
        merged = "" if day else f'<td rowspan="3">{HOMES.ids[meter]}&nbsp;</td>'
        cells = "".join(f"<td>{kwh}</td>" for kwh in HOMES.kwh[meter, day])
        return f"<tr>{merged}<td><b>2024-07-{12 + day}</b></td>{cells}</tr>\n"

    headings = "".join(f"<th>{hour}:00" for hour in range(24))
    rows = "".join(row(meter, day) for meter in range(2) for day in range(3))
    page = f"<html><table><tr><td colspan=26>用电量<tr><th>户号<th>日期{headings}{rows}</table>"
    HOMES.check(save(page, "a.xls", "gbk"))
    with pytest.raises(InputError, match="truncated"):
        read_meters(save(page[:-99], "a.xls"))


def test_excel_2003_xml(save):
    row = '<Row><Cell><Data>{}</Data></Cell><Cell ss:Index="3">{}</Cell><Cell>{}</Cell></Row>'
    rows = "".join(row.format(*cells) for cells in [FRAME.columns, *FRAME.rows()])
    HOMES.check(save(f'<?xml version="1.0"?><Workbook><Table>{rows}</Table></Workbook>', "a.xls"))


def test_a_sheet_of_daily_totals_adds_nothing_to_the_hours(tmp_path):
    day = pl.col("timestamp").dt.date()
    totals = FRAME.group_by("meter_id", date=day).agg(pl.col("kwh").sum())
    sheets = {name: [f.columns, *f.rows()] for name, f in (("Hours", FRAME), ("Days", totals))}
    HOMES.check(workbook(tmp_path / "a.xlsx", **sheets))


def test_homes_named_like_channels(save):
    homes = Homes(1)
    table = read_meters(save(homes.long("time,A1,B1,E1,T1", "{start}" + ",{kwh}" * 4)), unit="kWh")
    assert table.meters["id"].to_list() == ["A1", "B1", "E1", "T1"]
    assert table.books.measured_kwh == pytest.approx(4 * homes.kwh.sum())


def test_files_joined_end_to_end(save):
    lines = PLAIN.splitlines(keepends=True)
    HOMES.check(save("".join([*lines[:50], "\n", lines[0], *lines[50:]])))


def test_frames_and_parquet(tmp_path):
    FRAME.write_parquet(tmp_path / "a.parquet")
    table = pd.DataFrame(FRAME.to_dict(as_series=False))
    zoned = FRAME.with_columns(pl.col("timestamp").dt.replace_time_zone("Asia/Shanghai"))
    for source in (FRAME, FRAME.lazy(), zoned, table, table.set_index("timestamp"), tmp_path):
        HOMES.check(source)
    HOMES.check(table.assign(timestamp=table["timestamp"].dt.to_period("h")))
    HOMES.check(table.pivot(index="timestamp", columns="meter_id", values="kwh"), unit="kWh")
    Homes(1).check(table[:72].set_index("timestamp")["kwh"], named=False)


def test_workbooks(tmp_path):
    long = [["Readings"], [], FRAME.columns, *FRAME.rows(), ["Total", None, 99]]
    HOMES.check(workbook(tmp_path / "a.xlsx", Notes=[["Read me first"]], Data=long))
    apart = [[name, moment.date(), moment.time(), kwh] for name, moment, kwh in FRAME.rows()]
    HOMES.check(workbook(tmp_path / "b.xlsx", Data=[["meter", "date", "time", "kWh"], *apart]))
    tabs = {
        name: [["time", "kWh"], *FRAME.filter(meter_id=name)[:, 1:].rows()] for name in HOMES.ids
    }
    HOMES.check(workbook(tmp_path / "c.xlsx", **tabs))
    assert inspect_meters(tmp_path / "c.xlsx", sheet="004718").meters == 1


@pytest.mark.parametrize(
    "headings", [[time(hour) for hour in range(24)], [timedelta(hours=n + 1) for n in range(24)]]
)
def test_a_workbook_with_merged_ids_and_times_for_headings(headings, tmp_path):
    rows = [
        [None if day else name, date(2024, 7, 12 + day), *HOMES.kwh[meter, day]]
        for meter, name in enumerate(HOMES.ids)
        for day in range(3)
    ]
    HOMES.check(
        workbook(tmp_path / "a.xlsx", 电量=[["户号", "日期", *headings], *rows]), unit="kWh"
    )


def test_merged_cells_reach_across_pieces(save, monkeypatch):
    monkeypatch.setattr(inputs, "PIECE_BYTES", (2500, 2500))
    ids = pl.when(pl.col("meter_id").is_first_distinct()).then("meter_id")
    HOMES.check(save(FRAME.with_columns(ids).write_csv()))


def test_a_file_per_meter_and_a_file_per_month(save, tmp_path):
    for name in HOMES.ids:
        save(FRAME.filter(meter_id=name)[:, 1:].write_csv(), f"homes/{name}.csv")
    HOMES.check(tmp_path / "homes")
    for day in range(3):
        save(FRAME[24 * day : 24 * day + 24, 1:].write_csv(), f"days/part{day}.csv")
    assert "files_joined" in evidence(Homes(1).check(tmp_path / "days", named=False))


def test_a_file_per_day_named_for_it(save, tmp_path):
    for day in range(3):
        rows = [[name, *HOMES.kwh[meter, day]] for meter, name in enumerate(HOMES.ids)]
        lines = [["户号", *(f"{hour}:00" for hour in range(24))], *rows]
        save("\n".join(",".join(map(str, line)) for line in lines), f"用电量202407{12 + day}.csv")
    HOMES.check(tmp_path, unit="kWh")


def test_curves_with_no_date(save):
    homes = Homes(days=1, minutes=15)
    table = read_meters(save(homes.wide("用户编号", "P{n}", ("{id}", "{kw}"))), unit="kW")
    np.testing.assert_allclose(gathered(table).kwh, homes.kwh)
    assert "no_dates" in evidence(table)


def test_a_column_per_date(save):
    homes = Homes(minutes=1440)
    rows = [",".join([name, *map(str, homes.kwh[m, :, 0])]) for m, name in enumerate(homes.ids)]
    homes.check(save("\n".join(["CONS_NO,2024/7/12,2024/7/13,2024/7/14", *rows])), unit="kWh")


def test_files_in_different_units_and_layouts(save):
    first = Homes(1).long("meter,time,Wh", "{id},{start},{wh}")
    second = HOMES.wide("户号,日期", "{to}", ("{id},{start:%F}", "{kw}"))
    HOMES.check([save(first, "a.csv"), save(second, "b.csv")], unit="kW")


def test_a_mark_that_may_group_thousands_of_watt_hours(save):
    text = "date,Wh\n2024-07-12,12.152\n2024-07-13,9.004\n2024-07-14,11.960\n2024-07-15,8.000\n"
    with pytest.raises(InputError, match="--decimal"):
        read_meters(save(text))
    assert inspect_meters(save(text), decimal="comma").import_kwh == 41.116


@pytest.mark.parametrize("heading", ["*", "^.*$"])
def test_a_heading_is_never_a_pattern(heading, save):
    HOMES.check(save(PLAIN.replace("meter_id", heading)))


def test_ids_stay_text(save):
    ids = ["007", "7", "350100000000000001", "350100000000000002"]
    text = "meter,time,kwh\n" + "".join(Homes(1).long("", name + ",{start},{kwh}") for name in ids)
    assert read_meters(save(text)).meters["id"].to_list() == sorted(ids)


def test_a_broken_cell_is_reported_with_its_place(save, monkeypatch):
    monkeypatch.setattr(inputs, "PIECE_BYTES", (500, 500))
    lines = ["My title", "", *PLAIN.splitlines()]
    lines[100] = '004718,2024-07-13 01:00:00,"1,2.3"'
    lines[120] = "004718,2024-07-32 01:00:00,1"
    found = evidence(inspect_meters(save("\n".join(lines))))
    assert 'readings.csv, line 101, column "kwh": "1,2.3" is not a number.' in found["bad_numbers"]
    assert 'readings.csv, line 121, column "timestamp"' in found["bad_times"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("meter_id,timestamp,kwh\n", "no readings"),
        ("name,age\nAnn,31\nBo,45\n", "does not look like meter data"),
        ("date,close,price\n2024-01-02,x,3\n2024-01-03,y,4\n", "no column of electricity"),
        ("<html><body>Please sign in</body></html>", "web page"),
        (b"%PDF-1.7\n" + bytes(range(256)), "not CSV, Excel or Parquet"),
        (b"PAR1" + bytes(99), "damaged or cut short"),
        (b"PK\x03\x04" + bytes(99), "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "damaged"),
        (gzip.compress(PLAIN.encode())[:-40], "damaged or cut short"),
        (PLAIN[:-12], "truncated"),
        (PLAIN + PLAIN.replace("kwh", "Wh"), "more than one way"),
        (PLAIN.replace("kwh", "value"), "--unit"),
        (PLAIN.replace("004711", "3.501E+17"), 'line 2, column "meter_id": "3.501E\\+17"'),
        (PLAIN.replace(".", ","), "decimal comma"),
        (PLAIN.replace("004711", "9" * 300), "limit of 256 bytes"),
        ("a," * 2_100_000, "line over 4 MB"),
        ("a," * 100_001 + "\n", "100,000 columns"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_bad_input_gets_a_clear_error(content, message, save):
    with pytest.raises(InputError, match=message):
        read_meters(save(content))


def test_an_archive_may_not_unpack_without_end(save):
    with pytest.raises(InputError, match="unpacks to more than"):
        read_meters(save(gzip.compress(bytes(70_000_000), 6), "a.gz"))


def test_a_stray_far_cell_does_not_allocate_a_vast_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "meter")
        sheet.write("XFD1000000", "x")
    with pytest.raises(InputError, match="XFD1000000"):
        read_meters(tmp_path / "a.xlsx")


def test_the_work_folder_is_left_empty(save, tmp_path):
    (folder := tmp_path / "work").mkdir()
    read_meters(save(PLAIN), work_folder=folder)
    with pytest.raises(InputError):
        read_meters(save(PLAIN.replace("kwh", "value")), work_folder=folder)
    assert not list(folder.iterdir())


def test_a_german_export_with_a_title_and_a_total(save):
    text = HOMES.long("Juli;;\nZähler;Zeit;Verbrauch (kWh)", "{id};{start:%d.%m.%Y %R};{kwh:c}")
    table = HOMES.check(save(text + ";;\nSumme;;109,4\n", encoding="cp1252"))
    assert set(evidence(table)) == {"total_rows"}
