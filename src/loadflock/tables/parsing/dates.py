"""Dates and times as people write them."""

import re
from functools import cache
from typing import Literal, NamedTuple

import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.parsing.cells import tidy
from loadflock.tables.vocabulary import plain

DateOrder = Literal["dmy", "mdy", "ymd"]

# How a date looks, for telling it from other cells at a glance. `parse_stamps` reads it.
DATE_SHAPE = (
    r"(?:(?:\d{4}|1[0-4]\d)[-/._年]\d\d?[-/._月]\d\d?|\d\d?(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d(?:\d\d)?"
    r"|\d{1,4}[-/. ]+[A-Za-z]{3,9}[-/. ]+\d{1,4}|\d\d[A-Za-z]{3}\d{4}|[A-Za-z]{3,9} \d\d?, \d{4})"
)
PACKED_DATE_SHAPE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d"

SECONDS_PER_DAY = 86_400
_EXCEL_DAY_OF_1970 = 25_569

# In Chinese, English, German, French, Spanish, Italian, Dutch and Portuguese. Any start of three
# letters or more serves for a name.
_MONTH_NAMES = (
    "一 january januari janvier janeiro enero gennaio",
    "二 february februari fevrier fevereiro febrero febbraio",
    "三 march marz maerz mrz mrt maart mars marzo marco",
    "四 aprile avril abril",
    "五 mayo maio mei maggio",
    "六 june junio junho juin giugno",
    "七 july julio julho juillet luglio",
    "八 augustus augusti aout agosto",
    "九 september septembre septiembre settembre setembro",
    "十 october oktober octobre octubre ottobre outubro",
    "十一 november novembre noviembre novembro",
    "十二 december dezember decembre diciembre dicembre dezembro",
)

_CLOCK = (
    r"(?P<early>上午|下午)?\s*(?P<hour>\d{1,2})"
    r"(?:[:.h时点](?:(?P<minute>\d\d)(?:[:.分](?P<second>\d\d)?(?:[.,]\d+)?秒?)?)?)?"
    r"\s*(?:(?P<late>[ap])\.? ?m\.?)?"
)
_ZONE = (
    r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<zone>\d\d?)(?::?(?P<zone_minute>\d\d))?)?"
    r"\s*(?:\(?(?:[a-z]{1,3}[tz]|uhr|h)\)?|\[[\w/]+\])?"
)
_NAME = r"\p{Latin}{3,10}"
_STAMP = (
    rf"^(?P<a>\d{{1,4}}|{_NAME})(?P<mark>[-/., ]*?)(?P<b>{_NAME}|\b\d{{1,2}}\b)[-/., ]*?"
    rf"(?P<c>\d{{1,4}})\.?(?:[\st_,:-]+{_CLOCK}{_ZONE})?$"
)
_MONTH_NAME = rf"{_NAME}|十?[一二三四五六七八九十]"
_MONTH = (
    rf"^(?:(?P<year_a>(?:19|20)\d\d)(?P<month_a>0[1-9]|1[0-2])(?:\.0)?"
    rf"|(?P<year_b>(?:19|20)\d\d)[-/._年m ]+(?P<month_b>\d\d?|{_MONTH_NAME})\.? ?(?:月份?)?"
    rf"|(?P<month_c>\d\d?|{_MONTH_NAME})(?:月份?)?[-/._, ]+(?P<year_c>(?:19|20)\d\d)"
    rf"|(?P<month_d>{_NAME})[-' ]?(?P<year_d>(?:20)?\d\d)"
    r"|(?P<year_e>\d\d)年(?P<month_e>\d\d?)月份?)$"
)
_WEEKDAY = (
    r"\(?(?:星期|周)[一二三四五六日天]\)?"
    r"|\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|mo|di|mi|do|fr|sa|so)\b[.,]*"
)
# Each turns one spelling into a form that _STAMP reads.
_REWRITES = (
    (_WEEKDAY, ""),
    (r"\s*([年月])\s*", "-"),
    (r"[日号]", " "),
    # Its winter twin, GMT, has an offset: without one here, British clocks would pass for UTC.
    (r" ?\(?\bbst\b\)?$", "+01:00"),
    # The two passes of a repeated hour, as 2A:00 and 2B:00; and the zone's name after its offset.
    (r"(\d)[ab](:\d\d)|(\d{4}) \(.*\)$", "${1}${2}${3}"),
    (r"(\d)(?:st|nd|rd|th)\b|\b(?:de|of|at|um)\b", "${1}"),
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? +(\d+[-/.]\w+[-/.]\d+)$", "${2} ${1}"),
    (r"^ *([a-z]{3} +\d\d?) ([\d:]{8}(?: [a-z]+)?) (\d{4})$", "${1} ${3} ${2}"),
    # Of a span, keep the start. `00:00-00:15` is a span, but `00:00:00-05:00` has an offset.
    (r"(\d:\d\d.*?)(?:\s+(?:-|to|bis)\s+|\s*[~至–/]\s*)\d.*:.*$", "${1}"),
    (r"((?:^|\s)\d\d?:\d\d)-\d\d?:\d\d$|(\d:\d\d:\d\d)-\d\d?:\d\d:\d\d$", "${1}${2}"),
    (r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(\d\d|\d{4}|\d{6})?(\D|$)",
     "${1}-${2}-${3} ${4}${5}"),
    (r"^([0-3]\d)([0-3]\d)((?:19|20)\d\d)(\D|$)", "${1}/${2}/${3}${4}"),
    (r"(-\d\d +t?|\dt|/\d{2,4} )([0-2]\d)([0-5]\d)([0-5]\d)", "${1}${2}:${3}:${4}"),
    (r"(-\d\d +t?|\dt|/\d{2,4} )([0-2]\d)([0-5]\d)", "${1}${2}:${3}"),
)  # fmt: skip
_PLAIN = re.compile(
    r"(?:(\d{4})([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})"
    r"(?:([ T])\d\d?:\d\d(:\d\d)?)?"
)


