"""Whose reading a row holds, and of what: id, device, multiplier, labels and unit."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from loadflock.meters.reading.layout.detect import Layout
from loadflock.meters.reading.layout.preamble import Context
from loadflock.meters.reading.layout.vocabulary import UNITS, Meaning, meaning_of, words
from loadflock.tables.parsing.cells import Codes, factorize, is_missing, tidy
from loadflock.tables.parsing.numbers import parse_numbers
from loadflock.tables.table import Table

# Keeps the labels of several columns apart in one text.
JOINT = "\x1f"
# Among numbers these mean "no value", but a meter may be called so.
_NAMES_TOO = ("na", "nan", "nat", "nil", "none")


@dataclass(frozen=True)
class RowKeys:
    """`frame` has a row for each distinct key: `id`, `device`, `multiplier` and `label`.

    `id` is null where a row has none, and `multiplier` where it is not a positive number.
    """

    codes: Codes
    frame: pl.DataFrame


def row_keys(table: Table, layout: Layout, meter_id: str, stated_multiplier: str = "1") -> RowKeys:
    labels = [*layout.labels, *filter(None, [layout.unit])]
    coded = {layout.id: table.distinct_ids(layout.id)} if layout.id else {}
    for name in filter(None, [layout.device, *labels, *layout.multipliers]):
        codes, distinct = factorize(table.frame[name])
        coded[name] = codes, tidy(distinct)
    codes, count, cells = _combined(coded, len(table))
    ids = cells[layout.id] if layout.id else pl.repeat(meter_id, count, eager=True)
    written = [cells[name] for name in layout.multipliers] or [pl.Series([stated_multiplier])]
    multiplier = np.prod([_ratios(column) for column in written], axis=0)
    frame = pl.DataFrame({"id": ids}).with_columns(
        id=pl.when(~is_missing(ids) | ids.str.to_lowercase().is_in(_NAMES_TOO)).then("id"),
        device=cells[layout.device].fill_null("") if layout.device else pl.lit(""),
        multiplier=pl.Series(np.broadcast_to(multiplier, count), nan_to_null=True),
        label=pl.concat_str(
            [pl.lit(""), *(cells[name].fill_null("") for name in labels)], separator=JOINT
        ),
    )
    return RowKeys(codes, frame)


def _combined(
    coded: dict[str, tuple[Codes, pl.Series]], rows: int
) -> tuple[Codes, int, dict[str, pl.Series]]:
    """A code for each combination that occurs, how many do, and each column's cell in each."""
    codes, count = np.zeros(rows, np.intp), 1
    cells: dict[str, pl.Series] = {}
    for name, (own, distinct) in coded.items():
        if count == 1:
            codes, occurring = own, np.arange(len(distinct))
        else:
            codes, occurring = _compacted(codes * len(distinct) + own, count * len(distinct))
        earlier, this = np.divmod(occurring, len(distinct))
        cells = {other: column.gather(earlier) for other, column in cells.items()}
        cells[name], count = distinct.gather(this), len(occurring)
    return codes, count, cells


def _compacted(codes: Codes, possible: int) -> tuple[Codes, Codes]:
    if possible > 8 * len(codes):
        occurring, inverse = np.unique(codes, return_inverse=True)
        return inverse, occurring
    occurs = np.bincount(codes, minlength=possible) > 0
    return (np.cumsum(occurs) - 1)[codes], np.flatnonzero(occurs)


def _ratios(cells: pl.Series) -> np.ndarray:
    """`40`, or `200/5`. An empty cell is 1, and a broken one NaN."""
    if cells.eq_missing("1").all():
        return np.ones(len(cells))
    cells = cells.set(is_missing(cells), "1").str.replace(r"^(\d+),(\d\d?)$", "${1}.${2}")
    above, below = cells.str.splitn("/", 2).struct.unnest()
    ratios = (
        parse_numbers(above, symbols="[av倍x×]").values
        / parse_numbers(below.fill_null("1"), symbols="[av]").values
    )
    return np.where(
        (ratios > 0).fill_null(False) & (ratios < 1e9).fill_null(False), ratios.fill_null(0), np.nan
    )


def labelled(meaning: Meaning, label: str, layout: Layout, context: Context) -> Meaning | None:
    """What a value column means in the rows with this label; None if that is not electricity."""
    cells = label.split(JOINT)[1:]
    unit_cell = cells.pop() if layout.unit else ""
    cells = [cell for cell in cells if cell and not words("quality_label").name(cell)]
    said, unit = meaning_of(" ".join(cells)), meaning_of(unit_cell).unit
    if (given := layout.flows) and layout.labels:
        chosen = next((cell for cell in cells if cell in given), None)
        if chosen is None:
            return None
        shared = list(given.values()).count(given[chosen]) > 1
        # Another column may still say that the row is of reactive energy.
        is_other = meaning_of(" ".join(cell for cell in cells if cell != chosen)).is_other
        part = chosen if shared else said.part
        said = replace(said, flow=given[chosen], part=part, is_other=is_other)
    is_unknown = cells and not (said.is_electric or said.part or said.is_total)
    if said.is_other or is_unknown or (unit_cell and not unit):
        return None
    flows = [m.flow for m in (meaning, said) if m.flow in ("export", "generation")]
    flow = next(iter(flows), said.flow or meaning.flow)
    if context.direction == "export" and not (
        flow == "import" and len(layout.values) + len(cells) > 1
    ):
        flow = "export"
    quantities = {meaning.quantity, said.quantity}
    may_be_power = "power" in quantities or (context.names_power and "energy" not in quantities)
    implied_unit = meaning.implied_unit or said.implied_unit or context.implied_unit
    # The kWh above a column of power are its total, not its unit.
    is_total = "power" in quantities and context.unit and not UNITS[context.unit].is_power
    return replace(
        meaning,
        flow=flow,
        unit=unit or meaning.unit or said.unit or (None if is_total else context.unit),
        implied_unit=None if may_be_power else implied_unit,
        part=f"{meaning.part} {said.part}".strip(),
        is_register=meaning.is_register or said.is_register or context.is_register,
    )
