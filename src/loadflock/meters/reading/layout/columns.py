"""Working out from a sample which columns hold ids, labels and times, and which hold numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.reading.labels import is_area, label_columns
from loadflock.meters.reading.layout import headings as across
from loadflock.meters.reading.layout import vocabulary
from loadflock.meters.reading.layout.arithmetic import agree, units_fitting
from loadflock.meters.reading.layout.multipliers import multiplier_columns
from loadflock.meters.reading.layout.periods import find_periods, month_headings
from loadflock.meters.reading.layout.time_columns import find_times
from loadflock.meters.reading.layout.times import TimeColumns
from loadflock.meters.reading.layout.vocabulary import UNIT_SYMBOLS, Meaning, meaning_of, words
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, FIRST_YEAR, HOUR, LAST_YEAR, NotMeterData, Role
from loadflock.tables.header import MAX_PREAMBLE_ROWS
from loadflock.tables.parsing.cells import is_missing, tidy
from loadflock.tables.parsing.numbers import parse_numbers
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import TOTAL_WORDS

# Keys and dates stand at the edges of a table, however many meters lie between.
_EDGE_COLUMNS = 20
_COLUMNS_TRIED = 200
_MOST_LABELS = 40
# So many names with no digit in them are homes. Fewer may be quantities in an unknown language.
_MANY_NAMES = 7

_say = phrases_of("reading")


@dataclass(frozen=True)
class Values:
    """Columns that hold one quantity: one column, a column per time, or a column per meter."""

    columns: tuple[str, ...]
    meaning: Meaning
    headings: across.Headings | None = None
    headed_by_dates: bool = False
    # Where those are months: each as `2025-01`, or as `-01` if the year stands elsewhere.
    months: tuple[str, ...] = ()
    meters: tuple[str, ...] = ()
    # The column of the register's reading at the start of each row's period, if there is one.
    opening: str | None = None
    unit_column: str | None = None

    @property
    def is_named(self) -> bool:
        """Whether its heading says that it holds readings, or its units stand beside it."""
        return not self.meaning.is_other and (self.meaning.is_known or self.meaning.is_value)

    @property
    def name(self) -> str:
        return " … ".join(dict.fromkeys([self.columns[0], self.columns[-1]]))


@dataclass(frozen=True)
class Layout:
    times: TimeColumns
    values: tuple[Values, ...] = ()
    id: str | None = None
    within: tuple[str, ...] = ()  # the rest of an id in several columns, as a flat's building is
    device: str | None = None
    labels: tuple[str, ...] = ()  # these say what a row measures, such as its direction or rate
    units: tuple[str, ...] = ()
    multipliers: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    revision: str | None = None  # says which of two readings for one time is the later
    merged: tuple[str, ...] = ()  # written once and left empty below, as merged cells are
    aside: tuple[Role, ...] = ()  # numbers beside a run of columns, such as its total
    attributes: tuple[str, ...] = ()  # these describe the home, as its transformer area does
    kinds: tuple[str, ...] = ()  # these may mark a main or check meter
    year: str | None = None  # completes headings such as `Jan`

    @property
    def is_periodic(self) -> bool:
        """Whether headings or columns say that the readings are of months or billing periods."""
        return self.times.is_periodic or bool(self.values[0].months)

    @property
    def keys(self) -> list[str]:
        names = *self.within, self.id, self.device, *self.labels, *self.units, *self.multipliers
        return [name for name in names if name]

    @property
    def numeric(self) -> list[str]:
        return [name for values in self.values for name in values.columns]

    @property
    def shape(self) -> str:
        if self.values[0].headings:
            return "row_per_day" if self.times.date else "row_per_meter"
        if self.values[0].headed_by_dates:
            return "column_per_month" if self.values[0].months else "column_per_date"
        return "column_per_meter" if self.values[0].meters else "row_per_reading"

    def purposes(self, directions: Mapping[str, str]) -> dict[str, str]:
        """The columns that are used, by what for. `directions` gives those that are read."""
        named: dict[str, Any] = {"id": [*self.within, self.id], "device": [self.device]}
        end = self.times.end.date if self.times.end and self.is_periodic else ()
        named["time"] = [*dict.fromkeys([*self.times.columns, *end, self.year])]
        for name, direction in directions.items():
            named.setdefault("values" if self.labels else direction, []).append(name)
        named |= {"opening": [values.opening for values in self.values], "labels": self.labels}
        named |= {"unit": self.units, "multiplier": self.multipliers, "quality": self.quality[:4]}
        named |= {"revision": [self.revision], "attributes": self.attributes}
        return {use: " + ".join(filter(None, own)) for use, own in named.items() if any(own)}


def find_layout(sample: Table, source: np.ndarray, options: ReadOptions) -> Layout:
    """Find the layout of tables with the same header. `source` tells their rows apart."""
    if not any(column.count() for column in sample.frame):
        raise NotMeterData(_say("no_rows", name=sample.name))
    times, runs, free = _times_and_headings(sample, options)
    layout = _with_named_columns(times, sample, free, options)
    if runs and runs[0].months and runs[0].months[0].startswith("-"):
        layout = replace(layout, year=next(iter(words("year").ranked(sample.columns)), None))
    filled = (sample.frame[name].forward_fill() for name in layout.merged)
    sample = replace(sample, frame=sample.frame.with_columns(filled))
    if (dated := times.glance(sample).local >= 0).any():
        sample, source = sample.filter(pl.Series(dated)), source[dated]
    layout = _with_row_keys(layout, sample, source, _at_edges(free), options)
    free = [name for name in free if name not in (*layout.keys, layout.revision)]
    numeric = [name for name in free if _may_hold_readings(sample, name, len(free))]
    for name in () if options.unit else words("exponent").ranked(numeric):
        if _labels(sample, name) not in ([], ["0"]):
            raise InputError(_say("unclear_unit", name=sample.name, column=quoted(name)))
    numeric = [name for name in numeric if not words("exponent").name(name)]
    if runs:
        runs = [_without_closing_point(values, sample, options) for values in runs]
        found, aside = _with_totals_beside(runs, sample, numeric)
    else:
        found, aside = _value_columns(sample, numeric, layout, options)
    texts = [n for n in _at_edges(free) if n not in numeric or meaning_of(n).is_other]
    quality = [name for name in (*texts, *layout.labels) if words("quality").occur_in(name)]
    if all(words("multiplied").occur_in(values.columns[0]) for values in found):
        layout = replace(layout, multipliers=())
    with_units = tuple(_with_unit(values, len(found), layout, sample) for values in found)
    layout = replace(layout, values=with_units, quality=tuple(quality), aside=tuple(aside))
    return _with_attributes(layout, sample, _at_edges(free))


def _with_attributes(layout: Layout, sample: Table, free: list[str]) -> Layout:
    if layout.id is None:
        return layout
    measures = {values.columns[0] for values in layout.values if values.meaning.is_electric}
    measures -= {name for name in measures if meaning_of(name).is_other or is_area(name)}
    homes = pl.concat_str(*layout.within, layout.id, separator="-").alias(layout.id)
    sample = replace(sample, frame=sample.frame.with_columns(homes)) if layout.within else sample
    found = label_columns(sample, layout.id, [name for name in free if name not in measures])
    merged = (name for name in filter(is_area, found) if is_merged(sample, name))
    kinds = tuple(words("meter_kind").ranked(_at_edges(sample.columns)))
    layout = replace(layout, kinds=() if bulk_rows(sample, kinds).all() else kinds)
    return replace(layout, attributes=found, merged=(*layout.merged, *merged))


def bulk_rows(table: Table, kinds: Sequence[str]) -> np.ndarray:
    """Which rows the columns of `kinds` give to a main or check meter, which repeats others."""
    names, found = "|".join(words("bulk_meter").names), np.zeros(len(table), np.bool_)
    for codes, cells in map(table.distinct, kinds):
        found |= (
            cells.str.contains(f"(?i)(?:^|[^非])(?:{names})$").fill_null(False).to_numpy()[codes]
        )
    return found


def _at_edges(columns: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*columns[:_EDGE_COLUMNS], *columns[-_EDGE_COLUMNS:]]))


def _times_and_headings(
    sample: Table, options: ReadOptions
) -> tuple[TimeColumns, list[Values], list[str]]:
    """The time columns, any value columns that are headed by times, and the columns left."""
    may_be_wide = not (options.layout or options.value_column)
    groups = across.clock_headings(sample.columns) if may_be_wide else []
    dates = across.date_headings(sample.columns) if may_be_wide and not groups else []
    if may_be_wide and not (groups or dates) and (found := _by_month(sample, options)):
        return found
    headed = {*dates, *(name for group in groups for name in group.columns)}
    others = [name for name in sample.columns if name not in headed]
    numbered = across.numbered_headings(others) if may_be_wide and not headed else []
    in_numbered = {name for group in numbered for name in group.columns}
    unnumbered = [name for name in others if name not in in_numbered]
    find = partial(find_times, dated_rows=bool(groups)) if headed or numbered else find_periods
    times, spent = find(sample, _at_edges(unnumbered), options)
    if numbered and _are_slots(numbered[0].label, times, sample):
        groups, others = numbered, unnumbered
        times, spent = find_times(sample, _at_edges(others), options, dated_rows=True)
    free, own = [name for name in others if name not in spent], "".join(times.date[:1])
    if groups:
        # Beside P1..P96 there may be reactive power Q, voltage U and current I.
        codes = dict.fromkeys("qui", "voltage") if len(groups) > 1 else {}
        runs = [Values(g.columns, meaning_of(codes.get(g.label, g.label)), g) for g in groups]
        return replace(times, midnight_is_late=False), runs, free
    if dates and (not words("time").occur_in(own) or words("secondary_time").occur_in(own)):
        times = TimeColumns() if times.date else times  # hours may run down the side
        return times, [Values(tuple(dates), Meaning(), headed_by_dates=True)], free
    if not times.columns and (days := across.days_of_month(free)):
        free = [name for name in free if name not in days]
        return times, [Values(days, Meaning(), headed_by_dates=True)], free
    if not times.columns:
        limits = {"first": FIRST_YEAR, "last": LAST_YEAR, "rows": MAX_PREAMBLE_ROWS}
        raise NotMeterData(_say("no_times", name=sample.name, columns=sample.listing(), **limits))
    return times, [], [*free, *dates]


def _by_month(
    sample: Table, options: ReadOptions
) -> tuple[TimeColumns, list[Values], list[str]] | None:
    """As `_times_and_headings`, if months head the value columns and the rows have no time."""
    if not (groups := month_headings(sample.columns, least=1)):
        return None
    others = [name for name in sample.columns if not any(name in own for own in groups.values())]
    times, spent = find_times(sample, _at_edges(others), options, dated_rows=False)
    own = "".join(times.columns[:1])
    is_dated = words("time").occur_in(own) and not words("secondary_time").occur_in(own)
    if is_dated or (own and own == sample.columns[0]):
        return None
    runs = [
        Values(tuple(own), meaning_of(label), headed_by_dates=True, months=tuple(own.values()))
        for label, own in groups.items()
    ]
    return TimeColumns(), runs, [name for name in others if name not in spent]


def _are_slots(label: str, times: TimeColumns, sample: Table) -> bool:
    """Whether `P1..P24` are hours, and not 24 meters."""
    ids, clocks = words("meter_heading"), np.unique(times.glance(sample).local.clip(0) % DAY)
    return bool(ids.ranked(sample.columns)) or (not ids.name(label) and len(clocks) < 2)


def _with_named_columns(
    times: TimeColumns, sample: Table, free: list[str], options: ReadOptions
) -> Layout:
    def named(topic: str) -> list[str]:
        return [name for name in words(topic).ranked(free) if sample.frame[name].count()]

    devices = [] if options.layout == "meter-columns" else named("device")
    ids = [name for name in named("id") if not _numbers_rows(sample, name, times)] or devices
    # A column called `name` may name what is measured.
    ids = ids or [n for n in named("name") if not _is_label(sample, n, options, measures=True)]
    if ids and _name_quantities(_labels(sample, ids[0])):
        ids = devices = []
    ids = [] if options.layout == "meter-columns" else ids
    *within, meter = sample.columns_named(options.id_column) or ids[:1] or [""]
    device = next((name for name in devices if name not in (*within, meter)), None)
    filled = [name for name in _at_edges(free) if sample.frame[name].count()]
    ratios = multiplier_columns(sample.only(filled))
    keys = filter(None, [*within, meter, device, *times.date, *ratios])
    revisions = words("revision").ranked(set(_at_edges(sample.columns)) - set(times.columns))
    layout = Layout(times, (), meter or None, tuple(within), device)
    layout = replace(layout, revision=next(iter(revisions), None))
    units = tuple(name for name in _at_edges(free) if _holds_units(sample, name))
    merged = tuple(name for name in keys if is_merged(sample, name))
    return replace(layout, units=units, multipliers=tuple(ratios), merged=merged)


def _name_quantities(ids: list[str]) -> bool:
    """Whether ids are those of one home's sensors, as `sensor.grid_import` and `gas_meter` are."""
    kinds = {(said.direction, said.is_other) for said in map(meaning_of, ids)}
    named = (name for name in ids if len(name) > 6 or words("fuel").name(name))
    is_known = sum(meaning_of(name).is_known for name in named) == len(ids)
    return (len(kinds) > 1 and is_known) or _have_mains(ids)


