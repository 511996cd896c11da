"""Each home's line of daily energy against degree-days, from its own balance temperature.

This is PRISM's model (Fels, 1986), with further terms for the calendar.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from loadflock.arrays import Floats, Indices, Mask, ratio
from loadflock.meters.traits.power import Power


@dataclass(frozen=True)
class Terms:
    """What daily energy is regressed on. Arrays have a row for each date."""

    bases_c: Floats  # the balance temperatures to try
    degrees: Floats  # (dates, bases)
    handicaps: Floats  # (bases,) in units of log likelihood, which favour a usual base
    controls: Floats  # (dates, controls); the first is the constant


@dataclass(frozen=True)
class Lines:
    """Each meter's best line; NaN where the weather varied too little."""

    base: Indices  # among those tried
    slope: Floats  # kWh for each degree-day
    error: Floats  # the slope's standard error
    mild_kwh: Floats  # a day's energy without any degrees

    @property
    def t(self) -> Floats:
        """The slope in standard errors."""
        return self.slope / self.error


def fit_lines(power: Power, kwh: Floats, picked: Mask, terms: Terms) -> Lines:
    """Fit the picked rows' `kwh` by least squares, for all meters and bases at once."""
    rows, n_controls = np.flatnonzero(picked), terms.controls.shape[1]
    kwh = kwh[rows]

    def sums(values: Floats, columns: Floats) -> Floats:
        places = power.day[rows], np.searchsorted(rows, power.bounds)
        return csr_array((values, *places), (power.n_meters, len(columns))) @ columns

    both, ones = np.c_[terms.controls, terms.degrees], np.ones(len(rows))
    products = (terms.controls[:, :, None] * both[:, None, :]).reshape(len(both), -1)
    cross = sums(ones, products).reshape(power.n_meters, n_controls, both.shape[1])
    gram, shared = np.split(cross, [n_controls], axis=2)
    with_controls, with_degrees = np.split(sums(kwh, both), [n_controls], axis=1)
    # Take the controls out of both sides, which leaves a simple regression for each base.
    inverse = np.linalg.inv(gram + 1e-6 * np.eye(n_controls))
    leaning, level = inverse @ shared, (inverse @ with_controls[..., None])[..., 0]
    spread = sums(ones, terms.degrees**2) - (shared * leaning).sum(axis=1)
    spread[spread < 1] = np.nan
    covariance = with_degrees - (shared * level[..., None]).sum(axis=1)
    squares = np.bincount(power.meter[rows], kwh**2, power.n_meters)
    n_days, unexplained = gram[:, 0, 0], squares - (with_controls * level).sum(axis=1)
    left = np.fmax(unexplained[:, None] - covariance.clip(0) ** 2 / spread, 1e-3)
    cost = np.where(spread > 0, n_days[:, None] / 2 * np.log(left) + terms.handicaps, np.inf)
    best = np.arange(power.n_meters), cost.argmin(axis=1)
    slope = (covariance / spread)[best]
    degrees = terms.degrees[power.day[rows], best[1][power.meter[rows]]]
    variance = ratio(left[best], n_days - n_controls - 1) / spread[best]
    variance *= _inflation(power, rows, kwh - slope[power.meter[rows]] * degrees, left[best])
    mild_kwh = ratio(with_controls[:, 0] - slope * shared[:, 0][best], n_days).clip(0)
    return Lines(best[1], slope, np.sqrt(variance), mild_kwh)


def _inflation(power: Power, rows: Indices, rest_kwh: Floats, squares: Floats) -> Floats:
    """Return how much less the days tell because habits last, by Durbin and Watson's ratio.

    A fortnight of guests in a heat wave is one coincidence, and not fourteen.
    """
    meter = power.meter[rows]
    steps = np.diff(rest_kwh) ** 2 * (np.diff(meter) == 0)
    persistence = (1 - np.bincount(meter[1:], steps, power.n_meters) / (2 * squares)).clip(0, 0.8)
    return (1 + 0.8 * persistence) / (1 - 0.8 * persistence)
