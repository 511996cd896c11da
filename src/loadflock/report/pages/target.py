"""The demand-response report and its files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.language.status import count_statuses, status_phrase
from loadflock.planning.targets.peaks import SWITCHABLE
from loadflock.planning.targets.results import REASONS, LaterCheck, Targets
from loadflock.report import charts, page
from loadflock.report.charts import Chart, axis, bars, line
from loadflock.report.page import Block, Blocks, KeyFigure, Note, Page, Row, Table
from loadflock.report.pages import planning
from loadflock.report.pages.planning import homes
from loadflock.report.theme import GREY, INK, colour
from loadflock.segments.privacy import is_reportable, is_small

make, phrase = Blocks("target"), phrases_of("target")
FILES = (
    "targets.csv",
    "calls.csv",
    "left_out.csv",
    "peak_hours.csv",
    "target_areas.csv",
    "results.xlsx",
)

_SPECS = {
    "homes": ",",
    "peak_load_kw": ",.1f",
    "peak_hours_mean_kw": ",.1f",
    "potential_kw": ",.2f",
    "share": "bar",
    "median_kw": ".3f",
}
_SELECTED_SPECS = {"selected_homes": ",", "promised_kw": ",.2f", "chance": ".0%"}
_CALL_SHARES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1)  # of the homes, for the rows of a table
_CURVES = {
    "ranking": (colour(1), "solid", 3),
    "biggest_users": (colour(2), "solid", 2),
    "random": (GREY, "dot", 2),
    "hindsight": (INK, "dash", 1),
}
_SURE = 0.9


def _files(result: Targets, lang: Language) -> dict[str, Any]:
    return page.with_workbook(
        ("targets.csv", phrase("ranking"), result.worded(result.coded_homes, lang)),
        ("calls.csv", phrase("section_calls"), result.calls),
        (None, phrase("planning.by_segment"), result.by_segment_in(lang)),
        ("target_areas.csv", phrase("section_areas"), result.by_area),
        ("left_out.csv", phrase("section_left_out"), result.left_out),
        ("peak_hours.csv", None, result.peak_hours),
    )


def _page(result: Targets) -> Page:
    caveat = Note(phrase("caveat"), phrase("caveat_label"), warning=True)
    return Page(
        phrase("title"),
        planning.subtitle(len(result.coded_homes), result.first_date, result.last_date),
        list(_key_figures(result)),
        [
            None if result.assumption.basis == "measured" else caveat,
            _supply_chart(result) if len(result.coded_homes) > 1 else None,
        ],
        make.sections(
            calls=[_calls(result)] if result.by == "system" else [],
            who=_who(result),
            what=[_appliances(result)],
            areas=[] if result.by_area is None else [_areas(result, result.by_area)],
            when=[_when(result)],
            check=_check(result.check) if result.check else [phrase("no_check")],
            left_out=_left_out(result),
            method=planning.method_list(result, list(_method(result))),
        ),
    )


def _method(result: Targets) -> Iterator[Phrase]:
    yield phrase(f"method_{result.by}", hours=len(result.peak_hours))
    flexible = "method_potential" if result.programme == "price" else "method_switched"
    yield phrase(flexible, share=result.shed_share)
    yield phrase("method_range")
    if result.persistence < 1:
        yield phrase(
            "method_fall_back" if result.check else "method_usual_fall_back",
            kept=result.persistence,
        )
    yield phrase("method_chance", spread=result.assumption.event_spread)


def _key_figures(result: Targets) -> Iterator[KeyFigure]:
    yield make.figure("key_peak", number(result.peak_load_kw, "kW"))
    share = percent(result.potential_kw / result.peak_load_kw)
    yield make.figure("key_potential", number(result.potential_kw, "kW"), share=share)
    if result.target_kw:
        yield make.figure("key_chosen", number(result.selected_homes), kw=result.promised_kw)
    elif len(result.coded_homes) > 1:
        yield make.figure("key_half", number(result.homes_for_half))
    if result.chance is not None:
        yield make.figure("key_chance", percent(result.chance), target=_as_given(result.target_kw))
    elif result.check:
        ours, biggest = (percent(result.check.top_shares[n]) for n in ("ranking", "biggest_users"))
        yield make.figure("key_check", ours, share=biggest)


def _as_given(target_kw: float | None) -> str:
    return f"{number(target_kw, ',.10g')} kW"


def _findings(result: Targets) -> Iterator[Phrase]:
    ranked = len(result.coded_homes)
    yield _on_potential(result)
    if result.target_kw:
        yield _cut_off(result, result.target_kw)
    yield _on_basis(result)
    if result.control_homes:
        yield phrase("found_control", homes=homes(result.control_homes))
    if listed := result.exclusion:
        counts = {"matched": listed.matched, "unmatched": len(listed.unmatched)}
        yield phrase("found_excluded", homes=homes(int(listed.excluded.sum())), **counts)
    if ranked > 1 and result.potential_kw:
        count = result.homes_for_half
        yield phrase("found_half", homes=homes(count), share=percent(count / ranked))
    segments = result.coded_by_segment.with_row_index().drop_nulls("segment")
    if len(segments) > 1 and segments["median_kw"].max():
        best = segments.sort("median_kw").row(-1, named=True)
        name = result.groups[best["index"]].name
        share = best["potential_kw"] / result.potential_kw
        facts = {"homes": percent(best["homes"] / ranked), "share": percent(share)}
        yield phrase("found_segment", name=name, kw=best["median_kw"], **facts)
    if len(appliances := _appliance_rows(result)):
        said = [
            phrase(
                "appliance_kw",
                name=Phrase(f"traits.load_{row['appliance']}"),
                kw=row["kw"],
                homes=homes(row["homes"]),
            )
            for row in appliances.to_dicts()
        ]
        yield phrase("found_appliances", each=said)
    if result.check:
        yield _on_check(result.check)


def _on_potential(result: Targets) -> Phrase:
    if not result.potential_kw and result.programme != "price":
        return phrase("found_no_appliances")
    assumption, kw = result.assumption, result.potential_kw
    low, high = (kw * share / assumption.headline for share in (assumption.low, assumption.high))
    return phrase(
        "found_potential" if result.by == "system" else "found_potential_areas",
        homes=homes(len(result.coded_homes)),
        kw=kw,
        load=result.peak_load_kw,
        programme=phrase("by_price" if result.programme == "price" else "by_switch"),
        range=phrase("kw_range", low=low, high=high) if low < high else "",
    )


def _on_basis(result: Targets) -> Phrase:
    load = phrase("above_base" if result.programme == "price" else "switchable")
    return phrase(f"basis_{result.assumption.basis}", load=load, **vars(result.assumption))


def _cut_off(result: Targets, target_kw: float) -> Phrase:
    chosen = homes(result.selected_homes)
    facts = {"target": _as_given(target_kw), "kw": result.promised_kw, "homes": chosen}
    if result.by == "area":
        reached = result.outcomes["reaches_target"].sum()
        return phrase("found_areas", n=reached, areas=len(result.outcomes), **facts)
    if result.reaches_target:
        could_be_surer = not result.wanted_chance and result.calls["chance"][-1] >= _SURE
        advice = phrase("to_be_surer", chance=_SURE) if could_be_surer else ""
        return phrase("found_reached", chance=result.chance, advice=advice, **facts)
    everyone = result.calls.tail(1).to_dicts() or [{"promised_kw": 0, "chance": 0}]
    most = {"most": everyone[0]["promised_kw"], "chance": everyone[0]["chance"]}
    odds = phrase("at_chance", chance=result.wanted_chance) if result.wanted_chance else ""
    return phrase("found_short", odds=odds, **most, **facts)


def _on_check(check: LaterCheck) -> Phrase:
    shares = {name: percent(share) for name, share in check.top_shares.items()}
    verdict = phrase(check.verdict, share=shares["biggest_users"])
    kw = {"before": check.top_expected_kw, "after": check.top_later_kw}
    return phrase("found_check", homes=homes(check.top_homes), verdict=verdict, **kw, **shares)


def _from_several(totals: pl.DataFrame, count: str = "homes") -> pl.DataFrame:
    """Drop the running totals of the first few homes, which would give the largest one's kW."""
    return totals.filter(~is_small(pl.col(count)) | (pl.col(count) == pl.max(count)))


