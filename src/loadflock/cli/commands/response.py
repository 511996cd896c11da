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
    response: str | None = option("FILE", "Measured: effects.csv from evaluate, or its folder.")
    response_kind: str | None = option("KIND", "Which of its events to go by.", "the deepest cut")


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
    target_kw: float | None = option("KW", "Select homes until their promise reaches this.")
    chance: float | None = option("LEVEL", "Select enough to reach it with this chance.")
    programme: str | None = option("price|direct-control", "How homes are asked.", "price")
    hold_back: float | None = option("SHARE", "Held back at random as a control group.", 0)
    exclude: str | None = option("FILE", "Ids that must not be approached.")
    by: str | None = option("system|area", "Whose peak to relieve. Areas need --customers.")
    peak_hours: int | None = option("N", "How many hours count as peak.", "2% of them")
    window: str | None = option("17:00-21:00", "Look for peaks only at these times.")
    shed_share: float | None = option(
        "SHARE", "Assumed share of load above base that goes.", "a cautious one"
    )
    fall_back: Annotated[
        bool | None, Option(help="Allow for the best homes falling back. On by default.")
    ] = None


def target(targeting: Targeting, measured: Measured, planning: Planning, job: MeterJob) -> None:
    """Rank homes for demand response, and say how many to call.

    \b
    Examples:
      loadflock target readings.csv --target-kw 20 --hold-back 0.2 --exclude medical.csv
      loadflock target readings.csv --target-kw 20 --response out/evaluate --model out/model.json
      loadflock target readings.csv --target-kw 50 --programme direct-control --weather weather.csv
      loadflock target readings.csv --customers customers.csv --by area --target-kw 2
    """
    from loadflock.planning.targets.exclusions import read_exclusions
    from loadflock.planning.targets.settings import TargetSettings

    settings = job.config.table("target", targeting, measured, planning)
    listed = settings.pop("exclude", None)
    response = response_keywords(settings, job, priced=False)
    TargetSettings.check(settings, loadflock.rank_targets)
    list_file = listed if isinstance(listed, str) else None
    exclude = read_exclusions(listed, job.source.options(job.config).get("encoding"))
    job.run(loadflock.rank_targets, list_file, exclude=exclude, **response, **settings)


_CONTROL = "Readings of homes that had no events; may be repeated. Or COLUMN=VALUE of --customers."


@dataclass
class Evaluating:
    control: Annotated[list[str] | None, Option(metavar="FILE|COLUMN=VALUE", help=_CONTROL)] = None
    baseline: str | None = option("NAME", "Or 10-of-10, high-4-of-5 and the like.", "like-days")
    rebound_hours: float | None = option("HOURS", "Before and after an event.", 3)


def evaluate(
    events: Annotated[
        Path, Option(metavar="FILE", help="start, end, kind; perhaps price, usual_price.")
    ],
    evaluating: Evaluating,
    planning: Planning,
    job: MeterJob,
) -> None:
    """Measure what demand-response events or a price trial delivered.

    \b
    Examples:
      loadflock evaluate treated.csv --events events.csv --control others.csv
      loadflock evaluate readings.csv --events events.csv --customers c.csv --control group=control
      loadflock evaluate readings.csv --events events.csv --weather weather.csv --country CN
    """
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
