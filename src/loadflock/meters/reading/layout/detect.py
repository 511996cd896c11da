"""Working out from a sample which column holds what."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.meters.reading.layout import headings
from loadflock.meters.reading.layout.time_columns import TimeColumns, find_times
from loadflock.meters.reading.layout.value_columns import (
    UNIT_SYMBOLS,
    NotMeterData,
    Values,
    find_values,
    from_headings,
    unread,
)
from loadflock.meters.reading.layout.vocabulary import (
    Direction,
    meaning_of,
    names_multiplier,
    opposites,
    words,
)
from loadflock.meters.reading.options import ReadOptions
from loadflock.tables.table import Table, quoted

# Keys and dates stand at the edges of a table, however many meters lie between.
_EDGE_COLUMNS = 20
_MOST_LABELS = 40


@dataclass(frozen=True)
class Layout:
    times: TimeColumns
    values: tuple[Values, ...] = ()
    id: str | None = None
    device: str | None = None
    # Columns that say what a row measures, such as its direction or rate.
    labels: tuple[str, ...] = ()
    # The directions of labels that the user explained, or that only explain each other.
    flows: dict[str, Direction] = field(default_factory=dict)
    unit: str | None = None
    multipliers: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    # Columns that are written once and left empty below, as merged cells are.
    merged: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()


def find_layout(samples: Sequence[Table], options: ReadOptions) -> Layout:
    """`samples` come from tables with the same header."""
    sample = replace(
        samples[0], frame=pl.concat([s.frame for s in samples], how="vertical_relaxed"), rows=None
    )
    if not any(column.count() for column in sample.frame):
        raise NotMeterData(f"{sample.name} has a header but no readings.")
    times, across, free = _times_and_headings(sample, options)
    layout = _with_named_columns(Layout(times), sample, free, options)
    layout = replace(
        layout, merged=_merged(sample, [layout.id, layout.device, *times.date, *layout.multipliers])
    )
    sample = replace(
        sample,
        frame=sample.frame.with_columns(
            pl.nth(sample.columns.index(c)).forward_fill() for c in layout.merged
        ),
    )
    free = [name for name in free if name not in _claimed(layout)]
    source = pl.Series("\0source", np.repeat(np.arange(len(samples)), [len(s) for s in samples]))
    layout = _with_row_keys(layout, sample, source, _at_edges(free), options)
    free = [name for name in free if name not in _claimed(layout)]
    values = across or find_values(sample, free, layout.id is not None, options)
    taken = {name for found in values for name in found.columns}
    quality = [
        n
        for n in _at_edges([*free, *layout.labels])
        if n not in taken and words("quality").occur_in(n)
    ]
    if all(words("multiplied").occur_in(found.columns[0]) for found in values):
        layout = replace(layout, multipliers=())
    is_guess = not (across or options.value_column)
    spare = unread(sample, [n for n in _at_edges(free) if n not in taken]) if is_guess else []
    return replace(layout, values=tuple(values), quality=tuple(quality), unread=tuple(spare))


def _at_edges(columns: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*columns[:_EDGE_COLUMNS], *columns[-_EDGE_COLUMNS:]]))


def _claimed(layout: Layout) -> set[str | None]:
    return {layout.id, layout.device, layout.unit, *layout.labels, *layout.multipliers}


def _times_and_headings(
    sample: Table, options: ReadOptions
) -> tuple[TimeColumns, list[Values], list[str]]:
    """The time columns, any value columns that are headed by times, and the columns left."""
    may_be_wide = not (options.layout or options.value_column)
    groups = headings.clock_headings(sample.columns) if may_be_wide else []
    dates = headings.date_headings(sample.columns) if may_be_wide and not groups else []
    headed = {*dates, *(name for group in groups for name in group.columns)}
    others = [name for name in sample.columns if name not in headed]
    numbered = headings.numbered_headings(others) if may_be_wide and not headed else []
    in_numbered = {name for group in numbered for name in group.columns}
    candidates = _at_edges([name for name in others if name not in in_numbered])
    times, spent = find_times(sample, candidates, options.time_column, dated_rows=bool(groups))
    if numbered and _are_slots(numbered, times, sample, others):
        groups, others = numbered, [name for name in others if name not in in_numbered]
        times, spent = find_times(sample, candidates, options.time_column, dated_rows=True)
    free = [name for name in others if name not in spent]
    if groups:
        return replace(times, midnight_is_late=False), from_headings(groups, sample.name), free
    if dates and not (
        times.date
        and words("time").occur_in(times.date[0])
        and not words("secondary_time").occur_in(times.date[0])
    ):
        return (
            replace(times, date=()),
            [Values(tuple(dates), meaning_of(""), headed_by_dates=True)],
            free,
        )
    if not times.date and not times.clock:
        raise NotMeterData(
            f"{sample.name} does not look like meter data: none of its columns holds dates or "
            f"times. It has {sample.listing()}. If one does, pass --time-column. "
            "Readings must be daily or finer."
        )
    return times, [], [*free, *dates]


def _are_slots(
    groups: list[headings.Headings], times: TimeColumns, sample: Table, columns: list[str]
) -> bool:
    """Whether `P1..P24` are hours, and not 24 meters."""
    if words("id").ranked(columns) or words("device").ranked(columns):
        return True
    names_meters = any(words(topic).name(groups[0].label) for topic in ("id", "device"))
    has_clock = (
        bool(times.columns) and len(np.unique(times.read(sample, "dmy").local.clip(0) % 86_400)) > 1
    )
    return not (names_meters or has_clock)


def _with_named_columns(
    layout: Layout, sample: Table, free: list[str], options: ReadOptions
) -> Layout:
    def named(topic: str) -> list[str]:
        return [name for name in words(topic).ranked(free) if sample.frame[name].count()]

    if options.id_column:
        ids, devices = [sample.column(options.id_column)], named("device")
    elif options.layout == "meter-columns":
        ids, devices = [], []
    else:
        devices = named("device")
        ids = [name for name in named("id") if not _numbers_rows(sample, name, layout.times)]
        ids = ids or devices or [name for name in named("name") if not sample.is_numeric(name)]
    devices = [name for name in devices if name not in ids[:1]]
    units = [name for name in named("unit") if not sample.is_numeric(name)]
    return replace(
        layout,
        id=next(iter(ids), None),
        device=next(iter(devices), None),
        unit=next((u for u in units if any(meaning_of(c).unit for c in _labels(sample, u))), None),
        multipliers=tuple(
            named("multiplier")[:1] or _multipliers(sample, free, named("transformer_ratio"))
        ),
    )


def _multipliers(sample: Table, free: list[str], transformers: list[str]) -> list[str]:
    """With no usual name for it: a column that holds such a word, or each transformer's ratio."""
    loose = [
        name
        for name in _at_edges(free)
        if names_multiplier(name) and sample.text(name).str.contains(r"^\d").any()
    ]
    wholes = [name for name in loose if not words("one_transformer").occur_in(name)]
    return wholes[:1] or list(dict.fromkeys([*transformers, *loose]))


