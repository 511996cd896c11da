from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from loadflock import InputError, read_events

EVENTS = [
    (datetime(2024, 7, 3, 17), datetime(2024, 7, 3, 20, 30)),
    (datetime(2024, 7, 22, 22), datetime(2024, 7, 23, 1)),
]


def read(tmp_path, text, **options):
    (tmp_path / "events.csv").write_text(text.replace("|", "\n"), "utf-8")
    return read_events(tmp_path / "events.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "start,end,kind|2024-07-03 17:00,2024-07-03 20:30,a|2024-07-22 22:00,2024-07-23 01:00,a",
        "Summer calls||Type;Until;From|a;23.7.2024 1:00;22.7.2024 22:00|"
        "|a;3.7.2024 20:30;3.7.2024 17:00",
        "Date,Start,End,Event type|7/3/2024,5:00 PM,8:30 PM,a|7/22/2024,10 pm,1 am,a",
        "No.,Date,Time,Kind,Note|1,3 July 2024,17:00-20:30,a,hot|2,22 July 2024,22:00 to 01:00,a,",
        "event_start,duration,kind|2024-07-03T17:00,3.5,a|2024-07-22T22:00,3,a",
        "day,start time,Duration (min),kind|20240703,17:00,210,a|20240722,22:00,180,a",
        "Start date,Start time,End date,End time,kind|2024-07-03,17:00,2024-07-03,20:29,a"
        "|2024-07-22,22:00,2024-07-23,00:59,a",
        "when,kind|2024-07-03 17:00-20:30,a|2024-07-22 22:00 ~ 2024-07-23 01:00,a",
        "2024-07-03 17:00,2024-07-03 20:30,a|2024-07-22 22:00,2024-07-23 01:00,a",
        "序号,响应日期,响应时段,响应类型|1,2024年7月3日,17：00～20：30,a|2,2024年7月22日,22:00-次日1:00,a",
        "开始时间,结束时间,类型|2024/7/3 17:00,2024/7/3 20:30,a|2024/7/22 22:00,2024/7/23 1:00,a",
        "start,end,kind|2024-07-03T17:00:00-05:00,2024-07-03T20:30:00-05:00,a"
        "|2024-07-22T22:00:00-05:00,2024-07-23T01:00:00-05:00,a",
        "notified,start,end,kind|2024-07-02 09:00,2024-07-03 17:00,2024-07-03 20:30,a"
        "|2024-07-21 09:00,2024-07-22 22:00,2024-07-23 01:00,a",
        "start,end,told at,level,kind|2024-07-03 17:00,2024-07-03 20:30,09:00,1,a"
        "|2024-07-22 22:00,2024-07-23 01:00,10:00,2,a",
        "date,start hour,end hour,kind|2024-07-03,17,20:30,a|2024-07-22,22,1,a",
    ],
)
def test_events_are_read_as_people_list_them(tmp_path, text):
    assert read(tmp_path, text)["start", "end", "kind"].rows() == [(*n, "a") for n in EVENTS]


def test_a_workbook_may_hold_dates_and_times_of_day(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "events.xlsx") as book:
        sheet, formats = book.add_worksheet(), ("yyyy-mm-dd", "hh:mm", "hh:mm")
        sheet.write_row(0, 0, ["Date", "From", "To"])
        for row, (start, end) in enumerate(EVENTS, 1):
            for column, cell in enumerate([start.date(), start.time(), end.time()]):
                sheet.write_datetime(
                    row, column, cell, book.add_format({"num_format": formats[column]})
                )
    assert read_events(tmp_path / "events.xlsx").rows() == [
        (*n, "event", None, None) for n in EVENTS
    ]


def test_a_frame_may_be_typed_and_reading_twice_changes_nothing():
    frame = pl.DataFrame({"date": [date(2024, 7, 3)], "start": [time(0)], "end": ["24:00"]})
    once = read_events(frame)
    assert once["start", "end"].row(0) == (datetime(2024, 7, 3), datetime(2024, 7, 4))
    assert read_events(once).equals(once)


def test_bare_dates_include_their_last_day(tmp_path):
    events = read(tmp_path, "from,to|2024-07-01,2024-07-03|2024-07-09,2024-07-10")
    assert events["end"].dt.day().to_list() == [4, 11]


def test_prices_and_kinds_are_found_under_other_names(tmp_path):
    rows = [
        "2024-07-0{0} 17:00,2024-07-0{0} 18:00,{1},£0.12,£0.67".format(*each)
        for each in enumerate(["CPP", "ｃpp. ", "CPP"], 1)
    ]
    events = read(tmp_path, "|".join(["Start,End,Price band,Normal price,Event price", *rows]))
    assert events["kind", "price", "usual_price"].unique().rows() == [("CPP", 0.67, 0.12)]


@pytest.mark.parametrize(
    ("columns", "kinds"),
    [
        ({"Event": ["up", "down", "up", "up"]}, ["up", "down", "up", "up"]),
        ({"Event": ["No. 1", "No. 2", "No. 3", "No. 4"]}, ["event"] * 4),
        ({"Rate": ["High", "Low", "Low", "Low"]}, ["High", "Low", "Low", "Low"]),
        ({"price": [2.0, 0.1, 3.0, 2.0], "usual": 0.5}, ["high", "low", "high", "high"]),
    ],
)
def test_kinds_are_kept_apart_without_a_column_of_that_name(columns, kinds):
    dates = {"date": [f"2024-07-0{day}" for day in range(1, 5)], "time": "17:00-18:00"}
    assert read_events(pl.DataFrame(dates | columns))["kind"].to_list() == kinds


def test_utc_is_moved_to_the_homes_clock_or_refused(tmp_path):
    text = "start,end|2024-07-03T09:00Z,2024-07-03T12:30Z"
    assert read(tmp_path, text, timezone="Asia/Shanghai")["start", "end"].row(0) == EVENTS[0]
    with pytest.raises(InputError, match="are in UTC"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "start,end|2024-07-03 17:00,2024-07-03 20:00|2024-07-03 19:00,2024-07-03 21:00",
            r"overlap: 2024-07-03 17:00 ~ 2024-07-03 20:00 \(.*line 2\) and .*line 3",
        ),
        ("start,end|2024-07-03 17:00,2024-07-03 16:00", "line 2: .* does not end after it starts"),
        ("start,kind|2024-07-03 17:00,a|2024-07-04 17:00,a", "does not say when each row ends"),
        ("start,end|17:00,20:00", "no column with the date"),
        ("start,end|03/07/2024 17:00,03/07/2024 20:00", "date_order"),
        (
            "date,start,end|2024-07-03,17:00,20:00|2024-07-04,17:00,21:00|2024-07-05,17:00,late",
            '"late" is not a time',
        ),
        (
            "date,time,kind|2024-07-03,17:00-20:00,a|2024-07-04,17:00-20:00,",
            "kind of event is empty",
        ),
        ("start,duration|2024-07-03 17:00,120", "in minutes or in hours"),
    ],
)
def test_a_faulty_list_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
