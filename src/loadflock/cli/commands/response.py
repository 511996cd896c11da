"""`loadflock target` and `evaluate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import loadflock
from loadflock.cli.options.shared import MeterJob, Planning, option
from loadflock.errors import InputError
from loadflock.language import Phrase


@dataclass
class Measured:
    response: str | None = option("FILE")
    response_kind: str | None = option("KIND")


def response_keywords(settings: dict[str, Any], job: MeterJob, *, priced: bool) -> dict[str, Any]:
    """Take `response` out of a command's settings, and return it read, as a keyword."""
    from loadflock.planning.events.response import read_response

    if (source := settings.pop("response", None)) is None:
        return {}
    kind = settings.pop("response_kind", None)
    encoding = job.source.options(job.config).get("encoding")
    return {"response": read_response(source, kind and str(kind), priced=priced, encoding=encoding)}


@dataclass
class Targeting:
    target_kw: float | None = option("KW")
    chance: float | None = option("LEVEL")
    programme: str | None = option("price|direct-control", default="price")
    hold_back: float | None = option("SHARE", default=0)
    exclude: str | None = option("FILE")
    by: str | None = option("system|area")
    peak_hours: int | None = option("N")
    window: str | None = option("17:00-21:00")
    shed_share: float | None = option("SHARE")
    fall_back: Annotated[bool | None, Option()] = None


def target(targeting: Targeting, measured: Measured, planning: Planning, job: MeterJob) -> None:
    """Run `loadflock target`."""
    from loadflock.planning.targets.exclusions import read_exclusions
    from loadflock.planning.targets.settings import TargetSettings

    settings = job.config.table("target", targeting, measured, planning)
    listed = settings.pop("exclude", None)
    response = response_keywords(settings, job, priced=False)
    TargetSettings.check(settings, loadflock.rank_targets)
    list_file = listed if isinstance(listed, str) else None
    exclude = read_exclusions(listed, job.source.options(job.config).get("encoding"))
    job.run(loadflock.rank_targets, list_file, exclude=exclude, **response, **settings)


@dataclass
class Evaluating:
    control: Annotated[list[str] | None, Option(metavar="FILE|COLUMN=VALUE")] = None
    baseline: str | None = option("NAME", default="like-days")
    rebound_hours: float | None = option("HOURS", default=3)


def evaluate(
    events: Annotated[Path, Option(metavar="FILE")],
    evaluating: Evaluating,
    planning: Planning,
    job: MeterJob,
) -> None:
    """Run `loadflock evaluate`."""
    from loadflock.planning.events.api import EvaluateSettings

    settings = job.config.table("evaluate", evaluating, planning)
    control = settings.pop("control", None) or []
    options = job.source.options(job.config)
    EvaluateSettings.check(settings, loadflock.evaluate_events)
    keys = "timezone", "date_order", "decimal", "encoding"
    listed = loadflock.read_events(events, **{key: options.get(key) for key in keys})
    named = [control] if isinstance(control, str) else control
    job.output.prepare(loadflock.evaluate_events, events, *named)
    job.run(
        loadflock.evaluate_events, events=listed, control=_control(named, job, settings), **settings
    )


def _control(named: list[str], job: MeterJob, settings: dict[str, Any]) -> Any:
    """Read the control group's files as the treated homes' are read, or pass on its column."""
    from loadflock.planning.labels import names_a_column

    if not named or (len(named) == 1 and names_a_column(named[0])):
        return named[0] if named else None
    if any(map(names_a_column, named)):
        raise InputError(Phrase("events.one_control"))
    files = list(map(Path, named))
    model = settings.get("model") and loadflock.load_model(settings["model"])
    try:
        return job.read(files, model)
    except InputError as error:
        if error.code != "reading.wrong_customers":
            raise
    return job.read(files, model, customers=None)  # the table lists the treated homes only
