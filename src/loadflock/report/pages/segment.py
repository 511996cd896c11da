"""The report of a segmentation of homes, newly fitted or scored."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.households.load import Load
from loadflock.households.memory import HEADER_FILE, HOMES_FILE
from loadflock.households.recipe import recipe_of
from loadflock.households.results import HouseholdSegmentation
from loadflock.households.revenue import Revenue
from loadflock.language import Language, Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import clock_text, money, number, percent
from loadflock.meters.features import support
from loadflock.report.page import Block, Cells, KeyFigure, Page, Report, Table
from loadflock.report.pages.segmentation import (
    cards,
    changes,
    features,
    findings,
    load,
    method,
    movers,
    traits,
)
from loadflock.report.pages.segmentation.cards import colour, counts, label, make, phrase
from loadflock.report.pages.segmentation.files import FILES, feature_labels, files
from loadflock.segments.privacy import is_reportable

of_homes = phrases_of("homes")
_NOTABLE_EXCESS = 1.15
_NEARLY_ALL = 0.99
_MIN_DEGREES_APART = 8
_LISTS = ("traits", "segment_areas", "movers", "history")
_COLUMNS = (
    "previous_segment",
    "period_segment",
    "resolution",
    "likely_TRAIT",
    "TRAIT_kwh",
    "TRAIT_peak_kw",
    "advice",
)


def _files(result: HouseholdSegmentation, lang: Language) -> dict[str, Any]:
    dates, peak = result.load.dates, result.load.peak
    summary = {
        "first_date": str(dates[0]),
        "last_date": str(dates[-1]),
        "energy": asdict(result.books),
        "system_peak": {"date": str(peak.date), "hour": result.load.peak_hour, "kw": peak.kw},
        "data_quality": [{"code": each.code, "sentence": each.sentence} for each in result.quality],
        "traits": {
            each.trait: {name: getattr(each, name) for name in ("homes", "told", "kwh", "peak_kw")}
            for each in result.trait_totals
        },
        "revenue": result.revenue and result.revenue.total,
    }
    has_past = bool(result.migration and result.migration.period_share is not None)
    changed = (result.movers_in(lang), result.history) if has_past else (None, None)
    lists = dict(zip(_LISTS, (result.trait_list_in(lang), result.areas, *changed), strict=True))
    return files(result, lang, summary, lists, _COLUMNS) | result.memory.files()


def _findings(result: HouseholdSegmentation) -> Iterator[Phrase]:
    yield findings.headline(result)
    yield from findings.on_changes(result)
    yield from _on_shares(result, result.load)
    yield _on_peak(result.load)
    yield from traits.on_traits(result)
    if result.revenue:
        yield from _on_revenue(result, result.revenue)
    yield from _on_weather(result, result.load)
    if findings.grade_of_separation(result) == "weak":
        yield of_homes("weak")
    if result.mixing.far_count:
        yield phrase("segments.far", count=result.mixing.far_count, noun=result.noun)


def _has_others(result: HouseholdSegmentation) -> bool:
    """Tell whether homes without a segment draw so much that a share and its kW would disagree."""
    peak, shown = result.load.peak, np.nansum(result.load.peak_share)
    return bool(np.nansum(peak.load_kw[:, peak.slot]) < _NEARLY_ALL * shown * peak.kw)


def _whole_peak(result: HouseholdSegmentation) -> Phrase:
    """Name what a segment's share of the peak is a share of."""
    peak = of_homes(f"of_{cards.PEAKS[result.load.resolution]}")
    return of_homes("of_segmented", of=peak) if _has_others(result) else peak


def _on_shares(result: HouseholdSegmentation, load: Load) -> Iterator[Phrase]:
    """Name the segment to start with, or say that there is none. Then one that uses much."""
    homes = np.array([segment.share for segment in result.segments])
    of = _whole_peak(result)

    def heaviest(shares: Floats, among: Mask) -> int | None:
        excess = np.where(among & (shares >= _NOTABLE_EXCESS * homes), shares - homes, 0)
        return int(excess.argmax()) if excess.any() else None

    def about(index: int, key: str) -> Phrase:
        segment, kw = result.segments[index], load.peak.load_kw[index, load.peak.slot]
        size: Text = number(kw, "kW") if load.curves else number(24 * kw, "kWh")
        size = of_homes("a_day", kwh=size) if load.resolution == "monthly" else size
        shares = {"energy": load.energy_share[index], "peak": load.peak_share[index]}
        words = {"name": segment.name, "advice": segment.advice, "of": of, "size": size}
        return of_homes(key, count=segment.size, homes=homes[index], **shares, **words)

    # The bulk of the homes is no place to start.
    first, by_energy = (
        heaviest(load.peak_share, homes <= 0.5),
        heaviest(load.energy_share, homes > 0),
    )
    if first is not None:
        yield about(first, "start_with")
    elif cards.shown(result):
        yield of_homes("no_priority", of=of_homes(f"of_{cards.PEAKS[load.resolution]}"))
    if by_energy is not None and by_energy != first:
        yield about(by_energy, "energy")
    if homes.argmax() not in (first, by_energy):
        yield findings.on_largest(result)


