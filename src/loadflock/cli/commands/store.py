"""`loadflock import`, `imports`, `undo` and `erase`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import loadflock
from loadflock.cli.options.config import Config
from loadflock.cli.options.shared import Lang, Output
from loadflock.cli.options.sources import MeterSource, WeatherSource
from loadflock.language import Phrase, phrases_of

phrase = phrases_of("store")

StoreFolder = Annotated[Path, Argument(metavar="STORE")]
_FILES_SHOWN = 3


@dataclass
class Exports(MeterSource):
    """As for any command, but an import may bring only customers or weather."""

    files: Annotated[list[Path] | None, Argument(metavar="FILE")] = field(default=None)  # type: ignore[assignment]


def import_(
    into: Annotated[Path, Option(metavar="STORE")],
    weather: WeatherSource,
    output: Output,
    config: Config,
    source: Exports,
    readmit: Annotated[list[str] | None, Option(metavar="ID")] = None,
) -> None:
    """Run `loadflock import`."""
    output.prepare(loadflock.import_meters, *source.files or (), source.customers, weather.weather)
    keywords: dict[str, Any] = source.arguments(config) | {"weather": weather.read(source, config)}
    output.save(loadflock.import_meters(source.files, into, readmit=readmit or (), **keywords))


def imports(
    store: StoreFolder,
    verify: Annotated[bool, Option("--verify")] = False,
    lang: Lang = "en",
) -> None:
    """Run `loadflock imports`."""
    from loadflock.report.pages.store import contents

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
    number: Annotated[int | None, Argument(metavar="NUMBER")] = None,
    lang: Lang = "en",
) -> None:
    """Run `loadflock undo`."""
    from loadflock.report.pages.store import contents

    print(phrase("undone", number=loadflock.undo_import(store, number)).render(lang))
    print(next(contents(loadflock.describe_store(store))).render(lang))


def erase(
    store: StoreFolder,
    ids: Annotated[list[str], Argument(metavar="ID")],
    lang: Lang = "en",
) -> None:
    """Run `loadflock erase`."""
    print(phrase("erased", ids=loadflock.erase_customers(store, ids)).render(lang))
