"""The options that say how to fit segments."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option

from loadflock.cli.options.config import Config
from loadflock.cli.options.shared import Device, Fuzziness, Scaling, Seed


@dataclass
class Fitting:
    k: Annotated[
        str | None, Option(metavar="N|auto", help="Number of segments.  [default: auto]")
    ] = None
    k_min: Annotated[int | None, Option(metavar="N", help="Fewest for auto.  [default: 2]")] = None
    k_max: Annotated[int | None, Option(metavar="N", help="Most for auto.  [default: 8]")] = None
    m: Fuzziness = None
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="pso-fcm, fcm, kmeans, entropy, noise, kernel, graph or gk.  [default: pso-fcm]",
        ),
    ] = None
    scaling: Scaling = None
    seed: Seed = None
    device: Device = None

    def settings(self, config: Config) -> dict[str, Any]:
        """The keys of the table [clustering], with the table [swarm] as `swarm`."""
        return config.table("clustering", **asdict(self), swarm=config.table("swarm") or None)
