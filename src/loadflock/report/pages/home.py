"""The page of one customer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from loadflock.home.results import HomeDescription, MeanDay, Placement, Reason
from loadflock.home.usage import FAULTS
from loadflock.language import LANGUAGES, Language, Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import MISSING, number, percent
from loadflock.language.status import Status, status_phrase
from loadflock.meters.measured import RATE, rate_columns
from loadflock.meters.reading.plan import rate_name
from loadflock.meters.traits.api import TRAITS
from loadflock.report import charts
from loadflock.report.charts import Chart, axis, line
from loadflock.report.page import Block, Blocks, Bullets, KeyFigure, Note, Page, Report, Row, Table
from loadflock.report.pages.billing.money import Money
from loadflock.report.theme import BETTER, GREY, INK, WORSE, colour
from loadflock.segments.model import SavedSegment

make, phrase = Blocks("home"), phrases_of("home")
FILES = ("home_months.csv", "home_days.csv", "home_faults.csv", "home_summary.json")

_REASONS_SHOWN, _FAULTS_SHOWN = 8, 20
_TELLING_PULL = 0.2
_NO_READING = "#F3C9A8"
_HEAT = [[0, "#F4F8FB"], [0.4, "#56A5D8"], [1, "#08306B"]]


def _files(home: HomeDescription, lang: Language) -> dict[str, Any]:
    placement = home.placement
    summary = {
        **{name: getattr(home, name) for name in ("id", "status", "resolution", "attributes")},
        "first_date": home.first_date,
        "last_date": home.last_date,
        "segment": placement and placement.segment.number,
        "segment_name": placement and placement.segment.name.text,
        "memberships": placement and placement.memberships,
        "advice": home.advice_in(lang),
        "traits": home.trait_list_in(lang).to_dicts(),
        "history": home.history.to_dicts(),
        "tariffs": _tariff_names(home),
        "findings": REPORT.all_findings(home),
    }
    return dict(zip(FILES, (home.months, home.days, home.faults, summary), strict=True))


def _label(segment: SavedSegment) -> Phrase:
    return phrase("segment_label", number=segment.number, name=segment.name.text)


def _colour(home: HomeDescription) -> str:
    return colour(home.placement.segment.colour + 1) if home.placement else BETTER


def _tariff_names(home: HomeDescription) -> list[Text]:
    return [each.label(phrase("tariff_number", number=n)) for n, each in enumerate(home.tariffs, 1)]


def _money(home: HomeDescription, place: int) -> Money:
    return Money(home.tariffs[place].currency or "", 1)


def _evidence(home: HomeDescription) -> dict[str, Phrase]:
    en, zh = (home.trait_list_in(lang) for lang in LANGUAGES)
    return dict(zip(en["trait"], map(Verbatim, en["evidence"], zh["evidence"]), strict=True))


def _findings(home: HomeDescription) -> Iterator[Phrase]:
    if home.placement:
        yield from _on_segment(home.placement)
    elif home.status not in (Status.OK, Status.MONTHLY):
        yield phrase("left_out", status=status_phrase(home.status))
    elif not home.remarks:
        yield phrase("not_in_run")
    yield from home.remarks
    if kwh := home.days["kwh"].drop_nulls().to_list():
        yield phrase("uses", kwh=np.sum(kwh), count=len(kwh), daily=np.mean(kwh))
    both = home.days.select("kwh", "segment_kwh").drop_nulls().sum()
    if both["segment_kwh"][0]:
        yield phrase("beside_peers", share=both["kwh"][0] / both["segment_kwh"][0])
    yield from _evidence(home).values()
    yield from _on_history(home)
    yield from _on_bills(home)
    counts = dict(home.faults.group_by("fault").agg(pl.col("days").sum()).rows())
    said = [phrase(f"days_{fault}", count=counts[fault]) for fault in FAULTS if fault in counts]
    yield phrase("has_faults", faults=said) if said else phrase("no_faults")


def _on_segment(placement: Placement) -> Iterator[Phrase]:
    own, rival, shares = placement.segment, placement.rival, placement.memberships
    facts = {"segment": _label(own), "rival": _label(rival)}
    if shares[rival.number] > shares[own.number]:
        yield phrase("settled_in", **facts)
    else:
        yield phrase("placed_in", share=shares[own.number], other=shares[rival.number], **facts)
    # A run may cover other dates than the page's own figures do.
    because = "because_in_run" if placement.basis == "run" else "because"
    for reason in [each for each in placement.reasons if each.pull >= _TELLING_PULL][:2]:
        value, typical, other = _values(reason)
        yield phrase(
            because, feature=reason.feature.label, value=value, typical=typical, other=other
        )
    if placement.is_far:
        yield phrase("far")
    if placement.basis in ("fitted", "fitted_on_some"):
        yield phrase(f"basis_{placement.basis}", count=placement.homes)


def _values(reason: Reason) -> list[str]:
    return [reason.feature.format(v) for v in (reason.value, reason.typical, reason.rival_typical)]


def _segment_in(home: HomeDescription, number_: int | None) -> Text:
    segments = home.placement.model.segments if home.placement else ()
    named = (_label(each) for each in segments if each.number == number_)
    return next(named, phrase("segments.unnamed", number=number_)) if number_ else MISSING


def _on_history(home: HomeDescription) -> Iterator[Phrase]:
    known = home.history.drop_nulls().with_columns(before=pl.col("segment").shift())
    if len(moves := known.filter(pl.col("segment") != pl.col("before"))):
        period, _, before = moves.row(-1)
        yield phrase("moved", period=_period(period), before=_segment_in(home, before))


def _period(name: str) -> Text:
    first, _, last = name.partition("_")
    return phrase("span", first=first, last=last) if last else first


def _on_bills(home: HomeDescription) -> Iterator[Phrase]:
    totals = [float(home.months[f"bill_{n + 1}"].sum()) for n in range(len(home.tariffs))]
    for place, name in enumerate(_tariff_names(home)):
        money = _money(home, place)
        facts = {"name": name, "amount": money(totals[place])}
        if place and home.tariffs[place].currency == home.tariffs[0].currency:
            yield phrase("would_pay", change=money.moves(totals[place], totals[0]), **facts)
        else:
            yield phrase("pays", **facts)


def _notes(home: HomeDescription) -> Iterator[Phrase]:
    if home.placement and home.placement.basis in ("run", "model"):
        yield phrase(f"basis_{home.placement.basis}", count=home.placement.homes)
    if home.days["segment_kwh"].count():
        yield phrase("peers_note", count=home.peers)
    if home.resolution == "monthly":
        yield phrase("monthly_note")


def _page(home: HomeDescription) -> Page:
    known = [
        phrase("attribute", name=phrase("planning.area") if n == "area" else n, value=v)
        for n, v in home.attributes.items()
        if v is not None
    ]
    span = phrase("span", first=home.first_date, last=home.last_date)
    advice = [home.advice_in(lang) for lang in LANGUAGES]
    seasons = [_mean_day(home, each) for each in home.mean_days[1:]]
    return Page(
        phrase("title", id=home.id),
        phrase("subtitle", facts=[span, *known]),
        list(_key_figures(home)),
        [
            Note(Verbatim(advice[0], advice[1]), phrase("advice")) if advice[0] else None,
            Row([*(_mean_day(home, each) for each in home.mean_days[:1]), _monthly(home)]),
        ],
        make.sections(
            why=list(_why(home.placement)) if home.placement else [],
            load=[_daily(home), _every_reading(home), Row(seasons) if seasons else None],
            traits=[_traits(home)],
            history=[_history(home)],
            bills=[_months(home), None if home.tariffs else phrase("no_tariff")],
            faults=[_faults(home), Bullets(REPORT.all_notes(home))],
        ),
        personal=True,
    )


def _key_figures(home: HomeDescription) -> Iterator[KeyFigure]:
    if placement := home.placement:
        share = placement.memberships[placement.segment.number]
        yield make.figure(
            "key_segment", placement.segment.name.text, share=share, number=placement.segment.number
        )
    days = home.days
    yield make.figure("key_daily", number(days["kwh"].mean(), "kWh"), kwh=days["kwh"].sum())  # type: ignore[arg-type]
    if "peak_kw" in days and (day := days["peak_kw"].arg_max()) is not None:
        yield make.figure("key_peak", number(days["peak_kw"][day], "kW"), date=days["date"][day])
    if home.tariffs:
        total = _money(home, 0)(home.months["bill_1"].sum())  # type: ignore[arg-type]
        yield make.figure("key_bill", total, tariff=_tariff_names(home)[0])
    sound = days["fault"].null_count()
    yield make.figure("key_sound", percent(sound / len(days)), count=sound, days=len(days))


def _mean_day(home: HomeDescription, day: MeanDay) -> Chart:
    hours, traces = charts.slot_hours(len(day.home_kw)), []
    if day.segment_kw is not None:
        (low, mean, high), theirs = day.segment_kw, charts.slot_hours(day.segment_kw.shape[1])
        traces += charts.band(theirs, low, high, phrase("most_peers"), _colour(home))
        traces.append(line(theirs, mean, phrase("its_segment"), _colour(home)))
    if day.export_kw is not None and day.export_kw.any():
        traces.append(line(hours, day.export_kw, phrase("export"), INK, dash="dot", width=1.5))
    traces.append(line(hours, day.home_kw, phrase("this_home"), INK, width=2.5))
    axes = charts.hour_axis(), axis("kW", rangemode="tozero")
    key, kind = f"mean_day_{day.name}", phrase(f"on_{day.name}")
    return make.chart("mean_day", traces, *axes, key=key, kind=kind, height=270)


def _monthly(home: HomeDescription) -> Chart:
    months = home.months
    traces = [charts.bars(months["month"], months["kwh"], phrase("this_home"), GREY)]
    if months["segment_kwh"].count():
        peers = months["month"], months["segment_kwh"], phrase("its_segment"), _colour(home)
        traces.append(line(*peers, mode="lines+markers"))
    return make.chart("monthly", traces, charts.month_axis(), axis("kWh"), height=270)


def _daily(home: HomeDescription) -> Block:
    if home.resolution == "monthly":
        return None
    days, faulty = home.days, home.days.drop_nulls("fault")
    traces = [line(days["date"], days["kwh"], phrase("this_home"), INK, width=1.5)]
    if days["segment_kwh"].count():
        traces.append(line(days["date"], days["segment_kwh"], phrase("its_segment"), _colour(home)))
    if len(faulty):
        marks = faulty["date"], faulty["kwh"].fill_null(0), phrase("faulty_day"), WORSE
        traces.append(charts.points(*marks, size=6, opacity=1))
    return make.chart("daily", traces, charts.date_axis(), axis("kWh", rangemode="tozero"))


def _every_reading(home: HomeDescription) -> Block:
    if home.load_kw is None or np.isnan(home.load_kw).all():
        return None
    trace = {
        "type": "heatmap",
        "x": home.days["date"],
        "y": charts.compact(charts.slot_hours(home.load_kw.shape[1])),
        "z": home.load_kw.T.round(2),
        "zmin": 0,
        "zmax": np.nanquantile(home.load_kw, 0.995) or 1,
        "colorscale": _HEAT,
        "colorbar": {"title": {"text": "kW"}, "thickness": 12},
        "hovertemplate": "%{x} %{y}<br>%{z} kW<extra></extra>",
    }
    axes = charts.date_axis(showgrid=False), charts.hour_axis(showgrid=False)
    return make.chart("every_reading", [trace], *axes, {"plot_bgcolor": _NO_READING})


def _why(placement: Placement) -> Iterator[Block]:
    segments, reasons = placement.model.segments, placement.reasons[:_REASONS_SHOWN]
    own, rival = _label(placement.segment), _label(placement.rival)
    values = zip(*map(_values, reasons), strict=True)
    yield make.table(
        "reasons",
        [
            ("feature", [each.feature.label for each in reasons]),
            *(
                (title, cells, "")
                for title, cells in zip((phrase("this_home"), own, rival), values, strict=True)
            ),
            ("speaks_for", [own if r.pull > 0 else rival if r.pull else MISSING for r in reasons]),
            ("weight", [abs(each.pull) for each in reasons], "bar"),
        ],
    )
    yield make.table(
        "memberships",
        [("segment", map(_label, segments)), ("membership", placement.memberships.values(), "bar")],
        colours=[colour(each.colour + 1) for each in segments],
        highlight=segments.index(placement.segment),
    )


def _traits(home: HomeDescription) -> Table | None:
    row, evidence = home.traits.row(0, named=True), _evidence(home)
    scores = [row[f"likely_{trait}"] for trait in TRAITS]
    if all(score is None for score in scores):
        return None
    verdicts = [
        evidence.get(trait, phrase("cannot_tell" if score is None else "no_sign"))
        for trait, score in zip(TRAITS, scores, strict=True)
    ]
    columns = [
        ("trait", [Phrase(f"traits.{trait}") for trait in TRAITS]),
        ("score", scores, ".2f"),
        ("energy", [row[f"{t}_kwh"] if t in evidence else None for t in TRAITS], ",.0f"),
        ("evidence", verdicts),
    ]
    return make.table("traits", columns)


def _history(home: HomeDescription) -> Table | None:
    if len(history := home.history) < 2:
        return None
    segments = home.placement.model.segments if home.placement else ()
    colours = {each.number: colour(each.colour + 1) for each in segments}
    columns = [
        ("period", map(_period, history["period"])),
        ("segment", [_segment_in(home, each) for each in history["segment"]]),
    ]
    return make.table("history", columns, colours=[colours.get(n) for n in history["segment"]])


def _months(home: HomeDescription) -> Table:
    months = home.months
    columns: list[Any] = [("month", months["month"]), ("known_days", months["days"], "d")]
    for name, spec in (("kwh", ",.0f"), ("export_kwh", ",.0f"), ("peak_kw", ".1f")):
        columns += [(f"column_{name}", months[name], spec)] if name in months else []
    for name in rate_columns(months):
        columns.append(
            (phrase("rate", name=rate_name(name.removeprefix(RATE))), months[name], ",.0f")
        )
    for place, tariff in enumerate(_tariff_names(home)):
        title = phrase("bill", name=tariff, unit=_money(home, place).unit)
        columns.append((title, months[f"bill_{place + 1}"], ",.2f"))
    return make.table("months", columns)


def _faults(home: HomeDescription) -> Block:
    if home.faults.is_empty():
        return phrase("no_faults")
    shown = home.faults.sort("days", descending=True, maintain_order=True).head(_FAULTS_SHOWN)
    shown = shown.sort("first_date")
    columns = [
        ("fault", [phrase(f"fault_{each}") for each in shown["fault"]]),
        ("first_day", shown["first_date"].cast(pl.String)),
        ("last_day", shown["last_date"].cast(pl.String)),
        ("day_count", shown["days"], ","),
    ]
    return make.table("faults", columns, shown=len(shown), count=len(home.faults))


REPORT = Report(FILES, _files, _findings, _notes, _page)
