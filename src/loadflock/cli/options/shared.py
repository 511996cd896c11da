"""Options that several commands share. An option's name is that of the job's keyword."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.sources import MeterSource, WeatherSource

if TYPE_CHECKING:
    from loadflock.settings import Settings


def option(metavar: str | None, help: str, default: object = None) -> Any:
    """Declare an option that is None unless given, so that a settings file may give it.

    `default` is only shown. A test holds it to the job's own.
    """
    shown = help if default is None else f"{help}  [default: {default}]"
    return Option(None, metavar=metavar, help=shown)


SEED = option("N", "Random seed.", 0)
FUZZINESS = option("M|auto", "Fuzziness, above 1.", "auto")
DEVICE = option("cpu|cuda", "Where to fit.", "cpu")
SCALING = option("zscore|minmax|robust|none", "How to scale the features.")
COUNTRY = option("CODE", "Holidays and seasons, such as CN, GB or AU-NSW.")
PREVIOUS = option("MODEL", "Refit, keeping this model's numbers, names and colours.")
PREVIOUS_ASSIGNMENTS = option("CSV", "An earlier run's assignments.csv, to count who has moved.")
_METHODS = "pso-fcm, fcm, kmeans, entropy, noise, kernel, graph or gk."


@dataclass
class Fitting:
    """How `segment` and `cluster` fit."""

    k: str | None = option("N|auto", "Number of segments.", "auto")
    k_min: int | None = option("N", "Fewest for auto.", 2)
    k_max: int | None = option("N", "Most for auto.", 8)
    m: str | None = FUZZINESS
    method: str | None = option("NAME", _METHODS, "pso-fcm")
    scaling: str | None = SCALING
    seed: int | None = SEED
    device: str | None = DEVICE

    def settings(self, config: Config) -> dict[str, Any]:
        """Return the keys of the table [clustering], with the table [swarm] as `swarm`."""
        return config.table("clustering", self, swarm=config.table("swarm") or None)


@dataclass
class Planning:
    """Where a job on meters gets its segments and its calendar."""

    model: str | None = option("FILE", "model.json from segment. Without it, segments are fitted.")
    k: str | None = option("N|auto", "Segments to fit without a model; 1 for none.", "auto")
    m: str | None = FUZZINESS
    seed: int | None = SEED
    device: str | None = DEVICE
    country: str | None = COUNTRY


def planning_arguments(
    settings: dict[str, Any],
    checked_by: "type[Settings]",
    source: MeterSource,
    weather: WeatherSource,
    config: Config,
) -> dict[str, Any]:
    """Return all that a job on meters takes. The meters are read last, so mistakes show early."""
    from loadflock.segments.model import load_model

    path = settings.pop("model", None)
    checked_by.parse(settings)
    model = load_model(str(path)) if path else None
    temperatures = weather.read(source, config)
    return settings | {"model": model, "weather": temperatures, "days": source.read(config)}