def _money(revenue: Revenue, amount: float) -> str:
    return money(amount, revenue.currency, revenue.currency.render("zh"))


def _on_revenue(result: HouseholdSegmentation, revenue: Revenue) -> Iterator[Phrase]:
    if np.isfinite(revenue.per_home_month).any() and revenue.total > 0:
        most = int(np.nanargmax(revenue.per_home_month))
        yield of_homes(
            "revenue",
            tariff=revenue.tariff,
            total=_money(revenue, revenue.total),
            name=result.segments[most].name,
            bill=_money(revenue, revenue.per_home_month[most]),
            share=revenue.by_segment[most] / np.nansum(revenue.by_segment),
        )


def _on_peak(load: Load) -> Phrase:
    peak, homes = load.peak, of_homes("all_homes")
    if peak.homes_left_out:
        homes = of_homes(f"only_{load.resolution}", count=peak.homes_left_out)
    if load.slots_per_day == 1:
        key = "peak_month" if load.resolution == "monthly" else "peak_day"
        return of_homes(key, kwh=peak.kw * 24, date=load.peak_date, homes=homes)
    return of_homes(
        "peak_at", kw=peak.kw, date=peak.date, time=clock_text(load.peak_hour), homes=homes
    )


def _on_weather(result: HouseholdSegmentation, load: Load) -> Iterator[Phrase]:
    """Compare the end of the temperature range at which use is highest with the mildest days."""
    if load.temperature is None:
        return
    sizes = np.array([segment.size for segment in result.segments])
    kwh = np.where(is_reportable(sizes), load.temperature.daily_kwh.T * sizes, 0).T
    known = np.isfinite(kwh).all(axis=0)
    kwh, degrees = kwh[:, known], load.temperature.temperature_c[known]
    if not len(degrees):
        return
    total = kwh.sum(axis=0)
    mild, end = total.argmin(), 0 if total[0] > total[-1] else -1
    apart = abs(degrees[end] - degrees[mild])
    if apart >= _MIN_DEGREES_APART and total[end] >= _NOTABLE_EXCESS * total[mild] > 0:
        extra = (kwh[:, end] - kwh[:, mild]).clip(0)
        spans = "months" if load.resolution == "monthly" else "days"
        yield of_homes(
            f"hottest_{spans}" if end else f"coldest_{spans}",
            degrees=round(degrees[end]),
            mild=round(degrees[mild]),
            rise=total[end] / total[mild] - 1,
            name=result.segments[extra.argmax()].name,
            share=extra.max() / extra.sum(),
        )


def _notes(result: HouseholdSegmentation) -> Iterator[Phrase]:
    yield from result.remarks
    yield from findings.notes_on_features(result)
    if result.fit and result.fit.kept_out:
        yield phrase("segments.kept_out", n=result.fit.kept_out, noun=result.noun)
    if result.fit and (floor := result.model.baseline.moved_share) is not None:
        yield phrase("segments.noise", floor=floor, noun=result.noun)


