"""The first screen."""

import numpy as np

from loadflock.households.results import HouseholdSegmentation
from loadflock.language import Phrase
from loadflock.report.page import Cells, Column, KeyFigure, Table
from loadflock.report.pages.segmentation.labels import colour, label, phrase
from loadflock.report.pages.segmentation.load import peak_time
from loadflock.report.text import Text, number, percent
from loadflock.segments.results import Segmentation


def household_subtitle(result: HouseholdSegmentation) -> Phrase:
    dates, slots = result.load.dates, result.load.slots_per_day
    step = phrase("daily_data") if slots == 1 else phrase("interval_data", minutes=1440 // slots)
    return phrase("period", first=str(dates[0]), last=str(dates[-1]), days=len(dates), step=step)


def _counts(result: Segmentation, counted: Phrase) -> list[KeyFigure]:
    total, placed = sum(result.status_counts.values()), sum(each.size for each in result.segments)
    left_out = phrase("left_out", count=total - placed, total=total)
    how = "k_frozen" if result.fit is None else "k_chosen" if result.fit.scan else "k_given"
    return [
        KeyFigure(number(placed), counted, left_out if total > placed else phrase("none_left_out")),
        KeyFigure(number(len(result.segments)), phrase("segments"), phrase(how)),
    ]


def table_figures(result: Segmentation) -> list[KeyFigure]:
    clear = percent(1 - result.mixing.borderline_share)
    return [
        *_counts(result, phrase("rows_placed")),
        KeyFigure(clear, phrase("clear_cut"), phrase("clear_cut_means")),
        KeyFigure(percent(result.mixing.far_share), phrase("far"), phrase("far_means")),
    ]


def household_figures(result: HouseholdSegmentation) -> list[KeyFigure]:
    load = result.load
    peak = _with_unit(load.peak.load_kw[:, load.peak.slot].sum(), "W")
    if load.slots_per_day == 1:
        peak = _with_unit(load.peak.load_kw.sum() * 24, "Wh")
    energy = _with_unit(load.energy_kwh.sum(), "Wh")
    return [
        *_counts(result, phrase("homes_placed")),
        KeyFigure(energy, phrase("energy_used"), phrase("energy_means")),
        KeyFigure(peak, phrase("system_peak" if load.curves else "highest_day"), peak_time(load)),
    ]


def _with_unit(kilo: float, unit: str) -> str:
    step = int(np.searchsorted([1e4, 1e7], kilo))
    return f"{number(kilo / 1000**step)} {'kMG'[step]}{unit}"


def household_shares(result: HouseholdSegmentation) -> Table:
    load = result.load
    of_peak = "share_of_peak" if load.curves else "share_of_highest_day"
    shares = [
        Column(phrase(name), ".0%", True) for name in ("share_of_homes", "share_of_energy", of_peak)
    ]
    daily_kwh = next(p.centres for p in result.profiles if p.feature.name == "mean_daily_kwh")
    rows: list[Cells] = [
        [label(each), each.size, daily_kwh[i], each.share, load.energy_share[i], load.peak_share[i]]
        for i, each in enumerate(result.segments)
    ]
    counts = [Column(phrase("homes")), Column(phrase("kwh_a_day"))]
    columns: list[Column | Text] = [phrase("segment"), *counts, *shares]
    return Table(columns, rows, colours=[*map(colour, result.segments)])


def table_shares(result: Segmentation) -> Table:
    share = Column(phrase("share"), ".0%", bar=True)
    return Table(
        [phrase("segment"), Column(phrase("count")), share, phrase("sets_apart")],
        [[label(each), each.size, each.share, each.description] for each in result.segments],
        colours=[*map(colour, result.segments)],
    )
