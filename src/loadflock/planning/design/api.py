"""The tariff that cuts the peak most, within limits on who pays for it."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.arrays import Mask
from loadflock.errors import InputError, warn
from loadflock.language import phrases_of
from loadflock.language.results import Result
from loadflock.meters.days import MINUTES_PER_DAY, DayTable
from loadflock.meters.findings import require_local_clock
from loadflock.meters.sources import takes_store
from loadflock.planning.design.designer import MIN_DAYS_TO_CHECK, Designer
from loadflock.planning.design.results import TariffDesign
from loadflock.planning.design.search import Space
from loadflock.planning.design.settings import DesignSettings
from loadflock.planning.design.shapes import Shapes
from loadflock.planning.events.response import names_of
from loadflock.planning.groups import Grouping
from loadflock.planning.labels import folded, matching, names_a_column
from loadflock.planning.resolution import is_coarse, refuse_as_too_coarse
from loadflock.planning.targets.exclusions import read_exclusions
from loadflock.planning.tariffs.comparison import comparison_of
from loadflock.planning.tariffs.currents import Currents
from loadflock.planning.tariffs.market import Market
from loadflock.planning.tariffs.tariff import TariffSource, shared_currency
from loadflock.segments.model import ModelSource
from loadflock.tables.source import TableSource
from loadflock.tables.table import quoted

phrase = phrases_of("design")

_NO_DESIGNS = {"plan": pl.String, "file": pl.String, "peak_cut_share": pl.Float64}
_NO_GROUPS = {"homes": pl.Int64, "segment_name": pl.Int64}
_STEEPNESSES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0)


@takes_store
def design_tariff(
    days: DayTable,
    current: TariffSource | Sequence[TariffSource] | Currents,
    *,
    peak_cut: float | str | None = None,
    periods: int = 3,
    max_ratio: float = 4,
    min_hours: float = 2,
    step_minutes: int = 60,
    tiers: str = "keep",
    loss: float | str = "5%",
    max_losers: float | str = 1,
    protect: TableSource | Sequence[str] | None = None,
    max_protected_losers: float | str = 0,
    proposals: int = 3,
    check_from: date | str | None = None,
    current_column: str | None = None,
    model: ModelSource | None = None,
    weather: TableSource | None = None,
    response: TableSource | Result | None = None,
    response_kind: str | None = None,
    elasticity: float | None = None,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> TariffDesign:
    """Search for the revenue-neutral time-of-use tariff with the lowest system peak.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`. It needs a reading at least once an hour.
    current : path, str, dict or Tariff, or a list of them
        As for `compare_tariffs`. The proposals keep the first one's fixed charges and taxes.
    peak_cut : float or str, optional
        The goal, as a share of the peak, such as 0.05 or "5%".
    periods : int
        The most prices in a day, from 1 to 4.
    max_ratio : float
        The most that the dearest of them may be, over the cheapest.
    min_hours : float
        The shortest stretch at one price.
    step_minutes : {60, 30}
        Windows begin on the hour, or on the half hour too.
    tiers : {"keep", "none", "search"}
        Keep the current tiers as surcharges, drop them, or search how steep they are.
    loss : float or str
        A home is hard hit if its bill rises by more than this: an amount a month, or a percentage.
    max_losers : float or str
        The highest share of homes that may be hard hit, if they keep their habits.
    protect : str, path or list, optional
        A protected group: "COLUMN=VALUE" of the customer table, "segment=NAME", or its ids.
    max_protected_losers : float or str
        The highest share of that group that may be hard hit.
    proposals : int
        How many tariffs to propose at most, up to 9.
    check_from : date or str, optional
        The first of the later days, on which a choice from the earlier ones is checked. By
        default they are the last third.
    current_column, response_kind : str, optional
        As for `compare_tariffs`.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    weather : path or DataFrame, optional
        Temperatures, for a model whose features need them.
    response : Evaluation or path, optional
        As for `compare_tariffs`.
    elasticity : float, optional
        As for `compare_tariffs`.
    k : int or "auto"
        The segments to fit without a model; 1 for none.
    m : float or "auto"
        As for `segment`.
    seed : int
        As for `segment`.
    device : str
        As for `segment`.
    hemisphere : str, optional
        As for `segment`.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    TariffDesign
        The proposed `tariffs`, their figures as `designs`, the `trade_off`, and a `check`.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> best = loadflock.design_tariff(days, "fujian-tiers", periods=2, k=1).tariffs[0]
    >>> [window.name for window in best.windows]
    ['Peak', 'Valley']
    """
    options, source, model = DesignSettings.for_job(locals())
    space, split = _space(days, options), _split(days, options.check_from)
    currents = Currents.load(current)
    currency = shared_currency(tariff.currency for tariff in currents.tariffs)
    market = Market.of(source, model, options, currents, response)
    protected = _protected(days, market.grouping, protect)
    designer = Designer.of(market, space, split, protected, options)
    with progress.stage(phrase("searching")):
        found, settled = designer.propose()
        check = designer.check()
    comparison = comparison_of(market, settled.bills) if settled else None
    return TariffDesign(
        coded_designs=settled.table(options, protected)
        if settled
        else pl.DataFrame(schema=_NO_DESIGNS),
        comparison=comparison,
        trade_off=designer.trade_off(found),
        check=check,
        candidates=len(found.levels),
        peak_kw=designer.peak_kw(designer.whole),
        peak_cut=options.peak_cut,
        loss=options.loss,
        limits=options.limits,
        most_ratio=options.max_ratio,
        most_periods=options.periods,
        protected_homes=int(protected.sum()),
        elasticities=market.elasticities,
        homes=comparison.homes if comparison else int((~is_coarse(days)).sum()),
        currency=currency,
        first_date=days.dates[0].item(),
        last_date=days.dates[-1].item(),
        coded_by_segment=comparison.coded_by_segment
        if comparison
        else pl.DataFrame(schema=_NO_GROUPS),
        groups=comparison.groups if comparison else (),
        segment_names=market.grouping.names,
        remarks=comparison.remarks if comparison else market.remarks,
        quality=days.findings,
    )


def _space(days: DayTable, options: DesignSettings) -> Space:
    cells = MINUTES_PER_DAY // options.step_minutes
    if days.slots_per_day % cells:
        facts = {"minutes": days.interval_minutes, "step": options.step_minutes}
        raise refuse_as_too_coarse(days, phrase("too_coarse", **facts))
    require_local_clock(days.findings)
    shapes = Shapes(cells, options.periods, int(np.ceil(options.min_hours * cells / 24)))
    return Space(shapes, options.max_ratio, _STEEPNESSES if options.tiers == "search" else (1.0,))


def _split(days: DayTable, check_from: date | None) -> int:
    """Return the position of the first of the later days."""
    n_days = len(days.dates)
    if check_from is None:
        return n_days - max(n_days // 3, 1)
    split = int((np.datetime64(check_from) - days.dates[0]).astype(int))
    if min(split, n_days - split) < MIN_DAYS_TO_CHECK:
        period = {"first": days.dates[0], "last": days.dates[-1]}
        raise InputError(phrase("bad_check_from", least=MIN_DAYS_TO_CHECK, **period))
    return split


def _protected(days: DayTable, grouping: Grouping, protect: Any) -> Mask:
    """Pick the meters that `protect` names."""
    if not names_a_column(protect):
        return _listed(days.meters["id"], protect)
    column, value = folded(pl.Series(protect.split("=", 1)))
    if column != "segment":
        return matching(days, protect)[0]
    for position, group in enumerate(grouping.groups):
        if value in names_of(group):
            return np.asarray(grouping.position == position)
    known = [group.name for group in grouping.groups]
    raise InputError(phrase("no_such_segment", name=quoted(value), names=known))


def _listed(ids: pl.Series, source: Any) -> Mask:
    try:
        listed = read_exclusions(source).account(ids)
    except InputError as error:
        if error.code == "reading.wrong_exclusions":
            raise InputError(phrase("nobody_protected", meter=quoted(ids[0]))) from None
        raise
    if count := len(listed.unmatched):
        warn(phrase("unmatched", count=count, entry=listed.unmatched[0]))
    return listed.excluded.to_numpy()
