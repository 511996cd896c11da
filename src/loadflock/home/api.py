"""`describe_home`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from loadflock.errors import InputError, warn
from loadflock.home.placing import HISTORY, Placed, RunSource
from loadflock.home.results import HomeDescription
from loadflock.home.usage import Use
from loadflock.households.api import assign, segment
from loadflock.households.recipe import recipe_of
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status
from loadflock.meters.calendar import Calendar
from loadflock.meters.days import DayTable
from loadflock.meters.features.support import checked_weather
from loadflock.meters.sources import takes_store
from loadflock.meters.traits.api import measure_traits, survey
from loadflock.planning.tariffs.currents import as_list
from loadflock.planning.tariffs.metering import bill_homes
from loadflock.planning.tariffs.tariff import Tariff, TariffSource, load_tariff
from loadflock.segments.model import ModelSource, load_model
from loadflock.tables.parsing.cells import loose_ids
from loadflock.tables.source import TableSource
from loadflock.tables.table import quoted

phrase = phrases_of("home")
# A page loads no more homes than this, so that its time does not grow with the store.
MOST_HOMES = 500
_LEAST_HOMES, _LEAST_PEERS = 100, 30


@takes_store
def describe_home(
    days: DayTable,
    home_id: str,
    *,
    run: RunSource | None = None,
    model: ModelSource | None = None,
    tariff: TariffSource | Sequence[TariffSource] | None = None,
    weather: TableSource | None = None,
    country: str | None = None,
) -> HomeDescription:
    """Describe one home: its load beside its segment's, why it is there, and its traits and bills.

    Parameters
    ----------
    days : DayTable or path
        A store, or the result of `read_meters`.
    home_id : str
        As in the readings. Case and leading zeros may differ.
    run : result or path, optional
        What `segment` or `assign` returned or saved. It gives the settled segment and the history.
    model : result, SegmentModel or path, optional
        Without a `run`, this places the home by these dates. A folder of `assign` needs it too.
        With neither, segments are fitted on up to 500 homes.
    tariff : tariff or list of tariffs, optional
        To bill each month under, as `load_tariff` takes them: first the one in force.
    weather : path or DataFrame, optional
        Temperatures, as `read_weather` takes or returns them.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    HomeDescription
        The home's `placement`, `months`, `trait_list`, `history` and `faults`.

    Examples
    --------
    >>> import loadflock
    >>> done = loadflock.import_meters(loadflock.demo_homes(40, 28).readings, "store")
    >>> year = loadflock.segment("store", k=4)
    >>> home = loadflock.describe_home("store", "00350001", run=year)
    >>> home.placement.segment.number == year.assignments["segment"][0]
    True
    """
    weather = checked_weather(days, weather)
    tariffs = [] if tariff is None else [load_tariff(each) for each in as_list(tariff)]
    home = _found(days.meters, str(home_id))
    id_ = home["id"]
    remarks: list[Phrase] = []
    placed = None if run is None else Placed.of(run, model)
    frozen = placed.model if placed else None if model is None else load_model(model)
    calendar = _calendar(country, recipe_of(frozen).settings if frozen else None)
    own, others = (
        _loaded(days, ids, home) for ids in ([id_], _company(days, id_, placed, frozen is None))
    )
    if placed is None and home["status"] in (Status.OK, Status.MONTHLY):
        placed = _placed_now(others, frozen, weather, country, remarks)
    is_whole = len(others.meters) == len(days.meters)
    basis: Any = "run" if run else "model" if frozen else "fitted" if is_whole else "fitted_on_some"
    nearby = others.buckets[0]()
    is_peer = np.isin(nearby.ids.astype(str), placed.peers_of(id_).to_list() if placed else [])
    use = Use(own.buckets[0](), own.dates, nearby, is_peer, calendar)
    bills = _bills(own, tariffs, calendar.country, remarks)
    traits, has_weather = _traits(own, others, weather, calendar, home)
    attributes = {} if own.customers is None else next(iter(own.customers.to_dicts()), {})
    of_others = {"selected"} if home["export_kwh"] else {"selected", "negative_readings"}
    return HomeDescription(
        id=id_,
        status=home["status"],
        resolution=home["resolution"],
        attributes={name: value for name, value in attributes.items() if name != "id"},
        first_date=use.days["date"][0],
        last_date=use.days["date"][-1],
        placement=placed.placement_of(id_, basis) if placed else None,
        peers=int(is_peer.sum()),
        days=use.days,
        months=use.months().with_columns(
            kwh.alias(f"bill_{n}") for n, (_, kwh) in enumerate(bills, 1)
        ),
        mean_days=tuple(use.mean_days()),
        load_kw=use.load_kw(),
        traits=traits,
        has_weather=has_weather,
        history=placed.history_of(id_) if placed and run else pl.DataFrame(schema=HISTORY),
        tariffs=tuple(plan for plan, _ in bills),
        faults=use.faults(),
        remarks=tuple(remarks),
        quality=tuple(finding for finding in own.findings if finding.code not in of_others),
    )


def _found(meters: pl.DataFrame, asked: str) -> dict[str, Any]:
    """Return a home's row, by its id as written or else whatever its case and leading zeros."""
    if (rows := meters.filter(id=asked)).is_empty():
        rows = meters.filter(loose_ids(meters["id"]) == loose_ids(pl.Series([asked.strip()]))[0])
    if len(rows) != 1:
        like = list(map(quoted, (rows if len(rows) else meters)["id"].head(3)))
        raise InputError(phrase("unknown", id=quoted(asked), like=like))
    if not rows["days"][0]:
        raise InputError(phrase("unread", id=quoted(asked)))
    return rows.row(0, named=True)


