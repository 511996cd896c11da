"""What a segmentation of homes adds: their load, and the quality of their data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.language import Phrase
from loadflock.meters.days import EnergyBooks, MeterResult
from loadflock.segments.results import Segmentation


@dataclass(frozen=True)
class Curves:
    """Each segment's day in kW per home, for one season and type of day. NaN where it has none."""

    season: str  # "all", or one of `SEASONS`
    day_type: str  # "all", "working" or "rest"
    mean_kw: Floats  # (segments, slots)
    band_kw: Floats  # (segments, 3, slots): 10th, 50th and 90th percentile of homes' mean days


@dataclass(frozen=True)
class PeakDay:
    """The day on which the segmented homes' total load was highest."""

    date: np.datetime64
    slot: int  # with daily-only data 0, and power is the day's mean
    kw: float
    load_kw: Floats  # (segments, slots), to be stacked


@dataclass(frozen=True)
class TemperatureResponse:
    """Each segment's daily use against the day's temperature."""

    temperature_c: Floats  # (bins,) the mean of the days in each bin
    daily_kwh: Floats  # (segments, bins) per home


@dataclass(frozen=True)
class Load:
    """The segmented homes' energy and load."""

    slots_per_day: int
    total_kwh: float
    energy_kwh: Floats  # (segments,)
    energy_share: Floats  # (segments,)
    peak_share: Floats  # (segments,) of the load at `peak`
    peak: PeakDay
    dates: NDArray[np.datetime64]  # every day from the first to the last
    daily_kwh: Floats  # (segments, dates) per home; NaN on a day without data
    weekday_kwh: Floats  # (segments, 7) per home, from Monday
    # Empty for daily-only data. ("all", "all") comes first; seasons without data are absent.
    curves: tuple[Curves, ...]
    # Per segment (up to 12 homes, slots): mean days of real homes, drawn at random. No ids.
    example_kw: tuple[Floats, ...]
    temperature: TemperatureResponse | None  # None without weather

    @property
    def peak_hour(self) -> float:
        """The hour of the day at which the peak's slot starts."""
        return self.peak.slot * 24 / self.slots_per_day


@dataclass(frozen=True, repr=False)
class HouseholdSegmentation(Segmentation, MeterResult):
    """What `segment` and `assign` return: a `Segmentation` of homes, with their load.

    Attributes
    ----------
    load : Load
        Each segment's `energy_kwh`, `energy_share` and `peak_share`; the system `peak` with its
        `date` and `kw`; and `daily_kwh` and `curves` per home.
    books : EnergyBooks
        Where the measured energy went, as in the day table.
    quality : tuple of Finding
        How the files were read, and what was wrong with them.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> float(loadflock.segment(days, k=2).load.peak_share.sum().round(6))
    1.0
    """

    kind = "segment"

    load: Load
    books: EnergyBooks
    remarks: tuple[Phrase, ...]

    def _shares(self) -> dict[str, Any]:
        return super()._shares() | {
            "energy_kwh": self.load.energy_kwh,
            "energy_share": self.load.energy_share,
            "system_peak_share": self.load.peak_share,
        }
