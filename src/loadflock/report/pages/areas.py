"""The report on transformer areas, and its files."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase, Verbatim, in_a_row, phrases_of
from loadflock.language.numbers import number, percent
from loadflock.planning.areas.headroom import BEYOND_RECORD_C, MAX_REACH_C
from loadflock.planning.areas.loading import AreaStatus, Threshold
from loadflock.planning.areas.new_loads import ACCEPTED_CHANCE
from loadflock.planning.areas.results import AreaAssessment
from loadflock.planning.groups import UNSEGMENTED
from loadflock.report import charts, page
from loadflock.report.charts import Chart, axis, bars, line
from loadflock.report.page import Block, Blocks, Bullets, Card, KeyFigure, Page, Row, Table
from loadflock.report.pages.planning import by_segment, method_list, remarks, subtitle
from loadflock.report.theme import BETTER, GREY, INK, WORSE, colour
from loadflock.segments.privacy import MIN_GROUP_SIZE

make, phrase = Blocks("areas"), phrases_of("areas")

FILES = (
    "areas.csv",
    "area_months.csv",
    "area_peak_days.csv",
    "area_segments.csv",
    "area_traits.csv",
    "area_homes.csv",
    "results.xlsx",
)

_BARS, _CARDS, _ROWS, _NAMED = 15, 6, 30, 3
_COLOURS = {AreaStatus.OVERLOADED: WORSE, AreaStatus.HEAVY: colour(2), AreaStatus.NORMAL: BETTER}
_LIKELY = 0.5
# No transformer carries so many times its capacity, so the table's unit must be another.
_IMPLAUSIBLE_LOADING = 4
_NOTABLE_ESTIMATE = 0.1  # of a peak


def _files(result: AreaAssessment, lang: Language) -> dict[str, Any]:
    segments, homes = (result.worded(t, lang) for t in (result.coded_segments, result.coded_homes))
    return page.with_workbook(
        ("areas.csv", phrase("sheet_areas"), result.areas),
        (None, phrase("overloaded"), result.overloaded),
        (None, phrase("heavy"), result.heavy),
        ("area_months.csv", phrase("sheet_months"), result.months),
        ("area_peak_days.csv", None, result.peak_days),
        ("area_segments.csv", phrase("planning.by_segment"), segments),
        ("area_traits.csv", phrase("sheet_traits"), result.traits),
        ("area_homes.csv", None, homes),
    )


def _rated(result: AreaAssessment) -> pl.DataFrame:
    return result.areas.drop_nulls("loading")


def _count(result: AreaAssessment, *statuses: AreaStatus) -> int:
    """Count the areas of some statuses, or all. Small ones count too."""
    every = [*result.areas["status"], *result.withheld]
    return sum(status in statuses or not statuses for status in every)


def _n_rated(result: AreaAssessment) -> int:
    return _count(result, *_COLOURS)


def _rule(threshold: Threshold) -> Phrase:
    return phrase("rule_hours" if threshold.hours else "rule", **vars(threshold))


def _names(areas: pl.DataFrame) -> Phrase:
    names = [Verbatim(name) for name in areas["area"][:_NAMED]]
    return phrase("some_names" if len(areas) > _NAMED else "all_names", names=names)


def _findings(result: AreaAssessment) -> Iterator[Phrase]:
    rated = _rated(result)
    if (rated["loading"] > _IMPLAUSIBLE_LOADING).sum() > len(rated) / 2:
        yield phrase("found_implausible", times=rated["loading"].median())
    if _n_rated(result):
        over, heavy = (_count(result, each) for each in (AreaStatus.OVERLOADED, AreaStatus.HEAVY))
        rules = {"over_rule": _rule(result.overloaded_from), "heavy_rule": _rule(result.heavy_from)}
        yield phrase("found_counts", count=_n_rated(result), over=over, heavy=heavy, **rules)
    else:
        yield phrase("found_no_capacities", count=_count(result))
    if len(areas := result.areas.drop_nulls("peak_kw")):
        yield _worst(areas.row(0, named=True))
    yield from _headroom_findings(result)
    if len(reversing := result.areas.filter(pl.col("reverse_hours") > 0)):
        most = reversing.sort("reverse_kw").row(-1, named=True)
        yield phrase(
            "found_reverse", count=len(reversing), area=most["area"], kw=most["reverse_kw"]
        )
    yield in_a_row([phrase("found_not_feeder"), *_gaps(result)])
    if result.withheld:
        small = result.withheld
        strained = small.count(AreaStatus.OVERLOADED) + small.count(AreaStatus.HEAVY)
        yield phrase("found_small", count=len(small), least=MIN_GROUP_SIZE, strained=strained)


def _worst(area: dict[str, Any]) -> Phrase:
    facts = {"area": area["area"], "kw": area["peak_kw"], "time": _time(area["peak_time"])}
    if area["loading"] is None:
        return phrase("found_highest", **facts)
    if area["reverse_loading"] > area["loading"]:
        facts |= {"kw": area["reverse_kw"], "time": _time(area["reverse_time"])}
        return phrase("found_worst_reverse", **facts, loading=area["reverse_loading"])
    rating = {"kva": area["capacity_kva"], "factor": area["power_factor"]}
    return phrase("found_worst", **facts, **rating, loading=area["loading"])


def _time(moment: Any) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def _scenarios(result: AreaAssessment) -> dict[str, Phrase]:
    """Name the scenarios that the data could give, by how their columns begin."""
    given, names = result.scenarios, {}
    if given.coming:
        names["coming"] = phrase("coming", first=given.coming[0], last=given.coming[1])
    for name, degrees in given.extreme_c.items():
        if degrees is not None:
            names[name] = phrase(f"when_{name}", degrees=degrees)
    for name, share in given.added_share.items():
        if share:
            names[f"more_{name}"] = phrase(f"with_{name}", share=share)
    return names


def _headroom_findings(result: AreaAssessment) -> Iterator[Phrase]:
    """Say which areas are likely to overload: in the coming days, by weather, and by new loads."""
    named = _scenarios(result)
    for related in (("coming",), ("hot", "cold"), ("more_cars", "more_cooling")):
        told = [
            name for name in related if name in named and result.areas[f"{name}_chance"].count()
        ]
        if told:
            yield in_a_row([_likely(result.areas, name, named[name]) for name in told])


def _likely(areas: pl.DataFrame, name: str, scenario: Phrase) -> Phrase:
    chance = pl.col(f"{name}_chance")
    likely = areas.filter(chance >= _LIKELY).sort(-chance, maintain_order=True)
    if name.startswith("more_"):  # new loads are laid on a past that may already be overloaded
        likely = likely.filter(pl.col("headroom_kw") >= 0)
        names = "found_further", "found_no_further"
    else:
        names = "found_likely", "found_unlikely"
    facts = {"scenario": scenario, "count": len(likely), "names": _names(likely)}
    return phrase(names[0] if len(likely) else names[1], **facts)


def _gaps(result: AreaAssessment) -> Iterator[Phrase]:
    """Say what is estimated, and what is missing."""
    estimated = result.areas["estimated_kw"] > _NOTABLE_ESTIMATE * result.areas["peak_kw"]
    counts = {
        "found_estimated": estimated.sum(),
        "found_without_curve": result.n_without_curve,
        "found_unread": result.n_unread,
        "found_without_area": result.n_without_area,
        "found_unrated": _count(result, AreaStatus.NO_CAPACITY) if _n_rated(result) else 0,
        "found_unmatched": len(result.unmatched),
    }
    return (phrase(name, count=n, share=_NOTABLE_ESTIMATE) for name, n in counts.items() if n)


def _page(result: AreaAssessment) -> Page:
    shown = result.areas.drop_nulls("peak_kw")
    lists = [_list(result, status) for status in AreaStatus if status != AreaStatus.NO_READINGS]
    leading = enumerate(shown.head(_CARDS).iter_rows(named=True), 1)
    cards = [_card(result, area, place) for place, area in leading]
    return Page(
        phrase("title"),
        subtitle(len(result.coded_homes), result.first_date, result.last_date),
        list(_key_figures(result)),
        [_overview(result, shown) if len(shown) else None],
        make.sections(
            lists=lists,
            worst=[phrase("cards_text", least=MIN_GROUP_SIZE), Row(cards)] if cards else [],
            make_up=_make_up(result),
            headroom=_headroom(result, shown) if len(shown) else [],
            reverse=[_reverse(result)],
            method=method_list(result, _method(result)),
        ),
    )


def _key_figures(result: AreaAssessment) -> Iterator[KeyFigure]:
    yield make.figure("key_areas", number(_count(result)), count=_n_rated(result))
    if _n_rated(result):
        rules = {AreaStatus.OVERLOADED: result.overloaded_from, AreaStatus.HEAVY: result.heavy_from}
        for status, rule in rules.items():
            yield KeyFigure(number(_count(result, status)), phrase(f"key_{status}"), _rule(rule))
    if len(rated := _rated(result)):
        top = rated.sort("loading").row(-1, named=True)
        yield KeyFigure(percent(top["loading"]), phrase("key_loading"), top["area"])


def _overview(result: AreaAssessment, shown: pl.DataFrame) -> Chart:
    """Draw the highest loadings or, with no capacities, the highest peaks."""
    rated = _rated(result)
    areas = (rated if len(rated) else shown).head(_BARS)
    values = areas.select(pl.max_horizontal("loading", "reverse_loading"))[:, 0]
    values, spec = (values, ".0%") if len(rated) else (areas["peak_kw"], ",.4~r")
    colours = [_COLOURS.get(status, GREY) for status in areas["status"]]
    texts = [number(each, ".0%" if len(rated) else "") for each in values]
    label = {"text": texts, "textposition": "inside", "hoverinfo": "skip"}
    trace = bars(values, range(len(areas)), "", colours, orientation="h", **label)
    limits = (result.heavy_from, result.overloaded_from) if len(rated) else ()
    layout = {"shapes": [charts.marker_line(x=limit.loading) for limit in limits]}
    x, y = axis("" if len(rated) else "kW", spec), charts.row_axis(areas["area"].to_list())
    name, height = "loading" if len(rated) else "peaks", 90 + 24 * len(areas)
    return make.chart(name, [trace], x, y, layout, height=height)


def _list(result: AreaAssessment, status: AreaStatus) -> Table | None:
    areas = result.areas.filter(status=status)
    if not len(shown := areas.head(_ROWS)):
        return None
    columns = [
        ("planning.area", shown["area"]),
        ("loading", shown["loading"], ".0%"),
        ("capacity_kva", shown["capacity_kva"], ",g"),
        ("peak_kw", shown["peak_kw"], ""),
        ("peak_time", map(_time, shown["peak_time"]), ""),
        ("planning.homes", shown["homes"], ","),
        ("hours_above_80", shown["hours_above_80"], ",.1f"),
        ("hours_above_100", shown["hours_above_100"], ",.1f"),
        ("longest_heavy_hours", shown["longest_heavy_hours"], ",.1f"),
    ]
    if status == AreaStatus.OVERLOADED:
        columns[-1] = ("longest_overload_hours", shown["longest_overload_hours"], ",.1f")
    if status == AreaStatus.NO_CAPACITY:
        columns = columns[:1] + columns[3:6]
    name = "list" if len(shown) == len(areas) else "cut_list"
    return make.table(name, columns, status=phrase(status), shown=len(shown), count=len(areas))


def peak_day_chart(area: dict[str, Any], day: pl.DataFrame, date: object, key: str) -> Chart:
    """Draw an area's load through the day of its peak."""
    traces = [line(day["start"], day["load_kw"], "", INK)]
    if (day["load_kw"] - day["metered_kw"] > 0.01 * area["peak_kw"]).any():
        traces = [
            line(day["start"], day["metered_kw"], phrase("metered"), GREY, dash="dot"),
            line(day["start"], day["load_kw"], phrase("with_silent"), INK),
        ]
    shapes, y = [], axis("kW", ",", rangemode="tozero")
    if area["capacity_kva"]:
        full_kw = area["capacity_kva"] * area["power_factor"]
        shapes = [charts.marker_line(y=full_kw, label=phrase("full_load"))]
        y["range"] = [min(0, *day["load_kw"]) * 1.1, max(full_kw, area["peak_kw"]) * 1.2]
    facts: dict[str, Any] = {"key": key, "height": 230, "date": date}
    return make.chart("peak_day", traces, charts.date_axis(), y, {"shapes": shapes}, **facts)


