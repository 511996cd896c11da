"""`loadflock segment`."""

from dataclasses import dataclass
from pathlib import Path

from loadflock.cli.options.config import Config
from loadflock.cli.options.output import Output
from loadflock.cli.options.shared import COUNTRY, PREVIOUS, PREVIOUS_ASSIGNMENTS, Fitting, option
from loadflock.cli.options.sources import MeterSource, WeatherSource

_SETS = "basic, daily, tiers, extended, shape, or names separated by commas."


@dataclass
class Features:
    features: str | None = option("SET", _SETS, "basic; daily for daily totals")
    country: str | None = COUNTRY
    peak_window: str | None = option("HH:MM-HH:MM", "For peak_share.", "08:00-20:00")
    valley_window: str | None = option("HH:MM-HH:MM", "For valley_share.", "23:00-07:00")


def segment(
    source: MeterSource,
    output: Output,
    fitting: Fitting,
    features: Features,
    weather: WeatherSource,
    config: Config,
    tariff: str | None = option("T", "Take the tier limits from this tariff.", "200, 400 kWh"),
    previous: Path | None = PREVIOUS,
    previous_assignments: Path | None = PREVIOUS_ASSIGNMENTS,
) -> None:
    """Divide homes into named segments, with a report and a model for next month.

    \b
    Examples:
      loadflock segment readings.csv --out out
      loadflock segment exports/ --features extended --weather weather.csv --country CN --lang zh
      loadflock segment readings.csv --k 4 --features shape
      loadflock segment this_year.csv --previous last_year/model.json --out this_year
    """
    import loadflock
    from loadflock.households.api import SegmentSettings
    from loadflock.segments.changes import load_assignments

    # All that can be refused is looked at before the readings, which may take minutes.
    limits = loadflock.load_tariff(tariff).monthly_tier_limits_kwh() if tariff else None
    settings = config.table("features", features, tier_limits_kwh=limits) | fitting.settings(config)
    model = loadflock.load_model(previous) if previous else None
    SegmentSettings.following(model, settings)
    settings |= {"previous": model, "previous_assignments": load_assignments(previous_assignments)}
    output.prepare(
        loadflock.HouseholdSegmentation, *source.files, weather.weather, source.customers
    )
    temperatures = weather.read(source, config)
    output.save(loadflock.segment(source.read(config), weather=temperatures, **settings))