def _have_mains(names: list[str]) -> bool:
    """Whether names are of one home's circuits, with the whole among them."""
    is_numbered = all(re.search(r"\d", name) or words("mains").name(name) for name in names)
    return not is_numbered and any(map(words("mains").name, names))


def _is_named_unit(column: str) -> bool:
    return words("unit").name(re.sub(r"_\d+$", "", column))


def _holds_units(sample: Table, column: str) -> bool:
    cells = sample.frame[column]
    if cells.dtype != pl.String or cells.head(200).str.contains(r"^\W*[1-9]").any():
        return False
    meanings = [meaning_of(cell) for cell in _labels(sample, column)]
    if _is_named_unit(column):
        return any(said.unit or said.is_other for said in meanings)
    return bool(meanings) and all(said == Meaning(unit=said.unit or "") for said in meanings)


def _numbers_rows(sample: Table, column: str, times: TimeColumns) -> bool:
    """Whether a column called `id` is only a database's row number."""
    if not times.columns or len(sample) < 4 or not words("row_number").name(column):
        return False
    return sample.frame[column].is_unique().all() and sample.frame.n_unique(times.columns) > 1


def _labels(sample: Table, column: str) -> list[str]:
    cells = tidy(sample.frame[column].unique())
    return cells.filter(~is_missing(cells)).unique().sort().head(_MOST_LABELS + 1).to_list()


