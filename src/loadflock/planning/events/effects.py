"""Changes in load with their intervals, and each home's own delivery."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import stdtrit

from loadflock.arrays import Floats, Indices, ratio
from loadflock.planning.events.measuring import Energies
from loadflock.planning.events.schedule import DURING, NONE, PHASES, PLACEBO, Schedule
from loadflock.planning.events.uncertainty import Counterfactual

LEVEL = 0.95
_Z = 1.96


@dataclass(frozen=True)
class Effects:
    """Estimates from the treated homes' energies, and the control homes' if there are any.

    A change is actual over expected energy, less 1. Its variance is clustered two ways (Cameron,
    Gelbach and Miller, 2011): that among homes, plus that among days, less what both count.
    """

    counterfactual: Counterfactual
    treated: Energies
    control: Energies | None

    @property
    def schedule(self) -> Schedule:
        return self.counterfactual.schedule

    def of_groups(self, group: Indices, n_groups: int, phase: int = DURING) -> pl.DataFrame:
        """Return a row for each kind and group that has homes. `group` is `NONE` outside them."""
        frames = []
        for kind, name in enumerate(self.schedule.kinds):
            sums = _group_moments(self.treated, kind, phase, group, n_groups)
            among_homes = 0 if self._is_one_meter else _home_variance(sums)
            variance = among_homes + self._shared_variance[kind, phase]
            frame = self._frame(sums, variance)
            frames.append(
                frame.select(
                    pl.lit(name).alias("kind"), pl.int_range(n_groups).alias("group"), pl.all()
                )
            )
        return pl.concat(frames).filter(pl.col("homes") > 0)

    def of_all(self, phase: int = DURING) -> pl.DataFrame:
        """Return a row for each kind."""
        return self.of_groups(np.zeros(len(self.treated.hours), np.intp), 1, phase).drop("group")

    def of_events(self) -> pl.DataFrame:
        """Return a row for each event."""
        events = slice(len(self.schedule.events))
        sums = self.treated.moments[:, events]
        homes = sum(_home_variance(arm.moments[:, events]) for arm in self.arms)
        days = ratio(self._event_variance_kwh2, sums[3] ** 2)
        return self.schedule.events.hstack(self._frame(sums, np.fmax(homes, days)))

    def _frame(self, sums: Floats, variance: Floats | float) -> pl.DataFrame:
        homes, hours, actual, baseline, _, _, squares = sums
        share, baseline_kw = ratio(actual, baseline) - 1, ratio(baseline, hours)
        # A few large homes give no more certainty than a few homes do.
        effective_homes = np.inf if self._is_one_meter else ratio(baseline**2, squares)
        freedom = np.minimum(effective_homes, self.counterfactual.known_days) - 1
        margin = stdtrit(freedom.clip(1), (1 + LEVEL) / 2) * np.sqrt(variance)
        low, high = np.maximum(share - margin, -1), share + margin
        columns = {
            "homes": homes.astype(np.int64),
            "change_share": share,
            "low_share": low,
            "high_share": high,
            "change_kw_per_home": ratio(actual - baseline, hours),
            "low_kw_per_home": low * baseline_kw,
            "high_kw_per_home": high * baseline_kw,
            "change_kw": ratio(actual - baseline, hours) * homes,
            "baseline_kw_per_home": baseline_kw,
            "change_kwh": actual - baseline,
        }
        return pl.DataFrame(columns, nan_to_null=True)

    @property
    def arms(self) -> Sequence[Energies]:
        return [self.treated, self.control] if self.control else [self.treated]

    @cached_property
    def _is_one_meter(self) -> bool:
        """Whether there is only one treated meter, whose interval then rests on its days alone."""
        return bool(self.treated.hours.any(axis=(1, 2)).sum() == 1)

    def _windows(self, kind: int, phase: int) -> Indices:
        windows = self.schedule.windows
        return np.flatnonzero((windows.kind == kind) & (windows.phase == phase))

    def _modelled(self, windows: Indices) -> float:
        """Return the variance of these windows' kWh, by the errors on days without events."""
        counted = self.schedule.windows.slots[windows].sum(axis=0).reshape(-1, self.schedule.slots)
        return self.counterfactual.variance_kwh2(counted, self.schedule.windows.kind[windows[0]])

    @cached_property
    def _event_variance_kwh2(self) -> Floats:
        return np.array([self._modelled(np.array([n])) for n in range(len(self.schedule.events))])

    @cached_property
    def _shared_variance(self) -> Floats:
        """(kinds, PHASES): what all groups' shares have in common, from days and control."""
        variance = np.zeros((len(self.schedule.kinds), len(PHASES)))
        for kind, phase in np.ndindex(variance.shape):
            windows = self._windows(kind, phase)
            baseline_kwh = self.treated.moments[3, windows].sum()
            days = max(self._modelled(windows), self._among_days(windows))
            variance[kind, phase] = np.fmax(ratio(days, baseline_kwh**2) - self._twice(windows), 0)
            if self.control:
                variance[kind, phase] += self._among_homes(self.control, kind, phase)
        return variance

    def _among_homes(self, arm: Energies, kind: int, phase: int) -> float:
        everyone = np.zeros(len(arm.hours), np.intp)
        return float(_home_variance(_group_moments(arm, kind, phase, everyone, 1))[0])

    def _among_days(self, windows: Indices) -> float:
        """Return the variance of these windows' kWh, by how their days differ from each other."""
        _, day = np.unique(self.schedule.windows.day[windows], return_inverse=True)
        actual, baseline = (np.bincount(day, each) for each in self.treated.moments[2:4, windows])
        errors = actual - np.nan_to_num(ratio(actual.sum(), baseline.sum())) * baseline
        return float(errors @ errors * len(errors) / max(len(errors) - 1, 1))

    def _twice(self, windows: Indices) -> float:
        """Return the variance of a share that comes from single homes in single windows."""
        own = (arm.moments[:, windows] for arm in self.arms)
        parts = (ratio(np.nansum(_home_variance(m) * m[3] ** 2), m[3].sum() ** 2) for m in own)
        return float(sum(parts))

    def margin_with_a_control(self, kind: int) -> float:
        """Return the margin of error that a control group like the treated homes would give."""
        return _Z * float(np.sqrt(2 * self._among_homes(self.treated, kind, DURING)))

    def event_spread(self, kind: int) -> float:
        """Return the standard deviation of the true change among events, as a share."""
        windows = self._windows(kind, DURING)
        actual, baseline = self.treated.moments[2:4, windows]
        if len(windows) < 3:
            return np.nan
        errors = actual - actual.sum() / baseline.sum() * baseline
        noise = self._event_variance_kwh2[windows].sum()
        excess = errors @ errors * len(windows) / (len(windows) - 1) - noise
        return float(np.sqrt(max(excess, 0) / (baseline @ baseline)))

    def deliveries(self, kind: int, group: Indices) -> pl.DataFrame:
        """Return each home's change in kW: as measured, and shrunk towards its group's share.

        A home's own figure counts by how little it errs on days without events, beside how much
        homes truly differ (empirical Bayes, with DerSimonian and Laird's estimate).
        """
        arm = self.treated
        actual, baseline, hours = (
            each[:, kind, DURING] for each in (arm.actual_kwh, arm.baseline_kwh, arm.hours)
        )
        measured_kw = ratio(actual - baseline, hours)
        baseline_kw = ratio(baseline, hours)
        in_group = ratio(np.bincount(group, actual), np.bincount(group, baseline))[group] - 1
        prior_kw = np.nan_to_num(in_group) * baseline_kw
        noise = self._home_noise(kind)
        spread = _true_spread(measured_kw - prior_kw, noise, baseline_kw) * baseline_kw**2
        own = np.nan_to_num(ratio(spread, spread + noise))
        change_kw = prior_kw + own * (measured_kw - prior_kw)
        shared = (
            np.nan_to_num(self._among_homes(arm, kind, DURING))
            + self._shared_variance[kind, DURING]
        )
        margin_kw = _Z * np.sqrt((1 - own) * spread + shared * baseline_kw**2)
        columns = {
            "hours": hours,
            "baseline_kw": baseline_kw,
            "change_kw": change_kw,
            "low_kw": change_kw - margin_kw,
            "high_kw": change_kw + margin_kw,
            "change_share": ratio(change_kw, baseline_kw),
            "measured_change_kw": measured_kw,
            "own_weight": np.where(hours > 0, own, np.nan),
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def _home_noise(self, kind: int) -> Floats:
        """Return the variance of each home's measured kW, scaled to what the placebo showed."""
        arm = self.treated
        errors_kwh = (arm.actual_kwh - arm.baseline_kwh)[:, kind, PLACEBO]
        ratios = ratio(errors_kwh**2, arm.noise[:, kind] * arm.hours[:, kind, PLACEBO])
        scale = ratio(np.nansum(ratios), np.isfinite(ratios).sum())
        return ratio(scale * arm.noise[:, kind], arm.hours[:, kind, DURING])


def _group_moments(arm: Energies, kind: int, phase: int, group: Indices, n_groups: int) -> Floats:
    """Return the sums of `Energies.moments` over each group's homes, as (7, groups)."""
    inside = (group != NONE) & (arm.hours[:, kind, phase] > 0)
    a, b, hours = (
        each[inside, kind, phase] for each in (arm.actual_kwh, arm.baseline_kwh, arm.hours)
    )
    terms = np.ones(len(a)), hours, a, b, a * a, a * b, b * b
    return np.array([np.bincount(group[inside], term, n_groups) for term in terms], float)


def _home_variance(moments: Floats) -> Floats:
    """Return the variance of actual over baseline energy, by how homes differ. NaN for one home."""
    homes, _, actual, baseline, aa, ab, bb = moments
    share = ratio(actual, baseline)
    squares = (aa - 2 * share * ab + share**2 * bb).clip(0)
    return np.where(homes > 1, ratio(squares, (baseline**2 - bb).clip(0)), np.nan)


def _true_spread(errors_kw: Floats, noise: Floats, baseline_kw: Floats) -> float:
    """Return the variance among homes of their true change, as a share of their load."""
    known = (noise > 0) & (baseline_kw > 0) & np.isfinite(errors_kw)
    if known.sum() < 2:
        return 0.0
    shares = errors_kw[known] / baseline_kw[known]
    noise = noise[known] / baseline_kw[known] ** 2
    # A home whose load hardly varies must not decide for all.
    weights = 1 / (noise + np.median(noise))
    return float(max(np.average(shares**2 - noise, weights=weights), 0))
