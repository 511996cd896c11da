"""The ranking of homes, and whom to call."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from loadflock.arrays import Floats, Indices, Mask
from loadflock.planning.groups import Grouping
from loadflock.planning.targets.measuring import PeakLoads
from loadflock.planning.targets.peaks import HOURS, SWITCHABLE
from loadflock.planning.targets.promise import Assumption, Calls, Shares, after_fall_back, held_back
from loadflock.planning.targets.settings import TargetSettings

_LITTLE_KW = 0.1
_IRREGULAR_BELOW = 0.25  # its 10th percentile over its mean
_PEAKY_ABOVE = 1.5  # its load in peak hours over its mean load
_CALL_POINTS, _CALL_POINTS_PER_AREA = 200, 20
_NINE_IN_TEN = float(ndtri(0.9))


def ranked(
    loads: PeakLoads,
    grouping: Grouping,
    shares: Shares,
    persistence: float,
    options: TargetSettings,
) -> pl.DataFrame:
    """Order each area's homes by their promise."""
    kept_kw = after_fall_back(loads.homes["flexible_kw"].to_numpy(), persistence)
    homes = loads.homes.with_columns(
        *grouping.segment_of_homes(), share=shares.of_homes, kept_kw=kept_kw
    )
    homes = homes.filter(loads.is_ranked)
    flexible = pl.col("flexible_kw")
    share = pl.col("share")
    potential = pl.col("potential_kw")
    reason = (
        pl.when(flexible < _LITTLE_KW)
        .then(pl.lit("unswitched" if options.is_switched else "little"))
        .when(pl.col("low_kw") < _IRREGULAR_BELOW * flexible)
        .then(pl.lit("irregular"))
        .when(pl.col("peak_kw") > _PEAKY_ABOVE * pl.col("mean_kw"))
        .then(pl.lit("peaky"))
        .otherwise(pl.lit("steady"))
    )
    homes = homes.with_columns(
        reason=reason,
        potential_kw=flexible * share,
        promised_kw=pl.col("kept_kw") * share,
        # A rare, large load can lift the mean above the 90th percentile.
        low_kw=pl.min_horizontal("low_kw", flexible) * share,
        high_kw=pl.max_horizontal("high_kw", flexible) * share,
    ).with_columns(pl.col(pl.Float64).round(4))
    return homes.sort("area", -pl.col("promised_kw"), -potential, "id").select(
        "id",
        "area",
        pl.int_range(1, pl.len() + 1).over("area").alias("rank"),
        *("potential_kw", "low_kw", "high_kw"),
        potential.cum_sum().over("area").round(4).alias("cumulative_kw"),
        pl.lit(False).alias("selected"),
        *("segment", "segment_name", "reason", "peak_kw", "base_kw"),
        (pl.col("mean_kw") * HOURS).round(2).alias("mean_daily_kwh"),
        pl.col("peak_days").cast(pl.Int64),
        "promised_kw",
        *(f"{appliance}_peak_kw" for appliance in SWITCHABLE),
    )


@dataclass(frozen=True)
class Selection:
    """The ranked homes with those to call marked, and what calling more or fewer would give."""

    homes: pl.DataFrame
    control_homes: int
    calls: pl.DataFrame
    outcomes: pl.DataFrame  # for each area: whether it `reaches_target`, and the `chance`

    @classmethod
    def of(cls, homes: pl.DataFrame, assumption: Assumption, options: TargetSettings) -> Self:
        rng = np.random.default_rng(options.seed)
        sizes, names = homes["area"].rle().struct.unnest()
        promises = np.split(homes["promised_kw"].to_numpy(), sizes.cum_sum().to_numpy()[:-1])
        areas = [_Area.of(own, assumption, options, rng) for own in promises]
        is_asked = np.concatenate([area.is_asked for area in areas])
        is_held = np.concatenate([area.is_held for area in areas])
        homes = homes.with_columns(selected=is_asked & ~is_held)
        if options.hold_back:
            group = pl.Series("trial_group", np.where(is_held, "control", "treated"))
            homes = homes.with_columns(group.set(pl.Series(~is_asked), None))
        outcomes = {
            "area": names,
            "reaches_target": pl.Series([area.reaches_target for area in areas], dtype=pl.Boolean),
            "chance": pl.Series([area.chance() for area in areas], dtype=pl.Float64).round(4),
        }
        return cls(
            homes, int((is_asked & is_held).sum()), _calls(names, areas), pl.DataFrame(outcomes)
        )


@dataclass(frozen=True)
class _Area:
    """The selection among homes that share a peak."""

    is_held: Mask  # down the ranking
    calls: Calls  # of the homes that are not held back
    target_kw: float | None
    count: int  # to call
    reaches_target: bool | None

    @classmethod
    def of(
        cls,
        promised_kw: Floats,
        assumption: Assumption,
        options: TargetSettings,
        rng: np.random.Generator,
    ) -> Self:
        is_held = held_back(len(promised_kw), options.hold_back, rng)
        calls = Calls(assumption, promised_kw[~is_held])
        if options.target_kw is None:
            return cls(is_held, calls, None, int((calls.each_kw > 0).sum()), None)
        count, is_reached = calls.needed(options.target_kw, options.chance)
        return cls(is_held, calls, options.target_kw, count, is_reached)

    @property
    def is_asked(self) -> Mask:
        """The homes down to the last that is called, those held back included."""
        called_above: Indices = np.cumsum(~self.is_held) - ~self.is_held
        return called_above < self.count

    def chance(self) -> float | None:
        if self.target_kw is None:
            return None
        return float(self.calls.chance(self.target_kw)[self.count - 1]) if self.count else 0.0

    def call_columns(self, points: int) -> dict[str, Any]:
        """Return its rows of calls.csv: evenly spread counts of homes, and the selected one."""
        calls = self.calls
        assumption = self.calls.assumption
        size = len(self.calls.each_kw)
        counts = np.union1d(np.linspace(0, size, points + 1).round().astype(int), [self.count])[1:]
        expected_kw = calls.at(assumption.expected)
        columns = {
            "promised_kw": calls.promised_kw,
            "low_kw": calls.at(assumption.low),
            "expected_kw": expected_kw,
            "high_kw": calls.at(assumption.high),
            "nine_in_ten_kw": (expected_kw - _NINE_IN_TEN * calls.deviation_kw).clip(0),
            "chance": calls.chance(self.target_kw) if self.target_kw else np.full(size, np.nan),
        }
        return {"homes": counts} | {name: own[counts - 1].round(4) for name, own in columns.items()}


def _calls(names: pl.Series, areas: list[_Area]) -> pl.DataFrame:
    points = _CALL_POINTS if len(areas) == 1 else _CALL_POINTS_PER_AREA
    tables = [area.call_columns(points) for area in areas]
    area = names.gather(np.repeat(np.arange(len(areas)), [len(own["homes"]) for own in tables]))
    columns = {name: np.concatenate([own[name] for own in tables]) for name in tables[0]}
    return pl.DataFrame({"area": area, **columns}, nan_to_null=True)