def is_merged(sample: Table, column: str) -> bool:
    """Whether each value is written once, and left empty in the rows below that share it."""
    cells, written = sample.frame[column], sample.frame[column].drop_nulls()
    if cells[0] is None or 2 * len(written) > max(other.count() for other in sample.frame):
        return False
    stand_apart = not (cells[1:].is_not_null() & cells[:-1].is_not_null()).any()
    return stand_apart or not (written[1:] == written[:-1]).any()


def _with_row_keys(
    layout: Layout, sample: Table, source: np.ndarray, free: list[str], options: ReadOptions
) -> Layout:
    """Add the columns that tell apart rows with the same time: labels, and an unnamed id."""
    free = [name for name in free if name not in (*layout.keys, layout.revision)]
    labels = [name for name in free if _is_label(sample, name, options)]

    def tells_apart(name: str) -> bool:
        keys = {*layout.times.columns, *layout.keys, *labels} - {name}
        rows = pl.DataFrame([pl.Series("\0source", source), *(sample.frame[key] for key in keys)])
        growth = rows.with_columns(sample.frame[name]).n_unique() / max(rows.n_unique(), 1)
        return growth >= (1.01 if words("label").name(name) else 1.2)

    for name in free if options.layout != "meter-columns" else ():
        if name in labels or _is_measure(sample, name):
            continue
        cells = _labels(sample, name)
        is_id = _is_own_name(sample, name) or (_look_like_ids(cells) and tells_apart(name))
        if layout.id is None and is_id:
            layout = replace(layout, id=name)
        elif not options.id_column and _completes_id(sample, name, layout.id) and tells_apart(name):
            layout = replace(layout, within=(*layout.within, name))
        elif len(cells) <= _MOST_LABELS and tells_apart(name):
            labels.append(name)
    # A label that means nothing to us matters only if it tells rows apart.
    for name in list(labels):
        cells = _labels(sample, name)
        is_told = {*cells} & {*(options.labels or ())} or vocabulary.opposites(cells)
        is_plain = _understood(cells) and not words("plan").occur_in(name)
        is_decisive = len(cells) > 1 and words("decisive_label").name(name)
        if not (is_told or is_plain or is_decisive or tells_apart(name)):
            labels.remove(name)
    return replace(layout, labels=tuple(labels))


