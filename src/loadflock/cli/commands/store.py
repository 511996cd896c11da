"""`loadflock import`, `imports`, `undo` and `erase`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import loadflock
from loadflock.cli.options.config import Config
from loadflock.cli.options.shared import Output
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.language import Phrase, phrases_of

phrase = phrases_of("store")

StoreFolder = Annotated[Path, Argument(metavar="STORE", help="The store's folder.")]
Lang = Annotated[Literal["en", "zh"], Option(case_sensitive=False, help="Language of the text.")]
_FILES_SHOWN = 3


@dataclass
class Exports(MeterSource):
    """As for any command, but an import may bring only customers or weather."""

    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="Meter exports, or folders of them."),
    ] = field(default=None)  # type: ignore[assignment]


def import_(
    into: Annotated[
        Path, Option(metavar="STORE", help="The store's folder. It is made if need be.")
    ],
    weather: WeatherSource,
    output: Output,
    config: Config,
    source: Exports,
    readmit: Annotated[
        list[str] | None, Option(metavar="ID", help="An erased customer who may come back.")
    ] = None,
) -> None:
    """Read meter files into a store, which every other command then takes in their place.

    A later import adds to the store, and corrects the readings that it covers. Files that the store
    holds already are passed over.

    \b
    Examples:
      loadflock import 2025/ --into store --customers customers.csv --weather weather.csv
      loadflock import january.csv --into store
      loadflock import --into store --weather weather.csv
      loadflock segment store --from 2025-07 --where area=A1
    """
    output.prepare(loadflock.import_meters, *source.files or (), source.customers, weather.weather)
    keywords: dict[str, Any] = source.arguments(config) | {"weather": weather.read(source, config)}
    output.save(loadflock.import_meters(source.files, into, readmit=readmit or (), **keywords))


def imports(
    store: StoreFolder,
    verify: Annotated[bool, Option("--verify", help="Check every file for damage.")] = False,
    lang: Lang = "en",
) -> None:
    """Show what a store holds, and list its imports.

    \b
    Examples:
      loadflock imports store
      loadflock imports store --verify
    """
    from loadflock.report.pages.imports import contents

    summary = loadflock.describe_store(store, verify=verify)
    for sentence in [*contents(summary), *([phrase("verified")] if verify else [])]:
        print(sentence.render(lang))
    for row in loadflock.list_imports(store).iter_rows(named=True):
        print(f"\n{row['number']:>3}  {row['time'].astimezone():%Y-%m-%d %H:%M}")
        print("\n".join(f"     {line.render(lang)}" for line in _lines(row)))


def _lines(row: dict[str, Any]) -> Iterator[Phrase]:
    if row["is_undone"]:
        yield phrase("was_undone")
    if files := row["files"]:
        names = [*files[:_FILES_SHOWN], *(["…"] if len(files) > _FILES_SHOWN else [])]
        yield phrase("listed_files", count=len(files), names=names)
    if row["first_date"]:
        yield phrase(
            "listed_homes", count=row["homes"], first=row["first_date"], last=row["last_date"]
        )
    for kind in ("days", "bills"):
        if (counts := (row[f"{kind}_added"], row[f"{kind}_corrected"])) != (0, 0):
            yield phrase(f"listed_{kind}", added=counts[0], corrected=counts[1])
    yield from (phrase(f"took_{table}") for table in row["tables"])


def undo(
    store: StoreFolder,
    number: Annotated[
        int | None, Argument(metavar="NUMBER", help="As `imports` lists it. By default the latest.")
    ] = None,
    lang: Lang = "en",
) -> None:
    """Take an import back out of a store, and restore what it corrected.

    \b
    Examples:
      loadflock undo store
      loadflock undo store 7
    """
    from loadflock.report.pages.imports import contents

    print(phrase("undone", number=loadflock.undo_import(store, number)).render(lang))
    print(next(contents(loadflock.describe_store(store))).render(lang))


def erase(
    store: StoreFolder,
    ids: Annotated[list[str], Argument(metavar="ID", help="The customers' ids.")],
    lang: Lang = "en",
) -> None:
    """Erase customers from a store for good. Later imports leave them out.

    \b
    Examples:
      loadflock erase store 3501000042
    """
    print(phrase("erased", ids=loadflock.erase_customers(store, ids)).render(lang))
