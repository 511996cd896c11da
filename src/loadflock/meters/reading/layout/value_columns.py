"""Choosing the columns that hold the readings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from loadflock.errors import InputError
from loadflock.meters.reading.layout.headings import Headings
from loadflock.meters.reading.layout.vocabulary import (
    UNITS,
    Direction,
    Meaning,
    meaning_of,
    opposites,
    words,
)
from loadflock.meters.reading.options import ReadOptions
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import TOTAL_WORDS, plain

UNIT_SYMBOLS = r"[km]?wh?|度|千瓦时?"
_COLUMNS_TRIED = 200


class NotMeterData(InputError):
    """The table holds something else. In a folder or workbook, it is passed over."""


@dataclass(frozen=True)
class Values:
    """Columns that hold one quantity: one column, a column per time, or a column per meter."""

    columns: tuple[str, ...]
    meaning: Meaning
    headings: Headings | None = None
    headed_by_dates: bool = False
    meters: tuple[str, ...] = ()
    # The column of the register's reading at the start of each row's period, if there is one.
    opening: str | None = None


def from_headings(groups: list[Headings], name: str) -> list[Values]:
    found = {group.label: Values(group.columns, meaning_of(group.label), group) for group in groups}
    # Beside P1..P96 there may be reactive power Q, voltage U and current I.
    meanings = {
        label: v.meaning
        for label, v in found.items()
        if label not in ("q", "u", "i") or len(found) == 1
    }
    return [
        replace(found[label], meaning=meaning) for label, meaning in _chosen(meanings, name).items()
    ]


def find_values(
    sample: Table, columns: Sequence[str], has_id: bool, options: ReadOptions
) -> list[Values]:
    if options.value_column or options.export_column:
        return _given(sample, columns, options)
    numeric = [name for name in columns if _may_hold_readings(sample, name, len(columns))]
    meanings = _meanings(numeric, has_id)
    if options.layout == "meter-columns" or (
        not options.layout and not has_id and _name_meters(meanings)
    ):
        return _meter_columns(meanings, sample.name)
    return _quantity_columns(sample, meanings)


def _meanings(columns: list[str], has_id: bool) -> dict[str, Meaning]:
    """What headings mean beside each other. E1 is a channel beside B1, but a home beside A1."""
    meanings = {name: meaning_of(name) for name in columns}
    for name, flow in opposites(columns).items():
        meanings[name] = replace(meanings[name], flow=flow, rest=_without_flow(meanings[name].rest))
    codes = [name for name in columns if re.fullmatch(r"[A-Z][ _-]?\d*", name)]
    if not has_id and len(codes) > 1 and any(meanings[name].rest for name in codes):
        meanings |= {name: replace(meaning_of(""), rest=name) for name in codes}
    return meanings


def _quantity_columns(sample: Table, meanings: dict[str, Meaning]) -> list[Values]:
    filled = {name: meaning for name, meaning in meanings.items() if sample.frame[name].count()}
    # A column that a system always writes, and fills with zeros, must not hide the readings.
    idle = [n for n, m in filled.items() if not (m.flow or m.part) and _is_zero(sample, n)]
    if any(
        (m.is_electric or m.is_value) and not m.is_other and m.direction == "import"
        for n, m in filled.items()
        if n not in idle
    ):
        filled = {name: meaning for name, meaning in filled.items() if name not in idle}
    openings = _openings(list(filled))
    filled = {
        name: replace(meaning, is_register=True) if name in openings else meaning
        for name, meaning in filled.items()
        if name not in openings.values()
    }
    return [
        Values((name,), meaning, opening=openings.get(name))
        for name, meaning in _chosen(filled, sample.name).items()
    ]


def _is_zero(sample: Table, column: str) -> bool:
    return not sample.frame[column].cast(pl.String).str.contains("[1-9]").any()


def _without_flow(rest: str) -> str:
    flows = {plain(word) for pair in words("opposites").names for word in pair.split("/")}
    return " ".join(word for word in rest.split() if word not in flows)


def _openings(columns: list[str]) -> dict[str, str]:
    """For each column such as `Current reading`, its `Previous reading`."""
    opening, closing = (
        {words(topic).removed_from(name): name for name in columns if words(topic).occur_in(name)}
        for topic in ("opening", "closing")
    )
    return {
        name: opening[rest]
        for rest, name in closing.items()
        if opening.get(rest, name) != name
        and (meaning_of(name).is_register or words("dial").occur_in(name))
    }


def unread(sample: Table, columns: Sequence[str]) -> list[str]:
    """Of the columns that were not chosen, those of energy whose names say too little."""
    return [
        name
        for name in columns
        if (meaning := meaning_of(name)).rest
        and not (meaning.is_other or meaning.is_register or words("dial").occur_in(name))
        and (unit := meaning.unit or meaning.implied_unit)
        and not UNITS[unit].is_power
        and sample.is_numeric(name, UNIT_SYMBOLS)
    ]


def _may_hold_readings(sample: Table, column: str, among: int) -> bool:
    cells = sample.frame[column]
    if not cells.count():
        return not column.startswith("column_")
    return among > _COLUMNS_TRIED or sample.is_numeric(column, UNIT_SYMBOLS)


def _given(sample: Table, columns: Sequence[str], options: ReadOptions) -> list[Values]:
    exports = sample.columns_named(options.export_column) if options.export_column else []
    if options.value_column:
        imports = sample.columns_named(options.value_column)
    else:
        others = [name for name in columns if name not in exports]
        found = find_values(
            sample, others, True, options.model_copy(update={"export_column": None})
        )
        imports = [values.columns[0] for values in found if values.meaning.direction == "import"]
    if options.layout == "meter-columns":
        return _meter_columns({name: meaning_of(name) for name in imports}, sample.name)
    sides: dict[Direction, list[str]] = {"import": imports, "export": exports}
    return [
        Values(
            (name,),
            replace(meaning_of(name), flow=flow, is_other=False, part=name * (len(names) > 1)),
        )
        for flow, names in sides.items()
        for name in names
    ]


def _name_meters(meanings: dict[str, Meaning]) -> bool:
    """Whether the headings differ by names of their own, not by what they measure."""
    named = [m for name, m in meanings.items() if not m.is_other and not TOTAL_WORDS.name(name)]
    alike = {(m.unit, m.is_electric) for m in named}
    own_names = {m.rest for m in named if m.rest}
    if len(named) > 24:
        return len(own_names) > len(named) / 4
    return len(own_names) > 1 and len(own_names) >= 0.5 * len(named) and len(alike) == 1


def _meter_columns(meanings: dict[str, Meaning], name: str) -> list[Values]:
    groups: dict[Meaning, dict[str, str]] = {}
    has_both = len({meaning.direction for meaning in meanings.values()}) > 1
    for column, meaning in meanings.items():
        is_sum = meaning.is_total and not meaning.rest
        if is_sum or TOTAL_WORDS.name(column) or (meaning.is_other and not _is_code(column)):
            continue
        kind = replace(
            meaning_of(meaning.unit or ""),
            flow=meaning.flow,
            is_register=meaning.is_register,
            implied_unit=meaning.implied_unit,
            quantity=meaning.quantity,
        )
        meter = meaning.rest if has_both and meaning.rest else _without_unit(column)
        groups.setdefault(kind, {})[column] = meter
    if not groups:
        raise NotMeterData(f"{name} has no column of readings.")
    return [
        Values(tuple(group), kind, meters=tuple(group.values())) for kind, group in groups.items()
    ]


def _is_code(column: str) -> bool:
    """`M3` or `VA001` is a meter, although m3 and VA are units."""
    return (
        column.replace("_", "").replace("-", "").isalnum()
        and column[-1].isdigit()
        and column.lower() != "co2"
    )


def _without_unit(column: str) -> str:
    for unit in UNITS:
        for ending in (f"({unit})", f"[{unit}]", f"（{unit}）", f"_{unit}", f" {unit}"):
            if column.lower().endswith(ending.lower()):
                return column[: -len(ending)].strip() or column
    return column


def _chosen(meanings: dict[str, Meaning], name: str) -> dict[str, Meaning]:
    """The columns that give import and export, each counted once."""
    possible = {column: meaning for column, meaning in meanings.items() if not meaning.is_other}
    electric = {column: meaning for column, meaning in possible.items() if meaning.is_electric}
    possible = electric or {c: m for c, m in possible.items() if m.is_value or m.part} or possible
    if not possible:
        raise NotMeterData(
            f"{name} has no column of electricity readings. If it has, pass --value-column."
        )
    chosen: dict[str, Meaning] = {}
    for direction in ("import", "export"):
        rivals = {column: m for column, m in possible.items() if m.direction == direction}
        chosen |= _best(rivals, name) if rivals else {}
    return chosen


def _best(rivals: dict[str, Meaning], name: str) -> dict[str, Meaning]:
    def drawbacks(meaning: Meaning) -> tuple[bool, ...]:
        unit = meaning.unit or meaning.implied_unit
        is_power = unit is not None and UNITS[unit].is_power
        is_indirect = meaning.flow in ("net", "generation")
        return is_indirect, unit is None, is_power, meaning.is_register, meaning.flow is None

    least = min(map(drawbacks, rivals.values()))
    best = {column: meaning for column, meaning in rivals.items() if drawbacks(meaning) == least}
    wholes = {column: meaning for column, meaning in best.items() if not meaning.part}
    if not wholes:
        totals = [
            c
            for c, m in rivals.items()
            if m.is_total and not m.part and drawbacks(m)[:4] == least[:4]
        ]
        return {totals[0]: rivals[totals[0]]} if totals else _with_siblings(best, rivals)
    return _one_whole(wholes, best, name)


def _one_whole(
    wholes: dict[str, Meaning], best: dict[str, Meaning], name: str
) -> dict[str, Meaning]:
    bare = [column for column, meaning in wholes.items() if not meaning.rest]
    for preferred in (
        # Beside a rate, a heading with unknown words may be another rate and not the whole.
        list(best),
        [column for column, meaning in wholes.items() if meaning.is_total],
        [column for column in bare if words("from_grid").occur_in(column)],
        bare,
        [column for column in bare if not words("dial").occur_in(column)],
    ):
        if len(preferred) == 1:
            return {preferred[0]: wholes[preferred[0]]}
    error = InputError if any(meaning.is_electric for meaning in wholes.values()) else NotMeterData
    raise error(
        f"In {name}, any of {', '.join(map(quoted, list(best)[:6]))} may hold the readings. "
        "Pass --value-column with one, or with several to add, as A,B. "
        "If each is a meter, pass --layout meter-columns."
    )


def _with_siblings(best: dict[str, Meaning], rivals: dict[str, Meaning]) -> dict[str, Meaning]:
    """Rates add up, even if only one of their headings says `consumption`."""
    first = next(iter(best.values()))
    return {
        column: meaning
        for column, meaning in rivals.items()
        if column in best
        or (
            meaning.part
            and meaning.flow is None
            and (meaning.unit, meaning.is_register) == (first.unit, first.is_register)
        )
    }
