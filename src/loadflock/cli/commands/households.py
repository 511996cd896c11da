"""`loadflock segment`, `assign` and `rename`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import loadflock
from loadflock.cli.options import shared
from loadflock.cli.options.shared import Fitting, Lang, MeterJob, option
from loadflock.errors import InputError
from loadflock.language import Phrase

_TARIFF = option("TARIFF")
_EARLIER_RUN = option("DIR|CSV")


@dataclass
class Features:
    features: str | None = option("SET")
    country: str | None = shared.COUNTRY
    peak_window: str | None = option("HH:MM-HH:MM", default="08:00-20:00")
    valley_window: str | None = option("HH:MM-HH:MM", default="23:00-07:00")


def segment(
    fitting: Fitting,
    features: Features,
    job: MeterJob,
    tariff: str | None = _TARIFF,
    previous: Path | None = shared.PREVIOUS,
    previous_assignments: Path | None = _EARLIER_RUN,
) -> None:
    """Run `loadflock segment`."""
    from loadflock.households.api import SegmentSettings

    # All that can be refused is looked at before the readings, which may take minutes.
    plan = loadflock.load_tariff(tariff) if tariff else None
    limits = plan.monthly_tier_limits_kwh() if plan and plan.tiers else None
    settings = job.config.table("features", features, tier_limits_kwh=limits)
    settings |= fitting.settings(job.config)
    model = loadflock.load_model(previous) if previous else None
    SegmentSettings.following(model, settings)
    earlier = _earlier_run(previous_assignments, job)
    job.run(
        loadflock.segment, previous=model, previous_assignments=earlier, tariff=plan, **settings
    )


def _earlier_run(source: Path | None, job: MeterJob) -> object:
    from loadflock.households.memory import load_earlier_run, refuse_to_forget

    if source is None:
        refuse_to_forget(job.output.out)
    return load_earlier_run(source)


def assign(
    model: Annotated[Path, Option("--model", metavar="MODEL")],
    job: MeterJob,
    tariff: str | None = option("TARIFF"),
    previous_assignments: Path | None = _EARLIER_RUN,
) -> None:
    """Run `loadflock assign`."""
    from loadflock.table_options import TableOptions

    frozen, files = loadflock.load_model(model), job.source.files
    if frozen.source == "meters":
        plan = loadflock.load_tariff(tariff) if tariff else None
        earlier = _earlier_run(previous_assignments, job)
        job.run(loadflock.assign, model=frozen, previous_assignments=earlier, tariff=plan)
        return
    if tariff:
        raise InputError(Phrase("homes.tariff_needs_meters"))
    if len(files) > 1:
        raise InputError(Phrase("tables.one_table", count=len(files)))
    job.output.prepare(loadflock.assign_table, *files, has_model=True)
    options = TableOptions.among(job.config.table("table") | job.source.options(job.config))
    options["previous_assignments"] = previous_assignments
    job.output.save(loadflock.assign_table(files[0], frozen, **options))


def rename(
    model: Annotated[Path, Argument(metavar="MODEL")],
    segment: Annotated[str, Argument(metavar="SEGMENT")],
    name: str | None = option("TEXT"),
    advice: str | None = option("TEXT"),
    name_zh: str | None = option("TEXT"),
    advice_zh: str | None = option("TEXT"),
    lang: Lang = "en",
) -> None:
    """Run `loadflock rename`."""
    from loadflock.segments.rewording import find_segment

    number = find_segment(loadflock.load_model(model), segment).number
    words = {"name": name, "advice": advice, "name_zh": name_zh, "advice_zh": advice_zh}
    new = find_segment(loadflock.rename_segment(model, number, **words), number)
    said = Phrase("segments.renamed", number=number, name=new.name.text, advice=new.advice.text)
    print(said.render(lang), Phrase("segments.renamed_next", path=model).render(lang), sep="\n")
