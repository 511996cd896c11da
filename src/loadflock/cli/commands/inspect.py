"""`loadflock inspect`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from loadflock.cli.options.config import Config
from loadflock.cli.options.sources import MeterSource
from loadflock.language import Language, Phrase, phrases_of

if TYPE_CHECKING:
    from loadflock.meters.reading.inspection import InputSummary, Inspection

_say = phrases_of("inspect")


def inspect(
    source: MeterSource,
    config: Config,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    lang: Annotated[
        Literal["en", "zh"], typer.Option(case_sensitive=False, help="Language of the text.")
    ] = "en",
) -> None:
    """Show how meter files are read, and what is wrong with them. Writes nothing.

    \b
    Examples:
      loadflock inspect readings.csv
      loadflock inspect exports/ --unit kW --stamps end --json
    """
    from loadflock.meters.reading.inspection import inspect_meters

    found = inspect_meters(source.files, **source.arguments(config))
    if as_json:
        typer.echo(json.dumps(found.as_json(lang), indent=2))
    else:
        typer.echo("\n".join(_lines(found, lang)))


def _lines(found: "Inspection", lang: Language) -> Iterator[str]:
    for summary in found.inputs:
        first, *others = summary.files
        yield _say("files", first=first, count=len(others)).render(lang) if others else first
        yield from _aligned(_understood(summary, lang), lang, "  ")
        yield ""
    yield from _aligned(_totals(found, lang), lang)
    yield "\n" + _say("findings" if found.findings else "no_findings").render(lang)
    for finding in found.findings:
        yield f"- {finding.sentence.render(lang)}"
        yield from (f"    {example}" for example in finding.evidence)


def _aligned(facts: dict[str, str | Phrase], lang: Language, indent: str = "") -> Iterator[str]:
    from rich.cells import set_cell_size

    for name, fact in facts.items():
        label = set_cell_size(indent + _say(name).render(lang), 14)
        yield label + (fact if isinstance(fact, str) else fact.render(lang))


def _understood(summary: "InputSummary", lang: Language) -> dict[str, str | Phrase]:
    roles = {_say(role).render(lang).lower(): names for role, names in summary.columns.items()}
    clock = _say(summary.clock)
    return {
        "format": summary.format,
        "layout": _say(summary.layout),
        "columns": "; ".join(f"{role}: {names}" for role, names in roles.items()),
        "unit": ", ".join(summary.units),
        "values": "; ".join(_say(kind).render(lang) for kind in summary.values),
        "clock": _say("in_zone", clock=clock, zone=summary.zone) if summary.zone else clock,
    }


def _totals(found: "Inspection", lang: Language) -> dict[str, str | Phrase]:
    books, median, minutes = asdict(found.books), found.median_daily_kwh, found.interval_minutes
    statuses = (
        f"{count:,} {Phrase(f'status.{status}').render(lang).lower()}"
        for status, count in found.status_counts.items()
    )
    return {
        "meters": f"{found.meters:,} = {' + '.join(statuses)}",
        "interval": _say("one_day" if minutes == 1440 else "minutes", count=minutes),
        "span": _say("from_to", first=found.first_start, last=found.last_date),
        "import": _say("books", **books),
        "filled": _say("apart", **books),
        "export": f"{found.export_kwh:,.3f} kWh",
        "median_day": _say("no_day") if median is None else f"{median:,.2f} kWh",
    }
