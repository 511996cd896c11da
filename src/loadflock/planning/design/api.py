"""The tariff that cuts the peak most, within limits on who pays for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from loadflock import progress
from loadflock.arrays import Mask, sample_rows
from loadflock.errors import InputError
from loadflock.language import LANGUAGES, phrases_of
from loadflock.meters.days import MINUTES_PER_DAY, DayTable
from loadflock.meters.findings import require_local_clock
from loadflock.meters.sources import takes_store
from loadflock.planning.design.drafting import hours_text, shared_keys
from loadflock.planning.design.proposals import GENTLER, Proposals, settle, shortlist
from loadflock.planning.design.results import TariffDesign
from loadflock.planning.design.search import Candidates, Limits, Scorer, Space, search
from loadflock.planning.design.settings import DesignSettings
from loadflock.planning.design.shapes import TOP, Shapes
from loadflock.planning.design.sums import CURRENT, MONTHS, Sums, add_up
from loadflock.planning.groups import Grouping
from loadflock.planning.labels import folded, matching, names_a_column
from loadflock.planning.targets.exclusions import read_exclusions
from loadflock.planning.tariffs.comparison import comparison_of
from loadflock.planning.tariffs.currents import Currents
from loadflock.planning.tariffs.market import Market, lay
from loadflock.planning.tariffs.tariff import TariffSource, load_tariff, shared_currency
from loadflock.segments.model import ModelSource
from loadflock.tables.table import quoted

phrase = phrases_of("design")
MIN_DAYS_TO_CHECK = 7  # in each period

# The search counts losers among this many homes, and as many protected ones.
_SAMPLE_HOMES = 10_000
_STEEPNESSES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0)
# Shares of a bill that are kept in hand. The next is tried if the exact bills break a limit.
_MARGINS = (0.0002, 0.002, 0.01)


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
    protect: Any = None,
    max_protected_losers: float | str = 0,
    proposals: int = 3,
    check_from: date | str | None = None,
    current_column: str | None = None,
    model: ModelSource | None = None,
    weather: Any = None,
    response: Any = None,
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
    shared = shared_keys(currents.tariffs[0], options.tiers, days)
    whole, earlier, later = _scorers(market, shared, space, split, protected, options)
    with progress.stage(phrase("searching")):
        found, settled = _propose(market, shared, space, whole, protected, options)
        check = _check(days, split, space, earlier, later, options.limits)
    comparison = comparison_of(market, settled.rates, settled.bills) if settled else None
    no_designs = pl.DataFrame(
        schema={"plan": pl.String, "file": pl.String, "peak_cut_share": pl.Float64}
    )
    no_segments = pl.DataFrame(schema={"homes": pl.Int64, "segment_name": pl.Int64})
    return TariffDesign(
        coded_designs=settled.table(options, protected) if settled else no_designs,
        comparison=comparison,
        trade_off=_trade_off(found, whole.sums, options.limits),
        check=check,
        candidates=len(found.levels),
        peak_kw=whole.sums.peak_kwh * days.slots_per_day / 24,
        peak_cut=options.peak_cut,
        loss=options.loss,
        limits=options.limits,
        most_ratio=options.max_ratio,
        most_periods=options.periods,
        protected_homes=int(protected.sum()),
        elasticities=market.elasticities,
        homes=comparison.homes if comparison else int((~market.is_daily).sum()),
        currency=currency,
        first_date=days.dates[0].item(),
        last_date=days.dates[-1].item(),
        coded_by_segment=comparison.coded_by_segment if comparison else no_segments,
        groups=comparison.groups if comparison else (),
        segment_names=market.grouping.names,
        remarks=comparison.remarks if comparison else market.remarks,
        quality=days.findings,
    )


def _space(days: DayTable, options: DesignSettings) -> Space:
    cells = MINUTES_PER_DAY // options.step_minutes
    if days.slots_per_day % cells:
        facts = {"minutes": days.interval_minutes, "step": options.step_minutes}
        raise InputError(phrase("too_coarse", **facts))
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
        try:
            return read_exclusions(protect).account(days.meters["id"]).excluded.to_numpy()
        except InputError as error:
            if error.code == "reading.wrong_exclusions":
                raise InputError(
                    phrase("nobody_protected", meter=quoted(days.meters["id"][0]))
                ) from None
            raise
    column, value = folded(pl.Series(protect.split("=", 1)))
    if column != "segment":
        return matching(days, protect)[0]
    for position, group in enumerate(grouping.groups):
        names = [str(group.number), *(group.name.render(lang) for lang in LANGUAGES)]
        if group.number and value in folded(pl.Series(names)):
            return np.asarray(grouping.position == position)
    known = [group.name for group in grouping.groups]
    raise InputError(phrase("no_such_segment", name=quoted(value), names=known))


def _scorers(
    market: Market,
    shared: Mapping[str, Any],
    space: Space,
    split: int,
    protected: Mask,
    options: DesignSettings,
) -> list[Scorer]:
    """Make the sums, and return a scorer for all dates, for the earlier and for the later."""
    counted = np.zeros((2, len(protected)), bool)
    for row, homes in zip(
        counted, (np.arange(len(protected)), np.flatnonzero(protected)), strict=True
    ):
        row[homes[sample_rows(len(homes), _SAMPLE_HOMES, options.seed)]] = True
    template = load_tariff({**shared, "price": 0, "minimum_monthly_bill": 0})
    rates, is_sampled = lay(template, market.days, market.country), counted[0] | counted[1]
    spans = add_up(market, rates, space.shapes.cells, split, is_sampled, space.most_ratio)
    if spans[0].total[MONTHS] <= 0 or spans[0].peak_kwh <= 0:
        raise InputError(phrase("tariff.nobody_billed"))
    gross = 1 + template.tax_rate
    return [Scorer(sums, gross, options.loss, counted[:, is_sampled]) for sums in spans]


def _propose(
    market: Market,
    shared: Mapping[str, Any],
    space: Space,
    scorer: Scorer,
    protected: Mask,
    options: DesignSettings,
) -> tuple[Candidates, Proposals | None]:
    """Search, and return all that was tried and the picks whose exact bills keep the limits."""
    for margin in _MARGINS:
        found = search(space, replace(scorer, margin=margin), options.limits, GENTLER)
        if not (picks := shortlist(found, scorer.sums.peak_kwh, options)):
            return found, None
        settled = settle(market, shared, found[list(picks)], list(picks.values()), scorer)
        if (is_kept := settled.within_limits(options, protected))[0]:
            break
    if is_kept.all() or not is_kept.any():
        return found, settled if is_kept.any() else None
    picks = {index: why for (index, why), kept in zip(picks.items(), is_kept, strict=True) if kept}
    return found, settle(market, shared, found[list(picks)], list(picks.values()), scorer)


def _trade_off(found: Candidates, sums: Sums, limits: Limits) -> pl.DataFrame:
    """Return the frontier within the limits, and the one without them where that is better."""
    within = found.meeting(limits)
    own = found[np.union1d(found.frontier(within), found.frontier(np.isfinite(found.cost)))]
    columns = {
        "hard_hit_share": own.losers,
        "peak_cut_share": 1 - own.peak_kwh / sums.peak_kwh,
        "protected_hard_hit_share": own.protected_losers,
        "price_ratio": np.exp(own.log_ratio * own.levels.max(axis=1) / TOP),
        "within_limits": own.meeting(limits),
    }
    return (
        pl.DataFrame(columns)
        .sort("hard_hit_share", "peak_cut_share")
        .with_columns(pl.col(pl.Float64).round(6))
    )


def _check(
    days: DayTable, split: int, space: Space, earlier: Scorer, later: Scorer, limits: Limits
) -> pl.DataFrame | None:
    """Choose on the earlier days alone, and score that tariff, at its own prices, on the later."""
    is_short = min(split, len(days.dates) - split) < MIN_DAYS_TO_CHECK
    if is_short or min(each.sums.total[CURRENT] for each in (earlier, later)) <= 0:
        return None
    found = search(space, earlier, limits)
    if (best := found.best(found.meeting(limits))) is None:
        return None
    chosen, rows = found[[best]], []
    log_prices = chosen.levels * (chosen.log_ratio[:, None] / TOP)
    for period, scorer, dates in (
        ("earlier", earlier, days.dates[:split]),
        ("later", later, days.dates[split:]),
    ):
        own = scorer.score(chosen.levels, chosen.log_ratio, chosen.steepness, chosen.lowest_price)
        excess = chosen.lowest_price * scorer.revenue_per_price(log_prices) - scorer.shortfall(
            chosen.steepness
        )
        rows.append(
            {
                "period": period,
                "first_date": dates[0].item(),
                "last_date": dates[-1].item(),
                "dearest_hours": hours_text(chosen.levels[0] == chosen.levels.max()),
                "peak_kw": scorer.sums.peak_kwh * days.slots_per_day / 24,
                "peak_cut_share": 1 - own.peak_kwh[0] / scorer.sums.peak_kwh,
                "revenue_change_share": excess[0] / scorer.sums.total[CURRENT],
                "hard_hit_share": own.losers[0],
                "protected_hard_hit_share": own.protected_losers[0],
            }
        )
    return pl.DataFrame(rows).with_columns(pl.col(pl.Float64).round(6) + 0.0)