def _numbers_rows(sample: Table, column: str, times: TimeColumns) -> bool:
    """Whether a column called `id` is only a database's row number."""
    if not times.columns or len(sample) < 4 or not words("row_number").name(column):
        return False
    return sample.frame[column].is_unique().all() and sample.frame.n_unique(times.columns) > 1


def _labels(sample: Table, column: str) -> list[str]:
    return sample.text(column).drop_nulls().unique().sort().head(_MOST_LABELS + 1).to_list()


def _merged(sample: Table, columns: list[str | None]) -> tuple[str, ...]:
    def is_merged(cells: pl.Series) -> bool:
        written = cells.drop_nulls()
        is_sparse = cells[0] is not None and len(written) <= 0.5 * filled_rows
        return is_sparse and (
            len(written) == 1 or not (written[1:] == written[:-1]).any() or name_repeats(cells)
        )

    def name_repeats(cells: pl.Series) -> bool:
        return not (cells[1:].is_not_null() & cells[:-1].is_not_null()).any()

    filled_rows = max(column.count() for column in sample.frame)
    return tuple(name for name in columns if name and is_merged(sample.frame[name]))


def _with_row_keys(
    layout: Layout, sample: Table, source: pl.Series, free: list[str], options: ReadOptions
) -> Layout:
    """Add the columns that tell apart rows with the same time: labels, and an unnamed id."""
    frame = sample.frame.select(
        pl.nth(
            [
                sample.columns.index(n)
                for n in {*free, *layout.times.columns, *_claimed(layout)}
                if n
            ]
        )
    )
    frame = frame.with_columns(source).drop_nulls(list(layout.times.columns) or source.name)
    keys = [
        source.name,
        *layout.times.columns,
        *(n for n in (layout.id, layout.device, layout.unit) if n),
    ]

    def tells_apart(name: str) -> bool:
        return frame.n_unique([*keys, name]) >= 1.2 * frame.n_unique(keys)

    labels = [name for name in free if _is_label(sample, name, options)]
    keys += labels
    for name in free:
        if name in labels or _is_measure(sample, name) or options.layout == "meter-columns":
            continue
        if layout.id is None and (tells_apart(name) or _is_own_name(sample, name, free)):
            layout, keys = replace(layout, id=name), [*keys, name]
        elif tells_apart(name) and len(_labels(sample, name)) <= _MOST_LABELS:
            labels, keys = [*labels, name], [*keys, name]
    # A label that means nothing to us matters only if it tells rows apart.
    flows = options.labels or {}
    for name in list(labels):
        keys.remove(name)
        cells = _labels(sample, name)
        if not flows and len(cells) == 2:
            flows = opposites(cells)
        if words("plan").occur_in(name) and not options.labels and not tells_apart(name):
            labels.remove(name)
        elif {*cells} & {*flows} or _understood(cells):
            keys.append(name)
        elif tells_apart(name):
            raise _unknown_labels(sample, name)
        else:
            labels.remove(name)
    return replace(layout, labels=tuple(labels), flows=flows)


