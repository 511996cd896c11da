"""From every home's bills to winners, losers, revenue and the peak."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices, Mask
from loadflock.language import Verbatim
from loadflock.meters.days import DayTable
from loadflock.planning.groups import OUTSIDE
from loadflock.planning.tariffs.billing import PARTS
from loadflock.planning.tariffs.ledger import Ledger
from loadflock.planning.tariffs.metering import Billing
from loadflock.planning.tariffs.results import Peak, Plan, Shifting
from loadflock.planning.tariffs.tariff import Tariff

# A smaller change is no change.
HALF_CENT = 0.005
PERCENTILES = (10, 50, 90)

_HISTOGRAM_BINS = 30
_MOST_STEPS = 100


def plan_column(plan: int) -> str:
    """Return the column of `bills` that holds a plan's bills."""
    return {0: "bill_current", 1: "bill_proposed"}.get(plan, f"bill_proposed_{plan}")


def peak_of(days: DayTable, load_kwh: Floats) -> Peak:
    """Return the highest of (dates, slots) of energy."""
    start = days.dates[0] + np.timedelta64(int(load_kwh.argmax()) * days.interval_minutes, "m")
    return Peak(float(load_kwh.max()) * days.slots_per_day / 24, start.item())


@dataclass(frozen=True)
class Bills:
    """The billed homes under each plan, the current one first."""

    billing: Billing
    tariffs: tuple[Tariff, ...]  # of each plan

    @property
    def ledger(self) -> Ledger:
        return self.billing.ledger

    @cached_property
    def billed(self) -> Mask:
        return self.billing.is_billed

    @cached_property
    def parts(self) -> Floats:
        return self.ledger.parts[self.billed]

    @cached_property
    def months(self) -> Floats:
        return self.ledger.totals[self.billed, 3]

    @cached_property
    def total(self) -> Floats:
        return self.parts.sum(axis=2)

    @cached_property
    def shifted(self) -> Floats:
        return self.ledger.shifted[self.billed]

    @cached_property
    def change(self) -> Floats:
        return self.total - self.total[:, :1]

    @cached_property
    def change_per_month(self) -> Floats:
        return self.change / self.months[:, None]

    @cached_property
    def change_percent(self) -> Floats:
        """The change in percent; NaN where the current bill is nothing, or a credit."""
        now = self.total[:, :1]
        return 100 * self.change / np.where(now > HALF_CENT, now, np.nan)

    @cached_property
    def cheapest(self) -> Indices:
        return _cheapest(self.total)

    def sides(self, bills: Floats) -> tuple[int, int]:
        """Count the homes that would pay less with these bills than now, and those paying more."""
        change = bills - self.total[:, 0]
        return int((change < -HALF_CENT).sum()), int((change > HALF_CENT).sum())

    def plan(self, index: int, name: Verbatim) -> Plan:
        """Return one plan's outcome."""
        total, (factor, at_factor) = self.total[:, index], self._neutral(index)
        counts, edges = _histogram(self.change_per_month[:, index])
        winners, losers = self.sides(total)
        return Plan(
            tariff=self.tariffs[index],
            name=name,
            column=plan_column(index),
            revenue=float(total.sum()),
            parts=dict(zip(PARTS, self.parts[:, index].sum(axis=0).tolist(), strict=True)),
            winners=winners,
            losers=losers,
            opt_in_revenue=float(np.minimum(total, self.total[:, 0]).sum()),
            neutral_factor=factor,
            neutral_winners=self.sides(at_factor)[0] if factor else None,
            cheapest_for=int((self.cheapest == index).sum()),
            change_edges=edges,
            change_counts=counts,
            shifting=self.shifting(index) if index else None,
        )

    def _neutral(self, plan: int) -> tuple[float | None, Floats]:
        """Return the factor on a plan's prices per kWh that restores revenue, and those bills.

        Revenue is convex and piecewise linear in it, so Newton's steps end at the exact root.
        """
        tariff = self.tariffs[plan]
        energy = self.parts[:, plan, :1]
        floor = np.array(-np.inf)
        if plan and tariff.minimum_monthly_bill:
            at = sum(bool(each.minimum_monthly_bill) for each in self.tariffs[1:plan])
            energy, floor = self.ledger.floors[self.billed, at].swapaxes(0, 1)
        gross, charged = 1 + tariff.tax_rate, np.maximum(energy, floor).sum(axis=1)
        factor = 1.0
        for _ in range(_MOST_STEPS):
            bills = self.total[:, plan] + gross * (
                np.maximum(factor * energy, floor).sum(axis=1) - charged
            )
            excess = bills.sum() - self.total[:, 0].sum()
            slope = gross * energy[factor * energy > floor].sum()
            if abs(excess) <= 1e-9 * np.abs(bills).sum() and energy.sum() > HALF_CENT:
                return factor, bills
            if slope <= HALF_CENT and (excess > 0 or energy.sum() <= HALF_CENT):
                break
            factor = float(factor - excess / slope) if slope > HALF_CENT else 2 * factor
            if factor <= 0:
                break
        return None, bills

    def shifting(self, plan: int) -> Shifting | None:
        """Return a proposal's outcome after load has shifted; None if none would."""
        before = self.ledger.load_kwh
        loads = self.ledger.shifted_load_kwh.reshape(len(self.tariffs) - 1, -1, *before.shape)[
            plan - 1
        ]
        if (loads == before).all() and (self.shifted[:, plan] == self.total[:, plan]).all():
            return None
        peaks_kw = [peak.kw for load_kwh in loads if (peak := self.peak(load_kwh))]
        winners, losers = self.sides(self.shifted[:, plan])
        return Shifting(
            revenue=float(self.shifted[:, plan].sum()),
            winners=winners,
            losers=losers,
            moved_share=float(np.maximum(before - loads[0], 0).sum() / (before.sum() or 1)),
            peak=self.peak(loads[0]),
            peak_range_kw=(min(peaks_kw), max(peaks_kw)) if peaks_kw else None,
            peak_day_kw=self.peak_day_kw(loads[0]),
        )

    def peak(self, load_kwh: Floats) -> Peak | None:
        """Return the highest interval of one of the ledger's loads; None if no home has a curve."""
        return peak_of(self.billing.curves, load_kwh) if self.billing.curves else None

    def peak_day_kw(self, load_kwh: Floats) -> Floats:
        """Return a load on the day of today's peak."""
        day_kwh = load_kwh[self.ledger.load_kwh.max(axis=1).argmax()]
        return day_kwh * len(day_kwh) / 24

    def by_group(self, position: Indices) -> pl.DataFrame:
        """Return a row for each `plan` and each `group` that has billed homes."""
        plans = range(self.total.shape[1])
        group = position[self.billed]
        rows = pl.concat(
            self._homes(plan, group)
            .group_by("group")
            .agg(**_SUMMARY)
            .select(pl.lit(plan, pl.Int64).alias("plan"), pl.all())
            for plan in plans
        )
        revenue = pl.col("revenue")
        is_cheapest = (revenue <= revenue.min() + HALF_CENT).cum_sum() == 1
        is_cheapest &= revenue <= revenue.min() + HALF_CENT
        rows = rows.filter(pl.col("group") != OUTSIDE).sort("plan", "group")
        rows = rows.with_columns(cheapest_for_segment=is_cheapest.over("group"))
        floats = pl.col(pl.Float64)
        return rows.with_columns(pl.when(floats.is_finite()).then(floats.round(6)).name.keep())

    def _homes(self, plan: int, group: Indices) -> pl.DataFrame:
        change, percent = self.change[:, plan], self.change_percent[:, plan]
        # A bill that was nothing has no percentage, but it has a place among the percentiles.
        is_changed = np.abs(change) > HALF_CENT
        endless = np.where(is_changed, np.copysign(np.inf, change), 0)
        using_less, moving = self.ledger.savings[self.billed, plan].T
        columns = {
            "group": group,
            "bill": self.total[:, plan],
            "change": change,
            "shifted_change": self.shifted[:, plan] - self.total[:, 0],
            "months": self.months,
            "is_cheapest": self.cheapest == plan,
            "change_per_month": self.change_per_month[:, plan],
            "change_percent": np.where(np.isnan(percent), endless, percent),
            "using_less": using_less,
            "moving": moving,
        }
        return pl.DataFrame(columns)