def _completes_id(sample: Table, column: str, id_column: str | None) -> bool:
    """Whether a column is named as an id too, or numbers something at the left of the id."""
    if id_column is None or words("weak_label").occur_in(column):
        return False
    cells, place = _labels(sample, column), sample.columns.index
    is_outer = place(column) < place(id_column) and _look_like_ids(cells)
    is_known = any(meaning_of(cell).is_known for cell in cells)
    return not is_known and (is_outer or words("id").name(column))


def _look_like_ids(names: Sequence[str]) -> bool:
    """Whether names are many, numbered, or alike but for a letter, as `Flat A` and `Flat B` are."""
    stems = {re.sub(r"(?i)(^|[\W_])[a-z]$", "", name) for name in names}
    numbers = {re.sub(r"\D", "", name) for name in names}
    # Headings that all hold one long number are of that one meter.
    is_numbered = all(numbers) and not (len(numbers) == 1 < len(names) and len(min(numbers)) > 4)
    return len(names) >= _MANY_NAMES or len(stems) == 1 or is_numbered


def _is_measure(sample: Table, column: str) -> bool:
    """Whether a column holds amounts or remarks, which cannot be a key."""
    if words("quality").occur_in(column) or not sample.frame[column].count():
        return True
    if not sample.is_numeric(column, UNIT_SYMBOLS + "|[$€£¥]"):
        return False
    if not sample.frame[column].cast(pl.String).str.contains(r"^\W*\d+(\.0)?\W*$").all():
        return True
    said = meaning_of(column)
    is_key = (words("key").occur_in(column) and not said.unit) or words("id").name(column)
    return not is_key and (column != sample.columns[0] or said.is_electric or said.is_value)