class AmbiguousDates(InputError):
    """No date shows whether the day or the month comes first."""


class Stamps(NamedTuple):
    """`frame` has a row for each cell.

    - `seconds`: the clock as written, counted from 1970; null if the cell is no date
    - `offset_minutes`: ahead of UTC, where the cell says
    - `closes_day`: its time of day is 24:00
    """

    frame: pl.DataFrame
    order: DateOrder | None = None  # None where no cell needed one


def parse_stamps(cells: pl.Series, name: str, order: DateOrder | None = None) -> Stamps:
    """Read dates, with or without times. Pass distinct cells: spellings are slow to read."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return Stamps(_from_typed(cells))
    if stamps := _plainly(cells, order):
        return stamps
    text = _normalised(cells)
    parts = _parts(text)
    if parts.select((pl.col("unordered") & pl.col("c").is_not_null()).any()).item():
        order = order or _guess_order(parts.filter("unordered"), name)
    else:
        order = None
    parts = parts.with_columns(number=text.cast(pl.Float64, strict=False))
    return Stamps(_assembled(parts, order), order)


def parse_clocks(cells: pl.Series) -> pl.Series:
    """Seconds after midnight, up to and with 24:00; null where a cell is no time of day."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_seconds()
    # Excel holds a time as a moment on its day zero, and so 24:00 as the next day.
    text = _normalised(cells).str.replace(r"^1900-01-01[ t]00:00:00.*", "24:00")
    text = text.str.replace(r"^\d{4}-\d\d-\d\d[ t]", "")
    text = text.str.replace(r"^(\d\d?)-\d\d?(\D*)$", "${1}:00")
    parts = text.str.extract_groups(f"^{_CLOCK}{_ZONE}$").struct.unnest()
    return parts.select(_clock_seconds().alias(cells.name)).to_series()


