"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Seed = Annotated[int | None, Option(metavar="N", help="Random seed.  [default: 0]")]
Fuzziness = Annotated[
    str | None, Option(metavar="M|auto", help="Fuzziness, above 1.  [default: auto]")
]
Device = Annotated[str | None, Option(metavar="cpu|cuda", help="Where to fit.  [default: cpu]")]
Scaling = Annotated[
    str | None, Option(metavar="zscore|minmax|robust|none", help="How to scale the features.")
]
Country = Annotated[
    str | None, Option(metavar="CODE", help="Holidays and seasons, such as CN, GB or AU-NSW.")
]
Previous = Annotated[
    Path | None,
    Option(metavar="MODEL", help="Refit, keeping this model's numbers, names and colours."),
]
PreviousAssignments = Annotated[
    Path | None,
    Option(metavar="CSV", help="An earlier run's assignments.csv, to count who has moved."),
]