def _is_measure(sample: Table, column: str) -> bool:
    """Whether a column holds amounts or remarks, which cannot be a key."""
    meaning = meaning_of(column)
    if words("quality").occur_in(column) or not sample.frame[column].count():
        return True
    if not sample.is_numeric(column, UNIT_SYMBOLS + "|[$€£¥]"):
        return False
    is_whole = sample.text(column).str.contains(r"^\d+$").all()
    is_key = words("key").occur_in(column) and not meaning.unit
    return (
        not is_whole
        or not (is_key or column == sample.columns[0])
        or (not is_key and (meaning.is_electric or meaning.is_value))
    )


def _is_own_name(sample: Table, column: str, free: list[str]) -> bool:
    """Whether a column with no known name is still plainly an id."""
    leads = (
        column == sample.columns[0]
        and not sample.is_numeric(column)
        and not words("weak_label").name(column)
    )
    has_digits = sample.text(column).str.contains(r"\d").all()
    is_steady = sample.frame[column].n_unique() <= len(sample) / 2
    return is_steady and (
        (leads and has_digits)
        or (words("key").occur_in(column) and not words("area").occur_in(column))
    )


def _is_label(sample: Table, column: str, options: ReadOptions) -> bool:
    if words("label").name(column):
        return True
    if sample.frame[column].n_unique() > _MOST_LABELS:
        return False
    labels = _labels(sample, column)
    if options.labels and not _is_measure(sample, column) and {*labels} & {*options.labels}:
        return True
    meanings = [meaning_of(label) for label in labels]
    is_plain = any(m.flow in ("import", "export") or m.unit for m in meanings)
    return (
        is_plain
        and all(m.is_electric or m.is_other for m in meanings)
        and not sample.is_numeric(column, UNIT_SYMBOLS)
        and not words("attribute").occur_in(column)
    )


def _understood(labels: list[str]) -> bool:
    """Beside a known rate, an unknown label may be another rate, whose energy must not be lost."""
    meanings = [meaning_of(label) for label in labels if not words("quality_label").name(label)]
    known = [bool(m.is_electric or m.part or m.is_other or m.is_total) for m in meanings]
    return all(known) and any(known) if any(m.part for m in meanings) else any(known)


def _unknown_labels(sample: Table, column: str) -> InputError:
    labels = _labels(sample, column)
    return InputError(
        f"{sample.name} has several rows for one meter and time, which column {quoted(column)} "
        f"labels {', '.join(map(quoted, labels[:6]))}. Say which to read, as in --labels "
        f'"{labels[0]}=import,{labels[-1]}=export", or pass --id-column if they are meters.'
    )
