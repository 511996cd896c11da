"""Which homes and dates a user asks about."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.days import Where
from loadflock.meters.reading.layout.vocabulary import words
from loadflock.tables.parsing.cells import loose_ids, tidy
from loadflock.tables.parsing.dates import parse_months, parse_stamps
from loadflock.tables.table import quoted
from loadflock.tables.vocabulary import Words

_VALUES_SHOWN = 8

phrase = phrases_of("selection")


def conditions(where: Where | None) -> dict[str, list[str]]:
    """Return the values that each column may have, as text."""
    pairs: list[tuple[Any, Any]] = []
    if isinstance(where, Mapping):
        pairs += where.items()
    else:
        for text in [where] if isinstance(where, str) else where or ():
            if not (found := re.fullmatch(r"(?s)([^=＝]+)[=＝](.*)", str(text))):
                raise InputError(phrase("bad_where", text=quoted(text)))
            pairs.append((found[1], found[2]))
    wanted: dict[str, list[str]] = {}
    for column, values in pairs:
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        texts = ("" if each is None else str(each) for each in (values if is_list else [values]))
        wanted.setdefault(str(column).strip(), []).extend(text.strip() for text in texts)
    return wanted


def chosen_ids(
    homes: pl.DataFrame, customers: pl.DataFrame | None, wanted: Mapping[str, list[str]]
) -> pl.Series:
    """Return the ids that are `matching`, by their own columns or the customers'. Some must be."""
    if customers is not None:
        homes = homes.drop(set(customers.columns) - {"id"}, strict=False)
        homes = homes.join(customers, on="id", how="left")
    if (ids := homes["id"].filter(matching(homes, wanted))).is_empty():
        raise InputError(phrase("nobody"))
    return ids


def matching(homes: pl.DataFrame, wanted: Mapping[str, list[str]]) -> pl.Series:
    """Pick the homes that have one of the values in each of the columns."""
    by_column: dict[str, list[str]] = {}
    as_typed = {}
    for name, values in wanted.items():
        column = column_named(homes, name)
        by_column.setdefault(column, []).extend(values)
        as_typed[column] = name
    is_kept = pl.repeat(True, len(homes), eager=True)
    for column, values in by_column.items():
        is_kept &= _matches(homes[column].alias(as_typed[column]), values)
    return is_kept


def column_named(homes: pl.DataFrame, name: str) -> str:
    """Find the column that `name` means. Those of ids and areas have lost their own headings."""
    if name in homes.columns:
        return name
    found = Words([name]).ranked(homes.columns)
    found += ["area"] if "area" in homes.columns and words("area").occur_in(name) else []
    found += ["id"] if words("meter_heading").name(name) else []
    if not found:
        known = list(map(quoted, homes.columns))
        raise InputError(phrase("no_column", column=quoted(name), columns=known))
    return found[0]


def _matches(cells: pl.Series, values: list[str]) -> pl.Series:
    """A value matches as it is written or, failing that, whatever its case or leading zeros."""
    texts, asked = cells.cast(pl.String).fill_null(""), pl.Series(values, dtype=pl.String)
    known = texts.unique()
    if len(others := asked.filter(~asked.is_in(known.implode()))):
        keys, other_keys = (loose_ids(tidy(own).fill_null("")) for own in (known, others))
        if len(absent := others.filter(~other_keys.is_in(keys.implode()))):
            shown = list(map(quoted, known.sort().head(_VALUES_SHOWN)))
            facts = {"column": quoted(cells.name), "value": quoted(absent[0]), "values": shown}
            raise InputError(phrase("no_value", **facts))
        asked = pl.concat([asked, known.filter(keys.is_in(other_keys.implode())).rename("")])
    return texts.is_in(asked.implode())


def date_range(first: Any, last: Any) -> tuple[date | None, date | None]:
    """Read the first and last day that are wanted. A month or a year stands for all its days."""
    start = None if first is None else _days_meant(first)[0]
    end = None if last is None else _days_meant(last)[1]
    if start and end and start > end:
        raise InputError(phrase("dates_reversed", first=start, last=end))
    return start, end


def _days_meant(value: Any) -> tuple[date, date]:
    if isinstance(value, date):
        day = value.date() if isinstance(value, datetime) else value
        return day, day
    text = str(value).strip()
    if re.fullmatch(r"(?:19|20)\d\d年?", text):
        return date(int(text[:4]), 1, 1), date(int(text[:4]), 12, 31)
    if (month := parse_months(pl.Series([text]))).count():
        return month[0], month.dt.month_end()[0]
    is_year_first = re.match(r"(?:19|20)\d\d(?:\D|\d{4}$)", text)
    seconds = parse_stamps(pl.Series([text]), "", "ymd").frame["seconds"][0]
    if not is_year_first or seconds is None:
        raise InputError(phrase("bad_date", text=quoted(text)))
    day = date(1970, 1, 1) + timedelta(seconds=seconds)
    return day, day
