"""`loadflock segment`, `assign` and `rename`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import loadflock
from loadflock.cli.options import shared
from loadflock.cli.options.shared import Fitting, MeterJob, option
from loadflock.errors import InputError
from loadflock.language import Phrase

_SETS = "basic, weather, daily, tiers, extended, shape, or names separated by commas."
_TARIFF = option("T", "The tariff in force: shows what each segment pays, and sets the tiers.")
_EARLIER_RUN = option(
    "DIR|CSV", "An earlier run's folder. Homes then change segment only on lasting evidence."
)


@dataclass
class Features:
    features: str | None = option("SET", _SETS, "basic; daily for daily totals")
    country: str | None = shared.COUNTRY
    peak_window: str | None = option("HH:MM-HH:MM", "For peak_share.", "08:00-20:00")
    valley_window: str | None = option("HH:MM-HH:MM", "For valley_share.", "23:00-07:00")


def segment(
    fitting: Fitting,
    features: Features,
    job: MeterJob,
    tariff: str | None = _TARIFF,
    previous: Path | None = shared.PREVIOUS,
    previous_assignments: Path | None = _EARLIER_RUN,
) -> None:
    """Divide homes into named segments, with a report and a model for next month.

    \b
    Examples:
      loadflock segment readings.csv --out out
      loadflock segment exports/ --features extended --weather weather.csv --country CN --lang zh
      loadflock segment readings.csv --k 4 --features shape
      loadflock segment this_year.csv --previous last_year/model.json --out this_year
    """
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
    model: Annotated[Path, Option("--model", metavar="MODEL", help="The model to score with.")],
    job: MeterJob,
    tariff: str | None = option("T", "The tariff in force, to show what each segment pays."),
    previous_assignments: Path | None = _EARLIER_RUN,
) -> None:
    """Place homes, or the rows of a table, in a saved model's segments. Says when to refit.

    \b
    Examples:
      loadflock assign july.csv --model out/model.json --previous-assignments out --out july
      loadflock assign august.csv --model out/model.json --previous-assignments july --out august
    """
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
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.json, or its folder.")],
    segment: Annotated[str, Argument(metavar="SEGMENT", help="Its number, or its present name.")],
    name: str | None = option("TEXT", "The new name."),
    advice: str | None = option("TEXT", "The new advice."),
    name_zh: str | None = option("TEXT", "Another name for Chinese reports."),
    advice_zh: str | None = option("TEXT", "Other advice for Chinese reports."),
    lang: Annotated[
        Literal["en", "zh"], Option(case_sensitive=False, help="Language of all that is said.")
    ] = "en",
) -> None:
    """Give a segment your own name or advice, for every later run.

    \b
    Examples:
      loadflock rename out 3 --name "Car owners" --advice "Offer the NightSaver plan."
      loadflock rename out/model.json 夜间用电型 --name-zh 电动车用户 --lang zh
    """
    from loadflock.segments.rewording import find_segment

    number = find_segment(loadflock.load_model(model), segment).number
    words = {"name": name, "advice": advice, "name_zh": name_zh, "advice_zh": advice_zh}
    new = find_segment(loadflock.rename_segment(model, number, **words), number)
    said = Phrase("segments.renamed", number=number, name=new.name.text, advice=new.advice.text)
    print(said.render(lang), Phrase("segments.renamed_next", path=model).render(lang), sep="\n")