def _supply_chart(result: Targets) -> Chart:
    if result.by == "area":
        supply = _from_several(result.supply, "enrolled")
        curve = line(supply["enrolled"], supply["cumulative_kw"], "", colour(1), width=3)
        x = _enrolled_axis(len(result.coded_homes))
        y = axis("kW", ",", rangemode="tozero")
        return make.chart("cumulative_potential", [curve], x, y)
    names, calls = ("homes", "promised_kw", "low_kw", "high_kw"), _from_several(result.calls)
    count, promised, low, high = (np.r_[0, calls[name]] for name in names)
    traces = charts.band(count, low, high, phrase("range"), colour(1)) if (low < high).any() else []
    traces.append(line(count, promised, phrase("promised"), colour(1), width=3))
    target = result.target_kw
    marks = [charts.marker_line(y=target, label=phrase("target", kw=target))] if target else []
    x = _enrolled_axis(len(result.coded_homes))
    y = axis("kW", ",", rangemode="tozero")
    return make.chart("cumulative_potential", traces, x, y, {"shapes": marks})


def _calls(result: Targets) -> Table | None:
    """Tabulate a few numbers of homes, and the one that is selected."""
    if result.calls.is_empty():
        return None
    counts = result.calls["homes"].to_numpy()
    wanted = np.r_[np.multiply(_CALL_SHARES, counts[-1]), result.selected_homes]
    rows = result.calls[np.unique(np.searchsorted(counts, wanted).clip(max=len(counts) - 1))]
    rows = _from_several(rows)
    columns: list[Any] = [("called", rows["homes"], ",")]
    others = ("low_kw", "expected_kw", "high_kw")
    names = [name for name in others if not rows[name].equals(rows["promised_kw"])]
    columns += [(name, rows[name], "") for name in ("promised_kw", *names, "nine_in_ten_kw")]
    if result.target_kw:
        columns.append(("chance", rows["chance"], ".0%"))
    chosen = (rows["homes"] == result.selected_homes).arg_true()
    return make.table(
        "calls", columns, highlight=chosen[0] if result.target_kw and len(chosen) else None
    )