def _card(result: AreaAssessment, area: dict[str, Any], place: int) -> Card:
    """Return an area's peak day, and what makes its peak."""
    name, is_own = area["area"], pl.col("area") == pl.lit(area["area"])
    day = result.peak_days.filter(is_own)
    chart = peak_day_chart(area, day, area["peak_time"].date(), f"peak_day_{place}")
    figures = phrase("card", status=phrase(area["status"]), homes=area["homes"], kw=area["peak_kw"])
    parts = list(_parts_of_peak(result, area, is_own))
    return Card(name, _COLOURS.get(area["status"], GREY), [chart, Bullets(parts)], figures)


def _parts_of_peak(
    result: AreaAssessment, area: dict[str, Any], is_own: pl.Expr
) -> Iterator[Phrase]:
    segments, traits = (
        table.filter(is_own, pl.col("share").abs() >= 0.01).sort("share", descending=True)
        for table in (result.coded_segments, result.traits)
    )
    for row in segments.head(_NAMED if result.groups else 0).iter_rows(named=True):
        name = result.segment_names[row["segment_name"] or UNSEGMENTED]
        yield phrase("part_segment", name=name, **row)
    for row in traits.iter_rows(named=True):
        facts = {"name": Phrase(f"traits.{row['trait']}"), "homes": row["homes"]}
        yield phrase(
            "part_trait" if row["share"] > 0 else "part_relief", **facts, share=abs(row["share"])
        )
    if area["top_five_share"] and area["metered_homes"] >= 2 * MIN_GROUP_SIZE:
        yield phrase("part_top_five", share=area["top_five_share"])
    if area["estimated_kw"] > 0.01 * area["peak_kw"] > 0:
        yield phrase("part_silent", share=area["estimated_kw"] / area["peak_kw"])