def _calendar(country: str | None, fitted: Calendar | None) -> Calendar:
    kept = {} if fitted is None else fitted.model_dump(include={"country", "hemisphere"})
    return Calendar.parse(kept | ({"country": country} if country else {}))


def _company(days: DayTable, id_: str, placed: Placed | None, is_to_fit: bool) -> list[str]:
    """Choose the homes to load: those that are stored beside this one, and enough of its peers."""
    if len(days.meters) <= MOST_HOMES:
        return days.meters["id"].to_list()
    nearest = days.stored_beside(id_)
    peers = nearest.filter(nearest.is_in(placed.peers_of(id_).implode())) if placed else nearest[:0]
    count = MOST_HOMES if is_to_fit else _LEAST_HOMES if placed else 2 * _LEAST_HOMES
    return [*nearest.head(count), *peers.head(_LEAST_PEERS)]


def _loaded(days: DayTable, ids: list[str], home: dict[str, Any]) -> DayTable:
    """Return a table of some homes that holds its days in memory, as one bucket."""
    part = days.select({"id": ids})
    part = part.daily() if home["resolution"] == "monthly" else part
    return replace(part, buckets=[cache(lambda: part.days_of(ids))], run=map)


def _placed_now(
    days: DayTable,
    model: ModelSource | None,
    weather: Any,
    country: str | None,
    remarks: list[Phrase],
) -> Placed | None:
    """Score the homes, or fit segments to them. A home that can have none still has its page."""
    try:
        if model is None:
            return Placed.of(segment(days, weather=weather, country=country))
        return Placed.of(assign(days, model, weather=weather))
    except InputError as error:
        remarks.append(phrase("not_placed", cause=error.message))
        return None


def _traits(
    own: DayTable, others: DayTable, weather: Any, calendar: Calendar, home: dict[str, Any]
) -> tuple[pl.DataFrame, bool]:
    """Find the home's traits. The others stand in for missing weather, but not for the system."""
    conditions = replace(survey(others, weather, calendar), peak_slot=0)
    is_billed = home["resolution"] == "monthly"
    traits = measure_traits(own, conditions=conditions.for_bills() if is_billed else conditions)
    unknown = pl.selectors.ends_with("peak_kw")
    return traits.with_columns(unknown * None), conditions.has_weather


def _bills(
    own: DayTable, tariffs: Sequence[Tariff], country: str | None, remarks: list[Phrase]
) -> list[tuple[Tariff, pl.Series]]:
    """Bill each month under each tariff that the home's data allows."""
    bills = []
    for tariff in tariffs:
        try:
            billing = bill_homes(
                replace(own, origin=None), [tariff], country=country, keeps_months=True
            )
        except InputError as error:
            warn(remark := phrase("not_billed", cause=error.message))
            remarks.append(remark)
        else:
            bills.append((tariff, pl.Series(billing.ledger.monthly[0].round(6)).fill_nan(None)))
    return bills
