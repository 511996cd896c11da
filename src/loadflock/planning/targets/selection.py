"""The ranking of homes, and whom to call."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from loadflock.planning.targets.peaks import HOURS, SWITCHABLE
from loadflock.planning.targets.promise import Assumption, Calls, held_back

_LITTLE_KW = 0.1
_IRREGULAR_BELOW = 0.25  # its 10th percentile over its mean
_PEAKY_ABOVE = 1.5  # its load in peak hours over its mean load
_CALL_POINTS, _CALL_POINTS_PER_AREA = 200, 20
_NINE_IN_TEN = float(ndtri(0.9))


def ranked(homes: pl.DataFrame, *, switched: bool) -> pl.DataFrame:
    """Order each area's homes, from their measures, their `share` and their `kept_kw`."""
    flexible, share, potential = pl.col("flexible_kw"), pl.col("share"), pl.col("potential_kw")
    reason = (
        pl.when(flexible < _LITTLE_KW)
        .then(pl.lit("unswitched" if switched else "little"))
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
    def of(
        cls,
        homes: pl.DataFrame,
        assumption: Assumption,
        target_kw: float | None,
        chance: float | None,
        hold_back: float,
        seed: int,
    ) -> Self:
        rng, promised_kw = np.random.default_rng(seed), homes["promised_kw"].to_numpy()
        is_asked, is_held = np.zeros((2, len(homes)), bool)
        areas, tables, outcomes = homes["area"].rle().struct.unnest().rows(), [], []
        points, first = _CALL_POINTS if len(areas) == 1 else _CALL_POINTS_PER_AREA, 0
        for size, area in areas:
            own = slice(first, first := first + size)
            is_held[own] = held_back(size, hold_back, rng)
            callable_ = np.flatnonzero(~is_held[own])
            calls = Calls(assumption, promised_kw[own][callable_])
            count, reached = (
                calls.needed(target_kw, chance)
                if target_kw
                else (int((calls.each_kw > 0).sum()), None)
            )
            is_asked[own][: callable_[count - 1] + 1 if count else 0] = True
            tables.append(_call_columns(calls, area, count, target_kw, points))
            odds = (
                float(calls.chance(target_kw)[count - 1])
                if target_kw and count
                else target_kw and 0.0
            )
            outcomes.append((area, reached, odds))
        homes = homes.with_columns(selected=is_asked & ~is_held)
        if hold_back:
            group = pl.Series("trial_group", np.where(is_held, "control", "treated"))
            homes = homes.with_columns(group.set(pl.Series(~is_asked), None))
        columns = {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
        schema = {"area": pl.String, "reaches_target": pl.Boolean, "chance": pl.Float64}
        frames = (
            pl.DataFrame(columns, nan_to_null=True),
            pl.DataFrame(outcomes, schema, orient="row"),
        )
        return cls(
            homes,
            int((is_asked & is_held).sum()),
            *(frame.with_columns(pl.col(pl.Float64).round(4)) for frame in frames),
        )


def _call_columns(
    calls: Calls, area: str, selected: int, target_kw: float | None, points: int
) -> dict[str, Any]:
    """Return one area's rows of calls.csv: evenly spread counts of homes, and the selected one."""
    size, assumption = len(calls.each_kw), calls.assumption
    counts = np.union1d(np.linspace(0, size, points + 1).round().astype(int), [selected])[1:]
    expected_kw = calls.at(assumption.expected)
    columns = {
        "promised_kw": calls.promised_kw,
        "low_kw": calls.at(assumption.low),
        "expected_kw": expected_kw,
        "high_kw": calls.at(assumption.high),
        "nine_in_ten_kw": (expected_kw - _NINE_IN_TEN * calls.deviation_kw).clip(0),
        "chance": calls.chance(target_kw) if target_kw else np.full(size, np.nan),
    }
    keys = {"area": np.full(len(counts), area), "homes": counts}
    return keys | {name: values[counts - 1] for name, values in columns.items()}