def _per_month(column: str) -> pl.Expr:
    return pl.col(column).sum() / pl.col("months").sum()


_SUMMARY = {
    "homes": pl.len().cast(pl.Int64),
    "winners": (pl.col("change") < -HALF_CENT).sum().cast(pl.Int64),
    "losers": (pl.col("change") > HALF_CENT).sum().cast(pl.Int64),
    "revenue": pl.col("bill").sum(),
    "revenue_change": pl.col("change").sum(),
    "bill_per_month": _per_month("bill"),
    "cheapest_for_homes": pl.col("is_cheapest").sum().cast(pl.Int64),
    "cheapest_for_segment": pl.lit(False),
    **{
        f"{measure}_p{level}": pl.col(measure).quantile(level / 100, "linear")
        for measure in ("change_per_month", "change_percent")
        for level in PERCENTILES
    },
    "winners_after_shifting": (pl.col("shifted_change") < -HALF_CENT).sum().cast(pl.Int64),
    "losers_after_shifting": (pl.col("shifted_change") > HALF_CENT).sum().cast(pl.Int64),
    "using_less_saves_per_month": _per_month("using_less"),
    "moving_use_saves_per_month": _per_month("moving"),
}


def _cheapest(bills: Floats) -> Indices:
    """Return each row's cheapest plan. A tie goes to the earlier: nobody switches for nothing."""
    return (bills <= bills.min(axis=1, keepdims=True) + HALF_CENT).argmax(axis=1)


def _histogram(values: Floats) -> tuple[Floats, Floats]:
    """Bin the changes, with an edge at zero between winners and losers. The ends take tails."""
    values = values[np.abs(values) > HALF_CENT]
    if not len(values):
        return np.zeros(0), np.zeros(1)
    low, high = np.percentile(values, [1, 99])
    width = (max(high, 0) - min(low, 0)) / _HISTOGRAM_BINS or 1.0
    edges = np.arange(np.floor(min(low, 0) / width), np.floor(max(high, 0) / width) + 2) * width
    return np.histogram(values.clip(low, high), edges)
