"""What tariff, target and forecast share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.shared import Country, Device, Fuzziness, Seed
from loadflock.cli.options.sources import MeterSource, WeatherSource

if TYPE_CHECKING:
    from loadflock.settings import Settings


@dataclass
class Planning:
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="model.json from segment. Without it, segments are fitted."),
    ] = None
    k: Annotated[
        str | None,
        Option(metavar="N|auto", help="Segments to fit without a model; 1 for none."),
    ] = None
    m: Fuzziness = None
    seed: Seed = None
    device: Device = None
    country: Country = None

    def arguments(
        self,
        settings: dict[str, Any],
        checked_by: "type[Settings]",
        source: MeterSource,
        weather: WeatherSource,
        config: Config,
    ) -> dict[str, Any]:
        """All that the job takes. The meters are read last, so that any mistake shows early."""
        from loadflock.segments.model import load_model

        given = {key: value for key, value in asdict(self).items() if value is not None}
        settings = settings | given
        path = settings.pop("model", None)
        checked_by.parse(settings)
        return settings | {
            "model": load_model(str(path)) if path else None,
            "weather": weather.read(source, config),
            "days": source.read(config),
        }
