"""What is in the homes, by segment and by transformer area."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, ratio
from loadflock.households.groups import TraitTotals
from loadflock.households.recipe import recipe_of
from loadflock.households.results import HouseholdSegmentation
from loadflock.language import Phrase, Text, phrases_of
from loadflock.report import charts
from loadflock.report.charts import Chart, Trace, axis, bars, row_axis
from loadflock.report.page import Block, Blocks, Table
from loadflock.report.pages.segmentation import cards
from loadflock.report.pages.segmentation.cards import colour, label
from loadflock.report.pages.segmentation.features import on_few, share_matrix
from loadflock.report.theme import PALE
from loadflock.segments.privacy import MIN_GROUP_SIZE, blanked, concealed, is_reportable, is_small

make, phrase = Blocks("trait_report"), phrases_of("trait_report")
_MAX_AREAS = 20
_HEADING_LETTERS = 8  # so that six headings fit on a phone
_NOTABLE_SHARE_OF_PEAK = 0.02
_LEAST_TOLD = 0.2  # bills may show an absence in a few homes, and can never rule one out


def _name(totals: TraitTotals) -> Phrase:
    return Phrase(f"traits.{totals.trait}")


def _shown(result: HouseholdSegmentation) -> list[TraitTotals]:
    """Return the traits that enough homes have for figures to be given."""
    return [each for each in result.trait_totals if is_reportable(each.homes)]


def _comparable(result: HouseholdSegmentation) -> list[TraitTotals]:
    """Return those that enough homes were judged on for a share to mean something."""
    return [each for each in _shown(result) if _is_widely_told(result, each.told)]


def _is_widely_told(result: HouseholdSegmentation, told: Any) -> Any:
    return told >= _LEAST_TOLD * len(result.traits)


def on_traits(result: HouseholdSegmentation) -> Iterator[Phrase]:
    """Say how many homes have each trait, and which adds most to the system peak."""
    shown = sorted(_shown(result), key=lambda each: -each.homes)
    if not shown:
        return
    counts = [phrase("count", count=e.homes, load=Phrase(f"traits.load_{e.trait}")) for e in shown]
    yield phrase("found", counts=counts)
    most = max(shown, key=lambda each: each.peak_kw)
    share = ratio(most.peak_kw, result.load.peak.kw)
    if result.load.curves and share >= _NOTABLE_SHARE_OF_PEAK:
        yield phrase("found_peak", trait=_name(most), kw=most.peak_kw, share=float(share))


def in_segment(result: HouseholdSegmentation, index: int) -> Phrase | None:
    """List the traits that a twentieth or more of a segment's homes have, for its card."""
    held = [each for each in _comparable(result) if is_reportable(each.segment_homes[index])]
    shares = [(each.segment_share[index], _name(each)) for each in held]
    common = sorted((each for each in shares if each[0] >= 0.05), key=lambda each: -each[0])
    parts = [phrase("share", trait=name, share=share) for share, name in common]
    return phrase("in_segment", parts=parts) if parts else None


def trait_blocks(result: HouseholdSegmentation) -> list[Block]:
    """Return the table of traits, and how they fall among the segments."""
    untold = [_name(each) for each in result.trait_totals if not each.told]
    hemisphere = "south" if recipe_of(result.model).settings.southern else "north"
    is_drawn = _shown(result) and cards.shown(result)
    return [
        phrase("text"),
        _table(result) if len(untold) < len(result.trait_totals) else None,
        phrase("untold", traits=untold) if untold else None,
        None if result.has_weather else phrase("no_weather", hemisphere=phrase(hemisphere)),
        _by_segment(result) if is_drawn and _comparable(result) else None,
        _at_peak(result) if is_drawn and result.load.curves else None,
    ]


def _table(result: HouseholdSegmentation) -> Table:
    told, few = (
        [each for each in result.trait_totals if each.told],
        phrase("few", least=MIN_GROUP_SIZE),
    )
    homes, kwh, peak_kw, n_told = np.array([(e.homes, e.kwh, e.peak_kw, e.told) for e in told]).T
    is_few = is_small(homes)
    homes, kwh, peak_kw = np.where(is_few, np.nan, [homes, kwh, peak_kw])
    of_all = np.where(_is_widely_told(result, n_told), homes / len(result.traits), np.nan)
    columns = [
        ("trait", map(_name, told)),
        ("segment_report.homes", [few if np.isnan(n) else int(n) for n in homes], ""),
        ("segment_report.share_of_homes", of_all, "bar"),
        ("unknown", len(result.traits) - n_told.astype(int), ""),
        ("kwh", ratio(kwh, homes), ""),
    ]
    if result.load.curves:
        shares = ratio(peak_kw, result.load.peak.kw)
        columns += [("peak_kw", peak_kw, ""), ("segment_report.share_of_peak", shares, ".0%")]
    return make.table("traits", columns)