def _page(result: HouseholdSegmentation) -> Page:
    dates, slots = result.load.dates, result.load.slots_per_day
    step = phrase(f"{result.load.resolution}_data", minutes=1440 // slots)
    has_figures = bool(cards.shown(result))
    has_load = has_figures and slots > 1
    return Page(
        phrase("household_title" if result.fit else "household_assign_title"),
        phrase("period", first=dates[0], last=dates[-1], days=len(dates), step=step),
        [
            *counts(result, phrase("homes_placed")),
            *_load_figures(result.load),
            *_money_figures(result.revenue),
        ],
        [_shares(result), load.typical_days(result) if has_figures else None],
        make.sections(
            # What changed is the point of a repeat run, so it comes first.
            changes=[*changes.change_blocks(result), *movers.mover_blocks(result)],
            segments=[_card(result, index) for index in range(len(result.segments))],
            traits=traits.trait_blocks(result),
            areas=traits.area_blocks(result),
            system=[load.peak_day(result), load.daily_energy(result)] if has_load else [],
            features=features.feature_blocks(result),
            separation=features.separation_blocks(result),
            make_up=features.make_up_blocks(result, shown_elsewhere="area"),
            quality=method.quality_blocks(result, _books(result)),
            choice=method.choice_blocks(result),
            method=[*method.fit_blocks(result, _feature_settings(result)), _with_weather(result)],
        ),
        next(findings.on_changes(result), None),
        "segment" if result.fit else "assign",
    )


def _load_figures(load: Load) -> list[KeyFigure]:
    energy = make.figure("energy_used", number(load.total_kwh, "kWh"))
    kw, date = load.peak.kw, load.peak_date
    if load.slots_per_day == 1:
        return [
            energy,
            KeyFigure(number(kw * 24, "kWh"), phrase(cards.PEAKS[load.resolution]), date),
        ]
    moment = f"{date} {clock_text(load.peak_hour)}"
    return [energy, KeyFigure(number(kw, "kW"), phrase("system_peak"), moment)]


def _money_figures(revenue: Revenue | None) -> list[KeyFigure]:
    if not revenue:
        return []
    return [make.figure("revenue", _money(revenue, revenue.total), tariff=revenue.tariff)]


def _shares(result: HouseholdSegmentation) -> Table:
    segments, load = result.segments, result.load
    daily_kwh = next(p.centres for p in result.profiles if p.feature.name == "mean_daily_kwh")
    columns: list[Any] = [
        ("segment", map(label, segments)),
        ("homes", [each.size for each in segments], ""),
        ("kwh_a_day", daily_kwh, ""),
        ("share_of_homes", [each.share for each in segments], "bar"),
        ("share_of_energy", load.energy_share, ".0%"),
        (f"share_of_{cards.PEAKS[load.resolution]}", load.peak_share, "bar"),
    ]
    if load.curves:
        columns.append(("trait_report.peak_kw", load.peak.load_kw[:, load.peak.slot], ""))
    if revenue := result.revenue:
        columns.append(
            ("monthly_bill", [_money(revenue, each) for each in revenue.per_home_month], "")
        )
    table = make.table("shares", columns, colours=[*map(colour, segments)])
    return replace(table, caption=_on_others(result)) if _has_others(result) else table


def _on_others(result: HouseholdSegmentation) -> Phrase:
    peak = result.load.peak
    if peak.others_kw is None or not result.load.curves:
        return phrase("of_segmented")
    return phrase("others_drew", kw=peak.others_kw[peak.slot], whole=peak.kw)


def _card(result: HouseholdSegmentation, index: int) -> Block:
    segment = result.segments[index]
    energy, peak = percent(result.load.energy_share[index]), percent(result.load.peak_share[index])
    shares = {"homes": percent(segment.share), "energy": energy, "peak": peak}
    of = _whole_peak(result)
    subtitle = phrase("household_card", count=segment.size, of=of, **shares)
    return cards.card(result, index, subtitle, _card_blocks)


def _card_blocks(result: HouseholdSegmentation, index: int) -> list[Block]:
    return [traits.in_segment(result, index), *load.card_charts(result, index)]


def _with_weather(result: HouseholdSegmentation) -> Table | None:
    """Compare the default features with the set that adds the response to weather."""
    if not (compared := result.weather_comparison):
        return None
    columns = [
        ("feature", [*(each.label for each in compared.features), phrase("on_average")]),
        ("without_weather", [*compared.without, np.mean(compared.without)], "bar"),
        ("with_weather", [*compared.with_weather, np.mean(compared.with_weather)], "bar"),
    ]
    said = "weather_says_more" if compared.says_more else "weather_says_other"
    verdict = phrase("weather_is_used" if compared.is_used else said)
    return make.table("weather", columns, highlight=len(compared.features), verdict=verdict)


def _books(result: HouseholdSegmentation) -> Table:
    kwh = {name: x for name, x in asdict(result.books).items() if x or name != "export_kwh"}
    columns = [("energy", map(phrase, kwh)), (Verbatim("kWh"), kwh.values(), ",.0f")]
    return make.table("books", columns)


def _feature_settings(result: HouseholdSegmentation) -> list[Cells]:
    recipe = recipe_of(result.model)
    settings, used = recipe.settings, set(recipe.features)
    labels = [support.label(name) for name in recipe.features]
    values: dict[str, Text] = {"features": phrase("segments.listed", parts=labels)}
    if result.load.slots_per_day > 1:
        values |= {"peak_window": settings.peak_window, "valley_window": settings.valley_window}
    if used & {"tier2_share", "tier3_share"}:
        values["tier_limits"] = " / ".join(f"{limit:g}" for limit in settings.tier_limits_kwh)
    if used & {"cooling_slope", "heating_slope"}:
        values["degrees"] = f"{settings.cold_below_c:g} / {settings.hot_above_c:g}"
    values["holidays"] = settings.country or of_homes("no_holidays")
    values["hemisphere"] = of_homes("south" if settings.southern else "north")
    return [(of_homes(f"setting_{name}"), value) for name, value in values.items()]


REPORT = Report(
    (*FILES, *(f"{name}.csv" for name in _LISTS), HEADER_FILE, HOMES_FILE),
    _files,
    _findings,
    _notes,
    _page,
    feature_labels,
)