def _make_up(result: AreaAssessment) -> list[Block]:
    blocks: list[Block] = []
    if result.groups:
        (names, colours), table = by_segment(result), result.coded_by_segment
        blocks.append(_shares("by_segment", ("planning.segment", names), table, colours=colours))
    if len(traits := result.by_trait):
        named = [Phrase(f"traits.{trait}") for trait in traits["trait"]]
        blocks.append(_shares("by_trait", ("trait", named), traits))
    return blocks


def _shares(name: str, first: Any, table: pl.DataFrame, **look: Any) -> Table:
    columns = [
        first,
        ("planning.homes", table["homes"], ","),
        ("part_kw", table["peak_kw"], "z,.1f"),
        ("part_share", table["share"], "bar"),
        ("kw_per_home", table["peak_kw"] / table["homes"], "z.2f"),
    ]
    return make.table(name, columns, **look)


def _headroom(result: AreaAssessment, shown: pl.DataFrame) -> list[Block]:
    """Return each scenario's chances or, with no capacities, its peaks."""
    rated, scenarios = _rated(result), _scenarios(result)
    columns: list[Any]
    if len(rated):
        worst = pl.max_horizontal("^.*_chance$").fill_null(0)
        areas = rated.sort(-worst, maintain_order=True).head(_ROWS)
        columns = [("headroom_kw", areas["headroom_kw"], "z,.0f")]
        columns += [(_heading(n), areas[f"{n}_chance"], ".0%") for n in scenarios]
        added = [name for name, share in result.scenarios.added_share.items() if share]
        columns += [(f"room_for_{name}", _rooms(areas, name), ",") for name in added]
    else:
        areas = shown.head(_ROWS)
        columns = [("peak_kw", areas["peak_kw"], "")]
        columns += [(_heading(n), areas[f"{n}_peak_kw"], "") for n in scenarios]
    name = "chances" if len(rated) else "scenario_peaks"
    table = make.table(name, [("planning.area", areas["area"]), *columns], chance=ACCEPTED_CHANCE)
    told = [phrase("scenario", name=_heading(n), what=what) for n, what in scenarios.items()]
    return [table, Bullets([*told, *_lacking(result)])]


