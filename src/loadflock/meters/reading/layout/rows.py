"""Carrying out a plan: from the rows of a table to readings, and why any row gives none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.findings import Notes
from loadflock.meters.reading import records
from loadflock.meters.reading.labels import labels_in
from loadflock.meters.reading.layout import vocabulary
from loadflock.meters.reading.layout.captions import Caption
from loadflock.meters.reading.layout.columns import Layout, Values, bulk_rows
from loadflock.meters.reading.layout.multipliers import multipliers_in
from loadflock.meters.reading.layout.times import Times, month_starts, times_of, years_in
from loadflock.meters.reading.layout.vocabulary import UNCLEAR, Meaning, meaning_of, words
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import DAY, MONTH, Batch, Channel, Mark
from loadflock.tables.formats.csv import read_together
from loadflock.tables.parsing.cells import Codes, combined, factorize, is_missing, tidy
from loadflock.tables.parsing.dates import AmbiguousDates, DateOrder
from loadflock.tables.parsing.numbers import Decimal, guess_decimal, parse_numbers
from loadflock.tables.table import Piece, Table, quoted
from loadflock.tables.vocabulary import TOTAL_WORDS

_TOTAL_OF = r"(?i)(?:[合小总]计|汇总|\b(?:sub)?total)[:： ]*$"  # as in `东区小计`
_TOTAL_ROW = "(?i)^(?:" + "|".join(TOTAL_WORDS.names) + r")(?:\P{Latin}|$)|" + _TOTAL_OF
_MOST_FLAGS = 1000
_FEW_FAULTS = 8
# Among numbers these mean "no value", but a meter may be called so.
_NAMES_TOO = ("na", "nan", "nat", "nil", "none")

_say = phrases_of("reading")


class MoreBlocks(Exception):
    """Tables with the header in `args[0]` have titles or headers among their rows."""


class StreamKey(NamedTuple):
    values: int  # its place in the layout
    labels: tuple[str, ...]
    unit: str
    caption: Caption


class Source(NamedTuple):
    """What holds for all the rows of one sheet."""

    name: str
    caption: Caption
    number: int  # its file's place among those given
    multiplier: str | None
    may_hold_blocks: bool
    meter_id: str = "meter"
    midnight: int = 0  # for a table with no column of dates
    is_last: bool = True  # no piece of the sheet follows


@dataclass(frozen=True)
class TablePlan:
    """How to read tables with one header."""

    family: str
    header: tuple[str, ...]
    columns: tuple[str, ...]  # fewer, where tables stand side by side
    layout: Layout
    options: ReadOptions
    # How each stream of the sample is read; None for those that are not.
    meanings: dict[StreamKey, Meaning | None] = field(default_factory=dict)
    watched: tuple[str, ...] = ()  # columns that were left out only for being empty
    overrides_unit: bool = False
    assumed_unit: str | None = None  # for values of which nothing else tells one

    def said_of(self, key: StreamKey) -> Meaning:
        """What the words alone say of a stream."""
        meaning = self.layout.values[key.values].meaning.under(meaning_of(" ".join(key.labels)))
        if key.unit:
            unit = meaning_of(key.unit).unit
            meaning = replace(meaning, unit=unit, is_other=meaning.is_other or not unit)
        is_alone = len(self.layout.values) == 1 and not key.labels
        return key.caption.added_to(
            meaning, is_alone, any(map(words("electricity").name, key.labels))
        )

    def meaning(self, key: StreamKey, name: str) -> Meaning | None:
        """How to read a stream. One that the sample lacked goes by its like, or by its name."""
        if key in self.meanings:
            return self.meanings[key]
        said, given = self.said_of(key), self.options.labels
        own = {k: meaning for k, meaning in self.meanings.items() if k.values == key.values}
        if alike := [meaning for known, meaning in own.items() if self.said_of(known) == said]:
            return alike[0]
        if said.is_other or not (read := {k: m for k, m in own.items() if m}):
            return None
        said = replace(said, unit=said.unit or next(iter(read.values())).unit)
        if given and key.labels:
            return next((said.as_flow(given[c], c) for c in key.labels if c in given), None)
        if key.labels and not meaning_of(" ".join(key.labels)).is_known:
            flows = {k.labels[0]: m.direction for k, m in {**read, key: said}.items() if k.labels}
            labels = ",".join(map("=".join, flows.items()))
            raise InputError(_say("late_label", name=name, label=key.labels[0], labels=labels))
        return said

    def channel(self, values: Values, said: Meaning, name: str) -> Channel:
        if said.unit == UNCLEAR and not self.options.unit:
            raise InputError(_say("unclear_unit", name=name, column=quoted(values.name)))
        stated = None if self.overrides_unit or said.unit == UNCLEAR else said.unit
        if not (unit := stated or self.options.unit or said.implied_unit or self.assumed_unit):
            raise InputError(_say("no_unit", name=name))
        timing = values.headings or self.layout.times
        is_register = said.is_register and not vocabulary.unit_named(unit).is_power
        stamps = timing.stamps or said.stamps
        channel = Channel(self.family, said.flow or "import", unit, said.part, said.rate)
        channel = channel._replace(named_register=is_register, stamps=stamps, seconds=timing.step)
        channel = channel._replace(seconds=MONTH) if values.months else channel
        dates = " ".join(self.layout.times.date)
        is_billed = words("visit").occur_in(dates) or words("payment").occur_in(dates)
        channel = channel._replace(is_in_total=said.is_in_total, is_billed=is_billed)
        return channel._replace(is_numbered=timing.is_numbered, is_gain=said.is_gain)


class Rows(NamedTuple):
    """Rows with their times. `keys` has a row for each distinct id, label and so on."""

    table: Table
    times: Times
    codes: Codes  # each row's row of `keys`
    keys: pl.DataFrame

    def take(self, kept: Mask) -> "Rows":
        if kept.all():
            return self
        table = self.table.filter(pl.Series(kept))
        return Rows(table, self.times.take(kept), self.codes[kept], self.keys)


@dataclass(frozen=True)
class TablePart:
    """A piece of a large sheet, or several small sheets that are read as one."""

    plan: TablePlan
    sources: dict[Piece, Source]
    # Where these are None, the part's own cells decide.
    order: DateOrder | None = None
    decimal: Decimal | None = None
    period: str = ""  # what completes headings such as 1日 or 7月1日
    before: Piece | None = None  # the piece above, into which merged cells may reach

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.sources)

    @property
    def name(self) -> str:
        return next(iter(self.sources.values())).name

    def _each(self, fact: str) -> list[Any]:
        return [getattr(source, fact) for source in self.sources.values()]

    def read(self, notes: Notes) -> list[Batch]:
        """Small sheets may differ in their dates or decimal marks, and then are read singly."""
        own, order = Notes(), self.order
        try:
            batches = self._batches(own)
            faults = own.counts["bad_numbers"] + own.counts["bad_times"]
            if len(self.sources) == 1 or faults < _FEW_FAULTS:
                notes.include(own)
                return batches
            order = batches[0].date_order if batches else order
        except InputError as error:
            if len(self.sources) == 1 or isinstance(error, AmbiguousDates):
                raise
        batches = []
        for alone in (replace(self, sources=dict([pair])) for pair in self.sources.items()):
            try:
                batches += alone.read(notes)
            except AmbiguousDates:
                batches += replace(alone, order=order).read(notes)
        return batches

    def table(self) -> tuple[Table, Codes]:
        """The rows, with merged cells filled in, and each row's sheet."""
        table, heights = read_together(list(self.sources))
        frame = table.only(self.plan.columns).frame
        if merged := self.plan.layout.merged:
            above = self.before.read().frame if self.before else frame.clear()
            filled = (pl.concat([above[n], frame[n]]).forward_fill()[len(above) :] for n in merged)
            frame = frame.with_columns(filled)
        numbers = np.arange(len(heights))
        sheets = np.repeat(numbers, heights) if len(heights) > 1 else np.zeros(len(frame), int)
        return replace(table, frame=frame), sheets

    def rows(self, notes: Notes) -> Rows:
        """The rows that have a time and an id, and are no totals."""
        (table, sheets), layout = self.table(), self.plan.layout
        times = (
            years_in(table, layout.year) if layout.year else layout.times.read(table, self.order)
        )
        is_dated = times.local >= 0
        if not is_dated.all() and any(self._each("may_hold_blocks")):
            # Below a title or another header, cells may mean something else. Closing notes do not.
            at = np.flatnonzero(titles(table, is_dated, layout)[0])
            later = np.cumsum(4 * is_dated + _has_numbers(table, ~is_dated, table.columns[:20]))
            below = later[np.searchsorted(sheets, sheets[at], "right") - 1] - later[at]
            if (below > (3 if all(self._each("is_last")) else -1)).any():
                raise MoreBlocks(self.plan.header)
        if any(midnights := self._each("midnight")):
            times.local[:] += np.array(midnights)[sheets]
        times = times._replace(marks=times.marks | _quality_marks(table, layout))
        rows = Rows(table, times, *self._keys(table, times, sheets))
        is_key = rows.keys["multiplier"].is_not_null() & ~_names_total(rows.keys["id"], layout)
        is_key = is_key.fill_null(False)
        usable = is_dated if is_key.all() else is_dated & is_key.to_numpy()[rows.codes]
        usable[list(table.overlong)] = False
        if not usable.all():
            _report(rows, ~usable, layout, notes)
        if layout.kinds and (is_bulk := usable & bulk_rows(table, layout.kinds)).any():
            notes.add(
                "bulk_rows", is_bulk.sum(), map(table.place, np.flatnonzero(is_bulk).tolist())
            )
            usable = usable & ~is_bulk
        return rows.take(usable)

    def _keys(self, table: Table, times: Times, sheets: Codes) -> tuple[Codes, pl.DataFrame]:
        """Each row's index among the distinct keys, and those keys."""
        layout = self.plan.layout
        coded = {"\0sheet": (sheets, pl.int_range(len(self.sources), eager=True))}
        for name in filter(None, [*layout.keys, layout.revision]):
            is_id = name in (layout.id, *layout.within)
            coded[name] = table.distinct_ids(name) if is_id else table.distinct(name)
        if times.seconds is not None:
            lengths, codes = np.unique(times.seconds, return_inverse=True)
            coded["\0seconds"] = codes, pl.Series(lengths)
        codes, cells = combined(coded)

        def of_sheet(values: list[Any], dtype: Any = pl.String) -> pl.Series:
            return pl.Series(values, dtype=dtype).gather(cells["\0sheet"])

        ids = cells[layout.id] if layout.id else of_sheet(self._each("meter_id"))
        may_be_name = ids.fill_null("").str.to_lowercase().is_in(_NAMES_TOO)
        ids = ids.set(is_missing(ids) & ~may_be_name, None)
        if layout.within:
            parts = (cells[name] for name in table.columns if name in (layout.id, *layout.within))
            ids = pl.select(pl.concat_str(parts, separator="-")).to_series()
        ratios = [cells[n] for n in layout.multipliers] or [of_sheet(self._each("multiplier"))]
        device = cells[layout.device].fill_null("") if layout.device else ""
        revision = _revisions(cells[layout.revision], times.order) if layout.revision else 0
        number = of_sheet(self._each("number"), pl.Int32)
        keys = records.series_frame(ids, device, multipliers_in(ratios), revision, number)
        firsts: dict[Caption, str] = {}
        caption = [firsts.setdefault(own, str(n)) for n, own in enumerate(self._each("caption"))]
        texts = [cells[n].set(is_missing(cells[n]), "") for n in (*layout.labels, *layout.units)]
        label = pl.concat_str([of_sheet(caption), *texts], separator="\x1f")
        return codes, keys.with_columns(label=label, seconds=cells.get("\0seconds", 0))

    def streams(self, rows: Rows, at: int) -> tuple[Codes, list[StreamKey]]:
        """For each row of keys, its place among the streams of one value column; and those."""
        layout, captions = self.plan.layout, self._each("caption")
        codes, texts = factorize(rows.keys["label"])
        places: dict[StreamKey, int] = {}
        found = []
        for sheet, *cells in (text.split("\x1f") for text in texts):
            named = dict(zip((*layout.labels, *layout.units), cells, strict=True))
            labels = [_label(name, named[name]) for name in layout.labels if named[name]]
            labels = [cell for cell in labels if not words("quality_label").name(cell)]
            unit = named.get(layout.values[at].unit_column or "", "")
            key = StreamKey(at, tuple(labels), unit, captions[int(sheet)])
            found.append(places.setdefault(key, len(places)))
        return np.array(found, np.intp)[codes], list(places)

    def _batches(self, notes: Notes) -> list[Batch]:
        rows = self.rows(notes)
        for name in self.plan.watched:
            is_filled = rows.table.frame[name].cast(pl.String).str.contains("[1-9]").any()
            notes.add("columns_unread", is_filled, [f"{self.name}: {quoted(name)}"])
        batches = (self._batch(rows, at, notes) for at in range(len(self.plan.layout.values)))
        found = list(filter(None, batches)) if len(rows.table) else []
        if found and (columns := self.plan.layout.attributes):
            # Where the headings hold the dates, the labels are those of the last.
            local = (
                rows.times.local if self.plan.layout.times.date else found[0].records["time"].max()
            )
            days = np.broadcast_to(local // DAY, len(rows.table))
            labels = labels_in(rows.table, columns, rows.keys["id"], rows.codes, days)
            found[0] = replace(found[0], labels=labels)
        return found

    def _batch(self, rows: Rows, at: int, notes: Notes) -> Batch | None:
        values, (codes, streams) = self.plan.layout.values[at], self.streams(rows, at)
        kinds = codes << 32 | rows.keys["seconds"].to_numpy()  # a stream's rows of one length
        zoned = bool((rows.times.marks & Mark.ZONED.value).any())
        used = np.unique(kinds[np.unique(rows.codes)] if np.ptp(kinds) else kinds).tolist()
        channels: dict[int, Channel] = {}
        for kind in used:
            if meaning := self.plan.meaning(streams[kind >> 32], self.name):
                own = self.plan.channel(values, meaning, self.name)
                channels[kind] = own._replace(zoned=zoned, seconds=kind % 2**32 or own.seconds)
        if not channels:
            return None
        if len(channels) < len(used):
            rows = rows.take(np.isin(kinds, list(channels))[rows.codes])
        series = rows.keys.with_columns(channel=np.searchsorted(list(channels)[:-1], kinds))
        if values.meters:
            ids = tidy(pl.Series("id", values.meters)).to_frame()
            series = ids.join(series.drop("id"), how="cross", maintain_order="left_right")
        numbers = self.numbers(rows.table, values, {c.unit for c in channels.values()}, notes)
        is_stated = any([*self.plan.layout.multipliers, *self._each("multiplier")])
        is_stated |= words("multiplied").occur_in(values.name)
        return Batch([*channels.values()], series, *self.records(rows, values, numbers), is_stated)

    def numbers(self, table: Table, values: Values, units: set[str], notes: Notes) -> Floats:
        """A row for each value column. Rows with an opening reading give what was gained."""
        columns = (*values.columns, *filter(None, [values.opening]))
        cells = table.stacked(columns)
        decimal = self.decimal or decimal_mark(cells, table, units, values) or "point"
        # A cell may repeat its column's unit, but one that names another is broken.
        symbols = {"kWh": "kwh|度|千瓦时", "kW": "kw|千瓦", UNCLEAR: vocabulary.UNIT_SYMBOLS}
        allowed = symbols.get(min(units), min(units).lower()) if len(units) == 1 else "$^x"
        allowed += f"|{vocabulary.ESTIMATE_SIGNS}"
        parsed, broken = parse_numbers(cells, decimal, allowed)
        places = (divmod(at, len(table)) for at in broken)
        faults = (table.fault(row, columns[column], "not_a_number") for column, row in places)
        notes.add("bad_numbers", len(broken), faults)
        numbers = parsed.to_numpy().reshape(len(columns), len(table))
        if values.opening:
            numbers = (numbers[:1] - numbers[1:]).round(9)
            fell = np.flatnonzero(numbers[0] < 0)
            notes.add("register_resets", len(fell), map(table.place, fell.tolist()))
            numbers[0, fell] = np.nan
        return numbers

    def records(self, rows: Rows, values: Values, numbers: Floats) -> tuple[Codes, Any, Any]:
        """The row of keys that owns each reading, the readings, and any date order they needed."""
        times, across = rows.times, self._heading_times(values, numbers)
        local = times.local[:, None] + across.local if across.local.any() else times.local[:, None]
        if values.months and values.months[0].startswith("-"):
            local = month_starts(times.local[:, None], [int(own[1:]) - 1 for own in values.months])
        offsets = times.offset_minutes[:, None] + across.offset_minutes
        utc = local - 60 * offsets.astype(np.int64) if offsets.any() else local
        days = 0 if times.days is None else times.days[:, None]
        marks = times.marks[:, None] | across.marks
        found = records.as_records(numbers.T, utc, offsets, marks, days)
        owner = rows.codes if len(numbers) == 1 else np.repeat(rows.codes, len(numbers))
        if values.meters:
            owner = (rows.codes[:, None] + np.arange(len(numbers)) * len(rows.keys)).ravel()
        elif across.marks.any() or (across.local < 0).any():
            # The columns for a 25th hour are empty, or zero, on all other days.
            kept = (found["marks"] & Mark.REPEAT.value == 0) | (np.abs(found["value"]) > 0)
            kept &= np.tile(across.local >= 0, len(rows.codes))
            owner, found = owner[kept], {name: own[kept] for name, own in found.items()}
        return owner, found, times.order or across.order

    def _heading_times(self, values: Values, numbers: Floats) -> Times:
        if values.months:
            firsts = (f"{month}-01" if month[0] != "-" else "2000-01-01" for month in values.months)
            return times_of(pl.Series(list(firsts)), self.name, None)
        if values.headed_by_dates:
            across = times_of(self.period + pl.Series(values.columns), self.name, self.order)
            # A form for any month has a column for the 31st, which June leaves empty.
            if (is_bad := (across.local < 0) & (np.abs(numbers) > 0).any(axis=1)).any():
                column = quoted(values.columns[int(np.argmax(is_bad))])
                raise InputError(_say("heading_no_date", name=self.name, column=column))
            return across
        seconds = np.array(values.headings.seconds if values.headings else [0])
        marks = np.zeros(len(seconds), np.uint8)
        marks[len(marks) - (values.headings.spare if values.headings else 0) :] = Mark.REPEAT.value
        return Times(seconds, np.zeros(len(seconds), np.int16), marks)


def _label(column: str, cell: str) -> str:
    """A rate's bare number, spelt as it would be in a heading."""
    if "费率" in column and cell in ("0", "1", "2", "3", "4"):
        return "总" if cell == "0" else f"费率{cell}"
    return cell


def in_runs(items: Sequence[Any], most_bytes: int, most_items: int) -> Iterator[list[Any]]:
    """Put sheets or parts together, as many as their `size` allows."""
    run: list[Any] = []
    size = 0
    for item in items:
        if run and (size + item.size > most_bytes or len(run) == most_items):
            yield run
            run, size = [], 0
        run.append(item)
        size += item.size
    yield from filter(None, [run])


def decimal_mark(cells: pl.Series, table: Table, units: set[str], values: Values) -> Decimal | None:
    separator = table.origin.separator
    # A German dial that shows 12.345 stands at twelve thousand.
    is_dial = separator == ";" and values.meaning.is_register
    in_thousands = units <= {"W", "Wh"} or (is_dial and not cells.str.contains(",").any())
    return guess_decimal(cells, table.name, separator, vocabulary.UNIT_SYMBOLS, in_thousands)


def _revisions(cells: pl.Series, order: DateOrder | None) -> np.ndarray:
    """Numbers that grow with each revision, from times or from versions such as `v2`."""
    moments = times_of(cells, "", order or "dmy")
    versions = cells.str.extract(r"^\D{0,8}(\d{1,4})$").cast(pl.Int64, strict=False).fill_null(0)
    utc = moments.local - 60 * moments.offset_minutes.astype(np.int64)
    return np.where(moments.local >= 0, utc, versions)


def _has_numbers(table: Table, among: Mask, columns: Sequence[str]) -> Mask:
    """Which of some rows have a cell in `columns` that starts as a number does."""
    cells = table.filter(pl.Series(among)).stacked(columns).cast(pl.String).fill_null("")
    found = np.zeros(len(table), np.bool_)
    found[among] = cells.str.contains(r"^[^\p{L}]*\d").to_numpy().reshape(len(columns), -1).any(0)
    return found


def _names_total(ids: pl.Series, layout: Layout) -> pl.Series:
    is_bare = ids.str.to_lowercase().str.strip_chars(":： ").is_in(TOTAL_WORDS.names)
    return is_bare | ids.str.contains(_TOTAL_OF) if layout.id else is_bare


def _is_total(rows: Table) -> Mask:
    leading = [rows.text(name).fill_null("") for name in rows.columns[:3]]
    return np.any([cells.str.contains(_TOTAL_ROW) for cells in leading], axis=0)


def titles(table: Table, is_dated: Mask, layout: Layout) -> np.ndarray:
    """Which rows are titles or headers among the data, and which are headers."""
    rows = table.filter(pl.Series(~is_dated))
    cells = [rows.text(name).fill_null("") for name in rows.columns[:20]]
    when = rows.text((layout.times.columns or layout.numeric)[0]).fill_null("")
    is_own = np.mean([column == column.name for column in cells], axis=0) > 0.7
    worded, filled = (sum(c.str.contains(p).to_numpy() for c in cells) for p in (r"^\D*\pL", r"\w"))
    names_time = when.str.contains(r"^\D+$") & ~when.str.contains(_TOTAL_ROW)
    header = is_own | ((worded >= min(len(cells), 2)) & names_time.to_numpy())
    label = cells[0].str.extract("^([^:：]*)")
    meters = [cell for cell in label.unique()[:_MOST_FLAGS] if words("meter_heading").name(cell)]
    title = ~_has_numbers(table, ~is_dated, layout.numeric)[~is_dated] & ~_is_total(rows)
    title &= (filled == 1) if layout.id else (filled > 0)
    title |= header | label.is_in(meters).to_numpy()
    found = np.zeros((2, len(table)), np.bool_)
    # Files with ids that were joined end to end only repeat their header.
    found[:, ~is_dated] = title & ~(is_own & bool(layout.id)), header
    return found


def _report(rows: Rows, unusable: Mask, layout: Layout, notes: Notes) -> None:
    """Say why each of these rows was left out, unless it holds no reading anyway."""
    left, last = _has_numbers(rows.table, unusable, layout.numeric)[unusable], layout.numeric[-1]
    table, times, codes, keys = rows.take(unusable)
    left &= (times.local >= 0) | (table.text(last).fill_null("") != last).to_numpy()
    is_total = _is_total(table) | _names_total(keys["id"].fill_null(""), layout).to_numpy()[codes]
    for code, applies, columns in [
        ("total_rows", is_total, ()),
        ("ragged_rows", np.isin(np.arange(len(table)), table.overlong), ()),
        ("bad_times", times.local < 0, layout.times.columns),
        ("no_id", keys["id"].is_null().to_numpy()[codes], ()),
        ("bad_numbers", left, layout.multipliers),
    ]:
        found = np.flatnonzero(left & applies).tolist()
        for row in found[: Notes.EXAMPLES]:
            cell = quoted(" ".join(str(table.frame[row, name] or "") for name in columns))
            said = _say(f"row_{code}", cell=cell, first=records.FIRST_YEAR, last=records.LAST_YEAR)
            notes.add(code, 1, [table.place(row, next(iter(columns), None), said)])
        notes.add(code, len(found[Notes.EXAMPLES :]))
        left = left & ~applies


def _quality_marks(table: Table, layout: Layout) -> Any:
    marks: Any = np.uint8(0)
    for column in layout.quality:
        codes, distinct = table.distinct(column)
        if len(distinct) <= _MOST_FLAGS:
            marks = marks | np.array([_mark(c or "", column) for c in distinct], np.uint8)[codes]
    return marks


def _mark(cell: str, column: str) -> int:
    # In a column called `estimated`, a yes is enough.
    agrees = words("estimated").occur_in(column) and words("yes").name(cell)
    if agrees or words("estimated").occur_in(cell) or words("estimated_code").name(cell):
        return Mark.ESTIMATED.value
    return Mark.VOID.value if words("no_reading").occur_in(cell) else 0
