"""Sums over the homes, from which any candidate's revenue, peak and losers follow.

Load is first shifted to what it would be at one flat price. Shifts compose exactly, so from there
a candidate's effect depends on its own prices and the elasticity alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from loadflock.arrays import Floats, Indices, Mask
from loadflock.language import Phrase
from loadflock.meters.days import Days, DayTable, sum_by_group
from loadflock.meters.features.periods import rebin
from loadflock.planning.resolution import is_coarse
from loadflock.planning.tariffs.billing import MonthlyUse, Shifted, Usage
from loadflock.planning.tariffs.market import Market
from loadflock.planning.tariffs.rates import Rates
from loadflock.planning.tariffs.shifting import Cohorts, Shift

# What is known of a home's bills in a span, before its kWh in each cell. `other` is all that a
# design keeps of the current tariff, and `tiers` the surcharges, before tax.
CURRENT, OTHER, TIERS, MONTHS, CELLS = range(5)

_INTERVALS_PER_CELL = 8
_NEXT_TO_NOTHING_KWH = 1e-12


@dataclass(frozen=True)
class Loads:
    """Some sums of load, each of which lies in one cell of the day.

    Every home is scaled back to its own daily total after it shifts. To first order, that is the
    same as scaling a sum by the mean day of the homes in it, weighted by what each adds to it.
    """

    elasticity: Floats  # (classes,)
    cell: Indices  # (sums,)
    # (classes, sums, cells): over homes and days, the energy in the sum times each cell's share.
    moments: Floats

    def shifted(self, log_prices: Floats) -> Floats:
        """Return (candidates, sums) of kWh, for (candidates, cells) of prices."""
        total = np.zeros((len(log_prices), len(self.cell)))
        for elasticity, moments in zip(self.elasticity, self.moments, strict=True):
            factors, kwh = np.exp(-elasticity * log_prices), moments.sum(axis=1)
            scale = factors @ moments.T
            scale[:, kwh <= 0] = 1
            total += factors[:, self.cell] * kwh**2 / scale
        return total


@dataclass(frozen=True)
class Sums:
    """All that the search knows of one span of dates."""

    sample: Floats  # (sampled homes, CELLS + cells)
    total: Floats  # the same over all homes that are billed
    energy: Loads  # a sum for each cell
    intervals: Loads  # those that could be the peak
    highest_kwh: Floats  # (cells,) the highest interval at a flat price
    peak_kwh: float  # today's


@dataclass(frozen=True)
class _Adder:
    """All that a worker needs for both passes."""

    ids: np.ndarray
    first_date: np.datetime64
    currents: Sequence[Rates]
    template: Rates
    cohorts: Cohorts
    flattening: Shift | None
    class_of_home: Indices
    is_billable: Mask
    is_sampled: Mask
    cells: int
    split: int  # the first of the later days

    @property
    def n_classes(self) -> int:
        return int(self.class_of_home.max()) + 1

    def _flat_kwh(self, usage: Usage, homes: Indices) -> Floats:
        if self.flattening is None:
            return usage.load_kwh
        cohort = self.cohorts.of_home[homes][usage.days.meter]
        return Shifted(usage, self.flattening, cohort).load_kwh()

    def first_pass(self, days: Days) -> tuple[Indices, Floats, list[Floats]]:
        """Return the sampled homes and their figures, and four sums over all homes.

        Those are of the figures, of the cells' moments, and of the load as it is and as if flat.
        """
        homes = np.searchsorted(self.ids, days.ids)
        usage = Usage.of(days, self.first_date, self.template.months)
        flat_kwh, is_later = self._flat_kwh(usage, homes), usage.day >= self.split
        figures = self._by_home(usage, homes, is_later) * self.is_billable[homes, None]
        of_row = np.where(self.is_billable[homes], self.class_of_home[homes], -1)[days.meter]
        moments = self._cell_moments(rebin(flat_kwh, self.cells), of_row, is_later)
        load_kwh = flat_load_kwh = usage.total_load_kwh()
        if self.flattening:
            flat_load_kwh = sum_by_group(flat_kwh, usage.day, len(load_kwh), usage.covered > 0)
        kept = self.is_sampled[homes]
        return (
            homes[kept],
            figures[:, kept],
            [figures.sum(axis=1), moments, load_kwh, flat_load_kwh],
        )

    def _cell_moments(self, kwh: Floats, class_of_row: Indices, is_later: Mask) -> Floats:
        """Return `Loads.moments` for the cells, in the earlier and in the later days."""
        roots = kwh / np.sqrt(np.maximum(kwh @ np.ones(self.cells), _NEXT_TO_NOTHING_KWH))[:, None]
        moments = np.zeros((2, self.n_classes, self.cells, self.cells))
        for later, own in np.ndindex(moments.shape[:2]):
            rows = roots[(class_of_row == own) & (is_later == later)]
            moments[later, own] = rows.T @ rows
        return moments

    def _by_home(self, usage: Usage, homes: Indices, is_later: Mask) -> Floats:
        """Return (spans, meters, CELLS + cells) for all dates, the earlier and the later."""
        half = 2 * usage.days.meter + is_later
        halves = sum_by_group(usage.kwh, half, 2 * len(homes), usage.covered > 0)
        earlier_kwh, later_kwh = rebin(halves, self.cells).reshape(len(homes), 2, -1).swapaxes(0, 1)
        is_late = np.arange(len(usage.months.days)) >= usage.months.of_date[self.split]
        spans = [
            (is_late | ~is_late, earlier_kwh + later_kwh),
            (~is_late, earlier_kwh),
            (is_late, later_kwh),
        ]
        currents = [MonthlyUse.of(usage, rates) for rates in self.currents]
        template = MonthlyUse.of(usage, self.template)
        own_current = self.cohorts.current[self.cohorts.of_home[homes]], np.arange(len(homes))
        figures = []
        for months, kwh in spans:
            now = np.array([use.within(months).total() for use in currents])[own_current]
            shared = template.within(months)
            tiers = shared.energy_cost.sum(axis=1)
            other = shared.total() - (1 + self.template.tariff.tax_rate) * tiers
            n_months = (shared.days / usage.months.days).sum(axis=1)
            figures.append(np.column_stack([now, other, tiers, n_months, kwh]))
        return np.array(figures)

    def second_pass(self, day: Indices, slot: Indices, days: Days) -> Floats:
        """Return `Loads.moments` for the intervals on these days and slots."""
        homes = np.searchsorted(self.ids, days.ids)
        usage = Usage.of(days, self.first_date, self.template.months)
        rows = np.flatnonzero(np.isin(usage.day, day))
        kwh = self._flat_kwh(usage, homes)[rows]
        shares = rebin(kwh, self.cells) / np.maximum(
            kwh.sum(axis=1, keepdims=True), _NEXT_TO_NOTHING_KWH
        )
        of_row = self.class_of_home[homes][days.meter[rows]]
        moments = np.zeros((self.n_classes, len(day), self.cells))
        for date in np.unique(day):
            at, own = np.flatnonzero(day == date), usage.day[rows] == date
            in_class = np.equal.outer(np.arange(self.n_classes), of_row[own])
            moments[:, at] = (in_class[:, None] * kwh[own][:, slot[at]].T) @ shares[own]
        return moments


def add_up(
    market: Market, template: Rates, cells: int, split: int, is_sampled: Mask, most_ratio: float
) -> list[Sums]:
    """Return the sums of all dates, of those before `split`, and of the others.

    `template` is the tariff that every design shares, with no price by the hour.
    """
    days, months = market.days, template.months.cut_at(split)
    of_groups = market.elasticities.at_ends()[0]
    elasticity, classes = np.unique(of_groups[market.grouping.position], return_inverse=True)
    adder = _Adder(
        ids=days.meters["id"].to_numpy(),
        first_date=days.first_date,
        currents=[replace(rates, months=months) for rates in market.currents],
        template=replace(template, months=months),
        cohorts=market.cohorts,
        flattening=Shift.of(market.currents, template, market.cohorts, of_groups),
        class_of_home=classes,
        is_billable=~is_coarse(days),
        is_sampled=is_sampled,
        cells=cells,
        split=split,
    )
    sample, (total, (earlier, later), load_kwh, flat_kwh) = _first_pass(days, adder)
    spans = slice(None), slice(split), slice(split, None)
    reach = most_ratio ** (-2 * elasticity.max())
    picks = [_could_be_peak(flat_kwh, span, cells, reach) for span in spans]
    intervals = _second_pass(days, adder, elasticity, picks)
    return [
        Sums(
            sample=sample[index],
            total=total[index],
            energy=Loads(elasticity, np.arange(cells), moments),
            intervals=intervals[index],
            highest_kwh=flat_kwh[span].max(axis=0, initial=0).reshape(cells, -1).max(axis=1),
            peak_kwh=float(load_kwh[span].max(initial=0)),
        )
        for index, (span, moments) in enumerate(
            zip(spans, (earlier + later, earlier, later), strict=True)
        )
    ]


def _first_pass(days: DayTable, adder: _Adder) -> tuple[Floats, list[Floats]]:
    sample = np.zeros((3, adder.is_sampled.sum(), CELLS + adder.cells))
    place = adder.is_sampled.cumsum() - 1
    totals: list[Floats] = [np.zeros(1)] * 4
    for homes, figures, sums in days.map(adder.first_pass, Phrase("design.adding")):
        sample[:, place[homes]] = figures
        totals = [total + each for total, each in zip(totals, sums, strict=True)]
    return sample, totals


def _second_pass(
    days: DayTable, adder: _Adder, elasticity: Floats, picks: list[Indices]
) -> list[Loads]:
    """Return the loads of each span's picked intervals."""
    union = np.unique(np.concatenate(picks))
    day, slot = np.divmod(union, days.slots_per_day)
    parts = days.map(partial(adder.second_pass, day, slot), Phrase("design.adding"))
    moments = sum(parts, np.zeros(1))
    cell = slot * adder.cells // days.slots_per_day
    places = (np.searchsorted(union, own) for own in picks)
    return [Loads(elasticity, cell[at], moments[:, at]) for at in places]


def _could_be_peak(load_kwh: Floats, span: slice, cells: int, reach: float) -> Indices:
    """Index each cell's highest intervals in a span, if they are within `reach` of the top."""
    index = np.arange(load_kwh.size).reshape(len(load_kwh), cells, -1)[span].swapaxes(0, 1)
    index = index.reshape(cells, -1)
    order = np.argsort(-load_kwh.ravel()[index].round(6), axis=1, kind="stable")
    highest = np.take_along_axis(index, order[:, :_INTERVALS_PER_CELL], axis=1).ravel()
    return highest[load_kwh.ravel()[highest] >= reach * load_kwh[span].max(initial=0)]
