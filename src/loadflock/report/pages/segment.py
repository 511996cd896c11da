"""The report of a segmentation of homes, newly fitted or scored."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from loadflock.households.recipe import recipe_of
from loadflock.households.results import HouseholdSegmentation, Load
from loadflock.language import Language, Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import clock_text, number, percent
from loadflock.meters.features import support
from loadflock.report.page import Block, Cells, KeyFigure, Page, Report, Table
from loadflock.report.pages.segmentation import cards, changes, features, findings, load, method
from loadflock.report.pages.segmentation.cards import colour, counts, label, make, phrase
from loadflock.report.pages.segmentation.files import FILES, files
from loadflock.segments.privacy import is_reportable

of_homes = phrases_of("homes")
_NOTABLE_EXCESS = 1.15
_MIN_DEGREES_APART = 8


def _files(result: HouseholdSegmentation, lang: Language) -> dict[str, Any]:
    dates, peak = result.load.dates, result.load.peak
    summary = {
        "first_date": str(dates[0]),
        "last_date": str(dates[-1]),
        "energy": asdict(result.books),
        "system_peak": {"date": str(peak.date), "hour": result.load.peak_hour, "kw": peak.kw},
        "data_quality": [{"code": each.code, "sentence": each.sentence} for each in result.quality],
    }
    return files(result, lang, summary)


def _findings(result: HouseholdSegmentation) -> Iterator[Phrase]:
    yield findings.headline(result)
    yield from findings.on_changes(result)
    yield from _on_shares(result, result.load)
    yield _on_peak(result.load)
    yield from _on_weather(result, result.load)
    yield from findings.on_separation(result)
    if result.mixing.far_count:
        yield phrase("segments.far", count=result.mixing.far_count, noun=result.noun)


def _on_shares(result: HouseholdSegmentation, load: Load) -> Iterator[Phrase]:
    """Say at most one sentence a segment, first on the one that weighs most on the peak."""
    homes = np.array([segment.share for segment in result.segments])
    shares_of_load = load.energy_share, load.peak_share
    of_energy, of_peak = (int(np.nan_to_num(x - homes, nan=-1).argmax()) for x in shares_of_load)
    about = {int(homes.argmax()): findings.on_largest(result)}
    for index, key, shares in (
        (of_energy, "energy", load.energy_share),
        # The bulk of the homes is no place to start.
        (of_peak, "start_with" if homes[of_peak] <= 0.5 else "energy", load.peak_share),
    ):
        if shares[index] >= _NOTABLE_EXCESS * homes[index] > 0:
            about[index] = of_homes(
                key,
                name=result.segments[index].name,
                advice=result.segments[index].advice,
                homes=homes[index],
                energy=load.energy_share[index],
                peak=load.peak_share[index],
                of=of_homes("of_peak" if load.curves else "of_highest_day"),
            )
    return (about[index] for index in sorted(about, key=lambda index: index != of_peak))


def _on_peak(load: Load) -> Phrase:
    if load.slots_per_day == 1:
        return of_homes("peak_day", kwh=load.peak.kw * 24, date=load.peak.date)
    time = clock_text(load.peak_hour)
    return of_homes("peak_at", kw=load.peak.kw, date=load.peak.date, time=time)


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
        yield of_homes(
            "hottest_days" if end else "coldest_days",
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
    step = phrase("daily_data") if slots == 1 else phrase("interval_data", minutes=1440 // slots)
    has_figures = bool(cards.shown(result))
    has_load = has_figures and slots > 1
    return Page(
        phrase("household_title" if result.fit else "household_assign_title"),
        phrase("period", first=dates[0], last=dates[-1], days=len(dates), step=step),
        [*counts(result, phrase("homes_placed")), *_load_figures(result.load)],
        [_shares(result), load.typical_days(result) if has_figures else None],
        make.sections(
            # What changed is the point of a repeat run, so it comes first.
            changes=changes.change_blocks(result),
            segments=[_card(result, index) for index in range(len(result.segments))],
            system=[load.peak_day(result), load.daily_energy(result)] if has_load else [],
            features=features.feature_blocks(result),
            separation=features.separation_blocks(result),
            make_up=features.make_up_blocks(result),
            quality=method.quality_blocks(result, _books(result)),
            choice=method.choice_blocks(result),
            method=method.fit_blocks(result, _feature_settings(result)),
        ),
    )


def _load_figures(load: Load) -> list[KeyFigure]:
    energy = make.figure("energy_used", number(load.total_kwh, "kWh"))
    kw, date = load.peak.kw, str(load.peak.date)
    if load.slots_per_day == 1:
        return [energy, KeyFigure(number(kw * 24, "kWh"), phrase("highest_day"), date)]
    moment = f"{date} {clock_text(load.peak_hour)}"
    return [energy, KeyFigure(number(kw, "kW"), phrase("system_peak"), moment)]


def _shares(result: HouseholdSegmentation) -> Table:
    segments, load = result.segments, result.load
    daily_kwh = next(p.centres for p in result.profiles if p.feature.name == "mean_daily_kwh")
    columns = [
        ("segment", map(label, segments)),
        ("homes", [each.size for each in segments], ""),
        ("kwh_a_day", daily_kwh, ""),
        ("share_of_homes", [each.share for each in segments], "bar"),
        ("share_of_energy", load.energy_share, "bar"),
        ("share_of_peak" if load.curves else "share_of_highest_day", load.peak_share, "bar"),
    ]
    return make.table("shares", columns, colours=[*map(colour, segments)])


def _card(result: HouseholdSegmentation, index: int) -> Block:
    segment = result.segments[index]
    energy, peak = percent(result.load.energy_share[index]), percent(result.load.peak_share[index])
    shares = {"homes": percent(segment.share), "energy": energy, "peak": peak}
    subtitle = phrase("household_card", count=segment.size, **shares)
    return cards.card(result, index, subtitle, load.card_charts)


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


REPORT = Report(FILES, _files, _findings, _notes, _page)
