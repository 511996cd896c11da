"""The one place where what a user names becomes a day table: files, frames or a store."""

import inspect
from collections.abc import Callable
from functools import WRAPPER_ASSIGNMENTS, wraps
from typing import Any, ParamSpec, TypeVar

from loadflock.errors import warn
from loadflock.language import Phrase, setting_text
from loadflock.meters import selection
from loadflock.meters.days import DayTable
from loadflock.meters.reading import pipeline
from loadflock.meters.reading.options import LayoutOptions, ReadOptions
from loadflock.meters.store.api import open_store
from loadflock.meters.store.folder import is_store
from loadflock.meters.store.opening import Store
from loadflock.meters.views import MeterData
from loadflock.tables import read_table

P = ParamSpec("P")
R = TypeVar("R")

_PART = ("where", "first_date", "last_date")


def open_source(source: Any, needs_local_time: bool, **keywords: Any) -> MeterData:
    """Read `source` with the keywords of `read_meters`."""
    alone = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if isinstance(alone, Store) or is_store(alone):
        return _from_store(alone.path if isinstance(alone, Store) else alone, keywords)
    where, *dates = (keywords.pop(name) for name in _PART)
    selection.conditions(where), selection.date_range(*dates)  # refused before the long work
    return pipeline.read(source, needs_local_time, **keywords).select(where, *dates)


def _from_store(path: Any, keywords: dict[str, Any]) -> Store:
    """A store has been read already. Options that ask for another reading are pointed out."""
    options, customers = ReadOptions.picked_from(keywords), keywords["customers"]
    table = None if customers is None else read_table(customers, encoding=options.encoding).frame
    own = {name: keywords[name] for name in (*_PART, "cleaning", "scheduler", "work_folder")}
    store = open_store(path, customers=table, **own)
    # The last three also say how to read a weather or customer file.
    of_meters = LayoutOptions.model_fields.keys() - {"encoding", "date_order", "sheet"}
    given = options.model_dump(mode="json", include=of_meters, exclude_none=True)
    for name, value in given.items():
        if all(found.choices.get(name) != value for found in store.plan.inputs):
            warn(Phrase("store.option_unused", option=setting_text(name, value)))
    return store


def takes_store(job: Callable[P, R]) -> Callable[P, R]:
    """Let a job on `days` take a store's path for them, and the store's weather if given none."""
    signature = inspect.signature(job)

    @wraps(job, (*WRAPPER_ASSIGNMENTS, "__kwdefaults__"))
    def with_store(*positional: P.args, **keywords: P.kwargs) -> R:
        call = signature.bind(*positional, **keywords)
        if is_store(days := call.arguments["days"]):
            days = call.arguments["days"] = open_store(days)
        lacks_weather = "weather" in signature.parameters and call.arguments.get("weather") is None
        if lacks_weather and isinstance(days, DayTable):
            call.arguments["weather"] = days.weather
        return job(*call.args, **call.kwargs)

    return with_store
