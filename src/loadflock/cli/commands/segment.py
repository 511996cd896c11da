"""`loadflock segment`."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.fitting import Fitting
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import Country, Previous, PreviousAssignments
from loadflock.cli.options.sources import MeterSource, WeatherSource


@dataclass
class Features:
    features: Annotated[
        str | None,
        Option(
            metavar="SET",
            help="basic, daily, tiers, extended, shape, or names separated by commas.  "
            "[default: basic; daily for daily totals]",
        ),
    ] = None
    country: Country = None
    peak_window: Annotated[
        str | None, Option(metavar="HH:MM-HH:MM", help="[default: 08:00-20:00]")
    ] = None
    valley_window: Annotated[
        str | None, Option(metavar="HH:MM-HH:MM", help="[default: 23:00-07:00]")
    ] = None
    tariff: Annotated[
        str | None,
        Option(metavar="T", help="Take the tier limits from this tariff.  [default: 200, 400 kWh]"),
    ] = None

    def settings(self, config: Config) -> dict[str, Any]:
        """The keys of the table [features]."""
        given = dict(vars(self))
        if tariff := given.pop("tariff"):
            from loadflock.planning.tariffs.loading import load_tariff

            given["tier_limits_kwh"] = load_tariff(tariff).monthly_tier_limits_kwh()
        return config.table("features", **given)


def segment(
    source: MeterSource,
    output: Output,
    fitting: Fitting,
    features: Features,
    weather: WeatherSource,
    config: Config,
    previous: Previous = None,
    previous_assignments: PreviousAssignments = None,
) -> None:
    """Divide homes into named segments, with a report and a model for next month.

    \b
    Examples:
      loadflock segment readings.csv --out out
      loadflock segment exports/ --features extended --weather weather.csv --country CN --lang zh
      loadflock segment readings.csv --k 4 --features shape
      loadflock segment this_year.csv --previous last_year/model.json --out this_year
    """
    from loadflock.households import api
    from loadflock.households.fitting import SegmentSettings
    from loadflock.segments.migration import load_assignments
    from loadflock.segments.model import load_model

    # All that can be refused is looked at before the readings, which may take minutes.
    settings = features.settings(config) | fitting.settings(config)
    model = load_model(previous) if previous else None
    SegmentSettings.following(model, settings)
    earlier = load_assignments(previous_assignments) if previous_assignments else None
    inputs = (weather.weather, source.customers)
    output.prepare("segment", *source.files, *inputs)
    temperatures = weather.read(source, config)
    result = api.segment(
        source.read(config),
        weather=temperatures,
        previous=model,
        previous_assignments=earlier,
        **settings,
    )
    output.save(result)
