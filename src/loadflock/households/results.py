"""What a segmentation of homes adds: their load, and the quality of their data."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats
from loadflock.language import Language
from loadflock.meters.days import EnergyBooks
from loadflock.meters.findings import Finding
from loadflock.segments.results import Segmentation


@dataclass(frozen=True)
class Curves:
    """Each segment's day in kW per home, for one season and type of day. NaN where it has none."""

    season: str  # "all", or one of `SEASONS`
    day_type: str  # "all", "working" or "rest"
    mean_kw: Floats  # (segments, slots)
    band_kw: Floats  # (segments, 3, slots): 10th, 50th and 90th percentile of homes' mean days


@dataclass(frozen=True)
class Peak:
    """The day on which the segmented homes' total load was highest."""

    date: np.datetime64
    slot: int  # with daily-only data 0, and power is the day's mean
    load_kw: Floats  # (segments, slots), to be stacked


@dataclass(frozen=True)
class TemperatureResponse:
    temperature_c: Floats  # (bins,) the mean of the days in each bin
    daily_kwh: Floats  # (segments, bins) per home


@dataclass(frozen=True)
class Load:
    slots_per_day: int
    energy_kwh: Floats  # (segments,)
    energy_share: Floats  # (segments,)
    peak_share: Floats  # (segments,) of the load at `peak`
    peak: Peak
    dates: NDArray[np.datetime64]  # every day from the first to the last
    daily_kwh: Floats  # (segments, dates) per home; NaN on a day without data
    weekday_kwh: Floats  # (segments, 7) per home, from Monday
    # Empty for daily-only data. ("all", "all") comes first; seasons without data are absent.
    curves: tuple[Curves, ...]
    # Per segment (up to 12 homes, slots): mean days of real homes, drawn at random. No ids.
    example_kw: tuple[Floats, ...]
    temperature: TemperatureResponse | None  # None without weather


@dataclass(frozen=True)
class HouseholdSegmentation(Segmentation):
    load: Load = field(repr=False)
    books: EnergyBooks = field(repr=False)
    quality: tuple[Finding, ...] = field(repr=False)

    def summary(self, lang: Language = "en") -> dict[str, Any]:
        load = self.load
        return super().summary(lang) | {
            "first_date": str(load.dates[0]),
            "last_date": str(load.dates[-1]),
            "energy": asdict(self.books),
            "system_peak": {
                "date": str(load.peak.date),
                "hour": load.peak.slot * 24 / load.slots_per_day,
                "kw": float(load.peak.load_kw[:, load.peak.slot].sum()),
            },
            "data_quality": [
                {"code": finding.code, "sentence": finding.sentence.render(lang)}
                for finding in self.quality
            ],
        }