def _is_own_name(sample: Table, column: str) -> bool:
    """Whether a column with no known name is still plainly an id."""
    if sample.frame[column].n_unique() > len(sample) / 2:
        return False
    if words("key").occur_in(column):
        return not words("area").occur_in(column)
    leads = column == sample.columns[0] and not words("weak_label").name(column)
    return leads and not sample.is_numeric(column) and sample.text(column).str.contains(r"\d").all()


def _is_label(sample: Table, column: str, options: ReadOptions, measures: bool = False) -> bool:
    """Whether a column says what its rows measure. With `measures`, one of amounts counts too."""
    if words("label").name(column):
        return True
    if _is_measure(sample, column) or sample.frame[column].n_unique() > _MOST_LABELS:
        return measures and sample.is_numeric(column)
    labels = _labels(sample, column)
    has_fuel = words("weak_label").name(column) and any(map(words("fuel").occur_in, labels))
    if has_fuel or _have_mains(labels) or {*labels} & {*(options.labels or ())}:
        return True
    meanings = [meaning_of(label) for label in labels]
    is_plain = any(said.flow in ("import", "export") or said.unit for said in meanings)
    is_known = all(said.is_known for said in meanings)
    return is_plain and is_known and (measures or not words("attribute").occur_in(column))


def _understood(labels: list[str]) -> bool:
    """Beside a known rate, an unknown label may be another rate, whose energy must not be lost."""
    meanings = [meaning_of(label) for label in labels if not words("quality_label").name(label)]
    known = [said for said in meanings if said.is_known]
    only_rates = all(said.part and not (said.flow or said.is_other) for said in known)
    return bool(known) and (known == meanings or not only_rates)


def _may_hold_readings(sample: Table, column: str, among: int) -> bool:
    if among > _COLUMNS_TRIED and sample.frame[column].count():
        return True
    is_empty = not column.startswith("column_") and not _labels(sample, column)
    return is_empty or sample.is_numeric(column, UNIT_SYMBOLS)


def _plain_numbers(sample: Table, columns: Sequence[str], rows: int) -> np.ndarray:
    """A row for each column, from the sample's first rows, whichever the decimal mark."""
    cells = replace(sample, frame=sample.frame.head(rows)).stacked(columns).cast(pl.String)
    return parse_numbers(cells.str.replace(",", ".")).values.to_numpy().reshape(len(columns), -1)