def parse_months(cells: pl.Series) -> pl.Series:
    """The first day of each month such as `202501`, `2025年1月` or `Jan 2025`; else null."""
    text = tidy(cells).str.normalize("NFKC").str.to_lowercase()
    parts = text.str.extract_groups(_MONTH).struct.unnest()
    year, month = (parts.select(pl.coalesce(f"^{p}_.$")).to_series() for p in ("year", "month"))
    named = (name for name in month.drop_nulls().unique() if not name.isdigit())
    month = month.replace({name: str(_month_of(name)) for name in named})
    year = year.str.replace(r"^\d\d$", "20${0}")
    return (year + "-" + month + "-1").str.to_date("%Y-%m-%d", strict=False).alias(cells.name)


def _plainly(cells: pl.Series, order: DateOrder | None) -> Stamps | None:
    """The usual spellings, which Polars reads many times faster than the patterns do."""
    first = cells.drop_nulls().first() if cells.dtype == pl.String else None
    if not isinstance(first, str) or not (form := _PLAIN.fullmatch(first)):
        return None
    year_first, mark, other_mark, gap, seconds = form.groups()
    clock = f"{gap}%H:%M{':%S' * bool(seconds)}" if gap else ""
    orders: list[DateOrder] = ["ymd"] if year_first else [order] if order else ["dmy", "mdy"]
    fits = []
    for tried in orders:
        spelling = (mark or other_mark).join(f"%{part}" for part in tried.replace("y", "Y")) + clock
        typed = cells.str.to_datetime(spelling, strict=False, cache=False, time_unit="us")
        if (
            typed.null_count() == cells.null_count()
            and typed.dt.year().is_between(1000, 2522).all()
        ):
            frame = _from_typed(typed if clock else typed.dt.date())
            fits.append(Stamps(frame, None if year_first else tried))
    return fits[0] if len(fits) == 1 else None


def _from_typed(cells: pl.Series) -> pl.DataFrame:
    moment, offset = pl.first(), pl.lit(None, pl.Int64)
    if getattr(cells.dtype, "time_zone", None):
        offset = (moment.dt.base_utc_offset() + moment.dt.dst_offset()).dt.total_minutes()
        moment = moment.dt.replace_time_zone(None)
    seconds = (moment.dt.epoch("ms") + 500) // 1000
    return cells.to_frame().select(seconds=seconds, offset_minutes=offset, closes_day=False)


def _normalised(cells: pl.Series) -> pl.Series:
    text = pl.first().str.normalize("NFKC").str.to_lowercase()
    for pattern, replacement in _REWRITES:
        text = text.str.replace_all(pattern, replacement)
    return tidy(cells).to_frame().select(text.str.strip_chars(" ,")).to_series()


@cache
def _month_of(name: str) -> int | None:
    word = plain(name)
    for number, names in enumerate(_MONTH_NAMES, 1):
        if any(own == word or (len(word) > 2 and own.startswith(word)) for own in names.split()):
            return number
    return None


def _parts(text: pl.Series) -> pl.DataFrame:
    """Three numbers a, b, c and a clock. A month given by name is moved to b."""
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    names = pl.concat([parts["a"], parts["b"]]).drop_nulls().unique()
    months = {name: _month_of(name) for name in names if not name.isdigit()}

    def number(column: str) -> pl.Expr:
        by_name = pl.col(column).replace_strict(months, default=None, return_dtype=pl.Int64)
        return pl.coalesce(pl.col(column).cast(pl.Int64, strict=False), by_name)

    name_first, name_second = (~pl.col(column).str.contains(r"^\d") for column in "ab")
    return parts.with_columns(
        a=pl.when(name_first).then(number("b")).otherwise(number("a")),
        b=pl.when(name_first).then(number("a")).otherwise(number("b")),
        c=pl.when(pl.col("c").str.len_bytes() != 3).then(number("c")),
        year_first=pl.col("a").str.contains(r"^(?:\d{4}|1[0-4]\d)$"),
        unordered=(pl.col("a").str.contains(r"^\d\d?$") & ~name_second).fill_null(False),
        short_year=pl.col("c").str.len_bytes() < 3,
    )


