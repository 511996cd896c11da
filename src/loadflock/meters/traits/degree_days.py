"""Each home's line of daily energy against degree-days, from its own balance temperature.

This is PRISM's model (Fels, 1986), with further terms for the calendar.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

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

    def or_else(self, other: Self, where: Mask) -> Self:
        """Return these lines, with the `other` ones for some meters."""
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return type(self)(*(np.where(where, *pair) for pair in pairs))


@dataclass(frozen=True)
class _Design:
    """The terms on each meter's picked days, with the controls taken out of the degree-days."""

    power: Power
    terms: Terms
    rows: Indices
    meter: Indices  # of each of those rows
    day: Indices
    n_days: Floats
    inverse: Floats  # (meters, controls, controls) of the controls' products
    shared: Floats  # (meters, controls, bases) products of controls and degree-days
    spread: Floats  # (meters, bases) what is left of the degree-days' squares; NaN if too little


def fit_lines(power: Power, targets: Sequence[Floats], picked: Mask, terms: Terms) -> list[Lines]:
    """Fit each target's kWh on the picked rows by least squares, for all meters at once."""
    rows, n_controls = np.flatnonzero(picked), terms.controls.shape[1]
    both = np.c_[terms.controls, terms.degrees]
    products = (terms.controls[:, :, None] * both[:, None, :]).reshape(len(both), -1)
    sums = _sums(power, rows, np.ones(len(rows)), np.c_[products, terms.degrees**2])
    cross, squares = np.split(sums, [products.shape[1]], axis=1)
    cross = cross.reshape(power.n_meters, n_controls, both.shape[1])
    gram, shared = np.split(cross, [n_controls], axis=2)
    inverse = np.linalg.inv(gram + 1e-6 * np.eye(n_controls)).astype(float, copy=False)
    spread = squares - (shared * (inverse @ shared)).sum(axis=1)
    spread[spread < 1] = np.nan
    design = _Design(
        power,
        terms,
        rows,
        power.meter[rows],
        power.day[rows],
        gram[:, 0, 0],
        inverse,
        shared,
        spread,
    )
    return [_best_lines(design, kwh[rows]) for kwh in targets]


def _sums(power: Power, rows: Indices, values: Floats, columns: Floats) -> Floats:
    """Return (meters, columns): each meter's sum of its rows' values times their dates' columns."""
    places = power.day[rows], np.searchsorted(rows, power.bounds)
    return csr_array((values, *places), (power.n_meters, len(columns))) @ columns


def _best_lines(design: _Design, kwh: Floats) -> Lines:
    power, terms, rows, spread = design.power, design.terms, design.rows, design.spread
    meter, n_days, n_controls = design.meter, design.n_days, terms.controls.shape[1]
    sums = _sums(power, rows, kwh, np.c_[terms.controls, terms.degrees])
    with_controls, with_degrees = np.split(sums, [n_controls], axis=1)
    level = (design.inverse @ with_controls[..., None])[..., 0]
    covariance = with_degrees - (design.shared * level[..., None]).sum(axis=1)
    unexplained = np.bincount(meter, kwh**2, power.n_meters) - (with_controls * level).sum(axis=1)
    left = np.fmax(unexplained[:, None] - covariance.clip(0) ** 2 / spread, 1e-3)
    n_readings = n_days / power.conditions.days_per_reading
    cost = np.where(spread > 0, n_readings[:, None] / 2 * np.log(left) + terms.handicaps, np.inf)
    base = cost.argmin(axis=1)
    best = np.arange(power.n_meters), base
    slope = (covariance / spread)[best]
    rest_kwh = kwh - slope[meter] * terms.degrees.take(
        design.day * len(terms.bases_c) + base[meter]
    )
    n_terms = terms.controls.any(axis=0).sum() + 1
    variance = ratio(left[best], np.floor(n_readings + 0.3) - n_terms) / spread[best]
    if not power.conditions.is_billed:
        variance *= _inflation(meter, rest_kwh, left[best])
    mild_kwh = ratio(with_controls[:, 0] - slope * design.shared[:, 0][best], n_days).clip(0)
    return Lines(base, slope, np.sqrt(variance), mild_kwh)


def _inflation(meter: Indices, rest_kwh: Floats, squares: Floats) -> Floats:
    """Return how much less the days tell because habits last, by Durbin and Watson's ratio.

    A fortnight of guests in a heat wave is one coincidence, and not fourteen.
    """
    steps = np.bincount(meter[1:], np.diff(rest_kwh) ** 2 * (np.diff(meter) == 0), len(squares))
    persistence = 0.8 * (1 - steps / (2 * squares)).clip(0, 0.8)
    return (1 + persistence) / (1 - persistence)
