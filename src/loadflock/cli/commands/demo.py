"""`loadflock demo`."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import loadflock
from loadflock import progress
from loadflock.cli.options.shared import Output
from loadflock.errors import InputError
from loadflock.language import Language, Phrase

# Each subfolder, and the function whose result goes there.
_JOBS = {
    "segment": "segment",
    "import": "import_meters",
    "assign": "assign",
    "home": "describe_home",
    "tariff": "compare_tariffs",
    "design": "design_tariff",
    "target": "rank_targets",
    "evaluate": "evaluate_events",
    "forecast": "forecast",
    "areas": "assess_areas",
    "registers": "segment",
    "bills": "segment",
    "compare": "compare_methods",
}
_IMPORTED = ("readings.csv", "next_month.csv")
Results = Iterator[tuple[str, Any]]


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
        trial = _invent(data, homes, days, seed, output.lang)
    saved = {
        job: loadflock.save(result, folders[job], output.lang, single_file=output.single_file)
        for job, result in _jobs(output.out, data, trial)
    }
    output.say(Phrase("demo.invented", homes=homes, days=days, folder=data))
    output.list_findings(saved["segment"].findings)
    output.say(Phrase("demo.open"))
    reports = {job: str(folder / "report.html") for job, folder in folders.items()}
    for job, path in reports.items():
        output.say(Phrase(f"demo.{job}", path=path.ljust(max(map(len, reports.values())))))
    output.say(Phrase("demo.next"))


def _invent(data: Path, homes: int, days: int, seed: int, lang: Language) -> Sequence[Path]:
    """Write the data, and return the files of the trial."""
    invented = loadflock.demo_homes(homes, days, seed, lang=lang)
    _clear_store(data / "store")
    invented.write(data)
    invented.write_last_month(data)
    invented.write_next_month(data)
    invented.write_coarser(data, lang)
    invented.write_capacities(data)
    return invented.trial(seed, lang).write(data)


def _clear_store(store: Path) -> None:
    """Remove an earlier demo's store, but none that holds anything of the user's."""
    from loadflock.meters.store.folder import Folder
    from loadflock.tables.writing.manifest import origin_of, read_manifest

    if not store.exists():
        return
    imported = [Path(name).name for each in loadflock.list_imports(store)["files"] for name in each]
    # Users call their own files readings.csv too, but those do not lie here in our manifest.
    origins = {origin_of(store.with_name(name), read_manifest(store.parent)) for name in imported}
    is_ours = tuple(imported) == _IMPORTED[: len(imported)] and origins <= {"ours"}
    if not is_ours or Folder(store).holds_other_files():
        raise InputError(Phrase("demo.store_in_use", path=store))
    shutil.rmtree(store)


def _jobs(out: Path, data: Path, trial: Sequence[Path]) -> Results:
    from loadflock.meters.demo import COUNTRY

    store, weather = data / "store", loadflock.read_weather(data / "weather.csv")
    known: dict[str, Any] = {"customers": data / "customers.csv"}
    loadflock.import_meters(data / _IMPORTED[0], store, weather=weather, **known)
    days = loadflock.open_store(store)
    segments = loadflock.segment(days, country=COUNTRY, tariff="fujian-tiers")
    yield "segment", segments
    one = segments.assignments.sort("likely_car", "id", descending=True, nulls_last=True)["id"][0]
    yield "home", loadflock.describe_home(days, one, run=segments, tariff=["fujian-tiers", "night"])
    yield from _planning(days, data, trial, {"model": segments, "weather": weather})
    k = len(segments.segments)
    for job, name in {"registers": "rate_registers.csv", "bills": "monthly_bills.csv"}.items():
        coarser = loadflock.read_meters(data / name, **known)
        yield job, loadflock.segment(coarser, weather=weather, country=COUNTRY, k=k)
    yield "compare", loadflock.compare_methods(out / "assignments.csv", k, runs=3)
    yield from _next_month(days, data, segments)


def _planning(days: Any, data: Path, trial: Sequence[Path], shared: dict[str, Any]) -> Results:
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
    yield "areas", loadflock.assess_areas(days, data / "capacities.csv", **shared)


def _next_month(days: Any, data: Path, segments: Any) -> Results:
    """Score the last month, then import and score the next: it takes two to confirm a move."""
    store, last = data / "store", days.last_date.item()
    earlier = loadflock.assign(
        days.select(first_date=last - timedelta(30)), segments, previous_assignments=segments
    )
    weather = data / "next_weather.csv"
    yield "import", loadflock.import_meters(data / _IMPORTED[1], store, weather=weather)
    month = loadflock.open_store(store, first_date=last + timedelta(1))
    yield "assign", loadflock.assign(month, segments, previous_assignments=earlier)