def _rooms(areas: pl.DataFrame, name: str) -> Iterator[Phrase | int]:
    for room, most in areas.select(f"room_for_{name}", f"without_{name}").iter_rows():
        yield phrase("room_for_all") if most and room == most else room


def _heading(scenario: str) -> Phrase:
    return phrase(f"heading_{scenario}")


def _lacking(result: AreaAssessment) -> Iterator[Phrase]:
    """Say which scenarios the data could not give, and why."""
    given = result.scenarios
    if not given.coming:
        yield phrase("lacks_coming")
    for name, each in (given.extreme_c | given.added_share).items():
        if each is None:
            yield phrase(f"lacks_{name}", least=MIN_GROUP_SIZE, reach=MAX_REACH_C)


def _reverse(result: AreaAssessment) -> Table | None:
    areas = result.areas.filter(pl.col("reverse_hours") > 0).sort(-pl.col("reverse_kw"))[:_ROWS]
    columns = [
        ("planning.area", areas["area"]),
        ("reverse_kw", areas["reverse_kw"], ""),
        ("peak_time", map(_time, areas["reverse_time"]), ""),
        ("loading", areas["reverse_loading"], ".0%"),
        ("reverse_hours", areas["reverse_hours"], ",.1f"),
    ]
    return make.table("reverse", columns) if len(areas) else None


def _method(result: AreaAssessment) -> list[Phrase]:
    factors = sorted(set(_rated(result)["power_factor"]))
    ends = [f"{factor:g}" for factor in dict.fromkeys(factors[:1] + factors[-1:])]
    loading = [phrase("method_loading", factor=" – ".join(ends))] if factors else []
    chances = phrase("method_chances", beyond=BEYOND_RECORD_C)
    return [phrase("method_load"), *loading, phrase("method_silent"), chances]


REPORT = page.Report(FILES, _files, _findings, remarks, _page)
