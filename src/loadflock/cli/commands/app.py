"""`loadflock app`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loadflock.cli.options.shared import Lang


def app(
    store: Annotated[Path | None, Argument(metavar="STORE")] = None,
    demo: Annotated[bool, Option("--demo")] = False,
    browser: Annotated[bool, Option()] = True,
    port: Annotated[int | None, Option(metavar="N", min=1, max=65535)] = None,
    lang: Lang = "en",
) -> None:
    """Run `loadflock app`."""
    from loadflock.app.server import serve

    serve(store, lang, is_demo=demo, port=port or 0, browser=browser)