def _appliance_rows(result: Targets) -> pl.DataFrame:
    """Return each appliance that enough homes use in peak hours, the largest load first."""
    rows = []
    for appliance in SWITCHABLE:
        kw = pl.col(f"{appliance}_peak_kw")
        own = result.coded_homes.filter(kw > 0)
        selected_kw = pl.when(~is_small(pl.sum("selected"))).then(kw.filter("selected").sum())
        sums = {"homes": pl.len(), "kw": kw.sum(), "selected_kw": selected_kw}
        rows.append(own.select(appliance=pl.lit(appliance), **sums))
    return pl.concat(rows).filter(is_reportable(pl.col("homes"))).sort("kw", descending=True)


def _appliances(result: Targets) -> Table | None:
    rows = _appliance_rows(result)
    columns = [
        ("appliance", [Phrase(f"traits.{each}") for each in rows["appliance"]]),
        ("planning.homes", rows["homes"], ","),
        ("peak_hours_mean_kw", rows["kw"], ",.1f"),
        ("share_of_load", rows["kw"] / result.peak_load_kw, "bar"),
        (
            "switchable_kw",
            rows["kw"] * rows["appliance"].replace_strict(SWITCHABLE, return_dtype=pl.Float64),
            ",.1f",
        ),
    ]
    if result.target_kw:
        columns.append(("in_selected_kw", rows["selected_kw"], ",.1f"))
    return make.table("appliances", columns) if len(rows) else None


def _enrolled_axis(n_homes: int) -> dict[str, Any]:
    return axis(phrase("enrolled"), ",d", **({"dtick": 1} if n_homes <= 12 else {}))


def _potential_table(result: Targets, name: str, first: Any, frame: Any, **facts: Any) -> Table:
    frame = frame.with_columns(share=pl.col("potential_kw") / (result.potential_kw or 1))
    is_many = ~is_small(pl.col("selected_homes"))
    frame = frame.with_columns(pl.when(is_many).then("promised_kw").alias("promised_kw"))
    specs = _SPECS | (_SELECTED_SPECS if result.target_kw else {})
    columns = [(column, frame[column], spec) for column, spec in specs.items() if column in frame]
    return make.table(name, [first, *columns], **facts)


def _who(result: Targets) -> list[Block]:
    (names, colours) = planning.by_segment(result)
    frame = result.coded_by_segment
    segments = _potential_table(result, "who", ("planning.segment", names), frame, colours=colours)
    common = result.coded_by_reason.filter(is_reportable(pl.col("homes")))
    reasons = ("pattern", [REASONS[code] for code in common["reason"]])
    patterns = _potential_table(result, "reason", reasons, common)
    return [segments if names else None, patterns if len(common) else None]


def _areas(result: Targets, areas: pl.DataFrame) -> Table:
    shown, facts = planning.largest_areas(areas, by="potential_kw")
    facts["apart"] = phrase("areas_apart") if result.by == "area" else ""
    return _potential_table(result, "areas", ("planning.area", shown["area"]), shown, **facts)


def _when(result: Targets) -> Row:
    share = axis(phrase("share_of_hours"), ".0%")
    clock = bars(np.arange(24) + 0.5, result.hours_by_clock, "", colour(1))
    hours = charts.hour_axis(title={"text": phrase("clock")})
    by_clock = make.chart("peak_clock", [clock], hours, share, height=240)
    year = bars([str(month + 1) for month in range(12)], result.hours_by_month, "", colour(1))
    months = charts.category_axis(phrase("month"))
    return Row([by_clock, make.chart("peak_months", [year], months, share, height=240)])


def _check(check: LaterCheck) -> list[Block]:
    totals = _from_several(check.curves, "enrolled")
    names = {n: phrase(f"by_{n}") for n in _CURVES}
    curves = [
        line(totals["enrolled"], totals[name], names[name], shade, dash=dash, width=width)
        for name, (shade, dash, width) in _CURVES.items()
    ]
    x, y = _enrolled_axis(check.homes), axis("", ".0%", range=[0, 1.02])
    columns = [("picked", names.values()), ("later_share", map(check.top_shares.get, names), ".1%")]
    table = make.table("top", columns, highlight=0, homes=homes(check.top_homes))
    text = phrase("check_text", date=check.first_later_date, homes=homes(check.homes))
    return [text, Row([make.chart("later_check", curves, x, y, height=360), table])]


def _left_out(result: Targets) -> list[Block]:
    counts = count_statuses(result.left_out["status"])
    columns = [("why", map(status_phrase, counts)), ("planning.homes", counts.values(), ",")]
    return [make.table("left_out", columns)] if counts else []


REPORT = page.Report(FILES, _files, _findings, planning.remarks, _page)
