"""`loadflock inspect`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loadflock.cli.options.config import Config
from loadflock.cli.options.shared import Lang
from loadflock.cli.options.sources import MeterSource
from loadflock.errors import InputError
from loadflock.language import Language, Phrase, label_name, phrases_of, say

if TYPE_CHECKING:
    from loadflock.meters.reading.inspection import Inspection
    from loadflock.meters.reading.plan import InputSummary
    from loadflock.meters.reading.records import Role

_NOT_KEPT = ("zero", "idle_rate", "standard", "beside")

_say = phrases_of("inspect")


def inspect(
    source: MeterSource,
    config: Config,
    as_json: Annotated[bool, typer.Option("--json")] = False,
    lang: Lang = "en",
    save_plan: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml"),
    ] = None,
) -> None:
    """Run `loadflock inspect`."""
    from loadflock.meters.reading.inspection import inspect_meters

    if save_plan and save_plan.exists():
        raise InputError(Phrase("reading.plan_exists", name=save_plan))
    found = inspect_meters(source.files, **source.arguments(config))
    if as_json:
        typer.echo(json.dumps(found.as_json(lang), indent=2))
    else:
        typer.echo("\n".join(_lines(found, lang)))
    if save_plan:
        save_plan.write_text("\n".join(_settings(found, lang)) + "\n", encoding="utf-8")
        typer.echo("\n" + _say("plan_saved", name=save_plan).render(lang), err=True)


def _lines(found: "Inspection", lang: Language) -> Iterator[str]:
    for summary in found.inputs:
        first, *others = summary.files
        yield _say("files", first=first, count=len(others)).render(lang) if others else first
        yield from _aligned(understood(summary, lang), lang, "  ")
        yield f"  {_say('plan').render(lang)}"
        yield from (f"    {explained(role).render(lang)}" for role in summary.roles)
        yield ""
    yield from _aligned(_totals(found, lang), lang)
    yield "\n" + _say("findings").render(lang)
    for finding in found.findings:
        yield f"- {finding.sentence.render(lang)}"
        yield from (f"    {example.render(lang)}" for example in finding.examples)


def explained(role: "Role") -> Phrase:
    from loadflock.meters.reading.plan import rate_name

    said = _say(f"role_{role.role}")
    if role.rate and role.role not in ("other", "unknown", "label"):
        said = _say("with_rate", role=said, rate=rate_name(role.rate))
    return _say("role_line", name=role.name, role=said, evidence=_evidence(role))


def _evidence(role: "Role") -> Phrase:
    return _say(f"evidence_{role.evidence}", others=[f'"{name}"' for name in role.others])


def _settings(found: "Inspection", lang: Language) -> Iterator[str]:
    """The plan as the lines of a settings file, with the evidence in comments."""
    yield from (f"# {line}" for line in _say("plan_file").render(lang).splitlines())
    for summary in {summary.fingerprint: summary for summary in found.inputs}.values():
        table = f"read.layouts.{_toml(summary.fingerprint)}"
        yield f"\n[{table}]  # {_toml(summary.files[0])}"
        stamps = "end" if "end_stamps" in summary.values else "start"
        for key, value in {"unit": "".join(summary.units[:1]), "stamps": stamps}.items():
            if key not in summary.choices:
                yield f"# {key} = {_toml(value)}"
        yield from (
            f"{key} = {_toml(own)}" for key, own in summary.choices.items() if key != "roles"
        )
        # A column that is empty now may hold readings in the next file.
        roles = {role.name: role for role in summary.roles if role.evidence not in _NOT_KEPT}
        if roles:
            yield f"\n[{table}.roles]"
        for name, role in roles.items():
            reason = "".join(filter(str.isprintable, _evidence(role).render(lang)))
            yield f"{_toml(name)} = {_toml(role.as_setting())}  # {reason}"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(own)}" for key, own in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _aligned(facts: dict[str, str | Phrase], lang: Language, indent: str = "") -> Iterator[str]:
    from rich.cells import set_cell_size

    for name, fact in facts.items():
        label = set_cell_size(indent + _say(name).render(lang), 14)
        yield label + (fact if isinstance(fact, str) else fact.render(lang))


def understood(summary: "InputSummary", lang: Language) -> dict[str, str | Phrase]:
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
    from loadflock.meters.reading.plan import interval_phrase, rate_name

    books, median, minutes = asdict(found.books), found.median_daily_kwh, found.interval_minutes
    statuses = (
        f"{count:,} {Phrase(f'status.{status}').render(lang).lower()}"
        for status, count in found.status_counts.items()
    )
    kinds = [_say(f"with_{kind}", count=count) for kind, count in found.resolutions.items()]
    rates = [f"{say(rate_name(rate), lang)} {kwh:,.3f} kWh" for rate, kwh in found.rate_kwh.items()]
    labels = [
        _say("label_values", name=label_name(name), count=n) for name, n in found.labels.items()
    ]
    facts = {
        "meters": f"{found.meters:,} = {' + '.join(statuses)}",
        "interval": interval_phrase(minutes),
        "resolutions": say(kinds, lang) if len(kinds) > 1 else "",
        "span": _say("from_to", first=found.first_start, last=found.last_date),
        "import": _say("books", **books),
        "by_rate": "; ".join(rates),
        "filled": _say("apart", **books),
        "export": f"{found.export_kwh:,.3f} kWh",
        "median_day": _say("no_day") if median is None else f"{median:,.2f} kWh",
        "described_by": say(labels, lang),
    }
    return {name: fact for name, fact in facts.items() if fact}