def _date(order: DateOrder | None) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = pl.col("year_first") | (pl.col("unordered") & (order == "ymd"))
    month_first = pl.col("unordered") & (order == "mdy")
    year = pl.when(year_first).then(a).otherwise(c)
    # Taiwan counts from 1912, and Thailand from 543 BC.
    year += (
        pl.when(year.is_between(100, 149))
        .then(1911)
        .when(year.is_between(2523, 2642))
        .then(-543)
        .otherwise(0)
    )
    year = pl.when(year >= 100).then(year).when(year >= 70).then(year + 1900).otherwise(year + 2000)
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)


def _guess_order(parts: pl.DataFrame, name: str) -> DateOrder | None:
    """None where the order makes no difference, as for 07/07, which says nothing of other files."""
    parts = parts.unique(["a", "b", "c"]).sort("c", "b", "a")
    dates = parts.select(dmy=_date("dmy"), mdy=_date("mdy"), ymd=_date("ymd"))
    day_first, month_first, year_first = (column.count() for column in dates)
    usual: DateOrder = "dmy" if day_first >= month_first else "mdy"
    # 24/07/01 to 24/07/31 is one month, not a day in each of 31 years.
    years = parts["c"].n_unique()
    if parts["short_year"].all() and year_first == len(parts) and years > 2 * parts["a"].n_unique():
        return "ymd"
    if min(day_first, month_first) and max(day_first, month_first) < 0.9 * len(parts) - 1:
        raise InputError(Phrase("files.mixed_dates", name=name))
    # Nobody writes the month first with points, as in 03.04.2024.
    if day_first != month_first or (parts["mark"] == ".").all():
        return usual
    if dates["dmy"].equals(dates["mdy"]):
        return None
    raise AmbiguousDates(Phrase("files.ambiguous_dates", name=name))


def _whole(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Int64, strict=False)


def _clock_seconds() -> pl.Expr:
    hour = _whole("hour")
    minute, second = _whole("minute").fill_null(0), _whole("second").fill_null(0)
    half = pl.coalesce("late", pl.col("early").replace({"上午": "a", "下午": "p"}))
    has_half = half.is_not_null() & (hour <= 12)
    hour = pl.when(has_half).then(hour % 12 + 12 * (half == "p")).otherwise(hour)
    seconds = hour * 3600 + minute * 60 + second
    return pl.when((minute < 60) & (second < 60) & (seconds <= SECONDS_PER_DAY)).then(seconds)


def _assembled(parts: pl.DataFrame, order: DateOrder | None) -> pl.DataFrame:
    number, timed = pl.col("number"), pl.col("hour").is_not_null()
    clock = pl.when(timed).then(_clock_seconds()).otherwise(0)
    serial = number.is_between(20_000, 80_000)
    unix, unix_ms = number.is_between(3e8, 4e9), number.is_between(3e11, 4e12)
    counted = (
        pl.when(serial).then((number - _EXCEL_DAY_OF_1970) * SECONDS_PER_DAY)
        .when(unix).then(number)
        .when(unix_ms).then(number / 1000)
    )  # fmt: skip
    ahead = _whole("zone") * 60 + _whole("zone_minute").fill_null(0)
    offset = (
        pl.when(pl.col("sign") == "-").then(-ahead)
        .when(pl.col("sign") == "+").then(ahead)
        .when(pl.col("utc").is_not_null() | unix | unix_ms).then(0)
    )  # fmt: skip
    seconds = pl.coalesce(counted.round().cast(pl.Int64), _date(order).dt.epoch("s") + clock)
    return parts.select(
        seconds=pl.when(offset.abs().fill_null(0) <= 15 * 60).then(seconds),
        offset_minutes=offset,
        closes_day=(clock == SECONDS_PER_DAY).fill_null(False),
    )