def _matrix(
    name: str, shown: list[TraitTotals], shares: Floats, homes: Floats, rows: list[Text]
) -> Chart:
    x = charts.column_axis([*map(_name, shown)], room=_HEADING_LETTERS * len(shown))
    facts: Any = {"height": 75 + 28 * len(rows), "few": on_few(homes)}
    return make.chart(name, [share_matrix(shares, homes)], x, row_axis(rows), **facts)


def _by_segment(result: HouseholdSegmentation) -> Chart:
    shown = _comparable(result)
    n_homes = len(result.traits)
    shares = np.column_stack([np.r_[each.segment_share, each.homes / n_homes] for each in shown])
    homes = np.column_stack([np.r_[each.segment_homes[:-1], each.homes] for each in shown])
    names: list[Text] = [*map(label, result.segments), Phrase("segment_report.everyone")]
    # A small segment's row stays blank, even where none of its homes has the trait.
    return _matrix("by_segment", shown, shares, np.where(np.isnan(shares), 0, homes), names)


def _stack(result: HouseholdSegmentation, parts: Floats, wholes: Any) -> list[Trace]:
    """Draw bars of (rows, segments) `parts`, and in grey what else makes up each row's whole."""
    rows, shown = range(len(parts)), cards.shown(result)
    traces = [bars(parts[:, i], rows, label(s), colour(s), orientation="h") for i, s in shown]
    rest = np.round(wholes - np.nansum(parts[:, [i for i, _ in shown]], axis=1), 6)
    if rest.any():
        traces.append(bars(rest, rows, phrase("other_homes"), PALE, orientation="h"))
    return traces


def _at_peak(result: HouseholdSegmentation) -> Chart | None:
    shown = [each for each in _shown(result) if each.peak_kw]
    if not shown:
        return None
    kw = [np.where(concealed(e.segment_homes)[:-1], np.nan, e.segment_peak_kw) for e in shown]
    traces = _stack(result, np.array(kw), [each.peak_kw for each in shown])
    x, y = axis(phrase("peak_kw"), showgrid=True), row_axis([*map(_name, shown)])
    layout = charts.STACKED | {"barmode": "relative"}
    facts: Any = {"height": 110 + 34 * len(shown), "least": MIN_GROUP_SIZE}
    return make.chart("at_peak", traces, x, y, layout, **facts)


def area_blocks(result: HouseholdSegmentation) -> list[Block]:
    """Return the areas that weigh most on the system peak, with their segments and traits."""
    if result.areas is None:
        return []
    # An area may list many homes of which few were read.
    reportable = result.areas.filter(is_reportable(pl.sum_horizontal(r"^segment_\d+$")))
    areas = reportable.sort("system_peak_kw", descending=True, maintain_order=True).head(_MAX_AREAS)
    if areas.is_empty():
        return []
    blocks: list[Block] = [_area_table(result, areas, len(result.areas)), _mix(result, areas)]
    if shown := _comparable(result):
        shares, homes = (
            areas.select(f"{each.trait}_{figure}" for each in shown).to_numpy().astype(float)
            for figure in ("share", "homes")
        )
        blocks.append(_matrix("area_traits", shown, shares, homes, areas["area"].to_list()))
    return blocks


def _area_table(result: HouseholdSegmentation, areas: pl.DataFrame, total: int) -> Table:
    columns: list[Any] = [
        ("area", areas["area"]),
        ("segment_report.homes", areas["homes"], ""),
        ("segment_report.kwh_a_day", areas["mean_daily_kwh"], ""),
    ]
    peak_kw, peak = areas["system_peak_kw"].to_numpy(), cards.PEAKS[result.load.resolution]
    if result.load.curves:
        columns.append(("peak_kw", peak_kw, ""))
    columns.append((f"segment_report.share_of_{peak}", ratio(peak_kw, result.load.peak.kw), "bar"))
    return make.table("areas", columns, shown=len(areas), total=total, least=MIN_GROUP_SIZE)


def _mix(result: HouseholdSegmentation, areas: pl.DataFrame) -> Chart:
    counts = areas.select(f"segment_{each.number}" for each in result.segments).to_numpy()
    traces = _stack(result, blanked(counts / areas.select("homes").to_numpy(), counts), 1)
    axes = axis(tickformat=".0%", range=[0, 1]), row_axis(areas["area"].to_list())
    facts: Any = {"height": 100 + 24 * len(areas), "least": MIN_GROUP_SIZE}
    return make.chart("area_segments", traces, *axes, charts.STACKED, **facts)
