"""What all homes do on a day that their baselines do not foresee: its correction, and its size.

Both are learnt from the days without events.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.planning.events.baselines import Baseline, LikeDays, day_weights
from loadflock.planning.events.measuring import Curves
from loadflock.planning.events.schedule import Schedule

ANCHOR_HOURS = 3

_DAYS_FOR_HALF_TRUST = 5  # in a same-day slope
_MOST_PERSISTENCE = 0.8
_LEAST_LAG_DAYS, _USUAL_SPREAD = 28, 1.5


@dataclass(frozen=True)
class Counterfactual:
    """The load that the treated homes would have drawn together.

    Their baseline is scaled by how far the control homes were from theirs. With no control, a
    like-day baseline follows the homes' own load in the hours before a day's first event window.
    """

    schedule: Schedule
    baseline: Baseline
    treated: Curves
    control: Curves | None

    @cached_property
    def is_measured(self) -> Mask:
        """The dates on which both groups have homes."""
        arms = (self.treated, self.control or self.treated)
        return np.logical_and(*(arm.baseline_kwh.sum(axis=1) > 0 for arm in arms))

    @cached_property
    def _is_known(self) -> Mask:
        return self.schedule.is_free & self.is_measured

    @property
    def known_days(self) -> int:
        """How many days without events the errors are learnt from."""
        return int(self._is_known.sum())

    @cached_property
    def _scaled_kwh(self) -> Floats:
        if self.control is None:
            return self.treated.baseline_kwh
        share = ratio(self.control.actual_kwh, self.control.baseline_kwh)
        return self.treated.baseline_kwh * np.nan_to_num(share, nan=1)

    @cached_property
    def _unit_kwh(self) -> Floats:
        """(dates, 1): errors are measured against a day's mean slot, which is never near zero."""
        return self.treated.baseline_kwh.mean(axis=1, keepdims=True)

    @cached_property
    def _errors(self) -> Floats:
        return np.nan_to_num(ratio(self.treated.actual_kwh - self._scaled_kwh, self._unit_kwh))

    @cached_property
    def _covariance(self) -> Floats:
        errors = self._errors[self._is_known]
        return errors.T @ errors / max(len(errors), 1)

    def _anchors(self, days: Indices, model_days: Indices) -> list[tuple[Indices, slice, Floats]]:
        """List days that share their last quiet hours, those hours, and each slot's slope."""
        if self.control or not isinstance(self.baseline, LikeDays):
            return []
        first_busy = self.schedule.is_busy[model_days[days]].argmax(axis=1)
        trust = self.known_days / (self.known_days + _DAYS_FOR_HALF_TRUST)
        length, anchors = ANCHOR_HOURS * self.schedule.slots // 24, []
        for stop in np.unique(first_busy[first_busy > 0]):
            hours = slice(max(stop - length, 0), stop)
            shared = self._covariance[:, hours].sum(axis=1)
            slopes = trust * np.nan_to_num(ratio(shared, shared[hours].sum())).clip(0)
            anchors.append(
                (days[first_busy == stop], hours, slopes * (np.arange(len(slopes)) >= stop))
            )
        return anchors

    def expected_kwh(self, kind: int) -> Floats:
        """Return (dates, slots). A free day is treated as if it had this kind's hours."""
        expected = self._scaled_kwh.copy()
        every = np.arange(len(expected))
        for days, hours, slopes in self._anchors(every, self.schedule.model_days[kind]):
            surprise = self._errors[days, hours].sum(axis=1, keepdims=True)
            expected[days] += self._unit_kwh[days] * surprise * slopes
        return expected

    def window_scales(self) -> Floats:
        """Return the factor that takes each window's baseline to its expected energy."""
        windows = self.schedule.windows
        scales = np.ones(len(self.schedule.windows.kind))
        baseline = windows.slots @ self.treated.baseline_kwh.ravel()
        for kind in range(len(self.schedule.kinds)):
            own = ratio(windows.slots @ self.expected_kwh(kind).ravel(), baseline)
            scales = np.where((windows.kind == kind) & ~np.isnan(own), own, scales)
        return scales

    def variance_kwh2(self, counted: Floats, kind: int) -> float:
        """Return the variance of the error in the energy of some (dates, slots).

        It follows each day's error into the result, through the day itself and through every
        baseline that it is part of. So events that share like days are not taken as independent.
        """
        days = np.flatnonzero(counted.any(axis=1) & self.is_measured)
        direct = np.zeros(counted.shape)
        direct[days] = counted[days] * self._unit_kwh[days]
        for own, hours, slopes in self._anchors(days, self.schedule.model_days[kind]):
            direct[own, hours] -= (direct[own] @ slopes)[:, None]
        contrast = direct - self._day_weights[days].T @ direct[days]
        daily = np.vdot(self._persistence @ contrast, contrast @ self._covariance) / self._inflation
        energy_kwh = (counted * self.treated.baseline_kwh)[days].sum(axis=1)
        return float(max(daily, 0) + self._drift(days, energy_kwh) * energy_kwh.sum() ** 2)

    @cached_property
    def _day_weights(self) -> Floats:
        return day_weights(self.baseline)

    @cached_property
    def _inflation(self) -> float:
        """The variance of a day's error against its baseline, over that of the day alone."""
        rows = (np.eye(len(self._day_weights)) - self._day_weights)[self._is_known]
        return float(np.vdot(rows @ self._persistence, rows) / len(rows)) if len(rows) else 1.0

    @cached_property
    def _persistence(self) -> Floats:
        """(dates, dates): the correlation of two days' errors."""
        daily = np.where(self._is_known, self._errors.sum(axis=1), 0)
        pairs = (self._is_known[1:] & self._is_known[:-1]).sum()
        next_day = ratio(daily[1:] @ daily[:-1] * self.known_days, (daily @ daily) * pairs)
        every = np.arange(len(daily))
        return np.nan_to_num(next_day).clip(0, _MOST_PERSISTENCE) ** np.abs(every[:, None] - every)

    def _drift(self, days: Indices, energy_kwh: Floats) -> float:
        """Return the squared share by which load may have drifted from the like days to `days`.

        It counts where those lie to one side, or further off than a free day's do.
        """
        if energy_kwh.sum() <= 0 or not self.known_days:
            return 0.0
        offset, distance = np.average(self._lags[:, days], axis=1, weights=energy_kwh)
        usual = _USUAL_SPREAD * self._lags[1, self._is_known].mean()
        further = max(distance - usual, 0)
        return float(self._variogram @ [0, further, max(abs(offset), further) ** 2])

    @cached_property
    def _lags(self) -> Floats:
        """(2, dates): how many days away a date's like days are, with and without their signs."""
        weights = self.baseline.weights
        lags = self.baseline.days - np.arange(len(weights))[:, None]
        sums = (np.array([lags, np.abs(lags)]) * weights).sum(axis=2)
        return np.nan_to_num(ratio(sums, weights.sum(axis=1)))

    @cached_property
    def _variogram(self) -> Floats:
        """The mean squared change in the level of load, as the terms in 1, lag and lag squared."""
        days, likeness = np.flatnonzero(self._is_known), self.schedule.days
        level = _level(self.treated, days) - (_level(self.control, days) if self.control else 0)
        drivers = np.c_[np.ones(len(days)), likeness.is_working[days], likeness.degrees[days]]
        level = level - drivers @ np.linalg.lstsq(drivers, level)[0]
        first, second = np.triu_indices(len(days), 1)
        lags = days[second] - days[first]
        counts, squares = (
            np.bincount(lags, each) for each in (None, (level[second] - level[first]) ** 2)
        )
        reach = max(_LEAST_LAG_DAYS, self._lags[1, ~self.schedule.is_free].max())
        near = np.flatnonzero(counts[: int(reach) + 1])
        if not len(near):
            return np.zeros(3)
        terms = np.vander(near, 3, increasing=True) * np.sqrt(counts[near])[:, None]
        return nnls(terms, squares[near] / np.sqrt(counts[near]))[0]

    def errors_on_free_days(self, kind: int, days: Indices) -> tuple[float, float]:
        """Return the bias and the typical error, as shares, in a kind's hours on free days."""
        days = days[self._is_known[days]]
        counted = self.schedule.during(kind)[self.schedule.model_days[kind, days]]
        actual = (self.treated.actual_kwh[days] * counted).sum(axis=1)
        errors = (self.expected_kwh(kind)[days] * counted).sum(axis=1) - actual
        typical = np.sqrt(ratio(errors @ errors, actual @ actual))
        return float(ratio(errors.sum(), actual.sum())), float(typical)


def _level(curves: Curves, days: Indices) -> Floats:
    return np.log((curves.actual_kwh[days].sum(axis=1) / curves.usual_kwh[days]).clip(1e-3))