def _without_closing_point(values: Values, sample: Table, options: ReadOptions) -> Values:
    """From 00:00 to 24:00, both ends are register readings, but only one is an interval."""
    own = values.headings
    if not own or (min(own.seconds), max(own.seconds)) != (0, DAY):
        return values
    moves = np.diff(_plain_numbers(sample, values.columns, 500), axis=0)
    climbs = (moves > 0).sum() > 20 * (moves < 0).sum()
    if options.cumulative or (options.cumulative is None and climbs):
        return values
    spare = 0 if options.stamps == "end" else DAY
    kept = {name: at for name, at in zip(own.columns, own.seconds, strict=True) if at != spare}
    own = replace(own, columns=tuple(kept), seconds=tuple(kept.values()))
    return replace(values, columns=own.columns, headings=own)


def _with_totals_beside(
    runs: list[Values], sample: Table, numeric: list[str]
) -> tuple[list[Values], list[Role]]:
    """A column that equals the sum of a row's intervals is their total, and may show their unit."""
    first, roles = runs[0], []
    sums = np.nansum(_plain_numbers(sample, first.columns, 200), axis=0)
    hours = first.headings.step / HOUR if first.headings else 1
    for name in (name for name in _at_edges(numeric) if sample.frame[name].count()):
        said, own = meaning_of(name), _plain_numbers(sample, [name], 200)[0]
        fits = list(units_fitting(sums, 0, hours, own, own / 99 + 0.01))
        # An hour's kW are its kWh, but a row of 96 cells may hold an hourly meter's.
        if fits and (said.unit or said.implied_unit) == "kWh" and not first.meaning.unit:
            first = replace(first, meaning=replace(first.meaning, unit=fits[0]))
        if fits or said.is_total:
            roles.append(Role(name, "total", "sum" if fits else "name", (first.name,)))
        else:
            role = "other" if said.is_other else "unknown" if said.is_electric else "label"
            roles.append(Role(name, role, "beside"))
    return [first, *runs[1:]], roles


def _value_columns(
    sample: Table, numeric: list[str], layout: Layout, options: ReadOptions
) -> tuple[list[Values], list[Role]]:
    given = [name for names in options.value_columns(sample).values() for name in names]
    meanings = _meanings(list(dict.fromkeys([*numeric, *given])), layout)
    meanings |= {name: replace(meanings[name], is_value=True, is_other=False) for name in given}
    if not meanings:
        raise NotMeterData(_say("no_numbers", name=sample.name, columns=sample.listing()))
    is_open = not (options.layout or layout.id or given)
    if options.layout == "meter-columns" or (is_open and _name_meters(meanings)):
        return _meter_columns({name: meanings[name] for name in given or meanings}, sample)
    # A column such as `Current reading` goes with its `Previous reading`.
    opening, closing = (
        {words(topic).removed_from(name): name for name in meanings if words(topic).occur_in(name)}
        for topic in ("opening", "closing")
    )
    values = {name: Values((name,), meaning) for name, meaning in meanings.items()}
    for name, before in ((closing[rest], opening[rest]) for rest in closing.keys() & opening):
        is_dial = meanings[name].is_register or words("dial").occur_in(name)
        if is_dial and before != name and name not in given and before in values:
            del values[before]
            gain = replace(meanings[name], is_register=True, is_gain=True, is_other=False)
            values[name] = Values((name,), gain, opening=before)
    return list(values.values()), []


def _meanings(columns: list[str], layout: Layout) -> dict[str, Meaning]:
    """What headings mean beside each other. E1 is a channel beside B1, but a home beside A1."""
    twins = {name: name[:-2] for name in columns if name[-2:-1] == "_" and name[:-2] in columns}
    if number := re.search(r"_\d+$", "".join(layout.times.date)):  # a second table at the side
        twins |= {name: name.removesuffix(number[0]) for name in columns}
    meanings = {name: meaning_of(twins.get(name, name)) for name in columns}
    flows = {word for pair in words("opposites").names for word in pair.lower().split("/")}
    for name, flow in vocabulary.opposites(columns).items():
        rest = " ".join(word for word in meanings[name].rest.split() if word not in flows)
        meanings[name] = replace(meanings[name], flow=flow, rest=rest)
    codes = [name for name in columns if re.fullmatch(r"[A-Z][ _-]?\d*", name)]
    if layout.id is None and len(codes) > 1 and any(meanings[name].rest for name in codes):
        meanings |= {name: Meaning(rest=name) for name in codes}
    return meanings


