"""`loadflock demo`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import loadflock
from loadflock import progress
from loadflock.cli.options.shared import Output
from loadflock.language import Phrase

# Each subfolder, and the function whose result goes there.
_JOBS = {
    "segment": "segment",
    "assign": "assign",
    "tariff": "compare_tariffs",
    "design": "design_tariff",
    "target": "rank_targets",
    "evaluate": "evaluate_events",
    "forecast": "forecast",
    "areas": "assess_areas",
    "compare": "compare_methods",
}


def demo(
    output: Output,
    homes: Annotated[int, Option(metavar="N", min=40)] = 400,
    days: Annotated[int, Option(metavar="N", min=120)] = 365,
    seed: Annotated[int, Option(metavar="N", min=0)] = 0,
) -> None:
    """Run `loadflock demo`."""
    folders = {name: output.out / name for name in _JOBS} | {"segment": output.out}
    for name, job in _JOBS.items():
        replace(output, out=folders[name]).prepare(getattr(loadflock, job))
    data = output.out / "data"
    with progress.stage(Phrase("demo.inventing")):
        invented = loadflock.demo_homes(homes, days, seed, lang=output.lang)
        paths = *invented.write(data), invented.write_last_month(data)
        invented.write_capacities(data)
        trial = invented.trial(seed, output.lang).write(data)
    saved = {
        job: loadflock.save(result, folders[job], output.lang, single_file=output.single_file)
        for job, result in _jobs(output.out, trial, *paths)
    }
    output.say(Phrase("demo.invented", homes=homes, days=days, folder=data))
    output.list_findings(saved["segment"].findings)
    output.say(Phrase("demo.open"))
    reports = {job: str(folder / "report.html") for job, folder in folders.items()}
    for job, path in reports.items():
        output.say(Phrase(f"demo.{job}", path=path.ljust(max(map(len, reports.values())))))
    output.say(Phrase("demo.next"))


def _jobs(
    out: Path,
    trial: Sequence[Path],
    readings: Path,
    weather_file: Path,
    customers: Path,
    last_month: Path,
) -> Iterator[tuple[str, Any]]:
    from loadflock.meters.demo import COUNTRY

    days = loadflock.read_meters(readings, customers=customers)
    weather = loadflock.read_weather(weather_file)
    segments = loadflock.segment(days, weather=weather, country=COUNTRY, tariff="fujian-tiers")
    yield "segment", segments
    shared: dict[str, Any] = {"model": segments, "weather": weather}
    month = loadflock.read_meters(last_month, customers=customers)
    yield "assign", loadflock.assign(month, previous_assignments=segments, **shared)
    proposed = ["time-of-use", "night", "demand-charge"]
    in_trial = loadflock.read_meters(trial[0], customers=trial[2])
    response = loadflock.evaluate_events(in_trial, trial[1], control="group=control", **shared)
    yield "evaluate", response
    is_clear = response.overall["high_share"][0] < 0  # a few homes may show nothing
    measured: dict[str, Any] = shared | {"response": response if is_clear else None}
    yield "tariff", loadflock.compare_tariffs(days, "fujian-tiers", proposed, **measured)
    yield "design", loadflock.design_tariff(days, "fujian-tiers", max_losers=0.2, **measured)
    yield "target", loadflock.rank_targets(days, target_kw=days.meters.height / 20, **measured)
    yield "forecast", loadflock.forecast(days, **shared)
    yield "areas", loadflock.assess_areas(days, readings.with_name("capacities.csv"), **shared)
    k = len(segments.segments)
    yield "compare", loadflock.compare_methods(out / "assignments.csv", k, runs=3)