def _name_meters(meanings: dict[str, Meaning]) -> bool:
    """Whether the headings differ by names of their own, not by what they measure."""
    named = [said for n, said in meanings.items() if not (said.is_other or _sums_up(n, said))]
    own = sorted({said.rest for said in named})
    if len(named) > 24:
        return len(own) > len(named) / 4
    is_alike = len({(said.unit, said.is_electric) for said in named}) == 1
    return is_alike and all(own) and len(own) > 1 and _look_like_ids(own)


def _sums_up(column: str, said: Meaning) -> bool:
    """Whether a column among meters is named as their total or their mean."""
    is_bare = not words("comparison").removed_from(said.rest)
    is_main = words("main_meter").name(column) or words("bulk_meter").occur_in(column)
    return TOTAL_WORDS.name(column) or is_main or (is_bare and bool(said.is_total or said.rest))


def _meter_columns(meanings: dict[str, Meaning], sample: Table) -> tuple[list[Values], list[Role]]:
    """Each column is a meter, but for totals and other quantities."""
    aside = {}
    for name, said in meanings.items():
        if _sums_up(name, said):
            aside[name] = Role(name, "total", "name")
        elif said.is_other and not re.fullmatch(r"(?i)(?!co2)[\w-]*\d", name):  # M3 is a meter
            aside[name] = Role(name, "other", "name")
    if not (meters := [name for name in meanings if name not in aside]):
        raise NotMeterData(_say("no_numbers", name=sample.name, columns=sample.listing()))
    numbers = np.nan_to_num(_plain_numbers(sample, meters, 48))
    most = int(numbers.sum(axis=1).argmax())
    others = numbers.sum(axis=0) - numbers[most]
    if numbers.any(axis=1).sum() > 2 and agree(numbers[most], others, 0.003 * len(meters) ** 0.5):
        aside[meters[most]] = Role(meters[most], "total", "sum", ("…",))
    groups: dict[Meaning, dict[str, str]] = {}
    # A home may have a column for each flow, or one for its register and one for its use.
    has_both = len({(meanings[n].direction, meanings[n].is_register) for n in meters}) > 1
    for name, said in ((name, meanings[name]) for name in meters if name not in aside):
        kind = replace(said, part="", rate="", rest="", is_other=False, is_value=True)
        bare = re.sub(r"(?i)[ _]*(?:[(\[（][km]?wh?[)\]）]|(?<=[ _])[km]?wh?)$", "", name) or name
        groups.setdefault(kind, {})[name] = said.rest if has_both and said.rest else bare
    values = [Values(tuple(own), kind, meters=tuple(own.values())) for kind, own in groups.items()]
    return values, list(aside.values())


def _with_unit(values: Values, among: int, layout: Layout, sample: Table) -> Values:
    """Add the column of units that belongs to the values, or a unit that their cells repeat."""
    said, at = values.meaning, sample.columns.index(values.columns[0])
    # Against a unit in the heading, a column must be named as one of units. W may be a flag.
    units = [name for name in layout.units if not said.unit or _is_named_unit(name)]
    places = {sample.columns.index(name) - at: name for name in units}
    nearest = min(places, key=lambda place: abs(place - 0.6), default=0)
    if nearest and (among == 1 or nearest == 1 or not said.unit):
        said = replace(said, is_value=said.is_value or nearest == 1)
        return replace(values, meaning=said, unit_column=places[nearest])
    if said.unit or said.is_other:
        return values
    cells = sample.stacked(values.columns[:4]).drop_nulls().head(200).cast(pl.String)
    suffixes = cells.str.extract(r"\d\s*(\p{L}+)\s*$").drop_nulls().unique()
    if len(written := {meaning_of(suffix).unit for suffix in suffixes} - {None}) > 1:
        raise InputError(_say("mixed_units", name=sample.name, column=quoted(values.columns[0])))
    return replace(values, meaning=replace(said, unit=next(iter(written), None)))
